"""Samplers that several records share. An infinite result marks an overflow."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from slicpy.arrays.axes import Shape
from slicpy.distributions import bulk
from slicpy.distributions.law import LARGEST_COUNT

Sampler = Callable[..., np.ndarray]

SMALL_SHAPE = 0.1  # below which two gamma draws might both underflow
TINY = np.finfo(float).tiny
BELOW_ONE = np.nextafter(1.0, 0.0)


def shifted(standard: np.ndarray, location: Any, scale: Any) -> np.ndarray:
    """`location + scale * standard`, in place."""
    standard *= scale
    standard += location
    return standard


def _by_size(large: Sampler, small: Sampler) -> Sampler:
    """NumPy's generator serves small arrays, and the elements that the bulk sampler declines."""

    def sample(rng: Generator, size: Shape, *args: Any) -> np.ndarray:
        if math.prod(size) < bulk.LEAST_SIZE:
            return small(rng, size, *args)
        values = large(rng, size, *args)
        if args and values.min() == bulk.DECLINED:
            rest = np.flatnonzero(values == bulk.DECLINED)
            others = small(rng, rest.shape, *(np.broadcast_to(a, size).flat[rest] for a in args))
            values = values.astype(others.dtype, copy=False)
            values.put(rest, others)
        return values

    return sample


def _poisson(rng: Generator, size: Shape, rate: Any) -> np.ndarray:
    fits = rate < LARGEST_COUNT
    if np.all(fits):
        return rng.poisson(rate, size)
    return np.where(fits, rng.poisson(np.where(fits, rate, 0.0), size), np.inf)


def _binomial(rng: Generator, size: Shape, trials: np.ndarray, theta: Any) -> np.ndarray:
    return rng.binomial(trials.astype(int), theta, size)


uniform = _by_size(bulk.uniform, lambda rng, size: rng.random(size))
normal = _by_size(bulk.normal, lambda rng, size: rng.standard_normal(size))
logistic = _by_size(bulk.logistic, lambda rng, size: rng.logistic(size=size))
standard_gamma = _by_size(bulk.gamma, lambda rng, size, shape: rng.standard_gamma(shape, size))
bernoulli_logit = _by_size(bulk.bernoulli_logit, lambda rng, size, a: rng.random(size) < expit(a))
poisson = _by_size(bulk.poisson, _poisson)
poisson_log = _by_size(
    bulk.poisson_log, lambda rng, size, alpha: _poisson(rng, size, np.exp(alpha))
)
binomial = _by_size(bulk.binomial, _binomial)
binomial_logit = _by_size(
    bulk.binomial_logit, lambda rng, size, n, alpha: _binomial(rng, size, n, expit(alpha))
)


def student_t_scale(rng: Generator, size: Shape, nu: np.ndarray) -> np.ndarray:
    """What makes a normal draw a Student t one."""
    return np.sqrt(0.5 * nu / standard_gamma(rng, size, 0.5 * nu))


def beta(rng: Generator, size: Shape, a: Any, b: Any) -> np.ndarray:
    """Kept off 0 and 1, to which small shapes would round."""
    if min(np.min(a, initial=1), np.min(b, initial=1)) < SMALL_SHAPE:
        values = rng.beta(np.maximum(a, TINY), np.maximum(b, TINY), size)
    else:
        values = standard_gamma(rng, size, a)
        values /= values + standard_gamma(rng, size, b)
    return np.clip(values, TINY, BELOW_ONE, out=values)


def dirichlet(rng: Generator, size: Shape, alpha: np.ndarray) -> np.ndarray:
    """On the log scale, where gamma draws of small shapes do not all underflow."""
    shape = (*size, alpha.shape[-1])
    logs = np.log(standard_gamma(rng, shape, alpha + 1)) - rng.standard_exponential(shape) / alpha
    return np.maximum(softmax(logs), TINY)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def choose(rng: Generator, size: Shape, shares: Iterable[np.ndarray]) -> np.ndarray:
    """Positions from 0, with one array of probabilities for each."""
    remaining, chosen = uniform(rng, size), np.zeros(size, int)
    for share in list(shares)[:-1]:
        remaining -= share
        chosen += remaining >= 0
    return chosen
