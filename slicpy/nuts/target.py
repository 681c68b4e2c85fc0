"""What the sampler needs from a model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

Retune = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray] | None]
"""Takes warm-up positions and gradients, a row a draw and the current point last. Returns None,
or both in new coordinates after changing the target to match."""


class Target(Protocol):
    """A log density with its gradient. Each chain needs its own.

    `address` is a C function `void kernel(int64* table)`. Called with `table`, it reads `position`
    and writes `value` and `gradient`: C-contiguous float64 of shapes (dim,), (1,) and (dim,).
    An optional attribute `gradient_cost` gives the rough nanoseconds of one call.
    """

    @property
    def address(self) -> int: ...
    @property
    def table(self) -> np.ndarray: ...
    @property
    def position(self) -> np.ndarray: ...
    @property
    def value(self) -> np.ndarray: ...
    @property
    def gradient(self) -> np.ndarray: ...
