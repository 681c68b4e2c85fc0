"""Decides whether a column of text holds numbers, labels or dates, and never by a mere guess."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MISSING = re.compile(
    r"|[-.?\u2013\u2014]|n/?a|n\.a\.|<na>|nan|null|\\N|#(n/a|[a-z/0]+[!?])|#{3,}", re.I
)
_SPACERS = " '\u2019\u00a0\u202f"  # between thousands
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d++|[1-9]\d?\d?(?:[{thousands}{_SPACERS}]\d\d\d)++"
    body = rf"(?:{whole})(?:[{mark}]\d*+)?|[{mark}]\d++"
    return re.compile(rf"[-+\u2212]?(?:(?:{body})(?:e[-+]?\d++)?|inf|infinity)", re.I | re.A)


NUMBER = {name: _number_pattern(*marks) for name, marks in _MARKS.items()}
# Such as "$12", "5%", "<0.1", "(3.2)", "12 kg" and 01/02/2024: neither a number nor surely a label.
_NEAR_NUMBER = re.compile(
    r"""([^\w\s]{0,3}|[A-Z]{3}\s)\s?\d[\d\s.,:/'\u2019]*+([^\w\s]{0,2}|(?<=\s)\S{1,4})
    |\d+[.,]\d+\S{1,4}
    |\d\d?[ -]\w{1,9}[ -]\d{2,4}|\d{4}-\d\d?-\d\d?.*|[A-Za-z]{3,9}\ \d\d?,\ \d{4}""",
    re.X,
)
_PADDED = re.compile(r"0\d+|\d{19,}")  # an id that a number would not keep
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


def _trimmed(text: str) -> str:
    return text.strip().strip("\0\u200b\u200e\u200f\ufeff ")


class Unclear(Exception):
    """The cell in `row` cannot be read without being told how."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row, self.reason = row, reason


class Cells:
    """One column. The work is done once for each distinct text."""

    def __init__(self, cells: np.ndarray) -> None:
        self._cells = cells

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[str]]:
        codes, distinct = pd.factorize(self._cells.astype(object))
        return codes, [unicodedata.normalize("NFC", _trimmed(text)) for text in distinct]

    @property
    def codes(self) -> np.ndarray:
        return self._factors[0]

    @property
    def texts(self) -> list[str]:
        return self._factors[1]

    @cached_property
    def _decimals(self) -> np.ndarray | None:
        """A quick way for plain measurements with a point, which are mostly distinct."""
        first = map(_trimmed, self._cells[:100].tolist())
        if any("." in text and not NUMBER["comma"].fullmatch(text) for text in first):
            with suppress(ValueError):
                values = self._cells.astype(float)
                if np.isfinite(values).all() and "_" not in "".join(self._cells.tolist()):
                    return values
        return None

    @cached_property
    def _present(self) -> list[str]:
        return [text for text in self.texts if not MISSING.fullmatch(text)]

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        if self._decimals is not None:
            return ["point"]
        return [
            mark for mark, number in NUMBER.items() if all(map(number.fullmatch, self._present))
        ]

    def labels(self, as_written: bool) -> np.ndarray:
        """With None for a missing one. `as_written` takes "NA" and its like for labels too."""
        kept = [
            None if not t or (not as_written and MISSING.fullmatch(t)) else t for t in self.texts
        ]
        return np.array(kept, object)[self.codes]

    def read(self, marks: Collection[str], as_numbers: bool) -> np.ndarray:
        """The values, with NaN, NaT or None for missing ones.

        Args:
            marks: The decimal marks that the file may be using.
            as_numbers: Whether they must be numbers.
        """
        if self._decimals is not None and "point" in marks:
            return self._decimals
        present = self._present
        if present and all(text.lower() in ("true", "false") for text in present):
            return self._spread([text.lower() == "true" for text in present], np.nan)
        if self.marks:
            is_id = not as_numbers and any(map(_PADDED.fullmatch, present))
            if is_id and all(text.isdecimal() for text in present):
                return self.labels(as_written=False)
            return self._numbers(marks)
        if not as_numbers and all(map(_DATE.fullmatch, present)):
            dates = pd.to_datetime(present, format="ISO8601", errors="coerce")
            if not dates.hasnans:
                return self._spread(dates.to_numpy(), np.datetime64("NaT"))
        self._check_is_text(marks, as_numbers)
        return self.labels(as_written=False)

    def _numbers(self, marks: Collection[str]) -> np.ndarray:
        usable = [mark for mark in self.marks if mark in marks]
        marked = (text for text in self._present if "." in text or "," in text)
        if not usable:
            self._check_is_text(marks, as_numbers=True)
        if len(usable) > 1 and (text := next(marked, None)):
            raise self._unclear(
                text,
                "whose mark may part decimals or thousands. Say which is the decimal mark: "
                "--decimal point or --decimal comma",
            )
        mark, thousands = _MARKS[usable[0]]
        plain = str.maketrans(f"{mark}\u2212", ".-", thousands + _SPACERS)
        texts = [text.translate(plain) for text in self._present]
        try:
            return self._spread(np.array(list(map(int, texts)), np.int64), np.nan)
        except (ValueError, OverflowError):
            return self._spread(list(map(float, texts)), np.nan)

    def _check_is_text(self, marks: Collection[str], as_numbers: bool) -> None:
        """A stray word or unit among numbers must not turn them all into categories."""
        present = self._present
        best = min(([t for t in present if not NUMBER[m].fullmatch(t)] for m in marks), key=len)
        words = {text for text in best if not _NEAR_NUMBER.fullmatch(text)}
        is_word = np.array([text in words for text in self.texts])
        words_prevail = 2 * len(words) > len(present) and is_word[self.codes].mean() > 0.5
        if words and not as_numbers and (words_prevail or len(best) == len(present)):
            return
        if any(number.fullmatch(best[0]) for number in NUMBER.values()):
            raise self._unclear(
                best[0], "whose decimal mark is not that of the other numbers. Correct it"
            )
        raise self._unclear(best[0], "which is not a plain number. Correct it")

    def _unclear(self, text: str, reason: str) -> Unclear:
        row = int(np.argmax(self.codes == self.texts.index(text)))
        return Unclear(row, f"is {text[:60]!r}, {reason}")

    def _spread(self, values: Any, gap: Any) -> np.ndarray:
        """From a value for each text that is present, to one for each row."""
        values = np.asarray(values)
        if len(values) == len(self.texts):
            return values[self.codes]
        distinct = np.full(
            len(self.texts), gap, values.dtype if values.dtype.kind == "M" else float
        )
        distinct[[not MISSING.fullmatch(text) for text in self.texts]] = values
        return distinct[self.codes]
