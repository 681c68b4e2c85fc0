"""Primitives that move elements without changing them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from slicpy.arrays.array import Array, Op, lifted, literal, node
from slicpy.arrays.axes import Shape, broadcast_shapes, check_labels, levels_of, same_shape, spliced
from slicpy.errors import ModelError


def broadcast(x: Array, shape: Shape) -> Array:
    if same_shape(x.shape, shape):
        return x
    if broadcast_shapes(x.shape, shape) != shape:
        raise ModelError(f"shape {x.shape} does not broadcast to {shape}.")
    source = x.inputs[0] if x.op is BROADCAST else x
    if same_shape(source.shape, shape):
        return source
    return node(BROADCAST, [source], (shape,), shape, x.dtype)


def full(shape: Shape, number: float) -> Array:
    return broadcast(literal(number), tuple(shape))


def unbroadcast(x: Array, shape: Shape) -> Array:
    """Sum over the axes along which `shape` was broadcast."""
    if x.shape is shape:
        return x
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis in range(x.ndim) if padded[axis] != x.shape[axis])
    return reshape(x.sum(axes) if axes else x, shape)


def _is_uniform(x: Array) -> bool:
    """Whether this is one number, perhaps repeated."""
    return not x.shape or (x.op is BROADCAST and not x.inputs[0].shape)


def _moved(op: Op, x: Array, attrs: Any, shape: Shape) -> Array:
    if _is_uniform(x):
        return broadcast(x.inputs[0] if x.shape else x, shape)
    return node(op, [x], attrs, shape, x.dtype)


def reshape(x: Array, shape: Shape) -> Array:
    if math.prod(shape) != x.size:
        raise ModelError(f"shape {x.shape} cannot be reshaped to {shape}.")
    if x.op is RESHAPE:
        x = x.inputs[0]
    return x if same_shape(x.shape, shape) else _moved(RESHAPE, x, (shape,), shape)


def transpose(x: Array, order: tuple[int, ...]) -> Array:
    if x.op is TRANSPOSE:
        x, order = x.inputs[0], tuple(x.attrs[0][axis] for axis in order)
    shape = tuple(x.shape[axis] for axis in order)
    long_axes = [axis for axis in order if x.shape[axis] != 1]
    if long_axes == sorted(long_axes):
        return reshape(x, shape)
    return _moved(TRANSPOSE, x, (order,), shape)


def window(x: Array, axis: int, positions: range) -> Array:
    """The elements at evenly spaced positions along an axis: a slice."""
    if positions == range(x.shape[axis]):
        return x
    shape = spliced(x.shape, axis, len(positions))
    if x.op is WINDOW and x.attrs[0] == axis:
        x, positions = x.inputs[0], x.attrs[1][as_slice(positions)]
    if x.op is CONCATENATE and x.attrs[0] == axis:
        for part, place in zip(x.inputs, _places(x)):
            if place == positions:
                return reshape(part, shape)
    return _moved(WINDOW, x, (axis, positions), shape)


def pad(x: Array, axis: int, positions: range, length: int) -> Array:
    """Zeros of this length along the axis, but for `x` at `positions`."""
    shape = spliced(x.shape, axis, length)
    if positions == range(length):
        return reshape(x, shape)
    return node(PAD, [x], (axis, positions, length), shape, x.dtype)


def concatenate(parts: Sequence[Array], axis: int) -> Array:
    """Join parts of one dtype."""
    others = [spliced(part.shape, axis) for part in parts]
    if len(set(others)) > 1 or len({part.ndim for part in parts}) > 1:
        shapes = " and ".join(dict.fromkeys(str(part.shape) for part in parts))
        raise ModelError(f"shapes {shapes} cannot be joined along axis {axis}.")
    joint = broadcast_shapes(*others)
    for other in others if any(map(levels_of, joint)) else ():
        for mine, theirs in zip(joint, other):
            check_labels(mine, theirs)
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    length = sum(part.shape[axis] for part in parts)
    return node(CONCATENATE, parts, (axis,), (*joint[:axis], length, *joint[axis:]), parts[0].dtype)


def take(x: Array, index: Array, axis: int) -> Array:
    """Gather along an axis. The integers in `index` must already be in range."""
    shape = spliced(x.shape, axis, *index.shape)
    if _is_uniform(x):
        return broadcast(x.inputs[0], shape)
    return node(TAKE, [x, index], (axis,), shape, x.dtype)


def scatter_add(x: Array, index: Array, axis: int, length: int) -> Array:
    """The adjoint of `take`: the index's axes of `x`, from `axis` on, are summed into one."""
    shape = (*x.shape[:axis], length, *x.shape[axis + index.ndim :])
    return node(SCATTER_ADD, [x, index], (axis, length), shape, x.dtype)


