"""Spreads work that releases the interpreter's lock over the cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spread(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """The results in the tasks' order, so that sums of them do not depend on the cores."""
    workers = min(cores(), len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
