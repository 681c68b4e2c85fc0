"""Functions that NumPy itself computes, outside kernels. They have no derivative."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from slicpy.arrays.array import Array
from slicpy.arrays.axes import Shape, normal_axes
from slicpy.arrays.callback import Call, Callback
from slicpy.arrays.indexing import static
from slicpy.errors import ModelError

Layout = Callable[[dict[str, Any], Shape], Shape]
"""From a call's arguments by name, and the shape of its result, to that shape with tags."""


def on_data(
    function: Callable[..., Any], *, on_draws: bool = False, layout: Layout | None = None
) -> Callable[..., Any]:
    """Run a NumPy function once on data.

    If `on_draws`, the shape of its result does not depend on values, so it may also run once a
    draw on generated quantities.
    """
    name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"

    def lower(*args: Any, **kwargs: Any) -> Any:
        call = Call(args, kwargs)
        if not on_draws and not all(one.known for one in call.inputs):
            raise ModelError(
                f"{name} can be traced on data only, and here it depends on random variables. "
                f"If its result always has the same shape, wrap it: sl.opaque({name})(...)."
            )

        def compute(*values: np.ndarray) -> Any:
            return call.run(function, values)

        def part(number: int) -> Callable[..., Any]:
            return lambda *values: compute(*values)[number]

        with np.errstate(all="ignore"):
            results = compute(*map(_value_or_ones, call.inputs))
        if isinstance(results, tuple):
            return tuple(
                Callback.of_sample(name, part(number), result, call.inputs)
                for number, result in enumerate(results)
            )
        shape = np.shape(results)
        if layout:
            shape = layout(inspect.signature(function).bind(*args, **kwargs).arguments, shape)
        return Callback.of_sample(name, compute, results, call.inputs, shape)

    return lower


def _value_or_ones(x: Array) -> np.ndarray:
    return x.value.copy() if x.known else np.ones(x.shape, x.dtype)


def like(name: str) -> Layout:
    """The result has one element for each of this argument's."""

    def layout(arguments: dict[str, Any], shape: Shape) -> Shape:
        x = arguments[name]
        return x.shape if isinstance(x, Array) and x.shape == shape else shape

    return layout


def reduced(arguments: dict[str, Any], shape: Shape) -> Shape:
    """The result ends with the axes of `a` that `axis` does not name."""
    x = arguments["a"]
    if not isinstance(x, Array):
        return shape
    axes, keeps = normal_axes(static(arguments.get("axis")), x.ndim), arguments.get("keepdims")
    rest = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keeps or axis not in axes]
    return (*shape[: len(shape) - len(rest)], *rest)


def _each(*functions: Callable[..., Any], **options: Any) -> dict[str, Callable[..., Any]]:
    return {function.__name__: on_data(function, **options) for function in functions}


ON_DATA = _each(
    np.argwhere, np.bincount, np.flatnonzero, np.intersect1d, np.nonzero, np.setdiff1d, np.union1d,
    np.unique,
)  # fmt: skip

ON_DRAWS = {
    **_each(
        np.median, np.percentile, np.quantile, np.nanmax, np.nanmean, np.nanmedian, np.nanmin,
        np.nanpercentile, np.nanquantile, np.nanstd, np.nanvar, on_draws=True, layout=reduced,
    ),
    **_each(np.searchsorted, on_draws=True, layout=like("v")),
    **_each(np.digitize, on_draws=True, layout=like("x")),
    **_each(np.isin, on_draws=True, layout=like("element")),
    **_each(
        np.corrcoef, np.cov, np.linalg.eigh, np.linalg.eigvalsh, np.linalg.matrix_rank,
        np.linalg.pinv, np.linalg.qr, np.linalg.svd, np.linalg.svdvals, on_draws=True,
    ),
}  # fmt: skip
