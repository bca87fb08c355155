"""What every reader of volumes returns: voxels that may stay on disk, and where they lie in space."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import Box, missing_pixels
from fastlbp._core.run.stacks import Placement
from fastlbp._io.images.rules import naming

SMALL_BYTES = 1 << 25
"""A volume of up to this size is simply read."""


class Volume(NamedTuple):
    """What `read_volume` returns. It is itself accepted wherever a volume goes.

    Attributes
    ----------
    voxels : ndarray of shape (t or z, y, x)
    spacing : (float, float, float) or None
        The size of a voxel along the same axes, in the file's unit, if the file gives it.
    """

    voxels: NDArray[Any]
    spacing: tuple[float, float, float] | None


class PlacedVolume(Volume):
    """One that remembers its file's origin and orientation, so that a mask can be checked against them."""

    placement: Placement

    @classmethod
    def of(cls, voxels: NDArray[Any], placement: Placement) -> PlacedVolume:
        volume = cls(voxels, placement.spacing)
        volume.placement = placement
        return volume

    def __repr__(self) -> str:
        return repr(Volume(*self))


def as_written(numbers: Iterable[float]) -> tuple[float, ...]:
    """Headers hold float32, in which 0.7 is 0.69999999."""
    return tuple(float(str(np.float32(number))) + 0.0 for number in numbers)


def voxel_size(sizes: Iterable[Any]) -> tuple[float, float, float] | None:
    """A file's spacing, if it gives all three sizes."""
    known = as_written(float(size) for size in sizes if size is not None and 0 < float(size) < math.inf)
    return (known[0], known[1], known[2]) if len(known) == 3 else None


@dataclass(frozen=True)
class VolumeOnDisk:
    """``volume[front:back, top:bottom, left:right]`` reads that box. It can be pickled, and shared by threads."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Box], NDArray[Any]]

    @property
    def is_small(self) -> bool:
        return math.prod(self.shape) * self.dtype.itemsize <= SMALL_BYTES

    def __getitem__(self, box: Box) -> NDArray[Any]:
        with naming(self.path):
            return self.read(
                tuple(slice(*some.indices(size)[:2]) for some, size in zip(box, self.shape, strict=True))
            )

    def whole(self) -> NDArray[Any]:
        return self[(slice(None),) * 3]


class SlabReader:
    """Reads boxes from a file that gives whole slices, in order: ``slices_from(n)`` yields those from n on.

    It holds the last slab, since the next box usually lies in the same slices or overlaps them.
    """

    def __init__(
        self,
        slices_from: Callable[[int], Iterator[NDArray[Any]]],
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._slices_from, self._shape, self._dtype = slices_from, shape, dtype
        self._lock = threading.Lock()
        self._start, self._slab = 0, np.empty((0, *shape[1:]), dtype)
        self._coming: Iterator[NDArray[Any]] | None = None  # the slices after the slab

    def __reduce__(self) -> tuple[Any, ...]:
        return SlabReader, (self._slices_from, self._shape, self._dtype)

    def _advance(self, start: int, stop: int) -> None:
        coming, self._coming = self._coming, None  # so that an error leaves no reader out of step
        if coming is None or not self._start <= start <= self._start + len(self._slab):
            coming, self._start, self._slab = self._slices_from(start), start, self._slab[:0]
        self._start, self._slab = start, self._slab[start - self._start :].copy()  # which frees the rest
        slab = np.empty((stop - start, *self._shape[1:]), self._dtype)
        for index in range(len(slab)):
            one = self._slab[index] if index < len(self._slab) else next(coming, None)
            if one is None:
                raise OSError(f"it ends after {start + index} of its {self._shape[0]} slices")
            if one.shape != slab.shape[1:]:
                raise ValueError(
                    f"slice {start + index} has shape {one.shape}, and the first {slab.shape[1:]}"
                )
            if missing_pixels(one) is not None and missing_pixels(slab) is None:
                slab = np.ma.MaskedArray(slab, np.zeros(slab.shape, bool))
            slab[index] = one
        self._slab, self._coming = slab, coming if stop < self._shape[0] else None

    def __call__(self, box: Box) -> NDArray[Any]:
        start, stop = box[0].start, box[0].stop
        with self._lock:
            if not self._start <= start <= stop <= self._start + len(self._slab):
                self._advance(start, stop)
            return self._slab[start - self._start : stop - self._start, box[1], box[2]]


def in_slabs(
    path: str,
    slices_from: Callable[[int], Iterator[NDArray[Any]]],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> VolumeOnDisk:
    return VolumeOnDisk(path, shape, dtype, SlabReader(slices_from, shape, dtype))


def check_stored_axes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) != 3 or 0 in shape or dtype.kind not in "buif":
        raise ValueError(
            "a volume is a non-empty (t or z, y, x) array of booleans, integers or floats, "
            f"got shape {shape} and dtype {dtype}"
        )


def only_outer_axis(axes: str, shape: tuple[int, ...]) -> int:
    """Of the named axes before y and x, the one that is longer than 1."""
    longer = [index for index, size in enumerate(shape) if size > 1]
    if not longer:
        raise ValueError("it holds one image, and a volume has several slices")
    if len(longer) > 1 or axes[longer[0]] in "Cc":
        sizes = ", ".join(f"{shape[index]} along {axes[index].upper()}" for index in longer)
        raise ValueError(
            f"it has {sizes}, but a volume has one channel, and either depth or time; "
            "choose those yourself, and pass the array"
        )
    return longer[0]
