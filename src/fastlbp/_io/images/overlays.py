"""Masks and label images, whose pixels mean their stored values and not a brightness."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.images.decoding import read_start
from fastlbp._io.images.large import open_image, read_if_small
from fastlbp._io.images.missing import missing_in
from fastlbp._io.images.pieces import PiecewiseImage
from fastlbp._io.images.pillow import from_pillow, identify, orientation
from fastlbp._io.images.png import PNG_SIGNATURE, without_large_metadata
from fastlbp._io.images.rules import check_size, naming, upright
from fastlbp._io.images.tiff import TIFF_SIGNATURES, open_tiff_overlay

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

_STRIP_PIXELS = 1 << 22
_JPEG = "JPEG compression alters the values of a mask or label image; save it as PNG from the original"


def overlay_from_pillow(picture: Image, *, labels: bool) -> NDArray[Any]:
    """Return a mask or label image. Labels are a palette's indices."""
    tags = getattr(picture, "tag_v2", {})
    if picture.format in ("JPEG", "MPO") or tags.get(259) in (6, 7):  # 259 is TIFF's Compression tag.
        raise ValueError(_JPEG)
    if picture.mode == "P":
        indices = upright(np.array(picture), orientation(picture))
        # Index 0 is the background. But a program that chose the palette itself may have put black elsewhere.
        is_black = ~upright(np.asarray(picture.convert("RGBA")), orientation(picture))[..., :3].any(axis=2)
        if (
            labels
            or not is_black.any()
            or (not any((picture.getpalette() or [])[:3]) and not picture.has_transparency_data)
        ):
            return indices
    pixels = from_pillow(picture, colour=True)
    # Pillow inverts a PBM, and a TIFF of up to 8 bits whose Photometric tag says that 0 is white.
    if (tags.get(262) == 0 and picture.mode in ("1", "L")) or (picture.format, picture.mode) == ("PPM", "1"):
        pixels = ~pixels
    if not labels:
        _check_background([pixels])
    return _marks(pixels, labels)


def open_overlay(path: str, *, labels: bool) -> NDArray[Any] | PiecewiseImage:
    """Open a mask or label file. A large one stays on disk, as with `open_image`."""
    from PIL.TiffImagePlugin import TiffImageFile

    with naming(path):
        start = read_start(path) or b""
        is_tiff = start.startswith(TIFF_SIGNATURES)
        image: Any = open_tiff_overlay(path, labels, _JPEG) if is_tiff else None
        is_deep_png = start.startswith(b"\x89PNG") and start[24:25] == b"\x10"
        pillow_reads_it = start.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"BM", b"P1", b"P4"))
        if image is None and (is_tiff or (pillow_reads_it and not is_deep_png)):
            with open(path, "rb") as file:
                picture = (
                    TiffImageFile(file)
                    if is_tiff
                    else identify(
                        without_large_metadata(file) if start.startswith(PNG_SIGNATURE) else file, start
                    )
                )
                check_size(picture.height, picture.width)
                if getattr(picture, "n_frames", 1) > 1:
                    raise ValueError("a mask or label file must have one page")
                return overlay_from_pillow(picture, labels=labels)
    if image is None:
        image = open_image(path, colour=True)
    with naming(path):
        if not labels and image.shape[2] > 1:
            rows = max(1, _STRIP_PIXELS // image.shape[1])
            _check_background(image[top : top + rows] for top in range(0, image.shape[0], rows))
        if not isinstance(image, PiecewiseImage):
            return _marks(image, labels)
        height, width = image.shape[:2]
        marks = PiecewiseImage.of(path, height, width, partial(_read_marks, image, labels))
        return read_if_small(marks)


def _check_background(strips: Iterable[NDArray[Any]]) -> None:
    """Refuse a colour mask in which nothing tells the background, such as a plot in false colours."""
    first, varies = None, False
    for strip in strips:
        if strip.shape[2] == 1 or missing_in(strip) is not None or not strip.any(axis=2).all():
            return
        first = strip[0, 0] if first is None else first
        varies = varies or bool((strip != first).any())
    if varies:
        raise ValueError("the mask has several colours and no black background; save it as black and white")


def _read_marks(image: PiecewiseImage, labels: bool, rows: slice, columns: slice) -> NDArray[Any]:
    return _marks(image.read(rows, columns), labels)


def _marks(pixels: NDArray[Any], labels: bool) -> NDArray[Any]:
    """Reduce (H, W, C) to one value a pixel. A colour mask marks by any colour but black."""
    missing, values = missing_in(pixels), np.asarray(pixels)
    marks: NDArray[Any] = values[..., 0]
    if values.shape[2] > 1 and (values != values[..., :1]).any():
        if labels:
            raise ValueError(
                "labels must be a grey or palette image, got one in colour; number its colours first"
            )
        marks = np.asarray(values.any(axis=2))
    elif values.shape[2] > 1 and not labels:
        marks = marks != 0
    if missing is None:
        return marks
    missing = np.asarray(missing.any(axis=2))
    if not labels and not missing.all() and not marks[~missing].any():
        raise ValueError(
            "the mask is black wherever it is not transparent or nodata; save it as black and white"
        )
    return np.where(missing, marks.dtype.type(0), marks)
