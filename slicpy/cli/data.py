"""Reads CSV, Parquet and Stan JSON files into columns that a model can be bound to."""

from __future__ import annotations

import io
import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slicpy.cli.cells import MISSING, Cells, Unclear
from slicpy.cli.delimited import split
from slicpy.errors import FileError, listing, suggestion
from slicpy.model.columns import as_identifier

Columns = dict[str, Any]
Place = Callable[[int], str]
"""Says where a row is in its file."""

_STAN_SPECIALS = {"nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x1f\x8b": "compressed",
    b"\x89HDF": "a netCDF file, such as a saved fit",
}


@dataclass
class Reader:
    """Columns are named as in the file or as in the model: "Petal.Width" or Petal_Width.

    Attributes:
        used: What the model reads; with "." that is every column. Others are kept unchecked.
        labels: Columns that are labels whatever they look like, and `numbers` likewise.
        orders: The categories of some columns, in order.
        missing: "refuse", "drop" or "infer".
        notes: What the user should know of how the files were read.
        lines: The line of each row, if the last file was CSV.
    """

    used: Collection[str]
    labels: Collection[str] = ()
    numbers: Collection[str] = ()
    orders: Mapping[str, list[str]] = field(default_factory=dict)
    missing: str = "refuse"
    decimal: str | None = None
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def read(self, files: list[str]) -> Columns:
        columns: Columns = {}
        for file in files:
            found = self._read_file(file)
            if twice := [name for name in found if name in columns and self.is_used(name)]:
                raise FileError(f"{file} and an earlier file both have '{twice[0]}'. Keep one.")
            columns |= found
        if self.missing == "drop":
            columns = self._complete_rows(columns)
        return columns

    def is_used(self, name: str) -> bool:
        return "." in self.used or _is_among(name, self.used)

    def _read_file(self, file: str) -> Columns:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        file = "standard input" if file == "-" else file
        for signature, kind in _OTHER_FORMATS.items():
            if content.startswith(signature):
                raise FileError(f"{file} is {kind}. Give the data as CSV, Parquet or JSON.")
        if content.startswith(b"PAR1") or file.lower().endswith((".parquet", ".pq")):
            return self._from_parquet(content, file)
        encoding = self.encoding or json.detect_encoding(content)  # by its byte-order mark
        text = self._decoded(content, encoding, file)
        if file.lower().endswith(".json") or text[:1000].lstrip().startswith("{"):
            return self._from_json(text, file)
        del text
        return self._from_csv(io.TextIOWrapper(io.BytesIO(content), encoding), file)

    def _decoded(self, content: bytes, encoding: str, file: str) -> str:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise FileError(
                f"{file}, line {line} is not {encoding} text. Name the file's encoding, such as "
                '--encoding cp1252 for Excel on Windows, or save it as "CSV UTF-8".'
            ) from None

    def _from_csv(self, stream: Iterator[str], file: str) -> Columns:
        sheet = split(stream, file, self.used)
        self.lines = sheet.lines
        if sheet.skipped:
            self.notes.append(f"{file}: skipped {sheet.skipped} line(s) above the header.")
        self._check_distinct([name for name, _ in sheet.columns], file)
        cells = {name: Cells(texts) for name, texts in sheet.columns}
        marks = self._decimal_marks(cells, sheet.separator)

        def place(row: int) -> str:
            return f"{file}, line {sheet.lines[row]}"

        return {
            name: self._finished(name, self._typed(name, column, marks, place), place)
            for name, column in cells.items()
        }

    def _decimal_marks(self, cells: Mapping[str, Cells], separator: str) -> list[str]:
        """Those that the file may be using: one number such as 0,5 settles it for all."""
        if self.decimal:
            return [self.decimal]
        numeric = [column for name, column in cells.items() if not _is_among(name, self.labels)]
        settled = {column.marks[0] for column in numeric if len(column.marks) == 1}
        if "point" in settled or settled == {"comma"}:
            return ["point" if "point" in settled else "comma"]
        has_commas = any(column.marks and "," in "".join(column.texts) for column in numeric)
        return ["point", "comma"] if separator == ";" or has_commas else ["point"]

    def _typed(self, name: str, cells: Cells, marks: list[str], place: Place) -> np.ndarray:
        if _is_among(name, [*self.labels, *self.orders]):
            return cells.labels(as_written=True)
        as_numbers = _is_among(name, self.numbers)
        try:
            return cells.read(marks, as_numbers)
        except Unclear as fault:
            if not self.is_used(name):
                return cells.labels(as_written=True)
            other = "" if as_numbers else f"; or, if these are labels, say --labels {name!r}"
            raise FileError(f"{place(fault.row)}: '{name}' {fault.reason}{other}.") from None

    def _from_parquet(self, content: bytes, file: str) -> Columns:
        try:
            frame = pd.read_parquet(io.BytesIO(content))
        except ImportError:
            raise FileError(f"Reading {file} needs PyArrow: pip install pyarrow.") from None
        except (ValueError, OSError, NotImplementedError) as error:
            raise FileError(f"{file} is not a whole Parquet file ({error}).") from None
        has_named_index = any(frame.index.names) and not set(frame.index.names) & set(frame)
        frame = frame.reset_index(drop=not has_named_index)
        return {str(name): self._from_values(str(name), frame[name].array, file) for name in frame}

    def _from_json(self, text: str, file: str) -> Columns:
        def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            self._check_distinct([name for name, _ in pairs], file)
            return dict(pairs)

        if not text.strip():
            raise FileError(f"{file} is empty.")
        try:
            document = json.loads(text, object_pairs_hook=distinct)
        except json.JSONDecodeError as error:
            place = f"{file}, line {error.lineno}, column {error.colno}"
            raise FileError(f"{place} is not valid JSON: {error.msg}.") from None
        except FileError:
            raise
        except (RecursionError, ValueError):
            raise FileError(f"{file} has too deep a nesting, or too long a number.") from None
        if isinstance(document, list) and all(isinstance(row, dict) for row in document):
            names = dict.fromkeys(name for row in document for name in row)
            document = {name: [row.get(name) for row in document] for name in names}
        if not isinstance(document, dict) or not document:
            raise FileError(f'{file} must hold names with values, as in {{"N": 2, "y": [1, 2]}}.')
        return {
            name: self._from_values(name, self._json_array(name, value, file), file)
            for name, value in document.items()
        }

    def _json_array(self, name: str, value: Any, file: str) -> np.ndarray:
        items = np.array(value, object)
        flat = items.ravel().tolist()
        if not self.is_used(name):
            return items
        if {list, dict} & set(map(type, flat)):
            raise FileError(f"{file}: '{name}' must be a value, or nested lists of equal lengths.")
        texts = [item for item in flat if isinstance(item, str)]
        if all(text.lower() in _STAN_SPECIALS for text in texts):
            numbers = [
                float("nan" if i is None else i) if isinstance(i, str | None) else i for i in flat
            ]
            return np.array(numbers).reshape(items.shape)

        def place(row: int) -> str:
            return _element(file, row, items.shape)

        cells = Cells(np.array(["" if item is None else str(item) for item in flat], object))
        typed = self._typed(name, cells, ["point"], place)
        quoted = [text for text in texts if not MISSING.fullmatch(text)]
        if quoted and typed.dtype.kind in "if" and not _is_among(name, self.numbers):
            raise FileError(
                f"{file}: '{name}' has numbers in quotes, such as {quoted[0]!r}. Say which they "
                f"are: --numbers {name!r} or --labels {name!r}."
            )
        return typed.reshape(items.shape)

    def _from_values(self, name: str, values: Any, file: str) -> Any:
        """Values that have a type of their own."""
        if _is_among(name, [*self.labels, *self.orders]):
            text = np.frompyfunc(_as_label, 1, 1)(np.asarray(values, object))
            values = np.asarray(text, object)
        return self._finished(name, values, lambda row: _element(file, row, values.shape))

    def _finished(self, name: str, values: Any, place: Place) -> Any:
        gaps = np.asarray(pd.isna(values))
        for column, order in self.orders.items():
            if _is_among(name, [column]):
                codes = pd.Index(order).get_indexer(values.ravel())
                if (unlisted := (codes < 0) & ~gaps.ravel()).any():
                    row = int(unlisted.argmax())
                    fault = f"{place(row)}: '{name}' is {values.flat[row]!r}, which --order lacks."
                    raise FileError(f"{fault} {suggestion(values.flat[row], order)}")
                values = pd.Categorical.from_codes(codes, order, ordered=True)
        if not self.is_used(name):
            return values
        if values.dtype == object:
            _warn_of_lookalikes(name, values)
        if not gaps.any() or self.missing == "drop":
            return values
        if self.missing == "infer":
            return np.ma.masked_array(np.asarray(values), gaps)
        more = f" (and {gaps.sum() - 1:,} more are)" if gaps.sum() > 1 else ""
        label = f" If it is a label, such as NA, say --labels {name!r}." * (values.dtype == object)
        raise FileError(
            f"{place(int(gaps.argmax()))}: '{name}' is missing{more}. Fill it in, or say "
            f"--missing drop or, for an outcome, --missing infer.{label}"
        )

    def _complete_rows(self, columns: Columns) -> Columns:
        gaps = {n: np.asarray(pd.isna(v)) for n, v in columns.items() if v.ndim and self.is_used(n)}
        rows = {n: gap.any(tuple(range(1, gap.ndim))) for n, gap in gaps.items() if gap.any()}
        if not rows:
            return columns
        if len({gap.size for gap in rows.values()}) > 1:
            raise FileError(f"{listing(rows)} have gaps, but not the same rows. Fill them in.")
        dropped = np.any(list(rows.values()), axis=0)
        self.lines = [line for line, is_gone in zip(self.lines, dropped) if not is_gone]
        if dropped.all():
            raise FileError(f"Every row has a missing value in {listing(rows)}.")
        self.notes.append(
            f"dropped {dropped.sum():,} of {len(dropped):,} rows, for gaps in {listing(rows)}."
        )
        return {n: v[~dropped] if v.shape[:1] == dropped.shape else v for n, v in columns.items()}

    def _check_distinct(self, names: list[str], file: str) -> None:
        for name, count in Counter(names).items():
            if count > 1 and self.is_used(name):
                raise FileError(f"{file} has '{name}' {count} times. Rename or remove all but one.")


def _is_among(name: str, names: Collection[str]) -> bool:
    return name in names or as_identifier(name) in names


def _element(file: str, position: int, shape: tuple[int, ...]) -> str:
    index = ", ".join(str(i + 1) for i in np.unravel_index(position, shape))
    return f"{file}, {'row' if len(shape) == 1 else 'element'} {index}" if shape else file


def _as_label(value: Any) -> str | None:
    if pd.isna(value) is True:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _warn_of_lookalikes(name: str, values: Any) -> None:
    seen: dict[str, str] = {}
    for label in {label for label in np.asarray(values).flat if isinstance(label, str)}:
        if (other := seen.setdefault(" ".join(label.casefold().split()), label)) != label:
            pair = " and ".join(map(repr, sorted([label, other])))
            warnings.warn(f"'{name}' has both {pair}, which count as two labels.", stacklevel=2)
            return
