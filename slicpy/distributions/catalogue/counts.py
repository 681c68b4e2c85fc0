"""Distributions of integers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from slicpy.arrays import Array
from slicpy.arrays.arithmetic import (
    exp,
    expit,
    log,
    log1p,
    masked_multiply,
    minimum,
    softplus,
    where,
    xlogy,
)
from slicpy.arrays.axes import Shape
from slicpy.arrays.special import (
    gammaln,
    log_beta_binomial_cdf,
    log_betainc,
    log_gammainc,
    log_gammaincc,
    log_ndtr,
    log_rising,
    ndtr,
)
from slicpy.distributions import sampling
from slicpy.distributions.catalogue.terms import log_choose, reparameterised, stan_family
from slicpy.distributions.law import Requirement
from slicpy.distributions.links import Link, argument_of, log1m_of, log_of, undo_exp, undo_expit


def _up_to_trials(trials: Array, *_: Array) -> tuple[str, int, Array]:
    return "integer", 0, trials


def _log_sequence(successes: Array, failures: Array, theta: Array) -> Array:
    return masked_multiply(successes, log_of(theta)) + masked_multiply(failures, log1m_of(theta))


def _bernoulli_logpdf(x: Array, theta: Array) -> Array:
    probit = argument_of(ndtr, theta)
    return _log_sequence(x, 1 - x, theta) if probit is None else log_ndtr((2 * x - 1) * probit)


bernoulli_logit = stan_family(
    "bernoulli_logit",
    lambda x, alpha: -softplus((1 - 2 * x) * alpha),
    {"alpha": "real"},
    "binary",
    sampler=sampling.bernoulli_logit,
    logcdf=lambda x, alpha: -softplus(alpha),
    logsf=lambda x, alpha: -softplus(-alpha),
    doc="1 with log odds `alpha`.",
)
bernoulli = stan_family(
    "bernoulli",
    _bernoulli_logpdf,
    {"theta": "probability"},
    "binary",
    sampler=lambda rng, size, theta: sampling.uniform(rng, size) < theta,
    logcdf=lambda x, theta: log1m_of(theta),
    logsf=lambda x, theta: log_of(theta),
    link=Link("theta", undo_expit, bernoulli_logit),
    doc="1 with probability `theta`.",
)


def _binomial_logit_logpdf(x: Array, trials: Array, alpha: Array) -> Array:
    """Counting the rarer outcome needs one softplus, and nothing cancels."""
    rarer, log_odds = minimum(x, trials - x), where(2 * x > trials, -1.0, 1.0) * alpha
    return rarer * log_odds - trials * softplus(log_odds) + log_choose(trials, x)


binomial_logit = stan_family(
    "binomial_logit",
    _binomial_logit_logpdf,
    {"N": "count", "alpha": "real"},
    _up_to_trials,
    sampler=sampling.binomial_logit,
    logcdf=lambda x, n, alpha: log_betainc(n - x, x + 1, expit(-alpha), expit(alpha)),
    logsf=lambda x, n, alpha: log_betainc(x + 1, n - x, expit(alpha), expit(-alpha)),
    doc="Successes in `N` trials, with log odds `alpha`.",
)
binomial = stan_family(
    "binomial",
    lambda x, n, theta: _log_sequence(x, n - x, theta) + log_choose(n, x),
    {"N": "count", "theta": "probability"},
    _up_to_trials,
    sampler=sampling.binomial,
    logcdf=lambda x, n, theta: log_betainc(n - x, x + 1, 1 - theta, theta),
    logsf=lambda x, n, theta: log_betainc(x + 1, n - x, theta, 1 - theta),
    link=Link("theta", undo_expit, binomial_logit),
    doc="Successes in `N` trials, with probability `theta`.",
)

beta_binomial = stan_family(
    "beta_binomial",
    lambda x, n, a, b: (
        log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n) + log_choose(n, x)
    ),
    {"N": "count", "alpha": "positive", "beta": "positive"},
    _up_to_trials,
    sampler=lambda rng, size, n, a, b: sampling.binomial(
        rng, size, n, sampling.beta(rng, size, a, b)
    ),
    logcdf=log_beta_binomial_cdf,
    logsf=lambda x, n, a, b: log_beta_binomial_cdf(n - x - 1, n, b, a),
    doc="A binomial whose probability is `beta(alpha, beta)`.",
)

poisson_log = stan_family(
    "poisson_log",
    lambda x, alpha: masked_multiply(x, alpha) - exp(alpha) - gammaln(x + 1),
    {"alpha": "log"},
    "count",
    sampler=sampling.poisson_log,
    logcdf=lambda x, alpha: log_gammaincc(x + 1, exp(alpha)),
    logsf=lambda x, alpha: log_gammainc(x + 1, exp(alpha)),
    doc="Mean `exp(alpha)`.",
)
poisson = stan_family(
    "poisson",
    lambda x, rate: xlogy(x, rate) - rate - gammaln(x + 1),
    {"lambda_": "nonnegative"},
    "count",
    sampler=sampling.poisson,
    logcdf=lambda x, rate: log_gammaincc(x + 1, rate),
    logsf=lambda x, rate: log_gammainc(x + 1, rate),
    link=Link("lambda_", undo_exp, poisson_log),
    doc="Mean `lambda_`.",
)


def _neg_binomial_sample(rng: Generator, size: Shape, mu: Any, phi: Any) -> np.ndarray:
    return sampling.poisson(rng, size, sampling.standard_gamma(rng, size, phi) * (mu / phi))


def _neg_binomial_logpdf(x: Array, phi: Array, log_odds: Array, log1p_odds: Array) -> Array:
    """The odds are the mean over `phi`."""
    kernel = masked_multiply(x, log_odds) - (x + phi) * log1p_odds
    return kernel + log_rising(phi, x) - gammaln(x + 1)


neg_binomial_2_log = stan_family(
    "neg_binomial_2_log",
    lambda x, eta, phi: _neg_binomial_logpdf(x, phi, eta - log(phi), softplus(eta - log(phi))),
    {"eta": "log", "phi": "positive"},
    "count",
    sampler=lambda rng, size, eta, phi: _neg_binomial_sample(rng, size, np.exp(eta), phi),
    logcdf=lambda x, eta, phi: log_betainc(
        phi, x + 1, expit(log(phi) - eta), expit(eta - log(phi))
    ),
    logsf=lambda x, eta, phi: log_betainc(x + 1, phi, expit(eta - log(phi)), expit(log(phi) - eta)),
    doc="`neg_binomial_2(exp(eta), phi)`.",
)
neg_binomial_2 = stan_family(
    "neg_binomial_2",
    lambda x, mu, phi: _neg_binomial_logpdf(x, phi, log(mu) - log(phi), log1p(mu / phi)),
    {"mu": "nonnegative", "phi": "positive"},
    "count",
    sampler=_neg_binomial_sample,
    logcdf=lambda x, mu, phi: log_betainc(phi, x + 1, phi / (mu + phi), mu / (mu + phi)),
    logsf=lambda x, mu, phi: log_betainc(x + 1, phi, mu / (mu + phi), phi / (mu + phi)),
    link=Link("mu", undo_exp, neg_binomial_2_log),
    doc="Mean `mu`, variance `mu + mu**2 / phi`.",
)
neg_binomial = reparameterised(
    "neg_binomial",
    neg_binomial_2,
    {"alpha": "positive", "beta": "positive"},
    lambda alpha, beta: (alpha / beta, alpha),
    "A Poisson whose mean is `gamma(alpha, beta)`.",
)

discrete_range = stan_family(
    "discrete_range",
    lambda x, low, high: -log(high - low + 1),
    {"l": "integer", "u": "integer"},
    lambda low, high: ("integer", low, high),
    sampler=lambda rng, size, low, high: rng.integers(low.astype(int), high.astype(int) + 1, size),
    logcdf=lambda x, low, high: log((x - low + 1) / (high - low + 1)),
    logsf=lambda x, low, high: log((high - x) / (high - low + 1)),
    requires=lambda low, high: [Requirement("u", "at least l", high >= low, high)],
    doc="Every integer from `l` to `u`, equally likely.",
)
