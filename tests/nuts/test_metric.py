"""Positions and gradients of a Gaussian fix its covariance, however poorly they were drawn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nuts.targets import PythonTarget, chain, correlated, independent, normal, rotated

from slicpy.nuts import screen
from slicpy.nuts.metric import Costs, Metric, correlated_metric, slowdown


def covariance_of(metric):
    return metric.power(1) * np.outer(metric.scales, metric.scales)


def assert_whitens(metric, covariance, tolerance):
    ratios = np.linalg.eigvals(np.linalg.solve(covariance, covariance_of(metric)))
    np.testing.assert_allclose(ratios, 1, atol=tolerance)


def estimate(covariance, count, kind, gradient_cost=100):
    dim = len(covariance)
    positions = np.random.default_rng(1).multivariate_normal(np.zeros(dim), covariance, count)
    gradients = -np.linalg.solve(covariance, positions.T).T
    return correlated_metric(positions, gradients, np.ones(dim), kind, Costs(dim, gradient_cost))


@given(st.integers(2, 20), st.integers(0, 1000))
def test_dense_metric_whitens_a_gaussian_from_draws_of_another_distribution(dim, seed):
    covariance, rng = rotated(np.logspace(-2, 1, dim), seed), np.random.default_rng(seed)
    positions = rng.uniform(1, 2, (5 * dim, dim))
    gradients = -np.linalg.solve(covariance, positions.T).T
    metric = correlated_metric(positions, gradients, rng.uniform(1, 2, dim), "dense", Costs(dim, 1))
    assert_whitens(metric, covariance, 1e-5)


def test_low_rank_metric_finds_exactly_the_stretched_directions():
    covariance = rotated([100, 0.01, 0.1] + [1] * 27)
    metric = estimate(covariance, 200, "low_rank")
    assert metric.rank == 3
    assert_whitens(metric, covariance, 1e-5)


def test_low_rank_metric_needs_fewer_draws_than_parameters():
    metric = estimate(rotated([1e4, 1e-4] + [1] * 498), 90, "low_rank")
    assert metric.variances.max() > 100
    assert metric.variances.min() < 0.01


@pytest.mark.parametrize(
    ("variances", "kind"),
    [
        (np.ones(50), "diagonal"),
        (np.logspace(-3, 1, 20), "dense"),
        ([400] + [1] * 199, "low_rank"),
    ],
)
def test_automatic_choice_takes_the_cheapest_metric_that_helps(variances, kind):
    assert estimate(rotated(variances), 5 * len(variances), "auto").kind == kind


def test_a_chain_that_has_not_moved_keeps_its_scales():
    still = np.ones((30, 3))
    assert correlated_metric(still, still, np.ones(3), "dense", Costs(3, 1)).kind == "diagonal"


def test_slowdown_ignores_a_common_factor():
    scales = np.array([1.0, 2, 3])
    assert slowdown(Metric(scales), Metric(7 * scales)) == pytest.approx(1)
    assert slowdown(Metric(scales), Metric(scales * [10, 1, 1])) > 5


@pytest.mark.parametrize("dim", [1, 2, 7, 8, 9, 33])
def test_warm_up_finds_the_scales_of_independent_normals_exactly(dim):
    scales = np.logspace(-4, 4, dim)
    result = chain(independent(normal, scales, means=5.0), draws=0)
    assert result.metric == "diagonal"
    np.testing.assert_allclose(result.adaptation.metric.scales, scales, rtol=1e-8)


def test_warm_up_finds_the_ridge_between_a_mean_and_thousands_of_effects():
    def density(x):
        effects = x[0] + x[1:]
        slopes = np.append(-20 * effects.sum(), -20 * effects - x[1:])
        return -0.5 * (20 * effects @ effects + x[1:] @ x[1:]), slopes

    result = chain(PythonTarget(density, 4001))
    assert result.metric == "low_rank"
    assert result.positions[:, 0].var() == pytest.approx(1.05 / 4000, rel=0.2)
    assert screen(result.positions[None, :, :1])[1] > 400


def test_warm_up_whitens_a_correlated_gaussian():
    covariance = rotated(np.logspace(-5, 1, 12))
    result = chain(correlated(covariance), draws=0)
    assert result.metric == "dense"
    assert_whitens(result.adaptation.metric, covariance, 1e-4)
