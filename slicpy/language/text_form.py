"""Reading a model from text, and naming the functions that the text cannot hold."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slicpy.distributions import Family
from slicpy.errors import ModelError
from slicpy.language import vocabulary
from slicpy.language.model import Model, model_of, program_of
from slicpy.model.expr import Opaque
from slicpy.text import spelling


def parse(
    text: str | bytes | os.PathLike[str], functions: Mapping[str, Any] | None = None
) -> Model:
    """Read a model from its text form, as `str(model)` writes it. It has no values bound.

    Args:
        text: The text itself, or the `Path` of a file that holds it.
        functions: Your opaque functions and distributions, by the names that the text calls
            them; `sl.user_functions(model)` gives these. Parsing runs none of them.
    """
    from slicpy.language.parsing import parse_program

    file = "<text>"
    if isinstance(text, os.PathLike):
        file, text = os.fspath(text), Path(text).read_bytes()
    if not isinstance(text, str | bytes):
        raise TypeError(f"sl.parse reads text or a Path, not a {type(text).__name__}.")
    if isinstance(text, str) and re.fullmatch(r"[^\n~=#]*\.slic", text):
        raise ModelError(f"This is a file's name. To read the file: sl.parse(Path({text!r})).")
    return model_of(parse_program(text, functions or {}, file))


def user_functions(model: Model) -> dict[str, Any]:
    """The opaque functions and the distributions of your own that a model uses, by name.

    Among them is any Python object that was an argument of an opaque function.
    """
    found = spelling.user_functions(program_of(model))
    return {name: _as_written(record) for name, record in found.items()}


def _as_written(record: Any) -> Any:
    if isinstance(record, Opaque):
        return vocabulary.opaque(record.function, record.vjp)
    return vocabulary.constructor(record) if isinstance(record, Family) else record
