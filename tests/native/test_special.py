import mpmath as mp
import numpy as np
import pytest
from native.accuracy import EDGES, TARGETS, assert_close, exact, spread
from scipy import special as scipy_special

from slicpy.native import special
from slicpy.native.builder import FLOAT
from slicpy.native.ufunc import as_numpy

POSITIVE = np.concatenate(
    [np.geomspace(1e-90, 1e90, 40), np.linspace(0.01, 12, 200), 1 + spread(-0.9, 1.1, 20)]
)
NORMAL = np.concatenate([spread(-37, 37), -np.geomspace(40, 1e8, 20)])
CASES = {
    "gammaln": (mp.loggamma, POSITIVE),
    "digamma": (mp.digamma, np.append(POSITIVE, 1.4616321449683622)),
    "trigamma": (lambda x: mp.psi(1, x), POSITIVE),
    "tetragamma": (lambda x: mp.psi(2, x), POSITIVE),
    "erf": (mp.erf, spread(-7, 7)),
    "erfc": (mp.erfc, spread(-7, 26)),
    "erfcx": (lambda x: mp.erfc(x) * mp.exp(x * x), np.append(spread(-26, 50), [1e3, 1e9])),
    "ndtr": (mp.ncdf, NORMAL),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)), NORMAL),
    "inverse_mills": (lambda x: mp.npdf(x) / mp.ncdf(x), NORMAL),
    "ndtri": (lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), np.linspace(0.001, 0.999, 30)),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), spread(-50, 50, 10)),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), spread(-50, 50, 10)),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_mpmath(name):
    precise, points = CASES[name]
    expected = exact(precise, points)
    for target in TARGETS:
        assert_close(as_numpy(getattr(special, name), *target)(points), expected, points, ulps=8)


@pytest.mark.parametrize("name", [name for name in CASES if hasattr(scipy_special, name)])
def test_edges_agree_with_scipy(name):
    points = EDGES
    if name == "gammaln":  # SciPy overflows on subnormals, and answers -inf with -inf.
        points = EDGES[~((abs(EDGES) < 1e-300) & (EDGES != 0)) & (-np.inf != EDGES)]
    if name == "digamma":  # Beside a negative root, which the test of negative arguments covers.
        points = EDGES[EDGES != -0.5]
    expected = getattr(scipy_special, name)(points)
    for target in TARGETS:
        assert_close(as_numpy(getattr(special, name), *target)(points), expected, points, ulps=8)


@pytest.mark.parametrize(
    ("name", "points", "expected"),
    [
        ("trigamma", [0, -0.0, -3, np.inf, np.nan], [np.inf, np.inf, np.inf, 0, np.nan]),
        ("tetragamma", [0, -0.0, -3, np.inf, np.nan], [-np.inf, -np.inf, -np.inf, 0, np.nan]),
        ("inverse_mills", [-np.inf, -1e200, 50, np.inf, np.nan], [np.inf, 1e200, 0, 0, np.nan]),
    ],
)
def test_limits(name, points, expected):
    for target in TARGETS:
        np.testing.assert_allclose(as_numpy(getattr(special, name), *target)(points), expected)


@pytest.mark.parametrize("order", [-1, 0, 1, 2])
def test_gamma_family_at_negative_arguments(order):
    function = [special.gammaln, special.digamma, special.trigamma, special.tetragamma][order + 1]
    points = np.append(np.random.default_rng(0).uniform(-30, 3, 60), [-0.5, -1e-9, -2 + 1e-12])
    expected = exact(lambda x: mp.psi(order, x) if order >= 0 else mp.loggamma(x).real, points)
    for target in TARGETS:
        # These cross zero between poles, where only the absolute error can be small.
        assert_close(as_numpy(function, *target)(points), expected, points, ulps=8, scale=32.0)


@pytest.mark.parametrize(
    ("name", "whole"), [("log_rising", mp.loggamma), ("digamma_difference", mp.digamma)]
)
def test_differences_survive_a_huge_argument(name, whole):
    starts = [1e-9, 0.3, 1, 2.5, 7.9, 8, 30, 1e3, 1e8, 1e15, 1e40]
    x, n = (grid.ravel() for grid in np.meshgrid(starts, [0, 0.5, 1, 3, 40, 1e4, 1e9]))
    expected = exact(lambda x, n: whole(x + n) - whole(x), x, n, digits=80)
    scale = np.where(x < 8, abs(exact(whole, x)) + 1, 0)
    for target in TARGETS:
        function = as_numpy(getattr(special, name), *target)
        assert_close(function(x, n), expected, list(zip(x, n)), ulps=8, scale=scale)


@pytest.mark.parametrize("function", [special.log_rising, special.digamma_difference])
def test_scalar_and_wide_arguments_mix(function):
    n = np.arange(20.0)
    for x in (2.5, 1e9):
        first = as_numpy(lambda n, x=x: function(n.code.constant(x, FLOAT), n))(n)
        second = as_numpy(lambda x: function(x, x.code.constant(3.0, FLOAT)))(n + x)
        np.testing.assert_allclose(first, as_numpy(function)(x, n), rtol=1e-14)
        np.testing.assert_allclose(second, as_numpy(function)(n + x, 3), rtol=1e-14)
        assert first[0] == 0
