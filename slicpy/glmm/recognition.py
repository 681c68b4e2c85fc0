"""Finds the GLMM in a model, however it was written, or says which statement is in the way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slicpy.arrays import (
    Array,
    as_array,
    evaluate_draws,
    literal,
    substitute,
    variable,
    variables_in,
)
from slicpy.arrays.affine import Factor, Monomial
from slicpy.arrays.array import VARIABLE
from slicpy.arrays.axes import levels_of
from slicpy.errors import listing
from slicpy.glmm.columns import combination, parted, reached_positions
from slicpy.glmm.design import MOST_FIXED_EFFECTS, Design
from slicpy.glmm.effects import Effect, Standardised, expanded, standardise
from slicpy.glmm.graphs import GraphPrior
from slicpy.glmm.outcome import NotAGlmm, Outcome, find_outcome, refusal
from slicpy.model.program import Program, remembered
from slicpy.passes.density import Parameterisation, as_written, barriers, terms
from slicpy.passes.resolve import Resolved, resolve

_LARGEST_PRIOR_TERM = 10_000  # elements
_LARGEST_DUMMY_DESIGN = 1 << 28  # elements


@dataclass(frozen=True)
class Glmm:
    """A recognised model.

    Attributes:
        rest: The model without its outcome and its effects.
        space: The global parameters' unconstrained form.
        fixed: The parameters whose elements, in turn, are beta.
        coefficients: The design's coefficients, in the global parameters' variables.
    """

    outcome: Outcome
    standardised: Standardised
    design: Design
    rest: Resolved
    space: Parameterisation
    fixed: list[Array]
    coefficients: Array
    conditions: list[Array]

    @cached_property
    def prior(self) -> GraphPrior:
        space = self.space
        if not space.dim:  # All is pinned, and the solver needs something to solve for.
            idle = variable("idle", (1,))
            return GraphPrior(idle, -(idle**2).sum() / 2, self.coefficients, np.zeros(1, bool))
        log_prior = space.pulled_back([*terms(self.rest).values(), *self.conditions])
        [coefficients] = substitute([self.coefficients], space.values)
        is_constrained = np.zeros(space.dim, bool)
        for site in space.sites:
            is_constrained[space.places[site.name]] = site.law.support.describe() != "real"
        return GraphPrior(space.position, log_prior, coefficients, is_constrained)


@remembered
def recognise(program: Program) -> Glmm:
    """Raises `NotAGlmm`."""
    return _Recogniser(resolve(program)).run()


def describe(program: Program) -> str:
    """One sentence on whether a bound model is a GLMM."""
    try:
        glmm = recognise(program)
    except NotAGlmm as obstacle:
        place = f" '{obstacle.name}' is in the way:" if obstacle.name else ""
        return f"Not a GLMM.{place} {obstacle.message}"
    design, effects = glmm.design, glmm.standardised.effects
    levels = levels_of(effects[0].site.shape[effects[0].axis])
    source = f" of '{levels.name}'" if levels and levels.name else ""
    return (
        f"A GLMM, which sl.SVI() can fit: '{glmm.outcome.site.name}' is {glmm.outcome.law.name}, "
        f"with {_counted(sum(leaf.size for leaf in glmm.fixed), 'fixed effect')}, and "
        f"{_counted(len(design.varying), 'effect')} ({listing(e.site.name for e in effects)}) "
        f"for each of {_counted(design.clusters, 'cluster')}{source}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _Recogniser:
    def __init__(self, resolved: Resolved) -> None:
        self.resolved = resolved
        self.outcome = find_outcome(resolved)
        self.standardised = standardise(self.outcome, resolved.parameters)
        self.effects = {effect.standard: effect for effect in self.standardised.effects}
        self.size = sum(effect.width for effect in self.standardised.effects)

    def run(self) -> Glmm:
        outcome, (offset, fixed_terms, effect_terms) = self.outcome, self._sorted_terms()
        if not effect_terms:
            raise refusal(outcome.site, "its predictor has no Gaussian effects that vary by group.")
        rest, conditions = self._rest()
        space = as_written(rest)
        rows = outcome.counted_rows(offset)

        def column(values: np.ndarray) -> np.ndarray:
            values = outcome.flat(values)[rows]
            if not np.isfinite(values if values.strides[0] else values[0]).all():
                raise refusal(outcome.site, "its predictor is not finite in every row.")
            return values

        group, offset = column(self._group(effect_terms)), column(offset)
        fixed, x = self._fixed_columns(fixed_terms)
        pieces = self._pieces(effect_terms, space)
        z, loadings = self._factorise({key: column(values) for key, values in pieces.items()})
        clusters = self.standardised.effects[0].clusters
        likelihood = outcome.likelihood(rows, offset)
        design = Design(group, clusters, offset, [*map(column, x)], z, [*loadings], likelihood)
        parts = [*(fixed or [literal(0.0)]), *loadings.values()]
        parts += [] if outcome.auxiliary is None else [outcome.auxiliary]
        coefficients = as_array(np.concatenate([part.reshape(-1) for part in parts]))
        return Glmm(
            outcome, self.standardised, design, rest, space, fixed, coefficients, conditions
        )

    def _refusal(self, nodes: Sequence[Array], reason: str) -> NotAGlmm:
        """Blames the first statement that has a term with all these nodes as factors."""
        resolved, wanted = self.resolved, Counter(nodes)
        for name, value in resolved.named.items():
            if name in resolved.classes.needed and isinstance(value, Array) and not value.known:
                [value] = substitute([value], self.standardised.values)
                if any(wanted <= Counter(f.leaf for f in t.factors) for t in expanded(value)):
                    return NotAGlmm(reason, name, resolved.program[name].position)
        return refusal(self.outcome.site, reason)

    def _sorted_terms(self) -> tuple[np.ndarray, list[Monomial], list[Monomial]]:
        """The offset, the terms in fixed effects, and those in the clusters' effects."""
        offset = np.zeros(())
        fixed: list[Monomial] = []
        varying: list[Monomial] = []
        for term in self.standardised.terms:
            leaves = [factor.leaf for factor in term.factors]
            count = sum(leaf in self.effects for leaf in leaves)
            for leaf in [leaf for leaf in leaves if leaf.op is not VARIABLE]:
                if not count or any(source in self.effects for source in variables_in([leaf])):
                    reason = f"the predictor applies {leaf.op.name} to {_names([leaf])}"
                    raise self._refusal([leaf], f"{reason}, so it is not affine.")
            if count > 1 or (not count and len(leaves) > 1):
                reason = f"the predictor has a product of {_names(leaves)}, so it is not affine."
                raise self._refusal(leaves, reason)
            if not leaves:
                offset = term.coefficient
            else:
                (varying if count else fixed).append(term)
        return offset, fixed, varying

    def _rest(self) -> tuple[Resolved, list[Array]]:
        """What makes the prior: all other terms, and the conditions on global parameters."""
        resolved, outcome, local = self.resolved, self.outcome, self.standardised.values
        sites = {
            name: site
            for name, site in resolved.sites.items()
            if site is not outcome.site and site.value not in local
        }
        rest = replace(resolved, sites=sites)
        others = terms(rest)
        if outcome.auxiliary is not None:
            others[outcome.site.name] = outcome.auxiliary
        for name, term in others.items():
            position = resolved.program[name].position
            if read := [leaf for leaf in variables_in([term]) if leaf in local]:
                reason = f"it depends on the effects {_names(read)}, as only one predictor may."
                raise NotAGlmm(reason, name, position)
            if not term.known and term.size > _LARGEST_PRIOR_TERM:
                reason = f"beside the outcome, a term has at most {_LARGEST_PRIOR_TERM:,} elements."
                raise NotAGlmm(reason, name, position)
        conditions = [
            barrier
            for barrier in barriers(resolved)
            if barrier.size <= _LARGEST_PRIOR_TERM
            and not any(leaf in local for leaf in variables_in([barrier]))
        ]
        return rest, conditions

    def _split(self, term: Monomial) -> tuple[Effect, np.ndarray, list[Factor]]:
        """A term's effect, its index, and the factors that scale it."""
        [(leaf, index)] = [factor for factor in term.factors if factor.leaf in self.effects]
        return self.effects[leaf], index, [f for f in term.factors if f.leaf is not leaf]

    def _group(self, effect_terms: list[Monomial]) -> np.ndarray:
        """Each row's cluster, on which all terms that reach the row must agree."""
        effect_terms = sorted(effect_terms, key=lambda term: self._split(term)[0].first)
        first, index, _ = self._split(effect_terms[0])
        group, reached = first.cluster_of(index), effect_terms[0].coefficient != 0
        for term in effect_terms[1:]:
            effect, index, _ = self._split(term)
            own, reaches = effect.cluster_of(index), term.coefficient != 0
            differs = (own != group) & reaches
            if effect.clusters != first.clusters or (differs & reached).any():
                if effect is first:
                    raise refusal(effect.site, "a row reads the effects of more than one cluster.")
                reason = f"it is a second grouping factor, beside that of '{first.site.name}'."
                raise refusal(effect.site, reason)
            group, reached = np.where(differs, own, group), reached | reaches
        return group

    def _fixed_columns(self, fixed_terms: list[Monomial]) -> tuple[list[Array], list[np.ndarray]]:
        """The parameters that are fixed effects, and a column for each of their elements."""
        columns: dict[Array, dict[int, np.ndarray]] = {}
        for [(leaf, index)], coefficient in fixed_terms:
            own = columns.setdefault(leaf, {})
            is_large = index.size > 1 and index.size * leaf.size > _LARGEST_DUMMY_DESIGN
            if is_large or sum(one.size for one in columns) > MOST_FIXED_EFFECTS:
                reason = f"it makes too many fixed effects: at most {MOST_FIXED_EFFECTS}, and fewer"
                raise self._refusal([leaf], f"{reason} for a factor over a million rows.")
            for element, part in parted(index, coefficient):
                own[element] = own[element] + part if element in own else part
        zero = np.zeros(())
        x = [
            own.get(element, zero) for leaf, own in columns.items() for element in range(leaf.size)
        ]
        return list(columns), x or [zero]

    def _pieces(
        self, effect_terms: list[Monomial], space: Parameterisation
    ) -> dict[tuple[int, Array], np.ndarray]:
        """The column that multiplies each pair of a place in v and a global scalar."""
        pieces: dict[tuple[int, Array], np.ndarray] = {}
        for term in effect_terms:
            effect, index, factors = self._split(term)
            choices = [self._elements(effect, factor, term.coefficient) for factor in factors]
            for place, column in parted(effect.place_of(index), term.coefficient):
                parts = [(literal(1.0), column)]
                for factor, elements in zip(factors, choices):
                    parts = [
                        (scale * elements[position], part)
                        for scale, whole in parts
                        for position, part in parted(factor.index, whole)
                    ]
                for scale, part in parts:
                    key = place, scale
                    pieces[key] = pieces[key] + part if key in pieces else part
        # The zeros of a Cholesky factor show only in its values. A hinge is zero only in places.
        scales = substitute([scale for _, scale in pieces], space.values)
        points = np.random.default_rng(0).normal(size=(32, space.dim))
        points *= np.geomspace(0.1, 50, 32)[:, None]
        values = evaluate_draws(scales, {space.position: points})
        is_zero = [not (np.abs(value) > 0).any() and (value == 0).any() for value in values]
        return {key: column for (key, column), zero in zip(pieces.items(), is_zero) if not zero}

    def _elements(self, effect: Effect, factor: Factor, column: np.ndarray) -> dict[int, Array]:
        """The elements of a scale that a column reads: one, or one for each effect of a cluster."""
        leaf, positions = factor.leaf, reached_positions(factor.index, column)
        if len(positions) > self.size:
            reason = f"the scale of '{effect.site.name}' varies by row or by cluster, through"
            raise self._refusal([leaf, effect.standard], f"{reason} {_names([leaf])}.")
        return {position: leaf.reshape(-1)[position] for position in positions}

    def _factorise(
        self, pieces: dict[tuple[int, Array], np.ndarray]
    ) -> tuple[list[np.ndarray], dict[tuple[int, int], Array]]:
        """Z, as few of the pieces' columns as span them all, and the entries of L."""
        z: list[np.ndarray] = []
        loadings: dict[tuple[int, int], Array] = {}
        # Taking the last places first keeps a triangular factor as it was written.
        for (place, scale), column in sorted(pieces.items(), key=lambda piece: -piece[0][0]):
            weights = combination(z, column)
            if weights is None:
                weights = np.eye(len(z) + 1)[-1]
                z.append(column)
            for a in np.flatnonzero(weights).tolist():
                loadings[a, place] = loadings.get((a, place), 0) + float(weights[a]) * scale
        site = self.standardised.effects[0].site
        if len(z) > self.size:
            scales = _names([scale for _, scale in pieces])
            raise refusal(site, f"the scale of these effects varies by row, through {scales}.")
        if not z:
            raise refusal(site, "these effects reach no row.")
        last = len(z) - 1
        turned = {(last - a, b): entry for (a, b), entry in loadings.items()}
        padding = [np.broadcast_to(0.0, len(z[0]))] * (self.size - len(z))
        return z[::-1] + padding, dict(sorted(turned.items(), key=lambda entry: entry[0]))


def _names(nodes: Sequence[Array]) -> str:
    return listing(dict.fromkeys(leaf.attrs[0] for leaf in variables_in(nodes)))
