"""LBP and LBPV: histograms of labels, counted or weighted by contrast (Guo, Zhang and Zhang 2010)."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.platform.process import remembered
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.aliases import Mapping
from fastlbp._validation.arguments import check_bool, check_int
from fastlbp.descriptors.base import ROLLED_METRICS, Term
from fastlbp.descriptors.local import Histogram, OnRing
from fastlbp.descriptors.mappings import checked_mapping, invariant_names, label_names, run_names


@dataclasses.dataclass(frozen=True)
class _Labelled(OnRing):
    """A histogram with a bin for each label. That of u2 is a matrix, whose rows can be reduced and rolled."""

    mapping: Mapping = "riu2"
    _: dataclasses.KW_ONLY
    keep_rows: int | None = None
    rows: tuple[int, ...] | None = dataclasses.field(default=None, repr=False)  # those kept, once fitted

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(mapping=checked_mapping(self.mapping, self.points))
        if self.keep_rows is not None:
            if self.mapping != "u2":
                raise ValueError(f"keep_rows needs mapping 'u2', got {self.mapping!r}")
            self._set(keep_rows=check_int("keep_rows", self.keep_rows, 0, self.points - 1))
        if self.rows is not None:
            self._set(rows=tuple(sorted({check_int("rows", row, 0, self.points - 2) for row in self.rows})))
            if len(self.rows) != self.keep_rows:
                raise ValueError(f"rows must hold keep_rows={self.keep_rows} different rows, got {self.rows}")

    @abstractmethod
    def _unreduced(self, pixel_type: PixelType) -> Histogram: ...

    @remembered
    def _bins(self) -> int:
        return stages.label_count(self.mapping, self.points)

    @remembered
    def size(self) -> int:
        merged = 0 if self.keep_rows is None else self.points - 1 - self.keep_rows
        return self._bins - merged * (self.points - 1)

    @property
    def footprint(self) -> int:
        return self._bins

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        return [self._unreduced(pixel_type)._replace(arrange=None if self.rows is None else self._reduce)]

    def _matrix(self, sums: Floats) -> Floats:
        return sums[:, :-3].reshape(len(sums), self.points - 1, self.points)

    def _split_rows(self) -> tuple[list[int], list[int]]:
        kept = list(self.rows or ())
        return kept, [row for row in range(self.points - 1) if row not in kept]

    def _reduce(self, sums: Floats) -> Floats:
        matrix, (kept, merged) = self._matrix(sums), self._split_rows()
        columns = matrix[:, kept].reshape(len(sums), len(kept) * self.points)
        return np.hstack([columns, matrix.sum(axis=2)[:, merged], sums[:, -3:]])

    def bin_names(self) -> list[str]:
        if self.keep_rows is None:
            return label_names(self.mapping, self.points)
        self.require_fitted()
        kept, merged = self._split_rows()
        runs = [name for row in kept for name in run_names(row + 1, self.points)]
        return [*runs, *(f"ones{row + 1}" for row in merged), *invariant_names(self.points)]

    @property
    def learns(self) -> bool:
        return self.keep_rows is not None

    @remembered
    def is_fitted(self) -> bool:
        return self.keep_rows is None or self.rows is not None

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        if self.keep_rows is None:
            return []
        shares = np.empty((sum(stack.roi_count for stack in stacks), self._bins))
        dataclasses.replace(self, keep_rows=None, rows=None).measure(stacks, context, shares, normalize=True)
        return [self._matrix(shares).sum(axis=(0, 2))]

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        if self.keep_rows is None:
            return self
        lightest = np.argsort(next(evidence), kind="stable")[: self.keep_rows]
        return dataclasses.replace(self, rows=tuple(lightest.tolist()))

    def terms(self, metric: str) -> list[Term]:
        metric = "exhaustive" if metric == "auto" else metric
        if self.mapping != "u2" or metric not in ROLLED_METRICS:
            return super().terms(metric)
        rows = self.points - 1 if self.keep_rows is None else self.keep_rows
        return [Term(metric, rows, self.points), Term("chi2", 1, self.size - rows * self.points)]


@dataclasses.dataclass(frozen=True)
class LBP(_Labelled, kind="lbp"):
    """The histogram of local binary patterns.

    Parameters
    ----------
    points : int
        Samples on the ring: up to 1024, or 24 for ``"raw"`` and ``"ri"``.
    radius : float or (float, float)
        From 0.01 to 256 pixels. Two numbers, (rows, columns), make the ring an ellipse.
    mapping : {"riu2", "u2", "ri", "raw"}
    keep_rows : int, optional
        For ``"u2"``: keep this many rows of the matrix, and sum each of the others into one bin. Needs
        `fit_descriptor`, which picks the lightest.
    sampling : {"bilinear", "nearest", "square"}
    border : {"valid", "constant", "edge", "reflect", "symmetric", "wrap"}

    Examples
    --------
    >>> LBP(24, 3, "u2").size
    555
    """

    def _unreduced(self, pixel_type: PixelType) -> Histogram:
        return Histogram(stages.count(self.labels(pixel_type, self.mapping), self._bins, self.needs.margins))

    def histograms_alone(self, pixel_type: PixelType) -> list[Histogram]:
        counts = stages.count(
            self.labels(pixel_type, self.mapping, alone=True), self._bins, self.needs.margins
        )
        return [self.histograms(pixel_type)[0]._replace(reduction=counts)]


@dataclasses.dataclass(frozen=True)
class LBPV(_Labelled, kind="lbpv"):
    """LBP variance: each pixel adds its VAR, not 1, to its label's bin.

    Takes the parameters of `LBP`, and:

    Parameters
    ----------
    standardize : bool
        Divide VAR by the variance of the image (or window, cell or region), so that contrast does not matter.

    References
    ----------
    Guo, Zhang and Zhang, "Rotation invariant texture classification using LBP variance (LBPV) with global
    matching", Pattern Recognition 43, 2010.
    """

    standardize: bool = dataclasses.field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(standardize=check_bool("standardize", self.standardize))

    def _unreduced(self, pixel_type: PixelType) -> Histogram:
        image = self.pixels(pixel_type)
        contrast = stages.ring_variance(image, self.ring)
        sums = stages.weighted_count(
            self.labels(pixel_type, self.mapping), contrast, self._bins, self.needs.margins
        )
        return Histogram(sums, stages.variance(image) if self.standardize else None)
