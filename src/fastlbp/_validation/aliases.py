"""The types of public arguments. `fastlbp.typing` is their public home."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class _ConvertsToArray(Protocol):
    """A NumPy array, or a tensor."""

    def __array__(self) -> NDArray[Any]: ...


class _ExportsArray(Protocol):
    """A Pillow image."""

    @property
    def __array_interface__(self) -> Any: ...


class _SliceableArray(Protocol):
    """An array that lives elsewhere, such as a zarr array or a `PiecewiseImage`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


class _Indexable(Protocol):
    """A PyTorch data set, for example."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Image: ...


Path: TypeAlias = str | os.PathLike[str]
Image: TypeAlias = Path | _ConvertsToArray | _ExportsArray | _SliceableArray | Sequence[Sequence[Any]]
Images: TypeAlias = Path | _ConvertsToArray | _SliceableArray | Iterable[Image] | _Indexable
Masks: TypeAlias = Image | Iterable[Image | None] | None
Size: TypeAlias = int | tuple[int, int]
# Three for a volume; None is a whole axis.
WindowSize: TypeAlias = Size | tuple[int | None, int | None, int | None]
Spacing: TypeAlias = tuple[float, float, float]
Radius: TypeAlias = float | tuple[float, float]
Mapping: TypeAlias = Literal["raw", "ri", "u2", "riu2"]
MedianMapping: TypeAlias = Literal["raw", "ri", "riu2"]
Sampling: TypeAlias = Literal["bilinear", "nearest", "square"]
Border: TypeAlias = Literal["valid", "constant", "edge", "reflect", "symmetric", "wrap"]
Combine: TypeAlias = Literal["min", "median", "max", "mean"]
OnError: TypeAlias = Literal["raise", "nan"]
FeatureArray: TypeAlias = NDArray[np.floating[Any]]
Counts: TypeAlias = NDArray[np.int64]
