"""Joins the re-centred blocks and the other parameters into the sampler's one vector."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slicpy.arrays import Array, data, gradient, literal, substitute, total, variable, variables_in
from slicpy.arrays.movement import broadcast, concatenate, window
from slicpy.distributions import Plain
from slicpy.passes.density import Parameterisation, constrained
from slicpy.passes.sites import Site
from slicpy.rewrites.centring import Block, FieldBlock, NestedBlock, RidgeBlock, TiedBlock
from slicpy.rewrites.effects import Effect, in_blocks, readers_in, replacements
from slicpy.rewrites.nesting import enclosing

MOST_FIXED = 24  # elements of the fixed effects that blocks are freed of
FEW_GROUPS = 30
FEWEST_OUTER = 8  # groups of an outer level; with fewer, their ridge matters more
FEW_ROWS = 10  # for each effect; with more, the data fix the outcome's scale


def closed(definitions: dict[Array, Array]) -> dict[Array, Array]:
    """Each variable's definition, with the defined variables in it replaced in turn."""
    done: dict[Array, Array] = {}
    stack = list(definitions)[::-1]
    while stack:
        leaf = stack[-1]
        lacking = [
            v for v in variables_in([definitions[leaf]]) if v in definitions and v not in done
        ]
        if lacking:
            stack += lacking
        else:
            done[stack.pop()] = broadcast(substitute([definitions[leaf]], done)[0], leaf.shape)
    return done


def _is_real(site: Site) -> bool:
    support = site.law.support
    return support.lower is None and support.upper is None and support.describe() == "real"


def with_locations_in_predictor(effects: list[Effect], sites: list[Site]) -> list[Effect]:
    """A mean that few groups share is an intercept, and one that is an effect is an outer level.

    Such a location is treated as if the user had added it to the predictor instead.
    """
    means = {site.value for site in sites if _is_real(site) and not site.shape}
    outer = {effect.site.value for effect in effects}

    def is_inner(effect: Effect) -> bool:
        return any(leaf in outer for leaf in variables_in([effect.location]))

    in_nest = {leaf for e in filter(is_inner, effects) for leaf in variables_in([e.location])}
    result: list[Effect] = []
    for effect in sorted(effects, key=lambda effect: sites.index(effect.site)):
        is_few = effect.groups <= FEW_GROUPS or effect.site.value in in_nest
        if effect.is_scalar and (is_inner(effect) or (effect.location in means and is_few)):
            [location] = substitute([effect.location], replacements(result))
            shifted = substitute(
                effect.replaces.values(), {effect.natural: location + effect.natural}
            )
            effect = replace(
                effect, location=literal(0.0), replaces=dict(zip(effect.replaces, shifted))
            )
        result.append(effect)
    return result


def uncertain_noise(outcomes: list[Site], effects: list[Effect]) -> Array:
    """The scale of a sole normal outcome that has few rows an effect; or else 1."""
    if len(outcomes) == 1 and outcomes[0].law.name in ("normal", "lognormal"):
        [outcome] = outcomes
        noise = outcome.law.arguments[1] if isinstance(outcome.law, Plain) else literal(1.0)
        read = set(variables_in([noise]))
        is_free = read and not any(effect.site.value in read for effect in effects)
        count = sum(effect.site.value.size for effect in effects)
        if is_free and noise.size == 1 and outcome.value.size < FEW_ROWS * count:
            return noise.reshape(())
    return literal(1.0)


