"""CPU milliseconds to build a formula's model and to find its starting values, by table size."""

import time

import numpy as np
import pandas as pd

import slicpy as sl

FORMULAS = {
    "y ~ x * f + (x | g) + (1 | h)": "gaussian",
    "count ~ ns(x, 4) + (1 | g/f)": "poisson",
}


def simulated(rows):
    rng = np.random.default_rng(0)
    g, h = rng.integers(rows // 20, size=(2, rows))
    x, effects = rng.normal(size=rows), rng.normal(size=rows // 20)
    y = x / 2 + effects[g] + rng.normal(size=rows)
    f = pd.Categorical.from_codes(rng.integers(4, size=rows), list("abcd"))
    return pd.DataFrame({"y": y, "count": rng.poisson(np.exp(y)), "x": x, "f": f, "g": g, "h": h})


def measure(text, family, table):
    start = time.process_time()
    model = sl.formula(text, table, family)
    built = time.process_time()
    sl.inits(model)
    return 1000 * (built - start), 1000 * (time.process_time() - built)


if __name__ == "__main__":
    print(f"{'':32}{'rows':>10}{'formula':>10}{'inits':>10}")
    for text, family in FORMULAS.items():
        for rows in (1000, 100_000, 1_000_000):
            table = simulated(rows)
            build, starts = np.min([measure(text, family, table) for _ in range(2)], axis=0)
            print(f"{text:32}{rows:10,}{build:10.0f}{starts:10.0f}")
