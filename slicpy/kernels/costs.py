"""Rough nanoseconds for one element in a vector loop. They guide choices and never results."""

from typing import Any

SIMPLE = 0.05
CHEAP = 4.5 * SIMPLE  # Anything dearer is stored and not computed twice.
GATHER = 0.4
SCATTER = 0.8
SCALAR_PENALTY = 6.0
LOOP = 4.0
PYTHON_CALL = 10_000.0

_BY_NAME = {
    **dict.fromkeys(
        """known constant result add subtract multiply negative square abs sign floor ceil trunc
        rint where maximum minimum masked_multiply less less_equal greater greater_equal equal
        not_equal logical_and logical_or logical_xor logical_not to_float to_int to_bool frozen
        in_range positive_part""".split(),  # noqa: SIM905
        SIMPLE,
    ),
    **dict.fromkeys(["divide", "sqrt", "floor_divide", "remainder", "mantissa", "exponent"], 0.4),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "expit", "decay", "sin", "cos", "tanh"], 1.2),
    "load": GATHER,
}
_SPECIAL = 5.0


def cost_of(op: Any) -> float:
    return _BY_NAME.get(getattr(op, "name", op), _SPECIAL)
