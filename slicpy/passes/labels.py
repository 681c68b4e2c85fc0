"""Labelled axes, and columns of labels: how they index, and what they may meet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any

import numpy as np

from slicpy.arrays import Array, as_array, data, size
from slicpy.arrays.array import DATA, is_literal
from slicpy.arrays.axes import Axis, Levels, Shape, broadcast_shapes, levels_of, spliced
from slicpy.arrays.indexing import expanded_key, getitem, is_index
from slicpy.arrays.movement import pad, reshape
from slicpy.errors import ModelError, first_fault, listing
from slicpy.model.columns import factorise, read

# The functions that only move values about, and so take labels: which arguments hold those.
MOVE_LABELS = {
    **dict.fromkeys(("concatenate", "stack", "column_stack", "hstack", "vstack"), (0, 1)),
    **dict.fromkeys(("ravel", "reshape", "transpose", "repeat", "tile"), (0, 1)),
    **dict.fromkeys(("append", "union1d"), (0, 2)),
    "where": (1, 3),
}


@dataclass(frozen=True, eq=False)
class Coded:
    """Text, dates or a categorical: positions among `categories`. It takes no arithmetic."""

    codes: Array
    categories: np.ndarray
    name: str
    has_own_order: bool = False

    @property
    def shape(self) -> Shape:
        return self.codes.shape


@dataclass(frozen=True, eq=False)
class Contrasts(Levels):
    """Levels without their baseline. `whole` is the axis of the baseline, and then of these."""

    whole: Axis


class Listed(Levels):
    """Labels in an order that the user wrote out."""


def name_of(value: Any) -> str:
    name = value.name if isinstance(value, Coded) else value.attrs[0] if value.op is DATA else ""
    return f"'{name}'" if name else "the column"


def as_column(value: Any) -> Array | Coded:
    """Numbers or labels, from a node or from what was written in a block."""
    if isinstance(value, Array | Coded):
        return value
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str) or (isinstance(first, np.ndarray) and first.dtype.kind not in "fiub"):
        column = read(value, "the labels")
        assert column.categories is not None
        return Coded(data(column.values), column.categories, "")
    return as_array(value)


class Labeller:
    """Finds levels and positions, once for each column."""

    def __init__(self) -> None:
        self._coded: dict[Any, Coded] = {}
        self._levels: dict[Coded, Axis] = {}
        self._contrasts: dict[tuple[Levels, int], Axis] = {}
        self._interactions: dict[tuple[Coded, ...], Coded] = {}
        self._positions: dict[tuple[Coded, Levels], Array] = {}
        # For an element of a scan's sequence: that sequence, and the number of the step.
        self.in_steps: dict[Array | Coded, tuple[Array | Coded, Array]] = {}

    def coded(self, column: Any) -> Coded:
        column = as_column(column)
        if isinstance(column, Coded):
            return column
        if not column.known:
            raise ModelError("labels must be data, but these depend on random variables.")
        if column not in self._coded:
            categories, codes = factorise(column.value)
            name = column.attrs[0] if column.op is DATA else ""
            self._coded[column] = Coded(data(codes, name, column.shape), categories, name)
        return self._coded[column]

    def axis(self, column: Any) -> Axis:
        """`sl.levels`: the distinct values, or all the categories of a categorical."""
        coded = self.coded(column)
        if coded not in self._levels:
            labels = coded.categories
            if not coded.has_own_order:
                labels = labels[np.bincount(coded.codes.value.ravel(), minlength=len(labels)) > 0]
            self._levels[coded] = Axis(len(labels), Levels(labels, coded.name))
        return self._levels[coded]

    def levels(self, column: Any) -> Array:
        return size(self.axis(column))

    def contrasts(self, column: Any, baseline: Any = None) -> Array:
        levels, first = self.axis(column).tag, 0
        if baseline is not None:
            wanted = self.coded(baseline).categories
            first = int(locate(wanted, levels.labels)[0]) if len(wanted) == 1 else -1
            if first < 0:
                raise ModelError(f"the baseline {listing(wanted)} is not among {describe(levels)}.")
        if (levels, first) not in self._contrasts:
            others = np.delete(levels.labels, first)
            whole = Levels(np.concatenate([levels.labels[[first]], others]), levels.name)
            tag = Contrasts(others, levels.name, Axis(len(others) + 1, whole))
            self._contrasts[levels, first] = Axis(len(others), tag)
        return size(self._contrasts[levels, first])

    def interaction(self, *columns: Any) -> Coded:
        parts = tuple(map(self.coded, columns))
        if len(parts) < 2 or len({part.shape for part in parts}) > 1:
            raise ModelError("interaction needs two or more columns with the same rows.")
        if parts not in self._interactions:
            codes, texts = parts[0].codes.value, _as_texts(parts[0].categories)
            for part in parts[1:]:
                count = len(part.categories)
                pairs, codes = factorise(codes * count + part.codes.value)
                texts = texts[pairs // count] + ":" + _as_texts(part.categories)[pairs % count]
            name = ":".join(part.name for part in parts)
            shape = broadcast_shapes(*(part.shape for part in parts))
            self._interactions[parts] = Coded(data(codes, name, shape), texts, name)
        return self._interactions[parts]

    def positions(self, column: Any, levels: Levels) -> Array:
        """Where each of a column's labels lies on an axis."""
        if isinstance(column, Array | Coded) and column in self.in_steps:
            sequence, step = self.in_steps[column]
            return getitem(self.positions(sequence, levels), step)
        coded = self.coded(column)
        if (coded, levels) not in self._positions:
            found = locate(coded.categories, levels.labels)[coded.codes.value]
            if (found < 0).any():
                labels = coded.categories[coded.codes.value]
                raise ModelError(
                    f"{name_of(coded)} {first_fault(found < 0, labels)}, which is not among the "
                    f"labels of the axis that it indexes: {describe(levels)}."
                )
            self._positions[coded, levels] = data(found, coded.name, coded.shape)
        return self._positions[coded, levels]

    def per_level(self, column: Any, by: Any) -> Array | Coded:
        values, axis = as_column(column), self.axis(by)
        source = values.codes if isinstance(values, Coded) else values
        groups, labels = self.positions(by, axis.tag).value, axis.tag.labels
        if not source.known or groups.ndim != 1 or source.shape[:1] != groups.shape:
            raise ModelError(
                "per_level needs two columns of data with the same rows, "
                f"not shapes {source.shape} and {groups.shape}."
            )
        first = np.full(axis, -1)
        first[groups[::-1]] = np.arange(len(groups))[::-1]
        if (first < 0).any():
            raise ModelError(
                f"level {listing(labels[first < 0], 3)} has no row to take {name_of(values)} from. "
                "Drop the unused categories."
            )
        picked = source.value[first]
        differs = (picked[groups] != source.value).reshape(len(groups), -1).any(axis=1)
        if differs.any():
            row = int(differs.argmax())
            raise ModelError(
                f"{name_of(values)} varies within level {listing([labels[groups[row]]])} of "
                f"'{axis.tag.name}' (rows {first[groups[row]]} and {row}), so it has no one value "
                "a level. Correct the rows, or use it by row."
            )
        name = source.attrs[0] if source.op is DATA else ""
        result = data(picked, name, spliced(source.shape, 0, axis))
        return replace(values, codes=result) if isinstance(values, Coded) else result

    def getitem(self, x: Any, key: Any) -> Any:
        """Index by label on labelled axes, and by position on the others."""
        x = as_column(x)
        if isinstance(x, Coded):
            return replace(x, codes=self.getitem(x.codes, key))
        items = [
            as_column(item) if is_index(item) else item
            for item in (key if isinstance(key, tuple) else (key,))
        ]
        if not any(map(levels_of, x.shape)) and not any(isinstance(i, Coded) for i in items):
            return getitem(x, key)
        # Stand-ins keep text, and Booleans that are labels, from being read as positions or masks.
        held = {data(0): item for item in items if isinstance(item, Array | Coded)}
        stand_ins = iter(held)
        key = tuple(next(stand_ins) if isinstance(i, Array | Coded) else i for i in items)
        expanded = expanded_key(key, x.ndim)
        x = with_baselines(x, expanded)
        lengths, entries = iter(x.shape), []
        for entry in expanded:
            length = None if entry is None else next(lengths)
            if isinstance(entry, Array) and length is not None:
                entry = self._entry(held[entry], length)
            entries.append(entry)
        return getitem(_unlabelled_where_sliced(x, entries), tuple(entries))

    def _entry(self, index: Array | Coded, length: int) -> Array:
        levels = levels_of(length)
        if levels is None and isinstance(index, Coded):
            raise ModelError(
                f"{name_of(index)} holds labels, but the axis that it indexes has none. "
                f"Size that axis with n=sl.levels(m.{index.name or 'column'})."
            )
        if levels is None:
            return index  # type: ignore[return-value]
        if isinstance(index, Array) and is_literal(index):
            raise ModelError(
                f"{index.attrs[0]} could be a position or a label on an axis of {describe(levels)}."
                f" Write .at(label) for a label, or a slice for positions."
            )
        return self.positions(index, levels)

    def at(self, x: Any, label: Any) -> Any:
        x = as_column(x)
        for axis, levels in enumerate(map(levels_of, x.shape)):
            if levels is not None:
                label = label if isinstance(label, Array | Coded | str | list) else data(label)
                return self.getitem(x, (slice(None),) * axis + (label,))
        raise ModelError(f"at() needs a labelled axis, and shape {x.shape} has none. Use [...].")

    def moved(
        self, function: Callable[..., Array], args: Any, kwargs: Any, start: int, stop: int
    ) -> Coded:
        """A function of columns of labels, `args[start:stop]`, coded among all their labels."""
        is_listed = stop - start == 1 and isinstance(args[start], list | tuple)
        parts = list(map(self.coded, args[start] if is_listed else args[start:stop]))
        if len({_is_text(part.categories) for part in parts}) > 1:
            names = " and ".join(map(name_of, parts))
            raise ModelError(f"{names} mix text with other labels. Convert them to one type.")
        first = parts[0]
        categories, has_own_order = first.categories, all(part.has_own_order for part in parts)
        if not all(np.array_equal(categories, part.categories) for part in parts):
            categories, _ = factorise(np.concatenate([part.categories for part in parts]))
            has_own_order = False
        codes = [data(locate(part.categories, categories))[part.codes] for part in parts]
        result = function(*args[:start], *([codes] if is_listed else codes), *args[stop:], **kwargs)
        return Coded(result, categories, first.name, has_own_order)

    def equal(self, a: Any, b: Any) -> Array:
        a, b = self.coded(a), self.coded(b)
        a, b = (b, a) if not a.shape else (a, b)
        places = locate(b.categories, a.categories)
        _check_comparable(a, b)
        return a.codes == data(places)[b.codes]

    def isin(self, element: Any, test_elements: Any) -> Array:
        column, wanted = self.coded(element), self.coded(test_elements)
        _check_comparable(column, wanted)
        present = wanted.categories[wanted.codes.value.ravel()]
        return data(locate(column.categories, present) >= 0)[column.codes]


