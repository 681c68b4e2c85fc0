"""The functions as users meet them: written in a block, and compiled."""

import math
import traceback

import numpy as np
import pytest
import scipy.special
import scipy.stats
from arrays.checks import assert_same, differences
from arrays.function_cases import ON_DATA, REFERENCE, SMOOTH, VALUES, WITHOUT_GRADIENT, as_function

import slicpy as sl

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::slicpy.ConvergenceWarning"
)
QUICK = {"draws": 200, "chains": 2, "seed": 1, "progress": False}


def check_compiled(cases, are_parameters):
    """One model, whose log density is a weighted sum of all the cases."""
    references = [as_function(case, REFERENCE) for case in cases]
    used = list(dict.fromkeys(name for _, names in references for name in names))
    free = [name for name in used if are_parameters and VALUES[name].dtype == float]
    random = np.random.default_rng(1)
    weights = [random.uniform(0.1, 0.2, np.shape(f(*map(VALUES.get, n)))) for f, n in references]

    def total(functions, values):
        terms = [function(*[values(name) for name in names]) for function, names in functions]
        return sum(np.sum(weight * term) for weight, term in zip(weights, terms))

    with sl.Model() as m:
        m.extra = ~sl.flat()
        for name in free:
            setattr(m, name, ~sl.flat(n=VALUES[name].shape))
        traced = [as_function(case, sl) for case in cases]
        m.target = ~sl.factor(total(traced, lambda name: getattr(m, name)))
        m.keep = ~sl.factor(m.extra + sum(0 * getattr(m, name).sum() for name in free))
    density = sl.log_density(m(**{name: VALUES[name] for name in used if name not in free}))
    point = {name: VALUES[name] for name in free}
    value, slopes = density(density.unconstrain(point | {"extra": 0.0}))

    def expected(*values):
        return total(references, (VALUES | dict(zip(free, values))).get)

    assert_same(value, expected(*point.values()), 1e-10)
    for place, name in enumerate(free):
        exact = differences(expected, list(point.values()), place)
        assert_same(density.constrain(slopes)[name], exact, 1e-6, 1e-7)


@pytest.mark.parametrize("case", SMOOTH)
def test_compiled(case):
    check_compiled([case], are_parameters=True)


def test_on_data():
    check_compiled(WITHOUT_GRADIENT + ON_DATA, are_parameters=False)


def test_tuples_unpack():
    with sl.Model() as m:
        sign, size = np.linalg.slogdet(m.M)
        first, second = np.split(m.v, 2)
        values, counts = np.unique(m.k, return_counts=True)
        _, y = np.meshgrid(first, second)
        m.found = sl.array([sign * size, y[1, 0], values @ counts])
        m.smallest = np.linalg.eigh(m.M).eigenvalues[0]
        m.again = np.concatenate(np.split(m.v, [1]))
    fit = sl.sample(m(M=[[1, 2], [2, 1]], v=[1, 2, 3, 4], k=[5, 1, 5]), **QUICK)
    assert_same(fit["found"][0, 0], [-np.log(3), 4, 11])
    assert_same(fit["smallest"][0, 0], -1)
    assert_same(fit["again"][0, 0], [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda x: np.fft.rfft(x), r"sl.opaque\(np.fft.rfft\)"),
        (lambda x: scipy.special.kv(1.5, x), r"sl.opaque\(kv\)"),
        (lambda x: scipy.special.logsumexp(x), "sl.logsumexp"),
        (lambda x: scipy.stats.norm.cdf(x), "sl.opaque"),
        (lambda x: math.exp(x), "NumPy's functions rather than math's"),
        (lambda x: np.ones((2, x.size)), "sl.ones"),
        (lambda x: np.eye(x), "sl.eye"),
        (lambda x: np.arange(x), "sl.arange"),
        (lambda x: np.arange(3)[x], r"sl.array\(a\)\[i\]"),
        (lambda x: list(x), r"\.shape\[0\]"),
        (lambda x: [*np.split(x, x.size)], "cannot be iterated"),
        (lambda x: x.sort(), "np.sort"),
        (lambda x: max(x, 0), "np.maximum"),
    ],
)
def test_what_cannot_be_traced_fails_at_the_users_line(write, message):
    with pytest.raises(sl.ModelError, match=message) as caught, sl.Model() as m:
        m.y = write(m.x)
    assert caught.value.position == (__file__, write.__code__.co_firstlineno)


