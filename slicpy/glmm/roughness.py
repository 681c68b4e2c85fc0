"""Looks for kinks, walls and spikes of the prior, which derivatives at the mode do not show.

The likelihood is smooth and costly; the prior may be anything, but is cheap. So the prior alone is
traced along each global parameter's line of regression, in units of its posterior SD.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slicpy.glmm.graphs import GraphPrior
from slicpy.glmm.marginal import NotApproximated, Point

_REACH = 7.0
_EVEN = np.linspace(-_REACH, _REACH, 57)
_HALVINGS = 0.5 ** np.arange(3, 15)
_AROUND_ZERO = np.concatenate([-_HALVINGS, [0], _HALVINGS])  # where priors that shrink peak
_STEP = 0.01
_STENCILS = np.add.outer([-1, 0, 1], [-_STEP, 0, _STEP]).ravel()
_LARGEST_ERROR = 0.04  # Of the mean in SDs, or of the SD as a fraction.
_LEAST_PEAK = 0.02  # of the mass
_SHELF_DEPTH = 14  # A normal log density falls by 24.5 within the reach.
_NUMBERS_AT_ONCE = 1 << 20


class Roughness(NamedTuple):
    is_smooth: bool
    """Whether the curvatures at the mode and one SD either side say all that matters."""
    shelves: np.ndarray
    """Elements whose density levels off far from the mode, as from a spike onto its slab."""


def measure_roughness(prior: GraphPrior, mode: Point) -> Roughness:
    size = len(mode.theta)
    parts = -(-(size**2) * (len(_EVEN) + len(_AROUND_ZERO)) // _NUMBERS_AT_ONCE)
    traces = [_trace(prior, mode, part) for part in np.array_split(np.arange(size), parts)]
    errors, has_shelf = map(np.concatenate, zip(*traces))
    is_smooth = errors.max() < _LARGEST_ERROR and not has_shelf.any()
    return Roughness(bool(is_smooth), np.flatnonzero(has_shelf))


def _trace(prior: GraphPrior, mode: Point, elements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each, how much the rest of the prior changes its mean or SD, and if it has a shelf."""
    sds = mode.sds[elements, None]
    lines = mode.root[elements] @ mode.root.T / sds
    near_zero = (_AROUND_ZERO - mode.theta[elements, None] / sds).clip(-_REACH, _REACH)
    t = np.sort(np.hstack([np.tile(_EVEN, (len(elements), 1)), near_zero]))
    steps = np.hstack([np.tile(_STENCILS, (len(elements), 1)), t])
    thetas = mode.theta + steps[..., None] * lines[:, None]
    values = prior.evaluate(thetas.reshape(steps.size, -1))[0].reshape(steps.shape)

    before, at, after = values[:, : len(_STENCILS)].reshape(-1, 3, 3, 1).transpose(2, 1, 0, 3)
    below, curvature, above = (before - 2 * at + after) / _STEP**2
    quadratic = at[1] + t * (after[1] - before[1]) / (2 * _STEP) + curvature * t**2 / 2
    profile = np.nan_to_num(values[:, len(_STENCILS) :] - quadratic - t**2 / 2, nan=-np.inf)
    for element in elements[_has_second_peak(t, profile) & ~mode.bends[elements]]:
        raise NotApproximated("this prior gives the posterior a second peak", int(element))

    higher = t**2 * (2 * (above - below) * t + (above + below - 2 * curvature) * t**2) / 24
    # A polynomial says nothing of the far tails, where it may grow without bound.
    masses = _masses(t, profile - higher.clip(-1, 1))
    means = (masses * t).sum(axis=1)
    spreads = np.sqrt((masses * t**2).sum(axis=1) - means**2)
    has_shelf = (profile[:, [0, -1]].max(axis=1) > -_SHELF_DEPTH) & ~mode.bends[elements]
    return np.abs([means, spreads - 1]).max(axis=0), has_shelf


def _masses(t: np.ndarray, log_densities: np.ndarray) -> np.ndarray:
    highest = log_densities.max(axis=1, keepdims=True)
    masses = np.exp(log_densities - highest) * np.gradient(t, axis=1)
    return masses / masses.sum(axis=1, keepdims=True)


def _has_second_peak(t: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """For each row, whether a valley, under half as high as both sides, has some mass on each."""
    from_left = np.maximum.accumulate(profile, axis=1)
    from_right = np.maximum.accumulate(profile[:, ::-1], axis=1)[:, ::-1]
    is_valley = profile < np.minimum(from_left, from_right) - np.log(2)
    to_the_left = _masses(t, profile).cumsum(axis=1)
    return np.any(is_valley & (np.minimum(to_the_left, 1 - to_the_left) > _LEAST_PEAK), axis=1)
