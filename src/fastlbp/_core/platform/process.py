"""What this process is, and what the operating system lets it use."""

from __future__ import annotations

import math
import os
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # one of the flags that Linux keeps for a process


class remembered(cached_property[T]):
    """`cached_property` without the lock that it has in Python 3.11, which a forked process may inherit held."""

    if not TYPE_CHECKING:

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            return (
                self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
            )


def _words_in(path: Path) -> list[str]:
    """Of one of Linux's files of settings. There are none on a system that lacks the file."""
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []


def is_forked() -> bool:
    """Whether this process is a copy of its parent, which may have used OpenMP before we were imported."""
    words = _words_in(Path("/proc/self/stat"))
    # The process's name is in brackets and may have spaces. Its flags are the seventh word after it.
    after_name = " ".join(words).rpartition(")")[2].split()
    return bool(words and int(after_name[6]) & _FORKED_WITHOUT_EXEC)


def is_worker() -> bool:
    """Whether this process is probably one of several that share the processors."""
    multiprocessing = sys.modules.get("multiprocessing")
    return os.getpid() != _IMPORTED_BY or bool(multiprocessing and multiprocessing.parent_process())


@cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1024, "fastlbp-kernels")  # it starts a thread only when none is idle


def thread_pool() -> ThreadPoolExecutor:
    """A forked process gets its own, since it has none of its parent's threads."""
    return _pool_of(os.getpid())


@cache
def cgroup_quota(root: Path = Path("/")) -> float:
    """How many processors a container or a service may keep busy: the least that any group above it allows."""
    least = math.inf
    entries = (entry.split(":", 2) for entry in _words_in(root / "proc/self/cgroup") if entry.count(":") >= 2)
    for _, controllers, group in entries:
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 of cgroups names no controllers. Version 1 has a tree for each.
        tree = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            words = [word for name in names for word in _words_in(tree / folder / name)]
            if len(words) == 2 and words[0].isdecimal():  # "max" and -1 mean no limit
                least = min(least, math.ceil(int(words[0]) / int(words[1])))
    return least


def usable_processors() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(allowed, cgroup_quota()))
