"""Images that stay on disk until a piece is asked for, and the two array formats among them."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.images.rules import check_size, choose_level, choose_page, finish, naming, no_grey

if TYPE_CHECKING:
    from numpy.typing import NDArray

NPY_SIGNATURE = b"\x93NUMPY"


@dataclass(frozen=True)
class PiecewiseImage:
    """An image on disk: ``image[top:bottom, left:right]`` reads that piece and nothing more.

    Each read opens the file anew. So the object holds no handle, lock or mapped page, and can be shared
    between threads or pickled.
    """

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[slice, slice], NDArray[Any]]

    @classmethod
    def of(
        cls, path: str, height: int, width: int, read: Callable[[slice, slice], NDArray[Any]]
    ) -> PiecewiseImage:
        """Wrap `read`, which takes slices within bounds. An empty piece tells its dtype and channels."""
        empty = read(slice(0, 0), slice(0, 0))
        return cls(path, (height, width, *empty.shape[2:]), empty.dtype, read)

    @property
    def ndim(self) -> int:
        """2, or 3 with channels."""
        return len(self.shape)

    def __getitem__(self, index: slice | tuple[slice, ...]) -> NDArray[Any]:
        slices = index if isinstance(index, tuple) else (index, slice(None))
        if len(slices) != 2 or not all(isinstance(s, slice) and s.step in (None, 1) for s in slices):
            raise IndexError(f"index must be a row slice and a column slice with steps of 1, got {index!r}")
        rows, columns = (range(size)[s] for size, s in zip(self.shape, slices, strict=False))
        with naming(self.path):
            return self.read(*(slice(span.start, span.start + len(span)) for span in (rows, columns)))

    def whole(self) -> NDArray[Any]:
        """Read every pixel, if they are within the limit."""
        height, width = self.shape[:2]
        check_size(height, width)
        return self.read(slice(0, height), slice(0, width))


def is_zarr(path: str) -> bool:
    """Tell whether `path` is the folder of a zarr array or group."""
    return any(os.path.isfile(os.path.join(path, name)) for name in ("zarr.json", ".zarray", ".zgroup"))


def ome_multiscale(path: str) -> Any:
    """Return what an OME-Zarr image says of its axes and levels, or None for any other file or folder."""
    if not os.path.isdir(path):
        return None
    attributes = require("zarr", "tiff", "a zarr array").open(path, mode="r").attrs
    return next(iter(attributes.get("ome", attributes).get("multiscales") or ()), None)


def open_array(path: str, colour: bool, page: int | None = None, level: int = 0) -> PiecewiseImage:
    """Open a .npy file or a zarr array of shape (H, W) or (H, W, C), or an OME-Zarr image."""
    if about := ome_multiscale(path):
        return _open_ome_zarr(path, about, colour, page, level)
    choose_page(page, 1)
    choose_level(level, 1)
    array = stored_array(path)
    if array.ndim not in (2, 3) or 0 in array.shape or np.dtype(array.dtype).kind not in "buif":
        raise ValueError(
            "an image is a non-empty (H, W) or (H, W, C) array of booleans, integers or floats, "
            f"got shape {array.shape} and dtype {array.dtype}"
        )
    if array.ndim == 3 and array.shape[0] == 1 and array.shape[2] > 4:  # one channel, which comes first
        read = partial(_read_plane, os.path.abspath(path), (0,), colour)
        return PiecewiseImage.of(path, array.shape[1], array.shape[2], read)
    if not colour and array.shape[2:] == (4,):  # Nothing says whether the fourth is alpha or a band.
        raise no_grey(4)
    height, width = array.shape[:2]
    return PiecewiseImage.of(path, height, width, partial(_read_array, os.path.abspath(path), colour))


def _open_ome_zarr(path: str, about: Any, colour: bool, page: int | None, level: int) -> PiecewiseImage:
    """Pages run over time and depth, and over the channels too unless `colour` keeps those together."""
    folder = os.path.join(path, about["datasets"][choose_level(level, len(about["datasets"]))]["path"])
    shape = stored_array(folder).shape
    axes = [(axis if isinstance(axis, str) else axis["name"]).lower() for axis in about.get("axes", "tczyx")]
    if len(axes) != len(shape) or axes[-2:] != ["y", "x"]:
        raise ValueError(f"its axes {axes} must match its shape {shape} and end in y and x")
    outer = [1 if colour and axis == "c" else size for axis, size in zip(axes[:-2], shape, strict=False)]
    position = np.unravel_index(choose_page(page, int(np.prod(outer))), outer) if outer else ()
    plane = tuple(
        slice(None) if colour and a == "c" else int(i) for a, i in zip(axes, position, strict=False)
    )
    return PiecewiseImage.of(
        path, shape[-2], shape[-1], partial(_read_plane, os.path.abspath(folder), plane, colour)
    )


def _read_plane(path: str, plane: tuple[Any, ...], colour: bool, rows: slice, columns: slice) -> NDArray[Any]:
    pixels = np.array(stored_array(path)[(*plane, rows, columns)])
    return finish(np.moveaxis(pixels, 0, -1) if pixels.ndim == 3 else pixels, colour)


def stored_array(path: str) -> Any:
    """Open a .npy file or a zarr array, reading none of it yet."""
    if not os.path.isdir(path):
        return np.load(path, mmap_mode="r")
    array = require("zarr", "tiff", "a zarr array").open(path, mode="r")
    if not hasattr(array, "shape"):
        raise ValueError(f"it is a zarr group; name the folder of one array in it: {sorted(array)}")
    return array


def _read_array(path: str, colour: bool, rows: slice, columns: slice) -> NDArray[Any]:
    return finish(np.array(stored_array(path)[rows, columns]), colour)
