"""Generated quantities: variables that are drawn, pointwise likelihoods, and predictions."""

from __future__ import annotations

import numpy as np

from slicpy.arrays import data
from slicpy.passes.activity import LIKELIHOOD, PREDICTION
from slicpy.passes.sites import Site
from slicpy.stan import draws, movement, terms
from slicpy.stan.blocks import Blocks
from slicpy.stan.laws import Written
from slicpy.stan.sizes import product
from slicpy.stan.symbols import comment, identifier
from slicpy.stan.values import Value, Variable, as_integer, from_zero


def as_numbers(site: Site, variable: Variable) -> Value:
    """What a variable stands for: counts may be stored as reals, and categories count from 1."""
    value = variable.value(False, site.name)
    value = as_integer(value) if site.law.dtype is int else value
    return value if site.law.categories is None else from_zero(value)


def generate(b: Blocks, site: Site) -> Value:
    with b.scope() as scope:
        written = b.written(site, stores=True)
        target = b.w.variable(site.name, written.shape(), draws.stored_dtype(site.law), site.name)
        draws.draw(written, target, identifier(site.name), site.law)
    b.report(b.generated, [target], scope)
    return as_numbers(site, target)


def replicate(b: Blocks, name: str, sites: list[Site]) -> None:
    """The likelihood and the prediction of an observed variable, or of its slices joined."""
    w = b.w
    with b.scope() as scope:
        laws = [b.written(site, stores=True) for site in sites]
        likelihoods = []
        for site, written in zip(sites, laws):
            likelihoods.append(terms.pointwise(written, b.scored[site.name], _gaps(b, site)))
        variables = [_joined(b, name + LIKELIHOOD, sites, likelihoods)]
        try:
            with w.within([]) as body:
                variables.append(_predict(b, name + PREDICTION, sites, laws))
            scope += body
        except draws.Undrawable:
            b.generated.append(comment(f"{name}{PREDICTION} is left out: Stan cannot draw it."))
    b.report(b.generated, variables, scope)


def _gaps(b: Blocks, site: Site) -> Value | None:
    """The events that were not observed, and so have no likelihood."""
    if site.inferred is None:
        return b.gaps[site.name].events if site.name in b.gaps else None
    events = data(site.inferred.reshape(*site.batch_shape, -1).all(axis=-1))
    hint, shape = f"{site.statement.variable}_slice_is_missing", b.scored[site.name].shape
    return b.inputs.column(events, hint, shape[: events.ndim])


def _predict(b: Blocks, name: str, sites: list[Site], laws: list[Written]) -> Variable:
    w, targets, is_whole = b.w, [], len(sites) == 1
    for site, written in zip(sites, laws):
        x, dtype = b.scored[site.name], draws.stored_dtype(site.law)
        target = w.variable(name, x.shape, dtype, name if is_whole else None)
        if not is_whole:
            w.emit([f"{target.declaration()};"], [target.name])
        draws.draw(written.observing(x), target, identifier(name), site.law)
        targets.append(target)
    if is_whole:
        return targets[0]
    return _joined(b, name, sites, [target.value(False, name) for target in targets])


def _joined(b: Blocks, name: str, sites: list[Site], parts: list[Value]) -> Variable:
    w, value = b.w, parts[0]
    if len(parts) > 1:
        flat = [movement.reshape(w, part, (product(part.shape),)) for part in parts]
        value = movement.concatenate(w, flat, 0)
        order = b.resolved.order(sites, [part.ndim for part in parts])
        if (np.diff(order) < 0).any():
            note = "the slices' elements, in the order of the data"
            index = b.inputs.index(order, name, value.shape, value.shape[0], note=note)
            value = movement.gather(w, value, 0, [index])
    target = w.variable(name, value.shape, value.dtype, name)
    w.emit(w.assignment(target, value))
    return target