def _check_comparable(a: Coded, b: Coded) -> None:
    if len({_is_text(one.categories) for one in (a, b) if len(one.categories)}) > 1:
        raise ModelError(
            f"{name_of(a)} holds {listing(a.categories, 4)}, which can never equal "
            f"{listing(b.categories, 4)}. Compare text with text, and numbers with numbers."
        )


def ranks(a: Coded, b: Coded) -> list[Array]:
    """Numbers that are ordered as these labels are: by time, or in a categorical's own order."""
    check_labels([a.shape, b.shape])
    if order := next((one for one in (a, b) if one.has_own_order), None):
        places = [locate(one.categories, order.categories) for one in (a, b)]
    elif a.categories.dtype.kind == b.categories.dtype.kind == "M":
        both = np.concatenate([a.categories, b.categories])
        places = np.split(factorise(both)[1], [len(a.categories)])
    else:
        places = []
    if not places or any((place < 0).any() for place in places):
        raise ModelError(
            f"{name_of(a)} ({listing(a.categories, 4)}) and {listing(b.categories, 4)} have no "
            "order. Compare a date with a date, or a categorical with one of its categories."
        )
    return [data(place)[one.codes] for place, one in zip(places, (a, b))]


def labels(names: Any) -> Array:
    """`sl.labels`: a size whose labels are given in order."""
    column = Labeller().coded(names)
    if len(column.shape) != 1 or len(np.unique(column.codes.value)) != column.shape[0]:
        raise ModelError("labels needs a list of labels in which none is repeated.")
    return size(Axis(int(column.shape[0]), Listed(column.categories[column.codes.value], "")))


