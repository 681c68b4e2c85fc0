"""Weighted sums of laws, which may be continuous, discrete or single points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import Array, as_array, literal
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.composites import as_float, logsumexp, stack
from slicpy.arrays.movement import broadcast, reshape
from slicpy.distributions.domains import DOMAINS
from slicpy.distributions.family import Combination
from slicpy.distributions.inversion import picked
from slicpy.distributions.law import VALUE, Draws, Law, Operand, Requirement, Support, any_of
from slicpy.distributions.links import log_of
from slicpy.distributions.proofs import unproved
from slicpy.distributions.sampling import choose
from slicpy.distributions.supports import Bounded, Integers, Interval, bound_text
from slicpy.distributions.vector_supports import must_be_one
from slicpy.errors import ModelError


class Point(Law):
    """All probability at one value."""

    name, event_shape = "point mass", ()

    def __init__(self, value: Array) -> None:
        self.value, self.batch_shape = value, value.shape
        is_whole = value.dtype is not float or (is_literal(value) and value.attrs[0].is_integer())
        self.support = (Integers if is_whole else Bounded)(value, value)
        self.dtype = self.support.dtype

    def operands(self) -> list[Operand]:
        return [Operand(self.value)]

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return Point(next(arrays))

    def requirements(self) -> list[Requirement]:
        return []

    def logpdf(self, x: Array) -> Array:
        return broadcast(literal(0.0), broadcast_shapes(x.shape, self.batch_shape))

    def is_atom(self, x: Array) -> Array:
        return literal(True)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        is_beyond = self.value > x if above else self.value < x
        return ops.where(is_beyond | (self.value == x) if closed else is_beyond, 0.0, -np.inf)

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        (value,) = draws.aligned(self.operands(), batch)
        return np.broadcast_to(value, (draws.count, *batch)).copy()


class Union(Support):
    """Stands behind the hull of the components' supports, to rule out the gaps between them."""

    def __init__(self, contains: Callable[[Array], Array], wanted: str) -> None:
        self._contains, self.wanted = contains, wanted

    def requirements(self, x: Array) -> list[Requirement]:
        return unproved([Requirement(VALUE, self.wanted, self._contains(x), x)])


def _hull(components: Sequence[Law], lower: Any, upper: Any, union: Union) -> Support:
    if all(component.dtype is int for component in components):
        return Integers(lower, upper, parent=union)
    is_smooth = all(isinstance(component.support, Interval) for component in components)
    return (Interval if is_smooth else Bounded)(lower, upper, parent=union)


def _widest(bounds: list[Array | None], wider: Callable[..., Array]) -> Array | None:
    present = [bound for bound in bounds if bound is not None]
    return functools.reduce(wider, dict.fromkeys(present)) if len(present) == len(bounds) else None


def _about_weights(requirements: list[Requirement]) -> list[Requirement]:
    return [requirement.about("weights") for requirement in requirements]


def _mixable(component: Any) -> Law:
    law = component if isinstance(component, Law) else Point(as_array(component))
    if not law.normalised:
        raise ModelError(
            f"the components of a mixture must be normalised, and this {law.name} is not: flat, "
            "ordered and interval-censored distributions cannot be mixed."
        )
    return law


