"""Stan expressions as text, with their type and how tightly they bind."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from slicpy.stan.sizes import ONE, Shape, Whole

LARGEST_INT = 2**31 - 1


class Kind(Enum):
    INT = auto()  # also a real number that Stan may take for an int, such as the 2 in 2 * x
    REAL = auto()
    INTS = auto()
    REALS = auto()
    VECTOR = auto()
    ROW = auto()
    MATRIX = auto()


class Level(IntEnum):
    CHOICE = auto()
    OR = auto()
    AND = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    ATOM = auto()


class NeedsLoop(Exception):
    """Stan cannot compute these elements of a value in one expression."""


@dataclass(frozen=True)
class Code:
    text: str
    kind: Kind
    level: Level = Level.ATOM
    whole: Whole | None = None
    flipped: Code | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def is_scalar(self) -> bool:
        return self.kind in (Kind.INT, Kind.REAL)

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def as_whole(self) -> Whole:
        return self.whole or Whole.of(self.within(Level.ATOM))


def of_whole(whole: Whole) -> Code:
    level = Level.SUM if len(whole.terms) > 1 else Level.PRODUCT if whole.atoms else Level.SIGN
    return Code(str(whole), Kind.INT, Level.ATOM if whole.is_simple else level, whole)


def number(value: float) -> Code:
    if not math.isfinite(value):
        name = "positive_infinity" if value > 0 else "negative_infinity"
        return call("not_a_number" if math.isnan(value) else name)
    if value == int(value) and abs(value) <= LARGEST_INT:
        return of_whole(Whole.of(int(value)))
    if value == math.log(0.5):
        return call("log", 0.5)
    if abs(value) == math.pi:
        return call("pi") if value > 0 else Code("-pi()", Kind.REAL, Level.SIGN)
    return Code(repr(float(value)), Kind.REAL, Level.SIGN if value < 0 else Level.ATOM)


def call(function: str, *args: object, kind: Kind = Kind.REAL) -> Code:
    return Code(f"{function}({', '.join(map(str, args))})", kind)


def conditional(function: str, x: object, *args: object) -> Code:
    """A call such as `normal_lpdf(x | mu, sigma)`."""
    return call(function, f"{x} | {args[0]}", *args[1:]) if args else call(function, x)


def infix(a: Code, operator: str, b: Code, level: Level, kind: Kind) -> Code:
    left = a.within(level + (level is Level.COMPARISON))
    return Code(f"{left} {operator} {b.within(level + 1)}", kind, level)


def transposed(code: Code) -> Code:
    if code.is_scalar:
        return code
    kind = {Kind.VECTOR: Kind.ROW, Kind.ROW: Kind.VECTOR}.get(code.kind, code.kind)
    return code.flipped or Code(f"{code.within(Level.ATOM)}'", kind, flipped=code)


def listed(codes: Sequence[Code]) -> Code:
    """A vector of scalars."""
    return transposed(Code(f"[{', '.join(map(str, codes))}]", Kind.ROW))


@dataclass(frozen=True)
class Span:
    """Consecutive positions."""

    length: Whole
    first: Whole = ONE

    def __str__(self) -> str:
        ends = (self.first, self.first + self.length - 1)
        return ":".join(of_whole(end).within(Level.ATOM) for end in ends)


@dataclass(frozen=True)
class Many:
    """The positions in an array of ints."""

    length: Whole
    positions: Code

    def __str__(self) -> str:
        return self.positions.text


Index = tuple[Whole | Span | Many, ...]
"""For each axis one position, counting from 1, or several: such an axis is open."""


def everything(shape: Shape) -> Index:
    return tuple(map(Span, shape))


def open_axes(index: Index) -> list[int]:
    return [axis for axis, entry in enumerate(index) if not isinstance(entry, Whole)]


def open_lengths(index: Index) -> list[Whole]:
    return [entry.length for entry in index if not isinstance(entry, Whole)]


def single(index: Index) -> tuple[Whole, ...]:
    """The index of one element."""
    if open_axes(index):
        raise NeedsLoop
    return index  # type: ignore[return-value]


def filled(code: Code, lengths: Sequence[Whole], dtype: type = float) -> Code:
    """Repeat an expression along the open axes on which it does not depend."""
    if len(lengths) == 1 and code.is_scalar:
        if dtype is float:
            return call("rep_vector", code, *lengths, kind=Kind.VECTOR)
        return call("rep_array", code, *lengths, kind=Kind.INTS)
    if len(lengths) < 2 or code.kind is Kind.MATRIX:
        return code
    if dtype is not float:
        raise NeedsLoop
    missing = {Kind.VECTOR: lengths[1:], Kind.ROW: lengths[:1]}.get(code.kind, lengths)
    return call("rep_matrix", code, *missing, kind=Kind.MATRIX)
