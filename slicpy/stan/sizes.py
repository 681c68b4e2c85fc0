"""Lengths and positions as polynomials in integers that the program reads."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from slicpy.errors import ModelError
from slicpy.stan.symbols import MARK, Symbols

Monomial = tuple[str, ...]


@dataclass(frozen=True)
class Whole:
    """A sum of multiples of products of atoms, which are Stan expressions of type int."""

    terms: tuple[tuple[Monomial, int], ...]

    @staticmethod
    def of(value: Whole | int | str) -> Whole:
        if isinstance(value, Whole):
            return value
        return _collected([((value,), 1) if isinstance(value, str) else ((), int(value))])

    @property
    def constant(self) -> int | None:
        return None if any(atoms for atoms, _ in self.terms) else dict(self.terms).get((), 0)

    @property
    def atoms(self) -> list[str]:
        return [atom for atoms, _ in self.terms for atom in atoms]

    @property
    def is_simple(self) -> bool:
        return re.fullmatch(r"\d+", str(self)) is not None or [str(self)] == self.atoms

    def __add__(self, other: Whole | int) -> Whole:
        return _collected([*self.terms, *Whole.of(other).terms])

    def __sub__(self, other: Whole | int) -> Whole:
        return self + Whole.of(other) * -1

    def __mul__(self, other: Whole | int) -> Whole:
        theirs = Whole.of(other).terms
        return _collected((tuple(sorted(a + b)), m * n) for a, m in self.terms for b, n in theirs)

    def __str__(self) -> str:
        text = ""
        for atoms, count in sorted(self.terms, key=lambda term: (term[1] < 0, not term[0])):
            factors = list(atoms) if atoms and abs(count) == 1 else [str(abs(count)), *atoms]
            sign = (" - " if count < 0 else " + ") if text else "-" * (count < 0)
            text += sign + " * ".join(factors)
        return text or "0"


def _collected(terms: Iterable[tuple[Monomial, int]]) -> Whole:
    totals: Counter[Monomial] = Counter()
    for atoms, count in terms:
        totals[atoms] += count
    return Whole(tuple(sorted(term for term in totals.items() if term[1])))


ONE = Whole.of(1)
Shape = tuple[Whole, ...]


def product(lengths: Iterable[Whole]) -> Whole:
    return math.prod(lengths, start=ONE)


class Sizes:
    """Finds which lengths are the same, from how arrays meet and never from their values.

    Attributes:
        values: What each atom is for the bound data.
        free: The atoms that may turn out to equal something else; those of higher rank give way.
        assumed: The atoms whose value is only a stand-in, because no data are bound.
        checks: Pairs that must be equal, which the program tests.
    """

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.values: dict[str, int] = {}
        self.free: dict[str, tuple[int, int]] = {}
        self.bound: dict[str, Whole] = {}
        self.assumed: set[str] = set()
        self.checks: list[tuple[Whole, Whole]] = []

    def new(self, value: int, *wishes: str, rank: int = 1, assumed: bool = False) -> Whole:
        mark = self.symbols.new(*wishes)
        self.free[mark] = rank, len(self.free)
        return self.atom(mark, value, assumed)

    def atom(self, text: str, value: int, assumed: bool = False) -> Whole:
        self.values[text] = int(value)
        if assumed or self.assumed.intersection(MARK.findall(text)):
            self.assumed.add(text)
        return Whole.of(text)

    def quotient(self, size: Whole, divisor: Whole) -> Whole:
        size, divisor = self.simplest(size), self.simplest(divisor)
        value = self.value(size) // max(self.value(divisor), 1)
        if divisor == ONE or not (size.atoms or divisor.atoms):
            return size if divisor == ONE else Whole.of(value)
        parts = [str(part) if part.is_simple else f"({part})" for part in (size, divisor)]
        return self.atom(f"({parts[0]} %/% {parts[1]})", value)

    def value(self, size: Whole) -> int:
        return sum(count * math.prod(map(self.values.__getitem__, a)) for a, count in size.terms)

    def simplest(self, size: Whole) -> Whole:
        while self.bound.keys() & size.atoms:
            terms, size = size.terms, Whole.of(0)
            for atoms, count in terms:
                size += product(self.bound.get(atom, Whole.of(atom)) for atom in atoms) * count
        return size

    def same(self, a: Whole, b: Whole) -> bool:
        return a == b or self.simplest(a - b).constant == 0

    def is_stretched(self, length: Whole, joint: Whole) -> bool:
        """Whether broadcasting repeats an axis, which it may do for other data if that is 1."""
        return self.value(length) != self.value(joint) or self.simplest(length) == ONE != joint

    def unify(self, a: Whole, b: Whole) -> Whole:
        """Record that two lengths are equal in any data."""
        difference = self.simplest(a - b)
        if difference.constant == 0:
            return a
        assert self.value(difference) == 0, "lengths that differ cannot be made equal"
        mentions = Counter(MARK.findall(self.expanded(" ".join(difference.atoms))))
        alone = {atoms[0]: count for atoms, count in difference.terms if len(atoms) == 1}
        solvable = [x for x in alone if x in self.free and abs(alone[x]) == mentions[x] == 1]
        if solvable:
            atom = max(solvable, key=self.free.__getitem__)
            self.bound[atom] = Whole.of(atom) - difference * alone[atom]
        else:
            self.checks.append((a, b))
        return a

    def fix(self, size: Whole) -> Whole:
        """Make the program accept only the length that the bound data have."""
        if self.assumed.intersection(self.simplest(size).atoms):
            raise ModelError(
                "Stan needs to know the sizes here. Bind the data, or declare them as numbers."
            )
        return self.unify(Whole.of(self.value(size)), size)

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Forget what was learnt inside, if it ends in an error."""
        bound, checks = dict(self.bound), list(self.checks)
        try:
            yield
        except Exception:
            self.bound, self.checks = bound, checks
            raise

    def broadcast(self, shapes: Sequence[Shape]) -> Shape:
        joint = []
        for back in range(max(map(len, shapes), default=0), 0, -1):
            lengths = [s[-back] for s in shapes if len(s) >= back and s[-back] != ONE]
            long = [length for length in lengths if self.value(length) != 1] or lengths
            for length in lengths:
                self.unify(length, long[0] if length in long else ONE)
            joint.append(long[0] if long else ONE)
        return tuple(joint)

    def expanded(self, text: str) -> str:
        """The text with each atom that gave way replaced by what it equals."""

        def replaced(match: re.Match[str]) -> str:
            size = self.simplest(Whole.of(match[0]))
            if match[0] not in self.bound:
                return match[0]
            before, after = text[: match.start()].rstrip()[-1:], text[match.end() :][:1]
            is_bare = size.is_simple or (before in "[(,:=" and after in "]),:;>")
            return self.expanded(str(size) if is_bare else f"({size})")

        return MARK.sub(replaced, text)
