"""Descriptors side by side."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.plan.graph import Floats
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Halo, ImageStack
from fastlbp._validation.arguments import check_real
from fastlbp._validation.images import Needs
from fastlbp.descriptors.base import Descriptor, Term
from fastlbp.descriptors.local import Local, measure_together


def _both(a: Needs, b: Needs) -> Needs:
    if (a.channels, a.channel_axis) != (b.channels, b.channel_axis):
        raise ValueError(
            "the parts of a sum must all be grey, or all be Channels with the same channels and axis"
        )
    return a._replace(
        margin=max(a.margin, b.margin),
        smallest=(max(a.smallest[0], b.smallest[0]), max(a.smallest[1], b.smallest[1])),
        halo=Halo(*map(max, a.halo, b.halo)),  # type: ignore[arg-type]
        pads_with_zero=a.pads_with_zero or b.pads_with_zero,
    )


@dataclasses.dataclass(frozen=True)
class Sum(Descriptor, kind="sum"):
    """What ``+`` and ``*`` make. The features of the parts follow each other unscaled; the distance is the sum
    of each part's own, times its weight."""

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

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def footprint(self) -> int:
        return sum(part.footprint for part in self.parts)

    def feature_names(self) -> list[str]:
        names = [part.feature_names() for part in self.parts]
        alike = len({own[0] for own in names}) < len(names)
        return [f"part{i}:{name}" if alike else name for i, own in enumerate(names) for name in own]

    def _needs(self) -> Needs:
        return reduce(_both, (part.needs for part in self.parts))

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        counts, together, outs, column = [], [], [], 0
        for part in self.parts:
            own = out[:, column : (column := column + part.size)]
            if isinstance(part, Local):
                together.append(part)
                outs.append(own)
            else:
                counts.append(part.measure(stacks, context, own, normalize))
        if together:
            counts.append(measure_together(tuple(together), stacks, context, outs, normalize))
        return reduce(np.minimum, counts)

    @property
    def learns(self) -> bool:
        return any(part.learns for part in self.parts)

    @cached_property
    def is_fitted(self) -> bool:
        return all(part.is_fitted for part in self.parts)

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        return [evidence for part in self.parts for evidence in part.training_statistics(stacks, context)]

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        return dataclasses.replace(self, parts=tuple(part.fitted(evidence) for part in self.parts))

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
