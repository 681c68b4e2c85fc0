"""Properties of generated models."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import slicpy as sl

QUICK = settings(derandomize=True, deadline=None, database=None)


def centred(m, name):
    setattr(m, name, ~sl.normal(m.mu, m.tau, n=sl.levels(m.g)))
    return getattr(m, name)[m.g]


def non_centred(m, name):
    setattr(m, name, ~sl.std_normal(n=sl.levels(m.h)))
    return (m.tau * getattr(m, name))[m.h]


def nested(m, name):
    setattr(m, f"{name}_outer", ~sl.std_normal(n=sl.levels(m.region)))
    outer = getattr(m, f"{name}_outer")
    setattr(m, name, ~sl.normal(outer[sl.per_level(m.region, m.g)], 0.5))
    return getattr(m, name)[m.g]


def by_position(m, name):
    setattr(m, name, ~sl.logistic(0, 0.5, n=m.h.max() + 1))
    return getattr(m, name)[m.h] * m.x


def per_row(m, name):
    setattr(m, name, ~sl.exponential(2, n=m.x.shape[0]))
    return getattr(m, name)


def standardised(m, name):
    setattr(m, name, ~sl.normal(1, 0.3, lower=0))
    return getattr(m, name) * (m.x - np.median(m.x)) / m.x.std()


TERMS = [centred, non_centred, nested, by_position, per_row, standardised]
LAWS = [
    lambda mean: sl.normal(mean, 0.5),
    lambda mean: sl.gumbel(mean, 0.5),
    lambda mean: sl.student_t(6, mean, 0.5, lower=-1),
]
MODELS = st.tuples(st.lists(st.sampled_from(TERMS), min_size=1, max_size=3), st.sampled_from(LAWS))


def build(terms, law):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.tau = ~sl.lognormal(-0.5, 0.2)
        m.y = ~law(m.mu + sum(term(m, f"term{k}") for k, term in enumerate(terms)))
    return m


def table(rng, rows, groups):
    g = rng.integers(groups, size=rows)
    columns = {"g": g, "region": g // 2, "h": rng.integers(groups, size=rows)}
    return pd.DataFrame(columns | {"x": rng.normal(size=rows), "y": rng.exponential(size=rows)})


def distance(one, other):
    return stats.ks_2samp(one.ravel(), other.ravel()).statistic


@settings(QUICK, max_examples=8)
@given(MODELS)
def test_forcing_everything_through_the_sampler_changes_nothing(parts):
    model = build(*parts)(table(np.random.default_rng(0), 4, 3).drop(columns="y"))
    names = [name for name in dir(model) if sl.activity(model)[name] == "generated quantity"]
    with sl.revise(model) as forced:
        forced.touch = ~sl.factor(0 * sum(np.sum(getattr(forced, name)) for name in names))
    assert {sl.activity(forced)[name] for name in names} == {"parameter"}
    direct = sl.simulate(model, 8000, seed=1)
    sampled = sl.sample(forced, draws=2000, seed=1, progress=False)
    for name in names:
        last = [fit[name].reshape(8000, -1)[:, -1] for fit in (direct, sampled)]
        assert distance(*last) < 0.05


@settings(QUICK, max_examples=25)
@given(MODELS, st.integers(0, 1000))
def test_a_row_alone_is_predicted_as_in_a_shuffled_batch(parts, seed):
    rng = np.random.default_rng(seed)
    fit = sl.simulate(build(*parts)(table(rng, 8, 3)), 4000, seed=1)
    new = table(rng, 6, 6).sample(frac=1, random_state=seed)
    batch = sl.predict(fit, new, seed=2)["y"]
    for row in (0, 3):
        alone = sl.predict(fit, new[row : row + 1], seed=3)["y"][..., 0]
        assert distance(alone, batch[..., row]) < 0.05
        # They continue the same fitted draws, so they agree on those as well.
        with_mu = [
            np.corrcoef(y.ravel(), fit["mu"].ravel())[0, 1] for y in (alone, batch[..., row])
        ]
        assert_allclose(*with_mu, atol=0.08)
