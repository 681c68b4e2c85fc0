"""Scores against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from prediction.fits import fixed_fit
from scipy import special, stats

import slicpy as sl
from slicpy.cv.clusters import Clusters
from slicpy.cv.verb import dealt

QUIET = {"seed": 1, "progress": False}


def gaussian_scores(covariance, y, cluster):
    """Each cluster's log density given all the others, for y ~ N(0, covariance)."""

    def log_density(rows):
        return stats.multivariate_normal.logpdf(y[rows], cov=covariance[np.ix_(rows, rows)])

    whole = log_density(np.full(len(y), True))
    return np.array([whole - log_density(cluster != label) for label in np.unique(cluster)])


def same(labels):
    return np.equal.outer(labels, labels)


def intercepts():
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], 1)
    return m


@pytest.mark.parametrize("label", ["old", "new"])
def test_a_cluster_is_scored_jointly_whatever_its_label(label):
    fit = fixed_fit(intercepts()(g=["old", "other"], y=[9.0, 9.0]), a=9)
    score = sl.cv(fit, {"g": [label] * 2, "y": [1, 1]})
    assert_allclose(score.pointwise[label], -2.7205, atol=1e-4)
    assert (score.redrawn, score.reused, score.refitted) == (["a"], [], [])


@pytest.mark.parametrize("exact", [False, True])
def test_large_clusters_with_little_noise(exact):
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(12), 60), rng.normal(size=720)
    y = 1 + rng.normal(size=12)[g] + (0.5 + 0.5 * rng.normal(size=12)[g]) * x
    y += 0.05 * rng.normal(size=720)
    with sl.Model() as varying:
        varying.centre = ~sl.normal(0, 2)
        varying.z = ~sl.std_normal(n=varying.n)
        varying.value = varying.centre + varying.scale * varying.z
    with sl.Model() as m:
        m.a = ~varying(n=sl.levels(m.g), scale=1.0)
        m.b = ~varying(n=sl.levels(m.g), scale=0.5)
        m.y = ~sl.normal(m.a[m.g] + m.b[m.g] * m.x, 0.05)
    score = sl.cv(sl.sample(m(g=g, x=x, y=y), **QUIET), exact=exact, progress=False)
    covariance = 4 + same(g) + (4 + 0.25 * same(g)) * np.outer(x, x) + 0.05**2 * np.eye(720)
    expected = gaussian_scores(covariance, y, g)
    assert_allclose(score.pointwise, expected, atol=0.05)
    assert_allclose(score.se, expected.std(ddof=1) * 12**0.5, rtol=0.02)
    assert (score.redrawn, score.reused) == (["a_z", "b_z"], ["a_centre", "b_centre"])
    assert score.refitted == (list(range(12)) if exact else [])


def test_an_influential_poisson_cluster_is_refitted():
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(8), 5)
    x = rng.normal(0, 0.3, 40) * np.where(g == 7, 8, 1)
    y = rng.poisson(np.exp(1 + 0.5 * rng.normal(size=8)[g] + 0.6 * x))
    with sl.Model() as m:
        m.mu = ~sl.normal(0, 2)
        m.b = ~sl.std_normal()
        m.a = ~sl.normal(m.mu, 0.5, n=sl.levels(m.g))
        m.y = ~sl.poisson_log(m.a[m.g] + m.b * m.x)
    score = sl.cv(sl.sample(m(g=g, x=x, y=y), draws=4000, **QUIET), progress=False)

    mu, b, a = np.linspace(-0.5, 2.5, 121), np.linspace(-0.8, 2, 561), np.linspace(-3, 5, 801)
    rows = stats.poisson.logpmf(y, np.exp(a[:, None, None] + b[:, None] * x))
    likelihoods = np.exp(rows.reshape(801, 561, 8, 5).sum(axis=-1))
    marginals = np.tensordot(stats.norm.pdf(a, mu[:, None], 0.5) * 0.01, likelihoods, 1)
    logs = np.log(marginals + 1e-300)
    joint = (stats.norm.logpdf(mu, 0, 2)[:, None] + stats.norm.logpdf(b) + logs.sum(-1))[..., None]
    expected = special.logsumexp(joint) - special.logsumexp(joint - logs, axis=(0, 1))
    assert_allclose(score.pointwise, expected, atol=0.05)
    assert score.refitted == [7] and score.pareto_k[7] > 0.7


