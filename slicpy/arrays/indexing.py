"""NumPy's indexing, by position, with every index checked before a kernel can use it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slicpy.arrays.array import DATA, SIZE, Array, data, is_literal, size
from slicpy.arrays.axes import spliced
from slicpy.arrays.elementwise import Elementwise, as_array, cast
from slicpy.arrays.movement import reshape, take, transpose, window
from slicpy.errors import ModelError, first_fault


def static(value: Any) -> Any:
    """A size, axis or slice bound as a Python integer. A length keeps its tag."""
    if isinstance(value, tuple | list):
        return tuple(map(static, value))
    if value is None or isinstance(value, int):
        return value
    array = as_array(value)
    if array.op is SIZE:
        return array.attrs[0]
    if not array.known:
        raise ModelError("a size or a slice bound must come from data, not from random variables.")
    if array.ndim == 1:
        return static(array.value.tolist())
    if array.ndim or not float(array.value).is_integer():
        raise ModelError(f"a size or a slice bound must be a whole number, not {array.value}.")
    return int(array.value)


def _check(values: np.ndarray, length: int, name: str) -> None:
    faulty = ~((values >= 0) & (values < length))
    if values.dtype.kind == "f":
        faulty |= values != np.floor(values)
    if faulty.any():
        raise ModelError(
            f"{name} {first_fault(faulty, values)}, but positions on this axis are whole numbers "
            f"from 0 to {length - 1}. To index by label (such as ids from 1), size the axis with "
            "n=sl.levels(column)."
        )


def _checked(index: np.ndarray, length: np.ndarray) -> np.ndarray:
    _check(index, length.item(), "an index")
    return index


# For an index that is not known before the run. NumPy raises; a kernel stays within its buffers.
in_range = Elementwise(
    "in_range",
    _checked,
    lambda i, n: ((i >= 0) & (i < n)).select(i, 0),
    None,
    None,
    typing=lambda args: ([int, int], int),
)


def positions(index: Array, length: int) -> Array:
    """The index as integers that are safe to gather with."""
    if not index.known:
        return in_range(index, size(length))
    name = index.attrs[0] if index.op is DATA else ""
    if index.op is DATA and not name and index.dtype is int and (index.value < 0).any():
        index = data(np.where(index.value < 0, index.value + length, index.value))  # as in NumPy
    _check(index.value, length, f"the index '{name}'" if name else "an index")
    return cast(index, int)


def expanded_key(key: Any, ndim: int) -> list[Any]:
    """One entry an axis, and None for each new one. Entries are slices or arrays."""
    items = key if isinstance(key, tuple) else (key,)
    items = [i if i is None or i is ... or isinstance(i, slice) else as_array(i) for i in items]
    entries: list[Any] = []
    for entry in items:
        is_mask = isinstance(entry, Array) and entry.dtype is bool and entry.ndim
        entries += [entry] * (entry.ndim if is_mask else 1)
    missing = ndim - sum(entry is not None and entry is not ... for entry in entries)
    if missing < 0:
        raise ModelError(f"there are {ndim - missing} indices for an array with {ndim} axes.")
    place = next((i for i, entry in enumerate(entries) if entry is ...), len(entries))
    return [*entries[:place], *[slice(None)] * missing, *entries[place + 1 :]]


def _from_mask(mask: Array, x: Array, axis: int, seen: dict[Array, int]) -> Array:
    """The positions that a Boolean mask picks along one of its axes."""
    if not mask.known:
        raise ModelError("a Boolean index must come from data. Use np.where(condition, a, b).")
    own = seen[mask] = (seen.get(mask, -1) + 1) % mask.ndim
    if mask.shape[own] != x.shape[axis]:
        raise ModelError(
            f"a Boolean index of shape {mask.shape} does not fit shape {x.shape}. "
            "To use it as positions 0 and 1, write .astype(int)."
        )
    return np.nonzero(mask)[own]  # type: ignore[return-value]


def getitem(x: Any, key: Any) -> Array:
    x = as_array(x)
    indices: dict[int, Array] = {}
    masks: dict[Array, int] = {}
    for axis, entry in enumerate(expanded_key(key, x.ndim)):
        if entry is None:
            x = reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))
        elif isinstance(entry, slice):
            bounds = slice(*static([entry.start, entry.stop, entry.step]))
            x = window(x, axis, range(x.shape[axis])[bounds])
        elif entry.dtype is bool and entry.ndim:
            indices[axis] = _from_mask(entry, x, axis, masks)
        else:
            indices[axis] = entry

    axes = list(indices)
    are_adjacent = axes == list(range(axes[0], axes[-1] + 1)) if axes else True
    gathered: list[tuple[int, Array]] = []
    for axis in reversed(axes):
        index, length = indices[axis], x.shape[axis]
        if is_literal(index) and index.dtype is int:
            x = _pick(x, axis, index.attrs[0])
            gathered = [(later - 1, other) for later, other in gathered]
        else:
            gathered.insert(0, (axis, positions(index, length)))
    return _gather(x, gathered, are_adjacent) if gathered else x


def _pick(x: Array, axis: int, position: int) -> Array:
    length = x.shape[axis]
    if not -length <= position < length:
        raise ModelError(f"index {position} is outside an axis of length {length}; count from 0.")
    position %= length
    return reshape(window(x, axis, range(position, position + 1)), spliced(x.shape, axis))


def _gather(x: Array, gathered: list[tuple[int, Array]], are_adjacent: bool) -> Array:
    """Several indices become one, into their axes merged."""
    axes = [axis for axis, _ in gathered]
    flat = gathered[0][1]
    for axis, index in gathered[1:]:
        flat = flat * size(x.shape[axis]) + index
    first = axes[0]
    if not are_adjacent:  # NumPy then puts the index's axes first.
        x, first = transpose(x, (*axes, *(a for a in range(x.ndim) if a not in axes))), 0
    if len(axes) > 1:
        end = first + len(axes)
        x = reshape(x, (*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:]))
    return take(x, flat, first)
