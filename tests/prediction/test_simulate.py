import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prediction.fits import moments

import slicpy as sl


def chain():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.x = ~sl.normal(m.mu, 1)
        m.y = ~sl.normal(m.x, 1)
    return m(y=[50.0, 60.0])


def test_observed_outcomes_are_drawn_afresh():
    prior = sl.simulate(chain(), 4000, seed=1)
    assert prior["y"].shape == (1, 4000, 2)
    assert_allclose(np.cov(prior["y"][0].T), [[3, 2], [2, 3]], atol=0.2)
    assert_allclose(moments(prior["y"] - prior["x"][..., None]), [[0, 0], [1, 1]], atol=0.05)
    assert_array_equal(prior["y"], sl.simulate(chain(), 4000, seed=1)["y"])


def test_a_pin_conditions_and_an_intervention_does_not():
    pinned, done = (sl.simulate(m, 4000, 1) for m in (chain()(x=2), sl.do(chain(), x=2)))
    assert_allclose(moments(pinned["mu"]), [1, 0.7071], atol=0.06)
    assert_allclose(moments(done["mu"]), [0, 1], atol=0.06)
    for prior in (pinned, done):
        assert_allclose(moments(prior["y"]), [[2, 2], [1, 1]], atol=0.06)


def test_priors_read_the_data_and_statistics_read_the_draws():
    with sl.Model() as m:
        m.mu = ~sl.normal(m.y.mean(), m.y.std())
        m.y = ~sl.normal(m.mu, 1)
        m.largest = m.y.max()
    prior = sl.simulate(m(y=[8, 12]), 4000, seed=1)
    assert_allclose(moments(prior["mu"]), [10, 2], atol=0.1)
    assert_array_equal(prior["largest"], prior["y"].max(axis=-1))


def test_a_prior_reads_the_data_of_a_labelled_outcome():
    with sl.Model() as m:
        m.mu = ~sl.normal(m.y.mean(), 1e-9)
        m.y = ~sl.normal(m.mu, 1e-9, n=sl.levels(m.g))
    assert_allclose(sl.simulate(m(g=["a", "b"], y=[1, 3]))["y"], 2)


def test_a_table_may_lack_the_outcome_or_have_gaps_in_it():
    with sl.Model() as m:
        m.w = ~sl.normal(m.x, 3)
        m.y = ~sl.normal(m.w, 4)
    gaps = np.ma.masked_invalid([np.nan, 99])
    for table in ({"x": [1, 2]}, {"x": [1, 2], "w": gaps, "y": gaps}):
        assert_allclose(moments(sl.simulate(m(table), 4000, 1)["y"]), [[1, 2], [5, 5]], atol=0.3)


def test_slices_and_computed_outcomes():
    with sl.Model() as m:
        m.y[1:] = ~sl.normal(5, 1)
        m.logged = np.log(m.z)
        m.logged = ~sl.normal(7, 2)
    prior = sl.simulate(m(y=[1, 2, 3], z=[1, 2]), 4000, 1)
    assert_allclose(moments(prior["y"]), [[1, 5, 5], [0, 1, 1]], atol=0.06)
    assert_allclose(moments(prior["logged"]), [[7, 7], [2, 2]], atol=0.12)


def test_categories_and_totals_come_from_the_outcome():
    with sl.Model() as m:
        m.p = ~sl.dirichlet(sl.ones(sl.levels(m.y)))
        m.y = ~sl.categorical(m.p)
        m.counts = ~sl.multinomial(np.array([0.5, 0.5]))
    prior = sl.simulate(m(y=pd.Categorical(["b"], list("cba")), counts=[[1, 2], [3, 4]]), seed=1)
    assert set(prior["y"].ravel()) == {0, 1, 2}
    assert (prior["counts"].sum(axis=-1) == [3, 7]).all()


def test_a_factor_shapes_the_prior_but_cannot_draw_data():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.tilt = ~sl.factor(2 * m.mu)
        m.y = ~sl.normal(m.mu, 1)
    assert abs(sl.simulate(m(y=[0, 0]), 4000, 1)["y"].mean() - 2) < 0.1
    with pytest.raises(sl.ModelError, match="'tilt'.*scores the data 'y'"):
        sl.simulate(m(y=[0, 0])(tilt=~sl.factor(m.mu * m.y)))


def test_bad_requests_are_explained():
    with pytest.raises(sl.ModelError, match="'mu'.*improper"):
        sl.simulate(chain()(mu=~sl.flat()))
    with pytest.raises(sl.ModelError, match="draws is 0"):
        sl.simulate(chain(), 0)
    with pytest.raises(TypeError, match="Fit it first"):
        sl.predict(chain(), {})


def test_names_with_one_checksum_are_drawn_independently():
    with sl.Model() as m:
        m.plumless = ~sl.std_normal()
        m.buckeroo = ~sl.std_normal()
    fit = sl.sample(m, seed=1, progress=False)
    assert abs(np.corrcoef(fit["plumless"].ravel(), fit["buckeroo"].ravel())[0, 1]) < 0.1
