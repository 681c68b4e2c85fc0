"""Gives values to a model's names: data, pins and interventions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError
from slicpy.model.columns import as_identifier, check_indexes, read, table_columns
from slicpy.model.program import Program, remembered
from slicpy.passes.activity import classify, outcomes
from slicpy.passes.mediators import with_rows
from slicpy.passes.resolve import resolve_bound


def with_values(program: Program, given: Mapping[str, Any], intervene: bool = False) -> Program:
    """Bind inputs and pin variables, or set them as `sl.do` does."""
    for name in given:
        if program[name].name != program[name].variable:
            message = f"a slice takes no value. Bind the whole of '{program[name].variable}'."
            raise ModelError(message, name)
        if program[name].is_factor:
            raise ModelError("a factor takes no value. Swap it for ~sl.factor(0).", name)
    values = {**program.values, **{name: read(value, name) for name, value in given.items()}}
    set_by_do = set(given) if intervene else set()
    return replace(
        program,
        values=values,
        intervened=(program.intervened - set(given)) | set_by_do,
        from_table=program.from_table - set(given),
    )


def with_table(program: Program, table: Any, keywords: Mapping[str, Any]) -> Program:
    """Bind a table's columns to the inputs, outcomes and mediators, then the keywords."""
    columns = named_columns(program, table)
    program = _without_replaced_rows(program, columns)
    program = replace(program, columns={**(program.columns or {}), **columns})
    named = [name for name in program.statements if name in columns and name not in keywords]
    return _bound(program, [name for name in named if name not in program.intervened], keywords)


def with_kept_columns(program: Program, names: list[str]) -> Program:
    """Bind the columns of an earlier table to names that an edit has just brought."""
    if program.columns is None or not names:
        return program
    columns = _with_aliases(program, dict(program.columns))
    return _bound(replace(program, columns=columns), [n for n in names if n in columns], {})


def _bound(program: Program, named: list[str], keywords: Mapping[str, Any]) -> Program:
    columns = program.columns or {}
    plain = {name for name in named if takes_column(program, name)}
    program = with_values(with_columns(program, [n for n in named if n in plain]), keywords)
    for name in [name for name in named if name not in plain]:
        program = program.without_values([name])
        bound = with_columns(program, [name]) if _fits_rows(program, name, columns[name]) else None
        if bound is None or not with_rows(bound, classify(bound), [name]):
            raise ModelError(
                f"the table has a column '{name}', but in the model that is neither an input nor "
                f"an outcome, nor does it vary by row. Rename or drop the column; or, to pin it, "
                f"use a keyword: model(table, {name}=...). To observe it in every row, size its "
                "distribution by another column: n=m.column.shape[0].",
                name,
                program[name].position,
            )
        program = bound
    return program


def named_columns(program: Program, table: Any) -> dict[str, Any]:
    """A table's columns. One such as "Petal.Width" also serves a model's Petal_Width."""
    return _with_aliases(program, table_columns(table))


def _with_aliases(program: Program, columns: dict[str, Any]) -> dict[str, Any]:
    for name in [name for name in columns if as_identifier(name) not in columns]:
        alias = as_identifier(name)
        if alias in program.statements and takes_column(program, alias):
            if alias in columns:
                raise ModelError(f"several columns could be this, such as '{name}'. Rename.", alias)
            columns[alias] = columns[name]
    return columns


def takes_column(program: Program, name: str) -> bool:
    statement = program[name]
    if statement.is_input or name in program.from_table:
        return True
    return statement.value is None and name in _outcome_set(program)


@remembered
def _outcome_set(program: Program) -> frozenset[str]:
    return frozenset(outcomes(program))


def with_columns(program: Program, names: Iterable[str]) -> Program:
    columns = {name: (program.columns or {})[name] for name in names}
    return replace(with_values(program, columns), from_table=program.from_table | set(columns))


def _without_replaced_rows(program: Program, columns: Mapping[str, Any]) -> Program:
    """New rows replace the old ones whole, so that no old column is paired with them."""
    rows = {name: program.values[name].values.shape[:1] for name in program.from_table}
    replaced = {rows[name] for name in rows if name in columns} - {()}
    if not replaced:
        return program
    kept = {
        name: column
        for name, column in (program.columns or {}).items()
        if (len(column) if _has_length(column) else None,) not in replaced
    }
    stale = [name for name in rows if rows[name] in replaced and name not in columns]
    return replace(program.without_values(stale), columns=kept)


def _has_length(value: Any) -> bool:
    return (
        hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 and not isinstance(value, str)
    )


def _fits_rows(program: Program, name: str, column: Any) -> bool:
    if not program[name].is_random or program[name].value is not None or not _has_length(column):
        return False
    try:
        site = resolve_bound(program).sites.get(name)
    except ModelError:  # Later statements may need the rows that this one is about to get.
        statements = dict(
            list(program.statements.items())[: list(program.statements).index(name) + 1]
        )
        earlier = program.without_values(program.statements.keys() - statements.keys())
        site = resolve_bound(replace(earlier, statements=statements)).sites.get(name)
    return site is None or (site.shape[:1] == (len(column),) and not levels_of(site.shape[0]))


def checked(program: Program) -> Program:
    """The program, once everything that is bound to it has been found valid."""
    for name in program.values.keys() - program.intervened:
        statement = program[name]
        if sources := [n for n in statement.value_reads if n in classify(program).varying]:
            raise ModelError(
                f"it is computed from '{sources[0]}', which is random, so it cannot be pinned. Pin "
                f"what it is computed from, or set it with sl.do(model, {name}=...).",
                name,
                statement.position,
            )
    resolved = resolve_bound(program)
    shapes = {
        n: getattr(resolved.named[n], "shape", ()) for n in program.values if n in resolved.named
    }
    by_row = [name for name, shape in shapes.items() if not (shape and levels_of(shape[0]))]
    check_indexes({name: program.values[name] for name in by_row})
    return program
