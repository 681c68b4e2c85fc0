"""Whole models: the same density, the same program for other data, and a stable text."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from stan.judge import assert_same_density, check, loaded
from stan.models import MODELS, table

import slicpy as sl

SNAPSHOTS = Path(__file__).parent / "snapshots"


@pytest.mark.parametrize("name", MODELS)
def test_stan_agrees(name):
    check(MODELS[name](12))


@pytest.mark.parametrize("name", MODELS)
def test_the_program_takes_other_data(name):
    program, larger = sl.to_stan(MODELS[name](12)), MODELS[name](19)
    other = sl.to_stan(larger)
    assert program.code == other.code
    assert_same_density(larger, program, other.data, points=2)


@pytest.mark.parametrize("name", ["multilevel", "regression", "survival", "zero_inflated"])
def test_snapshot(name):
    """Run with UPDATE_SNAPSHOTS=1 to accept a change."""
    code, path = sl.to_stan(MODELS[name](12)).code, SNAPSHOTS / f"{name}.stan"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(code)
    assert code == path.read_text()


def test_regressions_use_stans_glm_densities():
    code = sl.to_stan(MODELS["glms"](12)).code + sl.to_stan(MODELS["regression"](12)).code
    for family in ("normal_id", "bernoulli_logit", "binomial_logit", "poisson_log"):
        assert f"~ {family}_glm(" in code
    assert "~ neg_binomial_2_log_glm(" in code


def test_a_mixture_holds_where_its_weight_rounds_to_one():
    with sl.Model() as m:
        m.b = ~sl.normal(0, 1, n=2)
        m.zeros = scipy.special.expit(m.b[0] + m.x)
        m.y = ~sl.mixture([m.zeros, 1 - m.zeros], [0, sl.binomial_logit(6, m.b[1])])
    code = check(m(x=[50.0, -50.0, 0.0], y=[3, 0, 0])).code
    assert "target += y[i] == 0" in code
    assert "negative_infinity" not in code and "whole_number" not in code


def test_a_mixture_along_an_axis_uses_log_sum_exp():
    with sl.Model() as m:
        m.w = ~sl.dirichlet(np.ones(3))
        m.mu = ~sl.normal(0, 5, n=3, ordered=True)
        m.y = ~sl.mixture(m.w, sl.normal(m.mu, 1))
    code = check(m(y=[0.5, 2.0])).code
    assert "target += log_sum_exp(" in code and "infinity" not in code


def test_two_point_masses_leave_a_gradient():
    with sl.Model() as m:
        m.w = ~sl.dirichlet(np.ones(3))
        m.a = ~sl.exponential(1)
        m.y = ~sl.mixture(m.w, [0, 1, sl.beta(m.a, 2)])
    assert check(m(y=[0, 1, 0.3, 0.6])).code == sl.to_stan(m(y=[0.5, 0])).code


def test_categories_use_stans_glm_densities():
    with sl.Model() as m:
        X = np.column_stack([m.x, m.y])
        m.b = ~sl.std_normal(n=(2, 4))
        m.cuts = ~sl.normal(0, 2, n=3, ordered=True)
        m.dose = ~sl.categorical_logit(m.b[0] + X @ m.b)
        m.grade = ~sl.ordered_logistic(X @ m.b[:, 0], m.cuts)
    code = check(m(table(6), grade=table(6).dose)).code
    assert "~ categorical_logit_glm(" in code and "~ ordered_logistic_glm(" in code


def test_a_random_walk_is_one_statement():
    with sl.Model() as m:
        m.z = ~sl.flat(n=m.y.size)
        m.z[1:] = ~sl.normal(m.z[:-1], 1)
        m.y = ~sl.normal(m.z, 1)
    assert "z[2:N] ~ normal(z[1:(N - 1)], 1);" in check(m(table(6))).code


def test_ranks_take_other_data_and_keep_ties_in_order():
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.site))
        m.y = ~sl.normal(m.a[m.site], 1)
        m.ranks = np.argsort(np.argsort(np.sign(m.a)))
        m.ends = np.stack([np.argmax(np.sign(m.a)), np.argmin(np.sign(m.a))])
    assert check(m(table(12))).code == sl.to_stan(m(table(18))).code


def test_variables_are_named_for_what_they_hold():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=sl.contrasts(m.site))
        m.y = ~sl.normal(m.b[m.site] * (m.arm == "new"), 1, weights=m.dose)
    assert check(m(table(9))).code.count("vector[N] y_mu = b_all[site] .* arm_is_new;") == 2


def test_blocks_follow_the_activities():
    model = MODELS["correlated"](12)
    program, block = sl.to_stan(model), None
    declared_in = {}
    for line in program.code.splitlines():
        block = line.removesuffix(" {") if line[0].isalpha() else block
        declared_in.setdefault(line.split(" = ")[0].rstrip(";").rpartition(" ")[2], block)
    for name, activity in sl.activity(model).items():
        if name in program.names:
            assert declared_in[program.names[name]].startswith(activity[:16]), name


def test_sizes_that_are_equal_by_chance_stay_apart():
    with sl.Model() as m:
        m.mu = ~sl.std_normal(n=3)
        m.a = ~sl.normal(m.mu.sum(), 1)
        m.b = ~sl.normal(m.mu[0], 1)
    program = sl.to_stan(m(a=np.ones(3), b=np.ones(3)))
    other = m(a=np.ones(5), b=np.ones(2))
    assert_same_density(other, program, sl.to_stan(other).data)


@pytest.mark.parametrize(
    "mean",
    [lambda m: np.roll(m.mu * m.x, 1), lambda m: (m.mu * m.x)[:99], lambda m: m.mu * m.x[:1]],
)
def test_a_program_that_works_for_one_size_never_runs_on_another(mean):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(mean(m), 1)
    program, larger = check(m(table(6))), m(table(9))
    try:
        loaded(program, sl.to_stan(larger).data)
    except AssertionError:
        assert "[6]" in program.code
    else:
        assert_same_density(larger, program, sl.to_stan(larger).data)


def test_declared_inputs_need_no_data():
    with sl.Model() as m:
        m.N = sl.input(shape=(), dtype=int)
        m.X = sl.input(shape=(m.N, None), dtype=float)
        m.site = sl.input(shape=m.N, dtype=str)
        m.low = sl.input(shape=(), dtype=float)
        m.high = sl.input(shape=(), dtype=float)
        m.trials = sl.input(shape=m.N, dtype=int)
        m.y = sl.input(shape=m.N, dtype=int)
        m.a = ~sl.uniform(m.low, m.high, n=sl.levels(m.site))
        m.b = ~sl.std_normal(n=m.X.shape[1])
        m.y = ~sl.binomial_logit(m.trials, m.a[m.site] + (m.X - m.X.mean(0)) @ m.b)
    program, data = sl.to_stan(m), table(12)
    assert program.data == {}
    columns = {"X": data[["x", "y"]], "site": data.site, "trials": data.dose + 1, "y": data.dose}
    bound = m(N=12, low=-1.5, high=2.5, **columns)
    assert program.code == sl.to_stan(bound).code
    assert_same_density(bound, program, sl.to_stan(bound).data)


def test_a_model_without_data_draws_from_its_prior():
    with sl.Model() as m:
        m.mu = ~sl.normal(3, 1)
        m.y = ~sl.poisson(np.exp(m.mu), n=4)
    program = sl.to_stan(m)
    assert "parameters" not in program.code and program.names == {"mu": "mu", "y": "y"}
    loaded(program)


def test_long_chains_and_long_sums():
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.v = ~sl.std_normal(n=3)
        total = m.v
        for k in range(350):
            total = total + np.sin(total) * m.a / (k + 9)
        m.y = ~sl.normal(total, 1)
    program, _ = assert_same_density(m(y=np.ones(3)), points=2)
    assert len(program.code) < 200_000


UNARY = [
    np.tanh,
    np.negative,
    scipy.special.expit,
    lambda x: x**2 / (1 + x**2),
    lambda x: np.where(x > 0.1, np.log1p(x), x),
    lambda x: x - x.mean(),
    lambda x: x.T,
    lambda x: x[..., None],
    lambda x: x[None],
    lambda x: x.sum(-1, keepdims=True),
    lambda x: x.max(0),
    lambda x: sl.logsumexp(x, -1),
    lambda x: sl.softmax(x, 0),
    lambda x: np.cumsum(x, -1),
    lambda x: x.ravel(),
    lambda x: x[::-1],
    lambda x: x[..., 1:],
    lambda x: x[-1],
    lambda x: x[[0, 0, 1]],
    lambda x: x[..., [1, 0]],
    lambda x: x > 0.2,
    lambda x: x * 1,
]
BINARY = [
    np.add,
    np.subtract,
    np.multiply,
    np.maximum,
    np.matmul,
    lambda a, b: a / (2 + abs(b)),
    lambda a, b: np.stack([a, b], -1),
    lambda a, b: np.concatenate([a, b]),
    lambda a, b: np.where(a > b, a, 2),
]
SHAPES = {"s": (), "u": (3,), "v": (2,), "A": (3, 2), "M": (3, 3), "T": (2, 3, 2)}
STEPS = st.tuples(st.sampled_from(UNARY + 2 * BINARY), st.integers(0, 99), st.integers(0, 99))


@settings(max_examples=40, phases=[Phase.generate])
@given(st.lists(STEPS, min_size=4, max_size=14), st.integers(0, 63), st.integers(0, 2**14))
def test_generated_models(steps, data_bits, name_bits):
    """Chains of operations on data and parameters, some of them named; NumPy says which fit."""
    rng = np.random.default_rng(data_bits)
    examples = [rng.normal(size=shape) for shape in SHAPES.values()] + [np.array([1, 0, 1])]
    bound = {name: examples[k] for k, name in enumerate(SHAPES) if k and data_bits >> k & 1}
    with sl.Model() as m:
        for name in [name for name in SHAPES if name not in bound]:
            setattr(m, name, ~sl.std_normal(n=SHAPES[name]))
        traced = [getattr(m, name) for name in (*SHAPES, "k")]
        for number, (function, *places) in enumerate(steps):
            picks = [-1 - place % len(traced) for place in places][: 1 + (function in BINARY)]
            try:
                with np.errstate(all="ignore"):
                    value = np.asarray(function(*[examples[pick] * 1 for pick in picks]))
            except (ValueError, IndexError, TypeError):
                continue
            if not 0 < value.size < 200 or (
                not examples[picks[0]].ndim and function in UNARY[9:14]
            ):
                continue
            examples.append(value)
            traced.append(function(*[traced[pick] * 1 for pick in picks]))
            if name_bits >> number & 1:
                setattr(m, f"step{number}", traced[-1])
                traced[-1] = getattr(m, f"step{number}")
        m.others = ~sl.factor(m.s * sum(np.sin(value * 1.0).sum() for value in traced[:-1]))
        m.y = ~sl.normal(traced[-1] + m.s, 1)
    check(m(**bound, k=examples[6], y=rng.normal(size=examples[-1].shape)), points=3)


@pytest.mark.parametrize("parts", [np.s_[1:, :1], np.s_[::2, 1::2], ([3, 0], [2, 1])])
def test_slices_are_joined_in_the_order_of_the_data(parts):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y[parts[0]] = ~sl.normal(m.mu, 1)
        m.y[parts[1]] = ~sl.normal(m.mu, 3)
    check(m(y=[1.0, 2.0, 4.0, 8.0]))


def test_a_branch_that_is_not_chosen_is_not_computed():
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        root = np.sqrt(m.x - m.a) + np.log1p(m.x - m.a)
        m.y = ~sl.normal(np.where(m.x > m.a, root * np.sin(root), m.a), 1)
    check(m(x=[-5.0, 4.0], y=[0.0, 1.0]))
