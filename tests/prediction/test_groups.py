import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prediction.fits import fixed_fit, moments

import slicpy as sl


def grouped(size=lambda m: sl.levels(m.g)):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=size(m))
        m.mean = m.a[m.g]
        m.y = ~sl.normal(m.mean, 1)
    return m


@pytest.mark.parametrize("categories", [None, ["west", "north", "east"]])
def test_labels_are_matched_by_name_in_any_order(categories):
    fit = fixed_fit(grouped()(g=["west", "north", "south"], y=np.zeros(3)), a=[-1, 0, 5])
    new = ["west", "north"]
    new = pd.Categorical(new, categories) if categories else new
    prediction = sl.predict(fit, {"g": new})
    assert_array_equal(prediction["mean"][0, 0], [5, -1])
    assert prediction.labels("a") == (["north", "south", "west"],)


@pytest.mark.parametrize("new", [[11, 2], [11.0, 2.0], pd.Categorical([11, 2])])
def test_numbers_sort_as_numbers(new):
    fit = fixed_fit(grouped()(g=[10, 11, 2], y=np.zeros(3)), a=[-1, 0, 5])
    assert_array_equal(sl.predict(fit, {"g": new})["mean"][0, 0], [5, -1])


def test_dates_match_in_any_unit():
    days = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    fit = fixed_fit(grouped()(g=days, y=np.zeros(2)), a=[3, 4])
    assert sl.predict(fit, {"g": days[1:].astype("M8[s]")})["mean"][0, 0] == [4]


@pytest.mark.parametrize(("old", "new"), [([308, 309], ["308"]), (["308", "309"], [308])])
def test_labels_of_another_type_are_refused(old, new):
    fit = fixed_fit(grouped()(g=old, y=np.zeros(2)))
    with pytest.raises(sl.ModelError, match="'g'.*Convert the column"):
        sl.predict(fit, {"g": new})


def test_each_unseen_label_has_its_own_draw():
    fit = fixed_fit(grouped()(g=["old"], y=[0.0]), a=[7])
    prediction = sl.predict(fit, {"g": ["new1", "new1", "new2", "old"]}, seed=1)
    mean = prediction["mean"][0]
    assert_array_equal(mean[:, 0], mean[:, 1])
    assert abs(np.corrcoef(mean[:, 0], mean[:, 2])[0, 1]) < 0.06
    assert_allclose(mean.std(axis=0), [1, 1, 1, 0], atol=0.05)
    assert (mean[:, 3] == 7).all()
    assert prediction.labels("a") == (["old", "new1", "new2"],)
    assert_array_equal(prediction["a"][0, :, 1], mean[:, 0])


def test_of_crossed_factors_only_the_unseen_one_is_drawn():
    with sl.Model() as effect:
        effect.scale = ~sl.std_lognormal()
        effect.z = ~sl.std_normal(n=sl.levels(effect.group))
        effect.value = effect.scale * effect.z
    with sl.Model() as m:
        m.a = ~effect(group=m.subject)
        m.b = ~effect(group=m.item)
        m.both = ~sl.normal(0, 4, n=(sl.levels(m.subject), sl.levels(m.item)))
        m.y = ~sl.normal(m.a[m.subject] + m.b[m.item] + m.both[m.subject, m.item], 1e-9)
    model = m(subject=[1, 2], item=["p", "q"], y=[0.0, 0.0])
    fit = fixed_fit(model, a_scale=3, b_scale=2, a_z=[1, 2], b_z=[10, 20], both=[[0, 1], [2, 3]])
    new = {"subject": [9, 2, 1, 9], "item": ["q", "p", "r", "r"]}
    mean, sd = moments(sl.predict(fit, new, seed=1)["y"])
    assert_allclose(mean, [40, 28, 3, 0], atol=0.3)
    assert_allclose(sd, np.sqrt([25, 0, 20, 29]), rtol=0.05, atol=1e-6)


def nested():
    with sl.Model() as m:
        funding = sl.per_level(m.funding, m.school)
        m.a = ~sl.normal(funding - funding.mean(), 3)
        m.b = ~sl.normal(m.a[sl.per_level(m.school, m.room)], 4)
        m.y = ~sl.normal(m.b[m.room], 1e-9)
    table = {"school": list("AAB"), "room": [1, 2, 3], "funding": [1, 1, 3], "y": np.zeros(3)}
    return fixed_fit(m(table), a=[100, 200], b=[1, 2, 3])


