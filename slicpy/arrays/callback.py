"""A Python function as a node: it is called with NumPy arrays, once a draw."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays.array import Array, Op, data, node
from slicpy.arrays.axes import Shape
from slicpy.arrays.elementwise import as_array, is_plain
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

    @classmethod
    def of_sample(
        cls,
        name: str,
        function: Callable[..., Any],
        sample: Any,
        inputs: Sequence[Array],
        shape: Shape | None = None,
    ) -> Array:
        """A call whose result is like `sample`. If the inputs are known, that is the result."""
        held = data(sample, shape=shape)
        called = cls(name, function, held.shape, held.dtype)(*inputs)
        if called.known:
            called.cached = held.cached
        return called


class Call:
    """The arguments of a Python call. Those that hold nodes are its `inputs`, found at `keys`."""

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self.given: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        self.keys = [key for key, value in self.given.items() if not is_plain(value)]
        self.inputs = [as_array(self.given[key]) for key in self.keys]

    def run(self, function: Callable[..., Any], values: Sequence[Any], *leading: Any) -> Any:
        """Call with values in the place of the inputs."""
        filled = self.given | dict(zip(self.keys, values))
        args = [filled[place] for place in range(len(self.args))]
        return function(*leading, *args, **{name: filled[name] for name in self.kwargs})


def numbers(name: str, result: Any) -> np.ndarray:
    """What a Python function returned, as an array of its own."""
    try:
        array = np.array(result)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "fiub":
        raise ModelError(
            f"{name} must return a real number or one array of them, not {reprlib.repr(result)}."
        )
    return array


def _numpy(called: Array, *values: np.ndarray) -> np.ndarray:
    callback = called.attrs[0]
    results: np.ndarray = np.empty((max(map(len, values), default=1), *called.shape), called.dtype)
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
