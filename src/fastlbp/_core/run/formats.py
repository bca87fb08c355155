"""Which kernels an image goes to, and how its numbers are brought into their range."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

LARGEST_RANGE = 1 << 47
LARGEST_FLOAT = 1e140  # as in load.pxd


class Format(NamedTuple):
    """`Format` of tile.pxd, and the depth."""

    depth: int
    floating: bool = False
    offset: int = 0
    zero: float = 0.0
    tolerance: float = 0.0
    split_sums: bool = False


def integer_format(low: int, high: int) -> Format:
    """The narrowest kernels that hold the range. 16-bit pixels are signed there."""
    if high - low > LARGEST_RANGE:
        raise ValueError(
            f"the image's integers run from {low} to {high}, a range above the limit of 2**47; "
            "convert it to float64 if 53 bits are enough"
        )
    depth = 8 if high - low < 1 << 8 else 16 if high - low < 1 << 16 else 64
    offset = low + (1 << 15 if depth == 16 else 0)
    return Format(depth, offset=offset % (1 << 64), zero=-offset, split_sums=high - low >= 1 << 38)


@cache
def fixed_format(dtype: np.dtype[Any]) -> Format | None:
    """The format of every image of this dtype, or None if it depends on their range."""
    if dtype.kind == "f":
        return Format(64, floating=True, tolerance=2.0**-23 if dtype.itemsize == 4 else 2.0**-48)
    return integer_format(np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else None


@cache
def readable_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest dtype that the kernels load."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return dtype.newbyteorder("=")
