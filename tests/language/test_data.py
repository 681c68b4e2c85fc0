"""Binding data: every table library gives the same model, and bad data are named."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import slicpy as sl

with sl.Model() as grouped:
    grouped.a = ~sl.std_normal(n=sl.levels(grouped.g))
    grouped.y = ~sl.normal(grouped.a[grouped.g] + grouped.x, 1)

with sl.Model() as plain:
    plain.mu = ~sl.std_normal()
    plain.height = ~sl.normal(plain.mu, 1)

TABLE = {"g": ["west", "north", "west"], "x": [1, 0, 2], "y": [1.5, 2, 0], "note": [None, "a", "b"]}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_every_kind_of_table_binds_alike(make):
    expected = stats.norm.logpdf([3, 5]).sum() + stats.norm.logpdf([1.5, 2, 0], [6, 3, 7]).sum()
    assert sl.logp(grouped(make(TABLE)), a=[3, 5]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ([11, 2, 10], [2, 10, 11]),
        ([101, 205, 205], [101, 205]),
        ([1.5, 0.5, 1.5], [0.5, 1.5]),
        ([True, False, True], [False, True]),
        (pd.Categorical(["b", "z", "b"], ["z", "empty", "b"]), ["z", "empty", "b"]),
        (pl.Series(["b", "z", "b"], dtype=pl.Enum(["z", "empty", "b"])), ["z", "empty", "b"]),
        (pl.Series(["z", "b", "z"], dtype=pl.Categorical), ["b", "z"]),
        (pd.Series(["007", "7", "007"], dtype="string"), ["007", "7"]),
        (pd.Series([3, 1, 3], dtype="Int64"), [1, 3]),
    ],
)
def test_levels_are_sorted_unless_a_categorical_orders_them(column, labels):
    fit = sl.sample(grouped(g=column, x=0), draws=2, seed=1)
    assert fit.labels("a") == (labels,)
    assert fit["y"].shape == (4, 2, 3)


def test_data_are_copied_and_widened():
    with sl.Model() as m:
        m.y = ~sl.normal(m.small * m.small + m.flag + m.flag, 1)
    small = np.array([200], np.uint8)
    model = m(small=small, flag=[True], y=[40002.0])
    small[0] = 0
    assert sl.logp(model) == pytest.approx(stats.norm.logpdf(0))


def test_a_column_is_never_broadcast_against_a_vector():
    with sl.Model() as m:
        m.y = ~sl.normal(m.mean, 1)
    assert sl.logp(m(y=[1, 2, 4], mean=[1, 2, 4])) == pytest.approx(-2.7568, abs=1e-4)
    with pytest.raises(sl.ModelError, match=r"\(3, 1\).*\(3,\)"):
        m(y=[[1], [2], [4]], mean=[1, 2, 4])
    with pytest.raises(sl.ModelError, match=r"\(3,\).*\(3, 1\)"):
        m(y=[1, 2, 4], mean=[[1], [2], [4]])


@pytest.mark.parametrize(("index", "row"), [([1, 2, 3], 2), ([0, -1, 2], 1), ([0, 1.5, 2], 1)])
def test_bad_positions_name_their_row(index, row):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=3)
        m.y = ~sl.normal(m.a[m.g], 1)
    with pytest.raises(sl.ModelError, match=f"'g'.* row {row}.*sl.levels"):
        m(g=index)


@pytest.mark.parametrize(
    "values",
    [
        [1, np.nan, 2],
        [1, None, 2],
        pd.Series([1, None, 2], dtype="Int64"),
        pd.Series([1, pd.NA, 2], dtype="Float64"),
        pl.Series([1, None, 2]),
        pa.array([1, None, 2]),
        ["a", None, "b"],
        pd.Categorical(["a", None, "b"]),
        pd.Series([1, "n/a", 2]),
    ],
)
def test_a_gap_names_its_row(values):
    with pytest.raises(sl.ModelError, match="'height' .*row 1"):
        plain(height=values)


@pytest.mark.parametrize(
    ("law", "value"),
    [
        (lambda: sl.poisson(2), [2.0, 2.6]),
        (lambda: sl.poisson(2), [2, -3]),
        (lambda: sl.binomial(5, 0.5), [1, 7]),
        (lambda: sl.std_normal(lower=0), [1, -1]),
        (lambda: sl.std_normal(), [1, np.inf]),
    ],
)
def test_values_outside_the_support_name_their_row(law, value):
    with sl.Model() as m:
        m.y = ~law()
    with pytest.raises(sl.ModelError, match="'y'.*row 1"):
        m(y=value)
    assert np.isfinite(sl.logp(m(y=value[:1])))


def test_bad_arguments_in_data_are_named():
    with sl.Model() as m:
        m.y = ~sl.normal(0, m.se)
    with pytest.raises(sl.ModelError, match="sigma .*'se'.* is -1.* row 1"):
        m(se=[1, -1])


def test_an_infinite_predictor_is_named_before_sampling():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.y = ~sl.normal(m.b * np.log(m.dose), 1)
    with pytest.raises(sl.ModelError, match="'y'.*row 1"):
        sl.sample(m(dose=[1, 0], y=[1, 2]), seed=1)


def test_misspelt_names_offer_the_nearest():
    with pytest.raises(sl.ModelError, match="Did you mean 'height'"):
        plain(hieght=[1.0])
    with pytest.raises(sl.ModelError, match="'height'.*'hieght'"):
        sl.sample(plain({"hieght": [1.0]}))
    with pytest.raises(sl.ModelError, match="Did you mean 'mu'"):
        sl.sample(plain(height=[1.0]), init={"muu": 0})
    with pytest.raises(sl.ModelError, match="'x'.*column 'X'"):
        sl.sample(grouped({"g": [1], "X": [1], "y": [1]}))


def test_an_outcome_without_a_column_is_only_a_warning_beside_other_data():
    with sl.revise(plain) as m:
        m.future = ~sl.normal(m.mu, 1)
    with pytest.warns(UserWarning, match="'future'"):
        assert sl.sample(m({"height": [1.0]}), seed=1)["future"].shape == (4, 1000)


def test_a_column_never_pins_but_a_keyword_does():
    table = {"height": [1.0, 2.0], "mu": [0.0, 0.0]}
    with pytest.raises(sl.ModelError, match="column 'mu'.*keyword"):
        plain(table)
    assert sl.logp(plain(table, mu=1.0)) == pytest.approx(stats.norm.logpdf([1, 0, 1]).sum())


def test_a_mediator_is_bound_from_the_table():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=2)
        m.mediator = ~sl.normal(m.b[0] * m.x, 1)
        m.y = ~sl.normal(m.b[1] * m.mediator, 1)
    found = sl.activity(m({"x": [1, 2], "mediator": [0.5, 1], "y": [0, 1]}))
    assert found["mediator"] == "data"
    assert found["mediator_likelihood"] == "generated quantity"


def test_new_rows_never_meet_old_ones():
    rebound = grouped(TABLE)({"g": ["a", "b", "c"], "x": [0, 0, 0]})
    assert sl.activity(rebound)["y"] == "generated quantity"


def test_pandas_indexes_must_agree():
    x = pd.Series([1.0, 2, 3])
    with pytest.raises(sl.ModelError, match="indexes of 'x' and 'y' disagree"):
        grouped(g=[1, 1, 2], x=x, y=x[::-1])


def test_declared_types_are_checked():
    with sl.Model() as m:
        m.X = sl.input(shape=(None, 2))
        m.k = sl.input(shape=m.X.shape[0], dtype=int)
        m.total = sl.typed(m.X.sum(axis=1), shape=(3,))
    m(X=np.ones((3, 2)), k=[1.0, 2, 3])
    for values, message in [
        ({"X": np.ones((3, 3))}, "'X'.*declared"),
        ({"X": np.ones((3, 2)), "k": [1, 2.5, 3]}, "'k'.*row 1"),
        ({"X": np.ones((4, 2))}, "'total'.*declared"),
    ]:
        with pytest.raises(sl.ModelError, match=message):
            m(**values)
