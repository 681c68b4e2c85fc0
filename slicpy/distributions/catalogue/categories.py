"""Distributions of categories, which count from 0, and of vectors of counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from slicpy.arrays import Array, cast, data, size
from slicpy.arrays.arithmetic import log, log1mexp, masked_multiply, softplus, where
from slicpy.arrays.axes import Shape
from slicpy.arrays.composites import logsumexp
from slicpy.arrays.composites.reducing import log_softmax
from slicpy.arrays.movement import take
from slicpy.arrays.special import gammaln, log_ndtr, log_rising
from slicpy.distributions import sampling
from slicpy.distributions.catalogue.terms import stan_family
from slicpy.distributions.family import Family, Formula
from slicpy.distributions.links import Link, log_of, undo_softmax
from slicpy.distributions.supports import Categories
from slicpy.distributions.vector_supports import Counts, padded


def _positions(table: Array) -> Array:
    return data(np.arange(table.shape[-1]), shape=table.shape[-1:])


def pick(table: Array, x: Array) -> Array:
    """Each row's element at position `x` of the last axis. Any `x` is safe."""
    if table.ndim > 1:
        return where(_positions(table) == x[..., None], table, 0.0).sum(-1)
    is_inside = (x >= 0) & (x < size(table.shape[0]))
    return take(table, cast(where(is_inside, x, 0.0), int), 0)


def _of_categories(
    name: str, logpdf: Formula, parameters: Any, count: Callable[..., int], **entries: Any
) -> Family:
    def support(*args: Array) -> Categories:
        return Categories(0, size(count(*args)) - 1)

    return stan_family(name, logpdf, parameters, support, categories=count, **entries)


def _categorical_tail(x: Array, log_shares: Array, above: bool) -> Array:
    positions = _positions(log_shares)
    is_counted = positions > x[..., None] if above else positions <= x[..., None]
    return logsumexp(where(is_counted, log_shares, -np.inf), -1)


def _categorical_sample(rng: Generator, size: Shape, theta: np.ndarray) -> np.ndarray:
    return sampling.choose(rng, size, np.moveaxis(theta, -1, 0))


categorical_logit = _of_categories(
    "categorical_logit",
    lambda x, beta: pick(beta, x) - logsumexp(beta, -1),
    {"beta": "log vector"},
    lambda beta: beta.shape[-1],
    sampler=lambda rng, size, beta: _categorical_sample(rng, size, sampling.softmax(beta)),
    logcdf=lambda x, beta: _categorical_tail(x, log_softmax(beta), False),
    logsf=lambda x, beta: _categorical_tail(x, log_softmax(beta), True),
    doc="`categorical(softmax(beta))`.",
)
categorical = _of_categories(
    "categorical",
    lambda x, theta: log(pick(theta, x)) if theta.ndim > 1 else pick(_log_shares(theta), x),
    {"theta": "simplex"},
    lambda theta: theta.shape[-1],
    sampler=_categorical_sample,
    logcdf=lambda x, theta: _categorical_tail(x, log_of(theta), False),
    logsf=lambda x, theta: _categorical_tail(x, log_of(theta), True),
    link=Link("theta", undo_softmax, categorical_logit),
    doc="Category `k` with probability `theta[k]`.",
)


def _log_shares(theta: Array) -> Array:
    """The selection keeps the slope of an unused share of 0 from being NaN."""
    return where(theta > 0, log_of(theta), -np.inf)


def _cut_below(x: Array, c: Array) -> Array:
    return pick(padded(c, before=-np.inf), x)


def _cut_above(x: Array, c: Array) -> Array:
    return pick(padded(c, after=np.inf), x)


def _ordered_logistic_logpdf(x: Array, eta: Array, c: Array) -> Array:
    log_widths = padded(log1mexp(c[..., :-1] - c[..., 1:]), 0.0, 0.0)
    return pick(log_widths, x) - softplus(eta - _cut_above(x, c)) - softplus(_cut_below(x, c) - eta)


def _ordered_probit_logpdf(x: Array, eta: Array, c: Array) -> Array:
    """Mirrored where the category lies in the upper tail, so that nothing cancels."""
    low, high = _cut_below(x, c) - eta, _cut_above(x, c) - eta
    is_upper = low + high > 0
    near, far = where(is_upper, -low, high), where(is_upper, -high, low)
    return log_ndtr(near) + where(far == -np.inf, 0.0, log1mexp(log_ndtr(far) - log_ndtr(near)))


def _ordinal(name: str, logpdf: Formula, logcdf: Formula, noise: Formula, doc: str) -> Family:
    def sample(rng: Generator, size: Shape, eta: np.ndarray, c: np.ndarray) -> np.ndarray:
        latent, category = eta + noise(rng, size), np.zeros(size, int)
        for cutpoint in np.moveaxis(c, -1, 0):
            category += latent > cutpoint
        return category

    return _of_categories(
        name,
        logpdf,
        {"eta": "real", "c": "ordered"},
        lambda eta, c: c.shape[-1] + 1,
        sampler=sample,
        logcdf=lambda x, eta, c: logcdf(_cut_above(x, c) - eta),
        logsf=lambda x, eta, c: logcdf(eta - _cut_above(x, c)),
        doc=doc,
    )


ordered_logistic = _ordinal(
    "ordered_logistic",
    _ordered_logistic_logpdf,
    lambda z: -softplus(-z),
    sampling.logistic,
    "How many cutpoints `c` lie below `eta` plus logistic noise.",
)
ordered_probit = _ordinal(
    "ordered_probit",
    _ordered_probit_logpdf,
    log_ndtr,
    sampling.normal,
    "How many cutpoints `c` lie below `eta` plus normal noise.",
)


def _of_counts(
    name: str, kernel: Formula, parameters: dict[str, str], shares: Formula, **entries: Any
) -> Family:
    """`kernel` is the log probability of one sequence, and `shares` draws its probabilities."""

    def logpdf(x: Array, weights: Array, total: Array | None) -> Array:
        return kernel(x, weights) + (gammaln(x.sum(-1) + 1) - gammaln(x + 1).sum(-1))

    def sample(rng: Generator, size: Shape, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
        theta = shares(rng, size, weights)
        return rng.multinomial(total.astype(int), theta / theta.sum(-1, keepdims=True), size)

    return stan_family(
        name,
        logpdf,
        {**parameters, "N": "count"},
        lambda weights, total: Counts(total),
        sampler=sample,
        total="N",
        **entries,
    )


multinomial_logit = _of_counts(
    "multinomial_logit",
    lambda x, gamma: masked_multiply(x, log_softmax(gamma)).sum(-1),
    {"gamma": "log vector"},
    lambda rng, size, gamma: sampling.softmax(gamma),
    doc="`multinomial(softmax(gamma), N)`.",
)
multinomial = _of_counts(
    "multinomial",
    lambda x, theta: masked_multiply(x, log_of(theta)).sum(-1),
    {"theta": "simplex"},
    lambda rng, size, theta: theta,
    link=Link("theta", undo_softmax, multinomial_logit),
    doc="Counts of categories in `N` trials. `N` may be left out for an outcome.",
)
dirichlet_multinomial = _of_counts(
    "dirichlet_multinomial",
    lambda x, alpha: log_rising(alpha, x).sum(-1) - log_rising(alpha.sum(-1), x.sum(-1)),
    {"alpha": "positive vector"},
    sampling.dirichlet,
    doc="A multinomial whose probabilities are `dirichlet(alpha)`.",
)
