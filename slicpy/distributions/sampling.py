"""NumPy samplers that several records share. An infinite result marks an overflow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import Generator

from slicpy.arrays.axes import Shape
from slicpy.distributions.law import LARGEST_COUNT

TINY = np.finfo(float).tiny
BELOW_ONE = np.nextafter(1.0, 0.0)


def shifted(standard: np.ndarray, location: Any, scale: Any) -> np.ndarray:
    """`location + scale * standard`, in place."""
    standard *= scale
    standard += location
    return standard


def scalar_if_single(value: Any) -> Any:
    """NumPy's generators are quicker with a number than with an array that holds one."""
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def standard_gamma(rng: Generator, size: Shape, shape: Any) -> np.ndarray:
    return rng.standard_gamma(scalar_if_single(shape), size)


def beta(rng: Generator, size: Shape, a: Any, b: Any) -> np.ndarray:
    """Kept off 0 and 1, to which small shapes would round."""
    return np.clip(rng.beta(np.maximum(a, TINY), np.maximum(b, TINY), size), TINY, BELOW_ONE)


def poisson(rng: Generator, size: Shape, rate: Any) -> np.ndarray:
    fits = rate < LARGEST_COUNT
    if np.all(fits):
        return rng.poisson(rate, size)
    return np.where(fits, rng.poisson(np.where(fits, rate, 0.0), size), np.inf)


def dirichlet(rng: Generator, size: Shape, alpha: np.ndarray) -> np.ndarray:
    """On the log scale, where gamma draws of small shapes do not all underflow."""
    shape = (*size, alpha.shape[-1])
    logs = np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha
    return np.maximum(softmax(logs), TINY)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def choose(rng: Generator, size: Shape, shares: Iterable[np.ndarray]) -> np.ndarray:
    """Positions from 0, with one array of probabilities for each."""
    remaining, chosen = rng.random(size), np.zeros(size, int)
    for share in list(shares)[:-1]:
        remaining -= share
        chosen += remaining >= 0
    return chosen
