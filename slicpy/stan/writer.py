"""Collects Stan statements in nested scopes, and gives values variables where they need them.

A variable is written as soon as it might be needed, and dropped with its scope if nothing read it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from slicpy.stan.code import Code, Index, Kind, NeedsLoop, everything, transposed
from slicpy.stan.lines import Passage, Scope, looped, pruned
from slicpy.stan.sizes import Shape, Sizes, Whole
from slicpy.stan.symbols import Symbols
from slicpy.stan.values import Value, Variable, as_real

COUNTERS = "ijkl"


class Writer:
    def __init__(self) -> None:
        self.symbols = Symbols()
        self.sizes = Sizes(self.symbols)
        self.transformed_data: Scope = []
        self.functions: Scope = []
        self.kept: set[str] = set()  # the user's transformed data, even if nothing reads them
        self.scope = self.transformed_data
        self.in_function = False
        self._computed: dict[str, Variable] = {}  # transformed data, by their definitions
        self._depth = 0
        self._counters: list[Whole] = []

    def emit(self, lines: list[str], defines: Sequence[str] = (), known: bool = False) -> None:
        scope = self.transformed_data if known and not self.in_function else self.scope
        scope.append(Passage(lines, frozenset(defines)))

    @contextmanager
    def within(self, scope: Scope, loops: int = 0) -> Iterator[Scope]:
        """Write to another scope, which lies inside this many more loops."""
        before = self.scope, self._depth
        self.scope, self._depth = scope, self._depth + loops
        try:
            yield scope
        finally:
            self.scope, self._depth = before

    @contextmanager
    def function(self) -> Iterator[None]:
        """A function cannot read the program's data."""
        before = self.in_function, self._depth
        self.in_function, self._depth = True, 0
        try:
            yield
        finally:
            self.in_function, self._depth = before

    def counters(self, count: int) -> tuple[Whole, ...]:
        """The variables of the next loops."""
        while len(self._counters) < self._depth + count:
            letter = COUNTERS[len(self._counters) % len(COUNTERS)]
            self._counters.append(Whole.of(self.symbols.new(letter, letter * 2)))
        return tuple(self._counters[self._depth : self._depth + count])

    @contextmanager
    def loops(self, shape: Shape) -> Iterator[tuple[Whole, ...]]:
        """What is written inside runs once for each element."""
        counters = self.counters(len(shape))
        if not shape:
            yield counters
            return
        with self.within([], len(shape)) as body:
            yield counters
        self.emit(looped(counters, shape, pruned(body)))

    def variable(
        self, hint: str, shape: Shape, dtype: type, owner: str | None = None, rows: bool = False
    ) -> Variable:
        return Variable(self.symbols.new(hint, owner=owner), shape, dtype, self.sizes, rows)

    def each(self, shape: Shape, statement: Callable[[Index], str], most: int = 2) -> list[str]:
        """A statement for all elements, with as few loops as Stan allows and `most` open axes."""
        for count in range(max(len(shape) - most, 0), len(shape) + 1):
            counters = self.counters(count)
            try:
                line = statement((*counters, *everything(shape[count:])))
            except NeedsLoop:
                continue
            return looped(counters, shape, [line])
        raise AssertionError("every value can be computed an element at a time")

    def assignment(
        self, target: Variable, value: Value, embed: Callable[[Index], Index] = lambda index: index
    ) -> list[str]:
        """Set a variable, or the part of it to which `embed` takes an index of the value."""
        value = as_real(value) if target.dtype is float else value

        def statement(index: Index) -> str:
            place, code = target.place(embed(index)), value.full(index)
            if place.kind is Kind.REALS:
                return f"{place} = to_array_1d({code});"
            return f"{place} = {transposed(code) if place.kind is Kind.ROW else code};"

        is_table_of_ints = target.dtype is not float and len(target.shape) > 1
        return self.each(value.shape, statement, most=0 if is_table_of_ints else 2)

    def definition(self, target: Variable, value: Value) -> list[str]:
        return declared(target, self.assignment(target, value))

    def copy(self, value: Value, hint: str | None = None, rows: bool = False) -> Value:
        hint = hint or value.hint
        target = self.variable(hint, value.shape, value.dtype, rows=rows)
        lines = self.definition(target, value)
        if value.known and not self.in_function:
            text = "\n".join(lines).replace(target.name, "")
            if text in self._computed:
                return replace(self._computed[text].value(True, hint), size=value.size)
            self._computed[text] = target
        self.emit(lines, [target.name], value.known)
        return replace(target.value(value.known, hint), size=value.size)

    def store(self, value: Value, hint: str | None = None) -> Value:
        """The value in a variable. Integers get two, of which one is usually dropped."""
        if value.variable is not None and not value.variable.rows:
            return value
        whole = value if value.dtype is not float else value.integers
        if whole is None:
            return self.copy(value, hint)
        integers = self.copy(whole, hint) if whole.variable is None else whole
        reals = self.copy(as_real(value), hint)
        stored = replace(integers, reals=reals, positions=whole.positions)
        return stored if whole is value else as_real(stored)

    def vectorised(self, value: Value) -> Value:
        """The same value, read from a variable for the parts that have no one expression."""
        if not value.shape or (value.variable is not None and not value.variable.rows):
            return value
        stored = self.copy(value)

        def at(index: Index) -> Code:
            try:
                return value.at(index)
            except NeedsLoop:
                return stored.at(index)

        return replace(value, at=at)

    def whole(self, value: Value) -> Code:
        """A scalar, a vector or a matrix as one expression."""
        return self.vectorised(value).full(everything(value.shape))


def declared(target: Variable, lines: list[str]) -> list[str]:
    """The lines that set a variable, after its declaration or as part of it."""
    if len(lines) == 1 and lines[0].startswith(f"{target.name} = "):
        return [target.declaration() + lines[0].removeprefix(target.name)]
    return [f"{target.declaration()};", *lines]
