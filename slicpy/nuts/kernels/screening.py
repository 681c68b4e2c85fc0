"""Split R-hat and effective sample size, for `LANES` columns at a time."""

import math
from typing import Any

from ..layout import ITEM, LANES, PILOT
from .machine import (
    if_less,
    internal,
    lane,
    load,
    load_within,
    magnitude,
    read,
    root,
    spread,
    store,
    store_within,
    write,
)

LAGS = 16
COARSEN = 4
NEGLIGIBLE = 0.05  # autocorrelation of a pair of lags


@internal
def squash(column: int, rows: int, stride: int, size: int, values: int, pilot: int) -> None:
    """Writes the draws through a sigmoid about their median: a cheap stand-in for ranks."""
    count = rows if rows < PILOT else PILOT
    for i in range(count):  # insertion sort, in every lane at once
        value = load_within(column + (2 * i + 1) * rows // (2 * count) * stride, 0, size)
        for j in range(i):
            other = load(pilot, j * LANES)
            store(pilot, j * LANES, if_less(value, other, value, other))
            value = if_less(value, other, other, value)
        store(pilot, i * LANES, value)
    centre = (load(pilot, count // 2 * LANES) + load(pilot, (count - 1) // 2 * LANES)) * spread(0.5)
    # Each side has its own reach, which evens out skewness as ranks do. Ties may leave it none.
    zero, two = spread(0.0), spread(2.0)
    low, high = load(pilot, count // 8 * LANES), load(pilot, (count - 1 - count // 8) * LANES)
    whole = if_less(low, high, high - low, spread(1e-300))
    below = if_less(low, centre, two * (centre - low), whole)
    above = if_less(centre, high, two * (high - centre), whole)
    for i in range(rows):
        value = load_within(column + i * stride, 0, size) - centre
        store(values, i * LANES, value / if_less(value, zero, below - value, above + value))


@internal
def split_variances(values: int, chains: int, draws: int, fold: bool) -> Any:
    """The variance within half-chains and that between their means. Centres the halves, or, with
    `fold`, leaves them be and measures their magnitudes."""
    half, zero = draws // 2, spread(0.0)
    within = means = mean_squares = zero
    for part in range(2 * chains):
        start = values + (part // 2 * draws + part % 2 * (draws - half)) * LANES * ITEM
        sums = squares = zero
        for i in range(half):
            value = magnitude(load(start, i * LANES)) if fold else load(start, i * LANES)
            sums += value
            squares += value * value
        mean = sums / spread(half)
        within += magnitude(squares - sums * mean)
        means += mean
        mean_squares += mean * mean
        if not fold:  # Packs the halves together, dropping the middle draw of an odd chain.
            for i in range(half):
                store(values, (part * half + i) * LANES, load(start, i * LANES) - mean)
    between = magnitude(mean_squares - means * means / spread(2 * chains)) / spread(2 * chains - 1)
    return within / spread(2 * chains * half), between


@internal
def autocovariances(values: int, parts: int, length: int, result: int) -> None:
    for lag in range(0, LAGS, 4):
        first = second = third = fourth = spread(0.0)
        for part in range(parts):
            start = values + part * length * LANES * ITEM
            back1 = back2 = back3 = spread(0.0)
            for i in range(lag, length):
                value, back0 = load(start, i * LANES), load(start, (i - lag) * LANES)
                first += value * back0
                second += value * back1
                third += value * back2
                fourth += value * back3
                back1, back2, back3 = back0, back1, back2
        share = spread(1.0 / (parts * length))
        store(result, lag * LANES, first * share)
        store(result, (lag + 1) * LANES, second * share)
        store(result, (lag + 2) * LANES, third * share)
        store(result, (lag + 3) * LANES, fourth * share)


@internal
def long_run_variance(covariances: int, length: int, between: float) -> tuple[float, bool]:
    """Geyer's initial monotone sum for one lane, and whether it ended within `LAGS`."""
    variance = read(covariances, 0) + between
    result, previous = -variance, math.inf
    for lag in range(0, LAGS, 2):
        pair = read(covariances, lag * LANES) + read(covariances, (lag + 1) * LANES) + 2 * between
        if not pair > 0.0 or lag >= length:
            return result, True
        if pair < previous:
            previous = pair
        result += 2.0 * previous
    return result, previous < NEGLIGIBLE * variance or length <= LAGS


@internal
def screen_columns(
    draws: int, chains: int, count: int, columns: int, scratch: int, rhat: int, ess: int
) -> int:
    """`scratch` has `LANES` columns and `PILOT` more rows than there are draws in all."""
    small, parts, half = scratch, 2 * chains, count // 2
    values = small + PILOT * LANES * ITEM
    for first in range(0, columns, LANES):
        size = columns - first if columns - first < LANES else LANES
        squash(draws + first * ITEM, chains * count, columns * ITEM, size, values, small)
        ratio = within = between = spread(0.0)
        for stage in range(2):
            within, between = split_variances(values, chains, count, stage == 0)
            # Magnitudes that are all alike, as of a fair coin, say nothing about scale.
            found = between / (within + spread(1e-12 if stage == 0 else 0.0))
            ratio = if_less(found, ratio, ratio, found)
        unbiased = (spread(1.0) + ratio) * spread((half - 1) / half)
        store_within(rhat, first, columns, root(unbiased))
        # Slow columns are summed again over block means, which keeps the cost linear.
        length, unfinished = half, (1 << size) - 1
        while unfinished:
            autocovariances(values, parts, length, small)
            for j in range(size):
                if unfinished >> j & 1:
                    variance, ended = long_run_variance(small + j * ITEM, length, lane(between, j))
                    time = variance * (half // length) / lane(within + between, j)
                    least = 1.0 / math.log10(parts * half)
                    time = least if time < least else time
                    write(ess, first + j, parts * half / time)
                    if ended:
                        unfinished ^= 1 << j
            shorter = length // COARSEN
            for part in range(parts if unfinished else 0):
                for i in range(shorter):
                    block = spread(0.0)
                    for j in range(COARSEN):
                        block += load(values, (part * length + i * COARSEN + j) * LANES)
                    store(values, (part * shorter + i) * LANES, block * spread(1.0 / COARSEN))
            length = shorter
    return columns
