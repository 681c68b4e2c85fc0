"""Functions of matrices: diagonals and triangles, factors, solutions, determinants, norms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import linalg, movement
from slicpy.arrays.array import Array, literal
from slicpy.arrays.axes import check_labels, normal_axes, spliced
from slicpy.arrays.composites.arguments import as_axis, as_float, one_of, whole, wholes, with_axes
from slicpy.arrays.composites.by_numpy import ON_DRAWS
from slicpy.arrays.composites.joining import pad
from slicpy.arrays.composites.reducing import frozen
from slicpy.arrays.composites.shapes import eye, moveaxis
from slicpy.arrays.elementwise import as_array, cast
from slicpy.arrays.reductions import kept
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError

__all__ = [
    "cholesky", "det", "diag", "diagonal", "inv", "matrix_diagonal", "matrix_power", "matrix_trace",
    "norm", "slogdet", "solve", "solve_triangular", "trace", "tril", "triu",
]  # fmt: skip

LARGEST_EXPANDED = 3  # a determinant up to this size is written out


def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    x, offset = moveaxis(with_axes(a, 2), (axis1, axis2), (-2, -1)), whole(offset, "offset")
    rows, columns = x.shape[-2:]
    length = max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    places = range(offset if offset >= 0 else -offset * columns, rows * columns, columns + 1)
    flat = movement.reshape(x, (*x.shape[:-2], rows * columns))
    picked = movement.window(flat, flat.ndim - 1, places[:length])
    return movement.reshape(picked, (*x.shape[:-2], rows if length == rows else length))


def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    return diagonal(a, offset, axis1, axis2).sum(-1)


def matrix_diagonal(x: Any, *, offset: Any = 0) -> Array:
    return diagonal(x, offset, -2, -1)


def matrix_trace(x: Any, *, offset: Any = 0) -> Array:
    return trace(x, offset, -2, -1)


def diag(v: Any, k: Any = 0) -> Array:
    x, offset = as_array(v), whole(k, "k")
    if x.ndim not in (1, 2):
        raise ModelError(f"a vector or a matrix is needed, not shape {x.shape}.")
    if x.ndim == 2:
        return diagonal(x, offset)
    x = pad(x, (max(-offset, 0), max(offset, 0)))
    return ops.where(eye(x.shape[0], k=offset, dtype=bool), x[:, None], x.dtype(0))


def tril(m: Any, k: Any = 0) -> Array:
    return linalg.triangle(with_axes(m, 1), True, whole(k, "k"))


def triu(m: Any, k: Any = 0) -> Array:
    return linalg.triangle(with_axes(m, 1), False, whole(k, "k"))


def cholesky(a: Any, *, upper: bool = False) -> Array:
    x = linalg.square(as_float(a))
    return linalg.cholesky(x.mT).mT if upper else linalg.cholesky(x)


def by_columns(function: Callable[..., Array], a: Array, b: Array, *attrs: Any) -> Array:
    """Let a vector stand for a matrix of one column."""
    if b.ndim > 1:
        return function(a, b, *attrs)
    result = function(a, b[:, None], *attrs)
    return movement.reshape(result, spliced(result.shape, result.ndim - 1))


def _system(a: Any, b: Any) -> tuple[Array, Array]:
    matrix, right = linalg.square(as_float(a)), as_float(with_axes(b, 1))
    if matrix.shape[-1] != right.shape[max(right.ndim - 2, 0)]:
        raise ModelError(f"a matrix of shape {matrix.shape} cannot solve for shape {right.shape}.")
    check_labels(matrix.shape[-2], right.shape[max(right.ndim - 2, 0)])
    return matrix, right


def solve(a: Any, b: Any) -> Array:
    return by_columns(linalg.solve, *_system(a, b))


def solve_triangular(a: Any, b: Any, lower: bool = True, *, trans: Any = 0) -> Array:
    matrix, right = _system(a, b)
    if one_of(trans, "trans", 0, 1, "N", "T") in (1, "T"):
        matrix, lower = matrix.mT, not lower
    return by_columns(linalg.solve_triangular, matrix, right, bool(lower))


def inv(a: Any) -> Array:
    x = linalg.square(as_float(a))
    return linalg.solve(x, linalg.identity(x.shape[-1]))


def matrix_power(a: Any, n: Any) -> Array:
    x, count = linalg.square(as_float(a)), whole(n, "n")
    if count == 0:
        return movement.broadcast(linalg.identity(x.shape[-1]), x.shape)
    result = x = inv(x) if count < 0 else x
    for bit in f"{abs(count):b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return result


def _determinant_sign(x: Array) -> Array:
    """Reflect each column in turn onto the diagonal, and count the changes of sign."""
    length = x.shape[-1]

    def step(carries: list[Array], now: list[Array]) -> tuple[list[Array], list[Array]]:
        (matrix, sign), (unit, rest) = carries, now
        column = (matrix @ unit) * rest
        side = ops.where((column * unit).sum(-1) < 0, -1, 1)
        normal = column + (side * norm(column, axis=-1))[..., None] * unit
        normal = (normal / norm(normal, axis=-1, keepdims=True))[..., None]
        return [matrix - 2 * normal * (normal * matrix).sum(-2, keepdims=True), sign * side], []

    columns = [eye(int(length)), triu(np.ones((length, length)))]
    return cast(scan(step, [frozen(x), literal(1)], columns)[0][1], float)


def slogdet(a: Any) -> tuple[Array, Array]:
    x = linalg.square(as_float(a))
    size = linalg.log_abs_det(x)
    return ops.where(size == -np.inf, 0.0, _determinant_sign(x)), size


def det(a: Any) -> Array:
    x = linalg.square(as_float(a))
    if not 0 < x.shape[-1] <= LARGEST_EXPANDED:
        sign, size = slogdet(x)
        return sign * ops.exp(size)

    def minor(row: int, columns: list[int]) -> Any:
        terms = [
            (-1) ** place
            * x[..., row, column]
            * minor(row + 1, columns[:place] + columns[place + 1 :])
            for place, column in enumerate(columns)
        ]
        return sum(terms) if terms else 1

    return minor(0, list(range(x.shape[-1])))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    values = as_float(x)
    axes = range(values.ndim) if axis is None else [as_axis(a, values.ndim) for a in wholes(axis)]
    if isinstance(ord, Array):
        raise ModelError("ord must be written as a number.")
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        result = ops.sqrt(ops.square(values).sum(axes))
    elif len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(abs(values), ord, axes[0])
    elif len(axes) == 2:
        result = _matrix_norm(moveaxis(values, list(axes), (-2, -1)), ord)
    else:
        raise ModelError(f"there is no norm of order {ord!r} over {len(axes)} axes.")
    return kept(result, values.shape, normal_axes(axes, values.ndim)) if keepdims else result


def _vector_norm(sizes: Array, order: float, axis: int) -> Array:
    if abs(order) == np.inf:
        return sizes.max(axis) if order > 0 else sizes.min(axis)
    return (sizes**order).sum(axis) ** (1 / order) if order else as_float(sizes != 0).sum(axis)


def _matrix_norm(x: Array, order: Any) -> Array:
    if one_of(order, "ord", "nuc", 1, -1, 2, -2, np.inf, -np.inf) == "nuc":
        return ON_DRAWS["svdvals"](x).sum(-1)
    sizes = ON_DRAWS["svdvals"](x) if abs(order) == 2 else abs(x).sum(-2 if abs(order) == 1 else -1)
    return sizes.max(-1) if order > 0 else sizes.min(-1)
