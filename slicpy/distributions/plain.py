"""A family with its arguments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays import Array, cast, literal, topological
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.arrays.axes import Shape, broadcast_shapes, tag_of
from slicpy.arrays.composites import as_float
from slicpy.arrays.movement import broadcast
from slicpy.arrays.reductions import SUM
from slicpy.distributions.domains import REAL_VECTOR, SIZE, as_support
from slicpy.distributions.inversion import by_inversion
from slicpy.distributions.law import Draws, Law, Operand, Requirement
from slicpy.distributions.proofs import is_true, unproved
from slicpy.errors import ModelError

if TYPE_CHECKING:
    from slicpy.distributions.family import Family


class Plain(Law):
    """`arguments` are arrays, but a size is an integer and an omitted total is None."""

    def __init__(
        self, family: Family, arguments: Sequence[Any], conditions: Sequence[Requirement] = ()
    ) -> None:
        self.family, self.name, self.conditions = family, family.name, conditions
        self.normalised = self.drawable = family.normalised
        self.named = dict(zip(family.parameters, arguments))
        length = self._event_length()
        for name, argument in self.named.items():
            if family.domains[name] is REAL_VECTOR and length is not None and not argument.ndim:
                self.named[name] = broadcast(argument, (length,))
            elif isinstance(argument, Array) and argument.ndim < family.domains[name].rank:
                kind = "a vector" if family.domains[name].rank == 1 else "a matrix"
                raise ModelError(
                    f"{name} of {family!r} must be {kind}, not shape {argument.shape}."
                )
        self.arguments = tuple(self.named.values())
        self._floats = [as_float(one) if isinstance(one, Array) else one for one in self.arguments]
        support = family.support
        self.support = as_support(support(*self.arguments)) if callable(support) else support
        self.dtype = self.support.dtype
        self.batch_shape = broadcast_shapes(*[one.batch_shape for one in self.operands()])
        if self.support.rank and length is None:
            raise ModelError(f"{self.name} needs a vector, matrix or size among its arguments.")
        self.event_shape = () if length is None else (length,) * self.support.rank
        self.categories = family.categories(*self.arguments) if family.categories else None

    def _event_length(self) -> int | None:
        """The one length of all the arguments' event axes, with a tag if any has one."""
        lengths: list[int] = []
        for name, argument in self.named.items():
            if self.family.domains[name] is SIZE:
                lengths.append(argument)
            elif (rank := self.family.domains[name].rank) and argument.ndim >= rank:
                lengths += argument.shape[-rank:]
        if len(set(lengths)) > 1:
            shapes = [f"{n} has shape {getattr(a, 'shape', ())}" for n, a in self.named.items()]
            raise ModelError(
                f"the vectors and square matrices of {self.name} must have one size, but "
                f"{' and '.join(shapes)}."
            )
        return max(lengths, key=lambda length: tag_of(length) is not None, default=None)

    def operands(self) -> list[Operand]:
        domains, given = self.family.domains, self.named.items()
        return [Operand(one, domains[name].rank) for name, one in given if isinstance(one, Array)]

    def _replaced(self, values: Iterator[Any]) -> list[Any]:
        return [next(values) if isinstance(one, Array) else one for one in self.arguments]

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return Plain(self.family, self._replaced(arrays))

    def for_outcome(self, x: Array) -> Law:
        if self.family.total is None or self.arguments[-1] is not None:
            return self
        return Plain(self.family, [*self.arguments[:-1], x.sum(-1)], self.conditions)

    def location_scale(self) -> tuple[Array, Array] | None:
        if self.family.location_scale is None:
            return None
        location, scale = self.family.location_scale
        return as_float(self.named[location]), as_float(self.named[scale])

    def requirements(self) -> list[Requirement]:
        found = list(self.conditions)
        for name, argument in self.named.items():
            if isinstance(argument, Array):
                conditions = self.family.domains[name].requirements(argument)
                found += [condition.about(name.rstrip("_")) for condition in conditions]
        if self.family.requires:
            found += self.family.requires(*self._floats)
        return unproved(found)

    def logpdf(self, x: Array) -> Array:
        batch_rank = x.ndim - len(self.event_shape)
        if batch_rank < 0 or x.shape[batch_rank:] != self.event_shape:
            raise ModelError(
                f"a value of this {self.name} has shape {self.event_shape}, which does not fit "
                f"shape {x.shape}."
            )
        shape = broadcast_shapes(x.shape[:batch_rank], self.batch_shape)
        density = as_float(self.family.logpdf(cast(x, float), *self._floats))
        if density.ndim > len(shape) or (density.ndim < batch_rank and self._sums(density)):
            raise ModelError(
                f"the logpdf of {self.name} must give one element for each event, shape {shape}, "
                f"not shape {density.shape}."
            )
        return broadcast(density, shape)

    def _sums(self, density: Array) -> bool:
        """Whether a density with too few axes has lost them in a sum, as `np.sum(...)` does."""
        given = {one for one in self._floats if isinstance(one, Array)}
        own = [node for node in topological([density], given.__contains__) if node not in given]
        return any(node.op is SUM for node in own)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        if self.support.rank or not self.normalised:
            return super().log_tail(x, above, closed)
        if self.dtype is int:
            x = ops.ceil(x) - 1 if above == closed else ops.floor(x)
        starts_with_atom = self.dtype is int and self.support.lower is not None
        none_below = x < self.support.least if starts_with_atom else x <= self.support.least
        all_below = x >= self.support.greatest
        empty, whole = (all_below, none_below) if above else (none_below, all_below)
        if is_true(empty) or is_true(whole):
            return literal(-np.inf if is_true(empty) else 0.0)
        return ops.where(empty, -np.inf, ops.where(whole, 0.0, self._inner_tail(x, above)))

    def _inner_tail(self, x: Array, above: bool) -> Array:
        """log P(X > x) or log P(X <= x), for `x` within the support."""
        family = self.family
        if self.dtype is int and x is self.support.lower:  # as in a hurdle
            return ops.log1mexp(self.logpdf(x)) if above else self.logpdf(x)
        centre = (self.location_scale() or [literal(0.0)])[0]
        if family.symmetric and (x is centre or is_literal(x - centre, 0)):
            return literal(math.log(0.5))
        own, other = (family.logsf, family.logcdf) if above else (family.logcdf, family.logsf)
        if own:
            return as_float(own(x, *self._floats))
        if other and family.symmetric:
            return as_float(other(2 * centre - x, *self._floats))
        if other:
            return ops.log1mexp(other(x, *self._floats))
        raise ModelError(
            f"{self.name} has no distribution function, which truncation and censoring need. "
            "Give sl.distribution a logcdf."
        )

    def _numpy_arguments(self, draws: Draws, batch: Shape) -> list[Any]:
        operands = [Operand(as_float(array), rank) for array, rank in self.operands()]
        return self._replaced(iter(draws.aligned(operands, batch)))

    def quantile(self, draws: Draws, log_p: np.ndarray, above: np.ndarray) -> np.ndarray | None:
        formula = self.family.quantile
        return formula(log_p, above, *self._numpy_arguments(draws, ())) if formula else None

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        family, size = self.family, (draws.count, *map(int, batch))
        if not self.normalised:
            raise ModelError(
                f"{self.name} is improper, so it cannot be drawn from. Give it a proper prior, "
                "or both bounds."
            )
        if family.total and self.arguments[-1] is None:
            raise ModelError(f"{self.name} cannot be drawn from without its total, {family.total}.")
        if family.sampler is None:
            if self.support.rank or not (family.logcdf or family.logsf):
                raise ModelError(
                    f"{self.name} cannot be drawn from. Give sl.distribution a sampler, or for "
                    "single numbers a logcdf."
                )
            return by_inversion(self, draws, batch)
        values = np.asarray(family.sampler(draws.rng, size, *self._numpy_arguments(draws, batch)))
        if values.shape != size + self.event_shape:
            raise ModelError(
                f"the sampler of {self.name} returned shape {values.shape} for size {size}; it "
                f"must return shape {size + self.event_shape}."
            )
        return values
