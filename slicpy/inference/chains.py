"""Runs chains or folds, on threads or on an executor, shows their progress, and heeds Ctrl-C."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pickle import PicklingError
from typing import Any, TypeVar

import numpy as np

from slicpy import nuts

T = TypeVar("T")
Job = Callable[[np.ndarray, np.ndarray], T]
"""Takes its two counters, of warm-up iterations and of draws, and the flag that says to stop."""

QUIET_SECONDS = 0.3  # A run that ends sooner shows no bar.
REFRESH_SECONDS = 0.1
GRACE_SECONDS = 3.0  # for an executor's workers to hand in what they have, once told to stop
MOST_BARS = 12


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prepare_sampler(announce: bool) -> None:
    if announce and nuts.needs_compiling():
        print("slicpy: compiling the sampler, once for this installation...", file=sys.stderr)
    nuts.compile_sampler()


def run_all(
    jobs: Sequence[Job[T]],
    total: int,
    show: bool,
    executor: Any = None,
    noun: str = "chain",
    stop: np.ndarray | None = None,
) -> tuple[list[T | None], bool]:
    """Each job's result, or None if it was stopped before it began; and whether Ctrl-C came.

    Args:
        total: The draws that a job counts up to.
        executor: Where they run, which may take pickling them; by default on threads.
        stop: The flag for jobs on those threads, if they share it with something made earlier.
    """
    if executor is not None:
        return _on_executor(jobs, total, show, executor, noun)
    flag = np.zeros(1, np.int64) if stop is None else stop
    counts, futures = np.zeros((len(jobs), 2), np.int64), []
    interrupted = False
    with ThreadPoolExecutor(min(len(jobs), usable_cores())) as pool:
        try:
            for job, own in zip(jobs, counts):
                futures.append(pool.submit(unless_stopped, job, own, flag))
            _follow(futures, counts, total, show, noun)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            flag[0] = 1
    return _results(futures, len(jobs), interrupted), interrupted


def unless_stopped(job: Job[T], counts: np.ndarray, stop: np.ndarray) -> T | None:
    counts[:] = 0  # It may be a second attempt, after a worker died.
    return None if stop[0] else job(counts, stop)


def _on_executor(
    jobs: Sequence[Job[T]], total: int, show: bool, executor: Any, noun: str
) -> tuple[list[T | None], bool]:
    from slicpy.inference.workers import connected

    futures: list[Future[T | None]] = []
    interrupted = False
    with connected(executor, len(jobs)) as link:
        try:
            for number, job in enumerate(jobs):
                futures.append(link.submit(job, number))
            _follow(futures, link.board.counts, total, show, noun)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            link.board.stop[0] = 1
            with suppress(KeyboardInterrupt):
                wait(futures, GRACE_SECONDS)
            for future in futures:
                future.cancel()
    try:
        return _results(futures, len(jobs), interrupted), interrupted
    except (PicklingError, AttributeError) as error:
        if "pickle" in str(error) or "local object" in str(error):
            error.add_note(
                "Workers import a model's own functions by name. Define them with def at the top "
                "level of a module; or use Dask, which sends any function."
            )
        raise


def _results(futures: list[Future[T | None]], count: int, interrupted: bool) -> list[T | None]:
    """Raises what a job raised. A terminal's Ctrl-C also reaches, and may end, local workers."""
    results: list[T | None] = [None] * count
    for number, future in enumerate(futures):
        if future.done() and not future.cancelled() and not (interrupted and future.exception()):
            results[number] = future.result()
    if not interrupted and any(future.cancelled() for future in futures):
        raise CancelledError("The executor cancelled the work. Was it shut down?")
    return results


def _follow(
    futures: list[Future[Any]], counts: np.ndarray, total: int, show: bool, noun: str
) -> None:
    """Returns once all have ended, or one has failed."""

    def is_running(seconds: float) -> bool:
        done, pending = wait(futures, seconds, FIRST_EXCEPTION)
        return bool(pending) and not any(one.cancelled() or one.exception() for one in done)

    if is_running(QUIET_SECONDS):
        with _bars(counts, total, show, noun) as refresh:
            while is_running(REFRESH_SECONDS):
                refresh()


@contextmanager
def _bars(counts: np.ndarray, total: int, show: bool, noun: str) -> Iterator[Callable[[], Any]]:
    if not show:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    def lines() -> Iterator[tuple[str, int]]:
        if len(counts) > MOST_BARS:
            yield f"{len(counts):,} {noun}s", int(counts[:, 1].sum())
            return
        for number, (warmup, done) in enumerate(counts.tolist()):
            stage = "sampling" if done else f"warm-up {warmup}" if warmup else "waiting"
            yield f"{noun} {number}: {stage:12}", done

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bars:
        length = total * len(counts) if len(counts) > MOST_BARS else total
        tasks = [bars.add_task("", total=length) for _ in lines()]

        def refresh() -> None:
            for task, (description, done) in zip(tasks, lines()):
                bars.update(task, completed=done, description=description)
            bars.refresh()

        yield refresh
        refresh()
