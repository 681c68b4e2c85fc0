"""NumPy's indexing, by position and by label. Labels reach Stan as positions in the data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays import Array, data
from slicpy.arrays.array import DATA
from slicpy.arrays.axes import Levels, levels_of, normal_axis
from slicpy.arrays.indexing import is_index, static
from slicpy.arrays.indexing import positions as checked_positions
from slicpy.passes.labels import Coded, Contrasts, as_column
from slicpy.stan import movement
from slicpy.stan.sizes import ONE, Whole, product
from slicpy.stan.values import Value, as_integer, from_one, literal, of_size

if TYPE_CHECKING:
    from slicpy.stan.expressions import Expressions


def getitem(t: Expressions, x: Any, key: Any) -> Any:
    typed_x, typed_key = t.typed_arguments()[0]
    if isinstance(typed_x, tuple):
        is_slice = isinstance(key, slice)
        return x[
            slice(*map(t.fixed, (key.start, key.stop, key.step))) if is_slice else t.fixed(key)
        ]
    if not isinstance(key, tuple):
        key, typed_key = (key,), (typed_key,)
    return _indexed(t, t.array(x), as_column(typed_x).shape, list(zip(key, typed_key)))


def take(t: Expressions, a: Any, indices: Any, axis: Any = None) -> Value:
    args, kwargs = t.typed_arguments()
    typed = dict(zip(("a", "indices"), args)) | kwargs
    x, lengths = t.array(a), as_column(typed["a"]).shape
    if axis is None and x.ndim != 1:
        x, lengths = movement.reshape(t.w, x, (product(x.shape),)), (int(np.prod(lengths)),)
    before = [(slice(None), slice(None))] * normal_axis(t.fixed(axis or 0), x.ndim)
    return _indexed(t, x, lengths, [*before, (indices, typed["indices"])], has_masks=False)


def at(t: Expressions, x: Any, label: Any) -> Value:
    typed_x, typed_label = t.typed_arguments()[0]
    axis = next(axis for axis, length in enumerate(typed_x.shape) if levels_of(length))
    before = [(slice(None), slice(None))] * axis
    return _indexed(t, x, typed_x.shape, [*before, (label, typed_label)])


def segment_sum(t: Expressions, values: Any, segments: Any, n: Any = None) -> Value:
    args, kwargs = t.typed_arguments()
    typed = (dict(zip(("values", "segments"), args)) | kwargs)["segments"]
    axis = t.result.shape[0]
    length = t.length(axis, "segments") if levels_of(axis) else t.size(n)
    index = _positions(t, segments, as_column(typed), axis, length)
    x = t.array(values)
    x = movement.broadcast(t.w, x, index.shape + x.shape[index.ndim :])
    return movement.scatter_add(t.w, x, index, 0, length)


def _indexed(
    t: Expressions, x: Value, lengths: Any, key: list[tuple[Any, Any]], has_masks: bool = True
) -> Value:
    """`key` pairs each item with its lowered form, and `lengths` have the labels of `x`."""
    places = [place for place, (item, _) in enumerate(key) if is_index(item)]
    are_adjacent = not places or places[-1] - places[0] == len(places) - 1
    indices: dict[int, Value] = {}
    remaining = iter(lengths)
    for axis, (item, typed) in enumerate(_by_axis(t, key, lengths, has_masks)):
        if item is None:
            x = movement.with_unit_axis(x, axis)
            continue
        length = next(remaining)
        if isinstance(item, slice):
            x = _sliced(t, x, axis, item, typed)
            continue
        if isinstance(levels := levels_of(length), Contrasts):
            x, length = with_baseline(t, x, axis), levels.whole
        indices[axis] = _positions(t, item, typed, length, x.shape[axis])

    first, found = min(indices, default=0), list(indices.values())
    if not are_adjacent and any(index.shape for index in found):
        x = movement.transpose(x, [*indices, *(a for a in range(x.ndim) if a not in indices)])
        first, indices = 0, dict(enumerate(found))
    for axis, index in reversed(indices.items()):
        x = x if index.shape else movement.gather(t.w, x, axis, [index])
    arrays = [index for index in found if index.shape]
    return movement.gather(t.w, x, first, arrays) if arrays else x


def with_baseline(t: Expressions, x: Value, axis: int) -> Value:
    """With a zero before the contrasts on this axis."""
    baseline = (*x.shape[:axis], ONE, *x.shape[axis + 1 :])
    zeros = movement.broadcast(t.w, literal(x.dtype(0)), baseline)
    return movement.concatenate(t.w, [zeros, x], axis, f"{x.hint}_all")


def _by_axis(
    t: Expressions, key: list[tuple[Any, Any]], lengths: Any, has_masks: bool
) -> list[tuple[Any, Any]]:
    """One entry an axis, and None for each new one."""
    key = [(item, as_column(typed) if is_index(item) else typed) for item, typed in key]
    has_labels = any(map(levels_of, lengths)) or any(isinstance(one, Coded) for _, one in key)
    entries = []
    for item, typed in key:
        is_mask = isinstance(typed, Array) and typed.dtype is bool and typed.ndim and has_masks
        entries += [(item, typed)] * (typed.ndim if is_mask and not has_labels else 1)
    missing = len(lengths) - sum(item is not None and item is not ... for item, _ in entries)
    place = next((i for i, (item, _) in enumerate(entries) if item is ...), len(entries))
    entries[place : place + 1] = [(slice(None), slice(None))] * missing

    remaining, seen = iter(lengths), 0
    for place, (item, typed) in enumerate(entries):
        length = None if item is None else next(remaining)
        is_mask = isinstance(typed, Array) and typed.dtype is bool and typed.ndim and has_masks
        if is_mask and not levels_of(length):  # type: ignore[arg-type]
            chosen = data(np.nonzero(typed.value)[seen % typed.ndim])
            note = f"the positions that are picked in {t.sketch()}"
            column = t.inputs.column(chosen, "chosen", note=note, assumed=t.is_assumed)
            entries[place], seen = (column, chosen), (seen + 1) % typed.ndim
    return entries


def _sliced(t: Expressions, x: Value, axis: int, item: slice, typed: slice) -> Value:
    if item.start is None and item.stop is None and item.step is None:
        return x
    sizes, length = t.w.sizes, x.shape[axis]
    step = 1 if item.step is None else t.fixed(item.step)

    def end(bound: Any, default: Whole) -> Whole:
        size = default if bound is None else t.size(bound)
        return size + length if bound is not None and sizes.value(size) < 0 else size

    first = end(item.start, Whole.of(0) if step > 0 else length - 1)
    stop = end(item.stop, length if step > 0 else Whole.of(-1))
    span = (stop - first) * (1 if step > 0 else -1)
    count = sizes.quotient(span + (abs(step) - 1), Whole.of(abs(step)))
    places = range(sizes.value(length))[slice(*static([typed.start, typed.stop, step]))]
    if (sizes.value(first), sizes.value(count)) != (places.start, len(places)):  # NumPy clips it
        for size in (length, first, stop):
            sizes.fix(size)
        first, count = Whole.of(max(places.start, 0)), Whole.of(len(places))
    return movement.window(x, axis, first, count, step)


def _positions(t: Expressions, item: Any, typed: Array | Coded, axis: int, length: Whole) -> Value:
    """An index as positions from 1."""
    if levels := levels_of(axis):
        return _of_labels(t, item, typed, levels, length)
    assert isinstance(typed, Array)
    index = as_integer(t.array(item))
    if index.size is not None:
        return of_size(index.size + 1 + (length if t.w.sizes.value(index.size) < 0 else 0))
    wraps = typed.op is DATA and (typed.value < 0).any()
    if wraps or (typed.op is DATA and not isinstance(item, Value)):
        if wraps:
            t.w.sizes.fix(length)
        return t.inputs.constant(checked_positions(typed, axis) + 1)
    return from_one(index, length)


def _of_labels(
    t: Expressions, item: Any, typed: Array | Coded, levels: Levels, length: Whole
) -> Value:
    labeller = t.lowering.labeller
    if typed in labeller.in_steps:
        sequence, counter = t.elements[typed]
        column = _of_labels(t, sequence, labeller.in_steps[typed][0], levels, length)
        return movement.part(column, [counter])
    found, is_written = labeller.positions(typed, levels), not isinstance(item, Value)
    if is_written and t.inputs.levels.get(levels, length).constant is not None:
        return t.inputs.constant(found + 1)
    key = (repr(item), levels) if is_written else found
    if key not in t.label_positions:
        name = item if isinstance(item, str) else found.attrs[0] or "label"
        owner = name if t.resolved.named.get(name) is typed else None
        shape = tuple(map(Whole.of, found.shape)) if is_written else item.shape
        values = None if t.is_assumed else found.value
        note = "" if owner else f"positions for {t.sketch()}"
        t.label_positions[key] = t.inputs.index(values, name, shape, length, owner=owner, note=note)
    return t.label_positions[key]
