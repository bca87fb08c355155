"""Descriptors that are histograms of something computed at each pixel."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Plane, Reduction, Statistic
from fastlbp._core.plan.rings import Radii, Ring
from fastlbp._core.plan.schedule import Schedule
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, Halo, ImageStack, Reach
from fastlbp._core.run.totals import write_features
from fastlbp._validation.aliases import Border, Radius, Sampling, Spacing
from fastlbp._validation.arguments import (
    LARGEST_RADIUS,
    SMALLEST_RADIUS,
    check_choice,
    check_int,
    check_radius,
)
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.base import Descriptor, as_text

LARGEST_POINTS = 1024


class Histogram(NamedTuple):
    """A reduction, and how it becomes features before it is divided by the pixels counted."""

    reduction: Reduction
    divisor: Statistic | None = None  # where it is 0, so are the features
    arrange: Callable[[Floats], Floats] | None = None


class Local(Descriptor):
    """A subclass says which histograms it has and what their bins are called. The rest comes from here."""

    shares_passes: ClassVar[bool] = True  # in a sum, it is measured together with the other parts

    @abstractmethod
    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        """Its histograms, in order, for images that are loaded as this pixel type."""

    def histograms_alone(self, pixel_type: PixelType) -> list[Histogram]:
        """The same, where no other descriptor could share its work."""
        return self.histograms(pixel_type)

    @abstractmethod
    def bin_names(self) -> list[str]: ...

    def feature_names(self) -> list[str]:
        tag = str(self).replace(":", "_").replace(",", "_")
        return [f"{tag}:{name}" for name in self.bin_names()]

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        return measure_together((self,), stacks, context, [out], normalize)


@lru_cache(maxsize=64)
def _plan(parts: tuple[Local, ...], pixel_type: PixelType) -> tuple[Schedule, list[tuple[int, Histogram]]]:
    """The schedule, and each histogram with the number of its part."""
    histograms = []
    for number, part in enumerate(parts):
        own = part.histograms(pixel_type) if len(parts) > 1 else part.histograms_alone(pixel_type)
        reach = max(plane.extent.in_plane for one in own for plane in one.reduction.inputs)
        if reach > part.needs.halo.width:  # pieces of an image would be coded without their surroundings
            raise TypeError(
                f"{part} reads {reach} pixels away, so its `_needs` must be needs_of({reach}, border)"
            )
        histograms += [(number, one) for one in own]
    wanted = [node for _, one in histograms for node in (one.reduction, one.divisor) if node]
    return Schedule(wanted), histograms


def by_pixel_type(stacks: list[ImageStack]) -> list[tuple[PixelType, list[ImageStack]]]:
    """Stretches of stacks that the same kernels serve."""
    if len(stacks) == 1:
        return [(stacks[0].format.pixel_type, stacks)]
    return [
        (pixel_type, list(alike))
        for pixel_type, alike in groupby(stacks, lambda stack: stack.format.pixel_type)
    ]


def measure_together(
    parts: tuple[Local, ...],
    stacks: list[ImageStack],
    context: RunContext,
    outs: Sequence[NDArray[Any]],
    normalize: bool,
) -> Floats:
    """Measure several descriptors by one schedule. Returns the fewest pixels that any of them counted."""
    counts, first = [], 0
    for pixel_type, alike in by_pixel_type(stacks):
        schedule, histograms = _plan(parts, pixel_type)
        values = iter(schedule.run(alike, context))
        fewest: Any = None
        columns = [0] * len(parts)
        for part, (reduction, divisor, arrange) in histograms:
            totals = next(values)
            if arrange:
                totals = np.ascontiguousarray(np.hstack([totals[:, :1], arrange(totals[:, 1:])]))
            scales = next(values) if divisor else None
            are_counts = reduction.kernel == "count_labels" and not arrange
            columns[part] = write_features(
                totals, scales, normalize, are_counts, outs[part], first, columns[part]
            )
            fewest = totals[:, 0] if fewest is None else np.minimum(fewest, totals[:, 0])
        counts.append(fewest)
        first += len(fewest)
    return counts[0] if len(counts) == 1 else np.concatenate(counts)


def needs_of(reach: int | Reach, border: str) -> Needs:
    """Of an operator that reads up to `reach` pixels from the centre."""
    margins = Reach.of(reach if border == "valid" else 0)
    smallest = (2 * margins.rows + 1, 2 * margins.columns + 1)
    return Needs(margins, smallest, Halo(Reach.of(reach).in_plane, border == "wrap"), border == "constant")


@dataclasses.dataclass(frozen=True)
class OnRing(Local):
    """A descriptor of `points` samples on a circle, or an ellipse, of `radius` around each pixel."""

    points: int = 8
    radius: Radius = 1
    _: dataclasses.KW_ONLY
    sampling: Sampling = "bilinear"
    border: Border = "valid"

    def __post_init__(self) -> None:
        self._set(
            points=check_int("points", self.points, 1, LARGEST_POINTS),
            radius=self.radius if isinstance(self.radius, Radii) else check_radius(self.radius),
            sampling=check_choice("sampling", self.sampling, get_args(Sampling)),
            border=check_choice("border", self.border, stages.BORDERS),
        )
        _, rows, columns = self.ring.radii
        if self.sampling == "square" and (rows % 1 or rows != columns or self.points != 8 * rows):
            raise ValueError(
                "square sampling needs a whole radius and points = 8 * radius, "
                f"got points={self.points} and radius={self.radius}"
            )

    @property
    def ring(self) -> Ring:
        return Ring(self.points, self.radius, self.sampling)

    def _needs(self) -> Needs:
        return needs_of(self.ring.reach, self.border)

    def in_voxels(self, spacing: Spacing) -> Descriptor:
        # 2.1 / 0.7 is a little over 3, which would widen the margin.
        radii: Any = Radii(*(float(f"{self.ring.radii.rows / size:.12g}") for size in spacing))
        if not SMALLEST_RADIUS <= min(radii) <= max(radii) <= LARGEST_RADIUS:
            raise ValueError(
                f"a radius of {self.radius} at a spacing of {as_text(spacing)} is {min(radii):g} to {max(radii):g} "
                f"voxels, but must be from {SMALLEST_RADIUS} to {LARGEST_RADIUS}; the radius is in the spacing's unit"
            )
        if len(set(radii)) == 1:
            return dataclasses.replace(self, radius=radii.rows)
        if self.sampling == "square":
            raise ValueError(f"square sampling needs even spacing, got {as_text(spacing)}")
        return dataclasses.replace(self, radius=radii)

    def pixels(self, pixel_type: PixelType) -> Plane:
        return stages.pixels(pixel_type, self.border)

    def labels(
        self, pixel_type: PixelType, mapping: str, *, alone: bool = False, for_map: bool = False
    ) -> Plane:
        """The LBP label of each pixel.

        `alone` says that nothing else is wanted from the ring, which allows quicker kernels. `for_map` says that
        nothing else is wanted from the labels either, so that they may be written straight into a map.
        """
        image, codes = self.pixels(pixel_type), None
        if alone:
            codes = stages.grid_signs(pixel_type, self.border, self.ring, is_map=for_map and mapping == "raw")
            codes = codes or stages.nearby_signs(image, self.ring)
        return stages.labels(codes or stages.signs(image, self.ring), self.points, mapping)
