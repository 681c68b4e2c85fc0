"""Special functions of builder values, with the names and edge cases of `scipy.special`.

Polynomials are Chebyshev fits, and pairs of them are least-squares rational fits in relative
error, of the function named above each.
"""

from __future__ import annotations

import math

from slicpy.native.builder import Value
from slicpy.native.elementary import exp, log, log1p
from slicpy.native.lanes import at_least, at_most, int32, patched, polynomial
from slicpy.native.symbols import scipy_symbol

STIRLING_FROM = 8.0
HALF_LOG_2_PI = 0.9189385332046728
_DIGAMMA_ROOT_PARTS = (1.4616321449683622, 9.549995429965697e-17)

# x (gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2) in 1 / x^2, for x >= 8
GAMMALN_REMAINDER = (
    0.0833333333333333, -0.002777777777606244, 0.0007936506649488252,
    -0.0005952025951802712, 0.0008372834512071336, -0.0016526004455595122,
)  # fmt: skip
# x^2 (log(x) - 1 / (2 x) - digamma(x)) in 1 / x^2, for x >= 8
DIGAMMA_REMAINDER = (
    0.08333333333333287, -0.008333333331168558, 0.003968252342841619,
    -0.004166217650696842, 0.007519088230747095, -0.017711160415846534,
)  # fmt: skip
# gammaln(x) / ((x - 1) (x - 2)), for 1 <= x <= 8
_GAMMALN = (
    (
        2.450766412929515, 53.07241145276675, 252.83984241839383,
        416.03526466859233, 275.4658489027494, 77.51682621549098,
        9.087766577282911, 0.3971099678848902, 0.004743546578569768,
        3.0443622015697944e-06,
    ),
    (
        1.0, 37.48609348398313, 269.5996082879433,
        641.2981206151813, 617.0180642203796, 262.23338059871577,
        50.08891026899755, 4.103547169941387, 0.12535834098373866,
        0.0009830516359533579,
    ),
)  # fmt: skip
# digamma(x) / (x - its root), for 1 <= x <= 8
_DIGAMMA = (
    (
        62374332.810357064, 210189005.97656542, 212866289.25380647,
        90570239.99704388, 17647330.50943212, 1540806.2537385249,
        53291.4755002968, 525.9585794642295, 0.25670833549085065,
    ),
    (
        1.0, 91168319.11260583, 192220944.45187575,
        139955978.7684632, 45330946.15603649, 6888678.943343622,
        471175.07705025777, 12554.270511061932, 89.0460515331224,
    ),
)  # fmt: skip
# x trigamma(x) and -x^2 tetragamma(x) in 1 / x, for x >= 1
_TRIGAMMA = (
    (
        1.0, 11.398540748960734, 62.97197378283916,
        212.40869108930272, 473.0756894757993, 713.4181384982237,
        726.0630883919489, 485.19891324949, 199.50770058063273,
        41.29661524632419,
    ),
    (
        1.0, 10.898540748960734, 57.35603674169228,
        181.9142492602801, 372.5925587229502, 497.16610225436693,
        417.26933653836056, 199.50753600550547, 41.29664266572316,
        -2.204399867977908e-06,
    ),
)  # fmt: skip
_TETRAGAMMA = (
    (
        1.0, 9.288124155086816, 45.34833042908051,
        139.4275215633909, 292.3576985837386, 428.3346981415526,
        438.5112919471241, 303.75097684085625, 129.11165782334888,
        24.169585434869855,
    ),
    (
        1.0, 8.288124155086843, 36.5602062739871,
        98.72325321249362, 175.52100886895914, 204.83341767262405,
        151.8440508782375, 64.5630267640416, 12.083693000573948,
        8.328336796158507e-05,
    ),
)  # fmt: skip
# erf(x) / x in x^2, for |x| <= 1
_ERF = (
    1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
    -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
    0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)  # fmt: skip
