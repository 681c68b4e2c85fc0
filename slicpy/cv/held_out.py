"""A fitted model on held-out clusters: the terms of each, and the variables that are its own."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from slicpy.arrays import Array, data, evaluate, gradient, rewrite, variable, variables_in
from slicpy.arrays.arithmetic import where
from slicpy.arrays.axes import broadcasts_to
from slicpy.arrays.elementwise import CONVERSIONS
from slicpy.cv.clusters import Nesting
from slicpy.cv.ownership import UNUSED, element_owners, owners
from slicpy.errors import ModelError, blame
from slicpy.model.expr import REFERENCE
from slicpy.passes.sites import Site
from slicpy.prediction.expressions import needed
from slicpy.prediction.request import Request
from slicpy.prediction.statements import Carried
from slicpy.prediction.steps import axes_of
from slicpy.prediction.survey import Run


class Owned(NamedTuple):
    """Terms of a log density, and the owner of each."""

    terms: Array
    owner: np.ndarray


class HeldOut:
    """The clusters of one table, under a fitted model.

    Attributes:
        terms: The log likelihood of the clusters' data.
        local: The new variables that belong to single clusters, each with its events' owners.
        owners: The cluster of each row, and of each group of a run that has new ones.
        constant: For each cluster, the log Jacobian of outcomes that the model transforms.
        digests: A digest of each outcome's data, by which scores are known to be comparable.
    """

    def __init__(self, nesting: Nesting, columns: Mapping[str, Any], is_fold: bool = False) -> None:
        self.nesting, self.survey = nesting, nesting.survey
        self.clusters = nesting.clusters_in(columns)
        *attempts, last = nesting.renewals(self.clusters, is_fold)
        for renewed in attempts:
            try:
                self._carry(columns, renewed)
                return
            except ModelError:  # Such groups may be tied to others; then they keep their draws.
                continue
        self._carry(columns, last)

    def _carry(self, columns: Mapping[str, Any], renewed: Mapping[Run, np.ndarray]) -> None:
        survey, rows = self.survey, self.nesting.rows
        self.carried = carried = Carried(
            survey, Request(columns, renewed=renewed, held_out=self.nesting.own, scores=True)
        )
        for site in survey.resolved.observed:
            if site.name not in [scored.name for scored in carried.scored]:
                needed(carried.named[site.name])
        if not len(self.clusters) or carried.counts[rows] != len(self.clusters.codes):
            raise ModelError("The held-out table needs at least one row, and a cluster for each.")
        grown = carried.expressions.grown
        lengths = {run: int(groups.axis) for run, groups in grown.items()}
        feeding = {survey.steps[expr] for expr in survey.feeding}
        lookups = [one for one in carried.expressions.lookups if one.step in feeding]
        self.owners = owners({rows: self.clusters.codes}, lengths, lookups)

        self.terms: list[Owned] = []
        self.constant = np.zeros(len(self.clusters))
        self.digests: list[str] = []
        for site in carried.scored:
            self._add_outcome(site)
        for name, terms in survey.resolved.factors.items():
            if not terms.known:
                self._add_factor(name)
        self.local = self._local_sites()

    def _owner(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        runs = map(self.survey.run, axes_of(self.survey.forms[name]))
        return element_owners(self.owners, [(run, 0) for run in runs], shape)

    def _add_outcome(self, site: Site) -> None:
        owner = self._owner(site.name, site.batch_shape)
        if not (owner >= 0).any():
            return
        statement, form = site.statement, self.survey.forms[site.name]
        with blame(site.name, statement.position):
            if statement.value is None and not self.survey.has_rows(form):
                raise ModelError(
                    "it is bound with a value a group, which cannot be held out with the rows. "
                    "Take it from a column, with sl.per_level."
                )
            self.terms.append(Owned(guarded(site, site.log_density(without_gaps=True)), owner))
        assert site.given is not None
        values, log_slopes = self._untransformed(site) or (site.given.value, np.zeros(site.shape))
        if site.missing is not None:
            values = np.where(site.missing, np.nan, values)
        counted = owner >= 0
        log_slopes = log_slopes.reshape(*owner.shape, -1).sum(axis=-1)
        if site.weights is not None and site.weights.known:
            log_slopes = log_slopes * site.weights.value
        self.constant += np.bincount(owner[counted], log_slopes[counted], len(self.clusters))
        unit = "mass" if site.law.dtype is int else "density"
        self._add_digest(unit, values.reshape(*owner.shape, -1), owner)

    def _add_digest(self, unit: str, values: np.ndarray, owner: np.ndarray) -> None:
        """It is the same for the same values in each cluster, in any order."""
        kept = values[owner >= 0].astype(float) + 0.0
        order = np.lexsort([*kept.T, self.clusters.ranks[owner[owner >= 0]]])
        self.digests.append(f"{unit} {hashlib.sha256(kept[order].tobytes()).hexdigest()[:16]}")

    def _untransformed(self, site: Site) -> tuple[np.ndarray, np.ndarray] | None:
        """If an outcome is a monotone function of one column: that, and the log of each slope."""
        survey, given = self.survey, site.given
        if site.statement.value is None or site.law.dtype is not float or given is None:
            return None
        read = {e.attrs[0] for e in survey.ancestors([site.statement.value]) if e.op is REFERENCE}
        names = [n for n in read if n in survey.program.values and survey.has_rows(survey.forms[n])]
        column = self.carried.named[names[0]] if len(names) == 1 else None
        if not isinstance(column, Array) or column.shape != given.shape:
            return None
        free = variable("column", column.shape)

        def on_real_numbers(node: Array) -> Array | None:
            is_needless = node.op is CONVERSIONS[float] and node.inputs[0].dtype is float
            return free if node is column else node.inputs[0] if is_needless else None

        try:
            [slopes] = gradient(rewrite([given], on_real_numbers)[0], [free])
        except ModelError:
            return None
        [found] = evaluate([slopes], {free: column.value})
        if not (np.isfinite(found).all() and ((found > 0).all() or (found < 0).all())):
            return None
        return column.value, np.log(np.abs(found))

    def _add_factor(self, name: str) -> None:
        """A factor with a term a row is a likelihood. No other may touch what is held out."""
        survey, statement = self.survey, self.survey.program[name]
        if self.nesting.rows in survey.runs(axes_of(survey.forms[name])):
            terms = needed(self.carried.named[name])
            owner = self._owner(name, terms.shape)
            self.terms.append(Owned(terms, owner))
            self._add_digest("factor", np.zeros((*owner.shape, 1)), owner)
            return
        for expr in survey.ancestors([statement.distribution]):
            moving = self.carried.expressions.moving(axes_of(survey.steps[expr].form))
            if moving and not survey.is_data(expr):
                raise ModelError(
                    "this factor joins several clusters' rows or effects, so they cannot be held "
                    "out one by one. Give it one term a row, or write it as a distribution.",
                    name,
                    statement.position,
                )

    def _local_sites(self) -> list[tuple[Site, np.ndarray]]:
        read = set(variables_in([owned.terms for owned in self.terms]))
        found = []
        for site in reversed(self.carried.drawn):
            owner = element_owners(self.owners, self.carried.places[site.value], site.batch_shape)
            if site.value in read and (owner >= 0).any() and site.law.dtype is float:
                read.update(variables_in([operand.array for operand in site.law.operands()]))
                found.append((site, owner))
        return found[::-1]

    def unread(self) -> dict[Array, Array]:
        """Placeholders for the fitted variables of which no held-out row reads any element."""
        survey, found = self.survey, {}
        picked = set(survey.runs(n for e in survey.feeding for n in survey.steps[e].mixed))
        for site in survey.resolved.parameters:
            runs = survey.runs(axes_of(survey.forms[site.name]))
            if self.nesting.rows in runs or picked & set(runs) & self.owners.keys():
                continue
            if not (self._owner(site.name, site.shape) != UNUSED).any():
                found[site.value] = data(survey.example([site.value])[0], shape=site.shape)
        return found

    def roles(self) -> tuple[list[str], list[str]]:
        """The parameters that are drawn again, and those that keep their posterior."""
        drawn = {site.name for site in self.carried.drawn}
        redrawn: list[str] = []
        reused: list[str] = []
        for site in self.survey.resolved.parameters:
            has_rows = self.survey.has_rows(self.survey.forms[site.name])
            is_replaced = has_rows or (self._owner(site.name, site.shape) == UNUSED).all()
            (redrawn if site.name in drawn and is_replaced else reused).append(site.name)
        return redrawn, reused


def guarded(site: Site, terms: Array) -> Array:
    """The terms, with minus infinity where a condition that involves parameters fails."""
    conditions = [c.holds for c in site.law.requirements()]
    if site.given is not None:
        conditions.append(site.law.support.contains(site.given))
    for holds in conditions:
        if not holds.known and broadcasts_to(holds.shape, terms.shape):
            terms = where(holds, terms, -np.inf)
    return terms
