"""How one image gives several rows of a feature file: one for each window, or one for each region."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.passes import TABLE_ITEMS
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.image_files import ImageFiles
from fastlbp._extract.runner import Measured, Runner
from fastlbp._extract.windows import Windows
from fastlbp._validation.aliases import WindowSize
from fastlbp._validation.images import with_regions
from fastlbp.descriptors import Descriptor

_TASK_ITEMS = 4 * TABLE_ITEMS  # features that one task on a cluster returns


@dataclass(frozen=True)
class WindowLayout:
    """The windows of one image in reading order, less the first `skipped`, which are in its first row.

    In a volume, a row is all the windows that start at one slice.
    """

    windows: Windows
    skipped: int = 0

    def __len__(self) -> int:
        return math.prod(self.windows.shape) - self.skipped

    def places(self) -> NDArray[np.int64]:
        """The box of each window."""
        return self.windows.boxes().reshape(-1, 2 * len(self.windows.axes))[self.skipped :]

    @property
    def _across(self) -> int:
        return math.prod(self.windows.shape[1:])

    def after(self, done: int) -> WindowLayout:
        first_row, skipped = divmod(self.skipped + done, self._across)
        return WindowLayout(self.windows.only(slice(first_row, None)), skipped)

    def parts(self, features: int) -> Iterator[WindowLayout]:
        """The same windows, cut into tasks for a cluster."""
        height = max(min(PIECE // self.windows.step[0], _TASK_ITEMS // (self._across * features)), 1)
        for rows in pieces(0, self.windows.shape[0], height):
            yield WindowLayout(self.windows.only(rows), 0 if rows.start else self.skipped)

    def measure(self, runner: Runner, stack: ImageStack) -> Iterator[Measured]:
        skipped = self.skipped
        for _, _, features, counts in runner.window_bands(stack, self.windows):
            yield Measured(features.reshape(counts.size, -1)[skipped:], counts.ravel()[skipped:])
            skipped = max(skipped - counts.size, 0)


@dataclass(frozen=True)
class RegionLayout:
    """Regions of one image."""

    ids: NDArray[np.uint64]  # as `ImageStack.region_ids` has them
    dtype: np.dtype[Any]  # of the label image

    def __len__(self) -> int:
        return len(self.ids)

    def places(self) -> NDArray[np.int64]:
        """The label of each region."""
        return self.ids.astype(f"u{self.dtype.itemsize}").view(self.dtype).astype(np.int64)

    def after(self, done: int) -> RegionLayout:
        return RegionLayout(self.ids[done:], self.dtype)

    def parts(self, features: int) -> Iterator[RegionLayout]:
        """The same regions, cut into tasks for a cluster. Each takes a pass over the image, so they are few."""
        for some in pieces(0, len(self), max(_TASK_ITEMS // features, -(-len(self) // 8))):
            yield RegionLayout(self.ids[some], self.dtype)

    def measure(self, runner: Runner, stack: ImageStack) -> Iterator[Measured]:
        return (measured for _, measured in runner.regions(stack._replace(region_ids=self.ids)))


Layout = WindowLayout | RegionLayout


@dataclass(frozen=True)
class Division:
    """How a job divides each image: into windows of this size and step or, without those, into its regions."""

    descriptor: Descriptor
    size: WindowSize | None = None
    step: WindowSize | None = None

    def open(self, files: ImageFiles, position: int) -> ImageStack:
        stack = files.stack(position, self.descriptor.needs)
        return stack if self.size else with_regions(stack, files.label_image(position), None)[0]

    def layout(self, stack: ImageStack) -> Layout:
        """`stack` is what `open` gave."""
        if self.size:
            return WindowLayout(Windows.over(stack.shape, self.size, self.step, self.descriptor))
        assert stack.regions is not None and stack.region_ids is not None
        ids = stack.region_ids[stack.region_ids != 0]
        if not len(ids):
            raise ValueError("its label image is 0 everywhere, so it has no region")
        layout = RegionLayout(ids, stack.regions.dtype)
        if layout.dtype == np.uint64 and ids[-1] >= 1 << 63:
            raise ValueError(f"labels must be below 2**63, got {ids[-1]}")
        return layout

    def no_place(self) -> NDArray[np.int64]:
        """The box, or the region, of the one row that an unreadable file keeps."""
        sides = 6 if self.descriptor.needs.is_volume else 4
        return np.zeros((1, sides) if self.size else 1, np.int64)
