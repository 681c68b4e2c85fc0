"""Keeps BLAS to one thread. On tall, narrow matrices its threads mostly wait for each other."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

FEW_ELEMENTS = 4096  # BLAS starts no threads for a matrix this small.


@functools.cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread(elements: int) -> AbstractContextManager[Any]:
    """For a `with` block whose largest matrix has this many elements."""
    if elements <= FEW_ELEMENTS:
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")
