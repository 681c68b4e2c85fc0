"""Turns the array graph into terms and statements, by one rule for each primitive."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from slicpy.arrays import linalg, movement, reductions
from slicpy.arrays.array import LITERAL, VARIABLE, Array, Op
from slicpy.arrays.axes import Shape, spliced
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.gradient import ITEM
from slicpy.arrays.nodes import topological
from slicpy.arrays.scan import SCAN
from slicpy.errors import ModelError
from slicpy.kernels import folds, matrices, recurrences, tiles
from slicpy.kernels.costs import cost_of
from slicpy.kernels.terms import NOWHERE, Program, PythonCall
from slicpy.kernels.tiles import Dims, Lowered, Tile, View, cells_of, layout, mapped

_MOST_UNROLLED_COST = 48.0  # A dear op is looped over many cells, or its code would be too long.
_PLAIN_COST = _MOST_UNROLLED_COST / tiles.MOST_CELLS
_VIEWS = (movement.BROADCAST, movement.RESHAPE, movement.TRANSPOSE)


class Fallback(NamedTuple):
    """A node that NumPy computes, from and into these views. Results go by item number."""

    node: Array
    arguments: list[View]
    results: dict[int, View]


class Lowering:
    """The lowered values of one graph: a kernel's, or the body of a scan in it."""

    def __init__(
        self, program: Program, values: dict[Array, Any], fallbacks: list[Fallback]
    ) -> None:
        self.program, self.values, self.fallbacks = program, values, fallbacks
        self.items: dict[Array, list[Array]] = defaultdict(list)

    def nested(self, values: dict[Array, Any]) -> Lowering:
        return Lowering(self.program, values, self.fallbacks)

    def lower(self, roots: Sequence[Array]) -> list[Any]:
        values = self.values
        order = topological(roots, lambda node: node in values or _is_folded(node))
        for node in order:
            if node.op is ITEM:
                self.items[node.inputs[0]].append(node)
        for node in order:
            if node not in values:
                values[node] = self._lower(node)
        return [values[root] for root in roots]

    def put(self, target: View, node: Array, depth: int = 4) -> None:
        """Store a node. What it joins or reshapes goes straight to its place, without a copy."""
        if depth and node.size and not node.known:
            if node.op is movement.CONCATENATE:
                axis, start = node.attrs[0], 0
                for part in node.inputs:
                    place = _along(axis, range(start, start := start + part.shape[axis]))
                    self.put(target.seen_as(target.array[place]), part, depth - 1)
                return
            if node.op is movement.RESHAPE and target.array.flags.c_contiguous:
                source = node.inputs[0]
                self.put(target.seen_as(target.array.reshape(source.shape)), source, depth - 1)
                return
        tiles.store(self.program, target, self.values[node])

    def _lower(self, node: Array) -> Any:
        if node.op is LITERAL:
            return tiles.scalar(self.program.constant(node.attrs[0]))
        if node.size == 0:
            return View(np.empty(node.shape, node.dtype))
        if _is_folded(node):
            return View(np.asarray(node.value, node.dtype))
        if node.op is VARIABLE:
            raise ModelError(f"'{node.attrs[0]}' has no value here.")
        rule = _elementwise if isinstance(node.op, Elementwise) else RULES.get(node.op, _in_python)
        return rule(self, node, *[self.values[child] for child in node.inputs])


def _is_folded(node: Array) -> bool:
    return node.known and node.op not in _VIEWS


def _elementwise(lowering: Lowering, node: Array, *operands: Lowered) -> Tile:
    program, op = lowering.program, node.op
    assert isinstance(op, Elementwise)
    cost = cost_of(op, *[child.dtype for child in node.inputs])
    dims = layout(node.shape, most_cells=int(_MOST_UNROLLED_COST / max(cost, _PLAIN_COST)))
    columns = [cells_of(program, operand, node.shape, dims) for operand in operands]
    return Tile(mapped(functools.partial(folds.applied, program, op), *columns), dims)


def _broadcast(lowering: Lowering, node: Array, x: Lowered) -> Lowered:
    if isinstance(x, View):
        return x.broadcast(node.shape)
    dims = layout(node.shape)
    return Tile(cells_of(lowering.program, x, node.shape, dims), dims)


def _along(axis: int, positions: range) -> tuple[slice, ...]:
    return (slice(None),) * axis + (movement.as_slice(positions),)


def _window(lowering: Lowering, node: Array, x: Lowered) -> Lowered:
    if isinstance(x, Tile) and x.dims[node.attrs[0]] is None:
        return Tile(x.cells[_along(*node.attrs)], x.dims)
    view = tiles.in_memory(lowering.program, x)
    return view.seen_as(view.array[_along(*node.attrs)])


def _pad(lowering: Lowering, node: Array, x: Lowered) -> Lowered:
    program, dims, (axis, positions, _) = lowering.program, layout(node.shape), node.attrs
    if dims[axis] is None:
        cells = np.full(tiles.cell_shape(node.shape, dims), program.constant(node.dtype(0)))
        cells[_along(axis, positions)] = cells_of(program, x, x.shape, dims)
        return Tile(cells, dims)
    whole = tiles.dense(program, node.shape, node.dtype)  # Its zeros are never overwritten.
    tiles.store(program, whole.seen_as(whole.array[_along(axis, positions)]), x)
    return whole


