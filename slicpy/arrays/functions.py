"""The table of the language's functions, by name and by their NumPy or SciPy original."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from slicpy.arrays import arithmetic as ops
from slicpy.arrays import composites as c
from slicpy.arrays import linalg, movement, special
from slicpy.arrays.array import size
from slicpy.arrays.elementwise import Elementwise, as_array
from slicpy.arrays.indexing import getitem, static
from slicpy.arrays.surface import BY_SOURCE, FUNCTIONS, Function

ELEMENTWISE = {
    op.name: op
    for module in (ops, special)
    for op in vars(module).values()
    if isinstance(op, Elementwise)
}

_BROADCASTING: dict[str, Callable[..., Any]] = {
    **ELEMENTWISE,
    "power": c.power,
    "xlogy": ops.xlogy,
    "xlog1py": ops.xlog1py,
    "logit": lambda p: ops.log(p) - ops.log1p(-as_array(p)),
    "log_expit": lambda x: -ops.softplus(-as_array(x)),
    "isnan": lambda x: ops.not_equal(x, x),
    "isinf": lambda x: ops.absolute(x) == np.inf,
    "isfinite": lambda x: ops.absolute(x) < np.inf,
}

_OTHERS: dict[str, Callable[..., Any]] = {
    "getitem": getitem,
    "shape": lambda a: tuple(map(size, as_array(a).shape)),
    "size": lambda a: as_array(c.count(as_array(a), range(as_array(a).ndim))),
    "ndim": lambda a: as_array(a).ndim,
    "array": as_array,
    "astype": c.astype,
    "zeros": lambda shape: movement.full(c.as_shape(shape), 0.0),
    "ones": lambda shape: movement.full(c.as_shape(shape), 1.0),
    "eye": lambda n: linalg.identity(static(n)),
    "arange": c.on_data(np.arange),
    "broadcast_to": lambda a, shape: movement.broadcast(as_array(a), c.as_shape(shape)),
    "reshape": c.reshape,
    "ravel": c.ravel,
    "transpose": c.transpose,
    "swapaxes": c.swapaxes,
    "concatenate": c.concatenate,
    "stack": c.stack,
    "take": c.take,
    "segment_sum": c.segment_sum,
    "diagonal": c.diagonal,
    "tril": lambda m, k=0: linalg.triangle(as_array(m), True, k),
    "triu": lambda m, k=0: linalg.triangle(as_array(m), False, k),
    "sum": c.sum_,
    "mean": c.mean,
    "var": c.var,
    "std": c.std,
    "max": c.max_,
    "min": c.min_,
    "any": c.any_,
    "all": c.all_,
    "cumsum": c.cumsum,
    "logsumexp": c.logsumexp,
    "softmax": c.softmax,
    "matmul": c.matmul,
    "cholesky": lambda a: linalg.cholesky(c.as_float(a)),
    "solve": c.solve,
    "solve_triangular": c.solve_triangular,
    "nonzero": c.on_data(np.nonzero),
}

_ALIASES: dict[str, list[Any]] = {
    "logical_and": [np.bitwise_and],
    "logical_or": [np.bitwise_or],
    "logical_xor": [np.bitwise_xor],
    "logical_not": [np.invert],
    "abs": [np.fabs],
    "power": [np.float_power],
    "max": [np.amax],
    "min": [np.amin],
}


def _register(name: str, lower: Callable[..., Any], broadcasts: bool) -> None:
    originals = [vars(module).get(name) for module in (np, np.linalg, scipy.special)]
    sources = [source for source in originals if source] + _ALIASES.get(name, [])
    FUNCTIONS[name] = Function(name, lower, sources[0] if sources else None, broadcasts)
    BY_SOURCE.update(dict.fromkeys(sources, FUNCTIONS[name]))


for _name, _lower in (_BROADCASTING | _OTHERS).items():
    _register(_name, _lower, _name in _BROADCASTING)
