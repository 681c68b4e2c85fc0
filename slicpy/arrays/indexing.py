"""NumPy's indexing, by position, with every index checked before a kernel can use it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slicpy.arrays.array import DATA, SIZE, Array, data, is_literal, size, variables_in
from slicpy.arrays.axes import spliced
from slicpy.arrays.elementwise import Elementwise, as_array, cast, to_integer
from slicpy.arrays.movement import reshape, take, transpose, window
from slicpy.errors import ModelError, first_fault
from slicpy.native.builder import Value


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


def check_positions(values: np.ndarray, length: int, name: str) -> None:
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
    check_positions(index, int(length.flat[0]), "an index")
    return index.astype(int, copy=False)


def _clamped(index: Value, length: Value) -> Value:
    index = to_integer(index)
    return ((index >= 0) & (index < length)).select(index, 0)


# For an index that is not known before the run. NumPy raises; a kernel stays within its buffers.
in_range = Elementwise(
    "in_range",
    _checked,
    _clamped,
    None,
    None,
    typing=lambda args: ([float if args[0].dtype is float else int, int], int),
)


def positions(index: Array, length: int) -> Array:
    """The index as integers that are safe to gather with."""
    if not index.known:
        if index.size and not length:
            raise ModelError("an axis of length 0 cannot be indexed.")
        return in_range(index, size(length))
    name = index.attrs[0] if index.op is DATA else ""
    if index.op is DATA and not name and index.dtype is int and (index.value < 0).any():
        wraps = (index.value < 0) & (index.value >= -length)  # as in NumPy
        index = data(np.where(wraps, index.value + length, index.value), shape=index.shape)
    check_positions(index.value, length, f"the index '{name}'" if name else "an index")
    return cast(index, int)


def is_index(item: Any) -> bool:
    return not (item is None or item is ... or isinstance(item, slice))


def expanded_key(key: Any, ndim: int) -> list[Any]:
    """One entry an axis, and None for each new one. Entries are slices or arrays."""
    given = key if isinstance(key, tuple) else (key,)
    items: list[Any] = [as_array(item) if is_index(item) else item for item in given]
    if sum(item is ... for item in items) > 1:
        raise ModelError("an index can have only one ellipsis (...).")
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
            x = _sliced(x, axis, entry)
        elif entry.dtype is bool and entry.ndim:
            indices[axis] = _from_mask(entry, x, axis, masks)
        else:
            indices[axis] = entry

    axes = list(indices)
    are_adjacent = len(axes) < 2 or _are_adjacent(key)
    gathered: list[tuple[int, Array]] = []
    for axis in reversed(axes):
        index, length = indices[axis], x.shape[axis]
        if is_literal(index) and index.dtype is int:
            x = _pick(x, axis, index.attrs[0])
            gathered = [(later - 1, other) for later, other in gathered]
        else:
            gathered.insert(0, (axis, positions(index, length)))
    result = _gather(x, gathered, are_adjacent) if gathered else x
    for _, index in gathered:
        result = _spoilt_if_clamped(result, index)
    return result


def _spoilt_if_clamped(result: Array, index: Array) -> Array:
    """A kernel cannot raise, so an index that parameters push off its axis rejects the proposal."""
    if index.op is not in_range or result.dtype is not float or not index.inputs[0].inputs:
        return result
    if all(leaf.dtype is not float for leaf in variables_in([index])):
        return result
    return result + np.where((index == index.inputs[0]).all(), 0.0, np.nan)


def _are_adjacent(key: Any) -> bool:
    """Whether nothing stands between the indices, not even an ellipsis for no axes."""
    items = key if isinstance(key, tuple) else (key,)
    places = [place for place, item in enumerate(items) if is_index(item)]
    return places[-1] - places[0] == len(places) - 1


def _sliced(x: Array, axis: int, entry: slice) -> Array:
    """Any slice but `:` drops the axis's tag, even if it happens to cover the axis."""
    start, stop, step = static([entry.start, entry.stop, entry.step])
    if start is None and stop is None and step is None:
        return x
    if step == 0:
        raise ModelError("the step of a slice cannot be 0.")
    places = range(x.shape[axis])[start:stop:step]
    return reshape(window(x, axis, places), spliced(x.shape, axis, len(places)))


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
