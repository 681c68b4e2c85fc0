"""Distributions of correlation and covariance matrices, and of their Cholesky factors."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from slicpy.arrays import Array, data, size
from slicpy.arrays.axes import Shape
from slicpy.arrays.linalg import cholesky, solve_triangular
from slicpy.arrays.special import gammaln
from slicpy.distributions import sampling
from slicpy.distributions.catalogue.terms import LOG_2, LOG_PI, log_diagonal, stan_family
from slicpy.distributions.family import Family, Formula
from slicpy.distributions.law import Requirement
from slicpy.distributions.matrix_supports import log_gram_jacobian


def _gram(factor: np.ndarray) -> np.ndarray:
    return factor @ factor.mT


def _lkj_logpdf(factor: Array, length: int, eta: Array) -> Array:
    """The density of the correlation matrix. The constant is a product of symmetric betas."""
    counts = data(np.arange(1.0, length))
    shapes = eta[..., None] + 0.5 * (counts - 1)
    log_volume = (counts * (0.5 * LOG_PI + gammaln(shapes) - gammaln(shapes + 0.5))).sum(-1)
    return 2 * (eta - 1) * log_diagonal(factor) - log_volume


def _lkj_factor(rng: Generator, size: Shape, length: int, eta: np.ndarray) -> np.ndarray:
    """From independent partial correlations (Lewandowski, Kurowicka and Joe's C-vine)."""
    rows, columns = np.tril_indices(length, -1)
    shapes = eta[..., None] + 0.5 * (length - 2 - columns)
    shares = sampling.beta(rng, (*size, len(rows)), shapes, shapes)
    factor, remaining = np.ones((2, *size, length, length))
    factor[..., rows, columns] = 2 * shares - 1
    remaining[..., rows, columns + 1] = 2 * np.sqrt(shares * (1 - shares))
    return np.tril(factor * remaining.cumprod(axis=-1))


lkj_corr_cholesky = stan_family(
    "lkj_corr_cholesky",
    lambda x, length, eta: _lkj_logpdf(x, length, eta) + log_gram_jacobian(x, True),
    {"size": "size", "eta": "positive"},
    "correlation factor",
    sampler=_lkj_factor,
    doc="The Cholesky factor of `lkj_corr(size, eta)`.",
)
lkj_corr = stan_family(
    "lkj_corr",
    lambda x, length, eta: _lkj_logpdf(cholesky(x), length, eta),
    {"size": "size", "eta": "positive"},
    "correlation",
    sampler=lambda rng, size, length, eta: _gram(_lkj_factor(rng, size, length, eta)),
    doc="Proportional to the determinant to the power `eta - 1`; uniform at 1.",
)


def _wishart_terms(nu: Array, top: Array, bottom: Array, factor: Array) -> Array:
    """The Wishart has the value's factor on top of the scale's, and its inverse has it below."""
    length = size(factor.shape[-1])
    halves = 0.5 * (nu[..., None] - data(np.arange(float(factor.shape[-1]))))
    log_gamma = gammaln(halves).sum(-1) + 0.25 * LOG_PI * length * (length - 1)
    trace = (solve_triangular(bottom, top) ** 2).sum((-2, -1))
    log_ratio = log_diagonal(top) - log_diagonal(bottom) - 0.5 * LOG_2 * length
    return nu * log_ratio - 0.5 * trace - (length + 1) * log_diagonal(factor) - log_gamma


def _bartlett(rng: Generator, size: Shape, degrees: np.ndarray) -> np.ndarray:
    length = degrees.shape[-1]
    factor = np.tril(rng.standard_normal((*size, length, length)), -1)
    factor[..., range(length), range(length)] = np.sqrt(rng.chisquare(degrees, (*size, length)))
    return factor


def _wishart_factor(rng: Generator, size: Shape, nu: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return scale @ _bartlett(rng, size, nu[..., None] - np.arange(scale.shape[-1]))


def _inverse_factor(rng: Generator, size: Shape, nu: np.ndarray, scale: np.ndarray) -> np.ndarray:
    degrees = nu[..., None] - np.arange(scale.shape[-1])[::-1]
    return np.tril(scale @ np.linalg.inv(_bartlett(rng, size, degrees)))


def _enough_degrees(nu: Array, scale: Array) -> list[Requirement]:
    least = scale.shape[-1] - 1
    return [Requirement("nu", f"above {least}, the size less one", nu > size(least), nu)]


def _wishart_pair(name: str, logpdf: Formula, sampler: Formula, doc: str) -> tuple[Family, Family]:
    """Both forms, from the matrix's density and the factor's sampler, each written on factors."""
    of_matrix = stan_family(
        name,
        lambda x, nu, sigma: logpdf(cholesky(x), nu, cholesky(sigma)),
        {"nu": "positive", "Sigma": "covariance"},
        "covariance",
        sampler=lambda rng, size, nu, s: _gram(sampler(rng, size, nu, np.linalg.cholesky(s))),
        requires=_enough_degrees,
        doc=doc,
    )
    of_factor = stan_family(
        f"{name}_cholesky",
        lambda x, nu, scale: logpdf(x, nu, scale) + log_gram_jacobian(x, False),
        {"nu": "positive", "L_S": "covariance factor"},
        "covariance factor",
        sampler=sampler,
        requires=_enough_degrees,
        doc=f"The Cholesky factor of `{name}(nu, L_S @ L_S.T)`.",
    )
    return of_matrix, of_factor


wishart, wishart_cholesky = _wishart_pair(
    "wishart",
    lambda x, nu, scale: _wishart_terms(nu, x, scale, x),
    _wishart_factor,
    "`nu` degrees of freedom, mean `nu * Sigma`.",
)
inv_wishart, inv_wishart_cholesky = _wishart_pair(
    "inv_wishart",
    lambda x, nu, scale: _wishart_terms(nu, scale, x, x),
    _inverse_factor,
    "Its inverse is `wishart(nu, inv(Sigma))`.",
)
