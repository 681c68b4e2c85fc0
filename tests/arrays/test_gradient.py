"""Gradients where the plain chain rule gives NaN, and second derivatives of matrix functions."""

import numpy as np
import pytest
from arrays.checks import assert_same, differences, slopes_of, value_of

from slicpy.arrays import FUNCTIONS, data, gradient, literal, variable
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError

logsumexp = FUNCTIONS["logsumexp"].lower
X = np.array([-1.0, 0.0, 4.0])


def curvature_of(build, x):
    return slopes_of(lambda leaf: gradient(build(leaf), [leaf])[0], x)[0]


def test_where_hides_the_unchosen_branch():
    def build(x):
        return np.where(x > 0, np.sqrt(x) * np.log(x) ** 2 + 1 / x, 3 * x)

    slope = differences(lambda x: build(x).sum(), [X[2:]], 0)[0]
    assert_same(slopes_of(build, X)[0], [3, 3, slope], 1e-8)
    curvature = differences(lambda x: slopes_of(build, x)[0].sum(), [X[2:]], 0)[0]
    assert_same(curvature_of(build, X), [0, 0, curvature], 1e-8)


def test_where_hides_rows_from_a_shared_parameter():
    assert_same(
        slopes_of(lambda a: np.where(X > 0, np.exp(a * np.log(data(X))), 0), 1.0)[0], 4 * np.log(4)
    )


def test_where_hides_rows_of_a_matrix_product():
    design = np.array([[1, np.nan], [2, 3], [-np.inf, 1]])
    assert_same(slopes_of(lambda b: np.where([0, 1, 0], design @ b, 0), np.ones(2))[0], [2, 3])


def test_where_inside_a_scan_hides_what_was_moved_out_of_it():
    def build(a):
        def step(carries, now):
            return [carries[0] + np.where(now[0] > 9, np.sqrt(a), a)], []

        return scan(step, [literal(0.0)], [data(X)])[0][0]

    assert slopes_of(build, -1.0)[0] == 3


def test_where_outside_a_scan_hides_its_steps():
    def build(x):
        return np.where(x > 0, scan(lambda _, now: ([], [np.sqrt(now[0])]), [], [x])[1][0], 0)

    assert_same(slopes_of(build, X)[0], [0, 0, 0.25])


@pytest.mark.parametrize("exponent", [0.0, 0.5, 1.0, 2.5])
def test_a_power_of_a_zero_dose_is_flat(exponent):
    dose = np.array([0.0, 4.0])
    by_scale, by_exponent = slopes_of(lambda scale, p: (dose / scale) ** p, 2.0, exponent)
    assert_same(by_scale, -exponent * 2**exponent / 2)
    if exponent:
        assert_same(by_exponent, 2**exponent * np.log(2))


def test_the_slope_of_a_power_at_zero():
    assert slopes_of(lambda x, p: x**p, np.zeros(3), np.array([0.0, 1, 2]))[0].tolist() == [0, 1, 0]


def test_a_zero_distance_is_flat():
    def build(scale):
        return np.sqrt((np.subtract.outer(X, X) / scale) ** 2)

    assert_same(slopes_of(build, 2.0)[0], -20 / 4)


def test_states_that_cannot_be_reached():
    def build(p):
        moves = np.log(p * np.array([[1.0, 1, 0], [0, 1, 1], [0, 0, 1]]))
        state = np.array([0, -np.inf, -np.inf])
        for _ in range(2):
            state = logsumexp(state[:, None] + moves, axis=0)
        return logsumexp(state)

    assert_same(value_of(build, 0.5), np.log(4 * 0.5**2))
    assert_same(slopes_of(build, 0.5)[0], 2 / 0.5)


def test_ties_share_the_slope_of_a_maximum():
    assert slopes_of(np.max, np.array([1.0, 3, 3]))[0].tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(
    "build",
    [
        lambda a: np.linalg.cholesky(a @ a.T + np.eye(3)) ** 3,
        lambda a: np.linalg.solve(a, a[0] ** 2) ** 2,
        lambda a: np.linalg.slogdet(a)[1],
        lambda a: logsumexp(a.cumsum(0)[[2, 2, 0]], 1) ** 2,
        lambda a: np.cumprod(a, 1) ** 2,
    ],
)
def test_second_derivatives(build):
    a = np.random.default_rng(3).normal(size=(3, 3))
    expected = differences(lambda x: slopes_of(build, x)[0].sum(), [a], 0)
    assert_same(curvature_of(build, a), expected, 1e-6, 1e-7)


def test_running_out_of_derivatives_is_an_error():
    x = variable("x")
    with pytest.raises(ModelError, match="cannot be differentiated"):
        gradient(FUNCTIONS["tetragamma"].lower(x), [x])
