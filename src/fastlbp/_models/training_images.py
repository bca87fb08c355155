"""From labelled images to a training set, in one pass over them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sized
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.runner import Measured, Runner, map_images
from fastlbp._models.copies import ALTERATIONS, Picture, features_of_copies, pictures_of
from fastlbp._models.labels import numbered
from fastlbp._models.parallel import parallel_map
from fastlbp._models.training_set import MOST_COPIED, Rows, TrainingSet, spread_over_classes
from fastlbp._validation.arrays import is_path
from fastlbp._validation.batches import check_one_each


def rows_to_copy(labels: NDArray[Any], eligible: NDArray[np.bool_] | None = None) -> Rows:
    """The images that get altered copies: all that are eligible or, of very many, some from every class."""
    rows = np.arange(len(labels)) if eligible is None else np.flatnonzero(eligible)
    return rows[spread_over_classes(numbered(labels[rows])[1], MOST_COPIED)]


def noting_paths(images: Any, paths: list[str | None]) -> Any:
    """The same images. The path of each one that is a file goes into `paths`, as the images are gone through."""

    def noting() -> Iterator[Any]:
        for position, image in enumerate(images):
            if is_path(image) and position < len(paths):
                paths[position] = os.fspath(image)
            yield image

    if hasattr(images, "shape") and len(images.shape) > 1:  # a stack
        return images
    return list(noting()) if isinstance(images, list | tuple | np.ndarray) else noting()


def check_labels_fit(images: Any, labels: Sized) -> None:
    check_one_each(images, "labels", len(labels))
    if not len(labels):
        raise ValueError("there must be at least one image to learn from, got none")


def training_set_of(
    runner: Runner,
    images: Any,
    labels: NDArray[Any],
    masks: Any,
    *,
    copied: Rows | None = None,
    summarise: Callable[[Picture], Any] | None = None,
    progress: bool = False,
) -> tuple[TrainingSet, list[Any]]:
    """Measure images that have been through `as_images`, and altered copies of those in `copied`.

    Also returns what `summarise`, if it is given, says of each image.
    """
    check_labels_fit(images, labels)
    count, size, is_volume = len(labels), runner.descriptor.size, runner.descriptor.needs.is_volume
    copied = np.empty(0, np.intp) if copied is None or is_volume else copied
    features, pixels = np.empty((count, size), np.float32), np.empty(count, np.int64)
    copies = np.empty((len(copied), len(ALTERATIONS) if len(copied) else 0, size), np.float32)
    names: list[str | None] = [None] * count
    summaries: list[Any] = []

    def measure(
        stacks: list[ImageStack], context: RunContext
    ) -> tuple[Measured, list[ImageStack], list[Any]]:
        measured = runner.measure_nonempty(stacks, context)
        found = (
            [summarise(one) for stack in stacks for one in pictures_of(stack)]
            if summarise and not is_volume
            else []
        )
        return measured, stacks if len(copied) else [], found

    def copy(pictures: list[Picture], first: int, place: int) -> None:
        copies[place] = features_of_copies(runner, pictures[copied[place] - first], features[copied[place]])

    filled = 0
    with closing(
        map_images(measure, noting_paths(images, names), masks, runner.descriptor, runner.threads, progress)
    ) as batches:
        for batch in batches:
            if filled + batch.images > count:
                raise ValueError(f"labels must have one entry for each image, but ended after {count}")
            rows, (measured, stacks, found) = slice(filled, filled := filled + batch.images), batch.unwrap()
            features[rows], pixels[rows] = measured
            summaries += found
            if places := range(*np.searchsorted(copied, [rows.start, rows.stop])):
                pictures = [picture for stack in stacks for picture in pictures_of(stack)]
                parallel_map(partial(copy, pictures, rows.start), places, runner.threads)
    check_one_each(range(filled), "labels", count)
    return TrainingSet.of(
        features, labels, names=names, pixels=pixels, copies=copies, copied=copied
    ), summaries
