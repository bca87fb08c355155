"""From labelled images, or images with strokes on them, to a training set of windows."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import AnyArray, read_pieces
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.batches import UNREADABLE, failure
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Runner
from fastlbp._extract.windows import Windows
from fastlbp._io.datasets.paths import has_image_suffix
from fastlbp._models.coarse_masks import with_mask_at_any_scale
from fastlbp._models.labels import as_labels, numbered
from fastlbp._models.training_images import check_labels_fit
from fastlbp._models.training_set import TrainingSet, spread_over_classes
from fastlbp._models.window_scores import is_full_enough, nearest_windows
from fastlbp._validation.aliases import Size
from fastlbp._validation.arrays import is_path, is_pillow
from fastlbp._validation.batches import Item, check_one_each, items_of
from fastlbp._validation.images import image_stack, with_regions

_MOST_WINDOWS = 10_000  # from all the images together
_MOST_THIN_LABELS = 4  # that are the commonest in no window
_FEWEST_WINDOWS = 4  # from each image, however many there are


def is_label_image(label: Any) -> bool:
    """As opposed to the name of a class."""
    if isinstance(label, str):
        return has_image_suffix(label)
    return is_path(label) or is_pillow(label) or len(getattr(label, "shape", ())) >= 2


def _marked_windows(
    windows: Windows, labels: AnyArray, are_labels: bool = True
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The numbers, in reading order, of the windows that are centred on a label other than 0, and their labels.

    Each pixel belongs to the window whose centre is nearest. A window takes the label of most of its pixels.
    """
    down = nearest_windows(windows.rows, labels.shape[1])
    across = nearest_windows(windows.columns, labels.shape[2])
    found = []
    for rows, columns, (piece,) in read_pieces(labels):
        row, column = np.nonzero(piece)
        if len(row):
            values, places = np.unique(piece[row, column], return_inverse=True)
            numbers = down[rows][row] * windows.shape[1] + across[columns][column]
            pairs, votes = np.unique(numbers * len(values) + places, return_counts=True)
            found.append((pairs // len(values), values[pairs % len(values)], votes))
    if not found:
        return np.empty(0, np.int64), np.empty(0, labels.dtype)
    numbers, values, votes = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((-votes, numbers))
    numbers, values = numbers[order], values[order]
    wins = np.diff(numbers, prepend=-1) > 0
    is_thin = ~np.isin(values, values[wins])
    if are_labels and len(np.unique(values[is_thin])) > _MOST_THIN_LABELS:
        raise ValueError(
            f"its label image has {len(np.unique(values))} values, many only in slivers, as soft edges do; "
            "draw the strokes with a hard pencil, and enlarge or shrink them by nearest neighbour"
        )
    wins |= is_thin  # a label too thin to win anywhere must not be lost
    return numbers[wins], values[wins]


def _full_enough(
    runner: Runner, stack: ImageStack, windows: Windows, numbers: NDArray[np.int64]
) -> Iterator[tuple[Any, ...]]:
    """Of these windows, those that count enough pixels: their places in `numbers`, features and pixel counts."""
    down, across = np.divmod(numbers, windows.shape[1])
    wanted = np.zeros(windows.shape, bool)
    wanted[down, across] = True
    for block in runner.window_blocks(stack, windows, wanted=wanted):
        row, column = down - block.rows.start, across - block.columns.start
        inside = np.flatnonzero(
            (row >= 0) & (down < block.rows.stop) & (column >= 0) & (across < block.columns.stop)
        )
        inside = inside[is_full_enough(block, stack, windows, runner.descriptor)[row[inside], column[inside]]]
        yield inside, block.features[row[inside], column[inside]], block.counts[row[inside], column[inside]]


def _windows_of(
    runner: Runner, item: Item, label: Any, size: Size, step: Size, most: int
) -> TrainingSet | None:
    """Up to about `most` windows of one image, or None if its label image is blank."""
    stack = with_mask_at_any_scale(image_stack(item.image, runner.descriptor.needs), item.mask)
    windows = Windows.over(stack.pixels.shape[1:], size, step, runner.descriptor)
    if is_label_image(label):
        numbers, values = _marked_windows(windows, cast(AnyArray, with_regions(stack, label, [])[0].regions))
        classes, members = np.unique(values.astype(np.int64), return_inverse=True)
    else:
        numbers = np.arange(windows.shape[0] * windows.shape[1])
        classes, members = as_labels([label]), np.zeros(len(numbers), np.int64)
    if not len(numbers):
        return None
    if stack.mask is not None:  # so that the sample is not spent on windows that the mask leaves out
        inside = np.isin(numbers, _marked_windows(windows, stack.mask, are_labels=False)[0])
        numbers, members = numbers[inside], members[inside]
    sample = spread_over_classes(members, max(most, _FEWEST_WINDOWS * len(classes)))
    numbers, members = numbers[sample], members[sample]
    found = list(_full_enough(runner, stack, windows, numbers))
    kept = np.concatenate([np.empty(0, np.intp), *(places for places, _, _ in found)])
    if lost := np.delete(classes, members[kept]).tolist():
        raise ValueError(
            f"the mask, or missing pixels, leave too little of every window of the class {lost[0]!r}"
        )
    _, features, pixels = map(np.concatenate, zip(*found, strict=True))
    down, across = np.divmod(numbers[kept], windows.shape[1])
    (top, bottom), (left, right) = windows.rows.spans[down].T, windows.columns.spans[across].T
    return TrainingSet.of(
        features, classes[members[kept]], names=[os.fspath(item.image) if is_path(item.image) else None] * len(kept),
        pixels=pixels, boxes=np.column_stack([top, left, bottom, right]),
    )  # fmt: skip


def training_windows(
    runner: Runner, images: Any, labels: list[Any], masks: Any, groups: NDArray[np.int64], size: Size, step: Size,
    progress: bool,
) -> TrainingSet:  # fmt: skip
    """Windows of images that have been through `as_images`. If there are very many, they are an even sample.

    `groups` has each image's named group, or 0 if it is a group of its own.
    """
    check_labels_fit(images, labels)
    parts, seen = [], 0
    with progress_bar(len(labels), "image", progress) as advance:
        for seen, item in enumerate(items_of(images, masks), 1):
            if seen > len(labels):
                raise ValueError(f"labels must have one entry for each image, but ended after {len(labels)}")
            try:
                part = _windows_of(
                    runner, item, labels[item.position], size, step, _MOST_WINDOWS // len(labels)
                )
            except UNREADABLE as error:
                raise failure(
                    os.fspath(item.image) if is_path(item.image) else f"images[{item.position}]", error
                ) from error
            if part is not None:
                parts.append(dataclasses.replace(part, groups=np.full(len(part), groups[item.position])))
            advance(1)
    check_one_each(range(seen), "labels", len(labels))
    if not parts:
        raise ValueError(
            "the label images are 0 everywhere, so there is nothing to learn; mark each class with its own number"
        )
    joined = parts[0].extended(parts[1:])
    classes, members = numbered(joined.labels)
    return dataclasses.replace(joined, classes=classes, members=members)
