"""Copies a submodel's statements into another model, under a name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from slicpy.arrays.nodes import rewrite
from slicpy.errors import ModelError, Position, TraceError, blame
from slicpy.model.distribution import Distribution, Tilde, distribution
from slicpy.model.expr import (
    REFERENCE,
    TYPED,
    Expr,
    as_expr,
    call,
    caller,
    constant,
    reference,
    references,
    sketch,
)
from slicpy.model.program import Program, Statement
from slicpy.passes.activity import outcomes

MOST_STATEMENTS = 200_000

Statements = Mapping[str, Statement]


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
    name: str, right: Any, lineage: object, position: Position | None, outer: Statements
) -> dict[str, Statement]:
    """The statements that `name = right` adds to `outer`: one, or all those of a submodel."""
    if not isinstance(right, Tilde):
        return {name: Statement(name, value=as_expr(right), position=position)}
    if isinstance(right.source, Distribution):
        return {name: Statement(name, distribution=right.source, position=position)}
    with blame(name, position):
        return _inlined(name, _with_swaps(right.source, outer), lineage)


def _with_swaps(applied: Application, outer: Statements) -> Application:
    """Make the swaps among the arguments, with a new input for each outer name that they use."""
    from slicpy.language.swaps import swapped  # A swap may bring a submodel, and the reverse.

    inner = applied.program
    swaps = {n: r for n, r in applied.arguments.items() if _is_swap(inner, n, r, outer)}
    if not swaps:
        return applied
    passed: dict[str, Expr] = {}

    def inward(node: Expr) -> Expr | None:
        if node.op is not REFERENCE or node.attrs[1] is inner.lineage:
            return None
        passed[f"_{node.attrs[0]}"] = node
        return reference(f"_{node.attrs[0]}", inner.lineage)

    swaps = {name: _rewritten(right, inward) for name, right in swaps.items()}
    inputs = {name: Statement(name) for name in passed}
    result = swapped(replace(inner, statements={**inputs, **inner.statements}), swaps)
    went = inner.statements.keys() - result.statements.keys()
    rest = {n: right for n, right in applied.arguments.items() if n not in swaps and n not in went}
    return Application(result, passed | rest)


def _is_swap(inner: Program, name: str, right: Any, outer: Statements) -> bool:
    """Data pin a submodel's variable, but a random variable takes its place."""
    if isinstance(right, Tilde):
        return True
    if not isinstance(right, Expr) or name not in inner.statements or inner[name].is_input:
        return False
    if name in outcomes(inner):
        return False
    stack, seen = [node.attrs[0] for node in references([right])], set()
    while stack and inner[name].is_random:
        source = outer.get(stack.pop())
        if source is not None and source not in seen:
            if source.is_random and source.value is None and not source.needs_data:
                return True
            seen.add(source)
            stack += source.value_reads
    return not inner[name].is_random


def _rewritten(right: Any, rule: Callable[[Expr], Expr | None]) -> Any:
    if isinstance(right, Tilde):
        return Tilde(_rewritten(right.source, rule)).assigned()
    if isinstance(right, Application):
        return replace(right, arguments=dict(_rewritten(list(right.arguments.items()), rule)))
    if isinstance(right, list | tuple):
        return type(right)(_rewritten(item, rule) for item in right)
    return rewrite([right], rule)[0] if isinstance(right, Expr) else right


def _inlined(name: str, applied: Application, lineage: object) -> dict[str, Statement]:
    inner = applied.program
    if inner.returns is None:
        raise ModelError("this submodel has no statement to return.")
    if len(inner.statements) > MOST_STATEMENTS // 2:
        raise ModelError(f"a model may have at most {MOST_STATEMENTS:,} statements.")

    def renamed(old: str) -> str:
        return name if old == inner.returns else f"{name}_{old}"

    given = {key: _written(inner, key) for key in inner.values} | dict(applied.arguments)
    # An input that is returned, declared or observed in slices stays a statement when it is passed.
    kept = {s.variable for s in inner.statements.values() if s.expressions} | {inner.returns}
    passed = {
        key: as_expr(value)
        for key, value in given.items()
        if inner[key].is_input and key not in kept
    }
    plain = {
        node: given[key]
        for key, node in passed.items()
        if isinstance(given[key], int | float | tuple)
    }

    def moved(node: Expr) -> Expr | None:
        if node.op is REFERENCE:
            old = node.attrs[0]
            return passed[old] if old in passed else reference(renamed(old), lineage)
        if isinstance(node, Distribution) and any(child in plain for child in node.inputs):
            # As an array, a tuple of sizes would lose its labels.
            return distribution(node.op, *node.arguments([plain.get(c, c) for c in node.inputs]))
        return None

    copies = inner.rewritten(moved)
    statements: dict[str, Statement] = {}
    for old, statement in inner.statements.items():
        if old in passed:
            continue
        copy, new = copies[old], renamed(statement.variable)
        if old != statement.variable:
            assert copy.value is not None
            new += f"[{sketch(copy.value.arguments()[0][1])}]"
        elif old in given:
            if statement.is_factor:
                raise ModelError(f"'{old}' is a factor, which takes no value.")
            law = None if old in inner.intervened else copy.distribution
            value = as_expr(given[old])
            if copy.declared is not None:
                value = call(TYPED, value, **copy.declared.arguments()[1])
            copy = Statement(new, value, law, position=statement.position)
        if new in statements:
            raise ModelError(f"two names of this submodel both become '{new}'.")
        within = tuple(dict.fromkeys([name, *map(renamed, statement.within)]))
        statements[new] = replace(copy, name=new, within=within)
    return statements


def _written(program: Program, name: str) -> Any:
    """A bound value as if it had been written in the block."""
    column = program.values[name]
    is_keyed = column.is_keyed and program[name].is_random
    if column.missing is not None or column.has_own_order or is_keyed:
        raise ModelError(
            f"'{name}' has a mask, categories or keys, which a submodel cannot carry. Bind it to "
            "the outer model instead."
        )
    values = column.decoded()
    return constant(values) if values.ndim else values.item()
