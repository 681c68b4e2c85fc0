"""Samplers in vector instructions, for arrays large enough to repay their compilation.

Random bits are SplitMix64's, which are a function of a counter, so lanes need no state. Each call
takes its starting point from the NumPy generator.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from slicpy.arrays.axes import Shape
from slicpy.native import jit
from slicpy.native.builder import BOOL, FLOAT, INT, LANES, POINTER, Builder, Operand, Value
from slicpy.native.elementary import cos, exp, expit, log, log1p, small_sine
from slicpy.native.lanes import at_most

LEAST_SIZE = 40_000
LARGEST_MEAN = 100.0  # of a count that is found by walking up from 0
NORMAL_BLOCK = 512
STEPS_A_CHECK = 12
DECLINED = -1  # in place of a value that is left to another sampler
_INCREMENT, _MIXERS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_BITS_OF_ONE = 0x3FF0000000000000


def _signed(bits: int) -> int:
    return bits - (1 << 64)


def _mixed(bits: Value) -> Value:
    for shift, mixer in _MIXERS:
        bits = (bits ^ (bits >> shift)) * _signed(mixer)
    return bits ^ (bits >> 31)


def _as_uniform(bits: Value) -> Value:
    return ((bits >> 12) | _BITS_OF_ONE).reinterpret() - (1 - 2.0**-53)


class Source:
    """Independent random numbers for each element, numbered by the sampler that uses them."""

    def __init__(self, seed: Value, element: Value, size: Value) -> None:
        self.code, self.seed, self.element, self.size = seed.code, seed, element, size

    def uniform(self, number: int = 0) -> Value:
        """Strictly between 0 and 1."""
        state = self.seed + (self.element + self.size * number) * _signed(_INCREMENT)
        return _as_uniform(_mixed(state))

    def normal(self) -> Value:
        """Box and Muller's transform of uniforms 0 and 1."""
        radius = self.code.intrinsic("sqrt", log(self.uniform(0)) * -2.0)
        return radius * cos(self.uniform(1) * math.pi)


class Sampler:
    """`formula(source, *arguments)` gives one value of `kind` from float arguments."""

    def __init__(self, formula: Callable[..., Value], kind: str = FLOAT) -> None:
        self.formula, self.kind = formula, kind
        self._kernel = functools.cache(self._compile)

    def _compile(self, varying: tuple[bool, ...]) -> jit.MachineCode:
        code = Builder(jit.host().features)
        size, seed = (code.load(code.table.offset(i), INT) for i in range(2))
        output, *inputs = (
            code.load(code.table.offset(i + 2), POINTER) for i in range(len(varying) + 1)
        )
        with code.loop(size, LANES) as loop:
            start = at_most(loop.index, size - LANES)  # the last vector redoes a few elements
            arguments = [
                code.load(at.offset(start), FLOAT, True) if varies else code.load(at, FLOAT).widen()
                for at, varies in zip(inputs, varying)
            ]
            source = Source(seed, start + code.lane_numbers(), size)
            code.store(output.offset(start), self.formula(source, *arguments).convert(self.kind))
        return jit.compiled(code.finish(), jit.host())

    def __call__(self, rng: Generator, size: Shape, *arguments: ArrayLike) -> np.ndarray:
        values = np.empty(size, float if self.kind == FLOAT else np.int64)
        if values.size < LANES:
            raise ValueError(f"A bulk sampler needs at least {LANES} elements.")
        varying = tuple(np.size(argument) > 1 for argument in arguments)
        inputs = [
            np.ascontiguousarray(np.broadcast_to(argument, size) if varies else argument, float)
            for argument, varies in zip(arguments, varying)
        ]
        addresses = [array.ctypes.data for array in (values, *inputs)]
        table = np.array([values.size, rng.integers(-(2**63), 2**63), *addresses], np.int64)
        self._kernel(varying).run(table.ctypes.data)
        return values


@functools.cache
def _normal_blocks(varying: tuple[bool, ...]) -> jit.MachineCode:
    """Both of Box and Muller's values, one for each half of a block that stays in cache."""
    code, half = Builder(jit.host().features), NORMAL_BLOCK // 2
    size, seed = (code.load(code.table.offset(i), INT) for i in range(2))
    output, *inputs = (code.load(code.table.offset(i), POINTER) for i in (2, 3, 4))
    stride = (LANES * _INCREMENT + (1 << 63)) % (1 << 64) - (1 << 63)

    def finish(place: Value, standard: Value) -> None:
        location, scale = (
            code.load(at.offset(place), FLOAT, True) if varies else code.load(at, FLOAT).widen()
            for at, varies in zip(inputs, varying)
        )
        code.store(output.offset(place), location + scale * standard)

    with code.loop(size, NORMAL_BLOCK) as block:
        first, second = output.offset(block.index), output.offset(block.index + half)
        start = seed + (block.index + code.lane_numbers()) * _signed(_INCREMENT)
        with code.loop(half, LANES) as loop:  # Short loops run faster than one long one.
            state = loop.carry(start)
            bits = _mixed(state)
            others = (bits ^ (bits >> 29)) * _signed(_MIXERS[0][1])  # one more round: the angle
            code.store(first.offset(loop.index), _as_uniform(bits))
            code.store(second.offset(loop.index), _as_uniform(others))
            loop.update(state, state + stride)
        with code.loop(half, LANES) as loop:
            at = first.offset(loop.index)
            code.store(at, log(code.reload(at, FLOAT, True)) * -2.0)
        with code.loop(half, LANES) as loop:
            radius = code.intrinsic("sqrt", code.reload(first.offset(loop.index), FLOAT, True))
            half_angle = (code.reload(second.offset(loop.index), FLOAT, True) - 0.5) * math.pi
            sine, cosine = small_sine(half_angle), small_sine(-abs(half_angle) + math.pi / 2)
            finish(block.index + loop.index, radius * (1.0 - sine * sine * 2.0))
            finish(block.index + loop.index + half, radius * sine * cosine * 2.0)
    return jit.compiled(code.finish(), jit.host())


