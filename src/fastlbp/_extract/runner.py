"""The one runner, which walks images, windows or regions in order and measures them.

Every caller goes through it, whether the features are for memory, a file, Dask or a segmentation. So the checks
that all of them need are made here, once.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.batches import Batches, BatchResult, Task
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.windows import Windows
from fastlbp._validation.aliases import Counts, FeatureArray
from fastlbp._validation.arguments import check_threads
from fastlbp._validation.batches import length
from fastlbp._validation.images import check_finite
from fastlbp.descriptors import Descriptor, parse_descriptor

T = TypeVar("T")

_BAND_ITEMS = 1 << 22  # features in a band of windows
_REGION_ITEMS = 1 << 22  # totals of the regions that one pass measures
_GATHERED_ITEMS = 1 << 21


class Measured(NamedTuple):
    """The features of some images, windows or regions, and how many pixels each of them counted."""

    features: FeatureArray
    counts: Counts


class WindowBlock(NamedTuple):
    """Some rows and columns of the windows of an image, measured."""

    rows: slice
    columns: slice
    features: FeatureArray  # (rows, columns, features)
    counts: Counts


def run_checked(task: Task[T], stacks: list[ImageStack], context: RunContext) -> T:
    """Run a task on the engine. If that met a NaN or an infinity which no mask leaves out, raise and name it."""
    result = task(stacks, context)
    if context.has_nonfinite:
        for stack in stacks:
            if stack.format.floating and stack is not context.known_finite:
                check_finite(stack)
                context.known_finite = stack
    return result


def gathered(batches: Iterable[BatchResult[Measured]], size: int) -> Iterator[BatchResult[Measured]]:
    """The same results, joined into blocks large enough to match efficiently and small enough for memory.

    Errors keep their places. There is at least one block, though it may be empty.
    """
    held, rows = [Measured(np.empty((0, size), np.float32), np.empty(0, np.int64))], 0

    def joined() -> BatchResult[Measured]:
        return BatchResult(rows, Measured(*map(np.concatenate, zip(*held, strict=True))))

    for batch in batches:
        if not batch.error:
            held.append(batch.unwrap())
            rows += batch.images
        if batch.error or rows * size >= _GATHERED_ITEMS:
            yield joined()
            held, rows = held[:1], 0
        if batch.error:
            yield batch
    yield joined()


def _around_marks(marks: NDArray[np.bool_], rows: slice, columns: slice) -> tuple[slice, slice] | None:
    """The least part of a rectangle that holds all its marks, if it has any."""
    down, across = np.nonzero(marks[rows, columns])
    if not len(down):
        return None
    down, across = rows.start + down, columns.start + across
    return slice(int(down.min()), int(down.max()) + 1), slice(int(across.min()), int(across.max()) + 1)


class Runner:
    """Measures with one descriptor.

    Parameters
    ----------
    descriptor : Descriptor or str
        It must be fitted before anything is measured.
    threads : int, optional
    normalize : bool
        Features are float32 shares of the pixels counted, or else float64 counts and sums.
    """

    __slots__ = ("descriptor", "dtype", "normalize", "threads")

    def __init__(
        self, descriptor: Descriptor | str, threads: int | None = None, normalize: bool = True
    ) -> None:
        self.descriptor = parse_descriptor(descriptor)
        self.threads, self.normalize = check_threads(threads), normalize
        self.dtype = np.float32 if normalize else np.float64
        self.descriptor.require_fitted()

    def measure_stacks(self, stacks: list[ImageStack], context: RunContext) -> Measured:
        """A row for each ROI of each stack. This is the task that the methods below run."""
        rows = stacks[0].roi_count if len(stacks) == 1 else sum(stack.roi_count for stack in stacks)
        features = np.empty((rows, self.descriptor.size), self.dtype)
        counts = self.descriptor.measure(stacks, context, features, self.normalize)
        return Measured(features, counts.astype(np.int64))

    # One image

    def image(self, stack: ImageStack) -> Measured:
        return run_checked(self.measure_stacks, [stack], RunContext(self.threads))

    def regions(self, stack: ImageStack) -> Iterator[tuple[slice, Measured]]:
        """The regions of the stack's `region_ids`, some at a time: which they are, and their features."""
        ids = np.empty(0, np.uint64) if stack.region_ids is None else stack.region_ids
        # Each lot of regions takes a pass over the whole image, so there are eight lots at most.
        most = max(_REGION_ITEMS // self.descriptor.footprint, -(-len(ids) // 8), 1)
        for some in pieces(0, len(ids), most):
            yield some, self.image(stack._replace(region_ids=ids[some]))

    # The windows of one image

    def _measure_block(self, windows: Windows, stacks: list[ImageStack], context: RunContext) -> Measured:
        block = stacks[0].within(windows.rows, windows.columns)
        # Read it once for all passes; the engine cuts up a larger window itself.
        if max(windows.size) <= PIECE:
            if not block.in_memory and block.is_masked_out:  # and so the image need not be read at all
                nothing: FeatureArray = np.broadcast_to(
                    np.zeros((), self.dtype), (*windows.shape, self.descriptor.size)
                )
                return Measured(nothing, np.zeros(windows.shape, np.int64))
            block = block.loaded(self.descriptor.needs.halo)
        features, counts = self.measure_stacks([block], context)
        return Measured(features.reshape(*windows.shape, -1), counts.reshape(windows.shape))

    def volume_block(self, stack: ImageStack, windows: Windows, context: RunContext) -> Measured:
        """One of the `volume_blocks` of the windows."""

        def measure(stacks: list[ImageStack], context: RunContext) -> Measured:
            return self.measure_stacks([stacks[0].within_volume(windows.axes)], context)

        features, counts = run_checked(measure, [stack], context)
        return Measured(features.reshape(*windows.shape, -1), counts.reshape(windows.shape))

    def window_block(
        self, stack: ImageStack, windows: Windows, rows: slice, columns: slice, context: RunContext
    ) -> WindowBlock:
        """Some rows and columns of the windows, no more than their `block_shape`."""
        task = partial(self._measure_block, windows.only(rows, columns))
        return WindowBlock(rows, columns, *run_checked(task, [stack], context))

    def window_blocks(
        self,
        stack: ImageStack,
        windows: Windows,
        context: RunContext | None = None,
        wanted: NDArray[np.bool_] | None = None,
    ) -> Iterator[WindowBlock]:
        """The windows in the rectangles that are quickest to measure, from left to right and then from the top down.

        If only some windows are `wanted`, each rectangle shrinks to fit around those that it has.
        """
        if windows.slices is not None:
            raise ValueError(
                f"{self.descriptor} describes volumes, whose windows only window_histograms measures"
            )
        context = context or RunContext(self.threads)
        height, width = windows.block_shape(self.descriptor)
        for rows in pieces(0, windows.shape[0], height):
            for columns in pieces(0, windows.shape[1], width):
                if box := (rows, columns) if wanted is None else _around_marks(wanted, rows, columns):
                    yield self.window_block(stack, windows, *box, context)

    def windows(
        self,
        stack: ImageStack,
        windows: Windows,
        out: FeatureArray | None = None,
        context: RunContext | None = None,
    ) -> Measured:
        """All the windows together, as (rows, columns, features), after the slices of a volume."""
        features = np.empty((*windows.shape, self.descriptor.size), self.dtype) if out is None else out
        counts = np.empty(windows.shape, np.int64)
        if windows.slices is not None:
            context = context or RunContext(self.threads)
            for box in windows.volume_blocks(self.descriptor):
                features[box], counts[box] = self.volume_block(stack, windows.only(*box), context)
            return Measured(features, counts)
        for block in self.window_blocks(stack, windows, context):
            features[block.rows, block.columns] = block.features
            counts[block.rows, block.columns] = block.counts
        return Measured(features, counts)

    def _volume_bands(
        self, stack: ImageStack, windows: Windows, first_row: int, most: int, context: RunContext
    ) -> Iterator[WindowBlock]:
        depth, down, across = windows.shape
        for slices in pieces(first_row, depth, max(most // (down * across), 1)):
            for rows in pieces(0, down, max(most // across, 1)):
                features, counts = self.windows(stack, windows.only(slices, rows), context=context)
                columns, flat = slice(rows.start * across, rows.stop * across), (len(counts), -1)
                yield WindowBlock(
                    slices, columns, features.reshape(*flat, self.descriptor.size), counts.reshape(flat)
                )

    def window_bands(self, stack: ImageStack, windows: Windows, first_row: int = 0) -> Iterator[WindowBlock]:
        """The windows in reading order, few enough at a time for memory: several whole rows, or a part of one.

        In a volume, a row is all the windows that start at one slice.
        """
        most, context = max(_BAND_ITEMS // self.descriptor.size, 1), RunContext(self.threads)
        if windows.slices is not None:
            yield from self._volume_bands(stack, windows, first_row, most, context)
            return
        height = min(windows.block_shape(self.descriptor)[0], max(most // windows.shape[1], 1))
        for rows in pieces(first_row, windows.shape[0], height):
            for columns in pieces(0, windows.shape[1], most):
                yield WindowBlock(
                    rows, columns, *self.windows(stack, windows.only(rows, columns), context=context)
                )

    # Many images

    def measure_nonempty(self, stacks: list[ImageStack], context: RunContext) -> Measured:
        measured = self.measure_stacks(stacks, context)
        if not measured.counts.all():
            raise ValueError("its mask, or its missing pixels, leave no pixel to count")
        return measured

    def images(
        self, images: Any, masks: Any = None, *, refuse_empty: bool = False, progress: bool = False
    ) -> Generator[BatchResult[Measured], None, None]:
        """A row for each image, some at a time. With `refuse_empty`, an image that counts no pixel is an error."""
        task = self.measure_nonempty if refuse_empty else self.measure_stacks
        return map_images(task, images, masks, self.descriptor, self.threads, progress)


def map_images(
    task: Task[T],
    images: Any,
    masks: Any,
    descriptor: Descriptor,
    threads: int | None,
    progress: bool = False,
) -> Generator[BatchResult[T], None, None]:
    """Apply ``task(stacks, context)`` to images that have been through `as_images`, in order and some at a time.

    The task may run on several threads at once. An image that cannot be read, or for which the task raises, gives
    a result with an error that names it, and the rest go on.
    """
    batches = Batches(partial(run_checked, task), descriptor, check_threads(threads)).over(images, masks)
    with closing(batches), progress_bar(length(images), "image", progress) as advance:
        for batch in batches:
            yield batch
            advance(batch.images)
