"""Run a task over many images: lazily, in input order, and in bounded memory.

Arrays are gathered into groups, and the engine's threads share each group. Files are dealt to a pool of
Python threads, which each decode and code their own, since both release the GIL.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Generator, Iterator
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run.formats import fixed_format, readable_dtype
from fastlbp._core.run.lazy import PIECE, in_memory, pieces
from fastlbp._core.run.passes import TABLE_ITEMS, RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.ordering import running_ahead
from fastlbp._io.volumes.files import Volume
from fastlbp._validation.arrays import format_of, is_path, is_pillow
from fastlbp._validation.batches import (
    Item,
    check_one_each,
    check_ordered,
    is_one_mask,
    is_stack,
    items_of,
    kept,
    length,
)
from fastlbp._validation.images import as_overlay, check_axes, image_stack, readable_stack, stack_mask
from fastlbp.descriptors import Descriptor

T = TypeVar("T")
Task = Callable[[list[ImageStack], RunContext], T]
UNREADABLE = (OSError, ValueError, TypeError, ImportError)
_GROUP_PIXELS = 1 << 21
_GROUP_FILES = 64


class BatchResult(NamedTuple, Generic[T]):
    """The task's result for the next few images, or the error of the next one."""

    images: int
    result: T | None
    error: Exception | None = None

    def unwrap(self) -> T:
        if self.error:
            raise self.error
        return cast(T, self.result)


def failure(name: str, error: Exception) -> Exception:
    """The same kind of error, with the image's name in its message."""
    if name in str(error) or getattr(error, "filename", None) == name:
        return error
    return next(kind for kind in UNREADABLE if isinstance(error, kind))(f"{name}: {error}")


def _pixels(image: Any) -> int:
    image = image.voxels if isinstance(image, Volume) else image
    return image.width * image.height if is_pillow(image) else math.prod(getattr(image, "shape", ()))


