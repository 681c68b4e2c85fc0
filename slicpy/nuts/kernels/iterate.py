"""Runs of transitions, with the adaptation that happens at every iteration."""

import math
from typing import Any

import numpy as np

from ..layout import (
    CLIMB,
    ENERGY,
    FIND_STEP,
    GRADIENT,
    ITEM,
    LANES,
    LP,
    POSITION,
    SCALE,
    SCRATCH,
    TUNE_SCALE,
    TUNE_STEP,
)
from .leapfrog import evaluate, row, slot_row
from .machine import (
    chain_at,
    if_less,
    internal,
    lane,
    load,
    load_within,
    read,
    read_shared,
    root,
    spread,
    stats_at,
    store_within,
    write,
    write_shared,
)
from .tree import transition

RECENT_DRAWS = 10  # that set the scales while the chain is finding the posterior
SEARCH_LIMIT = 200  # doublings or halvings of the step size
STEP_GAIN = 1.2
FORGIVEN_SHARE = 0.5
SPLIT_ERROR = 3.0  # the energy error of one step beyond which it is split


@internal
def smallest(numbers: Any) -> float:
    result = math.inf
    for j in range(LANES):
        result = lane(numbers, j) if lane(numbers, j) < result else result
    return result


@internal
def fisher_scales(
    positions: int, gradients: int, count: int, dim: int, scales: int, summary: int
) -> int:
    """Sets each scale to (var position / var gradient) ** (1/4), where that is a usable number.

    Writes two minima over coordinates to `summary`. The correlation with -gradient is 1 for
    independent normals, and its reciprocal is about the most that a better metric could gain.
    The effective number of draws is judged from the jumps between them, as if mixing were slow.
    """
    zero, share, least = spread(0.0), spread(1.0 / count), spread(1.0)
    slowest = spread(4.0)
    for i in range(0, dim, LANES):
        # Sums about the first row keep their precision far from the origin.
        origin, origin_gradient = load_within(positions, i, dim), load_within(gradients, i, dim)
        sums = squares = gradient_sums = gradient_squares = products = jumps = previous = zero
        for draw in range(1, count):
            offset = draw * dim * ITEM
            position = load_within(positions + offset, i, dim) - origin
            gradient = load_within(gradients + offset, i, dim) - origin_gradient
            jumps += (position - previous) * (position - previous)
            previous = position
            sums += position
            squares += position * position
            gradient_sums += gradient
            gradient_squares += gradient * gradient
            products += position * gradient
        variance = squares - sums * sums * share
        gradient_variance = gradient_squares - gradient_sums * gradient_sums * share
        correlation = (sums * gradient_sums * share - products) / root(variance * gradient_variance)
        least = if_less(correlation, least, correlation, least)
        slowest = if_less(jumps / variance, slowest, jumps / variance, slowest)
        scale, kept = root(root(variance) / root(gradient_variance)), load_within(scales, i, dim)
        # Where the density is log-linear the gradient is constant, and positions alone must do.
        scale = if_less(zero, gradient_variance, scale, root(variance * share))
        scale = if_less(spread(1e-75), scale, scale, kept)
        store_within(scales, i, dim, if_less(scale, spread(1e75), scale, kept))
    write(summary, 0, smallest(least))
    write(summary, 1, 0.25 * count * smallest(slowest))
    return count


@internal
def find_step_size(chain: Any) -> None:
    """Doubles or halves the step size until the acceptance of one step crosses the target."""
    growing = False
    for attempt in range(SEARCH_LIMIT):
        if not transition(chain, np.int64(1)):
            return
        good = chain.acceptance > chain.target_accept
        if attempt and good != growing:
            if growing:
                chain.step_size *= 0.5
            return
        growing = good
        if not 1e-100 < chain.step_size < 1e100:
            chain.step_size = 1e-99 if chain.step_size < 1.0 else 1e99
            return
        chain.step_size *= 2.0 if good else 0.5


