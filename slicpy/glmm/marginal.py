"""The posterior of the global parameters, with every cluster's effects integrated out."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from slicpy.glmm.clusters import Clusters
from slicpy.glmm.conjugate import Conjugate
from slicpy.glmm.graphs import GraphPrior

WIDE = 60
"""More global parameters than this call for methods that suit many dimensions."""
_DIFFERENCE = 1e-5
_MARGINALS_AT_ONCE = 1 << 22


class NotApproximated(Exception):
    """Says what went wrong, and in which element of theta if that is known."""

    def __init__(self, reason: str, element: int | None = None) -> None:
        super().__init__(reason)
        self.element = element


@dataclass(frozen=True)
class Point:
    """The log posterior at theta and its derivatives, by a rule of this order."""

    theta: np.ndarray
    order: int
    value: float
    gradient: np.ndarray
    information: np.ndarray
    modes: np.ndarray
    bends: np.ndarray
    """Which elements of theta are constrained, or move L or the auxiliary parameter."""

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value + self.gradient.sum() + self.information.sum()))

    @functools.cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scaled to a unit diagonal first, so that the units of a covariate do not matter."""
        scales = 1 / np.sqrt(np.maximum(np.abs(np.diag(self.information)), 1e-100))
        return scales, *np.linalg.eigh(self.information * np.outer(scales, scales))

    @property
    def is_concave(self) -> bool:
        return bool(self._spectrum[1][0] > 1e-14)

    @functools.cached_property
    def root(self) -> np.ndarray:
        """A square root of the Laplace covariance, with any upward curvature turned down."""
        scales, values, vectors = self._spectrum
        return scales[:, None] * (vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))) @ vectors.T

    @property
    def sds(self) -> np.ndarray:
        return np.linalg.norm(self.root, axis=1)

    @property
    def step(self) -> np.ndarray:
        return self.root @ (self.gradient @ self.root)

    @property
    def distance(self) -> float:
        """The length of Newton's step, in posterior SDs."""
        return float(np.linalg.norm(self.gradient @ self.root))


class Marginal:
    def __init__(self, clusters: Clusters, prior: GraphPrior) -> None:
        self.clusters, self.prior = clusters, prior
        self.passes = 0
        self.path: list[float] = []
        """The log posterior at each point on the way to the mode."""

    def at(self, theta: np.ndarray, order: int, modes: np.ndarray) -> Point:
        return self.at_each(theta[None], order, modes)[0]

    def at_each(self, thetas: np.ndarray, order: int, modes: np.ndarray) -> list[Point]:
        """One pass over the data for each row. The prior is evaluated for all rows at once."""
        self.passes += len(thetas)
        arounds, all_widths = zip(*map(_neighbours, thetas))
        around, count = np.vstack(arounds), len(thetas)
        log_priors, coefficients = (_parted(one, count) for one in self.prior.evaluate(around))
        expansions = [self.clusters.expand(own[0], order, modes) for own in coefficients]
        weights = np.repeat([one.gradient for one in expansions], len(arounds[0]), axis=0)
        gradients = _parted(self.prior.gradient(around, weights), count)
        points = []
        for i, (expansion, widths) in enumerate(zip(expansions, all_widths)):
            jacobian = _differences(coefficients[i], widths)
            hessian = _differences(gradients[i], widths) + jacobian @ expansion.hessian @ jacobian.T
            moves_spread = jacobian[:, len(self.clusters.design.fixed) :].any(axis=1)
            bends = self.prior.is_constrained | moves_spread
            value, information = expansion.value + log_priors[i][0], -(hessian + hessian.T) / 2
            derivatives = gradients[i][0], information
            points.append(Point(thetas[i], order, value, *derivatives, expansion.modes, bends))
        return points

    def values(self, thetas: np.ndarray, order: int, modes: np.ndarray) -> np.ndarray:
        """The log posterior alone, at each row."""
        self.passes += len(thetas)
        order = 1 if self.clusters.design.likelihood.is_quadratic else order
        log_priors, coefficients = self.prior.evaluate(thetas)
        parts = -(-len(thetas) * self.clusters.design.clusters // _MARGINALS_AT_ONCE)
        likelihoods = [
            self.clusters.log_marginals(part, order, modes).sum(axis=1)
            for part in np.array_split(coefficients, min(parts, len(thetas)))
        ]
        return log_priors + np.concatenate(likelihoods)

    def theta_near(self, state: Conjugate, auxiliary: float) -> np.ndarray:
        """A theta whose beta, D and auxiliary parameter are near these, by Gauss-Newton steps."""
        design = self.clusters.design
        whitener = np.linalg.cholesky(state.precision / state.degrees[0])
        wanted = _covariance_features(state.scale / state.degrees)

        pattern = design.split(np.arange(1.0, design.coefficient_count + 1))[1]
        is_possible = np.isfinite(_covariance_features(pattern @ pattern.T))

        def residuals(thetas: np.ndarray) -> np.ndarray:
            betas, factors, auxiliaries = design.split(self.prior.evaluate(thetas)[1])
            covariances = _covariance_features(factors @ factors.mT) - wanted
            logs = np.log(auxiliaries / auxiliary)
            covariances[:, ~is_possible] = 0
            return np.hstack([(betas - state.mean) @ whitener, covariances, logs])

        theta = best = np.full(self.prior.size, 0.1)
        least, step = np.inf, np.zeros_like(theta)
        for _ in range(12):
            around, widths = _neighbours(theta)
            values = residuals(around)
            misfit = float(np.linalg.norm(values[0]))
            if not misfit < least:
                step /= 4
            else:
                best, jacobian, stalled = theta, _differences(values, widths), misfit > 0.9 * least
                least = misfit
                if misfit < 0.1 or stalled or not np.isfinite(jacobian).all():
                    break
                scales = np.maximum(np.linalg.norm(jacobian, axis=1), 1e-30)
                step = np.linalg.lstsq(jacobian.T / scales, -values[0], rcond=1e-9)[0] / scales
                # The target may lie outside a parameter's bounds.
                step = np.where(self.prior.is_constrained, step.clip(-3, 3), step)
            theta = best + step
        return best


def _covariance_features(covariances: np.ndarray) -> np.ndarray:
    """Log SDs, then correlations, which are kept away from 1 in size."""
    sds = np.sqrt(np.einsum("...aa->...a", covariances))
    a, b = np.tril_indices(covariances.shape[-1], -1)
    correlations = covariances[..., a, b] / (sds[..., a] * sds[..., b])
    return np.concatenate([np.log(sds), np.arctanh(correlations * (1 - 1e-9))], axis=-1)


def _parted(rows: np.ndarray, count: int) -> np.ndarray:
    return rows.reshape(count, -1, *rows.shape[1:])


def _neighbours(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Theta, then a small step up each axis, then a step down each; and the steps' sizes."""
    widths = _DIFFERENCE * np.maximum(np.abs(theta), 1)
    return np.vstack([theta, theta + np.diag(widths), theta - np.diag(widths)]), widths


def _differences(values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Central differences of values at `_neighbours`, one row for each element of theta."""
    up, down = values[1 : 1 + len(widths)], values[1 + len(widths) :]
    return (up - down) / (2 * widths[:, None])
