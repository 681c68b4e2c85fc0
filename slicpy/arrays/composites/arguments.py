"""Reads the arguments that many functions share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slicpy.arrays.array import Array
from slicpy.arrays.axes import Shape, normal_axis
from slicpy.arrays.elementwise import as_array, cast
from slicpy.arrays.indexing import getitem, static
from slicpy.errors import ModelError

DTYPES = {"f": float, "b": bool, "i": int, "u": int}


def whole(value: Any, name: str, least: int | None = None) -> int:
    number = static(value)
    if not isinstance(number, int) or (least is not None and number < least):
        bound = "" if least is None else f" from {least} up"
        raise ModelError(f"{name} must be a whole number{bound}, not {number!r}.")
    return number


def wholes(value: Any) -> tuple[int, ...]:
    numbers = static(value)
    numbers = numbers if isinstance(numbers, tuple) else (numbers,)
    return tuple(whole(number, "a size or an axis") for number in numbers)


def as_shape(shape: Any) -> Shape:
    return tuple(whole(length, "a size", 0) for length in wholes(shape))


def as_axis(axis: Any, ndim: int) -> int:
    return normal_axis(static(axis), ndim)


def as_float(x: Any) -> Array:
    return cast(as_array(x), float)


def as_dtype(dtype: Any) -> type:
    kind = np.dtype(dtype).kind
    if kind not in DTYPES:
        raise ModelError(f"a model computes with float, int and bool, not with {np.dtype(dtype)}.")
    return DTYPES[kind]


def typed(x: Array, dtype: Any) -> Array:
    return x if dtype is None else cast(x, as_dtype(dtype))


def as_arrays(arrays: Any) -> list[Array]:
    """A list of arrays, or the rows of one."""
    if not isinstance(arrays, Sequence):
        x = with_axes(arrays, 1)
        arrays = [x[row] for row in range(x.shape[0])]
    if not arrays:
        raise ModelError("at least one array is needed.")
    return [as_array(part) for part in arrays]


def with_axes(a: Any, least: int) -> Array:
    x = as_array(a)
    if x.ndim < least:
        raise ModelError(f"an array with {least} or more axes is needed, not shape {x.shape}.")
    return x


def as_vector(a: Any, name: str) -> Array:
    x = as_array(a)
    if x.ndim != 1:
        raise ModelError(f"{name} must be a vector, not of shape {x.shape}.")
    return x


def along(x: Array, axis: int, key: Any) -> Array:
    """Index one axis."""
    return getitem(x, (slice(None),) * axis + (key,))


def one_of(value: Any, name: str, *choices: Any) -> Any:
    if isinstance(value, Array) or value not in choices:
        raise ModelError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value