@internal
def tune_step_size(chain: Any, adapt: int) -> None:
    """A Robbins-Monro update whose gain falls only when the miss changes sign (Kesten's rule)."""
    if adapt & CLIMB:
        miss = chain.acceptance - chain.target_accept
    else:
        miss = chain.symmetric_acceptance - chain.target_accept
        if miss * chain.last_miss < 0.0:
            chain.crossings += 1.0
        chain.last_miss = miss
    tuned = chain.step_size * math.exp(STEP_GAIN * miss / (1.0 + chain.crossings))
    if 1e-100 < tuned < 1e100:
        chain.step_size = tuned


@internal
def tune_tolerance(chain: Any, gain: float) -> None:
    """Forgives energy errors in proportion to what the last iteration gained in log density.

    Held to errors of about 1, a chain gains some tens an iteration, and a million rows of data put
    it millions away. Unlike an optimiser, this keeps the momenta that hold it out of funnels.
    """
    wanted, old = FORGIVEN_SHARE * (gain - 3.0 * math.sqrt(chain.dim)), chain.tolerance
    tolerance = 2.0 * old if wanted > 2.0 * old else wanted if wanted > 0.7 * old else 0.7 * old
    chain.tolerance = tolerance if tolerance > 1.0 else 1.0


@internal
def iterate(
    state: int, stats: int, count: int, positions: int, gradients: int, thin: int, adapt: int
) -> int:
    """Runs `count` iterations, each with a row of `stats`, and returns how many it finished.

    Every `thin`-th draw, counting back from the last, goes to the matrix at `positions`, and its
    gradient to the one at `gradients` unless that is 0.
    """
    chain = chain_at(state, 0)
    dim, lps, energies = chain.dim, row(chain, LP), row(chain, ENERGY)
    for i in range(0, dim, LANES):
        store_within(chain.position, i, dim, load(slot_row(chain, POSITION, chain.point), i))
    evaluate(chain, chain.point)
    if not adapt & CLIMB:
        chain.tolerance = 1.0
    chain.split_error = math.inf
    if adapt & FIND_STEP:
        find_step_size(chain)
    if not adapt & CLIMB:
        chain.split_error = SPLIT_ERROR
    kept, until_kept = 0, (count - 1) % thin
    for iteration in range(count):
        before, gradients_before = read(lps, chain.point), chain.gradients_used
        if not transition(chain, chain.max_depth):
            return iteration
        record, point = stats_at(stats, iteration), chain.point
        record.lp, record.energy = read(lps, point), read(energies, point)
        record.tree_depth, record.n_steps = chain.depth, chain.gradients_used - gradients_before
        record.acceptance_rate, record.diverging = chain.acceptance, chain.diverging != 0
        record.step_size = chain.step_size
        if until_kept == 0:
            offset = kept * dim * ITEM
            position, gradient = slot_row(chain, POSITION, point), slot_row(chain, GRADIENT, point)
            for i in range(0, dim, LANES):
                store_within(positions + offset, i, dim, load(position, i))
                if gradients:
                    store_within(gradients + offset, i, dim, load(gradient, i))
            kept += 1
            until_kept = thin
        until_kept -= 1
        if adapt & CLIMB:
            tune_tolerance(chain, record.lp - before)
        if adapt & TUNE_STEP:
            tune_step_size(chain, adapt)
        if adapt & TUNE_SCALE and kept >= 3:
            recent = kept if kept < RECENT_DRAWS else RECENT_DRAWS
            offset = (kept - recent) * dim * ITEM
            scales, unused = row(chain, SCALE), row(chain, SCRATCH)
            fisher_scales(positions + offset, gradients + offset, recent, dim, scales, unused)
            if kept == 3 or not 0.01 < chain.acceptance < 0.9999:
                find_step_size(chain)
        write_shared(chain.counter, read_shared(chain.counter) + 1)
    return count
