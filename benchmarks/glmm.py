"""Times `sl.sample(model, sl.SVI())` on simulated logistic data with ten rows a cluster.

    python benchmarks/glmm.py [CLUSTERSxEFFECTS ...]

Each case runs in a new single-threaded process. "first" is that process's first fit, from the block
to the fit, binding included; "again" is the best of three more, each on a newly bound model.
"""

import gc
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import slicpy as sl

CASES = ["1000x1", "10000x1", "100000x1", "1000x2", "10000x2", "100000x2", "1000000x1"]
BETA = np.array([-0.5, 0.5, -0.3, 0.8, 0.4])
COVARIANCE = np.array([[1.0, 0.15], [0.15, 0.25]])


def simulate(clusters: int, effects: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(clusters), 10)
    x1, x2 = rng.normal(size=(2, len(g)))
    x3, x4 = rng.integers(0, 2, len(g)).astype(float), rng.normal(size=clusters)[g]
    u = rng.multivariate_normal(np.zeros(effects), COVARIANCE[:effects, :effects], clusters)
    eta = BETA[0] + BETA[1] * x1 + BETA[2] * x2 + BETA[3] * x3 + BETA[4] * x4 + u[g, 0]
    if effects == 2:
        eta += u[g, 1] * x1
    y = (rng.random(len(g)) < expit(eta)).astype(int)
    return pd.DataFrame({"y": y, "g": g, "x1": x1, "x2": x2, "x3": x3, "x4": x4}, copy=False)


def logistic_model(effects: int) -> sl.Model:
    with sl.Model() as m:
        m.b = ~sl.normal(0, 10, n=5)
        fixed = m.b[0] + m.b[1] * m.x1 + m.b[2] * m.x2 + m.b[3] * m.x3 + m.b[4] * m.x4
        if effects == 1:
            m.sd = ~sl.normal(0, 2.5, lower=0)
            m.u = ~sl.normal(0, m.sd, n=sl.levels(m.g))
            varying = m.u[m.g]
        else:
            m.sd = ~sl.normal(0, 2.5, lower=0, n=2)
            m.L = ~sl.lkj_corr_cholesky(2, 2)
            m.u = ~sl.multi_normal_cholesky(np.zeros(2), m.sd[:, None] * m.L, n=sl.levels(m.g))
            varying = m.u[m.g, 0] + m.u[m.g, 1] * m.x1
        m.y = ~sl.bernoulli_logit(fixed + varying)
    return m


def timed_fit(table: pd.DataFrame, effects: int) -> tuple[float, dict]:
    gc.collect()  # Otherwise one full collection of the imports' objects may fall in any fit.
    began = time.process_time()
    fit = sl.sample(logistic_model(effects)(table), sl.SVI(), seed=1, progress=False)
    return time.process_time() - began, fit.info | {"sd": fit["sd"].mean(axis=(0, 1))}


def run(case: str) -> None:
    clusters, effects = map(int, case.split("x"))
    table = simulate(clusters, effects)
    first, info = timed_fit(table, effects)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    again = min(timed_fit(table, effects)[0] for _ in range(3 if clusters < 10**6 else 1))
    print(
        f"{case:>10}  first {first:6.3f} s  again {again:6.3f} s  peak {peak:5.2f} GiB  "
        f"{info['passes']:3} passes to {info['last_step']}, sd {np.round(info['sd'], 3)}"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        run(sys.argv[2])
    else:
        single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        for case in sys.argv[1:] or CASES:
            subprocess.run([sys.executable, __file__, "--here", case], env=os.environ | single)
