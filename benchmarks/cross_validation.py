"""What leaving out every cluster costs, in fits of the same model.

Run: python benchmarks/cross_validation.py [clusters ...]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import slicpy as sl

ROWS_A_CLUSTER = 10
MODELS = {
    "normal, slopes": ("y ~ x + (1 + x | g)", "gaussian"),
    "Poisson": ("count ~ x + (1 | g)", "poisson"),
    "Bernoulli, slopes": ("success ~ x + (1 + x | g)", "bernoulli"),
}


def table(clusters: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(clusters), ROWS_A_CLUSTER)
    x = rng.normal(size=len(g))
    level = 0.5 + 0.7 * rng.normal(size=clusters)[g] + 0.3 * x
    mean = level + 0.5 * rng.normal(size=clusters)[g] * x
    outcomes = {"y": rng.normal(mean), "count": rng.poisson(np.exp(level))}
    return pd.DataFrame({"g": g, "x": x, "success": rng.logistic(mean) > 0, **outcomes})


def timed(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    began = time.process_time()
    result = function(*args, seed=1, progress=False)
    return result, time.process_time() - began


def main(sizes: list[int]) -> None:
    print("| Model | Clusters | Fit, CPU s | `sl.cv`, CPU s | In fits | Refits | Integration |")
    print("|---|---|---|---|---|---|---|")
    for name, (formula, family) in MODELS.items():
        for number, clusters in enumerate([50, *sizes]):  # The first run loads and compiles.
            fit, fitting = timed(sl.sample, sl.formula(formula, table(clusters), family=family))
            score, scoring = timed(sl.cv, fit)
            if number:
                times = f"{fitting:.2f} | {scoring:.2f} | {scoring / fitting:.1f}"
                method = f"{len(score.refitted)} | {score.info['integration']}"
                print(f"| {name} | {clusters:,} | {times} | {method} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500, 5000])
