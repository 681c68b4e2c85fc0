"""The Stan functions in `library.stan`, which a program includes if it calls them."""

from __future__ import annotations

import functools
import re
from importlib.resources import files

_HEAD = re.compile(r"^\w\S* (?:int )?(\w+)\(", re.MULTILINE)
_CALL = re.compile(r"\b(\w+)\(")


@functools.cache
def functions() -> dict[str, str]:
    """The source of each function. One may call those before it."""
    text = files(__package__).joinpath("library.stan").read_text(encoding="utf-8")
    sources = text.strip().split("\n\n")
    return {_HEAD.findall(source)[0]: source for source in sources}


def called_by(text: str) -> dict[str, str]:
    """The functions that a program needs, in an order that Stan accepts."""
    needed, found = set(_CALL.findall(text)), {}
    for name, source in reversed(functions().items()):
        if name in needed:
            needed.update(_CALL.findall(source))
            found[name] = source
    return dict(reversed(found.items()))
