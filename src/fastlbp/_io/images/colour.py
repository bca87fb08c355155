"""Colour to grey, by one formula for arrays and files alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._core.run.grey import bytes_to_grey
from fastlbp._io.images.missing import missing_in, with_missing

if TYPE_CHECKING:
    from numpy.typing import NDArray

# ITU-R BT.601 luma in 16-bit fixed point. The weights sum to 65536, so a grey pixel keeps its value.
_RED, _GREEN, _BLUE = 19595, 38470, 7471
_BLOCK_PIXELS = 1 << 14


def channels_to_grey(pixels: NDArray[Any], channel_axis: int = -1) -> NDArray[Any]:
    """The array without its axis of 1 to 4 channels. `to_grey` has the formula and the missing pixels."""
    channels = np.moveaxis(np.asarray(pixels), channel_axis, 0)
    if not 1 <= len(channels) <= 4:
        raise ValueError(
            f"image must have 1 to 4 channels along channel_axis={channel_axis}, got shape {pixels.shape}"
        )
    missing = missing_in(pixels)
    if missing is not None:
        missing = np.asarray(missing.any(axis=channel_axis))
    if len(channels) in (2, 4) and not channels[-1].all():
        missing = channels[-1] == 0 if missing is None else missing | (channels[-1] == 0)
    if len(channels) < 3:
        return with_missing(channels[0, ...], missing)

    colours = np.moveaxis(channels, 0, -1)
    if colours.dtype == np.uint8 and colours.ndim >= 3 and colours.flags.c_contiguous and colours.size:
        rows = rgb_bytes_to_grey(colours.reshape(-1, *colours.shape[-2:]))
        return with_missing(rows.reshape(colours.shape[:-1]), missing)

    grey = np.empty(channels.shape[1:], pixels.dtype)
    with np.nditer(
        [channels[0], channels[1], channels[2], grey],
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=[["readonly"], ["readonly"], ["readonly"], ["writeonly"]],
        buffersize=_BLOCK_PIXELS,
    ) as blocks:
        for red, green, blue, out in blocks:
            out[...] = _luma(red, green, blue)
    return with_missing(grey, missing)


def rgb_bytes_to_grey(colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The same for one contiguous 8-bit image of three channels, or of four of which the last means nothing."""
    return bytes_to_grey(colours, (_RED, _GREEN, _BLUE))


def _luma(*rgb: NDArray[Any]) -> Any:
    dtype = rgb[0].dtype
    if dtype.kind == "f":
        red, green, blue = (channel.astype(np.promote_types(dtype, np.float64)) for channel in rgb)
        with np.errstate(invalid="ignore"):
            mixed = _weighted_sum(red / 65536, green / 65536, blue / 65536)
        # Rounding would otherwise move some grey float64 pixels by a last digit.
        return np.where((red == green) & (green == blue), green, mixed)
    if dtype.itemsize == 8:
        # No wider integer exists, so the low 16 bits are weighed and rounded apart from the rest.
        low = _weighted_sum(*(channel & 0xFFFF for channel in rgb))
        return _weighted_sum(*(channel >> 16 for channel in rgb)) + ((low + 32768) >> 16)
    wide = np.int32 if dtype.itemsize == 1 else np.int64
    return (_weighted_sum(*(channel.astype(wide) for channel in rgb)) + 32768) >> 16


def _weighted_sum(red: NDArray[Any], green: NDArray[Any], blue: NDArray[Any]) -> Any:
    return _RED * red + _GREEN * green + _BLUE * blue
