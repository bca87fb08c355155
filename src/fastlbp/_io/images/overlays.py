"""Masks and label images, whose pixels are marks and not brightness."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.images.large import open_image
from fastlbp._io.images.pillow import from_pillow, identify, orientation
from fastlbp._io.images.rules import check_size, naming, upright
from fastlbp._io.images.tiff import TIFF_SIGNATURES

if TYPE_CHECKING:
    from PIL.Image import Image


def _is_grey(picture: Image) -> bool:
    return len(picture.getbands()) == 1 and picture.mode != "P"


def overlay_from_pillow(picture: Image, *, labels: bool) -> Any:
    """Labels are a palette's indices. A colour mask marks by any colour but black."""
    if _is_grey(picture):
        return from_pillow(picture)
    if labels and picture.mode == "P":
        return upright(np.array(picture), orientation(picture))
    colours = from_pillow(picture, colour=True)
    if labels:
        if (colours != colours[..., :1]).any():
            raise ValueError(
                "labels must be a grey or palette image, got one in colour; number its colours first"
            )
        return colours[..., 0]
    marked = colours.any(axis=2)
    if picture.has_transparency_data:
        opaque = upright(np.array(picture.convert("RGBA").getchannel("A")), orientation(picture)) != 0
        if not opaque.all() and not np.array_equal(opaque, marked):
            raise ValueError(
                "the mask's transparency marks other pixels than its colours; save it as black and white"
            )
    return marked


def open_overlay(path: str, *, labels: bool) -> Any:
    """The same for a file. A large grey one stays on disk, as with `open_image`."""
    from PIL.TiffImagePlugin import TiffImageFile

    try:
        with open(path, "rb") as file:
            start = file.read(16)
            file.seek(0)
            picture = TiffImageFile(file) if start.startswith(TIFF_SIGNATURES) else identify(file, start)
            plain = _is_grey(picture)
            if not plain:
                check_size(picture.height, picture.width)
                picture.load()
    except (OSError, SyntaxError):  # Not Pillow's to read. `open_image` reads it, or says why not.
        plain = True
    if plain:
        return open_image(path)
    with naming(path):
        return overlay_from_pillow(picture, labels=labels)
