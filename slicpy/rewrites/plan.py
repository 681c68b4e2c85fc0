"""Runs the rewrites on a model's log density, and says which applied."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from slicpy.arrays import Array, substitute, topological, total
from slicpy.passes.density import Parameterisation, as_written, barriers, terms
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site
from slicpy.rewrites.bounds import narrowed
from slicpy.rewrites.coordinates import Coordinates, uncertain_noise, with_locations_in_predictor
from slicpy.rewrites.effects import Effect, find_effects, replacements
from slicpy.rewrites.likelihood import shorter

SHORTENINGS = frozenset({"collapse", "qr"})  # the rewrites that keep the parameters as written
SMALL_DENSITY = 400  # elements computed for one value


class Applied(NamedTuple):
    rewrite: str
    name: str
    note: str

    def __str__(self) -> str:
        return f"{self.rewrite}: {self.name}: {self.note}"


@dataclass(frozen=True, eq=False)
class Plan:
    """What the sampler runs.

    Attributes:
        coordinates: None if the sampler's are the parameters as written.
        terms: All but the priors of re-centred effects, in the variables of `coordinates`.
        log_density: In terms of the sampler's position and the tuning.
    """

    written: Parameterisation
    coordinates: Coordinates | None
    terms: list[Array]
    log_density: Array
    applied: list[Applied]


def plan(resolved: Resolved, rewrites: frozenset[str]) -> Plan:
    bounded = narrowed(resolved) if "bound" in rewrites else {}
    written, named, walls = as_written(resolved, bounded), terms(resolved), barriers(resolved)
    effects = _effects(resolved, named, walls, bounded) if "centre" in rewrites else []
    replaces = replacements(effects)
    named = {k: v for k, v in named.items() if k not in {effect.site.name for effect in effects}}
    rest = []
    applied = [Applied("bound", name, "kept beyond the data that it bounds") for name in bounded]
    for name, term in zip(
        [*named, *[""] * len(walls)], substitute([*named.values(), *walls], replaces)
    ):
        found = None
        if rewrites & SHORTENINGS:
            found = shorter(term, "collapse" in rewrites, "qr" in rewrites)
        rest += found.terms if found else [term]
        applied += (
            [Applied(k, name, note) for k, note in found.notes.items()] if found and name else []
        )
    if not effects:
        return Plan(written, None, rest, written.pulled_back(rest), applied)

    given = [
        t for k, t in named.items() if k in resolved.factors or k in resolved.classes.conditioned
    ]
    noise = uncertain_noise(resolved.observed, effects)
    coordinates = Coordinates(written, effects, substitute(given, replaces), noise)
    priors = substitute([effect.prior for effect in effects], replaces)
    log_density = total(substitute(rest + priors, coordinates.values) + coordinates.log_jacobian)
    for block in coordinates.blocks:
        note = "centred as far as each group's data warrant"
        if block.coupling:
            note += f", and freed of {', '.join(site.name for site in coordinates.fixed)}"
        applied += [Applied("centre", effect.site.name, note) for effect in block.effects]
    return Plan(written, coordinates, rest, log_density, applied)


def _effects(
    resolved: Resolved, named: dict[str, Array], walls: list[Array], bounded: dict[str, Site]
) -> list[Effect]:
    effects = [e for e in find_effects(resolved, named, walls) if e.site.name not in bounded]
    if effects and not any(effect.is_written_centred for effect in effects):
        nodes = topological(named.values(), lambda node: node.known)
        if sum(node.size for node in nodes if not node.known) < SMALL_DENSITY:
            return []  # It has no funnel, and tuning would take longer than sampling does.
    return with_locations_in_predictor(effects, resolved.parameters)
