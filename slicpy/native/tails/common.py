"""Scalar pieces of the tail probabilities, each arranged so that nothing large cancels."""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np

from slicpy.native.special import DIGAMMA_REMAINDER, GAMMALN_REMAINDER, HALF_LOG_2_PI, STIRLING_FROM

# Only compiled code calls these, and they compile faster without wrappers for Python and C.
_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper: Any = numba.njit(error_model="numpy", **_OPTIONS)

# A continued fraction takes a few times the cube root of its shape, so this serves up to 1e15.
MOST_STEPS = 2_000_000
# Below this shape nearly all mass is at the edge, and a power series keeps the complement exact.
SMALL_SHAPE = 0.05
# Derivatives ride through a recurrence as imaginary parts of this size, whose products vanish.
NUDGE = 2.0**-200


@helper
def complement(log_mass: float, slope: float) -> tuple[float, float]:
    """The log of one minus a probability, and its derivative, from those of the probability."""
    rest = -math.expm1(log_mass)
    mass = math.exp(log_mass)
    return math.log(rest) if mass > 0.5 else math.log1p(-mass), -slope * mass / rest


@helper
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    total = 0.0
    for order in range(len(coefficients) - 1, -1, -1):
        total = total * x + coefficients[order]
    return total


@helper
def gammaln_remainder(x: float) -> float:
    """gammaln(x) less Stirling's formula."""
    if x < STIRLING_FROM:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - HALF_LOG_2_PI
    return _series(1 / (x * x), GAMMALN_REMAINDER) / x


@helper
def digamma_remainder(x: float) -> float:
    """log(x) - digamma(x)."""
    start, total = x, 0.0
    while x < STIRLING_FROM:
        total += 1 / x
        x += 1
    total += (0.5 + _series(1 / (x * x), DIGAMMA_REMAINDER) / x) / x
    return total + math.log(start / x)


@helper
def log_rising(x: float, n: float) -> tuple[float, float]:
    """gammaln(x + n) - gammaln(x) and its derivative in x, accurate for tiny n and for huge x."""
    total = slope = 0.0
    while x < STIRLING_FROM:
        total -= math.log1p(n / x)
        slope += n / (x + n) / x
        x += 1
    end, growth = x + n, math.log1p(n / x)
    start_square, end_square = 1 / (x * x), 1 / (end * end)
    # The remainders' leading terms are subtracted by hand.
    gap = n / x / end
    total += (x - 0.5) * growth + n * (math.log(end) - 1) - GAMMALN_REMAINDER[0] * gap
    total += _series(end_square, GAMMALN_REMAINDER[1:]) * end_square / end - (
        _series(start_square, GAMMALN_REMAINDER[1:]) * start_square / x
    )
    slope += growth + gap * (0.5 + DIGAMMA_REMAINDER[0] * (1 / x + 1 / end))
    slope += _series(start_square, DIGAMMA_REMAINDER[1:]) * start_square**2 - (
        _series(end_square, DIGAMMA_REMAINDER[1:]) * end_square**2
    )
    return total, slope


@helper
def gammaln1p(x: float) -> tuple[float, float]:
    """gammaln(1 + x) and its derivative, for small x."""
    rounded = 1 + x
    value = math.lgamma(rounded) - np.euler_gamma * (x - (rounded - 1))
    return value, math.log(rounded) - digamma_remainder(rounded)


@helper
def deviance(shape: float, mean: float, gap: float) -> tuple[float, float]:
    """gap - shape * log(mean / shape) and that log, given gap = mean - shape."""
    if abs(gap) > 0.25 * shape:
        ratio = mean / shape
        in_range = 1e-300 < ratio < 1e300
        log_ratio = math.log(ratio) if in_range else math.log(mean) - math.log(shape)
        return gap - shape * log_ratio, log_ratio
    ratio = gap / (2 * shape + gap)
    square, odd_terms = ratio * ratio, 0.0
    for order in range(21, 1, -2):
        odd_terms = (odd_terms + 2 / order) * square
    return ratio * (gap - shape * odd_terms), ratio * (2 + odd_terms)


@helper
def inverse(z: complex) -> complex:
    real = 1 / z.real
    return complex(real, -z.imag * real * real)


@helper
def fraction_step(
    total: complex, change: complex, ratio: complex, numerator: complex, denominator: complex
) -> tuple[complex, complex, complex, bool]:
    """A step of Steed's method. The first takes `change` 0 and `ratio` 0."""
    following = inverse(denominator + numerator * ratio)
    change = numerator * following * (1.0 if ratio.real == 0 else -ratio * change)
    total += change
    settled = abs(change.real) <= 1e-17 * abs(total.real)
    return total, change, following, settled and abs(change.imag) <= 1e-17 * abs(total.imag)
