"""The array graph's node, its leaves, and its evaluation by NumPy."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slicpy.arrays.axes import Shape, tag_of
from slicpy.arrays.nodes import Node, topological
from slicpy.arrays.surface import Function, Surface
from slicpy.errors import ModelError


@dataclass(eq=False)
class Op:
    """A primitive.

    `build(*inputs, *attrs)` makes a node, or something simpler that equals it.
    `numpy(node, *values)` computes it; every value has a leading axis of draws, of length 1 where
    all draws share it. `vjp(node, cotangent, wanted)` gives a cotangent, or None, for each input.
    `masked_vjp`, if there is one, replaces it behind a selection, where values may be NaN.
    """

    name: str
    build: Callable[..., Any] = field(repr=False)
    numpy: Callable[..., Any] = field(repr=False)
    vjp: Callable[..., Sequence[Array | None]] | None = field(default=None, repr=False)
    masked_vjp: Callable[..., Sequence[Array | None]] | None = field(default=None, repr=False)


class Array(Node, Surface):
    """A value of concrete shape whose dtype is `float`, `int` or `bool`.

    It is `known` if no variable lies under it; `value` then computes it, once.
    """

    __slots__ = ("cached", "dtype", "known", "shape")
    op: Op
    shape: Shape
    dtype: type
    known: bool
    cached: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def value(self) -> np.ndarray:
        if self.cached is None:
            self.cached = _compute_known([self])[0]
        return self.cached[0, ...]

    def with_inputs(self, inputs: Sequence[Array]) -> Array:
        return self.op.build(*inputs, *self.attrs)

    def _apply(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return function.lower(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.dtype.__name__}{list(self.shape)}>"


_interned: weakref.WeakValueDictionary[Any, Array] = weakref.WeakValueDictionary()


def _fresh(op: Op, inputs: Sequence[Array], attrs: Any, shape: Shape, dtype: type) -> Array:
    array = Array()
    array.op, array.inputs, array.attrs = op, tuple(inputs), attrs
    array.shape, array.dtype, array.cached = tuple(shape), dtype, None
    array.known = op is not VARIABLE
    for child in inputs:
        if not child.known:
            array.known = False
            break
    return array


def node(op: Op, inputs: Sequence[Array], attrs: Any, shape: Shape, dtype: type) -> Array:
    """The one node with these parts."""
    key = (op, attrs, *map(id, inputs), *map(id, map(tag_of, shape)))
    found = _interned.get(key)
    if found is None:
        found = _interned.setdefault(key, _fresh(op, inputs, attrs, shape, dtype))
    return found


def _shared(key: Any, make: Callable[[], Array]) -> Array:
    found = _interned.get(key)
    return _interned.setdefault(key, make()) if found is None else found


def _holding(op: Op, attrs: Any, value: np.ndarray, shape: Shape) -> Array:
    dtype = {"f": float, "b": bool, "i": int, "u": int}.get(value.dtype.kind)
    if dtype is None:
        raise ModelError(f"values of type {value.dtype} are not numbers that a model can use.")
    leaf = _fresh(op, (), attrs, shape, dtype)
    leaf.cached = value.astype(dtype, copy=False)[None]
    return leaf


def literal(number: Any) -> Array:
    """A number that is part of the model's structure, and so of a kernel's text."""
    number = number.item() if isinstance(number, np.generic | np.ndarray) else number
    if isinstance(number, int) and not isinstance(number, bool):
        number = int(number) if abs(number) < 2**63 else float(number)
    return _literal(repr(number), number)


@functools.lru_cache(maxsize=512)  # keeps the common ones alive; the text tells 0.0 from -0.0
def _literal(text: str, number: float) -> Array:
    return _shared(text, lambda: _holding(LITERAL, (number,), np.array(number), ()))


def data(value: Any, name: str = "", shape: Shape | None = None) -> Array:
    """Numbers that kernels read at run time. `shape` may add tags to the value's own."""
    try:
        value = np.asarray(value)
    except ModelError:
        raise
    except ValueError:
        raise ModelError("the rows of a nested list must be equally long.") from None
    return _holding(DATA, (name,), value, value.shape if shape is None else shape)


