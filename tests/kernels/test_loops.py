"""Loops over rows: lengths, groups, fusion, and numbers that are not finite."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels.agreement import assert_agrees, assert_gradient_agrees

from slicpy.arrays import data, gradient, total, variable
from slicpy.arrays.arithmetic import softplus
from slicpy.arrays.functions import ELEMENTWISE
from slicpy.arrays.movement import scatter_add
from slicpy.kernels import Kernel, rows
from slicpy.native import jit


def hierarchical(rng, length, levels=7, columns=3):
    effects, slopes, scale = variable("a", (levels,)), variable("b", (columns,)), variable("s")
    group = data(rng.integers(levels, size=length))
    x, signs = data(rng.normal(size=(length, columns))), data(rng.choice([-1.0, 1.0], length))
    value = total([-softplus(signs * (scale * effects[group] + x @ slopes))])
    values = {leaf: rng.normal(size=leaf.shape) for leaf in (effects, slopes, scale)}
    return values, [value, *gradient(value, list(values))]


def test_every_length_up_to_33(rng, processor):
    for length in range(34):
        assert_agrees(*hierarchical(rng, length, levels=50), processor)


def test_stores_of_every_length_leave_their_neighbours_alone(rng, processor):
    for length in range(34):
        x, y = variable("x", (length,)), variable("y", (40, 2))
        joined = np.concatenate([x * x, y[:, 0], x[::-1], x.max(keepdims=True) if length else x])
        pairs = np.stack([x > 0, x < 1], axis=1)
        values = {x: rng.normal(size=length), y: rng.normal(size=(40, 2))}
        assert_agrees(values, [joined, pairs, x > 0, (x > 0).sum()], processor)


@pytest.mark.parametrize("columns", [3, 20, 40])
def test_long_loops(rng, processor, columns):
    assert_agrees(*hierarchical(rng, 9001, levels=3, columns=columns), processor)


def test_value_and_gradient_are_one_loop_over_the_rows(rng):
    values, outputs = hierarchical(rng, 1000, columns=12)
    loops = str(Kernel(list(values), outputs)).splitlines()
    (main,) = [line for line in loops if "1000" in line]
    assert "in 7 groups" in main and "sum of log1p" in main


def test_other_data_and_sizes_compile_nothing(rng):
    kernels = [
        assert_agrees(*hierarchical(rng, length, levels))
        for length, levels in [(100, 7), (100, 7), (33, 20), (20_000, 900)]
    ]
    assert all(kernel.machine_code is kernels[0].machine_code for kernel in kernels)
    assert kernels[0].cost < kernels[-1].cost


def test_a_dear_function_of_many_short_axes_is_not_unrolled(rng):
    x = variable("x", (40, 4, 4, 4))
    kernel = assert_agrees({x: rng.normal(size=x.shape)}, [scipy.special.log_ndtr(x).sum()])
    assert kernel.text.count("\n") < 3000


def test_avx512_code_compiles(rng):
    if "sse2" not in jit.host().features:
        pytest.skip("not an x86 machine")
    features = jit.host().features | {"avx", "avx2", "fma", "f16c", "avx512f", "avx512dq"}
    values, outputs = hierarchical(rng, 100)
    outputs.append(np.log(next(iter(values))).sum())
    kernel = Kernel(list(values), outputs, jit.Processor("skylake-avx512", features))
    assert "avx512.mask.scalef" in kernel.text and "avx512.mask.getmant" in kernel.text


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 150), min_size=1, max_size=30), st.sampled_from([4, 8]))
def test_grouping_keeps_each_row_once_and_each_lane_in_one_group(counts, lanes):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    plan = rows.by_group(groups, lanes, vectors=16)
    busy = [plan.order[a:b].reshape(-1, lanes)[:, :n].ravel() for a, b, n, *_ in plan.strips]
    assert sorted(np.concatenate(busy)) == list(range(len(groups)))
    assert (plan.strips[:, 1] - plan.strips[:, 0] <= 2 * 16 * lanes).all()
    for start, end in plan.stretches:
        by_lane = groups[plan.order[start:end]].reshape(-1, lanes)
        assert (by_lane == by_lane[0]).all()


def test_crossed_indices_with_an_effect_for_each_row(rng, processor):
    leaves = [variable("a", (30,)), variable("b", (200, 2)), variable("e", (501,))]
    g, h = data(np.sort(rng.integers(30, size=501))), data(rng.integers(200, size=501))
    a, b, e = leaves
    result = np.exp(a[g]) * b[h][:, 0] + np.tanh(b[h][:, 1] + e)
    assert_gradient_agrees({x: rng.normal(size=x.shape) for x in leaves}, result, processor)


def test_value_gradient_and_hessian_by_cluster(rng):
    cluster, z = rng.integers(40, size=300), rng.normal(size=(300, 2))
    y, effects = rng.integers(2, size=300), rng.normal(size=(40, 2))
    u = variable("u", (40, 2))
    eta = (u[data(cluster)] * z).sum(axis=1)
    value = scatter_add(data(y) * eta - softplus(eta), data(cluster), 0, 40)
    (slope,) = gradient(value, [u])
    hessian = np.stack([gradient(slope[:, k], [u])[0] for k in range(2)], axis=1)
    found = Kernel([u], [value, slope, hessian]).instance()(effects)

    for k in range(40):
        design, outcome = z[cluster == k], y[cluster == k]
        p = scipy.special.expit(design @ effects[k])
        assert found[0][k] == pytest.approx(np.log(np.where(outcome, p, 1 - p)).sum())
        np.testing.assert_allclose(found[1][k], design.T @ (outcome - p), atol=1e-12)
        np.testing.assert_allclose(found[2][k], -(design.T * p * (1 - p)) @ design, atol=1e-12)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 0.0, -1.0, 5e-324, 1e308])
def test_sums_keep_values_that_are_not_finite(processor, odd):
    x = variable("x", (11,))
    outputs = [np.log(x).sum(), softplus(x).sum(), np.logaddexp(x, 1).sum(), x.max(), x.sum()]
    for place in (0, 10):
        assert_agrees({x: np.where(np.arange(11) == place, odd, 2.0)}, outputs, processor)


@pytest.mark.parametrize("number", [1e-300, 0.75, 1.4999, 1e300])
def test_running_products_do_not_overflow(number):
    x = variable("x", (50_000,))
    found = Kernel([x], [np.log(x).sum(), softplus(x).sum()]).instance()(number)
    expected = 50_000 * np.array([np.log(number), np.logaddexp(0, number)])
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_sum_of_tiny_softplus_terms_keeps_its_digits():
    x = variable("x", (100,))
    (found,) = Kernel([x], [softplus(x).sum()]).instance()(-50.0)
    assert found == pytest.approx(100 * np.exp(-50), rel=1e-13, abs=0)


def test_powers_and_their_special_cases(processor):
    numbers = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.3, -2.5, 41.7, 1e300, np.inf, -np.inf, np.nan]
    bases, exponents = np.meshgrid(numbers, numbers)
    x, y = variable("x", bases.shape), variable("y", bases.shape)
    (found,) = Kernel([x, y], [x**y], processor).instance()(bases, exponents)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, bases**exponents, rtol=2e-13)


def test_a_special_function_of_counts_runs_once_a_group(rng, processor):
    shape, counts = variable("shape"), rng.poisson(3, 999)
    terms = scipy.special.gammaln(data(counts) + shape) * np.sin(shape * rng.normal(size=999))
    kernel = assert_gradient_agrees({shape: 0.7}, terms.sum(), processor)
    assert f"in {len(set(counts))} groups" in str(kernel)


@pytest.mark.parametrize("share", [0.0, 0.01, 0.3, 1.0])
def test_a_dear_formula_runs_only_on_the_rows_that_choose_it(rng, processor, share):
    effects, scale = variable("a", (9,)), variable("s")
    z = (data(rng.normal(size=301)) - effects[data(rng.integers(9, size=301))]) * scale
    censored, left = rng.random(301) < share, data(rng.random(301) < 0.5)
    tails = np.where(left, scipy.special.log_ndtr(z), scipy.special.gammaln(z * z))
    pointwise = np.where(data(censored), tails, -z * z)
    values = {effects: rng.normal(size=9), scale: 0.8}
    outputs = [pointwise, pointwise.max(), *gradient(pointwise.sum(), list(values))]
    kernel = assert_agrees(values, outputs, processor)
    assert share == 1 or f"loop over {(~censored).sum()}," in str(kernel)


@pytest.mark.parametrize("shape", [(), (13,)])
def test_every_elementwise_op(rng, shape):
    values = {variable("x", shape): rng.uniform(0.1, 0.9, shape) for _ in range(3)}
    ops = [op for name, op in ELEMENTWISE.items() if not name.startswith("log_")]
    assert_agrees(values, [op(*list(values)[: len(op.partials)]) for op in ops])
