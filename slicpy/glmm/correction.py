"""From a rough start to the posterior: Newton's method, a shift for skew, importance sampling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slicpy.glmm import rule
from slicpy.glmm.importance import importance_sample
from slicpy.glmm.marginal import Marginal, Point
from slicpy.glmm.schedule import Report

_MOST_NEWTON_STEPS = 100
_LONGEST_BEND = 1.5  # Of a step in a log SD or the like, where the quadratic model is poor.
# A finer rule must move the mode by less than this many SDs, and the SDs by less than this fraction.
_MODE_AGREEMENT, _SD_AGREEMENT = 0.1, 0.03
# Changes of the whitened Hessian that imply errors of about 0.05 SD.
_NEAR_QUADRATIC = 0.1
_LARGEST_SHIFT, _LARGEST_WIDENING = 0.2, 0.05


class NotApproximated(Exception):
    """The argument says what went wrong."""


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
    coarse, fine = _find_mode(marginal, start, report)
    centre = fine.theta + fine.step
    normals = _standard_draws(draws, len(start), rng)
    if fine.is_concave and fine.distance < 1:
        if _departure_from_quadratic(marginal, coarse, report) < _NEAR_QUADRATIC:
            return Correction(centre + normals @ fine.root.T, fine, "laplace")
        shift, widening = _skew(marginal, coarse, report)
        if np.abs(shift / fine.sds).max() < _LARGEST_SHIFT and widening < _LARGEST_WIDENING:
            return Correction(centre + shift + normals @ fine.root.T, fine, "skew")
        if np.linalg.norm(np.linalg.solve(coarse.root, shift)) < 2:
            centre = centre + shift
    else:
        centre = fine.theta
    sample = importance_sample(marginal, fine, centre, rng, report)
    if not sample.is_reliable:
        raise NotApproximated(
            "the posterior is too far from normal for importance sampling "
            f"(Pareto k {sample.pareto_k:.2f}, {sample.effective_size:.0f} effective draws)"
        )
    return Correction(sample.resample(normals, rng), fine, "importance", sample.pareto_k)


def _standard_draws(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((count, size))


def _find_mode(marginal: Marginal, start: np.ndarray, report: Report) -> tuple[Point, Point]:
    """Points near the mode by two rules that agree: the coarser one, then the finer one."""
    first, *finer = rule.orders(len(marginal.clusters.design.varying))
    point = marginal.at(start, first, marginal.clusters.origin)
    if not point.is_finite:
        raise NotApproximated("the log density is not finite at the variational start")
    for order in finer:
        coarse, arrived = _climb(marginal, point, report)
        report(f"checking with {order} nodes")
        point = marginal.at(coarse.theta, order, coarse.modes)
        if not point.is_finite:
            raise NotApproximated("the log density is not finite near its mode")
        if arrived:
            moved = np.abs(point.step - coarse.step) / point.sds
            widened = np.abs(point.sds / coarse.sds - 1)
        else:  # Perhaps a kink or a ridge, where only the slope and the height can be compared.
            moved = np.abs((point.gradient - coarse.gradient) @ point.root)
            widened = np.abs(point.value - coarse.value)
        if moved.max() < _MODE_AGREEMENT and np.max(widened) < _SD_AGREEMENT:
            return coarse, point
    raise NotApproximated(f"the integral over a cluster's effects needs more than {order} nodes")


def _climb(marginal: Marginal, point: Point, report: Report) -> tuple[Point, bool]:
    """Newton's method, until what is left is one step that needs no check; and if it got there."""
    for _ in range(_MOST_NEWTON_STEPS):
        if point.is_concave and _is_near_mode(point):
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
        point = trial
    return point, False


def _is_near_mode(point: Point) -> bool:
    """With much data, a step of a few SDs is so short that the curvature cannot change along it."""
    is_short = np.abs(point.step[point.bends]).max(initial=0) < 0.005
    return point.distance < (0.9 if is_short else 0.1)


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


def _departure_from_quadratic(marginal: Marginal, mode: Point, report: Report) -> float:
    """How much the whitened Hessian changes over one SD along all axes at once.

    Under independent signs, the mean square of that change is that of all third derivatives.
    """
    size, largest = len(mode.theta), 0.0
    for signs in (np.ones(size), -((-1.0) ** np.arange(size))):
        report("checking for skew")
        probe = marginal.at(mode.theta + mode.root @ signs, mode.order, mode.modes)
        change = mode.root.T @ (probe.information - mode.information) @ mode.root
        largest = max(largest, np.linalg.norm(change, axis=0).max() if probe.is_finite else np.inf)
        if largest >= _NEAR_QUADRATIC:
            break
    return largest


def _skew(marginal: Marginal, mode: Point, report: Report) -> tuple[np.ndarray, float]:
    """The mean's distance from the mode, and the largest relative error of an SD, to first order."""
    size, root = len(mode.theta), mode.root
    slopes, curvatures = np.zeros(size), np.zeros((size, size))
    for axis in (*root.T, *-root.T):
        report("measuring skew")
        probe = marginal.at(mode.theta + axis, mode.order, mode.modes)
        if not probe.is_finite:
            return np.zeros(size), np.inf
        change = root.T @ (probe.information - mode.information) @ root
        slopes += (probe.gradient - mode.gradient) @ root / 2
        curvatures += change @ change / 4 - change / 2
    shift = root @ slopes
    widenings = np.einsum("ia,ab,ib->i", root, curvatures, root) / (2 * mode.sds**2)
    return shift, float(np.abs(widenings).max())
