"""What a descriptor asks of the engine, as a graph of planes, reductions and statistics.

Two nodes are equal when they would compute the same thing, so whatever two descriptors share is computed once.
Make nodes with `Plane.of` and `Reduction.of`, which check them against the kernel's signature.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from fastlbp._core.kernels.definitions import PixelType, PlaneType
from fastlbp._core.kernels.signature import Signature
from fastlbp._core.platform.dispatch import stage_kernels
from fastlbp._core.run.stacks import Floats, Reach

FLOATING = (PixelType.FLOAT32, PixelType.FLOAT64)

_PIXEL_BYTES = {PixelType.UINT8: 1, PixelType.INT16: 2, PixelType.FLOAT32: 4, PixelType.FLOAT64: 8}
_LABEL_BYTES = {
    PlaneType.LABEL8: 1,
    PlaneType.LABEL16: 2,
    PlaneType.LABEL32: 4,
    PlaneType.LABEL64: 8,
    PlaneType.CODE_WORDS: 4,
}


def _checked(
    kernel: str, pixel_type: PixelType, inputs: Sequence[Plane], parameters: Mapping[str, int]
) -> tuple[Signature, tuple[int, ...]]:
    """The kernel's signature, and the parameters in the order that it reads them."""
    if kernel not in stage_kernels(pixel_type):
        raise TypeError(f"there is no kernel {kernel!r}; kernel_set.pyx lists them")
    if any(plane.pixel_type != pixel_type for plane in inputs):
        raise TypeError(f"the inputs of {kernel} must all come from {pixel_type.name} pixels")
    signature = stage_kernels(pixel_type)[kernel]
    ordered = signature.check(kernel, [plane.type for plane in inputs], parameters)
    if signature.reads_ring and inputs[0].kernel != "sample_ring":
        raise TypeError(f"{kernel} reads the samples of a ring, so its first input must be sample_ring")
    return signature, ordered


class Plane(NamedTuple):
    """A value for each pixel of a tile, and the kernel that computes it."""

    kernel: str
    pixel_type: PixelType  # of the image that it comes from
    type: PlaneType
    inputs: tuple[Plane, ...]
    parameters: tuple[int, ...]
    table: bytes
    layers: int
    reach: tuple[Reach, ...]
    work_bytes: int
    cost: float
    statistic: Statistic | None

    @classmethod
    def of(
        cls,
        kernel: str,
        *inputs: Plane,
        pixel_type: PixelType | None = None,
        table: bytes = b"",
        layers: int = 1,
        reach: tuple[int | Reach, ...] = (),
        work_bytes: int = 0,
        cost: float = 0.03,
        statistic: Statistic | None = None,
        **parameters: int,
    ) -> Plane:
        """The plane that a kernel computes from its inputs and its named parameters.

        Parameters
        ----------
        pixel_type : PixelType
            Needed only if there are no inputs.
        table : bytes
            Constant data for the kernel.
        layers : int
            For a code: one for each 32 bits.
        reach : tuple of int or Reach
            How far from its own pixel the kernel reads each input. It is 0 for those left out.
        work_bytes : int
            Private room for the kernel.
        cost : float
            Roughly, in nanoseconds a pixel. It decides how work is dealt to threads.
        statistic : Statistic
            One that the kernel needs for each ROI.
        """
        pixel_type = inputs[0].pixel_type if pixel_type is None else pixel_type
        signature, ordered = _checked(kernel, pixel_type, inputs, parameters)
        if signature.output is None:
            raise TypeError(f"{kernel} is a sink, so it makes a Reduction and not a Plane")
        output = PlaneType.CODE_WORDS if layers > 1 else signature.output
        reaches = tuple(map(Reach.of, reach))
        return cls(
            kernel, pixel_type, output, inputs, ordered, table, layers, reaches, work_bytes, cost, statistic
        )

    @property
    def signature(self) -> Signature:
        return stage_kernels(self.pixel_type)[self.kernel]

    def parameter(self, name: str) -> int:
        return self.parameters[self.signature.parameters.index(name)]

    @property
    def itemsize(self) -> int:
        if self.type in _LABEL_BYTES:
            return _LABEL_BYTES[self.type]
        if self.type == PlaneType.PIXEL:
            return _PIXEL_BYTES[self.pixel_type]
        if self.type == PlaneType.LEVEL:  # integers need room for fractions
            return _PIXEL_BYTES[self.pixel_type] * (1 if self.pixel_type in FLOATING else 2)
        return 8 if self.pixel_type in FLOATING else 4

    @property
    def is_padded(self) -> bool:
        """Whether it reaches past the tile, as the pixels do."""
        return self.type in (PlaneType.PIXEL, PlaneType.CELL, PlaneType.LEVEL)

    @property
    def source(self) -> Plane:
        """The stage that loads the pixels that it comes from."""
        return self.inputs[0].source if self.inputs else self

    @property
    def reads(self) -> Iterator[tuple[Plane, Reach]]:
        """Each input, and how far from its own pixel the kernel reads it."""
        return zip(self.inputs, chain(self.reach, repeat(Reach.of(0))), strict=False)

    @property
    def extent(self) -> Reach:
        """How far from its own pixel the image affects it."""
        return Reach.farthest(reach.plus(plane.extent) for plane, reach in self.reads)


class Reduction(NamedTuple):
    """Sums over each ROI's pixels. Its value has a row for each ROI: the pixels counted, then the sums."""

    kernel: str
    inputs: tuple[Plane, ...]
    parameters: tuple[int, ...]
    width: int
    margin: Reach
    exact: bool
    statistic: Statistic | None

    @classmethod
    def of(
        cls,
        kernel: str,
        *inputs: Plane,
        width: int,
        margin: int | Reach,
        exact: bool = False,
        statistic: Statistic | None = None,
        **parameters: int,
    ) -> Reduction:
        """What a sink adds up from its inputs.

        Parameters
        ----------
        width : int
            The number of sums.
        margin : int or Reach
            Pixels this near the image's edge are not counted.
        exact : bool
            The sums are whole numbers, so the order in which they are added does not matter.
        statistic : Statistic
            One that the kernel needs for each ROI.
        """
        signature, ordered = _checked(kernel, inputs[0].pixel_type, inputs, parameters)
        if signature.output is not None:
            raise TypeError(f"{kernel} is not a sink, so it makes a Plane and not a Reduction")
        return cls(kernel, inputs, ordered, width, Reach.of(margin), exact, statistic)


class Statistic(NamedTuple):
    """One number for each ROI: `formula` of the values of `sources`."""

    formula: Callable[..., Floats]
    sources: tuple[Reduction | Statistic, ...]