def as_slice(positions: range) -> slice:
    if not positions:
        return slice(0, 0)
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


def _along(axis: int, positions: range) -> tuple[slice, ...]:
    return (slice(None),) * (axis + 1) + (as_slice(positions),)


def _places(joined: Array) -> list[range]:
    ends = [0, *itertools.accumulate(part.shape[joined.attrs[0]] for part in joined.inputs)]
    return list(map(range, ends, ends[1:]))


def _pad_numpy(padded: Array, x: np.ndarray) -> np.ndarray:
    result = np.zeros((len(x), *padded.shape), x.dtype)
    result[_along(*padded.attrs[:2])] = x
    return result


def _concatenate_numpy(joined: Array, *parts: np.ndarray) -> np.ndarray:
    draws = max(map(len, parts))
    filled = [np.broadcast_to(part, (draws, *part.shape[1:])) for part in parts]
    return np.concatenate(filled, joined.attrs[0] + 1)


def _take_numpy(taken: Array, x: np.ndarray, index: np.ndarray) -> np.ndarray:
    axis = taken.attrs[0]
    if len(index) == 1:
        return np.take(x, index[0], axis + 1)
    count = taken.inputs[1].size
    flat = index.reshape(len(index), *[1] * axis, count, *[1] * (x.ndim - axis - 2))
    return np.take_along_axis(x, flat, axis + 1).reshape(len(index), *taken.shape)


def _scatter_numpy(summed: Array, x: np.ndarray, index: np.ndarray) -> np.ndarray:
    axis, length = summed.attrs
    draws, count = max(len(x), len(index)), summed.inputs[1].size
    before, after = math.prod(summed.shape[:axis]), math.prod(summed.shape[axis + 1 :])
    starts = np.arange(draws * before).reshape(draws, before, 1, 1) * length
    bins = (starts + index.reshape(len(index), 1, count, 1)) * after + np.arange(after)
    weights = np.broadcast_to(x.reshape(len(x), before, count, after), bins.shape)
    totals = np.bincount(bins.ravel(), weights.ravel(), draws * summed.size)
    return totals.reshape(draws, *summed.shape).astype(x.dtype, copy=False)


BROADCAST = Op(
    "broadcast",
    broadcast,
    lambda n, x: np.broadcast_to(lifted(x, n.ndim), (len(x), *n.shape)),
    lambda n, g, wanted: [unbroadcast(g, n.inputs[0].shape)],
)
RESHAPE = Op(
    "reshape",
    reshape,
    lambda n, x: x.reshape(len(x), *n.shape),
    lambda n, g, wanted: [reshape(g, n.inputs[0].shape)],
)
TRANSPOSE = Op(
    "transpose",
    transpose,
    lambda n, x: x.transpose(0, *(axis + 1 for axis in n.attrs[0])),
    lambda n, g, wanted: [transpose(g, tuple(np.argsort(n.attrs[0]).tolist()))],
)
WINDOW = Op(
    "window",
    window,
    lambda n, x: x[_along(*n.attrs)],
    lambda n, g, wanted: [pad(g, n.attrs[0], n.attrs[1], n.inputs[0].shape[n.attrs[0]])],
)
PAD = Op("pad", pad, _pad_numpy, lambda n, g, wanted: [window(g, *n.attrs[:2])])
CONCATENATE = Op(
    "concatenate",
    lambda *parts: concatenate(parts[:-1], parts[-1]),
    _concatenate_numpy,
    lambda n, g, wanted: [window(g, n.attrs[0], place) for place in _places(n)],
)
TAKE = Op(
    "take",
    take,
    _take_numpy,
    lambda n, g, wanted: [
        scatter_add(g, n.inputs[1], n.attrs[0], n.inputs[0].shape[n.attrs[0]]),
        None,
    ],
)
SCATTER_ADD = Op(
    "scatter_add",
    scatter_add,
    _scatter_numpy,
    lambda n, g, wanted: [take(g, n.inputs[1], n.attrs[0]), None],
)
