"""What `sl.sample(model, sl.SVI())` returns, against NUTS and closed forms."""

import numpy as np
import pandas as pd
import pytest
from glmm.examples import assert_agree, intercepts, nuts, simulate, slopes, svi
from scipy.special import expit, ndtr

import slicpy as sl
from slicpy.glmm import svi as svi_module
from slicpy.glmm.clusters import Clusters

COUNTS = simulate("poisson_log", 60, 5)


@pytest.mark.parametrize("family", ["normal", "neg_binomial_2_log"])
def test_families_with_an_auxiliary_parameter_agree_with_nuts(family):
    model = slopes(family)(simulate(family, 40, 8, intercept=1, slope_sd=0.6))
    assert_agree(svi(model), nuts(model), ["b", "sd", "L", "noise", "u"])


@pytest.mark.parametrize("link", [expit, ndtr])
def test_a_binomial_with_a_factor_and_a_cluster_predictor_agrees_with_nuts(link):
    rng = np.random.default_rng(0)
    g, trials = np.repeat(np.arange(50), 3), rng.integers(0, 20, 150)
    w, arm = rng.normal(size=50)[g], np.tile(["a", "b", "c"], 50)
    y = rng.binomial(trials, link(w + (arm == "b") + rng.normal(size=50)[g]))
    with sl.Model() as m:
        m.effect = ~sl.student_t(4, 0, 2, n=sl.levels(m.arm))
        m.slope = ~sl.normal(0, 1, lower=0)
        m.sd = ~sl.exponential(1)
        m.u = ~sl.normal(m.slope * sl.per_level(m.w, m.g), m.sd)
        m.y = ~sl.binomial(m.trials, link(m.effect[m.arm] + m.u[m.g]))
    model = m(g=g, trials=trials, w=w, arm=arm, y=y)
    assert_agree(svi(model), nuts(model), ["effect", "slope", "sd", "u"])


def test_a_table_of_outcomes_with_an_effect_for_each_arm_agrees_with_nuts():
    rng = np.random.default_rng(0)
    arm = np.array([0, 0, 0, 1, 1, 1])
    y = np.exp((rng.normal(size=(40, 2)) * [1, 2])[:, arm] + rng.normal(0, 0.5, (40, 6)))
    with sl.Model() as m:
        m.sd, m.noise = ~sl.exponential(1, n=2), ~sl.exponential(1)
        m.u = ~sl.normal(0, m.sd, n=(40, 2))
        m.y = ~sl.lognormal(m.u[:, arm], m.noise)
    assert_agree(svi(m(y=y)), nuts(m(y=y)), ["sd", "noise", "u"])


def test_correlated_effects_of_a_factor_agree_with_nuts():
    rng = np.random.default_rng(0)
    g, arm = np.repeat(np.arange(40), 9), np.tile([0, 1, 2], 120)
    u = rng.normal(size=(40, 3)) * [1, 2, 1] + rng.normal(size=(40, 1))
    table = {"g": g, "arm": np.array(["a", "b", "c"])[arm], "y": rng.normal(u[g, arm])}
    model = sl.formula("y ~ arm + (0 + arm | g)", table)
    fit = svi(model)
    assert_agree(fit, nuts(model), fit.names)


def test_many_fixed_effects_agree_with_nuts():
    table = simulate("normal", 60, 10) | {"f": (np.arange(600) % 45).astype(str)}
    model = sl.formula("y ~ x + f + (1 | g)", table)
    fit = svi(model)
    assert_agree(fit, nuts(model), fit.names)


@pytest.mark.parametrize(
    "edit",
    [
        lambda: {"x": np.ones(300)},
        lambda: {"y": np.zeros(300, int)},
        lambda: {"b": ~sl.normal(3, 1, n=2, lower=1)},
        lambda: {"b": ~sl.double_exponential(0, 0.01, n=2)},
        lambda: {"sd": ~sl.uniform(0, 0.5)},
    ],
    ids=["collinear", "no events", "bound on b", "kink", "bound on sd"],
)
def test_where_the_prior_decides_the_fit_agrees_with_nuts(edit):
    model = intercepts("poisson_log")(COUNTS)(**edit())
    assert_agree(svi(model), nuts(model), ["b", "sd"])


def test_with_all_else_pinned_the_effects_have_their_closed_form():
    table = simulate("normal", 12, 4)
    fit = svi(intercepts("normal")(table, b=[0.0, 0.5], sd=1.0, noise=0.7))
    precision = 1 + 4 / 0.49
    means = np.bincount(table["g"], table["y"] - 0.5 * table["x"]) / 0.49 / precision
    np.testing.assert_allclose(fit["u"].mean((0, 1)), means, atol=0.015)
    np.testing.assert_allclose(fit["u"].std((0, 1)), precision**-0.5, rtol=0.03)


