"""Sliding windows: where they lie, and measuring them a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.passes import TABLE_ITEMS, RunContext
from fastlbp._core.run.stacks import Axis, ImageStack
from fastlbp._validation.arguments import check_pair
from fastlbp._validation.images import check_finite
from fastlbp.descriptors import Descriptor

_BAND_ITEMS = 1 << 22


class Band(NamedTuple):
    rows: slice
    columns: slice
    features: NDArray[np.float32]
    counts: NDArray[np.int64]


def check_window(size: tuple[int, int], descriptor: Descriptor) -> None:
    """A window takes its rings' samples from around it, but must hold a grid's cells and a pyramid's phases."""
    needs = descriptor.needs
    least = [max(side - 2 * needs.margin * needs.halo.period, 1) for side in needs.smallest]
    if size[0] < least[0] or size[1] < least[1]:
        raise ValueError(
            f"size must be at least {least[0]} x {least[1]} for {descriptor}, got {size[0]} x {size[1]}"
        )


class Windows(NamedTuple):
    """The whole windows that fit in an image."""

    size: tuple[int, int]
    step: tuple[int, int]
    rows: Axis
    columns: Axis

    @classmethod
    def over(
        cls, shape: tuple[int, ...], size: Any, step: Any, descriptor: Descriptor | None = None
    ) -> Windows:
        size = check_pair("size", size)
        step = size if step is None else check_pair("step", step)
        if descriptor:
            check_window(size, descriptor)
        if size[0] > shape[0] or size[1] > shape[1]:
            raise ValueError(
                f"size must fit in the image of {shape[0]} x {shape[1]} pixels, got {size[0]} x {size[1]}"
            )
        starts = [np.arange(0, shape[axis] - size[axis] + 1, step[axis]) for axis in (0, 1)]
        rows, columns = (
            Axis.of(np.column_stack([starts[axis], starts[axis] + size[axis]])) for axis in (0, 1)
        )
        return cls(size, step, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.wanted), len(self.columns.wanted)

    def only(self, rows: slice, columns: slice = slice(None)) -> Windows:
        return self._replace(rows=self.rows.only(rows), columns=self.columns.only(columns))

    def boxes(self) -> NDArray[np.int64]:
        boxes = np.empty((*self.shape, 4), np.int64)
        boxes[..., 0::2] = self.rows.spans[:, None]
        boxes[..., 1::2] = self.columns.spans
        return boxes

    def block_shape(self, descriptor: Descriptor) -> tuple[int, int]:
        """As many windows as fit in one piece of the image, and with their cells in one table."""
        block = [min(self.shape[a], max((PIECE - self.size[a]) // self.step[a] + 1, 1)) for a in (0, 1)]
        shared = [(size - 1) // step for size, step in zip(self.size, self.step, strict=True)]
        cuts = [2 if shared[a] and self.size[a] % self.step[a] else 1 for a in (0, 1)]

        def cells(rows: int, columns: int) -> int:
            return (rows + shared[0]) * cuts[0] * (columns + shared[1]) * cuts[1]

        # As in the engine, an axis is not cut if one window's cells would overfill a table.
        for axis in (0, 1):
            if cells(1, 1) * descriptor.footprint > TABLE_ITEMS:
                shared[axis], cuts[axis] = 0, 1
        while max(block) > 1 and cells(*block) * descriptor.footprint > 2 * TABLE_ITEMS:
            # Rows that share nothing go first, since nothing is then coded twice.
            axis = int(block[1] > block[0] and (shared[0] > 0 or shared[1] == 0 or block[0] == 1))
            block[axis] = block[axis] * 3 // 4
        return block[0], block[1]

    def measure(
        self,
        stack: ImageStack,
        descriptor: Descriptor,
        context: RunContext,
        out: NDArray[Any],
        normalize: bool = True,
    ) -> NDArray[np.int64]:
        """Fill `out`, of shape (rows, columns, features), and return the pixels that each window counted."""
        counts = np.empty(self.shape, np.int64)
        height, width = self.block_shape(descriptor)
        for rows in pieces(0, self.shape[0], height):
            for columns in pieces(0, self.shape[1], width):
                some = self.only(rows, columns)
                block = stack.within(some.rows, some.columns)
                if max(self.size) <= PIECE:  # read once for all passes; the engine cuts up a larger window
                    block = block.loaded(descriptor.needs.halo)
                features = np.empty((block.roi_count, descriptor.size), out.dtype)
                counts[rows, columns] = descriptor.measure([block], context, features, normalize).reshape(
                    some.shape
                )
                out[rows, columns] = features.reshape(*some.shape, -1)
        return counts

    def bands(
        self, stack: ImageStack, descriptor: Descriptor, context: RunContext, first_row: int = 0
    ) -> Iterator[Band]:
        """The windows in reading order, few enough for memory: several rows at a time, or a part of one."""
        most, checked = max(_BAND_ITEMS // descriptor.size, 1), False
        height = min(self.block_shape(descriptor)[0], max(most // self.shape[1], 1))
        for rows in pieces(first_row, self.shape[0], height):
            for columns in pieces(0, self.shape[1], most):
                some = self.only(rows, columns)
                features = np.empty((*some.shape, descriptor.size), np.float32)
                counts = some.measure(stack, descriptor, context, features)
                if context.has_nonfinite and not checked:
                    check_finite(stack)
                    checked = True
                yield Band(rows, columns, features, counts)
