"""Pareto-smoothed importance sampling of the global parameters, from Student-t proposals."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp, ndtri

from slicpy.glmm.graphs import GraphPrior
from slicpy.glmm.marginal import WIDE, Marginal, NotApproximated, Point
from slicpy.glmm.schedule import Report
from slicpy.inference import pareto

_DEGREES = 7
_ROUND_SIZES = (1024, 1024, 2048, 4096, 8192, 16384)
_POINTS_A_REPORT = 128
_GOOD_K, _WORST_K = 0.5, 0.7
_GOOD_SIZE, _LEAST_SIZE = 2000, 200
_CLOSE_FIT = 0.8  # The effective fraction of draws from a proposal that needs no adapting.
_LONG_TAILED = 0.3  # A skewness. The log of an SD that may be zero has a tail of many SDs.
_TAIL_REACH = 4
_MOST_SHELVES, _SHELF_REACH = 4, 12
_BLUR = 0.1
_COSTLY_PASS = 50_000  # rows times nodes
_POINTS_TO_CALIBRATE = 128
_LARGEST_RESIDUAL = 0.02  # Of the log posterior. It can move a mean by at most as many SDs.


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
        if self.pareto_k < _GOOD_K and self.effective_size > _CLOSE_FIT * len(self.weights):
            return True
        return self.is_reliable and self.effective_size > _GOOD_SIZE

    @property
    def is_reliable(self) -> bool:
        """Among weights that are nearly equal, k describes a tail that does not matter."""
        is_even = self.effective_size > max(len(self.weights) / 4, _GOOD_SIZE)
        return is_even or (self.pareto_k < _WORST_K and self.effective_size > _LEAST_SIZE)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.weights @ self.thetas
        return mean, ((self.thetas - mean).T * self.weights) @ (self.thetas - mean)

    def thirds(self, element: int) -> list[WeightedSample]:
        """Parts of equal weight, from the lowest values of an element to the highest."""
        order = np.argsort(self.thetas[:, element])
        parts = np.split(order, np.searchsorted(np.cumsum(self.weights[order]), [1 / 3, 2 / 3]))
        return [
            WeightedSample(self.thetas[p], self.weights[p] / self.weights[p].sum(), self.pareto_k)
            for p in parts
        ]

    def resample(
        self, normals: np.ndarray, prior: GraphPrior, rng: np.random.Generator
    ) -> np.ndarray:
        """Equally weighted draws. A slight blur that keeps both moments parts the repeats."""
        positions = (rng.permutation(len(normals)) + rng.random()) / len(normals)
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], positions)
        mean, covariance = self.moments()
        blur = _BLUR * normals @ np.linalg.cholesky(covariance).T
        blurred = mean + math.sqrt(1 - _BLUR**2) * (self.thetas[chosen] - mean) + blur
        is_possible = np.isfinite(prior.evaluate(blurred)[0])
        return np.where(is_possible[:, None], blurred, self.thetas[chosen])


class _StudentT(NamedTuple):
    centre: np.ndarray
    root: np.ndarray

    @property
    def degrees(self) -> int:
        """A t stretches all axes at once, so with many a heavy tail only wastes its draws."""
        return len(self.centre) if len(self.centre) > WIDE else _DEGREES

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.stats import qmc

        uniforms = qmc.Sobol(len(self.centre) + 1, seed=rng).random(count).clip(1e-10, 1 - 1e-10)
        stretches = np.sqrt(self.degrees / chdtri(self.degrees, uniforms[:, :1]))
        standard = ndtri(uniforms[:, 1:]) * stretches
        return self.centre + standard @ self.root.T

    def stretched(self, element: int, reach: float) -> _StudentT:
        """Moved and spread by `reach` in one element, which no longer bears on the others."""
        is_chosen = np.arange(len(self.centre)) == element
        others = self.root * ~is_chosen[:, None]
        covariance = others @ others.T + np.diag(is_chosen * reach**2)
        return _StudentT(self.centre + is_chosen * reach, np.linalg.cholesky(covariance))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant that all of one dimension share."""
        distances = (((points - self.centre) @ np.linalg.inv(self.root).T) ** 2).sum(axis=1)
        kernel = -(self.degrees + len(self.centre)) / 2 * np.log1p(distances / self.degrees)
        return kernel - np.linalg.slogdet(self.root)[1]


