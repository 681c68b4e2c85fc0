"""Conditions that hold by construction, such as `exp(x) > 0`, and so need no check in a kernel.

A strict inequality counts as proved where only the weak one is: on the boundary itself the
density is not finite, which rejects a proposal anyway. Data prove nothing, so that other data
give the same graph.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from slicpy.arrays import Array, composites, movement, special
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.arrays.elementwise import CONVERSIONS, Elementwise, as_array, logical
from slicpy.arrays.reductions import RUNNING_SUM, SUM
from slicpy.distributions.law import Requirement

Span = tuple[float, float]

DEPTH = 8
ANYTHING, NONNEGATIVE, UNIT = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
MOVES = (movement.BROADCAST, movement.RESHAPE, movement.TRANSPOSE, movement.WINDOW, movement.TAKE)
_FIXED = {
    **dict.fromkeys([ops.exp, ops.softplus, ops.square, ops.sqrt, ops.absolute], NONNEGATIVE),
    **dict.fromkeys([ops.expit, special.ndtr], UNIT),
}


def span(x: Array, depth: int = DEPTH) -> Span:
    """Bounds on the elements that are not NaN."""
    if is_literal(x):
        return float(x.attrs[0]), float(x.attrs[0])
    if x.op in _FIXED:
        return _FIXED[x.op]
    if depth == 0 or not x.inputs:
        return ANYTHING
    if x.op in MOVES or x.op is CONVERSIONS[float]:
        return span(x.inputs[0], depth - 1)
    if x.op in (SUM, RUNNING_SUM):
        return NONNEGATIVE if span(x.inputs[0], depth - 1)[0] >= 0 else ANYTHING
    if x.op in (ops.add, ops.subtract, ops.multiply, ops.divide):
        return _combined(x, *(span(part, depth - 1) for part in x.inputs))
    return ANYTHING


def _combined(x: Array, a: Span, b: Span) -> Span:
    if x.op is ops.add:
        return a[0] + b[0], a[1] + b[1]
    if x.op is ops.subtract:
        return a[0] - b[1], a[1] - b[0]
    if not (a[0] >= 0 and b[0] >= 0 and a[1] > 0 and b[1] > 0):
        return ANYTHING
    return (a[0] * b[0], a[1] * b[1]) if x.op is ops.multiply else NONNEGATIVE


def _simple_proof(condition: Array) -> Array | None:
    if condition.known:
        return condition
    if condition.op in (ops.greater, ops.greater_equal):
        large, small = condition.inputs
    elif condition.op in (ops.less, ops.less_equal):
        small, large = condition.inputs
    else:
        return None
    return as_array(True) if span(large)[0] >= span(small)[1] else None


# Its argument, a comparison. As a node it tries again whenever parameters are substituted.
provable = Elementwise(
    "provable", lambda x: x, lambda x: x, None, typing=logical, stan="", simplify=_simple_proof
)


def is_true(condition: Array) -> bool:
    return is_literal(condition.inputs[0] if condition.op is movement.BROADCAST else condition, 1)


def unproved(requirements: Iterable[Requirement]) -> list[Requirement]:
    return [requirement for requirement in requirements if not is_true(requirement.holds)]


def softmax_argument(x: Array) -> Array | None:
    """The `t` in `softmax(t)` along the last axis, whose rows may since have been moved."""
    if x.op in MOVES and x.ndim and keeps_last_axis(x):
        inner = softmax_argument(x.inputs[0])
        return None if inner is None else x.with_inputs([inner, *x.inputs[1:]])
    if x.op is ops.exp and x.ndim and x.inputs[0].op is ops.subtract:
        candidate = x.inputs[0].inputs[0]
        if candidate.ndim and composites.softmax(candidate) is x:
            return candidate
    return None


def keeps_last_axis(moved: Array) -> bool:
    source = moved.inputs[0]
    if moved.op in (movement.WINDOW, movement.TAKE):
        return moved.attrs[0] != source.ndim - 1
    if moved.op is movement.TRANSPOSE:
        return moved.attrs[0][-1] == source.ndim - 1
    return moved.shape[-1:] == source.shape[-1:]
