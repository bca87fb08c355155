"""How many threads a call may use."""

import math
import os
import sys
from functools import cache

from fastlbp._core.platform.machine import OPENMP, openmp_threads

_IMPORTED_BY = os.getpid()


@cache
def _cgroup_quota() -> float:
    """The processors that a container may keep busy. OpenMP does not look."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            words = []
            for name in files:
                with open(f"/sys/fs/cgroup/{name}") as file:
                    words += file.read().split()
            quota, period = map(int, words)
        except (OSError, ValueError):  # no such controller, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


def _processors() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(allowed, _cgroup_quota()))


def _in_worker_process() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def thread_budget(threads: int | None) -> int:
    """Threads to keep busy. The default is one in a worker process, whose siblings have the other cores."""
    if threads is not None:
        return threads if threads <= 16 else min(threads, max(16, os.cpu_count() or 1))
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return thread_budget(openmp_threads() if OPENMP else int(asked))
    if _in_worker_process():
        return 1
    return min(openmp_threads(), _processors()) if OPENMP else _processors()


def team_size(threads: int | None) -> int:
    """Threads for one OpenMP region. One in a forked child, where libgomp would wait for threads that are gone."""
    return thread_budget(threads) if OPENMP and os.getpid() == _IMPORTED_BY else 1
