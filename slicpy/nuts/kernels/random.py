"""Random numbers: the SFC64 generator, and normals by the ziggurat of Marsaglia and Tsang."""

import math
from typing import Any

import numpy as np

from .machine import inlined, internal, write

LAYERS = 256
TAIL_START = 3.6541528853610088


def _layer_edges() -> np.ndarray:
    """Half-widths, from the base up, of layers of equal area that cover exp(-x**2 / 2)."""
    height = math.exp(-0.5 * TAIL_START**2)
    area = TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(TAIL_START / math.sqrt(2))
    edges = [area / height, TAIL_START]
    while len(edges) < LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


EDGES = _layer_edges()
HEIGHTS = np.exp(-0.5 * EDGES**2)


@inlined
def random_bits(chain: Any) -> Any:
    b, c = chain.random_b, chain.random_c
    bits = chain.random_a + b + chain.random_count
    chain.random_count += np.uint64(1)
    chain.random_a = b ^ (b >> np.uint64(11))
    chain.random_b = c + (c << np.uint64(3))
    chain.random_c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    return bits


@inlined
def uniform(chain: Any) -> Any:
    """In [0, 1)."""
    return np.int64(random_bits(chain) >> np.uint64(11)) * 2.0**-53


@internal
def fill_normal(chain: Any, address: int, count: int) -> None:
    done = 0
    while done < count:
        bits = np.int64(random_bits(chain))
        layer = bits & (LAYERS - 1)
        value = (bits >> 11) * 2.0**-52 * EDGES[layer]
        if abs(value) >= EDGES[layer + 1]:
            if layer == 0:
                excess = -math.log(1.0 - uniform(chain)) / TAIL_START
                while excess * excess > -2.0 * math.log(1.0 - uniform(chain)):
                    excess = -math.log(1.0 - uniform(chain)) / TAIL_START
                value = math.copysign(TAIL_START + excess, value)
            else:
                height = HEIGHTS[layer] + uniform(chain) * (HEIGHTS[layer + 1] - HEIGHTS[layer])
                if height >= math.exp(-0.5 * value * value):
                    continue
        write(address, done, value)
        done += 1
