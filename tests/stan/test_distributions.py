"""Every distribution, alone and wrapped: its density, its tails and its draws, as Stan has them."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from distributions.cases import ARRAYS, CASES, NUMBERS, assert_follows, names
from stan.judge import assert_same_density, check, loaded, quantities

import slicpy as sl
from slicpy.distributions import FAMILIES, Combination
from slicpy.distributions.domains import SIZE

CONTINUOUS = [case for case in CASES if case.law().dtype is float]
# stanli cannot draw from these, and then reports no generated quantities at all.
UNKNOWN_TO_STANLI = [
    case.name for case in CASES if case.name == "von_mises" or "wishart" in case.name
]


def drawable(cases):
    return [case for case in cases if case.name not in UNKNOWN_TO_STANLI]


def moved(m, case):
    """The case's arguments, each nudged by a parameter within its domain."""
    m.nudge = ~sl.std_normal(n=len(case.args) + 1)
    args = []
    for place, (arg, domain) in enumerate(zip(case.args, case.family.domains.values())):
        step = 0.05 * m.nudge[place]
        if domain is SIZE or domain.dtype is int:
            args.append(arg)
        elif domain.describe() == "simplex":
            args.append(sl.array(arg) + step * (np.arange(len(arg)) - (len(arg) - 1) / 2) / 2)
        else:
            args.append(arg * np.exp(step / 10 if case.name.startswith(("uni", "par")) else step))
    m.use_all = ~sl.factor(m.nudge)
    return getattr(sl, case.name), args


def inner_values(case):
    return case.typical[1:-1] if case in NUMBERS else case.typical


def test_every_family_is_covered():
    plain = {name for name, family in FAMILIES.items() if not isinstance(family, Combination)}
    assert plain - {case.name for case in CASES} == {"flat"}


@pytest.mark.parametrize("case", CASES, ids=names)
def test_observed(case):
    with sl.Model() as m:
        family, args = moved(m, case)
        m.y = ~family(*args)
        m.linked = ~sl.factor(m.nudge.sum() * family(*args).logpdf(m.z))
    model = m(y=inner_values(case), z=inner_values(case))
    (assert_same_density if case.name in UNKNOWN_TO_STANLI else check)(model)


@pytest.mark.parametrize("case", CONTINUOUS, ids=names)
@pytest.mark.parametrize("n", [(), 2])
def test_as_parameter(case, n):
    with sl.Model() as m:
        family, args = moved(m, case)
        m.x = ~family(*args, n=n)
        m.use = ~sl.factor(np.sin(m.x))
    check(m)


@pytest.mark.parametrize("case", NUMBERS, ids=names)
def test_truncated_and_censored(case):
    low, middle, high = case.typical[[0, 2, 4]]
    with sl.Model() as m:
        family, args = moved(m, case)
        m.both = ~family(*args, lower=low, upper=high)
        m.above = ~family(*args, lower=m.limit)
        m.below = ~family(*args, upper=high)
        m.clipped = ~sl.censored(family(*args), lower=low, upper=high)
    outcomes = dict.fromkeys(["both", "above", "below"], np.full(2, middle))
    model = m(**outcomes, limit=[low, -np.inf], clipped=[low, middle, high])
    if case.name in ("normal", "weibull", "poisson", "ordered_logistic"):
        check(model, tolerance=1e-7)
    else:  # stanli takes seconds to load the draws from a truncated distribution
        program = sl.to_stan(model)
        program.code = program.code.partition("generated quantities")[0]
        assert_same_density(model, program, tolerance=1e-7)


@pytest.mark.parametrize("case", [case for case in NUMBERS if case.far], ids=names)
def test_far_tails(case):
    points = np.array(case.far, float)
    with sl.Model() as m:
        m.weights = ~sl.flat(n=(2, len(points)))
        law = getattr(sl, case.name)(*case.args)
        m.tails = sl.array([law.logcdf(m.points), law.logsf(m.points)]) + 0 * m.weights
        m.use = ~sl.factor(m.weights)
    found = quantities(loaded(sl.to_stan(m(points=points))))["tails"][0]
    expected = [case.law().logcdf(points).value, case.law().logsf(points).value]
    np.testing.assert_allclose(found, expected, 1e-6, 1e-9)


def drawn(distribution, count=1500):
    with sl.Model() as m:
        m.other = ~sl.std_normal()
        m.use = ~sl.factor(m.other)
        m.x = ~distribution.with_arguments(*distribution.arguments()[0], n=count)
    return quantities(loaded(sl.to_stan(m)))["x"][0]


@pytest.mark.parametrize("case", drawable(NUMBERS), ids=names)
def test_draws(case):
    shift = case.law().categories is not None
    assert_follows(drawn(getattr(sl, case.name)(*case.args)) - shift, case.reference.cdf)


@pytest.mark.parametrize("case", drawable(ARRAYS), ids=names)
def test_draws_of_arrays(case):
    theirs = drawn(getattr(sl, case.name)(*case.args), 400).reshape(400, -1)
    ours = np.asarray(case.reference.rvs(size=2000, random_state=1)).reshape(2000, -1)
    for mine, other in zip(theirs.T.round(9), ours.T.round(9)):
        assert scipy.stats.ks_2samp(mine, other, method="asymp").pvalue > 1e-4


