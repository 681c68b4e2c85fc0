"""Compiles the sampler's Numba code once, and loads it from disk from then on."""

import sys
import threading
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .layout import CHAIN, STATS

_lock = threading.Lock()


class Kernels(NamedTuple):
    iterate: Any
    estimate_scales: Any
    screen_columns: Any


def needs_compiling() -> bool:
    """Whether the one-time compilation, which takes some seconds, is still to come."""
    with _lock:
        return not all(kernel.signatures or _is_on_disk(kernel) for kernel in _declared())


def compile_sampler() -> Kernels:
    """Compiles the sampler or loads it from disk, unless this process has done so already."""
    with _lock:
        return _compiled()


@cache
def _compiled() -> Kernels:
    from numba import float64, from_dtype, int64

    vector, matrix = float64[::1], float64[:, ::1]
    kernels = _declared()
    records = from_dtype(CHAIN)[::1], from_dtype(STATS)[::1]
    kernels.iterate.compile((*records, int64, int64, int64, int64))
    kernels.estimate_scales.compile((matrix, matrix, vector))
    kernels.screen_columns.compile((float64[:, :, ::1].copy(readonly=True), matrix, vector, vector))
    for kernel in kernels:
        kernel.disable_compile()
    return kernels


@cache
def _declared() -> Kernels:
    import numba
    from llvmlite.binding import get_host_cpu_name

    from .kernels.iterate import estimate_scales, iterate
    from .kernels.screening import screen_columns

    # Numba notices changes only to a function's own file, so its name carries all the others.
    folder = Path(__file__).parent
    sources = [folder / "layout.py", *sorted(folder.glob("kernels/*.py"))]
    stamps = [zlib.crc32(source.read_bytes()) for source in sources]
    stamp = zlib.crc32(f"{stamps}{numba.__version__}{sys.version}{get_host_cpu_name()}".encode())

    def declare(function: Any) -> Any:
        function.__qualname__ = f"{function.__name__}_{stamp:08x}"
        options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            return numba.njit(function, cache=True, **options)
        except RuntimeError:  # No folder is writable, so each process compiles for itself.
            return numba.njit(function, **options)

    return Kernels(declare(iterate), declare(estimate_scales), declare(screen_columns))


def _is_on_disk(kernel: Any) -> bool:
    folder = kernel.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*{kernel.py_func.__qualname__}*.nbc"))
