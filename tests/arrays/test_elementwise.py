"""Every elementwise record against mpmath: its NumPy form, its LLVM form and each partial."""

import mpmath as mp
import numpy as np
import pytest
from arrays.checks import assert_same, slopes_of

from slicpy.arrays import variable
from slicpy.arrays.composites import frozen
from slicpy.arrays.elementwise import CONVERSIONS, KINDS
from slicpy.arrays.functions import ELEMENTWISE
from slicpy.arrays.indexing import in_range
from slicpy.native.builder import FLOAT
from slicpy.native.ufunc import as_numpy

RECORDS = ELEMENTWISE | {"frozen": frozen}
NEAR = [-2.3, -0.4, 1e-9, 0.6, 3.1]
WIDE = [-700.0, -40.0, *NEAR, 40.0, 700.0]
HUGE = [-1e9, -150.0, *NEAR, 99.0, 101.0, 1e9]
POSITIVE = [1e-100, 1e-9, 0.3, 1.7, 40.0, 1e9]
UNIT = [-1 + 1e-9, -0.4, 1e-9, 0.7, 1 - 1e-9]
PAIRS = [(-2.3, 0.7), (0.4, 1.9), (5.2, -1.5), (-1e-9, -3.0), (1e9, 7.0)]
STEPS = [-2.6, -0.4, 0.3, 1.7, 1e6 + 0.2]


def bell(x):
    return mp.exp(-x * x / 2)


def ndtri(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), mp.sqrt(2) * mp.erfinv(2 * p - 1))


def beta_binomial_cdf(k, n, a, b):
    terms = [mp.binomial(n, j) * mp.beta(j + a, n - j + b) for j in range(int(k) + 1)]
    return mp.log(mp.fsum(terms) / mp.beta(a, b))


def skew_normal_cdf(z, alpha):
    owen = mp.quad(
        lambda t: bell(z) * bell(z * t) / (1 + t * t), [0, alpha], method="gauss-legendre"
    )
    return mp.log(mp.ncdf(z) - owen / mp.pi)


def von_mises_cdf(x, kappa):
    mass = mp.quad(lambda t: mp.exp(kappa * mp.cos(t)), [-mp.pi, x], method="gauss-legendre")
    return mp.log(mass / (2 * mp.pi * mp.besseli(0, kappa)))


