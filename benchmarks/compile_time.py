"""CPU seconds from writing a changed model to having its first draws, beside PyMC and NumPyro.

Usage: python benchmarks/compile_time.py    (a peer that is not installed is left out)

Each system first runs one model, to load its libraries. Then a prior's family changes, three times;
the median counts. PyMC's time is nutpie's compilation alone.
"""

import importlib.util
import statistics
import time
import warnings

import numpy as np

import slicpy as sl

rng = np.random.default_rng(0)
GROUP, X = rng.integers(0, 50, 1000), rng.normal(size=1000)
Y = rng.integers(0, 2, 1000)


def slicpy(change, grouped, rows=slice(None)):
    with sl.Model() as m:
        m.b = ~[sl.normal, sl.cauchy, sl.logistic, sl.gumbel][change](0, 2, n=2)
        eta = m.b[0] + m.b[1] * m.x
        if grouped:
            m.sd = ~sl.exponential(1)
            m.a = ~sl.normal(0, m.sd, n=sl.levels(m.g))
            eta = eta + m.a[m.g]
        m.y = ~sl.bernoulli_logit(eta)
    model = m({"g": GROUP[rows], "x": X[rows], "y": Y[rows]})
    sl.sample(model, sl.NUTS(warmup=0), draws=1, chains=1, progress=False)


def pymc(change, grouped):
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        b = [pm.Normal, pm.Cauchy, pm.Logistic, pm.Gumbel][change]("b", 0, 2, shape=2)
        eta = b[0] + b[1] * X
        if grouped:
            eta = eta + pm.Normal("a", 0, pm.Exponential("sd", 1), shape=50)[GROUP]
        pm.Bernoulli("y", logit_p=eta, observed=Y)
    nutpie.compile_pymc_model(model)


def numpyro(change, grouped):
    import jax
    import numpyro as npr
    import numpyro.distributions as dist

    def model():
        family = [dist.Normal, dist.Cauchy, dist.Logistic, dist.Gumbel][change]
        b = npr.sample("b", family(0.0, 2.0).expand([2]))
        eta = b[0] + b[1] * X
        if grouped:
            sd = npr.sample("sd", dist.Exponential(1.0))
            eta = eta + npr.sample("a", dist.Normal(0.0, sd).expand([50]))[GROUP]
        npr.sample("y", dist.BernoulliLogits(eta), obs=Y)

    chain = npr.infer.MCMC(npr.infer.NUTS(model), num_warmup=1, num_samples=1, progress_bar=False)
    chain.run(jax.random.key(0))
    jax.block_until_ready(chain.get_samples())


def seconds(run, *arguments):
    start = time.process_time()
    run(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{'':22}{'regression':>12}{'hierarchical':>14}")
    for system in (slicpy, pymc, numpyro):
        if importlib.util.find_spec(system.__name__):
            system(0, True)
            times = [
                statistics.median(seconds(system, c, g) for c in (1, 2, 3)) for g in (False, True)
            ]
            print(f"{system.__name__:22}{times[0]:12.3f}{times[1]:14.3f}", flush=True)
    again = [seconds(slicpy, 3, grouped, slice(800)) for grouped in (False, True)]
    print(f"{'slicpy, new data':22}{again[0]:12.3f}{again[1]:14.3f}")
