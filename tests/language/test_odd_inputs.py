"""Inputs that are rare but real, and coincidences of length that must not change a meaning."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import slicpy as sl

Y = np.array([1.0, 2.0, 3.0])

with sl.Model() as grouped:
    grouped.a = ~sl.normal(0, 1, n=sl.levels(grouped.g))
    grouped.y = ~sl.normal(grouped.a[grouped.g], 1)

with sl.Model() as regression:
    regression.beta = ~sl.normal(np.zeros(3), 1)
    regression.y = ~sl.normal(regression.X @ regression.beta, 1)


def value_of(function, **values):
    with sl.Model() as m:
        m.v = function(*(getattr(m, name) for name in values))
    return sl.sample(m(**values), draws=1, chains=1)["v"][0, 0]


def test_a_pin_with_as_many_elements_as_rows_stays_a_pin():
    pinned = regression(X=np.eye(3), y=Y, beta=100 * Y)
    assert "beta_likelihood" not in sl.activity(pinned)
    assert_allclose(sl.simulate(pinned, seed=1)["y"].mean((0, 1)), 100 * Y, atol=0.15)
    with pytest.raises(sl.ModelError, match="the table has a column 'beta'"):
        regression({"X": np.eye(3), "y": Y, "beta": Y})


def test_a_mediator_is_observed_by_keyword_unless_a_table_gave_the_data():
    with sl.Model() as m:
        m.w = ~sl.normal(m.x, 1)
        m.y = ~sl.normal(m.w, 1)
    assert "w_likelihood" in sl.activity(m(x=Y, w=Y, y=Y))
    assert "w_likelihood" in sl.activity(m({"x": Y, "w": Y, "y": Y}, w=2 * Y))
    assert "w_likelihood" not in sl.activity(m({"x": Y, "y": Y}, w=Y))


def test_a_submodels_keyword_pins_a_scale_and_observes_an_outcome():
    with sl.Model() as noise:
        noise.scale = ~sl.exponential(1)
        noise.y = ~sl.normal(0, noise.scale)
    with sl.Model() as m:
        m.first = ~noise(scale=m.known)
        m.second = ~noise(y=Y)
    model = m(known=100, first=Y)
    added = {name for name in sl.activity(model) if name.endswith("_likelihood")}
    assert added == {"first_likelihood", "second_likelihood"}
    assert sl.simulate(model, seed=1)["first"].std() == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize("start", [2**63 - 1, 2**70])
def test_huge_ids_stay_distinct(start):
    ids = [start + 1, start, start + 1]
    for column in (ids, pd.Series(ids), pl.Series(ids, dtype=pl.Int128)):
        assert sl.simulate(grouped(g=column, y=Y), 1).labels("a") == ([start, start + 1],)


def test_a_reversed_range_is_an_index_of_labels():
    effects = pd.Series(Y, index=range(1, 4))[::-1]
    found = sl.logp(grouped(g=[1, 2, 3], y=Y), a=effects)
    assert found == pytest.approx(norm.logpdf([*Y, 0, 0, 0]).sum())


def test_a_tables_row_numbers_are_not_labels():
    with sl.Model() as m:
        m.a = ~sl.normal(0, 1, n=sl.levels(m.g))
        m.y = ~sl.normal(m.a, 1)
    table = pd.DataFrame({"g": [2, 1, 0], "y": Y}).iloc[[1, 0, 2]]
    with pytest.raises(sl.ModelError, match="never matched by position"):
        m(table)
    found = sl.logp(m(table.set_index("g", drop=False)), a=Y[::-1])
    assert found == pytest.approx(norm.logpdf([*Y, 0, 0, 0]).sum())


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame, scipy.sparse.csr_array, lambda x: pa.table(list(x.T), list("abc"))]
    + [lambda x: pl.Series(x.tolist()), lambda x: pa.array(x.tolist())],
)
def test_matrices_of_other_libraries(convert):
    x = np.arange(9.0).reshape(3, 3)
    assert_array_equal(value_of(lambda x: x, x=convert(x)), x)


def test_other_tables_and_names():
    table = {"g": ["a", "b", "a"], "y": Y}
    expected = sl.logp(grouped(table), a=[0, 1])
    for other in (pa.record_batch(table), pd.DataFrame(table).to_records()):
        assert sl.logp(grouped(other), a=[0, 1]) == expected
    with sl.Model() as m:
        m.y = ~sl.normal(m.dose_μg, 1)
    assert sl.logp(m({"dose_\N{MICRO SIGN}g": Y, "y": Y})) == pytest.approx(3 * norm.logpdf(0))
    for value in ({1, 2}, iter(Y), len, [{}]):
        with pytest.raises(sl.ModelError, match="'g' .* Give"):
            grouped(g=value)


def test_products_of_whole_data_do_not_wrap_around():
    assert_allclose(value_of(lambda x: x**2 + x * x, x=[4_000_000_000, 1]), [3.2e19, 2])
    assert_allclose(value_of(lambda x: x**6, x=[2020]), [2020.0**6])
    assert value_of(lambda x: x * x, x=[3]).dtype == int


@pytest.mark.parametrize("day", [np.datetime64, pd.Timestamp, dt.date.fromisoformat])
def test_dates_are_ordered(day):
    dates = [dt.date(2020, 1, 3), dt.date(2020, 1, 1)]
    for column in (dates, pd.to_datetime(dates), pl.Series(dates)):
        assert_array_equal(value_of(lambda x: x >= day("2020-01-02"), x=column), [True, False])


def test_comparisons_of_labels():
    grade = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    assert_array_equal(value_of(lambda x: x >= "mid", x=grade), [False, True, True])
    with pytest.raises(sl.ModelError, match="have no order"):
        value_of(lambda x: x > "a", x=["a", "b"])
    with pytest.raises(sl.ModelError, match="can never equal"):
        value_of(lambda x: np.isin(x, [1]), x=["1", "2"])


def test_results_of_slices_follow_the_rows():
    with sl.Model() as m:
        m.y[m.y > 1] = ~sl.normal(100, 1)
        m.y[m.y <= 1] = ~sl.normal(0, 1)
    y, mean = np.array([2.0, 0.0, 3.0, 1.0]), np.array([100, 0, 100, 0])
    fit = sl.sample(m(y=y), seed=1)
    assert_allclose(fit["y_likelihood"][0, 0], norm.logpdf(y, mean))
    assert_allclose(fit["y_prediction"].mean((0, 1)), mean, atol=0.1)


def test_slices_of_a_computed_value_must_not_overlap():
    with sl.Model() as m:
        m.z = np.log(m.y)
        m.z[1:] = ~sl.std_normal()
        m.z[:2] = ~sl.std_normal()
    with pytest.raises(sl.ModelError, match=r"z\[1\] is observed twice"):
        m(y=Y)


def test_logp_of_generated_variables():
    with sl.Model() as m:
        m.k = ~sl.bernoulli(0.5)
        m.x = ~sl.normal(sl.array([0.0, 1.0])[m.k], 1)
    assert sl.logp(m, k=0.5) == sl.logp(m, k=5, x=0) == -np.inf
    with pytest.raises(sl.ModelError, match="Missing: k"):
        sl.logp(m, x=0)
    assert sl.simulate(m(x=3), 4000, seed=1)["x"].mean() == pytest.approx(0.5, abs=0.06)


def test_a_parameter_with_one_possible_value():
    with sl.Model() as m:
        m.p = ~sl.dirichlet(sl.ones(sl.levels(m.y)))
        m.y = ~sl.categorical(m.p)
    assert_array_equal(sl.sample(m(y=["a", "a"]), draws=2, chains=1)["p"], [[[1], [1]]])


def test_a_draw_may_read_a_named_tuple():
    with sl.Model() as m:
        m.a = ~sl.std_lognormal()
        m.parts = np.linalg.slogdet(m.a * np.eye(2))
        m.x = ~sl.normal(m.parts[1], 1e-9)
    fit = sl.sample(m, draws=3, seed=1)
    assert_allclose(fit["x"], 2 * np.log(fit["a"]), atol=1e-7)


def test_faults_are_named():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.y = ~sl.normal(m.b * np.log(m.x), 1)
    with pytest.raises(sl.ModelError, match="computed from 'x' is -inf in row 1"):
        sl.sample(m(x=[1, 0, 2], y=Y), progress=False)
    with pytest.raises(sl.ModelError, match="none can be masked"):
        sl.do(m(x=Y), y=np.ma.masked_equal(Y, 2))
    with pytest.raises(sl.ModelError, match="~ goes before a distribution"):
        m(y=~(2 * m.b))
    with pytest.raises(sl.ModelError, match=r"(?s)sl\.array.*means\[0\] ="), sl.Model() as filled:
        means = np.zeros(2)
        means[0] = filled.x


def test_times_are_the_same_labels_in_any_unit_or_library():
    zoned = pd.Series(pd.to_datetime(["2020-01-02", "2020-01-01"]).tz_localize("Asia/Tokyo"))
    spans = pd.to_timedelta([2, 1], "D")
    for fitted, new in [(zoned, pl.from_pandas(zoned)), (spans.as_unit("s"), spans.as_unit("ns"))]:
        fit = sl.sample(grouped(g=fitted, a=[-100, 100]), draws=1, chains=1)
        assert_allclose(sl.predict(fit, table={"g": new}, seed=1)["y"][0, 0], [100, -100], atol=5)


def test_summaries_leave_out_only_what_is_as_large_as_the_data():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=2)
        m.scaled = m.b * m.scales
        m.mean = m.b[0] * m.y[:-1]
        m.replica = ~sl.normal(m.mean, 1)
        m.y[1:] = ~sl.normal(m.y[:-1], 1)
    assert sl.sample(m(scales=[1, 2], y=np.ones(3000)), draws=1).names == ["b", "scaled"]


def test_a_log_density_can_go_to_another_process():
    density = pickle.loads(pickle.dumps(sl.log_density(grouped(g=[1], y=[2]))))
    assert density([1.0])[0] == pytest.approx(2 * norm.logpdf(1))


def test_a_factor_may_pair_a_mediator_with_the_rows():
    with sl.Model() as m:
        m.x = ~sl.std_normal(n=3)
        m.fit = ~sl.factor(-((m.x - m.y) ** 2))
    assert "x_likelihood" in sl.activity(m({"x": Y, "y": Y, "unused": iter(Y)}))


def test_the_keys_of_mappings_must_agree():
    with pytest.raises(sl.ModelError, match="keys .* of 'g' and 'y' disagree from row 0"):
        grouped(g={"first": "a", "second": "b"}, y={"second": 1, "first": 2})
    early = grouped(a={"b": 0, "a": 0}, y=pd.Series([0, 0]))  # Its labels are not known yet.
    assert sl.logp(early(g=["a", "b"])) == pytest.approx(4 * norm.logpdf(0))