CASES = {
    "add": (lambda a, b: a + b, PAIRS),
    "subtract": (lambda a, b: a - b, PAIRS),
    "multiply": (lambda a, b: a * b, PAIRS),
    "masked_multiply": (lambda a, b: a * b, [*PAIRS, (0.0, 2.0)]),
    "absorbing_multiply": (lambda a, b: a * b, [*PAIRS, (0.0, 2.0), (2.0, 0.0)]),
    "divide": (lambda a, b: a / b, PAIRS),
    "negative": (lambda x: -x, WIDE),
    "square": (lambda x: x * x, WIDE),
    "power": (lambda x, p: x**p, [(0.3, -2.5), (1e-9, 0.2), (7.0, 300.0), (2.0, 0.0)]),
    "floor_divide": (lambda a, b: mp.floor(a / b), PAIRS),
    "remainder": (lambda a, b: a - b * mp.floor(a / b), PAIRS),
    "abs": (abs, WIDE),
    "sign": (mp.sign, WIDE),
    "floor": (mp.floor, STEPS),
    "ceil": (mp.ceil, STEPS),
    "trunc": (int, STEPS),
    "rint": (mp.nint, STEPS),
    "maximum": (max, PAIRS),
    "minimum": (min, PAIRS),
    "sqrt": (mp.sqrt, POSITIVE),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), HUGE),
    "hypot": (mp.hypot, [*PAIRS, (1e200, 3e200)]),
    "exp": (mp.exp, WIDE),
    "exp2": (lambda x: 2**x, WIDE),
    "expm1": (mp.expm1, [-40.0, *NEAR, 700.0]),
    "log": (mp.log, POSITIVE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "log10": (mp.log10, POSITIVE),
    "log1p": (mp.log1p, [-1 + 1e-9, *POSITIVE]),
    "sin": (mp.sin, WIDE),
    "cos": (mp.cos, WIDE),
    "tan": (mp.tan, WIDE),
    "sinh": (mp.sinh, WIDE),
    "cosh": (mp.cosh, WIDE),
    "tanh": (mp.tanh, [-30.0, *NEAR, 30.0]),
    "arcsin": (mp.asin, UNIT),
    "arccos": (mp.acos, UNIT),
    "arctan": (mp.atan, HUGE),
    "arcsinh": (mp.asinh, HUGE),
    "arccosh": (mp.acosh, [1 + 1e-9, 1.5, 1e9]),
    "arctanh": (mp.atanh, UNIT),
    "arctan2": (mp.atan2, PAIRS),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), WIDE[:-1]),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), WIDE),
    "log1mexp": (lambda x: mp.log1p(-mp.exp(x)), [-700.0, -40.0, -0.7, -1e-9]),
    "logaddexp": (
        lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
        [*PAIRS[:4], (800, 760), (-900, -900)],
    ),
    "gammaln": (lambda x: mp.re(mp.loggamma(x)), [-2.3, *POSITIVE]),
    "digamma": (mp.digamma, [-2.3, *POSITIVE]),
    "trigamma": (lambda x: mp.psi(1, x), [-2.3, *POSITIVE]),
    "tetragamma": (lambda x: mp.psi(2, x), [-2.3, *POSITIVE]),
    "log_rising": (lambda x, n: mp.log(mp.rf(x, n)), [(0.3, 2.5), (1e-9, 40), (1e12, 3)]),
    "digamma_difference": (
        lambda x, n: mp.digamma(x + n) - mp.digamma(x),
        [(0.3, 2.5), (1e-9, 40), (1e4, 3)],
    ),
    "erf": (mp.erf, [-8.0, *NEAR]),
    "erfc": (mp.erfc, [*NEAR, 25.0]),
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), [-20.0, *HUGE[2:]]),
    "erfinv": (mp.erfinv, [1e-30, *UNIT]),
    "erfcinv": (lambda x: mp.erfinv(1 - x), [1e-12, 0.3, 1.7]),
    "ndtr": (mp.ncdf, [-37.0, *NEAR, 8.0]),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [*HUGE[:-3], 8.0]),
    "inverse_mills": (lambda x: mp.npdf(x) / mp.ncdf(x), [-99.0, *HUGE[:-3], 30.0]),
    "ndtri": (ndtri, [1e-20, 0.3, 1 - 1e-9]),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), WIDE),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), WIDE),
    "log_gammainc": (lambda a, x: mp.log(mp.gammainc(a, 0, x, True)), [(2.5, 1.2), (90.5, 1e-3)]),
    "log_gammaincc": (
        lambda a, x: mp.log(mp.gammainc(a, x, regularized=True)),
        [(2.5, 1.2), (0.3, 900)],
    ),
    "log_betainc": (
        lambda a, b, x, _: mp.log(mp.betainc(a, b, 0, x, True)),
        [(2.5, 0.7, 0.25, 0.75), (90.5, 3.5, 2.0**-20, 1 - 2.0**-20)],
    ),
    "log_beta_binomial_cdf": (beta_binomial_cdf, [(3, 10, 0.7, 2.5), (1, 200, 50, 0.5)]),
    "log_skew_normal_cdf": (skew_normal_cdf, [(0.4, -1.5), (-5, 0.8)]),
    "log_von_mises_cdf": (von_mises_cdf, [(0.4, 1.5), (-2.5, 9)]),
}
# NumPy's own function is their reference.
LOGIC = [
    *("equal", "greater", "greater_equal", "less", "less_equal", "not_equal", "where"),
    *("logical_and", "logical_not", "logical_or", "logical_xor", "frozen"),
]
ON_INTEGERS = ["add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "minimum"]
ON_INTEGERS += ["abs", "negative", "sign", "square", "less", "equal"]
WITHOUT_SLOPE = {"tetragamma": [0], "log_beta_binomial_cdf": [0, 1]}


def compiled(record, dtype=float):
    arity = len(record.partials)
    dtypes = record.typing([variable("x", (), dtype)] * arity)[0]

    def llvm(*values):
        args = [value.convert(KINDS[kind]) for value, kind in zip(values, dtypes)]
        return record.llvm(*args).convert(FLOAT)

    return as_numpy(llvm)


def columns(points):
    return np.array(points, float).reshape(len(points), -1).T


def exact_slope(function, row, place):
    row = [mp.mpf(number) for number in row]
    step = mp.mpf(10) ** -22 * (abs(row[place]) or 1)
    ends = [function(*row[:place], row[place] + h, *row[place + 1 :]) for h in (step, -step)]
    return float((ends[0] - ends[1]) / (2 * step))


def test_every_record_has_a_case():
    assert set(RECORDS) == {*CASES, *LOGIC}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    function, points = CASES[name]
    with mp.workdps(50):
        expected = [float(function(*map(mp.mpf, row))) for row in columns(points).T]
    assert_same(RECORDS[name].function(*columns(points)), expected, 1e-12, 0)
    assert_same(compiled(RECORDS[name])(*columns(points)), expected, 1e-12, 0)


@pytest.mark.parametrize("name", [name for name in CASES if name != "tetragamma"])
def test_partials(name):
    function, points = CASES[name]
    for place, slopes in enumerate(slopes_of(RECORDS[name], *columns(points))):
        if place not in WITHOUT_SLOPE.get(name, []):
            with mp.workdps(80):
                expected = [exact_slope(function, row, place) for row in columns(points).T]
            assert_same(slopes, expected, 1e-10, 0)


def grid(numbers, record):
    return [axis.ravel() for axis in np.meshgrid(*[numbers] * len(record.partials))]


@pytest.mark.parametrize(
    "name",
    [*LOGIC, "maximum", "minimum", "sign", "logaddexp", "masked_multiply", "absorbing_multiply"],
)
def test_llvm_at_the_edges(name):
    record = RECORDS[name]
    values = grid([-np.inf, -1.5, 0.0, 2.0, np.inf, np.nan], record)
    with np.errstate(all="ignore"):
        assert_same(compiled(record)(*values), record.function(*values))


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_llvm_on_integers(name):
    record = RECORDS[name]
    values = grid([-7, -2, 0, 1, 3, 49, 2**20], record)
    with np.errstate(all="ignore"):
        assert_same(compiled(record, int)(*values), record.function(*values), 0, 0)


def test_conversions_and_clamped_indices():
    values = np.array([-2.7, 0.0, 0.5, 3.9])
    for dtype, record in CONVERSIONS.items():
        assert_same(compiled(record)(values), values.astype(dtype))
    indices = [-1, 0, 2, 3, np.nan, 1e300, -np.inf]
    assert compiled(in_range)(indices, 3).tolist() == [0, 0, 2, 0, 0, 0, 0]