def size(length: int) -> Array:
    """A length as a run-time number, which remembers its tag."""
    key = (SIZE, length, id(tag_of(length)))
    return _shared(key, lambda: _holding(SIZE, (length,), np.array(int(length)), ()))


def variable(name: str, shape: Shape = (), dtype: type = float) -> Array:
    """A leaf whose value comes later. Each call makes another."""
    return _fresh(VARIABLE, (), (name,), shape, dtype)


def _unbound(leaf: Array) -> Any:
    raise ModelError(f"'{leaf.attrs[0]}' has no value here.")


LITERAL = Op("literal", literal, _unbound)
DATA = Op("data", data, _unbound)
SIZE = Op("size", size, _unbound)
VARIABLE = Op("variable", variable, _unbound)


def is_literal(array: Array, number: float | None = None) -> bool:
    return array.op is LITERAL and (number is None or array.attrs[0] == number)


def variables_in(roots: Sequence[Array]) -> list[Array]:
    return [found for found in topological(roots, lambda n: n.known) if found.op is VARIABLE]


class Evaluator:
    """NumPy steps that compute `outputs` from values of the `given` nodes, to be run many times."""

    def __init__(self, outputs: Sequence[Array], given: Container[Array]) -> None:
        order = topological(outputs, lambda n: n.known or n in given)
        unseen = [n for n in order if n.known and n.cached is None and n not in given]
        for found, value in zip(unseen, _compute_known(unseen)):
            found.cached = value
        self._outputs = outputs
        self._known = {n: n.cached for n in order if n.known and n not in given}
        self._steps = _steps([n for n in order if not n.known and n not in given], outputs)

    def __call__(self, values: Mapping[Array, Any]) -> list[np.ndarray]:
        """Values and results have a leading axis of draws, or of 1."""
        return _run(self._steps, {**self._known, **values}, self._outputs)


def evaluate_draws(outputs: Sequence[Array], values: Mapping[Array, Any]) -> list[np.ndarray]:
    """Compute many draws at once."""
    return Evaluator(outputs, values)(values)


def evaluate(outputs: Sequence[Array], values: Mapping[Array, Any]) -> list[np.ndarray]:
    """Compute the outputs from one value for each variable."""
    draws: dict[Array, Any] = {
        leaf: np.asarray(value, leaf.dtype)[None] for leaf, value in values.items()
    }
    return [result[0, ...] for result in evaluate_draws(outputs, draws)]


def _compute_known(outputs: Sequence[Array]) -> list[Any]:
    order = topological(outputs, lambda n: n.cached is not None)
    results = {n: n.cached for n in order if n.cached is not None}
    return _run(_steps([n for n in order if n not in results], outputs), results, outputs)


def _steps(pending: list[Array], outputs: Sequence[Array]) -> list[tuple[Array, list[Array]]]:
    """Each node, with the values that nothing needs after it."""
    needed, steps = set(outputs), []
    for found in reversed(pending):
        steps.append((found, [x for x in dict.fromkeys(found.inputs) if x not in needed]))
        needed.update(found.inputs)
    return steps[::-1]


def _run(
    steps: list[tuple[Array, list[Array]]], results: dict[Array, Any], outputs: Sequence[Array]
) -> list[Any]:
    with np.errstate(all="ignore"):
        for found, finished in steps:
            results[found] = found.op.numpy(found, *[results[child] for child in found.inputs])
            for child in finished:
                del results[child]
    return [results[output] for output in outputs]


def lifted(value: np.ndarray, ndim: int) -> np.ndarray:
    """Draws of a value, with unit axes after the first so that they broadcast at rank `ndim`."""
    missing = ndim + 1 - value.ndim
    return value.reshape(len(value), *[1] * missing, *value.shape[1:]) if missing else value


def listing(outputs: Sequence[Array]) -> str:
    """The graph as text, a node a line."""
    order = topological(outputs)
    number = {found: f"%{index}" for index, found in enumerate(order)}
    lines = []
    for found in order:
        arguments = ", ".join([*(number[child] for child in found.inputs), *map(repr, found.attrs)])
        kind = f"{found.dtype.__name__}{list(found.shape)}"
        lines.append(f"{number[found]}: {kind} = {found.op.name}({arguments})")
    return "\n".join(lines)
