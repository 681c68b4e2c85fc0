"""NumPy's and SciPy's functions, with their own signatures, written on the primitives.

Each module's `__all__` is a topic of the language's table; a final underscore is not in the name.
"""

from slicpy.arrays.composites.arguments import as_float, as_shape
from slicpy.arrays.composites.by_numpy import on_data
from slicpy.arrays.composites.joining import concatenate, stack
from slicpy.arrays.composites.matrices import diagonal, solve, solve_triangular
from slicpy.arrays.composites.products import matmul
from slicpy.arrays.composites.reducing import (
    all_,
    any_,
    count,
    frozen,
    logsumexp,
    max_,
    mean,
    min_,
    softmax,
    std,
    sum_,
    var,
)
from slicpy.arrays.composites.scalars import astype, power
from slicpy.arrays.composites.selecting import segment_sum, take
from slicpy.arrays.composites.sequences import cumsum
from slicpy.arrays.composites.shapes import ravel, reshape, swapaxes, transpose

__all__ = [
    "all_", "any_", "as_float", "as_shape", "astype", "concatenate", "count", "cumsum", "diagonal",
    "frozen", "logsumexp", "matmul", "max_", "mean", "min_", "on_data", "power", "ravel", "reshape",
    "segment_sum", "softmax", "solve", "solve_triangular", "stack", "std", "sum_", "swapaxes",
    "take", "transpose", "var",
]  # fmt: skip
