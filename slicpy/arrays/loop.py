"""The step of a scan, as a closed graph, and its evaluation by NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays.array import Array
from slicpy.arrays.nodes import topological


@dataclass(frozen=True, eq=False)
class Body:
    """One step, as a graph whose only leaves are these variables and literals.

    A scan's inputs are the first carries, the sequences, and the values of the constants. Its
    results are the last carries, each carry as it entered every step, and the stacked outputs.
    """

    carries: tuple[Array, ...]
    elements: tuple[Array, ...]
    constants: tuple[Array, ...]
    updates: tuple[Array, ...]
    outputs: tuple[Array, ...]

    @property
    def leaves(self) -> tuple[Array, ...]:
        return (*self.carries, *self.elements, *self.constants)

    @property
    def roots(self) -> tuple[Array, ...]:
        return (*self.updates, *self.outputs)

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        first, second = len(self.carries), len(self.carries) + len(self.elements)
        return list(inputs[:first]), list(inputs[first:second]), list(inputs[second:])

    def contains(self, test: Callable[[Array], bool]) -> bool:
        """Whether any node passes the test, here or in a scan within."""
        return any(
            test(found) or (found.dtype is tuple and found.attrs[0].contains(test))
            for found in topological(self.roots)
        )

    def run(self, values: Sequence[np.ndarray], steps: int, backwards: bool) -> list[np.ndarray]:
        """The results, from inputs that have a leading axis of draws."""
        carried, sequences, constants = self.split(values)
        draws, recorded = max(map(len, values)), (*self.carries, *self.outputs)
        records: list[np.ndarray] = [np.empty((draws, steps, *x.shape), x.dtype) for x in recorded]
        order = topological(self.roots, lambda found: found.known)
        now = {found: found.value[None] for found in order if found.known}
        now.update(zip(self.constants, constants))
        work = [found for found in order if found.inputs and not found.known]
        for t in reversed(range(steps)) if backwards else range(steps):
            now.update(zip(self.carries, carried))
            now.update(zip(self.elements, [sequence[:, t] for sequence in sequences]))
            for found in work:
                now[found] = found.op.numpy(found, *[now[child] for child in found.inputs])
            for record, found in zip(records, recorded):
                record[:, t] = now[found]
            carried = [now[update] for update in self.updates]
        return [*carried, *records]
