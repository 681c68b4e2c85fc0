"""The memory that Python and the compiled code share."""

import numpy as np

LANES = 8  # Working vectors are padded with zeros to a multiple of this many numbers.
ITEM = 8  # bytes
PILOT = 64  # draws whose quantiles set the centre and the spread in the convergence screen

DIAGONAL, LOW_RANK, DENSE = range(3)
KINDS = ("diagonal", "low_rank", "dense")

# Rows of the workspace. A point is two rows, its position and then its gradient. Each end of the
# trajectory has a position, a momentum and a force (the gradient in whitened coordinates).
SCALE, SCRATCH, MIXED, MOMENTUM_SUM, POINT, SPARE_POINT = 0, 1, 2, 3, 4, 6
END_POSITION, END_MOMENTUM, END_FORCE = 8, 10, 12
# Then three rows a level of the tree.
FIRST_MOMENTUM, LAST_MOMENTUM, SUBTREE_SUM = 14, 15, 16
ROWS_PER_LEVEL = 3

STATS = np.dtype(
    [
        ("lp", "f8"),
        ("energy", "f8"),
        ("step_size", "f8"),
        ("acceptance_rate", "f8"),
        ("worst_error", "f8"),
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
        ("spare_point", "i8"),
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
        # The latest transition.
        ("lp", "f8"),
        ("energy", "f8"),
        ("acceptance", "f8"),
        ("symmetric_acceptance", "f8"),
        ("worst_error", "f8"),
        ("depth", "i8"),
        ("steps", "i8"),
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
