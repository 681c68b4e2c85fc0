"""Times what surrounds a regression, at two sizes: reading its CSV, summaries, saving and loading.

Run: python benchmarks/large_fits.py [ROWS]

The model has ten predictors, and 4 chains of 1,000 draws. Times are CPU seconds of one run. The
peak is the whole process's, and includes the table. "Row summary" is `fit.summary("y_prediction")`
of a fit with 4 chains of 100 draws.
"""

import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import slicpy as sl
from slicpy.cli.data import Reader


def timed(step: str, work: Callable[[], Any], show: bool) -> Any:
    began = time.process_time()
    result = work()
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if show:
        mebibytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"  {step:12} {seconds:7.2f} s, peak so far {mebibytes:5,.0f} MiB", flush=True)
    return result


def run(rows: int, folder: Path, show: bool = True) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 10)).round(4)).add_prefix("x")
    table["y"] = (table.sum(axis=1) + rng.normal(size=rows)).round(4)
    table.to_csv(folder / "rows.csv", index=False)
    del table
    columns = timed("read CSV", lambda: Reader(["."]).read([str(folder / "rows.csv")]), show)
    fit = timed("fit", lambda: sl.sample(sl.formula("y ~ .", columns), progress=False), show)
    timed("summary", fit.summary, show)
    timed("save", lambda: sl.save(fit, folder / "fit.nc"), show)
    timed("load", lambda: sl.load(folder / "fit.nc"), show)
    short = sl.sample(fit.model, draws=100, progress=False)
    timed("row summary", lambda: short.summary("y_prediction"), show)


def main() -> None:
    warnings.simplefilter("ignore", sl.ConvergenceWarning)
    largest = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        run(100, Path(folder), show=False)  # for the imports
        for rows in (largest // 10, largest):
            print(f"{rows:,} rows")
            run(rows, Path(folder))


if __name__ == "__main__":
    main()
