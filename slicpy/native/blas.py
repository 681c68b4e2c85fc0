"""Keeps BLAS to one thread.

Chains fill the cores already, its threads mostly wait for each other on tall, narrow matrices, and
their number would change the rounding, and so the draws.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock = threading.Lock()
_users: list[None] = []
_limit = ExitStack()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg.cython_blas  # noqa: F401  (only loaded libraries are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so it lasts until its last user leaves."""
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()
