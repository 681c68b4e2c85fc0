"""The scalar program that lies between the array graph and the loops.

A term is one number for each position of some loop axes. Terms have no order and no effects;
statements put them into buffers, and are later grouped into loops.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.elementwise import Elementwise
from slicpy.kernels.costs import CHEAP, GATHER, SIMPLE, cost_of
from slicpy.native.builder import LANES, Value

CONSTANT, KNOWN, LOAD, RESULT = "constant", "known", "load", "result"


class Dim(NamedTuple):
    """A loop axis. Axes of one length share a loop; `number` parts those that must not."""

    length: int
    number: int = 0


Domain = frozenset[Dim]
NOWHERE: Domain = frozenset()


@dataclass(eq=False)
class Buffer:
    """Memory of an instance, or `contents` that all instances share."""

    size: int
    dtype: type
    level: int = 0  # how many scans enclose its writers
    padded: bool = False  # whole vectors may be stored along its innermost axis
    cleared: bool = False  # it is zeroed before its writers run
    contents: np.ndarray | None = None
    needs: list[Statement] = field(default_factory=list)


class Access(NamedTuple):
    """The element at `offset`, plus each axis's position and each index times its stride."""

    buffer: Buffer
    offset: int = 0
    strides: tuple[tuple[Dim, int], ...] = ()
    gathers: tuple[tuple[Term, int], ...] = ()

    @property
    def indices(self) -> list[Term]:
        return [index for index, _ in self.gathers]


class Term:
    """An elementwise op of `args`, or a leaf whose `source` is a number, an array or an access.

    `level` counts the scans that must be under way for it to have a value, and `cost` is that of
    computing it afresh for one position.
    """

    __slots__ = ("args", "cost", "dims", "dtype", "level", "needs", "op", "program", "source")
    cost: float
    dims: Domain
    level: int

    def __init__(
        self,
        program: Program,
        op: Elementwise | str,
        dtype: type,
        args: Sequence[Term] = (),
        source: Any = None,
        dims: Domain = NOWHERE,
        level: int = 0,
    ) -> None:
        self.program, self.op, self.dtype, self.source = program, op, dtype, source
        self.args = args
        self.needs: Sequence[Any] = args
        cost: float = self.own_cost if args else 0.0
        for arg in args:
            if arg.dims:
                dims = dims | arg.dims if dims and dims is not arg.dims else arg.dims
                cost += arg.cost
            level = max(level, arg.level)
        self.dims, self.level, self.cost = dims, level, min(cost, 1e6)

    @property
    def own_cost(self) -> float:
        if isinstance(self.op, Elementwise):
            return cost_of(self.op, *[arg.dtype for arg in self.args])
        return GATHER if self.args else SIMPLE

    def equals(self, number: float) -> bool:
        return self.op is CONSTANT and self.source == number

    def __add__(self, other: Term) -> Term:
        return self.program.apply(ops.add, self, other)

    def __sub__(self, other: Term) -> Term:
        return self.program.apply(ops.subtract, self, other)

    def __mul__(self, other: Term) -> Term:
        return self.program.apply(ops.multiply, self, other)

    def __truediv__(self, other: Term) -> Term:
        return self.program.apply(ops.divide, self, other)

    def __neg__(self) -> Term:
        return self.program.apply(ops.negative, self)


@dataclass(frozen=True, eq=False)
class Fold:
    """A reduction: `step` runs along a strip of rows from `start`, `finish` turns the outcome
    into a partial result, and `merge` joins partial results, with `neutral` as its identity."""

    name: str
    merge: Callable[[Value, Value], Value]
    neutral: float
    step: Callable[[Value, Value], Value]
    start: float
    finish: Callable[[Value], Value] = lambda value: value


