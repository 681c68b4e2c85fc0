"""Reverse-mode differentiation, from array graph to array graph, so that it can be repeated."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from slicpy.arrays.arithmetic import absorbing_multiply, add, log, masked_multiply, where
from slicpy.arrays.array import Array, Op, node
from slicpy.arrays.axes import Shape, spliced
from slicpy.arrays.elementwise import Elementwise, as_array, cast
from slicpy.arrays.movement import PAD, concatenate, full, pad, reshape, unbroadcast
from slicpy.arrays.nodes import topological
from slicpy.errors import ModelError


def item(results: Array, number: int, shape: Shape, dtype: type) -> Array:
    """One result of a node that has several, whose own dtype is `tuple`."""
    return node(ITEM, [results], (number, shape, dtype), shape, dtype)


ITEM = Op("item", item, lambda n, results: results[n.attrs[0]])


def gradient(output: Array, wrt: Sequence[Array]) -> list[Array]:
    """The derivatives of the sum of `output` by each of `wrt`, which may be any nodes."""
    return pull_back([output], [full(output.shape, 1.0)], wrt)


def pull_back(
    outputs: Sequence[Array],
    cotangents: Sequence[Array],
    wrt: Sequence[Array],
    behind_selection: bool = False,
) -> list[Array]:
    """The vector-Jacobian product. Nothing is followed beyond `wrt`."""
    sources = set(wrt)
    order = topological(outputs, lambda n: n.known or n in sources)
    live = set(sources)
    for found in order:
        if found.dtype in (float, tuple) and any(child in live for child in found.inputs):
            live.add(found)

    parts: dict[Array, list[Any]] = defaultdict(list)
    for output, seed in zip(outputs, cotangents):
        parts[output].append(seed)
    masked = set(outputs if behind_selection else ())  # their unchosen elements may be NaN
    for found in reversed(order):
        if found not in parts or found not in live or found in sources:
            continue
        found_parts = parts.pop(found)
        cotangent: Any = dict(found_parts) if found.dtype is tuple else _accumulate(found_parts)
        wanted = [child in live for child in found.inputs]
        if found in masked or _selects(found):
            masked.update(found.inputs)
        for child, part in zip(found.inputs, _step(found, cotangent, wanted, found in masked)):
            if part is not None and child in live:
                parts[child].append(part)
    return [
        reshape(_accumulate(parts[leaf]), leaf.shape) if leaf in parts else full(leaf.shape, 0.0)
        for leaf in wrt
    ]


def _step(found: Array, cotangent: Any, wanted: list[bool], masked: bool) -> Sequence[Any]:
    op = found.op
    if op is ITEM:
        return [(found.attrs[0], cotangent)]
    if isinstance(op, Elementwise):
        return [
            unbroadcast(_chain(op, cotangent, rule(found, *found.inputs), masked), arg.shape)
            if is_wanted and rule
            else None
            for rule, arg, is_wanted in zip(op.partials, found.inputs, wanted)
        ]
    if op.vjp is None:
        raise ModelError(f"{op.name} has no derivative.")
    return (op.masked_vjp if masked and op.masked_vjp else op.vjp)(found, cotangent, wanted)


def _selects(found: Array) -> bool:
    if found.dtype is tuple:
        return found.attrs[0].contains(lambda inner: getattr(inner.op, "selects", False))
    return getattr(found.op, "selects", False)


def _chain(op: Elementwise, cotangent: Array, slope: Any, masked: bool) -> Array:
    """One step of the chain rule. If `masked`, a zero cotangent stays zero whatever the slope."""
    partial = as_array(slope)
    if partial.dtype is bool:
        return where(partial, cotangent, 0.0)
    partial = cast(partial, float)
    if op is masked_multiply or op is absorbing_multiply:
        return absorbing_multiply(cotangent, partial)
    # The log of a probability of 0 is at home in logsumexp, which gives it no weight.
    return masked_multiply(cotangent, partial) if masked or op is log else cotangent * partial


def _accumulate(parts: list[Array]) -> Array:
    """Add up. The cotangents of separate slices, such as b[0] and b[1], are joined instead."""
    if len(parts) == 1:
        return parts[0]
    slices: dict[int, dict[range, list[Array]]] = defaultdict(lambda: defaultdict(list))
    rest = []
    for part in parts:
        if part.op is PAD and part.attrs[1].step == 1:
            slices[part.attrs[0]][part.attrs[1]].append(part)
        else:
            rest.append(part)
    shape = parts[0].shape
    for axis, by_place in slices.items():
        pieces, end = [], 0
        for place, members in _outermost(by_place).items():
            if place.start < end:
                rest += members
                continue
            pieces.append(full(spliced(shape, axis, place.start - end), 0.0))
            pieces.append(_accumulate([_padded_to(place, part) for part in members]))
            end = place.start + len(place)
        pieces.append(full(spliced(shape, axis, shape[axis] - end), 0.0))
        rest.append(reshape(concatenate(pieces, axis), shape))
    return functools.reduce(add, rest)


def _outermost(by_place: dict[range, list[Array]]) -> dict[range, list[Array]]:
    """In order of their starts. A short slice within the one before is filed under it."""
    filed: dict[range, list[Array]] = {}
    outer = range(0)
    for place in sorted(by_place, key=lambda place: (place.start, -len(place))):
        is_within = place.start + len(place) <= outer.start + len(outer)
        if not (filed and is_within and 2 * len(place) <= len(outer)):  # so that nesting is shallow
            outer = place
        filed.setdefault(outer, []).extend(by_place[place])
    return filed


def _padded_to(place: range, part: Array) -> Array:
    axis, own, _ = part.attrs
    start = own.start - place.start
    return pad(part.inputs[0], axis, range(start, start + len(own)), len(place))
