"""Elementary functions of builder values: inline for vectors, the C library's for scalars.

Each polynomial is a Chebyshev fit (`mpmath.chebyfit`) of the function named above it.
"""

from __future__ import annotations

import math

from slicpy.native.builder import Operand, Value
from slicpy.native.lanes import at_least, at_most, avx512, has_avx512, look_up, patched, polynomial

LOG_2 = math.log(2)
# Leading parts end in zeros, so their products with small integers are exact without FMA.
_LOG_2_PARTS = (0.6931471803691238, 1.9082149292705877e-10)
_PI_PARTS = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_INLINE_ANGLE = 1e6
# Adding this rounds to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_HEADROOM = 64  # A power of two that is moved between two factors, so that neither is subnormal.
_ROOTS_OF_TWO = [2 ** (step / 16) for step in range(16)]
_KNOT_LOGS = [math.log1p(step / 15) for step in range(16)]
_KNOT_INVERSES = [15 / (15 + step) for step in range(16)]

# (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2, and for |r| <= log(2) / 32
_EXP = (
    0.5, 0.1666666666666667, 0.04166666666666667,
    0.008333333333326136, 0.001388888888888375, 0.00019841269874815834,
    2.480158732554432e-05, 2.7557255406285044e-06, 2.7557273647451087e-07,
    2.5105214474751413e-08, 2.0914685161418067e-09,
)  # fmt: skip
_EXP_NARROW = (
    0.5, 0.16666666665299382, 0.041666666664957566,
    0.008333449799593924, 0.0013889034471524727,
)  # fmt: skip
# (2 artanh(s) - 2 s) / s^3 in s^2, for |s| <= 1/5, and for |s| <= 1/3
_ARTANH = (
    0.6666666666666666, 0.400000000000078, 0.2857142856733919,
    0.22222223037807243, 0.18181738454723026, 0.15388834677801916,
    0.1321036048513262, 0.13604015707124079,
)  # fmt: skip
_ARTANH_BROAD = (
    0.6666666666666666, 0.40000000000014585, 0.2857142856710876,
    0.22222222717427864, 0.18181789436132859, 0.15385570064958623,
    0.13314144209654935, 0.12001072809590713, 0.08800738486144674,
    0.1616404561194353,
)  # fmt: skip
# (log(1 + r) - r) / r^2 for -1/32 <= r <= 1/30
_LOG1P_NARROW = (
    -0.4999999999999991, 0.3333333333333906, -0.25000000002735645,
    0.19999999946652672, -0.1666665344229448, 0.1428583121974747,
    -0.1252053781766855, 0.1104693356719197,
)  # fmt: skip
# (sin(r) - r) / r^3 in r^2, for |r| <= pi / 2
_SIN = (
    -0.16666666666666666, 0.008333333333333316, -0.00019841269841254971,
    2.7557319219162273e-06, -2.5052107616873647e-08, 1.6058977304519656e-10,
    -7.643970043159376e-13, 2.731441604451164e-15,
)  # fmt: skip


def _reduce_by_log_2(x: Value, steps: int = 1, bias: int = 0) -> tuple[Value, Value, Value]:
    """x = k log(2) + r with k a multiple of 1 / steps: the bits of k * steps + bias, k, and r."""
    shifted = x * (1 / LOG_2) + (_ROUNDER + bias) / steps
    multiple = shifted - (_ROUNDER + bias) / steps
    rest = x - multiple * _LOG_2_PARTS[0] - multiple * _LOG_2_PARTS[1]
    return shifted.reinterpret(), multiple, rest


def _exp_without_overflow(x: Value) -> Value:
    """exp(x) for x <= 710."""
    if not x.wide:
        return x.code.call("exp", x)
    x = at_least(x, -746.0)
    if has_avx512(x):
        bits, multiple, rest = _reduce_by_log_2(x, 16)
        root = look_up(_ROOTS_OF_TWO, bits)
        growth = rest * rest * polynomial(rest, _EXP_NARROW) + rest
        return avx512("scalef", root * growth + root, multiple)
    bits, _, rest = _reduce_by_log_2(x)
    growth = rest * rest * polynomial(rest, _EXP) + rest
    # Two factors reach the subnormal numbers and the largest ones.
    biased = bits + 2046
    half = biased >> 1
    return (growth + 1.0) * (half << 52).reinterpret() * ((biased - half) << 52).reinterpret()


def exp(x: Value) -> Value:
    return _exp_without_overflow(at_most(x, 710.0) if x.wide else x)


def expm1(x: Value) -> Value:
    if not x.wide:
        return x.code.call("expm1", x)
    bits, _, rest = _reduce_by_log_2(at_most(at_least(x, -40.0), 710.0))
    growth = rest * rest * polynomial(rest, _EXP) + rest
    half_scale = ((bits + 1022) << 52).reinterpret()
    return (abs(x) < 1e-17).select(x, (half_scale * growth + (half_scale - 0.5)) * 2.0)


def _log1p_series(x: Value, ratio: Value, coefficients: tuple[float, ...]) -> Value:
    """log(1 + x) = 2 artanh(ratio) for ratio = x / (2 + x), arranged to damp the ratio's error."""
    square = ratio * ratio
    return x - ratio * (x - square * polynomial(square, coefficients))


def log(x: Value) -> Value:
    if not x.wide:
        return x.code.call("log", x)
    mantissa, exponent = split_float(x)
    excess = mantissa - 1.0
    return exponent * LOG_2 + _log1p_series(excess, excess / (mantissa + 1.0), _ARTANH)


