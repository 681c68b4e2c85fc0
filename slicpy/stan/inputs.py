"""The data block: what the program may read, and the values that go with it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slicpy.arrays import Array
from slicpy.arrays.axes import Levels, levels_of
from slicpy.errors import ModelError, first_fault
from slicpy.stan.code import LARGEST_INT, Code, Index, Kind, listed, number, open_axes
from slicpy.stan.movement import broadcast, expression, stack
from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.symbols import comment, marks
from slicpy.stan.values import Value, Variable, as_real, literal
from slicpy.stan.writer import Writer

MOST_WRITTEN_OUT = 32  # a constant with more elements than this is passed as data
AXIS_LETTERS = "NKLM"


@dataclass(eq=False)
class Entry:
    """A line of the data block, if the program reads it. `values` is None if none are bound.

    Whole numbers are declared as reals unless the program needs them as ints. Where it can use
    either, it writes `either`.
    """

    label: str
    values: np.ndarray | None
    reals: Variable | None
    integers: Variable | None
    either: str | None = None
    bounds: str = ""
    note: str = ""


def bounds_text(lower: object, upper: object) -> str:
    given = {"lower": lower, "upper": upper}
    parts = [f"{side}={bound}" for side, bound in given.items() if bound is not None]
    return f"<{', '.join(parts)}>" if parts else ""


def as_json(values: Any) -> Any:
    """Nested lists, with what is not finite spelt as Stan reads it."""
    array = np.asarray(values)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    words = np.where(np.isnan(array), "NaN", np.where(array > 0, "Inf", "-Inf"))
    return np.where(np.isfinite(array), array.astype(object), words.astype(object)).tolist()


class Inputs:
    def __init__(self, w: Writer) -> None:
        self.w = w
        self.entries: list[Entry] = []
        self.levels: dict[Levels, Whole] = {}
        self.entry_of: dict[Value, Entry] = {}

    def length(self, length: int, hint: str, axis: int = 0, assumed: bool = False) -> Whole:
        """A new size, or that of the levels which label the axis."""
        levels, sizes = levels_of(length), self.w.sizes
        if levels is None:
            letter = AXIS_LETTERS[axis % len(AXIS_LETTERS)]
            return sizes.new(length, letter, f"{letter}_{hint}", assumed=assumed)
        if levels not in self.levels:
            name = f"N_{levels.name or 'levels'}"
            self.levels[levels] = sizes.new(length, name, rank=0, assumed=assumed)
        return self.levels[levels]

    def shape(self, array: Array, hint: str, assumed: bool = False) -> Shape:
        return tuple(self.length(n, hint, axis, assumed) for axis, n in enumerate(array.shape))

    def column(
        self,
        array: Array,
        hint: str,
        shape: Shape | None = None,
        *,
        owner: str | None = None,
        note: str = "",
        assumed: bool = False,
    ) -> Value:
        """Numbers from the data block. If they are `assumed`, the array only stands in for them."""
        w, values = self.w, None if assumed else array.value
        shape = self.shape(array, hint, assumed) if shape is None else shape
        integers = w.variable(hint, shape, int, owner)
        reals = w.variable(f"{hint}_real" if owner else hint, shape, float, owner)
        entry = Entry(hint, values, reals, integers, w.symbols.new(hint), note=note)
        self.entries.append(entry)
        indices: dict[Whole, Value] = {}

        def positions(length: Whole) -> Value:
            if length not in indices:
                indices[length] = self.index(values, hint, shape, length, owner=owner, note=note)
            return indices[length]

        def real_at(index: Index) -> Code:
            if open_axes(index) or array.dtype is float:
                return reals.read(index)
            return replace(integers, name=str(entry.either)).read(index)

        as_reals = replace(reals.value(True, hint), at=real_at)
        value = replace(integers.value(True, hint), reals=as_reals, positions=positions)
        is_whole = values is None or (np.isfinite(values) & (values == np.rint(values))).all()
        if is_whole and array.known and not shape:
            size = w.sizes.atom(integers.name, int(array.value), assumed)
            value = replace(value, size=size, positions=None)
        if array.dtype is float:
            value = as_real(value) if is_whole else as_reals
        else:
            value = replace(value, dtype=array.dtype)
        self.entry_of[value] = entry
        return value

    def index(
        self,
        values: np.ndarray | None,
        hint: str,
        shape: Shape,
        length: Whole,
        *,
        owner: str | None = None,
        note: str = "",
    ) -> Value:
        """Positions on an axis, which gain 1."""
        variable = self.w.variable(f"{hint}_index", shape, int, owner)
        counted = None if values is None else values.astype(int) + 1
        bounds = bounds_text(1, length)
        self.entries.append(Entry(hint, counted, None, variable, bounds=bounds, note=note))
        return variable.value(True, hint)

    def constant(self, array: Array) -> Value:
        """Numbers that are part of the model itself."""
        values, shape = array.value, tuple(map(Whole.of, array.shape))
        if values.size and (values == values.flat[0]).all():
            return broadcast(self.w, literal(values.flat[0].item()), shape)
        if not values.size or (values.size > MOST_WRITTEN_OUT and not self.w.in_function):
            return self.column(array, "constants", shape, note="an array written in the model")
        return self._written_out(values)

    def _written_out(self, values: np.ndarray) -> Value:
        if values.ndim == 2 and values.dtype.kind == "f":
            rows = [listed([number(x) for x in row]).flipped for row in values.tolist()]
            code = Code(f"[{', '.join(map(str, rows))}]", Kind.MATRIX)
            return expression(self.w, code, tuple(map(Whole.of, values.shape)), [], "values")
        if not values.ndim:
            return literal(values.item())
        return stack(self.w, [self._written_out(np.asarray(row)) for row in values], 0)

    def declared(
        self, used: set[str]
    ) -> tuple[list[str], list[str], dict[str, Any], dict[str, str]]:
        """The data block, the conversions that follow it, the values, and the marks to rename."""
        sizes = self.w.sizes
        lines, conversions, values, aliases = [], [], {}, {}
        # Scalars go first, since they may be sizes, and so are looked at last.
        in_order = sorted(self.entries, key=_has_axes)
        for entry in reversed(in_order):
            is_int = entry.integers is not None and entry.integers.name in used
            variable = entry.integers if is_int else entry.reals
            if variable is None or not {variable.name, entry.either} & used:
                continue
            if entry.either:
                aliases[entry.either] = variable.name
            if is_int and entry.reals is not None and entry.reals.name in used:
                conversions += self.w.definition(entry.reals, variable.value(True, ""))
            note = f"  {comment(entry.note)}" if entry.note else ""
            lines.append(sizes.expanded(f"{variable.declaration(entry.bounds)};") + note)
            used = used | marks(lines[-1:])
            if entry.values is not None:
                values[variable.name] = _checked(entry, is_int)
        for mark in reversed([mark for mark in sizes.free if mark in used]):
            lines.append(f"int<lower=0> {mark};")
            if mark not in sizes.assumed:
                values[mark] = sizes.values[mark]
        return lines[::-1], conversions, dict(reversed(values.items())), aliases


def _has_axes(entry: Entry) -> bool:
    return any(variable.shape for variable in (entry.integers, entry.reals) if variable)


def _checked(entry: Entry, is_int: bool) -> Any:
    values = np.asarray(entry.values)
    if not is_int:
        return as_json(values.astype(float))
    if (too_large := np.abs(values.astype(float)) > LARGEST_INT).any():
        raise ModelError(
            f"the value {first_fault(too_large, values)}, but Stan needs an int here, and its ints "
            f"end at {LARGEST_INT:,}. Count in larger units, or use a continuous distribution.",
            entry.label,
        )
    return values.astype(int).tolist()
