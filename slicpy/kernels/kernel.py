"""A compiled function of arrays, and the workspaces in which it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from slicpy.arrays import Array, evaluate, topological
from slicpy.native import jit
from slicpy.native.builder import POINTER, Builder


class Kernel:
    def __init__(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        processor: jit.Processor | None = None,
    ) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        code = Builder()
        code.invoke(code.load(code.table, POINTER))
        self.text = code.finish()
        self.machine_code = jit.compiled(self.text, processor or jit.host())
        self.cost = float(sum(n.size for n in topological(outputs, lambda n: n.known)))

    def instance(self, stop: np.ndarray | None = None) -> Instance:
        return Instance(self, stop)


class Instance:
    def __init__(self, kernel: Kernel, stop: np.ndarray | None) -> None:
        self.kernel, self.stop = kernel, stop
        self.inputs = [np.zeros(one.shape, one.dtype) for one in kernel.inputs]
        self.outputs = [np.zeros(one.shape, one.dtype) for one in kernel.outputs]
        self.error: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(None)(self._compute)
        self.table = np.array([ctypes.cast(self._callback, ctypes.c_void_p).value], np.int64)
        self.address = kernel.machine_code.address

    def _compute(self) -> None:
        try:
            results = evaluate(self.kernel.outputs, dict(zip(self.kernel.inputs, self.inputs)))
        except BaseException as error:  # noqa: BLE001
            self.error = error
            results = [np.array(np.nan if o.dtype == float else 0) for o in self.outputs]
            if self.stop is not None:
                self.stop[0] = 1
        for output, result in zip(self.outputs, results):
            output[...] = result

    def run(self) -> None:
        self.error = None
        self.kernel.machine_code.run(self.table.ctypes.data)
        if self.error is not None:
            raise self.error

    def __call__(self, *values: Any) -> list[np.ndarray]:
        for buffer, value in zip(self.inputs, values, strict=True):
            buffer[...] = value
        self.run()
        return [output.copy() for output in self.outputs]
