"""The compiled posterior that chains run on, in coordinates that each chain tunes for itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slicpy.arrays import Array, evaluate_draws, gradient, variable
from slicpy.kernels import Kernel
from slicpy.model.program import Program
from slicpy.passes.resolve import resolve
from slicpy.rewrites.plan import plan
from slicpy.rewrites.tuning import measure, tuning_from

CHUNK_ELEMENTS = 1 << 16  # of the positions that are mapped at once, so that they stay in cache
SMALL_CHANGE = 0.15  # in units of the spread of the draws


class Posterior:
    """Callers see the parameters as written; the sampler's coordinates are this class's own."""

    def __init__(self, program: Program, rewrites: frozenset[str]) -> None:
        self.plan = found = plan(resolve(program), rewrites)
        self.written, self.coordinates = found.written, found.coordinates
        space = self.coordinates or self.written
        self.position, self.values = space.position, space.values
        self.tuning = self.coordinates.tuning if self.coordinates else []
        outputs = [found.log_density, *gradient(found.log_density, [self.position])]
        self.kernel = Kernel([self.position, *self.tuning], outputs)
        if coordinates := self.coordinates:
            self.standard, nudges = (
                variable(n, self.position.shape) for n in ("standard", "nudges")
            )
            probed = coordinates.probe(self.standard, nudges, found.terms)
            self.probe = Kernel([self.standard, nudges], probed)
            self.to_standard = coordinates.standard()
            self.from_standard = coordinates.position_of(self.standard)
            self.written_to_standard = coordinates.standard_of_written()

    def target(self, stop: np.ndarray) -> ChainTarget:
        return ChainTarget(self, stop)

    def start(self, target: ChainTarget, written: np.ndarray) -> np.ndarray:
        """The sampler's coordinates for a position of the parameters as written, tuned there."""
        if self.coordinates is None:
            return written
        [standard] = evaluate_draws(
            [self.written_to_standard], {self.written.position: written[None]}
        )
        target.tune(target.tuning_at(standard) or [np.zeros(leaf.shape) for leaf in self.tuning])
        return target.mapped([self.from_standard], self.standard, standard)[0][0]

    def parameters(self, target: ChainTarget, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The draws of each parameter, from a chain's positions."""
        sites = self.written.sites
        values = target.mapped(
            [self.values[site.value] for site in sites], self.position, positions
        )
        return {site.name: value for site, value in zip(sites, values)}


def posterior_of(program: Program, rewrites: frozenset[str]) -> Posterior:
    if (Posterior, rewrites) not in program.memo:
        program.memo[Posterior, rewrites] = Posterior(program, rewrites)
    return program.memo[Posterior, rewrites]


class ChainTarget:
    """One chain's own workspace and tuning, in the form that the sampler takes."""

    def __init__(self, posterior: Posterior, stop: np.ndarray) -> None:
        self.posterior = posterior
        self.instance = instance = posterior.kernel.instance(stop)
        self.address, self.table = instance.address, instance.table
        self.gradient_cost = posterior.kernel.cost
        self.position, *self.tuning = instance.inputs
        self.value, self.gradient = instance.outputs[0].reshape(1), instance.outputs[1]
        self.retune = self._retune if self.tuning else None
        self._probe = posterior.probe.instance() if self.tuning else None

    def is_finite_at(self, position: np.ndarray) -> bool:
        self.position[:] = position
        self.instance.run()
        return bool(np.isfinite(self.value[0]) and np.isfinite(self.gradient).all())

    def mapped(self, outputs: Sequence[Array], source: Array, rows: np.ndarray) -> list[np.ndarray]:
        """Arrays for each row of values of `source`, under this chain's tuning."""
        tuning = {leaf: value[None] for leaf, value in zip(self.posterior.tuning, self.tuning)}
        results = [np.empty((len(rows), *output.shape)) for output in outputs]
        step = max(CHUNK_ELEMENTS // source.size, 1)
        for start in range(0, len(rows), step):
            values = evaluate_draws(outputs, tuning | {source: rows[start : start + step]})
            for result, value in zip(results, values):
                result[start : start + step] = value
        return results

    def tune(self, values: Sequence[np.ndarray]) -> None:
        for buffer, value in zip(self.tuning, values, strict=True):
            buffer[...] = value

    def tuning_at(self, standard: np.ndarray) -> list[np.ndarray] | None:
        coordinates = self.posterior.coordinates
        assert coordinates is not None and self._probe is not None
        with np.errstate(all="ignore"):
            found = measure(coordinates, self._probe, standard)
            return None if found is None else tuning_from(coordinates, found)

    def _retune(self, positions: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Tune at a few late draws, and give all the draws anew unless little would change."""
        posterior, old = self.posterior, [buffer.copy() for buffer in self.tuning]
        [standard] = self.mapped([posterior.to_standard], posterior.position, positions)
        late = np.linspace(len(positions) // 2, len(positions) - 1, 4).astype(int)
        self.tune(self.tuning_at(standard[late]) or old)
        [moved] = self.mapped([posterior.from_standard], posterior.standard, standard)
        change = (moved - positions).std(axis=0) / (positions.std(axis=0) + 1e-300)
        if np.mean(change**4) ** 0.25 > SMALL_CHANGE:
            gradients = np.empty_like(moved)
            for position, slopes in zip(moved, gradients):
                slopes[:] = self.gradient if self.is_finite_at(position) else np.nan
            if np.isfinite(gradients).all():
                return moved, gradients
        self.tune(old)
        return None
