"""Every function of the language has the same value in Stan, in each block."""

import numpy as np
import pytest
from arrays.function_cases import ON_DATA, REFERENCE, SMOOTH, VALUES, WITHOUT_GRADIENT, as_function
from stan.judge import loaded, quantities

import slicpy as sl
from slicpy.arrays.functions import ELEMENTWISE, FUNCTIONS
from slicpy.model.expr import call

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BEYOND_STANLI = [
    "np.argmin(np.log(v))",  # Stan does not say what the maximum is where there is a NaN.
    "np.prod(v[:0])",
]
CASES = [case for case in SMOOTH if case not in BEYOND_STANLI]
IN_GENERATED_QUANTITIES = [
    case
    for case in WITHOUT_GRADIENT
    if case.startswith(("np.median", "np.perc", "np.qu", "np.sea"))
]


def assert_same_value(traced, expected, values, role):
    """`traced(m)`, where the float `values` are data or parameters, weighs in the density."""
    free = {k: v for k, v in values.items() if role != "data" and v.dtype == float}
    weights = np.random.default_rng(0).uniform(1, 2, np.shape(expected))
    with sl.Model() as m:
        m.one = ~sl.flat()
        for name, value in free.items():
            setattr(m, name, ~sl.flat(n=value.shape))
        m.keep = ~sl.factor(0 * m.one + sum(0 * getattr(m, name).sum() for name in free))
        m.result = m.one * np.sum(weights * traced(m))
        if role != "generated":
            m.total = ~sl.factor(m.result)
    program = sl.to_stan(m(**{name: value for name, value in values.items() if name not in free}))
    stan = loaded(program)
    theta = stan.unconstrain(program.inits(free | {"one": 1.0}))
    is_generated = role == "generated"
    found = quantities(stan, theta=theta)["result"] if is_generated else stan.log_prob_grad(theta)
    np.testing.assert_allclose(
        found[0], np.sum(weights * expected), 1e-8, 1e-9, err_msg=program.code
    )


def check_case(case, role):
    reference, names = as_function(case, REFERENCE)
    function, values = as_function(case, sl)[0], {name: VALUES[name] for name in names}

    def traced(m):
        return function(*[getattr(m, name) for name in names])

    assert_same_value(traced, reference(*values.values()), values, role)


@pytest.mark.parametrize("case", CASES)
def test_on_parameters(case):
    check_case(case, "parameters")


@pytest.mark.parametrize("case", CASES + WITHOUT_GRADIENT + ON_DATA)
def test_on_data(case):
    check_case(case, "data")


@pytest.mark.parametrize("case", CASES[::7] + IN_GENERATED_QUANTITIES)
def test_on_draws(case):
    check_case(case, "generated")


SHARES, POSITIVES = np.array([0.15, 0.5, 0.85]), np.array([0.6, 2.5, 31.0])
ARGUMENTS = {
    "arccosh": [1 + POSITIVES],
    "log1mexp": [-POSITIVES],
    "logical_not": [np.array([True, False])],
    "erfcx": [np.array([-1.5, 3.0, 40.0])],
    "log_ndtr": [np.array([-40.0, -3.0, 2.0])],
    "inverse_mills": [np.array([-40.0, -3.0, 2.0])],
    "rint": [np.array([0.5, 1.5, -2.5, 2.4])],
    "log_betainc": [POSITIVES, POSITIVES[::-1], SHARES, 1 - SHARES],
    "log_beta_binomial_cdf": [np.arange(3.0), np.full(3, 5.0), POSITIVES, SHARES],
}


@pytest.mark.parametrize("role", ["data", "parameters"])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_every_elementwise_record(name, role):
    op = ELEMENTWISE[name]
    args = ARGUMENTS.get(name, [SHARES, -POSITIVES if "_div" in name else POSITIVES, SHARES**2])
    values = dict(zip("abcd", args[: len(op.partials)]))

    def traced(m):
        return call(FUNCTIONS[name], *[getattr(m, key) for key in values])

    assert_same_value(traced, op(*values.values()).value, values, role)


@pytest.mark.parametrize(
    "case",
    [
        "a / b",
        "a ** (1 / b)",
        "-a // b",
        "-a % b",
        "a // -b + a % -b",
        "a * 1_000_000_000 * a",
        "(a > b) / (1 + (a > 0))",
        "a.sum() / b.size",
        "np.arange(40.0)[a // b + np.sign(-a) + abs(-b) + np.maximum(a, b) - a % b]",
        "np.arange(40.0)[-a // b + np.where(a > 3, 9, 5) + b**2]",
    ],
)
@pytest.mark.parametrize("shape", [(), (3,)])
def test_integers_divide_as_in_python(case, shape):
    case = case.replace("np.arange(40.0)", "sl.array(np.arange(40.0))")
    values = {"a": np.array([3, 9, 7]), "b": np.array([4, 2, 2])}
    values = {name: value if shape else np.array(value[2]) for name, value in values.items()}
    expected = eval(case, {"np": np, "sl": REFERENCE}, values)

    def traced(m):
        return eval(case, {"np": np, "sl": sl}, {"a": m.a, "b": m.b})

    assert_same_value(traced, expected, values, "data")
