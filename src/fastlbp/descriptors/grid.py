"""A descriptor for each cell of a grid."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.arguments import check_pair, check_triple
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.base import as_text
from fastlbp.descriptors.text import parse_descriptor
from fastlbp.descriptors.wrappers import Wrapper


@dataclasses.dataclass(frozen=True)
class Grid(Wrapper, kind="grid"):
    """A descriptor for each cell of a grid, row by row: where a texture lies matters, as it does in a face.

    Parameters
    ----------
    descriptor : Descriptor or str
    shape : int, (int, int) or (int, int, int)
        Rows and columns of cells or, around `TOP`, the cells along t, y and x. Cell i of n starts at pixel
        ``i * height // n``. Each cell has its own statistics, and shares of its own pixels.
    """

    shape: tuple[int, ...] = (8, 8)

    def __post_init__(self) -> None:
        check = check_triple if parse_descriptor(self.descriptor).needs.is_volume else check_pair
        self._set(shape=check("shape", self.shape))
        super().__post_init__()

    @property
    def _repeats(self) -> int:
        return math.prod(self.shape)

    def _section(self, number: int) -> str:
        return "cell" + "_".join(map(str, np.unravel_index(number, self.shape)))

    def _options(self) -> str:
        return f"grid={as_text(self.shape)}"

    def _needs(self) -> Needs:
        inner = self.descriptor.needs
        return inner._replace(
            smallest=tuple(least + cells - 1 for least, cells in zip(inner.smallest, self.shape, strict=True))
        )

    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        views = []
        for stack in stacks:
            if stack.regions is not None:
                raise ValueError(
                    f"a region has no rows and columns to lay a Grid over, so {self} cannot describe one"
                )
            axes = stack.axes if len(self.shape) == 2 else stack.volume_axes
            cut = [axis.divided(cells) for axis, cells in zip(axes, self.shape, strict=True)]
            views.append(stack.within(*cut) if len(cut) == 2 else stack.within_volume(cut))
        return views

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        features, counts = self._measure_views(stacks, context, normalize)
        counted, first = np.empty(len(out)), 0
        for stack in stacks:
            own = slice(first, first := first + stack.roi_count)
            cells = slice(own.start * self._repeats, own.stop * self._repeats)
            # Along each of the stack's three axes come its ROIs, and then the cells of each.
            shape = [size for both in zip(stack.layout, (1, *self.shape)[-3:], strict=True) for size in both]
            by_roi = features[cells].reshape(*shape, self.descriptor.size).transpose(0, 2, 4, 1, 3, 5, 6)
            out[own] = by_roi.reshape(stack.roi_count, self.size)
            counted[own] = counts[cells].reshape(shape).sum(axis=(1, 3, 5)).ravel()
        return counted
