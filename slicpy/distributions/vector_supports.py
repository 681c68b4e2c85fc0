"""Supports of vectors, which lie along the last axis."""

from __future__ import annotations

import numpy as np

from slicpy.arrays import Array, cast, data, literal, size
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.axes import Shape
from slicpy.arrays.composites import concatenate, logsumexp
from slicpy.arrays.movement import broadcast, full, reshape
from slicpy.arrays.reductions import running_sum
from slicpy.distributions.law import VALUE, Requirement, Support
from slicpy.distributions.proofs import provable, softmax_argument, unproved
from slicpy.distributions.supports import Integers, by_bounds
from slicpy.errors import ModelError

TOLERANCE = 1e-8  # Stan's, for sums and symmetry


def padded(x: Array, before: float | None = None, after: float | None = None) -> Array:
    """A number joined to either end of the last axis."""
    ends = [[] if end is None else [full((*x.shape[:-1], 1), end)] for end in (before, after)]
    return concatenate([*ends[0], x, *ends[1]], -1)


def _steps(x: Array) -> Array:
    return x[..., 1:] - x[..., :-1]


class Vectors(Support):
    """Vectors whose elements each lie in one support."""

    rank = 1

    def __init__(self, element: Support) -> None:
        self.element, self.dtype = element, element.dtype
        self.lower, self.upper = element.lower, element.upper

    def describe(self) -> str:
        return f"vector, {self.element.describe()}"

    def requirements(self, x: Array) -> list[Requirement]:
        return self.element.requirements(x)

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        return self.element.constrain(free, shape)

    def unconstrain(self, x: Array) -> Array:
        return self.element.unconstrain(x)


class Counts(Vectors):
    """Vectors of counts, with a given total unless it is None."""

    def __init__(self, total: Array | None) -> None:
        super().__init__(Integers(0))
        self.total = total

    def requirements(self, x: Array) -> list[Requirement]:
        found = super().requirements(x)
        if self.total is not None:
            sums = x.sum(-1)
            found.append(Requirement(f"the sum of {VALUE}", "N", sums == self.total, sums))
        return found


class Increasing(Vectors):
    """Strictly increasing vectors. The elements' bounds must be constant along the last axis."""

    def describe(self) -> str:
        bounds = self.element.describe()
        return "ordered" if bounds == "real" else f"ordered, {bounds}"

    def requirements(self, x: Array) -> list[Requirement]:
        rises = x > padded(cast(self._vectors(x), float)[..., :-1], before=-np.inf)
        return [
            *super().requirements(x),
            Requirement(VALUE, "above the one before it (increasing)", rises, x),
        ]

    def _vectors(self, x: Array) -> Array:
        if not x.ndim:
            raise ModelError("an ordered variable must be a vector. Give its length with n=.")
        return x

    def _check_bounds(self) -> None:
        for bound in (self.lower, self.upper):
            if bound is not None and varies_along_last_axis(bound):
                raise ModelError(
                    "the bounds of an ordered parameter must be the same for all its elements."
                )

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        self._check_bounds()
        last = self._vectors(free).ndim - 1

        def build(lower: Array | None, upper: Array | None) -> tuple[Array, Array]:
            if lower is not None and upper is not None:
                # The gaps, of which there is one more than elements, are shares of the width.
                logits = padded(free, after=0.0)
                log_gaps = logits - logsumexp(logits, -1, keepdims=True)
                value = lower + (upper - lower) * running_sum(ops.exp(log_gaps[..., :-1]), last)
                final = log_gaps[..., -1:] / size(shape[-1])
                return value, log_gaps[..., :-1] + final + ops.log(upper - lower)
            if lower is not None:
                return lower + running_sum(ops.exp(free), last), free
            if upper is not None:
                return upper - running_sum(ops.exp(free), last, backwards=True), free
            gaps = concatenate([free[..., :1], ops.exp(free[..., 1:])], -1)
            return running_sum(gaps, last), padded(free[..., 1:], before=0.0)

        value, log_jacobian = by_bounds(self, build)
        return reshape(value, shape), reshape(log_jacobian, shape)

    def unconstrain(self, x: Array) -> Array:
        self._check_bounds()
        log_gaps = ops.log(_steps(self._vectors(x)))

        def build(lower: Array | None, upper: Array | None) -> tuple[Array]:
            first = x[..., :1] if lower is None else ops.log((x - lower)[..., :1])
            if upper is None:
                return (concatenate([first, log_gaps], -1),)
            final = ops.log((upper - x)[..., -1:])
            if lower is None:
                return (concatenate([log_gaps, final], -1),)
            return (concatenate([first, log_gaps], -1) - final,)

        return by_bounds(self, build)[0]


def varies_along_last_axis(x: Array, rank: int = 0) -> bool:
    """Whether elements may differ along the last axis before an event's `rank` axes."""
    source = x.inputs[0] if x.op.name == "broadcast" else x
    if source.ndim <= rank or source.shape[-1 - rank] <= 1:
        return False
    return not source.known or bool((source.value != source.value.take([0], -1 - rank)).any())


def _helmert(length: int) -> tuple[Array, Array]:
    """For each vector of Helmert's orthonormal basis: how many ones it has, and its scale."""
    ones = np.arange(1.0, length)
    return data(ones), data(1 / np.sqrt(ones * (ones + 1)))


class SumToZero(Support):
    """Vectors that sum to zero. Densities are by area in that plane, which the map preserves."""

    rank = 1

    def describe(self) -> str:
        return "sums to zero"

    def requirements(self, x: Array) -> list[Requirement]:
        sums = x.sum(-1)
        holds = abs(sums) <= TOLERANCE * (1 + abs(x).sum(-1))
        return [Requirement(f"the sum of {VALUE}", "0", holds, sums)]

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        ones, scales = _helmert(shape[-1])
        weights = free * scales
        later = running_sum(weights, free.ndim - 1, backwards=True)
        value = padded(later, after=0.0) - padded(ones * weights, before=0.0)
        return reshape(value, shape), literal(0.0)

    def unconstrain(self, x: Array) -> Array:
        ones, scales = _helmert(x.shape[-1])
        return (x[..., :-1].cumsum(-1) - ones * x[..., 1:]) * scales


class Simplex(SumToZero):
    """Shares of a whole, as the softmax of a vector that sums to zero, which is Stan's map."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict

    def describe(self) -> str:
        return "simplex"

    def requirements(self, x: Array) -> list[Requirement]:
        if softmax_argument(x) is not None:
            return []
        wanted, holds = ("positive", x > 0) if self.strict else ("at least 0", x >= 0)
        signs = Requirement(VALUE, wanted, provable(holds), x)
        return unproved([signs, must_be_one(f"the sum of {VALUE}", x.sum(-1))])

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        logits, _ = super().constrain(free, shape)
        log_shares = logits - logsumexp(logits, -1, keepdims=True)
        length = size(shape[-1])
        return broadcast(ops.exp(log_shares), shape), log_shares + 0.5 * ops.log(length) / length

    def unconstrain(self, x: Array) -> Array:
        return super().unconstrain(ops.log(x))


def must_be_one(subject: str, values: Array) -> Requirement:
    return Requirement(subject, "1", abs(values - 1) <= TOLERANCE, values)
