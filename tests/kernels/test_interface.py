"""Kernels, their instances, and Python callbacks."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels.agreement import assert_agrees

from slicpy.arrays import data, literal, variable
from slicpy.arrays.callback import Callback
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError
from slicpy.kernels import Kernel, emit_scalars
from slicpy.native import jit
from slicpy.native.ufunc import as_numpy


def test_outputs_may_be_inputs_known_repeated_or_empty(rng):
    x, flags, counts = variable("x", (2, 9)), variable("f", (9,), bool), variable("n", (), int)
    values = {x: rng.normal(size=(2, 9)), flags: rng.random(9) < 0.5, counts: 3}
    known = [data(np.arange(11)), data(np.eye(5, dtype=bool)), literal(2.5), data(True)]
    assert_agrees(values, [x, x, x.T, flags, counts * flags, x[:, :0], flags.max(), *known])


def test_no_inputs_and_no_outputs():
    assert Kernel([], []).instance()() == []


def test_a_variable_that_is_not_an_input_is_refused_at_once():
    with pytest.raises(ModelError, match="'lost' has no value"):
        Kernel([], [variable("lost") + 1])


def test_an_index_from_outside_stays_within_its_array():
    x, index = variable("x", (5,)), variable("i", (6,), int)
    (found,) = Kernel([x, index], [x[index]]).instance()(
        np.arange(5), [4, 1, 2, 10**12, -(10**12), 3]
    )
    assert found.tolist() == [4, 1, 2, 0, 0, 3]


def test_threads_have_their_own_workspaces(rng):
    x, index = variable("x", (50,)), rng.integers(50, size=20_000)
    kernel = Kernel([x], [(np.exp(x)[data(index)] * x[0]).sum()])

    def work(seed):
        instance, point = kernel.instance(), np.random.default_rng(seed).normal(size=50)
        return [instance(point)[0] for _ in range(100)], np.exp(point)[index].sum() * point[0]

    with ThreadPoolExecutor(4) as pool:
        for found, expected in pool.map(work, range(4)):
            np.testing.assert_allclose(found, expected)


def test_code_outlives_the_cache_and_is_freed_from_a_cycle():
    x = variable("x")
    kept, cycle = Kernel([x], [x * 2.5]).instance(), [Kernel([x], [x * 3.5])]
    cycle.append(cycle)
    del cycle
    jit.compiled.cache_clear()
    gc.collect()
    assert kept(2.0) == [5.0]


def test_callbacks_between_loops_and_within_a_scan(rng):
    x = variable("x", (6, 5))
    middle = Callback("middle", lambda a, b: np.median(a * b), (), float)
    weights = data(rng.normal(size=(6, 5)))

    def step(carries, elements):
        return [middle(elements[0] + carries[0], elements[1])], []

    (last,), _ = scan(step, [middle(np.exp(x).T, weights.T)], [x, weights])
    assert_agrees({x: rng.normal(size=(6, 5))}, [last * x])


def test_a_callback_that_raises():
    def root(value):
        if value < 0:
            raise KeyError("negative")
        return np.sqrt(value)

    x, stop = variable("x"), np.zeros(1, np.int64)
    instance = Kernel([x], [Callback("root", root, (), float)(x) + 1]).instance(stop)
    instance.inputs[0][...] = -1.0
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(instance.address)(instance.table.ctypes.data)
    assert isinstance(instance.error, KeyError) and stop[0] == 1 and np.isnan(instance.outputs[0])
    with pytest.raises(KeyError, match="negative"):
        instance.run()
    assert instance(4.0) == [3.0]


def test_scalars_in_a_kernel_built_by_hand():
    x = variable("x")
    graph = np.where(x > 0, np.exp(x) * data(3.0), -x)
    function = as_numpy(lambda value: emit_scalars([graph], {x: value})[0])
    np.testing.assert_allclose(function([-2.0, 1.0]), [2.0, 3 * np.e])
