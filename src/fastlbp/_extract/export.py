"""From image files to a file of features, resumably."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from fastlbp._core.run.lazy import pieces
from fastlbp._extract.batches import BatchResult
from fastlbp._extract.cluster import connected
from fastlbp._extract.file_rows import DividedRows, ImageRows
from fastlbp._extract.image_files import ImageFiles
from fastlbp._extract.layouts import Division
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Measured, Runner
from fastlbp._extract.windows import checked_sides
from fastlbp._io.output.archive import check_output
from fastlbp._io.output.feature_files import FeatureWriter, digest_of_files
from fastlbp._io.output.feature_formats import choose_format
from fastlbp._io.output.overwriting import refuse_overwriting
from fastlbp._validation.aliases import Path, WindowSize
from fastlbp._validation.arrays import is_path
from fastlbp.descriptors import Descriptor

_APPENDED_ROWS = 4096  # at a time


class Extraction(NamedTuple):
    """What `extract_to_file` wrote."""

    rows: int
    resumed: int  # rows that an earlier run had done
    failed: list[str]  # the files whose rows are marked not ok, an earlier run's too


def _division(
    descriptor: Descriptor, window: WindowSize | None, step: WindowSize | None, labels: Any
) -> Division | None:
    """Check the arguments that ask for several rows from each image."""
    if window is None and step is not None:
        raise ValueError("step is the distance between windows, so it needs window")
    if window is None:
        return None if labels is None else Division(descriptor)
    if labels is not None:
        raise ValueError("the rows are either windows or regions, so give window or labels, not both")
    size = checked_sides("window", window, descriptor)
    return Division(descriptor, size, size if step is None else checked_sides("step", step, descriptor))


def _settings(files: ImageFiles, division: Division | None) -> dict[str, Any]:
    """What the rows depend on, besides the descriptor and the files that `FeatureWriter` watches."""
    settings: dict[str, Any] = {"page": files.page, "level": files.level or None}
    if isinstance(files.masks, str):
        status = os.stat(files.masks)
        settings["mask"] = [files.masks, status.st_size, status.st_mtime_ns]
    if files.labels is not None:
        settings["labels"] = digest_of_files(files.each(files.labels))
    if division is not None:
        settings |= {"window": division.size, "step": division.step}
    return {name: value for name, value in settings.items() if value is not None}


def _append(writer: FeatureWriter, batch: BatchResult[Measured], width: int) -> None:
    count, measured, _ = batch
    for some in pieces(0, count, _APPENDED_ROWS):
        rows = some.stop - some.start
        if measured is None:
            writer.append(np.zeros((rows, width), np.float32), np.zeros(rows, bool), np.zeros(rows, np.int64))
        else:
            writer.append(measured.features[some], np.ones(rows, bool), measured.counts[some])


def extract_to_file(
    sources: Path | Sequence[Path],
    descriptor: Descriptor | str,
    path: Path,
    *,
    window: WindowSize | None = None,
    step: WindowSize | None = None,
    labels: Path | Sequence[Path] | None = None,
    mask: Path | None = None,
    masks: Path | Sequence[Path | None] | None = None,
    page: int | None = None,
    level: int = 0,
    counts: bool = False,
    resume: bool = False,
    scheduler: str | None = None,
    report: Callable[[Exception], object] | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Extraction:
    """Stream the features of image files to a file. This is ``fastlbp extract``.

    A file that cannot be read, or in which no pixel counts, keeps its place: its rows are NaN and marked not ok.
    The output appears only when it is whole, and is never written over an input.

    Parameters
    ----------
    sources : path or sequence of paths
        Files, folders, globs and list files, as for `find_images`, and CSV tables. A table gives the images of
        its ``path`` column, each under the mask in its ``mask`` column if it has one.
    path : path
        Ending in .npz, .npy, .csv or .parquet.
    window, step : int or (int, int), optional
        Write a row for each window, with its box, instead of one for each image. Under `TOP` the files are
        volumes, and these are as for `window_histograms`.
    labels : path or sequence of paths, optional
        A label image for all the images, or one for each. Write a row for each region but 0, with its label.
    mask : path, optional
        An image file that marks, by any value but 0, the pixels that count in every image.
    masks : sequence of paths, optional
        A mask file, or None, for each image.
    page : int, optional
        Which page or frame of each image file to read, from 0.
    level : int
        Which level of each image's pyramid to read. Masks and label images must have that level's size.
    counts : bool
        Write the number of pixels that each row counts into a CSV too. A .npz or .parquet file always has it.
    resume : bool
        Continue an interrupted run. It is an error if its inputs or settings were different.
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the same files.
    report : callable, optional
        Called with the error of each file that fails.
    descriptor, progress, threads
        As for `extract`.

    Returns
    -------
    Extraction
        The number of ``rows``, how many of them were ``resumed``, and the files that ``failed``.

    Raises
    ------
    ConnectionError
        If the cluster is lost, or a part of it lacks fastlbp. The rows that were done can be resumed.
    """
    runner = Runner(descriptor, 1 if scheduler is not None and threads is None else threads)
    descriptor, output = runner.descriptor, os.fspath(path)
    choose_format(output)
    check_output(output)
    if counts and output.lower().endswith(".npy"):
        raise ValueError(
            "a .npy file holds only the features; for counts, write a .npz, .csv or .parquet file"
        )
    if mask is not None and masks is not None:
        raise ValueError("give mask for all the images or masks for each, not both")
    division = _division(descriptor, window, step, labels)
    named: Any = [sources] if is_path(sources) else sources
    named = named if isinstance(named, set | frozenset) else list(named)
    refuse_overwriting(output, list(named), mask)
    files = ImageFiles.find(
        named, descriptor.needs, masks if mask is None else os.fspath(mask), labels, page, level
    )
    refuse_overwriting(output, files.paths, files.masks, files.labels)

    with connected(scheduler) as cluster:
        job = DividedRows(files, runner, cluster, division) if division else ImageRows(files, runner, cluster)
        paths = job.for_each_row(files.paths)
        with (
            FeatureWriter(
                output, paths, descriptor.feature_names(), descriptor.to_dict(),
                resume=resume, settings=_settings(files, division), csv_counts=counts,
                boxes=None if window is None else job.places, regions=None if labels is None else job.places,
                masks=None if files.masks is None else job.for_each_row(files.each(files.masks)),
            ) as writer,
            progress_bar(len(paths) - writer.done, job.unit, progress) as advance,
            closing(job.rows_from(writer.done, writer.done - 1 in writer.failed)) as batches,
        ):  # fmt: skip
            error = None
            for batch in batches:
                error = error or batch.error
                if batch.error and report:
                    report(batch.error)
                _append(writer, batch, descriptor.size)
                advance(batch.images)
            failed_rows = writer.failed
            if len(failed_rows) == len(paths) and os.path.exists(output):
                writer.discard()
                raise ValueError(f"every file failed, so the earlier {output} is left as it was") from error
    return Extraction(len(paths), writer.done, list(dict.fromkeys(paths[row] for row in failed_rows)))
