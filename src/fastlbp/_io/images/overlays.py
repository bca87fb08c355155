"""Masks and label images, whose pixels mean their stored values and not a brightness."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.images.decoding import read_start
from fastlbp._io.images.jpeg import JPEG_SIGNATURE
from fastlbp._io.images.large import open_image, read_if_small
from fastlbp._io.images.missing import missing_in
from fastlbp._io.images.pieces import PiecewiseImage
from fastlbp._io.images.pillow import from_pillow, identify, orientation
from fastlbp._io.images.png import PNG_SIGNATURE, without_large_metadata
from fastlbp._io.images.rules import check_size, lossy_overlay, naming, upright
from fastlbp._io.images.tiff import TIFF_SIGNATURES, open_tiff_overlay, refuse_lossy_tiff

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

_STRIP_PIXELS = 1 << 22


def overlay_from_pillow(picture: Image, *, labels: bool, bits: int = 8) -> NDArray[Any]:
    """Return a mask or label image. Labels are a palette's indices. `bits` is the depth of a PNG file."""
    tags = getattr(picture, "tag_v2", {})
    if picture.format in ("JPEG", "MPO"):
        raise lossy_overlay("JPEG")
    refuse_lossy_tiff(tags.get(259, 1))  # 259 is the Compression tag.
    if picture.mode == "P" and (indices := _palette_marks(picture, labels)) is not None:
        return indices
    pixels = from_pillow(picture, colour=True)
    # Pillow inverts a TIFF of up to 8 bits whose Photometric tag says that 0 is white.
    if tags.get(262) == 0 and picture.mode in ("1", "L"):
        pixels = ~pixels
    bits = 1 if picture.mode == "1" else tags.get(258, (bits,))[0]  # 258 is the BitsPerSample tag.
    if picture.mode in ("1", "L") and bits < 8:  # Pillow has stretched the values up to 255.
        pixels = pixels // np.uint8(255 // (2**bits - 1))
    if not labels:
        _check_background([pixels])
    elif picture.has_transparency_data and missing_in(pixels) is not None and not pixels.any(axis=2).all():
        raise ValueError(
            "the label image has black on a transparent layer, but black means no label; use a grey"
        )
    return _marks(pixels, labels)


def _palette_marks(picture: Image, labels: bool) -> NDArray[Any] | None:
    """Return a palette image's indices, or None if its colours tell its background better.

    Index 0 is the background. But a program that chose the palette itself may have put that at another index.
    """
    indices = upright(np.array(picture), orientation(picture))
    colours = upright(np.asarray(picture.convert("RGBA")), orientation(picture))
    is_transparent, colours = colours[..., 3] == 0, colours[..., :3]
    indices[is_transparent] = 0
    starts_with_black, has_black = not any((picture.getpalette() or [])[:3]), not colours.any(axis=2).all()
    if labels:
        is_reordered_grey = has_black and not starts_with_black and (colours == colours[..., :1]).all()
        return None if is_reordered_grey and not is_transparent.any() else indices
    if is_transparent.any():
        return None
    if has_black:
        return indices if starts_with_black else None
    frame = np.concatenate([indices[0], indices[-1], indices[:, 0], indices[:, -1]])
    return indices if np.mean(frame == 0) >= 0.5 else None


def _is_lossy_webp(start: bytes) -> bool:
    """The first chunk of pixels is named "VP8 " if it is lossy and "VP8L" if not."""
    position = 12
    while start.startswith(b"RIFF") and (name := start[position : position + 4]):
        if name.startswith((b"VP8 ", b"VP8L", b"ALPH")):  # Only lossy pixels have their alpha apart.
            return name != b"VP8L"
        size = int.from_bytes(start[position + 4 : position + 8], "little")
        position += 8 + size + size % 2
    return False


def open_overlay(path: str, *, labels: bool) -> NDArray[Any] | PiecewiseImage:
    """Open a mask or label file. A large one stays on disk, as with `open_image`."""
    image: Any = None
    with naming(path):
        start = read_start(path) or b""
        if start.startswith(JPEG_SIGNATURE):
            raise lossy_overlay("JPEG")
        if _is_lossy_webp(start):
            raise lossy_overlay("lossy WebP")
        bits = int.from_bytes(start[24:25]) if start.startswith(PNG_SIGNATURE) else 8
        if start.startswith((*TIFF_SIGNATURES, PNG_SIGNATURE, b"GIF8", b"BM", b"P1", b"P4")) and bits != 16:
            with open(path, "rb") as file:
                if start.startswith(TIFF_SIGNATURES):
                    image = open_tiff_overlay(path, file, labels)
                else:
                    image = identify(
                        without_large_metadata(file) if start.startswith(PNG_SIGNATURE) else file, start
                    )
                    if getattr(image, "n_frames", 1) > 1:
                        raise ValueError("a mask or label file must have one page")
                if not isinstance(image, PiecewiseImage):
                    check_size(image.height, image.width)
                    return overlay_from_pillow(image, labels=labels, bits=bits)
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


def _whole_numbers(values: NDArray[Any]) -> NDArray[np.int64]:
    """GDAL and ImageJ often save masks and labels as floats. NaN there means no mark."""
    values = np.where(np.isnan(values), 0, values)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if (wrong := whole != values).any():
        raise ValueError(
            f"a mask or label image must hold whole numbers, got {values[wrong][0]}; threshold it first"
        )
    return whole


def _marks(pixels: NDArray[Any], labels: bool) -> NDArray[Any]:
    """Reduce (H, W, C) to one value a pixel. A colour mask marks by any colour but black."""
    missing, values = missing_in(pixels), np.asarray(pixels)
    if values.dtype.kind == "f":
        values = _whole_numbers(np.ma.filled(pixels, 0))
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
