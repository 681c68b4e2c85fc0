"""The memory that Python and the compiled code share."""

import numpy as np

LANES = 8  # Working vectors are padded with zeros to a multiple of this many numbers.
ITEM = 8  # bytes
PILOT = 64  # draws whose quantiles set the centre and the spread in the convergence screen

DIAGONAL, LOW_RANK, DENSE = range(3)
KINDS = ("diagonal", "low_rank", "dense")

# Rows of the workspace. `LP` and `ENERGY` have a number for each slot.
SCALE, SCRATCH, MIXED, LP, ENERGY, SPARE_MOMENTUM, MOMENTUM_SUM, END_MOMENTUM = range(8)
# Points stay in slots and are passed by number. A trajectory keeps four, and writes to a fifth.
# A slot's rows are a position, a gradient and a force (the gradient in whitened coordinates).
POSITION, GRADIENT, FORCE = 9, 10, 11
ROWS_PER_SLOT = 3
SPARE_SLOT = 5
# Then three rows a level of the tree.
FIRST_MOMENTUM, LAST_MOMENTUM, SUBTREE_SUM = 27, 28, 29
ROWS_PER_LEVEL = 3

STATS = np.dtype(
    [
        ("lp", "f8"),
        ("energy", "f8"),
        ("step_size", "f8"),
        ("acceptance_rate", "f8"),
        ("tree_depth", "i8"),
        ("n_steps", "i8"),
        ("diverging", "?"),
    ],
    align=True,
)

CHAIN = np.dtype(
    [
        # Addresses in the target and the caller.
        ("kernel", "i8"),
        ("table", "i8"),
        ("position", "i8"),
        ("value", "i8"),
        ("gradient", "i8"),
        ("stop", "i8"),
        ("counter", "i8"),
        # The workspace.
        ("dim", "i8"),
        ("width", "i8"),
        ("workspace", "i8"),
        ("point", "i8"),
        ("gradients_used", "i8"),
        # The metric.
        ("kind", "i8"),
        ("rank", "i8"),
        ("matrix", "i8"),
        ("stretch", "i8"),
        # The random generator.
        ("random_a", "u8"),
        ("random_b", "u8"),
        ("random_c", "u8"),
        ("random_count", "u8"),
        # Tuning.
        ("step_size", "f8"),
        ("max_depth", "i8"),
        ("target_accept", "f8"),
        ("crossings", "f8"),
        ("last_miss", "f8"),
        ("tolerance", "f8"),
        ("split_error", "f8"),
        # The latest transition.
        ("acceptance", "f8"),
        ("symmetric_acceptance", "f8"),
        ("depth", "i8"),
        ("diverging", "i8"),
    ]
)

# What a run of iterations adapts, as bits.
FIND_STEP, TUNE_STEP, TUNE_SCALE, CLIMB = 1, 2, 4, 8


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A matrix that starts on a cache line."""
    memory = np.zeros(rows * width + LANES)
    skip = -memory.ctypes.data // ITEM % LANES
    return memory[skip : skip + rows * width].reshape(rows, width)
