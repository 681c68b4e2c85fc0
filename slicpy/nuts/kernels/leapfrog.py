"""The integrator.

The inverse metric is `S A A S`, with `S` the diagonal of scales and `A` a symmetric matrix: the
identity, the identity stretched along a few directions, or dense. Momenta and forces are kept in
whitened coordinates, where the kinetic energy and the U-turn criterion need no metric.
"""

from typing import Any

from ..layout import DENSE, DIAGONAL, ITEM, LANES, MIXED, SCALE, SCRATCH
from .machine import (
    call_kernel,
    inlined,
    internal,
    load,
    load_within,
    read,
    spread,
    store,
    store_within,
    total,
)


@inlined
def row(chain: Any, index: int) -> int:
    """The address of a row of the workspace."""
    return chain.workspace + index * chain.width * ITEM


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


@inlined
def whiten(chain: Any, gradient: int, force: int) -> None:
    scale, dim = row(chain, SCALE), chain.dim
    scaled = force if chain.kind == DIAGONAL else row(chain, SCRATCH)
    for i in range(0, dim, LANES):
        store(scaled, i, load(scale, i) * load_within(gradient, i, dim))
    if chain.kind != DIAGONAL:
        mix(chain, scaled, force)


@inlined
def leapfrog(chain: Any, step: float, position: int, force: int, old: int, new: int) -> float:
    """Updates `position` and `force` in place, and takes the momentum from row `old` to `new`.

    Returns the kinetic energy. The log density and its gradient are left in the target.
    """
    dim, scale = chain.dim, row(chain, SCALE)
    argument, gradient = chain.position, chain.gradient
    whole, half, squares = spread(step), spread(0.5 * step), spread(0.0)
    if chain.kind == DIAGONAL:
        for i in range(0, dim, LANES):
            momentum = load(old, i) + half * load(force, i)
            moved = load(position, i) + whole * load(scale, i) * momentum
            store(new, i, momentum)
            store(position, i, moved)
            store_within(argument, i, dim, moved)
        call_kernel(chain.kernel, chain.table)
        for i in range(0, dim, LANES):
            pull = load(scale, i) * load_within(gradient, i, dim)
            momentum = load(new, i) + half * pull
            store(force, i, pull)
            store(new, i, momentum)
            squares += momentum * momentum
    else:
        velocity = row(chain, MIXED)
        for i in range(0, dim, LANES):
            store(new, i, load(old, i) + half * load(force, i))
        mix(chain, new, velocity)
        for i in range(0, dim, LANES):
            moved = load(position, i) + whole * load(scale, i) * load(velocity, i)
            store(position, i, moved)
            store_within(argument, i, dim, moved)
        call_kernel(chain.kernel, chain.table)
        whiten(chain, gradient, force)
        for i in range(0, dim, LANES):
            momentum = load(new, i) + half * load(force, i)
            store(new, i, momentum)
            squares += momentum * momentum
    return 0.5 * total(squares)
