"""Image files, decoded whole."""

from __future__ import annotations

import io
import os
import re
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.images.missing import with_missing
from fastlbp._io.images.pieces import NPY_SIGNATURE, is_zarr, open_array
from fastlbp._io.images.pillow import from_pillow, identify, orientation
from fastlbp._io.images.rules import (
    MAX_PIXELS,
    check_size,
    choose_level,
    choose_page,
    finish,
    naming,
    upright,
)
from fastlbp._io.images.tiff import TIFF_SIGNATURES, read_tiff

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.ImageFile import ImageFile

__all__ = ["MAX_PIXELS", "from_pillow", "read_image"]

_START_BYTES = 120_000  # more would be a fresh memory mapping for every file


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
    """The file's first bytes, which for a small file are all of them, or None for a zarr folder."""
    # Each system call hands the GIL to another thread and waits to get it back, so these are the fewest.
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            return os.read(descriptor, _START_BYTES)
        finally:
            os.close(descriptor)
    except (IsADirectoryError, PermissionError):  # Windows raises the second for a folder.
        if is_zarr(path):
            return None
        raise


def decode(path: str, start: bytes, colour: bool, page: int | None = None, level: int = 0) -> NDArray[Any]:
    """Decode the file that `read_start` has begun."""
    is_all = len(start) < _START_BYTES and start.startswith((b"\x89PNG", b"\xff\xd8", b"BM"))
    with io.BytesIO(start) if is_all else open(path, "rb") as file:
        return _decode(path, file, colour, page, level)


def _decode(path: str, file: BinaryIO, colour: bool, page: int | None, level: int) -> NDArray[Any]:
    header = file.read(26)
    file.seek(0)
    if header.startswith(TIFF_SIGNATURES):
        return read_tiff(path, file, colour, page, level)
    if header.startswith(NPY_SIGNATURE):
        return open_array(path, colour, page, level).whole()

    choose_level(level, 1)
    image = identify(file, header)
    check_size(image.height, image.width)
    if frame := choose_page(page, getattr(image, "n_frames", 1)):
        image.seek(frame)
    if image.format == "PNG" and header[24] == 16 and image.mode != "I;16":  # Byte 24 is the bit depth.
        return finish(_deep_png(image, file), colour)
    if image.format == "PPM" and image.mode in ("L", "I", "RGB"):
        return finish(_netpbm(image, file), colour)
    return from_pillow(image, colour=colour)


def _deep_png(image: ImageFile, file: BinaryIO) -> NDArray[Any]:
    """Decode 16-bit colour or grey with alpha, which Pillow cuts to 8 bits."""
    if image.tell():
        raise ValueError("only page 0 of an animated 16-bit colour PNG can be read")
    codecs = require("imagecodecs", "tiff", "a 16-bit PNG with colour or alpha")
    image.load()  # This finds truncation, and EXIF that follows the pixels.
    file.seek(0)
    pixels = codecs.png_decode(file.read())
    if pixels.shape[2] in (2, 4):
        pixels = with_missing(pixels[..., :-1], pixels[..., -1] == 0)
    return upright(pixels, orientation(image))


def _netpbm(image: ImageFile, file: BinaryIO) -> NDArray[Any]:
    """Read the samples of a PGM or PPM as stored. Pillow rescales them, and cuts colour to 8 bits."""
    file.seek(0)
    fields = 4  # the signature, width, height and maximum value, with comments among them
    header = re.match(rb"(?:(?:\s|#[^\r\n]*+)*+([^\s#]++)){%d}\s" % fields, file.read(_START_BYTES))
    if header is None:
        raise OSError("its header is damaged")
    deep, is_text = int(header[1]) > 255, header[0].startswith((b"P2", b"P3"))
    dtype = np.dtype(">u2" if deep else "u1")
    shape = (image.height, image.width, len(image.getbands()))
    count = shape[0] * shape[1] * shape[2]
    file.seek(header.end())
    if is_text:
        samples = np.array(re.sub(rb"#[^\r\n]*", b"", file.read()).split()[:count], dtype)
    else:
        samples = np.fromfile(file, dtype, count)
    if samples.size < count:
        raise OSError("the file is truncated")
    return samples.reshape(shape)
