"""Every rewrite leaves the posterior as it was."""

import warnings

import numpy as np
import pytest
from rewrites.agreement import ALL, gaps
from rewrites.hierarchies import CASES
from scipy import stats

import slicpy as sl
from slicpy.inference.posterior import posterior_of
from slicpy.language.model import program_of
from slicpy.rewrites.tuning import measure


@pytest.mark.parametrize("name", CASES)
def test_the_density_is_the_same_with_all_rewrites(name):
    build, expected = CASES[name]
    found, applied = gaps(build(), ALL)
    assert applied >= expected
    np.testing.assert_allclose(found, 0, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("rewrites", [set(), {"collapse"}, {"qr"}])
def test_the_density_is_the_same_with_each_shortening_alone(name, rewrites):
    found, applied = gaps(CASES[name][0](seed=1), frozenset(rewrites))
    assert applied <= rewrites
    np.testing.assert_allclose(found, 0, atol=1e-8)


@pytest.mark.parametrize(
    ("centre", "rewrite", "applied"),
    [(1e8, "collapse", ["collapse"]), (1e5, "qr", ["qr"]), (1e8, "qr", [])],
)
def test_data_far_from_zero_lose_no_accuracy(centre, rewrite, applied):
    rng = np.random.default_rng(0)
    g, y = rng.integers(0, 5, 5000), centre + rng.normal(size=5000)
    with sl.Model() as m:
        m.a = ~sl.flat(n=5)
        m.y = ~sl.normal(m.a[m.g], 1)
    posterior = posterior_of(program_of(m(g=g, y=y)), frozenset([rewrite]))
    target, a = posterior.target(np.zeros(1, np.int64)), centre + rng.normal(0, 0.03, 5)
    assert [one.rewrite for one in posterior.plan.applied] == applied
    assert target.is_finite_at(a)
    assert target.value[0] == pytest.approx(stats.norm.logpdf(y - a[g]).sum(), abs=1e-4)
    np.testing.assert_allclose(target.gradient, np.bincount(g, y - a[g]), atol=1e-4)


def test_a_funnel_is_sampled_to_its_neck():
    with sl.Model() as m:
        m.v = ~sl.normal(0, 3)
        m.x = ~sl.normal(0, np.exp(m.v / 2), n=9)
        m.keep = ~sl.factor(0 * m.x)
    fit = sl.sample(m, draws=5000, seed=1, progress=False)
    assert fit.divergences == 0
    quantiles = np.quantile(fit["v"], [0.01, 0.5, 0.99])
    np.testing.assert_allclose(quantiles, stats.norm.ppf([0.01, 0.5, 0.99], 0, 3), atol=0.4)


def test_effects_that_can_fit_every_row_leave_no_funnel_in_the_noise():
    y = np.random.default_rng(0).normal(0, 1, 40)
    with sl.Model() as m:
        m.sd = ~sl.lognormal(0, 0.1)
        m.sigma = ~sl.lognormal(-2, 1.5)
        m.a = ~sl.normal(0, m.sd, n=40)
        m.y = ~sl.normal(m.a, m.sigma)
    fit = sl.sample(m(y=y), draws=2000, seed=1, progress=False)
    log_sd, log_sigma = np.linspace(-0.6, 0.6, 60)[:, None], np.linspace(-10, 2, 600)
    scale = np.hypot(np.exp(log_sd), np.exp(log_sigma))
    density = stats.norm.pdf(y[:, None, None], 0, scale).prod(axis=0)
    density *= stats.norm.pdf(log_sd, 0, 0.1) * stats.norm.pdf(log_sigma, -2, 1.5)
    exact = np.interp([0.02, 0.5], density.sum(axis=0).cumsum() / density.sum(), log_sigma)
    np.testing.assert_allclose(np.quantile(np.log(fit["sigma"]), [0.02, 0.5]), exact, atol=0.25)
    assert fit.divergences == 0


def test_curvature_is_measured_for_a_predictor_in_large_units():
    rng = np.random.default_rng(0)
    g, income = np.arange(200) % 10, rng.normal(0, 1e5, 200)
    with sl.Model() as m:
        m.b = ~sl.normal(0, 1)
        m.sd = ~sl.exponential(1)
        m.a = ~sl.normal(0, m.sd, n=10)
        m.y = ~sl.poisson_log(m.b * income + m.a[g])
    posterior = posterior_of(program_of(m(y=rng.poisson(1, 200))), ALL)
    found = measure(posterior.coordinates, posterior.probe.instance(), np.zeros((1, 12)))
    np.testing.assert_allclose(found.by_fixed[2:, 0], np.bincount(g, income), rtol=1e-3, atol=100)


def test_a_masked_outcome_that_others_read_keeps_its_density():
    y = np.random.default_rng(0).normal(size=100)
    with sl.Model() as m:
        m.sd = ~sl.exponential(1)
        m.a = ~sl.normal(0, m.sd, n=10)
        m.y = ~sl.normal(m.a[np.arange(100) % 10], 1)
        m.w = ~sl.normal(m.y, 1)
    found, applied = gaps(m(y=np.ma.array(y, mask=y > 1.5), w=y), ALL)
    assert "centre" in applied
    np.testing.assert_allclose(found, 0, atol=1e-5)


def test_simulation_based_calibration_with_every_rewrite():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.sd = ~sl.std_normal(lower=0)
        m.sigma = ~sl.lognormal(0, 0.5)
        m.a = ~sl.normal(m.mu, m.sd, n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], m.sigma)
        m.k = ~sl.bernoulli_logit(m.a[m.g])
    design = m(g=np.repeat(np.arange(6), [2, 4, 8, 16, 32, 64]))
    truth, ranks = sl.sample(design, draws=200, chains=1, seed=0), []
    names, y, k = ["mu", "sd", "sigma", "a"], truth["y"][0], truth["k"][0]
    for i in range(200):
        model = design(y=y[i], k=k[i])
        with warnings.catch_warnings(action="ignore", category=sl.ConvergenceWarning):
            fit = sl.sample(model, draws=297, chains=1, seed=i, progress=False)
        below = [np.atleast_1d((fit[n][0, ::3] < truth[n][0, i]).sum(axis=0)) for n in names]
        ranks.append(np.concatenate(below))
    assert {one.rewrite for one in posterior_of(program_of(model), ALL).plan.applied} >= ALL - {
        "bound"
    }
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 10, minlength=10)).pvalue > 0.001


