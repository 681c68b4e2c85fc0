"""Hand-written targets for the sampler, and a short way to run chains on them."""

import ctypes

import numpy as np

from slicpy.native import jit
from slicpy.native.builder import FLOAT, INT, POINTER, Builder
from slicpy.native.elementary import exp, log1p
from slicpy.nuts import NUTS, run_chain


class Target:
    """`write(code, dim, position, gradient, data)` stores the gradient and returns the density."""

    def __init__(self, write, dim, data=(0.0,)):
        code = Builder(jit.host().features)
        position, value, gradient, numbers = (
            code.load(code.table.offset(slot), POINTER) for slot in range(4)
        )
        size = code.load(code.table.offset(4), INT)
        code.store(value, write(code, size, position, gradient, numbers))
        self.machine_code = jit.compiled(code.finish(), jit.host())
        self.address = self.machine_code.address
        self.position, self.value, self.gradient = np.zeros(dim), np.zeros(1), np.zeros(dim)
        self.data = np.array(data, dtype=float).ravel()
        arrays = self.position, self.value, self.gradient, self.data
        self.table = np.array([*(array.ctypes.data for array in arrays), dim])

    def __call__(self, position):
        self.position[:] = position
        self.machine_code.run(self.table.ctypes.data)
        return self.value[0], self.gradient.copy()


class PythonTarget:
    """Calls `density(position) -> (value, gradient)` back in Python."""

    def __init__(self, density, dim):
        self.position, self.value, self.gradient = np.zeros(dim), np.zeros(1), np.zeros(dim)
        self.table = np.zeros(1, np.int64)

        def kernel(_):
            self.value[0], self.gradient[:] = density(self.position.copy())

        self.callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(kernel)
        self.address = ctypes.cast(self.callback, ctypes.c_void_p).value


def independent(term, scales, means=0.0):
    """Coordinates with `term(z) -> (log density, slope)` at `z = (x - mean) / scale`."""

    def write(code, dim, position, gradient, data):
        with code.loop(dim) as loop:
            i, total = loop.index, loop.carry(code.constant(0.0))
            mean, inverse = (code.load(data.offset(2 * i + k), FLOAT) for k in range(2))
            value, slope = term((code.load(position.offset(i), FLOAT) - mean) * inverse)
            code.store(gradient.offset(i), slope * inverse)
            loop.update(total, result := total + value)
        return code.after(result)

    pairs = np.column_stack(np.broadcast_arrays(means, 1 / np.asarray(scales, dtype=float)))
    return Target(write, len(pairs), pairs)


def normal(z):
    return -0.5 * z * z, -z


def student_4(z):
    return -2.5 * log1p(0.25 * z * z), -5.0 * z / (4.0 + z * z)


def log_exponential(z):
    return z - exp(z), 1.0 - exp(z)


def _quadratic(code, dim, position, gradient, precision):
    with code.loop(dim) as rows:
        total = rows.carry(code.constant(0.0))
        with code.loop(dim) as columns:
            partial = columns.carry(code.constant(0.0))
            entry = code.load(precision.offset(rows.index * dim + columns.index), FLOAT)
            slope = partial - entry * code.load(position.offset(columns.index), FLOAT)
            columns.update(partial, slope)
        slope = code.after(slope)
        code.store(gradient.offset(rows.index), slope)
        result = total + 0.5 * slope * code.load(position.offset(rows.index), FLOAT)
        rows.update(total, result)
    return code.after(result)


def correlated(covariance):
    target = Target(_quadratic, len(covariance), np.linalg.inv(covariance))
    target.gradient_cost = 20 + len(covariance) ** 2
    return target


def walled(covariance, wall, beyond, in_gradient):
    """A Gaussian whose density, or else slope, is `beyond` once `x[0]` passes `wall`."""

    def write(code, dim, position, gradient, precision):
        value = _quadratic(code, dim, position, gradient, precision)
        outside = code.load(position, FLOAT) > wall
        if not in_gradient:
            return outside.select(beyond, value)
        code.store(gradient, outside.select(beyond, code.reload(gradient, FLOAT)))
        return value

    return Target(write, len(covariance), np.linalg.inv(covariance))


def rotated(variances, seed=0):
    """A covariance matrix with the given eigenvalues, along random axes."""
    size = len(variances)
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))[0]
    return (axes * variances) @ axes.T


# Rubin (1981), "Estimation in parallel randomized experiments".
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def eight_schools():
    """The mean, the log of the spread, and eight standardised effects."""

    def write(code, dim, position, gradient, data):
        mean, log_spread, *effects = (code.load(position.offset(i), FLOAT) for i in range(10))
        spread = exp(log_spread)
        square = spread * spread * 0.04
        value = log_spread - log1p(square) - 0.02 * mean * mean
        by_mean, by_spread = -0.04 * mean, 1.0 - 2.0 * square / (1.0 + square)
        for school, effect in enumerate(effects):
            miss = float(EFFECTS[school]) - mean - spread * effect
            pull = miss * float(ERRORS[school] ** -2)
            value -= 0.5 * (miss * pull + effect * effect)
            by_mean, by_spread = by_mean + pull, by_spread + pull * spread * effect
            code.store(gradient.offset(2 + school), pull * spread - effect)
        code.store(gradient, by_mean)
        code.store(gradient.offset(1), by_spread)
        return value

    target = Target(write, 10)
    target.gradient_cost = 60
    return target


def funnel(width):
    """A log spread that is Normal(0, width), and eight centred effects."""

    def write(code, dim, position, gradient, _):
        log_spread, *effects = (code.load(position.offset(i), FLOAT) for i in range(9))
        tightness = exp(-2.0 * log_spread)
        value = -0.5 * width**-2 * log_spread * log_spread - 8.0 * log_spread
        by_spread = -(width**-2) * log_spread - 8.0
        for i, effect in enumerate(effects):
            value -= 0.5 * tightness * effect * effect
            by_spread += tightness * effect * effect
            code.store(gradient.offset(1 + i), -tightness * effect)
        code.store(gradient, by_spread)
        return value

    return Target(write, 9)


def chain(target, draws=1000, seed=0, start=None, stop=None, retune=None, warm=None, **settings):
    if start is None:
        start = np.random.default_rng(seed).uniform(-2, 2, len(target.position))
    progress = np.zeros(2, np.int64)
    stop = np.zeros(1, np.int64) if stop is None else stop
    sequence = np.random.SeedSequence(seed)
    return run_chain(target, start, NUTS(**settings), draws, sequence, progress, stop, retune, warm)