def fill_normal(rng: Generator, out: np.ndarray, location: ArrayLike, scale: ArrayLike) -> None:
    """Draw into a C-contiguous array."""
    varying = tuple(np.size(argument) > 1 for argument in (location, scale))
    inputs = [
        np.ascontiguousarray(np.broadcast_to(x, out.shape) if varies else x, float).reshape(-1)
        for x, varies in zip((location, scale), varying)
    ]
    flat, size = out.reshape(-1), out.size // NORMAL_BLOCK * NORMAL_BLOCK
    if size:
        addresses = [array.ctypes.data for array in (flat, *inputs)]
        table = np.array([size, rng.integers(-(2**63), 2**63), *addresses], np.int64)
        _normal_blocks(varying).run(table.ctypes.data)
    rest = [x[size:] if varies else x[0] for x, varies in zip(inputs, varying)]
    flat[size:] = rest[0] + rest[1] * rng.standard_normal(out.size - size)


def normal(rng: Generator, size: Shape) -> np.ndarray:
    values = np.empty(size)
    fill_normal(rng, values, 0.0, 1.0)
    return values


def _any(lanes: Value) -> Value:
    return lanes.code.call(f"llvm.vector.reduce.or.v{LANES}i1", lanes, kind=BOOL)


def _gamma(source: Source, shape: Value) -> Value:
    """One try of Marsaglia and Tsang's rejection, at a shape above 1, and then scaled back."""
    is_small = shape < 1.0
    centre = is_small.select(shape + 1.0, shape) - 1 / 3
    z = source.normal()
    root = z * (1.0 / source.code.intrinsic("sqrt", centre * 9.0)) + 1.0
    cube = root * root * root
    bound = z * z * 0.5 + centre * (1.0 - cube + log(abs(cube)))
    excess = log(source.uniform(2)) - bound  # if negative, it is the log of a fresh uniform
    value = cube * centre * is_small.select(exp(excess * (1.0 / shape)), 1.0)
    return ((root > 0.0) & (excess < 0.0)).select(value, float(DECLINED))


def _count(source: Source, mean: Value, log_first: Value, slope: Operand, rise: Value) -> Value:
    """Inversion, where the probability of k is that of k - 1 times `slope + rise / k`."""
    code, is_walked = source.code, mean <= LARGEST_MEAN
    first, zero = exp(log_first), code.constant(0.0).widen()
    with code.loop(10 * int(LARGEST_MEAN), STEPS_A_CHECK, start=1) as walk:
        carried = [walk.carry(x) for x in (first, source.uniform() - first, zero)]
        mass, rest, count = carried
        for step in range(STEPS_A_CHECK):
            count = (rest > 0.0).select(count + 1.0, count)
            mass = mass * (rise * (1.0 / (walk.index + step).convert(FLOAT)) + slope)
            rest = rest - mass
        for variable, value in zip(carried, (mass, rest, count)):
            walk.update(variable, value)
        is_spent = (count > mean) & (mass < 1e-18)  # only rounding is left of the uniform
        walk.only_while = _any(is_walked & (rest > 0.0) & ~is_spent)
    return is_walked.select(code.after(count), float(DECLINED))


def _poisson(source: Source, rate: Value) -> Value:
    return _count(source, rate, -rate, 0.0, rate)


def _binomial(source: Source, trials: Value, theta: Value) -> Value:
    is_flipped = theta > 0.5
    rarer = is_flipped.select(1.0 - theta, theta)
    odds = rarer / (1.0 - rarer)
    count = _count(source, trials * rarer, trials * log1p(-rarer), -odds, (trials + 1.0) * odds)
    count = at_most(count, trials)
    return (is_flipped & (count >= 0.0)).select(trials - count, count)


uniform = Sampler(Source.uniform)
gamma = Sampler(_gamma)
logistic = Sampler(lambda source: log(source.uniform() / (1.0 - source.uniform())))
bernoulli_logit = Sampler(lambda source, alpha: source.uniform() < expit(alpha), INT)
poisson = Sampler(_poisson, INT)
poisson_log = Sampler(lambda source, alpha: _poisson(source, exp(alpha)), INT)
binomial = Sampler(_binomial, INT)
binomial_logit = Sampler(lambda source, n, alpha: _binomial(source, n, expit(alpha)), INT)
