"""A recurrence along the first axis, as one node whatever its length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from slicpy.arrays.array import LITERAL, Array, Op, node, variable
from slicpy.arrays.axes import broadcast_shapes, same_shape
from slicpy.arrays.elementwise import cast, common_dtype
from slicpy.arrays.gradient import item, pull_back
from slicpy.arrays.indexing import in_range, positions
from slicpy.arrays.loop import Body
from slicpy.arrays.movement import TAKE, broadcast, full, reshape, take
from slicpy.arrays.nodes import substitute, topological
from slicpy.arrays.scan_indices import check_indices
from slicpy.errors import ModelError

Step = Callable[[list[Array], list[Array]], tuple[Sequence[Array], Sequence[Array]]]


def scan(
    step: Step, starts: Sequence[Array], sequences: Sequence[Array], backwards: bool = False
) -> tuple[list[Array], list[Array]]:
    """Run `step(carries, elements) -> (carries, outputs)`; give the last carries and outputs."""
    length = scan_length(sequences)
    elements = [variable("element", one.shape[1:], one.dtype) for one in sequences]
    for _ in range(len(starts) + 2):  # a start of 0 may have to grow into a float array
        carries = [variable("carry", start.shape, start.dtype) for start in starts]
        updates, outputs = step(carries, elements)
        if len(updates) != len(starts):
            raise ModelError(f"a scan that carries {len(starts)} values got {len(updates)} back.")
        grown = [_holding_both(start, update) for start, update in zip(starts, updates)]
        if all(same_shape(a.shape, b.shape) and a.dtype is b.dtype for a, b in zip(starts, grown)):
            break
        starts = grown
    else:
        raise ModelError("the carry of a scan must keep its shape from step to step.")
    updates = [broadcast(cast(new, old.dtype), old.shape) for new, old in zip(updates, starts)]

    along = dict(zip(elements, sequences))
    roots = _gathered_beforehand([*updates, *outputs], carries, along)
    read = {elements[0], *topological(roots, lambda n: n.known)}  # one must give the length
    along = {element: sequence for element, sequence in along.items() if element in read}
    outside = _outside(roots, {*carries, *along})
    constants = {value: variable("constant", value.shape, value.dtype) for value in outside}
    closed = substitute(roots, constants)
    parts = carries, along, constants.values(), closed[: len(starts)], closed[len(starts) :]
    body, inputs = Body(*map(tuple, parts)), [*starts, *along.values(), *outside]
    check_indices(body, inputs, backwards)
    results = results_of(_scan(*inputs, body, backwards))
    stacked = [reshape(one, (length, *one.shape[1:])) for one in results[2 * len(starts) :]]
    return results[: len(starts)], stacked


def scan_length(sequences: Sequence[Array]) -> int:
    if len({sequence.shape[:1] for sequence in sequences}) != 1 or not sequences[0].shape:
        shapes = ", ".join(str(sequence.shape) for sequence in sequences) or "none"
        raise ModelError(f"scan needs arrays of one length to run along, not shapes {shapes}.")
    return broadcast_shapes(*[sequence.shape[:1] for sequence in sequences])[0]


def _gathered_beforehand(
    roots: list[Array], carries: list[Array], along: dict[Array, Array]
) -> list[Array]:
    """Make `a[element]` one more sequence, or each reverse step would cost the length of `a`."""
    inside = {*carries, *along}
    gathered: dict[Array, Array] = {}
    for found in topological(roots, lambda n: n.known):
        if not any(child in inside for child in found.inputs):
            continue
        inside.add(found)
        if found.op is TAKE and found.attrs[0] == 0 and found.inputs[1].op is in_range:
            source, index = found.inputs[0], found.inputs[1].inputs[0]
            index = gathered.get(index, index)
            if source not in inside and index in along and along[index].known:
                gathered[found] = variable("element", found.shape, found.dtype)
                along[gathered[found]] = take(source, positions(along[index], source.shape[0]), 0)
    return substitute(roots, gathered) if gathered else roots


def _holding_both(start: Array, update: Array) -> Array:
    try:
        shape = broadcast_shapes(start.shape, update.shape)
    except ModelError:
        raise ModelError(
            f"the carry of a scan starts with shape {start.shape}, but a step gives {update.shape}."
        ) from None
    return broadcast(cast(start, common_dtype([start, update])), shape)


def _outside(roots: list[Array], inside: set[Array]) -> list[Array]:
    """The largest parts of a step that are the same at every step."""
    used = list(roots)
    for found in topological(roots, lambda n: n.known):
        if any(child in inside for child in found.inputs):
            inside.add(found)
            used += found.inputs
    return list(dict.fromkeys(n for n in used if n not in inside and n.op is not LITERAL))


def _scan(*parts: Any) -> Array:
    return node(SCAN, parts[:-2], parts[-2:], (), tuple)


def _steps(loop: Array) -> int:
    return scan_length(loop.attrs[0].split(loop.inputs)[1])


def results_of(loop: Array) -> list[Array]:
    body = loop.attrs[0]
    stacked = [((_steps(loop), *one.shape), one.dtype) for one in (*body.carries, *body.outputs)]
    types = [(carry.shape, carry.dtype) for carry in body.carries] + stacked
    return [item(loop, number, *kind) for number, kind in enumerate(types)]


def _scan_numpy(loop: Array, *values: np.ndarray) -> list[np.ndarray]:
    body, backwards = loop.attrs
    return body.run(values, _steps(loop), backwards)


def _scan_vjp(
    loop: Array, cotangents: dict[int, Array], wanted: list[bool], masked: bool = False
) -> list[Array | None]:
    """A scan the other way, which recomputes each step from the carry that entered it."""
    body, backwards = loop.attrs
    _, sequences, constants = body.split(loop.inputs)
    count, histories = len(body.carries), results_of(loop)[len(body.carries) :]
    leaves = body.leaves
    carried = [k for k in range(count) if body.carries[k].dtype is float]
    along = [k for k in range(count, count + len(sequences)) if wanted[k]]
    summed = [k for k in range(count + len(sequences), len(leaves)) if wanted[k]]
    stacked = {k - count: g for k, g in cotangents.items() if k >= count}
    recorded = (*body.carries, *body.outputs)

    def step(state: list[Array], now: list[Array]) -> tuple[list[Array], list[Array]]:
        split = count + len(sequences)
        roots = [*(body.updates[k] for k in carried), *(recorded[k] for k in stacked)]
        wrt = [leaves[k] for k in carried + summed + along]
        grads = pull_back(roots, [*state[: len(carried)], *now[split:]], wrt, masked)
        grads = substitute(grads, dict(zip(leaves, [*now[:split], *constants])))
        sums = [old + new for old, new in zip(state[len(carried) :], grads[len(carried) :])]
        return [*grads[: len(carried)], *sums], grads[len(state) :]

    starts = [cotangents.get(k, full(leaves[k].shape, 0.0)) for k in carried]
    starts += [full(leaves[k].shape, 0.0) for k in summed]
    inputs = [*histories[:count], *sequences, *stacked.values()]
    last, outputs = scan(step, starts, inputs, not backwards)
    found = dict(zip(carried + summed + along, last + outputs))
    return [found.get(k) for k in range(len(leaves))]


SCAN = Op("scan", _scan, _scan_numpy, _scan_vjp, partial(_scan_vjp, masked=True))
