"""What the back end knows of a model.

Row j of cluster i has the predictor `offset[j] + x[j] @ beta + z[j] @ L @ v[i]`, with `v[i]`
standard normal, so the cluster's effects `L @ v[i]` have the covariance `D = L @ L.T`. The
*coefficients* are beta, the entries of L that can differ from zero, and the family's auxiliary
parameter if it has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slicpy.glmm.graphs import RowLikelihood

MOST_FIXED_EFFECTS = 500
MOST_EFFECTS_A_CLUSTER = 8


@dataclass(frozen=True)
class Design:
    """The data of a GLMM, as columns with one element a row. There is at least one of each kind."""

    group: np.ndarray
    clusters: int
    offset: np.ndarray
    fixed: Sequence[np.ndarray]
    varying: Sequence[np.ndarray]
    loadings: Sequence[tuple[int, int]]
    """The places in L of its coefficients."""
    likelihood: RowLikelihood

    @property
    def coefficient_count(self) -> int:
        return len(self.fixed) + len(self.loadings) + (self.likelihood.auxiliary is not None)

    def split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Beta, L, and the auxiliary parameter in an axis of length 0 or 1."""
        first, last = len(self.fixed), len(self.fixed) + len(self.loadings)
        size = len(self.varying)
        factor = np.zeros((*coefficients.shape[:-1], size, size))
        rows, columns = np.transpose(self.loadings)
        factor[..., rows, columns] = coefficients[..., first:last]
        return coefficients[..., :first], factor, coefficients[..., last:]


class Membership:
    """Which rows each cluster has."""

    def __init__(self, group: np.ndarray, clusters: int) -> None:
        self.sizes = np.bincount(group, minlength=clusters)
        self.starts = np.cumsum(self.sizes) - self.sizes
        is_sorted = bool((group[1:] >= group[:-1]).all())
        self._order = None if is_sorted else np.argsort(group, kind="stable")

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        """Row numbers, from positions in the order that sorts the rows by cluster."""
        return positions if self._order is None else self._order[positions]

    def rows_of(self, clusters: np.ndarray) -> np.ndarray:
        sizes = self.sizes[clusters]
        return self.rows_at(np.repeat(self.starts[clusters], sizes) + counted_within(sizes))


def counted_within(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
