"""Derivatives of a Python function by finite differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

EPSILON = float(np.finfo(float).eps)
STEP = EPSILON ** (1 / 3)  # balances rounding against curvature, at a scale of 1
NEAR = 0.02  # closer than this to 0 or to 1, a function may change on a smaller scale, or end


def vector_jacobian(
    function: Callable[..., np.ndarray], cotangent: np.ndarray, values: Sequence[Any], place: int
) -> np.ndarray:
    """The derivative of `sum(cotangent * function(*values))` by the value at `place`."""
    point = np.array(values[place], float)
    matters = np.asarray(cotangent != 0)  # the other results may be NaN
    weights = np.asarray(cotangent)[matters]
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape) if weights.size else ():

        def moved_to(x: float, index: tuple[int, ...] = index) -> np.ndarray:
            arguments = [value.copy() for value in values]
            moved = point.copy()
            moved[index] = x
            arguments[place] = moved[()]
            return np.asarray(function(*arguments), float)[matters]

        slopes[index] = weights @ _slope(moved_to, float(point[index]))
    return slopes


def _slope(function: Callable[[float], np.ndarray], x: float) -> np.ndarray:
    """Domains end at 0 and at 1 more often than anywhere else, so no step crosses those."""
    edge = math.copysign(abs(x) > 0.5, x)
    room = abs(x - edge)
    if not room < NEAR:
        step = max(STEP * min(room, math.sqrt(room)), math.sqrt(EPSILON) * abs(x))
        return _central(function, x, step)[0]

    step = math.copysign(STEP, x - edge if room else 0.5 - x)
    wide = (4 * function(x + step) - function(x + 2 * step) - 3 * function(x)) / (2 * step)
    if room < 8 * math.ulp(x):
        return wide
    narrow, noise = _central(function, x, max(STEP * room, 4 * math.ulp(x)))
    # The wide step suffers less from rounding, and is right unless the narrow one disproves it.
    return np.where(abs(wide - narrow) <= 8 * noise, wide, narrow)


def _central(
    function: Callable[[float], np.ndarray], x: float, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """The slope, and its error from rounding."""
    above, below = function(x + step), function(x - step)
    width = (x + step) - (x - step)
    return (above - below) / width, EPSILON * abs(above) / width