class Coordinates:
    """Three layouts of one vector: as written, with every effect `standard`, and the sampler's.

    In the last two a block's elements lie together, component by component.

    Attributes:
        noise: The scale in whose square the likelihood's slopes and curvatures are measured.
        tuning: The variables that the sampler's coordinates read besides `position`.
        values: Every site's, `standard` and `natural` variable, in terms of those.
    """

    def __init__(
        self,
        written: Parameterisation,
        effects: list[Effect],
        likelihood: list[Array],
        noise: Array,
    ) -> None:
        self.written, self.replaces, self.noise = written, replacements(effects), noise
        self.effects = effects = [effect.reading(self.replaces) for effect in effects]
        taken = {effect.site for effect in effects}
        self.others = [site for site in written.sites if site not in taken]
        self.fixed = self._fixed_effects(likelihood)
        width = sum(site.value.size for site in self.fixed)
        self.blocks = _blocks(effects, width, likelihood)
        for block in self.blocks:
            block.precision = 1 / noise**2
        self.fixed0 = variable("fixed0", (width,))
        self.tuning = [self.fixed0, *(leaf for block in self.blocks for leaf in block.tuning)]

        sizes: dict[Site | Block, int] = {s: len(written.places[s.name]) for s in self.others}
        sizes |= {block: block.size * block.groups for block in self.blocks}
        ends = np.cumsum([0, *sizes.values()]).tolist()
        self.places = dict(zip(sizes, map(range, ends, ends[1:])))
        self.position = variable("position", (written.dim,))
        self.values, self.log_jacobian = self._from_position()

    def _fixed_effects(self, likelihood: list[Array]) -> list[Site]:
        """Small, unconstrained parameters that the likelihood reads and no other map does."""
        maps = [array for effect in self.effects for array in (effect.location, effect.factor)]
        maps.append(self.noise)
        supports = [site.law.support for site in self.others]
        maps += [bound for s in supports for bound in (s.lower, s.upper) if bound is not None]
        read = set(variables_in(likelihood)) - set(variables_in(substitute(maps, self.replaces)))
        found: list[Site] = []
        for site in sorted(self.others, key=lambda site: site.value.size):
            room = MOST_FIXED - sum(other.value.size for other in found)
            if site.value in read and _is_real(site) and site.given is None:
                found += [site] if 0 < site.value.size <= room else []
        return found

    def part(self, vector: Array, owner: Site | Block) -> Array:
        return window(vector, 0, self.places[owner])

    def _joined_fixed(self, vector: Array) -> Array | None:
        return concatenate([self.part(vector, s) for s in self.fixed], 0) if self.fixed else None

    def _split_fixed(self, joined: Array | None) -> dict[Site | Block, Array]:
        ends = np.cumsum([0, *(site.value.size for site in self.fixed)]).tolist()
        places = zip(self.fixed, map(range, ends, ends[1:]))
        return {} if joined is None else {site: window(joined, 0, p) for site, p in places}

    def _shift(self) -> Array:
        shifts = [shift for block in self.blocks if (shift := block.shift()) is not None]
        return sum(shifts, literal(0.0))

    def _defined(
        self, parts: dict[Site | Block, Array], nudges: Array | None = None
    ) -> tuple[dict[Array, Array], list[Array]]:
        """Every variable, from the parts of a vector in the standard layout; and log Jacobians."""
        definitions, log_jacobian = {}, []
        for site in self.others:
            mapped = constrained(site, parts[site])
            definitions[site.value], volume = substitute(mapped, self.replaces)
            log_jacobian.append(volume)
        for block in self.blocks:
            z = iter(block.split(parts[block]))
            extra = None if nudges is None else iter(block.split(self.part(nudges, block)))
            for effect in block.effects:
                span = range(effect.components)
                definitions[effect.standard] = effect.joined([next(z) for _ in span])
                nudge = 0.0 if extra is None else effect.joined([next(extra) for _ in span])
                definitions[effect.natural] = effect.value + nudge
                if effect.is_written_centred:
                    definitions[effect.site.value] = effect.replaces[effect.site.value]
        return closed(definitions), log_jacobian

    def _parts(self, vector: Array) -> dict[Site | Block, Array]:
        return {owner: self.part(vector, owner) for owner in self.places}

    def _from_position(self) -> tuple[dict[Array, Array], list[Array]]:
        parts, sampled = self._parts(self.position), self._joined_fixed(self.position)
        offsets, volumes = None if sampled is None else sampled - self.fixed0, []
        for block in self.blocks:
            z, volume = block.standard(block.split(parts[block]), offsets)
            parts[block] = concatenate(z, 0)
            volumes += volume
        parts |= self._split_fixed(None if sampled is None else sampled - self._shift())
        values, log_jacobian = self._defined(parts)
        self._standard_parts = parts
        return values, substitute(log_jacobian + volumes, values)

    def standard(self) -> Array:
        """The standard layout, in terms of `position` and the tuning."""
        joined = concatenate(list(self._standard_parts.values()), 0)
        return substitute([joined], self.values)[0]

    def standard_of_written(self) -> Array:
        """The standard layout, in terms of `written.position`."""
        written = self.written
        parts = [window(written.position, 0, written.places[site.name]) for site in self.others]
        parts += [one for block in self.blocks for one in block.columns("from_written")]
        return substitute([concatenate(parts, 0)], written.values)[0]

    def position_of(self, standard: Array) -> Array:
        """The sampler's layout, in terms of a variable in the standard one and the tuning."""
        parts, fixed = self._parts(standard), self._joined_fixed(standard)
        values, _ = self._defined(parts)
        sampled = None if fixed is None else fixed + self._shift()
        offsets = None if sampled is None else sampled - self.fixed0
        for block in self.blocks:
            parts[block] = concatenate(block.whitened(block.split(parts[block]), offsets), 0)
        joined = concatenate(list((parts | self._split_fixed(sampled)).values()), 0)
        return substitute([joined], values)[0]

    def probe(self, standard: Array, nudges: Array, terms: list[Array]) -> list[Array]:
        """With `nudges` added to natural and fixed effects: their values, and the terms' slopes."""
        parts = self._parts(standard)
        parts |= {site: parts[site] + self.part(nudges, site) for site in self.fixed}
        values, _ = self._defined(parts, nudges)
        parts |= {block: concatenate(block.columns("natural"), 0) for block in self.blocks}
        [points] = substitute([concatenate(list(parts.values()), 0)], values)
        [slopes] = gradient(total(substitute(terms, values)), [nudges])
        return [points, slopes * substitute([self.noise**2], values)[0]]


