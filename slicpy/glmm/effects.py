"""Finds a predictor's cluster effects, and writes them in terms of standard normal variables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from slicpy.arrays import Array, substitute, variable
from slicpy.arrays.affine import Monomial, Polynomial, expand
from slicpy.arrays.array import VARIABLE
from slicpy.arrays.linalg import cholesky, identity, solve
from slicpy.arrays.movement import broadcast
from slicpy.distributions.plain import Plain
from slicpy.glmm.design import MOST_EFFECTS_A_CLUSTER
from slicpy.glmm.outcome import Outcome, refusal
from slicpy.passes.sites import Site

_MOST_FACTORS = 6
_COVARIANCE_FACTORS = {
    "multi_normal_cholesky": lambda factor: factor,
    "multi_normal": cholesky,
    "multi_normal_prec": lambda precision: cholesky(
        solve(precision, identity(precision.shape[-1]))
    ),
}


@dataclass(frozen=True)
class Effect:
    """A Gaussian parameter with an axis of clusters.

    Attributes:
        standard: A standard normal variable of the same shape.
        first: The place in a cluster's v at which that variable's elements start.
    """

    site: Site
    axis: int
    standard: Array
    first: int

    @property
    def clusters(self) -> int:
        return int(self.site.shape[self.axis])

    @property
    def width(self) -> int:
        return self.standard.size // self.clusters

    def cluster_of(self, index: np.ndarray) -> np.ndarray:
        return _coordinate(index, self.site, self.axis)

    def place_of(self, index: np.ndarray) -> np.ndarray:
        """Where these elements lie in their clusters' v."""
        if self.width == 1:
            return np.array(self.first)
        after = int(np.prod(self.site.shape[self.axis + 1 :]))
        return self.first + index // (after * self.clusters) * after + index % after

    def from_v(self, draws: np.ndarray) -> np.ndarray:
        """Draws of `standard`, from draws of the shape (draws, clusters, effects)."""
        others = [n for axis, n in enumerate(self.site.shape) if axis != self.axis]
        own = draws[..., self.first : self.first + self.width].reshape(*draws.shape[:2], *others)
        return np.moveaxis(own, 1, 1 + self.axis)


@dataclass(frozen=True)
class Standardised:
    """`values` has each effect's variable, and `terms` the predictor, in the standard ones."""

    effects: list[Effect]
    values: dict[Array, Array]
    terms: Polynomial


def expanded(array: Array) -> Polynomial:
    """Products of parameters, and of whatever is not linear in them, such as a Cholesky factor."""
    return expand(array, lambda node: node.op is VARIABLE, lambda node: True, _MOST_FACTORS)


def standardise(outcome: Outcome, parameters: list[Site]) -> Standardised:
    """An effect's mean may hold further effects, so this repeats until it finds no more."""
    sites = {site.value: site for site in parameters}
    effects: list[Effect] = []
    values: dict[Array, Array] = {}
    while True:
        [predictor] = substitute([outcome.predictor], values)
        terms = expanded(predictor)
        found = _next_effects(terms, sites, effects)
        if not found:
            return Standardised(effects, values, terms)
        for site, index in found:
            first = sum(effect.width for effect in effects)
            standard = variable(site.name, site.shape)
            effects.append(Effect(site, _cluster_axis(site, index), standard, first))
            if first + effects[-1].width > MOST_EFFECTS_A_CLUSTER:
                raise refusal(site, f"it gives a cluster over {MOST_EFFECTS_A_CLUSTER} effects.")
        standards = {effect.site.value: effect.standard for effect in effects}
        values = {}
        for leaf in [leaf for leaf in sites if leaf in standards]:
            [values[leaf]] = substitute([_from_standard(sites[leaf], standards[leaf])], values)


