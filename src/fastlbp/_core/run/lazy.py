"""Arrays that are read, and converted, only a piece at a time; and arrays in which pixels are missing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PIECE = 2048  # the side of the largest piece, in pixels
BRICK_VOXELS = 1 << 22  # a piece of a volume has about this many

Box = tuple[slice, ...]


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
    # Dask's asarray drops masks.
    array = np.asanyarray(array.compute() if hasattr(array, "compute") else array)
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


class LazyVolume(NamedTuple):
    """A volume in anything that can be sliced, seen as a stack of the slices of one of its planes.

    `ranges` and every `Box` are in the order of the source's own axes. Only `shape` is in that of the stack.
    """

    source: Any
    dtype: np.dtype[Any]
    ranges: tuple[range, ...]
    order: tuple[int, ...] = (0, 1, 2)  # the axes of the source that are the slices, the rows and the columns
    # If the source is a piece of a larger volume: that one's shape, and the position in it of the source's index 0.
    whole_shape: tuple[int, ...] | None = None
    origin: tuple[int, ...] = (0, 0, 0)

    @classmethod
    def of(cls, source: Any, dtype: np.dtype[Any]) -> LazyVolume:
        return cls(source, dtype, tuple(map(range, source.shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.ranges[axis]) for axis in self.order)

    def part(self, rows: slice, columns: slice) -> LazyVolume:
        wanted = (slice(None), rows, columns)
        return self._replace(
            ranges=tuple(own[wanted[self.order.index(a)]] for a, own in enumerate(self.ranges))
        )

    def bricks(self, box: Box = (slice(None),) * 3) -> Iterator[Box]:
        """Cut a box into pieces, front to back. The cuts depend on the volume's shape alone, not on the box.

        A brick is deep enough for the planes that cross the slices to be coded efficiently. It is shallower if
        slices are large, because a video must be held in whole frames.
        """
        _, height, width = self.whole_shape or self.source.shape
        area = height * width
        depth = 16 if area > 1 << 19 else min(max(BRICK_VOXELS // area // 32, 1) * 32, PIECE)
        sides = (depth, min(BRICK_VOXELS // (depth * min(width, PIECE)) + 31 & -32, PIECE), PIECE)
        cuts = []
        for own, some, side, origin in zip(self.ranges, box, sides, self.origin, strict=True):
            (start, stop, _), length = some.indices(len(own)), max(side // own.step, 1)
            aligned = (
                pieces(start - (origin // own.step + start) % length, stop, length) if start < stop else ()
            )
            cuts.append([slice(max(piece.start, start), piece.stop) for piece in aligned])
        return itertools.product(*cuts)

    def read(self, box: Box = (slice(None),) * 3) -> NDArray[Any]:
        """A view, if the source is an array of the right dtype."""
        ranges = [own[some] for own, some in zip(self.ranges, box, strict=True)]
        voxels = in_memory(self.source[tuple(map(_as_slice, ranges))])
        voxels = voxels[tuple(slice(None, None, own.step) for own in ranges)]
        return voxels.astype(self.dtype, copy=not voxels.flags.aligned)


AnyArray = NDArray[Any] | LazyArray | LazyVolume


def part_of(array: AnyArray, rows: slice, columns: slice) -> AnyArray:
    if isinstance(array, LazyArray):
        return array._replace(rows=array.rows[rows], columns=array.columns[columns])
    return array.part(rows, columns) if isinstance(array, LazyVolume) else array[:, rows, columns]


def read(array: AnyArray, rows: slice, columns: slice) -> NDArray[Any]:
    part = part_of(array, rows, columns)
    return part if isinstance(part, np.ndarray) else part.read()


def read_pieces(array: AnyArray) -> Iterator[tuple[slice, slice, NDArray[Any]]]:
    for rows in pieces(0, array.shape[1]):
        for columns in pieces(0, array.shape[2]):
            yield rows, columns, read(array, rows, columns)


def read_box(array: AnyArray, box: Box) -> NDArray[Any]:
    return array.read(box) if isinstance(array, LazyVolume) else read(array, *box[1:])


def read_boxes(array: AnyArray) -> Iterator[tuple[Box, NDArray[Any]]]:
    """`read_pieces`, for a volume as well as for a stack of images."""
    if isinstance(array, LazyVolume):
        return ((box, array.read(box)) for box in array.bricks())
    return (((slice(0, None), rows, columns), piece) for rows, columns, piece in read_pieces(array))
