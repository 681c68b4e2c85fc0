"""The compiled posterior that chains run on."""

from __future__ import annotations

import numpy as np

from slicpy.arrays import evaluate_draws
from slicpy.inference.log_density import compiled_density
from slicpy.kernels import Kernel
from slicpy.model.program import Program


class ChainTarget:
    """One chain's own workspace, in the form that the sampler takes."""

    retune = None

    def __init__(self, kernel: Kernel, stop: np.ndarray) -> None:
        self.instance = instance = kernel.instance(stop)
        self.address, self.table, self.gradient_cost = instance.address, instance.table, kernel.cost
        self.position = instance.inputs[0]
        self.value, self.gradient = instance.outputs[0].reshape(1), instance.outputs[1]

    def is_finite_at(self, position: np.ndarray) -> bool:
        self.position[:] = position
        self.instance.run()
        return bool(np.isfinite(self.value[0]) and np.isfinite(self.gradient).all())


class Posterior:
    """Callers see the parameters as written; the sampler's coordinates are this class's own."""

    def __init__(self, program: Program) -> None:
        density = compiled_density(program)
        self.written, self.kernel = density.space, density.kernel

    def target(self, stop: np.ndarray) -> ChainTarget:
        return ChainTarget(self.kernel, stop)

    def start(self, target: ChainTarget, written: np.ndarray) -> np.ndarray:
        """The sampler's coordinates for a position of the parameters as written."""
        return written

    def parameters(self, target: ChainTarget, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The draws of each parameter, from a chain's positions."""
        space = self.written
        values = evaluate_draws(list(space.values.values()), {space.position: positions})
        return {site.name: value for site, value in zip(space.sites, values)}
