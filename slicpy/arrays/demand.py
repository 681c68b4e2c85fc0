"""Finds which elements of its variables a graph reads, so that the others need not be drawn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slicpy.arrays import movement
from slicpy.arrays.array import VARIABLE, Array, data
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.linalg import MATMUL
from slicpy.arrays.nodes import topological
from slicpy.arrays.reductions import SUM

# Their derivatives carry each element back to those that it was made of.
_MOVES = (
    movement.RESHAPE,
    movement.TRANSPOSE,
    movement.WINDOW,
    movement.PAD,
    movement.CONCATENATE,
    movement.TAKE,
    SUM,
)
_ALL = np.ones((), bool)


def elements_read(outputs: Sequence[Array]) -> dict[Array, np.ndarray]:
    """A mask for each variable under the outputs. In doubt, an element counts as read."""
    masks = dict.fromkeys(outputs, _ALL)
    for node in reversed(topological(outputs, lambda node: node.known)):
        if not node.known:
            for child, mask in zip(node.inputs, _input_masks(node, masks[node])):
                masks[child] = masks[child] | mask if child in masks else mask
    return {
        node: np.broadcast_to(mask, node.shape)
        for node, mask in masks.items()
        if node.op is VARIABLE
    }


def _input_masks(node: Array, mask: np.ndarray) -> list[np.ndarray]:
    if isinstance(node.op, Elementwise) or node.op is movement.BROADCAST:
        return [_shrunk(mask, child) for child in node.inputs]
    if node.op is MATMUL and mask.ndim >= 2:
        rows, columns = (np.asarray(mask.any(axis, keepdims=True)) for axis in (-1, -2))
        return [_shrunk(rows, node.inputs[0]), _shrunk(columns, node.inputs[1])]
    has_known_index = node.op is not movement.TAKE or node.inputs[1].known
    if node.op in _MOVES and has_known_index and node.op.vjp:
        counts = data(np.broadcast_to(mask, node.shape).astype(float), shape=node.shape)
        parts = node.op.vjp(node, counts, [True] * len(node.inputs))
        return [_ALL if part is None else part.value > 0 for part in parts]
    return [_ALL] * len(node.inputs)


def _shrunk(mask: np.ndarray, source: Array) -> np.ndarray:
    """The mask of an array that was broadcast."""
    mask = np.asarray(mask.any(tuple(range(max(mask.ndim - source.ndim, 0)))))
    repeated = tuple(axis for axis in range(-mask.ndim, 0) if source.shape[axis] == 1)
    return np.asarray(mask.any(repeated, keepdims=True))
