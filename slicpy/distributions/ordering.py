"""A law confined to values that increase along the last axis."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from slicpy.arrays import Array
from slicpy.arrays.arithmetic import where
from slicpy.arrays.axes import Shape
from slicpy.distributions.domains import REAL_VECTOR
from slicpy.distributions.law import Draws, Law, Operand, Requirement
from slicpy.distributions.supports import Interval
from slicpy.distributions.vector_supports import Increasing, varies_along_last_axis
from slicpy.errors import ModelError

LEAST_ACCEPTANCE = 1e-4
ELEMENTS_A_ROUND = 1_000_000


class Ordered(Law):
    """As in Stan, the density is that of `inner`: it is not divided by the order's probability."""

    normalised = False

    def __init__(self, inner: Law) -> None:
        if not (isinstance(inner.support, Interval) or inner.support is REAL_VECTOR):
            raise ModelError(
                f"ordered=True applies to continuous distributions of numbers or of unconstrained "
                f"vectors, not to {inner.name} ({inner.support.describe()})."
            )
        self.inner, self.name, self.dtype = inner, inner.name, float
        self.batch_shape, self.event_shape = inner.batch_shape, inner.event_shape
        self.support = Increasing(Interval() if inner.event_shape else inner.support)
        operands = inner.operands()
        self.is_exchangeable = not inner.event_shape and not any(
            varies_along_last_axis(*operand) for operand in operands
        )
        is_fixed = all(operand.array.known for operand in operands)
        self.drawable = inner.drawable and (self.is_exchangeable or is_fixed)

    def operands(self) -> list[Operand]:
        return self.inner.operands()

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return Ordered(self.inner.with_operands(arrays))

    def requirements(self) -> list[Requirement]:
        return self.inner.requirements()

    def logpdf(self, x: Array) -> Array:
        return self.inner.logpdf(x)

    def guarded_logpdf(self, x: Array) -> Array:
        is_inside = self.support.contains(x)
        by_element = is_inside if self.event_shape else is_inside[..., None]
        return where(by_element, self.logpdf(x), -np.inf)

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        if not (batch or self.event_shape):
            raise ModelError("an ordered variable must be a vector. Give its length with n=.")
        values = self.inner.sample(draws, batch)
        if self.is_exchangeable:
            return np.sort(values, axis=-1)
        if not self.drawable:
            raise ModelError(
                "this ordered variable cannot be drawn directly: its elements differ in "
                "distribution, so the probability of their order depends on the random variables "
                "in its arguments. Give all elements the same arguments, or fixed ones."
            )
        return self._by_rejection(draws, batch, values)

    def _by_rejection(self, draws: Draws, batch: Shape, first: np.ndarray) -> np.ndarray:
        """The arguments are fixed, so a vector that is in order serves any draw of its row."""
        rows = first.reshape(draws.count, -1, first.shape[-1])
        values, filled = np.empty_like(rows), np.zeros(rows.shape[1], int)
        tried = 0
        while True:
            in_order = (np.diff(rows) > 0).all(axis=-1)
            places = filled + in_order.cumsum(axis=0) - 1
            tries, row = np.nonzero(in_order & (places < draws.count))
            values[places[tries, row], row] = rows[tries, row]
            filled, tried = filled + in_order.sum(axis=0), tried + len(rows)
            if (filled >= draws.count).all():
                return values.reshape(first.shape)
            if filled.min() + 10 < LEAST_ACCEPTANCE * tried:
                raise ModelError(
                    "this ordered variable cannot be drawn directly: fewer than 1 in 10,000 draws "
                    "of its elements are in order. Make their locations increase, or give all "
                    "elements the same arguments."
                )
            count = max(1, min(2 * tried, ELEMENTS_A_ROUND // rows[0].size))
            fresh = self.inner.sample(Draws(count, draws.rng, {}), batch)
            rows = fresh.reshape(count, *rows.shape[1:])
