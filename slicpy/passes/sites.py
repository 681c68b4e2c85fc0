"""A `~` statement once its shape and its value are known."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from slicpy.arrays import Array, cast, data
from slicpy.arrays.axes import Shape, broadcast_shapes, broadcasts_to, levels_of
from slicpy.arrays.movement import broadcast, reshape
from slicpy.distributions.law import Draws, Law, Requirement
from slicpy.errors import ModelError, blame, listing
from slicpy.model.columns import Column
from slicpy.model.program import Statement
from slicpy.passes.labels import Coded, Labeller, describe, locate, name_of
from slicpy.passes.lowering import SizedLaw, numbers


@dataclass(frozen=True, eq=False)
class Site:
    """A random variable.

    Attributes:
        value: What other statements read: a variable, unless all of it is given.
        given: Its observed or pinned value. Where it is `missing`, that holds a valid stand-in.
        is_parameter: Whether MCMC samples it, or its missing elements.
        categories: The labels that a categorical outcome's numbers stand for.
        inferred: For a slice of a masked name, where it is masked. Those elements are parameters
            of the whole name's site, and `value` is the slice of that one's.
    """

    statement: Statement
    law: Law
    value: Array
    weights: Array | None = None
    given: Array | None = None
    missing: np.ndarray | None = None
    is_parameter: bool = False
    categories: np.ndarray | None = None
    inferred: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.statement.name

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def batch_shape(self) -> Shape:
        return self.shape[: len(self.shape) - len(self.law.event_shape)]

    @property
    def has_term(self) -> bool:
        """Whether it is part of the log density."""
        return self.is_parameter or self.given is not None

    @property
    def is_drawn(self) -> bool:
        """Whether it, or its missing elements, are drawn directly."""
        return not self.is_parameter and not self.value.known and self.inferred is None

    @property
    def gaps(self) -> np.ndarray | None:
        """Where `given` holds only a stand-in."""
        return self.missing if self.inferred is None else self.inferred

    @property
    def scored(self) -> Array:
        """The value at which the density is taken."""
        is_sampled = self.is_parameter or self.inferred is not None
        return self.value if is_sampled or self.given is None else self.given

    def log_density(self, without_gaps: bool = False) -> Array:
        """One term an event, weighted. A gap that is drawn afterwards counts nothing."""
        terms = broadcast(self.law.logpdf(self.scored), self.batch_shape)
        if self.weights is not None:
            has_zeros = not self.weights.known or not self.weights.value.all()
            terms = np.where(self.weights == 0, 0.0, terms) if has_zeros else terms  # type: ignore[assignment]
            terms = self.weights * terms
        if self.gaps is not None and (without_gaps or self.is_drawn):
            events = self.gaps.reshape(*self.batch_shape, -1).all(axis=-1)
            terms = np.where(data(events), 0.0, terms)  # type: ignore[assignment]
        return terms

    def value_requirements(self) -> list[Requirement]:
        found = self.law.support.requirements(self.scored)
        if self.missing is None or self.is_parameter or self.law.event_shape:
            return found
        return [r._replace(holds=r.holds | data(self.missing)) for r in found]

    def draw(self, draws: Draws) -> np.ndarray:
        """A value a draw. What was given stays as it is."""
        with blame(self.name, self.statement.position):
            drawn = self.law.draw(draws, self.shape)
        if self.given is None:
            return drawn
        assert self.missing is not None
        return np.where(self.missing, drawn, self.given.value).astype(self.value.dtype)


def natural_shape(sized: SizedLaw) -> Shape:
    """The shape that `n`, or else the arguments, give a value."""
    law, batch = sized.law, sized.n
    if batch is None:
        return law.batch_shape + law.event_shape
    if not broadcasts_to(law.batch_shape, batch):
        raise ModelError(
            f"the arguments of {law.name} have shape {law.batch_shape}, which does not broadcast "
            f"to n={batch}. Change n, or leave it out."
        )
    return broadcast_shapes(batch, law.batch_shape) + law.event_shape


def fitted_to(value: Array, sized: SizedLaw) -> Array:
    """A given value with its law's tags. Arguments broadcast up to it, never it up to them."""
    natural, event = natural_shape(sized), sized.law.event_shape
    has_event = value.shape[max(value.ndim - len(event), 0) :] == event
    fits = value.shape == natural if sized.n is not None else broadcasts_to(natural, value.shape)
    if not (has_event and fits):
        squeezed = [[n for n in shape if n != 1] for shape in (value.shape, natural)]
        repair = (
            "One of them is a column: flatten it with .ravel() or [:, 0]."
            if squeezed[0] == squeezed[1]
            else "Give a value for every element, and check that the rows are the same."
        )
        raise ModelError(
            f"the value has shape {value.shape}, but its {sized.law.name} distribution has shape "
            f"{natural}. {repair}"
        )
    return reshape(value, broadcast_shapes(value.shape, natural))


def in_label_order(column: Column, shape: Shape) -> Column:
    """A Series or dict for a labelled first axis, put in that axis's order."""
    levels = levels_of(shape[0]) if shape else None
    if levels is None or not column.is_keyed:
        return column
    keys = np.array(list(column.index), object)
    order = locate(levels.labels, keys)
    if (order < 0).any() or len(keys) != len(order):
        raise ModelError(
            f"the value is indexed by {listing(keys, 4)}, but its axis has {describe(levels)}. "
            "Give one value for each of those labels."
        )
    missing = None if column.missing is None else column.missing[order]
    return replace(column, values=column.values[order], missing=missing)


def outcome_codes(value: Array | Coded, law: Law, labeller: Labeller) -> Array:
    """The numbers that stand for an outcome's labels."""
    levels = None if law.categories is None else levels_of(law.categories)
    if levels is not None:
        return labeller.positions(value, levels)
    count = 2 if law.name.startswith("bernoulli") else law.categories
    if not isinstance(value, Coded) or count is None:
        array = numbers(value)
        return cast(array, int) if array.dtype is bool else array
    if len(value.categories) != count:
        raise ModelError(
            f"{name_of(value)} has {len(value.categories)} categories ({listing(value.categories)})"
            f", but {law.name} has {count} here. Make it a categorical that lists all {count}."
        )
    if law.name.startswith("ordered") and not value.has_own_order:
        raise ModelError(
            f"{name_of(value)} is text, which has no order but the alphabet's. Give the order: "
            "pd.Categorical(values, categories=[lowest, ..., highest])."
        )
    return value.codes