def design():
    rng = np.random.default_rng(2)
    room = np.repeat(np.arange(20), rng.integers(2, 5, 20))
    table = pd.DataFrame({"room": room, "school": np.repeat(np.arange(8), [1, 2, 3, 4] * 2)[room]})
    table["item"] = rng.integers(3, size=len(table))
    table["y"] = rng.normal(0, 1.5, len(table))
    return table.sample(frac=1, random_state=0)


def structure(kind, m, table):
    """The mean, the covariance that it adds, and the parameters that go with a school."""
    school, room, item = (same(table[name].to_numpy()) for name in ("school", "room", "item"))
    if kind == "by position":
        m.a = ~sl.normal(m.mu, 1, n=m.school.max() + 1)
        return m.a[m.school], school, ["a"]
    if kind == "pooled":
        return m.mu, 0, []
    m.a = ~sl.normal(m.mu, 1, n=sl.levels(m.school))
    if kind == "nested":
        m.b = ~sl.std_normal(n=sl.levels(m.room))
        return m.a[m.school] + m.b[m.room], 1.0 * school + room, ["a", "b"]
    if kind == "nested and centred":
        m.b = ~sl.normal(m.a[sl.per_level(m.school, m.room)], 1)
        return m.b[m.room], 1.0 * school + room, ["a", "b"]
    if kind == "a row":
        m.b = ~sl.std_normal(n=len(table))
        return m.a[m.school] + m.b, school + np.eye(len(table)), ["a", "b"]
    m.b = ~sl.std_normal(n=sl.levels(m.item))
    if kind == "crossed":
        return m.a[m.school] + m.b[m.item], 1.0 * school + item, ["a"]
    m.c = ~sl.normal(m.b, 1, n=(sl.levels(m.school), sl.levels(m.item)))
    return m.a[m.school] + m.c[m.school, m.item], 1.0 * school + item + school * item, ["a", "c"]


KINDS = ["by position", "pooled", "nested", "nested and centred", "a row", "crossed", "both"]


def structured(kind, table):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        mean, covariance, redrawn = structure(kind, m, table)
        m.y = ~sl.normal(mean, 2)
    return m, 1 + covariance + 4 * np.eye(len(table)), redrawn


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_agrees_with_the_closed_form(kind):
    table = design()
    model, covariance, redrawn = structured(kind, table)
    expected = gaussian_scores(covariance, table.y.to_numpy(), table.school.to_numpy())
    fit = sl.sample(model(table), **QUIET)
    for exact in (False, True):
        score = sl.cv(fit, by="school", exact=exact, progress=False)
        assert_allclose(score.pointwise, expected, atol=0.05)
        assert score.redrawn == redrawn

    rest, last = table[table.school != 7], table[table.school == 7]
    model = structured(kind, rest)[0](rest)
    score = sl.cv(sl.sample(model, **QUIET), last, by="school")
    assert_allclose(score.elpd, expected[7], atol=0.05)
    assert score.redrawn == redrawn

    rewritten = sl.cv(model, last, by="school")
    assert sl.log_density(rewritten).dim == sl.log_density(model).dim
    terms = sl.sample(rewritten, draws=10_000, **QUIET)["y_held_out_likelihood"].sum(axis=-1)
    assert_allclose(special.logsumexp(terms) - np.log(terms.size), expected[7], atol=0.06)


def test_each_cluster_of_a_fold_is_scored_given_the_other_folds():
    table = design()
    model, covariance, _ = structured("crossed", table)
    score = sl.cv(sl.sample(model(table), **QUIET), by="school", folds=3, progress=False)
    y, school = table.y.to_numpy(), table.school.to_numpy()
    for fold in dealt(Clusters.of_rows(8), 3):
        for label in fold:
            rows = ~np.isin(school, fold) | (school == label)
            expected = gaussian_scores(
                covariance[np.ix_(rows, rows)], y[rows], school[rows] == label
            )
            assert_allclose(score.pointwise[label], expected[1], atol=0.05)


def test_a_held_out_class_keeps_its_school():
    table = design()
    model, covariance, _ = structured("nested and centred", table)
    score = sl.cv(sl.sample(model(table), **QUIET), by="room", progress=False)
    expected = gaussian_scores(covariance, table.y.to_numpy(), table.room.to_numpy())
    assert_allclose(score.pointwise, expected, atol=0.05)
    assert (score.redrawn, score.reused) == (["b"], ["mu", "a"])