def importance_sample(
    marginal: Marginal,
    mode: Point,
    centre: np.ndarray,
    root: np.ndarray,
    shelves: np.ndarray,
    rng: np.random.Generator,
    report: Report,
) -> WeightedSample:
    """Each round adds proposals matched to the sample so far. All count as one mixture."""
    proposals = fresh = _first_proposals(_StudentT(centre, root), shelves)
    counts: list[int] = []
    thetas, log_posteriors = np.empty((0, len(centre))), np.empty(0)
    for number, count in enumerate(_ROUND_SIZES):
        counts += [count // len(fresh)] * len(fresh)
        drawn = np.vstack([proposal.draw(counts[-1], rng) for proposal in fresh])
        if number == 0:
            log_posterior = _cheapest_density(marginal, mode, drawn[:_POINTS_TO_CALIBRATE])
        for part in np.split(drawn, count // _POINTS_A_REPORT):
            report(f"importance sampling, round {number + 1}")
            log_posteriors = np.append(log_posteriors, log_posterior(part))
        thetas = np.vstack([thetas, drawn])
        densities = [proposal.log_density(thetas) for proposal in proposals]
        mixture = logsumexp(densities, axis=0, b=np.array(counts)[:, None])
        sample = _smoothed(thetas, log_posteriors - mixture)
        if sample.is_good:
            break
        fresh = _matched(sample, root @ root.T)
        proposals = proposals + fresh
    return sample


def _first_proposals(central: _StudentT, shelves: np.ndarray) -> list[_StudentT]:
    """With shelves, half are far wider along one of them each."""
    if not len(shelves):
        return [central]
    if len(shelves) > _MOST_SHELVES:
        raise NotApproximated("this prior has a peak far narrower than its tails", int(shelves[0]))
    wide = []
    for element in np.resize(shelves, _MOST_SHELVES):
        axis = central.root[element] / np.linalg.norm(central.root[element])
        root = central.root + _SHELF_REACH * np.outer(central.root @ axis, axis)
        wide.append(_StudentT(central.centre, root))
    return [central] * _MOST_SHELVES + wide


def _cheapest_density(
    marginal: Marginal, mode: Point, trials: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The log posterior, by a coarser rule if a regression takes that rule's error out."""
    design = marginal.clusters.design
    by_fine_rule = functools.partial(marginal.values, order=mode.order, modes=mode.modes)
    orders = [n for n in (3, 4, 5, 7, 10) if (mode.order / n) ** len(design.varying) > 3]
    is_costly = len(design.group) * mode.order ** len(design.varying) > _COSTLY_PASS
    if design.likelihood.is_quadratic or not is_costly or not orders:
        return by_fine_rule

    def features(thetas: np.ndarray) -> np.ndarray:
        """The error depends mostly on D, and is zero where D is."""
        betas, factors, auxiliaries = design.split(marginal.prior.evaluate(thetas)[1])
        a, b = np.tril_indices(len(design.varying))
        spreads = (factors @ factors.mT)[:, a, b]
        a, b = np.tril_indices(len(a))
        products = spreads[:, a] * spreads[:, b]
        return np.hstack([np.ones((len(thetas), 1)), betas, spreads, products, 1 / auxiliaries])

    regressors = features(trials)
    spare = len(trials) - regressors.shape[1]
    if spare < len(trials) / 2:
        return by_fine_rule
    exact = by_fine_rule(trials)
    projection = np.linalg.pinv(regressors)
    for order in orders:
        errors = exact - marginal.values(trials, order, mode.modes)
        residuals = errors - regressors @ (projection @ errors)
        if residuals @ residuals < spare * _LARGEST_RESIDUAL**2:
            break
    else:
        return by_fine_rule

    def by_either_rule(thetas: np.ndarray) -> np.ndarray:
        """The regression is not trusted beyond its trials, where the leverage passes 1."""
        shares = features(thetas) @ projection
        values, is_near = shares @ errors, (shares**2).sum(axis=1) < 1
        if is_near.any():
            values[is_near] += marginal.values(thetas[is_near], order, mode.modes)
        if not is_near.all():
            values[~is_near] = by_fine_rule(thetas[~is_near])
        return values

    return by_either_rule


def _matched(sample: WeightedSample, fallback: np.ndarray) -> list[_StudentT]:
    """Eight proposals, since one cannot follow a funnel, a wall or a long tail.

    Three are for the thirds of the sample along its most skewed element, and up to three for the
    long tails of skewed elements. The rest are for the whole.
    """
    mean, covariance = sample.moments()
    whole = _fitted(sample, fallback)
    if sample.effective_size < 10 * len(mean):
        return [whole]
    skews = sample.weights @ ((sample.thetas - mean) / np.sqrt(np.diag(covariance))) ** 3
    skewed = np.argsort(-np.abs(skews))[:3]
    proposals = [_fitted(third, covariance) for third in sample.thirds(skewed[0])]
    for element in skewed[np.abs(skews[skewed]) > _LONG_TAILED]:
        outer = _fitted(sample.thirds(element)[2 if skews[element] > 0 else 0], covariance)
        reach = _TAIL_REACH * math.sqrt(covariance[element, element])
        proposals.append(outer.stretched(element, math.copysign(reach, skews[element])))
    return proposals + [whole] * (8 - len(proposals))


def _fitted(sample: WeightedSample, fallback: np.ndarray) -> _StudentT:
    """Shrunk towards the fallback covariance: the SDs a little, and the many correlations more."""
    mean, covariance = sample.moments()
    count, size = sample.effective_size, len(mean)
    growth = np.sqrt((count * np.diag(covariance) / np.diag(fallback) + size) / (count + size))
    trust = count / (count + size + size**2 / 4)
    shrunk = trust * covariance + (1 - trust) * fallback * np.outer(growth, growth)
    return _StudentT(mean, np.linalg.cholesky(shrunk))


def _smoothed(thetas: np.ndarray, log_ratios: np.ndarray) -> WeightedSample:
    is_possible = np.isfinite(log_ratios)
    if is_possible.sum() < _LEAST_SIZE:
        raise NotApproximated("the log density is not finite around its mode")
    [log_weights], [pareto_k] = pareto.smoothed(log_ratios[None, is_possible])
    return WeightedSample(thetas[is_possible], np.exp(log_weights), float(pareto_k))
