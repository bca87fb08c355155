"""Masks that were drawn on a smaller copy of the image, such as a slide's thumbnail."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import LazyArray, in_memory
from fastlbp._core.run.stacks import ImageStack
from fastlbp._validation.arrays import without_single_channel
from fastlbp._validation.images import as_overlay


class _Enlarged(NamedTuple):
    """A mask seen at the image's size. Only the parts that are sliced out of it ever exist."""

    mask: Any
    shape: tuple[int, int]

    def __getitem__(self, index: Any) -> NDArray[np.bool_]:  # type: ignore[override]
        # The pixel of the mask that holds the centre of each pixel of the image.
        rows, columns = (
            (2 * np.arange(some.start, some.stop) + 1) * coarse // (2 * fine)
            for some, coarse, fine in zip(index, self.mask.shape, self.shape, strict=True)
        )
        part = (
            np.ma.filled(in_memory(self.mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]), 0) != 0
        )
        if not part.any():
            return np.zeros((len(rows), len(columns)), bool)
        enlarged: NDArray[np.bool_] = part.take(columns - columns[0], axis=1)[rows - rows[0]]
        return enlarged


def with_mask_at_any_scale(stack: ImageStack, mask: Any) -> ImageStack:
    """The mask has the image's shape, or the same proportions at no more than two thirds of its size."""
    if mask is None:
        return stack
    mask, (height, width) = without_single_channel(as_overlay(mask, "mask"), 2), stack.pixels.shape[1:3]
    if mask.dtype.kind == "f":
        raise TypeError(f"mask must hold booleans or integers, got dtype {mask.dtype}")
    rows, columns = mask.shape if len(mask.shape) == 2 else (0, 0)
    # Each side of a smaller copy is rounded, so its proportions are right only to a pixel.
    is_smaller_copy = (
        0 < 3 * rows <= 2 * height and columns and abs(rows * width - columns * height) <= height + width
    )
    if (rows, columns) != (height, width) and not is_smaller_copy:
        raise ValueError(
            f"mask must have the image's shape {(height, width)}, or its proportions at a coarser scale, "
            f"got {tuple(mask.shape)}"
        )
    return stack._replace(mask=LazyArray.of(_Enlarged(mask, (height, width)), np.dtype(bool)))