def _next_effects(
    terms: Polynomial, sites: dict[Array, Site], effects: list[Effect]
) -> list[tuple[Site, np.ndarray]]:
    """Parameters that rows index and whose spread is learnt, the largest first, with an index.

    One with a known spread is a fixed effect, unless it has the same clusters or is all there is.
    """
    standards = {effect.standard for effect in effects}
    learnt: dict[Site, np.ndarray] = {}
    known: dict[Site, np.ndarray] = {}
    dense: dict[Site, np.ndarray] = {}
    for term in terms:
        own = [(sites[f.leaf], f.index) for f in term.factors if f.leaf in sites]
        if not own or any(factor.leaf in standards for factor in term.factors):
            continue
        site, index = max(own, key=lambda pair: (pair[1].size > 1, *_rank(pair[0])))
        is_learnt = len(term.factors) > 1 or _has_learnt_spread(site)
        if index.size > 1:
            (learnt if is_learnt else known).setdefault(site, index)
        elif is_learnt and site.value.size > MOST_EFFECTS_A_CLUSTER and _is_sparse(term):
            dense.setdefault(site, index)  # as in Z @ u, with a column of Z for each cluster
    if not effects and not learnt:
        learnt = dense or {site: known[site] for site in _largest_first(known)[:1]}
    for site in learnt:
        if not _is_gaussian(site):
            kind = site.law.name if isinstance(site.law, Plain) else "bounded, ordered or mixed"
            raise refusal(site, f"these effects are {kind}, and not Gaussian and independent.")
    chosen = [(site, learnt[site]) for site in _largest_first(learnt)]
    return chosen + [
        (site, index)
        for site, index in known.items()
        if site not in learnt and _is_gaussian(site) and chosen and _alike((site, index), chosen[0])
    ]


def _rank(site: Site) -> tuple[bool, int]:
    return _is_gaussian(site), site.value.size


def _largest_first(sites: Iterable[Site]) -> list[Site]:
    return sorted(sites, key=_rank, reverse=True)


def _is_sparse(term: Monomial) -> bool:
    return int(np.count_nonzero(term.coefficient)) <= term.coefficient.size / 2


def _is_gaussian(site: Site) -> bool:
    law = site.law
    is_plain = isinstance(law, Plain) and site.given is None and site.weights is None
    return is_plain and law.name in ("normal", "std_normal", *_COVARIANCE_FACTORS)


def _has_learnt_spread(site: Site) -> bool:
    operands = [operand.array for operand in site.law.operands()]
    return not all(array.known for array in operands[_is_gaussian(site) :])


def _coordinate(index: np.ndarray, site: Site, axis: int) -> np.ndarray:
    after = int(np.prod(site.shape[axis + 1 :]))
    index = index // after if after > 1 else index
    return index % site.shape[axis] if axis else index


def _cluster_axis(site: Site, index: np.ndarray) -> int:
    """The longest axis of independent elements among those that vary from row to row."""
    axes = range(len(site.batch_shape))
    if not axes:
        raise refusal(site, "its elements are correlated with each other, so they are no clusters.")
    if len(axes) == 1:
        return 0
    return max(
        axes, key=lambda axis: (np.ptp(_coordinate(index, site, axis)) > 0, site.shape[axis])
    )


def _alike(*pairs: tuple[Site, np.ndarray]) -> bool:
    """Whether two parameters have the same clusters."""
    if not all(site.batch_shape for site, _ in pairs):
        return False
    axes = [_cluster_axis(site, index) for site, index in pairs]
    lengths = {site.shape[axis] for (site, _), axis in zip(pairs, axes)}
    one, other = (_coordinate(index, site, axis) for (site, index), axis in zip(pairs, axes))
    return len(lengths) == 1 and np.array_equal(one, other)


def _from_standard(site: Site, standard: Array) -> Array:
    law = site.law
    assert isinstance(law, Plain)
    if law.name == "std_normal":
        return standard
    mean, spread = law.arguments
    if law.name == "normal":
        return broadcast(mean + spread * standard, site.shape)
    factor = _COVARIANCE_FACTORS[law.name](spread * 1.0)
    return broadcast(mean + (standard[..., None, :] * factor).sum(-1), site.shape)
