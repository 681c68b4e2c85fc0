"""Elementwise functions that are made of others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import special
from slicpy.arrays.array import Array, is_literal
from slicpy.arrays.composites.arguments import as_dtype, as_float, whole
from slicpy.arrays.elementwise import as_array, cast

__all__ = [
    "astype", "beta", "betainc", "betaincc", "betaln", "binom", "boxcox", "boxcox1p", "clip",
    "copysign", "deg2rad", "entr", "exp10", "exprel", "fmax", "fmin", "fmod", "gamma", "gammainc",
    "gammaincc", "gammasgn", "heaviside", "i0", "i1", "inv_boxcox", "isclose", "isfinite", "isinf",
    "isnan", "log_expit", "logaddexp2", "logit", "nan_to_num", "positive", "power",
    "rad2deg", "reciprocal", "rel_entr", "round_", "sinc",
]  # fmt: skip

LARGEST = float(np.finfo(float).max)
SMALL = 0.03  # below it, a ratio that tends to 0/0 is taken from ten terms of its series


def horner(coefficients: list[Any], x: Array) -> Array:
    """The polynomial with these coefficients, highest power first."""
    result = as_array(coefficients[0])
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


def power(x: Any, exponent: Any) -> Array:
    x, exponent = as_array(x), as_array(exponent)
    is_whole = x.dtype is not float and exponent.dtype is int and is_literal(exponent)
    if is_whole and exponent.attrs[0] > 0:
        return ops.whole_power(cast(x, int), exponent.attrs[0])
    return ops.power(x, exponent)


def astype(x: Any, dtype: Any) -> Array:
    return cast(as_array(x), as_dtype(dtype))


def positive(x: Any) -> Array:
    return as_array(x)


def reciprocal(x: Any) -> Array:
    return ops.divide(1, x)


def exp10(x: Any) -> Array:
    return ops.power(10, x)


def logaddexp2(x1: Any, x2: Any) -> Array:
    return ops.logaddexp(math.log(2) * as_array(x1), math.log(2) * as_array(x2)) / math.log(2)


def deg2rad(x: Any) -> Array:
    return math.pi / 180 * as_array(x)


def rad2deg(x: Any) -> Array:
    return 180 / math.pi * as_array(x)


def sinc(x: Any) -> Array:
    angle = math.pi * as_array(x)
    series = horner([1 / math.factorial(n) for n in (9, 7, 5, 3, 1)], -(angle**2))
    return ops.where(abs(angle) < SMALL, series, ops.sin(angle) / angle)


def round_(a: Any, decimals: Any = 0) -> Array:
    x, places = as_array(a), whole(decimals, "decimals")
    if x.dtype is not float and places >= 0:
        return x
    scale = 10.0 ** abs(places)
    rounded = ops.rint(x * scale) / scale if places >= 0 else ops.rint(x / scale) * scale
    return cast(rounded, x.dtype)


def clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    x = as_array(a)
    lower, upper = min if a_min is None else a_min, max if a_max is None else a_max
    x = x if lower is None else ops.maximum(x, lower)
    return x if upper is None else ops.minimum(x, upper)


def fmax(x1: Any, x2: Any) -> Array:
    return ops.where(ops.greater_equal(x1, x2) | isnan(x2), x1, x2)


def fmin(x1: Any, x2: Any) -> Array:
    return ops.where(ops.less_equal(x1, x2) | isnan(x2), x1, x2)


def copysign(x1: Any, x2: Any) -> Array:
    size, is_negative = abs(as_float(x1)), ops.less(x2, 0) | (reciprocal(x2) < 0)
    return ops.where(is_negative, -size, size)


def fmod(x1: Any, x2: Any) -> Array:
    return ops.sign(x1) * (ops.absolute(x1) % ops.absolute(x2))


def heaviside(x1: Any, x2: Any) -> Array:
    x = as_float(x1)
    return ops.where(x == 0, x2, ops.maximum(ops.sign(x), 0))


def isnan(x: Any) -> Array:
    return ops.not_equal(x, x)


def isinf(x: Any) -> Array:
    return ops.absolute(x) == np.inf


def isfinite(x: Any) -> Array:
    return ops.absolute(x) < np.inf


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Array:
    is_near = abs(ops.subtract(a, b)) <= atol + rtol * ops.absolute(b)
    return (is_near & isfinite(b)) | ops.equal(a, b)


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    given = as_array(x)
    if given.dtype is not float:
        return given
    result = ops.where(given == np.inf, LARGEST if posinf is None else posinf, given)
    result = ops.where(given == -np.inf, -LARGEST if neginf is None else neginf, result)
    return ops.where(isnan(given), nan, result)


def logit(p: Any) -> Array:
    p = as_float(p)
    return p.inputs[0] if p.op is ops.expit else ops.log(p) - ops.log1p(-p)


def log_expit(x: Any) -> Array:
    return -ops.softplus(-as_array(x))


def entr(x: Any) -> Array:
    return ops.where(ops.less(x, 0), -np.inf, -ops.xlogy(x, x))


def rel_entr(x: Any, y: Any) -> Array:
    is_outside = ops.less(x, 0) | ops.less(y, 0)
    return ops.where(is_outside, np.inf, ops.xlogy(x, ops.divide(x, y)))


def gammasgn(x: Any) -> Array:
    x = as_float(x)
    is_pole = (x < 0) & (x == ops.floor(x))
    sign = ops.where((x < 0) & (ops.floor(x) % 2 == 1), -1.0, 1.0)
    return ops.where(is_pole | isnan(x), np.nan, sign)


def gamma(x: Any) -> Array:
    return gammasgn(x) * ops.exp(special.gammaln(x))


def betaln(a: Any, b: Any) -> Array:
    small, large = ops.where(ops.less(a, b), a, b), ops.where(ops.less(a, b), b, a)
    return special.gammaln(small) - special.log_rising(large, small)


def beta(a: Any, b: Any) -> Array:
    return gammasgn(a) * gammasgn(b) * gammasgn(ops.add(a, b)) * ops.exp(betaln(a, b))


def binom(n: Any, k: Any) -> Array:
    n, k = as_float(n), as_float(k)
    first, second = n - k + 1, k + 1
    sign = gammasgn(first) * gammasgn(second)
    size = ops.exp(-betaln(first, second)) / abs(n + 1)
    is_zero = ((first <= 0) & (first % 1 == 0)) | ((second <= 0) & (second % 1 == 0))
    return gammasgn(n + 1) * ops.where(is_zero, 0.0, sign * size)


def gammainc(a: Any, x: Any) -> Array:
    return ops.exp(special.log_gammainc(a, x))


def gammaincc(a: Any, x: Any) -> Array:
    return ops.exp(special.log_gammaincc(a, x))


def betainc(a: Any, b: Any, x: Any) -> Array:
    return ops.exp(special.log_betainc(a, b, x, ops.subtract(1, x)))


def betaincc(a: Any, b: Any, x: Any) -> Array:
    return ops.exp(special.log_betainc(b, a, ops.subtract(1, x), x))


def i0(x: Any) -> Array:
    return ops.exp(ops.absolute(x)) * special.i0e(x)


def i1(x: Any) -> Array:
    return ops.exp(ops.absolute(x)) * special.i1e(x)


def _exprel_series(x: Array) -> Array:
    return horner([1 / math.factorial(n) for n in range(10, 0, -1)], x)


def exprel(x: Any) -> Array:
    x = as_float(x)
    return ops.where(abs(x) < SMALL, _exprel_series(x), ops.expm1(x) / ops.minimum(x, LARGEST))


def _boxcox_of_log(logarithm: Array, lmbda: Any) -> Array:
    t = ops.masked_multiply(lmbda, logarithm)
    return ops.where(abs(t) < SMALL, logarithm * _exprel_series(t), ops.expm1(t) / lmbda)


def boxcox(x: Any, lmbda: Any) -> Array:
    return _boxcox_of_log(ops.log(x), lmbda)


def boxcox1p(x: Any, lmbda: Any) -> Array:
    return _boxcox_of_log(ops.log1p(x), lmbda)


def inv_boxcox(y: Any, lmbda: Any) -> Array:
    t = ops.masked_multiply(lmbda, y)
    series = y * horner([1 / n for n in range(10, 0, -1)], -t)
    return ops.exp(ops.where(abs(t) < SMALL, series, ops.log1p(t) / lmbda))
