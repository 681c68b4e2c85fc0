"""Names in the Stan program. Text is built with marks, which get their names at the very end."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count

MARK = re.compile("«[0-9]+»")
LONGEST_HINT, LONGEST_COMMENT = 40, 70
_RESERVED = """
    array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex
    complex_matrix complex_row_vector complex_vector continue corr_matrix cov_matrix data else
    export extern false fatal_error for functions generated get_lp if in int jacobian lower matrix
    model multiplier offset ordered parameters positive_ordered print profile quantities real
    reject repeat return row_stochastic_matrix row_vector simplex static struct sum_to_zero_matrix
    sum_to_zero_vector target then transformed true tuple typedef unit_vector until upper var
    vector void while
"""
_RESERVED_IN_CPP = """
    alignas alignof and and_eq asm bitand bitor bool case catch char char16_t char32_t class compl
    const const_cast constexpr decltype default delete do double dynamic_cast enum explicit float
    friend fvar goto inline long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast short signed sizeof static_assert
    static_cast switch template this thread_local throw try typeid typename union unsigned using
    virtual volatile wchar_t xor xor_eq
"""
RESERVED = frozenset((_RESERVED + _RESERVED_IN_CPP).split())


def _spelt(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    words = unicodedata.name(character, "").split()
    if words[:1] == ["GREEK"]:
        word = words[-1].replace("LAMDA", "LAMBDA")
        return word.title() if "CAPITAL" in words else word.lower()
    return f"u{ord(character):04x}"


def identifier(name: str) -> str:
    """The nearest name that Stan takes."""
    text = "".join(map(_spelt, unicodedata.normalize("NFKD", name)))
    text = re.sub("[^A-Za-z0-9_]+", "_", text)
    text = re.sub("__+$", "_", text)
    if not text[:1].isalpha():
        text = f"v{text}"
    return f"{text}_" if text in RESERVED else text


def comment(text: str) -> str:
    """One line of plain ASCII, which can neither end early nor run on."""
    plain = re.sub(r"[^ -\[\]-~]", "?", text)
    return f"// {plain if len(plain) <= LONGEST_COMMENT else plain[:LONGEST_COMMENT] + '...'}"


def marks(lines: Iterable[str]) -> set[str]:
    return {mark for line in lines for mark in MARK.findall(line)}


class Symbols:
    """Hands out marks. The first mark in use of each of the user's names gets that name."""

    def __init__(self) -> None:
        self._wishes: dict[str, tuple[str, ...]] = {}
        self.owners: dict[str, str] = {}
        self.arguments: set[str] = set()  # of functions, whose local variables must differ

    def new(self, *wishes: str, owner: str | None = None) -> str:
        mark = f"«{len(self._wishes)}»"
        self._wishes[mark] = wishes
        if owner is not None:
            self.owners[mark] = owner
        return mark

    def named(
        self, scopes: Mapping[str, int | None], taken: Iterable[str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The Stan name of each mark in use, and of each of the user's names.

        `scopes` has the marks in use. Those that are local to different scopes may share a name.
        """
        in_use = [mark for mark in self._wishes if mark in scopes]
        firsts = {self.owners[mark]: mark for mark in reversed(in_use) if mark in self.owners}
        chosen: dict[str, str] = {}
        spent: set[tuple[int | None, str]] = {(None, name) for name in taken}
        numbers: dict[tuple[int | None, str], Iterator[int]] = {}

        def choose(mark: str, wishes: Iterable[str], scope: int | None = None) -> None:
            options = [identifier(wish) for wish in wishes]
            stem = options[-1].rstrip("_")
            numbered = (f"{stem}_{n}" for n in numbers.setdefault((scope, stem), count(2)))
            for name in chain(options, numbered):
                if (None, name) not in spent and (scope, name) not in spent:
                    chosen[mark] = name
                    spent.add((scope, name))
                    return

        for name in sorted(firsts, key=lambda name: identifier(name) != name):
            choose(firsts[name], [name])
        spent |= {(None, name) for name in self.arguments}
        for mark in sorted(in_use, key=lambda mark: scopes[mark] is not None):
            if mark not in chosen:
                choose(mark, [wish[:LONGEST_HINT] for wish in self._wishes[mark]], scopes[mark])
        return chosen, {name: chosen[mark] for name, mark in reversed(firsts.items())}
