"""The result of every way of fitting, simulating or predicting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError, blame, suggestion
from slicpy.inference.display import as_html, as_text
from slicpy.inference.memory import check_fits
from slicpy.inference.quantities import Quantities, Sampler
from slicpy.language.model import Model, model_of
from slicpy.passes.activity import LIKELIHOOD, PREDICTION
from slicpy.passes.resolve import Resolved

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_REMEMBERED = 1 << 26  # bytes of a computed quantity that are kept for its next reading


class UnknownName(ModelError, KeyError):
    """A fit has no such name."""


class Fit:
    """Draws of a model's quantities. `fit[name]` has shape `(chains, draws, *shape)`.

    Only the parameters are stored. The rest is computed when it is read, the same every time.

    Attributes:
        method: "NUTS", "SVI", or "direct" for independent draws.
        settings: The `sl.NUTS(...)` or `sl.SVI(...)` that made it, or None.
        stats: The sampler's statistics by name, each of shape `(chains, draws)`.
        info: What the method reports about its run.
        complete: False if the run was interrupted, and so has fewer draws than were asked for.
    """

    def __init__(
        self,
        resolved: Resolved,
        stored: Mapping[str, np.ndarray],
        shape: tuple[int, int],
        seed: np.random.SeedSequence,
        method: str = "direct",
        stats: Mapping[str, np.ndarray] | None = None,
        info: Mapping[str, Any] | None = None,
        samplers: Mapping[str, Sampler] | None = None,
        complete: bool = True,
    ) -> None:
        self.resolved, self.method, self.complete = resolved, method, complete
        self.chains, self.draws = shape
        self.settings: Any = None
        self.stats, self.info = dict(stats or {}), dict(info or {})
        self.quantities = Quantities(resolved, stored, self.chains * self.draws, seed, samplers)
        self.computed: dict[str, np.ndarray] = {}

    @property
    def model(self) -> Model:
        """The model that was fitted, with its data."""
        return model_of(self.resolved.program)

    @property
    def divergences(self) -> int:
        """How many of the draws ended a divergent trajectory."""
        return int(np.sum(self.stats.get("diverging", 0)))

    @property
    def names(self) -> list[str]:
        """The names that summaries and exports hold: all that vary, but for row-sized ones."""
        quantities = self.quantities
        return [
            name
            for name, array in quantities.arrays.items()
            if not array.known
            and name not in self.resolved.factors
            and "[" not in name  # an observed slice, whose gaps its whole variable has
            and not quantities.is_row_sized(name)
        ]

    def __getitem__(self, name: str) -> np.ndarray:
        values = self.draws_of(name)
        if name in self.quantities.stored or name in self.computed:
            self._check_fits(name)
            values = values.copy()  # so that changing it changes nothing here
        return values.reshape(self.chains, self.draws, *values.shape[1:])

    def draws_of(self, name: str) -> np.ndarray:
        """One chain's draws after another, of shape `(chains * draws, *shape)`. Not a copy."""
        quantities = self.quantities
        values = quantities.stored.get(name, self.computed.get(name))
        if values is None:
            array = self.array(name)
            if array.known:
                return np.broadcast_to(array.value, (quantities.count, *array.shape))
            self._check_fits(name)
            statement = self.resolved.program.statements.get(name)
            with blame(name, statement.position if statement else None):
                [values] = quantities.compute([array])
            if values.nbytes <= MOST_REMEMBERED and not quantities.is_row_sized(name):
                self.computed[name] = values
        return values

    def _check_fits(self, name: str) -> None:
        check_fits(
            8 * self.quantities.count * self.array(name).size if name in self else 0,
            f"Reading all draws of '{name}'",
            f"Take a few at a time from fit.chunks({name!r}), or use fit.summary({name!r}).",
        )

    def chunks(self, name: str) -> Iterator[np.ndarray]:
        """The draws of a quantity of any size, a few at a time, each of shape `(few, *shape)`.

        They come one chain after another, and are the very numbers that `fit[name]` gives.
        """
        array, quantities = self.array(name), self.quantities
        if name in self.computed:
            starts = range(0, quantities.count, length := quantities.chunk_length)
            return (self.computed[name][start : start + length].copy() for start in starts)
        return (
            np.array(np.broadcast_to(values, (rows.stop - rows.start, *array.shape)), array.dtype)
            for rows, [values] in quantities.long_chunks([array])
        )

    def remember(self, name: str, values: np.ndarray) -> None:
        """Take draws that were saved, in place of computing or drawing them again."""
        self.computed[name] = values
        if (array := self.array(name)) in self.quantities.sites:
            self.quantities.replayed[array] = values

    def array(self, name: str) -> Any:
        """The node of the array graph that gives a quantity."""
        arrays = self.quantities.arrays
        if name not in arrays:
            raise UnknownName(
                f"The fit has no numbers named {name!r}. {suggestion(str(name), arrays)}"
            )
        return arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.quantities.arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def keys(self) -> list[str]:
        return self.names

    def labels(self, name: str) -> tuple[list[Any] | None, ...]:
        """For each axis of a quantity, its labels, or None if it goes by position."""
        found = map(levels_of, self.array(name).shape)
        return tuple(None if levels is None else _listed(levels.labels) for levels in found)

    def summary(self, names: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Mean, SD, quantiles and convergence diagnostics: a row for each element of `names`."""
        from slicpy.inference.summaries import summary

        return summary(self, self._chosen(names))

    def to_arviz(
        self,
        names: str | Sequence[str] | None = None,
        *,
        log_likelihood: bool = False,
        prediction: bool = False,
    ) -> xr.DataTree:
        """A DataTree for ArviZ. Its groups that are as large as the data come when asked for."""
        from slicpy.inference.reports import data_tree

        observed = self.resolved.observed_by_variable
        suffixes = [LIKELIHOOD] * log_likelihood + [PREDICTION] * prediction
        return data_tree(self, self._chosen(names) + [n + s for s in suffixes for n in observed])

    def _chosen(self, names: str | Sequence[str] | None) -> list[str]:
        return self.names if names is None else [names] if isinstance(names, str) else list(names)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def _listed(labels: np.ndarray) -> list[Any]:
    """NumPy's own conversion would turn dates in nanoseconds into integers."""
    if (kind := labels.dtype.kind) in "Mm" and (labels == labels.astype(f"{kind}8[us]")).all():
        labels = labels.astype(min(labels.dtype, np.dtype(f"{kind}8[us]")))
    return labels.tolist()
