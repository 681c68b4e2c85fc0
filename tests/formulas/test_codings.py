"""The label-aware functions that formulas are written with."""

import numpy as np
import pytest
from scipy import stats

import slicpy as sl


def coded_model(baseline):
    with sl.Model() as m:
        m.b = ~sl.flat(n=sl.contrasts(m.arm, baseline))
        m.y = ~sl.normal(m.b[m.arm], 1)
    return m({"arm": ["c", "a", "b", "a"], "y": np.zeros(4)})


@pytest.mark.parametrize(
    ("baseline", "b", "means"),
    [(None, {"b": 1, "c": 2}, [2, 0, 1, 0]), ("b", {"a": 1, "c": 2}, [2, 1, 0, 1])],
)
def test_the_baseline_of_contrasts_is_zero(baseline, b, means):
    assert sl.logp(coded_model(baseline), b=b) == pytest.approx(stats.norm.logpdf(means).sum())


def test_an_unknown_baseline_is_refused():
    with pytest.raises(sl.ModelError, match="baseline 'z' is not among the levels of 'arm'"):
        coded_model("z")


def test_interactions_keep_combinations_apart():
    with sl.Model() as m:
        cell = sl.interaction(m.a, m.b, m.c)
        m.u = ~sl.std_normal(n=sl.levels(cell))
    table = {"a": ["x:y", "x", "x", "x"], "b": ["z", "y:z", "z", "z"], "c": [1.0, 1.0, 10.0, 2.0]}
    fit = sl.sample(m(**table), draws=2)
    assert fit.labels("u") == ([r"x:y\:z:1", "x:z:2", "x:z:10", r"x\:y:z:1"],)


def test_labels_keep_their_order():
    with sl.Model() as m:
        m.u = ~sl.normal(0, 1, n=sl.labels(["z", "a"]))
        m.picked = m.u.at("a")
    fit = sl.sample(m, draws=2)
    assert fit.labels("u") == (["z", "a"],)
    np.testing.assert_array_equal(fit["picked"], fit["u"][..., 1])


def test_a_column_that_is_no_identifier_binds_under_one():
    with sl.Model() as m:
        m.Petal_Width = ~sl.normal(m.X2nd, 1)
    model = m({"Petal.Width": [1.0], "2nd": [1.0]})
    assert sl.logp(model) == pytest.approx(stats.norm.logpdf(0))
    with pytest.raises(sl.ModelError, match="several columns"):
        m({"Petal.Width": [1.0], "Petal Width": [1.0], "2nd": [1.0]})
