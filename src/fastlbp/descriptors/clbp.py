"""Completed LBP (Guo, Zhang and Zhang 2010)."""

import dataclasses
from functools import partial

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Statistic
from fastlbp._core.run.stacks import Floats
from fastlbp.descriptors.local import Histogram, OnRing
from fastlbp.descriptors.mappings import label_names


def _mean_magnitude(sums: Floats, points: int) -> Floats:
    return sums[:, 1] / np.maximum(sums[:, 0] * points, 1)


@dataclasses.dataclass(frozen=True)
class CLBP(OnRing, kind="clbp"):
    """The joint histogram of sign, magnitude and centre: 2 (points + 2)² bins, with the centre fastest.

    The sign is the riu2 label of `LBP`. The magnitude is that of the samples whose distance from the centre
    is at least the mean distance. The centre's bit says whether it is at least the mean pixel.

    Parameters
    ----------
    points, radius, sampling, border
        As for `LBP`.
    """

    @property
    def size(self) -> int:
        return 2 * (self.points + 2) ** 2

    def bin_names(self) -> list[str]:
        labels = label_names("riu2", self.points)
        return [f"sign_{s}_magnitude_{m}_centre{c}" for s in labels for m in labels for c in (0, 1)]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        image, margin = self.pixels(pixel_type), self.needs.margins
        distances = stages.total(stages.ring_magnitude(image, self.ring), margin)
        threshold = Statistic(partial(_mean_magnitude, points=self.points), (distances,))
        magnitude = stages.labels(stages.distant(image, self.ring, threshold, side=0), self.points, "riu2")
        ring = stages.joint(self.labels(pixel_type, "riu2"), magnitude, self.points + 2)
        return [
            Histogram(stages.count(stages.joint(ring, stages.at_least_mean(image, 0), 2), self.size, margin))
        ]
