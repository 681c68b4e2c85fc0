"""The record of an elementwise primitive, and conversions between dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slicpy.arrays.array import LITERAL, Array, Op, data, lifted, literal, node
from slicpy.arrays.axes import broadcast_shapes
from slicpy.arrays.movement import BROADCAST, broadcast, concatenate, reshape
from slicpy.errors import ModelError
from slicpy.native.builder import BOOL, FLOAT, INT, Value

KINDS = {float: FLOAT, int: INT, bool: BOOL}
Typing = Callable[[Sequence[Array]], tuple[Sequence[type], type]]
"""Gives the dtypes to which the arguments are converted, and the result's."""


def common_dtype(arrays: Sequence[Array]) -> type:
    dtypes = {array.dtype for array in arrays}
    return float if float in dtypes else int if int in dtypes else bool


def real(args: Sequence[Array]) -> tuple[Sequence[type], type]:
    return [float] * len(args), float


def numeric(args: Sequence[Array]) -> tuple[Sequence[type], type]:
    dtype = float if common_dtype(args) is float else int
    return [dtype] * len(args), dtype


def comparison(args: Sequence[Array]) -> tuple[Sequence[type], type]:
    return numeric(args)[0], bool


def logical(args: Sequence[Array]) -> tuple[Sequence[type], type]:
    return [bool] * len(args), bool


class Elementwise(Op):
    """A function of scalars, broadcast over arrays. Call it to build a node.

    Args:
        function: Its NumPy form.
        llvm: Its form on builder values, which arrive converted as `typing` says.
        partials: For each argument, `partial(result, *args)`, or None where it is zero.
        stan: Stan's function of the same arguments, if there is one.
        simplify: May return a simpler equal of the call.
        selects: Whether a zero partial must hide whatever lies behind it, even NaN.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        llvm: Callable[..., Value],
        *partials: Callable[..., Any] | None,
        typing: Typing = real,
        stan: str | None = None,
        simplify: Callable[..., Array | None] | None = None,
        selects: bool = False,
    ) -> None:
        super().__init__(name, self, self._on_draws)
        self.function, self.llvm, self.partials = function, llvm, partials
        self.typing, self.stan, self.simplify, self.selects = typing, stan, simplify, selects

    def __call__(self, *operands: Any) -> Array:
        if len(operands) != len(self.partials):
            raise ModelError(f"{self.name} takes {len(self.partials)} arguments here.")
        args = [as_array(operand) for operand in operands]
        shape = broadcast_shapes(*[arg.shape for arg in args])
        dtypes, dtype = self.typing(args)
        # Repeats are made after the work, not before it.
        args = [cast(a.inputs[0] if a.op is BROADCAST else a, d) for a, d in zip(args, dtypes)]
        if all(arg.op is LITERAL for arg in args):
            with np.errstate(all="ignore"):
                return broadcast(literal(self.function(*[arg.value for arg in args])), shape)
        result = self.simplify(*args) if self.simplify else None
        if result is None:
            result = node(self, args, (), broadcast_shapes(*[arg.shape for arg in args]), dtype)
        return broadcast(result, shape)

    def _on_draws(self, result: Array, *values: np.ndarray) -> np.ndarray:
        return self.function(*[lifted(value, result.ndim) for value in values])


def _conversion(dtype: type) -> Elementwise:
    return Elementwise(
        f"to_{dtype.__name__}",
        lambda x: x.astype(dtype),
        lambda x: x.convert(KINDS[dtype]),
        None,
        typing=lambda args: ([args[0].dtype], dtype),
    )


CONVERSIONS = {dtype: _conversion(dtype) for dtype in KINDS}


def cast(x: Array, dtype: type) -> Array:
    return x if x.dtype is dtype else CONVERSIONS[dtype](x)


def as_array(value: Any) -> Array:
    """A node for a number, a NumPy array, or nested lists that may hold nodes."""
    if isinstance(value, Array):
        return value
    if isinstance(value, float | int | np.number | np.bool_):
        return literal(value)
    if isinstance(value, list | tuple) and not _is_plain(value):
        return stacked([as_array(item) for item in value], 0)
    return data(value)


def _is_plain(items: Any) -> bool:
    if isinstance(items, list | tuple):
        return all(map(_is_plain, items))
    return not isinstance(items, Array)


def stacked(parts: Sequence[Array], axis: int) -> Array:
    """Join along a new axis. Parts are broadcast to one shape, so a scalar can join columns."""
    shape, dtype = broadcast_shapes(*[part.shape for part in parts]), common_dtype(parts)
    slot = (*shape[:axis], 1, *shape[axis:])
    return concatenate([reshape(broadcast(cast(p, dtype), shape), slot) for p in parts], axis)
