"""Reductions of tiles. A sum of logarithms becomes the logarithm of a running product."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.elementwise import Elementwise
from slicpy.kernels.terms import Domain, Fold, Program, Term
from slicpy.kernels.tiles import Lowered, Tile, domain_of, mapped, scratch, store
from slicpy.native import elementary
from slicpy.native.builder import Value
from slicpy.native.lanes import at_least

ADD = Fold("sum", operator.add, 0, operator.add, 0)
LARGEST = Fold("max", ops.maximum.llvm, -math.inf, ops.maximum.llvm, -math.inf)
LARGEST_INTEGER = Fold("max", ops.maximum.llvm, -(2**63), ops.maximum.llvm, -(2**63))
ANY = Fold("max", operator.or_, False, operator.or_, False)
# Factors lie in [0.75, 2], and a strip of rows is too short for their product to overflow.
_LOGS = Fold("sum of log", operator.add, 0, operator.mul, 1, elementary.log)
_LOG1PS = Fold("sum of log1p", operator.add, 0, lambda q, x: q * (x + 1.0) + x, 0, elementary.log1p)
_DEEPEST_LOGARITHM = 8
_LONGEST_CHAIN = 6


def _internal(name: str, llvm: Callable[..., Value], arity: int = 1) -> Elementwise:
    """An op that only kernels compute."""
    return Elementwise(name, NotImplemented, llvm, *[None] * arity)


def _power_from_magnitude(x: Value, y: Value, magnitude: Value) -> Value:
    """x ** y, given exp(y log|x|), with the C library's special cases."""
    is_whole = y.code.intrinsic("floor", y).equals(y)
    is_odd = is_whole & y.code.intrinsic("floor", y * 0.5).differs(y * 0.5)
    magnitude = (y.equals(0.0) | x.equals(1.0) | (x.equals(-1.0) & is_whole)).select(1.0, magnitude)
    signed = is_odd.select(x.code.intrinsic("copysign", magnitude, x), magnitude)
    return ((x < 0.0) & (x > -math.inf) & ~is_whole).select(math.nan, signed)


_signed_power = _internal("signed_power", _power_from_magnitude, 3)
_decay = _internal("decay", elementary.decay)
_log1p_of_decay = _internal("log1p_of_decay", elementary.log1p_of_decay)
_expit = _internal("expit", lambda x, decay: (x < 0.0).select(decay, 1.0) / (decay + 1.0), 2)
_positive_part = _internal("positive_part", lambda x: at_least(x, 0.0))
_mantissa = _internal("mantissa", lambda x: elementary.split_float(x.widen())[0])
_exponent = _internal("exponent", lambda x: elementary.split_float(x.widen())[1])


def applied(program: Program, op: Elementwise, *args: Term) -> Term:
    """An elementwise op, in parts that a sum can take apart and a gradient can share."""
    apply = program.apply
    if op is ops.softplus:
        return apply(_positive_part, *args) + apply(_log1p_of_decay, _decay_of(*args))
    if op is ops.expit:
        return apply(_expit, *args, _decay_of(*args))
    if op is ops.logaddexp:
        gap = apply(ops.where, apply(ops.equal, *args), program.constant(0.0), args[0] - args[1])
        return apply(ops.maximum, *args) + apply(_log1p_of_decay, _decay_of(gap))
    if op is ops.power and any(arg.dims - program.block.bound for arg in args):
        logarithm = apply(ops.log, apply(ops.absolute, args[0]))
        return apply(_signed_power, *args, apply(ops.exp, logarithm * args[1]))
    return apply(op, *args)


def _decay_of(x: Term) -> Term:
    return x.program.apply(_decay, x.args[0] if x.op is ops.negative else x)


def reduced(program: Program, tile: Tile, axes: Sequence[int], dtype: type, fold: Fold) -> Lowered:
    others = [axis for axis in range(len(tile.dims)) if axis not in axes]
    dims = tuple(tile.dims[axis] for axis in others)
    op = ops.add if fold is ADD else ops.logical_or if fold is ANY else ops.maximum
    join = functools.partial(program.apply, op)
    grouped = tile.cells.transpose([*others, *axes])
    cells = np.empty(grouped.shape[: len(others)], object)
    for place in np.ndindex(cells.shape):
        terms = list(grouped[(*place, ...)].flat) or [program.constant(dtype(0))]
        # Several short chains, which the processor can overlap.
        chains = [terms[k : k + _LONGEST_CHAIN] for k in range(0, len(terms), _LONGEST_CHAIN)]
        cells[place] = functools.reduce(join, [functools.reduce(join, one) for one in chains])

    domain = domain_of(tile.dims)
    if domain == domain_of(dims):
        return Tile(cells, dims)
    if not any(dims):
        return Tile(mapped(lambda term: _total(program, term, domain, fold), cells), dims)

    target = scratch(program, Tile(cells, dims).shape, dtype, dims)
    assert target.buffer is not None
    if fold.neutral:
        store(program, target, Tile(np.full(cells.shape, program.constant(fold.neutral)), dims))
    target.buffer.cleared = not fold.neutral
    fills = list(target.buffer.needs)
    for access, term in zip(target.accesses(dims).flat, cells.flat):
        program.write(access, term, domain, fold).needs += fills
    return target


def _total(program: Program, term: Term, domain: Domain, fold: Fold) -> Term:
    if fold is not ADD or term.dtype is not float:
        return program.reduce(term, domain, fold)
    rest, logarithms = _split(program, term, domain, _DEEPEST_LOGARITHM)
    return logarithms if rest.equals(0) else program.reduce(rest, domain, ADD) + logarithms


def _split(program: Program, term: Term, domain: Domain, depth: int) -> tuple[Term, Term]:
    """What is left to add up by row, and the sum of the logarithms that were taken out."""
    op, zero = term.op, program.constant(0.0)
    if depth == 0 or not domain <= term.dims or not isinstance(op, Elementwise):
        return term, zero
    if op is _log1p_of_decay:
        return zero, program.reduce(term.args[0], domain, _LOG1PS)
    if op is ops.log:
        rest = program.apply(_exponent, *term.args) * program.constant(elementary.LOG_2)
        return rest, program.reduce(program.apply(_mantissa, *term.args), domain, _LOGS)
    if op in (ops.add, ops.subtract, ops.negative):
        rests, sums = zip(*(_split(program, arg, domain, depth - 1) for arg in term.args))
        if any(one is not zero for one in sums):
            is_empty = all(rest is zero for rest in rests)
            return zero if is_empty else program.apply(op, *rests), program.apply(op, *sums)
    if op in (ops.multiply, ops.masked_multiply) and not term.args[0].dims & domain:
        weight = term.args[0]
        rest, logarithms = _split(program, term.args[1], domain, depth - 1)
        if logarithms is not zero:
            rest = zero if rest is zero else program.apply(op, weight, rest)
            return rest, program.apply(op, weight, logarithms)
    return term, zero
