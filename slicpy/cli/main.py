"""Runs a command, and turns what goes wrong into a message and an exit code."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from slicpy.cli.arguments import parsed
from slicpy.errors import FileError, ModelError


class Exit(IntEnum):
    """2 is argparse's, for a wrong command line."""

    SUCCESS = 0
    ERROR = 1
    WARNED = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    options = parsed(sys.argv[1:] if argv is None else argv)
    from slicpy.cli import commands
    from slicpy.cli.output import tell

    warned = []

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        warned.append(message)
        tell(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            getattr(commands, options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("interrupted.")
        return Exit.INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except (ModelError, OSError, MemoryError) as error:
        tell(f"error: {_with_line(_described(error), error, getattr(options, 'lines', []))}")
        return Exit.ERROR
    return Exit.WARNED if warned and options.strict else Exit.SUCCESS


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ModelError) and error.position and _is_internal(error.position.file):
        error.position = None  # A formula's statements point at whatever called for it.
    return str(error) or "out of memory."


def _with_line(message: str, error: Exception, lines: list[int]) -> str:
    """A model counts rows from 0, and knows nothing of the file that they came from."""
    row = None if isinstance(error, FileError) else re.search(r" in row (\d+)", message)
    if row is None:
        return message
    if int(row[1]) < len(lines):
        return f"{message}\n  Row {row[1]} of the data is line {lines[int(row[1])]} of the file."
    return f"{message}\n  Rows count from 0."


def _is_internal(file: str) -> bool:
    return file.endswith(".py") or file.startswith("<") or file == sys.argv[0]
