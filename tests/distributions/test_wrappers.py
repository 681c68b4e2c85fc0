"""Truncation, ordering, censoring and mixtures."""

import mpmath as mp
import numpy as np
import pytest
from distributions.cases import (
    COV,
    MEAN,
    assert_follows,
    assert_gradients,
    draw,
    law,
    logpdf,
    value,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from slicpy.arrays import data, variable
from slicpy.errors import ModelError


def test_truncation_keeps_its_constant():
    assert logpdf(law("normal", -1, 1, lower=0), 0.5) == pytest.approx(-0.2029, abs=5e-5)


@settings(max_examples=40)
@given(st.floats(-300, 300), st.floats(0.01, 50))
def test_two_bounds_anywhere(lower, width):
    upper, side = lower + width, -1 if lower > 0 else 1
    with mp.workdps(40):
        mass = abs(mp.ncdf(side * upper) - mp.ncdf(side * lower))
        expected = float(mp.log(mp.npdf(lower) / mass))
    found = logpdf(law("std_normal", lower=lower, upper=upper), lower)
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_bounds_by_row_may_be_infinite():
    lower, upper = np.array([-np.inf, 1, -np.inf, 30]), np.array([np.inf, np.inf, 3, 31])
    truncated, x = law("std_normal", lower=lower, upper=upper), np.array([0, 2, 1, 30.1])
    assert_allclose(logpdf(truncated, x), stats.truncnorm.logpdf(x, lower, upper))
    for column, low, high in zip(draw(truncated, 4000).T, lower, upper):
        assert_follows(column, stats.truncnorm(low, high).cdf)


def test_counts_are_truncated_inclusively_at_any_bounds():
    masses = stats.poisson.pmf([2, 3, 4], 3)
    for lower, upper in [(2, 4), (1.5, 4.5)]:
        found = logpdf(law("poisson", 3, lower=lower, upper=upper), [2, 3, 4])
        assert_allclose(np.exp(found), masses / masses.sum())
    assert logpdf(law("poisson", 1e-30, lower=1), 1) == pytest.approx(0, abs=1e-13)
    assert (draw(law("poisson", 1e-30, lower=1), 50) == 1).all()
    assert (draw(law("poisson", 1e25, upper=5), 50) <= 5).all()


def test_nothing_left_is_a_failed_requirement():
    for empty in (law("normal", 0, 1, lower=2, upper=1), law("gamma", 1, 1, upper=-1)):
        assert not all(one.holds.value.all() for one in empty.requirements())


BUILDS = {
    "truncated": lambda a, b, low, high: law("student_t", b, a, b, lower=low, upper=high),
    "far truncated": lambda a, b, low, high: law("normal", a - 70, b, lower=low, upper=high),
    "open-ended": lambda a, b, low, high: law("gamma", a, b, lower=low, upper=data([9, np.inf, 9])),
    "angles": lambda a, b, low, high: law("von_mises", a - 1.3, b, lower=low),
    "censored by row": lambda a, b, low, high: law(
        "censored", law("student_t", b, a * data([1, 2, 3]), high), lower=1, upper=3
    ),
    "counts": lambda a, b, low, high: law("neg_binomial_2", a, b, lower=1, upper=8),
    "censored": lambda a, b, low, high: law(
        "censored", law("weibull", a, b), lower=data([1, 0, -np.inf]), upper=data([np.inf, 9, 3])
    ),
    "censored counts": lambda a, b, low, high: law("censored", law("poisson", a), lower=1, upper=3),
    "intervals": lambda a, b, low, high: law(
        "interval_censored", law("gamma", a, b), data([1, 4, np.inf])
    ),
    "hurdle": lambda a, b, low, high: law("mixture", [low, 1 - low], [1, law("lognormal", a, b)]),
    "truncated mixture": lambda a, b, low, high: law(
        "mixture", [low, 1 - low], [law("normal", a, b), law("gamma", b, a)], upper=high
    ),
    "along an axis": lambda a, b, low, high: law(
        "mixture", [low, 1 - low], law("uniform", [-a, a], [b, high])
    ),
}


@pytest.mark.parametrize("name", BUILDS)
def test_gradients_in_every_argument(name):
    values = dict(zip(map(variable, ["a", "b", "low", "high"]), [1.3, 2.2, 0.4, 3.7]))
    assert_gradients(BUILDS[name](*values).logpdf(data([1, 2, 3])), values)


def test_flat_is_drawn_only_between_fixed_bounds():
    assert logpdf(law("flat", lower=1, upper=3), 2.0) == 0
    assert_follows(draw(law("flat", lower=1, upper=3)), stats.uniform(1, 2).cdf)
    for improper in (law("flat"), law("flat", lower=0), law("flat", ordered=True)):
        with pytest.raises(ModelError, match="improper"):
            draw(improper, shape=(2,))
    bound = variable("bound")
    with pytest.raises(ModelError, match="uniform"):
        draw(law("flat", lower=0, upper=bound), values={bound: np.ones(1)})


def test_direct_draws_respect_constraints():
    assert draw(law("normal", 0, 1, lower=0), 100_000).mean() == pytest.approx(0.7979, abs=0.007)
    pair = law("normal", 0, 1, ordered=True)
    assert_allclose(draw(pair, 100_000, (2,)).mean(axis=0), [-0.5642, 0.5642], atol=0.01)
    assert_allclose(logpdf(pair, [0.0, 1.0]), stats.norm.logpdf([0, 1]))


def test_unlike_elements_are_ordered_by_rejection():
    means = np.array([[1.0, 0.0], [0.0, 2.0]])
    gaps = np.diff(draw(law("normal", means, 1, ordered=True), 5000))[..., 0]
    for gap, mean in zip(gaps.T, [-1, 2]):
        assert_follows(gap, stats.truncnorm(-mean / 2**0.5, np.inf, mean, 2**0.5).cdf)
    assert (np.diff(draw(law("multi_normal", MEAN, COV, ordered=True), 100)) > 0).all()


def test_ordered_draws_that_cannot_be_right_are_refused():
    scale = variable("scale")
    with pytest.raises(ModelError, match="depends on the random variables"):
        draw(law("normal", MEAN, scale, ordered=True), values={scale: np.ones(1)})
    with pytest.raises(ModelError, match="fewer than 1 in"):
        draw(law("normal", -20 * np.arange(3), 1, ordered=True), 10)


@pytest.mark.parametrize(("limit", "expected"), [(10, -53.2313), (40, -804.6084)])
def test_censoring_in_the_upper_normal_tail(limit, expected):
    censored = law("censored", law("normal", 0, 1), upper=limit)
    assert logpdf(censored, limit) == pytest.approx(expected, abs=5e-5)


def test_censored_counts_keep_the_mass_at_each_limit():
    censored, whole = law("censored", law("poisson", 3), lower=1, upper=4), stats.poisson(3)
    masses = [whole.cdf(1), whole.pmf(2), whole.pmf(3), whole.sf(3)]
    assert_allclose(np.exp(logpdf(censored, [1, 2, 3, 4])), masses)
    assert_allclose(np.exp(value(censored.logcdf([0, 1, 2, 3, 4]))), np.cumsum([0, *masses]))
    assert_follows(draw(censored), lambda x: np.cumsum(masses)[x - 1])
    assert censored.support.contains(data([0, 1, 4, 5])).value.tolist() == [0, 1, 1, 0]


def test_intervals_may_be_exact_or_open():
    starts, ends = np.array([1, 1, 2, 0, -np.inf]), np.array([1, 3, np.inf, 2, 2])
    intervals, whole = (
        law("interval_censored", law("weibull", 2, 3), ends),
        stats.weibull_min(2, 0, 3),
    )
    expected = [whole.pdf(1), *(whole.cdf(ends) - whole.cdf(starts))[1:]]
    assert intervals.support.contains(data(starts)).value.all()
    assert_allclose(np.exp(logpdf(intervals, starts)), expected)
    counts = law("interval_censored", law("poisson", 3), 4)
    assert np.exp(logpdf(counts, 2)) == pytest.approx(stats.poisson.pmf([2, 3, 4], 3).sum())


def test_both_forms_of_a_mixture():
    weights, x = np.array([[0.2, 0.5, 0.3], [0.0, 0.1, 0.9]]), np.array([0.3, 80.0])
    expected = special.logsumexp(stats.norm.logpdf(x[:, None], MEAN), b=weights, axis=1)
    listed = [law("normal", mean, 1) for mean in MEAN]
    for components in (listed, law("normal", MEAN, 1)):
        for shares in (weights, list(weights.T)):
            mixture = law("mixture", shares, components)
            assert_allclose(logpdf(mixture, x), expected)
            for row, values in zip(weights, draw(mixture, 4000).T):
                assert_follows(values, lambda x, w=row: stats.norm.cdf(x[:, None], MEAN) @ w)
        tail = law("mixture", weights[0], components, lower=9)
        beyond = stats.norm.sf(9, MEAN) @ weights[0]
        assert_follows(
            draw(tail, 1000),
            lambda x, z=beyond: 1 - stats.norm.sf(x[:, None], MEAN) @ weights[0] / z,
        )


def test_mixtures_of_vectors():
    means, x = np.array([MEAN, -MEAN]), np.array([MEAN, MEAN * 0, -MEAN, MEAN + 1])
    expected = [0.3, 0.7] @ np.array([stats.multivariate_normal.pdf(x, m, COV) for m in means])
    for components in (
        [law("multi_normal", m, COV) for m in means],
        law("multi_normal", means, COV),
    ):
        mixture = law("mixture", [0.3, 0.7], components)
        assert_allclose(np.exp(logpdf(mixture, x)), expected)
        assert_allclose(draw(mixture).mean(axis=0), -0.4 * MEAN, atol=0.06)


def test_zero_inflation_and_hurdles():
    masses = stats.poisson.pmf([0, 2], 3)
    inflated = law("mixture", [0.3, 0.7], [0, law("poisson", 3)])
    assert_allclose(np.exp(logpdf(inflated, [0, 2])), [0.3, 0] + 0.7 * masses)
    hurdle = law("mixture", [0.3, 0.7], [0, law("poisson", 3, lower=1)])
    assert_allclose(np.exp(logpdf(hurdle, [0, 2])), [0.3, 0.7 * masses[1] / (1 - masses[0])])
    assert draw(inflated).dtype == int
    assert_follows(draw(inflated), lambda x: 0.3 + 0.7 * stats.poisson.cdf(x, 3))


def test_a_density_adds_nothing_to_a_point_mass():
    spike = law("mixture", [0.3, 0.7], [0, law("normal", 0, 1)])
    assert_allclose(np.exp(logpdf(spike, [0.0, 1.0])), [0.3, 0.7 * stats.norm.pdf(1)])
    ends = law("mixture", [0.1, 0.2, 0.7], [0, 1, law("beta", 0.5, 2)])
    assert_allclose(
        np.exp(logpdf(ends, [0, 1, 0.4])), [0.1, 0.2, 0.7 * stats.beta.pdf(0.4, 0.5, 2)]
    )
    tobit = law("mixture", [0.3, 0.7], [0, law("censored", law("normal", 0, 1), lower=0)])
    assert np.exp(logpdf(tobit, 0.0)) == pytest.approx(0.65)
    limited = law("censored", spike, upper=0)
    assert np.exp(logpdf(limited, 0.0)) == pytest.approx(0.65)
    with pytest.raises(ModelError, match="cannot be a parameter"):
        spike.support.constrain(variable("free"), ())


def test_the_gaps_between_components_are_outside():
    apart = law("mixture", [0.5, 0.5], [law("uniform", 0, 1), law("uniform", 2, 4)])
    x = data([-1, 0.5, 1.5, 3])
    assert_allclose(np.exp(apart.guarded_logpdf(x).value), [0, 0.5, 0, 0.25])
    assert apart.support.contains(x).value.tolist() == [0, 1, 0, 1]
    assert apart.support.describe() == "[0, 4]"


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: law("mixture", [1.0], [0, 1]), "1 weights but 2 components"),
        (lambda: law("mixture", 0.5, [0, 1]), r"\[p, 1 - p\]"),
        (lambda: law("mixture", [0.5, 0.5], law("normal", MEAN, 1)), "last axis"),
        (lambda: law("mixture", [0.5, 0.5], [0, law("flat")]), "normalised"),
        (lambda: law("censored", 3.0, upper=1), "must be a distribution"),
        (lambda: law("dirichlet", MEAN**2, lower=0), "single numbers"),
        (lambda: law("poisson", 3, ordered=True), "continuous"),
        (lambda: law("von_mises", 0, 1, upper=6), "-pi to pi"),
        (lambda: law("multi_normal", np.zeros(2), COV), "one size"),
        (lambda: law("categorical", 0.5), "must be a vector"),
        (lambda: law("lkj_corr", 2.5, 1), "whole number"),
        (lambda: law("normal", 0), "takes 2 arguments"),
    ],
)
def test_misuse_is_explained(build, words):
    with pytest.raises(ModelError, match=words):
        build()
