"""A fit whose draws are made, when they are read, from those of another."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from slicpy.arrays import Array, topological, variables_in
from slicpy.distributions.law import Draws
from slicpy.errors import ModelError
from slicpy.glmm.threads import spread
from slicpy.inference.fit import Fit
from slicpy.inference.quantities import Quantities
from slicpy.passes.labels import Coded
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site
from slicpy.prediction.compiled import CompiledSite, is_worth_compiling
from slicpy.prediction.statements import Carried

LEAST_CHUNK = 64
MOST_KEPT = 1 << 20  # values of a variable that is drawn beforehand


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

    def draw_small_sites(self) -> None:
        """Beside many rows a chunk has few draws, so new groups are drawn beforehand, at once."""
        if self.chunk_length >= min(self.count, LEAST_CHUNK):
            return
        rng = np.random.default_rng(self.seed)
        draws = Draws(self.count, rng, self.replayed)
        for site in self.carried.drawn:
            arrays = [site.value, *(operand.array for operand in site.law.operands())]
            nodes = topological(arrays, lambda node: node.known)
            is_small = all(n.known or n.size * self.count <= MOST_KEPT for n in nodes)
            if is_small and all(leaf in self.replayed for leaf in self.needs(site.value)):
                self.replayed[site.value] = site.draw(draws)

    def draw(self, site: Site, draws: Draws) -> np.ndarray:
        compiled = self._compiled(site.value)
        return compiled.draw(draws) if compiled else site.draw(draws)

    def compute(self, arrays: Sequence[Array]) -> list[np.ndarray]:
        """A large outcome is drawn on all cores, straight into the result."""
        compiled = self._compiled(arrays[0]) if len(arrays) == 1 else None
        if compiled is None:
            return super().compute(arrays)
        [leaf], needs = arrays, self.needs(arrays[0])
        result: np.ndarray = np.empty((self.count, *leaf.shape), leaf.dtype)
        is_ready, samplers = all(n in self.replayed for n in needs), self._samplers_for(needs)

        def fill(start: int) -> None:
            rows = slice(start, min(start + self.chunk_length, self.count))
            if is_ready:
                values = [self.replayed[other][rows] for other in needs]
            else:
                _, values = self.chunk(needs, start, samplers)
            draws = Draws(rows.stop - start, self.stream(leaf, rows), dict(zip(needs, values)))
            compiled.draw(draws, result[rows])

        starts = range(0, self.count, self.chunk_length)
        if is_ready:
            spread(fill, starts)
        else:  # Samplers keep their last chunk, and so go in order.
            list(map(fill, starts))
        return [result]

    def _compiled(self, leaf: Array) -> CompiledSite | None:
        site = self.sites.get(leaf)
        if site is None or leaf in self.replayed or leaf.attrs[0] in self.samplers:
            return None
        if leaf not in self.kernels:
            self.kernels[leaf] = (
                CompiledSite(site) if is_worth_compiling(site, self.count) else None
            )
        return self.kernels[leaf]

    @cached_property
    def kernels(self) -> dict[Array, CompiledSite | None]:
        return {}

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
        for name, values in source.quantities.stored.items() if source else ():
            if name in reused:
                self.quantities.replayed[reused[name].value] = values
        self.quantities.draw_small_sites()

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
