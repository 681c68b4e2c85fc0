"""Scans and linear algebra."""

import numpy as np
import pytest
from kernels.agreement import assert_agrees, assert_gradient_agrees

import slicpy as sl
from slicpy.arrays import FUNCTIONS, data, gradient, linalg, variable
from slicpy.arrays.scan import scan
from slicpy.kernels import Kernel

logsumexp = FUNCTIONS["logsumexp"].lower


def hidden_markov(rng, steps, states):
    moves, means = variable("moves", (states, states)), variable("means", (states,))
    emitted = -((data(rng.normal(size=(steps, 1))) - means) ** 2)

    def step(carries, elements):
        return [logsumexp(carries[0][:, None] + moves, axis=0) + elements[0]], []

    (last,), _ = scan(step, [means], [emitted])
    return {leaf: rng.normal(size=leaf.shape) for leaf in (moves, means)}, logsumexp(last)


@pytest.mark.parametrize("states", [2, 6])
@pytest.mark.parametrize("steps", [0, 1, 6])
def test_hidden_markov(rng, steps, states):
    assert_gradient_agrees(*hidden_markov(rng, steps, states))


def test_the_length_of_a_scan_is_not_in_its_code(rng):
    short, long = (assert_gradient_agrees(*hidden_markov(rng, steps, 2)) for steps in (20, 200))
    assert short.text == long.text


def test_nested_scans_and_their_second_derivatives(rng, processor):
    x, rate = variable("x", (6, 7)), variable("rate")

    def inner(carries, elements):
        return [np.sin(rate * carries[0] + np.exp(elements[0]))], [carries[0]]

    def outer(carries, elements):
        (last,), (path,) = scan(inner, carries, elements, backwards=True)
        return [last], [path]

    _, (paths,) = scan(outer, [rate], [x])
    (slope,) = gradient((paths**2).sum(), [rate])
    assert_gradient_agrees({x: rng.normal(size=(6, 7)), rate: 0.4}, slope, processor)


@pytest.mark.parametrize("length", [2, 9])
def test_carries_that_change_places(rng, length):
    a, b = variable("a", (length,)), variable("b", (length,))
    last, _ = scan(lambda c, x: ([c[1], c[0] + x[0]], []), [a, b], [data(np.arange(7.0))])
    assert_agrees({a: rng.normal(size=length), b: rng.normal(size=length)}, last)


def test_a_scan_that_factorises_known_matrices_and_gathers(rng):
    roots, x = rng.normal(size=(5, 6, 6)), variable("x", (6,))
    sequences = [data(roots @ roots.mT + np.eye(6)), data(rng.integers(6, size=(5, 6)))]

    def step(carries, elements):
        return [linalg.solve(elements[0], carries[0][elements[1]][:, None])[:, 0] + x], []

    assert_gradient_agrees({x: rng.normal(size=6)}, scan(step, [x], sequences)[0][0])


@pytest.mark.parametrize("batch", [(), (2,), (9,), (33,)])
@pytest.mark.parametrize("n", [1, 3, 5])
def test_factorisations(rng, batch, n):
    a, b = variable("a", (*batch, n, n)), variable("b", (n, 2))
    root = rng.normal(size=a.shape)
    outputs = [linalg.cholesky(a), linalg.solve(a, b), linalg.log_abs_det(a)]
    outputs += [linalg.solve_triangular(m, b, lower) for m in (a, a.mT) for lower in (True, False)]
    assert_agrees({a: root @ root.mT + np.eye(n), b: rng.normal(size=(n, 2))}, outputs)


@pytest.mark.parametrize("n", [2, 6])
def test_a_matrix_that_fails_spoils_only_itself(n):
    a = variable("a", (5, n, n))
    matrices = np.tile(np.eye(n), (5, 1, 1))
    matrices[3, -1, -1] = 0.0
    outputs = [linalg.cholesky(a), linalg.solve(a, data(np.ones((n, 1)))), linalg.log_abs_det(a)]
    factor, _, logs = assert_agrees({a: matrices}, outputs).instance()(matrices)
    assert np.isnan(factor).all(axis=(1, 2)).tolist() == [False, False, False, True, False]
    assert logs.tolist() == [0, 0, 0, -np.inf, 0]


@pytest.mark.parametrize("sizes", [(50, 40, 1), (1, 40, 50), (50, 6, 2), (9, 8, 7), (3, 100, 3)])
def test_products(rng, sizes):
    rows, inner, columns = sizes
    a, b = variable("a", (inner, rows)), variable("b", (inner, columns))
    result = a.T @ b + data(rng.normal(size=(rows, 2 * inner)))[:, ::2] @ b[::-1]
    assert_gradient_agrees({leaf: rng.normal(size=leaf.shape) for leaf in (a, b)}, result)


def test_a_long_chain_of_statements(rng):
    with sl.Model() as m:
        last = 0.0
        for k in range(150):
            setattr(m, f"x{k}", ~sl.normal(last, 1))
            last = np.tanh(getattr(m, f"x{k}"))
        m.y = ~sl.normal(last, 1)
    kernel = sl.log_density(m(y=1.0)).kernel
    assert_agrees({kernel.inputs[0]: rng.normal(size=150)}, kernel.outputs)


def test_a_result_that_nothing_reads_is_not_computed():
    x = variable("x", (20,))
    last, _ = scan(lambda c, e: ([c[0] + e[0], np.exp(c[1])], [np.exp(c[0])]), [x[0], x[1]], [x])
    assert "@exp" not in Kernel([x], [last[0]]).text
