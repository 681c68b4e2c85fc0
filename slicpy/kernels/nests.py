"""Writes one nest of loops: outer axes, strips, phases, stretches, and vectors innermost."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from slicpy.arrays.elementwise import KINDS
from slicpy.kernels import costs, phases, rows
from slicpy.kernels.frames import Frame
from slicpy.kernels.schedule import Nest, size_of
from slicpy.kernels.table import aligned_zeros
from slicpy.kernels.terms import KNOWN, Buffer, Dim, Domain, Fold, Term, Write
from slicpy.kernels.vectors import Slot, VectorFrame
from slicpy.native.builder import INT, Loop, Value

_NUMBERS_A_STRIP = 2048  # so that phases find a strip's data in the nearest cache
Parts = dict[Write, Value]


class NestWriter:
    """A write is made by row, or is folded in a register and made by stretch or by loop."""

    def __init__(self, parent: Frame, nest: Nest) -> None:
        self.parent, self.nest, self.inner = parent, nest, nest.inner
        self.code, self.table, lanes = parent.code, parent.table, parent.code.lanes
        self.terms = nest.terms()
        keys, groups = rows.choose_keys(nest, self.terms)
        self.group_count = groups.max() + 1 if keys else 0
        self.phases = phases.split(nest, self.terms, keys, most_sums=3 * lanes - 2)
        self.saved = [term for phase in self.phases for term in phase.saved]
        self.folded = {write for write in nest.writes if not self._moves(write, beyond=keys)}
        self.by_loop = {write for write in self.folded if not self._moves(write, beyond=[])}
        self.length = self.inner.length if nest.rows is None else len(nest.rows)

        known = [t for t in self.terms if t.op is KNOWN and self.inner in t.dims and t not in keys]
        vectors = rows.LONGEST_STRIP // 2
        if self.saved:
            fitting = _NUMBERS_A_STRIP // (lanes * (len(known) + len(self.saved)))
            vectors = min(vectors, max(fitting, 16))
        self.strip_buffer = Buffer(2 * vectors * lanes * len(self.saved), float)
        self.rows, row_numbers = rows.arranged(nest, keys, groups, lanes, vectors), None
        if self.rows.order is not None:
            program = nest.writes[0].term.program
            row_numbers = program.known(np.arange(self.inner.length), [self.inner])
            if any(self.inner in dict(one.strides) for one in nest.accesses(self.terms)):
                known.append(row_numbers)
        self.frame = VectorFrame(parent, nest, row_numbers)
        self.packs = _packs(known, self.inner, self.rows, lanes)

    def _moves(self, write: Write, beyond: list[Term]) -> bool:
        """Whether the target changes along the inner axis, but for these indices."""
        target = write.target
        if isinstance(target, Term):
            return False
        is_indexed = any(self.inner in i.dims and i not in beyond for i in target.indices)
        return write.fold is None or is_indexed or self.inner in dict(target.strides)

    def __str__(self) -> str:
        lengths = " x ".join(map(str, [*(dim.length for dim in self.nest.outer), self.length]))
        grouping = f", in {self.group_count} groups" if self.rows.keys else ""
        split = f" in {len(self.phases)} phases" if len(self.phases) > 1 else ""
        sinks = ", ".join(map(str, self.nest.writes))
        return f"loop over {lengths}{grouping}: {len(self.terms)} terms{split} -> {sinks}"

    def write(self) -> None:
        for write, result in self._outer_loops(self.nest.outer).items():
            assert isinstance(write.target, Term)
            earlier = self.parent.values.get(write.target)  # from the other rows
            merged = result if earlier is None else _fold(write).merge(earlier, result)
            self.parent.values[write.target] = merged
        repeats = size_of(self.nest.domain) // self.inner.length
        loops = len(self.phases) * len(self.rows.strips) + len(self.rows.stretches)
        self.parent.cost += repeats * (loops * costs.LOOP + self.frame.cost * self.length)

    def _outer_loops(self, dims: Sequence[Dim]) -> Parts:
        if not dims:
            is_plain = not self.folded and self.rows.order is None and len(self.phases) == 1
            return self._plain_loop() if is_plain else self._strips()
        with self.code.loop(self.table.number(dims[0].length)) as loop:
            self.frame.positions[dims[0]] = loop.index
            parts = self._outer_loops(dims[1:])
            totals = {write: self._carry_on(loop, write, part) for write, part in parts.items()}
        return self._after(totals)

    def _after(self, parts: Parts) -> Parts:
        return {write: self.code.after(part) for write, part in parts.items()}

    def _carry_on(self, loop: Loop, write: Write, part: Value) -> Value:
        neutral = self.code.constant(_fold(write).neutral, part.kind)
        running = loop.carry(neutral.widen() if part.wide else neutral)
        total = _fold(write).merge(running, part)
        loop.update(running, total)
        return total

    def _plain_loop(self) -> Parts:
        """Without sums, strips gain nothing."""
        length = self.table.number(self.inner.length)
        with self.code.loop(length, self.code.lanes) as loop:
            self.frame.busy_count = length - loop.index
            self._body(self.phases[0], loop, {})
        return {}

    def _strips(self) -> Parts:
        code, frame, strips = self.code, self.frame, self.rows.strips
        first, totals = self.table.constants(strips), {}
        with code.loop(self.table.number(strips.size), strips.shape[1]) as loop:
            record = first.offset(loop.index)
            self.strip_start, end, frame.busy_count = (_field(record, k) for k in range(3))
            for phase in self.phases:
                if self.rows.keys and phase.is_keyed:
                    parts = self._stretches(phase, _field(record, 3), _field(record, 4))
                else:
                    parts = self._vectors(phase, self.strip_start, end, {})
                for write, part in parts.items():
                    part = frame.busy.select(_fold(write).finish(part), _fold(write).neutral)
                    totals[write] = self._carry_on(loop, write, part)
        results = {}
        for write, total in self._after(totals).items():
            result = _across_lanes(_fold(write), total)
            if isinstance(write.target, Term):
                results[write] = result
            else:
                frame.update(frame.pointer(write.target), result, write.fold)
        return results

    def _stretches(self, phase: phases.Phase, start: Value, end: Value) -> Parts:
        code, stretches = self.code, self.rows.stretches
        with code.loop(end, stretches.shape[1], start) as loop:
            record = self.table.constants(stretches).offset(loop.index)
            for number, key in enumerate(self.rows.keys):
                self.frame.columns[key] = Slot(record.offset(2), number)
            running = {w: loop.carry(self._start(w)) for w in phase.writes if w in self.by_loop}
            parts = self._vectors(phase, _field(record, 0), _field(record, 1), running)
            for write, part in parts.items():
                if write in running:
                    loop.update(running[write], part)
                else:
                    self.frame.scatter(write, part)
        return self._after({write: parts[write] for write in running})

    def _start(self, write: Write) -> Value:
        return self.code.constant(_fold(write).start, KINDS[write.term.dtype]).widen()

    def _vectors(self, phase: phases.Phase, start: Value, end: Value, so_far: Parts) -> Parts:
        with self.code.loop(end, self.code.lanes, start) as loop:
            parts = self._body(phase, loop, so_far)
        return self._after(parts)

    def _body(self, phase: phases.Phase, loop: Loop, so_far: Parts) -> Parts:
        """One vector of one phase. Gives what each fold has gathered up to here."""
        frame, parts = self.frame, {}
        frame.values, frame.positions[self.inner] = {}, loop.index
        for members, pack in self.packs:
            pointer = self.table.constants(pack)
            pointer = frame.moved_along(pointer, sorted(members[0].dims - {self.inner}), pack)
            pointer = pointer.offset(loop.index * len(members))
            frame.columns |= {term: Slot(pointer, k) for k, term in enumerate(members)}
        if self.saved:
            count = len(self.saved)
            pointer = self.table.address(self.strip_buffer).offset(self.strip_start * -count)
            pointer = pointer.offset(loop.index * count)
            places = {term: Slot(pointer, k) for k, term in enumerate(self.saved)}
            frame.saved = {term: places[term] for term in frame.saved}
            for term in phase.saved:
                self.code.store(places[term].pointer(), frame.value(term).widen())
            frame.saved |= {term: places[term] for term in phase.saved}
        for write in phase.writes:
            value = frame.value(write.term).widen()
            if write in self.folded:
                running = loop.carry(so_far.get(write) or self._start(write))
                parts[write] = _fold(write).step(running, value)
                loop.update(running, parts[write])
            else:
                frame.store(write, value)
        frame.cost += costs.SIMPLE * (len(phase.writes) + len(phase.saved))
        return parts


def _fold(write: Write) -> Fold:
    assert write.fold is not None
    return write.fold


def _field(record: Value, number: int) -> Value:
    return record.code.load(record.offset(number), INT)


def _across_lanes(fold: Fold, vector: Value) -> Value:
    width = vector.code.lanes
    while width > 1:
        width //= 2
        vector = fold.merge(vector, vector.shuffle(range(width, 2 * width)))
    return vector.lane(0)


def _packs(
    known: list[Term], inner: Dim, plan: rows.Rows, lanes: int
) -> list[tuple[list[Term], np.ndarray]]:
    """Known terms over the same axes, interleaved so that a loop reads one stream in order.

    A pack's axes are the other dims, the vector, the term and the lane. Idle lanes repeat a row.
    """
    by_dims: dict[Domain, list[Term]] = defaultdict(list)
    for term in known:
        by_dims[term.dims].append(term)
    order = plan.order
    if order is None and known:
        order = np.minimum(np.arange(plan.strips[-1, 1]), inner.length - 1)
    packs = []
    for domain, members in by_dims.items():
        dims = sorted(domain)
        others = [dim.length for dim in dims if dim != inner]
        shape = (*others, plan.strips[-1, 1] // lanes, len(members), lanes)
        pack = aligned_zeros(math.prod(shape), np.int64).reshape(shape)
        for number, term in enumerate(members):
            column = np.moveaxis(term.source, dims.index(inner), -1)[..., order]
            typed = pack.view(float) if term.dtype is float else pack
            typed[..., number, :] = column.reshape(*others, -1, lanes)
        packs.append((members, pack))
    return packs
