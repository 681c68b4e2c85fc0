"""Writes the instructions of scalar terms, at a point where some loop positions are fixed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from slicpy.arrays.elementwise import KINDS, Elementwise
from slicpy.kernels.costs import as_scalar
from slicpy.kernels.table import Table
from slicpy.kernels.terms import CONSTANT, KNOWN, Access, Buffer, Dim, Fold, Term, ordered
from slicpy.kernels.tiles import TINY
from slicpy.native.builder import BOOL, INT, Value


class Frame:
    """`floors[level]` is the builder's depth inside that many scans."""

    def __init__(self, table: Table, parent: Frame | None = None) -> None:
        self.table, self.code = table, table.code
        self.values: dict[Term, Value] = {}
        self.positions: dict[Dim, Value] = dict(parent.positions) if parent else {}
        self.floors: list[int] = list(parent.floors) if parent else [0]
        self.cost = 0.0

    def value(self, term: Term) -> Value:
        values = self.values
        if term not in values:
            for found in ordered([term], lambda one: () if one in values else self.arguments(one)):
                if found not in values:
                    values[found] = self.compute(found)
        return values[term]

    def arguments(self, term: Term) -> Sequence[Term]:
        return term.args

    def compute(self, term: Term) -> Value:
        if not isinstance(term.op, Elementwise):
            return self.leaf(term)
        value = term.op.llvm(*[self.values[arg] for arg in term.args])
        if value.depth >= self.floors[-1]:
            self.cost += as_scalar(term.own_cost)
        return value

    def leaf(self, term: Term) -> Value:
        if term.op is CONSTANT:
            return self.code.constant(term.source, KINDS[term.dtype])
        if term.op is KNOWN:
            return self._known(term)
        return self.load(self.pointer(term.source), term.source.buffer)

    def _known(self, term: Term) -> Value:
        if not term.dims:
            number = self.table.number(term.source.item(), stored_kind(term))
            return number.convert(KINDS[term.dtype])
        values = np.ascontiguousarray(term.source, float if term.dtype is float else np.int64)
        pointer = self.moved_along(self.table.constants(values), sorted(term.dims), values)
        return self.code.load(pointer, stored_kind(term)).convert(KINDS[term.dtype])

    def moved_along(self, pointer: Value, dims: Iterable[Dim], array: np.ndarray) -> Value:
        """A pointer into an array of 8-byte elements whose leading axes are `dims`."""
        for dim, stride in zip(dims, array.strides):
            pointer = pointer.offset(self.scaled(self.positions[dim], stride // 8))
        return pointer

    def stride(self, stride: int) -> Value:
        """One that is tiny comes from unrolled axes, which are part of the structure anyway."""
        return self.code.constant(stride, INT) if abs(stride) <= TINY else self.table.number(stride)

    def scaled(self, position: Value, stride: int) -> Value:
        return position if stride == 1 else position * self.stride(stride)

    def pointer(self, access: Access) -> Value:
        pointer, kind = self.table.address(access.buffer, access.offset), KINDS[access.buffer.dtype]
        steps = [self.scaled(self.positions[dim], stride) for dim, stride in access.strides]
        steps += [self.scaled(self.value(index), stride) for index, stride in access.gathers]
        for step in sorted(steps, key=lambda step: step.depth):
            pointer = pointer.offset(step, kind)
        return pointer

    def load(self, pointer: Value, buffer: Buffer, wide: bool = False) -> Value:
        return self.code.load(pointer, KINDS[buffer.dtype], wide, self.floors[buffer.level])

    def update(self, pointer: Value, value: Value, fold: Fold | None) -> None:
        """Store a value, or fold it into what is there."""
        if fold:
            value = fold.merge(self.code.reload(pointer, value.kind, value.wide), value)
        self.code.store(pointer, value)


def stored_kind(term: Term) -> str:
    """Known Booleans are kept as integers, as wide as the floats between which they choose."""
    kind = KINDS[term.dtype]
    return INT if kind == BOOL else kind
