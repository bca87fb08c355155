"""Going over training images, for what a descriptor learns from them."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from fastlbp._core.run.stacks import Floats
from fastlbp._extract.batches import BatchResult
from fastlbp._extract.runner import map_images
from fastlbp._validation.aliases import Images, Masks
from fastlbp._validation.batches import as_images
from fastlbp.descriptors import Descriptor, parse_descriptor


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
