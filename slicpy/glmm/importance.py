"""Pareto-smoothed importance sampling of the global parameters, from a Student-t proposal."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from slicpy.glmm.marginal import Marginal, Point
from slicpy.glmm.schedule import Report

_DEGREES = 7
_ROUND_SIZES = (1024, 2048, 4096, 8192, 8192)
_POINTS_A_REPORT = 128
_GOOD_K, _WORST_K = 0.5, 0.7
_GOOD_SIZE, _LEAST_SIZE = 500, 200
_BLUR = 0.1


@dataclass(frozen=True)
class WeightedSample:
    thetas: np.ndarray
    weights: np.ndarray
    pareto_k: float

    @property
    def effective_size(self) -> float:
        return float(1 / np.sum(self.weights**2))

    @property
    def is_good(self) -> bool:
        return self.pareto_k < _GOOD_K and self.effective_size > _GOOD_SIZE

    @property
    def is_reliable(self) -> bool:
        return self.pareto_k < _WORST_K and self.effective_size > _LEAST_SIZE

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.weights @ self.thetas
        return mean, ((self.thetas - mean).T * self.weights) @ (self.thetas - mean)

    def resample(self, normals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Equally weighted draws. A slight blur that keeps both moments parts the repeats."""
        positions = (rng.permutation(len(normals)) + rng.random()) / len(normals)
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], positions)
        mean, covariance = self.moments()
        blur = _BLUR * normals @ np.linalg.cholesky(covariance).T
        return mean + math.sqrt(1 - _BLUR**2) * (self.thetas[chosen] - mean) + blur


def importance_sample(
    marginal: Marginal, mode: Point, centre: np.ndarray, rng: np.random.Generator, report: Report
) -> WeightedSample:
    """Each round after the first matches its proposal to the moments of the one before."""
    root = mode.root
    for number, count in enumerate(_ROUND_SIZES):
        standard, log_proposals = _student_t(count, len(centre), rng)
        thetas = centre + standard @ root.T
        log_posteriors = []
        for part in np.split(thetas, count // _POINTS_A_REPORT):
            report(f"importance sampling, round {number + 1}")
            log_posteriors.append(marginal.values(part, mode.order, mode.modes))
        sample = _smoothed(thetas, np.concatenate(log_posteriors) - log_proposals)
        if sample.is_good or (number >= 2 and sample.is_reliable):
            break
        centre, covariance = sample.moments()
        # The old proposal counts for a few draws, in case nearly all weight fell on one.
        trust = sample.effective_size / (sample.effective_size + len(centre))
        root = np.linalg.cholesky(trust * covariance + (1 - trust) * root @ root.T)
    return sample


def _student_t(count: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sobol points of a standard multivariate t, and their log densities up to a constant."""
    from scipy.stats import qmc

    uniforms = np.clip(qmc.Sobol(size + 1, seed=rng).random(count), 1e-10, 1 - 1e-10)
    points = ndtri(uniforms[:, 1:]) * np.sqrt(_DEGREES / chdtri(_DEGREES, uniforms[:, :1]))
    return points, -(_DEGREES + size) / 2 * np.log1p((points**2).sum(axis=1) / _DEGREES)


def _smoothed(thetas: np.ndarray, log_ratios: np.ndarray) -> WeightedSample:
    from arviz_stats.base import array_stats

    is_possible = np.isfinite(log_ratios)
    if is_possible.sum() < _LEAST_SIZE:
        return WeightedSample(thetas, np.full(len(thetas), 1 / len(thetas)), math.inf)
    # ArviZ takes log likelihoods, whose negatives are the log ratios of leaving a row out.
    log_weights, pareto_k = array_stats.psislw(-log_ratios[is_possible])
    weights = np.exp(log_weights - log_weights.max())
    return WeightedSample(thetas[is_possible], weights / weights.sum(), float(pareto_k))
