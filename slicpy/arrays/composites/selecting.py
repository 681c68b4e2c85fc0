"""Functions that pick elements, or find where they are."""

from __future__ import annotations

from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import movement
from slicpy.arrays.array import Array, size
from slicpy.arrays.axes import spliced
from slicpy.arrays.composites.arguments import along, as_arrays, as_float, whole
from slicpy.arrays.composites.by_numpy import on_data
from slicpy.arrays.composites.shapes import arange, expand_dims, flat_unless, moveaxis
from slicpy.arrays.elementwise import as_array, cast
from slicpy.arrays.indexing import getitem, positions
from slicpy.errors import ModelError

__all__ = [
    "argmax", "argmin", "argsort", "getitem", "segment_sum", "select", "sort", "take",
    "take_along_axis",
]  # fmt: skip

LONGEST_RANKED = 32  # up to here a kernel sorts by comparing all pairs; beyond, NumPy is called


def take(a: Any, indices: Any, axis: Any = None) -> Array:
    x, axis = flat_unless(a, axis)
    index = as_array(indices)
    return along(x, axis, cast(index, int) if index.dtype is bool else index)


def _places(x: Array, axis: int) -> Array:
    """The positions along an axis, ready to broadcast against `x`."""
    return expand_dims(arange(size(x.shape[axis])), [a for a in range(x.ndim) if a != axis])


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    x, axis = flat_unless(arr, axis)
    index = as_array(indices)
    if index.ndim != x.ndim:
        raise ModelError(f"indices of shape {index.shape} must have as many axes as {x.shape}.")
    index = cast(index, int) if index.dtype is bool else index
    return getitem(x, tuple(index if a == axis else _places(x, a) for a in range(x.ndim)))


def segment_sum(values: Any, segments: Any, n: Any) -> Array:
    index, length, x = as_array(segments), whole(n, "n", 0), as_float(values)
    x = movement.broadcast(x, index.shape + x.shape[index.ndim :])
    return movement.scatter_add(x, positions(index, length), 0, length)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    conditions, choices = as_arrays(condlist), as_arrays(choicelist)
    if len(conditions) != len(choices):
        raise ModelError(f"there are {len(conditions)} conditions for {len(choices)} choices.")
    result = default
    for condition, choice in zip(conditions[::-1], choices[::-1]):
        result = ops.where(condition, choice, result)
    return result


def argmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    x, place = flat_unless(a, axis)
    is_largest = (x == x.max(place, keepdims=True)) | (x != x)
    first = ops.where(is_largest, _places(x, place), size(x.shape[place])).min(place)
    everywhere = range(as_array(a).ndim)
    return expand_dims(first, list(everywhere) if axis is None else place) if keepdims else first


def argmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return argmax(-as_array(a), axis, keepdims=keepdims)


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    """Always stable."""
    x, axis = flat_unless(a, axis)
    length = int(x.shape[axis])
    if x.known or length > LONGEST_RANKED:
        order = on_data(np.argsort, on_draws=True)(x, axis, stable=True)
    else:
        keys, place = moveaxis(ops.where(x != x, np.inf, x), axis, -1), arange(length)
        own, other = keys[..., :, None], keys[..., None, :]
        ranks = ((other < own) | ((other == own) & (place < place[:, None]))).sum(-1)
        order = moveaxis(((ranks[..., None, :] == place[:, None]) * place).sum(-1), -1, axis)
    return movement.reshape(order, spliced(x.shape, axis, length))


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return take_along_axis(a, argsort(a, axis), axis)
