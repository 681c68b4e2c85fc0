"""Finds the parameters of the form `location + factor @ standard`, however they were written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slicpy.arrays import (
    Array,
    linalg,
    literal,
    movement,
    reductions,
    substitute,
    topological,
    variable,
    variables_in,
)
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.arrays.axes import levels_of
from slicpy.arrays.composites import as_float, solve_triangular
from slicpy.arrays.elementwise import Elementwise
from slicpy.distributions import FAMILIES, Plain
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site

MOST_COMPONENTS = 5
MOST_EFFECTS = 24
LONGEST_FIELD = 500
LONGEST_TIED = 300
_LOCAL = (movement.TAKE, movement.WINDOW, movement.RESHAPE, movement.BROADCAST, movement.TRANSPOSE)
_JOINS = (movement.CONCATENATE, movement.PAD, reductions.SUM, reductions.MAX)
Readers = dict[Array, list[Array]]


@dataclass(frozen=True, eq=False)
class Effect:
    """A parameter whose prior is `standard`'s, and which the rest of the model sees as `natural`.

    Attributes:
        standard: A variable, whose log density is `prior`. If the user wrote the non-centred
            form, it is the site's own.
        natural: A variable that stands for `location + factor @ standard`.
        factor: Scales; or, if `is_matrix`, a matrix that acts on the last axis.
        replaces: Nodes of the model, and their equals in terms of `natural`.
        from_written: `standard` in terms of the sites' variables.
        is_tied: Whether it is a vector with one scale, many of whose elements each row reads.
    """

    site: Site
    standard: Array
    natural: Array
    prior: Array
    location: Array
    factor: Array
    is_matrix: bool
    replaces: dict[Array, Array]
    from_written: Array
    is_tied: bool = False

    @property
    def is_written_centred(self) -> bool:
        return self.standard is not self.site.value

    @property
    def is_field(self) -> bool:
        """Whether it is one long correlated vector, such as a Gaussian process."""
        return self.is_matrix and len(self.site.shape) == 1

    @property
    def is_scalar(self) -> bool:
        """Whether each group has one effect, which can be treated apart from the others'."""
        return self.components == 1 and not (self.is_field or self.is_tied)

    @property
    def components(self) -> int:
        """How many effects a group has: the length of a short last axis."""
        shape = self.site.shape
        if self.is_field:
            return 1
        is_short = len(shape) == 2 and shape[1] <= MOST_COMPONENTS and shape[1] < shape[0]
        return shape[-1] if self.is_matrix or is_short else 1

    @property
    def groups(self) -> int:
        return self.site.value.size // self.components

    @property
    def value(self) -> Array:
        """`natural` in terms of `standard`."""
        if self.is_field:
            return self.location + self.factor @ self.standard
        if self.is_matrix:
            return self.joined(self._mixed(self.columns(self.standard))) + self.location
        return movement.broadcast(self.location + self.factor * self.standard, self.site.shape)

    def reading(self, replaces: dict[Array, Array]) -> Effect:
        """With its location and factor in terms of other effects' natural values."""
        location, factor = substitute([self.location, self.factor], replaces)
        return replace(self, location=location, factor=factor)

    def _mixed(self, columns: list[Array]) -> list[Array]:
        return [sum(map(ops.multiply, row, columns), literal(0.0)) for row in self.matrix()]

    def columns(self, array: Array) -> list[Array]:
        """An array that broadcasts to the site, as one scalar or vector a component."""
        count = self.components
        if array.size == 1 < self.groups * count:
            return [array.reshape(())] * count
        if count > 1 and array.shape == (count,):
            return [array[k] for k in range(count)]
        whole = movement.broadcast(array, self.site.shape)
        if count == 1:
            return [movement.reshape(whole, (self.groups,))]
        return [movement.reshape(whole, (self.groups, count))[:, k] for k in range(count)]

    def joined(self, columns: Sequence[Array]) -> Array:
        full = [movement.broadcast(one, (self.groups,)) for one in columns]
        return movement.reshape(full[0] if len(full) == 1 else np.stack(full, 1), self.site.shape)  # type: ignore[arg-type]

    def matrix(self) -> list[list[Array]]:
        """The factor, as rows of scalars or of vectors over the groups."""
        span, zero = range(self.components), literal(0.0)
        if not self.is_matrix:
            scales = self.columns(self.factor)
            return [[scales[i] if i == j else zero for j in span] for i in span]
        is_lower = self.is_written_centred
        return [[zero if is_lower and j > i else self.factor[i, j] for j in span] for i in span]


