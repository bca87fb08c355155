"""Run a task over many images: lazily, in input order, and in bounded memory.

Arrays are gathered into groups, and the engine's threads share each group. Files are dealt to a pool of
Python threads, which each decode and code their own, since both release the GIL.
"""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run.formats import fixed_format, readable_dtype
from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.passes import TABLE_ITEMS, RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._validation.batches import (
    Item,
    check_one_each,
    is_one_mask,
    is_stack,
    items_of,
    kept,
    length,
)
from fastlbp._validation.images import (
    as_overlay,
    check_axes,
    check_finite,
    format_of,
    image_stack,
    is_path,
    is_pillow,
    readable_stack,
    stack_mask,
)
from fastlbp.descriptors import Descriptor

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
UNREADABLE = (OSError, ValueError, TypeError, ImportError)
_GROUP_PIXELS = 1 << 21
_GROUP_FILES = 64


class BatchResult(NamedTuple, Generic[T]):
    """The task's result for the next `images`, or why the next one has none."""

    images: int
    result: T | None
    error: Exception | None = None

    def unwrap(self) -> T:
        if self.error:
            raise self.error
        return cast(T, self.result)


def failure(name: str, error: Exception) -> Exception:
    """The same kind of error, and it says which image."""
    if name in str(error) or getattr(error, "filename", None) == name:
        return error
    return next(kind for kind in UNREADABLE if isinstance(error, kind))(f"{name}: {error}")


def gathered(batches: Iterable[BatchResult[NDArray[Any]]], size: int) -> Iterator[BatchResult[NDArray[Any]]]:
    """Features in blocks large enough to match efficiently, and small enough to keep memory flat.

    Errors keep their places. There is at least one block, though it may be empty.
    """
    held, rows = [np.empty((0, size), np.float32)], 0
    for done in batches:
        if not done.error:
            held.append(done.unwrap())
            rows += done.images
        if done.error or rows * size >= 1 << 21:
            yield BatchResult(rows, np.concatenate(held))
            held, rows = held[:1], 0
        if done.error:
            yield done
    yield BatchResult(rows, np.concatenate(held))


def _pixels(image: Any) -> int:
    return image.width * image.height if is_pillow(image) else math.prod(getattr(image, "shape", ()))


class Batches(Generic[T]):
    """Applies ``task(stacks, work)`` to images, some at a time."""

    def __init__(
        self, task: Callable[[list[ImageStack], RunContext], T], descriptor: Descriptor, threads: int | None
    ) -> None:
        self._task, self._needs, self._threads = task, descriptor.needs, threads
        self._most = max(TABLE_ITEMS // 4 // descriptor.footprint, 1)  # images in a group
        self._stopped = threading.Event()

    def _checkpoint(self) -> None:
        if self._stopped.is_set():
            raise KeyboardInterrupt

    def _apply(self, stacks: list[ImageStack], threads: int | None) -> T:
        context = RunContext(threads, self._checkpoint)
        result = self._task(stacks, context)
        for stack in stacks if context.has_nonfinite else ():
            if stack.format.floating:
                check_finite(stack)
        return result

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
        return [done for one in held for done in self._measure([one], threads)]

    def _run(self, items: list[Item], threads: int | None) -> list[BatchResult[T]]:
        done: list[BatchResult[T]] = []
        held: list[tuple[Item, ImageStack]] = []
        pixels = 0
        for item in items:
            self._checkpoint()
            try:
                held.append((item, image_stack(item.image, self._needs, item.mask)))
                pixels += math.prod(held[-1][1].pixels.shape)
            except UNREADABLE as error:
                done += [*self._measure(held, threads), self._failure(item, error)]
                held, pixels = [], 0
            if pixels >= _GROUP_PIXELS:
                done += self._measure(held, threads)
                held, pixels = [], 0
        return done + self._measure(held, threads)

    def _files_in_group(self, position: int, count: int | None, workers: int) -> int:
        """Many, since each group costs a hand-over, but few where the end may be near, to share the last out."""
        ahead = position // 4 if count is None else count - position
        return min(self._most, _GROUP_FILES, 1 + ahead // (3 * workers))

    def _groups(
        self, items: Iterator[Item], count: int | None, steady: bool, workers: int
    ) -> Iterator[list[Item]]:
        """Files and arrays apart."""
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
            if not steady and (is_file or not full):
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
        steady = all(
            isinstance(given, list | tuple | None) or is_stack(given) or is_one_mask(given)
            for given in (images, masks)
        )
        pending: deque[Future[list[BatchResult[T]]]] = deque()
        with ThreadPoolExecutor(workers, "fastlbp") as pool:
            try:
                for group in self._groups(items_of(images, masks), length(images), steady, workers):
                    pooled = workers > 1 and is_path(group[0].image)
                    if pooled:
                        pending.append(pool.submit(self._run, group, 1))
                    while len(pending) > (3 * workers if pooled else 0):
                        yield from pending.popleft().result()
                    if not pooled:
                        yield from self._run(group, self._threads)
                while pending:
                    yield from pending.popleft().result()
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
            chunk, chunk_masks = np.asarray(batch[some]), masks if shared else masks[some]
            try:
                done = [
                    BatchResult(
                        len(chunk), self._apply([self._as_image_stack(chunk, chunk_masks)], self._threads)
                    )
                ]
            except UNREADABLE:  # one by one, to find out which is at fault
                items = [
                    item._replace(position=some.start + item.position)
                    for item in items_of(chunk, chunk_masks)
                ]
                done = self._run(items, self._threads)
            yield from done

    def over(self, images: Any, masks: Any = None) -> Generator[BatchResult[T], None, None]:
        """`images` has been through `as_images`."""
        if is_one_mask(masks):
            masks = as_overlay(masks, "masks")
        else:
            check_one_each(images, "masks", length(masks))
        if is_stack(images) and (masks is None or is_stack(masks)):
            height, width = check_axes(tuple(images.shape[1:]), self._needs, "each image")
            if max(height, width) <= PIECE:
                return self._over_stack(images, masks)
        return self._over_items(images, masks)
