"""Splits a term of the log density into pieces, each a column of data times something simpler."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from slicpy.arrays import Array, literal, topological
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.movement import BROADCAST, broadcast

MOST_PIECES = 64
LARGEST_CANCELLED = 1e10  # of the data in a predictor that is added and taken off again


@dataclass(frozen=True, eq=False)
class Piece:
    """`weight * sum(coefficient * body * residual**2)` over the rows where `mask` holds.

    The weight is a scalar, and the coefficient and the mask are known. A missing residual is 1.
    """

    weight: Array
    coefficient: Array
    mask: Array
    body: Array
    residual: Array | None = None

    def times(self, factor: Array) -> Piece:
        if factor.size == 1:
            return replace(self, weight=self.weight * factor.reshape(()))
        if factor.known:
            return replace(self, coefficient=self.coefficient * factor)
        return replace(self, body=self.body * factor)


def pieces_of(term: Array) -> list[Piece] | None:
    """Pieces that add up to the sum of a term with one axis; None if there are too many."""
    nodes = topological([term], lambda node: node.known or not node.shape)
    readers = Counter(child for node in nodes for child in node.inputs)
    one = literal(1.0)
    stack, found = [(Piece(one, one, literal(True), one), term)], []
    while stack:
        piece, node = stack.pop()
        # A sum that is also needed whole, such as a predictor, stays whole.
        is_open = readers[node] < 2 or _signs(node) is not None
        parts = _opened(piece, node, term.shape) if is_open else None
        if parts is None:
            found.append(_squared(piece, node.inputs[0]) if _is_square(node) else piece.times(node))
        stack += parts or []
        if len(found) + len(stack) > MOST_PIECES:
            return None
    return found


def _is_square(node: Array) -> bool:
    return node.op is ops.square and not node.known and bool(node.shape)


def _signs(node: Array) -> Array | None:
    """The known factor of a product, if all its elements are 1 or -1."""
    factor = node.inputs[0] if node.op is ops.multiply else None
    return (
        factor if factor is not None and factor.known and (abs(factor.value) == 1).all() else None
    )


def _is_moderate(node: Array) -> bool:
    known = [part.value for part in topological([node], lambda n: n.known) if part.known]
    return all(max(v.max(initial=0), -float(v.min(initial=0))) < LARGEST_CANCELLED for v in known)


def _opened(piece: Piece, node: Array, shape: tuple[int, ...]) -> list[tuple[Piece, Array]] | None:
    op, inputs = node.op, node.inputs
    if node.known or node.shape != shape:
        return None
    if op is BROADCAST:
        return [(piece, inputs[0])]
    if op is ops.add or op is ops.subtract:
        return [
            (piece if op is ops.add else piece.times(literal(-1.0)), inputs[1]),
            (piece, inputs[0]),
        ]
    if op is ops.negative:
        return [(piece.times(literal(-1.0)), inputs[0])]
    if op is ops.where and inputs[0].known:
        sides = zip([inputs[0], ~inputs[0]], inputs[1:])
        return [(replace(piece, mask=piece.mask & side), branch) for side, branch in sides]
    if op is ops.multiply or (op is ops.masked_multiply and inputs[0].known):
        for factor, rest in (inputs, inputs[::-1]):
            if factor.known or not factor.shape:
                return [(piece.times(factor), rest)]
    if op is ops.softplus and (signs := _signs(inputs[0])) is not None and _is_moderate(node):
        x = inputs[0].inputs[1]  # softplus(-x) = softplus(x) - x
        return [
            (piece, ops.softplus(x)),
            (piece.times(ops.minimum(signs, 0.0)).times(x), literal(1.0)),
        ]
    return None


def _squared(piece: Piece, z: Array) -> Piece:
    """A square, with its scale moved out so that the bare residual is left."""
    while not z.known:
        if z.op is ops.divide:
            z, scale = z.inputs
            piece = _over_square(piece, scale)
        elif z.op is ops.multiply and (z.inputs[0].known or not z.inputs[0].shape):
            piece, z = piece.times(z.inputs[0] ** 2), z.inputs[1]
        elif z.op is ops.multiply and z.inputs[1].known:
            piece, z = piece.times(z.inputs[1] ** 2), z.inputs[0]
        else:
            break
    return replace(piece, residual=z) if z.size > 1 and not z.known else piece.times(z**2)


def _over_square(piece: Piece, scale: Array) -> Piece:
    for factor in scale.inputs if scale.op is ops.multiply else [scale]:
        piece = piece.times((1 / factor) ** 2)
    return piece


def column(known: Array, rows: int) -> np.ndarray:
    return broadcast(known, (rows,)).value
