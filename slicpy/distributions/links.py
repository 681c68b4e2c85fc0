"""Finding an inverse link in an argument, so that a density can stay on the link's scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from slicpy.arrays import Array, literal, special
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import Op, is_literal
from slicpy.distributions.proofs import DEPTH, MOVES, softmax_argument

if TYPE_CHECKING:
    from slicpy.distributions.family import Family


class Predictor(NamedTuple):
    """An argument on the link's scale. It is real only if `factor` is not negative."""

    value: Array
    factor: Array | None = None


class Link(NamedTuple):
    """Where `undo` finds a predictor in the argument `parameter`, `family` takes over."""

    parameter: str
    undo: Callable[[Array], Predictor | None]
    family: Family


def _under_moves(x: Array, find: Callable[[Array], Array | None]) -> Array | None:
    """What `find` makes of `x` before it was indexed or reshaped, moved in the same way."""
    moves = []
    while x.op in MOVES:
        moves.append(x)
        x = x.inputs[0]
    found = find(x)
    if found is None:
        return None
    for move in reversed(moves):
        found = move.with_inputs([found, *move.inputs[1:]])
    return found


def argument_of(function: Op, x: Array) -> Array | None:
    """The `t` in `function(t)`, which may since have been indexed or reshaped."""
    return _under_moves(x, lambda y: y.inputs[0] if y.op is function else None)


def undo_expit(p: Array) -> Predictor | None:
    found = argument_of(ops.expit, p)
    return None if found is None else Predictor(found)


def undo_softmax(p: Array) -> Predictor | None:
    found = softmax_argument(p)
    return None if found is None else Predictor(found)


def _factors(x: Array, depth: int = DEPTH) -> list[Array]:
    if x.op is not ops.multiply or x.known or depth == 0:
        return [x]
    return [factor for part in x.inputs for factor in _factors(part, depth - 1)]


def undo_exp(rate: Array) -> Predictor | None:
    """Other factors, such as an exposure, become an offset."""
    exponents, others = [], []
    for factor in _factors(rate):
        found = argument_of(ops.exp, factor)
        if found is None:
            others.append(factor)
        else:
            exponents.append(found)
    if not exponents:
        return None
    exposure = math.prod(others, start=literal(1.0))
    return Predictor(sum(exponents, start=literal(0.0)) + ops.log(exposure), exposure)


def _log_of_known_form(p: Array) -> Array | None:
    if p.op in (ops.exp, ops.expit):
        return ops.log(p)
    if p.op is special.ndtr:
        return special.log_ndtr(p.inputs[0])
    if p.op is ops.subtract and is_literal(p.inputs[0], 1):
        return log1m_of(p.inputs[1])
    if p.op is ops.negative and p.inputs[0].op is ops.expm1:
        return ops.log1mexp(p.inputs[0].inputs[0])
    return None


def _log1m_of_known_form(p: Array) -> Array | None:
    if p.op is ops.expit:
        return ops.log1p(-p)
    if p.op is ops.exp:
        return ops.log1mexp(p.inputs[0])
    if p.op is special.ndtr:
        return special.log_ndtr(-p.inputs[0])
    if p.op is ops.subtract and is_literal(p.inputs[0], 1):
        return log_of(p.inputs[1])
    if p.op is ops.negative and p.inputs[0].op is ops.expm1:
        return p.inputs[0].inputs[0]
    return None


def log_of(p: Array) -> Array:
    """log(p), exact in the tails of the logit, probit, log and complementary log-log links."""
    found = _under_moves(p, _log_of_known_form)
    return ops.log(p) if found is None else found


def log1m_of(p: Array) -> Array:
    """log(1 - p), likewise."""
    found = _under_moves(p, _log1m_of_known_form)
    return ops.log1p(-p) if found is None else found
