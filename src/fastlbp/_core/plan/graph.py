"""What a descriptor asks of the engine, as a graph of values.

Nodes are equal when they would compute the same thing, so whatever two descriptors share is computed once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Plane(NamedTuple):
    """Something known for each pixel of a tile, and the kernel that computes it."""

    kernel: str
    itemsize: int
    inputs: tuple[Plane, ...] = ()
    args: tuple[int, ...] = ()
    table: bytes = b""
    layers: int = 1
    padded: bool = False  # it reaches past the tile, like the pixels
    reach: tuple[int, ...] = ()  # how far from its own pixel it reads each input, if at all
    work: int = 0  # bytes of private room
    cost: float = 0.03  # roughly, in nanoseconds a pixel
    reader: bool = False  # its first input is a ring, which calls it with each block of samples
    statistic: Statistic | None = None

    @property
    def depth(self) -> int:
        """The bits of the pixels that it comes from."""
        return 8 * self.source.itemsize

    @property
    def source(self) -> Plane:
        return self.inputs[0].source if self.inputs else self

    @property
    def reads(self) -> Iterator[tuple[Plane, int]]:
        return zip(self.inputs, chain(self.reach, repeat(0)), strict=False)

    @property
    def extent(self) -> int:
        """How far from its own pixel the image affects it."""
        return max((reach + plane.extent for plane, reach in self.reads), default=0)


class Reduction(NamedTuple):
    """Sums over each ROI's pixels. Its value has a row for each ROI: the pixels counted, then the sums."""

    kernel: str
    inputs: tuple[Plane, ...]
    width: int  # the number of sums
    margin: int  # pixels this near the image's edge are not counted
    args: tuple[int, ...] = ()
    whole: bool = False  # the sums are whole numbers, so their order does not matter
    statistic: Statistic | None = None


class Statistic(NamedTuple):
    """One number for each ROI: `formula` of the values of `sources`."""

    formula: Callable[..., Floats]
    sources: tuple[Reduction | Statistic, ...]
