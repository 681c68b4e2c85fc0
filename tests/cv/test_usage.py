import _thread
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prediction.fits import fixed_fit

import slicpy as sl
from slicpy.native import jit

QUIET = {"seed": 1, "progress": False}


def table(clusters=12):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(clusters), 4)
    y = rng.normal(rng.normal(0, 2, clusters)[g])
    return pd.DataFrame({"g": [f"s{k:03}" for k in g], "item": np.arange(len(g)) % 4, "y": y})


def hierarchical():
    with sl.Model() as m:
        m.mu = ~sl.normal(0, 3)
        m.tau = ~sl.std_lognormal()
        m.a = ~sl.normal(m.mu, m.tau, n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], 1)
    return m


@pytest.fixture(scope="module")
def fit():
    return sl.sample(hierarchical()(table()), **QUIET)


def test_a_pooled_model_is_compared_on_the_same_clusters(fit):
    model = hierarchical()
    shuffled = table().sample(frac=1, random_state=0)
    pooled = sl.sample(model(y=~sl.normal(model.mu, model.tau))(shuffled), **QUIET)
    scores = {"pooled": sl.cv(pooled, by="g", **QUIET), "varying": sl.cv(fit, **QUIET)}
    ranking = sl.compare(scores)
    differences = scores["pooled"].pointwise - scores["varying"].pointwise
    assert list(ranking.index) == ["varying", "pooled"]
    assert_allclose(ranking.elpd_diff, [0, differences.sum()])
    assert_allclose(ranking.se_diff, [0, differences.std() * 12**0.5])
    with pytest.raises(sl.ModelError, match="by="):
        sl.cv(pooled)
    with pytest.raises(sl.ModelError, match="different clusters"):
        sl.compare({"a": scores["pooled"], "b": sl.cv(pooled, by="item", **QUIET)})
    with pytest.raises(sl.ModelError, match="different data"):
        sl.compare({"a": scores["pooled"], "b": sl.cv(fit, table().assign(y=0.5))})
    with pytest.raises(TypeError, match="Score it first"):
        sl.compare({"a": fit})


def test_a_transformed_outcome_is_scored_on_its_own_scale():
    with sl.Model() as logged:
        logged.log_y = np.log(logged.y)
        logged.log_y = ~sl.std_normal()
    with sl.Model() as direct:
        direct.y = ~sl.std_lognormal()
    data = {"g": [0, 1], "y": [2, 4]}
    scores = {k: sl.cv(sl.sample(m(data)), by="g") for k, m in {"a": logged, "b": direct}.items()}
    assert_allclose(sl.compare(scores).elpd, -5.1185, atol=1e-4)
    outside = sl.sample(direct(y=~sl.std_normal())(data | {"y": np.log([2, 4])}))
    with pytest.raises(sl.ModelError, match="different data"):
        sl.compare(scores | {"c": sl.cv(outside, by="g")})
    with pytest.raises(sl.ModelError, match="different units"):
        sl.compare(scores | {"c": sl.cv(sl.sample(direct(y=~sl.poisson(3))(data)), by="g")})


def test_folds_are_repeatable_and_compile_nothing_new(fit, monkeypatch):
    first = sl.cv(fit, folds=3, **QUIET)
    assert first.refitted == list(first.pointwise.index) and first.pareto_k.isna().all()
    codes, compiled = set(), jit.compiled
    monkeypatch.setattr(jit, "compiled", lambda *a: codes.add(a[0]) or compiled(*a))
    with ThreadPoolExecutor(1) as executor:
        again = sl.cv(fit, folds=3, executor=executor, **QUIET)
    assert_array_equal(first.pointwise, again.pointwise)
    known = set(codes)
    changed = sl.sample(hierarchical()(table().eval("y = 2 * y + item")), **QUIET)
    other = sl.cv(changed, folds=3, seed=2, progress=False)
    assert known and codes == known and other.elpd != first.elpd