def truncated(reference, low, high):
    before = reference.cdf(np.nextafter(low, -np.inf))
    return lambda x: (reference.cdf(x) - before) / (reference.cdf(high) - before)


def laplace():
    return sl.distribution(
        "laplace",
        lambda x, mu: -abs(x - mu) - np.log(2),
        logcdf=lambda x, mu: np.where(x < mu, x - mu - np.log(2), np.log1p(-np.exp(mu - x) / 2)),
    )


NORMAL, POISSON = scipy.stats.norm(), scipy.stats.poisson(3)
WRAPPED = {
    "half": (sl.normal(0, 2, lower=0), scipy.stats.halfnorm(scale=2).cdf),
    "interval": (sl.std_normal(lower=-1, upper=0.5), truncated(NORMAL, -1, 0.5)),
    "far tail": (sl.normal(0, 1, lower=30), scipy.stats.truncnorm(30, np.inf).cdf),
    "counts": (sl.poisson(3, lower=6, upper=14), truncated(POISSON, 6, 14)),
    "box": (sl.flat(lower=-1, upper=3), scipy.stats.uniform(-1, 4).cdf),
    "censored": (
        sl.censored(sl.normal(0, 1), upper=0.5),
        lambda x: np.where(x < 0.5, NORMAL.cdf(x), 1),
    ),
    "inflated": (sl.mixture([0.3, 0.7], [0, sl.poisson(3)]), lambda x: 0.3 + 0.7 * POISSON.cdf(x)),
    "along an axis": (
        sl.mixture([0.3, 0.7], sl.normal([-2, 2], 1)),
        lambda x: 0.3 * NORMAL.cdf(x + 2) + 0.7 * NORMAL.cdf(x - 2),
    ),
    "the user's": (laplace()(1.5), scipy.stats.laplace(1.5).cdf),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_draws_of_wrapped_distributions(name):
    distribution, cdf = WRAPPED[name]
    assert_follows(drawn(distribution, 200), cdf)


def test_draws_in_order():
    with sl.Model() as m:
        m.other = ~sl.std_normal()
        m.use = ~sl.factor(m.other)
        m.alike = ~sl.std_normal(n=(1500, 2), ordered=True)
        m.unlike = ~sl.normal(np.array([1.0, 0.0]), 1, n=(1500, 2), ordered=True)
    outputs = quantities(loaded(sl.to_stan(m)))
    np.testing.assert_allclose(outputs["alike"][0].mean(0), [-0.5642, 0.5642], atol=0.08)
    gap = scipy.stats.truncnorm(np.sqrt(0.5), np.inf, -1, np.sqrt(2))
    assert_follows(np.diff(outputs["unlike"][0])[:, 0], gap.cdf)


Y, COUNTS = np.array([0.3, 1.2, 2.5, 0.8]), np.array([0, 3, 0, 1])
SKEWED = sl.distribution(
    "skewed", lambda x, a, y: a * np.log(x) - x * y, {"a": "real", "y": "positive"}, "positive"
)
GEOMETRIC = sl.distribution(
    "geometric",
    lambda x, p: np.log(p) + x * np.log1p(-p),
    {"p": "proportion"},
    "count",
    logsf=lambda x, p: (x + 1) * np.log1p(-p),
)
SPHERICAL = sl.distribution(
    "spherical", lambda x, mu: -np.sqrt(((x - mu) ** 2).sum(-1)), {"mu": "vector"}, "vector"
)
OUTCOMES = {
    "listed mixture": (lambda m: sl.mixture(m.w, [sl.normal(m.a, 1), sl.gamma(2, m.s)]), Y - 1),
    "axis mixture": (lambda m: sl.mixture(m.w, sl.normal(m.v, m.s)), Y),
    "by row": (lambda m: sl.mixture(m.w, sl.poisson_log(m.v * Y[:, None])), COUNTS),
    "hurdle": (lambda m: sl.mixture([m.p, 1 - m.p], [0, sl.poisson(m.s, lower=1)]), COUNTS),
    "zeros": (lambda m: sl.mixture([m.p, 1 - m.p], [0, sl.lognormal(m.a, m.s)]), Y * (Y > 1)),
    "vectors": (
        lambda m: sl.mixture(m.w, [sl.multi_normal(k * m.v, np.eye(2)) for k in (1, -1)]),
        Y.reshape(2, 2),
    ),
    "truncated mixture": (lambda m: sl.mixture(m.w, sl.normal(m.v, 1), lower=0), Y),
    "moving bounds": (lambda m: sl.normal(m.a * Y, m.s, lower=-m.s, upper=3 + m.p), Y),
    "intervals": (lambda m: sl.interval_censored(sl.weibull(m.s, 2), [0.3, 2, np.inf, 1]), Y),
    "weights": (lambda m: sl.normal(m.a, m.s, weights=[0, 1, 2.5, 1]), Y),
    "logit": (lambda m: sl.bernoulli(scipy.special.expit(90 * m.a * Y)), COUNTS > 0),
    "probit": (lambda m: sl.binomial(4, scipy.special.ndtr(20 * m.a * Y)), COUNTS),
    "cloglog": (lambda m: sl.bernoulli(1 - np.exp(-np.exp(m.a * Y))), COUNTS > 0),
    "log": (lambda m: sl.neg_binomial_2(np.exp(m.a * Y), m.s), COUNTS.astype(float)),
    "exposure": (lambda m: sl.poisson(Y * np.exp(m.a)), COUNTS),
    "softmax": (lambda m: sl.categorical(sl.softmax(Y[:, None] * m.v)), [0, 1, 1, 0]),
    "ordinal": (lambda m: sl.ordered_logistic(m.a * Y, [-m.s, m.s]), [0, 2, 1, 1]),
    "totals": (lambda m: sl.multinomial(m.w), COUNTS.reshape(2, 2)),
    "rows": (lambda m: sl.multi_normal(Y[:2, None] * m.v, m.s * np.eye(2)), Y.reshape(2, 2)),
    "matrix": (lambda m: sl.student_t(3, m.v, m.s), Y.reshape(2, 2)),
    "geometric": (lambda m: GEOMETRIC(m.p, upper=5), COUNTS),
    "laplace": (lambda m: sl.censored(laplace()(m.a), upper=2.5), Y),
}
WITHOUT_DRAWS = {
    "skewed": (lambda m: SKEWED(m.a * Y, m.s), Y),
    "spherical": (lambda m: SPHERICAL(m.v), Y.reshape(2, 2)),
}


def observing(distribution, y):
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.s = ~sl.std_lognormal()
        m.p = ~sl.beta(2, 2)
        m.v = ~sl.std_normal(n=2)
        m.w = ~sl.dirichlet([2, 3])
        m.y = ~distribution(m)
    return m(y=y)


@pytest.mark.parametrize("name", OUTCOMES)
def test_outcomes(name):
    check(observing(*OUTCOMES[name]), tolerance=1e-7)


@pytest.mark.parametrize("name", WITHOUT_DRAWS)
def test_a_prediction_that_needs_python_is_left_out(name):
    program, stan = assert_same_density(observing(*WITHOUT_DRAWS[name]))
    assert "y_prediction is left out" in program.code and "y_prediction" not in program.names
    assert np.isfinite(quantities(stan)["y_likelihood"]).all()


@pytest.mark.parametrize(
    "distribution",
    [
        lambda m: sl.normal(0, 1, lower=m.a),
        lambda m: sl.uniform(-1, m.a),
        lambda m: SKEWED(1, m.a - 0.5),
        lambda m: sl.mixture([m.a, 0.3], [sl.normal(0, 1), sl.normal(1, 1)]),
    ],
)
def test_impossible_points_are_impossible_in_stan(distribution):
    model = observing(distribution, [0.6])
    program = sl.to_stan(model)
    stan, allowed = loaded(program), []
    for a in (0.4, 0.7):
        possible = np.isfinite(sl.logp(model, a=a))
        try:
            found = stan.log_prob_grad(stan.unconstrain(program.inits({"a": a})))[0]
        except RuntimeError:
            found = -np.inf
        allowed.append(possible)
        assert np.isfinite(found) == possible
    assert sorted(allowed) == [False, True]


PARAMETERS = {
    "vector bounds": lambda m: sl.normal(0, 1, lower=[0, -np.inf], upper=m.s + np.ones(2)),
    "matrix bounds": lambda m: sl.flat(lower=np.arange(2.0), n=(3, 2)),
    "deep bounds": lambda m: sl.flat(lower=np.arange(2.0), n=(2, 3, 2)),
    "named bound": lambda m: sl.normal(m.a, 1, upper=m.top),
    "bound in a loop": lambda m: sl.flat(lower=np.where(m.v > 0, m.v, -1)),
    "ordered": lambda m: sl.normal(m.a, 1, n=(2, 3), ordered=True),
    "ordered above": lambda m: sl.normal(0, 1, n=3, lower=m.a, ordered=True),
    "ordered below": lambda m: sl.normal(0, 1, n=3, upper=2, ordered=True),
    "ordered between": lambda m: sl.beta(2, 3, n=3, ordered=True),
    "ordered vectors": lambda m: sl.multi_normal(m.v, np.eye(2), ordered=True),
    "mixture": lambda m: sl.mixture([0.4, 0.6], [sl.gamma(2, m.s), sl.exponential(1)], n=2),
    "the user's": lambda m: SKEWED(2, m.s, n=2),
    "deep": lambda m: sl.normal(m.v, m.s, n=(2, 3, 2)),
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters(name):
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.s = ~sl.std_lognormal()
        m.v = ~sl.std_normal(n=2)
        m.top = m.a + 2 * m.s
        m.x = ~PARAMETERS[name](m)
        m.use = ~sl.factor(np.sin(m.x))
    check(m)
