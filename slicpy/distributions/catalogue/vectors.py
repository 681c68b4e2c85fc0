"""Continuous distributions of vectors."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from slicpy.arrays import Array, size
from slicpy.arrays.arithmetic import log, log1p
from slicpy.arrays.axes import Shape
from slicpy.arrays.linalg import cholesky, solve_triangular
from slicpy.arrays.special import gammaln
from slicpy.distributions import sampling
from slicpy.distributions.catalogue.terms import (
    HALF_LOG_2_PI,
    LOG_PI,
    log_diagonal,
    log_gamma_ratio,
    stan_family,
)
from slicpy.distributions.family import Family
from slicpy.distributions.links import log_of
from slicpy.distributions.vector_supports import Simplex


def _squared_distance(residual: Array, factor: Array) -> Array:
    if factor.ndim == 2 and residual.ndim > 1:  # one solve serves all rows
        return (solve_triangular(factor, residual.mT) ** 2).sum(-2)
    return (solve_triangular(factor, residual[..., None]) ** 2).sum((-2, -1))


def _normal_logpdf(x: Array, mu: Array, factor: Array) -> Array:
    constant = log_diagonal(factor) + HALF_LOG_2_PI * size(x.shape[-1])
    return -0.5 * _squared_distance(x - mu, factor) - constant


def _correlated(rng: Generator, size: Shape, factor: np.ndarray) -> np.ndarray:
    noise = sampling.normal(rng, (*size, factor.shape[-1]))
    if len(size) > 1 and factor.shape[-3] == 1:  # one product serves all rows
        return noise @ factor[..., 0, :, :].mT
    return (factor @ noise[..., None])[..., 0]


multi_normal_cholesky = stan_family(
    "multi_normal_cholesky",
    _normal_logpdf,
    {"mu": "vector", "L": "covariance factor"},
    "vector",
    sampler=lambda rng, size, mu, factor: mu + _correlated(rng, size, factor),
    doc="Mean `mu`, covariance `L @ L.T`.",
)
multi_normal = stan_family(
    "multi_normal",
    lambda x, mu, sigma: _normal_logpdf(x, mu, cholesky(sigma)),
    {"mu": "vector", "Sigma": "covariance"},
    "vector",
    sampler=lambda rng, size, mu, sigma: mu + _correlated(rng, size, np.linalg.cholesky(sigma)),
    doc="Mean `mu`, covariance `Sigma`.",
)


def _precision_logpdf(x: Array, mu: Array, omega: Array) -> Array:
    factor, residual = cholesky(omega), x - mu
    whitened = residual @ factor if factor.ndim == 2 else (factor.mT @ residual[..., None])[..., 0]
    constant = log_diagonal(factor) - HALF_LOG_2_PI * size(x.shape[-1])
    return -0.5 * (whitened**2).sum(-1) + constant


multi_normal_prec = stan_family(
    "multi_normal_prec",
    _precision_logpdf,
    {"mu": "vector", "Omega": "covariance"},
    "vector",
    sampler=lambda rng, size, mu, omega: (
        mu + _correlated(rng, size, np.linalg.inv(np.linalg.cholesky(omega)).mT)
    ),
    doc="Mean `mu`, precision matrix `Omega`.",
)


def _student_t_logpdf(x: Array, nu: Array, mu: Array, factor: Array) -> Array:
    half = 0.5 * size(x.shape[-1])
    constant = log_gamma_ratio(0.5 * nu, half) - half * (log(nu) + LOG_PI) - log_diagonal(factor)
    return -(0.5 * nu + half) * log1p(_squared_distance(x - mu, factor) / nu) + constant


def _student_t_sample(
    rng: Generator, size: Shape, nu: np.ndarray, mu: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    scale = sampling.student_t_scale(rng, size, nu)
    return mu + scale[..., None] * _correlated(rng, size, factor)


multi_student_t_cholesky = stan_family(
    "multi_student_t_cholesky",
    _student_t_logpdf,
    {"nu": "positive", "mu": "vector", "L": "covariance factor"},
    "vector",
    sampler=_student_t_sample,
    doc="`nu` degrees of freedom, location `mu`, scale matrix `L @ L.T`.",
)
multi_student_t = stan_family(
    "multi_student_t",
    lambda x, nu, mu, sigma: _student_t_logpdf(x, nu, mu, cholesky(sigma)),
    {"nu": "positive", "mu": "vector", "Sigma": "covariance"},
    "vector",
    sampler=lambda rng, size, nu, mu, sigma: _student_t_sample(
        rng, size, nu, mu, np.linalg.cholesky(sigma)
    ),
    doc="`nu` degrees of freedom, location `mu`, scale matrix `Sigma`.",
)

dirichlet = stan_family(
    "dirichlet",
    lambda x, alpha: (
        ((alpha - 1) * log_of(x)).sum(-1) + (gammaln(alpha.sum(-1)) - gammaln(alpha).sum(-1))
    ),
    {"alpha": "positive vector"},
    Simplex(strict=True),
    sampler=sampling.dirichlet,
    doc="Concentrations `alpha`.",
)


def _sum_to_zero_sample(rng: Generator, size: Shape, length: int, sigma: np.ndarray) -> np.ndarray:
    noise = sampling.normal(rng, (*size, length))
    return sigma[..., None] * (noise - noise.mean(axis=-1, keepdims=True))


sum_to_zero_normal = Family(
    "sum_to_zero_normal",
    lambda x, length, sigma: (
        -0.5 * (x**2).sum(-1) / sigma**2 - (size(length) - 1) * (log(sigma) + HALF_LOG_2_PI)
    ),
    {"size": "size", "sigma": "positive"},
    "sum to zero",
    sampler=_sum_to_zero_sample,
    doc="`size` values of `normal(0, sigma)`, less their mean.",
)
