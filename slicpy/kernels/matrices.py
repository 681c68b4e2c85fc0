"""Lowers linear algebra: unrolled for tiny matrices, loops for thin ones, and else LAPACK."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import Array
from slicpy.arrays.axes import Shape
from slicpy.kernels import elimination, folds, tiles
from slicpy.kernels.terms import Call, Dim, Program, Term
from slicpy.kernels.tiles import (
    NARROW,
    TALL,
    TINY,
    Dims,
    Lowered,
    Tile,
    View,
    cells_of,
    layout,
    mapped,
)
from slicpy.native.symbols import scipy_symbol

if TYPE_CHECKING:
    from slicpy.kernels.lowering import Lowering

FEW_COLUMNS = 32  # A product with this many columns or fewer joins the loop over its rows.
_SMALL_MATRIX = 2500  # elements; up to here, loops multiply it by a vector as fast as BLAS
_NANOSECONDS_A_CALL, _NANOSECONDS_A_PRODUCT = 60.0, 0.1


def with_batch_as_columns(
    rule: Callable[..., Lowered], lowering: Lowering, node: Array, a: Lowered, b: Lowered
) -> Lowered:
    """Where one large matrix meets a batch, a single call serves all of the batch."""
    program, batch = lowering.program, node.shape[:-2]
    is_shared = math.prod(a.shape[:-2]) == 1 < math.prod(batch)
    if not is_shared or _is_unrolled((*batch, max(a.shape[-2:]), 1)) or not a.shape[-1]:
        return rule(program, node.shape, a, b, *node.attrs)
    rows, columns = node.shape[-2:]
    b = _swapped(tiles.reshaped(program, b, batch + b.shape[-2:]))
    b = _swapped(tiles.reshaped(program, b, (math.prod(batch) * columns, b.shape[-1])))
    a = tiles.reshaped(program, a, a.shape[-2:])
    result = _swapped(rule(program, (rows, b.shape[-1]), a, b, *node.attrs))
    return _swapped(tiles.reshaped(program, result, (*batch, columns, rows)))


def _swapped(value: Lowered) -> Lowered:
    rank = len(value.shape)
    return tiles.transposed(value, [*range(rank - 2), rank - 1, rank - 2])


def matmul(program: Program, shape: Shape, a: Lowered, b: Lowered) -> Lowered:
    rank, (rows, columns), inner = len(shape), shape[-2:], a.shape[-1]
    shortest, middle, longest = sorted((rows, inner, columns))
    is_thin = longest > TALL and (shortest * middle <= FEW_COLUMNS or middle <= NARROW)
    is_small = shortest == 1 and middle * longest <= _SMALL_MATRIX
    if middle > TINY and not (is_thin or is_small):
        return _blas_product(program, shape, a, b)
    joint = (*shape[:-2], rows, inner, columns)
    short = [axis for axis in range(rank - 2, rank + 1) if joint[axis] < longest]
    dims = layout(joint, short if is_thin else ())
    left = cells_of(program, tiles.reshaped(program, a, (*a.shape, 1)), joint, dims)
    spread = tiles.reshaped(program, b, (*b.shape[:-2], 1, inner, columns))
    products = Tile(left * cells_of(program, spread, joint, dims), dims)
    return folds.reduced(program, products, [rank - 1], float, folds.ADD)


def _blas_product(program: Program, shape: Shape, a: Lowered, b: Lowered) -> Lowered:
    (rows, columns), inner = shape[-2:], a.shape[-1]
    if rows == 1:
        return _swapped(_blas_product(program, (*shape[:-2], columns, 1), _swapped(b), _swapped(a)))
    result, work = tiles.dense(program, shape, float), rows * inner * columns
    left, left_flag, left_step = _operand(program, a)
    if columns == 1:
        vector = _operand(program, b, by_rows=True)
        flag, sizes = ("T", (inner, rows)) if left_flag == "N" else ("N", (rows, inner))
        arguments = [flag, *sizes, 1.0, left, left_step, vector[0], vector[2], 0.0, result, 1]
        _call(program, "blas.dgemv", arguments, [result], work)
        return result
    right, right_flag, right_step = _operand(program, b)
    arguments = [right_flag, left_flag, columns, rows, inner, 1.0, right, right_step]
    _call(
        program, "blas.dgemm", [*arguments, left, left_step, 0.0, result, columns], [result], work
    )
    return result


def _operand(program: Program, value: Lowered, by_rows: bool = False) -> tuple[View, str, int]:
    """A matrix, the flag with which Fortran sees its transpose, and its leading dimension."""
    view = tiles.in_buffer(program, value)
    (rows, columns), (down, across) = view.shape[-2:], view.array.strides[-2:]
    if (across == 1 or columns == 1) and down >= columns:
        return view, "N", down
    if down == 1 and across >= rows and not by_rows:
        return view, "T", across
    return tiles.dense_copy(program, view), "N", columns


def _call(
    program: Program, name: str, arguments: Sequence[Any], written: list[View], work: int
) -> None:
    """Call a routine for each matrix of a batch. Every view among the arguments is a matrix."""
    batch = written[0].shape[:-2]
    dims = layout(batch)
    if not any(dims) and math.prod(batch) > 1:
        dims = tuple(Dim(n, axis) if n > 1 else None for axis, n in enumerate(batch))
    views = {one: _firsts(one, batch, dims) for one in arguments if isinstance(one, View)}
    needs = [writer for view in views for writer in view.buffer.needs]  # type: ignore[union-attr]
    library, routine = name.split(".")
    symbol = scipy_symbol(f"scipy.linalg.cython_{library}", routine)
    cost = _NANOSECONDS_A_CALL + _NANOSECONDS_A_PRODUCT * work
    for place in np.ndindex(tiles.cell_shape(batch, dims)):
        passed: list[Any] = [
            views[one][place] if isinstance(one, View) else one for one in arguments
        ]
        call = Call(program.block, list(needs), tiles.domain_of(dims), symbol, passed, cost)
        for view in written:
            view.buffer.needs.append(call)  # type: ignore[union-attr]


def _firsts(view: View, batch: Shape, dims: Dims) -> np.ndarray:
    return view.seen_as(view.array[..., 0, 0]).broadcast(batch).accesses(dims)


def _copy(program: Program, value: Lowered, shape: Shape) -> View:
    """A dense copy, broadcast to this shape, for a routine to overwrite."""
    dims = layout(shape)
    return tiles.dense_copy(program, Tile(cells_of(program, value, shape, dims), dims))


def _is_unrolled(shape: Shape) -> bool:
    return shape[-2] <= (NARROW if max(shape) > TALL else TINY)


def _unrolled(program: Program, shape: Shape, a: Lowered) -> tuple[np.ndarray, Dims]:
    """The terms of a tiny square matrix, and the axes of a result of this shape."""
    dims = layout(shape, [len(shape) - 2])
    return cells_of(program, a, shape[:-2] + a.shape[-2:], (*dims[:-2], None, None)), dims


def _or_nan(program: Program, value: Lowered, status: View, keep: np.ndarray | None = None) -> Tile:
    """The value, zero outside `keep`, and NaN for the matrices on which LAPACK failed."""
    shape, dims, constant = value.shape, layout(value.shape), program.constant

    def masked(is_kept: Term, term: Term) -> Term:
        return program.apply(ops.where, is_kept, term, constant(0.0))

    def checked(code: Term, term: Term) -> Term:
        succeeded = program.apply(ops.equal, code, constant(0))
        return program.apply(ops.where, succeeded, term, constant(math.nan))

    cells = cells_of(program, value, shape, dims)
    if keep is not None:
        cells = mapped(masked, cells_of(program, View(keep), shape, dims), cells)
    return Tile(mapped(checked, cells_of(program, status, shape, dims), cells), dims)


def _status(program: Program, shape: Shape) -> View:
    return tiles.dense(program, (*shape[:-2], 1, 1), int)


def cholesky(program: Program, a: Lowered) -> Lowered:
    shape, n = a.shape, a.shape[-1]
    if _is_unrolled(shape):
        cells, dims = _unrolled(program, shape, a)
        return Tile(elimination.each(elimination.cholesky, cells), (*dims[:-2], None, None))
    factor, status = tiles.dense_copy(program, a), _status(program, shape)
    _call(program, "lapack.dpotrf", ["U", n, factor, n, status], [factor, status], n**3 // 3)
    return _or_nan(program, factor, status, np.tri(n, dtype=bool))


def solve_triangular(
    program: Program, shape: Shape, a: Lowered, b: Lowered, lower: bool
) -> Lowered:
    n, columns = shape[-2:]
    if _is_unrolled(shape):
        cells, dims = _unrolled(program, shape, a)
        rule = elimination.forward if lower else elimination.backward
        return Tile(elimination.each(rule, cells, cells_of(program, b, shape, dims)), dims)
    (matrix, flag, step), x = _operand(program, a), _copy(program, b, shape)
    half = "U" if lower == (flag == "N") else "L"
    arguments: list[Any]
    if columns == 1:
        arguments = [half, "T" if flag == "N" else "N", "N", n, matrix, step, x, 1]
        _call(program, "blas.dtrsv", arguments, [x], n * n)
    else:
        arguments = ["R", half, flag, "N", columns, n, 1.0, matrix, step, x, columns]
        _call(program, "blas.dtrsm", arguments, [x], n * n * columns)
    return x


def solve(program: Program, shape: Shape, a: Lowered, b: Lowered) -> Lowered:
    batch, (n, columns) = shape[:-2], shape[-2:]
    if _is_unrolled(shape):
        cells, dims = _unrolled(program, shape, a)
        right = cells_of(program, b, shape, dims)
        return Tile(elimination.each(elimination.solve, cells, right), dims)
    factors = _copy(program, _swapped(a), (*batch, n, n))
    x = _copy(program, _swapped(b), (*batch, columns, n))
    pivots, status = tiles.dense(program, (n, 1), int), _status(program, shape)
    arguments = [n, columns, factors, n, pivots, x, n, status]
    _call(program, "lapack.dgesv", arguments, [x, status], n * n * (n + columns))
    return _or_nan(program, _swapped(x), status)


def log_abs_det(program: Program, a: Lowered) -> Lowered:
    shape, n = a.shape, a.shape[-1]
    if _is_unrolled(shape):
        cells, dims = _unrolled(program, shape, a)
        dims = (*dims[:-2], None)
        diagonal = elimination.each(elimination.pivots, cells)
    else:
        factors, pivots = tiles.dense_copy(program, a), tiles.dense(program, (n, 1), int)
        arguments = [n, n, factors, n, pivots, _status(program, shape)]
        _call(program, "lapack.dgetrf", arguments, [factors], n**3)
        dims = layout(shape[:-1])
        view = factors.seen_as(factors.array.diagonal(0, -2, -1))
        diagonal = cells_of(program, view, shape[:-1], dims)
    logs = mapped(lambda x: program.apply(ops.log, program.apply(ops.absolute, x)), diagonal)
    return folds.reduced(program, Tile(logs, dims), [len(dims) - 1], float, folds.ADD)
