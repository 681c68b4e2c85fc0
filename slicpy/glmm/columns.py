"""Takes the columns of a predictor's terms apart, and finds which are made of others."""

from __future__ import annotations

import math

import numpy as np

_COLLINEAR = 1e-13  # of a column's sum of squares


def reached_positions(index: np.ndarray, column: np.ndarray) -> list[int]:
    """The values that `index` has where `column` is not zero. The two broadcast."""
    if index.size == 1:
        return [index.item()]
    index, is_reached = np.broadcast_arrays(index, column != 0)
    return np.flatnonzero(np.bincount(index[is_reached])).tolist()


def parted(index: np.ndarray, column: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each of those values, with the column zeroed wherever `index` has another."""
    positions = reached_positions(index, column)
    if len(positions) == 1:
        return [(positions[0], column)]
    return [(position, column * (index == position)) for position in positions]


def combination(basis: list[np.ndarray], column: np.ndarray) -> np.ndarray | None:
    """The weights by which `basis` makes `column`, if it can."""
    for place, other in enumerate(basis):
        if other[0] == column[0] and np.array_equal(other, column):
            return np.eye(len(basis))[place]
    length = math.sqrt(np.einsum("n,n", column, column))
    if not basis or not length:
        return None if length else np.zeros(len(basis))
    gram = np.array([[np.einsum("n,n", a, b) for b in [*basis, column]] for a in basis])
    lengths = np.sqrt(np.diag(gram))
    cosines = gram / np.outer(lengths, [*lengths, length])
    weights = np.linalg.solve(cosines[:, :-1], cosines[:, -1])
    if 1 - weights @ cosines[:, -1] > _COLLINEAR:
        return None
    return np.where(np.abs(weights) > 1e-9, weights, 0) * length / lengths
