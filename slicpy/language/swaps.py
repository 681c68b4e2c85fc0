"""Replaces components of a model, and drops what only they used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from slicpy.errors import ModelError, Position, blame
from slicpy.language.binding import takes_column, with_columns
from slicpy.language.block import Block, check_references
from slicpy.language.submodels import definition
from slicpy.model.expr import caller
from slicpy.model.program import Program, Statement, in_order
from slicpy.passes.activity import classify

Changes = Mapping[str, Mapping[str, Statement]]
"""For each name that is swapped or added, the statements that now define it."""


def swapped(program: Program, swaps: Mapping[str, Any]) -> Program:
    # A submodel comes before its own names, which are longer.
    known = [name for name in swaps if name in program.statements]
    batch = [n for n in known if not any(n != o and n.startswith(f"{o}_") for o in known)]
    changes = {}
    for name in batch or swaps:
        with blame(None, caller()):
            program[name]
        changes[name] = definition(name, swaps[name], program.lineage, caller())
    program = changed(program, changes)
    later = {name: right for name, right in swaps.items() if name not in changes}
    return swapped(program, later) if later else program


def changed(program: Program, changes: Changes) -> Program:
    observed = classify(program).observed
    changes = {_target(program, name): added for name, added in changes.items()}
    retired = {
        key
        for key, statement in program.statements.items()
        if key in changes or any(owner in changes for owner in statement.within)
    }
    new: dict[str, Statement] = {}
    keeps_data = set()
    for name, added in changes.items():
        old = program.statements.get(name, Statement(name))
        for key, statement in added.items():
            check_references(statement, program.lineage)
            key = name if key == old.variable else key
            if key not in changes and key in program.statements and key not in retired:
                message = f"the submodel brings a name that the model has already: '{key}'."
                raise ModelError(message, name, statement.position)
            if key in changes and key != name:
                continue  # A swap of its own takes its place.
            within = tuple(
                dict.fromkeys([*(o for o in old.within if o != name), *statement.within])
            )
            new[key] = replace(statement, name=key, within=within)
        is_data = name in observed or name in program.from_table or old.needs_data
        if is_data and new[name].is_random and new[name].value is None:
            keeps_data.add(name)
            new[name] = replace(
                new[name],
                value=old.value,
                declared=old.declared,
                needs_data=old.needs_data or name in _upstream({**program.statements, **new}, name),
            )

    statements = dict(program.statements) | new
    roots = retired - new.keys() | {n for key in retired for n in program[key].mentions}
    protected = {*observed, *new, program.returns or ""} - (retired - new.keys())
    _drop_unused(statements, roots, protected)
    stale = (program.statements.keys() - statements.keys()) | (new.keys() - keeps_data)
    result = replace(program.without_values(stale), statements=in_order(statements))
    fresh = [n for n in statements if n not in program.statements and n in (program.columns or ())]
    return with_columns(result, [name for name in fresh if takes_column(result, name)])


def _target(program: Program, name: str) -> str:
    """A name that is observed in just one slice stands for that slice."""
    slices = [key for key, s in program.statements.items() if s.variable == name != key]
    if len(slices) > 1:
        message = f"it is observed in {len(slices)} slices. Swap each in a sl.revise block."
        raise ModelError(message, name)
    return slices[0] if slices else name


def _upstream(statements: Mapping[str, Statement], name: str) -> set[str]:
    found: set[str] = set()
    stack = [name]
    while stack:
        fresh = set(statements[stack.pop()].mentions) - found
        found |= fresh
        stack += [other for other in fresh if not statements[other].needs_data]
    return found


def _drop_unused(statements: dict[str, Statement], roots: set[str], protected: set[str]) -> None:
    users = Counter(n for key, s in statements.items() for n in s.mentions if n != key)
    stack = list(roots)
    while stack:
        name = stack.pop()
        if name in statements and name not in protected and not users[name]:
            for source in statements.pop(name).mentions:
                users[source] -= 1
                stack.append(source)


class Revision(Block):
    """A block whose statements replace or join those of a model, in any order."""

    def __init__(self, program: Program) -> None:
        super().__init__(lineage=program.lineage)
        self._base = program
        self._changes: dict[str, Mapping[str, Statement]] = {}

    def add(self, added: Mapping[str, Statement], name: str, position: Position) -> None:
        if name in self._changes:  # As in any block, only `=` and then `~` may share a name.
            earlier = self._changes[name]
            merged = self._merged(earlier[name], added[name], name, position)
            added = {**earlier, **added, name: merged}
        self._changes[name] = added

    def finish(self) -> Program:
        self.check_assigned()
        defined = {key for added in self._changes.values() for key in added}
        inputs = {
            name: {name: statement}
            for name, statement in self.statements.items()
            if name not in defined and name not in self._base.statements
        }
        return changed(self._base, inputs | self._changes)
