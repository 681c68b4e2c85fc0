"""The time of one gradient beside JAX and stanli, where they are installed; and time to compile.

python benchmarks/gradients.py [model ...]

slicpy and JAX are each timed in a compiled loop, as their samplers call them. stanli has no such
loop, so it is set against a call of slicpy from Python. Parameters are as written.
"""

import importlib.util
import sys
import time
import timeit

import numpy as np
from gradient_models import MODELS
from threadpoolctl import threadpool_limits

import slicpy as sl
from slicpy.native import jit
from slicpy.native.builder import INT, POINTER, Builder


def microseconds(function, calls):
    """Of one call, where `function` makes this many."""
    function()
    return min(timeit.repeat(function, number=1, repeat=9, timer=time.process_time)) / calls * 1e6


def in_native_loop(density, theta, calls):
    code = Builder()
    kernel, table = code.load(code.table, POINTER), code.load(code.table.offset(1), POINTER)
    with code.loop(code.load(code.table.offset(2), INT)):
        code.invoke(kernel, table)
    loop, instance = jit.compiled(code.finish(), jit.host()), density.kernel.instance()
    instance.inputs[0][:] = theta
    arguments = np.array([instance.address, instance.table.ctypes.data, calls])
    return microseconds(lambda: loop.run(arguments.ctypes.data), calls)


def in_python_loop(function, theta, calls):
    return microseconds(lambda: [function(theta) for _ in range(calls)], calls)


def with_jax(log_density, density, theta, calls):
    if not importlib.util.find_spec("jax"):
        return np.nan
    import jax

    jax.config.update("jax_enable_x64", True)
    both = jax.value_and_grad(lambda point: log_density(jax.numpy, point))
    np.testing.assert_allclose(both(theta)[1], density(theta)[1], rtol=1e-6, atol=1e-8)

    def step(_, state):
        value, slope = both(state[0])
        return state[0] + 1e-30 * slope, state[1] + value

    loop = jax.jit(lambda point: jax.lax.fori_loop(0, calls, step, (point, 0.0)))
    return microseconds(lambda: jax.block_until_ready(loop(theta)), calls)


def with_stanli(model, theta, calls):
    if not importlib.util.find_spec("stanli"):
        return np.nan
    import stanli

    program = sl.to_stan(model)
    peer = stanli.Model(stan_code=program.code, data=program.data, fast_math=True)
    return in_python_loop(peer.log_prob_grad, theta, calls)


def milliseconds_to_compile(model):
    jit.compiled.cache_clear()
    start = time.process_time()
    density = sl.log_density(model)
    return density, (time.process_time() - start) * 1e3


def main(names):
    print(f"{'':20}{'gradient, microseconds':^40}{'compile, ms':^20}")
    headings = ["slicpy", "JAX", "by Python", "stanli", "1x data", "10x data"]
    print(f"{'':20}" + "".join(f"{heading:>10}" for heading in headings))
    for name in names or MODELS:
        make, rng = MODELS[name], np.random.default_rng(0)
        sl.log_density(make(rng, 1)[0])  # Imports are not part of compiling.
        model, log_density = make(rng, 1)
        density, small = milliseconds_to_compile(model)
        _, large = milliseconds_to_compile(make(rng, 10)[0])
        theta = 0.3 * rng.normal(size=density.dim)
        calls = int(np.clip(2e6 / density.kernel.cost, 50, 2000))
        times = [
            in_native_loop(density, theta, calls),
            with_jax(log_density, density, theta, calls),
            in_python_loop(density, theta, calls),
            with_stanli(model, theta, calls),
        ]
        print(f"{name:20}{''.join(f'{one:10.2f}' for one in times)}{small:10.0f}{large:10.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
