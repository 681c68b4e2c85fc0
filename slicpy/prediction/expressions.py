"""Gives each expression of a fitted model its value on new rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, size
from slicpy.arrays.array import DATA
from slicpy.arrays.axes import Axis, Levels, Shape, levels_of, spliced
from slicpy.arrays.indexing import getitem
from slicpy.arrays.movement import BROADCAST, broadcast, concatenate, reshape, take, window
from slicpy.errors import ModelError, blame, listing
from slicpy.model.expr import CONSTANT, PER_LEVEL, REFERENCE, TYPED, Expr, sketch
from slicpy.passes.labels import Coded, as_column, locate, name_of, with_baselines
from slicpy.passes.lowering import Lowering
from slicpy.prediction import steps
from slicpy.prediction.columns import recoded
from slicpy.prediction.groups import Groups, drawn_positions
from slicpy.prediction.steps import arrays_in, axes_of, is_size, mapped, operands
from slicpy.prediction.survey import Lookup, Run, Step, Survey


class Expressions:
    """A value that cannot be had is the `ModelError` that says why, raised only if it is needed.

    Args:
        counts: The new number of rows, for each run of rows that changes.
        groups: The runs of groups that may grow.
        named: The new value of each name so far.
    """

    def __init__(
        self,
        survey: Survey,
        counts: Mapping[Run, int],
        groups: Mapping[Run, Groups],
        named: Mapping[str, Any],
        lowering: Lowering,
    ) -> None:
        self.survey, self.counts, self.groups, self.named = survey, counts, groups, named
        self.lowering = lowering
        self.grown = {run: own for run, own in groups.items() if len(own.added)}
        self.values: dict[Expr, Any] = {}
        self.lookups: list[Lookup] = []

    def __call__(self, root: Expr) -> Any:
        for expr in steps.pending([root], self.values):
            step = self.survey.steps[expr]
            try:
                with blame(step.statement.name, step.statement.position):
                    self.values[expr] = self._value(expr, step)
            except ModelError as error:
                self.values[expr] = error
        return self.values[root]

    def moving(self, lengths: Iterable[int]) -> list[Run]:
        return [r for r in self.survey.runs(lengths) if r in self.counts or r in self.grown]

    def length(self, axis: int) -> int:
        """The new length of a surveyed axis."""
        run = self.survey.run(axis)
        if run is not None and self.moving([axis]):
            return self.grown[run].axis if run in self.grown else self.counts[run]
        return axis if levels_of(axis) else int(axis)

    def shape(self, form: Any) -> Shape:
        return tuple(map(self.length, axes_of(form)))

    def operand_values(self, expr: Expr, follows_sizes: bool = False) -> dict[Expr, Any]:
        """As a number, a count of rows or groups is the fitted one; only as a size is it new."""
        found = {}
        for child in operands(expr):
            is_number = is_size(self.survey.steps[child].form) and not follows_sizes
            found[child] = self.survey.fitted(child) if is_number else needed(self(child))
        return found

    def is_unchanged(self, values: Mapping[Expr, Any]) -> bool:
        return all(value is self.survey.fitted(child) for child, value in values.items())

    def _value(self, expr: Expr, step: Step) -> Any:
        survey, fitted = self.survey, self.survey.fitted(expr)
        if is_size(step.form):
            lengths = [array.attrs[0] for array in arrays_in(step.form)]
            resized = mapped(lambda one: size(self.length(one.attrs[0])), step.form)
            return resized if self.moving(lengths) else fitted
        if expr.op is REFERENCE:
            return self.named[expr.attrs[0]]
        if expr.op is PER_LEVEL:
            return self._per_level(expr, step)
        moved, is_read = self.moving(axes_of(step.form)), expr in survey.feeding
        by_position = [axis for axis, _ in step.indexed if survey.run(axis) in survey.row_runs]
        mixed = self.moving([*step.mixed, *by_position])
        if not moved and self._stays_fitted(expr, step, mixed):
            return fitted
        if self.moving(step.born) and not mixed:
            if expr.op is CONSTANT or _is_uniform(fitted):
                return self.stretched(fitted, step.form, expr)
            mixed = moved
        if expr.op.name == "segment_sum" and (sums := self._held_out_sums(expr, step)) is not None:
            return sums
        is_square = len(set(moved) & survey.row_runs) < sum(run in survey.row_runs for run in moved)
        if is_read and (mixed or is_square or (moved and expr.op.name in ("arange", "linspace"))):
            raise self._mixing(expr, (mixed or moved)[0])
        values = self.operand_values(expr, bool(moved) and not expr.op.broadcasts)
        if self.is_unchanged(values) and not moved:
            return fitted
        if expr.op is TYPED:
            return values[expr.inputs[0]]
        if step.indexed and (found := steps.lookup(expr, values)):
            return self._looked_up(*found, step)
        return steps.lowered_on(self.lowering, expr, values)

    def _stays_fitted(self, expr: Expr, step: Step, mixed: list[Run]) -> bool:
        """Whether a step whose result has no new elements sums up the fitted rows or groups."""
        survey = self.survey
        is_read = expr in survey.feeding
        sums_up = expr in survey.summaries or any(survey.steps[c].echoes for c in operands(expr))
        if (mixed or sums_up) and survey.is_data(expr):
            return not step.echoes and (is_read or bool(self.counts))
        is_pick = expr.op.name in steps.LOOKUPS
        return bool(mixed) and all(run in self.grown for run in mixed) and (is_pick or not is_read)

    def _mixing(self, expr: Expr, run: Run) -> ModelError:
        if run in self.grown:
            return ModelError(
                f"{sketch(expr)} ties the groups to one another, so it has no value for "
                f"{self.grown[run].describe_added()}. Fit the model with all the groups: give the "
                "column as a categorical that lists them, with or without rows."
            )
        return ModelError(
            f"{sketch(expr)} mixes rows, or reads their order, so it cannot be carried to new "
            "rows. Compute it beforehand as a column of both tables; or add the new rows to the "
            "fitted table, with their outcomes masked."
        )

    def stretched(self, fitted: Any, form: Any, source: Expr | str) -> Any:
        """A value that was given for the fitted rows and groups, if that settles the new ones."""
        if _is_uniform(fitted):
            return broadcast(fitted.inputs[0], self.shape(form))
        subject = "it" if isinstance(source, str) else f"the array {sketch(source)}"
        position = None if isinstance(source, str) else source.attrs[1]
        for axis, run in enumerate(map(self.survey.run, axes_of(form))):
            if run in self.counts:
                repair = (
                    f"Set it for those too: sl.predict(fit, table, {source}=...)."
                    if isinstance(source, str)
                    else "Make it an input, and a column of both tables."
                )
                raise ModelError(
                    f"{subject} has a value for each fitted row, but none for the new rows. "
                    f"{repair}",
                    position=position,
                )
            if run in self.grown:
                groups = self.grown[run]
                copied = locate(groups.added, groups.fitted)
                if (copied < 0).any():
                    raise ModelError(
                        f"{subject} has a value for each fitted group, but none for "
                        f"{groups.describe_added()}. Take it from a column, with sl.per_level.",
                        position=position,
                    )
                places = data(np.append(np.arange(run.length), copied), shape=(groups.axis,))
                fitted = mapped(lambda x, places=places, axis=axis: take(x, places, axis), fitted)
        return fitted

    def positions(
        self, index: Array | Coded, form: Shape, axis: int, levels: Levels | None = None
    ) -> Array:
        """Where an index, whose surveyed shape is `form`, points on a surveyed axis."""
        groups = self.groups.get(self.survey.run(axis))  # type: ignore[arg-type]
        if not next(arrays_in(index)).known:
            return drawn_positions(index, levels.labels) if levels else index  # type: ignore[return-value]
        if groups is None:
            return self.lowering.labeller.positions(index, levels) if levels else index  # type: ignore[return-value]
        is_new = np.zeros(index.shape, bool)
        for place, run in enumerate(map(self.survey.run, form)):
            if run in self.counts or run in self.grown:
                first = self.grown[run].run.length if run in self.grown else 0
                np.moveaxis(is_new, place, 0)[first:] = True
        return groups.positions(self.lowering.labeller.coded(index), is_new)

    def _looked_up(self, x: Array | Coded, entries: list[Any], step: Step) -> Any:
        x = mapped(lambda array: with_baselines(array, entries), x)
        indexed, lengths, key = iter(step.indexed), iter(x.shape), []
        for entry in entries:
            levels = None if entry is None else levels_of(next(lengths))
            if isinstance(entry, Array | Coded) and entry.shape:
                axis, surveyed = next(indexed)
                entry = self.positions(entry, surveyed.shape, axis, levels)
                self.lookups.append(self.survey.lookup(axis, surveyed.shape, entry, step))
            elif isinstance(entry, Array | Coded) and levels:
                entry = self.lowering.labeller.positions(entry, levels)
            key.append(entry)
        return mapped(lambda array: getitem(array, tuple(key)), x)

    def _per_level(self, expr: Expr, step: Step) -> Any:
        """The fitted values, which new rows must agree with, and then those of added groups."""
        fitted, axis = self.survey.fitted(expr), step.form.shape[0]
        groups = self.groups[self.survey.run(axis)]  # type: ignore[index]
        parts = [self(child) for child in expr.inputs]
        if any(isinstance(part, ModelError) for part in parts) and not len(groups.added):
            return fitted
        if self.is_unchanged(dict(zip(expr.inputs, parts))):
            return self.stretched(fitted, step.form, step.statement.name)
        column, by = map(as_column, _column_and_by(*expr.arguments(list(map(needed, parts)))))
        source = next(arrays_in(column))
        if not source.known:
            return self.stretched(fitted, step.form, step.statement.name)
        if isinstance(column, Coded):
            codes, categories = recoded(source.value, column.categories, fitted.categories)
            source = data(codes, column.name)
            column = replace(column, categories=categories)
        by_form = self.survey.steps[expr.inputs[-1]].form
        places = self.positions(by, by_form.shape[:1], axis).value
        old = next(arrays_in(fitted)).value
        values = np.zeros((groups.axis, *old.shape[1:]), np.result_type(old, source.value))
        values[places] = source.value
        values[: len(old)] = old
        differs = (values[places] != source.value).any(axis=tuple(range(1, old.ndim)))
        if differs.any():
            row = int(differs.argmax())
            label = listing([groups.axis.tag.labels[places[row]]])  # type: ignore[attr-defined]
            other = "had in the fit" if places[row] < len(old) else "has in its other rows"
            raise ModelError(
                f"{name_of(column)} has another value in row {row} than level {label} of "
                f"{name_of(by)} {other}. Correct the row, or give it a new label."
            )
        if not len(groups.added):
            return fitted
        if not np.isin(np.arange(len(old), groups.axis), places).all():
            return self.stretched(fitted, step.form, step.statement.name)
        name = source.attrs[0] if source.op is DATA else ""
        result = data(values, name, spliced(next(arrays_in(fitted)).shape, 0, groups.axis))
        return replace(column, codes=result) if isinstance(column, Coded) else result

    def _held_out_sums(self, expr: Expr, step: Step) -> Array | None:
        """A held-out cluster comes whole, so its own rows give its sums."""
        axis = step.form.shape[0]
        groups = self.grown.get(self.survey.run(axis))  # type: ignore[arg-type]
        if groups is None or not groups.are_held_out:
            return None
        values, segments, *_ = expr.arguments([needed(self(child)) for child in expr.inputs])[0]
        index = self.positions(segments, (Axis(1, next(iter(self.counts))),), axis)
        sums = expr.op.lower(values, index, int(groups.axis))
        added = window(sums, 0, range(groups.run.length, groups.axis))
        return reshape(concatenate([self.survey.fitted(expr), added], 0), self.shape(step.form))


def _column_and_by(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return [*args, *(kwargs[key] for key in ("column", "by") if key in kwargs)]


def _is_uniform(value: Any) -> bool:
    return isinstance(value, Array) and value.op is BROADCAST and not value.inputs[0].shape


def needed(value: Any) -> Any:
    if isinstance(value, ModelError):
        raise value
    return value