def test_nested_groups_are_drawn_from_their_own_parent():
    new = {"school": list("BBCC"), "room": [3, 4, 5, 6], "funding": [3, 3, 12, 12]}
    y = sl.predict(nested(), new, seed=1)["y"]
    assert_allclose(moments(y), [[3, 200, 10, 10], [0, 4, 5, 5]], atol=0.25)
    assert_allclose(np.cov(y[0].T)[2, 3], 9, atol=1.2)


def test_known_groups_need_no_group_columns():
    assert_allclose(sl.predict(nested(), {"room": [2]})["y"], 2, atol=1e-6)
    with pytest.raises(sl.ModelError, match="no such column"):
        sl.predict(nested(), {"room": [9]})


def test_a_known_group_cannot_change_its_parent():
    new = {"school": ["B", "B"], "room": [1, 7], "funding": [3, 3]}
    with pytest.raises(sl.ModelError, match="'school' has another value in row 0"):
        sl.predict(nested(), new)


def test_multivariate_effects_keep_their_correlation():
    covariance = np.array([[1, 1.6], [1.6, 4]])
    with sl.Model() as m:
        m.r = ~sl.multi_normal(np.array([1.0, -1.0]), covariance, n=sl.levels(m.g))
        m.y = ~sl.normal(m.r[m.g, 0] + m.r[m.g][:, 1] * m.x, 1)
    fit = fixed_fit(m(g=list("ab"), x=[0, 1], y=[0, 0]))
    r = sl.predict(fit, {"g": ["c"], "x": [1]}, seed=1)["r"][0]
    assert (r[:, :2] == 1).all()
    assert_allclose(np.cov(r[:, 2].T), covariance, rtol=0.1)


def test_an_empty_category_uses_its_posterior():
    g = pd.Categorical(["a"], ["b", "a"])
    fit = fixed_fit(grouped()(g=g, y=[0.0]), a=[3, 4])
    assert_array_equal(sl.predict(fit, {"g": ["a", "b"]})["mean"][0, 0], [4, 3])


@pytest.mark.parametrize("size", [lambda m: m.g.max() + 1, lambda m: m.count])
def test_effects_by_position_grow_if_the_data_size_them(size):
    model = grouped(size)({"g": [0, 1, 1], "y": np.zeros(3), "count": 2})
    mean = sl.predict(fixed_fit(model, a=[5, 6]), {"g": [3, 0]}, seed=1)["mean"]
    assert_allclose(moments(mean), [[0, 5], [1, 0]], atol=0.06)
    assert_array_equal(sl.predict(fixed_fit(model, a=[5, 6]), {"g": [0]})["a"][0, 0], [5, 6])
    for bad in (-1, 0.5, 10**12):
        with pytest.raises(sl.ModelError, match="in row 1"):
            sl.predict(fixed_fit(model), {"g": [0, bad]})


def test_effects_of_a_written_size_do_not_grow():
    fit = fixed_fit(grouped(lambda m: 2)(g=[0, 1, 1], y=np.zeros(3)))
    with pytest.raises(sl.ModelError, match="is 2 in row 1"):
        sl.predict(fit, {"g": [0, 2]})


@pytest.mark.parametrize("form", ["joint", "factor of it", "centred", "penalty", "ordered"])
def test_a_new_group_that_is_tied_to_fitted_ones_is_refused(form):
    with sl.Model() as m:
        n = sl.levels(m.g)
        covariance = 0.8 + 0.2 * sl.eye(n)
        if form == "joint":
            m.a = ~sl.multi_normal(sl.zeros(n), covariance)
        elif form in ("penalty", "ordered"):
            m.a = ~sl.std_normal(n=n, ordered=form == "ordered")
            m.tie = ~sl.factor(-(m.a.sum() ** 2) if form == "penalty" else 0)
        else:
            m.z = ~sl.std_normal(n=n)
            m.a = m.z - m.z.mean() if form == "centred" else np.linalg.cholesky(covariance) @ m.z
        m.y = ~sl.normal(m.a[m.g], 1e-9)
    fit = fixed_fit(m(g=["A", "C"], y=[2.0, 0.0]), 10)
    assert_allclose(sl.predict(fit, {"g": ["C"]})["y"][..., 0], fit["a"][..., 1], atol=1e-6)
    with pytest.raises(sl.ModelError, match="'a'"):
        sl.predict(fit, {"g": ["B"]})


