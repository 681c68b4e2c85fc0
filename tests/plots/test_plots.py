"""Each plot is rendered, and what it draws is read back from the figure."""

import io
import sys
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import slicpy as sl

LABELS = ["$a_{ to $b", "<b>", "c", "d", "e", "f"]


@pytest.fixture(autouse=True)
def no_screen():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def rendered(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert all(plot.get_xlabel() for plot in figure.axes[-1:]) and figure.axes[0].get_ylabel()
    return figure.axes


def ticks(labels):
    return [label.get_text() for label in labels]


def fitted(model, *method, **options):
    return sl.sample(model, *method, seed=1, progress=False, **options)


@pytest.fixture(scope="module")
def fit():
    with sl.Model() as m:
        m.tau = ~sl.lognormal(0, 0.3)
        m.a = ~sl.normal(0, m.tau, n=sl.levels(m.site))
        m.pair = np.stack([m.a, -m.a], axis=1)
        m.y = ~sl.normal(m.a[m.site], 1)
    means = np.repeat([0.0, 2, -1, 1, -2, 0.5], 20)
    y = means + np.tile(np.linspace(-1.5, 1.5, 20), 6)
    return fitted(m({"site": np.repeat(LABELS, 20), "y": y}))


def test_traces(fit):
    axes = rendered(sl.plot_trace(fit, most=3))
    assert [plot.get_title() for plot in axes] == ["tau", f"a[{LABELS[0]}]", "a[<b>]"]
    assert np.array_equal([line.get_ydata() for line in axes[2].lines], fit["a"][..., 1])
    assert len(rendered(sl.plot_trace(fit, "tau"))) == 1


def test_effects_are_ranked_and_labelled(fit):
    [plot] = rendered(sl.plot_effects(fit, "a"))
    order = [1, 3, 5, 0, 2, 4]
    assert ticks(plot.get_yticklabels()) == [LABELS[place] for place in order]
    assert plot.get_ylabel() == "site"
    assert plot.lines[0].get_xdata() == pytest.approx(np.median(fit["a"], axis=(0, 1))[order])


def test_of_many_effects_the_extremes_are_shown(fit):
    left, right = rendered(sl.plot_effects(fit, "pair", most=2))
    assert ticks(left.get_yticklabels()) == ["<b>", "e"]
    assert right.get_xlabel() == "pair[:, 1]"
    assert right.lines[0].get_xdata() == pytest.approx(-left.lines[0].get_xdata())


def test_predictive_checks(fit):
    for source, title in ((fit, "Posterior"), (sl.simulate(fit.model, seed=1), "Prior")):
        [plot] = rendered(sl.plot_predictive(source, draws=5))
        assert plot.get_title().startswith(title) and plot.get_xlabel() == "y"
        assert len(plot.lines) == 6


def test_categories_are_counted_without_gaps_or_weightless_rows():
    with sl.Model() as m:
        m.cut = ~sl.normal(0, 2, n=2, ordered=True)
        m.y = ~sl.ordered_logistic(0, m.cut, weights=m.w)
        m.k = ~sl.poisson(2)
    y = pd.Categorical(["lo", "hi", "hi", "mid", "hi"], ["lo", "mid", "hi"])
    both = fitted(m(y=y, w=[1, 1, 1, 1, 0], k=np.ma.masked_equal([1, 9, 1, 3], 9)))
    [plot] = rendered(sl.plot_predictive(both, "y"))
    assert ticks(plot.get_xticklabels()) == ["lo", "mid", "hi"]
    assert plot.collections[-1].get_offsets().tolist() == [[0, 1], [1, 1], [2, 2]]
    [plot] = rendered(sl.plot_predictive(both, "k"))
    assert plot.collections[-1].get_offsets().tolist() == [[1, 2], [3, 1]]
    with pytest.raises(sl.ModelError, match="several outcomes. Name one: y, k"):
        sl.plot_predictive(both)


def test_a_check_of_many_rows_holds_few_draws(fit):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu, 1)
    large = fitted(m(y=np.random.default_rng(0).normal(size=200_000)))
    sl.plot_predictive(fit, draws=2)  # so that imports are not counted
    tracemalloc.start()
    figure = sl.plot_predictive(large, draws=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # All draws would take 6.4 GB.
    assert "20,000 random values of 200,000" in figure.axes[0].get_title()


def test_scores_and_their_comparison(fit):
    scores = {"free": sl.cv(fit), "$wide$": sl.cv(fitted(fit.model(tau=8.0)))}
    top, bottom = rendered(sl.plot_scores(*scores.values()))
    differences = (scores["free"].pointwise - scores["$wide$"].pointwise).sort_values()
    assert ticks(bottom.get_xticklabels()) == list(differences.index)
    drawn = np.concatenate([line.get_ydata() for line in top.lines[:2]])
    assert np.sort(drawn) == pytest.approx(differences.to_numpy())

    table = sl.compare(scores)
    for given in (scores, table):
        [plot] = rendered(sl.plot_compare(given))
        assert ticks(plot.get_yticklabels()) == ["free", "$wide$"]
        loss, error = table.loc["$wide$", ["elpd_diff", "se_diff"]]
        assert plot.lines[1].get_xdata() == pytest.approx([loss - error, loss + error])


def test_elbo():
    with sl.Model() as m:
        m.b = ~sl.normal(0, 10)
        m.variance = ~sl.inv_gamma(1, 1)
        m.u = ~sl.normal(0, np.sqrt(m.variance), n=sl.levels(m.g))
        m.y = ~sl.poisson_log(m.b + m.u[m.g])
    rng, g = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    fit = fitted(m(g=g, y=rng.poisson(np.exp(rng.normal(size=300))[g])), sl.SVI(correct=False))
    drawn = [plot.lines[0].get_ydata() for plot in rendered(sl.plot_elbo(fit))]
    assert np.array_equal(np.concatenate(drawn), fit.info["elbo"])
    start, climb = rendered(sl.plot_elbo(fitted(fit.model, sl.SVI())))
    assert len(start.lines[0].get_ydata()) == 2
    assert climb.lines[0].get_ydata()[-1] > climb.lines[0].get_ydata()[0]
    assert len(ticks(rendered(sl.plot_effects(fit, "u"))[0].get_yticklabels())) == 40


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda fit: sl.plot_trace(fit, "taux"), "tau"),
        (lambda fit: sl.plot_trace(fit, "y"), "Nothing here varies"),
        (lambda fit: sl.plot_trace(fit.model), "takes a fit"),
        (lambda fit: sl.plot_effects(fit, "tau"), "axis of groups"),
        (lambda fit: sl.plot_predictive(fit, "a"), "not an observed outcome"),
        (lambda fit: sl.plot_predictive(fit, draws=0), "draws is 0"),
        (lambda fit: sl.plot_predictive(sl.predict(fit)), "not its prediction"),
        (sl.plot_elbo, r"not by sl.SVI"),
        (sl.plot_scores, r"sl.cv\(fit\)"),
    ],
)
def test_mistakes_are_explained(fit, plot, message):
    with pytest.raises((sl.ModelError, TypeError), match=message):
        plot(fit)


def test_without_arviz_the_error_says_what_to_install(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz_plots", None)
    with pytest.raises(ImportError, match="pip install arviz-plots"):
        sl.plot_trace(fit)


def test_a_vague_prior_does_not_squeeze_the_data_to_a_line():
    with sl.Model() as m:
        m.rate = ~sl.lognormal(2, 5)
        m.y = ~sl.poisson(m.rate)
    [plot] = rendered(sl.plot_predictive(sl.simulate(m(y=np.arange(40)), seed=1)))
    left, right = (plot.transData + plot.transAxes.inverted()).transform([[0, 0], [39, 0]])[:, 0]
    assert right - left > 0.2
    assert "100" in ticks(plot.get_xticklabels())


def test_a_prior_check_takes_a_pin_that_informs_a_parameter():
    with sl.Model() as m:
        m.mu = ~sl.normal(0, 1)
        m.a = ~sl.normal(m.mu, 1)
        m.y = ~sl.normal(m.a, 1)
    [plot] = rendered(sl.plot_predictive(sl.simulate(m(a=2, y=[1.0, 2.5, 3.0]), seed=1)))
    assert plot.get_title() == "Prior predictive check"
