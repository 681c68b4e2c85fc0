"""Times `sl.predict` and `sl.simulate`, beside PyMC if it is installed. Reading the draws counts.

Run: python benchmarks/prediction.py

The model has varying intercepts and a slope. A tenth of the predicted rows are in unseen groups,
which PyMC is given as a second variable. Each figure is the best time of three runs, so
neither library is charged for compiling.
"""

import logging
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import slicpy as sl

GROUPS, FITTED_ROWS, DRAWS = 100, 1000, 400


def table(rows: int, groups: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    g, x = rng.permutation(np.arange(rows) % groups), rng.normal(size=rows)
    return pd.DataFrame({"g": g, "x": x, "y": rng.normal(rng.normal(size=groups)[g] + x)})


def slicpy_model(rows: pd.DataFrame) -> sl.Model:
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.b = ~sl.std_normal()
        m.tau = ~sl.std_lognormal()
        m.sigma = ~sl.std_lognormal()
        m.a = ~sl.normal(m.mu, m.tau, n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g] + m.b * m.x, m.sigma)
    return m(rows)


def pymc_model(rows: pd.DataFrame) -> Any:
    import pymc as pm

    with pm.Model() as model:
        mu, b = pm.Normal("mu"), pm.Normal("b")
        tau, sigma = pm.LogNormal("tau"), pm.LogNormal("sigma")
        a = pm.Normal("a", mu, tau, shape=GROUPS)
        if unseen := rows.g.nunique() - GROUPS:
            a = pm.math.concatenate([a, pm.Normal("a_new", mu, tau, shape=unseen)])
        mean = a[rows.g.to_numpy()] + b * rows.x.to_numpy()
        pm.Normal("y", mean, sigma, observed=rows.y.to_numpy())
    return model


def pymc_prediction(fit: sl.Fit, rows: pd.DataFrame) -> Callable[[], np.ndarray]:
    import pymc as pm

    model, trace = pymc_model(rows), fit.to_arviz()
    options = {"model": model, "var_names": ["y"], "progressbar": False, "predictions": True}
    return lambda: pm.sample_posterior_predictive(trace, **options).predictions["y"].values


def pymc_simulation(rows: pd.DataFrame, count: int) -> Callable[[], np.ndarray]:
    import pymc as pm

    model = pymc_model(rows)
    return lambda: pm.sample_prior_predictive(count, model=model).prior_predictive["y"].values


def best_times(function: Callable[[], np.ndarray]) -> np.ndarray:
    """Elapsed and CPU seconds."""
    times = []
    for _ in range(3):
        began = np.array([time.perf_counter(), time.process_time()])
        function()
        times.append([time.perf_counter(), time.process_time()] - began)
    return np.min(times, axis=0)


def report(task: str, ours: Callable[[], np.ndarray], theirs: Any, *arguments: Any) -> None:
    own = best_times(ours)
    other = best_times(theirs(*arguments)) if find_spec("pymc") else np.full(2, np.nan)
    cells = [f"{elapsed:.2f} ({cpu:.2f})" for elapsed, cpu in (own, other, other / own)]
    print("|", " | ".join([task, *cells]), "|", flush=True)


def main() -> None:
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", sl.ConvergenceWarning)
    fitted = table(FITTED_ROWS, GROUPS)
    model = slicpy_model(fitted)
    fit = sl.sample(model, draws=DRAWS, chains=1, seed=1, progress=False)
    print("| Task | slicpy, s (CPU s) | PyMC, s (CPU s) | Ratio |\n|---|---|---|---|")
    for rows in (100_000, 1_000_000):
        new = table(rows, GROUPS + GROUPS // 9)
        task = f"Predict {rows:,} rows, {DRAWS} draws"
        report(task, lambda new=new: sl.predict(fit, new)["y"], pymc_prediction, fit, new)
    for count in (1000, 10_000):
        task = f"Simulate {count:,} data sets of {FITTED_ROWS:,} rows"
        report(task, lambda n=count: sl.simulate(model, n)["y"], pymc_simulation, fitted, count)


if __name__ == "__main__":
    main()
