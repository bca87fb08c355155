"""Stacks of images, and the regions of interest (ROIs) in them that each get a histogram.

An ROI is a whole image, a window, a cell of a grid, or a labelled region.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.formats import Format
from fastlbp._core.run.lazy import (
    PIECE,
    AnyArray,
    LazyArray,
    LazyVolume,
    concatenate,
    missing_pixels,
    part_of,
    read,
)

Floats = NDArray[np.float64]
Spans = NDArray[np.int64]  # (n, 2): start and stop


class Reach(NamedTuple):
    """A distance in pixels along each axis. `slices` matters only where the image is a slice of a volume."""

    slices: int
    rows: int
    columns: int

    @classmethod
    def of(cls, distance: int | Reach) -> Reach:
        return distance if isinstance(distance, Reach) else cls(distance, distance, distance)

    @classmethod
    def farthest(cls, reaches: Iterable[Reach]) -> Reach:
        return cls(*(max(along) for along in zip(cls.of(0), *reaches, strict=True)))

    @property
    def in_plane(self) -> int:
        return max(self.rows, self.columns)

    def plus(self, other: Reach) -> Reach:
        return Reach(self.slices + other.slices, self.rows + other.rows, self.columns + other.columns)


class Axis(NamedTuple):
    """The spans of windows or cells along one axis, and which of them are wanted now.

    The others are kept because their ends say where overlapping spans are cut, which must not depend on how
    the work is divided.
    """

    every: Spans
    wanted: range

    @classmethod
    def of(cls, spans: Any) -> Axis:
        every = np.ascontiguousarray(spans, np.int64)
        return cls(every, range(len(every)))

    @property
    def spans(self) -> Spans:
        return self.every[self.wanted.start : self.wanted.stop]

    @property
    def extent(self) -> tuple[int, int]:
        return int(self.spans[:, 0].min()), int(self.spans[:, 1].max())

    def only(self, some: slice) -> Axis:
        return Axis(self.every, self.wanted[some])

    def sampled(self, first: int, step: int = 1) -> Axis:
        """In the coordinates of `pixels[first::step]`."""
        return Axis((self.every - first + step - 1) // step, self.wanted)

    def divided(self, parts: int) -> Axis:
        """With each span cut into equal parts, as for the cells of a grid."""
        starts, stops = self.every[:, :1], self.every[:, 1:]
        edges = starts + (stops - starts) * np.arange(parts + 1) // parts
        every = np.stack([edges[:, :-1], edges[:, 1:]], axis=-1).reshape(-1, 2)
        return Axis(every, range(self.wanted.start * parts, self.wanted.stop * parts))


class Placement(NamedTuple):
    """Where a volume's voxels lie, as far as its file says. Only medical formats give an origin and a direction."""

    spacing: tuple[float, float, float] | None = None  # along z, y and x
    origin: tuple[float, ...] | None = None
    direction: tuple[float, ...] | None = None  # a 3 x 3 matrix, row by row


