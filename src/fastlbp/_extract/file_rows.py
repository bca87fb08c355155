"""The rows of a feature file, from any row on, computed in this process or on a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.batches import UNREADABLE, BatchResult, failure
from fastlbp._extract.cluster import Cluster, ClusterError, groups
from fastlbp._extract.image_files import Batches, ImageFiles, nothing_counted
from fastlbp._extract.layouts import Division, Layout
from fastlbp._extract.runner import Measured, Runner

T = TypeVar("T")

_KEPT_BYTES = 32 << 20  # of decoded images that wait to be measured, beyond the first


def _measure_files(files: ImageFiles, runner: Runner) -> list[BatchResult[Measured]]:
    return list(files.measure(runner))


class ImageRows:
    """A row for each file."""

    unit = "image"
    places = None

    def __init__(self, files: ImageFiles, runner: Runner, cluster: Cluster | None) -> None:
        self._files, self._runner, self._cluster = files, runner, cluster

    def for_each_row(self, values: list[T]) -> list[T]:
        return values

    def rows_from(self, first: int, follows_failure: bool = False) -> Batches:
        files, runner = self._files.only(slice(first, None)), self._runner
        if self._cluster is None:
            yield from files.measure(runner)
            return
        files = files.with_absolute_paths()
        calls = ((files.only(some), runner) for some in groups(len(files), runner.descriptor))
        for batches in self._cluster.map(_measure_files, calls):
            yield from batches


def _bytes_in_memory(stack: ImageStack) -> int:
    return sum(
        part.nbytes for part in (stack.pixels, stack.mask, stack.regions) if isinstance(part, np.ndarray)
    )


def _lay_out(
    files: ImageFiles, division: Division, kept: dict[int, ImageStack] | None = None
) -> list[Layout | Exception]:
    """The layout of each file, or why it has none. The first images go into `kept`, to be decoded only once."""
    layouts: list[Layout | Exception] = []
    held = 0
    for position, path in enumerate(files.paths):
        try:
            stack = division.open(files, position)
            layouts.append(division.layout(stack))
        except UNREADABLE as error:
            layouts.append(_without_traceback(failure(path, error)))
            continue
        if kept is not None and stack.in_memory:
            held += _bytes_in_memory(stack) if kept else 0
            if held <= _KEPT_BYTES:
                kept[position] = stack
    return layouts


def _without_traceback(error: Exception) -> Exception:
    """For an error that is kept for long, since its traceback holds on to the image."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def _measure_part(part: Layout, runner: Runner, stack: ImageStack) -> list[Measured]:
    return list(part.measure(runner, stack))


def _refusing_empty(blocks: Iterable[Measured]) -> Iterator[Measured]:
    """The same rows, unless none of them counts a pixel. Empty rows at the start wait until that is known."""
    remaining = iter(blocks)
    empty: list[Measured] = []
    for block in remaining:
        if block.counts.any() or block.features.any():
            yield from empty
            yield block
            yield from remaining
            return
        zeros = np.broadcast_to(np.float32(0), block.features.shape)  # which take no memory
        empty.append(Measured(zeros, np.broadcast_to(np.int64(0), block.counts.shape)))
    raise nothing_counted()


class DividedRows:
    """A row for each window, or each region, of each file. A file that has none keeps one row.

    The output's rows must be known before the first is written, so this begins by opening every file.
    """

    def __init__(
        self, files: ImageFiles, runner: Runner, cluster: Cluster | None, division: Division
    ) -> None:
        self._files, self._runner, self._cluster, self._division = files, runner, cluster, division
        self._kept: dict[int, ImageStack] = {}
        if cluster is None:
            self._layouts = _lay_out(files, division, self._kept)
        else:
            files = files.with_absolute_paths()
            calls = ((files.only(some), division) for some in groups(len(files), runner.descriptor))
            self._layouts = [layout for some in cluster.map(_lay_out, calls) for layout in some]
        places = [
            division.no_place() if isinstance(one, Exception) else one.places() for one in self._layouts
        ]
        self._rows = list(map(len, places))
        self.places = places[0] if len(places) == 1 else np.concatenate(places)
        self.unit = "window" if division.size else "region"

    def for_each_row(self, values: list[T]) -> list[T]:
        """Each file's value, once for each of its rows."""
        return [value for value, rows in zip(values, self._rows, strict=True) for _ in range(rows)]

    def _measure_here(self, position: int, layout: Layout) -> Iterator[Measured]:
        stack = self._kept.pop(position, None) or self._division.open(self._files, position)
        yield from layout.measure(self._runner, stack)

    def _measure_on(
        self, cluster: Cluster, work: Sequence[tuple[int, Layout]]
    ) -> Iterator[Iterator[Measured]]:
        """The rows of each file. Tasks of later files run while those of an earlier one are awaited."""

        def tasks() -> Iterator[tuple[int, Any]]:
            for position, layout in work:
                file = self._files.only(slice(position, position + 1)).with_absolute_paths()
                stack = cluster.submit(self._division.open, file, 0)
                for part in layout.parts(self._runner.descriptor.size):
                    yield position, cluster.submit(_measure_part, part, self._runner, stack)

        for _, own in groupby(cluster.running_ahead(tasks()), itemgetter(0)):
            yield (block for _, future in own for block in cluster.result(future))

    def _rows_of(self, position: int, blocks: Iterator[Measured], left: int) -> Batches:
        """If a file fails part of the way through, the error stands for the rows that are left."""
        try:
            for block in blocks:
                yield BatchResult(len(block.counts), block)
                left -= len(block.counts)
        except ClusterError:
            raise
        except UNREADABLE as error:
            yield BatchResult(left, None, failure(self._files.paths[position], error))

    def rows_from(self, first: int, follows_failure: bool = False) -> Batches:
        """`follows_failure` says that the row before `first` is not ok."""
        left: list[tuple[int, Layout | Exception]] = []
        for position, (layout, rows) in enumerate(zip(self._layouts, self._rows, strict=True)):
            if first < rows:
                left.append(
                    (position, layout.after(first) if first and not isinstance(layout, Exception) else layout)
                )
            first = max(first - rows, 0)
        work = [(position, layout) for position, layout in left if not isinstance(layout, Exception)]
        measured = (
            (self._measure_here(*one) for one in work)
            if self._cluster is None
            else self._measure_on(self._cluster, work)
        )
        for position, layout in left:
            if isinstance(layout, Exception):
                yield BatchResult(1, None, layout)
                continue
            # An earlier run wrote good rows of this file only after it had found a pixel to count.
            has_counted = len(layout) < self._rows[position] and not follows_failure
            blocks = next(measured) if has_counted else _refusing_empty(next(measured))
            yield from self._rows_of(position, blocks, len(layout))
