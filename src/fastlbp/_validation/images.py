"""Every check of an image, a mask or a map of regions, once. What passes becomes an `ImageStack`."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import LARGEST_FLOAT
from fastlbp._core.run.formats import readable_dtype
from fastlbp._core.run.lazy import AnyArray, LazyArray, missing_pixels, read_box, read_boxes
from fastlbp._core.run.stacks import ImageStack
from fastlbp._io.volumes.files import Volume
from fastlbp._validation.arrays import (
    as_array,
    format_of,
    is_path,
    is_pillow,
    is_small,
    mask_dtype,
    plain_overlay,
    without_single_channel,
)
from fastlbp._validation.needs import Needs
from fastlbp._validation.volumes import volume_overlay, volume_stack


@cache
def _readers() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Imported when first needed, and only once: an import statement costs a small file 2% of its time."""
    from fastlbp._io.images.decoding import from_pillow
    from fastlbp._io.images.large import open_image

    return open_image, from_pillow


def as_image(image: Any, needs: Needs, name: str = "image") -> Any:
    """(H, W), or with its channels where `needs` has them."""
    if type(image) is np.ndarray and image.ndim == 2:
        return as_array(image, name)
    if isinstance(image, Volume):
        raise TypeError(f"{name} is a volume, so it needs a descriptor under TOP, such as 'lbp-top'")
    if not (is_path(image) or is_pillow(image)):
        array = as_array(image, name)
        return array if needs.channels else without_single_channel(array, 2)
    open_image, from_pillow = _readers()
    colour = needs.channels is not None
    if is_path(image):
        pixels = open_image(image, colour=colour)
    elif colour and image.mode in ("HSV", "LAB", "YCbCr"):  # the user chose these channels
        pixels = np.asarray(image)
    else:
        pixels = from_pillow(image, colour=colour)
    return laid_out(pixels, needs) if colour else pixels


def laid_out(pixels: Any, needs: Needs) -> Any:
    """The pixels of a picture file, which has its channels last, with those that `needs` asks for in their place."""
    if needs.is_rgb and pixels.shape[2] == 1:
        pixels = pixels[:, :].repeat(3, axis=2)
    if needs.channels and needs.channel_axis != 2 and pixels.shape[2] == needs.channels:
        return np.moveaxis(pixels[:, :], 2, needs.channel_axis)
    return pixels


def check_axes(shape: tuple[int, ...], needs: Needs, name: str = "image") -> tuple[int, int]:
    """The height and width of one image."""
    if needs.channels is not None:
        if len(shape) != 3 or shape[needs.channel_axis] != needs.channels:
            raise ValueError(
                f"{name} must have three axes, with {needs.channels} channels along axis {needs.channel_axis}, "
                f"got shape {shape}; channel_axis counts the axes of one image, not of a stack"
            )
        shape = shape[: needs.channel_axis] + shape[needs.channel_axis + 1 :]
    elif len(shape) != 2:
        refuse_colour(shape, name)
        raise ValueError(
            f"{name} must have two axes, got shape {shape}; `extract` takes a stack of images, and TOP a volume"
        )
    height, width = shape
    if height < needs.smallest[0] or width < needs.smallest[1]:
        raise ValueError(
            f"{name} is {height} x {width} pixels, but the radius, levels or grid asked for need at least "
            f"{needs.smallest[0]} x {needs.smallest[1]}"
        )
    return height, width


def refuse_colour(shape: tuple[int, ...], name: str) -> None:
    if len(shape) >= 3 and shape[-1] <= 4:
        raise ValueError(
            f"{name} has shape {shape}, which looks like colour: convert it with fastlbp.to_grey, "
            "or describe each channel with fastlbp.Channels"
        )


def _readable(array: Any, dtype: np.dtype[Any], channel_axis: int | None = None) -> AnyArray:
    """One image as a stack. A large one that needs converting or reading is done a piece at a time."""
    if isinstance(array, np.ndarray):
        is_readable = array.dtype == dtype and array.flags.aligned
        if is_readable and channel_axis is None:
            return array[None]
        if is_readable or is_small(array):
            return readable_stack(array[None], dtype, channel_axis)
    return LazyArray.of(array, dtype, channel_axis)


def readable_stack(
    array: NDArray[Any], dtype: np.dtype[Any], channel_axis: int | None = None
) -> NDArray[Any]:
    if channel_axis is not None:
        array = np.moveaxis(array, channel_axis + 1, -1)
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


def as_overlay(source: Any, name: str) -> Any:
    """A mask or a label image as an array."""
    if not (is_path(source) or is_pillow(source)):
        return plain_overlay(as_array(source, name), name)
    from fastlbp._io.images.overlays import open_overlay, overlay_from_pillow

    if is_path(source):
        return open_overlay(os.fspath(source), labels=name == "labels")
    return overlay_from_pillow(source, labels=name == "labels")


