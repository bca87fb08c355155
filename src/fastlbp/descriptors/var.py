"""VAR and LBP/VAR: contrast in bins of equal count, alone or jointly with the label (Ojala et al. 2002)."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Plane, Statistic
from fastlbp._core.plan.schedule import Schedule
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.aliases import Mapping
from fastlbp._validation.arguments import check_bool, check_int, check_real
from fastlbp.descriptors.local import Histogram, OnRing, by_pixel_type
from fastlbp.descriptors.mappings import checked_mapping, label_names

# VAR is first put on a fixed scale of 1,024 grades to each doubling: its float32 bits, less the last 13.
# Fitting counts the grades, and cut points lie between them, so a table gives each grade's bin.
_DROPPED_BITS = 13
_GRADES = 1 << 31 - _DROPPED_BITS
_LAST_FINITE_GRADE = (0x7F800000 >> _DROPPED_BITS) - 1


def _reciprocal(variance: Floats) -> Floats:
    reciprocal: Floats = 1 / np.where(variance > 0, variance, np.inf)
    return reciprocal


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Quantized(OnRing):
    bins: int = 128
    standardize: bool = True
    cuts: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)  # where bins 1, 2, ... start

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            bins=check_int("bins", self.bins, 1, 4096),
            standardize=check_bool("standardize", self.standardize),
        )
        if self.cuts is not None:
            self._set(cuts=tuple(sorted(check_real("cuts", cut, 0, 2.0**128) for cut in self.cuts)))
            if len(self.cuts) != self.bins - 1:
                raise ValueError(f"cuts must hold bins - 1 = {self.bins - 1} values, got {len(self.cuts)}")

    def grades(self, pixel_type: PixelType) -> Plane:
        image = self.pixels(pixel_type)
        contrast = stages.ring_variance(image, self.ring)
        if self.standardize:
            factor = stages.spread(Statistic(_reciprocal, (stages.variance(image),)), image)
            contrast = Plane.of("multiply", contrast, factor)
        return Plane.of("grade", contrast, dropped_bits=_DROPPED_BITS)

    def _contrast_bins(self, pixel_type: PixelType) -> Plane:
        first_grades = np.array(self.cuts, np.float32).view(np.uint32) >> _DROPPED_BITS
        return stages.look_up(
            self.grades(pixel_type), np.searchsorted(first_grades, np.arange(_GRADES), side="right")
        )

    @property
    def learns(self) -> bool:
        return True

    @property
    def is_fitted(self) -> bool:
        return self.cuts is not None

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        counts = [
            _census(self, pixel_type).run(alike, context, pooled=True)[0]
            for pixel_type, alike in by_pixel_type(stacks)
        ]
        return [np.concatenate(counts)[:, 1:].sum(axis=0)]

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        below = np.cumsum(next(evidence))
        if not below[-1]:
            raise ValueError(f"cannot fit {self}: the masks leave no pixel to count")
        last_grades = np.searchsorted(below, below[-1] * np.arange(1, self.bins) / self.bins)
        first_grades = np.minimum(last_grades + 1, _LAST_FINITE_GRADE).astype(np.uint32)
        return dataclasses.replace(
            self, cuts=tuple((first_grades << _DROPPED_BITS).view(np.float32).tolist())
        )


@lru_cache(maxsize=16)
def _census(descriptor: _Quantized, pixel_type: PixelType) -> Schedule:
    return Schedule([stages.count(descriptor.grades(pixel_type), _GRADES, descriptor.needs.margins)])


@dataclasses.dataclass(frozen=True)
class VAR(_Quantized, kind="var"):
    """The histogram of local variance. Needs `fit_descriptor`, which finds the bins' cut points.

    Parameters
    ----------
    points, radius, sampling, border
        As for `LBP`.
    bins : int
        Each holds an equal share of the training images' pixels.
    standardize : bool
        As for `LBPV`.
    """

    @property
    def size(self) -> int:
        return self.bins

    def bin_names(self) -> list[str]:
        return [f"var{number}" for number in range(self.bins)]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        return [Histogram(stages.count(self._contrast_bins(pixel_type), self.bins, self.needs.margins))]


@dataclasses.dataclass(frozen=True)
class LBPVAR(_Quantized, kind="lbpvar"):
    """The joint histogram of LBP and VAR, with `bins` features for each label. Needs `fit_descriptor`.

    Takes the parameters of `VAR`, and the `mapping` of `LBP`.
    """

    mapping: Mapping = "riu2"
    bins: int = dataclasses.field(default=16, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(mapping=checked_mapping(self.mapping, self.points))
        self._check_size()

    @property
    def size(self) -> int:
        return stages.label_count(self.mapping, self.points) * self.bins

    def bin_names(self) -> list[str]:
        return [
            f"{label}_var{n}" for label in label_names(self.mapping, self.points) for n in range(self.bins)
        ]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        both = stages.joint(self.labels(pixel_type, self.mapping), self._contrast_bins(pixel_type), self.bins)
        return [Histogram(stages.count(both, self.size, self.needs.margins))]
