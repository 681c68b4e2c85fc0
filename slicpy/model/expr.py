"""The model graph's node. It has no shape or dtype until data are bound."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from opcode import opmap
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np
import scipy

from slicpy.arrays import FUNCTIONS
from slicpy.arrays.nodes import Node, topological
from slicpy.arrays.surface import Function, Surface
from slicpy.errors import Position, TraceError, suggestion

LONGEST_INLINE_LIST = 32
_LIBRARIES = tuple(
    f"{Path(file).parent}{os.sep}" for file in (Path(__file__).parent, np.__file__, scipy.__file__)
)


def caller() -> Position:
    """The line of the user's code that is running now."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return Position(frame.f_code.co_filename, frame.f_lineno)


def _needs_model(*args: Any, **kwargs: Any) -> NoReturn:
    raise TraceError("this function can be used only in a model's own expressions.")


def keyword(name: str) -> Function:
    """A function that the resolver lowers itself, because it involves more than arrays."""
    return Function(name, _needs_model)


REFERENCE = keyword("reference")  # attrs: a statement's name, and the lineage of its model
CONSTANT = keyword("constant")  # attrs: a read-only array, and where it was written
ARGUMENT = keyword("argument")  # a leaf that stands for an argument of a step
STEP = keyword("step")  # (carries, elements, new carries, outputs): the body of a scan
SCAN = keyword("scan")  # (step, starts, sequences) -> (*last carries, *outputs)
OPAQUE = keyword("opaque")  # (Opaque, *args, **kwargs)
LEVELS, PER_LEVEL, AT = keyword("levels"), keyword("per_level"), keyword("at")
CONTRASTS, INTERACTION, LABELS = keyword("contrasts"), keyword("interaction"), keyword("labels")
INPUT, TYPED = keyword("input"), keyword("typed")
LAW_METHODS = {name: keyword(name) for name in ("logpdf", "logcdf", "logsf")}


@dataclass(frozen=True)
class Opaque:
    """A Python function that is called, not traced."""

    function: Callable[..., Any]
    vjp: Callable[..., Any] | None = None
    name: str | None = None  # what a text calls it, if not by its own name


@dataclass(frozen=True)
class _Slot:
    number: int


