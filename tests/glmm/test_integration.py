"""The integral over a cluster's effects, its derivatives, and draws of the effects."""

import numpy as np
import pytest
from glmm.examples import intercepts, simulate, slopes
from scipy import stats
from scipy.special import expit

from slicpy.glmm import threads
from slicpy.glmm.clusters import Clusters
from slicpy.glmm.design import Membership
from slicpy.glmm.recognition import recognise
from slicpy.language.model import program_of

GRID = np.linspace(-9, 9, 4001)


def clusters_of(model):
    design = recognise(program_of(model)).design
    return Clusters(design, Membership(design.group, design.clusters))


def unbalanced(family, **settings):
    table = simulate(family, 21, 30, **settings)
    kept = np.random.default_rng(0).random(630) < (1 + table["g"]) / 25
    table = {name: column[kept] for name, column in table.items()}
    return table | {"g": np.unique(table["g"], return_inverse=True)[1]}


def logistic_joint(table, sd):
    """On the grid of v, for each cluster, at b = (0.2, 0.5)."""
    eta = (0.2 + 0.5 * table["x"])[:, None] + sd * GRID
    by_row = stats.bernoulli.logpmf(table["y"][:, None], expit(eta))
    rows = [by_row[table["g"] == i].sum(0) for i in np.unique(table["g"])]
    return np.exp(rows) * stats.norm.pdf(GRID)


def test_marginal_likelihoods_match_a_fine_grid():
    table = unbalanced("bernoulli_logit", sd=2)
    clusters = clusters_of(intercepts("bernoulli_logit")(table))
    [ours] = clusters.log_marginals(np.array([[0.2, 0.5, 2.0]]), 53, clusters.origin)
    exact = np.log(np.trapezoid(logistic_joint(table, 2.0), GRID))
    np.testing.assert_allclose(ours, exact, atol=1e-6)


def test_gaussian_marginal_likelihoods_match_their_closed_form():
    table = unbalanced("normal", slope_sd=0.5)
    clusters = clusters_of(slopes("normal")(table))
    coefficients = np.array([0.2, 0.5, 1.1, 0.3, 0.6, 0.7])
    [ours] = clusters.log_marginals(coefficients[None], 3, clusters.origin)
    for i, value in enumerate(ours):
        rows = table["g"] == i
        z = np.column_stack([np.ones(rows.sum()), table["x"][rows]])
        loaded = z @ [[1.1, 0], [0.3, 0.6]]
        covariance = loaded @ loaded.T + 0.49 * np.eye(len(z))
        exact = stats.multivariate_normal.logpdf(table["y"][rows], z @ [0.2, 0.5], covariance)
        assert value == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("family", ["bernoulli_logit", "neg_binomial_2_log"])
def test_gradient_and_hessian_match_differences(family):
    clusters = clusters_of(slopes(family)(unbalanced(family, slope_sd=0.5)))
    centre = np.array([0.2, 0.5, 1.1, 0.3, 0.6, 1.7])[: clusters.design.coefficient_count]
    here = clusters.expand(centre, 23, clusters.origin)
    for axis, step in enumerate(1e-4 * np.eye(len(centre))):
        up, down = (clusters.expand(centre + s, 23, here.modes) for s in (step, -step))
        assert here.gradient[axis] == pytest.approx((up.value - down.value) / 2e-4, abs=1e-4)
        slopes_of_gradient = (up.gradient - down.gradient) / 2e-4
        np.testing.assert_allclose(here.hessian[axis], slopes_of_gradient, atol=1e-4)


def test_draws_follow_skewed_conditionals():
    table = simulate("bernoulli_logit", 20, 6, sd=3.5)
    clusters = clusters_of(intercepts("bernoulli_logit")(table))
    coefficients = np.tile([0.2, 0.5, 3.5], (8000, 1))
    draws = clusters.draw(coefficients, np.random.default_rng(0))[..., 0]
    cdfs = logistic_joint(table, 3.5).cumsum(axis=1)
    for own, cdf in zip(draws.T, cdfs / cdfs[:, -1:]):
        assert stats.kstest(np.interp(own, GRID, cdf), "uniform").statistic < 0.03
    correlations = np.corrcoef(draws.T) - np.eye(20)
    assert np.abs(correlations).max() < 0.05


def test_the_sums_do_not_depend_on_the_cores(monkeypatch):
    clusters = clusters_of(intercepts("poisson_log")(simulate("poisson_log", 20_000, 5)))
    assert len(clusters.blocks.chunks) > 2
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        results.append(clusters.expand(np.array([0.0, 0.5, 1.0]), 5, clusters.origin))
    assert results[0].value == results[1].value
    np.testing.assert_array_equal(results[0].hessian, results[1].hessian)
