"""A model with held-out clusters added to it as generated quantities."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays import FUNCTIONS, Array
from slicpy.arrays.axes import levels_of
from slicpy.arrays.nodes import substitute
from slicpy.cv.folds import resized_n, with_categories
from slicpy.cv.held_out import HeldOut
from slicpy.cv.ownership import UNUSED
from slicpy.errors import ModelError
from slicpy.model.columns import Column, read
from slicpy.model.distribution import distribution
from slicpy.model.expr import REFERENCE, Expr, call, reference
from slicpy.model.program import Program, Statement, in_order
from slicpy.passes.activity import HELD_OUT, LIKELIHOOD, PREDICTION
from slicpy.passes.labels import Contrasts
from slicpy.passes.sites import Site
from slicpy.prediction import steps
from slicpy.prediction.columns import read_like
from slicpy.prediction.steps import FILLED, arrays_in, axes_of, is_size, operands
from slicpy.prediction.survey import Run


class Rewriting:
    """Copies each statement that runs over the rows, or over groups that are all new.

    The copy of `a` is `a_held_out`. What is not copied, such as a summary, serves both tables.
    """

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, self.survey, self.carried = held_out, held_out.survey, held_out.carried
        self.program = self.survey.program
        self.statements, self.values = dict(self.program.statements), dict(self.program.values)
        self.lengths: dict[Run, int] = dict(self.carried.counts)
        self.copied: set[Run] = set(self.lengths)
        self._copies: dict[Expr, Expr] = {}
        self._wanted: list[str] = []
        for run, groups in self.carried.expressions.grown.items():
            is_all_new = (held_out.owners.get(run, np.zeros(1))[: run.length] == UNUSED).all()
            if not is_all_new or isinstance(run.levels, Contrasts):
                self._list_labels(run)
            else:
                self.copied.add(run)
                if run.levels is None:
                    self.lengths[run] = max(run.length, int(groups.added.max()) + 1)

    def result(self) -> Program:
        for site in self.carried.scored:
            self._outcome(site)
        for name in self.survey.resolved.factors:
            if self._is_copied(self.survey.forms[name]):
                terms = self.program[name].distribution.inputs[0]  # type: ignore[union-attr]
                self._add(name + HELD_OUT + LIKELIHOOD, name, value=self._copy(terms))
        while self._wanted:
            self._statement(self.program[self._wanted.pop()])
        return replace(self.program, statements=in_order(self.statements), values=self.values)

    def _list_labels(self, run: Run) -> None:
        """A factor with both fitted and unseen labels gets the unseen ones as empty categories."""
        name, columns = run.levels.name if run.levels else "", self.carried.request.columns or {}
        if name not in self.values or name not in columns or run in self.held_out.nesting.own:
            raise ModelError(
                f"The rewritten model cannot put {self.carried.groups[run].describe_added()} "
                "beside the fitted groups. Score them from a fit: sl.cv(fit, held_out)."
            )
        fitted = with_categories(self.values[name], self.values[name])
        self.values[name] = replace(
            fitted, categories=read_like(columns[name], fitted, name).categories
        )

    def _is_copied(self, form: Any) -> bool:
        lengths = [a.attrs[0] for a in arrays_in(form)] if is_size(form) else axes_of(form)
        return not self.copied.isdisjoint(self.survey.runs(lengths))

    def _add(self, name: str, source: str, **parts: Expr) -> Expr:
        if name in self.program.statements:
            message = "cross-validation adds a quantity of this name. Rename yours."
            raise ModelError(message, name, self.program[name].position)
        self.statements[name] = Statement(name, position=self.program[source].position, **parts)  # type: ignore[arg-type]
        return reference(name, self.program.lineage)

    def _copy(self, root: Expr) -> Expr:
        for expr in self._needed(root):
            step = self.survey.steps[expr]
            if expr.op is REFERENCE:
                name = expr.attrs[0]
                if name + HELD_OUT not in self.statements:
                    self._add(name + HELD_OUT, name)
                    self._wanted.append(name)
                self._copies[expr] = reference(name + HELD_OUT, self.program.lineage)
            elif expr.op.name in FILLED and self.copied & set(self.survey.runs(step.born)):
                axes = axes_of(step.form)
                shape = tuple(self.lengths.get(self.survey.run(n), int(n)) for n in axes)  # type: ignore[arg-type]
                self._copies[expr] = call(expr.op, shape)
            else:
                moved = set(self._copied_operands(expr))
                new = {
                    child: self._copies[child] if child in moved else child
                    for child in operands(expr)
                }
                [self._copies[expr]] = substitute([expr], new)
        return self._copies.get(root, root)

    def _needed(self, root: Expr) -> list[Expr]:
        if not self._is_copied(self.survey.steps[root].form):
            return []
        return steps.pending([root], self._copies, self._copied_operands)

    def _copied_operands(self, expr: Expr) -> list[Expr]:
        """As a number, a count of rows or groups is the fitted one."""
        forms = {child: self.survey.steps[child].form for child in operands(expr)}
        found = [child for child, form in forms.items() if self._is_copied(form)]
        return [child for child in found if not (expr.op.broadcasts and is_size(forms[child]))]

    def _law(self, statement: Statement, **modifiers: Any) -> Any:
        written = statement.distribution
        assert written is not None
        copies = [
            child if is_size(self.survey.steps[child].form) else self._copy(child)
            for child in written.inputs
        ]
        args, kwargs = written.arguments(copies)
        kept = {key: value for key, value in kwargs.items() if key not in ("n", "weights")}
        return distribution(written.op, args, kept | modifiers)

    def _size(self, statement: Statement) -> dict[str, Any]:
        if "n" not in statement.modifiers:
            return {}
        n = resized_n(self.survey, statement, self.lengths)
        return {"n": tuple(self._copy(size) if size in self.survey.steps else size for size in n)}

    def _statement(self, statement: Statement) -> None:
        name, copy = statement.name, statement.name + HELD_OUT
        if name in self.program.values:
            self._add(copy, name)
            self.values[copy] = self._bound(name)
        elif statement.value is not None:
            self._add(copy, name, value=self._copy(statement.value))
        else:
            self._add(copy, name, distribution=self._law(statement, **self._size(statement)))

    def _bound(self, name: str) -> Column:
        columns, fitted = self.carried.request.columns or {}, self.values[name]
        if not self.survey.has_rows(self.survey.forms[name]):
            if any(run.levels for run in self.survey.runs(axes_of(self.survey.forms[name]))):
                raise ModelError(
                    "it is bound by label, which the rewritten model cannot carry to held-out "
                    "groups. Take it from a column, with sl.per_level.",
                    name,
                )
            return fitted
        if name not in columns:
            return fitted
        column = replace(read_like(columns[name], self.program.values[name], name), index=None)
        if column.missing is not None:
            raise ModelError(
                "it has masked elements. Drop those rows from the held-out table.", name
            )
        return replace(
            column, has_own_order=column.has_own_order and not self.program[name].is_input
        )

    def _outcome(self, site: Site) -> None:
        statement, name, form = site.statement, site.name, self.survey.forms[site.name]
        if not self._is_copied(form):
            return
        self._statement(statement)
        value, law = reference(name + HELD_OUT, self.program.lineage), self._law(statement)
        if not isinstance(self.carried.named[name], Array) or levels_of(site.law.categories or 0):
            value = self._add(f"{name}{HELD_OUT}_codes", name)
            self.values[value.attrs[0]] = read(site.value.value, name)
        terms = law.logpdf(value)
        if (weights := statement.modifiers.get("weights")) is not None:
            terms = terms * (self._copy(weights) if isinstance(weights, Expr) else weights)
        self._add(name + HELD_OUT + LIKELIHOOD, name, value=terms)
        if site.law.dtype is float or not site.law.event_shape:  # Totals may come from the data.
            rank = len(site.batch_shape)
            n = tuple(call(FUNCTIONS["shape"], value)[axis] for axis in range(rank))
            self._add(name + HELD_OUT + PREDICTION, name, distribution=self._law(statement, n=n))
