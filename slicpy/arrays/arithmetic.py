"""Arithmetic, comparisons and elementary functions, one record each.

A simplification may differ from the written form by rounding, and where that form overflows.
None of them turns a product with zero into zero, which would hide a NaN.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.special

from slicpy.arrays.array import Array, is_literal, literal
from slicpy.arrays.elementwise import (
    Elementwise,
    common_dtype,
    comparison,
    is_whole,
    logical,
    numeric,
    to_integer,
)
from slicpy.native import elementary as native
from slicpy.native.builder import FLOAT, Value
from slicpy.native.ufunc import as_numpy

LARGEST_UNROLLED_POWER = 16


def _simple_sum(a: Array, b: Array) -> Array | None:
    if is_literal(a, 0) or is_literal(b, 0):
        return b if is_literal(a, 0) else a
    if b.op is negative:
        return a - b.inputs[0]
    return b - a.inputs[0] if a.op is negative else None


def _simple_difference(a: Array, b: Array) -> Array | None:
    if is_literal(a, 0) or is_literal(b, 0):
        return -b if is_literal(a, 0) else a
    if is_literal(a, 1) and b.op is expit:
        return expit(-b.inputs[0])
    return a + b.inputs[0] if b.op is negative else None


def _simple_product(a: Array, b: Array) -> Array | None:
    if is_literal(b) or (not b.shape and a.shape):
        a, b = b, a
        if not is_literal(a) or a.attrs[0] not in (1, -1):
            return a * b
    if is_literal(a, 1) or is_literal(a, -1):
        return b if is_literal(a, 1) else -b
    if a is b:
        return square(a)
    if a.op is negative:
        return -(a.inputs[0] * b)
    if b.op is negative:
        return -a * b.inputs[0] if is_literal(a) else -(a * b.inputs[0])
    # Scalar factors gather on the left, where they meet before they touch an array.
    if b.op is multiply and not b.known and not a.shape:
        factor, rest = b.inputs
        if (rest.shape and not factor.shape) or (is_literal(a) and is_literal(factor)):
            return (a * factor) * rest
    return None


def _exp_beside_one(x: Array) -> Array | None:
    """The `exp(t)` in `1 + exp(t)`."""
    if x.op is add:
        for one, other in (x.inputs, x.inputs[::-1]):
            if is_literal(one, 1) and other.op is exp:
                return other
    return None


def _simple_quotient(a: Array, b: Array) -> Array | None:
    if is_literal(b, 1):
        return a
    if (growth := _exp_beside_one(b)) is not None and (a is growth or is_literal(a, 1)):
        return expit(growth.inputs[0] if a is growth else -growth.inputs[0])
    if a.known and b.known:
        return None
    if b.op is exp and not b.known:
        return a * exp(-b.inputs[0])
    if is_literal(a, 1) or (is_whole(a) and (b.known or is_whole(b))):  # 49 / 49 stays exactly 1
        return None
    # One division serves every row, and the gradient too.
    return a * (1 / b) if a.ndim > b.ndim or b.known or a.size > b.size else None


def _simple_power(x: Array, exponent: Array) -> Array | None:
    if is_literal(x) and 0 < x.attrs[0] < np.inf and x.attrs[0] != 1:
        return None if exponent.known or is_whole(exponent) else exp(log(x) * exponent)
    if not is_literal(exponent):
        return None
    p = exponent.attrs[0]
    if abs(p) == 0.5:
        return sqrt(x) if p > 0 else 1 / sqrt(x)
    if not (p.is_integer() and abs(p) <= LARGEST_UNROLLED_POWER):
        return None
    return whole_power(x, int(p)) if p >= 0 else 1 / whole_power(x, -int(p))


def whole_power(x: Array, count: int) -> Array:
    if count < 2:
        return x if count else literal(x.dtype(1))
    half = square(whole_power(x, count // 2))
    return half * x if count % 2 else half


def _simple_log(x: Array) -> Array | None:
    if x.op is exp:
        return x.inputs[0]
    if x.op is expit:
        return -softplus(-x.inputs[0])
    if x.op is sqrt and x.inputs[0].op is not sqrt:
        return 0.5 * log(x.inputs[0])
    if x.op is multiply and not x.known:
        for factor, other in (x.inputs, x.inputs[::-1]):
            if other.op is exp and (factor.known or factor.op not in (multiply, sqrt)):
                return log(factor) + other.inputs[0]
    growth = _exp_beside_one(x)
    return None if growth is None else softplus(growth.inputs[0])


def _simple_log1p(x: Array) -> Array | None:
    if x.op is negative and x.inputs[0].op is expit:
        return -softplus(x.inputs[0].inputs[0])
    return softplus(x.inputs[0]) if x.op is exp else None


def _simple_negative(x: Array) -> Array | None:
    if x.op is multiply and is_literal(x.inputs[0]):
        return -x.inputs[0] * x.inputs[1]
    return x.inputs[0] if x.op is negative else None


def _simple_where(condition: Array, a: Array, b: Array) -> Array | None:
    if is_literal(condition):
        return a if condition.attrs[0] else b
    return a if a is b else None


def _simple_masked(cotangent: Array, partial: Array) -> Array | None:
    if is_literal(cotangent, 0):
        return cotangent
    is_safe = is_literal(partial) and np.isfinite(partial.attrs[0])
    is_live = is_literal(cotangent) and cotangent.attrs[0] != 0
    if is_safe or is_live:
        return cotangent * partial
    # A constant factor moves outside, where it meets the others.
    if cotangent.op is negative:
        return -masked_multiply(cotangent.inputs[0], partial)
    if cotangent.op is multiply and is_literal(cotangent.inputs[0]) and not cotangent.known:
        factor, rest = cotangent.inputs
        if 0 < abs(factor.attrs[0]) < np.inf:
            return factor * masked_multiply(rest, partial)
    return None


def _simple_absorbing(a: Array, b: Array) -> Array | None:
    if is_literal(b):
        a, b = b, a
    return masked_multiply(a, b) if is_literal(a) and np.isfinite(a.attrs[0]) else None


def _simple_logic(neutral: bool) -> Callable[[Array, Array], Array | None]:
    def simplify(a: Array, b: Array) -> Array | None:
        if is_literal(b):
            a, b = b, a
        if is_literal(a):
            return b if a.attrs[0] == neutral else a
        return a if a is b else None

    return simplify


def _choice(args: Sequence[Array]) -> tuple[Sequence[type], type]:
    dtype = common_dtype(args[1:])
    return [bool, dtype, dtype], dtype


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda *values: values[0].code.intrinsic(name, *values)


def _floor_divide(a: Value, b: Value) -> Value:
    quotient = a.code.intrinsic("floor", a.convert(FLOAT) / b.convert(FLOAT))
    return quotient if a.kind == FLOAT else b.equals(0).select(b, to_integer(quotient))


def _remainder(a: Value, b: Value) -> Value:
    rest = a - b * _floor_divide(a, b)
    return rest if a.kind == FLOAT else b.equals(0).select(b, rest)


def _power_slope(y: Array, x: Array, p: Array) -> Array:
    """Where it is infinite, at 0, it counts as 0: `(dose / scale) ** p` is flat at a dose of 0."""
    return where((x == 0) & (p < 1), 0.0, p * x ** (p - 1))


def _one(*_: Array) -> float:
    return 1.0


def _compare(name: str, llvm: Any) -> Elementwise:
    return Elementwise(name, getattr(np, name), llvm, None, None, typing=comparison)


def _unary(name: str, partial: Callable[..., Any], stan: str, simplify: Any = None) -> Elementwise:
    forms = getattr(np, name), getattr(native, name)
    return Elementwise(name, *forms, partial, stan=stan, simplify=simplify)


def _rounding(name: str, intrinsic: str, stan: str | None) -> Elementwise:
    return Elementwise(name, getattr(np, name), _intrinsic(intrinsic), None, stan=stan)


add: Elementwise = Elementwise(
    "add", np.add, operator.add, _one, _one, typing=numeric, simplify=_simple_sum
)
subtract: Elementwise = Elementwise(
    "subtract",
    np.subtract,
    operator.sub,
    _one,
    lambda y, a, b: -1.0,
    typing=numeric,
    simplify=_simple_difference,
)
multiply: Elementwise = Elementwise(
    "multiply",
    np.multiply,
    operator.mul,
    lambda y, a, b: b,
    lambda y, a, b: a,
    typing=numeric,
    simplify=_simple_product,
)
divide: Elementwise = Elementwise(
    "divide",
    np.divide,
    operator.truediv,
    lambda y, a, b: 1 / b,
    lambda y, a, b: -y * (1 / b),
    simplify=_simple_quotient,
)
negative: Elementwise = Elementwise(
    "negative",
    np.negative,
    operator.neg,
    lambda y, x: -1.0,
    typing=numeric,
    simplify=_simple_negative,
)
square: Elementwise = Elementwise(
    "square", np.square, lambda x: x * x, lambda y, x: 2.0 * x, typing=numeric, stan="square"
)
power: Elementwise = Elementwise(
    "power",
    np.power,
    native.power,
    _power_slope,
    lambda y, x, p: masked_multiply(y, log(x)),
    stan="pow",
    simplify=_simple_power,
)
floor_divide = Elementwise(
    "floor_divide", np.floor_divide, _floor_divide, None, None, typing=numeric
)
remainder = Elementwise(
    "remainder",
    np.remainder,
    _remainder,
    _one,
    lambda y, a, b: -(a // b),
    typing=numeric,
)
absolute = Elementwise(
    "abs",
    np.abs,
    lambda x: abs(x) if x.kind == FLOAT else (x < 0).select(-x, x),
    lambda y, x: sign(x),
    typing=numeric,
    stan="abs",
)
sign: Elementwise = Elementwise(
    "sign", np.sign, lambda x: (x > 0).select(1, (x < 0).select(-1, x)), None, typing=numeric
)
floor = _rounding("floor", "floor", "floor")
ceil = _rounding("ceil", "ceil", "ceil")
trunc = _rounding("trunc", "trunc", "trunc")
rint = _rounding("rint", "rint", None)

where: Elementwise = Elementwise(
    "where",
    np.where,
    Value.select,
    None,
    lambda y, c, a, b: c,
    lambda y, c, a, b: ~c,
    typing=_choice,
    simplify=_simple_where,
    selects=True,
)
maximum = Elementwise(
    "maximum",
    np.maximum,
    lambda a, b: ((a >= b) | a.differs(a)).select(a, b),
    lambda y, a, b: a >= b,
    lambda y, a, b: a < b,
    typing=numeric,
    stan="fmax",
    selects=True,
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    lambda a, b: ((a <= b) | a.differs(a)).select(a, b),
    lambda y, a, b: a <= b,
    lambda y, a, b: a > b,
    typing=numeric,
    stan="fmin",
    selects=True,
)
masked_multiply: Elementwise = Elementwise(
    "masked_multiply",  # a * b, but 0 wherever a is 0, even if b is infinite or NaN
    lambda a, b: np.where(a == 0, 0.0, a * b),
    lambda a, b: a.equals(0).select(0.0, a * b),
    lambda y, a, b: b,
    lambda y, a, b: a,
    simplify=_simple_masked,
    selects=True,
)
absorbing_multiply: Elementwise = Elementwise(
    "absorbing_multiply",  # the same, wherever either is 0
    lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    lambda a, b: (a.equals(0) | b.equals(0)).select(0.0, a * b),
    lambda y, a, b: b,
    lambda y, a, b: a,
    simplify=_simple_absorbing,
    selects=True,
)

less, less_equal = _compare("less", operator.lt), _compare("less_equal", operator.le)
greater, greater_equal = _compare("greater", operator.gt), _compare("greater_equal", operator.ge)
equal, not_equal = _compare("equal", Value.equals), _compare("not_equal", Value.differs)
logical_and = Elementwise(
    "logical_and",
    np.logical_and,
    operator.and_,
    None,
    None,
    typing=logical,
    simplify=_simple_logic(True),
)
logical_or = Elementwise(
    "logical_or",
    np.logical_or,
    operator.or_,
    None,
    None,
    typing=logical,
    simplify=_simple_logic(False),
)
logical_xor = Elementwise("logical_xor", np.logical_xor, operator.xor, None, None, typing=logical)
logical_not = Elementwise("logical_not", np.logical_not, operator.invert, None, typing=logical)

sqrt: Elementwise = Elementwise(
    "sqrt",
    np.sqrt,
    _intrinsic("sqrt"),
    lambda y, x: 0.5 * where(y == 0, 0.0, 1 / y),  # as for a power, so a zero distance is flat
    stan="sqrt",
)
exp: Elementwise = _unary("exp", lambda y, x: y, "exp")
expm1 = _unary("expm1", lambda y, x: exp(x), "expm1")
log: Elementwise = _unary("log", lambda y, x: 1 / x, "log", _simple_log)
log1p = _unary("log1p", lambda y, x: 1 / (1 + x), "log1p", _simple_log1p)
sin: Elementwise = _unary("sin", lambda y, x: cos(x), "sin")
cos: Elementwise = _unary("cos", lambda y, x: -sin(x), "cos")
tan = _unary("tan", lambda y, x: 1 + y * y, "tan")
sinh: Elementwise = _unary("sinh", lambda y, x: cosh(x), "sinh")
cosh: Elementwise = _unary("cosh", lambda y, x: sinh(x), "cosh")
tanh = _unary("tanh", lambda y, x: 4 * expit(2 * x) * expit(-2 * x), "tanh")
arcsin = _unary("arcsin", lambda y, x: 1 / sqrt((1 - x) * (1 + x)), "asin")
arccos = _unary("arccos", lambda y, x: -1 / sqrt((1 - x) * (1 + x)), "acos")
arctan = _unary("arctan", lambda y, x: 1 / (1 + x * x), "atan")
arcsinh = _unary("arcsinh", lambda y, x: 1 / sqrt(1 + x * x), "asinh")
arccosh = _unary("arccosh", lambda y, x: 1 / sqrt((x - 1) * (x + 1)), "acosh")
arctanh = _unary("arctanh", lambda y, x: 1 / ((1 - x) * (1 + x)), "atanh")
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    native.arctan2,
    lambda y, a, b: b / (a * a + b * b),
    lambda y, a, b: -a / (a * a + b * b),
    stan="atan2",
)
expit: Elementwise = Elementwise(
    "expit", scipy.special.expit, native.expit, lambda y, x: y * expit(-x), stan="inv_logit"
)
softplus: Elementwise = Elementwise(
    "softplus",
    lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    native.softplus,
    lambda y, x: expit(x),
    stan="log1p_exp",
)
log1mexp = Elementwise(
    "log1mexp",  # log(1 - exp(x)) for x <= 0
    as_numpy(native.log1mexp),
    native.log1mexp,
    lambda y, x: -1 / expm1(-x),
    stan="log1m_exp",
)
logaddexp = Elementwise(
    "logaddexp",
    np.logaddexp,
    lambda a, b: maximum.llvm(a, b) + native.softplus(a.equals(b).select(0.0, -abs(a - b))),
    lambda y, a, b: expit(where(a == b, 0.0, a - b)),
    lambda y, a, b: expit(-where(a == b, 0.0, a - b)),
    stan="log_sum_exp",
    selects=True,
)


def xlogy(x: Any, y: Any) -> Array:
    return masked_multiply(x, log(y))


def xlog1py(x: Any, y: Any) -> Array:
    return masked_multiply(x, log1p(y))