def _blocks(effects: list[Effect], fixed: int, likelihood: list[Array]) -> list[Block]:
    """The largest block follows the fixed effects; they follow the other scalar blocks."""
    sets = sorted(in_blocks(effects), key=lambda own: -sum(e.site.value.size for e in own))
    blocks: list[Block] = list(_nest(sets, effects, fixed, likelihood))
    placed = {block.effects[0] for block in blocks}
    for own in [own for own in sets if own[0] not in placed]:
        is_scalar = len(own) == 1 and own[0].is_scalar
        if own[0].is_field or own[0].is_tied:
            kind = FieldBlock if own[0].is_field else TiedBlock
            blocks.append(kind(own, 0 if blocks else fixed))
        elif not blocks and not (is_scalar and own[0].groups <= FEW_GROUPS):
            blocks.append(Block(own, fixed))
        else:
            blocks.append(RidgeBlock(own, fixed) if is_scalar and fixed else Block(own, 0))
    return blocks


def _nest(
    sets: list[list[Effect]], effects: list[Effect], fixed: int, likelihood: list[Array]
) -> list[NestedBlock]:
    """The largest block and those that it is nested in, from the inside out; or none."""
    if len(sets) < 2 or len(sets[0]) > 1:
        return []
    levels, readers = [NestedBlock(sets[0][0], fixed)], readers_in(likelihood)
    candidates = [own[0] for own in sets[1:] if len(own) == 1 and own[0].groups >= FEWEST_OUTER]
    while found := enclosing(levels[-1].effects[0], candidates, effects, readers):
        levels.append(NestedBlock(found[0], 0, levels[-1]))
        levels[-2].outer = levels[-1], data(found[1])
        candidates.remove(found[0])
    return levels if len(levels) > 1 else []
