"""LBP histogram Fourier features (Ahonen, Matas, He and Pietikäinen 2009)."""

import dataclasses

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.run.stacks import Floats
from fastlbp.descriptors.local import Histogram, OnRing
from fastlbp.descriptors.mappings import invariant_names


def _upright(matrix: Floats) -> Floats:
    """Roll each matrix by the quarter turn that a fixed score prefers.

    Magnitudes ignore a roll, but their rounding does not. After this, a turned image has the very same matrix.
    """
    roi_count, rows, points = matrix.shape
    weights = np.sqrt(np.arange(2, 2 + rows * points)).reshape(rows, points)
    turns = np.stack([np.roll(matrix, quarter * points // 4, axis=2) for quarter in range(4)])
    upright: Floats = turns[
        (turns * weights).reshape(4, roi_count, -1).sum(axis=2).argmax(axis=0), np.arange(roi_count)
    ]
    return upright


@dataclasses.dataclass(frozen=True)
class LBPHF(OnRing, kind="lbphf"):
    """The Fourier magnitudes 0 to points // 2 of each row of the u2 matrix, then u2's three invariant bins.

    Parameters
    ----------
    points, radius, sampling, border
        As for `LBP`.
    """

    @property
    def size(self) -> int:
        return (self.points - 1) * (self.points // 2 + 1) + 3

    @property
    def footprint(self) -> int:
        return 8 * self.size

    def bin_names(self) -> list[str]:
        rows, frequencies = range(1, self.points), range(self.points // 2 + 1)
        return [f"ones{ones}_frequency{k}" for ones in rows for k in frequencies] + invariant_names(
            self.points
        )

    def _magnitudes(self, sums: Floats) -> Floats:
        matrix = sums[:, :-3].reshape(len(sums), self.points - 1, self.points)
        spectra = np.abs(np.fft.rfft(matrix if self.points % 4 else _upright(matrix)))
        return np.hstack([spectra.reshape(len(sums), self.size - 3), sums[:, -3:]])

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        counts = stages.count(
            self.labels(pixel_type, "u2"), stages.label_count("u2", self.points), self.needs.margins
        )
        return [Histogram(counts, arrange=self._magnitudes)]
