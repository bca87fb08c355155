"""Median robust extended LBP (Liu, Lao, Fieguth, Guo, Wang and Pietikäinen 2016)."""

import dataclasses

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Plane
from fastlbp._core.plan.rings import Ring, neighbour_table
from fastlbp._core.run.stacks import Halo, Reach
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.local import Histogram, Local
from fastlbp.descriptors.mappings import label_names

_RADII = (2, 4, 6, 8)
_BINS = 10 * 10 * 2


def _histogram(image: Plane, radius: int) -> Histogram:
    inner = radius - 2  # the first ring's is the centre of the 3 x 3 median
    table = b"".join(neighbour_table(Ring(8, size, "shared")) for size in (radius, inner))
    outer_cells, inner_cells = (
        stages.cells(stages.median(image, max(size + 1, 3))) for size in (radius, inner)
    )
    codes = Plane.of(
        "code_extended", outer_cells, inner_cells, table=table, reach=(radius, max(inner, 1)), cost=0.5
    )
    centre = stages.at_least_mean(stages.median(image, 3), radius)
    return Histogram(stages.count(stages.joint_riu2(codes, centre), _BINS, radius))


@dataclasses.dataclass(frozen=True)
class MRELBP(Local, kind="mrelbp"):
    """Four joint histograms of 200 bins, at radii 2, 4, 6 and 8, each from a median-filtered image.

    A bin joins the riu2 label of the eight samples against their mean, that of the samples against the next
    ring inward, and whether the centre is at least the image's mean. It is the most robust to noise.
    """

    @property
    def size(self) -> int:
        return len(_RADII) * _BINS

    def _needs(self) -> Needs:
        return Needs(margins=Reach.of(8), smallest=(17, 17), halo=Halo(8 + 4))

    def bin_names(self) -> list[str]:
        labels = label_names("riu2", 8)
        return [
            f"radius{radius}_neighbour_{n}_radial_{r}_centre{c}"
            for radius in _RADII
            for n in labels
            for r in labels
            for c in (0, 1)
        ]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        return [_histogram(stages.pixels(pixel_type, "edge"), radius) for radius in _RADII]
