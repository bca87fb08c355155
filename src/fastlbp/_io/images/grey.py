"""`to_grey`, for whatever form a user has a colour image in."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._core.run.lazy import in_memory
from fastlbp._io.images.colour import channels_to_grey
from fastlbp._io.images.missing import missing_in
from fastlbp._io.images.pieces import PiecewiseImage
from fastlbp._io.images.pillow import from_pillow

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def to_grey(image: ArrayLike, *, channel_axis: int = -1) -> NDArray[Any]:
    """Convert a colour image, or a stack of them, to grey of the same dtype.

    Integers become ``(19595 R + 38470 G + 7471 B + 32768) >> 16``, as in Pillow. Floats take the same
    weights without rounding.

    Parameters
    ----------
    image : array_like
        With 1 (grey), 2 (grey, alpha), 3 (RGB) or 4 (RGBA) channels. A 2-D array is
        returned as it is.
    channel_axis : int
        The axis of the channels.

    Returns
    -------
    ndarray
        `image` without its channel axis. It is a masked array if any pixel has an alpha of 0 or is masked in
        any channel.

    Examples
    --------
    >>> to_grey(np.array([[[255, 0, 0], [9, 9, 9]]], np.uint8))
    array([[76,  9]], dtype=uint8)
    """
    if hasattr(image, "getbands"):  # Pillow's channels may be a palette's indices, or not RGB.
        return from_pillow(image)  # type: ignore[arg-type]
    if isinstance(image, str | os.PathLike):
        raise TypeError(
            f"image must be an array or a Pillow image; read_image({image!r}) gives a file in grey"
        )
    if isinstance(image, PiecewiseImage):
        raise TypeError("image is a large file on disk; open_image without colour=True reads it in grey")
    has_masked_items = isinstance(image, list | tuple) and any(missing_in(item) is not None for item in image)
    pixels = in_memory(np.ma.stack(image) if has_masked_items else image)  # type: ignore[call-overload]
    if pixels.dtype.kind not in "buif":
        raise TypeError(f"image must hold booleans, integers or floats, got dtype {pixels.dtype}")
    if pixels.ndim < 2:
        raise ValueError(f"image must have at least 2 dimensions, got shape {pixels.shape}")
    if pixels.ndim == 2:
        return pixels
    return channels_to_grey(pixels, channel_axis)
