"""Descriptors side by side."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.process import remembered
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, Halo, ImageStack, Reach
from fastlbp._io.images.colour import channels_to_grey
from fastlbp._validation.aliases import Spacing
from fastlbp._validation.arguments import check_real
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.base import Descriptor, Term
from fastlbp.descriptors.local import Local, measure_together


def _both(a: Needs, b: Needs) -> Needs:
    """What an image needs, to be described in two ways."""
    if a.is_volume != b.is_volume:
        raise ValueError(
            "the parts of a sum must all describe volumes, or none; write TOP(a + b), or (a+b):top=1x1x1"
        )
    if a.channels is None:
        a, b = b, a
    if b.channels is not None and (a.channels, a.channel_axis) != (b.channels, b.channel_axis):
        raise ValueError("the parts of a sum that have channels must all have the same channels and axis")
    if b.channels is None and a.channels not in (None, 3):
        raise ValueError(
            f"the parts of a sum cannot be both grey and of {a.channels} channels, since only three have a grey"
        )
    return a._replace(
        is_rgb=a.is_rgb or b.is_rgb,
        margins=Reach.farthest([a.margins, b.margins]),
        smallest=tuple(map(max, a.smallest, b.smallest)),
        halo=Halo(*map(max, a.halo, b.halo)),  # type: ignore[arg-type]
        pads_with_zero=a.pads_with_zero or b.pads_with_zero,
    )


@dataclasses.dataclass(frozen=True)
class Sum(Descriptor, kind="sum"):
    """What ``+`` and ``*`` make. The features of the parts follow each other unscaled; the distance is the sum
    of each part's own, times its weight. If some parts describe colour, the others see `to_grey` of the image."""

    parts: tuple[Descriptor, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        flat: list[tuple[Descriptor, float]] = []
        for part, weight in zip(self.parts, self.weights, strict=True):
            if not isinstance(part, Descriptor):
                raise TypeError(f"parts must be descriptors, got {part!r}")
            inner = zip(part.parts, part.weights, strict=True) if isinstance(part, Sum) else [(part, 1.0)]
            flat += [(leaf, check_real("a descriptor's weight", weight * own, 0, 1e9)) for leaf, own in inner]
        if not flat:
            raise ValueError("parts must hold at least one descriptor")
        self._set(parts=tuple(part for part, _ in flat), weights=tuple(weight for _, weight in flat))
        self._set(needs=self._needs())
        self._check_size()

    @remembered
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def leaves(self) -> tuple[Descriptor, ...]:
        return tuple(leaf for part in self.parts for leaf in part.leaves)

    @property
    def nesting(self) -> int:
        return max(part.nesting for part in self.parts)

    @property
    def footprint(self) -> int:
        return sum(part.footprint for part in self.parts)

    def feature_names(self) -> list[str]:
        names = [part.feature_names() for part in self.parts]
        alike = len({own[0] for own in names}) < len(names)
        return [f"part{i}:{name}" if alike else name for i, own in enumerate(names) for name in own]

    def _needs(self) -> Needs:
        return reduce(_both, (part.needs for part in self.parts))

    def _seen_by_parts(self, stacks: list[ImageStack]) -> list[list[ImageStack]]:
        """The images for each part. Beside colour parts, the grey ones share one conversion to grey."""
        if self.needs.channels is None or all(part.needs.channels for part in self.parts):
            return [stacks] * len(self.parts)
        grey = [
            stack.with_channels_merged(channels_to_grey, stack.pixels.dtype, stack.format) for stack in stacks
        ]
        return [stacks if part.needs.channels else grey for part in self.parts]

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        counts, together, outs, column = [], [], [], 0
        for part, seen in zip(self.parts, self._seen_by_parts(stacks), strict=True):
            own = out[:, column : (column := column + part.size)]
            if isinstance(part, Local) and part.shares_passes:
                together.append(part)
                outs.append(own)
                grey = seen
            else:
                counts.append(part.measure(seen, context, own, normalize))
        if together:
            counts.append(measure_together(tuple(together), grey, context, outs, normalize))
        return reduce(np.minimum, counts)

    @property
    def learns(self) -> bool:
        return any(part.learns for part in self.parts)

    @remembered
    def is_fitted(self) -> bool:
        return all(part.is_fitted for part in self.parts)

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        parts = zip(self.parts, self._seen_by_parts(stacks), strict=True)
        return [evidence for part, seen in parts for evidence in part.training_statistics(seen, context)]

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        return dataclasses.replace(self, parts=tuple(part.fitted(evidence) for part in self.parts))

    def in_voxels(self, spacing: Spacing) -> Descriptor:
        return dataclasses.replace(self, parts=tuple(part.in_voxels(spacing) for part in self.parts))

    def terms(self, metric: str) -> list[Term]:
        weighted = zip(self.parts, self.weights, strict=True)
        return [
            term._replace(weight=weight * term.weight)
            for part, weight in weighted
            for term in part.terms(metric)
        ]

    def __str__(self) -> str:
        weighted = zip(self.parts, self.weights, strict=True)
        return "+".join(str(part) if weight == 1 else f"{weight}*{part}" for part, weight in weighted)
