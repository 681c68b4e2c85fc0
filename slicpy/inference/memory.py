"""Refuses what cannot fit in memory before it starts."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from slicpy.errors import TooLarge

ALWAYS_FITS = 1 << 27  # bytes; below this nothing is looked up, so that small fits pay nothing
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = [
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
]


def available() -> int:
    """The bytes that this process may still take, under any container or address-space limit."""
    import psutil

    room = [psutil.virtual_memory().available]
    for limit, statistics, key in _CGROUP_FILES:
        with suppress(OSError, ValueError, KeyError):
            used = dict(line.split() for line in (_CGROUP / statistics).read_text().splitlines())
            room.append(int((_CGROUP / limit).read_text()) - int(used[key]))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            room.append(most - process.memory_info().vms)
    return max(min(room), 0)


def check_fits(size: int, request: str, repair: str) -> None:
    if size > ALWAYS_FITS and size > (room := available()):
        raise TooLarge(
            f"{request} needs {size / 2**30:,.1f} GiB of memory, and {room / 2**30:,.1f} GiB is "
            f"free. {repair}"
        )
