"""Continuous distributions that are bounded on one side or on both."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from slicpy.arrays import Array
from slicpy.arrays.arithmetic import exp, log, log1mexp, log1p, softplus
from slicpy.arrays.special import gammaln, log_betainc, log_gammainc, log_gammaincc, log_ndtr
from slicpy.distributions import sampling
from slicpy.distributions.catalogue import real
from slicpy.distributions.catalogue.terms import (
    HALF_LOG_2_PI,
    log1m_exp_of_exp,
    log_beta,
    reparameterised,
    stan_family,
)
from slicpy.distributions.law import Requirement
from slicpy.distributions.links import log1m_of, log_of
from slicpy.distributions.proofs import provable
from slicpy.distributions.sampling import TINY, shifted, standard_gamma


def _positives(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "positive")


def _exponentiated(formula: Any) -> Callable[..., np.ndarray]:
    return lambda *args: np.maximum(np.exp(formula(*args)), TINY)


lognormal = stan_family(
    "lognormal",
    lambda x, mu, sigma: -0.5 * ((log(x) - mu) / sigma) ** 2 - log(x) - log(sigma) - HALF_LOG_2_PI,
    real.MU_SIGMA,
    "positive",
    sampler=_exponentiated(real.normal.sampler),
    logcdf=lambda x, mu, sigma: log_ndtr((log(x) - mu) / sigma),
    logsf=lambda x, mu, sigma: log_ndtr((mu - log(x)) / sigma),
    quantile=_exponentiated(real.normal.quantile),
    doc="Its logarithm is `normal(mu, sigma)`.",
)
std_lognormal = real.standard_form("std_lognormal", lognormal, None)

exponential = stan_family(
    "exponential",
    lambda x, beta: log_of(beta) - beta * x,
    _positives("beta"),
    "nonnegative",
    sampler=lambda rng, size, beta: rng.standard_exponential(size) / beta,
    logcdf=lambda x, beta: log1mexp(-beta * x),
    logsf=lambda x, beta: -beta * x,
    quantile=lambda log_p, above, beta: -np.where(above, log_p, np.log1p(-np.exp(log_p))) / beta,
    doc="Rate `beta`.",
)

gamma = stan_family(
    "gamma",
    lambda x, alpha, beta: (alpha - 1) * log(x) - beta * x + alpha * log_of(beta) - gammaln(alpha),
    _positives("alpha", "beta"),
    "positive",
    sampler=lambda rng, size, alpha, beta: np.maximum(
        standard_gamma(rng, size, alpha) / beta, TINY
    ),
    logcdf=lambda x, alpha, beta: log_gammainc(alpha, beta * x),
    logsf=lambda x, alpha, beta: log_gammaincc(alpha, beta * x),
    doc="Shape `alpha`, rate `beta`.",
)
chi_square = reparameterised(
    "chi_square", gamma, _positives("nu"), lambda nu: (0.5 * nu, 0.5), "`nu` degrees of freedom."
)

inv_gamma = stan_family(
    "inv_gamma",
    lambda x, alpha, beta: -(alpha + 1) * log(x) - beta / x + alpha * log_of(beta) - gammaln(alpha),
    _positives("alpha", "beta"),
    "positive",
    sampler=lambda rng, size, alpha, beta: beta / standard_gamma(rng, size, alpha),
    logcdf=lambda x, alpha, beta: log_gammaincc(alpha, beta / x),
    logsf=lambda x, alpha, beta: log_gammainc(alpha, beta / x),
    doc="Shape `alpha`, scale `beta`.",
)
inv_chi_square = reparameterised(
    "inv_chi_square",
    inv_gamma,
    _positives("nu"),
    lambda nu: (0.5 * nu, 0.5),
    "`nu` degrees of freedom.",
)
scaled_inv_chi_square = reparameterised(
    "scaled_inv_chi_square",
    inv_gamma,
    _positives("nu", "s"),
    lambda nu, s: (0.5 * nu, 0.5 * nu * s**2),
    "`nu` degrees of freedom, scale `s`.",
)


def _log_power(x: Array, power: Array, scale: Array) -> Array:
    """log((x / scale) ** power), in which the logs of data and of an exponential cost nothing."""
    return power * (log(x) - log_of(scale))


def _extreme_logpdf(x: Array, alpha: Array, log_hazard: Array) -> Array:
    return log_hazard - exp(log_hazard) + log(alpha) - log(x)


weibull = stan_family(
    "weibull",
    lambda x, alpha, sigma: _extreme_logpdf(x, alpha, _log_power(x, alpha, sigma)),
    _positives("alpha", "sigma"),
    "positive",
    sampler=lambda rng, size, alpha, sigma: np.maximum(
        sigma * rng.standard_exponential(size) ** (1 / alpha), TINY
    ),
    logcdf=lambda x, alpha, sigma: log1m_exp_of_exp(_log_power(x, alpha, sigma)),
    logsf=lambda x, alpha, sigma: -exp(_log_power(x, alpha, sigma)),
    doc="Shape `alpha`, scale `sigma`.",
)
rayleigh = reparameterised(
    "rayleigh", weibull, _positives("sigma"), lambda s: (2.0, math.sqrt(2) * s), "Scale `sigma`."
)

frechet = stan_family(
    "frechet",
    lambda x, alpha, sigma: _extreme_logpdf(x, alpha, -_log_power(x, alpha, sigma)),
    _positives("alpha", "sigma"),
    "positive",
    sampler=lambda rng, size, alpha, sigma: sigma * rng.standard_exponential(size) ** (-1 / alpha),
    logcdf=lambda x, alpha, sigma: -exp(-_log_power(x, alpha, sigma)),
    logsf=lambda x, alpha, sigma: log1m_exp_of_exp(-_log_power(x, alpha, sigma)),
    doc="Shape `alpha`, scale `sigma`.",
)


def _loglogistic_logpdf(x: Array, alpha: Array, beta: Array) -> Array:
    log_odds = _log_power(x, beta, alpha)
    return log_odds - 2 * softplus(log_odds) + log(beta) - log(x)


loglogistic = stan_family(
    "loglogistic",
    _loglogistic_logpdf,
    _positives("alpha", "beta"),
    "positive",
    sampler=lambda rng, size, alpha, beta: alpha * np.exp(sampling.logistic(rng, size) / beta),
    logcdf=lambda x, alpha, beta: -softplus(-_log_power(x, beta, alpha)),
    logsf=lambda x, alpha, beta: -softplus(_log_power(x, beta, alpha)),
    doc="Scale `alpha`, shape `beta`.",
)

pareto = stan_family(
    "pareto",
    lambda x, y_min, alpha: -(alpha + 1) * log(x) + (log(alpha) + alpha * log(y_min)),
    _positives("y_min", "alpha"),
    lambda y_min, alpha: (y_min, None),
    sampler=lambda rng, size, y_min, alpha: y_min * np.exp(rng.standard_exponential(size) / alpha),
    logcdf=lambda x, y_min, alpha: log1mexp(-alpha * log1p((x - y_min) / y_min)),
    logsf=lambda x, y_min, alpha: -alpha * log1p((x - y_min) / y_min),
    doc="Minimum `y_min`, shape `alpha`.",
)

pareto_type_2 = stan_family(
    "pareto_type_2",
    lambda x, mu, scale, alpha: -(alpha + 1) * log1p((x - mu) / scale) + log(alpha) - log(scale),
    {"mu": "real", **_positives("lambda_", "alpha")},
    lambda mu, scale, alpha: (mu, None),
    sampler=lambda rng, size, mu, scale, alpha: shifted(
        np.expm1(rng.standard_exponential(size) / alpha), mu, scale
    ),
    logcdf=lambda x, mu, scale, alpha: log1mexp(-alpha * log1p((x - mu) / scale)),
    logsf=lambda x, mu, scale, alpha: -alpha * log1p((x - mu) / scale),
    doc="Lomax: minimum `mu`, scale `lambda_`, shape `alpha`.",
)

beta = stan_family(
    "beta",
    lambda x, a, b: (a - 1) * log_of(x) + (b - 1) * log1m_of(x) - log_beta(a, b),
    _positives("alpha", "beta"),
    "proportion",
    sampler=sampling.beta,
    logcdf=lambda x, a, b: log_betainc(a, b, x, 1 - x),
    logsf=lambda x, a, b: log_betainc(b, a, 1 - x, x),
    doc="Shapes `alpha` and `beta`.",
)
beta_proportion = stan_family(
    "beta_proportion",
    lambda x, mu, kappa: (
        (mu * kappa - 1) * log_of(x)
        + ((1 - mu) * kappa - 1) * log1m_of(x)
        - (gammaln(mu * kappa) + gammaln((1 - mu) * kappa))
        + gammaln(kappa)
    ),
    {"mu": "proportion", "kappa": "positive"},
    "proportion",
    sampler=lambda rng, size, mu, kappa: sampling.beta(rng, size, mu * kappa, (1 - mu) * kappa),
    logcdf=lambda x, mu, kappa: log_betainc(mu * kappa, (1 - mu) * kappa, x, 1 - x),
    logsf=lambda x, mu, kappa: log_betainc((1 - mu) * kappa, mu * kappa, 1 - x, x),
    doc="A beta with mean `mu` and precision `kappa`.",
)

uniform = stan_family(
    "uniform",
    lambda x, alpha, beta: -log(beta - alpha),
    {"alpha": "real", "beta": "real"},
    lambda alpha, beta: (alpha, beta),
    sampler=lambda rng, size, alpha, beta: shifted(
        sampling.uniform(rng, size), alpha, beta - alpha
    ),
    logcdf=lambda x, alpha, beta: log(x - alpha) - log(beta - alpha),
    logsf=lambda x, alpha, beta: log(beta - x) - log(beta - alpha),
    requires=lambda alpha, beta: [Requirement("beta", "above alpha", provable(beta > alpha), beta)],
    doc="From `alpha` to `beta`.",
)
