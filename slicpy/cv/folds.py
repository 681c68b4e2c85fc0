"""A model on some of its rows, and the score of the others from a refit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError
from slicpy.model.columns import Column, read
from slicpy.model.distribution import Distribution
from slicpy.model.expr import CONSTANT, Expr, reference
from slicpy.model.program import Program, Statement, in_order, remembered
from slicpy.prediction.steps import axes_of
from slicpy.prediction.survey import Run, Survey, survey_of


@remembered
def with_row_inputs(program: Program) -> Program:
    """The same model, in which each array of the block that has a value a row is an input."""
    survey, values = survey_of(program), {}
    inputs: dict[Expr, Expr] = {}
    for expr, step in survey.steps.items():
        if expr.op is CONSTANT and survey.rows in survey.runs(axes_of(step.form)[:1]):
            name = f"{step.statement.variable}_array_{len(inputs)}"
            while name in program.statements:
                name += "_"
            values[name], inputs[expr] = read(expr.attrs[0], name), reference(name, program.lineage)
    if not inputs:
        return program
    statements = {name: Statement(name) for name in values} | program.rewritten(inputs.get)
    return replace(program, statements=in_order(statements), values={**program.values, **values})


def row_columns(survey: Survey, by: str | None) -> dict[str, Column]:
    """The bound values that have a value a row, and the column of the clusters."""
    program, found = survey.program, {}
    for name, column in program.values.items():
        runs = list(map(survey.run, axes_of(survey.forms[name])))
        if survey.rows not in runs or not column.values.ndim:
            continue
        if survey.rows in runs[1:]:
            raise ModelError(
                "the rows run along another axis of it than the first, so they cannot be "
                "separated by cluster. Put the data in long form, a row an observation.",
                name,
                program[name].position,
            )
        found[name] = replace(column, index=None)
    if by is not None and by not in found:
        found[by] = replace(read((program.columns or {})[by], by), index=None)
    return found


def rows_of(columns: Mapping[str, Column], chosen: np.ndarray) -> dict[str, Column]:
    def part(column: Column) -> Column:
        missing = None if column.missing is None else column.missing[chosen]
        has_gaps = missing is not None and missing.any()
        return replace(column, values=column.values[chosen], missing=missing if has_gaps else None)

    return {name: part(column) for name, column in columns.items()}


def on_rows(survey: Survey, columns: Mapping[str, Column], count: int) -> Program:
    """The model on other rows. Its summaries, and the labels of its groups, come from those."""
    program = survey.program
    # Values that are bound by label need all their labels, with or without rows.
    labelled = [axes_of(survey.forms[name]) for name in program.values if name not in columns]
    labelled += [[site.law.categories or 0] for site in survey.resolved.observed]
    kept = {levels.name for axes in labelled for levels in map(levels_of, axes) if levels}
    values = dict(program.values)
    for name in columns.keys() & values.keys():
        if name in kept:
            values[name] = with_categories(columns[name], values[name])
        elif program[name].is_input:
            values[name] = _without_emptied(columns[name], values[name])
        else:
            values[name] = columns[name]
    statements = {
        name: _resized(survey, statement, count) for name, statement in program.statements.items()
    }
    table = {name: column for name, column in columns.items() if name not in program.statements}
    from_table = program.from_table & columns.keys()
    return replace(
        program,
        statements=statements,
        values=values,
        columns=table or None,
        from_table=frozenset(from_table),
    )


def with_categories(part: Column, whole: Column) -> Column:
    """As a categorical that lists all the labels of `whole`, whose codes it shares."""
    if part.categories is not None:
        return replace(part, has_own_order=True)
    labels = np.unique(whole.values)
    return replace(
        part, values=np.searchsorted(labels, part.values), categories=labels, has_own_order=True
    )


def _without_emptied(part: Column, whole: Column) -> Column:
    if part.categories is None:
        return part
    now, before = (
        np.bincount(c.values.ravel(), minlength=len(part.categories)) for c in (part, whole)
    )
    stays = (now > 0) | (before == 0)
    return replace(
        part, values=(stays.cumsum() - 1)[part.values], categories=part.categories[stays]
    )


def resized_n(survey: Survey, statement: Statement, lengths: Mapping[Run, int]) -> Any:
    """The statement's `n`, with a plain number for each axis of these runs."""
    n = statement.modifiers.get("n")
    axes = axes_of(survey.forms[statement.name])
    axes = axes[: len(axes) - len(survey.resolved.sites[statement.name].law.event_shape)]
    sizes = list(n) if isinstance(n, tuple | list) else [n]
    if len(sizes) != len(axes):  # one expression for the whole shape
        sizes = [n[axis] for axis in range(len(axes))] if isinstance(n, Expr) else sizes
    return tuple(lengths.get(survey.run(axis), size) for axis, size in zip(axes, sizes))  # type: ignore[arg-type]


def _resized(survey: Survey, statement: Statement, count: int) -> Statement:
    """Variables a row follow the rows. Those indexed by position keep all their positions."""
    if statement.name not in survey.resolved.sites or "n" not in statement.modifiers:
        return statement
    indexed = survey.runs(axis for step in survey.steps.values() for axis, _ in step.indexed)
    lengths = {run: run.length for run in indexed if not run.levels} | {survey.rows: count}
    if lengths.keys().isdisjoint(survey.runs(axes_of(survey.forms[statement.name]))):
        return statement
    n = resized_n(survey, statement, lengths)  # type: ignore[arg-type]
    written = statement.distribution
    assert isinstance(written, Distribution)
    return replace(statement, distribution=written.with_arguments(*written.arguments()[0], n=n))
