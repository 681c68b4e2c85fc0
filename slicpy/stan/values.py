"""An array of the model, as a rule that gives the Stan expression for any of its parts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from slicpy.stan.code import (
    LARGEST_INT,
    Code,
    Index,
    Kind,
    NeedsLoop,
    Span,
    call,
    filled,
    number,
    of_whole,
    open_axes,
    open_lengths,
    single,
    transposed,
)
from slicpy.stan.sizes import ONE, Shape, Sizes, Whole

OPERATOR, FUNCTION, HEAVY = 1, 3, 10  # rough costs, which decide what is worth a variable


@dataclass(frozen=True, eq=False)
class Value:
    """An array with symbolic lengths.

    Attributes:
        at: The expression for an index with at most two open axes. It need only broadcast to
            them: with one it is a scalar or a column, and with two it may also be a row or a
            matrix. It has no side effect, and may raise `NeedsLoop`.
        known: Whether transformed data can compute it.
        hint: A name for it, should it need one.
        reals: For integers, the same numbers in real arithmetic, which Stan vectorises and which
            does not overflow.
        integers: For reals that are whole, the same numbers as ints.
        size: For one integer, itself in terms of the data block's.
        positions: For integers, themselves plus 1, to index an axis of a given length.
        origin: The name and the operands of the operation that made it.
    """

    shape: Shape
    dtype: type
    at: Callable[[Index], Code]
    known: bool
    cost: int = 0
    hint: str = "term"
    variable: Variable | None = None
    reals: Value | None = None
    integers: Value | None = None
    size: Whole | None = None
    positions: Callable[[Whole], Value] | None = None
    origin: tuple[str, tuple[Value, ...]] = ("", ())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def full(self, index: Index) -> Code:
        """The expression with every open axis."""
        return filled(self.at(index), open_lengths(index), self.dtype)


def literal(value: float) -> Value:
    code, dtype = number(value), float if abs(value) > LARGEST_INT else type(value)
    size = None if dtype is float else code.whole
    return Value((), dtype, lambda index: code, True, hint="constant", size=size)


def of_size(size: Whole) -> Value:
    return Value((), int, lambda index: of_whole(size), True, hint="size", size=size)


def local(code: Code, dtype: type = float) -> Value:
    """A scalar that exists only in the current scope."""
    return Value((), dtype, lambda index: code, False)


def as_real(value: Value) -> Value:
    if value.dtype is float:
        return value
    if value.reals is not None:
        return replace(value.reals, integers=value)

    def at(index: Index) -> Code:
        code = value.at(index)
        return code if code.is_scalar else call("to_vector", code, kind=Kind.VECTOR)

    return Value(value.shape, float, at, value.known, value.cost, value.hint, integers=value)


def as_integer(value: Value) -> Value:
    """Numbers that are whole, as ints."""
    if value.dtype is not float:
        return value
    if value.integers is not None:
        return value.integers

    def at(index: Index) -> Code:
        code = value.at(single(index))
        if code.whole is not None:
            return code
        return call("whole_number", code, kind=Kind.INT)

    is_literal = not value.shape and value.at(()).whole is not None
    cost = value.cost + FUNCTION * (not is_literal)
    return Value(value.shape, int, at, value.known, cost, value.hint, reals=value)


def shifted(value: Value, step: int) -> Value:
    def at(index: Index) -> Code:
        return of_whole(value.at(single(index)).as_whole() + step)

    return Value(value.shape, int, at, value.known, value.cost, value.hint)


def from_one(value: Value, length: Whole) -> Value:
    """Positions on an axis of this length, as Stan counts them."""
    value = as_integer(value)
    return value.positions(length) if value.positions else shifted(value, 1)


def from_zero(value: Value) -> Value:
    return replace(shifted(value, -1), positions=lambda length: value)


def both_ways(value: Value, build: Callable[[Value], Value]) -> Value:
    """Apply to integers, and to the same numbers as reals."""
    if value.dtype is not float:
        return replace(build(value), reals=build(as_real(value)))
    result = build(value)
    return result if value.integers is None else replace(result, integers=build(value.integers))


@dataclass(frozen=True, eq=False)
class Variable:
    """Reals are a vector, a matrix or an array of matrices; with `rows`, an array of vectors."""

    name: str
    shape: Shape
    dtype: type
    sizes: Sizes
    rows: bool = False

    @property
    def _inner_rank(self) -> int:
        return min(len(self.shape), 1 if self.rows else 2) if self.dtype is float else 0

    def declaration(self, bounds: str = "", special: str | None = None) -> str:
        """`special` is a constrained type that takes one size."""
        lengths = [str(self.sizes.simplest(length)) for length in self.shape]
        outer = len(lengths) - self._inner_rank
        kind = ("real" if self.dtype is float else "int", "vector", "matrix")[self._inner_rank]
        inner = lengths[-1:] if special else lengths[outer:]
        array = f"array[{', '.join(lengths[:outer])}] " if outer else ""
        sized = f"[{', '.join(inner)}]" if inner else ""
        return f"{array}{special or kind}{bounds}{sized} {self.name}"

    def place(self, index: Index) -> Code:
        """A part of it as Stan types it, which can be assigned to."""
        parts = [
            ":" if self._is_all(entry, length) else str(entry)
            for entry, length in zip(index, self.shape)
        ]
        while parts[-1:] == [":"]:
            parts.pop()
        outer, axes = len(self.shape) - self._inner_rank, open_axes(index)
        is_one_matrix = self._inner_rank == 2 and all(axis >= outer for axis in axes)
        groups = [parts[:outer], parts[outer:]] if is_one_matrix else [parts]
        text = "".join(f"[{', '.join(group)}]" for group in groups if group)
        return Code(self.name + text, self._kind(axes))

    def _is_all(self, entry: object, length: Whole) -> bool:
        is_span = isinstance(entry, Span) and entry.first == ONE
        return is_span and self.sizes.same(entry.length, length)  # type: ignore[attr-defined]

    def _kind(self, axes: list[int]) -> Kind:
        last, inner = len(self.shape) - 1, self._inner_rank
        if len(axes) > 1 and not (inner == 2 and axes == [last - 1, last]):
            raise NeedsLoop
        if self.dtype is not float:
            return Kind.INTS if axes else Kind.INT
        if len(axes) != 1:
            return Kind.MATRIX if axes else Kind.REAL
        if axes[0] <= last - inner:
            return Kind.REALS
        return Kind.ROW if inner == 2 and axes[0] == last else Kind.VECTOR

    def read(self, index: Index) -> Code:
        code = self.place(index)
        if code.kind is Kind.REALS:
            return call("to_vector", code, kind=Kind.VECTOR)
        return transposed(code) if code.kind is Kind.ROW else code

    def value(self, known: bool, hint: str) -> Value:
        return Value(self.shape, self.dtype, self.read, known, hint=hint, variable=self)
