"""Exact draws of single numbers from log tail probabilities, however far out."""

from __future__ import annotations

from typing import Any

import numpy as np

from slicpy.arrays import Array, variable
from slicpy.arrays.axes import Shape
from slicpy.distributions.law import Draws, Law

SIGN_BIT = np.int64(-(2**63))


def picked(law: Law, draws: Draws, batch: Shape, index: Any) -> tuple[Law, Draws]:
    """The elements at a tuple of indices into `(count, *batch)`, as draws of one event."""
    operands, arrays, values = law.operands(), [], {}
    for (array, rank), value in zip(operands, draws.aligned(operands, batch)):
        if array.known and array.ndim == rank:
            arrays.append(array)
        else:
            event = array.shape[array.ndim - rank :]
            arrays.append(variable("argument", event, array.dtype))
            values[arrays[-1]] = np.broadcast_to(value, (draws.count, *batch, *event))[index]
    return law.with_operands(iter(arrays)), Draws(len(index[0]), draws.rng, values)


def subset(draws: Draws, kept: np.ndarray) -> Draws:
    """Some of the draws that `picked` gave."""
    values = {leaf: value[kept] for leaf, value in draws.values.items()}
    return Draws(int(kept.sum()), draws.rng, values)


def by_inversion(law: Law, draws: Draws, batch: Shape) -> np.ndarray:
    size = (draws.count, *batch)
    single, flat = picked(law, draws, batch, np.nonzero(np.ones(size, bool)))
    return between(single, flat, None, None).reshape(size)


def between(law: Law, draws: Draws, lower: Array | None, upper: Array | None) -> np.ndarray:
    """One value a draw, given that it lies within the bounds. All arrays are scalars."""

    def tail(bound: Array | None, above: bool, closed: bool, absent: float) -> Any:
        return absent if bound is None else draws.evaluate([law.log_tail(bound, above, closed)])[0]

    log_share = -draws.rng.standard_exponential(draws.count)
    log_rest = np.log(-np.expm1(log_share))
    # The target's probability from each side is a weighted mean of the bounds' own.
    log_below = np.logaddexp(
        log_rest + tail(lower, False, False, -np.inf), log_share + tail(upper, False, True, 0.0)
    )
    log_above = np.logaddexp(
        log_rest + tail(lower, True, True, 0.0), log_share + tail(upper, True, False, -np.inf)
    )
    above, log_p = log_above < log_below, np.minimum(log_above, log_below)
    low = -np.inf if lower is None else draws.evaluate([lower])[0]
    high = np.inf if upper is None else draws.evaluate([upper])[0]
    values = law.quantile(draws, log_p, above)
    if values is None:
        values, ends = np.empty(draws.count), np.broadcast_arrays(low, high, log_p)
        for side in {*np.unique(above).tolist()}:
            rows = above == side
            values[rows] = _bisect(law, subset(draws, rows), side, *(end[rows] for end in ends))
    return np.where(log_p > -np.inf, np.clip(values, low, high), np.nan)


def _swap_order(bits: np.ndarray) -> np.ndarray:
    """Between a float's bits and its rank among all floats, either way."""
    return np.where(bits < 0, SIGN_BIT - bits, bits)


def _bisect(
    law: Law, draws: Draws, above: bool, low: np.ndarray, high: np.ndarray, log_p: np.ndarray
) -> np.ndarray:
    """The least float at which the tail has reached `log_p`, in at most 64 halvings of ranks."""
    x = variable("x")
    tail = law.log_tail(x, above, closed=not above)
    short, enough = _swap_order(low.view(np.int64)) - 1, _swap_order(high.view(np.int64))
    while (short + 1 < enough).any():
        middle = (short >> 1) + (enough >> 1) + ((short | enough) & 1)
        trial = _swap_order(middle).view(float)
        (found,) = draws.evaluate([tail], {x: trial})
        reached = found <= log_p if above else found >= log_p
        reached = np.where(np.isnan(found), trial > 0, reached)  # formulas overflow far out
        short, enough = np.where(reached, short, middle), np.where(reached, middle, enough)
        if law.dtype is int:
            ends = [np.floor(_swap_order(end).view(float)) for end in (short, enough)]
            if (ends[1] - ends[0] <= 1).all():
                return ends[1]
    return _swap_order(enough).view(float)
