"""The skew-normal and von Mises distribution functions, as integrals of positive terms."""

from __future__ import annotations

import math

import numpy as np

from slicpy.native.tails import VALUE
from slicpy.native.tails.common import complement, helper

# The trapezoidal rule on (0, inf) after the substitution exp(u - exp(-u)).
_STEP = 0.125
_GRID = np.arange(-3.625, 40, _STEP)
_HALF_LINE_NODES = np.exp(_GRID - np.exp(-_GRID))
_HALF_LINE_WEIGHTS = _STEP * _HALF_LINE_NODES * (1 + np.exp(-_GRID))
_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(32)
_NEGLIGIBLE_LOG = 40.0


@helper
def _owen_tail(z: float, alpha: float) -> float:
    """The integral of exp(-z^2 (t^2 - alpha^2) / 2) / (pi (1 + t^2)) over t > alpha >= 0."""
    scale = 1 / (1 / (1 + alpha) + abs(z) * (1 + abs(z) * alpha))
    total = 0.0
    for index in range(len(_HALF_LINE_NODES)):
        step = scale * _HALF_LINE_NODES[index]
        term = _HALF_LINE_WEIGHTS[index] * math.exp(-z * step * z * (alpha + step / 2))
        term /= 1 + (alpha + step) ** 2
        total += term
        if term < 1e-18 * total:
            break
    return total * scale / math.pi


@helper
def _skew_normal_left(by: float, z: float, alpha: float) -> tuple[float, float]:
    """The log distribution function for z <= 0, and its derivative."""
    skewed = z * alpha
    decay = math.exp(-skewed * skewed / 2)
    # The mass and its derivatives are all divided by exp(exponent).
    exponent, mass = -z * z / 2, _owen_tail(z, abs(alpha))
    if alpha >= 0:
        exponent, decay = exponent - skewed * skewed / 2, 1.0
    else:
        mass = 2 * _owen_tail(z, 0.0) - decay * mass
    if by == 0:
        skewing = _owen_tail(skewed, 0.0) if alpha >= 0 else math.erfc(-skewed / math.sqrt(2)) / 2
        slope = math.sqrt(2 / math.pi) * skewing
    else:
        slope = -decay / (math.pi * (1 + alpha * alpha))
    return exponent + math.log(mass), slope / mass


def log_skew_normal_cdf(by: float, z: float, alpha: float) -> float:
    if not (abs(alpha) < math.inf and z == z):
        return math.nan
    if abs(z) > 1e150:
        return -math.inf if by == VALUE and z < 0 else 0.0
    if z <= 0:
        value, slope = _skew_normal_left(by, z, alpha)
    elif z < 0.5 and alpha > 1:
        # The mass can be tiny here too. Between -z and z it does not depend on alpha.
        value, slope = _skew_normal_left(by, -z, alpha)
        left = math.exp(value)
        mass = left + math.erf(z / math.sqrt(2))
        slope *= left
        if by == 0:
            slope = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) - slope
        value, slope = math.log(mass), slope / mass
    else:
        value, slope = _skew_normal_left(by, -z, -alpha)
        value, slope = complement(value, -slope)
    return value if by == VALUE else slope


@helper
def _von_mises_tail(start: float, kappa: float) -> tuple[float, float]:
    """The integral of exp(-kappa drop) from start to pi, and the mean of the cosine's drop."""
    reach = math.sin(start / 2) ** 2 + _NEGLIGIBLE_LOG / 2 / kappa
    length = (2 * math.asin(math.sqrt(reach)) if reach < 1 else math.pi) - start
    total = dropped = 0.0
    for index in range(len(_LEGENDRE_NODES)):
        half = length * (1 + _LEGENDRE_NODES[index]) / 4
        drop = 2 * math.sin(start + half) * math.sin(half)
        term = _LEGENDRE_WEIGHTS[index] * math.exp(-kappa * drop)
        total += term
        dropped += term * drop
    return total * length / 2, dropped / total


def log_von_mises_cdf(by: float, x: float, kappa: float) -> float:
    if not (abs(x) <= math.pi and 0 <= kappa < math.inf):
        return math.nan
    if abs(x) == math.pi:
        return -math.inf if by == VALUE and x < 0 else 0.0
    tail, tail_drop = _von_mises_tail(abs(x), abs(kappa))
    half, half_drop = _von_mises_tail(0.0, abs(kappa))
    drop = 2 * math.sin(x / 2) ** 2
    value = math.log(tail / (2 * half)) - kappa * drop
    slope = math.copysign(1 / tail, 1.0 if x <= 0 else -1.0)
    if by == 1:
        slope = half_drop - tail_drop - drop
    if x > 0:
        value, slope = complement(value, slope)
    return value if by == VALUE else slope