def test_rows_with_effects_of_their_own_are_the_clusters():
    y, sd = np.array([2.8, 0.8, -0.3, 0.7, -0.1]), np.array([1.5, 1.0, 1.6, 1.1, 0.9])
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.theta = ~sl.normal(m.mu, 1, n=m.J)
        m.y = ~sl.normal(m.theta, sd)
    fit = sl.sample(m({"J": 5, "y": y}), **QUIET)
    expected = gaussian_scores(1 + np.diag(1 + sd**2), y, np.arange(5))
    for exact in (False, True):
        assert_allclose(sl.cv(fit, exact=exact, progress=False).pointwise, expected, atol=0.03)


@pytest.mark.parametrize("arms", [list("aabc"), pd.Categorical(list("aabc"), list("cba"))])
@pytest.mark.parametrize("exact", [False, True])
def test_a_level_that_only_the_held_out_cluster_has(arms, exact):
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=sl.levels(m.arm))
        m.y = ~sl.normal(m.b[m.arm], 1)
    model = m({"g": [0, 1, 1, 2], "arm": arms, "y": [0.5, 0.2, -1, 1]})
    score = sl.cv(sl.sample(model, **QUIET), by="g", exact=exact, progress=False)
    assert_allclose(score.pointwise[2], -1.5155, atol=1e-4)


def test_the_rewritten_model_draws_an_unseen_level_of_another_factor():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=sl.levels(m.arm))
        m.y = ~sl.normal(m.b[m.arm], 1)
    model = m({"g": [0, 1], "arm": ["a", "a"], "y": [3, 3]})
    rewritten = sl.cv(model, {"g": [2, 2], "arm": ["c", "a"], "y": [1, 1]}, by="g")
    fit = sl.sample(rewritten, **QUIET)
    assert_allclose(np.log(np.exp(fit["y_held_out_likelihood"][..., 0]).mean()), -1.5155, atol=0.03)
    assert_allclose(fit["y_held_out_prediction"].mean(axis=(0, 1)), [0, 2], atol=0.1)


def test_a_refit_takes_its_summaries_from_its_own_rows():
    x, y = np.array([0.0, 2, 4, 6]), np.array([0.0, 1, 0, 1])
    with sl.Model() as m:
        m.y = ~sl.normal((m.x - m.x.mean()) / m.x.std(ddof=1), 1)
    fit = sl.sample(m({"g": [0, 0, 0, 1], "x": x, "y": y})(y=~sl.normal(m.x - m.x.mean(), 1)))
    score = sl.cv(fit, by="g", exact=True, progress=False)
    assert_allclose(
        score.pointwise, [stats.norm.logpdf(y[:3], x[:3] - 6).sum(), stats.norm.logpdf(1, 4)]
    )


def test_a_cluster_gives_its_own_means():
    with sl.Model() as m:
        means = sl.segment_sum(m.x, m.g) / sl.segment_sum(np.ones_like(m.x), m.g)
        m.a = ~sl.normal(means, 1)
        m.y = ~sl.normal(m.a[m.g], 1)
    fit = fixed_fit(m(g=[1, 2], x=[7, 8], y=[0, 0]), 10)
    assert_allclose(sl.cv(fit, {"g": [1, 1], "x": [1, 3], "y": [3, 3]}).elpd, -2.7205, atol=1e-4)


def conjugate(kind, m):
    """An outcome's distribution, and the exact log density of one cluster."""
    n = sl.levels(m.g)
    if kind == "gamma":
        m.a = ~sl.gamma(2, 1, n=n)
        return (
            sl.poisson(m.a[m.g]),
            lambda y: (
                special.gammaln(2 + y.sum())
                - (2 + y.sum()) * np.log(1 + len(y))
                - special.gammaln(y + 1).sum()
            ),
        )
    if kind == "beta":
        m.a = ~sl.beta(2, 3, n=n)
        return sl.bernoulli(
            m.a[m.g]
        ), lambda y: special.betaln(2 + y.sum(), 3 + (1 - y).sum()) - special.betaln(2, 3)
    count = int(kind)
    m.a = ~sl.dirichlet(np.full(count, 2.0), n=n)
    return (
        sl.categorical(m.a[m.g]),
        lambda y: (
            (special.gammaln(2 + np.bincount(y, minlength=count)).sum())
            - special.gammaln(2 * count + len(y))
            + special.gammaln(2 * count)
        ),
    )


