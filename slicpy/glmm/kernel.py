"""A kernel whose arguments go by name, and small linear algebra on its values."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable, Sequence

import llvmlite.binding as llvm
import numpy as np

from slicpy.native import jit, store
from slicpy.native.builder import FLOAT, INT, POINTER, Builder, Value

Vector = Sequence[Value]
Triangle = dict[tuple[int, int], Value]
"""The entries (a, b) of a matrix with b <= a."""


class Kernel:
    """Write instructions with `code`, then `finish`, then call with every argument as a keyword."""

    def __init__(self) -> None:
        self.code = Builder(jit.host().features)
        self.zero = self.code.constant(0.0).widen()
        self._places: dict[str, int] = {}

    def _argument(self, name: str, kind: str) -> Value:
        place = self._places.setdefault(name, len(self._places))
        return self.code.load(self.code.table.offset(place), kind)

    def integer(self, name: str) -> Value:
        return self._argument(name, INT)

    def array(self, name: str) -> Value:
        return self._argument(name, POINTER)

    def number(self, name: str, index: Value | int = 0) -> Value:
        """An element of an array that the kernel does not change."""
        return self.code.load(self.array(name).offset(index), FLOAT)

    def read(self, pointer: Value, index: Value | int) -> Value:
        return self.code.reload(pointer.offset(index), FLOAT, wide=True)

    def write(self, pointer: Value, index: Value | int, value: Value) -> None:
        self.code.store(pointer.offset(index), value.widen())

    def add_to(self, pointer: Value, index: Value | int, value: Value) -> None:
        self.write(pointer, index, self.read(pointer, index) + value)

    def finish(self) -> None:
        self._engine = _machine_code(self.code.finish())
        address = self._engine.get_function_address("kernel")
        self._run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)

    def __call__(self, **arguments: np.ndarray | int) -> None:
        given = [arguments[name] for name in self._places]
        words = [a.ctypes.data if isinstance(a, np.ndarray) else a for a in given]
        table = np.array(words, np.int64)
        self._run(table.ctypes.data)


@functools.lru_cache(jit.KEPT_KERNELS)
def _machine_code(text: str) -> llvm.ExecutionEngine:
    """There are few distinct texts, and compiling one takes longer than a small fit."""
    name = store.file_name("glmm", [text.encode()])
    object_code = store.read(name)
    if object_code is None:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
        object_code = jit.emit_object(module)
        store.write(name, object_code)
    return jit.load_object(object_code)


def total(values: Iterable[Value]) -> Value:
    first, *rest = values
    return sum(rest, first)


def dot(left: Vector, right: Vector) -> Value:
    return total(a * b for a, b in zip(left, right))


def lower_triangle(size: int) -> list[tuple[int, int]]:
    return [(a, b) for a in range(size) for b in range(a + 1)]


class Cholesky:
    """R with R R' equal to a given matrix."""

    def __init__(self, matrix: Triangle, size: int) -> None:
        self._below: Triangle = {}
        self.inverse_diagonal: list[Value] = []
        for a, b in lower_triangle(size):
            rest = matrix[a, b]
            for c in range(b):
                rest = rest - self._below[a, c] * self._below[b, c]
            if a == b:
                self.inverse_diagonal.append(1.0 / rest.code.intrinsic("sqrt", rest))
            else:
                self._below[a, b] = rest * self.inverse_diagonal[b]

    def solve(self, vector: Vector) -> list[Value]:
        solution: list[Value] = []
        for a, rest in enumerate(vector):
            for b in range(a):
                rest = rest - self._below[a, b] * solution[b]
            solution.append(rest * self.inverse_diagonal[a])
        return solution

    def solve_transposed(self, vector: Vector) -> list[Value]:
        solution = list(vector)
        for a in reversed(range(len(vector))):
            for b in range(a + 1, len(vector)):
                solution[a] = solution[a] - self._below[b, a] * solution[b]
            solution[a] = solution[a] * self.inverse_diagonal[a]
        return solution
