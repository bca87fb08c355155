"""Local ternary patterns (Tan and Triggs 2010)."""

import dataclasses

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Statistic
from fastlbp._core.run.stacks import Floats
from fastlbp.descriptors.local import Histogram, OnRing
from fastlbp.descriptors.mappings import label_names


def _threshold(variance: Floats) -> Floats:
    """5 grey levels of an image whose standard deviation is 20."""
    return np.sqrt(variance) / 4


@dataclasses.dataclass(frozen=True)
class LTP(OnRing, kind="ltp"):
    """Two riu2 histograms: of the samples well above the centre, then of those well below it.

    The threshold is a quarter of the image's standard deviation.

    Parameters
    ----------
    points, radius, sampling, border
        As for `LBP`.
    """

    @property
    def size(self) -> int:
        return 2 * (self.points + 2)

    def bin_names(self) -> list[str]:
        return [
            f"{side}_{label}" for side in ("above", "below") for label in label_names("riu2", self.points)
        ]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        image = self.pixels(pixel_type)
        threshold = Statistic(_threshold, (stages.variance(image),))
        codes = [stages.distant(image, self.ring, threshold, side) for side in (1, -1)]
        labels = [stages.labels(code, self.points, "riu2") for code in codes]
        return [Histogram(stages.count(label, self.points + 2, self.needs.margins)) for label in labels]
