"""The array graph: differentiable arithmetic on values of concrete shape, spelt as in NumPy."""

from slicpy.arrays.array import (
    Array,
    data,
    evaluate,
    evaluate_draws,
    literal,
    size,
    variable,
    variables_in,
)
from slicpy.arrays.elementwise import as_array, cast
from slicpy.arrays.functions import FUNCTIONS
from slicpy.arrays.gradient import gradient, pull_back
from slicpy.arrays.nodes import rewrite, substitute, topological
from slicpy.arrays.reductions import total

__all__ = [
    "FUNCTIONS",
    "Array",
    "as_array",
    "cast",
    "data",
    "evaluate",
    "evaluate_draws",
    "gradient",
    "literal",
    "pull_back",
    "rewrite",
    "size",
    "substitute",
    "topological",
    "total",
    "variable",
    "variables_in",
]
