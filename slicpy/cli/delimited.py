"""Splits a CSV file into its header and rows, whatever its separator and the lines above it."""

from __future__ import annotations

import csv
import itertools
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from slicpy.errors import FileError
from slicpy.model.columns import as_identifier

SEPARATORS = ",;\t| "
HEADER_WITHIN = 200  # lines from the top
BATCH_CELLS = 100_000
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


class Sheet(NamedTuple):
    """A CSV file's cells, as text.

    Attributes:
        columns: Each column's name and cells. Names may repeat.
        lines: The line on which each row starts, counting from 1.
        skipped: How many lines of text stand above the header.
    """

    columns: list[tuple[str, np.ndarray]]
    lines: list[int]
    separator: str
    skipped: int


def split(stream: Iterator[str], file: str, wanted: Collection[str]) -> Sheet:
    """The header is the first line, under any separator, that has the most `wanted` names."""
    top = list(itertools.islice(stream, HEADER_WITHIN))
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    start, separator = _header_place(top, file, wanted)
    rows = _rows(itertools.chain(top[start:], stream), separator, start, file)
    names = [_name(cell) for cell in next(rows)[1]]
    width, least = len(names), max((i + 1 for i, name in enumerate(names) if name), default=0)
    cells: list[str] = []
    batches = []  # NumPy's strings take a fraction of the room of Python's.
    lines = []
    for line, row in rows:
        if len(row) != width:
            if row[0].startswith("#"):
                continue
            if len(row) < least or "".join(row[width:]).strip():
                raise FileError(
                    f"{file}, line {line} has {len(row)} cells, but the header on line {start + 1} "
                    f"has {width}. Remove notes and totals, complete the row, or put quotes round "
                    f"a value that holds {separator!r}."
                )
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
        if len(cells) > BATCH_CELLS:
            batches.append(np.array(cells, "T"))
            cells = []
    if not lines:
        raise FileError(f"{file} has a header on line {start + 1}, but no rows under it.")
    batches.append(np.array(cells, "T"))
    columns = [
        (name, np.concatenate([batch[place::width] for batch in batches]))
        for place, name in enumerate(names)
    ]
    _check_for_total([column for _, column in columns], lines, file)
    skipped = sum(bool(line.strip(SEPARATORS + '"\n')) for line in top[:start])
    return Sheet([(name, column) for name, column in columns if name], lines, separator, skipped)


def _name(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _header_place(top: list[str], file: str, wanted: Collection[str]) -> tuple[int, str]:
    """Names count whatever their case, so that a near miss is reported as one."""
    folded = {as_identifier(name).casefold() for name in wanted}
    ranked = []
    for place, line in enumerate(top):
        if not line.strip(SEPARATORS + '"\n') or line.lower().startswith("sep="):
            continue
        for order, separator in enumerate(SEPARATORS):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            names = {as_identifier(_name(cell)).casefold() for cell in cells if cell.strip()}
            is_prose = line.startswith("#") and separator == " "
            found = 0 if is_prose else len(names & folded)
            is_tabular = separator != " " and len(names) > 1
            ranked.append(((-found, not is_tabular, place, -len(names), order), place, separator))
    if not ranked:
        raise FileError(f"{file} is empty.")
    return min(ranked)[1:]


def _rows(
    lines: Iterator[str], separator: str, start: int, file: str
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with its first line's number."""
    has_ended = False

    def source() -> Iterator[str]:
        nonlocal has_ended
        yield from lines
        has_ended = True

    reader = csv.reader(source(), delimiter=separator, skipinitialspace=True)
    line = start + 1
    try:
        for row in reader:
            if has_ended:  # The reader's strict mode would also refuse a space after a quote.
                raise csv.Error("a cell runs to the end of the file")
            if "".join(row).strip():
                yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{file}, line {line}: {error}. Is a quote left open?") from None


def _check_for_total(columns: list[np.ndarray], lines: list[int], file: str) -> None:
    for column in columns:
        if (cell := column[-1]).strip(" :").lower() in TOTALS and cell not in column[:-1]:
            raise FileError(
                f"{file}, line {lines[-1]} says {cell.strip()!r}, so it seems to sum up the rows "
                "above. Remove it; or, if it is data, move it off the last line."
            )