def _overlay(array: Any, name: str, shape: tuple[int, ...]) -> Any:
    """Whole numbers, one for each pixel."""
    array = without_single_channel(as_overlay(array, name), len(shape), stacked=len(shape) == 3)
    if array.dtype.kind == "f":
        raise TypeError(f"{name} must hold booleans or integers, got dtype {array.dtype}")
    if tuple(array.shape) != shape:
        raise ValueError(f"{name} must have the image's shape {shape}, got {tuple(array.shape)}")
    return array


def stack_mask(masks: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    masks = np.asarray(_overlay(masks, "masks", shape))
    return readable_stack(masks, mask_dtype(masks))


def image_stack(image: Any, needs: Needs, mask: Any = None) -> ImageStack:
    if needs.is_volume:
        return volume_stack(image, needs, mask)
    array = as_image(image, needs)
    shape = check_axes(tuple(array.shape), needs)
    pixels = _readable(array, readable_dtype(array.dtype), needs.channel_axis if needs.channels else None)
    if mask is None:
        return ImageStack(pixels, format_of(pixels, needs))
    mask = _overlay(mask, "mask", shape)
    return ImageStack(pixels, format_of(pixels, needs), _readable(mask, mask_dtype(mask)))


def _values_in(regions: AnyArray) -> NDArray[Any]:
    """numpy.unique, after dropping pixels that repeat a neighbour: sorting them all costs more than coding."""
    found = []
    for _, piece in read_boxes(regions):
        new = np.ones(piece.shape, bool)
        np.not_equal(piece[..., 1:], piece[..., :-1], out=new[..., 1:])
        new[:, 1:] &= piece[:, 1:] != piece[:, :-1]
        found.append(np.unique(piece[new]))
    return np.unique(np.concatenate(found))


def with_regions(stack: ImageStack, labels: Any, index: Any) -> tuple[ImageStack, NDArray[np.intp]]:
    """The stack with regions as its ROIs, and for each region of `index` its ROI, or -1 if it cannot occur."""
    if stack.slices is None:
        labels = _overlay(labels, "labels", stack.shape)
        regions = _readable(labels, readable_dtype(labels.dtype))
    else:
        regions = volume_overlay(labels, "labels", stack.shape, stack.placement)
    wanted = _values_in(regions) if index is None else np.asarray(index)
    if wanted.ndim != 1 or (wanted.size and wanted.dtype.kind not in "biu"):
        raise ValueError(
            f"index must be a sequence of integer labels, got shape {wanted.shape} of {wanted.dtype}"
        )
    stored = wanted.astype(regions.dtype)
    possible = (stored.astype(wanted.dtype) == wanted) & ((stored < 0) == (wanted < 0))
    bits = stored.view(f"u{stored.itemsize}").astype(np.uint64)
    ids = np.unique(bits[possible])
    return stack._replace(regions=regions, region_ids=ids), np.where(possible, np.searchsorted(ids, bits), -1)


class NonFiniteError(ValueError):
    """A pixel is not a usable number. The arguments are its value, and its position along each axis."""

    def __str__(self) -> str:
        value, *slices, row, column = self.args
        subject = f"volume has {value} at slice {slices[0]}," if slices else f"image has {value} at"
        return (
            f"{subject} row {row}, column {column}; pixels must be finite (at most {LARGEST_FLOAT:g}), "
            "unless a mask leaves them out or they are missing, as in numpy.ma.masked_invalid(image)"
        )


def check_finite(stack: ImageStack) -> None:
    """Name the first NaN or infinity that the mask or the regions do not leave out."""
    for box, piece in read_boxes(stack.pixels):
        bad = ~(np.abs(np.asarray(piece)) <= min(LARGEST_FLOAT, float(np.finfo(piece.dtype).max)))
        if (missing := missing_pixels(piece)) is not None:
            bad &= ~missing
        in_channels, bad = bad, bad.any(axis=3) if bad.ndim == 4 else bad
        if stack.mask is not None:
            bad &= np.ma.filled(read_box(stack.mask, box), 0) != 0
        if stack.regions is not None and stack.region_ids is not None:
            regions = read_box(stack.regions, box)
            bad[bad] = np.isin(regions[bad].view(f"u{regions.itemsize}"), stack.region_ids)
        if bad.any():
            image, row, column = np.unravel_index(bad.argmax(), bad.shape)
            value = np.asarray(piece)[image, row, column].flat[in_channels[image, row, column].argmax()]
            position = [some.start + index for some, index in zip(box, (image, row, column), strict=True)]
            raise NonFiniteError(value, *position[-len(stack.shape) :])