def test_a_correlated_group_that_was_listed_is_conditioned():
    with sl.Model() as m:
        n = sl.levels(m.g)
        m.a = ~sl.multi_normal(sl.zeros(n), 0.8 + 0.2 * sl.eye(n))
        m.y = ~sl.normal(m.a[m.g], 0.01)
    model = m(g=pd.Categorical(["A"], ["A", "B"]), y=[2.0])
    fit = sl.sample(model, seed=1, progress=False)
    assert_allclose(moments(sl.predict(fit, {"g": ["B"]}, seed=1)["y"]), [[1.6], [0.6]], atol=0.05)


def test_pins_and_interventions_on_labelled_axes():
    model, new = grouped()(g=["a", "b"], y=[0, 0]), {"g": ["b", "c"]}
    pinned = sl.predict(fixed_fit(model(a={"b": 3, "a": 2})), new, seed=1)
    assert_allclose(moments(pinned["mean"]), [[3, 0], [0, 1]], atol=0.06)
    assert (sl.predict(fixed_fit(sl.do(model, a=4)), new)["mean"] == 4).all()
    with pytest.raises(sl.ModelError, match="none for the new group 'c'"):
        sl.predict(fixed_fit(sl.do(model, a=[2, 3])), new)
    chosen = sl.predict(fixed_fit(model), new, a={"c": 9, "a": 7, "b": 8})
    assert_array_equal(chosen["mean"][0, 0], [8, 9])


def test_a_flat_prior_has_no_population():
    fit = fixed_fit(grouped()(g=["a"], y=[0], a=~sl.flat(n=sl.levels(["a"]))))
    with pytest.raises(sl.ModelError, match="'a'.*improper"):
        sl.predict(fit, {"g": ["b"]})


def test_one_axis_indexed_by_two_columns():
    with sl.Model() as m:
        m.skill = ~sl.std_normal(n=sl.levels(np.concatenate([m.home, m.away])))
        m.margin = ~sl.normal(m.skill[m.home] - m.skill[m.away], 1e-9)
    fit = fixed_fit(m(home=[1, 2], away=[2, 3], margin=[0, 0]), skill=[1, 2, 4])
    margin = sl.predict(fit, {"home": [3, 8, 9], "away": [1, 9, 8]}, seed=1)["margin"][0]
    assert_allclose(margin[:, 0], 3, atol=1e-6)
    assert_allclose(margin[:, 1], -margin[:, 2], atol=1e-6)
    assert_allclose(margin[:, 1].std(), 2**0.5, rtol=0.05)


def test_group_means_stay_as_fitted():
    with sl.Model() as m:
        means = sl.segment_sum(m.x, m.g) / sl.segment_sum(np.ones_like(m.x), m.g)
        m.within = m.x - means[m.g]
        m.y = ~sl.normal(m.within, 1)
    fit = fixed_fit(m(g=list("aab"), x=[1, 3, 5], y=np.zeros(3)))
    assert_array_equal(sl.predict(fit, {"g": ["a"], "x": [10]})["within"][0, 0], [8])
    with pytest.raises(sl.ModelError, match="segment_sum"):
        sl.predict(fit, {"g": ["c"], "x": [10]})


def test_effects_of_a_variational_fit_are_those_that_it_reports():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(300), 4)
    with sl.Model() as m:
        m.sd = ~sl.std_lognormal()
        m.a = ~sl.normal(0, m.sd, n=sl.levels(m.g))
        m.mean = m.a[m.g]
        m.y = ~sl.normal(m.mean, 1)
    model = m(g=g, y=rng.normal(rng.normal(0, 2, 300)[g]))
    fit = sl.sample(model, sl.SVI(), seed=1, progress=False)
    mean = sl.predict(fit, {"g": [5, 999] * 100}, seed=1)["mean"]
    assert_array_equal(mean[..., 0], fit["a"][..., 5])
    assert_allclose((mean[..., 1] / fit["sd"]).std(), 1, atol=0.05)
