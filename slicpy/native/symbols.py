"""Gives names to native functions, so that the text of a kernel holds no addresses."""

from __future__ import annotations

import ctypes
import functools
import importlib

import llvmlite.binding as llvm

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def scipy_address(module: str, name: str) -> int:
    """The C pointer of, say, `dgemv` in `scipy.linalg.cython_blas`."""
    capsule = importlib.import_module(module).__pyx_capi__[name]
    return _capsule_pointer(capsule, _capsule_name(capsule))


@functools.cache
def scipy_symbol(module: str, name: str) -> str:
    """A symbol by which kernels can call a function of SciPy's Cython tables."""
    symbol = f"{module}.{name}"
    llvm.add_symbol(symbol, scipy_address(module, name))
    return symbol