def _concatenate(lowering: Lowering, node: Array, *parts: Lowered) -> Lowered:
    program, dims, axis = lowering.program, layout(node.shape), node.attrs[0]
    if dims[axis] is None:
        pieces = [cells_of(program, part, part.shape, dims) for part in parts]
        return Tile(np.concatenate(pieces, axis), dims)
    whole = tiles.dense(program, node.shape, node.dtype)
    lowering.put(whole, node)
    return whole


def _indexed(program: Program, view: View, axis: int, index: Lowered, dims: Dims) -> np.ndarray:
    """Accesses to a view whose axis is replaced by those of an index."""
    shape, strides, count = view.shape, view.array.strides, len(index.shape)
    joint = spliced(shape, axis, *index.shape)
    spread = view.seen_as(as_strided(view.array, joint, spliced(strides, axis, *[0] * count)))
    aligned = tiles.reshaped(program, index, index.shape + (1,) * (len(shape) - axis - 1))
    return mapped(
        lambda access, position: access._replace(gathers=((position, strides[axis]),)),
        spread.accesses(dims),
        cells_of(program, aligned, joint, dims),
    )


def _take(lowering: Lowering, node: Array, x: Lowered, index: Lowered) -> Tile:
    program, dims = lowering.program, layout(node.shape)
    accesses = _indexed(program, tiles.in_buffer(program, x), node.attrs[0], index, dims)
    return Tile(mapped(program.load, accesses), dims)


def _scatter_add(lowering: Lowering, node: Array, x: Lowered, index: Lowered) -> View:
    program, dims = lowering.program, layout(x.shape)
    target = tiles.scratch(program, node.shape, node.dtype)
    assert target.buffer is not None
    target.buffer.cleared = True
    accesses = _indexed(program, target, node.attrs[0], index, dims)
    fold = folds.ANY if node.dtype is bool else folds.ADD
    for access, term in zip(accesses.flat, cells_of(program, x, x.shape, dims).flat):
        program.write(access, term, tiles.domain_of(dims), fold)
    return target


def _reduce(lowering: Lowering, node: Array, x: Lowered) -> Lowered:
    largest = {float: folds.LARGEST, int: folds.LARGEST_INTEGER, bool: folds.ANY}[node.dtype]
    fold = folds.ADD if node.op is reductions.SUM else largest
    tile = tiles.tile_of(lowering.program, x)
    return folds.reduced(lowering.program, tile, node.attrs[0], node.dtype, fold)


def _in_python(lowering: Lowering, node: Array, *operands: Lowered) -> Any:
    program = lowering.program
    arguments = [
        value if _is_fixed(value) else tiles.dense_copy(program, value) for value in operands
    ]
    kinds: dict[int, tuple[Shape, type]] = {0: (node.shape, node.dtype)}
    if node.dtype is tuple:
        kinds = {item.attrs[0]: (item.shape, item.dtype) for item in lowering.items[node]}
    results = {number: tiles.dense(program, *kind) for number, kind in kinds.items()}
    needs = [view.buffer for view in arguments if view.buffer]  # type: ignore[union-attr]
    call = PythonCall(program.block, needs, NOWHERE, len(lowering.fallbacks))
    lowering.fallbacks.append(Fallback(node, arguments, results))  # type: ignore[arg-type]
    for view in results.values():
        assert view.buffer is not None
        view.buffer.needs.append(call)
    return results if node.dtype is tuple else results[0]


def _is_fixed(value: Lowered) -> bool:
    return isinstance(value, View) and value.buffer is None and not value.moving


RULES: dict[Op, Callable[..., Any]] = {
    movement.BROADCAST: _broadcast,
    movement.RESHAPE: lambda lowering, node, x: tiles.reshaped(lowering.program, x, node.shape),
    movement.TRANSPOSE: lambda lowering, node, x: tiles.transposed(x, node.attrs[0]),
    movement.WINDOW: _window,
    movement.PAD: _pad,
    movement.CONCATENATE: _concatenate,
    movement.TAKE: _take,
    movement.SCATTER_ADD: _scatter_add,
    reductions.SUM: _reduce,
    reductions.MAX: _reduce,
    reductions.RUNNING_SUM: recurrences.running_sum,
    SCAN: recurrences.recurrence,
    ITEM: lambda lowering, node, results: results[node.attrs[0]],
    linalg.MATMUL: functools.partial(matrices.with_batch_as_columns, matrices.matmul),
    linalg.SOLVE: functools.partial(matrices.with_batch_as_columns, matrices.solve),
    linalg.SOLVE_TRIANGULAR: functools.partial(
        matrices.with_batch_as_columns, matrices.solve_triangular
    ),
    linalg.CHOLESKY: lambda lowering, node, a: matrices.cholesky(lowering.program, a),
    linalg.LOG_ABS_DET: lambda lowering, node, a: matrices.log_abs_det(lowering.program, a),
}
