"""Going over training images: for their features, and for what a descriptor learns from them."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.stacks import Floats
from fastlbp._extract.batches import BatchResult
from fastlbp._extract.runner import Runner, map_images
from fastlbp._validation.aliases import FeatureArray, Images, Masks
from fastlbp._validation.batches import as_images, check_one_each
from fastlbp.descriptors import Descriptor, parse_descriptor


def labelled_features(
    images: Any, labels: NDArray[Any], descriptor: Descriptor, masks: Any, threads: int | None, progress: bool
) -> FeatureArray:
    """Features to learn from: one row for each label, and none of them empty."""
    check_one_each(images, "labels", len(labels))
    if not len(labels):
        raise ValueError("there must be at least one image to learn from, got none")
    features, filled = np.empty((len(labels), descriptor.size), np.float32), 0
    with closing(
        Runner(descriptor, threads).images(images, masks, progress=progress, refuse_empty=True)
    ) as batches:
        for batch in batches:
            if filled + batch.images > len(labels):
                raise ValueError(f"labels must have one entry for each image, but ended after {len(labels)}")
            features[filled : (filled := filled + batch.images)] = batch.unwrap().features
    check_one_each(range(filled), "labels", len(labels))
    return features


def training_statistics(descriptor: Descriptor, images: Any, masks: Any, threads: int | None) -> list[Floats]:
    """What `Descriptor.fitted` learns from. The statistics of several sets of images are the sum of each one's."""
    total: list[Floats] | None = None
    images = as_images(images, descriptor.needs)
    with closing(map_images(descriptor.training_statistics, images, masks, descriptor, threads)) as batches:
        for more in map(BatchResult.unwrap, batches):
            total = more if total is None else [a + b for a, b in zip(total, more, strict=True)]
    if total is None:
        raise ValueError(f"images must hold at least one image to fit {descriptor}, got none")
    return total


def fit_descriptor(
    descriptor: Descriptor | str, images: Images, *, masks: Masks = None, threads: int | None = None
) -> Descriptor:
    """A copy of a descriptor with its VAR cut points and kept rows, learnt from training images.

    It makes one pass, in bounded memory. A descriptor that has nothing to learn is returned as it is, and the
    images are left untouched.

    Parameters
    ----------
    descriptor, images, masks, threads
        As for `extract`.
    """
    descriptor = parse_descriptor(descriptor)
    if not descriptor.learns:
        return descriptor
    return descriptor.fitted(iter(training_statistics(descriptor, images, masks, threads)))
