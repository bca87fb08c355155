"""Images that may be larger than memory."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from fastlbp._io.images.decoding import decode, read_start
from fastlbp._io.images.pieces import NPY_SIGNATURE, PiecewiseImage, open_array
from fastlbp._io.images.rules import MAX_PIXELS, naming
from fastlbp._io.images.tiff import TIFF_SIGNATURES, has_tiff_extra, largest_segment, open_tiff

if TYPE_CHECKING:
    from numpy.typing import NDArray

SMALL_PIXELS = 4096 * 4096
"""An image of up to this many pixels is simply read."""


def open_image(
    path: str | os.PathLike[str], *, colour: bool = False, page: int | None = None, level: int = 0
) -> NDArray[Any] | PiecewiseImage:
    """Open an image to be read piece by piece, if it is large and its format allows.

    Parameters
    ----------
    path : path-like
        Anything that `read_image` reads. A tiled or striped TIFF, a .npy file or a
        zarr array stays on disk if it has more than 4096 x 4096 pixels, and has no size limit.
    colour : bool
        Keep the channels, last, instead of converting to grey.
    page : int, optional
        Which page or frame to read, from 0. Needed if there are several.
    level : int
        Which level of a TIFF or OME-Zarr pyramid to read. Level 0 is the largest.

    Returns
    -------
    ndarray or PiecewiseImage
        Either has ``shape``, ``dtype`` and ``ndim``, and ``image[top:bottom, left:right]`` is an array of
        the pixels that `read_image` gives. An array may be read-only.
    """
    path = os.fspath(path)
    with naming(path):
        start = read_start(path)
        if start is None or start.startswith(NPY_SIGNATURE):
            return read_if_small(open_array(path, colour, page, level))
        tiff = (
            _large_tiff(path, colour, page, level)
            if start.startswith(TIFF_SIGNATURES) and has_tiff_extra()
            else None
        )
        return tiff or decode(path, start, colour, page, level)


def read_if_small(image: PiecewiseImage) -> NDArray[Any] | PiecewiseImage:
    """Leave `image` on disk only if it is large."""
    return image if _pixels(image) > SMALL_PIXELS else image.whole()


def _pixels(image: PiecewiseImage) -> int:
    return image.shape[0] * image.shape[1]


def _large_tiff(path: str, colour: bool, page: int | None, level: int) -> PiecewiseImage | None:
    try:
        image = open_tiff(path, colour, page, level)
        if _pixels(image) <= SMALL_PIXELS:
            return None
        if _pixels(image) <= MAX_PIXELS and largest_segment(path) > SMALL_PIXELS:
            return None  # A huge compressed strip would be decoded again for every piece.
        image[:1, :1]  # A missing codec shows only when something is decoded.
    except ValueError:  # Pillow knows a few more codecs and colour spaces; if not, read_image says why.
        return None
    return image
