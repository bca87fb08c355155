"""Arrays that are read, and converted, only a piece at a time; and arrays in which pixels are missing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PIECE = 2048  # the side of the largest piece, in pixels


def pieces(start: int, stop: int, length: int = PIECE) -> Iterator[slice]:
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def missing_pixels(array: Any) -> NDArray[np.bool_] | None:
    """The mask of a NumPy masked array, if it has one. That is how missing pixels travel everywhere."""
    mask = None if type(array) is np.ndarray else getattr(array, "mask", None)
    return mask if isinstance(mask, np.ndarray) and mask.ndim else None


def in_memory(array: Any) -> NDArray[Any]:
    """`numpy.asarray`, except that the result is a masked array if any pixel is missing."""
    if type(array) is np.ndarray:
        return array
    array = np.asanyarray(
        array.compute() if hasattr(array, "compute") else array
    )  # Dask's asarray drops masks
    missing = missing_pixels(array)
    return array if missing is not None and missing.any() else np.asarray(array)


def concatenate(arrays: list[NDArray[Any]], axis: int) -> NDArray[Any]:
    """`numpy.concatenate`, except that missing pixels stay missing."""
    if len(arrays) == 1:
        return arrays[0]
    join: Any = np.concatenate if all(missing_pixels(one) is None for one in arrays) else np.ma.concatenate
    joined: NDArray[Any] = join(arrays, axis)
    return joined


def _as_slice(indices: range) -> slice:
    return slice(indices.start, indices[-1] + 1)


class LazyArray(NamedTuple):
    """One image in anything that can be sliced, seen as a stack of shape (1, H, W) or (1, H, W, C).

    `part_of` it is another LazyArray, and reads nothing. `read` gives the pixels.
    """

    source: Any
    dtype: np.dtype[Any]
    rows: range
    columns: range
    channel_axis: int | None = None  # of the source
    merge_channels: Callable[[NDArray[Any]], NDArray[Any]] | None = None  # turns (..., C) into (...)

    @classmethod
    def of(cls, source: Any, dtype: np.dtype[Any], channel_axis: int | None = None) -> LazyArray:
        height, width = (size for axis, size in enumerate(source.shape) if axis != channel_axis)
        return cls(source, dtype, range(height), range(width), channel_axis)

    @property
    def shape(self) -> tuple[int, ...]:
        plain = (1, len(self.rows), len(self.columns))
        if self.channel_axis is None or self.merge_channels is not None:
            return plain
        return (*plain, self.source.shape[self.channel_axis])

    def _read_band(self, rows: range) -> NDArray[Any]:
        index = [_as_slice(rows), _as_slice(self.columns)]
        if self.channel_axis in (0, 1):
            index.insert(self.channel_axis, slice(None))
        pixels = in_memory(self.source[tuple(index)])
        if self.channel_axis is not None:
            pixels = np.moveaxis(pixels, self.channel_axis, -1)
        pixels = pixels[:: rows.step, :: self.columns.step]
        if self.merge_channels is not None:
            pixels = self.merge_channels(pixels)
        is_usable = pixels.flags.c_contiguous and pixels.flags.aligned
        return pixels.astype(self.dtype, order="C", copy=not is_usable)

    def read(self) -> NDArray[Any]:
        """In bands, because every pixel between those wanted has to be read as well."""
        bands = pieces(0, len(self.rows), 2 * PIECE // self.rows.step**2 or 1)
        return concatenate([self._read_band(self.rows[band]) for band in bands], axis=0)[None]


AnyArray = NDArray[Any] | LazyArray


def part_of(array: AnyArray, rows: slice, columns: slice) -> AnyArray:
    if isinstance(array, LazyArray):
        return array._replace(rows=array.rows[rows], columns=array.columns[columns])
    return array[:, rows, columns]


def read(array: AnyArray, rows: slice, columns: slice) -> NDArray[Any]:
    part = part_of(array, rows, columns)
    return part.read() if isinstance(part, LazyArray) else part


def read_pieces(array: AnyArray) -> Iterator[tuple[slice, slice, NDArray[Any]]]:
    for rows in pieces(0, array.shape[1]):
        for columns in pieces(0, array.shape[2]):
            yield rows, columns, read(array, rows, columns)
