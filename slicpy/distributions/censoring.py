"""Outcomes that are known only to lie beyond a limit, or within an interval."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from slicpy.arrays import Array, literal, special, topological
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.composites import as_float
from slicpy.arrays.movement import broadcast
from slicpy.distributions.family import Combination
from slicpy.distributions.law import VALUE, Draws, Law, Operand, Requirement, Support, any_of
from slicpy.distributions.proofs import provable, unproved
from slicpy.distributions.supports import Bounded, Integers
from slicpy.distributions.truncation import Limited, log_mass
from slicpy.errors import ModelError

ITERATED = (
    special.log_gammainc,
    special.log_gammaincc,
    special.log_betainc,
    special.log_beta_binomial_cdf,
    special.log_skew_normal_cdf,
)


def _needs_iteration(tail: Array) -> bool:
    return any(node.op in ITERATED for node in topological([tail]))


def _censorable(law: Any) -> Law:
    if not isinstance(law, Law):
        raise ModelError("what is censored must be a distribution, such as sl.normal(mu, sigma).")
    if not law.normalised or not isinstance(law.support, Bounded):
        raise ModelError(
            f"only a proper distribution of single numbers can be censored, not this {law.name}."
        )
    return law


class Clipped(Bounded):
    """The support of `parent` between two limits, and the limits themselves."""

    def __init__(self, lower: Array | None, upper: Array | None, parent: Support) -> None:
        super().__init__(lower, upper, parent=parent)
        self.dtype = parent.dtype

    def within(self, lower: Array | None, upper: Array | None) -> Bounded:
        return (Integers if self.dtype is int else Bounded)(lower, upper, parent=self)

    def requirements(self, x: Array) -> list[Requirement]:
        assert self.parent is not None
        at_limit = literal(False)  # with some of the support beyond it
        if self.lower is not None:
            at_limit |= (x == self.lower) & (x > self.parent.least)
        if self.upper is not None:
            at_limit |= (x == self.upper) & (x < self.parent.greatest)
        inner = [one._replace(holds=one.holds | at_limit) for one in self.parent.requirements(x)]
        advice = " (record a censored value as its limit)"
        own = Bounded(self.lower, self.upper).requirements(x)
        return inner + [one._replace(wanted=one.wanted + advice) for one in own]


class Censored(Limited):
    """The law of `clip(X, lower, upper)`: a value at a limit stands for all beyond it."""

    def __init__(self, inner: Law, lower: Array | None, upper: Array | None) -> None:
        super().__init__(_censorable(inner), lower, upper)
        self.name = f"censored {inner.name}"
        self.support = Clipped(lower, upper, parent=inner.support)

    def requirements(self) -> list[Requirement]:
        found = self.inner.requirements()
        if self.lower is not None and self.upper is not None:
            holds = provable(self.lower < self.upper)
            found.append(Requirement("lower", "below upper", holds, self.lower))
        for subject, limit in (("lower", self.lower), ("upper", self.upper)):
            if limit is not None and self.dtype is int:
                found.append(Requirement(subject, "whole", limit == ops.floor(limit), limit))
            elif limit is not None and limit.known:
                found.append(Requirement(subject, "a number", limit == limit, limit))
        return unproved(found)

    def logpdf(self, x: Array) -> Array:
        density = self.inner.logpdf(x)
        for limit, above in ((self.lower, False), (self.upper, True)):
            if limit is not None:
                is_censored = x >= limit if above else x <= limit
                tail = self.inner.log_tail(limit, above, True)
                if self.inner.batch_shape and _needs_iteration(tail):  # but not at infinity
                    tail = self.inner.log_tail(ops.where(is_censored, limit, np.inf), above, True)
                density = ops.where(is_censored, tail, density)
        return density

    def is_atom(self, x: Array) -> Array:
        return self.inner.is_atom(x) | any_of(x == limit for limit in self._bounds)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        tail = self.inner.log_tail(x, above, closed)
        cuts_before = above == closed  # the split lies just before x, not just after it
        if self.lower is not None:
            is_first = x <= self.lower if cuts_before else x < self.lower
            tail = ops.where(is_first, 0.0 if above else -np.inf, tail)
        if self.upper is not None:
            is_last = x > self.upper if cuts_before else x >= self.upper
            tail = ops.where(is_last, -np.inf if above else 0.0, tail)
        return tail

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        return np.clip(self.inner.sample(draws, batch), *self._numpy_bounds(draws, batch))


class IntervalStarts(Support):
    """Where an interval that ends at `end` may start, so as to meet the support `parent`."""

    def __init__(self, parent: Support, end: Array) -> None:
        self.parent, self.end, self.dtype = parent, end, float

    def describe(self) -> str:
        return "start of an interval"

    def requirements(self, x: Array) -> list[Requirement]:
        is_span = (x < self.end) & (x < self.parent.greatest) & (self.end > self.parent.least)
        found = [Requirement(VALUE, "at most its interval's end", x <= self.end, x)]
        return found + [r._replace(holds=r.holds | is_span) for r in self.parent.requirements(x)]


class IntervalCensored(Law):
    """The outcome is the start of an interval, inclusive, in which a value of `inner` lies.

    Where it equals `end`, the value is exact. Draws are exact values.
    """

    normalised = False

    def __init__(self, inner: Law, end: Any) -> None:
        self.inner, self.end = _censorable(inner), as_float(end)
        self.name, self.dtype, self.event_shape = f"interval-censored {inner.name}", float, ()
        self.support = IntervalStarts(inner.support, self.end)
        self.batch_shape = broadcast_shapes(inner.batch_shape, self.end.shape)

    def operands(self) -> list[Operand]:
        return [*self.inner.operands(), Operand(self.end)]

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return IntervalCensored(self.inner.with_operands(arrays), next(arrays))

    def requirements(self) -> list[Requirement]:
        return self.inner.requirements()

    def logpdf(self, x: Array) -> Array:
        is_exact = x == self.end
        # Infinite ends, where they do not matter, make a costly tail quick.
        start, end = ops.where(is_exact, -np.inf, x), ops.where(is_exact, np.inf, self.end)
        density = ops.where(is_exact, self.inner.logpdf(x), log_mass(self.inner, start, end))
        return broadcast(density, broadcast_shapes(x.shape, self.batch_shape))

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        return self.inner.sample(draws, batch)


censored = Combination(
    "censored",
    Censored,
    ["distribution"],
    "A value at `lower=` or `upper=` stands for every value beyond it.",
    takes_bounds=True,
)
interval_censored = Combination(
    "interval_censored",
    IntervalCensored,
    ["distribution", "end"],
    "The true value lies from the outcome to `end`, and is exact where they are equal.",
)