class ImageStack(NamedTuple):
    """Images of one shape, and their ROIs.

    The ROIs of each image are its labelled regions if it has any, and otherwise the rectangles that each row span
    makes with each column span. Without spans, the whole image is the one ROI.

    If it has `slices`, the images are the slices of one volume, and its arrays are `LazyVolume`. Each ROI is then a
    box that spans some of them, or a region that spans them all.
    """

    pixels: AnyArray  # (N, H, W), or (N, H, W, C) until its channels are merged; masked where missing
    format: Format
    mask: AnyArray | None = None  # (N, H, W), one byte a pixel
    rows: Axis | None = None
    columns: Axis | None = None
    regions: AnyArray | None = None  # (1, H, W)
    region_ids: NDArray[np.uint64] | None = None  # the bits of those wanted, ascending
    slices: Axis | None = None
    placement: Placement = Placement()

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the volume, or of one image without its channels."""
        return self.pixels.shape[1:3] if self.slices is None else self.pixels.shape

    @property
    def volume(self) -> LazyVolume:
        return cast(LazyVolume, self.pixels)

    @property
    def volume_axes(self) -> tuple[Axis, ...]:
        return cast(Axis, self.slices), *self.axes

    @property
    def axes(self) -> tuple[Axis, Axis]:
        _, height, width = self.pixels.shape[:3]
        return self.rows or Axis.of([[0, height]]), self.columns or Axis.of([[0, width]])

    @property
    def layout(self) -> tuple[int, int, int]:
        """The ROIs as a grid: images, rows and columns."""
        if self.region_ids is not None:
            return 1, 1, len(self.region_ids)
        if self.rows is None or self.columns is None:
            return self.pixels.shape[0], 1, 1
        images = self.pixels.shape[0] if self.slices is None else len(self.slices.wanted)
        return images, len(self.rows.wanted), len(self.columns.wanted)

    @property
    def roi_count(self) -> int:
        if self.rows is None and self.region_ids is None:
            return self.pixels.shape[0]
        images, rows, columns = self.layout
        return images * rows * columns

    @property
    def in_memory(self) -> bool:
        is_lazy = (
            type(self.pixels) is LazyArray or type(self.mask) is LazyArray or type(self.regions) is LazyArray
        )
        return self.slices is None and not is_lazy

    @property
    def is_masked_out(self) -> bool:
        """Whether the mask leaves no pixel anywhere between the first span and the last."""
        rows, columns = (slice(*axis.extent) for axis in self.axes)
        return self.mask is not None and not read(self.mask, rows, columns).any()

    def within(self, rows: Axis, columns: Axis) -> ImageStack:
        """With these spans as its ROIs."""
        return self._replace(rows=rows, columns=columns)

    def within_volume(self, axes: Sequence[Axis]) -> ImageStack:
        """With the boxes that these spans of slices, rows and columns make as its ROIs."""
        return self._replace(slices=axes[0], rows=axes[1], columns=axes[2])

    def transposed(self, order: tuple[int, ...]) -> ImageStack:
        """One plane of a volume: `order` names the axes that become its slices, its rows and its columns."""
        arrays: dict[str, Any] = {"pixels": self.pixels, "mask": self.mask, "regions": self.regions}
        turned = {name: array._replace(order=order) for name, array in arrays.items() if array is not None}
        return self._replace(**turned).within_volume([self.volume_axes[axis] for axis in order])

    def channel(self, index: int) -> ImageStack:
        pixels = self.pixels
        if isinstance(pixels, LazyArray):
            return self._replace(pixels=pixels._replace(merge_channels=itemgetter((..., index))))
        return self._replace(pixels=cast(NDArray[Any], pixels)[..., index])

    def with_channels_merged(
        self, merge: Callable[[NDArray[Any]], NDArray[Any]], dtype: np.dtype[Any], merged_format: Format
    ) -> ImageStack:
        """With one value for each pixel: `merge` turns an array of shape (..., C) into one of this dtype."""
        pixels = cast(NDArray[Any] | LazyArray, self.pixels)
        if not isinstance(pixels, LazyArray):
            count, height, width = pixels.shape[:3]
            if count > 1 or (max(height, width) <= PIECE and self.rows is None):
                return self._replace(pixels=merge(pixels), format=merged_format)
            # It is large, or only part of it is wanted.
            pixels = LazyArray.of(pixels[0], dtype, channel_axis=2)
        return self._replace(pixels=pixels._replace(merge_channels=merge, dtype=dtype), format=merged_format)

    def sampled(self, top: int, left: int, step: int) -> ImageStack:
        """The stack of `image[top::step, left::step]`."""
        rows, columns = slice(top, None, step), slice(left, None, step)
        return ImageStack(
            part_of(self.pixels, rows, columns),
            self.format,
            None if self.mask is None else part_of(self.mask, rows, columns),
            self.rows and self.rows.sampled(top, step),
            self.columns and self.columns.sampled(left, step),
            None if self.regions is None else part_of(self.regions, rows, columns),
            self.region_ids,
            self.slices,
        )

    def loaded(self, halo: Halo) -> ImageStack:
        """The same ROIs in memory, with as little of the image around them as gives the same result."""
        if self.in_memory:
            return self
        rows, columns = self.axes
        top, row_parts = halo.parts(*rows.extent, self.pixels.shape[1])
        left, column_parts = halo.parts(*columns.extent, self.pixels.shape[2])

        def load(array: AnyArray) -> NDArray[Any]:
            bands = [
                concatenate([read(array, down, across) for across in column_parts], 2) for down in row_parts
            ]
            return concatenate(bands, 1)

        mask = None if self.mask is None else load(self.mask)
        if mask is not None and missing_pixels(mask) is not None:
            mask = np.ma.filled(mask, 0)

        return ImageStack(
            load(self.pixels),
            self.format,
            mask,
            rows.sampled(top),
            columns.sampled(left),
            None if self.regions is None else load(self.regions),
            self.region_ids,
        )


class Halo(NamedTuple):
    """The pixels around a piece of an image that it needs, to be coded as it would be in the whole."""

    width: int
    wraps: bool = False
    period: int = 1  # pieces start at multiples of this, so that a pyramid's phases stay what they were

    def parts(self, start: int, stop: int, size: int) -> tuple[int, list[slice]]:
        """The stretches of an axis to lay end to end, and the position that is then index 0.

        A piece at the image's edge keeps that edge, so every border works there as it does in the whole. For
        `wrap` the image's opposite edge goes on the piece's far side.
        """
        halo = self.width + self.period
        halo += -halo % self.period
        first, last = start - halo - start % self.period, stop + halo + -stop % self.period
        if self.wraps and (first <= 0 or last >= size):
            opposite = size - halo - size % self.period
            if first <= 0 and last < opposite:
                return 0, [slice(0, last), slice(opposite, size)]
            if first > halo:
                return first - halo, [slice(0, halo), slice(first, size)]
            return 0, [slice(0, size)]
        return max(first, 0), [slice(max(first, 0), min(last, size))]
