"""Functions that sum up along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import movement
from slicpy.arrays.array import Array, literal, size
from slicpy.arrays.axes import check_labels, normal_axes
from slicpy.arrays.composites.arguments import as_float, typed
from slicpy.arrays.composites.by_numpy import on_data, reduced
from slicpy.arrays.composites.shapes import expand_dims, moveaxis
from slicpy.arrays.elementwise import Elementwise, as_array, cast
from slicpy.arrays.indexing import static
from slicpy.arrays.reductions import kept, max_over, sum_over
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError

__all__ = [
    "all_", "any_", "average", "count_nonzero", "log_softmax", "logsumexp", "max_", "mean", "min_",
    "nansum", "prod", "ptp", "softmax", "std", "sum_", "var",
]  # fmt: skip

Axes = tuple[int, ...]

# Its argument, with no derivative.
frozen = Elementwise("frozen", lambda x: x, lambda x: x, None)


def _reduction(reduce: Callable[[Array, Axes], Array]) -> Callable[..., Array]:
    def function(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        x = typed(as_array(a), dtype)
        axes = normal_axes(static(axis), x.ndim)
        return kept(reduce(x, axes), x.shape, axes) if keepdims else reduce(x, axes)

    return function


def count(x: Array, axes: Sequence[int]) -> Any:
    return math.prod(size(x.shape[axis]) for axis in axes)


def _shift(x: Array, axes: Axes) -> Array:
    """What to take off before `exp`, so that it neither overflows nor vanishes."""
    largest = frozen(max_over(x, axes))
    return ops.where(abs(largest) < np.inf, largest, 0.0)


def _logsumexp(x: Array, axes: Axes) -> Array:
    x = as_float(x)
    shift = _shift(x, axes) if x.size else literal(0.0)
    shifted = x - kept(shift, x.shape, axes) if x.size else x
    return shift + ops.log(sum_over(ops.exp(shifted), axes))


def _prod(x: Array, axes: Axes) -> Array:
    if x.known:
        return on_data(np.prod, layout=reduced)(x, axes)
    for axis in reversed(axes):  # a recurrence keeps the derivative exact where a factor is 0
        start, factors = literal(1), moveaxis(x, axis, 0)
        x = scan(lambda carries, now: ([carries[0] * now[0]], []), [start], [factors])[0][0]
    return x


sum_ = _reduction(sum_over)
prod = _reduction(_prod)
max_ = _reduction(max_over)
min_ = _reduction(lambda x, axes: cast(-max_over(-x, axes), x.dtype))
ptp = _reduction(lambda x, axes: max_over(x, axes) + max_over(-x, axes))
mean = _reduction(lambda x, axes: sum_over(x, axes) / count(x, axes))
nansum = _reduction(lambda x, axes: sum_over(ops.where(x != x, 0, x), axes))
count_nonzero = _reduction(lambda x, axes: sum_over(cast(x, bool), axes))
any_ = _reduction(lambda x, axes: sum_over(as_float(cast(x, bool)), axes) > 0)
all_ = _reduction(lambda x, axes: sum_over(as_float(~x), axes) == 0)
logsumexp = _reduction(_logsumexp)


def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Array:
    x = as_array(a)
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    w, axes = as_array(weights), normal_axes(static(axis), x.ndim)
    if w.shape != x.shape:
        if w.ndim != 1 or [x.shape[place] for place in axes] != list(w.shape):
            raise ModelError(f"weights of shape {w.shape} do not fit axis {axis} of {x.shape}.")
        w = expand_dims(w, [place for place in range(x.ndim) if place not in axes])
    for mine, theirs in zip(x.shape, w.shape):
        check_labels(mine, theirs)
    weighted = sum_(w * x, axes, keepdims=keepdims)
    return weighted / sum_(movement.broadcast(w, x.shape), axes, keepdims=keepdims)


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Array:
    x = as_array(a)
    squares = sum_((x - mean(x, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / (count(x, normal_axes(static(axis), x.ndim)) - ddof)


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Array:
    return ops.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def log_softmax(x: Any, axis: Any = -1) -> Array:
    return as_array(x) - logsumexp(x, axis, keepdims=True)


def softmax(x: Any, axis: Any = -1) -> Array:
    return ops.exp(log_softmax(x, axis))
