"""Passes of the user's own, on the traversals and the rewrite that the built-in passes use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, TypeVar

from slicpy.errors import ModelError, blame
from slicpy.language.binding import checked
from slicpy.language.block import check_references
from slicpy.language.circles import untangled
from slicpy.language.model import Model, model_of, program_of
from slicpy.model.distribution import Distribution, Tilde
from slicpy.model.expr import Expr, as_expr
from slicpy.model.program import Program, Statement
from slicpy.passes import traversal
from slicpy.passes.activity import outcomes

T = TypeVar("T")


def statements(model: Model) -> Mapping[str, Statement]:
    """A model's statements by name, each after those that it reads."""
    return MappingProxyType(program_of(model).statements)


def forward(model: Model, rule: Callable[[Statement, dict[str, T]], T]) -> dict[str, T]:
    """Each name's `rule(statement, results)`, where `results` are of the names that it reads."""
    return traversal.forward(program_of(model), rule)


def reverse(model: Model, rule: Callable[[Statement, dict[str, T]], T]) -> dict[str, T]:
    """Each name's `rule(statement, results)`, where `results` are of the names that read it."""
    return traversal.reverse(program_of(model), rule)


def rewrite(model: Model, rule: Callable[[Statement], Any]) -> Model:
    """A new model, in which each statement has what `rule(statement)` returns.

    That is a distribution for a `~`, an expression for an `=`, or None to leave it alone. Unlike
    a swap, this keeps every name and every bound value.
    """
    program = program_of(model)
    return _with_statements(program, [_rewritten(s, rule(s)) for s in program.statements.values()])


def rewrite_expressions(model: Model, rule: Callable[[Expr], Any]) -> Model:
    """A new model, rebuilt from the leaves up. `rule(node)` returns its replacement, or None."""

    def replacement(node: Expr) -> Expr | None:
        new = rule(node)
        if new is not None and isinstance(new, Distribution) != isinstance(node, Distribution):
            raise ModelError(
                f"The rule replaced {node!r} by {new!r}, but only one is a distribution."
            )
        return new if new is None or isinstance(new, Expr) else as_expr(new)

    program = program_of(model)
    return _with_statements(program, list(program.rewritten(replacement).values()))


def _rewritten(statement: Statement, right: Any) -> Statement:
    if right is None:
        return statement
    right = right.assigned().source if isinstance(right, Tilde) else right
    is_law = isinstance(right, Distribution)
    with blame(statement.name, statement.position):
        if is_law and statement.distribution is not None:
            if (new := replace(statement, distribution=right)).is_factor == statement.is_factor:
                return new
        elif not is_law and statement.value is not None and statement.name == statement.variable:
            return replace(statement, value=as_expr(right))
        raise ModelError(
            "a rewrite gives a distribution for a distribution, a factor for a factor, and a value "
            f"for a value. For any other change, swap it: model({statement.variable}=...)."
        )


def _with_statements(program: Program, new: list[Statement]) -> Model:
    for statement in new:
        check_references(statement, program.lineage)
        with blame(statement.name, statement.position):
            for name in statement.mentions:
                program[name]
    ordered = untangled({statement.name: statement for statement in new}, set(outcomes(program)))
    return model_of(checked(replace(program, statements=ordered)))
