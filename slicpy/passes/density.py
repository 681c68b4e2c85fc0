"""The joint log density, and its form on one unconstrained vector."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slicpy.arrays import Array, cast, data, evaluate, substitute, total, variable
from slicpy.arrays.arithmetic import where
from slicpy.arrays.movement import broadcast, reshape, take, window
from slicpy.errors import ModelError, blame, suggestion
from slicpy.model.columns import read
from slicpy.passes.lowering import enforce
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site, in_label_order


def terms(resolved: Resolved) -> dict[str, Array]:
    """The pointwise terms of the log density by statement, in the parameters' own variables."""
    found = {}
    for name, site in resolved.sites.items():
        if site.has_term:
            with blame(name, site.statement.position):
                found[name] = site.log_density()
    return found | resolved.factors


def barriers(resolved: Resolved) -> list[Array]:
    """Terms that are 0, or minus infinity where a condition that involves parameters fails."""
    conditions = []
    for site in resolved.sites.values():
        if site.has_term:
            conditions += site.law.requirements()
        if site.given is not None:
            conditions += site.value_requirements()
    unknown = dict.fromkeys(c.holds for c in conditions if not c.holds.known)
    return [where(holds, 0.0, -np.inf) for holds in unknown]


@dataclass(frozen=True, eq=False)
class Parameterisation:
    """A map from one vector of real numbers to the parameters.

    Attributes:
        position: The vector, a variable.
        places: Each parameter's positions in it.
        values: For each parameter's variable, its value in terms of `position`.
        log_jacobian: Terms whose sum is the log Jacobian of that map.
    """

    position: Array
    sites: list[Site]
    places: dict[str, range]
    values: dict[Array, Array]
    log_jacobian: list[Array]

    @property
    def dim(self) -> int:
        return self.position.size

    def pulled_back(self, terms: list[Array]) -> Array:
        """The log density of `position`, given terms in the parameters."""
        return total(substitute(terms, self.values) + self.log_jacobian)

    def unconstrain(self, given: Mapping[str, object], rest: np.ndarray) -> np.ndarray:
        """The position with these parameter values, and the others' coordinates from `rest`."""
        position = np.array(rest, float)
        checked = parameter_values(self.sites, given)
        for site in self.sites:
            if site.name not in checked:
                continue
            value, support = checked[site.name], site.law.support
            with blame(site.name, None):
                conditions = support.requirements(value)
                arrays = [support.unconstrain(value), *(c.holds for c in conditions)]
                free, *holds = evaluate(substitute(arrays, self.values), {self.position: position})
                enforce([c._replace(holds=data(h)) for c, h in zip(conditions, holds)])
                free = free if site.missing is None else free[site.missing]
                if not np.isfinite(free).all():
                    raise ModelError("the value lies on the edge of its support. Move it inside.")
            position[self.places[site.name]] = free.ravel()
        return position


def parameter_values(sites: list[Site], given: Mapping[str, object]) -> dict[str, Array]:
    """The user's values for some parameters, checked for name and shape."""
    by_name, found = {site.name: site for site in sites}, {}
    for name, raw in given.items():
        if name not in by_name:
            raise ModelError(f"'{name}' is not a parameter. {suggestion(name, by_name)}")
        site = by_name[name]
        with blame(name, None):
            column = in_label_order(read(raw, name), site.shape)
            if column.values.shape not in (site.shape, ()) or column.categories is not None:
                raise ModelError(f"give numbers of shape {site.shape}, not {column.values.shape}.")
        value = broadcast(cast(data(column.values), float), site.shape)
        if site.missing is not None:
            value = where(data(site.missing), value, site.given)
        found[name] = value
    return found


def free_size(site: Site) -> int:
    if site.missing is not None:
        return int(site.missing.sum())
    return math.prod(site.law.support.free_shape(site.shape))


def constrained(site: Site, coordinates: Array) -> tuple[Array, Array]:
    """A parameter's value from its flat coordinates, and the terms of the log Jacobian."""
    support = site.law.support
    if site.missing is None:
        return support.constrain(reshape(coordinates, support.free_shape(site.shape)), site.shape)
    if site.law.event_shape and support.describe() != "vector, real":
        raise ModelError(f"masked elements of a {site.law.name} cannot be inferred. Fill them.")
    rank = np.maximum(site.missing.cumsum() - 1, 0).reshape(site.shape)
    value, log_jacobian = support.constrain(take(coordinates, data(rank), 0), site.shape)
    gaps = data(site.missing, shape=site.shape)
    return where(gaps, value, site.given), where(gaps, log_jacobian, 0.0)


def as_written(resolved: Resolved, narrowed: Mapping[str, Site] | None = None) -> Parameterisation:
    """Each parameter by the map that its support gives, in the order of the statements."""
    sites = [(narrowed or {}).get(site.name, site) for site in resolved.parameters]
    position = variable("position", (sum(map(free_size, sites)),))
    values: dict[Array, Array] = {}
    places, log_jacobian, start = {}, [], 0
    for site in sites:
        places[site.name] = range(start, start := start + free_size(site))
        with blame(site.name, site.statement.position):
            parts = constrained(site, window(position, 0, places[site.name]))
        value, volume = substitute(parts, values)  # Bounds may depend on earlier parameters.
        values[site.value] = broadcast(value, site.shape)
        log_jacobian.append(volume)
    return Parameterisation(position, sites, places, values, log_jacobian)
