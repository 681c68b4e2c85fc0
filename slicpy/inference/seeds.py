"""Every stream of random numbers follows from the user's seed, by a key of its own."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from slicpy.errors import ModelError

# The same seed for a fit and for what is made from it must not give the same random numbers.
PREDICTION_STREAM, SIMULATION_STREAM, CROSS_VALIDATION_STREAM = range(2**31, 2**31 + 3)


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(seed.entropy, spawn_key=seed.spawn_key)
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**63))
    if seed is not None and (not isinstance(seed, Integral) or int(seed) < 0):
        raise ModelError(f"seed is {seed!r}. Give a whole number from 0 up, or None.")
    return np.random.SeedSequence(None if seed is None else int(seed))


def stream(seed: Any, *key: int) -> np.random.SeedSequence:
    """The child with this key. Unlike `spawn`, it does not depend on what was spawned before."""
    root = seed if isinstance(seed, np.random.SeedSequence) else seed_sequence(seed)
    return np.random.SeedSequence(root.entropy, spawn_key=(*root.spawn_key, *key))
