import itertools

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from slicpy.native import tails
from slicpy.native.ufunc import as_numpy


def log_of_smaller(lower, upper):
    return mp.log(lower) if lower < 0.5 else mp.log1p(-upper())


def gamma_lower(a, x):
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def gamma_upper(a, x):
    return 1 - gamma_lower(a, x) if x < a + 1 else mp.gammainc(a, x, regularized=True)


def log_gammainc(a, x):
    return mp.log(gamma_lower(a, x)) if x < a + 1 else mp.log1p(-gamma_upper(a, x))


def log_gammaincc(a, x):
    return mp.log1p(-gamma_lower(a, x)) if x < a + 1 else mp.log(gamma_upper(a, x))


def log_betainc(a, b, x):
    # The series is slow near 1, so it starts from an edge whenever that is close.
    if x > 0.5 if (a + b) * min(x, 1 - x) < 10 and max(a, b) > 1000 else x > (a + 1) / (a + b + 2):
        return mp.log1p(-mp.exp(log_betainc(b, a, 1 - x)))
    term = total = mp.mpf(1)
    for step in itertools.count():
        term *= (a + b + step) / (a + 1 + step) * x
        total += term
        if term < mp.eps * total:
            return a * mp.log(x) + b * mp.log1p(-x) + mp.log(total / a / mp.beta(a, b))


def log_beta_binomial_cdf(k, n, a, b):
    def mass(counts):
        terms = (mp.binomial(n, j) * mp.beta(a + j, b + n - j) for j in counts)
        return mp.fsum(terms) / mp.beta(a, b)

    return log_of_smaller(mass(range(int(k) + 1)), lambda: mass(range(int(k) + 1, int(n) + 1)))


def check(tail, precise, point, arguments, extra=()):
    """The value, and partials against differences at 60 digits."""
    with mp.workdps(60):
        at = [mp.mpf(number) for number in point]
        value = precise(*at)
        assert tail.numpy(*point, *extra) == pytest.approx(float(value), rel=2e-12, abs=1e-300)
        for index in arguments:
            step = at[index] * mp.mpf("1e-25")
            moved = [number + step * (i == index) for i, number in enumerate(at)]
            slope = float((precise(*moved) - value) / step)
            actual = tail.partial(index).numpy(*point, *extra)
            assert actual == pytest.approx(slope, rel=1e-10, abs=1e-300), (point, index)


@pytest.mark.parametrize("a", [1e-12, 0.01, 0.06, 0.5, 1, 3, 7.5, 40, 2000.5])
def test_incomplete_gamma(a):
    for x in [1e-200, 1e-5, 0.4, 0.6, 0.8 * a, a, a + 0.51, a + 3 * a**0.5, 30, 2e4]:
        check(tails.log_gammainc, log_gammainc, (a, x), [0, 1])
        check(tails.log_gammaincc, log_gammaincc, (a, x), [0, 1])


@pytest.mark.parametrize("a", [1e-7, 0.04, 0.5, 1, 6, 300])
@pytest.mark.parametrize("b", [1e-7, 0.07, 1, 2.5, 5000])
def test_incomplete_beta(a, b):
    for x in [2.0**-50, 2.0**-12, 0.0625, 0.5, 0.875, 1 - 2.0**-30]:
        check(tails.log_betainc, log_betainc, (a, b, x), [0, 1, 2], [1 - x])


@pytest.mark.parametrize(
    "point",
    [
        (1e6, 1e6, 0.5 - 2.0**-11),
        (1e6, 3e6, 0.125),
        (1e9, 0.5, 1 - 2.0**-29),
        (0.5, 1e12, 2.0**-42),
    ],
)
def test_incomplete_beta_with_huge_shapes(point):
    check(tails.log_betainc, log_betainc, point, [0, 1, 2], [1 - point[2]])


@pytest.mark.parametrize("a", [1e6, 1e10, 1e14])
def test_huge_shapes_at_the_centre(a):
    one_ulp_of_x = np.finfo(float).eps * a**0.5  # What rounding x does to the answer.
    assert tails.log_betainc.numpy(a, a, 0.5, 0.5) == pytest.approx(np.log(0.5), rel=one_ulp_of_x)
    x = a + np.array([-1, 0, 1e-3, 2]) * a**0.5
    np.testing.assert_allclose(
        tails.log_gammainc.numpy(a, x), np.log(special.gammainc(a, x)), one_ulp_of_x
    )


@pytest.mark.parametrize(
    "shapes",
    [
        (1e-12, 2),
        (1e-6, 2),
        (3, 1e-12),
        (0.3, 0.2),
        (1, 1),
        (4, 0.5),
        (3, 70),
        (900, 2),
        (2e9, 1e9),
    ],
)
def test_beta_binomial(shapes):
    for k, n in [(0, 1), (0, 30), (3, 30), (20, 30), (29, 30), (9, 120)]:
        with mp.workdps(80):
            at = [mp.mpf(number) for number in (k, n, *shapes)]
            value = log_beta_binomial_cdf(*at)
            assert tails.log_beta_binomial_cdf.numpy(k, n, *shapes) == pytest.approx(
                float(value), rel=1e-11, abs=0
            )
            for index in (2, 3):
                moved = [v + mp.mpf("1e-30") * (i == index) for i, v in enumerate(at)]
                slope = float((log_beta_binomial_cdf(*moved) - value) * mp.mpf("1e30"))
                actual = tails.log_beta_binomial_cdf.partial(index).numpy(k, n, *shapes)
                assert actual == pytest.approx(slope, rel=1e-10, abs=0)


