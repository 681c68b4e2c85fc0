"""Rewrites a log density, which slicpy has in a form for any value, as a Stan user writes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from slicpy.arrays import Array, cast, literal, substitute, topological
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal, node
from slicpy.arrays.composites import logsumexp
from slicpy.distributions import Support
from slicpy.stan.elementwise import by_name
from slicpy.stan.functions import STAN_CALL
from slicpy.stan.matrices import applied
from slicpy.stan.values import Value
from slicpy.stan.writer import Writer

Replacement = tuple[Array, Array] | None


@dataclass(frozen=True)
class Function:
    """One of Stan's, from a number, or with `rank` 1 from a vector, to a number."""

    name: str
    rank: int = 0

    def node(self, operands: Sequence[Array]) -> Array:
        (x,) = operands
        return node(STAN_CALL, operands, (self,), x.shape[: x.ndim - self.rank], float)

    def value(self, w: Writer, x: Value) -> Value:
        return applied(w, self.name, x, self.rank, ()) if self.rank else by_name(w, self.name, x)


def idiomatic(terms: Array, x: Array, support: Support) -> Array:
    """For a value `x` that lies in its support."""
    rules: list[Callable[[Array], Replacement]]
    rules = [partial(_test_of_support, x, support), _logistic_share, _inflation, _log_sum_exp]
    for rule in rules:
        if found := dict(filter(None, map(rule, topological([terms])))):
            (terms,) = substitute([terms], found)
    return terms


def _test_of_support(x: Array, support: Support, test: Array) -> Replacement:
    bounds = {"greater_equal": support.lower, "less_equal": support.upper}
    bound = bounds.get(test.op.name)
    if bound is None or not is_literal(bound) or not is_literal(test.inputs[1], bound.attrs[0]):
        return None
    return (
        (test, literal(True)) if any(test.inputs[0] is one for one in (x, cast(x, float))) else None
    )


def _inflation(total: Array) -> Replacement:
    """A point mass in a mixture counts only in the rows that equal it."""
    if total.op is not ops.logaddexp:
        return None
    for point, rest in (total.inputs, total.inputs[::-1]):
        if point.op is not ops.add or point.inputs[1].op is not ops.where:
            continue
        share, (is_at_point, inside, outside) = point.inputs[0], point.inputs[1].inputs
        is_plain = rest.op is ops.add and rest.inputs[1].op is STAN_CALL
        if is_plain and is_literal(inside, 0) and is_literal(outside, -np.inf):
            return total, ops.where(is_at_point, ops.logaddexp(share, rest), rest)
    return None


def _logistic_share(term: Array) -> Replacement:
    """A term with the logarithm of a probability that was given by its logit."""
    if term.op is not ops.subtract or term.inputs[1].op is not ops.softplus:
        return None
    rest, (logit,) = term.inputs[0], term.inputs[1].inputs
    if logit.op is ops.negative:
        return term, Function("log_inv_logit").node(logit.inputs) + rest
    return term, Function("log1m_inv_logit").node([logit]) + rest


def _log_sum_exp(shifted: Array) -> Replacement:
    """If this is the `exp(x - peak)` of a `logsumexp`, that is in the graph; else nothing is."""
    if shifted.op is not ops.exp or shifted.inputs[0].op is not ops.subtract:
        return None
    x = shifted.inputs[0].inputs[0]
    return (logsumexp(x, -1), Function("log_sum_exp", 1).node([x])) if x.ndim and x.size else None
