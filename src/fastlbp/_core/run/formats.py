"""Which kernels an image goes to, and how its numbers are brought into their range."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastlbp._core.kernels.definitions import PixelType

LARGEST_RANGE = 1 << 47
_INT16_MIDDLE = 1 << 15


class Format(NamedTuple):
    """The pixel type that an image is loaded as, and then the fields of `Format` in tile.pxd."""

    pixel_type: PixelType
    floating: bool = False
    offset: int = 0
    zero: float = 0.0
    tolerance: float = 0.0
    split_sums: bool = False

    def as_float64(self) -> "Format":
        """For the same image, loaded as float64 whatever its range."""
        offset = self.offset - (_INT16_MIDDLE if self.pixel_type == PixelType.INT16 else 0)
        zero = self.zero + (self.offset - offset)
        return self._replace(pixel_type=PixelType.FLOAT64, offset=offset % (1 << 64), zero=zero)


def integer_format(low: int, high: int) -> Format:
    """The narrowest pixel type that holds integers from `low` to `high`, once an offset is subtracted."""
    if high - low > LARGEST_RANGE:
        raise ValueError(
            f"the image's integers run from {low} to {high}, a range above the limit of 2**47; "
            "convert it to float64 if 53 bits are enough"
        )
    span = high - low
    pixel_type = (
        PixelType.UINT8 if span < 1 << 8 else PixelType.INT16 if span < 1 << 16 else PixelType.FLOAT64
    )
    offset = low + (_INT16_MIDDLE if pixel_type == PixelType.INT16 else 0)
    return Format(pixel_type, offset=offset % (1 << 64), zero=-offset, split_sums=span >= 1 << 38)


@cache
def fixed_format(dtype: np.dtype[Any]) -> Format | None:
    """The format of every image of this dtype, or None if it depends on their range."""
    if dtype == np.float32:
        return Format(PixelType.FLOAT32, floating=True, tolerance=2.0**-23)
    if dtype.kind == "f":
        return Format(PixelType.FLOAT64, floating=True, tolerance=2.0**-48)
    return integer_format(np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else None


@cache
def readable_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest dtype that the kernels load."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return dtype.newbyteorder("=")