def test_a_bound_of_observed_values_meets_no_wall():
    with sl.Model() as m:
        m.top = ~sl.pareto(1, 2, n=sl.levels(m.g))
        m.y = ~sl.uniform(0, m.top[m.g])
    fit = sl.sample(m(g=list("aaab"), y=[300, 1000, 20, 0.5]), draws=5000, seed=1, progress=False)
    exact = stats.pareto.median([5, 3], scale=[1000, 1])
    np.testing.assert_allclose(np.median(fit["top"], axis=(0, 1)), exact, rtol=0.015)
    assert fit.divergences == 0


def test_a_bound_of_masked_values_meets_no_wall_and_impossible_ones_are_named():
    with sl.Model() as m:
        m.top = ~sl.pareto(1, 2)
        m.y = ~sl.uniform(0, m.top)
    fit = sl.sample(m(y=np.ma.array([2.0, 100.0], mask=[0, 1])), draws=3000, seed=1, progress=False)
    assert np.median(fit["top"]) == pytest.approx(stats.pareto.median(3, scale=2), rel=0.015)
    assert fit.divergences == 0
    with pytest.raises(sl.ModelError, match="its upper bound, 'top'"):
        sl.sample(m(top=~sl.uniform(0, 1), y=[0.5, 2.0]), seed=1, progress=False)


def test_unknown_rewrites_are_refused():
    with pytest.raises(ValueError, match="collapse"):
        sl.NUTS(rewrites=["colapse"])
