"""Gives each name of a fitted model its value on new rows, and says what must be drawn."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, cast, data, substitute, variable, variables_in
from slicpy.arrays.axes import Shape, levels_of
from slicpy.arrays.movement import concatenate, reshape, scatter_add, window
from slicpy.distributions.law import Law
from slicpy.errors import ModelError, blame, nearest
from slicpy.model.distribution import distribution
from slicpy.model.expr import Expr
from slicpy.model.program import Statement
from slicpy.passes.labels import Coded, as_column
from slicpy.passes.lowering import Lowering, SizedLaw, enforce, numbers
from slicpy.passes.resolve import leaf
from slicpy.passes.sites import Site, fitted_to, in_label_order, outcome_codes
from slicpy.prediction import steps
from slicpy.prediction.columns import read_like
from slicpy.prediction.expressions import Expressions, needed
from slicpy.prediction.groups import Groups, Grown
from slicpy.prediction.request import Request
from slicpy.prediction.steps import arrays_in, axes_of
from slicpy.prediction.survey import Run, Survey

NEW = " (new)"


class Carried:
    """A model on new rows. Its leaves are the fitted model's variables, and those of `drawn`.

    Attributes:
        named: Each name's value, or the error that says why it has none.
        drawn: The sites of new variables, in order.
        places: For each of those, what each axis runs over, and its first element's position.
        scored: The sites of the outcomes, if the request scores them.
    """

    def __init__(self, survey: Survey, request: Request) -> None:
        self.survey, self.request, self.program = survey, request, survey.program
        self.lowering = Lowering(lambda name: needed(self.named[name]), self._example)
        self._given = request.given(survey)
        self.counts = request.row_counts(survey, self._given)
        self._leaves: dict[tuple[str, Shape], Any] = {}
        self.groups = {
            run: Groups(run, request.renewed.get(run), run in request.held_out)
            for run in request.open_runs(survey)
        }
        while True:
            try:
                self._carry()
                return
            except Grown:
                continue

    def _example(self, arrays: Any) -> list[np.ndarray]:
        return self.survey.example(arrays, self.drawn)

    def _carry(self) -> None:
        self.named: dict[str, Any] = {}
        self.drawn: list[Site] = []
        self.places: dict[Array, list[tuple[Run | None, int]]] = {}
        self.scored: list[Site] = []
        self.expressions = Expressions(
            self.survey, self.counts, self.groups, self.named, self.lowering
        )
        self._outcome_leaves: dict[str, Array] = {}
        statements = self.program.statements.values()
        for statement in statements:
            if statement.needs_data:
                self._define(statement, self._early)
        for statement in statements:
            self._define(statement, self._statement)

    def _define(self, statement: Statement, rule: Any) -> None:
        try:
            with blame(statement.name, statement.position):
                self.named[statement.name] = rule(statement)
        except ModelError as error:
            self.named[statement.name] = error

    def _early(self, statement: Statement) -> Any:
        """An outcome that is read before its `~`."""
        if statement.name in self._given or self.request.scores:
            return self._bound(statement.name)
        return self._outcome_value(statement.name)

    def _statement(self, statement: Statement) -> Any:
        name, observed = statement.name, self.survey.resolved.classes.observed
        if self.request.scores and name in observed:
            return self._score(statement)
        if name in self._given and not (
            statement.is_random and self._given[name].missing is not None
        ):
            return self._bound(name)
        if statement.is_factor:
            return self.expressions(statement.distribution)  # type: ignore[arg-type]
        if name in observed or name in self.survey.outcomes:
            return self._outcome(statement)
        if name in self.survey.resolved.sites:
            return self._variable(statement)
        if name in self.program.values:
            return self._bound(name)
        value = self.expressions(statement.value)  # type: ignore[arg-type]
        if value is self.survey.fitted(statement.value):  # type: ignore[arg-type]
            return self.survey.resolved.named[name]
        return value if isinstance(value, tuple | ModelError) else as_column(value)

    def _bound(self, name: str) -> Any:
        """An input, a pin or a setting."""
        form, fitted = self.survey.forms[name], self.survey.resolved.named[name]
        shape = self.expressions.shape(form)
        if name in self._given:
            if (name, shape) not in self._leaves:  # so that labels are sorted out only once
                self._leaves[name, shape] = self._leaf(name, shape)
            return self._leaves[name, shape]
        is_column = any(run in self.counts for run in self.survey.runs(axes_of(form)))
        if is_column and name not in self.program.intervened:
            columns = self.request.columns or {}
            near = nearest(
                name, [other for other in columns if other not in self.program.statements]
            )
            hint = f"Is it '{near}'?" if near else "Add it."
            raise ModelError(f"it has a value a row, but the new table has no such column. {hint}")
        return self.expressions.stretched(fitted, form, name)

    def _leaf(self, name: str, shape: Shape) -> Array | Coded:
        column, form = self._given[name], axes_of(self.survey.forms[name])
        if isinstance(column.index, list) and form and levels_of(form[0]):
            self.expressions.positions(as_column(column.index), (), form[0])  # It may add groups.
        column = in_label_order(column, shape)
        if column.missing is not None and not self.program[name].is_random:
            raise ModelError("it has masked elements, but no distribution to draw them from.")
        given = column.values.shape
        if given == shape:
            return leaf(column, name, shape)
        if given and not (name in self.request.settings and given == shape[-len(given) :]):
            raise ModelError(f"the new value has shape {given}, where {shape} is needed.")
        return leaf(replace(column, values=np.broadcast_to(column.values, shape)), name, shape)

    def _law(self, statement: Statement) -> Law:
        written = statement.distribution
        assert written is not None
        args, modifiers = written.arguments()
        kept = {key: value for key, value in modifiers.items() if key not in ("n", "weights")}
        bare = distribution(written.op, args, kept)
        if tied := self.expressions.moving(self.survey.tied[statement.name]):
            grown = self.expressions.grown.get(tied[0])
            what = grown.describe_added() if grown else "new rows"
            repair = (
                "give the column as a categorical that lists them, with or without rows"
                if grown
                else "add the new rows to the table, with their outcomes masked"
            )
            raise ModelError(
                f"its {written.op.name} distribution ties its elements to one another, so it "
                f"cannot be carried to {what}. Fit the model with all of them: {repair}."
            )
        values = self.expressions.operand_values(bare)
        if self.expressions.is_unchanged(values):
            return self.survey.fitted(written).law
        return steps.lowered_on(self.lowering, bare, values).law

    def _new_site(self, statement: Statement, law: Law, value: Array, starts: Shape = ()) -> Array:
        if not law.drawable:
            raise ModelError(
                f"new values must be drawn from its {law.name} prior, but that is improper, or its "
                "total mass varies. Give it a proper prior."
            )
        read = set(variables_in([operand.array for operand in law.operands()]))
        for name, outcome in self._outcome_leaves.items():
            if outcome in read and outcome not in self.places:
                raise _reads_ahead(name)
        runs = map(self.survey.run, axes_of(self.survey.forms[statement.name]))
        self.places[value] = list(zip(runs, starts or [0] * value.ndim))
        self.drawn.append(Site(statement, law, value))
        return value

    def _variable(self, statement: Statement) -> Any:
        """A `~` that is not an outcome keeps its fitted elements, and draws the others."""
        name, kept = statement.name, self.request.kept
        site, form = self.survey.resolved.sites[name], self.survey.forms[name]
        moving, shape = self.expressions.moving(axes_of(form)), self.expressions.shape(form)
        is_pinned, has_rows = site.given is not None, any(run in self.counts for run in moving)
        if is_pinned and (has_rows or self.request.scores):
            return self._bound(name)
        is_kept = is_pinned or (site.is_parameter if kept is None else name in kept)
        if kept is None and not is_kept:  # It was drawn directly: again only if its law is new.
            is_kept = bool(moving) or self._law(statement) is site.law
        if has_rows or not is_kept:
            value = variable(name + NEW, shape, site.law.dtype)
            return self._new_site(statement, self._law(statement), value)
        if not moving:
            return self.survey.resolved.named[name]
        law, value = self._law(statement), cast(site.value, site.law.dtype)
        for axis, (old, new) in enumerate(zip(site.shape, shape)):
            if new > old:
                spans = [
                    range(old, new) if a == axis else range(n) for a, n in enumerate(value.shape)
                ]
                part = variable(f"{name}{NEW}{axis}", tuple(map(len, spans)), law.dtype)
                own = _restricted(law, spans, shape)
                self._new_site(statement, own, part, tuple(span.start for span in spans))
                value = concatenate([value, part], axis)
        return reshape(value, shape)

    def _outcome_value(self, name: str) -> Array | Coded:
        site, fitted = self.survey.resolved.sites[name], self.survey.resolved.named[name]
        if name not in self._outcome_leaves:
            shape = self.expressions.shape(self.survey.forms[name])
            self._outcome_leaves[name] = variable(name + NEW, shape, site.law.dtype)
        value = self._outcome_leaves[name]
        levels = None if site.law.categories is None else levels_of(site.law.categories)
        if levels is not None and isinstance(fitted, Array):
            return data(levels.labels)[value]
        if isinstance(fitted, Coded):
            return replace(
                fitted, codes=value, categories=levels.labels if levels else fitted.categories
            )
        return value

    def _check_order(self, statement: Statement) -> None:
        """An outcome's distribution must read no outcome that is still to be drawn."""
        names = list(self.program.statements)
        later = {self.program[name].variable for name in names[names.index(statement.name) :]}
        sliced = {s.variable for s in self.program.statements.values() if s.variable != s.name}
        echoes = self.survey.steps[statement.distribution].echoes  # type: ignore[index]
        for name in sorted(echoes & (later - self._given.keys() | sliced)):
            raise _reads_ahead(name)

    def _uncensored(self, statement: Statement) -> Statement:
        """Limits that only record how far each observed value was followed bind no new one."""
        written = statement.distribution
        assert written is not None
        args, modifiers = written.arguments()
        limits = [modifiers[side] for side in ("lower", "upper") if side in modifiers]
        is_own = written.op.name == "censored" and any(
            isinstance(limit, Expr) and statement.variable in self.survey.steps[limit].echoes
            for limit in limits
        )
        if is_own or (written.op.name == "interval_censored" and not limits):
            return replace(statement, distribution=args[0])
        return statement

    def _outcome(self, statement: Statement) -> Any:
        name, site = statement.name, self.survey.resolved.sites[statement.name]
        statement = self._uncensored(statement)
        self._check_order(statement)
        if statement.variable != name and self.counts:
            raise _sliced(statement)
        law, result = self._law(statement), self._outcome_value(name)
        columns = self.request.columns
        if columns is None and site.given is not None:
            law = law.for_outcome(site.given)
        elif columns is not None and name in columns and law.event_shape and law.dtype is int:
            law = law.for_outcome(numbers(leaf(read_like(columns[name], None, name), name)))
        value = self._new_site(statement, law, self._outcome_leaves[name])
        if name in self._given:  # a mediator with gaps
            given = outcome_codes(self._bound(name), law, self.lowering.labeller)
            self.drawn[-1] = replace(self.drawn[-1], given=given, missing=self._given[name].missing)
        if statement.variable != name:
            self._fill_slice(statement, value)
        return result

    def _fill_slice(self, statement: Statement, part: Array) -> None:
        name = statement.variable
        whole, current = self.survey.resolved.named[name], self.named[name]
        if isinstance(whole, Array):
            numbered = data(np.arange(whole.size).reshape(whole.shape), shape=whole.shape)
            observed = self.survey.resolved.named[statement.name]
            taken = cast(substitute([observed], {whole: numbered})[0], int)
            is_taken = np.isin(numbered.value, taken.value)
            spread = reshape(scatter_add(part, taken, 0, whole.size), whole.shape)
            self.named[name] = np.where(is_taken, spread, current)

    def _score(self, statement: Statement) -> Any:
        name = statement.name
        if statement.variable != name:
            raise _sliced(statement)
        law = self._law(statement)
        written = (
            self._bound(name)
            if statement.value is None
            else needed(self.expressions(statement.value))
        )
        weights = statement.modifiers.get("weights")
        if isinstance(weights, Expr):
            weights = needed(self.expressions(weights))
        weights = None if weights is None else cast(numbers(weights), float)
        given = fitted_to(
            outcome_codes(written, law, self.lowering.labeller), SizedLaw(law, None, weights)
        )
        missing = self._given[name].missing if name in self._given else None
        site = Site(statement, law.for_outcome(given), given, weights, given, missing)
        enforce(site.value_requirements())
        self.scored.append(site)
        if missing is not None:
            return ModelError(
                "other data depend on its masked elements. Fill them, or drop the rows.", name
            )
        return written

    def check_factors(self) -> None:
        """A factor changes the distribution of what it reads, which then cannot be drawn."""
        new = {site.value: site.name for site in self.drawn}
        for name in self.survey.resolved.factors:
            statement = self.program[name]
            read = self.survey.ancestors([statement.distribution])
            values = [self.named[e.attrs[0]] for e in read if e.op.name == "reference"]
            touched = [new[v] for v in variables_in(list(arrays_in(tuple(values)))) if v in new]
            is_constant = self.survey.resolved.factors[name].known
            if touched and not is_constant:
                raise ModelError(
                    f"this factor changes the distribution of '{touched[0]}', so new values of "
                    "that cannot be drawn. Write the term as a distribution.",
                    name,
                    statement.position,
                )


def _reads_ahead(name: str) -> ModelError:
    return ModelError(
        f"its distribution reads '{name}', which is to be drawn, as an autoregression does. For "
        f"one step ahead, read fit['{name}_prediction']; to forecast, append masked elements to "
        f"'{name}' and fit again."
    )


def _sliced(statement: Statement) -> ModelError:
    return ModelError(
        f"only a slice of '{statement.variable}' is observed here, and a slice cannot be carried "
        "to new rows. Observe it whole, choosing the arguments with np.where."
    )


def _restricted(law: Law, spans: list[range], shape: Shape) -> Law:
    """The law of one block of a variable's elements."""
    batch_rank = len(shape) - len(law.event_shape)

    def cut(array: Array, rank: int) -> Array:
        for back in range(1, array.ndim - rank + 1):
            axis = array.ndim - rank - back
            if array.shape[axis] != 1:
                array = window(array, axis, spans[batch_rank - back])
        return reshape(array, tuple(map(int, array.shape)))

    return law.with_operands(cut(array, rank) for array, rank in law.operands())