def integrals(density, score, end, width, limit):
    """The mass from `end` to `limit`, and its derivative, on pieces that grow from `end`."""
    direction = mp.sign(limit - end)
    cuts = [end + direction * width * 4**i for i in range(-1, 14)]
    cuts = [end, *(cut for cut in cuts if (limit - cut) * direction > 0), limit]

    def integral(function):
        size = abs(function(end))  # mpmath judges convergence by absolute error.
        return (
            direction * size * mp.quad(lambda t: function(t) / size, cuts, method="gauss-legendre")
        )

    return integral(density), integral(score)


def check_by_quadrature(tail, point, density, score, width, limit):
    x = mp.mpf(point[0])
    mass, slope = integrals(density, score, x, width, -limit if x <= 0 else limit)
    if x <= 0:
        expected = [mp.log(mass), density(x) / mass, slope / mass]
    else:
        expected = [mp.log1p(-mass), density(x) / (1 - mass), -slope / (1 - mass)]
    actual = [form.numpy(*point) for form in (tail, tail.partial(0), tail.partial(1))]
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize("alpha", [-30, -0.7, 0, 2, 500])
@pytest.mark.parametrize("z", [-150, -2, -1e-5, 1e-3, 0.8, 7])
@mp.workdps(25)
def test_skew_normal(z, alpha):
    check_by_quadrature(
        tails.log_skew_normal_cdf,
        (z, alpha),
        lambda t: 2 * mp.npdf(t) * mp.ncdf(alpha * t),
        lambda t: 2 * mp.npdf(t) * mp.npdf(alpha * t) * t,
        1 / mp.mpf(1 + abs(alpha) + abs(z) * (1 + alpha**2)),
        mp.mpf(abs(z) + 12),
    )


@pytest.mark.parametrize("kappa", [0, 0.3, 6, 19.9, 45, 1e5])
@pytest.mark.parametrize("x", [-3.1, -1.5, -0.002, 0.4, 3])
@mp.workdps(25)
def test_von_mises(x, kappa):
    scale = 2 * mp.pi * mp.besseli(0, kappa)
    mean = mp.besseli(1, kappa) / mp.besseli(0, kappa)
    check_by_quadrature(
        tails.log_von_mises_cdf,
        (x, kappa),
        lambda t: mp.exp(kappa * mp.cos(t)) / scale,
        lambda t: mp.exp(kappa * mp.cos(t)) / scale * (mp.cos(t) - mean),
        1 / mp.mpf(1 + kappa),
        +mp.pi,
    )


@pytest.mark.parametrize(
    ("tail", "empty", "full", "invalid"),
    [
        (tails.log_gammainc, (2, 0), (2, np.inf), (0, 1)),
        (tails.log_gammaincc, (2, np.inf), (2, 0), (2, -1)),
        (tails.log_betainc, (2, 3, 0, 1), (2, 3, 1, 0), (2, 3, 1.5, -0.5)),
        (tails.log_beta_binomial_cdf, (-1, 5, 2, 3), (5, 5, 2, 3), (1, 5.5, 2, 3)),
        (tails.log_skew_normal_cdf, (-np.inf, 2), (np.inf, 2), (0, np.nan)),
        (tails.log_von_mises_cdf, (-np.pi, 2), (np.pi, 2), (4, 1)),
    ],
)
def test_edges_and_the_wide_form(tail, empty, full, invalid):
    columns = np.transpose([empty, full, invalid])
    np.testing.assert_array_equal(as_numpy(tail.llvm)(*columns), [-np.inf, 0, np.nan])
    for index in range(tail.arity):
        np.testing.assert_array_equal(tail.partial(index).numpy(*columns), [0, 0, np.nan])


shapes = st.floats(-6, 6).map(lambda power: 10**power)


@settings(derandomize=True, deadline=None)
@given(shapes, shapes, st.floats(-30, 30))
def test_opposite_tails_sum_to_one(a, b, logit):
    x, y = special.expit([logit, -logit])
    beta = tails.log_betainc.numpy([a, b], [b, a], [x, y], [y, x])
    gamma = [tails.log_gammainc.numpy(a, b), tails.log_gammaincc.numpy(a, b)]
    skew_normal = tails.log_skew_normal_cdf.numpy([logit, -logit], [a, -a])
    for pair in (beta, gamma, skew_normal):
        assert np.isfinite(pair).all()
        assert np.logaddexp(*pair) == pytest.approx(0, abs=1e-12)
