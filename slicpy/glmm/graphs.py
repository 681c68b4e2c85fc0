"""The likelihood and the prior of a `Design`, derived from array graphs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from slicpy.arrays import Array, gradient, topological, variable, variables_in
from slicpy.arrays.array import Evaluator
from slicpy.arrays.elementwise import KINDS
from slicpy.kernels.scalars import emit_scalars
from slicpy.native.builder import FLOAT, Value


class RowLikelihood:
    """From `log_density(eta, columns, auxiliary)`, a function of scalar arrays."""

    def __init__(
        self,
        log_density: Callable[[Array, Sequence[Array], Array], Array],
        columns: Sequence[np.ndarray],
        unit: float = 1.0,
        auxiliary: float | None = None,
    ) -> None:
        self.columns, self.unit, self.auxiliary = columns, unit, auxiliary
        self._eta, self._auxiliary = variable("eta"), variable("auxiliary")
        self._columns = [variable("column") for _ in columns]
        self._terms = {"": log_density(self._eta, self._columns, self._auxiliary)}

    def _term(self, name: str) -> Array:
        if name not in self._terms:
            leaf = self._eta if name[-1] == "e" else self._auxiliary
            [self._terms[name]] = gradient(self._term(name[:-1]), [leaf])
        return self._terms[name]

    @property
    def is_quadratic(self) -> bool:
        return self._eta not in set(variables_in([self._term("ee")]))

    def prepare(
        self, terms: Sequence[str], columns: Sequence[Value], auxiliary: Value
    ) -> Mapping[Array, Value]:
        outputs = [self._term(name) for name in terms]
        moving, by_row = {self._eta}, set(self._columns)
        read = list(outputs)
        for node in topological(outputs):
            if any(child in moving for child in node.inputs):
                moving.add(node)
                read += node.inputs
            elif any(child in by_row for child in node.inputs):
                by_row.add(node)
        kept = [node for node in dict.fromkeys(read) if node in by_row]
        leaves = dict(zip(self._columns, columns)) | {self._auxiliary: auxiliary}
        return {node: value.convert(FLOAT) for node, value in zip(kept, emit_scalars(kept, leaves))}

    def emit(
        self, terms: Sequence[str], eta: Value, prepared: Mapping[Array, Value], auxiliary: Value
    ) -> list[Value]:
        leaves = {node: value.convert(KINDS[node.dtype]) for node, value in prepared.items()}
        leaves |= {self._eta: eta, self._auxiliary: auxiliary}
        values = emit_scalars([self._term(name) for name in terms], leaves)
        return [value.convert(FLOAT).widen() for value in values]


class GraphPrior:
    """From graphs of the vector `theta`. They are small, so NumPy is quicker than compiling."""

    def __init__(
        self, theta: Array, log_prior: Array, coefficients: Array, is_constrained: np.ndarray
    ) -> None:
        self.size, self.is_constrained = theta.size, is_constrained
        self._theta, self._weights = theta, variable("weights", coefficients.shape)
        slopes = gradient(log_prior + (self._weights * coefficients).sum(), [theta])
        self._values = Evaluator([log_prior, coefficients], {theta})
        self._slopes = Evaluator(slopes, {theta, self._weights})

    def evaluate(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_priors, coefficients = self._values({self._theta: thetas})
        return _for_each(log_priors, thetas), _for_each(coefficients, thetas)

    def gradient(self, thetas: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _for_each(self._slopes({self._theta: thetas, self._weights: weights})[0], thetas)


def _for_each(values: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values, (len(thetas), *values.shape[1:]))