def test_ctrl_c_keeps_the_finished_folds():
    fit = sl.sample(hierarchical()(table(300)), **QUIET)
    threads, timer = threading.active_count(), threading.Timer(2, _thread.interrupt_main)
    timer.start()
    began = time.monotonic()
    with pytest.warns(UserWarning, match="incomplete"):
        score = sl.cv(fit, exact=True, **QUIET)
    assert time.monotonic() - began < 15
    timer.join()
    assert not score.complete and threading.active_count() == threads
    assert list(score.pointwise.dropna().index) == score.refitted
    with pytest.raises(sl.ModelError, match="interrupted"):
        sl.compare({"a": score})


def test_the_rewritten_model_is_an_ordinary_one():
    model = hierarchical()(table())
    rewritten = sl.cv(model, table(2))
    activity = sl.activity(rewritten)
    assert activity["a"] == "parameter"
    assert activity["a_held_out"] == activity["y_held_out_likelihood"] == "generated quantity"
    assert "a_held_out" in sl.to_stan(rewritten).code and "a_held_out" in str(sl.explain(rewritten))
    assert str(sl.parse(str(rewritten))) == str(rewritten)
    assert sl.sample(rewritten, **QUIET).labels("a_held_out") == (["s000", "s001"],)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("correlated", "'a'.*ties its elements"),
        ("centred", "'mean'.*ties the groups"),
        ("running", "'mean'.*mixes rows"),
        ("lagged", "'mean'.*mixes rows"),
        ("penalty", "'extra'.*joins several"),
        ("summed", "'extra'.*joins several"),
        ("flat", "'a'.*improper"),
    ],
)
def test_clusters_that_cannot_be_separated_name_the_statement(kind, message):
    with sl.Model() as m:
        n = sl.levels(m.g)
        laws = {"correlated": sl.multi_normal(0, 0.8 + 0.2 * sl.eye(n)), "flat": sl.flat(n=n)}
        m.a = ~laws.get(kind, sl.std_normal(n=n))
        own = m.a[m.g]
        means = {
            "centred": own - m.a.mean(),
            "running": own.cumsum(),
            "lagged": own + np.roll(m.y, 1),
        }
        m.mean = means.get(kind, own)
        m.extra = ~sl.factor({"penalty": -(m.a**4), "summed": -(own**2).sum()}.get(kind, 0))
        m.y = ~sl.normal(m.mean, 1)
    fit = fixed_fit(m(table(3)), 200)
    for arguments in ([fit], [fit, table(1)], [fit.model, table(1)]):
        with pytest.raises(sl.ModelError, match=message):
            sl.cv(*arguments)


def test_bad_requests_are_explained(fit):
    with sl.revise(hierarchical()) as crossed:
        crossed.b = ~sl.std_normal(n=sl.levels(crossed.item))
        crossed.y = ~sl.normal(crossed.a[crossed.g] + crossed.b[crossed.item], 1)
    for call, message in [
        (lambda: sl.cv(fixed_fit(crossed(table()))), "grouped by 'g', 'item'"),
        (lambda: sl.cv(fit, by="itme"), "Did you mean 'item'"),
        (lambda: sl.cv(fit, "g"), "by='g'"),
        (lambda: sl.cv(fit, folds=13), "from 2 to the 12"),
        (lambda: sl.cv(fit, table(), exact=True), "no held-out table"),
        (lambda: sl.cv(fit, table().drop(columns="y")), "'y'.*no such column"),
        (lambda: sl.cv(fit, table().drop(columns="g")), "no column 'g'"),
        (lambda: sl.cv(fit, table()[:0]), "at least one row"),
        (lambda: sl.cv(fit.model), "needs a held-out table"),
        (lambda: sl.cv(sl.predict(fit)), "not predictions"),
        (lambda: sl.cv(fixed_fit(hierarchical()(table(1)))), "one cluster"),
    ]:
        with pytest.raises(sl.ModelError, match=message):
            call()


def test_single_rows_are_left_out_through_arviz(fit):
    import arviz_stats

    loo = arviz_stats.loo(fit.to_arviz(log_likelihood=True), pointwise=True)
    assert loo.elpd_i.shape == (48,) and loo.elpd > sl.cv(fit, **QUIET).elpd
