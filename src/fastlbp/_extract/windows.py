"""Where sliding windows lie, and how many of them to measure at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE
from fastlbp._core.run.passes import TABLE_ITEMS, axes_cut_into_cells
from fastlbp._core.run.stacks import Axis
from fastlbp._validation.aliases import Size
from fastlbp._validation.arguments import check_pair
from fastlbp.descriptors import Descriptor


def check_window(size: tuple[int, int], descriptor: Descriptor) -> None:
    """A window takes its rings' samples from around it, but must hold a grid's cells and a pyramid's phases."""
    needs = descriptor.needs
    least = [
        max(side - 2 * margin * needs.halo.period, 1)
        for side, margin in zip(needs.smallest, needs.margins[1:], strict=True)
    ]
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
        cls, shape: tuple[int, ...], size: Size, step: Size | None, descriptor: Descriptor | None = None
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
        # Along each axis: how many later windows a window overlaps, and how many cells a step is cut into.
        shared = [(size - 1) // step for size, step in zip(self.size, self.step, strict=True)]
        cuts = [2 if shared[a] and self.size[a] % self.step[a] else 1 for a in (0, 1)]
        in_one_window = [(1 + shared[a]) * cuts[a] for a in (0, 1)]
        for axis, is_cut in enumerate(
            axes_cut_into_cells(in_one_window[0], in_one_window[1], descriptor.footprint)
        ):
            if not is_cut:
                shared[axis], cuts[axis] = 0, 1

        def cells(rows: int, columns: int) -> int:
            return (rows + shared[0]) * cuts[0] * (columns + shared[1]) * cuts[1]

        while max(block) > 1 and cells(*block) * descriptor.footprint > 2 * TABLE_ITEMS:
            # Rows that share nothing go first, since nothing is then coded twice.
            axis = int(block[1] > block[0] and (shared[0] > 0 or shared[1] == 0 or block[0] == 1))
            block[axis] = block[axis] * 3 // 4
        return block[0], block[1]
