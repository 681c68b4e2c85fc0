"""The distribution functions of the beta and the beta-binomial, from the smaller tail."""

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
    log_rising,
)

# The beta-binomial is summed term by term, and is NaN if its tail needs more than this.
MOST_TERMS = 10_000_000


@helper
def _fraction(a: complex, b: complex, x: float, y: float) -> complex:
    """x^a y^b / beta(a, b) over the lower tail (DiDonato and Morris 1992, equation 40)."""
    gap = a * y - b * x + 1
    total = a * inverse(a + 1) * gap
    change = ratio = 0j
    for step in range(1, MOST_STEPS):
        share = x * inverse(a + (2 * step - 1))
        common = step * (b - step) * share
        numerator = (a + (step - 1)) * share * (a + b + (step - 1)) * common
        weight = (a + step) * inverse(a + (2 * step + 1))
        denominator = step + common + weight * (gap + step * (1 + y))
        total, change, ratio, done = fraction_step(total, change, ratio, numerator, denominator)
        if done:
            return total
    return complex(math.nan, math.nan)


@helper
def _lower_of_small_shape(by: float, a: float, b: float, x: float) -> tuple[float, float]:
    nudged_a, nudged_b = complex(a, NUDGE * (by == 0)), complex(b, NUDGE * (by == 1))
    term, total = 1 + 0j, 0j
    for order in range(1, 64):
        term *= (order - nudged_b) * (x / order)
        total += term * nudged_a * inverse(nudged_a + order)
    log_gamma, digamma = gammaln1p(a)
    rising, rising_slope = log_rising(b, a)
    value = a * math.log(x) + rising - log_gamma + math.log1p(total.real)
    slope = total.imag / NUDGE / (1 + total.real)
    if by == 0:
        return value, slope + math.log(x) + math.log(a + b) - digamma_remainder(a + b) - digamma
    if by == 1:
        return value, slope + rising_slope
    return value, a / x * math.exp((b - 1) * math.log1p(-x)) / (1 + total.real)


@helper
def _lower(by: float, a: float, b: float, x: float, y: float) -> tuple[float, float]:
    if a < SMALL_SHAPE:
        return _lower_of_small_shape(by, a, b, x)
    fraction = _fraction(complex(a, NUDGE * (by == 0)), complex(b, NUDGE * (by == 1)), x, y)
    both, gap = a + b, b * x - a * y
    distance_a, log_ratio_a = deviance(a, both * x, gap)
    distance_b, log_ratio_b = deviance(b, both * y, -gap)
    value = 0.5 * math.log(a / both * b) - math.log(fraction.real) - HALF_LOG_2_PI
    value += gammaln_remainder(both) - gammaln_remainder(a) - gammaln_remainder(b)
    value -= distance_a + distance_b
    if by == 0 or by == 1:
        slope = digamma_remainder(a if by == 0 else b) - digamma_remainder(both)
        slope += log_ratio_a if by == 0 else log_ratio_b
        return value, slope - fraction.imag / NUDGE / fraction.real
    return value, fraction.real / (x * y)


def log_betainc(by: float, a: float, b: float, x: float, one_minus_x: float) -> float:
    """The partial in `x` is the whole derivative, so the one in `one_minus_x` is zero."""
    y = one_minus_x
    if not (a > 0 and b > 0 and a + b < math.inf and 0 <= x <= 1 and 0 <= y <= 1):
        return math.nan
    if x == 0 or y == 0 or by == 3:
        return -math.inf if by == VALUE and x == 0 else 0.0
    if x * (b + 0.5) <= y * (a + 0.5):
        value, slope = _lower(by, a, b, x, y)
    else:
        value, slope = _lower(1 - by if by == 0 or by == 1 else by, b, a, y, x)
        value, slope = complement(value, -slope if by == 2 else slope)
    return value if by == VALUE else slope


@helper
def _sum_downwards(by_a: bool, k: float, n: float, a: float, b: float) -> tuple[float, float]:
    """The log mass of 0 to k, and its derivative in a, or else in b."""
    rising_a, score_a = log_rising(a, k)
    rising_b, score_b = log_rising(b, n - k)
    rising_both, score_both = log_rising(a + b, n)
    fewer = min(k, n - k)
    log_choices = log_rising(n - fewer + 1, fewer)[0] - math.lgamma(fewer + 1)
    first = log_choices + rising_a + rising_b - rising_both
    score = (score_a if by_a else score_b) - score_both
    term, total, scored = 1.0, 1.0, score
    for _ in range(MOST_TERMS):
        # With a >= 1 the terms keep falling once they have begun to.
        if k == 0 or (a >= 1 and term * k < 1e-17 * total):
            return first + math.log(total), scored / total
        term *= k / (a + (k - 1)) * ((b + (n - k)) / (n - k + 1))
        score += -1 / (a + (k - 1)) if by_a else 1 / (b + (n - k))
        if by_a and k == 1:
            score = -score_both  # The step above cancels when a is tiny.
        total += term
        scored += term * score
        k -= 1
    return math.nan, math.nan


def log_beta_binomial_cdf(by: float, k: float, n: float, a: float, b: float) -> float:
    """The partials in the counts `k` and `n` are zero."""
    if not (a > 0 and b > 0 and a + b < math.inf and 0 <= n < 2.0**53 and n % 1 == 0 and k == k):
        return math.nan
    if k < 0 or k >= n or by == 0 or by == 1:
        return -math.inf if by == VALUE and k < 0 else 0.0
    k -= k % 1
    upper = k + 0.5 > n * (a / (a + b))
    value = slope = 0.0
    for attempt in range(2):
        if upper:
            value, slope = _sum_downwards(by == 3, n - k - 1, n, b, a)
        else:
            value, slope = _sum_downwards(by == 2, k, n, a, b)
        # The mean of a very skewed distribution misleads about which tail is the smaller.
        if attempt == 1 or not value > -0.1:
            break
        upper = not upper
    if upper:
        value, slope = complement(value, slope)
    return value if by == VALUE else slope
