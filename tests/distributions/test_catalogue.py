"""Every family against the table of cases."""

import numpy as np
import pytest
from distributions.cases import (
    ARRAYS,
    CASES,
    NUMBERS,
    assert_follows,
    assert_gradients,
    draw,
    logpdf,
    names,
    value,
)
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from slicpy.arrays import as_array, data, evaluate, variable
from slicpy.distributions import FAMILIES, Combination


def test_records_lack_only_what_they_cannot_have():
    plain = {name: f for name, f in FAMILIES.items() if not isinstance(f, Combination)}

    def lacking(*entries):
        return {name for name, f in plain.items() if not all(getattr(f, e) for e in entries)}

    assert set(plain) - {case.name for case in CASES} == {"flat"}
    assert all(family.doc for family in FAMILIES.values())
    assert lacking("sampler") == {"flat"}
    assert lacking("logcdf", "logsf") == {"flat", *(case.name for case in ARRAYS)}
    assert lacking("stan") == {"flat", "std_lognormal", "sum_to_zero_normal"}


@pytest.mark.parametrize("case", CASES, ids=names)
def test_density(case):
    law = case.law()
    assert all(one.holds.value.all() for one in law.requirements())
    assert law.support.contains(data(case.points)).value.all()
    assert_allclose(logpdf(law, case.points), case.logpdf(case.points), rtol=1e-11, atol=1e-13)


def log_integral(case, x, end):
    """From x to an end of the support. Distances are on the log scale, in pieces."""
    side = np.sign(end - x)
    cuts = np.arange(-100.0, 120.0, 2.0)
    if np.isfinite(end):
        cuts = np.append(cuts[cuts < np.log(abs(end - x))], np.log(abs(end - x)))
    kink = (case.args[0] - x) * side if case.name.endswith("double_exponential") else 0
    cuts = np.sort([*cuts, np.log(kink)]) if kink > 0 else cuts

    def integrand(t):
        return np.maximum(case.logpdf(x + side * np.exp(t)), -1e6) + t

    with np.errstate(all="ignore"):
        pieces = integrate.tanhsinh(
            integrand, cuts[:-1], cuts[1:], log=True, minlevel=4, maxlevel=4
        )
    return special.logsumexp(pieces.integral[~np.isnan(pieces.integral)])


def exact_tails(case, x):
    low, high = case.reference.support()
    if case.law().dtype is float:
        below, above = log_integral(case, x, low), log_integral(case, x, high)
    else:
        counts = np.arange(low, min(high, x + 3000) + 1)
        masses = case.logpdf(counts)
        below, above = (
            special.logsumexp([-np.inf, *masses[side]]) for side in (counts <= x, counts > x)
        )
    if below < above:
        return below, np.log1p(-np.exp(below))
    return np.log1p(-np.exp(above)), above


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_both_tails(case):
    law, points = case.law(), case.points
    below, above = np.transpose([exact_tails(case, x) for x in points])
    assert_allclose(value(law.logcdf(points)), below, rtol=2e-9, atol=1e-300)
    assert_allclose(value(law.logsf(points)), above, rtol=2e-9, atol=1e-300)


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_tails_beyond_the_support(case):
    low, high = case.reference.support()
    outside = np.array([-np.inf, low - 0.5, high + 0.5, np.inf])
    assert value(case.law().logcdf(outside)).tolist() == [-np.inf, -np.inf, 0, 0]
    assert value(case.law().logsf(outside)).tolist() == [0, 0, -np.inf, -np.inf]


def free_arguments(case):
    """The arguments in terms of unconstrained variables, and the values of those."""
    arguments, values = [], {}
    for given, (name, domain) in zip(case.args, case.family.domains.items()):
        if domain.dtype is float:
            start = domain.unconstrain(as_array(given)).value
            free = variable(name, start.shape)
            values[free], (given, _) = start, domain.constrain(free, np.shape(given))
        arguments.append(given)
    return arguments, values


