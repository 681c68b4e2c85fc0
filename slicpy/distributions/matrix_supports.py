"""Supports of square matrices. Each map goes through the Cholesky factor, row by row."""

from __future__ import annotations

import math

import numpy as np

from slicpy.arrays import Array, data, linalg
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.axes import Shape
from slicpy.arrays.composites import as_float, diagonal
from slicpy.arrays.movement import reshape, take
from slicpy.distributions.law import VALUE, Requirement, Support
from slicpy.distributions.vector_supports import TOLERANCE, must_be_one, padded

LOG_2 = math.log(2)


def diagonal_of(matrix: Array) -> Array:
    return diagonal(matrix, 0, -2, -1)


def _unpacked(elements: Array, length: int, offset: int) -> Array:
    """The lower triangle filled row by row, and zeros elsewhere."""
    places = np.full((length, length), elements.shape[-1])
    places[np.tril_indices(length, offset)] = np.arange(elements.shape[-1])
    return take(padded(elements, after=0.0), data(places), elements.ndim - 1)


def _packed(matrix: Array, offset: int) -> Array:
    length = matrix.shape[-1]
    rows, columns = np.tril_indices(length, offset)
    flat = reshape(matrix, (*matrix.shape[:-2], length * length))
    return take(flat, data(rows * length + columns), flat.ndim - 1)


def log_gram_jacobian(factor: Array, unit_diagonal: bool) -> Array:
    """The log Jacobian of the map from a factor L to the free elements of L @ L.T."""
    powers = np.arange(factor.shape[-1], 0.0, -1) - unit_diagonal
    terms = data(powers) * ops.log(diagonal_of(factor))
    return (terms if unit_diagonal else terms + LOG_2).sum(-1)


class CovarianceFactor(Support):
    rank = 2

    def describe(self) -> str:
        return "Cholesky factor of a covariance matrix"

    def requirements(self, x: Array) -> list[Requirement]:
        is_lower = data(np.tri(x.shape[-1], dtype=bool)) | (x == 0)
        return [
            Requirement(VALUE, "lower triangular (a Cholesky factor)", is_lower, x),
            Requirement(f"the diagonal of {VALUE}", "positive", diagonal_of(x) > 0, diagonal_of(x)),
        ]

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-1] * (shape[-1] + 1) // 2)

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        on_diagonal = data(np.equal(*np.tril_indices(shape[-1])))
        factor = _unpacked(ops.where(on_diagonal, ops.exp(free), free), shape[-1], 0)
        return reshape(factor, shape), ops.where(on_diagonal, free, 0.0).sum(-1)

    def unconstrain(self, x: Array) -> Array:
        on_diagonal, elements = data(np.equal(*np.tril_indices(x.shape[-1]))), _packed(x, 0)
        return ops.where(on_diagonal, ops.log(elements), elements)


class CorrelationFactor(CovarianceFactor):
    """The free values are the inverse hyperbolic tangents of partial correlations."""

    def describe(self) -> str:
        return "Cholesky factor of a correlation matrix"

    def requirements(self, x: Array) -> list[Requirement]:
        lengths = must_be_one(f"the sum of squares of each row of {VALUE}", (x**2).sum(-1))
        return [*super().requirements(x), lengths]

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-1] * (shape[-1] - 1) // 2)

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        length = int(shape[-1])
        log_sech = _unpacked(LOG_2 - free - ops.softplus(-2 * free), length, -1)
        log_remaining = log_sech.cumsum(-1) - log_sech
        directions = _unpacked(ops.tanh(free), length, -1) + linalg.identity(length)
        # An element's own slope is sech^2, and its sech scales the free elements after it.
        rows, columns = np.indices((length, length))
        log_jacobian = (data(rows - columns + 1.0) * log_sech).sum((-2, -1))
        return reshape(directions * ops.exp(log_remaining), shape), log_jacobian

    def unconstrain(self, x: Array) -> Array:
        later = (x**2)[..., ::-1].cumsum(-1)[..., ::-1]
        return ops.arcsinh(
            _packed(x, -1) / ops.sqrt(_packed(padded(later[..., 1:], after=0.0), -1))
        )


class Covariance(Support):
    rank = 2
    factor: Support = CovarianceFactor()
    unit_diagonal = False

    def describe(self) -> str:
        return "covariance matrix"

    def requirements(self, x: Array) -> list[Requirement]:
        x = as_float(x)
        variances = diagonal_of(x)
        scale = abs(variances[..., None] * variances[..., None, :])
        is_symmetric = (x - x.mT) ** 2 <= TOLERANCE**2 * scale
        pivots = diagonal_of(linalg.cholesky(x))
        is_definite = (pivots > 0).all(-1)
        return [
            Requirement(VALUE, "symmetric", is_symmetric, x),
            Requirement(
                f"the Cholesky factor of {VALUE}",
                "real (the matrix must be positive definite)",
                is_definite,
                pivots[..., -1],
            ),
        ]

    def free_shape(self, shape: Shape) -> Shape:
        return self.factor.free_shape(shape)

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        factor, log_jacobian = self.factor.constrain(free, shape)
        log_jacobian = log_jacobian + log_gram_jacobian(factor, self.unit_diagonal)
        return reshape(factor @ factor.mT, shape), log_jacobian

    def unconstrain(self, x: Array) -> Array:
        return self.factor.unconstrain(linalg.cholesky(as_float(x)))


class Correlation(Covariance):
    factor = CorrelationFactor()
    unit_diagonal = True

    def describe(self) -> str:
        return "correlation matrix"

    def requirements(self, x: Array) -> list[Requirement]:
        return [*super().requirements(x), must_be_one(f"the diagonal of {VALUE}", diagonal_of(x))]