class Batches(Generic[T]):
    """Applies ``task(stacks, context)`` to images, some at a time."""

    def __init__(self, task: Task[T], descriptor: Descriptor, threads: int | None) -> None:
        self._task, self._needs, self._threads = task, descriptor.needs, threads
        self._most = max(TABLE_ITEMS // 4 // descriptor.footprint, 1)  # images in a group
        self._stopped = threading.Event()

    def _checkpoint(self) -> None:
        if self._stopped.is_set():
            raise KeyboardInterrupt

    def _apply(self, stacks: list[ImageStack], threads: int | None) -> T:
        return self._task(stacks, RunContext(threads, self._checkpoint))

    def _failure(self, item: Item, error: Exception) -> BatchResult[T]:
        name = os.fspath(item.image) if is_path(item.image) else f"images[{item.position}]"
        return BatchResult(1, None, failure(name, error))

    def _measure(self, held: list[tuple[Item, ImageStack]], threads: int | None) -> list[BatchResult[T]]:
        """All at once or, to find out which is at fault, one by one."""
        try:
            return (
                [BatchResult(len(held), self._apply([stack for _, stack in held], threads))] if held else []
            )
        except UNREADABLE as error:
            if len(held) == 1:
                return [self._failure(held[0][0], error)]
        return [result for one in held for result in self._measure([one], threads)]

    def _run(self, items: list[Item], threads: int | None) -> list[BatchResult[T]]:
        """Read or check each image, and apply the task whenever enough pixels have been gathered."""
        results: list[BatchResult[T]] = []
        held: list[tuple[Item, ImageStack]] = []
        pixels = 0
        for item in items:
            self._checkpoint()
            try:
                held.append((item, image_stack(item.image, self._needs, item.mask)))
                pixels += math.prod(held[-1][1].pixels.shape)
            except UNREADABLE as error:
                results += [*self._measure(held, threads), self._failure(item, error)]
                held, pixels = [], 0
            if pixels >= _GROUP_PIXELS:
                results += self._measure(held, threads)
                held, pixels = [], 0
        return results + self._measure(held, threads)

    def _files_in_group(self, position: int, count: int | None, workers: int) -> int:
        """How many files a thread takes at once.

        Handing a group to a thread takes time, so groups are large. Near the end they are small, so that no
        thread is left with much to do when the others have finished.
        """
        ahead = position // 4 if count is None else count - position
        return min(self._most, _GROUP_FILES, 1 + ahead // (3 * workers))

    def _groups(
        self, items: Iterator[Item], count: int | None, is_stored: bool, workers: int
    ) -> Iterator[list[Item]]:
        """Groups of files and groups of arrays. Input that is not stored, such as a generator's, is copied."""
        group: list[Item] = []
        pixels = 0
        for item in items:
            is_file = is_path(item.image)
            if group and is_file != is_path(group[0].image):
                yield group
                group, pixels = [], 0
            pixels += 0 if is_file else _pixels(item.image)
            most = self._files_in_group(item.position, count, workers) if is_file else min(self._most, 256)
            full = len(group) + 1 >= most or pixels >= _GROUP_PIXELS
            if not is_stored and (is_file or not full):
                item = item._replace(image=kept(item.image), mask=kept(item.mask))  # noqa: PLW2901
            group.append(item)
            if full:
                yield group
                group, pixels = [], 0
        if group:
            yield group

    def _over_items(self, images: Any, masks: Any) -> Generator[BatchResult[T], None, None]:
        from concurrent.futures import ThreadPoolExecutor

        workers = 1 if length(images) == 1 else thread_budget(self._threads)
        is_stored = all(
            isinstance(given, list | tuple | None) or is_stack(given) or is_one_mask(given, self._needs)
            for given in (images, masks)
        )
        groups = self._groups(items_of(images, masks, self._needs), length(images), is_stored, workers)
        with ThreadPoolExecutor(workers, "fastlbp") as pool:
            try:
                for are_files, alike in groupby(groups, lambda group: is_path(group[0].image)):
                    if are_files and workers > 1:
                        tasks = (pool.submit(self._run, group, 1) for group in alike)
                        for task in running_ahead(tasks, lambda: 3 * workers):
                            yield from task.result()
                    else:
                        for group in alike:
                            yield from self._run(group, self._threads)
            finally:
                self._stopped.set()

    def _as_image_stack(self, chunk: Any, masks: Any) -> ImageStack:
        needs = self._needs
        shape = (len(chunk), *check_axes(chunk.shape[1:], needs))
        pixels = readable_stack(
            chunk, readable_dtype(chunk.dtype), needs.channel_axis if needs.channels else None
        )
        if masks is not None and is_one_mask(masks):
            masks = np.broadcast_to(stack_mask(masks, shape[1:]), shape)
        elif masks is not None:
            masks = stack_mask(masks, shape)
        stack = ImageStack(pixels, format_of(pixels, needs), masks)
        if stack.format.pixel_type == PixelType.FLOAT64 and not fixed_format(pixels.dtype):
            raise ValueError("each of these images goes to the kernels that its own range allows")
        return stack

    def _over_stack(self, batch: Any, masks: Any) -> Generator[BatchResult[T], None, None]:
        in_place = isinstance(batch, np.ndarray) and batch.dtype == readable_dtype(batch.dtype)
        most = min(
            self._most, max((16 if in_place else 1) * _GROUP_PIXELS // max(math.prod(batch.shape[1:]), 1), 1)
        )
        shared = masks is None or is_one_mask(masks)
        for some in pieces(0, batch.shape[0], most):
            chunk, chunk_masks = in_memory(batch[some]), masks if shared else masks[some]
            try:
                results = [
                    BatchResult(
                        len(chunk), self._apply([self._as_image_stack(chunk, chunk_masks)], self._threads)
                    )
                ]
            except UNREADABLE:  # one by one, to find out which is at fault
                items = [
                    item._replace(position=some.start + item.position)
                    for item in items_of(chunk, chunk_masks)
                ]
                results = self._run(items, self._threads)
            yield from results

    def over(self, images: Any, masks: Any = None) -> Generator[BatchResult[T], None, None]:
        """`images` has been through `as_images`."""
        is_volume = self._needs.is_volume
        if is_one_mask(masks, self._needs):
            # Each volume checks it against its own grid.
            masks = masks if is_volume else as_overlay(masks, "masks")
        elif masks is not None:
            check_ordered("masks", masks)
            check_one_each(images, "masks", length(masks))
        if not is_volume and is_stack(images) and (masks is None or is_stack(masks)):
            height, width = check_axes(tuple(images.shape[1:]), self._needs, "each image")
            if max(height, width) <= PIECE:
                return self._over_stack(images, masks)
        return self._over_items(images, masks)
