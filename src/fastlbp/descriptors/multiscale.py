"""The default descriptor: joint histograms of binary patterns at nine scales."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.rings import GridRing
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.local import Histogram, Local, needs_of
from fastlbp.descriptors.mappings import label_names

_SMOOTHING = (1, 2, 3, 7)  # the distance at which each level is smoothed to make the next
_MAGNITUDE_SMOOTHING = 4
_RINGS = {
    axis: GridRing(axis, diagonal) for axis, diagonal in [(0, 0), (1, 1), (3, 2), (4, 3), (7, 5), (10, 7)]
}
_REACH = 16  # the widest ring, on the level that it samples
_BINS = 10 * 10 * 2


class _Scale(NamedTuple):
    """One histogram: a ring on a level, and the level and ring inside it that its samples are compared with."""

    level: int
    ring: int
    inner: tuple[int, int] | None = None  # without one, samples are compared with the centre


_SCALES = (
    _Scale(0, 1),
    _Scale(0, 3),
    _Scale(1, 3),
    _Scale(0, 1, inner=(1, 0)),
    _Scale(0, 3, inner=(0, 1)),
    _Scale(1, 3, inner=(1, 1)),
    _Scale(2, 4, inner=(1, 3)),
    _Scale(2, 7, inner=(1, 3)),
    _Scale(3, 10, inner=(2, 7)),
)


@dataclasses.dataclass(frozen=True)
class MultiScaleLBP(Local, kind="multiscale"):
    """Nine joint histograms of 200 bins, from rings of eight samples on smoothed copies of the image.

    Each bin joins the riu2 labels of two codes with one bit, which says whether the pixel is at least as bright as
    its surroundings. In the first three histograms the codes are the signs and the magnitudes of the samples less
    the centre. In the other six they compare each sample with the mean of its ring, and with a smaller ring.

    Nothing depends on the image as a whole, so uneven light hardly moves it, and overlapping windows share their
    work. The image is mirrored at its edges and every pixel is counted, so any size from 1 x 1 works. A quarter
    turn or a mirror leaves the features exactly as they were. Smoothing rounds 8-bit images to a sixteenth of a
    grey level. Wider integers are coded exactly, and floats in their own precision.

    Examples
    --------
    >>> MultiScaleLBP().size
    1800
    """

    shares_passes = False  # it chooses its own pixel type

    @property
    def size(self) -> int:
        return len(_SCALES) * _BINS

    def _needs(self) -> Needs:
        return needs_of(_REACH, "symmetric")

    def bin_names(self) -> list[str]:
        labels, names = label_names("riu2", 8), []
        for level, ring, inner in _SCALES:
            first, second = ("neighbour", "radial") if inner else ("sign", "magnitude")
            names += [
                f"level{level}_ring{ring}_{first}_{a}_{second}_{b}_centre{bit}"
                for a in labels
                for b in labels
                for bit in (0, 1)
            ]
        return names

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        levels = [stages.level_of(stages.pixels(pixel_type, "symmetric"))]
        for distance in _SMOOTHING:
            levels.append(stages.smooth(levels[-1], distance))
        histograms = []
        for scale in _SCALES:
            level, ring = levels[scale.level], _RINGS[scale.ring]
            if scale.inner:
                inner_level, inner_ring = scale.inner
                codes = stages.neighbours_and_radial(level, ring, levels[inner_level], _RINGS[inner_ring])
            else:
                usual_magnitude = stages.smooth(stages.mean_magnitude(level, ring), _MAGNITUDE_SMOOTHING)
                codes = stages.sign_and_magnitude(level, ring, usual_magnitude)
            bins = stages.joint_riu2(codes, stages.at_least(level, levels[-1]))
            histograms.append(Histogram(stages.count(bins, _BINS, margin=0)))
        return histograms

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        return super().measure(list(map(_unrounded_unless_bytes, stacks)), context, out, normalize)


def _unrounded_unless_bytes(stack: ImageStack) -> ImageStack:
    """Only the 8-bit kernels round, so the dtype must decide whether they are used, and not the range of the values."""
    if stack.format.pixel_type != PixelType.UINT8 or stack.pixels.dtype.itemsize == 1:
        return stack
    return stack._replace(format=stack.format._replace(pixel_type=PixelType.INT16))
