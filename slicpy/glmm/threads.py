"""Spreads work that releases the interpreter's lock over the cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from slicpy.inference.chains import usable_cores

Task = TypeVar("Task")
Result = TypeVar("Result")


def spread(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """The results in the tasks' order, so that sums of them do not depend on the cores."""
    workers = min(usable_cores(), len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
