"""Least bulk ESS per CPU second on public hierarchical models, beside stanli on the exported Stan.

Usage: python benchmarks/race.py [MODEL ...] [--seeds 1 2 3]

Two chains of 1,000 draws with each sampler's default warm-up, which is timed; compilation is not.
The rate is the median over the seeds. stanli runs in its fast mode, with either metric.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import stanli
from arviz_stats.base import array_stats
from public_models import MODELS

import slicpy as sl

CHAINS, DRAWS = 2, 1000


def ours(model, **settings):
    method = sl.NUTS(**settings)
    sl.sample(model, sl.NUTS(warmup=5, **settings), chains=1, draws=5, progress=False)
    return lambda seed: (
        sl.sample(model, method, chains=CHAINS, seed=seed, progress=False).__getitem__
    )


def theirs(model, metric):
    program = sl.to_stan(model)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.stan")
        file.write_text(program.code.partition("generated quantities {")[0])
        compiled = stanli.Model(stan_file=str(file), data=program.data, fast_math=True)

    def sample(seed):
        fit = compiled.sample(chains=CHAINS, seed=seed, parallel_chains=1, metric=metric, refresh=0)
        return lambda name: np.reshape(fit[program.names[name]], (CHAINS, DRAWS, -1))

    return sample


def rate(sample, names, seeds):
    rates = []
    for seed in seeds:
        start = time.process_time()
        read = sample(seed)
        seconds = time.process_time() - start
        draws = np.concatenate([read(name).reshape(CHAINS, DRAWS, -1) for name in names], axis=2)
        varying = draws[..., draws.std(axis=(0, 1)) > 1e-12]
        rates.append(array_stats.ess(varying, chain_axis=0, draw_axis=1).min() / seconds)
    return statistics.median(rates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'':20}{'slicpy':>10}{'no rewrites':>13}{'stanli':>10}{'dense':>10}{'ratio':>8}")
    for build in MODELS:
        if options.models and build.__name__ not in options.models:
            continue
        model = build()
        names = [name for name, part in sl.activity(model).items() if part == "parameter"]
        full, plain = (rate(ours(model, rewrites=on), names, options.seeds) for on in (True, False))
        diagonal = rate(theirs(model, "diag_e"), names, options.seeds)
        is_small = sl.log_density(model).dim < 200
        dense = rate(theirs(model, "dense_e"), names, options.seeds) if is_small else np.nan
        ratio = full / np.fmax(diagonal, dense)
        row = f"{full:10,.0f}{plain:13,.0f}{diagonal:10,.0f}{dense:10,.0f}{ratio:8.1f}"
        print(f"{build.__name__:20}{row}", flush=True)