def test_masked_rows_and_weights_count_as_they_should():
    model, hidden = intercepts("poisson_log"), COUNTS["g"] < 3
    masked = svi(model(COUNTS, y=np.ma.array(COUNTS["y"], mask=hidden)))
    dropped = svi(model({name: column[~hidden] for name, column in COUNTS.items()}))
    assert_agree(masked, dropped, ["b", "sd"], 0.05, 0.04)
    assert masked["u"][..., 0].std() == pytest.approx(masked["sd"].mean(), rel=0.05)
    assert masked["y"][..., hidden].std() > 0

    with sl.revise(model) as m:
        m.y = ~sl.poisson_log(m.b[0] + m.b[1] * m.x + m.u[m.g], weights=2.0 * (m.g >= 3))
    doubled = {name: np.tile(column[~hidden], 2) for name, column in COUNTS.items()}
    assert_agree(svi(m(COUNTS)), svi(model(doubled)), ["b", "sd"], 0.05, 0.04)


def test_a_row_without_exposure_counts_nothing():
    with sl.revise(intercepts("poisson_log")) as m:
        m.y = ~sl.poisson(m.exposure * np.exp(m.b[0] + m.b[1] * m.x + m.u[m.g]))
    longer = {name: np.append(column, 0) for name, column in COUNTS.items()}
    fit = svi(m(longer, exposure=np.append(np.ones(300), 0)))
    assert_agree(fit, svi(intercepts("poisson_log")(COUNTS)), ["b", "sd"], 0.01, 0.01)


def test_the_fit_is_an_ordinary_one():
    with sl.revise(intercepts("poisson_log")) as m:
        m.ratio = np.exp(m.b[1])
        m.spread = m.u.std()
    table = pd.DataFrame(COUNTS).assign(g=lambda t: "id" + t.g.astype(str))
    fit, again = svi(m(table), draws=200), svi(m(table), draws=200)
    assert fit.method == "SVI"
    assert fit["u"].shape == (4, 200, 60)
    assert fit.labels("u")[0][:3] == ["id0", "id1", "id10"]
    np.testing.assert_allclose(fit["ratio"], np.exp(fit["b"][..., 1]))
    np.testing.assert_allclose(fit["spread"], fit["u"].std(axis=-1))
    np.testing.assert_array_equal(again["y_prediction"], fit["y_prediction"])
    assert fit["y_likelihood"].shape == (4, 200, 300)
    assert {"sd", "u[id7]", "spread"} <= set(fit.summary().index)

    new = sl.predict(fit, {"g": ["id7", "new"], "x": [0.0, 0.0]}, seed=1)
    rate = np.exp(fit["b"][..., 0] + fit["u"][..., fit.labels("u")[0].index("id7")])
    assert new["y"][..., 0].mean() == pytest.approx(rate.mean(), rel=0.15)


def test_many_effects_are_drawn_only_when_read():
    fit = svi(intercepts("poisson_log")(simulate("poisson_log", 6000, 3)), draws=5)
    assert fit.names == ["b", "sd"]
    assert fit["u"].shape == (4, 5, 6000)


def test_a_prediction_draws_only_the_clusters_that_it_reads(monkeypatch):
    with sl.revise(slopes("poisson_log")) as m:
        m.slope = m.u[m.g, 1]
    fit = svi(m(simulate("poisson_log", 400, 4, slope_sd=0.5)), draws=50)
    effects = fit["u"]
    prediction = sl.predict(fit, {"g": [7, 300, -1], "x": [0.0, 1.0, 0.0]}, seed=1)
    counts, draw = [], Clusters.draw

    def counted(self, coefficients, rng, blocks):
        counts.append(len(blocks))
        return draw(self, coefficients, rng, blocks)

    monkeypatch.setattr(Clusters, "draw", counted)
    np.testing.assert_array_equal(prediction["slope"][..., :2], effects[..., [7, 300], 1])
    assert 0 < max(counts) <= 3


def test_a_saved_fit_has_the_same_effects(tmp_path):
    fit = svi(slopes("poisson_log")(COUNTS), draws=50)
    sl.save(fit, tmp_path / "fit")
    np.testing.assert_array_equal(sl.load(tmp_path / "fit")["u"], fit["u"])


def test_progress_shows_only_when_asked_for(capsys, monkeypatch):
    monkeypatch.setattr(svi_module, "QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    model = intercepts("poisson_log")(COUNTS)
    svi(model)
    assert capsys.readouterr().err == ""
    sl.sample(model, sl.SVI())
    assert "SVI" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{"batch_size": 0}, {"correct": "no"}, {"max_sweeps": 1.5}])
def test_bad_settings_are_named(settings):
    with pytest.raises(sl.ModelError, match=next(iter(settings))):
        sl.SVI(**settings)
