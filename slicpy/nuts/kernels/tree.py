"""One transition of multinomial NUTS, without recursion.

Leaves are numbered from 0 within each doubling, and the bits of a leaf's number say which rows
hold what its U-turn checks need, so no momentum is copied:

- an even leaf starts subtrees; its momentum goes to the level given by its count of one bits;
- an odd leaf ends as many subtrees as it has trailing ones; its momentum and the sum of momenta
  over the largest of them go to that level.
"""

import math
from typing import Any

from ..layout import (
    END_FORCE,
    END_MOMENTUM,
    END_POSITION,
    FIRST_MOMENTUM,
    LANES,
    LAST_MOMENTUM,
    MOMENTUM_SUM,
    ROWS_PER_LEVEL,
    SUBTREE_SUM,
)
from .leapfrog import leapfrog, row, whiten
from .machine import (
    count_ones,
    inlined,
    internal,
    load,
    load_within,
    read,
    read_shared,
    spread,
    store,
    total,
)
from .random import fill_normal, uniform

DIVERGENCE = 1000.0  # the energy error that ends a trajectory
LOG_WEIGHT_LIMIT = 300.0


@inlined
def level_row(chain: Any, first_row: int, level: int) -> int:
    return row(chain, first_row + ROWS_PER_LEVEL * level)


@inlined
def pair_turns(width: int, first: int, last: int, joint_sum: int) -> bool:
    """`join_turns` for two single leaves, whose three checks are the same."""
    at_first = at_last = spread(0.0)
    for i in range(0, width, LANES):
        joint = load(first, i) + load(last, i)
        at_first += joint * load(first, i)
        at_last += joint * load(last, i)
        store(joint_sum, i, joint)
    return (total(at_first) <= 0.0) | (total(at_last) <= 0.0)


@inlined
def join_turns(width: int, old: Any, new: Any, joint_sum: int) -> bool:
    """Joins two subtrees, each the rows (first momentum, last momentum, sum of momenta).

    Checks the whole for a U-turn, and each subtree extended by the nearest leaf of the other.
    """
    whole_first = whole_last = old_first = old_last = new_first = new_last = spread(0.0)
    for i in range(0, width, LANES):
        first, before, old_sum = load(old[0], i), load(old[1], i), load(old[2], i)
        after, last, new_sum = load(new[0], i), load(new[1], i), load(new[2], i)
        whole, old_extended, new_extended = old_sum + new_sum, old_sum + after, new_sum + before
        whole_first += whole * first
        whole_last += whole * last
        old_first += old_extended * first
        old_last += old_extended * after
        new_first += new_extended * before
        new_last += new_extended * last
        store(joint_sum, i, whole)
    return (
        (total(whole_first) <= 0.0)
        | (total(whole_last) <= 0.0)
        | (total(old_first) <= 0.0)
        | (total(old_last) <= 0.0)
        | (total(new_first) <= 0.0)
        | (total(new_last) <= 0.0)
    )


@inlined
def subtree_turns(chain: Any, leaf: int, levels: int, momentum: int) -> bool:
    """Joins the `levels` subtrees that end at an odd leaf, smallest first."""
    joint_sum = level_row(chain, SUBTREE_SUM, levels)
    pending = count_ones(leaf) - 1
    first = level_row(chain, FIRST_MOMENTUM, pending)
    if pair_turns(chain.width, first, momentum, joint_sum):
        return True
    for level in range(1, levels):
        new = (first, momentum, joint_sum)
        first = level_row(chain, FIRST_MOMENTUM, pending - level)
        old = (first, level_row(chain, LAST_MOMENTUM, level), level_row(chain, SUBTREE_SUM, level))
        if join_turns(chain.width, old, new, joint_sum):
            return True
    return False


