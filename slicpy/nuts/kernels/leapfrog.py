"""The integrator.

The inverse metric is `S A A S`, with `S` the diagonal of scales and `A` a symmetric matrix: the
identity, the identity stretched along a few directions, or dense. Momenta and forces are kept in
whitened coordinates, where the kinetic energy and the U-turn criterion need no metric.
"""

import math
from typing import Any

import numpy as np

from ..layout import (
    DENSE,
    DIAGONAL,
    ENERGY,
    FORCE,
    GRADIENT,
    ITEM,
    LANES,
    LP,
    MIXED,
    POSITION,
    ROWS_PER_SLOT,
    SCALE,
    SCRATCH,
    SPARE_MOMENTUM,
    SPARE_SLOT,
)
from .machine import (
    call_kernel,
    inlined,
    internal,
    load,
    load_within,
    read,
    read_shared,
    spread,
    store,
    store_within,
    total,
    write,
)

MOST_PARTS = 64  # into which a step is split where the posterior is stiff


@inlined
def row(chain: Any, index: int) -> int:
    """The address of a row of the workspace."""
    return chain.workspace + index * chain.width * ITEM


@inlined
def slot_row(chain: Any, first_row: int, slot: int) -> int:
    return row(chain, first_row + ROWS_PER_SLOT * slot)


@internal
def mix(chain: Any, vector: int, result: int) -> None:
    """Writes `A @ vector` to `result`, for a metric that is not diagonal."""
    width, matrix = chain.width, chain.matrix
    zero = spread(0.0)
    if chain.kind == DENSE:
        for i in range(0, width, LANES):
            # The matrix is stored in strips of LANES columns. Four sums hide the adder's latency.
            strip = matrix + i * width * ITEM
            first = second = third = fourth = zero
            for j in range(0, chain.dim, 4):
                first += load(strip, j * LANES) * spread(read(vector, j))
                second += load(strip, (j + 1) * LANES) * spread(read(vector, j + 1))
                third += load(strip, (j + 2) * LANES) * spread(read(vector, j + 2))
                fourth += load(strip, (j + 3) * LANES) * spread(read(vector, j + 3))
            store(result, i, (first + second) + (third + fourth))
        return
    source = vector
    for k in range(0, chain.rank, 2):  # The rank is padded to be even.
        one = matrix + k * width * ITEM
        other = one + width * ITEM
        first = second = zero
        for i in range(0, width, LANES):
            first += load(one, i) * load(vector, i)
            second += load(other, i) * load(vector, i)
        first = spread(total(first) * read(chain.stretch, k))
        second = spread(total(second) * read(chain.stretch, k + 1))
        for i in range(0, width, LANES):
            store(result, i, load(source, i) + first * load(one, i) + second * load(other, i))
        source = result


@internal
def evaluate(chain: Any, slot: int) -> None:
    """Calls the target where it stands, and fills in the slot. A diagonal metric needs no force."""
    dim, scale, scaled = chain.dim, row(chain, SCALE), row(chain, SCRATCH)
    result, gradient = chain.gradient, slot_row(chain, GRADIENT, slot)
    call_kernel(chain.kernel, chain.table)
    chain.gradients_used += 1
    write(row(chain, LP), slot, read(chain.value, 0))
    for i in range(0, dim, LANES):
        slope = load_within(result, i, dim)
        store(gradient, i, slope)
        store(scaled, i, load(scale, i) * slope)
    if chain.kind != DIAGONAL:
        mix(chain, scaled, slot_row(chain, FORCE, slot))


@inlined
def leapfrog(chain: Any, step: float, source: int, slot: int, old: int, new: int) -> float:
    """Takes the point from slot `source` to `slot`, and the momentum from row `old` to `new`.

    Returns the energy.
    """
    dim, scale, argument = chain.dim, row(chain, SCALE), chain.position
    start, position = slot_row(chain, POSITION, source), slot_row(chain, POSITION, slot)
    whole, half, squares = spread(step), spread(0.5 * step), spread(0.0)
    if chain.kind == DIAGONAL:
        gradient = slot_row(chain, GRADIENT, source)
        for i in range(0, dim, LANES):
            momentum = load(old, i) + half * load(scale, i) * load(gradient, i)
            moved = load(start, i) + whole * load(scale, i) * momentum
            store(new, i, momentum)
            store(position, i, moved)
            store_within(argument, i, dim, moved)
        call_kernel(chain.kernel, chain.table)
        chain.gradients_used += 1
        write(row(chain, LP), slot, read(chain.value, 0))
        result, gradient = chain.gradient, slot_row(chain, GRADIENT, slot)
        for i in range(0, dim, LANES):
            slope = load_within(result, i, dim)
            momentum = load(new, i) + half * load(scale, i) * slope
            store(gradient, i, slope)
            store(new, i, momentum)
            squares += momentum * momentum
    else:
        velocity, force = row(chain, MIXED), slot_row(chain, FORCE, source)
        for i in range(0, dim, LANES):
            store(new, i, load(old, i) + half * load(force, i))
        mix(chain, new, velocity)
        for i in range(0, dim, LANES):
            moved = load(start, i) + whole * load(scale, i) * load(velocity, i)
            store(position, i, moved)
            store_within(argument, i, dim, moved)
        evaluate(chain, slot)
        force = slot_row(chain, FORCE, slot)
        for i in range(0, dim, LANES):
            momentum = load(new, i) + half * load(force, i)
            store(new, i, momentum)
            squares += momentum * momentum
    energy = 0.5 * total(squares) - read(chain.value, 0)
    write(row(chain, ENERGY), slot, energy)
    return energy


@internal
def split_until_accurate(
    chain: Any, step: float, source: int, slot: int, old: int, new: int
) -> int:
    """Takes a step in the fewest parts that keep the energy error small, and returns their number.

    If no number does, as at a jump in the density, the step is taken whole.
    """
    before, parts = read(row(chain, ENERGY), source), 1
    while True:
        count = parts if parts <= MOST_PARTS else 1
        point, momentum, error = source, old, 0.0
        for _ in range(count):
            error = abs(leapfrog(chain, step / count, point, slot, momentum, new) - before)
            point, momentum = slot, new
            if not error < math.inf or read_shared(chain.stop):
                break
        if error <= chain.split_error or parts > MOST_PARTS or read_shared(chain.stop):
            return count
        parts *= 2


@inlined
def split_step(chain: Any, step: float, source: int, slot: int, old: int, new: int) -> bool:
    """Retakes a step that was too coarse. Says whether the way back is split alike.

    Only such a step is reversible, and so leaves the posterior exact (as in WALNUTS).
    """
    parts = split_until_accurate(chain, step, source, slot, old, new)
    spare = np.int64(SPARE_SLOT)
    return parts == split_until_accurate(chain, -step, slot, spare, new, row(chain, SPARE_MOMENTUM))
