"""What the tests of the vector maths share: targets, points, and errors in the last place."""

import mpmath as mp
import numpy as np

from slicpy.native.jit import Processor, host

_AVX2 = frozenset(f for f in host().features if not f.startswith(("avx512", "avx10", "amx")))
TARGETS = [(host(), True), (host(), False), (Processor("generic"), True)]
if "avx2" in _AVX2:
    TARGETS.append((Processor("haswell", _AVX2), True))

_SIZES = [0, 5e-324, 1e-310, 1e-200, 0.5, 1, 2, 750, 1e18, 1e200, 1.7e308, np.inf]
EDGES = np.array([*_SIZES, *np.negative(_SIZES), np.nan])


def spread(low, high, count=120):
    """Points around zero: even over the range, even near zero, and at every order of magnitude."""
    random = np.random.default_rng(0)
    near = random.uniform(max(low, -4), min(high, 4), 2 * count)
    sizes = [end * np.geomspace(1e-20, 1, count // 2) for end in (low, high) if end]
    return np.concatenate([random.uniform(low, high, count), near, *sizes])


def exact(function, *arguments, digits=40):
    with mp.workdps(digits):
        return np.array([float(function(*map(mp.mpf, row))) for row in np.broadcast(*arguments)])


def assert_close(actual, expected, points, ulps, scale=0.0):
    """Errors count in units of the last place of the answer, or of `scale` where that is larger."""
    with np.errstate(all="ignore"):
        errors = abs(actual - expected) / np.spacing(np.maximum(abs(expected), scale))
    errors[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    wrong = np.flatnonzero(~(errors <= ulps))
    assert not wrong.size, [(points[i], actual[i], expected[i], errors[i]) for i in wrong[:6]]