@dataclass(eq=False)
class Block:
    """The top level of a kernel, or the body of a scan along `time`."""

    parent: Block | None = None
    time: Dim | None = None
    level: int = 0
    bound: Domain = NOWHERE  # the axes of all enclosing scans
    stored: dict[Any, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Statement:
    block: Block
    needs: list[Any]  # terms, buffers and statements
    domain: Domain


@dataclass(eq=False)
class Write(Statement):
    """Stores `term`, or folds it into the target, at each position of the domain."""

    target: Access | Term
    term: Term
    fold: Fold | None = None

    def __str__(self) -> str:
        if self.fold is None:
            return "store"
        is_indexed = isinstance(self.target, Access) and self.target.gathers
        return "scatter-add" if is_indexed else self.fold.name


@dataclass(eq=False)
class Call(Statement):
    """Calls a Fortran routine at each position of the domain."""

    symbol: str
    arguments: Sequence[Access | float | str]
    cost: float


@dataclass(eq=False)
class PythonCall(Statement):
    number: int


class Carry(NamedTuple):
    start: Term
    inside: Term
    update: Term
    last: Term


@dataclass(eq=False)
class Recurrence(Statement):
    """Runs `body`. After each step, each pair of `copies` is copied from its first buffer."""

    body: Block
    time: Dim
    backwards: bool
    roots: list[Any]
    carries: list[Carry]
    copies: list[tuple[Buffer, Buffer]]


T = TypeVar("T")


def ordered(roots: Iterable[T], children: Callable[[T], Iterable[T]]) -> list[T]:
    """Everything that the roots reach, children first."""
    order: list[T] = []
    seen: set[T] = set()
    stack: list[tuple[Any, Any]] = [(None, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def within(block: Block, roots: Iterable[Any]) -> list[Any]:
    """What the roots need, as far as the first statements that belong to other blocks."""
    return ordered(roots, lambda item: () if is_foreign(item, block) else item.needs)


def is_foreign(item: Any, block: Block) -> bool:
    return isinstance(item, Statement) and item.block is not block


class Program:
    """Makes terms, each only once, and statements, in the current block."""

    def __init__(self) -> None:
        self.block = Block()
        self.scans = 0
        self._terms: dict[Any, Term] = {}

    def constant(self, number: float) -> Term:
        key = repr(number)
        if key not in self._terms:
            self._terms[key] = Term(self, CONSTANT, type(number), source=number)
        return self._terms[key]

    def known(self, values: np.ndarray, dims: Sequence[Dim]) -> Term:
        """Data with an axis for each of `dims`. The term keeps those axes in sorted order."""
        if len(dims) > 1:
            values = values.transpose(sorted(range(len(dims)), key=dims.__getitem__))
        domain = frozenset(dims)
        key = (address_of(values), values.strides, values.dtype, domain)
        if key not in self._terms:
            dtype = {"f": float, "b": bool}.get(values.dtype.kind, int)
            self._terms[key] = Term(self, KNOWN, dtype, source=values, dims=domain)
        return self._terms[key]

    def load(self, access: Access) -> Term:
        if access not in self._terms:
            buffer, dims = access.buffer, frozenset(dim for dim, _ in access.strides)
            term = Term(self, LOAD, buffer.dtype, access.indices, access, dims, buffer.level)
            term.needs = [buffer, *term.args]
            self._terms[access] = term
        return self._terms[access]

    def result(self, dtype: type) -> Term:
        """A number that a statement of this block will give."""
        return Term(self, RESULT, dtype, level=self.block.level)

    def apply(self, op: Elementwise, *args: Term) -> Term:
        key = (op, *args)
        term = self._terms.get(key)
        if term is None:
            term = _without_identity(op, args)
        if term is None:
            if self.block.level and any(arg.level == self.block.level for arg in args):
                args = tuple(map(self._ahead_of_scan, args))
            dtype = op.typing(args)[1]  # type: ignore[arg-type]
            term = self._terms[key] = Term(self, op, dtype, args)
        return term

    def _ahead_of_scan(self, term: Term) -> Term:
        """What no carry affects is computed for all steps at once, in vectors."""
        block, parent = self.block, self.block.parent
        assert parent is not None
        is_free = term.level < block.level and term.dims - parent.bound == {block.time}
        if not is_free or term.cost <= CHEAP:
            return term
        if term not in block.stored:
            self.block = parent
            block.stored[term] = self.load(self.keep(term).target)
            self.block = block
        return block.stored[term]

    def keep(self, term: Term, order: Sequence[Dim] | None = None) -> Any:
        """A statement that stores a term, with the last axis of `order` innermost."""
        strides: list[tuple[Dim, int]] = []
        size = 1
        for dim in reversed(order or sorted(term.dims - self.block.bound)):
            strides.append((dim, size))
            size *= dim.length if size > 1 else in_whole_vectors(dim.length)
        buffer = Buffer(size, term.dtype, self.block.level, padded=True)
        return self.write(Access(buffer, 0, tuple(strides)), term, term.dims)

    def write(self, target: Access, term: Term, domain: Domain, fold: Fold | None = None) -> Write:
        needs = [term, *target.indices]
        statement = Write(self.block, needs, domain - self.block.bound, target, term, fold)
        target.buffer.needs.append(statement)
        return statement

    def reduce(self, term: Term, domain: Domain, fold: Fold) -> Term:
        result = self.result(term.dtype)
        result.needs = [Write(self.block, [term], domain, result, term, fold)]
        return result


def _without_identity(op: Elementwise, args: Sequence[Term]) -> Term | None:
    """Unrolled arrays hold zeros and ones that the array graph could not see."""
    if op is ops.add or op is ops.multiply:
        identity = 0 if op is ops.add else 1
        return (
            args[1] if args[0].equals(identity) else args[0] if args[1].equals(identity) else None
        )
    return args[0] if op is ops.subtract and args[1].equals(0) else None


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def in_whole_vectors(length: int) -> int:
    return -(-length // LANES) * LANES