@inlined
def start_trajectory(chain: Any) -> float:
    """Draws a momentum, puts both ends at the current point, and returns the kinetic energy."""
    width, momentum_sum = chain.width, row(chain, MOMENTUM_SUM)
    positions, momenta = row(chain, END_POSITION), row(chain, END_MOMENTUM)
    forces, point = row(chain, END_FORCE), chain.point
    fill_normal(chain, momenta, chain.dim)
    whiten(chain, point + row(chain, 1) - row(chain, 0), forces)
    squares = spread(0.0)
    for i in range(0, width, LANES):
        momentum = load_within(momenta, i, chain.dim)
        squares += momentum * momentum
        store(momentum_sum, i, momentum)
        store(momenta, i, momentum)
        store(momenta, width + i, momentum)
        store(positions, i, load(point, i))
        store(positions, width + i, load(point, i))
        store(forces, width + i, load(forces, i))
    return 0.5 * total(squares)


@internal
def transition(chain: Any, max_depth: int) -> bool:
    """Moves the chain to its next draw. Returns False if it was told to stop first."""
    width, dim = chain.width, chain.dim
    chain.energy = start_energy = start_trajectory(chain) - chain.lp
    # Weights are exp(reference - energy error); the reference moves only to prevent overflow.
    tree_weight, reference = 1.0, 0.0
    acceptance = symmetric_acceptance = worst_error = candidate_lp = candidate_energy = 0.0
    depth = steps = 0
    ended = diverging = False
    strictness = 1.0 / chain.tolerance  # 1, except while warm-up climbs to the posterior
    while depth < max_depth and not ended:
        side = 1 if uniform(chain) < 0.5 else 0
        step = (2 * side - 1) * chain.step_size
        position, force = row(chain, END_POSITION + side), row(chain, END_FORCE + side)
        momentum = near_end = row(chain, END_MOMENTUM + side)
        subtree_weight = 0.0
        for leaf in range(1 << depth):
            if read_shared(chain.stop):
                return False
            levels = count_ones(leaf ^ (leaf + 1)) - 1
            previous = momentum
            if levels:
                momentum = level_row(chain, LAST_MOMENTUM, levels)
            else:
                momentum = level_row(chain, FIRST_MOMENTUM, count_ones(leaf))
            kinetic = leapfrog(chain, step, position, force, previous, momentum)
            steps += 1
            lp = read(chain.value, 0)
            error = (kinetic - lp - start_energy) * strictness
            if not -math.inf < error <= DIVERGENCE:
                ended = diverging = True
                worst_error = DIVERGENCE
                break
            if error > worst_error:
                worst_error = error
            if reference - error > LOG_WEIGHT_LIMIT:
                shrink = math.exp(error - reference)
                tree_weight *= shrink
                subtree_weight *= shrink
                reference = error
            weight = math.exp(reference - error)
            ratio = weight if reference == 0.0 else math.exp(-error)
            capped = ratio if ratio < 1.0 else 1.0
            acceptance += capped
            symmetric_acceptance += 2.0 * capped / (1.0 + ratio)
            if levels and subtree_turns(chain, leaf, levels, momentum):
                ended = True
                break
            subtree_weight += weight
            if uniform(chain) * subtree_weight < weight:
                candidate_lp, candidate_energy = lp, kinetic - lp
                candidate, gradient = chain.spare_point, chain.gradient
                for i in range(0, width, LANES):
                    store(candidate, i, load(position, i))
                    store(candidate, width + i, load_within(gradient, i, dim))
        if ended:
            break
        if uniform(chain) * tree_weight < subtree_weight:  # biased towards the new half
            chain.point, chain.spare_point = chain.spare_point, chain.point
            chain.lp, chain.energy = candidate_lp, candidate_energy
        tree_weight += subtree_weight
        momentum_sum = row(chain, MOMENTUM_SUM)
        new_sum = level_row(chain, SUBTREE_SUM, depth) if depth else momentum
        old = (row(chain, END_MOMENTUM + 1 - side), near_end, momentum_sum)
        new = (row(chain, FIRST_MOMENTUM), momentum, new_sum)
        ended = join_turns(width, old, new, momentum_sum)
        for i in range(0, width, LANES):
            store(near_end, i, load(momentum, i))
        depth += 1
    chain.depth, chain.steps, chain.diverging = depth, steps, diverging
    chain.acceptance = acceptance / steps
    chain.symmetric_acceptance = symmetric_acceptance / steps
    chain.worst_error = worst_error
    chain.gradients_used += steps
    return True
