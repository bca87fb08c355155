"""How many threads a call may use."""

import os

from fastlbp._core.platform.machine import OPENMP, openmp_threads
from fastlbp._core.platform.process import is_worker, usable_processors


def thread_budget(threads: int | None) -> int:
    """The threads to keep busy, given a user's ``threads=``.

    The default is one in a worker process, because the other workers have the other processors.
    """
    if threads is not None:
        return threads if threads <= 16 else min(threads, max(16, os.cpu_count() or 1))
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return thread_budget(openmp_threads() if OPENMP else int(asked))
    if is_worker():
        return 1
    return min(openmp_threads(), usable_processors()) if OPENMP else usable_processors()
