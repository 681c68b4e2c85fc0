"""Data on which the plain algorithm, or a plain correction, goes wrong."""

import numpy as np
import pytest
from glmm.examples import assert_agree, conjugate, intercepts, nuts, simulate, slopes, svi

import slicpy as sl
from slicpy.glmm import importance

LOGIT, POISSON = "bernoulli_logit", "poisson_log"
STEEP = {
    "large counts": (POISSON, {"intercept": 10}),
    "Poisson SD 3": (POISSON, {"sd": 3}),
    "logit SD 6": (LOGIT, {"sd": 6}),
}


def separated():
    table = simulate(LOGIT, 60, 5)
    table["x"] = (table["x"] > 1.2).astype(float)
    table["y"][table["x"] == 1] = 1
    return table


@pytest.mark.parametrize("name", STEEP)
def test_steep_likelihoods_do_not_make_the_updates_diverge(name):
    family, truth = STEEP[name]
    model = conjugate(family)(simulate(family, 80, 5, **truth))
    plain, corrected, reference = svi(model, correct=False), svi(model), nuts(model)
    assert plain.info["converged"]
    assert_agree(plain, reference, ["b"], shift=0.5, ratio=0.5)
    assert_agree(corrected, reference, ["b", "D"], ratio=0.15)


def test_the_start_does_not_come_from_a_wide_prior():
    table = simulate(POISSON, 300, 4, intercept=1)
    table["x"] = (table["g"] == 7).astype(float)  # Most minibatches know nothing of its effect.
    model = conjugate(POISSON)(table)(b=~sl.normal(0, 1000, n=2))
    plain = svi(model, correct=False, batch_size=10)
    assert -5 < plain.info["elbo"][-1] / 1200 < 0
    assert_agree(plain, svi(model), ["b"], shift=0.2, ratio=0.2)


def test_nodes_are_added_until_the_mode_stays_put():
    model = intercepts(LOGIT)(simulate(LOGIT, 200, 6, sd=4, intercept=-2))
    fit = svi(model)
    assert fit.info["nodes"] > 20
    assert_agree(fit, nuts(model), ["b", "sd"])


@pytest.mark.parametrize(
    "table", [simulate(LOGIT, 150, 5, sd=0), simulate(LOGIT, 200, 5, intercept=-4.5)]
)
def test_weak_data_are_fitted_where_variational_steps_crawl(table):
    with pytest.warns(sl.ConvergenceWarning, match="still moving"):
        svi(conjugate(LOGIT)(table), correct=False, max_sweeps=20)
    model = intercepts(LOGIT)(table)
    assert_agree(svi(model), nuts(model), ["b", "sd"])


@pytest.mark.parametrize(
    "table", [separated(), simulate(LOGIT, 8, 10), simulate(LOGIT, 15, 10)], ids=["split", 8, 15]
)
def test_separation_and_few_clusters_reach_importance_sampling(table):
    model = intercepts(LOGIT)(table)
    fit = svi(model)
    assert fit.info["last_step"] == "importance"
    assert_agree(fit, nuts(model), ["b", "sd"])


def test_a_tiny_variance_comes_back_tiny():
    table = simulate(LOGIT, 400, 10, sd=0)
    assert np.sqrt(svi(conjugate(LOGIT)(table))["D"]).mean() > 0.25
    assert svi(intercepts(LOGIT)(table))["sd"].mean() < 0.15
    assert svi(sl.formula("y ~ x + (1 | g)", table, family="bernoulli")).method == "SVI"


def test_a_variance_that_may_be_zero_keeps_its_lower_tail():
    model = intercepts(LOGIT)(simulate(LOGIT, 300, 10, sd=0.4, seed=2))
    assert_agree(svi(model), nuts(model), ["sd"], shift=0.06, ratio=0.06)


def test_the_units_of_a_slope_do_not_matter():
    table = simulate(POISSON, 150, 8, slope_sd=0.5)
    usual = svi(slopes(POISSON)(table))
    scaled = svi(slopes(POISSON, units=(1, 1e-3))(table | {"x": table["x"] * 1000}))
    for name in ("b", "sd"):
        np.testing.assert_allclose(scaled[name] * [1, 1000], usual[name], atol=0.01)


def test_two_binary_rows_a_cluster_agree_with_nuts():
    model = intercepts(LOGIT)(simulate(LOGIT, 200, 2, sd=2))
    assert_agree(svi(model), nuts(model), ["b", "sd", "u"])


def test_a_poisson_covariate_near_2000_does_not_overflow():
    table = simulate(POISSON, 80, 5, sd=0.5)
    model = intercepts(POISSON, prior_sd=1000)(table | {"x": 2000 + 5 * table["x"]})
    with sl.Model() as m:
        m.middle, m.slope = ~sl.flat(), ~sl.normal(0, 1000)
        m.b = np.stack([m.middle - 2000 * m.slope, m.slope])
        m.prior = ~sl.factor(sl.normal(0, 1000).logpdf(m.b[0]))
        m.sd = ~sl.normal(0, 5, lower=0)
        m.u = ~sl.normal(0, m.sd, n=sl.levels(m.g))
        m.y = ~sl.poisson_log(m.middle + m.slope * 5 * m.x + m.u[m.g])
    assert_agree(svi(model), nuts(m(table)), ["b", "sd"])


def test_a_posterior_beyond_the_last_step_is_an_error_that_points_to_nuts(monkeypatch):
    monkeypatch.setattr(importance, "_ROUND_SIZES", (256,))
    with pytest.raises(sl.ModelError, match=r"too far from normal.*sl\.NUTS"):
        svi(intercepts(LOGIT)(separated()))