class Expr(Node, Surface):
    """A traced value: a call of `op`, a reference to a named statement, or a constant.

    A call's `arguments` are as they were written: plain Python values, with expressions among
    them. Those expressions are its `inputs`.
    """

    __slots__ = ()
    op: Function

    def __init__(self, op: Function, inputs: Sequence[Any], attrs: tuple[Any, ...]) -> None:
        self.op, self.inputs, self.attrs = op, tuple(inputs), attrs

    def with_inputs(self, inputs: Sequence[Expr]) -> Expr:
        return type(self)(self.op, inputs, self.attrs)

    def arguments(self, inputs: Sequence[Any] | None = None) -> tuple[tuple[Any, ...], dict]:
        """A call's positional and keyword arguments, optionally with `inputs` in its own place."""
        args, kwargs = self.attrs
        given = self.inputs if inputs is None else inputs
        return _filled(args, given), {key: _filled(value, given) for key, value in kwargs.items()}

    def _apply(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Expr:
        return call(function, *args, **kwargs)

    def _refuse(self, message: str) -> NoReturn:
        raise TraceError(message[0].upper() + message[1:], position=caller())

    def _as_argument(self, function: Function) -> Expr:
        return self

    @property
    def shape(self) -> Expr:
        return call(FUNCTIONS["shape"], self)

    @property
    def size(self) -> Expr:
        return call(FUNCTIONS["size"], self)

    @property
    def ndim(self) -> Expr:
        return call(FUNCTIONS["ndim"], self)

    def at(self, label: Any) -> Expr:
        """The element, or row, that has this label."""
        return call(AT, self, label)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not hasattr(value, "observe"):
            self._refuse(
                "a traced value cannot be changed in place. Build it with np.where, "
                "np.concatenate or sl.array; only `m.y[...] = ~distribution` assigns to a slice."
            )
        value.observe(self, key)

    def __iter__(self) -> Iterator[Expr]:
        """It can be unpacked into names, or at will if it is a tuple, such as `slogdet`'s."""
        if self.op.parts:
            args, kwargs = self.arguments()
            if count := self.op.parts(*args, **kwargs):
                return (self[number] for number in range(count))
        count = _names_unpacked_into(sys._getframe(1))
        if count is None:
            return super().__iter__()
        if self.op.name == "shape":
            whole = call(TYPED, self.inputs[0], shape=(None,) * count).shape
        else:
            whole = call(TYPED, self, shape=(count, ...))
        return (whole[number] for number in range(count))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self.op.fields:
            return self[self.op.fields.index(name)]
        known = [method for method in dir(type(self)) if not method.startswith("_")]
        raise AttributeError(
            f"A traced value is a NumPy array, and has no '{name}'. {suggestion(name, known)}"
        )

    def __repr__(self) -> str:
        return sketch(self)


def _names_unpacked_into(frame: FrameType) -> int | None:
    """How many names are on the left, if the frame is at `a, b = value`."""
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return count if operation == opmap["UNPACK_SEQUENCE"] else None


def reference(name: str, lineage: object) -> Expr:
    return Expr(REFERENCE, (), (name, lineage))


def constant(value: Any) -> Expr:
    if np.ma.is_masked(value):
        message = "A masked array cannot be written into a block. Name it, and bind it as data."
        raise TraceError(message, position=caller())
    array = np.array(value)
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        message = f"A {type(value).__name__} is not a number or an array, so a model cannot use it."
        raise TraceError(message, position=caller())
    array.setflags(write=False)
    return Expr(CONSTANT, (), (array, caller()))


def call(function: Function, /, *args: Any, **kwargs: Any) -> Expr:
    return Expr(function, *template(function, args, kwargs))


def template(function: Function, args: Any, kwargs: Any) -> tuple[list[Expr], tuple[Any, ...]]:
    """The inputs and the attrs of a call."""
    inputs: list[Expr] = []

    def hold(value: Any) -> Any:
        if isinstance(value, date) and function is not OPAQUE and not getattr(value, "tzinfo", 0):
            value = np.datetime64(value)
        if isinstance(value, np.datetime64):
            value = np.asarray(value)  # `item` would give a date, a time or a count, by its unit
        if value is None or value is ... or isinstance(value, np.generic | float | int | str):
            return value.item() if isinstance(value, np.generic) else value
        if isinstance(value, slice):
            return slice(hold(value.start), hold(value.stop), hold(value.step))
        if isinstance(value, list | tuple) and not _is_long_and_plain(value):
            return (list if isinstance(value, list) else tuple)(map(hold, value))
        if function is OPAQUE and not _is_array_like(value):
            return value
        if isinstance(value, type | np.dtype):
            return np.dtype(value).name.rstrip("0123456789")
        if isinstance(value, Opaque):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind == "O" and _holds_expr(value.flat):
            return hold(value.tolist())
        traced = value._as_argument(function) if hasattr(type(value), "_as_argument") else None
        inputs.append(constant(value) if traced is None else traced)
        return _Slot(len(inputs) - 1)

    return inputs, (tuple(map(hold, args)), {key: hold(value) for key, value in kwargs.items()})


def _is_array_like(value: Any) -> bool:
    kind = type(value)
    return kind in (list, tuple) or hasattr(kind, "__array__") or hasattr(kind, "_as_argument")


def _holds_expr(items: Iterable[Any]) -> bool:
    return any(
        _holds_expr(item) if isinstance(item, list | tuple) else isinstance(item, Expr)
        for item in items
    )


def _is_long_and_plain(items: Sequence[Any]) -> bool:
    return len(items) > LONGEST_INLINE_LIST and not _holds_expr(items)


def _filled(held: Any, inputs: Sequence[Any]) -> Any:
    kind = type(held)
    if kind is _Slot:
        return inputs[held.number]
    if kind is tuple or kind is list:
        return kind([_filled(item, inputs) for item in held])
    if kind is slice:
        return slice(*_filled((held.start, held.stop, held.step), inputs))
    return held


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value._as_argument(FUNCTIONS["array"])
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return constant(value)
    return call(FUNCTIONS["array"], value)


def references(roots: Iterable[Expr], stop: Callable[[Expr], bool] | None = None) -> list[Expr]:
    return [node for node in topological(roots, stop) if node.op is REFERENCE]


def sketch(value: Any, depth: int = 4) -> str:
    """A short description, for messages and the names of observed slices."""
    if isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)[: 2 if value.step is None else 3]
        return ":".join("" if bound is None else sketch(bound, depth) for bound in bounds)
    if isinstance(value, tuple | list):
        items = ", ".join(sketch(item, depth) for item in value)
        return f"[{items}]" if isinstance(value, list) else items
    if not isinstance(value, Expr):
        return "..." if value is ... else repr(value)
    if value.op is REFERENCE:
        return value.attrs[0]
    if value.op is CONSTANT:
        return np.array2string(value.attrs[0], separator=", ", threshold=8).replace("\n", "")
    if value.op in (ARGUMENT, STEP) or depth == 0:
        return "..."
    args, kwargs = value.arguments()
    parts = [sketch(arg, depth - 1) for arg in args]
    if value.op.name == "getitem":
        return f"{parts[0]}[{parts[1]}]"
    parts += [f"{key}={sketch(arg, depth - 1)}" for key, arg in kwargs.items()]
    return f"{value.op.name}({', '.join(parts)})"