# (x + 4) erfcx(x) in (x - 4) / (x + 4), for x >= 0
_ERFCX = (
    1.095995661000491, -0.976548729080882, 0.7732087022652305,
    -0.5408538313132359, 0.33085158787832425, -0.1740109372398951,
    0.0763815149035804, -0.02637005334114636, 0.006112055709425008,
    -0.0002809588561761663, -0.00045505297648525974, 0.0001768127558246703,
    -3.634189815734297e-06, -1.8860623869611058e-05, 4.692357838082307e-06,
    1.423490191441101e-06, -8.436204025935691e-07, -7.434152285505024e-08,
    1.2250562055092748e-07, -3.182121907694927e-10, -1.5265540766876378e-08,
    7.222424596989434e-10, 1.2056126062974666e-09, -7.944018485510838e-11,
)  # fmt: skip


def _rational(x: Value, fit: tuple[tuple[float, ...], tuple[float, ...]]) -> Value:
    return polynomial(x, fit[0]) / polynomial(x, fit[1])


def _gammaln_remainder(x: Value) -> Value:
    inverse = 1.0 / x
    return inverse * polynomial(inverse * inverse, GAMMALN_REMAINDER)


def _digamma_remainder(x: Value) -> Value:
    inverse = 1.0 / x
    square = inverse * inverse
    return square * polynomial(square, DIGAMMA_REMAINDER)


def gammaln(x: Value) -> Value:
    if not x.wide:
        return x.code.call("lgamma", x)
    small = x < 1.0
    roots = (x - 1.0) * small.select(x, x - 2.0)
    near = roots * _rational(small.select(x + 1.0, x), _GAMMALN) - small.select(log(x), 0.0)
    far = (x - 0.5) * (log(x) - 1.0) + (_gammaln_remainder(x) + (HALF_LOG_2_PI - 0.5))
    return patched((x < STIRLING_FROM).select(near, far), x < 0.0, "lgamma", x)


def _angle_from_pole(x: Value) -> Value:
    """pi times the signed distance of a negative x from the nearest integer."""
    bounded = at_least(x, -(2.0**52))
    return (bounded - (bounded - 2.0**52 + 2.0**52)) * math.pi


def _reflection(x: Value) -> tuple[Value, Value]:
    """1 - x and pi cot(pi x) where x is negative, and elsewhere x and zero."""
    negative, angle = x < 0.0, _angle_from_pole(x)
    cotangent = math.pi / patched(angle, negative, "tan", angle)
    return negative.select(1.0 - x, x), negative.select(cotangent, 0.0)


def digamma(x: Value) -> Value:
    at_pole = (x < 0.0) & _angle_from_pole(x).equals(0.0)
    x, cotangent = _reflection(x)
    small = x < 1.0
    root, root_error = _DIGAMMA_ROOT_PARTS
    from_root = x - small.select(root - 1.0, root) - root_error
    near = from_root * _rational(small.select(x + 1.0, x), _DIGAMMA) - small.select(1.0 / x, 0.0)
    far = log(x) - (1.0 / x * 0.5 + _digamma_remainder(x))
    return (x < STIRLING_FROM).select(near, far) - at_pole.select(math.nan, cotangent)


def trigamma(x: Value) -> Value:
    positive, cotangent = _reflection(x)
    inverse, following = 1.0 / positive, 1.0 / (positive + 1.0)
    result = inverse * inverse + following * _rational(following, _TRIGAMMA)
    return (x < 0.0).select(cotangent * cotangent + math.pi**2 - result, result)


def tetragamma(x: Value) -> Value:
    positive, cotangent = _reflection(x)
    inverse, following = 1.0 / abs(positive), 1.0 / (positive + 1.0)
    shifted = following * following * _rational(following, _TETRAGAMMA)
    poles = cotangent * (cotangent * cotangent + math.pi**2)
    return (inverse * inverse * inverse + poles) * -2.0 - shifted


def _difference(x: Value, n: Value, near: Value, far: Value) -> Value:
    """Choose a formula. Fused multiply-adds would leave a trace where n = 0 should give zero."""
    return n.equals(0.0).select(n, (at_most(x, x + n) >= STIRLING_FROM).select(far, near))


def log_rising(x: Value, n: Value) -> Value:
    """gammaln(x + n) - gammaln(x), without the cancellation when x is huge."""
    end = x + n
    remainders = _gammaln_remainder(end) - _gammaln_remainder(x)
    far = (x - 0.5) * log1p(n / x) + n * (log(end) - 1.0) + remainders
    return _difference(x, n, gammaln(end) - gammaln(x), far)


