"""The likelihood and the prior of a `Design`, derived from array graphs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from slicpy.arrays import Array, gradient, topological, variable
from slicpy.arrays.array import Evaluator
from slicpy.arrays.elementwise import KINDS
from slicpy.kernels.scalars import emit_scalars
from slicpy.native.builder import FLOAT, Value


class RowLikelihood:
    """One row's log density, from `log_density(eta, columns, auxiliary)` of scalar arrays.

    A term is named by what it is differentiated in: "" is the log density itself, "ee" its second
    derivative in the predictor eta, and "ea" the mixed one in eta and the auxiliary parameter.

    Attributes:
        columns: The outcome, and whatever other data of its row the density reads.
        unit: A change in the predictor that is large but not absurd.
        auxiliary: A first guess of the positive auxiliary parameter, if there is one.
        is_quadratic: Whether it is so in the predictor, which makes small quadrature rules exact.
    """

    def __init__(
        self,
        log_density: Callable[[Array, Sequence[Array], Array], Array],
        columns: Sequence[np.ndarray],
        unit: float,
        auxiliary: float | None,
        is_quadratic: bool,
    ) -> None:
        self.columns, self.unit, self.auxiliary = columns, unit, auxiliary
        self.is_quadratic = is_quadratic
        self._eta, self._auxiliary = variable("eta"), variable("auxiliary")
        self._columns = [variable(f"column {number}") for number in range(len(columns))]
        self._terms = {"": log_density(self._eta, self._columns, self._auxiliary)}

    def _term(self, name: str) -> Array:
        if name not in self._terms:
            leaf = self._eta if name[-1] == "e" else self._auxiliary
            [self._terms[name]] = gradient(self._term(name[:-1]), [leaf])
        return self._terms[name]

    @functools.cached_property
    def structure(self) -> str:
        """The same for two likelihoods only if their instructions are."""
        numbers = {node: number for number, node in enumerate(topological([self._terms[""]]))}
        nodes = [
            (node.op.name, node.value.tolist() if node.known else node.attrs)
            + (node.dtype.__name__, *(numbers[child] for child in node.inputs))
            for node in numbers
        ]
        return repr((len(self.columns), self.auxiliary is None, nodes))

    def prepare(
        self, terms: Sequence[str], columns: Sequence[Value], auxiliary: Value
    ) -> Mapping[Array, Value]:
        """The parts of `terms` that do not depend on the predictor, as floats."""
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
    """Of the unconstrained global parameters theta. The methods take one theta a row.

    The graphs are small, so NumPy is quicker than compiling. `is_constrained` marks the elements
    of theta that are logs, logits or the like of their parameters.
    """

    def __init__(
        self, theta: Array, log_prior: Array, coefficients: Array, is_constrained: np.ndarray
    ) -> None:
        self.size, self.is_constrained = theta.size, is_constrained
        self._theta, self._weights = theta, variable("weights", coefficients.shape)
        slopes = gradient(log_prior + (self._weights * coefficients).sum(), [theta])
        self._values = Evaluator([log_prior, coefficients], {theta})
        self._slopes = Evaluator(slopes, {theta, self._weights})

    def evaluate(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log prior density, Jacobian included, and the coefficients."""
        log_priors, coefficients = self._values({self._theta: thetas})
        return _for_each(log_priors, thetas), _for_each(coefficients, thetas)

    def gradient(self, thetas: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient of `log prior + weights @ coefficients`, with a row of weights a theta."""
        return _for_each(self._slopes({self._theta: thetas, self._weights: weights})[0], thetas)


def _for_each(values: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    if len(values) == len(thetas):
        return values
    return np.broadcast_to(values, (len(thetas), *values.shape[1:]))
