"""Keeps machine code that does not depend on a model's data on disk, for later processes."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import llvmlite

from slicpy.native import jit

DIGEST_SIZE = 32  # bytes


def file_name(kind: str, sources: Iterable[bytes]) -> str:
    """Changes with the sources, the processor and the loader."""
    host = jit.host()
    digest = hashlib.sha256(f"{llvmlite.__version__}{host.name}{sorted(host.features)}".encode())
    for source in sources:
        digest.update(source)
    return f"{kind}-{digest.hexdigest()[:16]}.bin"


def folders() -> list[Path]:
    """The places to keep the code, best first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).parent / "__pycache__", Path(user_cache, "slicpy")]


def read(name: str) -> bytes | None:
    for folder in folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            digest, object_code = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
            if hashlib.sha256(object_code).digest() == digest:  # Damaged code would crash.
                return object_code
    return None


def write(name: str, object_code: bytes) -> None:
    """If no folder is writable, each process compiles for itself."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as drafts:
                draft = Path(drafts, name)
                draft.write_bytes(hashlib.sha256(object_code).digest() + object_code)
                draft.replace(folder / name)
            return
