"""Image files, decoded whole."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.images.jpeg import JPEG_SIGNATURE, decode_common_jpeg, decode_deep_jpeg, read_header
from fastlbp._io.images.netpbm import NETPBM_SIGNATURES, decode_netpbm
from fastlbp._io.images.pieces import NPY_SIGNATURE, is_zarr, open_array
from fastlbp._io.images.pillow import from_pillow, identify
from fastlbp._io.images.png import PNG_SIGNATURE, decode_common_png, decode_deep_png, without_large_metadata
from fastlbp._io.images.rules import (
    MAX_PIXELS,
    check_size,
    choose_level,
    choose_page,
    finish,
    naming,
)
from fastlbp._io.images.tiff import TIFF_SIGNATURES, read_tiff

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["MAX_PIXELS", "from_pillow", "read_image"]

_START_BYTES = 120_000  # more would be a fresh memory mapping for every file
_SHORT_CUT_BYTES = 1 << 23
_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def read_image(
    path: str | os.PathLike[str], *, colour: bool = False, page: int | None = None, level: int = 0
) -> NDArray[Any]:
    """Read an image file at its full depth, turned as its EXIF orientation says.

    Parameters
    ----------
    path : path-like
        A PNG, JPEG, TIFF, BMP, GIF, WebP, PBM/PGM/PPM, Sun raster or .npy file, or a zarr array, of at
        most 500 million pixels. The content decides the format, not the suffix.
    colour : bool
        Keep the channels instead of converting to grey by the formula of `to_grey`.
    page : int, optional
        Which page or frame to read, from 0. Needed if there are several.
    level : int
        Which level of a TIFF or OME-Zarr pyramid to read. Level 0 is the largest.

    Returns
    -------
    ndarray
        (H, W), or (H, W, C) with `colour`: C is 1 for grey, 3 for colour and palette files and the number of
        bands for a multispectral TIFF or a stored array. It is a masked array if any pixel is nodata or
        fully transparent.

    Raises
    ------
    OSError, ValueError
        If the file cannot be read. The message names the path and the cause.
    ImportError
        If the file needs the "tiff" extra.
    """
    path = os.fspath(path)
    with naming(path):
        start = read_start(path)
        pixels = (
            open_array(path, colour, page, level).whole()
            if start is None
            else decode(path, start, colour, page, level)
        )
    return np.require(pixels, requirements="W")


def read_start(path: str) -> bytes | None:
    """Return the file's first bytes, or None for a zarr folder. Of a PNG or JPEG file they may be all."""
    # Each system call hands the GIL to another thread and waits to get it back, so these are the fewest.
    try:
        descriptor = os.open(path, _READ_BINARY)
        try:
            start = os.read(descriptor, _START_BYTES)
            if len(start) == _START_BYTES and start.startswith((PNG_SIGNATURE, JPEG_SIGNATURE)):
                start += os.read(descriptor, min(os.fstat(descriptor).st_size, _SHORT_CUT_BYTES))
            return start
        finally:
            os.close(descriptor)
    except (IsADirectoryError, PermissionError):  # Windows raises the second for a folder.
        if is_zarr(path):
            return None
        raise


def decode(path: str, start: bytes, colour: bool, page: int | None = None, level: int = 0) -> NDArray[Any]:
    """Decode the file that `read_start` has begun.

    A short cut takes the common forms of PNG and JPEG. It leaves any other form, and any damaged file, to the
    general decoder, which would give the same pixels for all.
    """
    pixels = None
    if page is None and level == 0:
        if start.startswith(JPEG_SIGNATURE):
            pixels = decode_common_jpeg(start, colour)
        elif start.startswith(PNG_SIGNATURE):
            pixels = decode_common_png(start, colour)
    if pixels is not None:
        return pixels
    is_all = len(start) < _START_BYTES and start.startswith((PNG_SIGNATURE, JPEG_SIGNATURE, b"BM"))
    with io.BytesIO(start) if is_all else open(path, "rb") as file:
        return _decode_any(path, start, file, colour, page, level)


def _decode_any(
    path: str, start: bytes, file: BinaryIO, colour: bool, page: int | None, level: int
) -> NDArray[Any]:
    if start.startswith(TIFF_SIGNATURES):
        return read_tiff(path, file, colour, page, level)
    if start.startswith(NPY_SIGNATURE):
        return open_array(path, colour, page, level).whole()

    choose_level(level, 1)
    if start.startswith(NETPBM_SIGNATURES):
        choose_page(page, 1)
        return finish(decode_netpbm(file), colour)
    if start.startswith(JPEG_SIGNATURE) and (header := read_header(start)) and header.bits != 8:
        choose_page(page, 1)
        return finish(decode_deep_jpeg(file.read(), header), colour)
    file = without_large_metadata(file) if start.startswith(PNG_SIGNATURE) else file
    image = identify(file, start)
    check_size(image.height, image.width)
    if frame := choose_page(page, getattr(image, "n_frames", 1)):
        image.seek(frame)
    if image.format == "PNG" and start[24] == 16 and image.mode != "I;16":  # Byte 24 is the bit depth.
        return finish(decode_deep_png(image, file), colour)
    return from_pillow(image, colour=colour)
