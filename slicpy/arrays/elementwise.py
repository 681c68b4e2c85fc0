"""The record of an elementwise primitive, and conversions between dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slicpy.arrays.array import LITERAL, Array, Op, data, lifted, literal, node
from slicpy.arrays.axes import Shape, broadcast_shapes
from slicpy.arrays.movement import BROADCAST, broadcast, concatenate, reshape
from slicpy.errors import ModelError
from slicpy.native.builder import BOOL, FLOAT, INT, Value

KINDS = {float: FLOAT, int: INT, bool: BOOL}
Typing = Callable[[Sequence[Array]], tuple[Sequence[type], type]]
"""Gives the dtypes to which the arguments are converted, and the result's."""


def common_dtype(arrays: Sequence[Array]) -> type:
    dtype: type = bool
    for array in arrays:
        if array.dtype is float:
            return float
        if array.dtype is int:
            dtype = int
    return dtype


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
            count = len(self.partials)
            raise ModelError(f"{self.name} takes {count} argument(s) here, not {len(operands)}.")
        args = [x if type(x) is Array else as_array(x) for x in operands]
        shape = inner_shape = _joint_shape(args)
        dtypes, dtype = self.typing(args)
        are_literals = True
        for place, arg in enumerate(args):
            if arg.op is BROADCAST:  # repeats are made after the work, not before it
                arg = args[place] = arg.inputs[0]
                inner_shape = _joint_shape(args)
            if arg.dtype is not dtypes[place]:
                args[place] = cast(arg, dtypes[place])
            are_literals = are_literals and arg.op is LITERAL
        if are_literals:
            with np.errstate(all="ignore"):
                return broadcast(literal(self.function(*[arg.value for arg in args])), shape)
        result = self.simplify(*args) if self.simplify else None
        if result is None:
            result = node(self, args, (), inner_shape, dtype)
        return result if result.shape is shape else broadcast(result, shape)

    def _on_draws(self, result: Array, *values: np.ndarray) -> np.ndarray:
        return self.function(*[lifted(value, result.ndim) for value in values])


def _joint_shape(args: Sequence[Array]) -> Shape:
    shape: Shape = ()
    for arg in args:
        if not shape:
            shape = arg.shape
        elif arg.shape and arg.shape is not shape:
            return broadcast_shapes(*[arg.shape for arg in args])
    return shape


def to_integer(x: Value) -> Value:
    """LLVM leaves the conversion of NaN and of huge floats undefined; here they become negative."""
    if x.kind == FLOAT:
        x = (abs(x) < 2.0**63).select(x, -(2.0**63))
    return x.convert(INT)


def _conversion(dtype: type) -> Elementwise:
    return Elementwise(
        f"to_{dtype.__name__}",
        lambda x: x.astype(dtype),
        to_integer if dtype is int else lambda x: x.convert(KINDS[dtype]),
        None,
        typing=lambda args: ([args[0].dtype], dtype),
    )


CONVERSIONS = {dtype: _conversion(dtype) for dtype in KINDS}


def cast(x: Array, dtype: type) -> Array:
    if x.dtype is dtype:
        return x
    if x.op is LITERAL and dtype is float:
        return literal(float(x.attrs[0]))
    return CONVERSIONS[dtype](x)


def is_whole(x: Array) -> bool:
    """Whether this is an integer or a Boolean, perhaps converted."""
    return x.dtype is not float or x.op is CONVERSIONS[float]


def as_array(value: Any) -> Array:
    """A node for a number, a NumPy array, or nested lists that may hold nodes."""
    if isinstance(value, Array):
        return value
    if isinstance(value, float | int | np.number | np.bool_):
        return literal(value)
    if isinstance(value, list | tuple) and not is_plain(value):
        return stacked([as_array(item) for item in value], 0)
    return data(value)


def is_plain(items: Any) -> bool:
    """Whether there is no node here, even in nested lists."""
    if isinstance(items, list | tuple):
        return all(map(is_plain, items))
    return not isinstance(items, Array)


def stacked(parts: Sequence[Array], axis: int) -> Array:
    """Join along a new axis. Parts are broadcast to one shape, so a scalar can join columns."""
    shape, dtype = broadcast_shapes(*[part.shape for part in parts]), common_dtype(parts)
    slot = (*shape[:axis], 1, *shape[axis:])
    return concatenate([reshape(broadcast(cast(p, dtype), shape), slot) for p in parts], axis)
