"""Results in input order, from tasks that finish in any order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Task = TypeVar("Task")


def running_ahead(tasks: Iterable[Task], most: Callable[[], int]) -> Iterator[Task]:
    """The same tasks in the same order, but each only after up to ``most()`` later ones have been taken.

    `tasks` starts each task as it is taken, on a pool or a cluster. While the caller waits for one result, the
    workers have the next ones to get on with, and no more than those are in memory.
    """
    started: deque[Task] = deque()
    for task in tasks:
        started.append(task)
        while len(started) > most():
            yield started.popleft()
    while started:
        yield started.popleft()
