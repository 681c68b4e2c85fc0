"""Supports of single numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from slicpy.arrays import Array, literal
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import DATA, VARIABLE, is_literal
from slicpy.arrays.axes import Shape
from slicpy.arrays.composites import as_float
from slicpy.arrays.movement import broadcast
from slicpy.distributions.law import VALUE, Requirement, Support
from slicpy.distributions.proofs import provable, unproved
from slicpy.errors import ModelError


def as_bound(value: Any, absent: float) -> Array | None:
    """A float array, or None for no bound at all."""
    bound = None if value is None else as_float(value)
    return None if bound is None or is_literal(bound, absent) else bound


def bound_text(bound: Array, otherwise: str) -> str:
    source = bound.inputs[0] if bound.op.name == "to_float" else bound
    if source.op in (DATA, VARIABLE) and source.attrs[0]:
        return source.attrs[0]
    if bound.known and not bound.ndim:
        number = float(bound.value)
        return {math.pi: "pi", -math.pi: "-pi"}.get(number, f"{number:.12g}")
    return otherwise


def _bound_words(bound: Array, role: str) -> str:
    text = bound_text(bound, role)
    return f"{role}, '{text}'" if text.isidentifier() and text != "pi" else text


def by_bounds(support: Support, build: Callable[[Any, Any], tuple[Array, ...]]) -> list[Array]:
    """`build(lower, upper)` for each element, with None in place of an infinite bound."""

    def choose(bound: Array | None, given: Callable[[Any], Any]) -> list[Array]:
        if bound is None or is_literal(bound):
            return list(given(bound))
        is_finite = abs(bound) < np.inf
        return [ops.where(is_finite, a, b) for a, b in zip(given(bound), given(None))]

    return choose(support.lower, lambda low: choose(support.upper, lambda high: build(low, high)))


def _tighter(a: Array | None, b: Array | None, choose: Callable[..., Array]) -> Array | None:
    return b if a is None else a if b is None or a is b else choose(a, b)


class Bounded(Support):
    """Numbers between two bounds, which are excluded if `strict`, and also in `parent`."""

    def __init__(
        self,
        lower: Any = None,
        upper: Any = None,
        strict: bool = False,
        parent: Support | None = None,
    ) -> None:
        self.lower, self.upper = as_bound(lower, -np.inf), as_bound(upper, np.inf)
        self.strict, self.parent = strict, parent

    def describe(self) -> str:
        low = None if self.lower is None else bound_text(self.lower, "lower")
        high = None if self.upper is None else bound_text(self.upper, "upper")
        if low and high:
            return f"({low}, {high})" if self.strict else f"[{low}, {high}]"
        equal = "" if self.strict else "="
        return f">{equal} {low}" if low else f"<{equal} {high}" if high else "real"

    def requirements(self, x: Array) -> list[Requirement]:
        found = self._kind(x) if self.parent is None else self.parent.requirements(x)
        if self.lower is not None:
            low = _bound_words(self.lower, "its lower bound")
            wanted = f"above {low}" if self.strict else f"at least {low}"
            holds = x > self.lower if self.strict else x >= self.lower
            wanted = "positive" if wanted == "above 0" else wanted
            found.append(Requirement(VALUE, wanted, provable(holds), x))
        if self.upper is not None:
            high = _bound_words(self.upper, "its upper bound")
            wanted = f"below {high}" if self.strict else f"at most {high}"
            holds = x < self.upper if self.strict else x <= self.upper
            found.append(Requirement(VALUE, wanted, provable(holds), x))
        return unproved(found)

    def _kind(self, x: Array) -> list[Requirement]:
        # What is not finite and not data makes the density so too, without a check.
        is_checked = x.known and x.dtype is float
        return [Requirement(VALUE, "finite", abs(x) < np.inf, x)] if is_checked else []

    def within(self, lower: Array | None, upper: Array | None) -> Bounded:
        """The part between two more bounds, inclusive."""
        low = _tighter(self.lower, lower, ops.maximum)
        high = _tighter(self.upper, upper, ops.minimum)
        if low is self.lower and high is self.upper:
            return self
        return type(self)(low, high, parent=self)


class Interval(Bounded):
    """Real numbers. The transforms are Stan's."""

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        def build(lower: Array | None, upper: Array | None) -> tuple[Array, Array]:
            if lower is not None and upper is not None:
                log_slope = -ops.softplus(free) - ops.softplus(-free) + ops.log(upper - lower)
                return lower + (upper - lower) * ops.expit(free), log_slope
            if lower is not None:
                return lower + ops.exp(free), free
            return (free, literal(0.0)) if upper is None else (upper - ops.exp(free), free)

        value, log_jacobian = by_bounds(self, build)
        return broadcast(value, shape), broadcast(log_jacobian, shape)

    def unconstrain(self, x: Array) -> Array:
        def build(lower: Array | None, upper: Array | None) -> tuple[Array]:
            if lower is not None and upper is not None:
                return (ops.log(x - lower) - ops.log(upper - x),)
            if lower is not None:
                return (ops.log(x - lower),)
            return (as_float(x) if upper is None else ops.log(upper - x),)

        return by_bounds(self, build)[0]


class Logarithms(Interval):
    """Real numbers, and minus infinity as the logarithm of zero."""

    def _kind(self, x: Array) -> list[Requirement]:
        return [Requirement(VALUE, "finite, or -inf", x < np.inf, x)] if x.known else []


class Circle(Interval):
    """Angles. Data may lie on any turn; parameters, draws and bounds lie from -pi to pi."""

    def __init__(self) -> None:
        super().__init__(-math.pi, math.pi)

    def requirements(self, x: Array) -> list[Requirement]:
        return unproved(self._kind(x))

    def within(self, lower: Array | None, upper: Array | None) -> Bounded:
        for bound in (lower, upper):
            sizes = np.abs(bound.value) if bound is not None and bound.known else np.zeros(())
            if np.any((sizes > math.pi + 1e-3) & (sizes < np.inf)):
                raise ModelError("bounds on an angle must lie from -pi to pi. Turn the angles.")
        return Interval(self.lower, self.upper).within(lower, upper)


class Integers(Bounded):
    dtype = int

    def describe(self) -> str:
        bounds = super().describe()
        return {"real": "integer"}.get(bounds, f"integer {bounds.replace('[', 'in [')}")

    def _kind(self, x: Array) -> list[Requirement]:
        if x.dtype is not float:
            return []
        return [Requirement(VALUE, "a whole number", (x == ops.floor(x)) & (abs(x) < np.inf), x)]


class Categories(Integers):
    """Positions on an axis."""

    def describe(self) -> str:
        return "category, from 0" if self.parent is None else super().describe()

    def requirements(self, x: Array) -> list[Requirement]:
        found = super().requirements(x)
        return [one._replace(wanted=f"{one.wanted} (categories count from 0)") for one in found]