def test_a_traced_size_given_to_numpy():
    with pytest.raises(sl.ModelError, match=r"(?s)sl.zeros.*np.zeros\(m.n\)"), sl.Model() as m:
        m.y = np.zeros(m.n)


def test_wrong_arguments_name_the_statement():
    with sl.Model() as m:
        m.wide = np.reshape(m.x, (2, 2))
    with pytest.raises(sl.ModelError, match=r"In 'wide': shape \(3,\) cannot be reshaped"):
        m(x=[1, 2, 3])


def test_an_index_that_parameters_push_off_its_axis_rejects_the_proposal():
    with sl.Model() as m:
        m.at = ~sl.flat()
        m.term = ~sl.factor(m.at * m.x[np.floor(m.at)])
    density = sl.log_density(m(x=[1.0, 2, 3]))
    assert [density([at])[0] for at in (-0.5, 1.5, 3.5)] == [-np.inf, 3, -np.inf]
    assert density([2.5])[1] == 3


def test_a_check_on_predictions_runs_once_a_draw():
    with sl.Model() as m:
        m.y = ~sl.normal(0, 1, n=40)
        m.middle = np.median(m.y)
        m.second = np.sort(m.y)[1]
    fit = sl.sample(m, **QUICK)
    assert_same(fit["middle"], np.median(fit["y"], -1))
    assert_same(fit["second"], np.sort(fit["y"])[..., 1])


@pytest.mark.parametrize("vjp", [None, lambda g, x, rate: (None, -g @ (x * np.exp(-rate * x)))])
def test_opaque_under_the_gradient(vjp):
    def model(decay):
        with sl.Model() as m:
            m.rate = ~sl.lognormal(0, 1)
            m.y = ~sl.normal(decay(m.x, m.rate), 0.1)
        return m(x=[0.5, 1, 2], y=[0.6, 0.4, 0.1])

    def decay(x, rate):
        return np.exp(-rate * x)

    plain, hidden = model(decay), model(sl.opaque(decay, vjp))
    for found, expected in zip(sl.log_density(hidden)([0.3]), sl.log_density(plain)([0.3])):
        assert_same(found, expected, 1e-8)
    fits = [sl.sample(one, **QUICK)["rate"] for one in (plain, hidden)]
    assert abs(fits[0].mean() - fits[1].mean()) < 0.3 * fits[0].std()


def test_opaque_on_data_and_on_generated_quantities():
    on_data, on_draws = [], []
    with sl.Model() as m:
        m.ranks = sl.opaque(lambda x: on_data.append(x) or scipy.stats.rankdata(x))(m.x)
        m.mu = ~sl.normal(0, 1)
        m.y = ~sl.normal(m.mu * m.ranks, 1)
        m.tail = sl.opaque(lambda mu: on_draws.append(mu) or scipy.stats.norm.cdf(mu))(m.mu)
    fit = sl.sample(m(x=[7, 3, 5], y=[3, 1, 2]), **QUICK)
    assert_same(fit["tail"], scipy.special.ndtr(fit["mu"]))
    assert len(on_data) == 1
    assert len(on_draws) == fit["mu"].size + 1  # and once to find the shape


def test_opaque_takes_any_python_arguments():
    def apply(function, x, options, kind):
        return kind(function(x) * options["scale"])

    with sl.Model() as m:
        m.a = ~sl.flat()
        m.term = ~sl.factor(sl.opaque(apply)(math.cos, m.a, {"scale": 2}, kind=float))
    value, slope = sl.log_density(m)([0.5])
    assert_same([value, *slope], [2 * math.cos(0.5), -2 * math.sin(0.5)], 1e-8)