@pytest.mark.parametrize("case", CASES, ids=names)
def test_gradients(case):
    arguments, values = free_arguments(case)
    law, x = case.family.law(*arguments), data(case.points)
    if law.dtype is float:
        start = case.law().support.unconstrain(x).value
        free = variable("x", start.shape)
        values[free], (x, _) = start, case.law().support.constrain(free, x.shape)
    outputs = [law.logpdf(x)] if law.event_shape else [law.logpdf(x), law.logcdf(x), law.logsf(x)]
    if values:
        assert_gradients(np.concatenate(outputs), values)


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_draws_of_numbers(case):
    values = draw(case.law(), 10_000, (2,))
    assert values.shape == (10_000, 2) and values.dtype == case.law().dtype
    assert_follows(values.ravel(), case.reference.cdf)


@pytest.mark.parametrize("case", ARRAYS, ids=names)
def test_draws_of_arrays(case):
    law = case.law()
    values = draw(law, 2500, (2, *law.event_shape)).reshape(5000, *law.event_shape)
    assert law.support.contains(data(values)).value.all()
    expected = np.asarray(case.reference.rvs(size=5000, random_state=2))
    summaries = [
        np.column_stack([one.reshape(5000, -1), logpdf(law, one)]).round(9)
        for one in (values, expected)
    ]
    assert stats.ks_2samp(*summaries, method="asymp").pvalue.min() > 1e-4


@pytest.mark.parametrize("case", [case for case in CASES if case.args], ids=names)
def test_arguments_may_vary_by_row_and_by_draw(case):
    sizes = [name == "size" for name in case.family.parameters]
    leaves = {
        variable("argument", (3, *np.shape(arg))): np.broadcast_to(arg, (5, 3, *np.shape(arg)))
        for arg, is_size in zip(case.args, sizes)
        if not is_size
    }
    remaining = iter(leaves)
    law = case.family.law(*(a if size else next(remaining) for a, size in zip(case.args, sizes)))
    values = draw(law, 5, values=leaves)
    assert values.shape == (5, 3, *law.event_shape)
    (found,) = evaluate([law.logpdf(data(values))], {leaf: v[0] for leaf, v in leaves.items()})
    expected = case.logpdf(values.reshape(15, *law.event_shape))
    assert_allclose(found.ravel(), expected, rtol=1e-9)


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_truncation(case):
    _, lower, _, upper, _ = case.typical
    law, reference = case.law(lower=lower, upper=upper), case.reference
    before = reference.cdf(lower - (law.dtype is int))
    mass = reference.cdf(upper) - before
    inside = case.typical[1:4]
    assert_allclose(logpdf(law, inside), case.logpdf(inside) - np.log(mass), atol=1e-9)
    assert_allclose(
        np.exp(value(law.logcdf(inside))), (reference.cdf(inside) - before) / mass, atol=1e-9
    )
    assert_follows(draw(law, 4000), lambda x: (reference.cdf(x) - before) / mass)


@pytest.mark.parametrize("case", [case for case in NUMBERS if case.far], ids=names)
def test_draws_from_far_tails(case):
    """Both tails of the untruncated law are checked above, so they can judge the draws."""
    whole = case.law()
    for law in (case.law(upper=case.far[0]), case.law(lower=case.far[-1])):
        values = draw(law, 1000)
        assert law.support.contains(data(values)).value.all()
        if law.lower is None:
            assert_follows(
                values, lambda x, at=law.upper: np.exp(value(whole.logcdf(x) - whole.logcdf(at)))
            )
        else:
            start = law.lower - (law.dtype is int)
            assert_follows(
                values, lambda x, at=start: -np.expm1(value(whole.logsf(x) - whole.logsf(at)))
            )


@pytest.mark.parametrize("case", [c for c in CASES if c.family.location_scale], ids=names)
def test_location_scale_form(case):
    law = case.law()
    location, scale = map(value, law.location_scale())
    standard = law.named | dict(zip(case.family.location_scale, (0, 1)))
    found = logpdf(case.family.law(*standard.values()), (case.typical - location) / scale)
    assert_allclose(found - np.log(scale), case.logpdf(case.typical))
