"""The parameters block: a support as one of Stan's constrained types, or else as a transform."""

from __future__ import annotations

from slicpy.arrays import Array
from slicpy.arrays.array import is_literal
from slicpy.distributions import Support
from slicpy.distributions import matrix_supports as matrices
from slicpy.distributions.supports import Interval
from slicpy.distributions.vector_supports import Increasing, Simplex, SumToZero, Vectors
from slicpy.stan.code import Level, NeedsLoop, everything
from slicpy.stan.inputs import bounds_text
from slicpy.stan.movement import broadcast
from slicpy.stan.primitives import StandIns
from slicpy.stan.values import Variable, as_real

TYPES = {
    Simplex: "simplex",
    SumToZero: "sum_to_zero_vector",
    matrices.Covariance: "cov_matrix",
    matrices.Correlation: "corr_matrix",
    matrices.CovarianceFactor: "cholesky_factor_cov",
    matrices.CorrelationFactor: "cholesky_factor_corr",
}


def declaration(variable: Variable, support: Support, values: StandIns) -> str | None:
    """None if no type of Stan's has this support."""
    lower, upper = support.lower, support.upper
    if type(support) in TYPES:
        return variable.declaration(special=TYPES[type(support)])
    if isinstance(support, Increasing):
        if upper is not None or not (lower is None or is_literal(lower, 0)):
            return None
        return variable.declaration(special="ordered" if lower is None else "positive_ordered")
    if not isinstance(support, Interval | Vectors):
        return None
    try:
        limits = [None if one is None else _bound(variable, one, values) for one in (lower, upper)]
    except NeedsLoop:
        return None
    return variable.declaration(bounds_text(*limits))


def _bound(variable: Variable, bound: Array, values: StandIns) -> str:
    w, value = values.w, as_real(values(bound))
    if not value.shape:
        return value.at(()).within(Level.SUM)
    value = broadcast(w, value, variable.shape)
    if value.ndim <= 2 - variable.rows:
        return (
            (w.vectorised(value) if value.known else value)
            .full(everything(value.shape))
            .within(Level.SUM)
        )
    if not value.known:
        raise NeedsLoop
    return w.copy(value, "bound", variable.rows).variable.name  # type: ignore[union-attr]
