"""A convergence screen cheap enough to run after every fit."""

import numpy as np

from .compilation import compile_sampler
from .layout import LANES, PILOT, aligned_zeros

LEAST_DRAWS = 4


def screen(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split R-hat and bulk effective sample size of each column of (chains, draws, k).

    R-hat is the worse of one for location and one for scale. Both results are NaN for a column
    that is constant or not finite, and with fewer than four draws a chain.
    """
    draws = np.ascontiguousarray(draws, dtype=np.float64)
    if draws.ndim != 3:
        raise ValueError(f"draws has shape {draws.shape}; give (chains, draws, columns).")
    chains, count, columns = draws.shape
    rhat, ess = np.full((2, columns), np.nan)
    if chains and count >= LEAST_DRAWS:
        scratch = aligned_zeros(PILOT + chains * count, LANES)
        compile_sampler().screen_columns(
            draws.ctypes.data, *draws.shape, scratch.ctypes.data, rhat.ctypes.data, ess.ctypes.data
        )
    return rhat, ess
