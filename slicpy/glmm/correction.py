"""From a rough start to the posterior: Newton's method, a shift for skew, importance sampling."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from slicpy.glmm import rule
from slicpy.glmm.importance import importance_sample
from slicpy.glmm.marginal import WIDE, Marginal, NotApproximated, Point
from slicpy.glmm.roughness import measure_roughness
from slicpy.glmm.schedule import Report
from slicpy.glmm.skew import change_of_curvature, is_nearly_quadratic, measure_skew

_MOST_NEWTON_STEPS = 100
_LONGEST_BEND = 1.5  # Of a step in a log SD or the like, where the quadratic model is poor.
_EXACT_ORDER = 3  # The Hessian of a Gaussian outcome needs moments up to the fourth.
_COSTLY_RULE = 20  # nodes
# A finer rule may move the mode by this many SDs, and the SDs by this fraction.
_MODE_AGREEMENT, _SD_AGREEMENT = 0.1, 0.03


@dataclass(frozen=True)
class Correction:
    thetas: np.ndarray
    mode: Point
    last_step: str
    """Which of "laplace", "skew" and "importance" gave the draws."""
    pareto_k: float | None = None


def correct(
    marginal: Marginal, start: np.ndarray, draws: int, rng: np.random.Generator, report: Report
) -> Correction:
    mode = _find_mode(marginal, start, report)
    normals = rng.standard_normal((draws, len(start)))
    centre, root, shelves = mode.theta, mode.root, np.empty(0, int)
    if mode.is_concave and mode.distance < 1:
        centre = centre + mode.step
        reference = _cheaper(marginal, mode)
        is_smooth, shelves = measure_roughness(marginal.prior, mode)
        if is_smooth and is_nearly_quadratic(marginal, reference, report):
            return Correction(centre + normals @ mode.root.T, mode, "laplace")
        skew = measure_skew(marginal, reference, normals, rng, report)
        if is_smooth and skew and skew.is_mild(mode):
            return Correction(centre + skew.applied_to(normals) @ mode.root.T, mode, "skew")
        if skew and len(start) > WIDE and skew.is_proper:
            # Small errors along each of many axes would add up to very uneven weights.
            centre = centre + mode.root @ skew.shift
            root = mode.root @ np.linalg.cholesky(np.eye(len(start)) + skew.widening)
        elif skew and np.linalg.norm(skew.shift) < 2:
            centre = centre + mode.root @ skew.shift
    sample = importance_sample(marginal, mode, centre, root, shelves, rng, report)
    if not sample.is_reliable:
        raise NotApproximated(
            "the posterior is too far from normal for importance sampling "
            f"(Pareto k {sample.pareto_k:.2f}, {sample.effective_size:.0f} effective draws)"
        )
    return Correction(
        sample.resample(normals, marginal.prior, rng), mode, "importance", sample.pareto_k
    )


def with_signs_drawn(
    marginal: Marginal, result: Correction, rng: np.random.Generator
) -> np.ndarray:
    """The draws, where a scale that may be negative takes its sign from its prior alone."""
    thetas, design = result.thetas.copy(), marginal.clusters.design
    for element in np.flatnonzero(result.mode.bends & ~marginal.prior.is_constrained):
        mirrored = thetas.copy()
        mirrored[:, element] *= -1
        log_priors, meanings = [], []
        for side in (thetas, mirrored):
            log_prior, coefficients = marginal.prior.evaluate(side)
            betas, factors, auxiliaries = design.split(coefficients)
            covariances = (factors @ factors.mT).reshape(len(side), -1)
            log_priors.append(log_prior)
            meanings.append(np.hstack([betas, covariances, auxiliaries]))
        is_flipped = rng.logistic(size=len(thetas)) < log_priors[1] - log_priors[0]
        if np.array_equal(meanings[0], meanings[1]):
            thetas[is_flipped] = mirrored[is_flipped]
    return thetas


def _find_mode(marginal: Marginal, start: np.ndarray, report: Report) -> Point:
    """Climb with one rule, and look again with the next finer one, until that changes little."""
    design = marginal.clusters.design
    is_exact = design.likelihood.is_quadratic
    first, *finer = [_EXACT_ORDER] * 5 if is_exact else rule.orders(len(design.varying))
    point = marginal.at(start, first, marginal.clusters.origin)
    for order in finer:
        if not point.is_finite:
            raise NotApproximated("the log density is not finite where its mode should be")
        coarse, arrived = _climb(marginal, point, report)
        report(f"checking with {order} nodes")
        point = marginal.at(coarse.theta + coarse.step * arrived, order, coarse.modes)
        if not point.is_finite:
            continue
        if arrived:
            moved, widened = point.step / point.sds, point.sds / coarse.sds - 1
        else:  # Perhaps a kink or a ridge, where only the slope and the height can be compared.
            moved = (point.gradient - coarse.gradient) @ point.root
            widened = np.array(point.value - coarse.value)
        if np.abs(moved).max() < _MODE_AGREEMENT and np.abs(widened).max() < _SD_AGREEMENT:
            marginal.path.append(point.value)
            return point
    raise NotApproximated(f"the mode did not settle, even with {order} nodes for each effect")


def _climb(marginal: Marginal, point: Point, report: Report) -> tuple[Point, bool]:
    """Newton's method, until one more step will reach the mode; and whether it got that far."""
    drift = math.inf
    for _ in range(_MOST_NEWTON_STEPS):
        marginal.path.append(point.value)
        # The next step's error follows from how fast the curvature drifted along the last one.
        is_safe = drift * point.distance < _SD_AGREEMENT and drift * point.distance**2 < 0.05
        if point.is_concave and (is_safe or point.distance < 0.02):
            return point, True
        step = _bounded_step(point)
        for _ in range(8):
            report(f"Newton pass {marginal.passes + 1}")
            trial = marginal.at(point.theta + step, point.order, point.modes)
            if trial.is_finite and _is_better(trial, point):
                break
            step = step / 3
        else:
            break
        length = float(np.linalg.norm(np.linalg.solve(trial.root, step)))
        drift = change_of_curvature(trial, point) / length
        point = trial
    return point, False


def _bounded_step(point: Point) -> np.ndarray:
    """Newton's step, with more curvature along the elements that bend if they would go too far."""
    step = point.step
    if np.abs(step[point.bends]).max(initial=0) <= _LONGEST_BEND:
        return step
    bending = point.root[point.bends]
    values, vectors = np.linalg.eigh(bending.T @ bending)
    slopes = point.gradient @ point.root @ vectors
    for damping in 2.0 ** np.arange(-20, 200):
        step = point.root @ (vectors @ (slopes / (1 + damping * np.maximum(values, 0))))
        if np.abs(step[point.bends]).max() <= _LONGEST_BEND:
            break
    return step


def _is_better(trial: Point, point: Point) -> bool:
    """The value and the gradient are separate quadratures, so near the mode either may judge."""
    if trial.value > point.value:
        return True
    slope_left = np.linalg.norm(trial.gradient @ point.root)
    return bool(point.is_concave and trial.is_concave and slope_left < point.distance / 3)


def _cheaper(marginal: Marginal, mode: Point) -> Point:
    """The mode by a rule of half the order, if that is good enough to measure skew with."""
    if mode.order ** len(marginal.clusters.design.varying) < _COSTLY_RULE or mode.order == 3:
        return mode
    point = marginal.at(mode.theta, max(mode.order // 2, 3), mode.modes)
    return point if change_of_curvature(mode, point) < 0.1 else mode
