"""From image files to a file of features, resumably."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._extract import cluster
from fastlbp._extract.batches import UNREADABLE, BatchResult, failure
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Measured, Runner, WindowBlock
from fastlbp._extract.windows import Windows, check_window
from fastlbp._io.datasets.paths import find_images
from fastlbp._io.output.feature_files import FeatureWriter
from fastlbp._validation.arguments import check_pair, check_threads
from fastlbp._validation.images import as_image, as_overlay, check_axes, image_stack
from fastlbp.descriptors import Descriptor

Path = str | os.PathLike[str]
Batches = Generator[BatchResult[Measured], None, None]


class Extraction(NamedTuple):
    """What `extract_to_file` wrote."""

    rows: int
    resumed: int  # rows that an earlier run had done
    failed: list[str]  # the files whose rows are marked not ok, an earlier run's too


class _WholeImages:
    """A row for each file."""

    boxes: NDArray[np.int64] | None = None

    def __init__(
        self,
        files: list[str],
        descriptor: Descriptor,
        mask: str | None,
        scheduler: str | None,
        threads: int | None,
    ) -> None:
        self.files, self.descriptor, self.mask = files, descriptor, mask
        self.scheduler, self.threads = scheduler, threads
        self.paths: Sequence[str] = files

    def rows_from(self, first: int) -> Batches:
        files = self.files[first:]
        if self.scheduler is None:
            return Runner(self.descriptor, self.threads).images(files, self.mask, refuse_empty=True)
        return cluster.feature_batches(files, self.descriptor, self.mask, self.scheduler, self.threads)


class _WindowsOfImages(_WholeImages):
    """A row for each window of each file, in reading order. A file that has none keeps one row."""

    def __init__(self, size: tuple[int, int], step: tuple[int, int], *common: Any) -> None:
        super().__init__(*common)
        check_window(size, self.descriptor)
        self.size, self.step, needs = size, step, self.descriptor.needs
        self.shapes: list[tuple[int, int] | Exception] = []
        boxes = []
        for path in self.files:
            try:
                shape = check_axes(tuple(as_image(path, needs).shape), needs)
                windows = Windows.over(shape, size, step)
                self.shapes.append(windows.shape)
                boxes.append(windows.boxes().reshape(-1, 4))
            except UNREADABLE as error:
                self.shapes.append(failure(path, error))
                boxes.append(np.zeros((1, 4), np.int64))
        self.paths = [path for path, own in zip(self.files, boxes, strict=True) for _ in range(len(own))]
        self.boxes = boxes[0] if len(boxes) == 1 else np.concatenate(boxes)

    def _bands(self, path: str, first_row: int) -> Iterator[WindowBlock]:
        if self.scheduler is not None:
            how = self.descriptor, self.size, self.step, self.mask, first_row, self.scheduler, self.threads
            return cluster.window_bands(path, *how)
        stack = image_stack(path, self.descriptor.needs, self.mask)
        windows = Windows.over(stack.pixels.shape[1:], self.size, self.step)
        return Runner(self.descriptor, self.threads).window_bands(stack, windows, first_row)

    def _rows_of(self, path: str, shape: tuple[int, int], done: int) -> Batches:
        left, (first_row, repeated) = shape[0] * shape[1] - done, divmod(done, shape[1])
        try:
            for band in self._bands(path, first_row):
                fresh = Measured(
                    band.features.reshape(band.counts.size, -1)[repeated:], band.counts.ravel()[repeated:]
                )
                yield BatchResult(len(fresh.counts), fresh)
                left, repeated = left - len(fresh.counts), max(repeated - band.counts.size, 0)
        except (ConnectionError, TimeoutError):  # the cluster's fault, not the file's
            raise
        except UNREADABLE as error:
            yield BatchResult(left, None, failure(path, error))

    def rows_from(self, first: int) -> Batches:
        for path, shape in zip(self.files, self.shapes, strict=True):
            count = 1 if isinstance(shape, Exception) else shape[0] * shape[1]
            if first < count:
                yield from (
                    [BatchResult(1, None, shape)]
                    if isinstance(shape, Exception)
                    else self._rows_of(path, shape, first)
                )
            first = max(first - count, 0)


def extract_to_file(
    sources: Path | Sequence[Path],
    descriptor: Descriptor | str,
    path: Path,
    *,
    window: int | tuple[int, int] | None = None,
    step: int | tuple[int, int] | None = None,
    mask: Path | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    report: Callable[[Exception], object] | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Extraction:
    """Stream the features of image files to a file. This is ``fastlbp extract``.

    An unreadable file keeps its row, as NaN and marked not ok. The output appears only when it is whole.

    Parameters
    ----------
    sources : path or sequence of paths
        Files, folders, globs and list files, as for `find_images`.
    path : path
        Ending in .npz, .npy, .csv or .parquet.
    window, step : int or (int, int), optional
        Write a row for each window, with its box, instead of one for each image.
    mask : path, optional
        An image file that marks, by any value but 0, the pixels that count in every image.
    resume : bool
        Continue an interrupted run. It is an error if its inputs or settings were different.
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the same files.
    report : callable, optional
        Called with the error of each file that fails.
    descriptor, progress, threads
        As for `extract`.
    """
    descriptor, mask = Runner(descriptor).descriptor, None if mask is None else os.fspath(mask)
    settings: dict[str, Any] = {}
    if mask is not None:
        as_overlay(mask, "mask")  # an unreadable mask is no fault of the images
        settings["mask"] = [mask, os.stat(mask).st_size, os.stat(mask).st_mtime_ns]
    common = find_images(sources), descriptor, mask, scheduler, check_threads(threads)
    job: _WholeImages
    if window is not None:
        settings |= {
            "window": check_pair("window", window),
            "step": check_pair("step", window if step is None else step),
        }
        job = _WindowsOfImages(settings["window"], settings["step"], *common)
    elif step is not None:
        raise ValueError("step is the distance between windows, so it needs window")
    else:
        job = _WholeImages(*common)

    names, about = descriptor.feature_names(), descriptor.to_dict()
    with (
        FeatureWriter(
            path, job.paths, names, about, resume=resume, settings=settings, boxes=job.boxes
        ) as writer,
        progress_bar(
            len(job.paths) - writer.done, "image" if window is None else "window", progress
        ) as advance,
        closing(job.rows_from(writer.done)) as batches,
    ):
        for count, measured, error in batches:
            if error and report:
                report(error)
            for start in range(0, count, 4096):
                rows = min(4096, count - start)
                some = (
                    np.zeros((rows, len(names)), np.float32)
                    if measured is None
                    else measured.features[start : start + rows]
                )
                writer.append(some, np.full(rows, error is None))
            advance(count)
        failed_rows = writer.failed
        if len(failed_rows) == len(job.paths) and os.path.exists(path):
            writer.discard()
            raise ValueError(f"every file failed, so the earlier {os.fspath(path)} is left as it was")
        failed = list(dict.fromkeys(job.paths[row] for row in failed_rows))
    return Extraction(len(job.paths), writer.done, failed)
