"""The same requests, in the other ways that people write them."""

import enum
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import slicpy as sl

QUICK = {"seed": 1, "progress": False, "chains": 2}
ROWS = {"g": [0, 0, 1, 1], "y": [0.5, 1.0, -1.0, 0.0]}

pytestmark = pytest.mark.filterwarnings("ignore::slicpy.ConvergenceWarning")


@pytest.mark.parametrize("as_factor", [False, True])
def test_what_the_rewritten_model_draws_is_no_misspelt_column(as_factor):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        if as_factor:
            m.score = ~sl.factor(sl.normal(m.a[m.g], 1).logpdf(m.y))
        else:
            m.y = ~sl.normal(m.a[m.g], 1)
    rewritten = sl.cv(m(ROWS), {"g": [2], "y": [1.0]})
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*no such column")
        fit = sl.sample(rewritten, **QUICK)
    assert np.std(fit["a_held_out"]) == pytest.approx(1, abs=0.1)


MIXTURES = {
    "two classes": ([0.5, 0.5], [-3, 3], [0.3, 0.3], 3.0, [0.5, 0.0]),
    "a spike beside the slab": ([0.9, 0.1], [0, 0], [0.1, 3], 1.0, [2.0, 2.5]),
    "a spike on the slab": ([0.5, 0.5], [0, 0], [0.03, 3], 1.0, [0.0, 0.1]),
}


@pytest.mark.parametrize("case", MIXTURES)
@pytest.mark.parametrize("form", ["held out", "left out", "exact"])
def test_every_mode_of_a_mixture_prior_counts(case, form):
    weights, means, scales, noise, y = MIXTURES[case]
    with sl.Model() as m:
        m.a = ~sl.mixture(weights, list(map(sl.normal, means, scales)), n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], noise)
    rows = {"g": [0, 0, 1, 1], "y": y * 2}
    fit = sl.sample(m(rows), **QUICK, draws=100)
    score = sl.cv(fit, rows if form == "held out" else None, exact=form == "exact", progress=False)
    densities = [
        stats.multivariate_normal([mean] * 2, scale**2 + noise**2 * np.eye(2)).pdf(y)
        for mean, scale in zip(means, scales)
    ]
    assert score.pointwise.to_numpy() == pytest.approx(np.log(np.dot(weights, densities)), abs=0.02)


def test_the_modes_of_two_effects_are_all_found():
    with sl.Model() as m:
        classes = [sl.normal(-3, 0.3), sl.normal(3, 0.3)]
        m.a = ~sl.mixture([0.5, 0.5], classes, n=(sl.levels(m.g), 2))
        m.y = ~sl.normal(m.a[m.g, m.side], 3)
    rows = ROWS | {"side": [0, 1, 0, 1]}
    score = sl.cv(sl.sample(m(rows), **QUICK, draws=100), rows, by="g")
    each = stats.norm([[-3], [3]], np.hypot(0.3, 3)).pdf(ROWS["y"]).mean(axis=0)
    assert score.elpd == pytest.approx(np.log(each).sum(), abs=0.02)


def test_the_order_of_a_categorical_changes_neither_folds_nor_comparisons():
    with sl.Model() as m:
        m.mu = ~sl.normal(0, 10)
        m.y = ~sl.normal(m.mu, 1)
    rows = pd.DataFrame({"g": list("abbcde"), "y": [0.0, 0.5, 1, 2, 3, 4]})
    tables = {"text": rows, "categorical": rows.assign(g=pd.Categorical(rows.g, list("caebd")))}
    scores = {
        name: sl.cv(sl.sample(m(table), **QUICK), by="g", folds=2, progress=False)
        for name, table in tables.items()
    }
    assert (scores["text"].pointwise - scores["categorical"].pointwise).abs().max() < 0.3
    assert len(sl.compare(scores)) == 2


def test_single_values_make_one_new_row():
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], 1)
    drawn = sl.predict(sl.sample(m(ROWS), **QUICK), {"g": 0}, seed=1)["y"]
    assert drawn.shape == (2, 1000, 1)
    assert drawn.mean() == pytest.approx(0.5, abs=0.1)


def test_zeros_and_ones_that_the_data_size_follow_new_groups_and_rows():
    with sl.Model() as m:
        m.a = ~sl.normal(sl.zeros(m.g.max() + 1), 2)
        m.y = ~sl.normal(m.a[m.g], sl.ones(m.N))
    model, new = m(ROWS, N=4), {"g": [3], "y": [1.0]}
    drawn = sl.predict(sl.sample(model, **QUICK), new, seed=1)["y"]
    assert drawn.std() == pytest.approx(5**0.5, abs=0.15)
    terms = sl.sample(sl.cv(model, new), **QUICK)["y_held_out_likelihood"]
    assert terms.shape == (2, 1000, 1)
    assert np.exp(terms).mean() == pytest.approx(stats.norm(0, 5**0.5).pdf(1), abs=0.015)


def test_labels_need_no_order():
    sides = list(enum.Enum("Side", "left right"))
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], 1)
    fit = sl.sample(m(ROWS | {"g": pd.Categorical.from_codes(ROWS["g"], sides)}), **QUICK)
    expected = stats.multivariate_normal(cov=1 + np.eye(2)).logpdf(ROWS["y"][:2])
    assert sl.cv(fit, progress=False).pointwise[sides[0]] == pytest.approx(expected)


def schools(rooms):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.school))
        m.b = ~sl.std_normal(n=sl.levels(m.room))
        m.y = ~sl.normal(m.a[m.school] + m.b[m.room], 1)
    return m(school=np.arange(len(rooms)) // 2, room=rooms, y=np.full(len(rooms), 3.0))


@pytest.mark.parametrize("school", [0, 1, 9])
def test_a_held_out_school_has_new_rooms_whatever_the_labels(school):
    model, held_out = schools([0, 1, 2, 3]), {"school": [school], "room": [0], "y": [3.0]}
    score = sl.cv(sl.sample(model, **QUICK, draws=100), held_out, by="school")
    assert score.elpd == pytest.approx(stats.norm(0, 3**0.5).logpdf(3))
    assert score.redrawn == ["a", "b"]
    assert "b_held_out" in sl.activity(sl.cv(model, held_out, by="school"))


def test_a_crossed_factor_is_kept_where_a_fold_makes_it_look_nested():
    rooms, school = np.array([0, 1, 2, 3, 0, 2]), np.arange(6) // 2
    score = sl.cv(sl.sample(schools(rooms), **QUICK), by="school", exact=True, progress=False)
    covariance = np.eye(6) + (rooms[:, None] == rooms) + (school[:, None] == school)
    whole, rest = (
        stats.multivariate_normal(cov=covariance[:n, :n]).logpdf([3] * n) for n in (6, 4)
    )
    assert score.pointwise[2] == pytest.approx(whole - rest, abs=0.1)
