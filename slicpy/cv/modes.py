"""The normal approximation of each cluster's integrand, for many draws at once.

Arrays have the draws first and the clusters last.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slicpy.cv.integrand import Integrand

MOST_STEPS = 100
SETTLED = 0.05  # squared length of a step, in standard deviations, that is the last
LONGEST_STEP = 1e6
SMALL_DIMENSION = 8  # Up to here, every draw has a Hessian of its own.
MOST_MODES = 12
NEGLIGIBLE = 7.0  # A mode whose log mass is this far below the others' is left out.


class Normal(NamedTuple):
    """A normal approximation for each draw and cluster.

    Attributes:
        root: R with R R' the covariance, of shape (draws or 1, dimension, dimension, clusters).
        peak: The log density at the mode, as the quadratic has it.
    """

    mode: np.ndarray
    root: np.ndarray
    peak: np.ndarray

    @property
    def log_volume(self) -> np.ndarray:
        return np.log(np.einsum("biig->big", self.root)).sum(axis=1)

    def whitened(self, points: np.ndarray) -> np.ndarray:
        """Points of shape (draws, nodes, dimension, clusters), in units of this normal."""
        result, root = points - self.mode[:, None], self.root[:, None]
        for k in reversed(range(result.shape[2])):
            result[:, :, k] /= root[:, :, k, k]
            result[:, :, :k] -= root[:, :, :k, k] * result[:, :, k, None]
        return result


def log_height(normals: Sequence[Normal], points: np.ndarray) -> np.ndarray:
    """The log integrand at points, as these normals together have it."""
    each = [n.peak[:, None] - (n.whitened(points) ** 2).sum(axis=2) / 2 for n in normals]
    return np.logaddexp.reduce(each)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For vectors of shape (draws, nodes, dimension, clusters or 1)."""
    if matrices.shape[1] > SMALL_DIMENSION:
        product = vectors.transpose(0, 3, 1, 2) @ matrices.transpose(0, 3, 2, 1).copy()
        return product.transpose(0, 2, 3, 1)
    product = matrices[:, None, :, 0] * vectors[:, :, None, 0]
    for column in range(1, matrices.shape[2]):
        product += matrices[:, None, :, column] * vectors[:, :, None, column]
    return product


def covariance_root(hessians: np.ndarray) -> np.ndarray:
    """An upper triangular root of the inverse of minus the Hessian, or of a definite one nearby."""
    left = -np.nan_to_num(hessians, nan=0.0, posinf=0.0, neginf=0.0)
    root = np.zeros_like(left)
    np.einsum("biig->big", root)[...] = 1
    sizes = np.abs(left).sum(axis=2)
    for k in range(left.shape[1]):
        pivot, size = left[:, k, k], sizes[:, k]
        is_sound = pivot > 1e-12 * np.abs(hessians[:, k, k])
        scale = 1 / np.sqrt(np.where(is_sound & (pivot > 0), pivot, np.where(size > 0, size, 1.0)))
        root[:, : k + 1, k] *= scale[:, None]
        column = left[:, k + 1 :, k] * np.where(is_sound, scale, 0.0)[:, None]
        left[:, k + 1 :, k + 1 :] -= column[:, :, None] * column[:, None]
        root[:, : k + 1, k + 1 :] -= root[:, : k + 1, k, None] * column[:, None]
    return root


def approximate(
    integrand: Integrand,
    shared: Sequence[np.ndarray],
    start: np.ndarray,
    fixed_root: np.ndarray | None = None,
) -> Normal:
    """Newton's method, with steps that are halved until they gain. `start` is a point a draw."""
    columns = 1 if fixed_root is not None else integrand.dimension
    draws, dimension, count = start.shape
    best, step = start.copy(), np.zeros_like(start)
    values, gains = np.full((draws, count), -np.inf), np.zeros((draws, count))
    root = np.zeros((draws, dimension, dimension, count)) if fixed_root is None else fixed_root
    active = np.arange(draws)
    for _ in range(MOST_STEPS):
        some = slice(None) if len(active) == draws else active
        trial = best[some] + step[some]
        value, slope, hessian = integrand.expansions([v[some] for v in shared], trial, columns)
        own_root = covariance_root(hessian) if fixed_root is None else fixed_root
        slope = np.nan_to_num(slope, nan=0.0, posinf=0.0, neginf=0.0)
        whitened = times(own_root.swapaxes(1, 2), slope[:, None])
        proposed = np.clip(times(own_root, whitened)[:, 0], -LONGEST_STEP, LONGEST_STEP)
        gain = (whitened[:, 0] ** 2).sum(axis=1)
        is_better = value >= values[some] - 1e-9
        if is_better.all():
            best[some], step[some], values[some], gains[some] = trial, proposed, value, gain
        else:
            chosen = is_better[:, None]
            best[some] = np.where(chosen, trial, best[some])
            step[some] = np.where(chosen, proposed, step[some] / 2)
            values[some] = np.where(is_better, value, values[some])
            gains[some] = np.where(is_better, gain, gains[some] / 4)
            if fixed_root is None:
                own_root = np.where(chosen[:, None], own_root, root[some])
        if fixed_root is None:
            root[some] = own_root
        active = active[(gains[some] > SETTLED).any(axis=1)]
        if not len(active) or (fixed_root is None and integrand.is_normal):
            break
    return Normal(best + step, root, values + gains / 2)


def with_other_modes(
    integrand: Integrand, shared: Sequence[np.ndarray], start: np.ndarray, probes: np.ndarray
) -> list[np.ndarray]:
    """`start`, and a start for each other mode that is reached from `probes`, one a draw.

    A mixture prior gives several modes. A cluster with fewer than the others repeats its first.
    """
    found = approximate(integrand, shared, probes)
    axes = np.eye(integrand.dimension)
    around = np.concatenate([0 * axes[:1], axes, -axes])[None, :, :, None]
    values = integrand.values(shared, found.mode[:, None] + times(found.root, around / 2))
    heights = np.where(values.argmax(axis=1) == 0, values[:, 0], -np.inf)  # It may stop on a slope.
    starts, normals = [start], []
    while len(starts) < MOST_MODES:
        normals.append(approximate(integrand, shared, np.broadcast_to(starts[-1], probes.shape)))
        largest = np.max([normal.peak + normal.log_volume for normal in normals], axis=0)
        share = heights + found.log_volume - largest
        is_apart = heights > log_height(normals, found.mode[:, None])[:, 0] + 1
        is_missed = is_apart & (share > -NEGLIGIBLE)
        if not is_missed.any():
            break
        best = np.where(is_missed, share, -np.inf).argmax(axis=0)
        modes = np.take_along_axis(found.mode, best[None, None], axis=0)
        starts.append(np.where(is_missed.any(axis=0), modes, start))
        np.put_along_axis(heights, best[None], -np.inf, axis=0)
    return starts
