"""One step of stochastic variational inference for a GLMM (Tan and Nott, 2014).

The effects are partially non-centred: a_i = u_i + B_i beta, so that eta_i = V_i beta + Z_i a_i with
V_i = X_i - Z_i B_i. The approximation is q(beta) q(D) prod_i q(a_i).
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from slicpy.glmm.conjugate import Conjugate, log_determinant
from slicpy.glmm.design import Design
from slicpy.glmm.expectations import Batch, Expectations

_LEAST_GAIN = 1 / 16


class Sums(NamedTuple):
    """What some clusters contribute to the global targets and to the ELBO."""

    clusters: int
    precision: np.ndarray
    gradient: np.ndarray
    scale: np.ndarray
    bound: float
    auxiliary_derivatives: np.ndarray


def combined(parts: list[Sums]) -> Sums:
    return Sums._make(map(sum, zip(*parts)))


class Target(NamedTuple):
    """P_hat, g_hat and S_hat."""

    precision: np.ndarray
    gradient: np.ndarray
    scale: np.ndarray


@dataclasses.dataclass
class LocalFactors:
    """q(a_i) = N(means[i], covariances[i]), with B_i = maps[i]."""

    means: np.ndarray
    covariances: np.ndarray
    maps: np.ndarray
    gains: np.ndarray
    """The fraction of its proposed change that a covariance takes."""
    last_changes: np.ndarray

    @classmethod
    def at_zero(cls, clusters: int, effects: int, fixed: int) -> LocalFactors:
        shapes = [(effects,), (effects, effects), (effects, fixed)]
        means, covariances, maps = (np.zeros((clusters, *shape)) for shape in shapes)
        return cls(means, covariances, maps, np.ones(clusters), np.zeros(clusters))

    def take(self, clusters: np.ndarray) -> LocalFactors:
        return LocalFactors(*(array[clusters] for array in vars(self).values()))

    def put(self, clusters: np.ndarray, factors: LocalFactors) -> None:
        for array, values in zip(vars(self).values(), vars(factors).values()):
            array[clusters] = values


@dataclasses.dataclass
class Approximation:
    """The state of the algorithm. `population` is N, the number of clusters that have rows."""

    design: Design
    expectations: Expectations
    prior: Conjugate
    population: int
    globals: Conjugate
    locals: LocalFactors
    auxiliary: float = 1.0
    order: int = 16
    local_tolerance: float = 0.1
    most_local_steps: int = 12
    largest_variance: float = math.inf
    """Of a predictor. Early steps cap it, while a rare column may still have its prior's spread."""

    def visit(self, batch: Batch) -> Sums:
        """Renew these clusters' maps, then iterate their factors with all else held fixed."""
        factors, beta = self.locals.take(batch.clusters), self.globals.mean
        terms = self._expect(batch, factors, self._through_beta(batch, factors))
        effects = factors.means - factors.maps @ beta
        factors.maps = self._covariances(batch, terms) @ batch.weighted_z(-terms["ee"], batch.x)
        factors.means = effects + factors.maps @ beta
        through_beta = self._through_beta(batch, factors)
        for _ in range(self.most_local_steps):
            change = self._local_step(batch, factors, terms)
            terms = self._expect(batch, factors, through_beta)
            if change < self.local_tolerance:
                break
        self.locals.put(batch.clusters, factors)
        return self._sums(factors, through_beta[0], terms)

    def _through_beta(self, batch: Batch, factors: LocalFactors) -> tuple[np.ndarray, ...]:
        """V, and the mean and variance of offset + V beta."""
        v = batch.x - batch.times_z(factors.maps)
        variances = np.einsum("np,np->n", v @ self.globals.covariance, v)
        return v, batch.offset + v @ self.globals.mean, variances

    def _expect(
        self, batch: Batch, factors: LocalFactors, through_beta: tuple[np.ndarray, ...]
    ) -> dict[str, np.ndarray]:
        _, means, variances = through_beta
        means = means + batch.times_z(factors.means)
        variances = variances + np.einsum("na,na->n", batch.times_z(factors.covariances), batch.z)
        variances = np.minimum(variances, self.largest_variance)
        return self.expectations.of(batch, means, variances, self.auxiliary, self.order)

    def _covariances(self, batch: Batch, terms: dict[str, np.ndarray]) -> np.ndarray:
        precisions = self.globals.effect_precision + batch.weighted_z(-terms["ee"], batch.z)
        return 1 / precisions if precisions.shape[-1] == 1 else np.linalg.inv(precisions)

    def _local_step(
        self, batch: Batch, factors: LocalFactors, terms: dict[str, np.ndarray]
    ) -> float:
        """Returns the largest proposed change, relative to the factor's spread."""
        effects = factors.means - factors.maps @ self.globals.mean
        slopes = batch.sum(batch.z * terms["e"][:, None]) - effects @ self.globals.effect_precision
        proposed = self._covariances(batch, terms)
        steps = np.einsum("iab,ib->ia", proposed, slopes)
        cap = 2 * self.design.likelihood.unit
        reach = batch.largest(np.abs(batch.times_z(steps)))
        factors.means += steps * (cap / np.maximum(reach, cap))[:, None]

        difference = proposed - factors.covariances
        changes = np.einsum("iaa,iaa->i", difference, 1 / np.maximum(proposed, 1e-300))
        oscillates = changes * factors.last_changes < -0.5 * factors.last_changes**2
        factors.gains = np.clip(factors.gains * np.where(oscillates, 0.5, 1.1), _LEAST_GAIN, 1)
        factors.covariances += factors.gains[:, None, None] * difference
        factors.last_changes = changes
        return max(np.abs(changes).max(), math.sqrt(abs((steps * slopes).sum(axis=1).max())))

    def _sums(self, factors: LocalFactors, v: np.ndarray, terms: dict[str, np.ndarray]) -> Sums:
        state, maps = self.globals, factors.maps
        count, size, fixed = maps.shape
        effects = factors.means - maps @ state.mean
        weighted_maps = (state.effect_precision @ maps).reshape(-1, fixed)
        precision = maps.reshape(-1, fixed).T @ weighted_maps - (v.T * terms["ee"]) @ v
        gradient = effects.reshape(-1) @ weighted_maps + terms["e"] @ v
        from_beta = np.einsum("iap,ibp->ab", maps @ state.covariance, maps)
        scale = effects.T @ effects + factors.covariances.sum(axis=0) + from_beta
        twice_entropies = log_determinant(factors.covariances) + count * size
        twice_priors = -count * state.expected_log_determinant()
        twice_priors -= np.sum(state.effect_precision * scale)
        bound = terms[""].sum() + (twice_entropies + twice_priors) / 2
        return Sums(count, precision, gradient, scale, bound, auxiliary_derivatives(terms))

    def target(self, sums: Sums) -> Target:
        """The priors count once; only the clusters' contributions are expanded."""
        prior, expansion = self.prior, self.population / sums.clusters
        return Target(
            prior.precision + expansion * sums.precision,
            prior.precision @ (prior.mean - self.globals.mean) + expansion * sums.gradient,
            prior.scale + expansion * sums.scale * prior.in_blocks,
        )

    def elbo(self, sums: Sums) -> float:
        """Exact for a full batch, and otherwise an estimate."""
        expansion = self.population / sums.clusters
        return expansion * sums.bound - self.globals.divergence_from(self.prior)

    def step(self, target: Target, gain: float, rows: np.ndarray) -> None:
        """Mix the natural parameters. The predictor of `rows` of X moves by at most 2 units."""
        old = self.globals
        precision = (1 - gain) * old.precision + gain * target.precision
        change = gain * np.linalg.solve(precision, target.gradient)
        cap = 2 * self.design.likelihood.unit
        change *= cap / max(np.abs(rows @ change).max(), cap)
        scale = (1 - gain) * old.scale + gain * target.scale
        self.globals = Conjugate(old.mean + change, precision, old.degrees, scale, old.blocks)


def auxiliary_derivatives(terms: dict[str, np.ndarray]) -> np.ndarray:
    return np.array([terms[term].sum() for term in ("a", "aa") if term in terms])


def improved_auxiliary(value: float, derivatives: np.ndarray) -> float:
    """A capped Newton step on the log scale."""
    if not derivatives.size:
        return value
    slope = value * derivatives[0]
    curvature = abs(slope + value**2 * derivatives[1])
    return value * math.exp(slope / max(curvature, abs(slope), 1e-300))
