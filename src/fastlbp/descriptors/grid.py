"""A descriptor for each cell of a grid."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.arguments import check_pair
from fastlbp._validation.images import Needs
from fastlbp.descriptors.wrappers import Wrapper


@dataclasses.dataclass(frozen=True)
class Grid(Wrapper, kind="grid"):
    """A descriptor for each cell of a grid, row by row: where a texture lies matters, as it does in a face.

    Parameters
    ----------
    descriptor : Descriptor or str
    shape : int or (int, int)
        Rows and columns of cells. Cell i of n starts at pixel ``i * height // n``. Each cell has its own
        statistics, and shares of its own pixels.
    """

    shape: tuple[int, int] = (8, 8)

    def __post_init__(self) -> None:
        self._set(shape=check_pair("shape", self.shape))
        super().__post_init__()

    @property
    def _repeats(self) -> int:
        return self.shape[0] * self.shape[1]

    def _section(self, number: int) -> str:
        return "cell{}_{}".format(*divmod(number, self.shape[1]))

    def _options(self) -> str:
        return "grid={}x{}".format(*self.shape)

    def _needs(self) -> Needs:
        inner = self.descriptor.needs
        return inner._replace(
            smallest=(inner.smallest[0] + self.shape[0] - 1, inner.smallest[1] + self.shape[1] - 1)
        )

    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        views = []
        for stack in stacks:
            if stack.regions is not None:
                raise ValueError(
                    f"a region has no rows and columns to lay a Grid over, so {self} cannot describe one"
                )
            rows, columns = (axis.divided(cells) for axis, cells in zip(stack.axes, self.shape, strict=True))
            views.append(stack.within(rows, columns))
        return views

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        features, counts = self._measure_views(stacks, context, normalize)
        counted, first = np.empty(len(out)), 0
        for stack in stacks:
            own = slice(first, first := first + stack.roi_count)
            cells = slice(own.start * self._repeats, own.stop * self._repeats)
            shape = (
                -1,
                self.shape[0],
                stack.layout[2],
                self.shape[1],
            )  # ROIs' and cells' rows, then columns
            by_roi = features[cells].reshape(*shape, self.descriptor.size).swapaxes(1, 2)
            out[own] = by_roi.reshape(stack.roi_count, self.size)
            counted[own] = counts[cells].reshape(shape).sum(axis=(1, 3)).ravel()
        return counted
