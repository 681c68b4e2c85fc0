"""An axis of groups, to which new rows may add more."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from slicpy.arrays import Array, cast, data
from slicpy.arrays.axes import Axis, Levels
from slicpy.arrays.indexing import check_positions, positions
from slicpy.errors import ModelError, listing
from slicpy.passes.labels import Coded, Contrasts, describe, locate, name_of
from slicpy.prediction.columns import joined, kind_of
from slicpy.prediction.survey import Run

MOST_SKIPPED_POSITIONS = 1_000_000


class Grown(Exception):
    """An axis got longer, so all that was built on its old length must be built again."""


@dataclass(eq=False)
class Groups:
    """The fitted groups of a run, and after them the added ones.

    Attributes:
        renewed: Which fitted groups count as new where a new row has their label.
        are_held_out: Whether all are, because they are the clusters of cross-validation.
        added: The labels of the added groups. Without labels, their positions serve.
    """

    run: Run
    renewed: np.ndarray | None = None
    are_held_out: bool = False
    added: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.run.levels.labels if self.run.levels else np.arange(self.run.length)

    @cached_property
    def axis(self) -> int:
        length, levels = self.run.length + len(self.added), self.run.levels
        if levels is None:
            return length
        if not len(self.added):
            return Axis(length, levels)
        levels = replace(levels, labels=joined(self.fitted, self.added))
        if isinstance(levels, Contrasts):
            whole = Levels(joined(levels.whole.tag.labels, self.added), levels.name)
            levels = replace(levels, whole=Axis(length + 1, whole))
        return Axis(length, levels)

    def describe_added(self) -> str:
        source = f" of '{self.run.levels.name}'" if self.run.levels and self.run.levels.name else ""
        state = "held-out" if self.are_held_out else "new"
        noun = "groups" if len(self.added) > 1 else "group"
        return f"the {state} {noun} {listing(self.added, 3)}{source}"

    def positions(self, index: Coded, is_new: np.ndarray) -> Array:
        """Where each label of the index lies. `is_new` marks the elements of new rows.

        On an axis of contrasts, the baseline comes first.
        """
        labels, codes, levels = index.categories, index.codes.value, self.run.levels
        known = levels.whole.tag.labels if isinstance(levels, Contrasts) else self.fitted
        if codes.size and known.size and kind_of(labels) != kind_of(known):
            wanted = describe(levels) if levels else "positions"
            raise ModelError(
                f"{name_of(index)} holds {listing(labels, 3)}, but it indexes {wanted}."
            )
        old, added = locate(labels, known), locate(labels, self.added)
        is_added = (old < 0)[codes]
        if self.renewed is not None:
            is_renewed = np.append(
                np.full(len(known) - len(self.fitted), self.are_held_out), self.renewed
            )
            is_added = is_added | (is_new & is_renewed[old][codes])
        lacking = np.bincount(codes[is_added & (added < 0)[codes]], minlength=len(labels)) > 0
        if lacking.any():
            self._add(labels[lacking], index)
        places = np.where(is_added, len(known) + added[codes], old[codes])
        return data(places, index.name, index.shape)

    def _add(self, labels: np.ndarray, index: Coded) -> None:
        if self.run.levels is None:
            limit = self.run.length + index.codes.size + MOST_SKIPPED_POSITIONS
            check_positions(
                index.categories[index.codes.value], limit, f"the index {name_of(index)}"
            )
            if self.renewed is None:  # Each group stays at its own position.
                labels = np.arange(self.axis, int(labels.max()) + 1)
        self.added = joined(self.added, labels) if len(self.added) else labels
        vars(self).pop("axis", None)
        raise Grown


def drawn_positions(index: Array | Coded, labels: np.ndarray) -> Array:
    """Where the labels lie that a categorical variable draws."""
    if isinstance(index, Coded):
        places, codes = locate(index.categories, labels), index.codes
    else:
        places, codes = locate(np.arange(int(labels.max()) + 1), labels), cast(index, int)
    return positions(data(places)[codes], len(labels))
