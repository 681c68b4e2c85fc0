"""Pieces of densities that several records share."""

from __future__ import annotations

import math
from typing import Any

from slicpy.arrays import Array
from slicpy.arrays.arithmetic import exp, log, log1mexp, minimum, where
from slicpy.arrays.array import is_literal
from slicpy.arrays.composites import as_float
from slicpy.arrays.special import gammaln, log_rising
from slicpy.distributions.family import Family, Formula
from slicpy.distributions.matrix_supports import diagonal_of

LOG_2, LOG_PI = math.log(2), math.log(math.pi)
HALF_LOG_2_PI = 0.5 * math.log(2 * math.pi)


def stan_family(name: str, logpdf: Any, parameters: Any, support: Any, **entries: Any) -> Family:
    """A family that Stan has under the same name."""
    return Family(name, logpdf, parameters, support, stan=name, **entries)


def log_beta(a: Any, b: Any) -> Array:
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def log_choose(n: Array, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(n - k + 1) - gammaln(k + 1)


def log_gamma_ratio(x: Array, step: Any) -> Array:
    """gammaln(x + step) - gammaln(x). For small constants it needs no compiled function."""
    is_small = is_literal(x) and x.attrs[0] < 100 and as_float(step).known
    return gammaln(x + step) - gammaln(x) if is_small else log_rising(x, step)


def log1m_exp_of_exp(t: Array) -> Array:
    """log(1 - exp(-exp(t))), also where exp(t) underflows or overflows."""
    return where(t < -40, t, log1mexp(-exp(minimum(t, 40.0))))


def reparameterised(
    name: str, family: Family, parameters: dict[str, str], convert: Formula, doc: str
) -> Family:
    """A family of Stan's that is `family` at the arguments `convert(*arguments)`."""

    def traced(formula: Any) -> Formula:
        return lambda x, *args: formula(x, *map(as_float, convert(*args)))

    def sample(rng: Any, size: Any, *args: Any) -> Any:
        assert family.sampler is not None
        return family.sampler(rng, size, *convert(*args))

    tails = {"logcdf": traced(family.logcdf), "logsf": traced(family.logsf)}
    return stan_family(
        name, traced(family.logpdf), parameters, family.support, sampler=sample, doc=doc, **tails
    )


def log_diagonal(factor: Array) -> Array:
    """The log determinant of a triangular matrix."""
    return log(diagonal_of(factor)).sum(-1)
