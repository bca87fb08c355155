"""Median binary patterns (Hafiane, Seetharaman, Palaniappan and Zavidovique 2008)."""

from __future__ import annotations

import dataclasses

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Plane
from fastlbp._core.run.stacks import Floats
from fastlbp._validation.aliases import Border, MedianMapping
from fastlbp._validation.arguments import check_choice
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.local import Histogram, Local, needs_of
from fastlbp.descriptors.mappings import class_codes

_BINS = {"raw": 512, "ri": 72, "riu2": 16}


def _without_nonuniform(sums: Floats) -> Floats:
    return sums[:, :-1]


@dataclasses.dataclass(frozen=True)
class MBP(Local, kind="mbp"):
    """The histogram of which pixels in each 3 x 3 square are at least its median.

    Parameters
    ----------
    mapping : {"riu2", "ri", "raw"}
        The paper's UNIF (16 bins; pixels that are not uniform are counted but get no bin), its ROT (72), or
        the nine bits themselves (512).
    border : str
        As for `LBP`.

    References
    ----------
    Hafiane et al., "Rotationally invariant hashing of median binary patterns for texture classification",
    ICIAR 2008.
    """

    mapping: MedianMapping = "riu2"
    border: Border = dataclasses.field(default="valid", kw_only=True)

    def __post_init__(self) -> None:
        self._set(
            mapping=check_choice("mapping", self.mapping, _BINS),
            border=check_choice("border", self.border, stages.BORDERS),
        )

    @property
    def size(self) -> int:
        return _BINS[self.mapping]

    def _needs(self) -> Needs:
        return needs_of(1, self.border)

    def bin_names(self) -> list[str]:
        if self.mapping == "riu2":
            return [f"centre{centre}_ones{ones}" for centre in (0, 1) for ones in range(1, 9)]
        ring_codes = class_codes(8) if self.mapping == "ri" else range(256)
        return [f"code{256 * centre + code}" for centre in (0, 1) for code in ring_codes]

    def labels(self, pixel_type: PixelType, *, for_map: bool = False) -> Plane:
        image = stages.pixels(pixel_type, self.border, may_borrow=True)
        codes = Plane.of("code_median", image, is_map=for_map and self.mapping == "raw", reach=(1,))
        if self.mapping == "ri":
            classes = stages.rotation_classes(8)
            return stages.look_up(codes, np.concatenate([classes, classes + 36]))
        return codes if self.mapping == "raw" else Plane.of("label_median_uniform", codes)

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        uniform = self.mapping == "riu2"
        counts = stages.count(self.labels(pixel_type), self.size + uniform, self.needs.margins)
        return [Histogram(counts, arrange=_without_nonuniform if uniform else None)]
