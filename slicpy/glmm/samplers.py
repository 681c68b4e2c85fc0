"""Draws a fit's cluster effects when they are read, the same every time."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    source = _Source(recognise(program), info)
    effects = source.glmm.standardised.effects
    return {effect.site.name: _EffectSampler(source, effect) for effect in effects}


@dataclass(frozen=True)
class _EffectSampler:
    source: _Source
    effect: Effect
    blocks: np.ndarray | None = None

    def only(self, is_read: np.ndarray) -> _EffectSampler:
        """One that gives the same draws of these elements, and saves the work for most others."""
        if self.source.is_variational:
            return self
        by_cluster = np.moveaxis(is_read, self.effect.axis, 0).reshape(self.effect.clusters, -1)
        is_wanted = np.asarray(by_cluster.any(axis=1))
        return replace(self, blocks=self.source.clusters.blocks.holding(is_wanted))

    def __call__(self, draws: Draws, rows: slice) -> np.ndarray:
        glmm = self.source.glmm
        [coefficients] = draws.evaluate([glmm.coefficients])
        coefficients = np.broadcast_to(coefficients, (draws.count, coefficients.shape[1]))
        v = self.source.draw(coefficients, rows.start, self.blocks)
        standards = {effect.standard: effect.from_v(v) for effect in glmm.standardised.effects}
        return draws.evaluate([glmm.standardised.values[self.effect.site.value]], standards)[0]


class _Source:
    """All of a cluster's effects are drawn together, from one stream for each chunk of draws."""

    def __init__(self, glmm: Glmm, info: Mapping[str, Any]) -> None:
        self.glmm, self._info = glmm, info
        self.is_variational = "local_means" in info
        self._latest: tuple[Any, np.ndarray] | None = None

    def draw(self, coefficients: np.ndarray, start: int, blocks: np.ndarray | None) -> np.ndarray:
        key = start, coefficients.tobytes(), None if blocks is None else blocks.tobytes()
        latest = self._latest
        if latest is None or latest[0] != key:
            rng = np.random.default_rng([self._info["effects_seed"], start])
            if self.is_variational:
                latest = key, self._variational(coefficients, rng)
            else:
                latest = key, self.clusters.draw(coefficients, rng, blocks)
            self._latest = latest
        return latest[1]

    @functools.cached_property
    def clusters(self) -> Clusters:
        design = self.glmm.design
        return Clusters(design, Membership(design.group, design.clusters))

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
