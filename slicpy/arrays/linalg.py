"""Matrix primitives, on the last two axes of float arrays; other axes broadcast.

A matrix that cannot be factorised gives NaN, which rejects a proposal, and never an exception.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from slicpy.arrays.arithmetic import where
from slicpy.arrays.array import Array, Op, data, lifted, node
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.movement import broadcast, unbroadcast
from slicpy.errors import ModelError


def _product_shape(a: Array, b: Array) -> Shape:
    if a.shape[-1] != b.shape[-2]:
        raise ModelError(f"the inner sizes of shapes {a.shape} and {b.shape} differ.")
    return (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def _solution_shape(a: Array, b: Array) -> Shape:
    shape = _product_shape(a, b)
    return (*shape[:-2], *broadcast_shapes(a.shape[-1:], b.shape[-2:-1]), shape[-1])


def square(a: Array) -> Array:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ModelError(f"a square matrix is needed, not shape {a.shape}.")
    return a


def matmul(a: Array, b: Array) -> Array:
    shape = _product_shape(a, b)
    if a.shape[-1] == 1:
        return broadcast(a * b, shape)
    return node(MATMUL, [a, b], (), shape, float)


def cholesky(a: Array) -> Array:
    """The lower factor. It reads the lower triangle, and its derivative assumes symmetry."""
    return node(CHOLESKY, [square(a)], (), a.shape, float)


def solve_triangular(a: Array, b: Array, lower: bool = True) -> Array:
    """Only the named triangle of `a` is read."""
    return node(SOLVE_TRIANGULAR, [square(a), b], (lower,), _solution_shape(a, b), float)


def solve(a: Array, b: Array) -> Array:
    return node(SOLVE, [square(a), b], (), _solution_shape(a, b), float)


def log_abs_det(a: Array) -> Array:
    return node(LOG_ABS_DET, [square(a)], (), a.shape[:-2], float)


def identity(length: int) -> Array:
    return data(np.eye(length), shape=(length, length))


def triangle(a: Array, lower: bool = True, offset: int = 0) -> Array:
    """`np.tril` or `np.triu`."""
    keep = (np.tril if lower else np.triu)(np.ones(a.shape[-2:], bool), offset)
    return where(keep, a, a.dtype(0))


def _to_inputs(result: Array, *cotangents: Array) -> list[Array]:
    return [unbroadcast(g, source.shape) for g, source in zip(cotangents, result.inputs)]


def _matmul_vjp(
    product: Array, g: Array, wanted: list[bool], clean: Callable[[Array], Array] = lambda x: x
) -> list[Array | None]:
    a, b = product.inputs
    return [
        unbroadcast(matmul(g, clean(b).mT), a.shape) if wanted[0] else None,
        unbroadcast(matmul(clean(a).mT, g), b.shape) if wanted[1] else None,
    ]


def _finite(x: Array) -> Array:
    """An element that is not finite spoils every product it enters, so those were not chosen."""
    return x if x.known and np.isfinite(x.value).all() else where(abs(x) < np.inf, x, 0.0)


def _cholesky_vjp(factor: Array, g: Array, wanted: list[bool]) -> list[Array]:
    length = factor.shape[-1]
    middle = matmul(factor.mT, triangle(g)) * (np.tri(length) - np.eye(length) / 2)
    half = solve_triangular(factor.mT, middle, lower=False)
    whole = solve_triangular(factor.mT, half.mT, lower=False)
    return [0.5 * (whole + whole.mT)]


def _triangular_vjp(x: Array, g: Array, wanted: list[bool]) -> list[Array]:
    back = solve_triangular(x.inputs[0].mT, g, not x.attrs[0])
    return _to_inputs(x, triangle(-matmul(back, x.mT), x.attrs[0]), back)


def _solve_vjp(x: Array, g: Array, wanted: list[bool]) -> list[Array]:
    back = solve(x.inputs[0].mT, g)
    return _to_inputs(x, -matmul(back, x.mT), back)


def _log_abs_det_vjp(result: Array, g: Array, wanted: list[bool]) -> list[Array]:
    a = result.inputs[0]
    return [g[..., None, None] * solve(a.mT, identity(a.shape[-1]))]


def _matmul_numpy(product: Array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if len(a) == 1 and a.ndim == b.ndim == 3 and b.shape[-1] == 1:
        return (b[:, :, 0] @ a[0].T)[:, :, None]  # one product serves all draws
    return lifted(a, product.ndim) @ lifted(b, product.ndim)


def _or_nan(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    def compute(result: Array, *values: np.ndarray) -> np.ndarray:
        matrices = [lifted(value, result.ndim) for value in values]
        try:
            return function(*matrices)
        except np.linalg.LinAlgError:
            batch = (max(map(len, values)), *result.shape[:-2])
            results = np.full(batch + result.shape[-2:], np.nan)
        matrices = [np.broadcast_to(one, batch + one.shape[-2:]) for one in matrices]
        for place in np.ndindex(batch):
            try:
                results[place] = function(*(one[place] for one in matrices))
            except np.linalg.LinAlgError:
                continue
        return results

    return compute


def _triangular_numpy(x: Array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b, lower = lifted(a, x.ndim), lifted(b, x.ndim), x.attrs[0]
    result, length = np.empty((max(len(a), len(b)), *x.shape)), a.shape[-1]
    for i in range(length) if lower else reversed(range(length)):
        row, done = slice(i, i + 1), slice(0, i) if lower else slice(i + 1, length)
        rest = b[..., row, :] - a[..., row, done] @ result[..., done, :]
        result[..., row, :] = rest / a[..., row, row]
    return result


MATMUL = Op("matmul", matmul, _matmul_numpy, _matmul_vjp, partial(_matmul_vjp, clean=_finite))
CHOLESKY = Op("cholesky", cholesky, _or_nan(np.linalg.cholesky), _cholesky_vjp)
SOLVE_TRIANGULAR = Op("solve_triangular", solve_triangular, _triangular_numpy, _triangular_vjp)
SOLVE = Op("solve", solve, _or_nan(np.linalg.solve), _solve_vjp)
LOG_ABS_DET = Op("log_abs_det", log_abs_det, lambda n, a: np.linalg.slogdet(a)[1], _log_abs_det_vjp)
