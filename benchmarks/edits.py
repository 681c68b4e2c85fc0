"""Editing, printing and reading a model of 1,000 statements, and one of 10,000."""

import pickle
import time

import numpy as np

import slicpy as sl
from slicpy.language.model import model_of, program_of

SIZES = (1_000, 10_000)
REPEATS = 3

with sl.Model() as effect:
    effect.scale = ~sl.exponential(1)
    effect.x = ~sl.normal(effect.location, effect.scale)


def write(size):
    """A chain of links, each a submodel of two statements, a named value and an outcome."""
    with sl.Model() as m:
        previous = 0.0
        for k in range(size // 4):
            setattr(m, f"a{k}", ~effect(location=previous))
            setattr(m, f"mean{k}", 0.5 * getattr(m, f"a{k}") + 1)
            previous = getattr(m, f"mean{k}")
            setattr(m, f"y{k}", ~sl.normal(previous, 1))
    return m


def cases(size):
    links = range(size // 4)
    data = {f"y{k}": np.full(5, k / size) for k in links}
    free = write(size)
    bound, text = free(data), str(free)
    swaps = {f"y{k}": ~sl.student_t(4, getattr(free, f"mean{k}"), 1) for k in links}
    return {
        "write": lambda: write(size),
        "bind": lambda: free(data),
        "pin one": lambda: bound(a7_scale=1.0),
        "swap one": lambda: bound(a7=~sl.normal(0, 1)),
        "swap every outcome": lambda: bound(**swaps),
        "print": lambda: str(uncached(free)),
        "parse": lambda: sl.parse(text),
        "pickle and load": lambda: pickle.loads(pickle.dumps(uncached(bound))),
        "graph": lambda: sl.graph(bound),
        "picture": lambda: sl.graph(bound).to_svg(),
        "explain": lambda: str(sl.explain(uncached(bound))),
    }


def uncached(model):
    """The same model, without the text or the analyses that it has remembered."""
    return model_of(program_of(model).without_values([]))


def milliseconds(job):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return 1000 * min(times)


if __name__ == "__main__":
    small, large = map(cases, SIZES)
    print(f"{'CPU ms':20}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>8}")
    for name in small:
        few, many = milliseconds(small[name]), milliseconds(large[name])
        print(f"{name:20}{few:10.0f}{many:10.0f}{many / few:8.1f}", flush=True)
