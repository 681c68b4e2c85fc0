"""Masked values. Their gaps are parameters if anything observed reads them, and else are drawn."""

from __future__ import annotations

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import data
from slicpy.arrays.array import is_literal
from slicpy.errors import ModelError
from slicpy.passes.sites import Site
from slicpy.stan import draws, movement, terms
from slicpy.stan.blocks import Blocks, Gaps, Sampled
from slicpy.stan.code import number
from slicpy.stan.elementwise import elementwise
from slicpy.stan.generated import as_numbers
from slicpy.stan.inputs import bounds_text
from slicpy.stan.parameters import constrained
from slicpy.stan.symbols import identifier
from slicpy.stan.values import Value, as_integer, literal, shifted


def introduce(b: Blocks, site: Site, is_early: bool = False) -> None:
    """Give the name a value. If it `is_early`, its distribution's arguments have none yet."""
    name, inputs = site.name, b.inputs
    assert site.given is not None and site.missing is not None
    given = inputs.column(site.given, f"{name}_observed", note="anything valid where missing")
    elements = events = inputs.column(data(site.missing), f"{name}_is_missing", given.shape)
    if site.law.event_shape:
        whole = data(site.missing.reshape(*site.batch_shape, -1).all(axis=-1))
        events = inputs.column(whole, f"{name}_is_all_missing", given.shape[: whole.ndim])
    dtype = float if site.is_parameter else draws.stored_dtype(site.law)
    filled = b.w.variable(name, given.shape, dtype, name)
    b.gaps[name] = Gaps(given, elements, events, filled)
    b.named[name] = as_numbers(site, filled)
    if site.is_parameter:
        _as_parameters(b, site, is_early)


def scored(b: Blocks, site: Site) -> Value:
    """At its own statement: the value at which the density is taken."""
    name, w = site.name, b.w
    if name not in b.gaps:
        introduce(b, site)
    if site.is_parameter:
        return b.named[name]
    gaps = b.gaps[name]
    with b.scope() as scope:
        written = b.written(site, stores=True).observing(gaps.given)
        is_category = site.law.categories is not None
        given = shifted(as_integer(gaps.given), 1) if is_category else gaps.given
        w.emit(w.assignment(gaps.filled, given))
        draws.draw(written, gaps.filled, identifier(name), site.law, gaps.events)
    b.report(b.imputations, [gaps.filled], scope)
    return gaps.given


def _as_parameters(b: Blocks, site: Site, is_early: bool) -> None:
    """One vector holds the masked elements, in the order of NumPy's `ravel`."""
    name, w, missing, gaps = site.name, b.w, site.missing, b.gaps[site.name]
    assert missing is not None
    bounds = [site.law.support.lower, site.law.support.upper]
    is_plain = all(bound is None or is_literal(bound) for bound in bounds)
    if is_early and not is_plain:
        raise ModelError(
            "it has masked elements and is read before its ~, so Stan needs its bounds to be "
            "numbers. Fill the elements, or write the bounds as numbers."
        )
    count = w.sizes.new(int(missing.sum()), f"N_{name}_missing")
    free = w.variable(f"{name}_missing", (count,), float)
    limits = [number(float(one.value)) if is_plain and one is not None else None for one in bounds]
    b.parameters.append(f"{free.declaration(bounds_text(*limits))};")
    b.sampled[name] = Sampled(free.name, not is_plain)

    ranks, shape = np.maximum(missing.cumsum() - 1, 0).reshape(missing.shape), gaps.filled.shape
    places = b.inputs.index(ranks, f"{name}_missing", shape, count, note="counts the gaps")
    spread = movement.gather(w, free.value(False, name), 0, [places])
    with b.scope() as scope:
        value = spread if is_plain else constrained(b, site, spread, shape)[0]
        whole = elementwise(w, ops.where, gaps.elements, value, gaps.given)
        w.emit(w.assignment(gaps.filled, whole))
    b.report(b.transformed, [gaps.filled], scope)
    if not is_plain:
        with b.in_model():
            volume = constrained(b, site, spread, shape)[1]
            terms.add_sum(w, elementwise(w, ops.where, gaps.elements, volume, literal(0.0)))
