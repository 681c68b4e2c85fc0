"""The result of every way of fitting, simulating or predicting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError, suggestion
from slicpy.inference.quantities import Quantities, Sampler
from slicpy.language.model import Model, model_of
from slicpy.passes.resolve import Resolved

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class UnknownName(ModelError, KeyError):
    """A fit has no such name."""


class Fit:
    """Draws of a model's quantities. `fit[name]` has shape `(chains, draws, *shape)`.

    Only the parameters are stored. The rest is computed when it is read, the same every time.

    Attributes:
        method: "NUTS", "SVI", or "direct" for independent draws.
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
        self.stats, self.info = dict(stats or {}), dict(info or {})
        self.quantities = Quantities(resolved, stored, self.chains * self.draws, seed, samplers)
        self._computed = dict(stored)

    @property
    def model(self) -> Model:
        return model_of(self.resolved.program)

    @property
    def divergences(self) -> int:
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
            and not quantities.is_row_sized(name)
        ]

    def __getitem__(self, name: str) -> np.ndarray:
        values = self._computed.get(name)
        if values is None:
            array = self._array(name)
            if array.known:
                return np.broadcast_to(array.value, (self.chains, self.draws, *array.shape))
            [values] = self.quantities.compute([array])
            if not self.quantities.is_row_sized(name):
                self._computed[name] = values
        if name in self._computed:
            values = values.copy()  # so that changing it changes nothing here
        return values.reshape(self.chains, self.draws, *values.shape[1:])

    def _array(self, name: str) -> Any:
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
        found = map(levels_of, self._array(name).shape)
        return tuple(None if levels is None else levels.labels.tolist() for levels in found)

    def summary(self, names: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Mean, SD, quantiles and convergence diagnostics: a row for each element of `names`."""
        from slicpy.inference.reports import summary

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

        return data_tree(self, self._chosen(names), log_likelihood, prediction)

    def _chosen(self, names: str | Sequence[str] | None) -> list[str]:
        return self.names if names is None else [names] if isinstance(names, str) else list(names)

    def __repr__(self) -> str:
        state = "" if self.complete else ", incomplete"
        size = f"{self.chains} chains of {self.draws:,} draws by {self.method}{state}"
        return f"<slicpy.Fit, {size}: {', '.join(self.names)}>"
