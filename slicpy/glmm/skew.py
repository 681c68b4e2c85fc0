"""How far a posterior is from normal near its mode, and a correction for a mild departure.

Coordinates here are whitened: the Laplace approximation is standard normal. T and Q are the third
and fourth derivatives of the log posterior, which show in how its Hessian changes over one SD.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slicpy.glmm.marginal import WIDE, Marginal, Point
from slicpy.glmm.schedule import Report

_NEARLY_QUADRATIC = 0.1  # A change of curvature that implies errors of about 0.05 SD.
_NEARLY_CUBIC = 0.07
# Up to these, means were within 0.05 SD and SDs within 3% of those by importance sampling.
_LARGEST_SHIFT, _LARGEST_WIDENING = 0.35, 0.1
_AXES_AT_ONCE = 8
_DIRECTION_ROUNDS = 8
_LARGEST_NOISE = 0.01  # The standard error of a mean in SDs, or of an SD as a fraction.

Changes = Callable[[np.ndarray], np.ndarray]
"""From steps away from the mode, one a row, to the change of the information over each."""


def _whitened_change(reference: Point, other: Point) -> np.ndarray:
    return reference.root.T @ (other.information - reference.information) @ reference.root


def change_of_curvature(reference: Point, other: Point) -> float:
    if not other.is_finite:
        return math.inf
    return float(np.linalg.norm(_whitened_change(reference, other), axis=0).max())


def is_nearly_quadratic(marginal: Marginal, mode: Point, report: Report) -> bool:
    """Judged by the change of curvature over one SD along all axes at once.

    Under independent signs its mean square is that of T. A second look settles a close call.
    """
    size, largest = len(mode.theta), 0.0
    for signs in (np.ones(size), -((-1.0) ** np.arange(size))):
        report("checking for skew")
        probe = marginal.at(mode.theta + mode.root @ signs, mode.order, mode.modes)
        largest = max(largest, change_of_curvature(mode, probe))
        if not _NEARLY_QUADRATIC / 3 < largest < _NEARLY_QUADRATIC:
            break
    return largest < _NEARLY_QUADRATIC


@dataclass(frozen=True)
class Skew:
    """The leading corrections to the first three cumulants.

    Attributes:
        shift: The mean, T_jkk / 2.
        widening: The covariance less the identity.
        bends: For each standard normal draw z, (T(z, z) - its mean) / 6, which makes its skew T.
        bend_covariance: The covariance of those.
        noise: The largest standard error, if these are estimates from random directions.
    """

    shift: np.ndarray
    widening: np.ndarray
    bends: np.ndarray
    bend_covariance: np.ndarray
    noise: float = 0.0

    @property
    def is_proper(self) -> bool:
        """Whether no variance changes by as much as half."""
        return bool(np.abs(np.linalg.eigvalsh(self.widening - self.bend_covariance)).max() < 0.5)

    def is_mild(self, mode: Point) -> bool:
        """Whether the corrections are so small that the next ones cannot matter."""
        axes = mode.root / mode.sds[:, None]
        shift = np.abs(axes @ self.shift).max()
        widening = np.abs(np.einsum("ia,ab,ib->i", axes, self.widening, axes)).max() / 2
        # Many fixed effects shift a scale by several SDs, yet leave it as good as normal.
        is_near = shift < _LARGEST_SHIFT or shift * widening < 0.025
        is_known = self.noise < 2 * _LARGEST_NOISE
        return bool(self.is_proper and is_near and is_known and widening < _LARGEST_WIDENING)

    def applied_to(self, normals: np.ndarray) -> np.ndarray:
        linear = np.eye(len(self.shift)) + self.widening - self.bend_covariance
        return self.shift + normals @ np.linalg.cholesky(linear).T + self.bends


def measure_skew(
    marginal: Marginal, mode: Point, normals: np.ndarray, rng: np.random.Generator, report: Report
) -> Skew | None:
    """None if the posterior is not finite one SD from its mode."""

    def changes(directions: np.ndarray) -> np.ndarray:
        report("measuring skew")
        probes = marginal.at_each(mode.theta + directions @ mode.root.T, mode.order, mode.modes)
        return np.array([_whitened_change(mode, probe) for probe in probes])

    if len(mode.theta) <= WIDE:
        return _along_every_axis(changes, normals)
    return _along_random_directions(changes, normals, mode.root / mode.sds[:, None], rng)


def _along_every_axis(changes: Changes, normals: np.ndarray) -> Skew | None:
    """From one SD up each axis, and also down where Q may matter."""
    size = normals.shape[1]
    shift, bends = np.zeros(size), np.zeros_like(normals)
    widening, squares = np.zeros((2, size, size))
    for axes in np.array_split(np.arange(size), -(-size // _AXES_AT_ONCE)):
        ups = changes(np.eye(size)[axes])
        downs, is_curved = -ups, np.abs(ups).max(axis=(1, 2)) > _NEARLY_CUBIC
        if is_curved.any():
            downs[is_curved] = changes(-np.eye(size)[axes[is_curved]])
        if not np.isfinite([ups, downs]).all():
            return None
        for axis, up, down in zip(axes, ups, downs):
            third = (down - up) / 2
            shift[axis] = np.trace(third) / 2
            squares += third @ third
            widening += shift[axis] * third - (up + down) / 2
            bends[:, axis] = _bend(third, normals)
    return Skew(shift, widening + squares / 2, bends, squares / 18)


def _along_random_directions(
    changes: Changes, normals: np.ndarray, parameters: np.ndarray, rng: np.random.Generator
) -> Skew | None:
    """Follows the few axes along which the curvature changes most, and the rest all at once.

    The shift and the widening are sums over axes, and so are means over directions of random
    signs (Hutchinson's estimator). Directions are added until that is precise for each of
    `parameters`, which are unit rows. Of T among the rest, the bends keep only the diagonal.
    """
    size = len(parameters)
    [pilot] = changes(rng.choice([-1.0, 1.0], (1, size)))
    chosen = np.argsort(-np.linalg.norm(pilot, axis=0))[:_AXES_AT_ONCE]
    is_rest = ~np.isin(np.arange(size), chosen)
    slices, fourths = _derivatives(changes, np.eye(size)[chosen])
    traces = np.trace(slices, axis1=1, axis2=2)

    shifts, diagonals, widenings = [], [], []
    square_sum, fourth_sum = np.zeros((2, size, size))
    for _ in range(_DIRECTION_ROUNDS):
        directions = rng.choice([-1.0, 1.0], (_AXES_AT_ONCE, size)) * is_rest
        for signs, third, fourth in zip(directions, *_derivatives(changes, directions)):
            square = third @ third
            square_sum += square
            fourth_sum += fourth
            shifts.append(third @ signs * is_rest / 2)
            diagonals.append(np.diag(third) * signs)
            widenings.append((parameters @ (square + fourth) * parameters).sum(axis=1) / 4)
        estimates = np.hstack([shifts @ parameters.T, widenings])
        noise = float(estimates.std(axis=0, ddof=1).max() / math.sqrt(len(shifts)))
        if not noise > _LARGEST_NOISE:
            break
    if not math.isfinite(noise + pilot.sum() + slices.sum()):
        return None

    shift = np.mean(shifts, axis=0) + np.einsum("kkj->j", slices[:, chosen]) / 2
    shift[chosen] = traces / 2
    length = max(float(np.linalg.norm(shift)), 1.0)
    [along_shift], _ = _derivatives(changes, shift[None] / length)
    squares = (slices @ slices).sum(axis=0) + square_sum / len(shifts)
    widening = length * along_shift + (squares + fourths.sum(axis=0) + fourth_sum / len(shifts)) / 2
    if not np.isfinite(widening).all():
        return None
    bends = _sparse_bends(chosen, slices, np.mean(diagonals, axis=0), normals)
    return Skew(shift, widening, bends, squares / 18, noise)


def _derivatives(changes: Changes, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices T(d) and Q(d, d), for each direction d."""
    ups, downs = changes(directions), changes(-directions)
    return (downs - ups) / 2, -(ups + downs)


def _bend(third: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return (np.einsum("sa,sa->s", normals @ third, normals) - np.trace(third)) / 6


def _sparse_bends(
    chosen: np.ndarray, slices: np.ndarray, diagonal: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """The bends of a T that is zero but for its diagonal and its slices at the chosen axes."""
    bends = diagonal * (normals**2 - 1) / 6
    doubled = 2 * normals  # T_jkl with only k chosen stands for T_jlk too.
    doubled[:, chosen] = normals[:, chosen]
    for axis, third in zip(chosen, slices):
        bends += (normals[:, [axis]] * (doubled @ third) - third[axis]) / 6
    for axis, third in zip(chosen, slices):
        bends[:, axis] = _bend(third, normals)
    return bends
