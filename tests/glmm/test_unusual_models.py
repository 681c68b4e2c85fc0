"""Priors, scales and noise that derivatives at the mode, or a look at one point, would misread."""

import numpy as np
import pytest
from glmm.examples import assert_agree, intercepts, nuts, simulate, slopes, svi
from scipy import stats

import slicpy as sl
from slicpy.glmm import correction, importance, kernel
from slicpy.glmm.clusters import Clusters
from slicpy.glmm.design import Membership
from slicpy.glmm.marginal import Marginal
from slicpy.glmm.recognition import recognise
from slicpy.language.model import program_of

COUNTS = simulate("poisson_log", 200, 5)


@pytest.fixture(scope="module")
def slope():
    """The likelihood of the slope, which is as good as normal."""
    draws = svi(intercepts("poisson_log")(COUNTS), draws=20_000)["b"][..., 1]
    return stats.norm(draws.mean(), draws.std())


def with_slope_prior(prior, **columns):
    with sl.Model() as m:
        m.a = ~sl.normal(0, 10)
        m.b = ~prior
        m.sd = ~sl.normal(0, 5, lower=0)
        m.u = ~sl.normal(m.a, m.sd, n=sl.levels(m.g))
        m.y = ~sl.poisson_log(m.u[m.g] + m.b * m.x)
        if columns:
            m.lowest = ~sl.uniform(-1000, m.b)
    return m(COUNTS | columns)


def assert_follows(draws, likelihood, prior):
    grid = likelihood.mean() + likelihood.std() * np.linspace(-8, 8, 4001)
    weights = likelihood.pdf(grid) * prior(grid)
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    assert draws.mean() == pytest.approx(mean, abs=0.06 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.05)


def test_a_kink_of_the_prior_beside_the_mode(slope):
    kink, scale = slope.mean() + slope.std(), 1.5 * slope.std()
    fit = svi(with_slope_prior(sl.double_exponential(kink, scale)))
    assert_follows(fit["b"], slope, stats.laplace(kink, scale).pdf)


def test_a_wall_beside_the_mode(slope):
    wall = slope.mean() - 1.3 * slope.std()
    fit = svi(with_slope_prior(sl.normal(0, 10), lowest=wall))
    assert_follows(fit["b"], slope, lambda grid: grid > wall)
    assert fit["b"].min() >= wall


def test_the_slab_around_a_spike_is_found(slope):
    spike, slab = (slope.mean(), slope.std() / 10), (slope.mean(), 40 * slope.std())
    fit = svi(
        with_slope_prior(sl.mixture([0.5, 0.5], [sl.normal(*spike), sl.normal(*slab)])), 10_000
    )
    assert_follows(fit["b"], slope, lambda b: stats.norm.pdf(b, *spike) + stats.norm.pdf(b, *slab))


def test_a_second_peak_is_refused(slope):
    spike = sl.normal(slope.mean() - 3 * slope.std(), slope.std() / 5)
    with pytest.raises(sl.ModelError, match=r"In 'b'.*second peak\. Use sl\.NUTS"):
        svi(with_slope_prior(sl.mixture([0.5, 0.5], [spike, sl.normal(0, 3)])))


def test_a_scale_that_is_zero_in_places_is_kept():
    with sl.Model() as m:
        m.s = ~sl.normal(4, 1)
        m.z = ~sl.normal(0, 1, n=sl.levels(m.g))
        m.t = ~sl.exponential(1)
        m.w = ~sl.normal(0, m.t, n=sl.levels(m.g))
        m.y = ~sl.poisson_log(np.maximum(m.s - 0.9, 0) * m.z[m.g] + m.w[m.g] * m.x)
    assert svi(m(COUNTS))["s"].mean() == pytest.approx(1.9, abs=0.25)


def test_a_scale_without_a_bound_takes_both_signs():
    with sl.Model() as m:
        m.b = ~sl.normal(0, 5)
        m.s = ~sl.normal(0.5, 1)
        m.z = ~sl.normal(0, 1, n=sl.levels(m.g))
        m.y = ~sl.poisson_log(m.b * m.x + m.s * m.z[m.g])
    fit = svi(m(COUNTS), draws=500)
    odds = np.exp(np.abs(fit["s"]).mean())
    assert (fit["s"] > 0).mean() == pytest.approx(odds / (1 + odds), abs=0.04)
    busiest = np.bincount(COUNTS["g"], COUNTS["y"]).argmax()
    assert (fit["s"] * fit["z"][..., busiest] > 0).all()


@pytest.mark.parametrize(
    "noise",
    [lambda sigma, w: sigma / np.sqrt(w), lambda sigma, w: np.sqrt(sigma**2 + w / 10)],
    ids=["precision weights", "known errors"],
)
def test_noise_that_data_scale(noise):
    table = simulate("normal", 60, 5) | {"w": np.random.default_rng(2).uniform(0.2, 4, 300)}
    with sl.Model() as m:
        m.b = ~sl.normal(0, 5, n=2)
        m.sd = ~sl.exponential(1)
        m.sigma = ~sl.exponential(1)
        m.u = ~sl.normal(m.b[0], m.sd, n=sl.levels(m.g))
        m.y = ~sl.normal(m.u[m.g] + m.b[1] * m.x, noise(m.sigma, m.w))
    assert_agree(svi(m(table)), nuts(m(table)), ["b", "sd", "sigma", "u"])


@pytest.mark.parametrize("setting", ["init", "executor"])
def test_settings_of_nuts_are_refused(setting):
    with pytest.raises(sl.ModelError, match=f"{setting}= is for NUTS"):
        sl.sample(intercepts("poisson_log")(COUNTS), sl.SVI(), **{setting: {"sd": 1}})


def test_kept_kernels_are_not_written_again(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel, "_loaded", {})
    first = svi(intercepts("poisson_log")(COUNTS))
    monkeypatch.setattr(kernel, "_loaded", {})
    monkeypatch.delattr(kernel.Kernel, "_compile")
    np.testing.assert_array_equal(svi(intercepts("poisson_log")(COUNTS))["sd"], first["sd"])


def test_a_coarser_rule_for_importance_sampling_keeps_the_density():
    model = slopes("bernoulli_logit")(simulate("bernoulli_logit", 300, 8, slope_sd=0.5))
    glmm = recognise(program_of(model))
    design = glmm.design
    marginal = Marginal(Clusters(design, Membership(design.group, design.clusters)), glmm.prior)
    mode = correction._find_mode(marginal, np.zeros(5), lambda stage: None)
    thetas = mode.theta + np.random.default_rng(0).standard_t(7, (256, 5)) @ mode.root.T
    thetas[-1] = mode.theta + 15 * mode.sds
    density = importance._cheapest_density(marginal, mode, thetas[:128])
    errors = density(thetas[128:]) - marginal.values(thetas[128:], mode.order, mode.modes)
    assert 0 < errors.std() < 0.03
    assert errors[-1] == 0
