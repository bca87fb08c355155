"""Arrays that are read, and converted, only a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PIECE = 2048  # the side of the largest piece, in pixels


def pieces(start: int, stop: int, length: int = PIECE) -> Iterator[slice]:
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def _as_slice(indices: range) -> slice:
    return slice(indices.start, indices[-1] + 1)


class LazyArray(NamedTuple):
    """One image of anything that can be sliced, seen as a stack of shape (1, H, W) or (1, H, W, C).

    Slicing it reads nothing. `read` does.
    """

    source: Any
    dtype: np.dtype[Any]
    rows: range
    columns: range
    channel_axis: int | None = None  # of the source
    channel: int | None = None

    @classmethod
    def of(cls, source: Any, dtype: np.dtype[Any], channel_axis: int | None = None) -> LazyArray:
        height, width = (size for axis, size in enumerate(source.shape) if axis != channel_axis)
        return cls(source, dtype, range(height), range(width), channel_axis)

    @property
    def shape(self) -> tuple[int, ...]:
        plain = (1, len(self.rows), len(self.columns))
        if self.channel_axis is None or self.channel is not None:
            return plain
        return (*plain, self.source.shape[self.channel_axis])

    def read(self) -> NDArray[Any]:
        array = np.empty(self.shape, self.dtype)
        for band in pieces(0, len(self.rows), 2 * PIECE // self.rows.step**2 or 1):
            index = [_as_slice(self.rows[band]), _as_slice(self.columns)]
            if self.channel_axis in (0, 1):
                index.insert(self.channel_axis, slice(None))
            pixels = np.asarray(self.source[tuple(index)])
            if self.channel_axis is not None:
                pixels = np.moveaxis(pixels, self.channel_axis, -1)
            pixels = pixels[:: self.rows.step, :: self.columns.step]
            array[0, band] = pixels if self.channel is None else pixels[..., self.channel]
        return array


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
