"""What slicpy raises and warns of, and the wording that its messages share."""

from __future__ import annotations

import difflib
import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np


class Position(NamedTuple):
    """A line of the user's own code or model text."""

    file: str
    line: int

    def __str__(self) -> str:
        source = linecache.getline(self.file, self.line).strip()
        return f"{self.file}, line {self.line}" + (f":\n    {source}" if source else "")


class ModelError(ValueError):
    """A model, its data or an edit is wrong. The message says where, and how to repair it."""

    def __init__(self, message: str, name: str | None = None, position: Position | None = None):
        super().__init__(message)
        self.message, self.name, self.position = message, name, position

    def __str__(self) -> str:
        text = f"In '{self.name}': {self.message}" if self.name else self.message
        return f"{text}\n  at {self.position}" if self.position else text


class TraceError(ModelError, TypeError):
    """Python was asked for something that a traced value cannot give."""


class ParseError(ModelError):
    """A model's text is wrong at `line` and `column`, which both count from 1."""

    def __init__(
        self,
        message: str,
        name: str | None = None,
        position: Position | None = None,
        column: int = 1,
        excerpt: str = "",
    ):
        super().__init__(message, name, position)
        self.line, self.column, self.excerpt = position.line if position else 1, column, excerpt

    def __str__(self) -> str:
        file = f"{self.position.file}, " if self.position else ""
        subject = f"in '{self.name}': " if self.name else ""
        start = max(0, self.column - 60)
        shown = printable(self.excerpt[start : start + 100])
        pointer = " " * (self.column - 1 - start) + "^"
        place = f"{file}line {self.line}, column {self.column}"
        return f"{place}: {subject}{self.message}\n    {shown}\n    {pointer}"


class TooLarge(ModelError, MemoryError):
    """A request cannot fit in memory, and so was not begun."""


class FileError(ModelError):
    """A file is damaged, or is not what it should be."""


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


@contextmanager
def blame(name: str | None, position: Position | None) -> Iterator[None]:
    """Say which statement a `ModelError` came from, unless it already knows."""
    try:
        yield
    except ModelError as error:
        if error.name is None and error.position is None:
            error.name, error.position = name, position
        raise


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` most likely misspells."""
    folded = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest name, or else lists some."""
    known = list(known)
    if match := nearest(name, known):
        return f"Did you mean '{match}'?"
    return f"The names are {listing(known)}." if known else "There are none."


def listing(items: Iterable[object], most: int = 12) -> str:
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def printable(text: str) -> str:
    """With a space for each line break, control character and the like."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def first_fault(faulty: np.ndarray, values: np.ndarray) -> str:
    """Words such as "is -3 in row 2 (and in 4 more)", for the first true element of `faulty`."""
    faulty, values = np.broadcast_arrays(faulty, values)
    index = tuple(int(i) for i in np.unravel_index(faulty.argmax(), faulty.shape))
    place = f" in row {index[0]}" if len(index) == 1 else f" at {list(index)}" if index else ""
    others = np.count_nonzero(faulty) - 1
    more = f" (and {others:,} more like it)" if others else ""
    return f"is {listing([values[index]])}{place}{more}"
