"""Draws a fit's cluster effects when they are read, the same every time."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from slicpy.distributions.law import Draws
from slicpy.glmm.clusters import Clusters
from slicpy.glmm.design import Membership
from slicpy.glmm.effects import Effect
from slicpy.glmm.recognition import Glmm, recognise
from slicpy.inference.quantities import Sampler
from slicpy.model.program import Program


def effect_samplers(program: Program, info: Mapping[str, Any]) -> dict[str, Sampler]:
    """The `samplers` of a fit by `sl.SVI`. Its `info` holds all that they need, as plain data."""
    source = _EffectSource(recognise(program), info)
    effects = source.glmm.standardised.effects
    return {effect.site.name: functools.partial(source.draw, effect) for effect in effects}


class _EffectSource:
    """All of a cluster's effects are drawn together, from one stream for each chunk of draws."""

    def __init__(self, glmm: Glmm, info: Mapping[str, Any]) -> None:
        self.glmm, self._info = glmm, info
        self._latest: tuple[np.ndarray, int, np.ndarray] | None = None

    def draw(self, effect: Effect, draws: Draws, rows: slice) -> np.ndarray:
        [coefficients] = draws.evaluate([self.glmm.coefficients])
        coefficients = np.broadcast_to(coefficients, (draws.count, coefficients.shape[1]))
        latest = self._latest
        if latest is None or latest[1] != rows.start or not np.array_equal(latest[0], coefficients):
            rng = np.random.default_rng([self._info["effects_seed"], rows.start])
            from_posterior = self._variational if "local_means" in self._info else self._conditional
            latest = self._latest = coefficients, rows.start, from_posterior(coefficients, rng)
        standardised = self.glmm.standardised
        standards = {one.standard: one.from_v(latest[2]) for one in standardised.effects}
        return draws.evaluate([standardised.values[effect.site.value]], standards)[0]

    @functools.cached_property
    def _clusters(self) -> Clusters:
        design = self.glmm.design
        return Clusters(design, Membership(design.group, design.clusters))

    def _conditional(self, coefficients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._clusters.draw(coefficients, self._clusters.origin, rng)

    @functools.cached_property
    def _local_roots(self) -> tuple[np.ndarray, np.ndarray]:
        """Which clusters have rows, and the Cholesky factors of their covariances."""
        covariances = self._info["local_covariances"]
        has_rows = covariances[:, 0, 0] > 0
        return has_rows, np.linalg.cholesky(covariances[has_rows])

    def _variational(self, coefficients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From q(a_i), with u_i = a_i - B_i beta. A cluster without rows keeps its prior."""
        betas, factors, _ = self.glmm.design.split(coefficients)
        has_rows, roots = self._local_roots
        v = rng.standard_normal((len(betas), *self._info["local_means"].shape))
        u = self._info["local_means"][has_rows] + np.einsum("iab,sib->sia", roots, v[:, has_rows])
        u -= np.einsum("iap,sp->sia", self._info["local_maps"][has_rows], betas)
        v[:, has_rows] = u @ np.linalg.inv(factors).mT
        return v
