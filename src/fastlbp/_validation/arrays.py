"""The checks that images and volumes share: what counts as an array, and how its numbers are loaded."""

from __future__ import annotations

import math
import os
import sys
from typing import Any

import numpy as np

from fastlbp._core.run.formats import Format, fixed_format, integer_format
from fastlbp._core.run.lazy import PIECE, AnyArray, in_memory, missing_pixels, read_boxes
from fastlbp._validation.needs import Needs


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_pillow(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def as_array(value: Any, name: str) -> Any:
    """An ndarray, or a masked array if pixels are missing. A large array that lives elsewhere stays as it is."""
    if type(value) is not np.ndarray:
        if hasattr(value, "seekable"):
            raise TypeError(f"{name} is an open file; pass its path, or PIL.Image.open(file)")
        if hasattr(value, "detach"):  # a tensor, whose gradient means nothing here
            value = value.detach()
        sliceable = isinstance(getattr(value, "dtype", None), np.dtype) and hasattr(value, "__getitem__")
        if isinstance(value, np.ndarray) or not sliceable or hasattr(value, "iloc") or is_small(value):
            value = in_memory(value)
    if value.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold booleans, integers or floats, got dtype {value.dtype}")
    return value


class _WithoutAxis:
    """A large array that lives elsewhere, less an axis of length 1. Indexing the array itself might read it all."""

    def __init__(self, array: Any, axis: int) -> None:
        self._array, self._axis = array, axis
        self.shape, self.dtype = (*array.shape[:axis], *array.shape[axis + 1 :]), array.dtype

    def __getitem__(self, index: Any) -> Any:
        given = list(index) if isinstance(index, tuple) else [index]
        given += [slice(None)] * (len(self.shape) - len(given))
        return self._array[(*given[: self._axis], 0, *given[self._axis :])]


def without_single_channel(array: Any, axes: int, stacked: bool = False) -> Any:
    """An array that should have this many axes, less a channel axis of length 1 as PyTorch or Keras has it.

    That axis is the last or the first, not counting the one along which images are `stacked`.
    """
    if len(array.shape) == axes + 1:
        for axis in (int(stacked), axes):
            if array.shape[axis] == 1:
                return array.squeeze(axis) if hasattr(array, "squeeze") else _WithoutAxis(array, axis)
    return array


def is_small(array: Any) -> bool:
    return hasattr(array, "__array__") and math.prod(array.shape) <= PIECE * PIECE


def format_of(array: AnyArray, needs: Needs) -> Format:
    """Wide integers take the kernels that their range allows."""
    if fixed := fixed_format(array.dtype):
        return fixed
    extremes = [0] * needs.pads_with_zero
    for _, piece in read_boxes(array):
        missing = missing_pixels(piece)
        if missing is None or not missing.all():
            extremes += [int(piece.min()), int(piece.max())]
    return integer_format(min(extremes, default=0), max(extremes, default=0))


def mask_dtype(mask: Any) -> np.dtype[Any]:
    """The driver reads one byte a pixel, and counts those that are not 0."""
    return np.dtype(mask.dtype if mask.dtype.itemsize == 1 else bool)


def plain_overlay(array: Any, name: str) -> Any:
    """A missing pixel of a mask marks nothing. In a label image it would have no label, so it is refused."""
    if missing_pixels(array) is None:
        return array
    if name == "labels":
        raise TypeError("labels is a masked array; fill it, and leave those pixels out with mask=")
    return array.filled(0)
