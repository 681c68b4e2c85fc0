"""How far a posterior is from normal near its mode, and a correction for a mild departure.

Coordinates here are whitened: the Laplace approximation is standard normal. T and Q are the third
and fourth derivatives of the log posterior, which show in how its Hessian changes over one SD.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from slicpy.glmm.marginal import Marginal, Point
from slicpy.glmm.schedule import Report

_NEARLY_QUADRATIC = 0.1  # A change of curvature that implies errors of about 0.05 SD.
_NEARLY_CUBIC = 0.07
# Up to these, means were within 0.05 SD and SDs within 3% of those by importance sampling.
_LARGEST_SHIFT, _LARGEST_WIDENING = 0.35, 0.1
_AXES_AT_ONCE = 8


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
    """

    shift: np.ndarray
    widening: np.ndarray
    bends: np.ndarray
    bend_covariance: np.ndarray

    def is_mild(self, mode: Point) -> bool:
        """Whether the corrections are so small that the next ones cannot matter."""
        axes = mode.root / mode.sds[:, None]
        shift = np.abs(axes @ self.shift).max()
        widening = np.abs(np.einsum("ia,ab,ib->i", axes, self.widening, axes)).max() / 2
        is_proper = np.abs(np.linalg.eigvalsh(self.widening - self.bend_covariance)).max() < 0.5
        # Many fixed effects shift a scale by several SDs, yet leave it as good as normal.
        is_near = shift < _LARGEST_SHIFT or shift * widening < 0.025
        return bool(is_proper and is_near and widening < _LARGEST_WIDENING)

    def applied_to(self, normals: np.ndarray) -> np.ndarray:
        linear = np.eye(len(self.shift)) + self.widening - self.bend_covariance
        return self.shift + normals @ np.linalg.cholesky(linear).T + self.bends


def measure_skew(
    marginal: Marginal, mode: Point, normals: np.ndarray, report: Report
) -> Skew | None:
    """From one SD up each axis, and also down where Q may matter. None if that is not finite."""
    size = len(mode.theta)

    def changes(steps: np.ndarray) -> np.ndarray:
        probes = marginal.at_each(mode.theta + steps, mode.order, mode.modes)
        return np.array([_whitened_change(mode, probe) for probe in probes])

    shift, bends = np.zeros(size), np.zeros_like(normals)
    widening, squares = np.zeros((2, size, size))
    for axes in np.array_split(np.arange(size), -(-size // _AXES_AT_ONCE)):
        report("measuring skew")
        ups = changes(mode.root.T[axes])
        downs, is_curved = -ups, np.abs(ups).max(axis=(1, 2)) > _NEARLY_CUBIC
        if is_curved.any():
            downs[is_curved] = changes(-mode.root.T[axes[is_curved]])
        if not np.isfinite([ups, downs]).all():
            return None
        for axis, up, down in zip(axes, ups, downs):
            third = (down - up) / 2
            shift[axis] = np.trace(third) / 2
            squares += third @ third
            widening += shift[axis] * third - (up + down) / 2
            bends[:, axis] = (np.einsum("sa,sa->s", normals @ third, normals) - np.trace(third)) / 6
    return Skew(shift, widening + squares / 2, bends, squares / 18)
