"""Runs the variational steps: a GLM to start, a sweep of minibatches, then full batches."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slicpy.glmm.conjugate import Conjugate
from slicpy.glmm.design import Design, Membership, counted_within
from slicpy.glmm.expectations import Batch, Expectations
from slicpy.glmm.threads import spread
from slicpy.glmm.variational import (
    Approximation,
    LocalFactors,
    auxiliary_derivatives,
    combined,
    improved_auxiliary,
)

Report = Callable[[str], None]

_PILOT_CLUSTERS, _PILOT_ROWS_A_CLUSTER = 200, 100
_ROWS_A_TASK = 16_384
_DISTANCE_LEFT = 0.01  # In the approximation's own SDs.


class Optimum(NamedTuple):
    approximation: Approximation
    elbo: np.ndarray
    """An estimate for each minibatch, then the exact value for each full sweep."""
    minibatches: int
    converged: bool


class Schedule:
    def __init__(
        self, design: Design, membership: Membership, batch_size: int, rng: np.random.Generator
    ) -> None:
        self._design, self._membership, self._batch_size = design, membership, batch_size
        self._shuffled = rng.permutation(np.flatnonzero(membership.sizes))
        self._expectations = Expectations(design.likelihood)
        self._pilot = self._thinned(self._shuffled[:_PILOT_CLUSTERS])

    def _whole(self, clusters: np.ndarray) -> Batch:
        sizes = self._membership.sizes[clusters]
        return Batch(self._design, clusters, sizes, self._membership.rows_of(clusters))

    def _thinned(self, clusters: np.ndarray) -> Batch:
        """Evenly spaced rows of each cluster."""
        sizes = self._membership.sizes[clusters]
        kept = np.minimum(sizes, _PILOT_ROWS_A_CLUSTER)
        within = counted_within(kept) * np.repeat(sizes, kept) // np.repeat(kept, kept)
        positions = np.repeat(self._membership.starts[clusters], kept) + within
        return Batch(self._design, clusters, kept, self._membership.rows_at(positions))

    def _effect_covariance(self) -> np.ndarray:
        """A D under which the effects move the predictor by about one unit, whatever Z's units."""
        size = len(self._design.varying)
        return np.linalg.inv(_mean_square(self._pilot.z)) * self._design.likelihood.unit**2 / size

    def _weak_prior(self) -> Conjugate:
        """A stand-in for the user's priors, which does not depend on the units of X or Z."""
        size = len(self._design.varying)
        precision = _mean_square(self._pilot.x) / (30 * self._design.likelihood.unit) ** 2
        degrees, blocks = np.full(size, size + 1.0), [range(size)]
        mean = np.zeros(len(precision))
        return Conjugate(mean, precision, degrees, self._effect_covariance(), blocks)

    def _begin(self, given: Conjugate | None) -> Approximation:
        """Covariances that start at the prior's diverge, so these start from a GLM."""
        design, population = self._design, len(self._shuffled)
        prior = given or self._weak_prior()
        beta, information, auxiliary = self._fit_without_effects(prior)
        if given is None:
            prior = replace(prior, mean=beta, precision=prior.precision + _ridge(information))
        precision = prior.precision + information * population / len(self._pilot.clusters)
        degrees = prior.degrees + population
        scale = self._effect_covariance() * prior.in_blocks * degrees
        state = Conjugate(beta, precision, degrees, scale, prior.blocks)
        factors = LocalFactors.at_zero(design.clusters, len(design.varying), len(beta))
        approximation = Approximation(design, self._expectations, prior, population, state, factors)
        approximation.auxiliary = auxiliary
        approximation.largest_variance = 4 * design.likelihood.unit**2
        return approximation

    def _fit_without_effects(self, prior: Conjugate) -> tuple[np.ndarray, np.ndarray, float]:
        """Beta, its information and the auxiliary parameter, by Newton's method on the pilot."""
        x, offset = self._pilot.x, self._pilot.offset
        auxiliary = self._design.likelihood.auxiliary or 1.0

        def evaluate(beta: np.ndarray) -> tuple[float, dict[str, np.ndarray]]:
            terms = self._expectations.of(self._pilot, offset + x @ beta, np.zeros(1), auxiliary, 1)
            gap = beta - prior.mean
            return terms[""].sum() - gap @ prior.precision @ gap / 2, terms

        beta = -np.linalg.solve(_mean_square(x), offset @ x / len(x))
        for _ in range(50):
            value, terms = evaluate(beta)
            information = (x.T * np.maximum(-terms["ee"], 0)) @ x
            slope = terms["e"] @ x - prior.precision @ (beta - prior.mean)
            step = np.linalg.solve(information + _ridge(information) + prior.precision, slope)
            if not step @ slope > 1:
                break
            for _ in range(60):
                reached, terms = evaluate(beta + step)
                if reached >= value:
                    break
                step /= 2
            beta = beta + step
            auxiliary = improved_auxiliary(auxiliary, auxiliary_derivatives(terms))
        return beta, information, auxiliary

    def _minibatches(self, clusters: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """Each with its gain, 1 / (1 + the fraction of the sweep that is done)."""
        batches = np.array_split(clusters, -(-len(clusters) // self._batch_size))
        return [(1 / (1 + done / len(batches)), batch) for done, batch in enumerate(batches)]

    def start(self) -> Optimum:
        """A rough fit for the correction to start from, on no more data than that needs."""
        approximation, elbo = self._begin(None), []
        approximation.order, approximation.most_local_steps = 4, 2
        count = max(_PILOT_CLUSTERS, len(self._shuffled) // 200)
        for gain, clusters in self._minibatches(self._shuffled[:count]):
            batch = self._thinned(clusters)
            sums = approximation.visit(batch)
            if not math.isfinite(sums.bound):
                break
            elbo.append(approximation.elbo(sums))
            approximation.step(approximation.target(sums), gain, batch.x)
            derivatives = sums.auxiliary_derivatives
            approximation.auxiliary = improved_auxiliary(approximation.auxiliary, derivatives)
        return Optimum(approximation, np.array(elbo), len(elbo), converged=False)

    def optimise(self, prior: Conjugate, most_sweeps: int, report: Report) -> Optimum:
        approximation, elbo = self._begin(prior), []
        for gain, clusters in self._minibatches(self._shuffled):
            report("minibatches")
            batch = self._whole(clusters)
            sums = approximation.visit(batch)
            elbo.append(approximation.elbo(sums))
            approximation.step(approximation.target(sums), gain, batch.x)
        minibatches = len(elbo)

        clusters = np.sort(self._shuffled)
        tasks = self._membership.starts[clusters] // _ROWS_A_TASK
        batches = spread(self._whole, np.split(clusters, np.flatnonzero(np.diff(tasks)) + 1))
        gain, moved, converged = 1.0, math.inf, False
        while not converged and len(elbo) - minibatches < most_sweeps:
            report(f"full sweep {len(elbo) - minibatches + 1}")
            approximation.largest_variance *= 2
            sums = combined(spread(approximation.visit, batches))
            elbo.append(approximation.elbo(sums))
            if not math.isfinite(elbo[-1]):
                break
            fell = len(elbo) > minibatches + 1 and elbo[-1] < elbo[-2] - 1e-3
            gain = max(gain / 2, 0.05) if fell else min(gain * 1.1, 1.0)
            before, moved_before = approximation.globals, moved
            approximation.step(approximation.target(sums), gain, self._pilot.x)
            moved = _distance(before, approximation.globals)
            # Steps that shrink at a steady rate have the sum of a geometric series still to go.
            shrinkage = max(1 - moved / moved_before, 1e-4) if moved_before < math.inf else 0
            converged = moved < _DISTANCE_LEFT * shrinkage * gain
        return Optimum(approximation, np.array(elbo), minibatches, converged)


def _mean_square(columns: np.ndarray) -> np.ndarray:
    """X'X / n, made positive definite."""
    square = columns.T @ columns / len(columns)
    return square + _ridge(square) + np.diag(np.diag(square) == 0)


def _ridge(square: np.ndarray) -> np.ndarray:
    """Enough to invert the matrix of collinear columns."""
    return np.diag(1e-10 * np.diag(square))


def _distance(old: Conjugate, new: Conjugate) -> float:
    """The largest change in a mean, in SDs, or in an SD, as a fraction of it."""
    sds = np.sqrt(np.diag(new.covariance))
    scale_sds = np.sqrt(np.outer(np.diag(new.scale), np.diag(new.scale)) / new.degrees)
    return max(
        np.abs((new.mean - old.mean) / sds).max(),
        np.abs(np.sqrt(np.diag(old.covariance)) / sds - 1).max(),
        np.abs((new.scale - old.scale) / scale_sds).max(),
    )