class Mixture(Law):
    """Listed components. `weights` is a list with an array for each, or has them as a last axis.

    Where one component has an atom, the densities of the others count for nothing.
    """

    name = "mixture"

    def __init__(self, weights: Array | list[Array], components: Sequence[Law]) -> None:
        self.weights, self.components = weights, list(components)
        count = len(weights) if isinstance(weights, list) else weights.shape[-1]
        if count != len(components) or not count:
            raise ModelError(f"a mixture has {count} weights but {len(components)} components.")
        self.shares = (
            weights if isinstance(weights, list) else [weights[..., k] for k in range(count)]
        )
        first = components[0]
        if any(component.event_shape != first.event_shape for component in components):
            shapes = " and ".join(str(component.event_shape) for component in components)
            raise ModelError(f"a mixture's components must have one shape, not {shapes}.")
        self.event_shape = first.event_shape
        self.batch_shape = broadcast_shapes(*[one.batch_shape for one in self.operands()])
        self.has_one_support = all(one.support is first.support for one in components)
        self.support = first.support if self.has_one_support else self._joint_support()
        self.dtype = self.support.dtype
        counts = [one.categories for one in components if not isinstance(one, Point)]
        self.categories = counts[0] if len(set(counts)) == 1 else None

    def _joint_support(self) -> Support:
        supports = [component.support for component in self.components]
        if self.event_shape:
            if len({support.describe() for support in supports}) > 1:
                raise ModelError("a mixture's vector or matrix components must have one support.")
            return supports[0]
        options = [
            bound_text(as_float(one.value), "a point")
            if isinstance(one, Point)
            else one.support.describe()
            for one in self.components
        ]
        wanted = f"possible in a component ({' or '.join(dict.fromkeys(options))})"
        union = Union(lambda x: any_of(support.contains(x) for support in supports), wanted)
        lower = _widest([support.lower for support in supports], ops.minimum)
        upper = _widest([support.upper for support in supports], ops.maximum)
        return _hull(self.components, lower, upper, union)

    def operands(self) -> list[Operand]:
        weights = self.weights
        own = list(map(Operand, weights)) if isinstance(weights, list) else [Operand(weights, 1)]
        return own + [one for component in self.components for one in component.operands()]

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        is_listed = isinstance(self.weights, list)
        weights = [next(arrays) for _ in self.shares] if is_listed else next(arrays)
        return Mixture(weights, [one.with_operands(arrays) for one in self.components])

    def for_outcome(self, x: Array) -> Law:
        return Mixture(self.weights, [one.for_outcome(x) for one in self.components])

    def requirements(self) -> list[Requirement]:
        if isinstance(self.weights, list):
            found = [one for w in self.shares for one in DOMAINS["nonnegative"].requirements(w)]
            if not _are_complements(self.shares):
                found.append(must_be_one(f"the sum of {VALUE}", sum(self.shares, literal(0.0))))
        else:
            found = DOMAINS["simplex"].requirements(self.weights)
        inner = [one for component in self.components for one in component.requirements()]
        return unproved(_about_weights(found) + inner)

    def _weighted(self, terms: list[Array]) -> Array:
        weighted = [log_of(share) + term for share, term in zip(self.shares, terms)]
        return functools.reduce(ops.logaddexp, weighted)

    def _insides(self, x: Array) -> list[Array]:
        if self.has_one_support:
            return [literal(True)] * len(self.components)
        x = broadcast(x, broadcast_shapes(x.shape, self.batch_shape + self.event_shape))
        return [
            x == one.value if isinstance(one, Point) else one.support.contains(x)
            for one in self.components
        ]

    def logpdf(self, x: Array) -> Array:
        at_atom, terms = self.is_atom(x), []
        for component, inside in zip(self.components, self._insides(x)):
            counts = inside & (component.is_atom(x) | ~at_atom)
            terms.append(ops.where(counts, component.logpdf(x), -np.inf))
        return self._weighted(terms)

    def is_atom(self, x: Array) -> Array:
        pairs = zip(self.components, self._insides(x))
        return any_of(inside & component.is_atom(x) for component, inside in pairs)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        return self._weighted([one.log_tail(x, above, closed) for one in self.components])

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        shares = draws.aligned(list(map(Operand, self.shares)), batch)
        chosen = choose(draws.rng, (draws.count, *batch), shares)
        chosen = chosen.reshape(*chosen.shape, *[1] * len(self.event_shape))
        values = self.components[0].sample(draws, batch)
        for number, component in enumerate(self.components[1:], 1):
            values = np.where(chosen == number, component.sample(draws, batch), values)
        return values


def _are_complements(shares: list[Array]) -> bool:
    return len(shares) == 2 and (1 - shares[0] is shares[1] or 1 - shares[1] is shares[0])