@pytest.mark.parametrize("kind", ["gamma", "beta", "3", "7", "14"])
def test_constrained_effects_in_few_and_in_many_dimensions(kind):
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(4), [1, 5, 20, 200])
    y = rng.integers(int(kind) if kind.isdigit() else 2, size=len(g))
    with sl.Model() as m:
        law, exact = conjugate(kind, m)
        m.y = ~law
    fit, expected = sl.sample(m(g=g, y=y), draws=250, **QUIET), [exact(y[g == k]) for k in range(4)]
    assert_allclose(sl.cv(fit, progress=False).pointwise, expected, atol=0.03)
    assert_allclose(sl.cv(fit, {"g": g, "y": y}).pointwise, expected, atol=0.03)


@pytest.mark.parametrize("prior", ["double_exponential", "cauchy"])
def test_priors_with_a_kink_or_heavy_tails(prior):
    with sl.Model() as m:
        m.a = ~getattr(sl, prior)(0, 1, n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g], 1)
    y, grid = np.array([0.3, 4.0, 30.0]), np.linspace(-50, 50, 200_001)[:, None]
    density = (stats.cauchy if prior == "cauchy" else stats.laplace).pdf(grid)
    expected = np.log((density * stats.norm.pdf(y, grid)).sum(axis=0) * 0.0005)
    score = sl.cv(fixed_fit(m(g=[0, 1], y=[0, 0]), 200), {"g": [0, 1, 2], "y": y})
    assert_allclose(score.pointwise, expected, atol=0.03)


def test_gaps_weights_and_factors():
    new = {"g": [5, 5, 5], "y": [1, 1, 9], "w": [1, 1, 0]}
    with sl.revise(intercepts()) as weighted:
        weighted.y = ~sl.normal(weighted.a[weighted.g], 1, weights=weighted.w)
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.terms = ~sl.factor(m.w * sl.normal(m.a[m.g], 1).logpdf(m.y))
    old = pd.DataFrame({"g": [0, 1], "y": [0, 0], "w": [1, 1]})
    gaps = new | {"y": np.ma.masked_equal(new["y"], 9)}
    for model, table in [(weighted, new), (m, new), (intercepts(), gaps)]:
        assert_allclose(sl.cv(fixed_fit(model(old), 10), table).elpd, -2.7205, atol=1e-4)


def test_an_opaque_function_scores_as_its_traced_equal():
    def score(function):
        with sl.Model() as m:
            m.a = ~sl.std_normal(n=(sl.levels(m.g), 2))
            m.y = ~sl.normal(m.a[m.g, 0] + function(0.3 * m.a[m.g, 1] * m.x), 0.5)
        data = {"g": [0, 0, 1, 1, 1], "x": [1, 2, -1, 0, 1], "y": [1, 2, 0, 0, -1]}
        return sl.cv(fixed_fit(m(data), 20), data).pointwise

    assert_allclose(score(sl.opaque(np.tanh)), score(np.tanh), atol=1e-4)


def test_the_baseline_of_the_clusters_own_factor_is_refitted():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=sl.contrasts(m.g))
        m.y = ~sl.normal(m.b[m.g], 1)
    score = sl.cv(sl.sample(m(g=list("abc"), y=np.ones(3)), **QUIET), by="g", progress=False)
    assert_allclose(score.pointwise, -1.5155, atol=1e-4)
    assert score.refitted == ["a"]


@pytest.mark.parametrize("exact", [False, True])
def test_censored_times_with_a_shared_frailty(exact):
    with sl.Model() as m:
        m.rate = ~sl.gamma(2, 1, n=sl.levels(m.g))
        limit = np.where(m.died, np.inf, m.time)
        m.time = ~sl.censored(sl.exponential(m.rate[m.g]), upper=limit)
    data = {"g": [0, 0, 1, 1], "died": [True, False, True, True], "time": [1.0, 2, 0.5, 0.5]}
    score = sl.cv(sl.sample(m(data), **QUIET), exact=exact, progress=False)
    assert_allclose(score.pointwise, np.log([2 / 4**3, 6 / 2**4]), atol=0.02)
