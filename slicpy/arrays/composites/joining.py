"""Functions that join, split and repeat arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from slicpy.arrays import movement
from slicpy.arrays.array import Array
from slicpy.arrays.axes import normal_axes, spliced, tag_of
from slicpy.arrays.composites.arguments import (
    along,
    as_arrays,
    as_axis,
    as_shape,
    one_of,
    typed,
    whole,
    wholes,
)
from slicpy.arrays.composites.by_numpy import on_data
from slicpy.arrays.composites.shapes import (
    arange,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    expand_dims,
    flat_unless,
    ravel,
    with_rank,
)
from slicpy.arrays.elementwise import as_array, cast, common_dtype, stacked
from slicpy.arrays.indexing import static
from slicpy.errors import ModelError

__all__ = [
    "append", "array_split", "block", "column_stack", "concatenate", "delete", "dstack", "flip",
    "fliplr", "flipud", "hstack", "insert", "pad", "repeat", "roll", "split", "stack", "tile",
    "vstack",
]  # fmt: skip

MOST_SECTIONS = 100_000


def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    """As NumPy's, but a scalar counts as a vector of one element."""
    parts = [ravel(part) if axis is None else atleast_1d(part) for part in as_arrays(arrays)]
    common, place = common_dtype(parts), 0 if axis is None else as_axis(axis, parts[0].ndim)
    return typed(movement.concatenate([cast(part, common) for part in parts], place), dtype)


def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    parts = as_arrays(arrays)
    return typed(stacked(parts, as_axis(axis, max(part.ndim for part in parts) + 1)), dtype)


def hstack(tup: Any) -> Array:
    parts = as_arrays(tup)
    return concatenate(parts, int(parts[0].ndim > 1))


def vstack(tup: Any) -> Array:
    return concatenate([atleast_2d(part) for part in as_arrays(tup)])


def dstack(tup: Any) -> Array:
    return concatenate([atleast_3d(part) for part in as_arrays(tup)], 2)


def column_stack(tup: Any) -> Array:
    return concatenate([x if x.ndim > 1 else atleast_1d(x)[:, None] for x in as_arrays(tup)], 1)


def block(arrays: Any) -> Array:
    if not isinstance(arrays, list | tuple):
        return as_array(arrays)
    depth, first = 0, arrays
    while isinstance(first, list | tuple) and first:
        depth, first = depth + 1, first[0]
    parts = as_arrays([block(part) for part in arrays])
    rank = max(depth, *(part.ndim for part in parts))
    return concatenate([with_rank(part, rank) for part in parts], -depth)


def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([arr, values], axis)


def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    """At one position only."""
    x, axis = flat_unless(arr, axis)
    place, new = whole(obj, "the position"), with_rank(values, x.ndim)
    if abs(place) > x.shape[axis]:
        raise ModelError(f"position {place} is outside an axis of length {x.shape[axis]}.")
    order = (*range(1, axis + 1), 0, *range(axis + 1, x.ndim))
    new = movement.broadcast(new.transpose(order), spliced(x.shape, axis, int(new.shape[0])))
    before, after = along(x, axis, slice(place)), along(x, axis, slice(place, None))
    return concatenate([before, new, after], axis)


def delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    x, axis = flat_unless(arr, axis)
    return along(x, axis, on_data(np.delete)(arange(x.shape[axis]), obj))


def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> tuple[Array, ...]:
    x, cuts = as_array(ary), static(indices_or_sections)
    axis = as_axis(axis, x.ndim)
    if not isinstance(cuts, tuple):
        if whole(cuts, "the number of sections", 1) > MOST_SECTIONS:
            raise ModelError(f"an array can be split into at most {MOST_SECTIONS:,} sections.")
        each, extra = divmod(x.shape[axis], cuts)
        cuts = tuple(each * number + min(number, extra) for number in range(1, cuts))
    return tuple(along(x, axis, slice(*ends)) for ends in zip((0, *cuts), (*cuts, None)))


def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> tuple[Array, ...]:
    parts = array_split(ary, indices_or_sections, axis)
    if isinstance(static(indices_or_sections), int) and parts[0].shape != parts[-1].shape:
        raise ModelError(
            f"shape {as_array(ary).shape} does not split into {len(parts)} equal parts."
        )
    return parts


def flip(m: Any, axis: Any = None) -> Array:
    x = as_array(m)
    for place in normal_axes(static(axis), x.ndim):
        x = along(x, place, slice(None, None, -1))
    return x


def flipud(m: Any) -> Array:
    return flip(m, 0)


def fliplr(m: Any) -> Array:
    return flip(m, 1)


def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    x = as_array(a)
    if axis is None:
        return movement.reshape(roll(ravel(x), shift, 0), tuple(map(int, x.shape)))
    for steps, place in np.broadcast(wholes(shift), wholes(axis)):
        place = as_axis(place, x.ndim)
        cut = -int(steps) % max(x.shape[place], 1)
        x = concatenate([along(x, place, slice(cut, None)), along(x, place, slice(cut))], place)
    return x


def _repeated(x: Array, axis: int, count: int, is_inner: bool) -> Array:
    """Repeat each element along the axis, or else the whole axis."""
    if count == 1 and (x.shape[axis] != 1 or tag_of(count) is None):
        return x
    length, slot = x.shape[axis], axis + is_inner
    spread = expand_dims(x, slot)
    spread = movement.broadcast(spread, spliced(spread.shape, slot, count))
    is_new_axis = length == 1  # it then runs over whatever was counted
    return movement.reshape(
        spread, spliced(x.shape, axis, count if is_new_axis else length * count)
    )


def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    x, axis = flat_unless(a, axis)
    counts = as_array(repeats)
    if not counts.ndim:
        return _repeated(x, axis, whole(counts, "repeats", 0), is_inner=True)
    return along(x, axis, on_data(np.repeat)(arange(x.shape[axis]), cast(counts, int)))


def tile(A: Any, reps: Any) -> Array:
    counts = as_shape(reps)
    x = with_rank(A, len(counts))
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = _repeated(x, axis, count, is_inner=False)
    return x


def pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Array:
    x = as_array(array)
    one_of(mode, "mode", "constant", "edge", "reflect", "symmetric", "wrap")
    widths = np.broadcast_to(static(pad_width), (x.ndim, 2)).tolist()
    values = movement.broadcast(as_array(constant_values), (x.ndim, 2))
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if mode == "constant":
            before, after = (
                movement.broadcast(values[axis, side], spliced(x.shape, axis, width))
                for side, width in enumerate(as_shape(pair))
            )
            x = concatenate([before, x, after], axis)
        else:
            x = along(x, axis, on_data(np.pad)(arange(x.shape[axis]), pair, mode))
    return x
