"""Draws an outcome of many rows with its arguments, and their checks, fused in a kernel."""

from __future__ import annotations

import threading
from collections.abc import Iterator

import numpy as np

from slicpy.arrays import Array, cast, total, variables_in
from slicpy.arrays.arithmetic import where
from slicpy.distributions import bulk
from slicpy.distributions.law import Draws
from slicpy.distributions.plain import Plain
from slicpy.kernels import Kernel
from slicpy.passes.sites import Site

LEAST_ROWS, LEAST_VALUES = 5_000, 10_000_000  # to repay a call a draw, and the compilation
LARGEST = 1e300  # of a location or scale that cannot overflow


def is_worth_compiling(site: Site, count: int) -> bool:
    is_large = site.value.size >= LEAST_ROWS and site.value.size * count >= LEAST_VALUES
    return is_large and site.given is None and bool(_varying(site))


def _varying(site: Site) -> list[Array]:
    """The arguments that differ by draw and by row."""
    arrays = dict.fromkeys(operand.array for operand in site.law.operands())
    return [array for array in arrays if not array.known and array.size >= LEAST_ROWS]


class CompiledSite:
    """A kernel gives the law its arguments. A normal is drawn straight into the result."""

    def __init__(self, site: Site) -> None:
        self.site, law = site, site.law
        self._is_normal = isinstance(law, Plain) and law.name == "normal"
        if self._is_normal:
            location, scale = (cast(operand.array, float) for operand in law.operands())
            valid = [abs(location) < LARGEST, (scale > 0) & (scale < LARGEST)]
            self._outputs = [location, scale, total(where(holds, 0.0, 1.0) for holds in valid)]
        else:
            self._outputs = _varying(site)
        self._inputs = variables_in(self._outputs)
        self._kernel, self._local = Kernel(self._inputs, self._outputs), threading.local()

    def draw(self, draws: Draws, out: np.ndarray | None = None) -> np.ndarray:
        site = self.site
        out = np.empty((draws.count, *site.shape), site.value.dtype) if out is None else out
        if self._is_normal:
            for row, (location, scale, faults) in zip(out, self._arguments(draws)):
                if faults:  # The law itself says what they are.
                    break
                bulk.fill_normal(draws.rng, row, location, scale)
            else:
                return out
        else:
            results: list[np.ndarray] = [
                np.empty((draws.count, *one.shape), one.dtype) for one in self._outputs
            ]
            for number, arguments in enumerate(self._arguments(draws)):
                for result, argument in zip(results, arguments):
                    result[number] = argument
            draws = Draws(draws.count, draws.rng, draws.values | dict(zip(self._outputs, results)))
        out[...] = site.draw(draws)
        return out

    def _arguments(self, draws: Draws) -> Iterator[list[np.ndarray]]:
        """For each draw in turn, in the same buffers."""
        if not hasattr(self._local, "instance"):
            self._local.instance = self._kernel.instance()
        instance = self._local.instance
        for number in range(draws.count):
            for leaf, buffer in zip(self._inputs, instance.inputs):
                buffer[...] = draws.values[leaf][number % len(draws.values[leaf])]
            instance.run()
            yield instance.outputs
