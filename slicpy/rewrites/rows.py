"""The part of a graph that is computed row by row, and how to compute it for fewer rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slicpy.arrays import Array, data, linalg, movement, reductions, topological
from slicpy.arrays.elementwise import Elementwise
from slicpy.model.columns import factorise

_ALONG_AN_AXIS = (movement.WINDOW, movement.PAD, movement.CONCATENATE, reductions.RUNNING_SUM)
_CHEAP = {"add", "subtract", "multiply", "negative", "square", "where", "reshape", "window"}


@dataclass(frozen=True)
class Cone:
    """Nodes whose row `i` depends only on row `i` of the `columns`, and on all of the `shared`.

    `by_row` says, for each such node in order, which of its inputs go by row.
    """

    by_row: dict[Array, list[bool]]
    columns: list[Array]
    shared: list[Array]

    @property
    def cost(self) -> float:
        """The work for one row, in simple arithmetic operations."""
        return sum(map(_cost, self.by_row))

    def on_rows(self, roots: Sequence[Array], rows: np.ndarray) -> list[Array]:
        new = {column: data(column.value[rows]) for column in self.columns}
        for node, by_row in self.by_row.items():
            inputs = [new[x] if is_row else x for x, is_row in zip(node.inputs, by_row)]
            if node.op in (movement.RESHAPE, movement.BROADCAST):
                new[node] = node.op.build(inputs[0], (len(rows), *node.shape[1:]))
            else:
                new[node] = node.with_inputs(inputs)
        return [new[root] for root in roots]


def _cost(node: Array) -> float:
    width = math.prod(node.shape[1:])
    if node.op is linalg.MATMUL:
        return width * node.inputs[0].shape[-1]
    return width * (1 if node.op.name in _CHEAP else 5 if node.op is movement.TAKE else 12)


def _inputs_by_row(node: Array) -> list[bool] | None:
    """Which inputs have the node's first axis as their own; None if rows are mixed."""
    op, rows = node.op, node.shape[:1]
    aligned = [x.ndim == node.ndim and x.shape[:1] == rows for x in node.inputs]
    if isinstance(op, Elementwise) or op is movement.BROADCAST:
        return aligned
    if op is movement.TAKE:
        index = node.inputs[1]
        if node.attrs[0]:
            return [True, False]
        return [False, True] if index.known and index.ndim else None
    if op is linalg.MATMUL:
        return [aligned[0], aligned[1] and node.ndim > 2]
    keeps_rows = (
        (op is movement.RESHAPE and node.inputs[0].shape[:1] == rows)
        or (op is movement.TRANSPOSE and node.attrs[0][0] == 0)
        or (op in _ALONG_AN_AXIS and node.attrs[0] != 0)
        or (op in (reductions.SUM, reductions.MAX) and 0 not in node.attrs[0])
    )
    return [True] * len(node.inputs) if keeps_rows else None


def cone_of(roots: Sequence[Array]) -> Cone | None:
    """None if rows are mixed, or have parameters of their own."""
    by_row: dict[Array, list[bool]] = {}
    columns: dict[Array, None] = {}
    shared: dict[Array, None] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node.known:
            columns[node] = None
        elif node not in by_row:
            flags = _inputs_by_row(node)
            if flags is None:
                return None
            by_row[node] = flags
            for child, is_row in zip(node.inputs, flags):
                if is_row:
                    stack.append(child)
                elif not child.known:
                    shared[child] = None
    order = topological(roots, lambda node: node not in by_row)
    return Cone({n: by_row[n] for n in order if n in by_row}, list(columns), list(shared))


@dataclass(frozen=True)
class Cells:
    """Rows that are alike. `of[i]` is the cell of `rows[i]`, and `first` has a row of each cell."""

    rows: np.ndarray
    of: np.ndarray
    first: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of, values[self.rows], len(self.first))


def cells_of(columns: Sequence[Array], rows: np.ndarray) -> Cells:
    """The cells among these rows; each row is its own if few rows repeat."""
    flat = [column.value.reshape(column.shape[0], -1) for column in columns]
    if len(rows) and _repeats_in_sample(flat, rows):
        codes, count = np.zeros(len(rows), np.int64), 1
        for values in (one for matrix in flat for one in matrix.T):
            distinct, own = factorise(values[rows])
            kept, codes = factorise(codes * len(distinct) + own)
            if (count := len(kept)) == len(rows):
                break
        first = np.empty(count, np.int64)
        first[codes] = rows
        return Cells(rows, codes, first)
    return Cells(rows, np.arange(len(rows)), rows)


def _repeats_in_sample(columns: Sequence[np.ndarray], rows: np.ndarray) -> bool:
    """If every row had a twin, a sample of this size would hold about 18 pairs."""
    size = min(len(rows), 6 * math.isqrt(len(rows)))
    sample = np.random.default_rng(0).choice(rows, size, replace=False)
    table = np.column_stack([np.zeros(size), *(column[sample] for column in columns)])
    return len({row.tobytes() for row in table}) < size
