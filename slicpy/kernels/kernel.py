"""A compiled function of arrays, and the workspaces in which it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slicpy.arrays import Array
from slicpy.arrays.axes import Shape
from slicpy.kernels import tiles
from slicpy.kernels.emission import emit
from slicpy.kernels.frames import Frame
from slicpy.kernels.lowering import Fallback, Lowering
from slicpy.kernels.table import ALIGNMENT, Table, aligned_zeros
from slicpy.kernels.terms import Program, address_of
from slicpy.native import jit
from slicpy.native.builder import Builder

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)


class _Place(NamedTuple):
    """A C-contiguous array in every workspace."""

    start: int
    shape: Shape
    dtype: type


class Kernel:
    """Machine code that computes `outputs` from the variables in `inputs`.

    `cost` estimates the nanoseconds of a call, `text` is the LLVM IR, and `str` lists the loops.
    """

    def __init__(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        processor: jit.Processor | None = None,
    ) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        processor = processor or jit.host()
        program = Program()
        sources = [tiles.dense(program, one.shape, one.dtype) for one in self.inputs]
        targets = [tiles.dense(program, one.shape, one.dtype) for one in self.outputs]
        fallbacks: list[Fallback] = []
        lowering = Lowering(program, dict(zip(self.inputs, sources)), fallbacks)
        lowering.lower(self.outputs)
        for target, output in zip(targets, self.outputs):
            lowering.put(target, output)

        code = Builder(processor.features, processor.lanes)
        table = Table(code)
        frame = Frame(table)
        self._lines = emit(program, program.block, [view.buffer for view in targets], frame)
        self.text, self.cost = code.finish(), frame.cost
        self.machine_code = jit.compiled(self.text, processor)

        def place(view: tiles.View) -> _Place | np.ndarray:
            if view.buffer is None:
                return view.array
            return _Place(table.start_of(view.buffer), view.shape, view.buffer.dtype)

        self._sources, self._targets = list(map(place, sources)), list(map(place, targets))
        self._fallbacks = [
            (node, list(map(place, arguments)), {k: place(view) for k, view in results.items()})
            for node, arguments, results in fallbacks
        ]
        self._entries = np.array(table.entries, np.int64)
        self._relative, self._shared = np.array(table.relative, int), table.shared
        self._margin = table.margin + ALIGNMENT
        self._size = table.size + 2 * self._margin

    def instance(self, stop: np.ndarray | None = None) -> Instance:
        """A workspace for one thread. If a Python callback raises, `stop[0]` is set to 1."""
        return Instance(self, stop)

    def __str__(self) -> str:
        return "\n".join(self._lines) or "no loops"


class Instance:
    """Write `inputs`, `run`, and read `outputs`; or call `address` with a pointer to `table`."""

    def __init__(self, kernel: Kernel, stop: np.ndarray | None) -> None:
        self.kernel, self.stop = kernel, stop
        self.error: BaseException | None = None
        self._memory = aligned_zeros(kernel._size, np.uint8)[kernel._margin :]
        self.inputs = [self._array(place) for place in kernel._sources]
        self.outputs = [self._array(place) for place in kernel._targets]
        self.address = kernel.machine_code.address
        self.table = kernel._entries.copy()
        self.table[kernel._relative] += address_of(self._memory)
        self._table_address = address_of(self.table)
        if kernel._fallbacks:
            self._callback = _CALLBACK(self._call_python)
            self.table[0] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _array(self, place: _Place | np.ndarray) -> np.ndarray:
        if isinstance(place, np.ndarray):
            return place
        return np.ndarray(place.shape, place.dtype, self._memory, place.start)

    def _call_python(self, number: int) -> None:
        node, arguments, places = self.kernel._fallbacks[number]
        try:
            with np.errstate(all="ignore"):
                result = node.op.numpy(node, *[self._array(one)[None] for one in arguments])
            for item, place in places.items():
                self._array(place)[...] = (result[item] if node.dtype is tuple else result)[0]
        except BaseException as error:  # Nothing can be raised through machine code.
            if self.error is None:
                self.error = error
            for array in map(self._array, places.values()):
                array[...] = np.nan if array.dtype == float else 0
            if self.stop is not None:
                self.stop[0] = 1

    def run(self) -> None:
        """Releases the GIL, and raises what a callback raised."""
        self.error = None
        self.kernel.machine_code.run(self._table_address)
        if self.error is not None:
            raise self.error

    def __call__(self, *values: Any) -> list[np.ndarray]:
        for buffer, value in zip(self.inputs, values, strict=True):
            buffer[...] = value
        self.run()
        return [output.copy() for output in self.outputs]
