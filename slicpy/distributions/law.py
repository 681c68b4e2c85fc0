"""What the passes know of a distribution whose arguments are arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slicpy.arrays import Array, as_array, cast, evaluate_draws, literal
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import lifted
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.movement import broadcast
from slicpy.errors import ModelError, first_fault

VALUE = "the value"
LARGEST_COUNT = 2.0**62


class Requirement(NamedTuple):
    """A condition that reads "`subject` must be `wanted`", such as "sigma", "positive".

    `holds` is Boolean. `shown` broadcasts against it, and is what an error quotes.
    """

    subject: str
    wanted: str
    holds: Array
    shown: Array

    def about(self, name: str) -> Requirement:
        """A support's condition as one on an argument: "sum of theta", for instance."""
        return self._replace(subject=self.subject.replace(VALUE, name).removeprefix("the "))


class Operand(NamedTuple):
    """An array that a law reads. Its last `rank` axes belong to one event."""

    array: Array
    rank: int = 0

    @property
    def batch_shape(self) -> Shape:
        return self.array.shape[: self.array.ndim - self.rank]


def all_of(conditions: Iterable[Array]) -> Array:
    return functools.reduce(ops.logical_and, conditions, literal(True))


def any_of(conditions: Iterable[Array]) -> Array:
    return functools.reduce(ops.logical_or, conditions, literal(False))


class Support:
    """Where a value may lie, and its map from the whole real space. Bounds may be any arrays.

    `rank` counts the axes of one event. `lower` and `upper` are None where there is no bound.
    """

    dtype: type = float
    rank: int = 0
    lower: Array | None = None
    upper: Array | None = None

    @property
    def least(self) -> Array:
        return literal(-np.inf) if self.lower is None else self.lower

    @property
    def greatest(self) -> Array:
        return literal(np.inf) if self.upper is None else self.upper

    def describe(self) -> str:
        """A few words for a table, such as "real", "> 0" or "simplex"."""
        raise NotImplementedError

    def requirements(self, x: Array) -> list[Requirement]:
        """What a given value must meet. Their subject is "the value", or a part of it."""
        raise NotImplementedError

    def contains(self, x: Array) -> Array:
        """Whether each event meets every requirement."""
        conditions = [requirement.holds for requirement in self.requirements(x)]
        if self.rank:
            batch = x.ndim - self.rank
            conditions = [holds.all(tuple(range(batch, holds.ndim))) for holds in conditions]
        return all_of(conditions)

    def free_shape(self, shape: Shape) -> Shape:
        """The shape of the unconstrained form of a value of this shape."""
        return shape

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        """The value, and terms whose sum is the log Jacobian."""
        raise self._not_continuous()

    def unconstrain(self, x: Array) -> Array:
        raise self._not_continuous()

    def _not_continuous(self) -> ModelError:
        return ModelError(
            "a variable that takes single values with positive probability cannot be a "
            "parameter. Observe it, or sum it out with sl.mixture."
        )