def readers_in(roots: list[Array]) -> Readers:
    readers: Readers = defaultdict(list)
    for node in topological(roots, lambda node: node.known):
        for child in node.inputs:
            readers[child].append(node)
    return readers


def replacements(effects: list[Effect]) -> dict[Array, Array]:
    return {old: new for effect in effects for old, new in effect.replaces.items()}


def find_effects(resolved: Resolved, terms: dict[str, Array], others: list[Array]) -> list[Effect]:
    """`others` are the density's terms that belong to no statement."""
    readers = readers_in([*terms.values(), *others])
    in_bounds = set(variables_in([b for s in resolved.parameters for b in _support_arrays(s)]))
    candidates = [
        site
        for site in resolved.parameters
        if isinstance(site.law, Plain) and site.value.size
        if site.weights is None and site.given is None and site.value not in in_bounds
    ]
    effects: list[Effect] = []
    for site in sorted(candidates, key=lambda site: -site.value.size):
        if len(effects) < MOST_EFFECTS:
            found = _centred(site) or _non_centred(site, terms[site.name], readers)
            found = found and _by_how_it_is_read(found, readers)
            is_new = found and not any(
                node in e.replaces for e in effects for node in found.replaces
            )
            effects += [found] if found and is_new else []
    return effects


def _support_arrays(site: Site) -> list[Array]:
    return [
        bound for bound in (site.law.support.lower, site.law.support.upper) if bound is not None
    ]


def _is_too_wide(site: Site) -> bool:
    return site.shape[-1] > (LONGEST_FIELD if len(site.shape) == 1 else MOST_COMPONENTS)


def _centred(site: Site) -> Effect | None:
    law: Any = site.law
    z, x = variable(site.name, site.shape), variable(site.name, site.shape)
    value, written = x, site.value
    is_matrix = law.name in ("multi_normal_cholesky", "multi_normal")
    if is_matrix:
        location, factor = map(as_float, law.arguments)
        factor = linalg.cholesky(factor) if law.name == "multi_normal" else factor
        if factor.ndim > 2 or _is_too_wide(site):
            return None
        standard = FAMILIES["std_normal"].law()
        rows = (written - location).reshape(-1, factor.shape[0])
        inverse = movement.reshape(solve_triangular(factor, rows.T).T, site.shape)
    else:
        if law.name == "lognormal":
            law, value, written = (
                FAMILIES["normal"].law(*law.arguments),
                ops.exp(x),
                ops.log(written),
            )
        if (
            law.location_scale() is None
            or law.event_shape
            or _support_arrays(replace(site, law=law))
        ):
            return None
        location, factor = law.location_scale()
        unit = dict(zip(law.family.location_scale, (0.0, 1.0)))
        standard = law.family.law(*(law.named | unit).values())
        inverse = (written - location) / factor
    if factor.known:
        return None
    prior = standard.logpdf(z)
    return Effect(site, z, x, prior, location, factor, is_matrix, {site.value: value}, inverse)