@pytest.mark.parametrize("kind", [ValueError, ZeroDivisionError, KeyError])
@pytest.mark.parametrize("after", [0, 1, 300])
def test_an_exception_in_an_opaque_function_reaches_the_user(kind, after):
    calls = []

    def fragile(x):
        calls.append(x)
        if len(calls) > after:
            raise kind("mine")
        return x

    with pytest.raises(kind, match="mine") as caught:
        with sl.Model() as m:
            m.mu = ~sl.normal(0, 1)
            m.y = ~sl.normal(sl.opaque(fragile)(m.mu), 1)
        sl.sample(m(y=1.0), **QUICK)
    assert type(caught.value) is kind
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"


def smoothing_model():
    with sl.Model() as m:
        m.rate = ~sl.flat()
        m.season = ~sl.flat(n=3)

        def step(carry, now):
            (level, t), (y, month) = carry, now
            guess = level + m.season[month] + 0.1 * m.y[t]
            return (level + m.rate * (y - guess), t + 1), guess

        _, guesses = sl.scan(step, (0, 0), (m.y, m.month))
        m.y = ~sl.normal(guesses, 1)
    return m


def test_scan_in_a_model():
    y, month = np.array([0.3, 1.2, -0.4, 0.8, 2.0]), [0, 1, 2, 0, 1]

    def expected(theta):
        level, result = 0, 0
        for value, place in zip(y, month):
            guess = level + theta[1 + place] + 0.1 * value
            level += theta[0] * (value - guess)
            result += scipy.stats.norm.logpdf(value, guess)
        return result

    theta = np.array([0.4, 0.1, -0.2, 0.5])
    value, slopes = sl.log_density(smoothing_model()(y=y, month=month))(theta)
    assert_same(value, expected(theta))
    assert_same(slopes, differences(expected, [theta], 0), 1e-7)


@pytest.mark.parametrize("teams", [["b", "a", "b"], [20, 10, 20]])
def test_labels_and_a_dict_in_a_scan(teams):
    with sl.Model() as m:
        m.skill = ~sl.flat(n=sl.levels(m.team))

        def step(carry, team):
            earned = carry["sum"] + carry["skill"][team] + m.skill[team] * (team == teams[1])
            return {"skill": 2 * carry["skill"], "sum": earned}, None

        m.term = ~sl.factor(sl.scan(step, {"sum": 0, "skill": m.skill}, m.team)[0]["sum"])
    value, slopes = sl.log_density(m(team=teams))([1, 10])
    assert (value, *slopes) == (53, 3, 5)


def test_a_step_must_return_the_carry_it_was_given():
    with pytest.raises(sl.ModelError, match="shaped like `init`"), sl.Model() as m:
        sl.scan(lambda carry, x: ({"b": x}, None), {"a": 0}, m.x)


def test_scan_and_opaque_in_a_users_distribution():
    def logpdf(x, centre):
        square = sl.scan(lambda product, _: (product * (x - centre), None), x * 0 + 1, [0, 1])[0]
        return -sl.opaque(np.cosh)(square)

    custom = sl.distribution("custom", logpdf, parameters={"centre": "real"}, support="real")
    with sl.Model() as m:
        m.centre = ~sl.flat()
        m.y = ~custom(m.centre)
    value, slope = sl.log_density(m(y=[1.5, 0.5]))([0.5])
    assert_same([value, *slope], [-np.cosh(1) - 1, 2 * np.sinh(1)], 1e-8)


def test_a_wrong_index_in_a_scan_names_its_row():
    with pytest.raises(sl.ModelError, match="'month' is 3 in row 2"):
        smoothing_model()(y=[0.1, 0.2, 0.3], month=[1, 2, 3])
