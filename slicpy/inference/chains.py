"""Runs chains on threads, shows their progress, and stops them on Ctrl-C."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from slicpy import nuts

T = TypeVar("T")
QUIET_SECONDS = 0.3  # A run that ends sooner shows no bar.
REFRESH_SECONDS = 0.1


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prepare_sampler(announce: bool) -> None:
    if announce and nuts.needs_compiling():
        print("slicpy: compiling the sampler, once for this installation...", file=sys.stderr)
    nuts.compile_sampler()


def run_all(
    jobs: Sequence[Callable[[], T]], counts: np.ndarray, draws: int, stop: np.ndarray, show: bool
) -> tuple[list[T], bool]:
    """The results, and whether Ctrl-C cut them short. `counts` has each job's progress."""

    def guarded(job: Callable[[], T]) -> T:
        try:
            return job()
        except BaseException:
            stop[0] = 1
            raise

    interrupted = False
    with ThreadPoolExecutor(min(len(jobs), usable_cores())) as pool:
        futures = [pool.submit(guarded, job) for job in jobs]
        try:
            if wait(futures, QUIET_SECONDS).not_done:
                with _bars(counts, draws, show) as refresh:
                    while wait(futures, REFRESH_SECONDS).not_done:
                        refresh()
        except KeyboardInterrupt:
            interrupted, stop[0] = True, 1
    return [future.result() for future in futures], interrupted


@contextmanager
def _bars(counts: np.ndarray, draws: int, show: bool) -> Iterator[Callable[[], Any]]:
    if not show:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bars:
        tasks = [bars.add_task("", total=draws) for _ in counts]

        def refresh() -> None:
            for chain, (task, (warmup, done)) in enumerate(zip(tasks, counts.tolist())):
                stage = "sampling" if done else f"warm-up {warmup}" if warmup else "waiting"
                bars.update(task, completed=done, description=f"chain {chain}: {stage:12}")
            bars.refresh()

        yield refresh
        refresh()
