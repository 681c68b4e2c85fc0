"""The run-time numbers and addresses of a kernel, and the layout of an instance's workspace."""

from __future__ import annotations

from typing import Any

import numpy as np

from slicpy.kernels.terms import Buffer, address_of
from slicpy.native.builder import INT, POINTER, Builder, Value

ALIGNMENT = 64


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    start = -address_of(memory) % ALIGNMENT
    return memory[start : start + size].view(dtype)


def itemsize(buffer: Buffer) -> int:
    return 1 if buffer.dtype is bool else 8


class Table:
    """Entry 0 is the address of an instance's Python callback."""

    def __init__(self, code: Builder) -> None:
        self.code = code
        self.entries = [0]
        self.relative: list[int] = []  # the entries that count from the start of the workspace
        self.shared: list[np.ndarray] = []  # what other entries point to
        self.starts: dict[Buffer, int] = {}
        self.size = 0
        self.margin = 0  # bytes by which the idle lanes of a vector may overshoot a buffer
        self._constants: dict[int, int] = {}
        self._addresses: dict[tuple[Buffer, int], int] = {}

    def _entry(self, number: float) -> int:
        is_float = isinstance(number, float)
        self.entries.append(int(np.float64(number).view(np.int64) if is_float else number))
        return len(self.entries) - 1

    def reference(self, number: float) -> Value:
        """A pointer to a number."""
        return self.code.table.offset(self._entry(number))

    def number(self, number: float, kind: str = INT) -> Value:
        return self.code.load(self.reference(number), kind)

    def constants(self, array: np.ndarray) -> Value:
        """A pointer to a C-contiguous array that outlives the code."""
        if id(array) not in self._constants:
            self.shared.append(array)
            self._constants[id(array)] = self._entry(address_of(array))
        return self.code.load(self.code.table.offset(self._constants[id(array)]), POINTER)

    def start_of(self, buffer: Buffer) -> int:
        """Its place in the workspace, in bytes. Buffers lie in the order of their first mention."""
        if buffer not in self.starts:
            self.starts[buffer] = self.size
            self.size += -(-buffer.size * itemsize(buffer) // ALIGNMENT) * ALIGNMENT
        return self.starts[buffer]

    def address(self, buffer: Buffer, offset: int = 0) -> Value:
        key = (buffer, offset)
        if key not in self._addresses:
            if buffer.contents is None:
                start = self.start_of(buffer)
                self.relative.append(len(self.entries))
            else:
                start = address_of(buffer.contents)
                self.shared.append(buffer.contents)
            self._addresses[key] = self._entry(start + offset * itemsize(buffer))
        return self.code.load(self.code.table.offset(self._addresses[key]), POINTER)
