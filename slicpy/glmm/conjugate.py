"""A normal beta and an inverse-Wishart D, as the prior and as the approximation."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, multigammaln


@dataclass(frozen=True)
class Conjugate:
    """beta ~ N(mean, precision^-1); each diagonal block of D ~ IW(degrees, that of scale)."""

    mean: np.ndarray
    precision: np.ndarray
    degrees: np.ndarray
    """One for each effect; the same within a block."""
    scale: np.ndarray
    blocks: Sequence[Sequence[int]]

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.precision)

    @functools.cached_property
    def effect_precision(self) -> np.ndarray:
        """A = E[D^-1]."""
        return self.degrees * np.linalg.inv(self.scale)

    @functools.cached_property
    def in_blocks(self) -> np.ndarray:
        mask = np.zeros(self.scale.shape, bool)
        for block in self.blocks:
            mask[np.ix_(block, block)] = True
        return mask

    def _wisharts(self) -> list[tuple[float, np.ndarray]]:
        return [(self.degrees[block[0]], self.scale[np.ix_(block, block)]) for block in self.blocks]

    def expected_log_determinant(self) -> float:
        """E[log det D]."""
        return sum(
            log_determinant(scale / 2) - _multidigamma(degrees / 2, len(scale))
            for degrees, scale in self._wisharts()
        )

    def divergence_from(self, prior: Conjugate) -> float:
        """The Kullback-Leibler divergence."""
        gap = self.mean - prior.mean
        twice = np.sum(prior.precision * self.covariance) + gap @ prior.precision @ gap - len(gap)
        twice += log_determinant(self.precision) - log_determinant(prior.precision)
        for (degrees, scale), (degrees_0, scale_0) in zip(self._wisharts(), prior._wisharts()):
            size = len(scale)
            twice += degrees_0 * (log_determinant(scale) - log_determinant(scale_0))
            twice += degrees * (np.trace(np.linalg.solve(scale, scale_0)) - size)
            twice += 2 * (multigammaln(degrees_0 / 2, size) - multigammaln(degrees / 2, size))
            twice += (degrees - degrees_0) * _multidigamma(degrees / 2, size)
        return float(twice / 2)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws of beta and of D."""
        noise = rng.standard_normal((count, len(self.mean)))
        betas = self.mean + noise @ np.linalg.cholesky(self.covariance).T
        covariances = np.zeros((count, *self.scale.shape))
        for block, (degrees, scale) in zip(self.blocks, self._wisharts()):
            size = len(block)
            bartlett = np.tril(rng.standard_normal((count, size, size)), -1)
            diagonal = np.sqrt(rng.chisquare(degrees - np.arange(size), (count, size)))
            bartlett[:, np.arange(size), np.arange(size)] = diagonal
            root = np.linalg.inv(bartlett) @ np.linalg.cholesky(scale).T
            covariances[:, np.array(block)[:, None], block] = root.mT @ root
        return betas, covariances


def log_determinant(matrices: np.ndarray) -> float:
    """Summed over a stack."""
    if matrices.shape[-1] == 1:
        return float(np.log(matrices).sum())
    signs, logs = np.linalg.slogdet(matrices)
    return float(np.sum(logs)) if np.all(signs > 0) else math.nan


def _multidigamma(x: float, size: int) -> float:
    return float(digamma(x - np.arange(size) / 2).sum())
