"""Where a parameter bounds observed values, they bound it too: a wall becomes a constraint."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from slicpy.arrays import Array, data, evaluate, topological, variables_in
from slicpy.arrays.array import VARIABLE
from slicpy.arrays.movement import BROADCAST, RESHAPE, TAKE, WINDOW, broadcast
from slicpy.distributions.supports import Interval
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site


def narrowed(resolved: Resolved) -> dict[str, Site]:
    """Such parameters with smaller supports, for their maps. Their densities stay as written."""
    sites = {s.value: s for s in resolved.parameters if isinstance(s.law.support, Interval)}
    changed = {}
    for observed in resolved.sites.values():
        support = observed.law.support
        if observed.given is None or not observed.value.size or support.rank:
            continue
        for bound, is_upper in ((support.lower, False), (support.upper, True)):
            leaf = None if bound is None else _moved_variable(bound)
            if bound is not None and leaf in sites and sites[leaf].given is None:
                limit = _limit(leaf, bound, observed, is_upper)
                if _leaves_no_room(sites[leaf], limit, is_upper):
                    continue  # The wall's own error names the data.
                law = copy.copy(sites[leaf].law)
                law.support = law.support.within(*((limit, None) if is_upper else (None, limit)))  # type: ignore[attr-defined]
                changed[sites[leaf].name] = sites[leaf] = replace(sites[leaf], law=law)
    return changed


def _moved_variable(bound: Array) -> Array | None:
    """The one variable of which a bound only picks elements."""
    nodes = [node for node in topological([bound], lambda n: n.known) if not node.known]
    leaves = variables_in([bound])
    is_moved = all(node.op in (VARIABLE, BROADCAST, RESHAPE, TAKE, WINDOW) for node in nodes)
    return leaves[0] if is_moved and len(leaves) == 1 else None


def _leaves_no_room(site: Site, limit: Array, is_upper: bool) -> bool:
    far = site.law.support.upper if is_upper else site.law.support.lower
    if far is None or not far.known:
        return False
    return bool(np.any(limit.value >= far.value if is_upper else limit.value <= far.value))


def _limit(leaf: Array, bound: Array, observed: Site, is_upper: bool) -> Array:
    """For each element of `leaf`, the most extreme of the observed values that it bounds."""
    assert observed.given is not None
    values = np.broadcast_to(observed.given.value, observed.shape)
    seen = np.ones(values.shape, bool) if observed.gaps is None else ~observed.gaps
    places = {leaf: np.arange(leaf.size).reshape(leaf.shape)}
    [picked] = evaluate([broadcast(bound, observed.shape)], places)
    limit = np.full(leaf.size, -np.inf if is_upper else np.inf)
    extreme = np.maximum if is_upper else np.minimum
    extreme.at(limit, picked.astype(int)[seen], values[seen])
    return data(limit.reshape(leaf.shape), shape=leaf.shape)
