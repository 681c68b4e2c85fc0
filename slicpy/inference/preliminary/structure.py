"""Finds the fixed and the group effects of an outcome's predictor, centred or not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from slicpy.arrays import Array, arithmetic, data, linalg, substitute, topological, variables_in
from slicpy.arrays.affine import Affine, NotAffine, affine
from slicpy.arrays.movement import broadcast
from slicpy.inference.preliminary import spreads
from slicpy.inference.preliminary.outcomes import Outcome, outcome_of, plain
from slicpy.inference.preliminary.spreads import Spread, Unsuitable
from slicpy.passes.sites import Site

MOST_FIXED = 1000
MOST_ELEMENTS = 100_000_000  # of the matrix of fixed effects
MOST_DUMMIES = 30  # A longer factor is fitted level by level, like a group effect.
FLAT = Spread(np.array(np.inf))


@dataclass(frozen=True)
class Effect:
    """A parameter in which the predictor is linear.

    A `standardised` one is multiplied by its spread in the model, rather than drawn with it.
    """

    site: Site
    spread: Spread
    standardised: bool = False

    @property
    def block(self) -> str:
        return "ranef" if self.spread.is_learned else "fixed"


@dataclass(frozen=True)
class Regression:
    """Here each effect's variable stands for its deviation from its prior mean.

    Attributes:
        linear: The predictor, with every spread's parameters at their neutral values.
        fixed: The effects that are columns of one dense matrix.
        grouped: Those that are fitted level by level.
        written: Each effect's own value, in terms of those deviations.
    """

    outcome: Outcome
    linear: Affine
    fixed: list[Effect]
    grouped: list[Effect]
    written: dict[Site, Array]

    @property
    def columns(self) -> int:
        return sum(effect.site.value.size for effect in self.fixed)


def _prior(site: Site) -> tuple[Array | None, Array | None]:
    """The location and the scale or covariance, each None where the law has none."""
    law = plain(site.law)
    if law is None:
        return None, None
    if law.name == "std_normal":
        return None, data(1.0)
    if law.name.startswith("multi_") and "prec" not in law.name:
        return law.arguments[-2], law.arguments[-1]
    return law.location_scale() or (None, None)


def regression_of(site: Site, sites: Mapping[Array, Site]) -> Regression:
    """`sites` has the parameters by their variables, in the order of their statements."""
    outcome = outcome_of(site, sites)
    roots = [broadcast(outcome.predictor, site.shape)]
    reached = set(variables_in(roots))
    for leaf, other in reversed(list(sites.items())):
        if leaf in reached and (mean := _prior(other)[0]) is not None and not mean.known:
            roots.append(mean)
            reached.update(variables_in([mean]))
    if not reached <= sites.keys():
        raise Unsuitable("its predictor has missing values in it")
    multipliers = _multipliers(roots, sites)
    scaling = set(variables_in([node for nodes in multipliers.values() for node in nodes]))

    written: dict[Array, Array] = {}
    for leaf in [leaf for leaf in sites if leaf in reached - scaling]:
        mean = _prior(sites[leaf])[0]
        written[leaf] = leaf if mean is None else leaf + substitute([mean], written)[0]
    [predictor] = substitute(roots[:1], written)
    if scaling:
        neutral = {leaf: data(spreads.neutral(sites[leaf]), shape=leaf.shape) for leaf in scaling}
        [predictor] = substitute([predictor], neutral)
    try:
        linear = affine(predictor)
    except NotAffine as obstacle:
        raise Unsuitable(f"its predictor {obstacle.reason}") from None

    fixed: list[Effect] = []
    grouped: list[Effect] = []
    for leaf in written:
        effect = _effect(sites[leaf], multipliers.get(leaf, []), sites)
        terms = linear.terms.get(leaf, [])
        is_dense = all(term.is_dense for term in terms)
        is_short = leaf.size <= MOST_DUMMIES and not effect.spread.is_learned
        if effect.standardised and is_dense:
            raise Unsuitable(f"its predictor multiplies '{effect.site.name}' by a parameter")
        (fixed if is_dense or is_short else grouped).append(effect)
    found = Regression(outcome, linear, fixed, grouped, {sites[v]: written[v] for v in written})
    if found.columns > MOST_FIXED or found.columns * site.value.size > MOST_ELEMENTS:
        raise Unsuitable("its matrix of fixed effects is too large")
    return found


def _multipliers(roots: list[Array], sites: Mapping[Array, Site]) -> dict[Array, list[Array]]:
    """For each standardised effect, the functions of other parameters that multiply it."""

    def is_standard(leaf: Array) -> bool:
        scale, support = _prior(sites[leaf])[1], sites[leaf].law.support
        return leaf.size > 1 and scale is not None and scale.known and support.lower is None

    found: dict[Array, list[Array]] = {}
    for node in topological(roots, lambda node: node.known):
        is_product = node.op in (arithmetic.multiply, arithmetic.divide, linalg.MATMUL)
        if is_product and not any(side.known for side in node.inputs):
            for side, other in (node.inputs, node.inputs[::-1]):
                effects = list(filter(is_standard, variables_in([side])))
                if len(effects) == 1 and not any(map(is_standard, variables_in([other]))):
                    is_divisor = node.op is arithmetic.divide
                    found.setdefault(effects[0], []).append(1 / other if is_divisor else other)
    return found


def _effect(site: Site, multipliers: list[Array], sites: Mapping[Array, Site]) -> Effect:
    law, scale = plain(site.law), _prior(site)[1]
    if site.law.support.rank and scale is None:
        raise Unsuitable(f"its predictor has the constrained '{site.name}' in it")
    if multipliers:
        assert scale is not None
        spread = _spread_of_standardised(site, multipliers, sites)
        return Effect(site, replace(spread, base=np.asarray(scale.value, float)), True)
    if scale is None or law is None:
        return Effect(site, FLAT)
    if not law.event_shape:
        return Effect(site, spreads.of_scale(scale, sites))
    if not scale.known:
        return Effect(site, spreads.of_covariance([scale], site.shape, sites))
    covariance = scale.value @ scale.value.mT if "cholesky" in law.name else scale.value
    return Effect(site, Spread(np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))))


def _spread_of_standardised(
    site: Site, multipliers: list[Array], sites: Mapping[Array, Site]
) -> Spread:
    leaves = variables_in(multipliers)
    if len(leaves) == 1 and leaves[0].size == 1:
        spread = replace(spreads.of_scale(multipliers[0], sites), pools=np.zeros((), int))
    else:
        spread = spreads.of_covariance(multipliers, site.shape, sites)
    if len(leaves) != (spread.scale is not None) + (spread.matrix is not None):
        raise Unsuitable(f"the spread of '{site.name}' has an unfamiliar form")
    return spread
