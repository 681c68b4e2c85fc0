"""The names by which records give their supports and the domains of their arguments."""

from __future__ import annotations

from typing import Any

from slicpy.distributions.law import Support
from slicpy.distributions.matrix_supports import (
    Correlation,
    CorrelationFactor,
    Covariance,
    CovarianceFactor,
)
from slicpy.distributions.supports import Circle, Integers, Interval, Logarithms
from slicpy.distributions.vector_supports import Increasing, Simplex, SumToZero, Vectors
from slicpy.errors import ModelError, suggestion

SIZE = Integers(1)  # an argument that reaches the record's functions as a Python integer
REAL_VECTOR = Vectors(Interval())

DOMAINS: dict[str, Support] = {
    "real": Interval(),
    "positive": Interval(0, strict=True),
    "nonnegative": Interval(0),
    "probability": Interval(0, 1),
    "proportion": Interval(0, 1, strict=True),
    "log": Logarithms(),
    "angle": Circle(),
    "integer": Integers(),
    "count": Integers(0),
    "binary": Integers(0, 1),
    "size": SIZE,
    "vector": REAL_VECTOR,
    "positive vector": Vectors(Interval(0, strict=True)),
    "log vector": Vectors(Logarithms()),
    "ordered": Increasing(Interval()),
    "simplex": Simplex(),
    "sum to zero": SumToZero(),
    "covariance": Covariance(),
    "correlation": Correlation(),
    "covariance factor": CovarianceFactor(),
    "correlation factor": CorrelationFactor(),
}


def as_support(given: Any) -> Support:
    """A support from its name, from `(lower, upper)`, or from `("integer", lower, upper)`."""
    match given:
        case Support():
            return given
        case str() if given in DOMAINS:
            return DOMAINS[given]
        case str():
            raise ModelError(f"there is no domain '{given}'. {suggestion(given, DOMAINS)}")
        case (str("integer"), lower, upper):
            return Integers(lower, upper)
        case (lower, upper):
            return Interval(lower, upper)
    raise ModelError(
        f"{given!r} is not a domain. Give a name such as 'positive', a pair (lower, upper), "
        "or ('integer', lower, upper)."
    )
