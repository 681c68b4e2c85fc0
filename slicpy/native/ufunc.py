"""Runs a function of builder values on NumPy arrays, so that it is written only once."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from slicpy.native import jit
from slicpy.native.builder import FLOAT, INT, LANES, POINTER, Builder, Value


def as_numpy(
    function: Callable[..., Value], processor: jit.Processor | None = None, wide: bool = True
) -> Callable[..., np.ndarray]:
    """A broadcasting float64 function, compiled on first call from the wide or the scalar form."""

    @functools.cache
    def kernel(arity: int) -> jit.MachineCode:
        target = processor or jit.host()
        code = Builder(target.features)
        count = code.load(code.table, INT)
        output, *inputs = (code.load(code.table.offset(i + 1), POINTER) for i in range(arity + 1))
        with code.loop(count, LANES if wide else 1) as loop:
            values = [code.load(start.offset(loop.index), FLOAT, wide) for start in inputs]
            code.store(output.offset(loop.index), function(*values))
        return jit.compiled(code.finish(), target)

    def apply(*arguments: ArrayLike) -> np.ndarray:
        joint = np.broadcast(*arguments)
        size = joint.size
        buffers = [np.empty(size + LANES) for _ in range(len(arguments) + 1)]
        for buffer, argument in zip(buffers[1:], arguments):
            buffer[:size].reshape(joint.shape)[...] = argument
            buffer[size:] = np.nan
        if size:
            table = np.array([size, *(buffer.ctypes.data for buffer in buffers)], np.int64)
            kernel(len(arguments)).run(table.ctypes.data)
        return buffers[0][:size].reshape(joint.shape)[()]

    return apply
