"""Writes the instructions of one nest of loops, whose innermost runs in vectors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from slicpy.arrays.elementwise import KINDS, Elementwise
from slicpy.kernels import costs, rows
from slicpy.kernels.frames import Frame, stored_kind
from slicpy.kernels.schedule import Nest, size_of
from slicpy.kernels.table import aligned_zeros
from slicpy.kernels.terms import KNOWN, Access, Dim, Domain, Term, Write, in_whole_vectors
from slicpy.native.builder import BOOL, BYTE, INT, LANES, Loop, Value


class NestWriter(Frame):
    """Each write is made by row, or is folded in a register and made by stretch or by loop."""

    def __init__(self, parent: Frame, nest: Nest, plan: rows.Rows) -> None:
        super().__init__(parent.table, parent)
        self.parent, self.nest, self.rows, self.inner = parent, nest, plan, nest.inner
        self.by_row = [write for write in nest.writes if self._moves(write, beyond=plan.keys)]
        self.folded = [write for write in nest.writes if not self._moves(write, beyond=plan.keys)]
        self.by_loop = [write for write in self.folded if not self._moves(write, beyond=[])]
        self.results = [write for write in nest.writes if isinstance(write.target, Term)]
        self.row_numbers: Term | None = None
        self.columns: dict[Term, Value] = {}  # where each known term lies, at this position

    def _moves(self, write: Write, beyond: list[Term]) -> bool:
        """Whether the target changes along the inner axis, but for these indices."""
        target = write.target
        if isinstance(target, Term):
            return False
        is_indexed = any(self.inner in i.dims and i not in beyond for i in target.indices)
        return write.fold is None or is_indexed or self.inner in dict(target.strides)

    def write(self) -> None:
        results = self._outer_loops(self.nest.outer)
        for write, result in zip(self.results, results):
            self.parent.values[write.target] = result  # type: ignore[index]
        repeats = size_of(self.nest.domain) // self.inner.length
        positions = int(self.rows.stretches[:, 1].sum())
        self.parent.cost += repeats * (costs.LOOP + self.cost * positions)

    def _outer_loops(self, dims: Sequence[Dim]) -> list[Value]:
        if not dims:
            return self._stretches()
        with self.code.loop(self.table.number(dims[0].length)) as loop:
            self.positions[dims[0]] = loop.index
            parts = self._outer_loops(dims[1:])
            totals = [self._carry_on(loop, write, part) for write, part in zip(self.results, parts)]
        return [self.code.after(total) for total in totals]

    def _carry_on(self, loop: Loop, write: Write, part: Value) -> Value:
        assert write.fold is not None
        neutral = self.code.constant(write.fold.neutral, part.kind)
        running = loop.carry(neutral.widen() if part.wide else neutral)
        total = write.fold.merge(running, part)
        loop.update(running, total)
        return total

    def _stretches(self) -> list[Value]:
        code, records = self.code, self._records()
        first = self.table.constants(records)
        with code.loop(self.table.number(records.size), records.shape[1]) as loop:
            record = first.offset(loop.index)
            start, length = code.load(record, INT), code.load(record.offset(1), INT)
            self.busy_count = code.load(record.offset(2), INT)
            self.busy = code.lane_numbers() < self.busy_count
            for number, key in enumerate(self.rows.keys):
                self.columns[key] = record.offset(3 + number * LANES)
            totals = []
            for write, part in zip(self.folded, self._vectors(start, length)):
                assert write.fold is not None
                part = self.busy.select(write.fold.finish(part), write.fold.neutral)
                if write in self.by_loop:
                    totals.append(self._carry_on(loop, write, part))
                else:
                    self._scatter(write, part)
        results = []
        for write, total in zip(self.by_loop, totals):
            result = _across_lanes(write, code.after(total))
            if isinstance(write.target, Term):
                results.append(result)
            else:
                self.update(self.pointer(write.target), result, write.fold)
        return results

    def _records(self) -> np.ndarray:
        """Each stretch, followed by the values of the keys in its lanes."""
        stretches, order = self.rows.stretches, self.rows.order
        if order is None:
            return stretches
        firsts = order[stretches[:, :1] + np.arange(LANES)]
        return np.hstack([stretches, *(key.source[firsts] for key in self.rows.keys)])

    def _vectors(self, start: Value, length: Value) -> list[Value]:
        """The innermost loop. Gives what each fold has gathered along it."""
        code, parts = self.code, {}
        with code.loop(start + length, LANES, start) as loop:
            self.positions[self.inner] = loop.index
            self._lay_out_known(loop.index)
            for write in self.nest.writes:
                value = self.value(write.term).widen()
                if write.fold and write in self.folded:
                    running = loop.carry(code.constant(write.fold.start, value.kind).widen())
                    parts[write] = write.fold.step(running, value)
                    loop.update(running, parts[write])
                else:
                    self._store(write, value)
                self.cost += costs.SIMPLE
        return [code.after(parts[write]) for write in self.folded]

    def _lay_out_known(self, position: Value) -> None:
        """Interleave the data by vector, so that the loop reads one stream in order."""
        terms, order = self.nest.terms(), self.rows.order
        packs: dict[Domain, list[Term]] = defaultdict(list)
        for term in terms:
            if term.op is KNOWN and self.inner in term.dims and term not in self.columns:
                packs[term.dims].append(term)
        accesses = self.nest.accesses(terms)
        if order is not None and any(self.inner in dict(one.strides) for one in accesses):
            program = self.nest.writes[0].term.program
            self.row_numbers = program.known(np.arange(self.inner.length), [self.inner])
            packs[self.row_numbers.dims].append(self.row_numbers)
        for dims, members in packs.items():
            pack = _interleaved(members, self.inner, order)
            pointer = self.table.constants(pack)
            pointer = self.moved_along(pointer, sorted(dims - {self.inner}), pack)
            pointer = pointer.offset(position * len(members))
            self.columns |= {term: pointer.offset(k * LANES) for k, term in enumerate(members)}

    def arguments(self, term: Term) -> Sequence[Term]:
        if not term.dims & self.nest.domain or term in self.nest.reloaded:
            return ()
        return term.args if isinstance(term.op, Elementwise) else ()

    def compute(self, term: Term) -> Value:
        if not term.dims & self.nest.domain:
            return self.parent.value(term)
        term = self.nest.reloaded.get(term, term)
        if isinstance(term.op, Elementwise):
            value = term.op.llvm(*[self.values[arg] for arg in term.args])
        elif self.inner not in term.dims:
            cost, value = self.cost, super().compute(term)
            self.cost = cost
        elif term.op is KNOWN:
            value = self.code.load(self.columns[term], stored_kind(term), wide=True)
            value = value.convert(KINDS[term.dtype])
        elif self._is_contiguous(term.source):
            return self.load(self.pointer(term.source), term.source.buffer, wide=True)
        else:
            pointers = self._lane_pointers(term.source)
            value = self.code.vector([self.load(one, term.source.buffer) for one in pointers])
        if value.depth == self.code.depth:
            self.cost += costs.cost_of(term.op)
        return value

    def _is_contiguous(self, access: Access) -> bool:
        is_indexed = any(self.inner in index.dims for index in access.indices)
        is_in_order = self.rows.order is None
        return is_in_order and not is_indexed and dict(access.strides).get(self.inner) == 1

    def _lane_pointers(self, access: Access, writing: bool = False) -> list[Value]:
        """Idle lanes may read past the end of an axis, but write only where a busy one does."""
        stride, kind = dict(access.strides).get(self.inner), KINDS[access.buffer.dtype]
        gathers = [gather for gather in access.gathers if self.inner in gather[0].dims]
        shared = access._replace(gathers=tuple(g for g in access.gathers if g not in gathers))
        if stride and self.row_numbers:
            gathers.append((self.row_numbers, stride))
            shared = shared._replace(strides=tuple(s for s in access.strides if s[0] != self.inner))
        pointers = [self.pointer(shared)] * LANES
        if stride and not self.row_numbers and writing:
            step = self.stride(stride)
            for lane in range(1, LANES):
                place = (self.busy_count > lane).select(step * lane, 0)
                pointers[lane] = pointers[0].offset(place, kind)
        elif stride and not self.row_numbers:
            self.table.margin = max(self.table.margin, 8 * LANES * abs(stride))
            step = self.stride(stride)
            for lane in range(1, LANES):
                pointers[lane] = pointers[lane - 1].offset(step, kind)
        for index, stride in gathers:
            lanes = self._index_lanes(index)
            if stride != 1:
                step = self.stride(stride)
                lanes = [lane * step for lane in lanes]
            pointers = [pointer.offset(lane, kind) for pointer, lane in zip(pointers, lanes)]
        return pointers

    def _index_lanes(self, index: Term) -> list[Value]:
        if index.op is KNOWN:
            return [self.code.load(self.columns[index].offset(lane), INT) for lane in range(LANES)]
        value = self.value(index)
        if self.rows.order is None:  # Idle lanes hold anything.
            value = self.busy.select(value, 0)
        return [value.lane(lane) for lane in range(LANES)]

    def _store(self, write: Write, value: Value) -> None:
        target, code = write.target, self.code
        assert isinstance(target, Access)
        if not self._is_contiguous(target):
            self.cost += costs.SCATTER
            self._scatter(
                write, self.busy.select(value, write.fold.neutral) if write.fold else value
            )
        elif target.buffer.padded:
            self.update(self.pointer(target), value, write.fold)
        else:
            pointer = self.pointer(target)
            value = value.convert(BYTE) if value.kind == BOOL else value
            old = code.reload(pointer, value.kind, wide=True)
            new = write.fold.merge(old, value) if write.fold else value
            code.store(pointer, self.busy.select(new, old))

    def _scatter(self, write: Write, value: Value) -> None:
        """Idle lanes must hold the fold's identity. Lane 0, which is busy, has the last word."""
        assert isinstance(write.target, Access)
        pointers = self._lane_pointers(write.target, writing=True)
        for lane in reversed(range(LANES)):
            self.update(pointers[lane], value.lane(lane), write.fold)


def _across_lanes(write: Write, vector: Value) -> Value:
    assert write.fold is not None
    width = LANES
    while width > 1:
        width //= 2
        vector = write.fold.merge(vector, vector.shuffle(range(width, 2 * width)))
    return vector.lane(0)


def _interleaved(members: list[Term], inner: Dim, order: np.ndarray | None) -> np.ndarray:
    """Known terms as one array by other axes, vector, term and lane. Idle lanes repeat a row."""
    dims, length = sorted(members[0].dims), inner.length
    others = [dim.length for dim in dims if dim != inner]
    if order is None:
        order = np.minimum(np.arange(in_whole_vectors(length)), length - 1)
    shape = (*others, len(order) // LANES, len(members), LANES)
    pack = aligned_zeros(int(np.prod(shape)), np.int64).reshape(shape)
    for number, term in enumerate(members):
        column = np.moveaxis(term.source, dims.index(inner), -1)[..., order]
        typed = pack.view(float) if term.dtype is float else pack
        typed[..., number, :] = column.reshape(*others, -1, LANES)
    return pack
