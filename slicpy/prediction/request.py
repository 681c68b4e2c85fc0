"""What is asked of a fitted model: on which rows, with which values, to draw or to score."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slicpy.errors import ModelError
from slicpy.model.columns import Column, check_indexes
from slicpy.model.expr import LABELS, Expr
from slicpy.prediction.columns import read_like, row_count
from slicpy.prediction.steps import FILLED, axes_of, operands
from slicpy.prediction.survey import Run, Survey


@dataclass(eq=False)
class Request:
    """A request. The defaults draw the outcomes of the fitted rows.

    Attributes:
        columns: The new table; None for the fitted rows.
        settings: Values that replace those of any names.
        kept: The variables whose fitted values stay; None for all.
        renewed: For some runs, which of the fitted groups are new whatever their labels.
        held_out: Of those runs, the ones whose groups are the held-out clusters' own.
        scores: Whether the outcomes are read from the table, instead of drawn.
    """

    columns: Mapping[str, Any] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    kept: Collection[str] | None = None
    renewed: Mapping[Run, np.ndarray] = field(default_factory=dict)
    held_out: Collection[Run] = ()
    scores: bool = False

    def given(self, survey: Survey) -> dict[str, Column]:
        """The new values by name: the columns that vary by row, and the settings."""
        program, raw = survey.program, {}
        if self.scores:
            wanted = set(program.values)
        else:
            wanted = {*program.values, *survey.resolved.sites} - set(survey.outcomes)
        for name, column in (self.columns or {}).items():
            if name in wanted - program.intervened and survey.has_rows(survey.forms[name]):
                raw[name] = column
        for name, value in self.settings.items():
            if program[name].is_factor:
                raise ModelError("a factor takes no value.", name)
            raw[name] = value
        given = {n: read_like(value, program.values.get(n), n) for n, value in raw.items()}
        check_indexes({n: c for n, c in given.items() if survey.has_rows(survey.forms[n])})
        return given

    def row_counts(self, survey: Survey, given: Mapping[str, Column]) -> dict[Run, int]:
        """The new length of each run of rows that the table replaces."""
        if self.columns is None:
            return {}
        found = {name: row_count(column) for name, column in self.columns.items()}
        lengths = {name: length for name, length in found.items() if length is not None}
        lengths |= {name: len(c.values) for name, c in given.items() if c.values.ndim}
        counts: dict[Run, int] = {}
        for name in [name for name in (*given, *survey.outcomes) if name in lengths]:
            for run in survey.runs(axes_of(survey.forms[name])[:1]):
                if run in survey.row_runs:
                    counts.setdefault(run, lengths[name])
        if survey.rows is not None and survey.rows not in counts:
            unused = {n for name, n in lengths.items() if name not in survey.program.values}
            others = unused if len(unused) == 1 else set(lengths.values())
            if self.columns and not lengths:  # Single values make one row.
                others = {1}
            if len(others) != 1:
                raise ModelError("The new table needs columns of one length, to give its rows.")
            counts[survey.rows] = others.pop()
        return counts

    def open_runs(self, survey: Survey) -> list[Run]:
        """Those that may get new groups: with labels, or with a size that comes from the data."""
        forms = [*survey.forms.values(), *(step.form for step in survey.steps.values())]
        found = [run for form in forms for run in survey.runs(axes_of(form)) if run.levels]
        for name, site in survey.resolved.sites.items():
            n = site.statement.modifiers.get("n")
            sizes = n if isinstance(n, tuple | list) else [n]
            for axis, written in zip(axes_of(survey.forms[name]), sizes):
                found += survey.runs([axis]) if isinstance(written, Expr) else []
        for expr, step in survey.steps.items():  # as in sl.zeros(m.J)
            if expr.op.name in FILLED and operands(expr):
                found += survey.runs(step.born)
        listed = [step.form.attrs[0] for expr, step in survey.steps.items() if expr.op is LABELS]
        closed = {*survey.row_runs, *survey.runs(listed)}
        return [run for run in [*found, *self.renewed] if run not in closed]
