"""Pareto-smoothed importance sampling, as ArviZ does it, but of many sets of ratios at once.

Vehtari, Simpson, Gelman, Yao and Gabry (2024); the tail is fitted as by Zhang and Stephens (2009).
"""

from __future__ import annotations

import math

import numpy as np

PRIOR_K, PRIOR_WEIGHT = 0.5, 10


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, normalised log weights and the Pareto k: infinite if no tail can be fitted."""
    count = log_ratios.shape[1]
    length = int(min(3 * math.sqrt(count), count / 5))
    weights = log_ratios - log_ratios.max(axis=1, keepdims=True)
    largest = np.argpartition(weights, count - length - 1, axis=1)[:, count - length - 1 :]
    order = np.take_along_axis(weights, largest, 1).argsort(axis=1)
    largest = np.take_along_axis(largest, order, 1)
    with np.errstate(all="ignore"):
        tail = np.exp(np.take_along_axis(weights, largest, 1))
        cutoff = tail[:, :1]
        k, scale = _generalised_pareto(tail[:, 1:] - cutoff)
        shares = (np.arange(length) + 0.5) / length
        expected = np.log(cutoff + scale * np.expm1(-k * np.log1p(-shares)) / k)
        is_fitted = np.isfinite(expected).all(axis=1)
        rows = np.flatnonzero(is_fitted)
        weights[rows[:, None], largest[rows, 1:]] = np.minimum(expected[rows], 0)
        weights -= np.log(np.exp(weights).sum(axis=1, keepdims=True))
    return weights, np.where(is_fitted, k[:, 0], np.inf)


def _generalised_pareto(excesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and the scale of each sorted row, as columns."""
    length = excesses.shape[1]
    points = 30 + int(math.sqrt(length))
    quartile = excesses[:, [int(length / 4 + 0.5) - 1]]
    grid = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile) + 1 / excesses[:, -1:]
    shapes = np.log(1 - grid[:, :, None] * excesses[:, None]).mean(axis=2)
    profile = length * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (grid * weights).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    k = np.log1p(-rate * excesses).mean(axis=1, keepdims=True)
    return (length * k + PRIOR_WEIGHT * PRIOR_K) / (length + PRIOR_WEIGHT), -k / rate
