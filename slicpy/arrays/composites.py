"""NumPy's array functions, with NumPy's signatures, written on the primitives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import linalg, movement
from slicpy.arrays.array import Array, is_literal, size
from slicpy.arrays.axes import Shape, normal_axes, normal_axis, spliced
from slicpy.arrays.callback import Call, Callback
from slicpy.arrays.elementwise import Elementwise, as_array, cast, common_dtype, stacked
from slicpy.arrays.indexing import getitem, positions, static
from slicpy.arrays.reductions import kept, max_over, running_sum, sum_over
from slicpy.errors import ModelError

# Its argument, with no derivative.
frozen = Elementwise("frozen", lambda x: x, lambda x: x, None)


def as_shape(shape: Any) -> Shape:
    lengths = static(shape)
    return lengths if isinstance(lengths, tuple) else (lengths,)


def as_float(x: Any) -> Array:
    return cast(as_array(x), float)


def power(x: Any, exponent: Any) -> Array:
    x, exponent = as_array(x), as_array(exponent)
    is_whole = x.dtype is not float and exponent.dtype is int and is_literal(exponent)
    if is_whole and exponent.attrs[0] > 0:
        return ops.whole_power(cast(x, int), exponent.attrs[0])
    return ops.power(x, exponent)


def astype(x: Any, dtype: Any) -> Array:
    return cast(as_array(x), {"f": float, "b": bool}.get(np.dtype(dtype).kind, int))


def _reduction(reduce: Callable[[Array, tuple[int, ...]], Array]) -> Callable[..., Array]:
    def function(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        x = as_array(a)
        axes = normal_axes(static(axis), x.ndim)
        return kept(reduce(x, axes), x.shape, axes) if keepdims else reduce(x, axes)

    return function


def count(x: Array, axes: Sequence[int]) -> Any:
    return math.prod(size(x.shape[axis]) for axis in axes)


def _logsumexp(x: Array, axes: tuple[int, ...]) -> Array:
    largest = frozen(max_over(as_float(x), axes))
    shift = ops.where(abs(largest) < np.inf, largest, 0.0)
    return shift + ops.log(sum_over(ops.exp(x - kept(shift, x.shape, axes)), axes))


sum_ = _reduction(sum_over)
max_ = _reduction(max_over)
min_ = _reduction(lambda x, axes: -max_over(-x, axes))
mean = _reduction(lambda x, axes: sum_over(x, axes) / count(x, axes))
any_ = _reduction(lambda x, axes: sum_over(as_float(cast(x, bool)), axes) > 0)
all_ = _reduction(lambda x, axes: sum_over(as_float(~x), axes) == 0)
logsumexp = _reduction(_logsumexp)


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Array:
    x = as_array(a)
    squares = sum_((x - mean(x, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / (count(x, normal_axes(static(axis), x.ndim)) - ddof)


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Array:
    return ops.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def softmax(x: Any, axis: int = -1) -> Array:
    return ops.exp(as_array(x) - logsumexp(x, axis, keepdims=True))


def cumsum(a: Any, axis: int | None = None) -> Array:
    x = ravel(a) if axis is None else as_array(a)
    return running_sum(x, normal_axis(axis or 0, x.ndim))


def reshape(a: Any, shape: Any) -> Array:
    x, lengths = as_array(a), as_shape(shape)
    rest = math.prod(length for length in lengths if length != -1)
    free = next((n for n in x.shape if n * rest == x.size), x.size // max(rest, 1))
    return movement.reshape(x, tuple(free if length == -1 else length for length in lengths))


def ravel(a: Any) -> Array:
    return reshape(a, -1)


def transpose(a: Any, axes: Any = None) -> Array:
    x = as_array(a)
    order = range(x.ndim)[::-1] if axes is None else [normal_axis(i, x.ndim) for i in axes]
    if sorted(order) != list(range(x.ndim)):
        raise ModelError(f"{axes} is not an order of the {x.ndim} axes.")
    return movement.transpose(x, tuple(order))


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    x = as_array(a)
    order = list(range(x.ndim))
    i, j = normal_axis(axis1, x.ndim), normal_axis(axis2, x.ndim)
    order[i], order[j] = j, i
    return movement.transpose(x, tuple(order))


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Array:
    parts = [as_array(part) for part in arrays]
    parts = [cast(part if part.ndim else part[None], common_dtype(parts)) for part in parts]
    return movement.concatenate(parts, normal_axis(axis, parts[0].ndim))


def stack(arrays: Sequence[Any], axis: int = 0) -> Array:
    parts = [as_array(part) for part in arrays]
    return stacked(parts, normal_axis(axis, max(part.ndim for part in parts) + 1))


def take(a: Any, indices: Any, axis: int = 0) -> Array:
    x = as_array(a)
    return getitem(x, (slice(None),) * normal_axis(axis, x.ndim) + (indices,))


def segment_sum(values: Any, segments: Any, n: Any) -> Array:
    index, length, x = as_array(segments), static(n), as_float(values)
    x = movement.broadcast(x, index.shape + x.shape[index.ndim :])
    return movement.scatter_add(x, positions(index, length), 0, length)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    x = as_array(a)
    pair = normal_axis(axis1, x.ndim), normal_axis(axis2, x.ndim)
    x = movement.transpose(x, (*(axis for axis in range(x.ndim) if axis not in pair), *pair))
    rows, columns = x.shape[-2:]
    length = max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    places = range(offset if offset >= 0 else -offset * columns, rows * columns, columns + 1)
    flat = movement.reshape(x, (*x.shape[:-2], rows * columns))
    picked = movement.window(flat, flat.ndim - 1, places[:length])
    return movement.reshape(picked, (*x.shape[:-2], rows if length == rows else length))


def matmul(left: Any, right: Any) -> Array:
    a, b = as_float(left), as_float(right)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ModelError(f"shapes {a.shape} and {b.shape} cannot be multiplied with @.")
    if a.ndim == b.ndim == 1:
        return sum_(a * b)
    if a.ndim == 1:
        return matmul(b.mT, a)
    return _by_columns(linalg.matmul, a, b)


def _by_columns(function: Callable[..., Array], a: Array, b: Array, *attrs: Any) -> Array:
    """Let a vector stand for a matrix of one column."""
    if b.ndim > 1:
        return function(a, b, *attrs)
    result = function(a, b[:, None], *attrs)
    return movement.reshape(result, spliced(result.shape, result.ndim - 1))


def solve(a: Any, b: Any) -> Array:
    return _by_columns(linalg.solve, as_float(a), as_float(b))


def solve_triangular(a: Any, b: Any, lower: bool = True) -> Array:
    return _by_columns(linalg.solve_triangular, as_float(a), as_float(b), bool(lower))


def on_data(function: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy function that runs once, outside kernels, because its arguments are data."""

    def lower(*args: Any, **kwargs: Any) -> Any:
        call, name = Call(args, kwargs), function.__name__
        if not all(value.known for value in call.inputs):
            raise ModelError(f"{name} can be traced on data only.")

        def compute(*values: np.ndarray) -> Any:
            return call.run(function, values)

        def part(number: int) -> Callable[..., Any]:
            return lambda *values: compute(*values)[number]

        results = compute(*(value.value for value in call.inputs))
        if isinstance(results, tuple):
            return tuple(
                Callback.of_sample(name, part(n), x, call.inputs) for n, x in enumerate(results)
            )
        return Callback.of_sample(name, compute, results, call.inputs)

    return lower
