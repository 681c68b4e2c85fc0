"""`sl.sample` against closed forms, and what a fit gives."""

import _thread
import threading
import time

import arviz_stats
import numpy as np
import pytest
from scipy import stats

import slicpy as sl
from slicpy.inference import chains
from slicpy.native import jit

with sl.Model() as normal:
    normal.mu = ~sl.std_normal()
    normal.y = ~sl.normal(normal.mu, 1)


def fit_of(model, **options):
    return sl.sample(model, **{"seed": 1, "progress": False} | options)


def test_conjugate_posteriors():
    mu = fit_of(normal(y=[1.0, 2.0]), draws=5000)["mu"]
    assert (mu.mean(), mu.std()) == pytest.approx((1, 3**-0.5), abs=0.02)
    with sl.Model() as m:
        m.p = ~sl.beta(1, 1)
        m.y = ~sl.bernoulli(m.p)
    assert fit_of(m(y=[1, 1, 1]), draws=5000)["p"].mean() == pytest.approx(0.8, abs=0.01)


def test_truncation_by_a_parameter_is_normalised():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.x = ~sl.normal(m.mu, 1, lower=0)
        m.keep = ~sl.factor(0 * m.x)
    assert fit_of(m, draws=5000)["mu"].mean() == pytest.approx(0, abs=0.05)
    assert sl.logp(m, mu=-1, x=0.5) - stats.norm.logpdf(-1) == pytest.approx(-0.2029, abs=1e-4)
    assert sl.logp(m, mu=-1, x=-0.5) == -np.inf


def test_direct_draws_keep_their_constraints():
    with sl.Model() as m:
        m.half = ~sl.std_normal(lower=0)
        m.pair = ~sl.std_normal(n=2, ordered=True)
    fit = fit_of(m, draws=10_000)
    assert fit.method == "direct"
    assert fit["half"].mean() == pytest.approx(0.7979, abs=0.015)
    assert fit["pair"].mean((0, 1)) == pytest.approx([-0.5642, 0.5642], abs=0.02)
    with pytest.raises(sl.ModelError, match="'half'.*improper"):
        fit_of(m(half=~sl.flat()))


def test_a_masked_outcome_is_drawn_and_adds_nothing():
    fit = fit_of(normal(y=np.ma.masked_invalid([1, np.nan, 2])), draws=5000)
    assert (fit["mu"].mean(), fit["mu"].std()) == pytest.approx((1, 0.5774), abs=0.02)
    assert fit["y"].mean((0, 1)) == pytest.approx([1, 1, 2], abs=0.04)
    assert fit["y"].std((0, 1)) == pytest.approx([0, (4 / 3) ** 0.5, 0], abs=0.03)
    assert not fit["y_likelihood"][..., 1].any()


def test_a_masked_predictor_is_a_parameter():
    with sl.Model() as m:
        m.x = ~sl.normal(0, 1)
        m.y = ~sl.normal(m.x, 1)
    model = m(x=np.ma.masked_invalid([5, np.nan]), y=[0.0, 2.0])
    assert sl.log_density(model).dim == 1
    x = fit_of(model, draws=5000)["x"]
    assert x.mean((0, 1)) == pytest.approx([5, 1], abs=0.03)
    assert x.std((0, 1)) == pytest.approx([0, 0.5**0.5], abs=0.03)


def test_a_gap_in_an_autoregression_is_informed_from_both_sides():
    gappy = np.ma.masked_invalid([4, np.nan, 2])
    with sl.Model() as whole:
        whole.y = ~sl.normal(np.concatenate([[0.0], whole.y[:-1]]), 1)
    with sl.Model() as sliced:
        sliced.y[1:] = ~sl.normal(sliced.y[:-1], 1)
    for model in (whole, sliced):
        gap = fit_of(model(y=gappy), draws=5000)["y"][..., 1]
        assert (gap.mean(), gap.std()) == pytest.approx((3, 0.5**0.5), abs=0.03)


def test_a_masked_count_is_an_integer():
    with sl.Model() as m:
        m.rate = ~sl.gamma(1, 1)
        m.y = ~sl.poisson(m.rate)
    y = np.ma.masked_array([2, 0], [False, True])
    fit = fit_of(m(y=y), draws=10_000)
    assert fit["rate"].mean() == pytest.approx(1.5, abs=0.03)
    assert fit["y"].dtype == np.int64
    assert (fit["y"][..., 1] == 0).mean() == pytest.approx(0.2963, abs=0.012)
    with sl.revise(m) as later:
        later.z = ~sl.normal(later.y, 1)
    with pytest.raises(sl.ModelError, match="'y'.*masked.*discrete"):
        fit_of(later(y=y, z=[1.0, 2.0]))


def test_a_discrete_parameter_points_to_mixture():
    with sl.Model() as m:
        m.z = ~sl.bernoulli(0.3)
        m.y = ~sl.normal(m.z, 1)
    assert fit_of(m)["z"].mean() == pytest.approx(0.3, abs=0.03)
    with pytest.raises(sl.ModelError, match="'z'.*sl.mixture"):
        fit_of(m(y=1.0))


def test_a_seed_fixes_the_draws_on_any_number_of_cores(monkeypatch):
    def run(cores):
        monkeypatch.setattr(chains, "usable_cores", lambda: cores)
        return fit_of(normal(y=[1.0, 2.0]), seed=7)

    one, two = run(1), run(2)
    for name in ("mu", "y_prediction"):
        np.testing.assert_array_equal(one[name], two[name])
        assert len({chain.tobytes() for chain in one[name]}) == 4


