"""A whole model as plain data: its statements in order, and what is bound to them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from slicpy.arrays.nodes import rewrite, topological
from slicpy.errors import ModelError, Position, suggestion
from slicpy.model.columns import Column
from slicpy.model.distribution import FACTOR
from slicpy.model.expr import REFERENCE, Expr, references

T = TypeVar("T")
SHAPE_ONLY = ("shape", "size", "ndim", "zeros_like", "ones_like")


@dataclass(frozen=True, eq=False)
class Statement:
    """One name of a model.

    An input has neither `value` nor `distribution`. With both, the value is observed: so is a
    slice, whose statement is named like "y[2:]".

    Attributes:
        declared: The `sl.input(...)` that gave its type.
        needs_data: It was read before its `~`, so it can only be observed.
        within: The names of the submodels that it came from, outermost first.
    """

    name: str
    value: Expr | None = None
    distribution: Expr | None = None
    declared: Expr | None = None
    needs_data: bool = False
    within: tuple[str, ...] = ()
    position: Position | None = None

    @property
    def is_input(self) -> bool:
        return self.value is None and self.distribution is None

    @property
    def is_factor(self) -> bool:
        return self.distribution is not None and self.distribution.op is FACTOR

    @property
    def is_random(self) -> bool:
        """Whether it has a `~` and a distribution, observed or not."""
        return self.distribution is not None and not self.is_factor

    @property
    def variable(self) -> str:
        """Its name, or for a slice the name that it is a slice of."""
        return self.name.partition("[")[0]

    @property
    def modifiers(self) -> dict[str, Any]:
        """The keywords of its distribution, such as `n`; none if it has no `~`."""
        return {} if self.distribution is None else self.distribution.arguments()[1]

    @property
    def expressions(self) -> list[Expr]:
        return [e for e in (self.declared, self.value, self.distribution) if e is not None]

    @functools.cached_property
    def mentions(self) -> tuple[str, ...]:
        """Every name that it refers to."""
        return _names(references(self.expressions))

    @functools.cached_property
    def value_reads(self) -> tuple[str, ...]:
        return _values_read(self.value)

    @functools.cached_property
    def distribution_reads(self) -> tuple[str, ...]:
        return _values_read(self.distribution)

    @property
    def reads(self) -> tuple[str, ...]:
        """The names whose values it depends on, leaving out those that lend only a shape."""
        return self.value_reads + self.distribution_reads

    def mapped(self, function: Callable[[Expr], Expr]) -> Statement:
        """This statement with each of its expressions replaced."""
        parts = {part: getattr(self, part) for part in ("value", "distribution", "declared")}
        return replace(self, **{k: function(e) for k, e in parts.items() if e is not None})  # type: ignore[arg-type]


def _names(nodes: Iterable[Expr]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.attrs[0] for node in nodes if node.op is REFERENCE))


def _values_read(expression: Expr | None) -> tuple[str, ...]:
    if expression is None:
        return ()
    return _names(topological([expression], lambda node: node.op.name in SHAPE_ONLY))


@dataclass(frozen=True, eq=False)
class Program:
    """Every name that a statement mentions is an earlier statement, or one that `needs_data`.

    Attributes:
        returns: The name that stands for this model where it is a submodel.
        lineage: Shared by a model and its edits, whose expressions may therefore be mixed.
        values: Bound inputs, observations, pins and interventions.
        intervened: The names among those that `sl.do` set.
        from_table: The names among those that came from a table.
        columns: All columns of the bound tables, unchecked; None if there was no table.
    """

    statements: Mapping[str, Statement]
    returns: str | None
    lineage: object
    values: Mapping[str, Column] = field(default_factory=dict)
    intervened: frozenset[str] = frozenset()
    from_table: frozenset[str] = frozenset()
    columns: Mapping[str, Any] | None = None
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Statement:
        if name not in self.statements:
            raise ModelError(f"The model has no '{name}'. {suggestion(name, self.statements)}")
        return self.statements[name]

    def rewritten(self, rule: Callable[[Expr], Expr | None]) -> dict[str, Statement]:
        """The statements, rebuilt from the leaves up. What they shared, they still share."""
        roots = [e for statement in self.statements.values() for e in statement.expressions]
        copies = dict(zip(roots, rewrite(roots, rule)))
        return {name: s.mapped(copies.__getitem__) for name, s in self.statements.items()}

    def without_values(self, names: Iterable[str]) -> Program:
        gone = set(names)
        return replace(
            self,
            values={name: value for name, value in self.values.items() if name not in gone},
            intervened=self.intervened - gone,
            from_table=self.from_table - gone,
        )


def remembered(analysis: Callable[[Program], T]) -> Callable[[Program], T]:
    """Compute once for each program, and keep the result for as long as the program lives."""

    @functools.wraps(analysis)
    def recall(program: Program) -> T:
        if analysis not in program.memo:
            program.memo.setdefault(analysis, analysis(program))
        return program.memo[analysis]

    return recall


def in_order(statements: Mapping[str, Statement]) -> dict[str, Statement]:
    """The statements, moved as little as it takes for each to follow what it mentions."""
    ordered: dict[str, Statement] = {}
    path: dict[str, None] = {}
    stack = [(name, False) for name in reversed(list(statements))]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            ordered[name] = statements[name]
            del path[name]
        elif name in path:
            circle = " -> ".join([*list(path)[list(path).index(name) :], name])
            message = f"these names are defined by one another: {circle}. Break the circle."
            raise ModelError(message, name, statements[name].position)
        elif name not in ordered:
            path[name] = None
            stack.append((name, True))
            earlier = [n for n in statements[name].mentions if not statements[n].needs_data]
            stack += [(other, False) for other in reversed(earlier)]
    return ordered
