"""Writes results to standard output or a file, and all else to standard error."""

from __future__ import annotations

import csv
import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from slicpy.storage.atomic import replacing

MOST_PRINTED_ROWS = 200
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FORMATS = {"ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f", "mcse_mean": ".2g"}


def _printable(text: str, stream: Any) -> str:
    """A label cannot steer the terminal, nor fail to be encoded."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return _CONTROLS.sub("\ufffd", text).encode(encoding, "backslashreplace").decode(encoding)


def tell(message: str) -> None:
    print(_printable(f"slicpy: {message}", sys.stderr), file=sys.stderr)


def show(text: str) -> None:
    print(_printable(text, sys.stdout))


def report(table: pd.DataFrame, file: str | None) -> None:
    """Print a table whose first column names its rows, and write it to `file` if there is one."""
    if file != "-":
        show(_aligned(table))
    if file is None:
        return
    safe = table.map(_inert).rename(columns=_inert)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if file == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))
        return
    with replacing(Path(file)) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text such as =1+1, even in quotes, but not after an apostrophe."""
    if pd.api.types.is_number(cell) or cell is None:
        return cell
    return f"'{cell}" if _FORMULA.match(str(cell)) else cell


def _aligned(table: pd.DataFrame) -> str:
    columns = []
    for name, values in table.head(MOST_PRINTED_ROWS).items():
        cells = [str(name), *(_cell(value, _FORMATS.get(str(name))) for value in values)]
        justify = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        width = max(map(len, cells))
        columns.append([justify(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns)]
    if len(table) > MOST_PRINTED_ROWS:
        lines.append(
            f"... and {len(table) - MOST_PRINTED_ROWS:,} more rows; --csv writes them all."
        )
    return "\n".join(lines)


def _cell(value: Any, form: str | None) -> str:
    if not isinstance(value, float):
        return "" if value is None else " ".join(str(value).splitlines())
    if value != value:
        return ""
    return format(value, form or (".1f" if 1000 <= abs(value) < 1e9 else ".4g"))
