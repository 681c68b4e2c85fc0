"""Copies a submodel's statements into another model, under a name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from slicpy.arrays.nodes import rewrite
from slicpy.errors import ModelError, Position, TraceError
from slicpy.model.distribution import Distribution, Tilde
from slicpy.model.expr import REFERENCE, Expr, as_expr, caller, constant, reference
from slicpy.model.program import Program, Statement

MOST_STATEMENTS = 200_000


@dataclass(frozen=True, eq=False)
class Application:
    """A submodel with arguments from another model. It means something only after a `~`."""

    program: Program
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __invert__(self) -> Tilde:
        return Tilde(self)

    def _as_argument(self, function: Any) -> Any:
        message = "A submodel is not a value. Name it with its ~, as in m.a = ~submodel(...)."
        raise TraceError(message, position=caller())


def definition(
    name: str, right: Any, lineage: object, position: Position | None
) -> dict[str, Statement]:
    """The statements that `name = right` adds: one, or all those of a submodel."""
    if not isinstance(right, Tilde):
        return {name: Statement(name, value=as_expr(right), position=position)}
    if isinstance(right.source, Distribution):
        return {name: Statement(name, distribution=right.source, position=position)}
    return _inlined(name, right.source, lineage, position)


def _inlined(
    name: str, applied: Application, lineage: object, position: Position | None
) -> dict[str, Statement]:
    inner = applied.program
    if inner.returns is None:
        raise ModelError("this submodel has no statement to return.", name, position)
    if len(inner.statements) > MOST_STATEMENTS // 2:
        raise ModelError(
            f"a model may have at most {MOST_STATEMENTS:,} statements.", name, position
        )

    def renamed(old: str) -> str:
        variable, bracket, rest = old.partition("[")
        return (name if variable == inner.returns else f"{name}_{variable}") + bracket + rest

    given = {key: _written(inner, key) for key in inner.values} | dict(applied.arguments)
    passed = {
        key: as_expr(value)
        for key, value in given.items()
        if inner[key].is_input and not isinstance(value, Tilde) and not _keeps_name(inner, key)
    }

    def moved(node: Expr) -> Expr | None:
        if node.op is not REFERENCE:
            return None
        old = node.attrs[0]
        return passed[old] if old in passed else reference(renamed(old), lineage)

    roots = [e for statement in inner.statements.values() for e in statement.expressions]
    copies = dict(zip(roots, rewrite(roots, moved)))
    statements: dict[str, Statement] = {}
    for old, statement in inner.statements.items():
        if old in passed:
            continue
        new, within = renamed(old), tuple(dict.fromkeys([name, *map(renamed, statement.within)]))
        copy = replace(statement.mapped(copies.__getitem__), name=new, within=within)
        added = {new: copy}
        if isinstance(given.get(old), Tilde):
            added = definition(new, given[old], lineage, position)
            added = {k: replace(s, within=(*within, *s.within)) for k, s in added.items()}
        elif old in given:
            law = None if old in inner.intervened else copy.distribution
            value = as_expr(given[old])
            added = {new: Statement(new, value, law, within=within, position=statement.position)}
        for key in added.keys() & statements.keys():
            raise ModelError(f"two names of this submodel both become '{key}'.", name, position)
        statements |= added
    return statements


def _keeps_name(program: Program, name: str) -> bool:
    """An input that is returned, or observed in slices, stays a statement when it is passed."""
    return name == program.returns or any(key.startswith(f"{name}[") for key in program.statements)


def _written(program: Program, name: str) -> Any:
    """A bound value as if it had been written in the block."""
    column = program.values[name]
    if column.missing is not None:
        raise ModelError(f"Bind the masked values of '{name}' to the outer model, not a submodel.")
    values = column.decoded()
    return constant(values) if values.ndim else values.item()
