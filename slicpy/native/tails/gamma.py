"""The regularised incomplete gamma functions, by a continued fraction for the smaller tail."""

from __future__ import annotations

import math

from slicpy.native.special import HALF_LOG_2_PI
from slicpy.native.tails import VALUE
from slicpy.native.tails.common import (
    MOST_STEPS,
    NUDGE,
    SMALL_SHAPE,
    complement,
    deviance,
    digamma_remainder,
    fraction_step,
    gammaln1p,
    gammaln_remainder,
    helper,
    inverse,
)


@helper
def _fraction(a: complex, x: float, upper: bool) -> complex:
    """x^a exp(-x) / gamma(a) over the tail. The upper one is Legendre's fraction."""
    gap = x - a
    total = gap + 1 if upper else a * inverse(a + 1) * (1 - gap)
    change = ratio = 0j
    for step in range(1, MOST_STEPS):
        if upper:
            numerator, denominator = step * (a - step), gap + (2 * step + 1)
        else:
            share = x * inverse(a + (2 * step - 1))
            numerator = (a + (step - 1)) * step * share * share
            weight = (a + step) * inverse(a + (2 * step + 1))
            denominator = step * (1 + share) + weight * (2 * step + 1 - gap)
        total, change, ratio, done = fraction_step(total, change, ratio, numerator, denominator)
        if done:
            return total
    return complex(math.nan, math.nan)


@helper
def _lower_of_small_shape(by: float, a: float, x: float) -> tuple[float, float]:
    term, total, total_slope = 1.0, 0.0, 0.0
    for order in range(1, 18):
        term *= -x / order
        total += term * a / (a + order)
        total_slope += term * order / (a + order) ** 2
    log_gamma, digamma = gammaln1p(a)
    value = a * math.log(x) - log_gamma + math.log1p(total)
    if by == 0:
        return value, math.log(x) - digamma + total_slope / (1 + total)
    return value, a / x * math.exp(-x) / (1 + total)


@helper
def _log_tail(by: float, a: float, x: float, upper: bool) -> float:
    if not (0 < a < math.inf and x >= 0):
        return math.nan
    if x == 0 or x == math.inf:
        return -math.inf if by == VALUE and upper == (x > 0) else 0.0
    above = x > a + 0.5
    if a < SMALL_SHAPE and not above:
        value, slope = _lower_of_small_shape(by, a, x)
    else:
        fraction = _fraction(complex(a, NUDGE * (by == 0)), x, above)
        distance, log_ratio = deviance(a, x, x - a)
        value = 0.5 * math.log(a) - math.log(fraction.real) - HALF_LOG_2_PI
        value -= gammaln_remainder(a) + distance
        if by == 0:
            slope = log_ratio + digamma_remainder(a) - fraction.imag / NUDGE / fraction.real
        else:
            slope = (-fraction.real if above else fraction.real) / x
    if above != upper:
        value, slope = complement(value, slope)
    return value if by == VALUE else slope


def log_gammainc(by: float, a: float, x: float) -> float:
    return _log_tail(by, a, x, False)


def log_gammaincc(by: float, a: float, x: float) -> float:
    return _log_tail(by, a, x, True)
