import mpmath as mp
import numpy as np
import pytest
from native.accuracy import EDGES, TARGETS, assert_close, exact, spread
from scipy import special

from slicpy.native import elementary
from slicpy.native.builder import FLOAT, Builder
from slicpy.native.ufunc import as_numpy

REALS = spread(-700, 700)
POSITIVE = np.concatenate([np.geomspace(1e-320, 1e308, 200), np.linspace(0.01, 4, 400)])
ANGLES = np.concatenate([spread(-1e7, 1e7), np.arange(1, 6e5, 4001) * np.pi / 2, [1e22, -1e300]])
CASES = {
    "exp": (mp.exp, np.exp, spread(-745, 709.78)),
    "expm1": (mp.expm1, np.expm1, spread(-745, 709.78)),
    "log": (mp.log, np.log, np.concatenate([POSITIVE, 1 + spread(-0.3, 0.6)])),
    "log1p": (mp.log1p, np.log1p, np.concatenate([POSITIVE, spread(-0.999999, 1)])),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), lambda x: np.logaddexp(0, x), REALS),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), special.expit, REALS),
    "log1mexp": (
        lambda x: mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x)),
        lambda x: np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x))),
        -abs(REALS),
    ),
    "sin": (mp.sin, np.sin, ANGLES),
    "cos": (mp.cos, np.cos, ANGLES),
    "tan": (mp.tan, np.tan, ANGLES),
    "tanh": (mp.tanh, np.tanh, REALS),
    "sinh": (mp.sinh, np.sinh, REALS),
    "cosh": (mp.cosh, np.cosh, REALS),
    "arcsin": (mp.asin, np.arcsin, spread(-1, 1)),
    "arccos": (mp.acos, np.arccos, spread(-1, 1)),
    "arctan": (mp.atan, np.arctan, REALS),
    "arcsinh": (mp.asinh, np.arcsinh, REALS),
    "arccosh": (mp.acosh, np.arccosh, 1 + POSITIVE),
    "arctanh": (mp.atanh, np.arctanh, spread(-0.999, 0.999)),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_mpmath_and_at_the_edges_with_numpy(name):
    precise, usual, points = CASES[name]
    with np.errstate(all="ignore"):
        expected = np.concatenate([exact(precise, points), usual(EDGES)])
    points = np.concatenate([points, EDGES])
    for target in TARGETS:
        actual = as_numpy(getattr(elementary, name), *target)(points)
        assert_close(actual, expected, points, ulps=5)


@pytest.mark.parametrize("name", ["power", "arctan2"])
def test_two_arguments_broadcast(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(EDGES[:, None], EDGES)
    actual = as_numpy(getattr(elementary, name))(EDGES[:, None], EDGES)
    np.testing.assert_allclose(actual, expected, rtol=1e-15)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (8,), (9,), (3, 0), (3, 11)])
def test_numpy_form_keeps_the_shape(shape):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape).T
    actual = as_numpy(elementary.exp)(x)
    assert actual.shape == x.shape
    np.testing.assert_allclose(actual, np.exp(x), rtol=1e-15)


@pytest.mark.parametrize("features", [[], ["avx512f"]])
def test_softplus_and_expit_share_their_work(features):
    code = Builder(frozenset(features))
    x = code.load(code.table, FLOAT, wide=True)
    for argument in (x, -x):
        elementary.softplus(argument)
        elementary.expit(argument)
    assert code.finish().count("fdiv") == 1
