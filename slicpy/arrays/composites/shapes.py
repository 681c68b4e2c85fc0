"""Functions that make arrays, or give the same elements another shape."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

import numpy as np

from slicpy.arrays import array as leaves
from slicpy.arrays import movement
from slicpy.arrays.array import Array
from slicpy.arrays.axes import Shape, broadcast_shapes, normal_axes, tag_of
from slicpy.arrays.composites.arguments import (
    as_axis,
    as_float,
    as_shape,
    one_of,
    typed,
    whole,
    wholes,
    with_axes,
)
from slicpy.arrays.composites.by_numpy import on_data
from slicpy.arrays.elementwise import as_array
from slicpy.errors import ModelError

__all__ = [
    "arange", "array", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to", "copy",
    "expand_dims", "eye", "full", "full_like", "linspace", "matrix_transpose", "meshgrid",
    "moveaxis", "ndim", "ones", "ones_like", "ravel", "reshape", "shape", "size", "squeeze",
    "swapaxes", "transpose", "zeros", "zeros_like",
]  # fmt: skip


def shape(a: Any) -> tuple[Array, ...]:
    return tuple(map(leaves.size, as_array(a).shape))


def size(a: Any, axis: Any = None) -> Array:
    lengths = shape(a)
    return as_array(math.prod(lengths)) if axis is None else lengths[as_axis(axis, len(lengths))]


def ndim(a: Any) -> int:
    return as_array(a).ndim


def array(a: Any, dtype: Any = None) -> Array:
    return typed(as_array(a), dtype)


def copy(a: Any) -> Array:
    return as_array(a)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return broadcast_to(array(fill_value, dtype), shape)


def zeros(shape: Any, dtype: Any = float) -> Array:
    return full(shape, 0.0, dtype)


def ones(shape: Any, dtype: Any = float) -> Array:
    return full(shape, 1.0, dtype)


def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    x, value = as_array(a), as_array(fill_value)
    # NumPy would cut 0.5 down to 0 where a column happens to hold whole numbers.
    kept = float if value.dtype is float else x.dtype
    return full(x.shape if shape is None else shape, value, kept if dtype is None else dtype)


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    return full_like(a, 1, dtype, shape=shape)


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    lengths = as_shape([N, N if M is None else M])
    return typed(leaves.data(np.eye(lengths[0], lengths[1], whole(k, "k")), shape=lengths), dtype)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    numbers = typed(on_data(np.arange)(start, stop, step), dtype)
    end = as_array(start if stop is None else stop)
    if end.op is leaves.SIZE and numbers.shape == end.attrs:
        return movement.reshape(numbers, end.attrs)
    return numbers


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Array:
    first, last, count = as_float(start), as_float(stop), whole(num, "num", 0)
    if first.known and last.known:
        points = on_data(np.linspace)(first, last, count, endpoint)
        return movement.reshape(points, (count, *broadcast_shapes(first.shape, last.shape)))
    lengths = (count, *[1] * max(first.ndim, last.ndim))
    share = leaves.data(np.linspace(0, 1, count, endpoint).reshape(lengths), shape=lengths)
    return (1 - share) * first + share * last


def meshgrid(*xi: Any, indexing: str = "xy") -> tuple[Array, ...]:
    axes = list(range(len(xi)))
    if one_of(indexing, "indexing", "xy", "ij") == "xy":
        axes[:2] = axes[1::-1]
    lines = [expand_dims(ravel(x), [a for a in axes if a != own]) for x, own in zip(xi, axes)]
    joint = broadcast_shapes(*[line.shape for line in lines])
    return tuple(movement.broadcast(line, joint) for line in lines)


def broadcast_to(array: Any, shape: Any) -> Array:
    x, lengths = as_array(array), as_shape(shape)
    joint = broadcast_shapes(lengths, x.shape)
    return movement.broadcast(x, joint if joint == lengths else lengths)


def reshape(a: Any, shape: Any, order: str = "C") -> Array:
    x, lengths = as_array(a), list(wholes(shape))
    free = lengths.index(-1) if -1 in lengths else None
    if free is not None:
        lengths[free] = x.size // max(-math.prod(lengths), 1)
    if min(lengths, default=0) < 0 or math.prod(lengths) != x.size:
        raise ModelError(f"shape {x.shape} cannot be reshaped to {wholes(shape)}.")
    if one_of(order, "order", "C", "F") == "F":
        return transpose(reshape(transpose(x), lengths[::-1]))
    return movement.reshape(x, _with_tags(x.shape, lengths, free))


def _with_tags(old: Shape, new: list[int], free: int | None) -> Shape:
    """An axis is still itself if it has the same length and as many elements before it."""

    def places(lengths: Any) -> list[tuple[int, int]]:
        return list(zip(itertools.accumulate(lengths, operator.mul, initial=1), lengths))

    tagged = {place: place[1] for place in places(old) if tag_of(place[1]) is not None}
    return tuple(
        tagged.get(place, length)
        if tag_of(length) is None and (length != 1 or axis == free)
        else length
        for axis, (place, length) in enumerate(zip(places(new), new))
    )


def ravel(a: Any, order: str = "C") -> Array:
    return reshape(a, -1, order)


def flat_unless(a: Any, axis: Any) -> tuple[Array, int]:
    """The array and axis to work on, where no axis means all elements in a row."""
    x = ravel(a) if axis is None else as_array(a)
    return x, 0 if axis is None else as_axis(axis, x.ndim)


def expand_dims(a: Any, axis: Any) -> Array:
    x, axes = as_array(a), wholes(axis)
    lengths = list(x.shape)
    for place in normal_axes(axes, x.ndim + len(axes)):
        lengths.insert(place, 1)
    return movement.reshape(x, tuple(lengths))


def squeeze(a: Any, axis: Any = None) -> Array:
    x = as_array(a)
    units = [place for place, length in enumerate(x.shape) if length == 1]
    axes = units if axis is None else normal_axes(wholes(axis), x.ndim)
    if not set(axes) <= set(units):
        raise ModelError(f"axis {axis} of shape {x.shape} does not have length 1.")
    return movement.reshape(x, tuple(n for place, n in enumerate(x.shape) if place not in axes))


def with_rank(a: Any, rank: int) -> Array:
    x = as_array(a)
    return movement.reshape(x, (1,) * (rank - x.ndim) + x.shape)


def atleast_1d(a: Any) -> Array:
    return with_rank(a, 1)


def atleast_2d(a: Any) -> Array:
    return with_rank(a, 2)


def atleast_3d(a: Any) -> Array:
    x = atleast_2d(a)
    return x[:, :, None] if x.ndim == 2 else x


def transpose(a: Any, axes: Any = None) -> Array:
    x = as_array(a)
    order = range(x.ndim)[::-1] if axes is None else [as_axis(i, x.ndim) for i in wholes(axes)]
    if sorted(order) != list(range(x.ndim)):
        raise ModelError(f"{axes} is not an order of the {x.ndim} axes.")
    return movement.transpose(x, tuple(order))


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    x = as_array(a)
    order = list(range(x.ndim))
    i, j = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    order[i], order[j] = j, i
    return movement.transpose(x, tuple(order))


def matrix_transpose(x: Any) -> Array:
    return swapaxes(with_axes(x, 2), -1, -2)


def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    x = as_array(a)
    old, new = ([as_axis(i, x.ndim) for i in wholes(axes)] for axes in (source, destination))
    if len(normal_axes(old, x.ndim)) != len(normal_axes(new, x.ndim)):
        raise ModelError("source and destination must name equally many axes.")
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old)):
        order.insert(place, axis)
    return movement.transpose(x, tuple(order))
