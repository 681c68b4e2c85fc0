"""Labelled axes: nothing is matched to them by position."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import slicpy as sl

TABLE = {
    "room": ["c", "a", "b", "a"],
    "school": [20, 10, 20, 10],
    "size": [30.0, 10.0, 20.0, 10.0],
    "x": [1.0, 2.0, 3.0, 4.0],
}


def value_of(write):
    """The value of an expression, where `a` is 1, 2, 3 for rooms a, b, c."""
    with sl.Model() as m:
        m.a = ~sl.flat(n=sl.levels(m.room))
        m.result = write(m)
    fit = sl.sample(m(TABLE, a=pd.Series({"c": 3.0, "a": 1.0, "b": 2.0})), draws=1, chains=1)
    return fit["result"][0, 0].tolist(), fit.labels("result")


ROOMS = (["a", "b", "c"],)


@pytest.mark.parametrize(
    ("write", "expected", "labels"),
    [
        (lambda m: m.a[m.room], [3, 1, 2, 1], (None,)),
        (lambda m: (2 * np.square(m.a))[m.room], [18, 2, 8, 2], (None,)),
        (lambda m: m.a * sl.per_level(m.size, m.room), [10, 40, 90], ROOMS),
        (lambda m: m.a.at("b"), 2, ()),
        (lambda m: m.a[["c", "a"]], [3, 1], (None,)),
        (lambda m: m.a[1:], [2, 3], (None,)),
        (lambda m: m.a[0:] + np.arange(3), [1, 3, 5], (None,)),
        (lambda m: m.a[:, None], [[1], [2], [3]], (*ROOMS, None)),
        (lambda m: sl.segment_sum(m.x, m.room, sl.levels(m.room)), [6, 3, 1], ROOMS),
        (lambda m: sl.segment_sum(m.x, m.school).at(20), 4, ()),
        (lambda m: sl.segment_sum(m.x, m.school)[sl.per_level(m.school, m.room)], [6, 4, 4], ROOMS),
        (lambda m: m.x * (m.room == "a"), [0, 2, 0, 4], (None,)),
        (lambda m: m.x[np.isin(m.room, ["b", "c"])], [1, 3], (None,)),
        (lambda m: m.a[m.room[m.x > 2]], [2, 1], (None,)),
        (lambda m: sl.zeros(m.a.shape[0]), [0, 0, 0], ROOMS),
    ],
)
def test_values_and_their_labels(write, expected, labels):
    assert value_of(write) == (expected, labels)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda m: m.a[0], r"\.at\(label\)"),
        (lambda m: m.a + np.arange(3), "never matched by position"),
        (lambda m: m.a + [1, 2, 3], "never matched by position"),
        (lambda m: np.ones((2, 3)) @ m.a, "never matched by position"),
        (lambda m: m.a + sl.zeros(sl.levels(m.size)), "levels of 'size'"),
        (lambda m: m.a[m.school], "'school' is 20 in row 0"),
        (lambda m: m.a.at("d"), "'d'"),
        (lambda m: sl.per_level(m.x, m.room), "'x' varies within level 'a'"),
        (lambda m: m.x * m.room, "'room' holds labels"),
        (lambda m: m.x[m.room], "sl.levels"),
        (lambda m: m.school == "20", "never equal"),
    ],
)
def test_misuse_is_an_error(write, message):
    with pytest.raises(sl.ModelError, match=message):
        value_of(write)


def test_rows_are_not_paired_with_levels_even_if_there_are_as_many():
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.y = ~sl.normal(m.a, 1)
    with pytest.raises(sl.ModelError, match="levels of 'g'"):
        m(pd.DataFrame({"g": ["b", "a"], "y": [1.0, 2.0]}, index=[7, 8]))
    with pytest.raises(sl.ModelError, match=r"a\[m.g\]"):
        m(g=["b", "a"], y=[1.0, 2.0])
    by_label = m(g=["b", "a"], y={"b": 1.0, "a": 2.0})
    assert sl.logp(by_label, a=[2, 1]) == pytest.approx(stats.norm.logpdf([2, 1, 0, 0]).sum())


def test_an_ordinal_outcome_keeps_its_empty_category():
    with sl.Model() as m:
        m.y = ~sl.ordered_logistic(0, [-1, 0, 1])
    y = pd.Categorical(["a", "b", "d"], list("abcd"), ordered=True)
    assert sl.logp(m(y=y)) == pytest.approx(-4.0916, abs=1e-4)
    with pytest.raises(sl.ModelError, match="pd.Categorical"):
        m(y=["low", "mid", "high", "top"])


def test_a_categorical_outcome_meets_its_probabilities_by_label():
    with sl.Model() as m:
        m.p = ~sl.dirichlet(sl.ones(sl.levels(m.y)))
        m.y = ~sl.categorical(m.p)
    expected = np.log([2, 0.5, 0.2, 0.5, 0.3]).sum()
    for y in (["z", "a", "z", "k"], [9, 1, 9, 4]):
        assert sl.logp(m(y=y), p=[0.2, 0.3, 0.5]) == pytest.approx(expected)
