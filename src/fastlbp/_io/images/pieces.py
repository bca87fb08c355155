"""Images that stay on disk until a piece is asked for, and the two array formats among them."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.images.rules import check_size, choose_page, finish, naming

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


def open_array(path: str, colour: bool, page: int | None = None) -> PiecewiseImage:
    """Open a .npy file or a zarr array of shape (H, W) or (H, W, C)."""
    choose_page(page, 1)
    array = _stored_array(path)
    if array.ndim not in (2, 3) or 0 in array.shape or np.dtype(array.dtype).kind not in "buif":
        raise ValueError(
            "an image is a non-empty (H, W) or (H, W, C) array of booleans, integers or floats, "
            f"got shape {array.shape} and dtype {array.dtype}"
        )
    height, width = array.shape[:2]
    return PiecewiseImage.of(path, height, width, partial(_read_array, os.path.abspath(path), colour))


def _stored_array(path: str) -> Any:
    if not os.path.isdir(path):
        return np.load(path, mmap_mode="r")
    array = require("zarr", "tiff", "a zarr array").open(path, mode="r")
    if not hasattr(array, "shape"):
        raise ValueError(f"it is a zarr group; name the folder of one array in it: {sorted(array)}")
    return array


def _read_array(path: str, colour: bool, rows: slice, columns: slice) -> NDArray[Any]:
    return finish(np.array(_stored_array(path)[rows, columns]), colour)