def _non_centred(site: Site, prior: Array, readers: Readers) -> Effect | None:
    """`scale * z`, `scale * z[index]`, `matrix @ z` or `z @ matrix`, as the only use of `z`."""
    z, law = site.value, site.law
    form = law.location_scale()
    is_standard = form is not None and is_literal(form[0], 0) and is_literal(form[1], 1)
    if not (is_standard or law.name == "std_normal"):
        return None
    own = set(topological([prior], lambda node: node.known))
    x = variable(site.name, site.shape)
    replaces: dict[Array, Array] = {}
    factors: dict[Array, bool] = {}
    stack = [(z, x, reader) for reader in readers[z] if reader not in own]
    while stack:
        seen, equal, node = stack.pop()
        other = next((child for child in node.inputs if child is not seen), seen)
        fits = seen is z and node.shape == z.shape
        if node.op in _LOCAL and node.inputs[0] is seen and readers[node]:
            moved = node.with_inputs([equal, *node.inputs[1:]])
            stack += [(node, moved, reader) for reader in readers[node]]
        elif node.op is ops.multiply and (fits or not other.shape):
            factors[other], replaces[node] = False, movement.broadcast(equal, node.shape)
        elif node.op is linalg.MATMUL and fits and node.inputs[0] is z and other.ndim == 2:
            factors[other.T], replaces[node] = True, equal
        elif node.op is linalg.MATMUL and _is_mixed_by(node, seen, z):
            factors[other], replaces[node] = True, equal
        else:
            return None
    if len(factors) != 1 or any(len(readers[r]) > 1 for r in readers[z] if r in own):
        return None
    [(factor, is_matrix)] = factors.items()
    if factor.known or z in set(variables_in([factor])) or (is_matrix and _is_too_wide(site)):
        return None
    return Effect(site, z, x, prior, literal(0.0), factor, is_matrix, replaces, z)


def _is_mixed_by(product: Array, seen: Array, z: Array) -> bool:
    """Whether this is a square matrix times `z`, as a column or transposed."""
    matrix, right = product.inputs
    is_view = (z.ndim == 1 and seen.op is movement.RESHAPE) or seen.op is movement.TRANSPOSE
    is_square = matrix.shape == (z.shape[-1],) * 2
    return right is seen and is_view and seen.inputs[0] is z and seen.ndim == 2 and is_square


def _by_how_it_is_read(effect: Effect, readers: Readers) -> Effect | None:
    """Where each row reads many elements, as of a spline, the data tie those together."""
    if not any(_is_mixed(node, readers) for node in effect.replaces) or effect.is_field:
        return effect
    if len(effect.site.shape) == 1 and not effect.factor.shape:
        return replace(effect, is_tied=True) if effect.groups <= LONGEST_TIED else None
    return effect if effect.is_written_centred else None


def _is_mixed(node: Array, readers: Readers) -> bool:
    """Whether a product, a running sum or a scan joins the elements."""
    stack, seen = [node], set()
    while stack:
        source = stack.pop()
        for reader in readers[source]:
            if isinstance(reader.op, Elementwise) or reader.op in (*_LOCAL, *_JOINS):
                stack += [reader] if reader not in seen and reader.size > 1 else []
                seen.add(reader)
            elif not _acts_on_components(reader, source):
                return True
    return False


def _acts_on_components(reader: Array, source: Array) -> bool:
    is_algebra = reader.op in (linalg.MATMUL, linalg.SOLVE_TRIANGULAR)
    return (
        is_algebra and 1 < reader.inputs[0].shape[-1] <= MOST_COMPONENTS and min(source.shape) > 1
    )


def in_blocks(effects: list[Effect]) -> list[list[Effect]]:
    """Effects of the same groups, such as intercepts and slopes, are re-centred together."""
    feeding = set(variables_in([a for e in effects for a in (e.location, e.factor)]))
    blocks: dict[Any, list[Effect]] = {}
    for effect in effects:
        shape = effect.site.shape
        levels = levels_of(shape[0]) if shape and shape[0] == effect.groups else None
        key: Any = (
            effect
            if levels is None or effect.is_field or effect.is_tied or effect.natural in feeding
            else levels
        )
        if sum(e.components for e in blocks.get(key, [])) + effect.components > MOST_COMPONENTS:
            key = effect
        blocks.setdefault(key, []).append(effect)
    return list(blocks.values())
