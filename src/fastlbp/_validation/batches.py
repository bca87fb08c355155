"""The many forms in which users pass images and masks, brought to one."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE
from fastlbp._io.volumes.files import Volume
from fastlbp._validation.arrays import as_array, is_path, is_pillow, without_single_channel
from fastlbp._validation.images import refuse_colour
from fastlbp._validation.needs import Needs


class Item(NamedTuple):
    position: int
    image: Any
    mask: Any


def is_stack(images: object) -> bool:
    dtype = getattr(images, "dtype", None)
    return hasattr(images, "shape") and dtype is not None and getattr(dtype, "kind", "f") not in "OUS"


def as_images(images: Any, needs: Needs) -> Any:
    """A stack, or something that yields images. One path stands for the files that it names."""
    if is_path(images):
        from fastlbp._io.datasets.paths import find_images

        return find_images(images, volumes=needs.is_volume)
    if hasattr(images, "iloc"):  # pandas, whose index plays no part
        if images.ndim == 2 and images.shape[1] != 1:
            raise ValueError(
                f"images must have one column, of paths or images, got {images.shape[1]}; choose one"
            )
        return list(images if images.ndim == 1 else images.iloc[:, 0])
    if isinstance(images, np.ndarray) and images.shape[1:] == (1,) and not is_stack(images):
        return images[:, 0]  # a column of paths
    if (
        is_pillow(images)
        or isinstance(images, Volume)
        or not (is_stack(images) or isinstance(images, Iterable) or hasattr(images, "__getitem__"))
    ):
        raise TypeError(
            f"images must be a stack or an iterable of images, got {type(images).__name__}; try [image]"
        )
    if not is_stack(images):
        return images
    stack, axes = as_array(images, "images"), 4 if needs.channels or needs.is_volume else 3
    if not needs.channels:
        stack = without_single_channel(stack, axes, stacked=True)
        refuse_colour(tuple(stack.shape), "images")
    if len(stack.shape) != axes:
        raise ValueError(
            f"images must be a stack with {axes} axes, got shape {tuple(stack.shape)}; try [image] for one"
        )
    return stack


def length(images: Any) -> int | None:
    try:
        return int(images.shape[0]) if is_stack(images) else len(images)
    except TypeError:  # a generator, bare or in a progress bar
        return None


def _each(images: Any) -> Iterable[Any]:
    return (images[i] for i in range(images.shape[0])) if is_stack(images) else images


def is_one_mask(masks: Any, needs: Needs | None = None) -> bool:
    """Whether it is one mask for all. An array of three axes is that only if `needs` asks for volumes."""
    axes = 3 if needs and needs.is_volume else 2
    return (
        is_path(masks)
        or is_pillow(masks)
        or isinstance(masks, Volume)
        or (is_stack(masks) and len(masks.shape) == axes)
    )


def kept(image: Any) -> Any:
    """A copy to hold on to, because an iterator may yield one buffer again and again with new pixels in it."""
    if isinstance(image, np.memmap) and image.size > PIECE * PIECE:
        return image
    if isinstance(image, np.ndarray) or is_pillow(image):
        with suppress(OSError, ValueError):  # a file that fails to load fails again, in its turn
            return image.copy()
    if isinstance(image, Volume):
        return copy.deepcopy(image)
    if isinstance(image, memoryview | list):
        return np.array(image)
    return image.clone() if hasattr(image, "clone") else image


def repeatable(images: Any) -> Any:
    """The same images or masks, for work that goes over them twice."""
    once_only = isinstance(images, Iterable) and not (
        hasattr(images, "__getitem__") or isinstance(images, set | frozenset)
    )
    return [kept(image) for image in images] if once_only else images


def chosen(images: Any, positions: NDArray[np.intp], needs: Needs | None = None) -> Any:
    """Some of the images or masks that `repeatable` gave."""
    if images is None or is_one_mask(images, needs):
        return images
    each = images if is_stack(images) else list(images)
    return (each[position] for position in positions.tolist())


def check_ordered(name: str, entries: Any) -> None:
    """Labels and masks belong to images by their position, so they must come in an order."""
    if isinstance(entries, set | frozenset | Mapping):
        raise TypeError(
            f"{name} must be in the order of the images, but a {type(entries).__name__} has no such order; pass a list"
        )


def check_one_each(images: Any, name: str, count: int | None) -> None:
    """That the images can be paired with `count` labels or masks, as far as that shows without consuming them."""
    if isinstance(images, set | frozenset):
        raise TypeError(
            f"images is a set, whose order is arbitrary, so {name} cannot be paired with it; pass a list"
        )
    if count is not None and length(images) not in (None, count):
        raise ValueError(f"{name} must have one entry for each of the {length(images)} images, got {count}")


def items_of(images: Any, masks: Any, needs: Needs | None = None) -> Iterator[Item]:
    shared = masks is None or is_one_mask(masks, needs)
    each_mask, missing = iter(repeat(masks) if shared else _each(masks)), object()
    for position, image in enumerate(_each(images)):
        if (mask := next(each_mask, missing)) is missing:
            raise ValueError(f"masks must have one mask for each image, but ended after {position}")
        yield Item(position, image, mask)
    if not shared and next(each_mask, missing) is not missing:
        raise ValueError("masks must have one mask for each image, but has more")