class AxisMixture(Law):
    """The components lie along the last batch axis of `inner`, so any number costs one graph."""

    name = "mixture"

    def __init__(self, weights: Array, inner: Law) -> None:
        self.weights, self.inner = weights, inner
        if inner.batch_shape[-1:] != weights.shape[-1:]:
            raise ModelError(
                f"a mixture has {weights.shape[-1]} weights, so its distribution's arguments need "
                f"a last axis of that length, not shape {inner.batch_shape}. Or give a list."
            )
        self.batch_shape = broadcast_shapes(weights.shape, inner.batch_shape)[:-1]
        self.event_shape, self.dtype = inner.event_shape, inner.dtype
        self.categories, self.support = inner.categories, inner.support
        lower, upper = inner.support.lower, inner.support.upper
        self.has_one_support = all(bound is None or not bound.ndim for bound in (lower, upper))
        if not self.has_one_support:
            union = Union(
                lambda x: self._inside(self._spread(x)).any(-1), "possible in a component"
            )
            lower = lower.min(-1) if lower is not None and lower.ndim else lower
            upper = upper.max(-1) if upper is not None and upper.ndim else upper
            self.support = _hull([inner], lower, upper, union)

    def _spread(self, x: Array) -> Array:
        """With a unit axis for the components."""
        place = x.ndim - len(self.event_shape)
        return reshape(x, (*x.shape[:place], 1, *x.shape[place:]))

    def _inside(self, spread: Array) -> Array:
        return literal(True) if self.has_one_support else self.inner.support.contains(spread)

    def operands(self) -> list[Operand]:
        inner = [Operand(a, rank + (a.ndim > rank)) for a, rank in self.inner.operands()]
        return [Operand(self.weights, 1), *inner]

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return AxisMixture(next(arrays), self.inner.with_operands(arrays))

    def for_outcome(self, x: Array) -> Law:
        return AxisMixture(self.weights, self.inner.for_outcome(self._spread(x)))

    def requirements(self) -> list[Requirement]:
        own = _about_weights(DOMAINS["simplex"].requirements(self.weights))
        return own + self.inner.requirements()

    def logpdf(self, x: Array) -> Array:
        spread = self._spread(x)
        counts, is_atom = self._inside(spread), self.inner.is_atom(spread)
        if not is_literal(is_atom):
            counts = counts & (is_atom | ~self.is_atom(x)[..., None])
        terms = ops.where(counts, self.inner.logpdf(spread), -np.inf)
        return logsumexp(log_of(self.weights) + terms, -1)

    def is_atom(self, x: Array) -> Array:
        is_atom = self.inner.is_atom(self._spread(x))
        return is_atom if is_literal(is_atom) else (is_atom & self._inside(self._spread(x))).any(-1)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        tails = self.inner.log_tail(self._spread(x), above, closed)
        return logsumexp(log_of(self.weights) + tails, -1)

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        size, (weights,) = (draws.count, *batch), draws.aligned([Operand(self.weights, 1)], batch)
        chosen = choose(draws.rng, size, np.moveaxis(weights, -1, 0))
        index = (*np.nonzero(np.ones(size, bool)), chosen.ravel())
        law, flat = picked(self.inner, draws, (*batch, self.weights.shape[-1]), index)
        return law.sample(flat, ()).reshape(size + self.event_shape)


def _mixture(weights: Any, components: Any) -> Law:
    is_listed = isinstance(weights, list | tuple)
    shares = [as_float(share) for share in weights] if is_listed else as_float(weights)
    if isinstance(shares, Array) and not shares.ndim:
        raise ModelError("a mixture needs a weight for each component, such as [p, 1 - p].")
    if isinstance(components, Law):
        joined = stack(shares, -1) if isinstance(shares, list) else shares
        return AxisMixture(joined, _mixable(components))
    if not isinstance(components, list | tuple):
        raise ModelError("a mixture's components are a list of distributions and numbers.")
    return Mixture(shares, list(map(_mixable, components)))


mixture = Combination(
    "mixture",
    _mixture,
    ["weights", "components"],
    "A weighted sum of distributions; a number among them is a point mass.",
)