def split_float(x: Value) -> tuple[Value, Value]:
    """A mantissa in [0.75, 1.5), and an exponent that is infinite or NaN where log(x) is."""
    if has_avx512(x):
        mantissa = avx512("getmant", x, 0b1111)  # NaN for negative x
        return mantissa, avx512("getexp", x) - avx512("getexp", mantissa)
    subnormal = x < 2.0**-1022
    bits = subnormal.select(x * 2.0**54, x).reinterpret()
    biased = (bits + (1 << 51)) >> 52
    mantissa = (bits - (biased << 52) + (1023 << 52)).reinterpret()
    # Only AVX-512 converts 64-bit integers, so the integer is laid into the bits of 2^52.
    exponent = (biased | (1075 << 52)).reinterpret() - subnormal.select(2**52 + 1077, 2**52 + 1023)
    exponent = (x > 0.0).select(exponent, x.equals(0.0).select(-math.inf, math.nan))
    return mantissa, (x < math.inf).select(exponent, x)


def log1p(x: Value) -> Value:
    if not x.wide:
        return x.code.call("log1p", x)
    total = x + 1.0
    lost = x - (total - 1.0)
    corrected = log(total) + (abs(lost) > 0.0).select(lost / total, 0.0)
    return x.equals(0.0).select(x, corrected)


def decay(x: Value) -> Value:
    """exp(-|x|), which softplus and expit share, of x and of -x alike."""
    if not x.wide or has_avx512(x):
        return _exp_without_overflow(-abs(x))
    bits, _, rest = _reduce_by_log_2(at_least(-abs(x), -746.0), bias=1023 + _HEADROOM)
    series = [coefficient * 2.0**-_HEADROOM for coefficient in (1.0, 1.0, *_EXP)]
    return (polynomial(rest, series[1:]) * rest + series[0]) * (bits << 52).reinterpret()


def _shared_inverse(x: Value) -> Value:
    """One division that gives both 1 / (1 + x) and 1 / (2 + x)."""
    return 1.0 / ((x + 1.0) * (x + 2.0))


def _log1p_by_table(x: Value) -> Value:
    """log(1 + x) for 0 <= x <= 1, from the nearest multiple of 1/15."""
    rounded = x * 15.0 + _ROUNDER
    knot = rounded.reinterpret()
    rest = (x - (rounded - _ROUNDER) * (1 / 15)) * look_up(_KNOT_INVERSES, knot)
    return rest * rest * polynomial(rest, _LOG1P_NARROW) + (look_up(_KNOT_LOGS, knot) + rest)


def log1p_of_decay(small: Value) -> Value:
    """log1p for arguments from 0 to 1."""
    if not small.wide:
        return log1p(small)
    if has_avx512(small):
        return _log1p_by_table(small)
    return _log1p_series(small, small * (small + 1.0) * _shared_inverse(small), _ARTANH_BROAD)


def softplus(x: Value) -> Value:
    """log(1 + exp(x))."""
    return at_least(x, 0.0) + log1p_of_decay(decay(x))


def expit(x: Value) -> Value:
    """1 / (1 + exp(-x))."""
    small = decay(x)
    if x.wide and not has_avx512(x):
        larger = (small + 2.0) * _shared_inverse(small)
    else:
        larger = 1.0 / (small + 1.0)
    return (x < 0.0).select(small * larger, larger)


def log1mexp(x: Value) -> Value:
    """log(1 - exp(x)) for x <= 0."""
    rest = -expm1(x)
    lost = (1.0 - rest) - exp(x)
    return log(rest) + (x < -LOG_2).select(lost / rest, 0.0)


def small_sine(x: Value) -> Value:
    """sin(x), for x within pi / 2 of 0."""
    square = x * x
    return x * (square * polynomial(square, _SIN) + 1.0)


def _sine(x: Value, half_turns: Value, rounded: Value) -> Value:
    """sin(x - half_turns * pi), negated where the integer in `rounded` is odd."""
    for part in _PI_PARTS:
        x = x - half_turns * part
    return (small_sine(x).reinterpret() ^ (rounded.reinterpret() << 63)).reinterpret()


def sin(x: Value) -> Value:
    if not x.wide:
        return x.code.call("sin", x)
    rounded = x * (1 / math.pi) + _ROUNDER
    sine = _sine(x, rounded - _ROUNDER, rounded)
    return patched(sine, abs(x) > _LARGEST_INLINE_ANGLE, "sin", x)


def cos(x: Value) -> Value:
    if not x.wide:
        return x.code.call("cos", x)
    rounded = x * (1 / math.pi) + 0.5 + _ROUNDER
    cosine = _sine(x, rounded - _ROUNDER - 0.5, rounded)
    return patched(cosine, abs(x) > _LARGEST_INLINE_ANGLE, "cos", x)


def tan(x: Value) -> Value:
    return sin(x) / cos(x) if x.wide else x.code.call("tan", x)


def tanh(x: Value) -> Value:
    if not x.wide:
        return x.code.call("tanh", x)
    drop = expm1(abs(x) * -2.0)
    return x.code.intrinsic("copysign", drop / (drop + 2.0), x)


def power(x: Value, y: Operand) -> Value:
    return x.code.by_lane("pow", x, y)


def sinh(x: Value) -> Value:
    return x.code.by_lane("sinh", x)


def cosh(x: Value) -> Value:
    return x.code.by_lane("cosh", x)


def arcsin(x: Value) -> Value:
    return x.code.by_lane("asin", x)


def arccos(x: Value) -> Value:
    return x.code.by_lane("acos", x)


def arctan(x: Value) -> Value:
    return x.code.by_lane("atan", x)


def arctan2(y: Value, x: Value) -> Value:
    return y.code.by_lane("atan2", y, x)


def arcsinh(x: Value) -> Value:
    return x.code.by_lane("asinh", x)


def arccosh(x: Value) -> Value:
    return x.code.by_lane("acosh", x)


def arctanh(x: Value) -> Value:
    return x.code.by_lane("atanh", x)