@dataclass
class Draws:
    """A batch of random draws in the making: `values` holds the variables drawn so far."""

    count: int
    rng: np.random.Generator
    values: dict[Array, np.ndarray]

    def evaluate(
        self, outputs: Sequence[Array], extra: Mapping[Array, np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """Each result has a leading axis of length `count`, or 1."""
        return evaluate_draws(outputs, self.values | dict(extra or {}))

    def aligned(self, operands: Sequence[Operand], batch: Shape) -> list[np.ndarray]:
        """The operands' values, whose leading axes broadcast to `(count, *batch)`."""
        values = self.evaluate([operand.array for operand in operands])
        return [lifted(value, len(batch) + rank) for value, (_, rank) in zip(values, operands)]


class Law:
    """A value's shape is a batch shape, to which `batch_shape` broadcasts, then `event_shape`.

    `categories` is the number of outcomes of a categorical or ordinal law, with its axis's tag.
    A law is `normalised` if its density integrates to one. It is `drawable` if the integral is at
    least finite and constant, so that a variable which nothing reads may leave the joint density.
    """

    name: str
    dtype: type
    support: Support
    batch_shape: Shape
    event_shape: Shape
    categories: int | None = None
    normalised: bool = True
    drawable: bool = True

    def operands(self) -> list[Operand]:
        """Every array that this law and its inner laws read."""
        raise NotImplementedError

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        """The same law on other arrays, taken in the order of `operands`."""
        raise NotImplementedError

    def for_outcome(self, x: Array) -> Law:
        """The law that predicts an observed `x`: a multinomial takes its totals from it."""
        return self

    def location_scale(self) -> tuple[Array, Array] | None:
        """The location and scale, if the value is their affine map of one that is free of them."""
        return None

    def requirements(self) -> list[Requirement]:
        """What the arguments must meet. One that holds by construction may be left out."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        """The normalised log density of each event, where all requirements hold."""
        raise NotImplementedError

    def guarded_logpdf(self, x: Array) -> Array:
        """The log density of any value: minus infinity outside the support."""
        x = broadcast(x, broadcast_shapes(x.shape, self.batch_shape + self.event_shape))
        return ops.where(self.support.contains(x), self.logpdf(x), -np.inf)

    def is_atom(self, x: Array) -> Array:
        """Where, within the support, `logpdf` is a probability rather than a density."""
        return literal(self.dtype is int)

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        """The log probability above or below any float `x`, which a `closed` tail includes."""
        raise ModelError(f"{self.name} has no distribution function.")

    def logcdf(self, x: Any) -> Array:
        """log P(X <= x)."""
        return self._whole_tail(x, above=False)

    def logsf(self, x: Any) -> Array:
        """log P(X > x)."""
        return self._whole_tail(x, above=True)

    def _whole_tail(self, x: Any, above: bool) -> Array:
        x = cast(as_array(x), float)
        tail = self.log_tail(x, above, closed=not above)
        return broadcast(tail, broadcast_shapes(x.shape, self.batch_shape))

    def quantile(self, draws: Draws, log_p: np.ndarray, above: np.ndarray) -> np.ndarray | None:
        """For a scalar law, the values with these tails, if there is a formula for them."""
        return None

    def sample(self, draws: Draws, batch: Shape) -> np.ndarray:
        """Unchecked values of shape `(draws.count, *batch, *event_shape)`."""
        raise NotImplementedError

    def draw(self, draws: Draws, shape: Shape) -> np.ndarray:
        """Values of shape `(draws.count, *shape)`; `shape` includes the event's axes."""
        arrays = [operand.array for operand in self.operands()]
        arguments = dict(zip(arrays, draws.evaluate(arrays)))
        draws = Draws(draws.count, draws.rng, draws.values | arguments)
        self._check_arguments(draws, arguments.values())
        with np.errstate(all="ignore"):
            values = self.sample(draws, tuple(shape[: len(shape) - len(self.event_shape)]))
        if values.dtype.kind == "f":
            fits = np.abs(values) < LARGEST_COUNT if self.dtype is int else np.isfinite(values)
            if not fits.all():
                raise ModelError(
                    f"a draw from {self.name} overflows: it {_fault(~fits, values)}. "
                    "Narrow the priors, or rescale the predictors."
                )
        return values.astype(self.dtype, copy=False)

    def _check_arguments(self, draws: Draws, arguments: Iterable[np.ndarray]) -> None:
        for subject, wanted, holds, shown in self.requirements():
            (met,) = draws.evaluate([holds])
            if not met.all():
                ndim = max(holds.ndim, shown.ndim)
                fault = _fault(~lifted(met, ndim), lifted(draws.evaluate([shown])[0], ndim))
                raise ModelError(
                    f"{self.name} cannot be drawn from: {subject} must be {wanted}, but it {fault}."
                )
        for value in arguments:
            if value.dtype.kind == "f" and np.isnan(value).any():
                fault = _fault(np.isnan(value), value)
                raise ModelError(f"{self.name} cannot be drawn from: an argument {fault}.")


def _fault(faulty: np.ndarray, values: np.ndarray) -> str:
    """The first fault of the first draw that has one."""
    faulty, values = np.broadcast_arrays(faulty, values)
    draw = faulty.reshape(len(faulty), -1).any(axis=1).argmax()
    return first_fault(faulty[draw], values[draw])
