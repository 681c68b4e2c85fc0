"""A Python function as a node: it is called with NumPy arrays, once a draw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays.array import Array, Op, node
from slicpy.arrays.axes import Shape
from slicpy.errors import ModelError


@dataclass(frozen=True, eq=False)
class Callback:
    """`pull_back(node, cotangent, wanted)` is the node's derivative rule, if it has one."""

    name: str
    function: Callable[..., Any]
    shape: Shape
    dtype: type
    pull_back: Callable[..., Sequence[Array | None]] | None = None

    def __call__(self, *inputs: Array) -> Array:
        return node(CALLBACK, inputs, (self,), self.shape, self.dtype)


def _numpy(called: Array, *values: np.ndarray) -> np.ndarray:
    callback = called.attrs[0]
    results = np.empty((max(map(len, values), default=1), *called.shape), called.dtype)
    for draw in range(len(results)):
        result = callback.function(*[value[draw % len(value)].copy() for value in values])
        if np.shape(result) != called.shape:
            raise ModelError(
                f"{callback.name} returned shape {np.shape(result)} after {called.shape}; "
                "it must always return the same shape."
            )
        results[draw] = result
    return results


def _vjp(called: Array, cotangent: Array, wanted: list[bool]) -> Sequence[Array | None]:
    callback = called.attrs[0]
    if callback.pull_back is None:
        raise ModelError(
            f"{callback.name} has no derivative, but here it depends on parameters. "
            f"Wrap it: sl.opaque({callback.name})(...)."
        )
    return callback.pull_back(called, cotangent, wanted)


CALLBACK = Op("callback", lambda *parts: parts[-1](*parts[:-1]), _numpy, _vjp)
