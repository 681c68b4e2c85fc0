"""A fit whose draws are made, when they are read, from those of another."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from slicpy.arrays import Array, variables_in
from slicpy.distributions.law import Draws
from slicpy.errors import ModelError
from slicpy.inference.fit import Fit
from slicpy.inference.quantities import Quantities
from slicpy.passes.labels import Coded
from slicpy.passes.resolve import Resolved
from slicpy.prediction.statements import Carried


class FittedValues:
    """One variable's draws in a fit, for any run of them, exactly as the fit itself gives them."""

    def __init__(self, fit: Fit, name: str) -> None:
        self.quantities, self.name = fit.quantities, name
        self._chunk: tuple[int, np.ndarray] | None = None
        self._samplers = fit.quantities.samplers

    def only(self, is_read: np.ndarray) -> FittedValues:
        """The same for these elements, where the fit can skip drawing the others."""
        narrowed = getattr(self._samplers.get(self.name), "only", None)
        if narrowed is None:
            return self
        fewer = copy.copy(self)
        fewer._chunk, fewer._samplers = None, {**self._samplers, self.name: narrowed(is_read)}
        return fewer

    def __call__(self, draws: Draws | None, rows: slice) -> np.ndarray:
        if self.name in self.quantities.stored:
            return self.quantities.stored[self.name][rows]
        length, parts = self.quantities.chunk_length, []
        for start in range(rows.start - rows.start % length, rows.stop, length):
            chunk = self._chunk
            if chunk is None or chunk[0] != start:
                array = self.quantities.arrays[self.name]
                _, [values] = self.quantities.chunk([array], start, self._samplers)
                chunk = self._chunk = start, values
            parts.append(chunk[1][max(rows.start - start, 0) : rows.stop - start])
        return np.concatenate(parts)


class _CarriedQuantities(Quantities):
    carried: Carried

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """A categorical outcome is its numbers, as in its `_prediction`."""
        found = {}
        for name, value in self.carried.named.items():
            if isinstance(value, Coded) and name in self.carried.survey.resolved.sites:
                value = value.codes
            if isinstance(value, Array):
                found[name] = value
        return found

    def needs(self, leaf: Array) -> list[Array]:
        if leaf not in self._needs:
            operands = [] if leaf.attrs[0] in self.samplers else self.sites[leaf].law.operands()
            self._needs[leaf] = variables_in([operand.array for operand in operands])
        return self._needs[leaf]

    def is_row_sized(self, name: str) -> bool:
        return self.carried.survey.has_rows(self.carried.survey.forms[name])


class Prediction(Fit):
    """What `sl.predict` and `sl.simulate` return.

    Attributes:
        source: The fit whose draws it continues, if there is one.
    """

    def __init__(
        self,
        carried: Carried,
        source: Fit | None,
        shape: tuple[int, int],
        seed: np.random.SeedSequence,
    ) -> None:
        fitted = carried.survey.resolved
        kept = carried.request.kept
        reused = {
            n: s
            for n, s in fitted.sites.items()
            if not s.value.known and (kept is None or n in kept)
        }
        samplers = {name: FittedValues(source, name) for name in reused} if source else {}
        sites = reused | {site.value.attrs[0]: site for site in carried.drawn}
        classes = replace(fitted.classes, observed=frozenset())
        named = {n: v for n, v in carried.named.items() if not isinstance(v, ModelError)}
        factors = {name: named[name] for name in fitted.factors if name in named}
        lowered = carried.expressions.values
        resolved = Resolved(fitted.program, classes, lowered, named, sites, factors)
        is_complete = source is None or source.complete
        super().__init__(resolved, {}, shape, seed, complete=is_complete)
        self.quantities = _CarriedQuantities(resolved, {}, shape[0] * shape[1], seed, samplers)
        self.quantities.carried = self.carried = carried
        self.source = source

    @property
    def names(self) -> list[str]:
        """The outcomes, whatever their size, and the names that any fit has."""
        arrays = self.quantities.arrays
        outcomes = [self.resolved.program[name].variable for name in self.carried.survey.outcomes]
        wanted = {*super().names, *(n for n in outcomes if n in arrays and not arrays[n].known)}
        return [name for name in arrays if name in wanted]

    def array(self, name: str) -> Any:
        value = self.carried.named.get(name)
        if isinstance(value, ModelError):
            raise value
        return super().array(name)
