"""Distributions on the whole real line, and on the circle."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.random import Generator

from slicpy.arrays import Array, literal, special
from slicpy.arrays.arithmetic import (
    arcsinh,
    arctan2,
    exp,
    expit,
    floor,
    log,
    log1p,
    logaddexp,
    minimum,
    sin,
    softplus,
    sqrt,
    where,
)
from slicpy.arrays.axes import Shape
from slicpy.arrays.special import log_ndtr
from slicpy.distributions import sampling
from slicpy.distributions.catalogue.terms import (
    HALF_LOG_2_PI,
    LOG_2,
    LOG_PI,
    log1m_exp_of_exp,
    log_gamma_ratio,
    stan_family,
)
from slicpy.distributions.family import Family, Formula
from slicpy.distributions.links import log_of
from slicpy.distributions.sampling import shifted
from slicpy.distributions.truncation import log_difference

MU_SIGMA = {"mu": "real", "sigma": "positive"}


def located(
    name: str,
    parameters: dict[str, str],
    logpdf: Formula,
    *,
    sampler: Formula,
    logcdf: Formula,
    logsf: Formula | None = None,
    quantile: Formula | None = None,
    location_scale: tuple[str, str] = ("mu", "sigma"),
    doc: str,
) -> Family:
    """A location-scale family from its standard form, whose functions take the shapes last.

    Without `logsf` it is symmetric, and then `quantile(log_p)` is for the lower tail.
    """
    first = list(parameters).index(location_scale[0])

    def split(args: tuple[Any, ...]) -> tuple[Any, ...]:
        return args[first], args[first + 1], (*args[:first], *args[first + 2 :])

    def standardised(formula: Formula, sign: int = 1) -> Callable[..., Array]:
        def function(x: Array, *args: Array) -> Array:
            location, scale, shapes = split(args)
            return formula(sign * ((x - location) / scale), *shapes)

        return function

    def sample(rng: Generator, size: Shape, *args: np.ndarray) -> np.ndarray:
        location, scale, shapes = split(args)
        return shifted(sampler(rng, size, *shapes), location, scale)

    def invert(log_p: np.ndarray, above: np.ndarray, *args: np.ndarray) -> np.ndarray:
        assert quantile is not None
        return shifted(np.where(above, -1, 1) * quantile(log_p), *split(args)[:2])

    return stan_family(
        name,
        lambda x, *args: standardised(logpdf)(x, *args) - log_of(split(args)[1]),
        parameters,
        "real",
        sampler=sample,
        logcdf=standardised(logcdf),
        logsf=standardised(logsf) if logsf else standardised(logcdf, -1),
        quantile=invert if quantile else None,
        location_scale=location_scale,
        symmetric=logsf is None,
        doc=doc,
    )


flat = Family(
    "flat", lambda x: literal(0.0), normalised=False, doc="Improper; its bounds are plain."
)

normal = located(
    "normal",
    MU_SIGMA,
    lambda z: -0.5 * z**2 - HALF_LOG_2_PI,
    sampler=sampling.normal,
    logcdf=log_ndtr,
    quantile=scipy.special.ndtri_exp,
    doc="Mean `mu`, standard deviation `sigma`.",
)


def standard_form(name: str, family: Family, stan: str | None) -> Family:
    """A family of two arguments, at 0 and 1."""

    def fixed(formula: Any, wrap: Callable[[float], Any]) -> Formula:
        return lambda *leading: formula(*leading, wrap(0.0), wrap(1.0))

    return Family(
        name,
        fixed(family.logpdf, literal),
        {},
        family.support,
        sampler=fixed(family.sampler, float),
        logcdf=fixed(family.logcdf, literal),
        logsf=fixed(family.logsf, literal),
        quantile=fixed(family.quantile, float),
        symmetric=family.symmetric,
        stan=stan,
        doc=f"`{family.name}(0, 1)`.",
    )


std_normal = standard_form("std_normal", normal, "std_normal")


def _student_t_logpdf(z: Array, nu: Array) -> Array:
    constant = log_gamma_ratio(0.5 * nu, 0.5) - 0.5 * (log(nu) + LOG_PI)
    return -0.5 * (nu + 1) * log1p(z**2 / nu) + constant


def _student_t_logcdf(z: Array, nu: Array) -> Array:
    """Through a symmetric beta variable, which unlike the usual form is smooth at 0."""
    logit = 2 * arcsinh(z / sqrt(nu))
    return special.log_betainc(0.5 * nu, 0.5 * nu, expit(logit), expit(-logit))


student_t = located(
    "student_t",
    {"nu": "positive", **MU_SIGMA},
    _student_t_logpdf,
    sampler=lambda rng, size, nu: (
        sampling.normal(rng, size) * sampling.student_t_scale(rng, size, nu)
    ),
    logcdf=_student_t_logcdf,
    doc="`nu` degrees of freedom, location `mu`, scale `sigma`.",
)

cauchy = located(
    "cauchy",
    MU_SIGMA,
    lambda z: -log1p(z**2) - LOG_PI,
    sampler=lambda rng, size: rng.standard_cauchy(size),
    logcdf=lambda z: where(z < 0, log(arctan2(1, -z)) - LOG_PI, log1p(-arctan2(1, z) / math.pi)),
    quantile=lambda log_p: -1 / np.tan(math.pi * np.exp(log_p)),
    doc="Location `mu`, scale `sigma`.",
)

double_exponential = located(
    "double_exponential",
    MU_SIGMA,
    lambda z: -abs(z) - LOG_2,
    sampler=lambda rng, size: rng.laplace(size=size),
    logcdf=lambda z: where(z < 0, z - LOG_2, log1p(-0.5 * exp(-z))),
    quantile=lambda log_p: log_p + LOG_2,
    doc="Laplace: location `mu`, scale `sigma`.",
)

logistic = located(
    "logistic",
    MU_SIGMA,
    lambda z: z - 2 * softplus(z),
    sampler=sampling.logistic,
    logcdf=lambda z: -softplus(-z),
    quantile=lambda log_p: log_p - np.log1p(-np.exp(log_p)),
    doc="Location `mu`, scale `sigma`.",
)

gumbel = located(
    "gumbel",
    {"mu": "real", "beta": "positive"},
    lambda z: -z - exp(-z),
    sampler=lambda rng, size: -np.log(rng.standard_exponential(size)),
    logcdf=lambda z: -exp(-z),
    logsf=lambda z: log1m_exp_of_exp(-z),
    location_scale=("mu", "beta"),
    doc="Of maxima: location `mu`, scale `beta`.",
)


def _skew_normal_sample(rng: Generator, size: Shape, alpha: np.ndarray) -> np.ndarray:
    folded = np.abs(sampling.normal(rng, size))
    return (alpha * folded + sampling.normal(rng, size)) / np.hypot(1, alpha)


skew_normal = located(
    "skew_normal",
    {"xi": "real", "omega": "positive", "alpha": "real"},
    lambda z, alpha: log_ndtr(alpha * z) - 0.5 * z**2 + (LOG_2 - HALF_LOG_2_PI),
    sampler=_skew_normal_sample,
    logcdf=special.log_skew_normal_cdf,
    logsf=lambda z, alpha: special.log_skew_normal_cdf(-z, -alpha),
    location_scale=("xi", "omega"),
    doc="Location `xi`, scale `omega`, slant `alpha`.",
)


def _skew_laplace_tail(z: Array, tau: Array, rest: Array) -> Array:
    return where(z < 0, log(tau) + 2 * rest * z, log1p(-rest * exp(-2 * tau * z)))


def _skew_laplace_sample(rng: Generator, size: Shape, tau: np.ndarray) -> np.ndarray:
    right, left = rng.standard_exponential((2, *size))
    return 0.5 * (right / tau - left / (1 - tau))


skew_double_exponential = located(
    "skew_double_exponential",
    {**MU_SIGMA, "tau": "proportion"},
    lambda z, tau: -2 * z * where(z < 0, tau - 1, tau) + (LOG_2 + log(tau) + log1p(-tau)),
    sampler=_skew_laplace_sample,
    logcdf=lambda z, tau: _skew_laplace_tail(z, tau, 1 - tau),
    logsf=lambda z, tau: _skew_laplace_tail(-z, 1 - tau, tau),
    doc="Asymmetric Laplace, for quantile regression: `mu` is its `tau` quantile.",
)


def _log_delayed(x: Array, mu: Array, sigma: Array, rate: Array) -> Array:
    """The log probability that the normal part is below x and the sum above it."""
    z, k = (x - mu) / sigma, rate * sigma
    # Left of k, the exponent and log_ndtr would cancel.
    left = log(special.erfcx((k - z) * math.sqrt(0.5))) - 0.5 * z**2 - LOG_2
    return where(z < k, left, k * (0.5 * k - z) + log_ndtr(z - k))


def _exp_mod_normal_logsf(x: Array, mu: Array, sigma: Array, rate: Array) -> Array:
    return logaddexp(log_ndtr((mu - x) / sigma), _log_delayed(x, mu, sigma, rate))


exp_mod_normal = stan_family(
    "exp_mod_normal",
    lambda x, mu, sigma, rate: _log_delayed(x, mu, sigma, rate) + log(rate),
    {**MU_SIGMA, "lambda_": "positive"},
    "real",
    sampler=lambda rng, size, mu, sigma, rate: (
        shifted(sampling.normal(rng, size), mu, sigma) + rng.standard_exponential(size) / rate
    ),
    logcdf=lambda x, mu, sigma, rate: log_difference(
        log_ndtr((x - mu) / sigma), _log_delayed(x, mu, sigma, rate)
    ),
    logsf=_exp_mod_normal_logsf,
    doc="A normal plus an exponential of rate `lambda_`.",
)


def _log_arc(start: Array, length: Array, kappa: Array) -> Array:
    """The log probability of an arc under a von Mises centred on 0."""

    def below(angle: Array) -> Array:
        clipped = -minimum(-minimum(angle, math.pi), math.pi)
        return special.log_von_mises_cdf(sampling.BELOW_ONE * clipped, kappa)  # no slope at pi

    start = start - 2 * math.pi * floor(start / (2 * math.pi) + 0.5)
    end = start + length
    left = log_difference(below(end), below(start))
    right = log_difference(below(-start), below(-end))
    wrapped = logaddexp(below(-start), below(end - 2 * math.pi))
    return where(end > math.pi, wrapped, where(start < 0, left, right))


von_mises = stan_family(
    "von_mises",
    lambda x, mu, kappa: (
        -2 * kappa * sin(0.5 * (x - mu)) ** 2 - (log(special.i0e(kappa)) + 2 * HALF_LOG_2_PI)
    ),
    {"mu": "real", "kappa": "nonnegative"},
    "angle",
    sampler=lambda rng, size, mu, kappa: (
        (rng.vonmises(0, kappa, size) + mu + math.pi) % (2 * math.pi) - math.pi
    ),
    logcdf=lambda x, mu, kappa: _log_arc(-math.pi - mu, x + math.pi, kappa),
    logsf=lambda x, mu, kappa: _log_arc(x - mu, math.pi - x, kappa),
    doc="Angles: mean direction `mu`, concentration `kappa`. Data may lie on any turn.",
)
