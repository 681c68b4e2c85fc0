"""Replaces components of a model, and drops what only they used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from slicpy.errors import ModelError, Position, blame
from slicpy.language.binding import with_kept_columns
from slicpy.language.block import Block, check_references
from slicpy.language.circles import untangled
from slicpy.language.submodels import definition
from slicpy.model.expr import caller
from slicpy.model.program import Program, Statement
from slicpy.passes.activity import classify, outcomes

Changes = Mapping[str, Mapping[str, Statement]]
"""For each name that is swapped or added, the statements that now define it."""


def swapped(program: Program, swaps: Mapping[str, Any]) -> Program:
    """Swap by keyword. A submodel comes before its own names, which it may only now bring."""
    position = caller()
    known = [name for name in swaps if name in program.statements]
    batch = [name for name in known if swaps.keys().isdisjoint(_owners(program[name]))]
    changes = {}
    for name in batch or swaps:
        with blame(None, position):
            program[name]
        changes[name] = definition(name, swaps[name], program.lineage, position, program.statements)
    program = changed(program, changes)
    later = {name: right for name, right in swaps.items() if name not in changes}
    return swapped(program, later) if later else program


def _owners(statement: Statement) -> list[str]:
    return [owner for owner in statement.within if owner != statement.variable]


def changed(program: Program, changes: Changes) -> Program:
    changes = _retargeted(program, changes)
    owners = {name.partition("[")[0] for name in changes}
    retired = {
        key
        for key, statement in program.statements.items()
        if key in changes or not owners.isdisjoint(statement.within)
    }
    new = _replacements(program, changes, retired)
    keeps_data = {name for name in changes if _keeps_data(program, new[name])}
    for name in keeps_data:
        old, statement = program[name], new[name]
        if statement.is_random and statement.declared is None:
            needs_data = old.needs_data or old.declared is not None
            new[name] = replace(
                statement, value=old.value, declared=old.declared, needs_data=needs_data
            )

    statements = dict(program.statements) | new
    gone = retired - new.keys()
    roots = gone | {n for key in retired for n in program[key].mentions}
    protected = {*classify(program).observed, *new, program.returns or ""} - gone
    _drop_unused(statements, roots, protected)
    _release_unread(statements, roots)
    statements = untangled(
        statements, {*outcomes(program), *keeps_data, *classify(program).observed}
    )
    stale = (program.statements.keys() - statements.keys()) | (new.keys() - keeps_data)
    stale |= program.intervened & new.keys()
    result = replace(program.without_values(stale), statements=statements)
    return with_kept_columns(
        result, [name for name in statements if name not in program.statements]
    )


def _retargeted(program: Program, changes: Changes) -> Changes:
    """A ~ on a name observed in one slice is for that slice; one on a slice frees the whole."""
    slices: dict[str, list[str]] = {}
    for key, statement in program.statements.items():
        if key != statement.variable:
            slices.setdefault(statement.variable, []).append(key)
    result: dict[str, Mapping[str, Statement]] = {}
    for name, added in changes.items():
        own = added[name]
        if name != own.variable and not (own.is_random and own.value is not None):
            message = f"a slice is swapped in a sl.revise block: m.{name} = ~distribution."
            raise ModelError(message, name, own.position)
        if name in slices and own.distribution is not None:
            name = _only_slice(own, slices[name])
        whole = program.statements.get(own.variable)
        if name != own.variable and whole and whole.is_random and whole.name not in changes:
            result[whole.name] = {whole.name: replace(whole, distribution=None, needs_data=False)}
        result[name] = added
    return result


def _only_slice(new: Statement, slices: list[str]) -> str:
    if len(slices) > 1:
        message = f"it is observed in {len(slices)} slices. Swap each in a sl.revise block."
        raise ModelError(message, new.name, new.position)
    if not new.is_random or new.value is not None:
        message = f"it is observed in the slice {slices[0]}, which can take only a distribution."
        raise ModelError(message, new.name, new.position)
    return slices[0]


def _replacements(program: Program, changes: Changes, retired: set[str]) -> dict[str, Statement]:
    new: dict[str, Statement] = {}
    for name, added in changes.items():
        old = program.statements.get(name, Statement(name))
        for key, statement in added.items():
            check_references(statement, program.lineage)
            key = name if key == old.variable else key
            if key in changes and key != name:
                continue  # A swap of its own takes its place.
            if key in new or (key in program.statements and key not in retired):
                message = f"the submodel brings a name that the model has already: '{key}'."
                raise ModelError(message, name, statement.position)
            within = tuple(dict.fromkeys([*_owners(old), *statement.within]))
            new[key] = replace(statement, name=key, within=within)
    return new


def _keeps_data(program: Program, new: Statement) -> bool:
    """An observation outlives its distribution, and a column its role. A pin does not."""
    old = program.statements.get(new.name)
    if old is None or new.value is not None or new.is_factor:
        return False
    if new.is_input or old.needs_data or old.name != old.variable:
        return True
    if old.is_input:
        return old.name in program.from_table and program.values[old.name].values.ndim > 0
    is_computed_outcome = old.is_random and old.value is not None and not old.within
    return is_computed_outcome or old.name in classify(program).observed


def _drop_unused(statements: dict[str, Statement], roots: set[str], protected: set[str]) -> None:
    """Drop those of `roots` that nothing uses, and so on upstream. `roots` gains what they used."""
    users = Counter(n for key, s in statements.items() for n in s.mentions if n != key)
    stack = list(roots)
    while stack:
        name = stack.pop()
        if name in statements and name not in protected and not users[name]:
            for source in statements.pop(name).mentions:
                users[source] -= 1
                stack.append(source)
                roots.add(source)


def _release_unread(statements: dict[str, Statement], names: set[str]) -> None:
    """What was read before its ~, and is now read by nothing, can be drawn again."""
    read = {name for statement in statements.values() for name in statement.mentions}
    for name in (names - read) & statements.keys():
        if statements[name].needs_data and statements[name].declared is None:
            statements[name] = replace(statements[name], needs_data=False)


class Revision(Block):
    """A block whose statements replace or join those of a model, in any order."""

    def __init__(self, program: Program) -> None:
        super().__init__(lineage=program.lineage)
        self._base = program
        self._changes: dict[str, Mapping[str, Statement]] = {}
        self.known = dict(program.statements)

    def add(self, added: Mapping[str, Statement], name: str, position: Position) -> None:
        if name in self._changes:  # As in any block, only `=` and then `~` may share a name.
            earlier = self._changes[name]
            merged = self._merged(earlier[name], added[name], name, position)
            added = {**earlier, **added, name: merged}
        self._changes[name] = added
        self.known.update(added)

    def finish(self) -> Program:
        self.check_assigned()
        inputs = {name: {name: s} for name, s in self.statements.items() if name not in self.known}
        return changed(self._base, inputs | self._changes)
