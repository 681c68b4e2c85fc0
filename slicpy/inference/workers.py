"""Carries progress back from an executor's workers, and the word to stop out to them."""

from __future__ import annotations

import functools
import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

import numpy as np

from slicpy.errors import ModelError
from slicpy.inference.chains import REFRESH_SECONDS, Job, unless_stopped

PATIENCE_SECONDS = 1.0

# On a Dask worker: the boards by run, and the runs that a client is following.
_boards: dict[str, Board] = {}
_runs: set[str] = set()
_deafness = ExitStack()


class Board:
    """The stop flag and each job's counters, as views of one array."""

    def __init__(self, jobs: int, file: Path | None = None) -> None:
        cells = np.zeros(1 + 2 * jobs, np.int64)
        if file is not None:
            with suppress(OSError):  # A worker on another machine cannot see the file.
                cells = np.asarray(np.memmap(file, np.int64, "r+", shape=cells.shape))
        self.stop, self.counts = cells[:1], cells[1:].reshape(jobs, 2)


@dataclass
class Link:
    """An executor, this side's board, and a picklable way for a worker to find its own."""

    executor: Any
    board: Board
    find_board: Callable[[], Board]

    def submit(self, job: Job[Any], number: int) -> Future[Any]:
        # As one callable, since Dask would search separate arguments for its own keys.
        return self.executor.submit(functools.partial(_run, self.find_board, job, number))


def check_executor(executor: Any) -> None:
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise ModelError(
            f"executor is {executor!r}. Give a concurrent.futures executor, such as "
            "ProcessPoolExecutor(4), or a Dask Client."
        )


@contextmanager
def connected(executor: Any, jobs: int) -> Iterator[Link]:
    check_executor(executor)
    dask = sys.modules.get("distributed")
    client = getattr(executor, "_client", executor)
    if dask is not None and isinstance(client, dask.Client):
        run = uuid.uuid4().hex
        executor = client.get_executor(pure=False) if client is executor else executor
        link = Link(executor, Board(jobs), functools.partial(_board_of, run, jobs))
        ended = threading.Event()
        threading.Thread(target=_relay, args=(client, run, link.board, ended), daemon=True).start()
        try:
            yield link
        finally:
            ended.set()
        return
    with tempfile.TemporaryDirectory(prefix="slicpy-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, "board")
        file.write_bytes(bytes(8 * (1 + 2 * jobs)))
        yield Link(executor, Board(jobs, file), functools.partial(Board, jobs, file))


def _run(find_board: Callable[[], Board], job: Job[Any], number: int) -> Any:
    board = find_board()
    with _deaf_to_ctrl_c():
        return unless_stopped(job, board.counts[number], board.stop)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal sends it to a pool's processes too, which would then lose their draws."""
    if parent_process() is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _relay(client: Any, run: str, board: Board, ended: threading.Event) -> None:
    """A call that meets a dying worker may hang for long, so it is left behind for the next."""

    def ask(function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(Exception):  # Progress is no reason to fail; the jobs report real faults.
            if client.status == "running":
                replies = client.run(function, *arguments, on_error="ignore").values()
                if counts := list(filter(None, replies)):
                    board.counts[:] = np.max(counts, axis=0)

    while not ended.wait(REFRESH_SECONDS):
        arguments = _exchange, run, len(board.counts), int(board.stop[0])
        call = threading.Thread(target=ask, args=arguments, daemon=True)
        call.start()
        call.join(PATIENCE_SECONDS)
    ask(_forget, run)


def _board_of(run: str, jobs: int) -> Board:
    return _boards.setdefault(run, Board(jobs))


def _exchange(run: str, jobs: int, stop: int) -> list[list[int]]:
    if not _runs:  # This runs on the worker's main thread, where signals are set.
        _deafness.enter_context(_deaf_to_ctrl_c())
    _runs.add(run)
    board = _board_of(run, jobs)
    board.stop[0] |= stop
    return board.counts.tolist()


def _forget(run: str) -> None:
    if (board := _boards.pop(run, None)) is not None:
        board.stop[0] = 1
    _runs.discard(run)
    if not _runs:
        _deafness.close()
