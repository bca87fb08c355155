"""Altered copies of training images, which teach the learned model what does not change the class."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import LARGEST_FLOAT
from fastlbp._core.run.lazy import missing_pixels, read, read_pieces
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.runner import Runner
from fastlbp._validation.images import image_stack

_LARGEST_SIDE = 1024  # a larger image is copied from a part of this size
_NOISE = 0.2  # times the image's standard deviation
_SPECKS = 0.005  # the share of the pixels
_SHRINKING = 0.75
_ANGLE = 25  # degrees

Values = NDArray[np.float32]  # (H, W, C), with NaN for a missing pixel


class Picture(NamedTuple):
    """One image in memory: (H, W) or (H, W, C), and its mask."""

    pixels: NDArray[Any]
    mask: NDArray[Any] | None


def _part_around(centre: int, size: int) -> slice:
    start = max(min(centre - _LARGEST_SIDE // 2, size - _LARGEST_SIDE), 0)
    return slice(start, start + _LARGEST_SIDE)


def pictures_of(stack: ImageStack) -> list[Picture]:
    """The images of a stack. Of a large one, the part in the middle of the image or of its mask."""
    count, height, width = stack.pixels.shape[:3]
    row, column = height // 2, width // 2
    if stack.mask is not None and count == 1 and max(height, width) > _LARGEST_SIDE:
        for rows, columns, (piece,) in read_pieces(stack.mask):
            if piece.any():
                marked = np.flatnonzero(piece)
                down, across = np.unravel_index(marked[len(marked) // 2], piece.shape)
                row, column = rows.start + int(down), columns.start + int(across)
                break
    part = _part_around(row, height), _part_around(column, width)
    masks = [None] * count if stack.mask is None else read(stack.mask, *part)
    return [Picture(*both) for both in zip(read(stack.pixels, *part), masks, strict=True)]


class _Canvas(NamedTuple):
    """An image while it is altered."""

    values: Values
    mask: NDArray[Any] | None
    black: float
    white: float
    rng: np.random.Generator

    def warped(self, warp: Callable[[Any, Any], Any]) -> _Canvas:
        """`warp` takes a Pillow image and a way of resampling."""
        from PIL import Image

        channels = [
            warp(Image.fromarray(channel), Image.Resampling.BILINEAR)
            for channel in np.moveaxis(self.values, 2, 0)
        ]
        mask = (
            self.mask
            if self.mask is None
            else np.asarray(warp(Image.fromarray(self.mask != 0), Image.Resampling.NEAREST))
        )
        return self._replace(values=np.dstack(channels), mask=mask)


def _blurred(canvas: _Canvas) -> _Canvas:
    padded = np.pad(canvas.values, [(1, 1), (1, 1), (0, 0)], "edge")
    down = padded[:-2] + padded[2:] + 2 * padded[1:-1]
    return canvas._replace(values=(down[:, :-2] + down[:, 2:] + 2 * down[:, 1:-1]) / 16)


def _noisy(canvas: _Canvas) -> _Canvas:
    values = canvas.values if canvas.mask is None else canvas.values[canvas.mask != 0]
    values = values[~np.isnan(values)]
    deviation = _NOISE * values.std() if values.size else 0
    return canvas._replace(
        values=canvas.values + deviation * canvas.rng.standard_normal(canvas.values.shape, np.float32)
    )


def _speckled(canvas: _Canvas) -> _Canvas:
    values = canvas.values.copy()
    pixels = values.reshape(-1, values.shape[2])
    chosen = canvas.rng.integers(len(pixels), size=round(_SPECKS * len(pixels)))
    # Adding 0 times the pixel leaves a missing one missing.
    pixels[chosen] = 0 * pixels[chosen] + canvas.rng.choice([canvas.black, canvas.white], (len(chosen), 1))
    return canvas._replace(values=values)


def _shrunk(canvas: _Canvas) -> _Canvas:
    height, width = (max(round(_SHRINKING * side), 1) for side in canvas.values.shape[:2])
    return canvas.warped(lambda image, resampling: image.resize((width, height), resampling))


def _turned(canvas: _Canvas) -> _Canvas:
    """Cropped to the largest rectangle of the same proportions that has no empty corner."""
    from PIL import Image

    height, width = canvas.values.shape[:2]
    cos, sin = math.cos(math.radians(_ANGLE)), math.sin(math.radians(_ANGLE))
    share = min(width / (width * cos + height * sin), height / (height * cos + width * sin))
    tall, wide = max(int(share * height), 1), max(int(share * width), 1)
    # For each pixel of the result, where it lies in the image.
    left, top = (width - cos * wide + sin * tall) / 2, (height - sin * wide - cos * tall) / 2
    source = (cos, -sin, left, sin, cos, top)
    return canvas.warped(
        lambda image, resampling: image.transform((wide, tall), Image.Transform.AFFINE, source, resampling)
    )


ALTERATIONS = {
    "blurred": _blurred,
    "noisy": _noisy,
    "speckled": _speckled,
    "shrunk": _shrunk,
    "turned": _turned,
}


def altered(picture: Picture) -> list[Picture]:
    """A copy of each kind, of the picture's own dtype. The random ones are seeded by the pixels alone."""
    pixels, missing = np.atleast_3d(np.asarray(picture.pixels)), missing_pixels(picture.pixels)
    dtype = pixels.dtype
    if dtype.itemsize == 1:
        offset, scale, values = 0.0, 1.0, pixels.astype(np.float32)
        black, white = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:  # from 0 to 1, so that float32 has digits for the differences whatever their size
        usable = np.abs(pixels, dtype=np.float64) <= LARGEST_FLOAT
        if missing is not None:
            usable &= ~np.atleast_3d(missing)
        known = pixels[usable] if usable.any() else np.zeros(1)
        offset, black, white = float(known.min()), 0, 1
        scale = float(known.max()) - offset or 1.0
        values = (
            np.subtract(pixels, offset, out=np.full(pixels.shape, np.nan), where=usable) / scale
        ).astype(np.float32)
    if missing is not None:
        values[np.atleast_3d(missing)] = np.nan
    canvas = _Canvas(values, picture.mask, black, white, np.random.default_rng(zlib.crc32(values.tobytes())))

    def restored(copy: _Canvas) -> Picture:
        result: Any = copy.values.reshape(copy.values.shape[: picture.pixels.ndim])
        holes = np.isnan(result)
        result = np.fmax(result, black).clip(max=white)
        result = result if dtype.itemsize == 1 else result.astype(np.float64) * scale + offset
        if dtype.kind != "f":
            result = np.rint(result)
        if dtype.itemsize < 8:  # float64 cannot hold the largest 64-bit integers, so those stay floats
            result = result.astype(dtype)
        return Picture(np.ma.MaskedArray(result, holes) if holes.any() else result, copy.mask)

    return [restored(alter(canvas)) for alter in ALTERATIONS.values()]


def features_of_copies(
    runner: Runner, picture: Picture, original: NDArray[np.float32]
) -> NDArray[np.float32]:
    """A row for each kind of copy. One that is too small for the descriptor has the original's features."""
    needs = runner.descriptor.needs._replace(channel_axis=2)
    features, copies = np.tile(original, (len(ALTERATIONS), 1)), altered(picture)
    fitting = np.flatnonzero(
        [np.greater_equal(copy.pixels.shape[:2], needs.smallest).all() for copy in copies]
    )
    stacks = [image_stack(copies[kind].pixels, needs, copies[kind].mask) for kind in fitting]
    if stacks:
        measured = runner.measure_stacks(stacks, RunContext(threads=1))
        features[fitting[measured.counts > 0]] = measured.features[measured.counts > 0]
    return features
