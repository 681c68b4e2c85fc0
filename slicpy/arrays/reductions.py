"""Sums, maxima and running sums along axes."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from slicpy.arrays.arithmetic import add, multiply, negative, subtract, where
from slicpy.arrays.array import Array, Op, literal, node, size
from slicpy.arrays.axes import Shape
from slicpy.arrays.elementwise import cast
from slicpy.arrays.movement import BROADCAST, broadcast, full, reshape
from slicpy.errors import ModelError


def _without(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def kept(reduced: Array, shape: Shape, axes: tuple[int, ...]) -> Array:
    """A reduction of an array of this shape, with its axes put back at length 1."""
    return reshape(reduced, tuple(1 if axis in axes else n for axis, n in enumerate(shape)))


def sum_over(x: Array, axes: tuple[int, ...]) -> Array:
    x = cast(x, int) if x.dtype is bool else x
    shape = _without(x.shape, axes)
    if not axes:
        return x
    if x.size == 0:
        return full(shape, x.dtype(0))
    if x.op is BROADCAST and (summed := _sum_of_repeats(x, axes)) is not None:
        return broadcast(summed, shape)
    if not x.known and x.op is negative:
        return -sum_over(x.inputs[0], axes)
    if not x.known and x.op is multiply and not x.inputs[0].shape:
        return x.inputs[0] * sum_over(x.inputs[1], axes)
    return node(SUM, [x], (axes,), shape, x.dtype)


def _sum_of_repeats(x: Array, axes: tuple[int, ...]) -> Array | None:
    source = x.inputs[0]
    added = x.ndim - source.ndim
    new_axes = [axis for axis in axes if axis < added]
    if not new_axes:
        return None
    rest = sum_over(source, tuple(axis - added for axis in axes if axis >= added))
    repeated = [a for a in axes if a < added or source.shape[a - added] != x.shape[a]]
    return _count(x.shape[axis] for axis in repeated) * rest


def _count(lengths: Iterable[int]) -> Array:
    return math.prod(map(size, lengths), start=literal(1))


def max_over(x: Array, axes: tuple[int, ...]) -> Array:
    if any(x.shape[axis] == 0 for axis in axes):
        raise ModelError("an empty array has no largest or smallest element.")
    return node(MAX, [x], (axes,), _without(x.shape, axes), x.dtype) if axes else x


def running_sum(x: Array, axis: int, backwards: bool = False) -> Array:
    x = cast(x, int) if x.dtype is bool else x
    return node(RUNNING_SUM, [x], (axis, backwards), x.shape, x.dtype)


def total(terms: Iterable[Array]) -> Array:
    """The sum of all elements of all terms, with as little as possible left to do by row.

    Sums and scalar factors are opened up, so that a known term is added once and for all, and a
    term that is repeated, such as the log of a scalar scale, is multiplied by its count.
    """
    known = rest = literal(0.0)
    stack = [(literal(1.0), cast(term, float)) for term in reversed(list(terms))]
    opened: set[Array] = set()  # once each, or sums that share their parts would take for ever
    while stack:
        weight, term = stack.pop()
        if term.size == 0:
            continue
        if term.known and weight.known:
            known = known + weight * term.sum()
        elif term.op is BROADCAST:
            source = term.inputs[0]
            stack.append((weight * size(term.size // source.size), source))
        elif term.op is negative:
            stack.append((-weight, term.inputs[0]))
        elif term.op is multiply and term.shape and not term.inputs[0].shape:
            stack.append((weight * term.inputs[0], term.inputs[1]))
        elif (term.op is add or term.op is subtract) and term not in opened and _opens(term):
            opened.add(term)
            left, right = (broadcast(part, term.shape) for part in term.inputs)
            stack += [(weight if term.op is add else -weight, right), (weight, left)]
        else:
            rest = rest + weight * term.sum()
    return known + rest


def _opens(term: Array, depth: int = 6) -> bool:
    """Whether a known or repeated part lies near the top of this sum."""
    if depth == 0 or term.op not in (add, subtract, negative):
        return False
    return any(p.known or p.shape != term.shape or _opens(p, depth - 1) for p in term.inputs)


def _draw_axes(reduced: Array) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in reduced.attrs[0])


def _spread(reduced: Array, values: Array) -> Array:
    shape = reduced.inputs[0].shape
    return broadcast(kept(values, shape, reduced.attrs[0]), shape)


def _max_vjp(largest: Array, cotangent: Array, wanted: list[bool]) -> list[Array]:
    is_largest = largest.inputs[0] == _spread(largest, largest)
    ties = sum_over(cast(is_largest, float), largest.attrs[0])
    return [where(is_largest, _spread(largest, cotangent / ties), 0.0)]


def _running_sum_numpy(running: Array, x: np.ndarray) -> np.ndarray:
    axis, backwards = running.attrs[0] + 1, running.attrs[1]
    return np.flip(np.flip(x, axis).cumsum(axis), axis) if backwards else x.cumsum(axis)


SUM = Op("sum", sum_over, lambda n, x: x.sum(_draw_axes(n)), lambda n, g, wanted: [_spread(n, g)])
MAX = Op("max", max_over, lambda n, x: x.max(_draw_axes(n)), _max_vjp)
RUNNING_SUM = Op(
    "running_sum",
    running_sum,
    _running_sum_numpy,
    lambda n, g, wanted: [running_sum(g, n.attrs[0], not n.attrs[1])],
)
