"""Logarithms of tail probabilities that need iteration, with their first partial derivatives.

Each is a scalar Numba function in a module of this package, compiled on first use. It takes the
number of the argument to differentiate by (or `VALUE`), and then the arguments. Invalid arguments
give NaN. Where a probability is exactly 0 or 1 at the edge of its support, the partials are 0.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import ArrayLike

from slicpy.native.builder import Value
from slicpy.native.ufunc import as_numpy

VALUE = -1


@dataclass(frozen=True)
class Tail:
    """A log probability, or its derivative in argument number `by`."""

    module: str
    name: str
    arity: int
    by: int = VALUE

    def llvm(self, *values: Value) -> Value:
        if len(values) != self.arity:
            raise TypeError(f"{self.name} takes {self.arity} arguments, not {len(values)}.")
        _compile(self.module, self.name, self.arity)
        return values[0].code.by_lane(f"slicpy.{self.name}", self.by, *values)

    def numpy(self, *arrays: ArrayLike) -> np.ndarray:
        return _numpy_form(self)(*arrays)

    def partial(self, index: int) -> Tail:
        if self.by != VALUE:
            raise NotImplementedError(f"{self.name} has no second derivatives.")
        return replace(self, by=range(self.arity)[index])


@functools.cache
def _compile(module: str, name: str, arity: int) -> Any:
    """Register the function's symbol. The cache keeps its machine code alive."""
    import numba

    function = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    signature = numba.float64(*[numba.float64] * (arity + 1))
    compiled = numba.cfunc(signature, cache=True, error_model="numpy")(function)
    llvm.add_symbol(f"slicpy.{name}", compiled.address)
    return compiled


@functools.cache
def _numpy_form(tail: Tail) -> Callable[..., np.ndarray]:
    return as_numpy(tail.llvm, wide=False)


log_gammainc = Tail("gamma", "log_gammainc", 2)
log_gammaincc = Tail("gamma", "log_gammaincc", 2)
log_betainc = Tail("beta", "log_betainc", 4)
log_beta_binomial_cdf = Tail("beta", "log_beta_binomial_cdf", 4)
log_skew_normal_cdf = Tail("quadrature", "log_skew_normal_cdf", 2)
log_von_mises_cdf = Tail("quadrature", "log_von_mises_cdf", 2)