def digamma_difference(x: Value, n: Value) -> Value:
    """digamma(x + n) - digamma(x), without the cancellation when x is huge."""
    end = x + n
    remainders = _digamma_remainder(x) - _digamma_remainder(end)
    far = log1p(n / x) + (n / x * (1.0 / end) * 0.5 + remainders)
    return _difference(x, n, digamma(end) - digamma(x), far)


def _exp_of_square(size: Value, factor: float) -> Value:
    """exp(factor * size^2) for a power of two as factor, without the rounding of the square."""
    size = at_most(size, 40.0)
    head = (size.reinterpret() & -(1 << 27)).reinterpret()
    rest = (size - head) * (size + head) * factor
    return exp(head * head * factor) * polynomial(rest, (1.0, 1.0, 1 / 2, 1 / 6))


def _erfcx_of_positive(x: Value) -> Value:
    inverse = 1.0 / (x + 4.0)
    return inverse * polynomial(1.0 - inverse * 8.0, _ERFCX)


def erfcx(x: Value) -> Value:
    scaled = _erfcx_of_positive(abs(x))
    return (x < 0.0).select(_exp_of_square(abs(x), 1.0) * 2.0 - scaled, scaled)


def erfc(x: Value) -> Value:
    if not x.wide:
        return x.code.call("erfc", x)
    tail = _erfcx_of_positive(abs(x)) * _exp_of_square(abs(x), -1.0)
    return (x < 0.0).select(2.0 - tail, tail)


def erf(x: Value) -> Value:
    if not x.wide:
        return x.code.call("erf", x)
    tail = _erfcx_of_positive(abs(x)) * _exp_of_square(abs(x), -1.0)
    far = x.code.intrinsic("copysign", 1.0 - tail, x)
    return (abs(x) < 1.0).select(x * polynomial(x * x, _ERF), far)


def _normal_tail(x: Value) -> tuple[Value, Value]:
    """ndtr(-|x|) as two factors, of which the second is exp(-x^2 / 2)."""
    return _erfcx_of_positive(abs(x) * math.sqrt(0.5)) * 0.5, _exp_of_square(abs(x), -0.5)


def ndtr(x: Value) -> Value:
    scaled, bell = _normal_tail(x)
    return (x < 0.0).select(scaled * bell, 1.0 - scaled * bell)


def _scaled_ndtr(x: Value) -> Value:
    """ndtr(x), divided by exp(-x^2 / 2) where x is negative."""
    scaled, bell = _normal_tail(x)
    return (x < 0.0).select(scaled, 1.0 - scaled * bell)


def log_ndtr(x: Value) -> Value:
    scaled, bell = _normal_tail(x)
    mass = _scaled_ndtr(x)
    lost = (1.0 - mass) - scaled * bell
    return log(mass) + (x < 0.0).select(x * -0.5 * x, lost * (1.0 / mass))


def inverse_mills(x: Value) -> Value:
    """The normal density over its distribution function: the derivative of `log_ndtr`."""
    _, bell = _normal_tail(x)
    return (x < 0.0).select(1.0, bell) * (1 / math.sqrt(2 * math.pi)) * (1.0 / _scaled_ndtr(x))


def _from_scipy(name: str, x: Value) -> Value:
    skip_dispatch = int32(x.code, 0)
    return x.code.by_lane(scipy_symbol("scipy.special.cython_special", name), x, skip_dispatch)


def ndtri(x: Value) -> Value:
    return _from_scipy("ndtri", x)


def erfinv(x: Value) -> Value:
    """Near zero, a Newton step restores the digits that 1 - |x| lost."""
    size = abs(x)
    rough = erfcinv(1.0 - size)
    refined = rough - (erf(rough) - size) * exp(rough * rough) * (math.sqrt(math.pi) / 2)
    return x.code.intrinsic("copysign", (size < 0.5).select(refined, rough), x)


def erfcinv(x: Value) -> Value:
    return _from_scipy("erfcinv", x)


def i0e(x: Value) -> Value:
    return _from_scipy("i0e", x)


def i1e(x: Value) -> Value:
    return _from_scipy("i1e", x)
