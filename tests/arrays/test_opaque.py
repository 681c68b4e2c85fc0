import math

import numpy as np
import pytest
from arrays.checks import assert_matches, assert_same, slopes_of, value_of

from slicpy.arrays import data, evaluate_draws, gradient, variable
from slicpy.arrays.opaque import opaque_call
from slicpy.errors import ModelError

X = np.array([0.3, -1.2, 2.0])


def opaque(function, vjp=None):
    def example(arrays):
        return [np.full(array.shape, 0.5) for array in arrays]

    return lambda *args, **kwargs: opaque_call(function, vjp, args, kwargs, example)


def wave(x, rate, kind="sin", *, shift=0.0):
    return getattr(np, kind)(np.asarray(x) * rate + shift)


def test_data_run_once():
    calls = []
    result = opaque(lambda x: calls.append(x) or np.argsort(x))(data(X))
    assert (result + 0).value.tolist() == result.value.tolist() == [1, 0, 2]
    assert (len(calls), result.dtype) == (1, int)


def test_once_a_draw():
    calls, x = [], variable("x")
    result = opaque(lambda x: calls.append(x) or max(0, x - 1))(x)
    assert evaluate_draws([result], {x: np.array([0, 1.5, 3])})[0].tolist() == [0, 0.5, 2]
    assert calls[1:] == [0, 1.5, 3]


def test_differences_with_plain_nested_and_keyword_arguments():
    def call(function):
        return lambda x, a: function([x[0], 1.0, a], a, "cos", shift=x)

    assert_matches(call(opaque(wave)), call(wave), [X, np.array(0.8)])


@pytest.mark.parametrize(
    ("function", "slope", "points"),
    [
        (math.log, lambda x: 1 / x, [1e-200, 1e-9, 1e-3, 0.03, 0.99, 1.0, 50.0, 1e12, 1e200]),
        (math.exp, math.exp, [-300.0, -1.0, -1e-12, 0.0, 1e-200, 1e-7, 1e-3, 1 + 1e-13, 20.0]),
        (lambda x: math.log1p(-x), lambda x: 1 / (x - 1), [1e-9, 0.5, 0.999, 1 - 1e-9]),
        (lambda x: math.sin(x - 2000), lambda x: math.cos(x - 2000), [2001.0]),
    ],
)
def test_differences_are_accurate_at_any_scale(function, slope, points):
    for x in points:
        assert_same(slopes_of(opaque(function), x)[0], slope(x), 1e-7, 0)


def test_the_vjp_is_used():
    def build(x, a):
        return opaque(wave, lambda g, x, rate, shift: (7 * g, g * x))(x, a, shift=a)

    by_x, by_a = slopes_of(build, X, 2.0)
    assert by_x.tolist() == [7, 7, 7]
    assert_same(by_a, X.sum() + np.cos(2 * X + 2).sum(), 1e-8)


@pytest.mark.parametrize("vjp", [lambda g, x, a: g * x, lambda g, x, a: (None, g @ x)])
def test_a_vjp_may_leave_out_data(vjp):
    assert_same(slopes_of(lambda a: opaque(np.multiply, vjp)(data(X), a), 2.0)[0], X.sum())


def test_second_derivatives():
    def slope(x):
        return gradient(opaque(np.sin, lambda g, x: g * np.cos(x))(x), [x])[0]

    assert_same(slopes_of(slope, X)[0], -np.sin(X), 1e-8)


def test_unchosen_results_may_be_nan():
    assert_same(slopes_of(lambda x: np.where(x > 0, opaque(np.log)(x), 0), X)[0], (X > 0) / X, 1e-8)


def test_a_function_may_overwrite_its_arguments():
    def doubled(x):
        x *= 2
        return x

    x = data(X.copy())
    assert_same((opaque(doubled)(x) - x).value, X)
    assert_same(slopes_of(opaque(doubled), X)[0], [2, 2, 2], 1e-8)


def test_exceptions_pass_through():
    error = TypeError("mine")

    def fussy(x):
        if x > 1:
            raise error
        return x

    with pytest.raises(TypeError) as caught:
        value_of(opaque(fussy), 2.0)
    assert caught.value is error


@pytest.mark.parametrize(
    ("function", "vjp", "message"),
    [
        (lambda x, a: None, None, "must return a real number"),
        (lambda x, a: (x, a), None, "one array"),
        (lambda x, a: x[x > 0], None, "always return the same shape"),
        (np.multiply, lambda g, x, a: g, "one cotangent for each of its 2"),
        (np.multiply, lambda g, x, a: (g[:2], 1), r"shape \(2,\) for an argument of shape \(3,\)"),
        (np.multiply, lambda g, x, a: (g, None), "vjp of multiply must return a real number"),
    ],
)
def test_wrong_results(function, vjp, message):
    with pytest.raises(ModelError, match=message):
        slopes_of(lambda x, a: opaque(function, vjp)(x, a) ** 2, X, 2.0)
