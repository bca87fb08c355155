"""Stream features from a Dask cluster whose workers see our files: in input order, and in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.passes import TABLE_ITEMS
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.batches import BatchResult
from fastlbp._extract.ordering import running_ahead
from fastlbp._extract.runner import Measured, Runner, WindowBlock
from fastlbp._extract.windows import Windows
from fastlbp._io.extras import require
from fastlbp._validation.aliases import Size
from fastlbp._validation.images import image_stack, is_path
from fastlbp.descriptors import Descriptor

CONNECT_SECONDS = 10


def absolute(image: Any) -> Any:
    """Workers have their own working folders. Anything but a path stays as it is."""
    return os.path.abspath(image) if is_path(image) else image


def groups(count: int, descriptor: Descriptor) -> Iterator[slice]:
    """The images of each task: enough to pay for it, and few enough to share a short list out."""
    return pieces(0, count, max(min(count // 16, 256, TABLE_ITEMS // descriptor.size), 1))


def _connect(scheduler: str) -> Any:
    distributed = require("distributed", "dask", "running on a cluster")
    try:
        return distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"scheduler must be the address of a running Dask scheduler, as `dask scheduler` prints it; "
            f"{scheduler!r} did not answer ({error})"
        ) from error


def _in_order(client: Any, task: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """The result of each call, with a few tasks in flight for each of the cluster's threads."""
    threads = 1

    def submitted() -> Iterator[Any]:
        nonlocal threads
        for position, arguments in enumerate(calls):
            if position % 64 == 0:  # workers come and go
                threads = max(sum(client.nthreads().values()), 1)
            yield client.submit(task, *arguments, pure=False)

    for future in running_ahead(submitted(), lambda: 3 * threads):
        yield future.result()


def _describe(
    paths: list[str], descriptor: Descriptor, mask: Any, threads: int
) -> list[BatchResult[Measured]]:
    return list(Runner(descriptor, threads).images(paths, mask, refuse_empty=True))


def feature_batches(
    paths: Sequence[str], descriptor: Descriptor, mask: Any, scheduler: str, threads: int | None
) -> Generator[BatchResult[Measured], None, None]:
    """`Runner.images` on the cluster at `scheduler`. `threads` is for each task."""
    calls = (
        ([absolute(path) for path in paths[some]], descriptor, absolute(mask), threads or 1)
        for some in groups(len(paths), descriptor)
    )
    with _connect(scheduler) as client:
        for batches in _in_order(client, _describe, calls):
            yield from batches


def _windows_of(stack: ImageStack, size: Size, step: Size | None, descriptor: Descriptor) -> Windows:
    return Windows.over(stack.pixels.shape[1:], size, step, descriptor)


def _band(
    stack: ImageStack, windows: Windows, rows: slice, descriptor: Descriptor, threads: int
) -> WindowBlock:
    measured = Runner(descriptor, threads).windows(stack, windows.only(rows))
    return WindowBlock(rows, slice(0, windows.shape[1]), *measured)


def window_bands(
    path: str,
    descriptor: Descriptor,
    size: Size,
    step: Size | None,
    mask_path: str | None,
    first_row: int,
    scheduler: str,
    threads: int | None,
) -> Generator[WindowBlock, None, None]:
    """Rows of a file's windows from `first_row` down, and their features, from the cluster at `scheduler`."""
    with _connect(scheduler) as client:
        stack = client.submit(image_stack, absolute(path), descriptor.needs, absolute(mask_path), pure=False)
        placed = client.submit(_windows_of, stack, size, step, descriptor)
        windows = placed.result()
        down, across = windows.shape
        height = max(min(PIECE // windows.step[0], 4 * TABLE_ITEMS // (across * descriptor.size)), 1)
        calls = ((stack, placed, rows, descriptor, threads or 1) for rows in pieces(first_row, down, height))
        yield from _in_order(client, _band, calls)
