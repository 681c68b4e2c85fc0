"""A recurrence along the first axis, as one node whatever its length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays.array import LITERAL, Array, Op, evaluate_draws, node, variable
from slicpy.arrays.axes import broadcast_shapes
from slicpy.arrays.elementwise import cast, common_dtype
from slicpy.arrays.gradient import item, pull_back
from slicpy.arrays.movement import broadcast, full
from slicpy.arrays.nodes import substitute, topological
from slicpy.errors import ModelError

Step = Callable[[list[Array], list[Array]], tuple[Sequence[Array], Sequence[Array]]]


@dataclass(frozen=True, eq=False)
class Body:
    """One step, as a graph whose only leaves are these variables and literals.

    A scan's inputs are the first carries, the sequences, and the values of the constants. Its
    results are the last carries, each carry as it entered every step, and the stacked outputs.
    """

    carries: tuple[Array, ...]
    elements: tuple[Array, ...]
    constants: tuple[Array, ...]
    updates: tuple[Array, ...]
    outputs: tuple[Array, ...]

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        first, second = len(self.carries), len(self.carries) + len(self.elements)
        return list(inputs[:first]), list(inputs[first:second]), list(inputs[second:])


def scan(
    step: Step, starts: Sequence[Array], sequences: Sequence[Array], backwards: bool = False
) -> tuple[list[Array], list[Array]]:
    """Run `step(carries, elements) -> (carries, outputs)`; give the last carries and all outputs."""
    if len({sequence.shape[:1] for sequence in sequences}) != 1 or not sequences[0].shape:
        shapes = ", ".join(str(sequence.shape) for sequence in sequences)
        raise ModelError(f"scan needs arrays of one length to run along, not shapes {shapes}.")
    elements = [variable("element", one.shape[1:], one.dtype) for one in sequences]
    for _ in range(len(starts) + 2):  # a start of 0 may have to grow into a float array
        carries = [variable("carry", start.shape, start.dtype) for start in starts]
        updates, outputs = step(carries, elements)
        grown = [_holding_both(start, update) for start, update in zip(starts, updates)]
        if all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in zip(starts, grown)):
            break
        starts = grown
    else:
        raise ModelError("the carry of a scan must keep its shape from step to step.")
    updates = [broadcast(cast(new, old.dtype), old.shape) for new, old in zip(updates, starts)]

    outside = _outside([*updates, *outputs], {*carries, *elements})
    constants = {value: variable("constant", value.shape, value.dtype) for value in outside}
    closed = substitute([*updates, *outputs], constants)
    parts = carries, elements, constants.values(), closed[: len(starts)], closed[len(starts) :]
    results = results_of(_scan(*starts, *sequences, *outside, Body(*map(tuple, parts)), backwards))
    return results[: len(starts)], results[2 * len(starts) :]


def _holding_both(start: Array, update: Array) -> Array:
    shape = broadcast_shapes(start.shape, update.shape)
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
    return loop.inputs[len(loop.attrs[0].carries)].shape[0]


def results_of(loop: Array) -> list[Array]:
    body = loop.attrs[0]
    stacked = [((_steps(loop), *one.shape), one.dtype) for one in (*body.carries, *body.outputs)]
    types = [(carry.shape, carry.dtype) for carry in body.carries] + stacked
    return [item(loop, number, *kind) for number, kind in enumerate(types)]


def _scan_numpy(loop: Array, *values: np.ndarray) -> np.ndarray:
    body, backwards = loop.attrs
    carried, sequences, constants = body.split(values)
    draws, steps = max(map(len, values)), _steps(loop)
    recorded = (*body.carries, *body.outputs)
    records = [np.empty((draws, steps, *one.shape), one.dtype) for one in recorded]
    leaves = (*body.carries, *body.elements, *body.constants)
    for t in reversed(range(steps)) if backwards else range(steps):
        given = dict(zip(leaves, [*carried, *(one[:, t] for one in sequences), *constants]))
        results = evaluate_draws([*body.updates, *body.outputs], given)
        for record, value in zip(records, [*carried, *results[len(carried) :]]):
            record[:, t] = value
        carried = results[: len(carried)]
    return [*carried, *records]  # type: ignore[return-value]


def _scan_vjp(loop: Array, cotangents: dict[int, Array], wanted: list[bool]) -> list[Array | None]:
    """A scan the other way, which recomputes each step from the carry that entered it."""
    body, backwards = loop.attrs
    _, sequences, constants = body.split(loop.inputs)
    count, histories = len(body.carries), results_of(loop)[len(body.carries) :]
    leaves = (*body.carries, *body.elements, *body.constants)
    carried = [k for k in range(count) if body.carries[k].dtype is float]
    along = [k for k in range(count, count + len(sequences)) if wanted[k]]
    summed = [k for k in range(count + len(sequences), len(leaves)) if wanted[k]]
    stacked = {k - count: g for k, g in cotangents.items() if k >= count}
    recorded = (*body.carries, *body.outputs)

    def step(state: list[Array], now: list[Array]) -> tuple[list[Array], list[Array]]:
        split = count + len(sequences)
        roots = [*(body.updates[k] for k in carried), *(recorded[k] for k in stacked)]
        wrt = [leaves[k] for k in carried + summed + along]
        grads = pull_back(roots, [*state[: len(carried)], *now[split:]], wrt)
        grads = substitute(grads, dict(zip(leaves, [*now[:split], *constants])))
        sums = [old + new for old, new in zip(state[len(carried) :], grads[len(carried) :])]
        return [*grads[: len(carried)], *sums], grads[len(state) :]

    starts = [cotangents.get(k, full(leaves[k].shape, 0.0)) for k in carried]
    starts += [full(leaves[k].shape, 0.0) for k in summed]
    inputs = [*histories[:count], *sequences, *stacked.values()]
    last, outputs = scan(step, starts, inputs, not backwards)
    found = dict(zip(carried + summed + along, last + outputs))
    return [found.get(k) for k in range(len(leaves))]


SCAN = Op("scan", _scan, _scan_numpy, _scan_vjp)
