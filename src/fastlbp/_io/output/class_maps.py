"""Maps of class indices as files."""

import colorsys
import os

import numpy as np

from fastlbp._io.images.rules import MAX_PIXELS
from fastlbp._io.output.archive import Streamed, atomic, write_npy

NO_CLASS = 255  # in a PNG


def class_colour(index: int) -> tuple[float, float, float]:
    """Hues a golden angle apart, so that any number of classes stay distinct from their neighbours."""
    return colorsys.hsv_to_rgb((0.58 + 0.381966 * index) % 1, 0.85 - 0.2 * (index // 8 % 3), 0.95)


def write_class_map(path: str | os.PathLike[str], indices: Streamed, classes: int) -> None:
    """Write class indices, with -1 for none, as .npy or as a palette .png. It refuses before taking any."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".png", ".npy"):
        raise ValueError(f"the output path must end in .png or .npy, got {os.fspath(path)!r}")
    height, width = indices.shape
    if suffix == ".png" and (classes > NO_CLASS or height * width > MAX_PIXELS):
        raise ValueError(
            f"a .png holds {NO_CLASS} classes and {MAX_PIXELS:,} pixels at most, "
            f"got {classes} and {height * width:,}; write a .npy"
        )
    with atomic(path) as file:
        if suffix == ".npy":
            write_npy(file, indices)
            return
        from PIL import Image

        image, top = Image.new("P", (width, height)), 0
        for strip in indices.blocks:
            image.paste(Image.frombytes("P", (width, len(strip)), strip.astype(np.uint8).tobytes()), (0, top))
            top += len(strip)
        image.putpalette([round(255 * part) for i in range(NO_CLASS) for part in class_colour(i)] + [0, 0, 0])
        image.save(file, "PNG")
