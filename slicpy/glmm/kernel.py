"""A kernel whose arguments go by name, and small linear algebra on its values."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from slicpy.native import jit, store
from slicpy.native.builder import FLOAT, INT, POINTER, Builder, Value

Vector = Sequence[Value]
Triangle = dict[tuple[int, int], Value]
"""The entries (a, b) of a matrix with b <= a."""


_PACKAGE = Path(__file__).parents[1]
_SOURCES = [
    (file.path, file.stat().st_size, file.stat().st_mtime_ns)
    for folder in ("native", "arrays", "kernels", "glmm")
    for file in os.scandir(_PACKAGE / folder)
    if file.name.endswith(".py")
]
"""Whatever may change a kernel's text, as it was when imported."""


class _Loaded:
    """From a line that gives the arguments' names and the scratch planes, then an object file."""

    def __init__(self, stored: bytes) -> None:
        header, object_code = stored.split(b"\n", 1)
        self.arguments, self.scratch_planes = json.loads(header)
        self._engine = jit.load_object(object_code)
        address = self._engine.get_function_address("kernel")
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


_loaded: dict[str, _Loaded] = {}


class Kernel:
    """A subclass writes instructions in `_write`. Call it with every argument as a keyword.

    Merely writing them takes as long as a small fit. So the machine code is kept, in this process
    and on disk, under `structure`: text that holds all that the instructions depend on.
    """

    def __init__(self, structure: str) -> None:
        key = f"{type(self).__name__} {structure}"
        if key not in _loaded:
            name = store.file_name("glmm", [key.encode(), repr(_SOURCES).encode()])
            _loaded[key] = _Loaded(store.read(name) or self._compile(name))
        self._machine_code = _loaded[key]
        self.scratch_planes: int = self._machine_code.scratch_planes

    def _write(self) -> None:
        raise NotImplementedError

    def _compile(self, name: str) -> bytes:
        self.code = Builder(jit.host().features)
        self.zero = self.code.constant(0.0).widen()
        self._places: dict[str, int] = {}
        self.scratch_planes = 0
        self._write()
        header = json.dumps([list(self._places), self.scratch_planes])
        text = self.code.finish()
        with jit.parsed(text) as module:
            module.verify()
            stored = header.encode() + b"\n" + jit.emit_object(module)
        # SciPy's functions get their symbols only as the instructions are written.
        if "@scipy." not in text:
            store.write(name, stored)
        return stored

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

    def bind(self, **arguments: np.ndarray | int) -> Callable[..., None]:
        """A call that is cheap to repeat. It keeps the arrays alive, and sees changes to them."""
        given = [arguments[name] for name in self._machine_code.arguments]
        words = [a.ctypes.data if isinstance(a, np.ndarray) else a for a in given]
        table = (ctypes.c_int64 * len(words))(*words)
        return lambda alive=given: self._machine_code.run(table)

    def __call__(self, **arguments: np.ndarray | int) -> None:
        self.bind(**arguments)()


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
