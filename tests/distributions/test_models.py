"""Distributions in models, through the public interface and the compiled kernel."""

from pathlib import Path

import numpy as np
import pytest
from distributions.cases import CASES, NUMBERS, assert_follows, differences, names
from numpy.testing import assert_allclose
from scipy import special, stats

import slicpy as sl
from slicpy.arrays import evaluate, total
from slicpy.distributions import DOMAINS, reference
from slicpy.errors import ModelError


def assert_gradient(density, at):
    expected = differences(lambda moved: density(moved)[0], at)
    assert_allclose(density(at)[1], expected, rtol=1e-5, atol=1e-7)


def moved_arguments(case, t):
    """The case's arguments where `t` is 0, each continuous one moving with its own element."""
    for number, (given, domain) in enumerate(zip(case.args, case.family.domains.values())):
        if domain is DOMAINS["simplex"]:
            tilted = given * np.exp(t[number] * np.arange(len(given)))
            yield tilted / tilted.sum()
        else:
            yield given * (1 + t[number]) if domain.dtype is float else given


@pytest.mark.parametrize("case", CASES, ids=names)
def test_as_an_outcome(case):
    with sl.Model() as m:
        m.t = ~sl.flat(n=3)
        m.held = ~sl.factor(m.t)
        m.y = ~getattr(sl, case.name)(*moved_arguments(case, m.t))
    density = sl.log_density(m(y=case.typical))
    assert density(np.zeros(3))[0] == pytest.approx(case.logpdf(case.typical).sum(), rel=1e-10)
    assert_gradient(density, np.zeros(3))


@pytest.mark.parametrize("case", [c for c in CASES if c.law().dtype is float], ids=names)
def test_as_a_parameter(case):
    with sl.Model() as m:
        m.x = ~getattr(sl, case.name)(*case.args, n=len(case.typical))
        m.held = ~sl.factor(0 * m.x)
    density = sl.log_density(m)
    at = density.unconstrain({"x": case.typical})
    assert_allclose(density.constrain(at)["x"], case.typical, atol=1e-12)
    space = density.space
    volume = evaluate([total(space.log_jacobian)], {space.position: at})[0]
    assert density(at)[0] - volume == pytest.approx(case.logpdf(case.typical).sum(), rel=1e-9)
    assert_gradient(density, at)


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_as_a_truncated_and_censored_outcome(case):
    _, lower, middle, upper, _ = case.typical
    discrete, exact = case.law().dtype is int, case.reference
    with sl.Model() as m:
        m.t = ~sl.flat(n=3)
        m.held = ~sl.factor(m.t)
        family, arguments = getattr(sl, case.name), list(moved_arguments(case, m.t))
        m.a = ~family(*arguments, lower=lower, upper=upper)
        m.b = ~sl.censored(family(*arguments), upper=m.limit)
    density = sl.log_density(m(a=middle, b=[middle, upper], limit=[np.inf, upper]))
    mass = exact.cdf(upper) - exact.cdf(lower - discrete)
    expected = 2 * case.logpdf(middle) - np.log(mass) + np.log(exact.sf(upper - discrete))
    assert density(np.zeros(3))[0] == pytest.approx(expected, rel=1e-8)
    assert_gradient(density, np.zeros(3))


def test_truncation_does_not_move_its_parent():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.x = ~sl.normal(m.mu, 1, lower=0)
        m.held = ~sl.factor(0 * m.x)
    assert abs(sl.sample(m, seed=1, progress=False)["mu"].mean()) < 0.1


def kumaraswamy_logpdf(x, a, b):
    return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * np.log1p(-(x**a))


def test_a_users_distribution_needs_only_one_tail():
    kumaraswamy = sl.distribution(
        "kumaraswamy",
        kumaraswamy_logpdf,
        {"a": "positive", "b": "positive"},
        "proportion",
        logsf=lambda x, a, b: b * np.log1p(-(x**a)),
    )
    with sl.Model() as m:
        m.x = ~kumaraswamy(2, b=3)
        m.low = ~kumaraswamy(2, 3, upper=0.01)
    fit = sl.sample(m, seed=1)

    def cdf(x):
        return 1 - (1 - x**2) ** 3

    assert_follows(fit["x"].ravel(), cdf)
    assert_follows(fit["low"].ravel(), lambda x: cdf(x) / cdf(0.01))
    assert sl.logp(m(x=0.5)) == pytest.approx(np.log(3 * 0.75**2))
    with pytest.raises(ModelError, match="must be below 1"):
        sl.logp(m(x=1.5))


def test_a_users_counts():
    geometric = sl.distribution(
        "geometric",
        lambda x, p: special.xlog1py(x, -p) + np.log(p),
        support="count",
        logsf=lambda x, p: (x + 1) * np.log1p(-p),
    )
    with sl.Model() as m:
        m.y = ~geometric(0.1)
    drawn = sl.sample(m, seed=1)["y"].ravel()
    assert drawn.dtype == int
    assert_follows(drawn, stats.geom(0.1, -1).cdf)


def test_a_users_formulas_may_use_other_distributions():
    def logpdf(x, mu):
        contaminated = sl.mixture([0.9, 0.1], [sl.normal(mu, 1), sl.cauchy(0, 1, lower=0)])
        return contaminated.logpdf(x) + sl.std_normal().logcdf(x) + sl.poisson(mu).logpdf(0)

    with sl.Model() as m:
        m.mu = ~sl.flat()
        m.y = ~sl.distribution("own", logpdf)(m.mu)
    y = np.array([-1.0, 2.0])
    mixed = 0.9 * stats.norm.pdf(y, 1) + 0.1 * stats.halfcauchy.pdf(y)
    assert sl.logp(m(y=y), mu=1) == pytest.approx((np.log(mixed * stats.norm.cdf(y)) - 1).sum())


def test_a_masked_element_of_a_vector_is_inferred():
    with sl.Model() as m:
        m.y = ~sl.multi_normal(0, np.array([[1, 0.6], [0.6, 1]]))
    fit = sl.sample(m(y=np.ma.masked_invalid([2, np.nan])), seed=1, progress=False)
    assert fit["y"][..., 1].mean() == pytest.approx(1.2, abs=0.08)


def model_with(**entries):
    keywords = entries.pop("keywords", {})
    own = sl.distribution("own", entries.pop("logpdf", kumaraswamy_logpdf), **entries)
    with sl.Model() as m:
        m.x = ~own(2, 3, **keywords)
    return m


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({}, "Give sl.distribution a sampler"),
        ({"sampler": lambda rng, size, a, b: rng.random()}, "must return shape"),
        ({"support": "postive"}, "Did you mean 'positive'"),
        ({"parameters": ["a"]}, r"must take the arguments \(x, a\)"),
        ({"parameters": ["a", "n"]}, "keyword of every distribution"),
    ],
)
def test_faults_in_a_users_record_are_explained(entries, words):
    with pytest.raises(ModelError, match=words):
        sl.sample(model_with(**entries), draws=2)["x"]


def test_faults_in_a_users_density_are_explained():
    with pytest.raises(ModelError, match="Give sl.distribution a logcdf"):
        sl.logp(model_with(keywords={"lower": 0.1})(x=0.5))
    with pytest.raises(ModelError, match="one element for each event"):
        sl.logp(model_with(logpdf=lambda x, a, b: -np.sum(x**2))(x=[0.5, 0.2]))


def test_the_manuals_table_is_current():
    page = Path(__file__).parents[2] / "docs" / "distributions.md"
    assert reference.table() in page.read_text(encoding="utf-8")
