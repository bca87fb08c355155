"""Run tasks on a Dask cluster whose workers see our files: in input order, and in bounded memory."""

from __future__ import annotations

import os
import pkgutil
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from fastlbp._core.platform.info import info
from fastlbp._core.run.lazy import pieces
from fastlbp._core.run.passes import TABLE_ITEMS
from fastlbp._extract.ordering import running_ahead
from fastlbp._io.extras import require
from fastlbp._validation.arrays import is_path
from fastlbp.descriptors import Descriptor

T = TypeVar("T")

CONNECT_SECONDS = 10
ANSWER_SECONDS = 60  # A scheduler that is silent for this long counts as lost.
CHECK_SECONDS = 1  # between two looks at the cluster's workers

# The scheduler and each worker are asked for this by name, which needs only the standard library on their side.
VERSION = info()["version"]
_VERSION_NAME = f"{__name__}:VERSION"


class ClusterError(ConnectionError):
    """The cluster cannot do the job. It is no fault of any file."""


def absolute(image: Any) -> Any:
    """Workers have their own working folders. Anything but a path stays as it is."""
    return os.path.abspath(image) if is_path(image) else image


def groups(count: int, descriptor: Descriptor) -> Iterator[slice]:
    """The images of each task: enough to pay for it, and few enough to share a short list out."""
    return pieces(0, count, max(min(count // 16, 256, TABLE_ITEMS // descriptor.size), 1))


def _check_version(member: str, answer: object) -> None:
    """`answer` is the version that a scheduler or a worker gave, or its error."""
    if answer != VERSION:
        found = f"it has {answer}" if isinstance(answer, str) else answer
        raise ClusterError(f"the Dask {member} lacks fastlbp {VERSION} ({found}); install that version there")


def _within(seconds: float, call: Callable[[], T]) -> T:
    """The result of a call. If that takes too long, it is abandoned on a thread that does not delay our exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)


class Cluster:
    """A connection to a Dask scheduler. Whatever goes wrong with the cluster itself is a `ClusterError`."""

    def __init__(self, scheduler: str) -> None:
        self._distributed = require("distributed", "dask", "running on a cluster")
        self._address = scheduler
        self._threads: dict[str, int] = {}  # of each worker that is known to have fastlbp
        self._next_check, self._has_warned = 0.0, False
        try:
            # A client that is given a malformed address takes many seconds to close, so parse it first.
            self._distributed.comm.get_address_host(scheduler)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", self._distributed.versions.VersionMismatchWarning)
                # Dask's own timeout does not cover a port that accepts the connection and then says nothing.
                self._client = _within(
                    2 * CONNECT_SECONDS,
                    lambda: self._distributed.Client(
                        scheduler, timeout=CONNECT_SECONDS, set_as_default=False
                    ),
                )
        except Exception as error:  # Dask raises many kinds, depending on what is at the address.
            raise ClusterError(
                f"scheduler must be the address of a running Dask scheduler, as `dask scheduler` prints it; "
                f"{scheduler!r} did not answer ({str(error) or 'timed out'})"
            ) from error

    def close(self) -> None:
        with suppress(OSError):  # A lost scheduler does not answer our farewell.
            self._client.close(timeout=CONNECT_SECONDS)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Around a request to the scheduler. Dask's error depends on the moment at which it was lost."""
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(
                f"lost the Dask scheduler at {self._address} ({str(error) or type(error).__name__}); "
                "when it is back, resume the run"
            ) from error

    def check_scheduler(self) -> None:
        with self._talking():
            try:
                answer = self._client.run_on_scheduler(pkgutil.resolve_name, _VERSION_NAME)
            except (ImportError, AttributeError) as error:
                answer = error
        _check_version(f"scheduler at {self._address}", answer)

    def _check_workers(self) -> None:
        """Now and then, count the workers' threads and check any new worker, since they come and go."""
        if time.monotonic() < self._next_check:
            return
        client = self._client
        with self._talking():
            threads = client.sync(client.scheduler.ncores, callback_timeout=ANSWER_SECONDS)
            if new := [worker for worker in threads if worker not in self._threads]:
                answers = client.run(
                    pkgutil.resolve_name, _VERSION_NAME, workers=new, on_error="return",
                    callback_timeout=ANSWER_SECONDS,
                )  # fmt: skip
                for worker in new:
                    if isinstance(answers.get(worker), OSError | None):  # It has just left.
                        del threads[worker]
                    else:
                        _check_version(f"worker at {worker}", answers[worker])
        if not threads and not self._has_warned:
            warnings.warn(
                f"the Dask scheduler at {self._address} has no worker; waiting for one", stacklevel=2
            )
        self._threads, self._has_warned = threads, not threads
        self._next_check = time.monotonic() + CHECK_SECONDS

    def _wait_for_worker(self) -> None:
        """A worker that is given a task which it cannot load just exits, so none is sent before one is checked."""
        demand = self._client.submit(int, pure=False)  # An adaptive cluster starts workers only for tasks.
        while not self._threads:
            time.sleep(CHECK_SECONDS / 10)
            self._check_workers()
        demand.release()

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Start a task and return its future, which can be an argument of a later task."""
        self._check_workers()
        with self._talking():
            if not self._threads:
                self._wait_for_worker()
            return self._client.submit(task, *arguments, pure=False)

    def result(self, future: Any) -> Any:
        """Wait for a task, watching the cluster meanwhile. If the task raised an error, raise that."""
        with self._talking():
            while not future.done():
                self._check_workers()
                with suppress(TimeoutError):
                    future.exception(timeout=CHECK_SECONDS)
            if future.status != "error":
                return future.result()
            error = future.exception()
        if isinstance(error, self._distributed.KilledWorker):
            raise ClusterError(
                f"one task ended {error.allowed_failures + 1} Dask workers, the last at {error.last_worker.address}; "
                f"each needs fastlbp {VERSION}, and enough memory for an image"
            ) from error
        raise error

    def running_ahead(self, tasks: Iterable[T]) -> Iterator[T]:
        """`tasks` submits each task as it is taken. This keeps a few in flight for each of the cluster's threads."""
        return running_ahead(tasks, lambda: 3 * max(sum(self._threads.values()), 1))

    def map(self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """The result of the task for each tuple of arguments, in order."""
        return map(self.result, self.running_ahead(self.submit(task, *arguments) for arguments in calls))


@contextmanager
def connected(scheduler: str | None) -> Iterator[Cluster | None]:
    """The cluster at this address, or None without an address."""
    if scheduler is None:
        yield None
        return
    cluster = Cluster(scheduler)
    try:
        cluster.check_scheduler()
        yield cluster
    finally:
        cluster.close()
