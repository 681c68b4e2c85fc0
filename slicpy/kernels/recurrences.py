"""Lowers scans. Unrolled carries stay in registers, and results that nothing reads are dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays.array import Array, variable, variables_in
from slicpy.arrays.movement import full
from slicpy.arrays.scan import Body, scan
from slicpy.kernels import tiles
from slicpy.kernels.terms import (
    NOWHERE,
    Block,
    Buffer,
    Carry,
    Dim,
    Program,
    Recurrence,
    is_foreign,
    within,
)
from slicpy.kernels.tiles import Lowered, Tile, View

if TYPE_CHECKING:
    from slicpy.kernels.lowering import Lowering


def running_sum(lowering: Lowering, node: Array, x: Lowered) -> Lowered:
    (axis, backwards), program = node.attrs, lowering.program
    dims = tiles.layout(node.shape)
    if dims[axis] is None:
        cells = tiles.cells_of(program, x, node.shape, dims)
        if backwards:
            return Tile(np.flip(np.flip(cells, axis).cumsum(axis), axis), dims)
        return Tile(cells.cumsum(axis), dims)

    def step(totals: list[Array], elements: list[Array]) -> tuple[list[Array], list[Array]]:
        return [totals[0] + elements[0]], [totals[0] + elements[0]]

    order = [axis, *(other for other in range(node.ndim) if other != axis)]
    moved = tiles.transposed(x, order)
    sequence = variable("sequence", moved.shape, node.dtype)
    _, sums = scan(step, [full(moved.shape[1:], node.dtype(0))], [sequence], backwards)
    result = lowering.nested({sequence: moved}).lower(sums)[0]
    return tiles.transposed(result, np.argsort(order).tolist())


def recurrence(lowering: Lowering, node: Array, *operands: Lowered) -> dict[int, Lowered]:
    program, (body, backwards) = lowering.program, node.attrs
    starts, sequences, constants = body.split(operands)
    steps, count = sequences[0].shape[0], len(starts)
    if steps == 0:
        return dict(enumerate(starts))
    wanted = sorted({item.attrs[0] for item in lowering.items[node] if item.size})
    recorded = {k: (*body.carries, *body.outputs)[k - count] for k in wanted if k >= count}
    live = _live_carries(body, [k for k in wanted if k < count], list(recorded.values()))

    program.scans += 1
    outer, time = program.block, Dim(steps, -program.scans)
    inner = Block(outer, time, outer.level + 1, outer.bound | {time})
    loop = Recurrence(outer, [], NOWHERE, inner, time, backwards, [], [], [])
    values: dict[Array, Any] = {
        element: tiles.in_memory(program, sequence).step(time)
        for element, sequence in zip(body.elements, sequences)
    }
    for constant, value in zip(body.constants, constants):
        is_looped = isinstance(value, Tile) and any(value.dims)
        values[constant] = tiles.in_memory(program, value) if is_looped else value
    states = {k: _State(program, loop, body.carries[k], starts[k]) for k in live}
    values |= {body.carries[k]: state.inside for k, state in states.items()}
    records = {k: _record(program, steps, one) for k, one in recorded.items()}

    program.block = inner
    roots = [*(body.updates[k] for k in live), *recorded.values()]
    results = lowering.nested(values).lower(roots)
    for state, update in zip(states.values(), results):
        state.finish(update)
    for record, value in zip(records.values(), results[len(live) :]):
        tiles.store(program, record.step(time), value)
        _hand_over(record, loop)
    program.block = outer
    loop.needs += [item for item in within(inner, loop.roots) if is_foreign(item, inner)]
    return {k: state.last for k, state in states.items()} | records


def _live_carries(body: Body, wanted: list[int], recorded: list[Array]) -> list[int]:
    live = set(wanted)
    roots = [*recorded, *(body.updates[k] for k in live)]
    while roots:
        read = set(variables_in(roots))
        more = {k for k, carry in enumerate(body.carries) if carry in read} - live
        live |= more
        roots = [body.updates[k] for k in more]
    return sorted(live)


def _record(program: Program, steps: int, one: Array) -> View:
    """A buffer whose innermost axis is one that a step loops over, if there is any."""
    dims = tiles.layout(one.shape)
    first = None if any(dims) else Dim(steps)
    return tiles.scratch(program, (steps, *one.shape), one.dtype, (first, *dims))


def _hand_over(view: View, loop: Recurrence) -> Buffer:
    """Let the code after the loop see the loop as the writer of a buffer."""
    assert view.buffer is not None
    loop.roots += view.buffer.needs
    view.buffer.needs = [loop]
    return view.buffer


class _State:
    """One carry: as a step sees it, and after the last step."""

    def __init__(self, program: Program, loop: Recurrence, carry: Array, start: Lowered) -> None:
        self.program, self.loop, self.shape = program, loop, carry.shape
        self.dims = tiles.layout(carry.shape)
        self.inside: Any
        self.last: Any
        if any(self.dims):
            self.inside = tiles.scratch(program, carry.shape, carry.dtype)
            self.last = tiles.scratch(program, carry.shape, carry.dtype)
            tiles.store(program, self.inside, start).buffer.level += 1  # type: ignore[union-attr]
            return
        self.starts = tiles.cells_of(program, start, carry.shape, self.dims)
        self.inside, self.last = self._results(carry.dtype), self._results(carry.dtype)
        for inside, last in zip(self.inside.cells.flat, self.last.cells.flat):
            inside.level += 1
            last.needs = [loop]
        loop.needs += self.starts.flat

    def _results(self, dtype: type) -> Tile:
        return Tile(tiles.mapped(lambda _: self.program.result(dtype), self.starts), self.dims)

    def finish(self, update: Lowered) -> None:
        if any(self.dims):
            tiles.store(self.program, self.last, update)
            self.loop.copies.append((_hand_over(self.last, self.loop), self.inside.buffer))
            return
        updates = tiles.cells_of(self.program, update, self.shape, self.dims)
        parts = (self.starts, self.inside.cells, updates, self.last.cells)
        self.loop.carries += map(Carry, *(part.flat for part in parts))
        self.loop.roots += updates.flat
