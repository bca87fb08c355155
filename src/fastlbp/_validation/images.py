"""Every check of an image, a mask or a map of regions, once. What passes becomes a `ImageStack`."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import LARGEST_FLOAT
from fastlbp._core.run.formats import Format, fixed_format, integer_format, readable_dtype
from fastlbp._core.run.lazy import PIECE, AnyArray, LazyArray, in_memory, missing_pixels, read, read_pieces
from fastlbp._core.run.stacks import Halo, ImageStack, Reach


class Needs(NamedTuple):
    """What a descriptor asks of an image."""

    margins: Reach  # pixels this near the edge are not counted
    smallest: tuple[int, int]  # the least height and width
    halo: Halo
    pads_with_zero: bool = False
    channels: int | None = None
    channel_axis: int = 2
    is_rgb: bool = False  # the channels are red, green and blue, so a grey file stands for three equal ones

    @property
    def margin(self) -> int:
        """The wider of an image's two margins. They differ only for an ellipse."""
        return self.margins.in_plane


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_pillow(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def as_array(value: Any, name: str) -> Any:
    """An ndarray, or a masked array if pixels are missing. A large array that lives elsewhere stays as it is."""
    if type(value) is not np.ndarray:
        if hasattr(value, "seekable"):
            raise TypeError(f"{name} is an open file; pass its path, or PIL.Image.open(file)")
        if hasattr(value, "detach"):  # a tensor, whose gradient means nothing here
            value = value.detach()
        sliceable = isinstance(getattr(value, "dtype", None), np.dtype) and hasattr(value, "__getitem__")
        if isinstance(value, np.ndarray) or not sliceable or hasattr(value, "iloc") or _is_small(value):
            value = in_memory(value)
    if value.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold booleans, integers or floats, got dtype {value.dtype}")
    return value


def _is_small(array: Any) -> bool:
    return hasattr(array, "__array__") and math.prod(array.shape) <= PIECE * PIECE


@cache
def _readers() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Imported when first needed, and only once: an import statement costs a small file 2% of its time."""
    from fastlbp._io.images.decoding import from_pillow
    from fastlbp._io.images.large import open_image

    return open_image, from_pillow


def as_image(image: Any, needs: Needs, name: str = "image") -> Any:
    """(H, W), or with its channels where `needs` has them."""
    if type(image) is np.ndarray or not (is_path(image) or is_pillow(image)):
        return as_array(image, name)
    open_image, from_pillow = _readers()
    colour = needs.channels is not None
    if is_path(image):
        pixels = open_image(image, colour=colour)
    elif colour and image.mode in ("HSV", "LAB", "YCbCr"):  # the user chose these channels
        pixels = np.asarray(image)
    else:
        pixels = from_pillow(image, colour=colour)
    if needs.is_rgb and pixels.shape[2] == 1:
        pixels = pixels[:, :].repeat(3, axis=2)
    if colour and needs.channel_axis != 2 and pixels.shape[2] == needs.channels:
        return np.moveaxis(pixels[:, :], 2, needs.channel_axis)  # a picture file has its channels last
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
        raise ValueError(f"{name} must have two axes, got shape {shape}; `extract` takes a stack of images")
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
    if isinstance(array, np.ndarray) and ((array.dtype == dtype and array.flags.aligned) or _is_small(array)):
        return readable_stack(array[None], dtype, channel_axis)
    return LazyArray.of(array, dtype, channel_axis)


def readable_stack(
    array: NDArray[Any], dtype: np.dtype[Any], channel_axis: int | None = None
) -> NDArray[Any]:
    if channel_axis is not None:
        array = np.moveaxis(array, channel_axis + 1, -1)
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


def format_of(array: AnyArray, needs: Needs) -> Format:
    """Wide integers take the kernels that their range allows."""
    if fixed := fixed_format(array.dtype):
        return fixed
    extremes = [0] * needs.pads_with_zero
    for _, _, piece in read_pieces(array):
        missing = missing_pixels(piece)
        if missing is None or not missing.all():
            extremes += [int(piece.min()), int(piece.max())]
    return integer_format(min(extremes, default=0), max(extremes, default=0))


def as_overlay(source: Any, name: str) -> Any:
    """A mask or a label image as an array."""
    if not (is_path(source) or is_pillow(source)):
        array = as_array(source, name)
        if missing_pixels(array) is None:
            return array
        if name == "labels":
            raise TypeError("labels is a masked array; fill it, and leave those pixels out with mask=")
        return array.filled(0)
    from fastlbp._io.images.overlays import open_overlay, overlay_from_pillow

    if is_path(source):
        return open_overlay(os.fspath(source), labels=name == "labels")
    return overlay_from_pillow(source, labels=name == "labels")


def _overlay(array: Any, name: str, shape: tuple[int, ...]) -> Any:
    """Whole numbers, one for each pixel."""
    array = as_overlay(array, name)
    if array.dtype.kind == "f":
        raise TypeError(f"{name} must hold booleans or integers, got dtype {array.dtype}")
    if tuple(array.shape) != shape:
        raise ValueError(f"{name} must have the image's shape {shape}, got {tuple(array.shape)}")
    return array


def mask_dtype(mask: Any) -> np.dtype[Any]:
    """The driver reads one byte a pixel, and counts those that are not 0."""
    return np.dtype(mask.dtype if mask.dtype.itemsize == 1 else bool)


def stack_mask(masks: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    masks = np.asarray(_overlay(masks, "masks", shape))
    return readable_stack(masks, mask_dtype(masks))


def image_stack(image: Any, needs: Needs, mask: Any = None) -> ImageStack:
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
    for _, _, (piece,) in read_pieces(regions):
        new = np.ones(piece.shape, bool)
        np.not_equal(piece[:, 1:], piece[:, :-1], out=new[:, 1:])
        new[1:] &= piece[1:] != piece[:-1]
        found.append(np.unique(piece[new]))
    return np.unique(np.concatenate(found))


def with_regions(stack: ImageStack, labels: Any, index: Any) -> tuple[ImageStack, NDArray[np.intp]]:
    """The stack with regions as its ROIs, and for each region of `index` its ROI, or -1 if it cannot occur."""
    labels = _overlay(labels, "labels", stack.pixels.shape[1:3])
    regions = _readable(labels, readable_dtype(labels.dtype))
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
    """A pixel is not a usable number. The arguments are its value, its row and its column."""

    def __str__(self) -> str:
        value, row, column = self.args
        return (
            f"image has {value} at row {row}, column {column}; pixels must be finite (at most {LARGEST_FLOAT:g}), "
            "unless a mask leaves them out or they are missing, as in numpy.ma.masked_invalid(image)"
        )


def check_finite(stack: ImageStack) -> None:
    """Name the first NaN or infinity that the mask or the regions do not leave out."""
    for rows, columns, piece in read_pieces(stack.pixels):
        bad = ~(np.abs(np.asarray(piece)) <= min(LARGEST_FLOAT, float(np.finfo(piece.dtype).max)))
        if (missing := missing_pixels(piece)) is not None:
            bad &= ~missing
        in_channels, bad = bad, bad.any(axis=3) if bad.ndim == 4 else bad
        if stack.mask is not None:
            bad &= np.ma.filled(read(stack.mask, rows, columns), 0) != 0
        if stack.regions is not None and stack.region_ids is not None:
            regions = read(stack.regions, rows, columns)
            bad[bad] = np.isin(regions[bad].view(f"u{regions.itemsize}"), stack.region_ids)
        if bad.any():
            image, row, column = np.unravel_index(bad.argmax(), bad.shape)
            value = np.asarray(piece)[image, row, column].flat[in_channels[image, row, column].argmax()]
            raise NonFiniteError(value, rows.start + row, columns.start + column)
