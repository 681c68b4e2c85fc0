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
    END_MOMENTUM,
    ENERGY,
    FIRST_MOMENTUM,
    LANES,
    LAST_MOMENTUM,
    LP,
    MOMENTUM_SUM,
    ROWS_PER_LEVEL,
    SUBTREE_SUM,
)
from .leapfrog import leapfrog, row, split_step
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
    write,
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
    """Draws a momentum for both ends, and returns the energy."""
    width, momenta, momentum_sum = chain.width, row(chain, END_MOMENTUM), row(chain, MOMENTUM_SUM)
    fill_normal(chain, momenta, chain.dim)
    squares = spread(0.0)
    for i in range(0, width, LANES):
        momentum = load_within(momenta, i, chain.dim)
        squares += momentum * momentum
        store(momentum_sum, i, momentum)
        store(momenta, i, momentum)
        store(momenta, width + i, momentum)
    energy = 0.5 * total(squares) - read(row(chain, LP), chain.point)
    write(row(chain, ENERGY), chain.point, energy)
    return energy


@inlined
def free_slot(first: int, second: int, third: int, fourth: int) -> int:
    taken = 1 << first | 1 << second | 1 << third | 1 << fourth
    return count_ones(taken ^ (taken + 1)) - 1


@internal
def transition(chain: Any, max_depth: int) -> bool:
    """Moves the chain to its next draw. Returns False if it was told to stop first."""
    width, energies, start_energy = chain.width, row(chain, ENERGY), start_trajectory(chain)
    # Weights are exp(reference - energy error); the reference moves only to prevent overflow.
    tree_weight, reference = 1.0, 0.0
    acceptance = symmetric_acceptance = 0.0
    depth = leaves = side = 0
    near = far = candidate = chain.point  # slots: the growing end, the other, the new half's draw
    slot = free_slot(near, near, near, near)
    ended = diverging = False
    strictness = 1.0 / chain.tolerance  # 1, except while warm-up climbs to the posterior
    while depth < max_depth and not ended:
        flip = int(uniform(chain) < 0.5)
        side, near, far = side ^ flip, near + flip * (far - near), far + flip * (near - far)
        step = (2 * side - 1) * chain.step_size
        momentum = near_end = row(chain, END_MOMENTUM + side)
        subtree_weight = 0.0
        for leaf in range(1 << depth):
            levels = count_ones(leaf ^ (leaf + 1)) - 1
            previous = momentum
            if levels:
                momentum = level_row(chain, LAST_MOMENTUM, levels)
            else:
                momentum = level_row(chain, FIRST_MOMENTUM, count_ones(leaf))
            energy = leapfrog(chain, step, near, slot, previous, momentum)
            leaves += 1
            whole = abs(energy - read(energies, near)) <= chain.split_error
            if not whole and chain.split_error < math.inf:
                ended = not split_step(chain, step, near, slot, previous, momentum)
                energy = read(energies, slot)
            if read_shared(chain.stop):
                return False
            error = (energy - start_energy) * strictness
            diverging = not -math.inf < error <= DIVERGENCE
            if ended or diverging:
                ended = True
                break
            if reference - error > LOG_WEIGHT_LIMIT:
                shrink = math.exp(error - reference)
                tree_weight *= shrink
                subtree_weight *= shrink
                reference = error
            weight = math.exp(reference - error)
            if whole:  # A split step counts against the step size.
                ratio = weight if reference == 0.0 else math.exp(-error)
                capped = ratio if ratio < 1.0 else 1.0
                acceptance += capped
                symmetric_acceptance += 2.0 * capped / (1.0 + ratio)
            if levels and subtree_turns(chain, leaf, levels, momentum):
                ended = True
                break
            # The next slot is picked first, and by arithmetic, so that no step waits for a weight.
            near, slot = slot, free_slot(slot, far, candidate, chain.point)
            subtree_weight += weight
            candidate += (near - candidate) * (uniform(chain) * subtree_weight < weight)
        if ended:
            break
        biased_to_new_half = uniform(chain) * tree_weight < subtree_weight
        chain.point += (candidate - chain.point) * biased_to_new_half
        tree_weight += subtree_weight
        momentum_sum = row(chain, MOMENTUM_SUM)
        new_sum = level_row(chain, SUBTREE_SUM, depth) if depth else momentum
        old = (row(chain, END_MOMENTUM + 1 - side), near_end, momentum_sum)
        new = (row(chain, FIRST_MOMENTUM), momentum, new_sum)
        ended = join_turns(width, old, new, momentum_sum)
        for i in range(0, width, LANES):
            store(near_end, i, load(momentum, i))
        depth += 1
    chain.depth, chain.diverging = depth, diverging
    chain.acceptance = acceptance / leaves
    chain.symmetric_acceptance = symmetric_acceptance / leaves
    return True
