"""Factorisations of tiny matrices of terms, without branches, so that a batch runs in vectors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.elementwise import Elementwise
from slicpy.kernels.terms import Term
from slicpy.kernels.tiles import mapped


def each(rule: Callable[..., np.ndarray], *batches: np.ndarray) -> np.ndarray:
    """Apply a rule to each matrix along the unrolled batch axes."""
    batch = batches[0].shape[:-2]
    results = [rule(*(one[place] for one in batches)) for place in np.ndindex(batch)]
    return np.stack(results).reshape(batch + results[0].shape)


def _apply(op: Elementwise, first: Term, *others: Term | float) -> Term:
    program = first.program
    terms = [one if isinstance(one, Term) else program.constant(one) for one in others]
    return program.apply(op, first, *terms)


def _inverse(term: Term) -> Term:
    return term.program.constant(1.0) / term


def _nan_if_any(failures: list[Term], cells: np.ndarray) -> np.ndarray:
    failed = functools.reduce(functools.partial(_apply, ops.logical_or), failures)
    return mapped(lambda term: _apply(ops.where, failed, math.nan, term), cells)


def cholesky(a: np.ndarray) -> np.ndarray:
    factor = np.full(a.shape, a[0, 0].program.constant(0.0))
    failures = []
    for j in range(len(a)):
        column = a[j:, j]
        for k in range(j):
            column = column - factor[j:, k] * factor[j, k]
        failures.append(_apply(ops.less_equal, column[0], 0.0))
        factor[j, j] = _apply(ops.sqrt, column[0])
        factor[j + 1 :, j] = column[1:] * _inverse(factor[j, j])
    return _nan_if_any(failures, factor)


def forward(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Solve with the lower triangle."""
    x = b.copy()
    for i in range(len(a)):
        for k in range(i):
            x[i] = x[i] - x[k] * a[i, k]
        x[i] = x[i] * _inverse(a[i, i])
    return x


def backward(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return forward(a[::-1, ::-1], b[::-1])[::-1]


def _eliminated(rows: np.ndarray) -> np.ndarray:
    """Gaussian elimination with partial pivoting. Only the upper triangle is meaningful."""
    rows = rows.copy()
    for j in range(len(rows)):
        for i in range(j + 1, len(rows)):
            sizes = _apply(ops.absolute, rows[i, j]), _apply(ops.absolute, rows[j, j])
            choose = functools.partial(_apply, ops.where, _apply(ops.greater, *sizes))
            upper, lower = rows[j, j:], rows[i, j:]
            rows[j, j:], rows[i, j:] = mapped(choose, lower, upper), mapped(choose, upper, lower)
        for i in range(j + 1, len(rows)):
            ratio = _apply(ops.masked_multiply, rows[i, j], _inverse(rows[j, j]))
            rows[i, j + 1 :] = rows[i, j + 1 :] - rows[j, j + 1 :] * ratio
    return rows


def pivots(a: np.ndarray) -> np.ndarray:
    return _eliminated(a).diagonal()


def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    rows, n = _eliminated(np.concatenate([a, b], axis=1)), len(a)
    failures = [_apply(ops.equal, pivot, 0.0) for pivot in rows.diagonal()]
    return _nan_if_any(failures, backward(rows[:, :n], rows[:, n:]))