def test_quantities_agree_with_each_other_and_on_every_read():
    with sl.revise(normal) as m:
        m.noise = ~sl.normal(m.mu, 1, n=700)
        m.doubled = 2 * m.noise
    fit = fit_of(m(y=[1.0, 2.0]))
    np.testing.assert_array_equal(fit["doubled"], 2 * fit["noise"])
    np.testing.assert_array_equal(fit["y_prediction"], fit["y_prediction"])
    np.testing.assert_allclose(fit["y_likelihood"], stats.norm.logpdf([1, 2], fit["mu"][..., None]))
    assert len(np.unique(fit["noise"][..., 0] - fit["mu"])) == 4000


def test_summaries_and_exports_carry_labels_and_leave_out_rows():
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.region))
        m.mean = m.a[m.region]
        m.y = ~sl.normal(m.mean, 1)
    fit = fit_of(m(region=["w", "n", "w"], y=[1.0, 2.0, 3.0]))
    summary = fit.summary()
    assert list(summary.index) == ["a[n]", "a[w]"]
    assert list(summary["mean"]) == pytest.approx([1, 4 / 3], abs=0.05)
    assert len(fit.summary("mean")) == 3
    tree = fit.to_arviz()
    assert set(tree.children) == {"posterior", "sample_stats", "observed_data"}
    np.testing.assert_array_equal(tree.posterior["a"].sel(region="w"), fit["a"][..., 1])
    with pytest.raises(KeyError, match="Did you mean 'mean'"):
        fit["maen"]


def test_leave_one_row_out_works_through_arviz():
    y = np.random.default_rng(0).normal(size=30)
    tree = fit_of(normal(y=y)).to_arviz(log_likelihood=True)
    exact = stats.norm.logpdf(y, (y.sum() - y) / 30, np.sqrt(1 + 1 / 30)).sum()
    assert arviz_stats.loo(tree).elpd == pytest.approx(exact, abs=0.1)


def test_new_data_and_pins_compile_nothing():
    with sl.Model() as m:
        m.scale = ~sl.std_lognormal()
        m.b = ~sl.normal(0, m.scale)
        m.y = ~sl.bernoulli_logit(m.b * m.x)

    def run(rows, scale):
        rng = np.random.default_rng(rows)
        fit_of(m(x=rng.normal(size=rows), y=rng.integers(0, 2, rows), scale=scale))
        return jit.compiled.cache_info().misses

    assert run(100, 1.0) == run(357, 2.5)


def test_chains_that_disagree_are_named():
    with sl.Model() as m:
        m.fine = ~sl.std_normal()
        m.sign = ~sl.normal(0, 10)
        m.y = ~sl.normal([m.sign**2, m.fine], 0.1)
    with pytest.warns(sl.ConvergenceWarning, match="R-hat is high for sign") as caught:
        fit_of(m(y=[25, 0]), init=lambda chain: {"sign": (-1) ** chain * 5})
    assert "fine" not in str(caught[0].message)


def test_a_chain_in_a_negligible_mode_is_restarted_but_a_real_mode_is_not_hidden():
    def two_modes(log_odds):
        with sl.Model() as m:
            m.x = ~sl.flat()
            left, right = sl.normal(-1, 0.001).logpdf(m.x), sl.normal(1, 0.001).logpdf(m.x)
            m.modes = ~sl.factor(np.logaddexp(left, right + log_odds))
        return fit_of(m, chains=8)

    lopsided = two_modes(100)
    assert any(lopsided.info["restarted"])
    assert lopsided["x"].min() > 0.99
    with pytest.warns(sl.ConvergenceWarning, match="R-hat"):
        assert not any(two_modes(3).info["restarted"])


def test_divergences_are_counted_and_warned_of():
    with sl.Model() as m:
        m.sd = ~sl.std_normal()
        m.y = ~sl.normal(0, m.sd)
    with pytest.warns(sl.ConvergenceWarning, match="diverged.* sd"):
        assert fit_of(m(y=0.001)).divergences > 0


def test_ctrl_c_stops_at_once_and_keeps_the_finished_draws():
    model = normal(y=[1.0])
    fit_of(model)
    before, timer = threading.active_count(), threading.Timer(0.5, _thread.interrupt_main)
    timer.start()
    with pytest.warns(UserWarning, match="incomplete"):
        fit = fit_of(model, draws=20_000_000, chains=1)
    timer.join()
    time.sleep(0.05)
    assert not fit.complete
    assert 0 < fit.draws == fit["mu"].shape[1] < 20_000_000
    assert threading.active_count() <= before


def test_the_log_density_has_its_jacobian_and_gradient():
    with sl.Model() as m:
        m.rate = ~sl.gamma(2, 3)
        m.y = ~sl.poisson(m.rate)
    density = sl.log_density(m(y=[4]))
    value, slope = density(np.log([1.5]))
    assert value == pytest.approx(sl.logp(m(y=[4]), rate=1.5) + np.log(1.5))
    assert slope == pytest.approx([6 - 4 * 1.5])
    assert density.constrain(density.unconstrain({"rate": 1.5})) == pytest.approx({"rate": 1.5})
    with pytest.raises(sl.ModelError, match="'rate'"):
        density.unconstrain({"rate": -1})


@pytest.mark.parametrize("options", [{"draws": 0}, {"chains": 1.5}, {"seed": -1}, {"method": 500}])
def test_bad_settings_are_named(options):
    with pytest.raises(sl.ModelError, match=next(iter(options))):
        fit_of(normal(y=1.0), **options)
