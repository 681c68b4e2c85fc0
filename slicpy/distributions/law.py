"""What the passes know of a distribution whose arguments are arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slicpy.arrays import Array, evaluate_draws
from slicpy.arrays.axes import Shape


class Requirement(NamedTuple):
    """A condition that reads "`subject` must be `wanted`", such as "sigma", "positive".

    `holds` is Boolean. `shown` broadcasts against it, and is what an error quotes.
    """

    subject: str
    wanted: str
    holds: Array
    shown: Array


class Support:
    """Where a value may lie, and its map from the whole real space. Bounds may be any arrays."""

    def describe(self) -> str:
        """A few words for a table, such as "real", "> 0" or "simplex"."""
        raise NotImplementedError

    def requirements(self, x: Array) -> list[Requirement]:
        """What a given value must meet. Their subject is "the value"."""
        raise NotImplementedError

    def free_shape(self, shape: Shape) -> Shape:
        """The shape of the unconstrained form of a value of this shape."""
        return shape

    def constrain(self, free: Array, shape: Shape) -> tuple[Array, Array]:
        """The value, and terms whose sum is the log Jacobian."""
        raise NotImplementedError

    def unconstrain(self, x: Array) -> Array:
        raise NotImplementedError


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


class Law:
    """A value's shape is a batch shape, to which `batch_shape` broadcasts, then `event_shape`.

    `categories` is the number of outcomes of a categorical or ordinal law, with its axis's tag.
    """

    name: str
    dtype: type
    support: Support
    batch_shape: Shape
    event_shape: Shape
    categories: int | None = None

    def requirements(self) -> list[Requirement]:
        """What the arguments must meet. One that holds by construction may be left out."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        """The normalised log density of each event, where all requirements hold."""
        raise NotImplementedError

    def draw(self, draws: Draws, shape: Shape) -> np.ndarray:
        """Values of shape `(draws.count, *shape)`; `shape` includes the event's axes."""
        raise NotImplementedError
