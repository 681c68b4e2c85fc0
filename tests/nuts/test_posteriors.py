"""Draws under default settings against known distributions."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from nuts import targets
from nuts.targets import chain, correlated, independent, normal, rotated
from scipy import stats

PROBABILITIES = np.array([0.01, 0.1, 0.5, 0.9, 0.99])


def draws_of(target, draws=2500, **options):
    return np.stack([chain(target, draws, seed, **options).positions for seed in range(4)])


def assert_mean(values, expected):
    """Within 4.5 standard errors of a (chain, draw, column) array's mean."""
    ess = array_stats.ess(values, chain_axis=0, draw_axis=1, method="mean")
    assert ess.min() > 400
    errors = (values.mean(axis=(0, 1)) - expected) / values.std(axis=(0, 1)) * np.sqrt(ess)
    assert np.abs(errors).max() < 4.5


def assert_follows(draws, distribution):
    assert_mean(draws, distribution.mean())
    if np.isfinite(distribution.moment(4)):
        assert_mean(draws**2, distribution.moment(2))
    for probability in PROBABILITIES:
        assert_mean((draws < distribution.ppf(probability)).astype(float), probability)


@pytest.mark.parametrize(
    ("term", "distribution"),
    [
        (normal, stats.norm()),
        (targets.student_4, stats.t(4)),
        (targets.log_exponential, stats.gumbel_l()),
    ],
    ids=["normal", "heavy-tailed", "skewed"],
)
@pytest.mark.parametrize("dim", [1, 11])
def test_badly_scaled_coordinates(term, distribution, dim):
    scales = np.logspace(-1, 6, dim)
    assert_follows(draws_of(independent(term, scales), 5000) / scales, distribution)


@pytest.mark.parametrize("metric", ["auto", "diagonal", "dense", "low_rank"])
def test_correlated_gaussian(metric):
    covariance = rotated(np.logspace(-2, 1, 9))
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    assert_follows(draws_of(correlated(covariance), metric=metric) @ whitener.T, stats.norm())


def test_many_parameters():
    scales = np.logspace(-2, 2, 300)
    white = draws_of(independent(normal, scales), 1000) / scales
    assert_follows(white[..., ::30], stats.norm())
    assert_mean((white**2).sum(axis=2, keepdims=True), 300)


@pytest.mark.parametrize(("mean", "scale"), [(1e8, 1.0), (-1e3, 1e-5), (0.0, 1e-12), (0.0, 1e12)])
def test_a_posterior_far_from_the_start(mean, scale):
    scales = scale * np.array([1, 3, 10])
    assert_follows((draws_of(independent(normal, scales, mean)) - mean) / scales, stats.norm())


def test_the_neck_of_a_funnel_is_reached():
    assert_follows(draws_of(targets.funnel(1.0), 50_000)[..., :1], stats.norm())


def test_a_funnel_too_deep_to_enter_diverges():
    results = [chain(targets.funnel(5.0), seed=seed) for seed in range(4)]
    assert any(result.stats["diverging"].any() for result in results)


def test_eight_schools_against_quadrature():
    log_spread = np.linspace(-15, 7, 4000)
    variances = targets.ERRORS**2 + np.exp(2 * log_spread)[:, None]
    precision = 0.04 + (1 / variances).sum(axis=1)
    mean = (targets.EFFECTS / variances).sum(axis=1) / precision
    misfit = (targets.EFFECTS**2 / variances + np.log(variances)).sum(axis=1) - mean**2 * precision
    weights = np.exp(log_spread - misfit / 2) / np.sqrt(precision) / (25 + np.exp(2 * log_spread))
    weights /= weights.sum()

    results = [chain(targets.eight_schools(), 5000, seed) for seed in range(4)]
    draws = np.stack([result.positions for result in results])
    assert_mean(draws[..., :2], [weights @ mean, weights @ log_spread])
    quantiles = np.interp(PROBABILITIES, np.cumsum(weights) - weights / 2, log_spread)
    assert_mean((draws[..., 1:2] < quantiles).astype(float), PROBABILITIES)
    assert np.mean([result.stats["diverging"] for result in results]) < 0.001


@pytest.mark.parametrize("metric", ["diagonal", "dense", "low_rank"])
@pytest.mark.parametrize("fault", ["nan", "minus infinity", "plus infinity", "nan gradient"])
def test_a_region_that_is_not_finite_is_a_wall(fault, metric):
    covariance = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]])
    value = {"minus infinity": -np.inf, "plus infinity": np.inf}.get(fault, np.nan)
    target = targets.walled(covariance, 1.0, value, in_gradient=fault == "nan gradient")
    results = [chain(target, 4000, seed, np.zeros(3), metric=metric) for seed in range(4)]
    draws = np.stack([result.positions for result in results])
    assert np.isfinite(draws).all()
    assert draws[..., 0].max() <= 1
    assert all(result.stats["diverging"].any() for result in results)
    assert_mean(draws, stats.truncnorm(-np.inf, 1).mean() * covariance[0])