def _as_texts(labels: np.ndarray) -> np.ndarray:
    """1.0 and 1 are one label. Colons are escaped, so that joined labels stay distinct."""
    plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels.tolist()]
    return np.array([str(x).replace("\\", "\\\\").replace(":", "\\:") for x in plain], object)


def with_baselines(x: Array, entries: list[Any]) -> Array:
    """With a zero for the baseline on each axis of contrasts that is indexed by label."""
    for axis, entry in enumerate(entry for entry in entries if entry is not None):
        levels = levels_of(x.shape[axis])
        if isinstance(entry, Array | Coded) and isinstance(levels, Contrasts):
            x = pad(x, axis, range(1, levels.whole), levels.whole)
    return x


def lacks_baseline(family: str, logits: Any) -> bool:
    """Whether these are logits of categories against a baseline, whose own logit is 0."""
    if family not in ("categorical_logit", "multinomial_logit") or not isinstance(logits, Array):
        return False
    return logits.ndim > 0 and isinstance(levels_of(logits.shape[-1]), Contrasts)


def _is_text(labels: np.ndarray) -> bool:
    return any(isinstance(label, str) for label in labels[:1])


def locate(wanted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The position of each wanted label among `labels`, or -1."""
    if wanted is labels or (wanted.dtype == labels.dtype and np.array_equal(wanted, labels)):
        return np.arange(len(wanted))
    if wanted.dtype.kind == labels.dtype.kind in "Mm":  # A day and its midnight are one label.
        finer = np.promote_types(wanted.dtype, labels.dtype)
        wanted, labels = wanted.astype(finer), labels.astype(finer)
    place = {label: position for position, label in enumerate(_keys(labels, wanted))}
    return np.array([place.get(label, -1) for label in _keys(wanted, labels)], int)


def _keys(labels: np.ndarray, others: np.ndarray) -> list[Any]:
    """pandas keeps times as objects where they have a zone; Polars and Arrow give them in UTC."""
    if labels.dtype.kind == "M" and others.dtype.kind == "O":
        return list(labels.astype("M8[us]").tolist())
    if others.dtype.kind == "M" and any(getattr(label, "tzinfo", None) for label in labels[:1]):
        return [label.astimezone(UTC).replace(tzinfo=None) for label in labels]
    return list(labels.tolist())


def _unlabelled_where_sliced(x: Array, entries: list[Any]) -> Array:
    used = [entry for entry in entries if entry is not None]
    is_cut = [isinstance(entry, slice) and not is_whole(entry) for entry in used]
    return reshape(
        x, tuple(int(n) if cut and levels_of(n) else n for n, cut in zip(x.shape, is_cut))
    )


def is_whole(entry: slice) -> bool:
    return entry.start is None and entry.stop is None and entry.step is None


def describe(levels: Levels) -> str:
    source = f"the levels of '{levels.name}'" if levels.name else "levels"
    return f"{source} ({listing(levels.labels, 4)})"


def check_contraction(left: int, right: int) -> None:
    """As `check_labels`, but listed labels may name the columns of a plain matrix, as in X @ b."""
    tags = [levels_of(left), levels_of(right)]
    if not (None in tags and any(isinstance(tag, Listed) for tag in tags)):
        check_labels([(left,), (right,)])


def check_labels(shapes: Sequence[Shape]) -> None:
    """Among shapes that broadcast, a labelled axis meets only its own labels, or length 1."""
    for back in range(1, max(map(len, shapes), default=0) + 1):
        lengths = [shape[-back] for shape in shapes if len(shape) >= back]
        levels = next(filter(None, map(levels_of, lengths)), None)
        for length in lengths if levels else ():
            other = levels_of(length)
            assert levels is not None
            if not (levels.matches(other) if other else length == 1):
                met = describe(other) if other else f"an axis of length {length} without labels"
                column = f"m.{levels.name or 'column'}"
                raise ModelError(
                    f"an axis of {describe(levels)} meets {met}, and labels are never matched by "
                    f"position. For a value a row, index it: a[{column}]. For a value a level, "
                    f"use sl.per_level(x, {column})."
                )
