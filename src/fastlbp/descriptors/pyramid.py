"""A descriptor at several scales."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, Halo, ImageStack
from fastlbp._validation.aliases import Combine
from fastlbp._validation.arguments import check_choice, check_int
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.base import SCALE_METRICS, Term
from fastlbp.descriptors.wrappers import Wrapper

_COMBINE: dict[str, Callable[..., Floats]] = {
    "min": np.min,
    "median": np.median,
    "max": np.max,
    "mean": np.mean,
}


_LARGEST_PYRAMID = 1 << 21


@dataclasses.dataclass(frozen=True)
class Pyramid(Wrapper, kind="pyramid"):
    """A descriptor at several scales (Hafiane et al. 2008).

    Level l measures every sub-image ``image[a::2**l, b::2**l]``, unfiltered, and combines their features bin
    by bin. A sub-image in which a mask or a region leaves no pixel is left out.

    Parameters
    ----------
    descriptor : Descriptor or str
    levels : int
        From 1 to 6.
    combine : {"min", "median", "max", "mean"}
    """

    levels: int = 3
    combine: Combine = "min"

    def __post_init__(self) -> None:
        self._set(
            levels=check_int("levels", self.levels, 1, 6),
            combine=check_choice("combine", self.combine, _COMBINE),
        )
        super().__post_init__()
        if self.descriptor.needs.is_volume:
            raise ValueError(
                f"a pyramid goes inside TOP, as in TOP(Pyramid(d)); got one around {self.descriptor}"
            )
        if self.levels > 1 and self.footprint > _LARGEST_PYRAMID:
            raise ValueError(
                f"the sub-images of {self} would have {self.footprint:,} features in all, "
                f"above the limit of {_LARGEST_PYRAMID:,}; use fewer levels or a shorter descriptor"
            )
        if self._has_weights:
            raise ValueError(
                f"levels are compared whole, so weigh pyramids, not their parts; got {self.descriptor}"
            )

    @property
    def _repeats(self) -> int:
        return self.levels

    @property
    def footprint(self) -> int:
        return sum(1 << 2 * level for level in range(self.levels)) * self.descriptor.footprint

    def _section(self, number: int) -> str:
        return f"level{number}"

    def _options(self) -> str:
        return f"pyramid={self.levels}" + (f",combine={self.combine}" if self.combine != "min" else "")

    def _needs(self) -> Needs:
        inner, step = self.descriptor.needs, 1 << self.levels - 1
        halo, wraps, period = inner.halo
        smallest = (inner.smallest[0] * step, inner.smallest[1] * step)
        return inner._replace(smallest=smallest, halo=Halo(halo * step, wraps, period * step))

    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        steps = [1 << level for level in range(self.levels)]
        phases = [(top, left, step) for step in steps for top in range(step) for left in range(step)]
        return [stack.sampled(*phase) for phase in phases for stack in stacks]

    def _combined(self, features: Floats, counts: Floats) -> Floats:
        """Over the first axis, which has a level's sub-images."""
        if counts.all():
            return _COMBINE[self.combine](features, axis=0)
        features[(counts == 0) & counts.any(axis=0)] = np.nan
        combined: Floats = getattr(np, f"nan{self.combine}")(features, axis=0)
        return combined

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        features, counts = self._measure_views(stacks, context, normalize)
        size, first = self.descriptor.size, 0
        features, counts = features.reshape(-1, len(out), size), counts.reshape(-1, len(out))
        for level in range(self.levels):
            own = slice(first, first := first + 4**level)
            out[:, level * size : (level + 1) * size] = self._combined(features[own], counts[own])
        counted: Floats = counts[0]
        return counted

    def terms(self, metric: str) -> list[Term]:
        metric = "cross-scale" if metric == "auto" else metric
        return (
            [Term(metric, self.levels, self.descriptor.size)]
            if metric in SCALE_METRICS
            else super().terms(metric)
        )
