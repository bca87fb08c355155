"""NumPy's linear algebra on as many threads as the user asked for, with results that do not depend on how many.

BLAS would take every processor, and some of its routines round differently on different numbers of threads. So it
is held to one thread, and the work is shared out in blocks of a fixed size instead.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from fastlbp._core.platform.threads import thread_budget

T = TypeVar("T")
Result = TypeVar("Result")


class ProcessLock:
    """A reentrant lock that a forked process finds free, although another thread held it at the fork.

    A copy, or a pickle, is a new lock.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessLock, ()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS has one limit for the whole process, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._restore = ProcessLock(), 0, ExitStack()

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._restore.enter_context(_blas().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._restore.close()


_LIMIT = _BlasLimit()


def parallel_map(function: Callable[[T], Result], items: Sequence[T], threads: int | None) -> list[Result]:
    """``list(map(function, items))``, with the items shared among threads, each of which runs BLAS by itself."""
    workers = min(thread_budget(threads), len(items)) if len(items) > 1 else 1
    with _LIMIT.one_thread():
        if workers == 1:
            return list(map(function, items))
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(workers, "fastlbp")
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C is answered at once
