"""Computes any quantity of a model from stored draws, in chunks, the same on every read."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from slicpy.arrays import Array, topological, variable, variables_in
from slicpy.arrays.array import DATA
from slicpy.arrays.axes import Shape, levels_of
from slicpy.arrays.demand import elements_read
from slicpy.distributions.law import Draws
from slicpy.inference.seeds import stream
from slicpy.passes.activity import LIKELIHOOD, PREDICTION, outcomes
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site

CHUNK_ELEMENTS = 1 << 18  # of the largest array in a chunk of draws, so that it stays in cache
MOST_SUMMARISED_EFFECTS = 2000  # More that are drawn on demand count as being as large as the data.

Sampler = Callable[[Draws, slice], np.ndarray]
"""Gives a variable's values for a chunk of draws, whose place among all draws is the slice.

It may have a method `only(is_read)` that gives a cheaper sampler of just those elements.
"""


class _OnDemand(dict[Array, np.ndarray]):
    """The variables of one chunk of draws. Each is fetched or drawn when it is first read."""

    def __init__(self, quantities: Quantities, rows: slice, samplers: Mapping[str, Sampler]):
        self.quantities, self.rows, self.samplers = quantities, rows, samplers

    def provide(self, arrays: Sequence[Array]) -> None:
        source = self.quantities
        stack = [leaf for leaf in variables_in(arrays) if leaf not in self]
        while stack:
            leaf = stack[-1]
            if leaf in self:
                stack.pop()
            elif lacking := [other for other in source.needs(leaf) if other not in self]:
                stack += lacking
            else:
                self[leaf] = self._made(stack.pop())

    def _made(self, leaf: Array) -> np.ndarray:
        source, name = self.quantities, leaf.attrs[0]
        if name in source.stored:
            return source.stored[name][self.rows]
        if leaf in source.replayed:
            return source.replayed[leaf][self.rows]
        draws = Draws(self.rows.stop - self.rows.start, source.stream(leaf, self.rows), self)
        if name in self.samplers:
            return self.samplers[name](draws, self.rows)
        return source.draw(source.sites[leaf], draws)


class Quantities:
    """Every name of a model, as arrays over `count` draws.

    Args:
        stored: Values of variables by name, each of shape `(count, *shape)`.
        seed: Each variable that is not stored is drawn from its own stream of this.
        samplers: Ways to draw variables other than from their laws. They see the stored ones.
    """

    def __init__(
        self,
        resolved: Resolved,
        stored: Mapping[str, np.ndarray],
        count: int,
        seed: np.random.SeedSequence,
        samplers: Mapping[str, Sampler] | None = None,
    ) -> None:
        self.resolved, self.stored, self.count, self.seed = resolved, stored, count, seed
        self.samplers = samplers or {}
        self.replayed: dict[Array, np.ndarray] = {}  # draws that came with a saved fit
        self.sites = {s.value: s for s in resolved.sites.values() if not s.value.known}
        self._needs: dict[Array, list[Array]] = {}

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """What can be read. An observed variable adds its likelihood and its prediction."""
        named = self.resolved.named
        found = {name: value for name, value in named.items() if isinstance(value, Array)}
        found |= {n: s.value for n, s in self.resolved.sites.items() if n not in found}
        for name, sites in self.resolved.observed_by_variable.items():
            terms = [site.log_density(without_gaps=True) for site in sites]
            found[name + LIKELIHOOD] = self.resolved.joined(sites, terms)
            found[name + PREDICTION] = self.resolved.joined(sites, list(map(self._replica, sites)))
        return found

    def _replica(self, site: Site) -> Array:
        leaf = variable(site.name + PREDICTION, site.shape, site.law.dtype)
        self.sites[leaf] = Site(
            site.statement, site.law, leaf, site.weights, categories=site.categories
        )
        return leaf

    def stream(self, leaf: Array, rows: slice) -> np.random.Generator:
        """The random numbers of one variable in one chunk."""
        name = leaf.attrs[0].encode()
        key: tuple[int, ...] = (zlib.crc32(name), rows.start)
        if self._checksums[zlib.crc32(name)] > 1:
            key = (*key, *name)
        return np.random.default_rng(stream(self.seed, *key))

    @cached_property
    def _checksums(self) -> Counter[int]:
        """How many variables' names have each. The rare twins are told apart by their spelling."""
        names = {leaf.attrs[0] for leaf in self.sites}
        names |= {site.name + PREDICTION for site in self.resolved.observed}
        return Counter(zlib.crc32(name.encode()) for name in names)

    def draw(self, site: Site, draws: Draws) -> np.ndarray:
        return site.draw(draws)

    def needs(self, leaf: Array) -> list[Array]:
        """The variables that must have values before this one gets its own."""
        if leaf not in self._needs:
            name, site = leaf.attrs[0], self.sites[leaf]
            if name in self.stored:
                found = []
            elif name in self.samplers:
                found = [other for other in self.sites if other.attrs[0] in self.stored]
            else:
                found = variables_in([operand.array for operand in site.law.operands()])
            self._needs[leaf] = found
        return self._needs[leaf]

    @cached_property
    def chunk_length(self) -> int:
        """It depends on the model alone, so that every read makes the same random draws."""
        lowered = [*self.resolved.lowered.values(), *(s.value for s in self.sites.values())]
        sizes = [value.size for value in lowered if isinstance(value, Array) and not value.known]
        sizes += [site.value.size for site in self.resolved.sites.values()]
        return max(CHUNK_ELEMENTS // max([1, *sizes]), 1)

    def chunks(self, arrays: Sequence[Array]) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """The arrays for one run of draws after another; a shared value has one row."""
        samplers, starts = self._samplers_for(arrays), range(0, self.count, self.chunk_length)
        return (self.chunk(arrays, start, samplers) for start in starts)

    def long_chunks(self, arrays: Sequence[Array]) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """As `chunks`. Arrays that draw nothing go by their own size, and not by the model's."""
        leaves = variables_in(arrays)
        if not all(leaf.attrs[0] in self.stored for leaf in leaves):
            yield from self.chunks(arrays)
            return
        sizes = [
            read.size
            for node in topological(arrays)
            if not node.known
            for read in (node, *node.inputs)
        ]
        length = max(CHUNK_ELEMENTS // max([1, *sizes]), self.chunk_length)
        for start in range(0, self.count, length):
            rows = slice(start, min(start + length, self.count))
            values = {leaf: self.stored[leaf.attrs[0]][rows] for leaf in leaves}
            yield rows, Draws(rows.stop - start, np.random.default_rng(0), values).evaluate(arrays)

    def _samplers_for(self, arrays: Sequence[Array]) -> Mapping[str, Sampler]:
        """Samplers that skip what these arrays do not read, such as most clusters' effects."""
        if not any(hasattr(sampler, "only") for sampler in self.samplers.values()):
            return self.samplers
        roots, given = dict.fromkeys(arrays), {*self.stored, *self.samplers}
        while more := [
            operand.array
            for leaf in variables_in(list(roots))
            if leaf.attrs[0] not in given
            for operand in self.sites[leaf].law.operands()
            if operand.array not in roots
        ]:
            roots |= dict.fromkeys(more)
        samplers = dict(self.samplers)
        for leaf, is_read in elements_read(list(roots)).items():
            if narrowed := getattr(samplers.get(leaf.attrs[0]), "only", None):
                samplers[leaf.attrs[0]] = narrowed(is_read)
        return samplers

    def chunk(
        self, arrays: Sequence[Array], start: int, samplers: Mapping[str, Sampler] | None = None
    ) -> tuple[slice, list[np.ndarray]]:
        """The run of draws from `start`, a multiple of `chunk_length`."""
        rows = slice(start, min(start + self.chunk_length, self.count))
        values = _OnDemand(self, rows, samplers or self.samplers)
        values.provide(arrays)
        return rows, Draws(rows.stop - start, np.random.default_rng(0), values).evaluate(arrays)

    def compute(self, arrays: Sequence[Array]) -> list[np.ndarray]:
        results: list[np.ndarray] = [
            np.empty((self.count, *array.shape), array.dtype) for array in arrays
        ]
        for rows, values in self.long_chunks(arrays):
            for result, value in zip(results, values):
                result[rows] = value
        return results

    def is_row_sized(self, name: str) -> bool:
        """Whether this is as large as the data: a prediction, say, or a named predictor."""
        if name not in self.resolved.program.statements:
            return True
        array = self.arrays[name]
        if array.size > MOST_SUMMARISED_EFFECTS and any(
            leaf.attrs[0] in self.samplers for leaf in variables_in([array])
        ):
            return True
        if name in self.stored or array.shape[:1] not in self._rows or levels_of(array.shape[0]):
            return False
        if self.resolved.observed and array.size > MOST_SUMMARISED_EFFECTS:
            return True
        known = [node for node in topological([array]) if node.op is DATA and node.attrs[0]]
        return name not in self.resolved.sites and any(x.shape[:1] in self._rows for x in known)

    @cached_property
    def _rows(self) -> set[Shape]:
        """The lengths of the outcomes, of the names that they are slices of, and of the table."""
        resolved, program = self.resolved, self.resolved.program
        names = {*outcomes(program), *resolved.classes.observed, *program.from_table}
        names |= {program[name].variable for name in names}
        if resolved.factors:  # A factor may score any of the data.
            names |= program.values.keys()
        return {getattr(resolved.named.get(name), "shape", ())[:1] for name in names} - {()}
