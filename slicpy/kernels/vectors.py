"""Writes the instructions of terms and stores for one vector of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from slicpy.arrays.elementwise import KINDS, Elementwise
from slicpy.kernels import costs
from slicpy.kernels.frames import Frame, stored_kind
from slicpy.kernels.schedule import Nest
from slicpy.kernels.terms import KNOWN, Access, Term, Write
from slicpy.native.builder import BOOL, BYTE, INT, Value


class Slot(NamedTuple):
    """One of several vectors that lie side by side."""

    first: Value
    number: int

    def pointer(self, lane: int = 0) -> Value:
        return self.first.offset(self.number * self.first.code.lanes + lane)


class VectorFrame(Frame):
    """Only the first `busy_count` lanes hold rows.

    `columns` points to the known terms and `saved` to those of earlier phases. Where rows are
    rearranged, `row_numbers` is the known term that says which row is in each lane.
    """

    def __init__(self, parent: Frame, nest: Nest, row_numbers: Term | None) -> None:
        super().__init__(parent.table, parent)
        self.parent, self.nest, self.inner, self.row_numbers = parent, nest, nest.inner, row_numbers
        self.columns: dict[Term, Slot] = {}
        self.saved: dict[Term, Slot] = {}
        self.busy_count = self.code.constant(self.code.lanes, INT)

    @property
    def busy(self) -> Value:
        return self.code.lane_numbers() < self.busy_count

    def arguments(self, term: Term) -> Sequence[Term]:
        if not term.dims & self.nest.domain or term in self.nest.reloaded or term in self.saved:
            return ()
        return term.args if isinstance(term.op, Elementwise) else ()

    def compute(self, term: Term) -> Value:
        if not term.dims & self.nest.domain:
            return self.parent.value(term)
        code, kind = self.code, KINDS[term.dtype]
        term = self.nest.reloaded.get(term, term)
        if term in self.saved:
            return code.reload(self.saved[term].pointer(), kind, wide=True)
        if isinstance(term.op, Elementwise):
            value = term.op.llvm(*[self.values[arg] for arg in term.args])
        elif self.inner not in term.dims:
            return self.leaf(term)
        elif term.op is KNOWN:
            value = code.load(self.columns[term].pointer(), stored_kind(term), wide=True).convert(
                kind
            )
        elif self._is_contiguous(term.source):
            value = self.load(self.pointer(term.source), term.source.buffer, wide=True)
        else:
            pointers = self._lane_pointers(term.source)
            value = code.vector([self.load(one, term.source.buffer) for one in pointers])
        if value.depth == code.depth:
            self.cost += term.own_cost
        return value

    def _is_contiguous(self, access: Access) -> bool:
        is_indexed = any(self.inner in index.dims for index in access.indices)
        return not (is_indexed or self.row_numbers) and dict(access.strides).get(self.inner) == 1

    def _lane_pointers(self, access: Access, writing: bool = False) -> list[Value]:
        """Idle lanes may read past the end of an axis, but write only where a busy one does."""
        stride, kind = dict(access.strides).get(self.inner), KINDS[access.buffer.dtype]
        gathers = [gather for gather in access.gathers if self.inner in gather[0].dims]
        shared = access._replace(gathers=tuple(g for g in access.gathers if g not in gathers))
        if stride and self.row_numbers:
            gathers.append((self.row_numbers, stride))
            shared = shared._replace(strides=tuple(s for s in access.strides if s[0] != self.inner))
        pointers = [self.pointer(shared)] * self.code.lanes
        if stride and not self.row_numbers:
            self.table.margin = max(self.table.margin, 8 * self.code.lanes * abs(stride))
            step = self.stride(stride)
            for lane in range(1, self.code.lanes):
                place = (self.busy_count > lane).select(step * lane, 0) if writing else step * lane
                pointers[lane] = pointers[0].offset(place, kind)
        for index, stride in gathers:
            lanes = self._index_lanes(index)
            if stride != 1:
                step = self.stride(stride)
                lanes = [lane * step for lane in lanes]
            pointers = [pointer.offset(lane, kind) for pointer, lane in zip(pointers, lanes)]
        return pointers

    def _index_lanes(self, index: Term) -> list[Value]:
        lanes = range(self.code.lanes)
        if index.op is KNOWN:
            return [self.code.load(self.columns[index].pointer(lane), INT) for lane in lanes]
        value = self.value(index)
        if not self.row_numbers:  # Idle lanes hold anything.
            value = self.busy.select(value, 0)
        return [value.lane(lane) for lane in lanes]

    def store(self, write: Write, value: Value) -> None:
        target, code = write.target, self.code
        assert isinstance(target, Access)
        if not self._is_contiguous(target):
            self.cost += costs.SCATTER
            self.scatter(write, value)
        elif target.buffer.padded:
            self.update(self.pointer(target), value, write.fold)
        else:
            pointer = self.pointer(target)
            value = value.convert(BYTE) if value.kind == BOOL else value
            old = code.reload(pointer, value.kind, wide=True)
            new = write.fold.merge(old, value) if write.fold else value
            code.store(pointer, self.busy.select(new, old))

    def scatter(self, write: Write, value: Value) -> None:
        assert isinstance(write.target, Access)
        if write.fold:
            value = self.busy.select(value, write.fold.neutral)
        pointers = self._lane_pointers(write.target, writing=True)
        for lane in reversed(range(self.code.lanes)):  # Lane 0 is busy, and has the last word.
            self.update(pointers[lane], value.lane(lane), write.fold)
