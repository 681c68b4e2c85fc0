"""The clusters of a table, and the groups of a model that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from slicpy.arrays import variables_in
from slicpy.cv.ownership import SHARED, UNUSED, fitted_lookups, index_sources, owners
from slicpy.errors import ModelError, listing, suggestion
from slicpy.model.columns import Column, as_identifier, factorise, read
from slicpy.passes.labels import Contrasts, locate
from slicpy.prediction.columns import kind_of
from slicpy.prediction.steps import arrays_in
from slicpy.prediction.survey import Run, Survey

MOST_PRIVATE = 2  # groups of a crossed factor that are integrated out with one cluster


@dataclass(frozen=True, eq=False)
class Clusters:
    """`codes` gives each row's position among `labels`. Without a `name`, a row is a cluster."""

    name: str | None
    labels: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, name: str, column: Column) -> Clusters:
        if column.values.ndim != 1 or column.missing is not None:
            raise ModelError(f"by='{name}' must be a column with one label in every row.")
        present, codes = factorise(column.values)
        return cls(
            name, present if column.categories is None else column.categories[present], codes
        )

    @classmethod
    def of_rows(cls, count: int) -> Clusters:
        return cls(None, np.arange(count), np.arange(count))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each label's place when sorted as text, which is the same whatever order a table gave."""
        return np.argsort(np.argsort(list(map(str, self.labels)), kind="stable"))


class Nesting:
    """How a bound model's groups lie within its clusters.

    Attributes:
        owners: For each run of groups, the cluster of each.
        own: The runs that the cluster's label picks, or that nest in those by `sl.per_level`.
        inner: The runs that divide the clusters, as classes do schools, and what those read.
    """

    def __init__(self, survey: Survey, by: str | None) -> None:
        rows = survey.rows
        if rows is None or not (survey.resolved.observed or survey.resolved.factors):
            raise ModelError(
                "Cross-validation needs a model with an observed outcome, a value a row."
            )
        self.survey, self.rows = survey, rows
        self._lookups = fitted_lookups(survey)
        self.by = self._only_grouping() if by is None else self._known(by)
        self.clusters = self._fitted_clusters()
        lookups = [one for found in self._lookups.values() for one in found]
        lengths = {one.target: one.target.length for one in lookups if one.target}
        self.owners = owners({rows: self.clusters.codes}, lengths, lookups)
        del self.owners[rows]
        nested = {run for run, owner in self.owners.items() if (owner != SHARED).all()}
        self.own = {
            run
            for expr, found in self._lookups.items()
            if self.by in index_sources(survey, expr)
            for one in found
            if one.target in nested and self._is_picked(one.target, len(found))
            for run in (one.target, *one.axes)
            if run in nested
        }
        self.inner = {run for run in nested if self._divides_clusters(run)}
        self.inner |= {o.target for o in lookups if o.target in nested and self.inner & {*o.axes}}

    def _divides_clusters(self, run: Run) -> bool:
        owner = self.owners[run]
        used = owner[owner >= 0]
        is_finer = len(used) > len(np.unique(used)) > 1
        return is_finer and not isinstance(run.levels, Contrasts)

    def baselines(self) -> np.ndarray:
        """The clusters whose own effect is the baseline's 0. Without them, the model is another."""
        found = [
            self.clusters.codes[one.positions < 0]
            for lookups in self._lookups.values()
            for one in lookups
            if one.target in self.own and one.axes == [self.rows] and one.positions is not None
        ]
        return np.unique(np.concatenate([np.zeros(0, int), *found]))

    def _is_picked(self, run: Run, indices: int) -> bool:
        """Among several indices, as in a[subject, item], whether this one is the cluster's."""
        return indices == 1 or run.levels is None or self.by in run.levels.name.split(":")

    def _known(self, by: Any) -> str:
        program = self.survey.program
        names = list({**program.values, **(program.columns or {})})
        if not isinstance(by, str):
            raise ModelError(f"by is a {type(by).__name__}. Give the name of a column.")
        if by not in program.values and as_identifier(by) in program.values:
            return as_identifier(by)
        if by not in names:
            raise ModelError(f"by='{by}' is not an input or a column. {suggestion(by, names)}")
        return by

    def _only_grouping(self) -> str | None:
        survey, found = self.survey, set()
        for expr, lookups in self._lookups.items():
            is_effect = bool(variables_in(list(arrays_in(survey.fitted(expr)))))
            if is_effect and any(
                o.target and not isinstance(o.target.levels, Contrasts) for o in lookups
            ):
                found |= {
                    n for n in index_sources(survey, expr) if survey.has_rows(survey.forms[n])
                }
        if len(found) == 1:
            return found.pop()
        if found:
            raise ModelError(
                f"The rows are grouped by {listing(sorted(found))}. Choose one with by=."
            )
        if any(survey.has_rows(survey.forms[site.name]) for site in survey.resolved.parameters):
            return None
        raise ModelError(
            "No column groups this model's effects. Name the column of the clusters with by=; to "
            "leave out single rows, use arviz.loo(fit.to_arviz(log_likelihood=True))."
        )

    def _fitted_clusters(self) -> Clusters:
        program, by = self.survey.program, self.by
        if by is None:
            return Clusters.of_rows(self.rows.length)
        column = program.values.get(by) or read((program.columns or {})[by], by)
        has_rows = by not in program.values or self.survey.has_rows(self.survey.forms[by])
        if not has_rows or column.values.shape[:1] != (self.rows.length,):
            raise ModelError(
                f"by='{by}' must have a label for each of the {self.rows.length:,} rows, but it "
                f"has shape {column.values.shape}."
            )
        return Clusters.of(by, column)

    def clusters_in(self, columns: Mapping[str, Any]) -> Clusters:
        if self.by is None:
            for name in self.survey.program.values:
                if name in columns and self.survey.has_rows(self.survey.forms[name]):
                    return Clusters.of_rows(len(np.atleast_1d(read(columns[name], name).values)))
            raise ModelError("The held-out table has none of the model's columns.")
        if self.by not in columns:
            hint = suggestion(self.by, columns)
            raise ModelError(f"The held-out table has no column '{self.by}'. {hint}")
        return Clusters.of(self.by, read(columns[self.by], self.by))

    def renewals(self, held_out: Clusters, is_fold: bool) -> list[dict[Run, np.ndarray]]:
        """Ways to say which fitted groups are new to these clusters, the most thorough first.

        Beyond the clusters' own, they are the groups that no other cluster informed. Drawing
        those again changes no answer, and it makes the answer far less noisy.

        Inner groups are new too, whatever their labels. But a fold's labels are those of the whole
        table, in which groups that look nested here may be crossed.
        """
        own = {run: np.ones(run.length, bool) for run in self.own}
        is_alike = kind_of(held_out.labels) == kind_of(self.clusters.labels)
        is_held_out = is_alike & (locate(self.clusters.labels, held_out.labels) >= 0)
        private = {}
        for run, owner in self.owners.items():
            is_private = (owner >= 0) & is_held_out[np.maximum(owner, 0)]
            most = np.bincount(owner[is_private], minlength=1).max()
            if most <= MOST_PRIVATE or (owner != SHARED).all():
                private[run] = is_private | (owner == UNUSED)
        private = {run: which for run, which in private.items() if which.any() and run not in own}
        ways = [own | private, own] if private else [own]
        inner = {run: np.ones(run.length, bool) for run in self.inner - self.own}
        return [ways[0] | inner, *ways] if inner and not is_fold else ways
