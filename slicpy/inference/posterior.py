"""The compiled posterior that chains run on, in coordinates that each chain tunes for itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slicpy.arrays import Array, gradient, variable
from slicpy.arrays.array import Evaluator
from slicpy.kernels import Kernel
from slicpy.model.program import Program
from slicpy.passes.resolve import resolve
from slicpy.rewrites.plan import plan
from slicpy.rewrites.tuning import measure, tuning_from

CHUNK_ELEMENTS = 1 << 16  # of the positions that are mapped at once, so that they stay in cache
SMALL_CHANGE = 0.15  # in units of the spread of the draws
GROWING_RELUCTANCE = 1.6  # so that noise in the measurements cannot keep warm-up going


class _Map:
    """Arrays for each row of values of one vector, under a chain's tuning."""

    def __init__(self, outputs: list[Array], source: Array, tuning: list[Array]) -> None:
        self._outputs, self._source, self._tuning = outputs, source, tuning
        self._evaluator = Evaluator(outputs, {source, *tuning})

    def __call__(self, rows: np.ndarray, tuning: Sequence[np.ndarray]) -> list[np.ndarray]:
        given = {leaf: value[None] for leaf, value in zip(self._tuning, tuning)}
        results = [np.empty((len(rows), *output.shape)) for output in self._outputs]
        step = max(CHUNK_ELEMENTS // self._source.size, 1)
        for start in range(0, len(rows), step):
            given[self._source] = rows[start : start + step]
            for result, value in zip(results, self._evaluator(given)):
                result[start : start + step] = value
        return results


class Posterior:
    """Callers see the parameters as written; the sampler's coordinates are this class's own."""

    def __init__(self, program: Program, rewrites: frozenset[str]) -> None:
        self.plan = found = plan(resolve(program), rewrites)
        self.written, self.coordinates = written, coordinates = found.written, found.coordinates
        space, tuning = coordinates or written, coordinates.tuning if coordinates else []
        outputs = [found.log_density, *gradient(found.log_density, [space.position])]
        self.kernel = Kernel([space.position, *tuning], outputs)
        values = [space.values[site.value] for site in written.sites]
        self._to_parameters = _Map(values, space.position, tuning)
        if coordinates:
            standard, nudges = (variable(n, (written.dim,)) for n in ("standard", "nudges"))
            self.probe = Kernel(
                [standard, nudges], coordinates.probe(standard, nudges, found.terms)
            )
            self.to_standard = _Map([coordinates.standard()], space.position, tuning)
            self.from_standard = _Map([coordinates.position_of(standard)], standard, tuning)
            self._from_written = _Map([coordinates.standard_of_written()], written.position, [])

    def target(self, stop: np.ndarray) -> ChainTarget:
        return ChainTarget(self, stop)

    def start(self, target: ChainTarget, written: np.ndarray) -> np.ndarray:
        """The sampler's coordinates for a position of the parameters as written, tuned there."""
        if self.coordinates is None:
            return written
        [standard] = self._from_written(written[None], [])
        target.tune(target.tuning_at(standard) or [np.zeros_like(one) for one in target.tuning])
        return self.from_standard(standard, target.tuning)[0][0]

    def parameters(self, target: ChainTarget, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The draws of each parameter, from a chain's positions."""
        return dict(zip(self.written.places, self._to_parameters(positions, target.tuning)))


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
        self._small_change = SMALL_CHANGE
        self._probe = posterior.probe.instance() if self.tuning else None

    def is_finite_at(self, position: np.ndarray) -> bool:
        self.position[:] = position
        self.instance.run()
        return bool(np.isfinite(self.value[0]) and np.isfinite(self.gradient).all())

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
        [standard] = posterior.to_standard(positions, old)
        late = np.linspace(len(positions) // 2, len(positions) - 1, 3).astype(int)
        self.tune(self.tuning_at(standard[late]) or old)
        [moved] = posterior.from_standard(standard, self.tuning)
        change = (moved - positions).std(axis=0) / (positions.std(axis=0) + 1e-300)
        if np.mean(change**4) ** 0.25 > self._small_change:
            gradients = np.empty_like(moved)
            for position, slopes in zip(moved, gradients):
                slopes[:] = self.gradient if self.is_finite_at(position) else np.nan
            if np.isfinite(gradients).all():
                self._small_change *= GROWING_RELUCTANCE
                return moved, gradients
        self.tune(old)
        return None
