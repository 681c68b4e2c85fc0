"""Compiles the sampler's Numba code once, and loads the machine code from disk from then on.

The code needs nothing of Numba's at run time, so it is kept as a plain object file. Loading that
takes milliseconds, where importing Numba and starting its own cache takes over a second.
"""

import ctypes
import hashlib
import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

ENTRY_POINTS = {"fisher_scales": 6, "iterate": 7, "screen_columns": 7}  # each with its arity
DIGEST_SIZE = 32  # bytes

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
    with _lock:
        return not _loaded.cache_info().currsize and _read_cache() is None


def compile_sampler() -> Kernels:
    """Compiles the sampler or loads it from disk, unless this process has done so already."""
    with _lock:
        return _loaded()


@cache
def _loaded() -> Kernels:
    object_code = _read_cache()
    if object_code is None:
        from .kernels.export import export

        object_code = export(ENTRY_POINTS)
        _write_cache(object_code)
    return Kernels(object_code)


@cache
def _file_name() -> str:
    """Changes with the sources, the processor and the loader."""
    import llvmlite

    from slicpy.native import jit

    folder, host = Path(__file__).parent, jit.host()
    digest = hashlib.sha256(f"{llvmlite.__version__}{host.name}{sorted(host.features)}".encode())
    for source in [Path(__file__), folder / "layout.py", *sorted(folder.glob("kernels/*.py"))]:
        digest.update(source.read_bytes())
    return f"sampler-{digest.hexdigest()[:16]}.bin"


def _cache_files() -> list[Path]:
    """The places to keep the code, best first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, _file_name())]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = Path(__file__).parent / "__pycache__", Path(user_cache, "slicpy")
    return [folder / _file_name() for folder in folders]


def _read_cache() -> bytes | None:
    for path in _cache_files():
        with suppress(OSError):
            content = path.read_bytes()
            digest, object_code = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
            if hashlib.sha256(object_code).digest() == digest:  # Damaged code would crash.
                return object_code
    return None


def _write_cache(object_code: bytes) -> None:
    """If no folder is writable, each process compiles for itself."""
    for path in _cache_files():
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(object_code).digest() + object_code)
                draft.replace(path)
            return
