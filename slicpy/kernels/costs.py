"""Rough nanoseconds for one element in a vector loop. They guide choices and never results."""

import functools
import re

from slicpy.arrays.elementwise import KINDS, Elementwise
from slicpy.native.builder import Builder, Value

SIMPLE = 0.035
CHEAP = 6.5 * SIMPLE  # Anything dearer is stored and not computed twice.
HEAVY = 18 * SIMPLE  # An op this dear is a long chain of instructions that wait for each other.
GATHER = 0.4
SCATTER = 0.7
LOOP = 4.0
PYTHON_CALL = 10_000.0
_DIVISION = 0.3
_LIBRARY_CALL = 10.0


def as_scalar(cost: float) -> float:
    return min(6 * cost, cost + 6.0)


@functools.lru_cache(1024)
def cost_of(op: Elementwise, *dtypes: type) -> float:
    """From the instructions of the op's vector form."""
    code = Builder(lanes=1)
    op.llvm(*(Value(code, f"%x{k}", KINDS[dtype], True, 0) for k, dtype in enumerate(dtypes)))
    text = code.finish()
    instructions = len(re.findall(r"= (?!bitcast|insertelement|shufflevector)", text))
    divisions = len(re.findall(r"= fdiv|= call .*@llvm\.sqrt", text))
    calls = len(re.findall(r"%v\d+ = call double @(?!llvm)", text))
    return instructions * SIMPLE + divisions * _DIVISION + calls * _LIBRARY_CALL
