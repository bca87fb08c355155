"""Where sliding windows lie, and how many of them to measure at once."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE, Box, pieces
from fastlbp._core.run.passes import TABLE_ITEMS, axes_cut_into_cells
from fastlbp._core.run.stacks import Axis
from fastlbp._core.run.volumes import axes_to_cut
from fastlbp._validation.aliases import WindowSize
from fastlbp._validation.arguments import by, check_pair, check_triple, is_triple
from fastlbp.descriptors import Descriptor

_ANY_LENGTH = 1 << 41  # longer than any side that is accepted


def _check_window(size: tuple[int, ...], descriptor: Descriptor) -> None:
    """A window takes its rings' samples from around it, but must hold a grid's cells and a pyramid's phases."""
    needs = descriptor.needs
    sides = zip(needs.smallest, needs.margins[-len(size) :], strict=True)
    least = [max(side - 2 * margin * needs.halo.period, 1) for side, margin in sides]
    if any(side < needed for side, needed in zip(size, least, strict=True)):
        raise ValueError(f"size must be at least {by(least)} for {descriptor}, got {by(size)}")


def checked_sides(name: str, size: WindowSize, descriptor: Descriptor) -> Any:
    """A window's size or step before any image is open, so a volume's may still hold None for a whole axis."""
    if not descriptor.needs.is_volume:
        sides: tuple[int, ...] = check_pair(name, size)
    else:
        sides = check_triple(name, size, (_ANY_LENGTH,) * 3)
    if name != "step":
        _check_window(sides, descriptor)
    return tuple(None if side == _ANY_LENGTH else side for side in sides)


class Windows(NamedTuple):
    """The whole windows that fit in an image or, if it has `slices`, in a volume."""

    size: tuple[int, ...]
    step: tuple[int, ...]
    rows: Axis
    columns: Axis
    slices: Axis | None = None

    @classmethod
    def over(
        cls,
        shape: tuple[int, ...],
        size: WindowSize | tuple[int, ...],
        step: WindowSize | tuple[int, ...] | None,
        descriptor: Descriptor | None = None,
    ) -> Windows:
        """`shape` is a volume's if the descriptor is for volumes or, without one, if `size` has three numbers."""
        if descriptor.needs.is_volume if descriptor else is_triple(size) and len(shape) == 3:
            if len(shape) != 3:
                raise ValueError(
                    f"{descriptor} describes volumes, whose windows only window_histograms measures"
                )
            sizes = check_triple("size", size, shape)
            steps = sizes if step is None else check_triple("step", step, shape)
        else:
            shape, sizes = shape[:2], check_pair("size", size)
            steps = sizes if step is None else check_pair("step", step)
        if descriptor:
            _check_window(sizes, descriptor)
        axes = []
        for length, side, stride in zip(shape, sizes, steps, strict=True):
            if side > length:
                whole = f"image of {by(shape)} pixels" if len(shape) == 2 else f"volume of {by(shape)} voxels"
                raise ValueError(f"size must fit in the {whole}, got {by(sizes)}")
            starts = np.arange(0, length - side + 1, stride)
            axes.append(Axis.of(np.column_stack([starts, starts + side])))
        return cls(sizes, steps, *axes[-2:], *axes[:-2])

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.rows, self.columns) if self.slices is None else (self.slices, self.rows, self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.wanted) for axis in self.axes)

    def only(self, *some: slice) -> Windows:
        """Those in these ranges of the first of its `axes`, and of the next ones."""
        return self.along([*map(Axis.only, self.axes, some), *self.axes[len(some) :]])

    def along(self, axes: list[Axis]) -> Windows:
        return Windows(self.size, self.step, *axes[-2:], *axes[:-2])

    def boxes(self) -> NDArray[np.int64]:
        """For each window, where it starts along each axis, and then where it stops."""
        count = len(self.axes)
        boxes = np.empty((*self.shape, 2 * count), np.int64)
        for number, axis in enumerate(self.axes):
            boxes[..., number::count] = axis.spans.reshape(-1, *[1] * (count - 1 - number), 2)
        return boxes

    def _overlaps(self) -> tuple[list[int], list[int]]:
        """Along each axis: how many later windows a window overlaps, and how many cells a step is cut into."""
        pairs = list(zip(self.size, self.step, strict=True))
        return [(size - 1) // step for size, step in pairs], [
            2 if size > step and size % step else 1 for size, step in pairs
        ]

    def volume_blocks(self, descriptor: Descriptor) -> Iterator[Box]:
        """The windows of a volume, front to back, as many at a time as have their cells in one table."""
        block, (shared, cuts) = list(self.shape), self._overlaps()
        for axis in range(3):
            if len(self.axes[axis].every) == 1:
                shared[axis], cuts[axis] = 0, 1
        for axis in range(axes_to_cut([(1 + shared[a]) * cuts[a] for a in range(3)], 1), 3):
            shared[axis], cuts[axis] = 0, 1
        while max(block) > 1 and (
            math.prod((block[a] + shared[a]) * cuts[a] for a in range(3)) * descriptor.footprint > TABLE_ITEMS
        ):
            # Shorten the axis along which the least is then coded twice. Of equals, that of the slices goes first.
            axis = min((a for a in range(3) if block[a] > 1), key=lambda a: shared[a] / block[a])
            block[axis] = block[axis] * 3 // 4
        return itertools.product(*(pieces(0, *both) for both in zip(self.shape, block, strict=True)))

    def block_shape(self, descriptor: Descriptor, tables: int = 2) -> tuple[int, int]:
        """As many windows as fit in one piece of the image, and with their cells in this many tables."""
        block = [min(self.shape[a], max((PIECE - self.size[a]) // self.step[a] + 1, 1)) for a in (0, 1)]
        shared, cuts = self._overlaps()
        in_one_window = [(1 + shared[a]) * cuts[a] for a in (0, 1)]
        for axis, is_cut in enumerate(
            axes_cut_into_cells(in_one_window[0], in_one_window[1], descriptor.footprint)
        ):
            if not is_cut:
                shared[axis], cuts[axis] = 0, 1

        def cells(rows: int, columns: int) -> int:
            return (rows + shared[0]) * cuts[0] * (columns + shared[1]) * cuts[1]

        while max(block) > 1 and cells(*block) * descriptor.footprint > tables * TABLE_ITEMS:
            # Rows that share nothing go first, since nothing is then coded twice.
            axis = int(block[1] > block[0] and (shared[0] > 0 or shared[1] == 0 or block[0] == 1))
            block[axis] = block[axis] * 3 // 4
        return block[0], block[1]
