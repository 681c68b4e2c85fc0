"""Checks the indices inside a scan that data decide, since a kernel would only clamp them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slicpy.arrays.array import DATA, LITERAL, Array, evaluate_draws
from slicpy.arrays.indexing import check_positions, in_range
from slicpy.arrays.loop import Body
from slicpy.arrays.nodes import topological


def check_indices(body: Body, inputs: Sequence[Array], backwards: bool) -> None:
    if not body.contains(lambda found: found.op is in_range):
        return
    sequences = body.split(inputs)[1]
    names = {
        element: f"the index '{sequence.attrs[0]}'"
        for element, sequence in zip(body.elements, sequences)
        if sequence.op is DATA and sequence.attrs[0]
    }
    values = [one.value[None] if one.known else None for one in inputs]
    _check(body, values, backwards, (sequences[0].shape[0],), names)


def _check(
    body: Body,
    values: Sequence[np.ndarray | None],
    backwards: bool,
    steps: tuple[int, ...],
    names: dict[Array, str],
) -> None:
    """`steps` has the length of each enclosing scan, and of this one. Steps stand in for draws."""
    if not all(steps):
        return
    given = _at_every_step(body, values, backwards, steps)
    decided = _decided(body, set(given))
    for found in topological(body.roots):
        if found.op is in_range and found in decided:
            index, length = evaluate_draws(found.inputs, given)
            rows = index.reshape(*steps, *index.shape[1:]) if len(index) > 1 else index[0]
            name = names.get(found.inputs[0], "an index in a step of scan")
            check_positions(rows, int(length[0]), name)
        elif found.dtype is tuple:
            inner, direction = found.attrs
            inputs = [evaluate_draws([x], given)[0] if x in decided else None for x in found.inputs]
            length = inner.split(found.inputs)[1][0].shape[0]
            _check(inner, inputs, direction, (*steps, length), {})


def _decided(body: Body, leaves: set[Array]) -> set[Array]:
    """The nodes of a step that depend on these leaves alone."""
    decided = set(leaves)
    for found in topological(body.roots):
        if found.op is LITERAL or (found.inputs and all(one in decided for one in found.inputs)):
            decided.add(found)
    return decided


def _at_every_step(
    body: Body, values: Sequence[np.ndarray | None], backwards: bool, steps: tuple[int, ...]
) -> dict[Array, np.ndarray]:
    """The values of the leaves that data decide, among them carries such as a counter."""
    known = {leaf: value for leaf, value in zip(body.leaves, values) if value is not None}
    updates = dict(zip(body.carries, body.updates))
    while True:
        decided = _decided(body, set(known))
        lost = [carry for carry in updates if carry in known and updates[carry] not in decided]
        if not lost:
            break
        for carry in lost:
            del known[carry]

    carries, elements, constants = (
        tuple(leaf for leaf in part if leaf in known) for part in body.split(body.leaves)
    )
    if carries:
        kept = tuple(updates[carry] for carry in carries)
        counting = Body(carries, elements, constants, kept, ())
        results = counting.run([known[leaf] for leaf in counting.leaves], steps[-1], backwards)
        known.update(zip(carries, results[len(carries) :]))

    outer = int(np.prod(steps[:-1]))
    for leaf in (*carries, *elements):
        filled = np.broadcast_to(known[leaf], (outer, steps[-1], *leaf.shape))
        known[leaf] = filled.reshape(outer * steps[-1], *leaf.shape)
    for leaf in constants:
        if len(known[leaf]) > 1:
            known[leaf] = np.repeat(known[leaf], steps[-1], axis=0)
    return known
