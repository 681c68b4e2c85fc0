"""Functions that run along an axis: running sums, differences, curves."""

from __future__ import annotations

from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import movement
from slicpy.arrays.array import Array, literal
from slicpy.arrays.axes import broadcast_shapes, spliced
from slicpy.arrays.composites.arguments import (
    along,
    as_arrays,
    as_axis,
    as_float,
    as_vector,
    one_of,
    typed,
    whole,
)
from slicpy.arrays.composites.by_numpy import ON_DRAWS, like, on_data
from slicpy.arrays.composites.joining import concatenate, pad
from slicpy.arrays.composites.scalars import horner
from slicpy.arrays.composites.shapes import arange, expand_dims, flat_unless, moveaxis
from slicpy.arrays.elementwise import as_array
from slicpy.arrays.reductions import running_sum
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError

__all__ = ["convolve", "cumprod", "cumsum", "diff", "interp", "polyval", "trapezoid", "vander"]


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Array:
    x, axis = flat_unless(a, axis)
    return running_sum(typed(x, dtype), axis)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Array:
    x, axis = flat_unless(typed(as_array(a), dtype), axis)
    if x.known:
        return on_data(np.cumprod, layout=like("a"))(x, axis)

    def step(carries: list[Array], now: list[Array]) -> tuple[list[Array], list[Array]]:
        product = carries[0] * now[0]
        return [product], [product]

    return moveaxis(scan(step, [literal(1)], [moveaxis(x, axis, 0)])[1][0], 0, axis)


def _neighbours(x: Array, axis: int) -> tuple[Array, Array]:
    return along(x, axis, slice(-1)), along(x, axis, slice(1, None))


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Array:
    x, order = as_array(a), whole(n, "n", 0)
    axis, shape = as_axis(axis, x.ndim), x.shape
    if order == 0:
        return x
    parts = [as_array(part) for part in (prepend, x, append) if part is not None]
    edge = spliced(shape, axis, 1)
    x = concatenate([part if part.ndim else movement.broadcast(part, edge) for part in parts], axis)
    for _ in range(min(order, x.shape[axis])):
        earlier, later = _neighbours(x, axis)
        x = later - earlier
    return movement.reshape(x, shape) if x.shape == shape else x


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Array:
    heights = as_float(y)
    axis = as_axis(axis, heights.ndim)
    if x is not None:
        places = as_array(x)
        if places.ndim == 1:
            places = expand_dims(places, [a for a in range(heights.ndim) if a != axis])
        dx = diff(places, axis=axis - heights.ndim)
    return 0.5 * (dx * ops.add(*_neighbours(heights, axis))).sum(axis - heights.ndim)


def convolve(a: Any, v: Any, mode: str = "full") -> Array:
    signal, kernel = as_vector(a, "a"), as_vector(v, "v")
    if kernel.size > signal.size:
        signal, kernel = kernel, signal
    if not kernel.size:
        raise ModelError("an empty array cannot be convolved.")
    (length,), reach = signal.shape, kernel.size - 1
    spans = {
        "full": (0, length + reach),
        "same": (reach // 2, length),
        "valid": (reach, length - reach),
    }
    first, count = spans[one_of(mode, "mode", *spans)]
    lags = arange(first, first + count)[:, None] + arange(reach, -1, -1)
    return movement.reshape(pad(signal, reach)[lags] @ kernel, (count,))


def polyval(p: Any, x: Any) -> Array:
    points = as_array(x)
    result = horner(as_arrays(p), points)
    return movement.broadcast(result, broadcast_shapes(result.shape, points.shape))


def vander(x: Any, N: Any = None, increasing: bool = False) -> Array:
    points = as_vector(x, "x")
    powers = arange(points.size if N is None else whole(N, "N", 0))
    return points[:, None] ** (powers if increasing else powers[::-1])


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Array:
    points, knots, values = as_float(x), as_vector(xp, "xp"), as_vector(fp, "fp")
    if knots.shape != values.shape or not knots.size:
        raise ModelError(f"xp and fp must be equally long, not {knots.size} and {values.size}.")
    if knots.known and (np.diff(knots.value) < 0).any():
        raise ModelError("xp must be in increasing order.")
    knots, values = as_float(knots)[0:], as_float(values)[0:]  # by position
    result = values[-1]
    if knots.size > 1:
        if points.known and knots.known:
            piece = ON_DRAWS["searchsorted"](knots[1:-1], points, side="right")
        else:
            piece = (points[..., None] >= knots[1:-1]).sum(-1)
        share = (points - knots[piece]) / diff(knots)[piece]
        inside = values[piece] + share * diff(values)[piece]
        result = ops.where(points >= knots[-1], result, inside)
    result = ops.where(points < knots[0], values[0] if left is None else left, result)
    return result if right is None else ops.where(points > knots[-1], right, result)
