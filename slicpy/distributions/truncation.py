"""A law given that its value lies between bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from slicpy.arrays import Array, literal
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.movement import broadcast
from slicpy.distributions.inversion import between, picked, subset
from slicpy.distributions.law import Draws, Law, Operand, Requirement
from slicpy.distributions.proofs import provable, unproved
from slicpy.distributions.supports import Bounded
from slicpy.errors import ModelError

LEAST_ACCEPTANCE = 0.02  # below this share, a round of rejection costs more than inversion
FEW_DRAWS = 200


def log_difference(large: Array, small: Array) -> Array:
    """log(exp(large) - exp(small)), or minus infinity where nothing is left."""
    rest = ops.where(small == -np.inf, 0.0, ops.log1mexp(small - large))
    return ops.where(small >= large, -np.inf, large + rest)


def log_mass(
    law: Law, lower: Array | None, upper: Array | None, closed: tuple[bool, bool] = (True, True)
) -> Array:
    """The log probability between two bounds, from the tail in which it does not cancel."""
    if upper is None:
        return literal(0.0) if lower is None else law.log_tail(lower, True, closed[0])
    if lower is None:
        return law.log_tail(upper, False, closed[1])
    before = law.log_tail(lower, False, not closed[0])
    is_left = before < math.log(0.5)
    large = ops.where(
        is_left, law.log_tail(upper, False, closed[1]), law.log_tail(lower, True, closed[0])
    )
    return log_difference(
        large, ops.where(is_left, before, law.log_tail(upper, True, not closed[1]))
    )


class Limited(Law):
    """A law of single numbers, `inner`, with bounds that are None where absent."""

    def __init__(self, inner: Law, lower: Array | None, upper: Array | None) -> None:
        if not isinstance(inner.support, Bounded):
            raise ModelError(
                f"lower= and upper= apply to distributions of single numbers, not to {inner.name} "
                f"({inner.support.describe()})."
            )
        self.inner, self.lower, self.upper = inner, lower, upper
        self.name, self.dtype, self.categories = inner.name, inner.dtype, inner.categories
        self.support, self.event_shape = inner.support.within(lower, upper), ()
        self._bounds = [bound for bound in (lower, upper) if bound is not None]
        self.batch_shape = broadcast_shapes(inner.batch_shape, *[b.shape for b in self._bounds])

    def operands(self) -> list[Operand]:
        return [*self.inner.operands(), *map(Operand, self._bounds)]

    def with_operands(self, arrays: Iterator[Array]) -> Limited:
        inner = self.inner.with_operands(arrays)
        lower, upper = (None if b is None else next(arrays) for b in (self.lower, self.upper))
        return type(self)(inner, lower, upper)

    def _numpy_bounds(self, draws: Draws, batch: Shape) -> list[np.ndarray]:
        lower = literal(-np.inf) if self.lower is None else self.lower
        upper = literal(np.inf) if self.upper is None else self.upper
        return draws.aligned([Operand(lower), Operand(upper)], batch)


class Truncated(Limited):
    """Bounds are inclusive. They renormalise a proper law, and only confine a flat one."""

    def __init__(self, inner: Law, lower: Array | None, upper: Array | None) -> None:
        super().__init__(inner, lower, upper)
        self.normalised = inner.normalised
        is_box = len(self._bounds) == 2 and all(bound.known for bound in self._bounds)
        self.drawable = inner.drawable or (is_box and not inner.operands())

    def requirements(self) -> list[Requirement]:
        found = self.inner.requirements()
        low, high = self.support.least, self.support.greatest
        holds = ops.ceil(low) <= high if self.dtype is int else low < high
        if self.lower is not None:
            wanted = "below upper, and leave part of the support"
            found.append(Requirement("lower", wanted, provable(holds), self.lower))
        elif self.upper is not None:
            wanted = "above the least possible value"
            found.append(Requirement("upper", wanted, provable(holds), self.upper))
        return unproved(found)

    def log_normaliser(self) -> Array:
        return log_mass(self.inner, self.lower, self.upper) if self.normalised else literal(0.0)

    def logpdf(self, x: Array) -> Array:
        density = self.inner.logpdf(x) - self.log_normaliser()
        return broadcast(density, broadcast_shapes(density.shape, self.batch_shape))

    def is_atom(self, x: Array) -> Array:
        return self.inner.is_atom(x)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        if above:
            mass = log_mass(self.inner, x, self.upper, (closed, True))
        else:
            mass = log_mass(self.inner, self.lower, x, (True, closed))
        return ops.minimum(mass - self.log_normaliser(), 0.0)

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        """Rejection while it pays, and inversion for what is left."""
        if not self.normalised:
            return self._sample_flat(draws, batch)
        values = self.inner.sample(draws, batch).astype(float, copy=False)
        pending = np.nonzero(self._is_outside(values, draws, batch))
        tried, law, rest = values.size, *picked(self, draws, batch, pending)
        assert isinstance(law, Truncated)
        misses = 0
        while rest.count and misses * tried < FEW_DRAWS:
            tried, fresh = rest.count, law.inner.sample(rest, ())
            values[pending] = fresh
            outside = law._is_outside(fresh, rest, ())
            pending, rest = tuple(axis[outside] for axis in pending), subset(rest, outside)
            misses = misses + 1 if rest.count > (1 - LEAST_ACCEPTANCE) * tried else 0
        if rest.count:
            values[pending] = between(law.inner, rest, law.lower, law.upper)
        return values

    def _is_outside(self, values: np.ndarray, draws: Draws, batch: Shape) -> np.ndarray:
        low, high = self._numpy_bounds(draws, batch)
        return ~((values >= low) & (values <= high))

    def _sample_flat(self, draws: Draws, batch: Shape) -> np.ndarray:
        low, high = self._numpy_bounds(draws, batch)
        if not np.isfinite(high - low).all() or self.inner.operands():
            return self.inner.sample(draws, batch)  # which explains that it is improper
        if not self.drawable:
            raise ModelError(
                "flat cannot be drawn from where its bounds depend on random variables, because "
                "it is not normalised. Use sl.uniform."
            )
        return low + (high - low) * draws.rng.random((draws.count, *batch))
