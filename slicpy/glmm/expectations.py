"""Expectations of the likelihood's terms under a normal predictor, for some clusters' rows."""

from __future__ import annotations

import functools

import numpy as np

from slicpy.glmm.design import Design
from slicpy.glmm.graphs import RowLikelihood
from slicpy.glmm.kernel import Kernel
from slicpy.glmm.rule import gauss_hermite
from slicpy.native.builder import LANES


class Batch:
    """The rows of some clusters, cluster by cluster. None of the clusters is empty.

    Rows vary fastest in memory, which keeps NumPy's inner loops long.
    """

    def __init__(self, design: Design, clusters: np.ndarray, sizes: np.ndarray, rows: np.ndarray):
        self.clusters, self.sizes = clusters, sizes
        self._starts = np.cumsum(sizes) - sizes
        self.offset = design.offset[rows]
        self.x = np.array([column[rows] for column in design.fixed], float).T
        self.z = np.array([column[rows] for column in design.varying], float).T
        self.columns = np.zeros((len(design.likelihood.columns), len(rows) + -len(rows) % LANES))
        self.columns[:, : len(rows)] = [column[rows] for column in design.likelihood.columns]

    def sum(self, by_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_row, self._starts)

    def largest(self, by_row: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(by_row, self._starts)

    def times_z(self, by_cluster: np.ndarray) -> np.ndarray:
        by_row = np.repeat(by_cluster.T, self.sizes, axis=-1)
        return np.einsum("an,...an->...n", self.z.T, by_row).T

    def weighted_z(self, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Z' diag(weights) columns, for each cluster."""
        products = columns.T[:, None] * (self.z.T * weights)
        return np.add.reduceat(products, self._starts, axis=-1).T


class Expectations(Kernel):
    def __init__(self, likelihood: RowLikelihood) -> None:
        self._likelihood = likelihood
        self.terms = ["", "e", "ee"] + ["a", "aa"] * (likelihood.auxiliary is not None)
        super().__init__(likelihood.structure)

    def _write(self) -> None:
        likelihood = self._likelihood
        code, count, auxiliary = self.code, self.integer("rows"), self.number("auxiliary")
        with code.loop(count, LANES) as rows:
            mean, sd = (self.read(self.array(name), rows.index) for name in ("means", "sds"))
            places = [count * c + rows.index for c in range(len(likelihood.columns))]
            columns = [self.read(self.array("columns"), place) for place in places]
            prepared = likelihood.prepare(self.terms, columns, auxiliary)
            with code.loop(self.integer("order")) as nodes:
                eta = mean + sd * self.number("nodes", nodes.index)
                weight, sums = self.number("weights", nodes.index), []
                for value in likelihood.emit(self.terms, eta, prepared, auxiliary):
                    running = nodes.carry(self.zero)
                    sums.append(running + weight * value)
                    nodes.update(running, sums[-1])
            for term, value in enumerate(sums):
                self.write(self.array("output"), count * term + rows.index, value)

    def of(
        self, batch: Batch, means: np.ndarray, variances: np.ndarray, auxiliary: float, order: int
    ) -> dict[str, np.ndarray]:
        """Each term's expectation in each row, by a Gauss-Hermite rule of this order."""
        rows, padded = len(means), batch.columns.shape[1]
        nodes, weights = _normal_rule(order)
        moments = np.zeros((2, padded))
        moments[0, :rows], moments[1, :rows] = means, np.sqrt(np.maximum(variances, 0))
        output = np.empty((len(self.terms), padded))
        self(
            rows=padded, means=moments[0], sds=moments[1], columns=batch.columns, output=output,
            auxiliary=np.array([auxiliary]), order=order, nodes=nodes, weights=weights,
        )  # fmt: skip
        return dict(zip(self.terms, output[:, :rows]))


@functools.cache
def _normal_rule(order: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, log_weights = gauss_hermite(order, 1)
    weights = np.exp(log_weights - nodes[:, 0] ** 2 / 2)
    return nodes, weights / weights.sum()
