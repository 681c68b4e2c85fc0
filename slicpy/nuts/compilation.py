"""Compiles the sampler's Numba code once, and loads the machine code from disk from then on.

The code needs nothing of Numba's at run time, so it is kept as a plain object file. Loading that
takes milliseconds, where importing Numba and starting its own cache takes over a second.
"""

import ctypes
import threading
from functools import cache
from pathlib import Path

ENTRY_POINTS = {"fisher_scales": 6, "iterate": 7, "screen_columns": 7}  # each with its arity

_lock = threading.Lock()


class Kernels:
    """The entry points. They take addresses and counts, return a count, and release the GIL."""

    def __init__(self, object_code: bytes) -> None:
        from slicpy.native import jit

        self._engine = jit.load_object(object_code)
        self.fisher_scales, self.iterate, self.screen_columns = (
            ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arity)(
                self._engine.get_function_address(name)
            )
            for name, arity in ENTRY_POINTS.items()
        )


def needs_compiling() -> bool:
    """Whether the one-time compilation, which takes some seconds, is still to come."""
    from slicpy.native import store

    with _lock:
        return not _loaded.cache_info().currsize and store.read(_file_name()) is None


def compile_sampler() -> Kernels:
    """Compiles the sampler or loads it from disk, unless this process has done so already."""
    with _lock:
        return _loaded()


@cache
def _loaded() -> Kernels:
    from slicpy.native import store

    object_code = store.read(_file_name())
    if object_code is None:
        from .kernels.export import export

        object_code = export(ENTRY_POINTS)
        store.write(_file_name(), object_code)
    return Kernels(object_code)


@cache
def _file_name() -> str:
    from slicpy.native import store

    folder = Path(__file__).parent
    sources = [Path(__file__), folder / "layout.py", *sorted(folder.glob("kernels/*.py"))]
    return store.file_name("sampler", (source.read_bytes() for source in sources))
