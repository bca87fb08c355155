"""The base of descriptors that apply another to parts of an image."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.aliases import Spacing
from fastlbp.descriptors.base import Descriptor, Term
from fastlbp.descriptors.sums import Sum
from fastlbp.descriptors.text import parse_descriptor

_MOST_NESTED = 16


@dataclasses.dataclass(frozen=True)
class Wrapper(Descriptor):
    """Its features are the inner descriptor's, once for each of its `_sections`."""

    descriptor: Descriptor

    def __post_init__(self) -> None:
        self._set(descriptor=parse_descriptor(self.descriptor))
        if self.nesting > _MOST_NESTED:
            raise ValueError(f"grids, pyramids and channels may be nested {_MOST_NESTED} deep at most")
        self._check_size()

    @property
    def nesting(self) -> int:
        return 1 + self.descriptor.nesting

    @property
    @abstractmethod
    def _repeats(self) -> int: ...

    @abstractmethod
    def _section(self, number: int) -> str:
        """What comes before the inner features' names."""

    @abstractmethod
    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        """The stacks that the inner descriptor measures."""

    @abstractmethod
    def _options(self) -> str:
        """Its part of the text form."""

    def _measure_views(
        self, stacks: list[ImageStack], context: RunContext, normalize: bool
    ) -> tuple[Floats, Floats]:
        views = self._views(stacks)
        features = np.empty((sum(view.roi_count for view in views), self.descriptor.size))
        return features, self.descriptor.measure(views, context, features, normalize)

    @property
    def size(self) -> int:
        return self._repeats * self.descriptor.size

    @property
    def leaves(self) -> tuple[Descriptor, ...]:
        return self.descriptor.leaves

    @property
    def footprint(self) -> int:
        return self._repeats * self.descriptor.footprint

    def feature_names(self) -> list[str]:
        inner = self.descriptor.feature_names()
        return [f"{self._section(number)}:{name}" for number in range(self._repeats) for name in inner]

    @property
    def learns(self) -> bool:
        return self.descriptor.learns

    @property
    def is_fitted(self) -> bool:
        return self.descriptor.is_fitted

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        return self.descriptor.training_statistics(self._views(stacks), context)

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        return dataclasses.replace(self, descriptor=self.descriptor.fitted(evidence))

    def in_voxels(self, spacing: Spacing) -> Descriptor:
        return dataclasses.replace(self, descriptor=self.descriptor.in_voxels(spacing))

    @property
    def _has_weights(self) -> bool:
        return any(term.weight != 1 for term in self.descriptor.terms("chi2"))

    def terms(self, metric: str) -> list[Term]:
        (plain,) = super().terms(metric)
        return self.descriptor.terms(plain.metric) * self._repeats if self._has_weights else [plain]

    def __str__(self) -> str:
        inner = f"({self.descriptor})" if isinstance(self.descriptor, Sum) else str(self.descriptor)
        return inner + ("," if ":" in inner.rpartition(")")[2] else ":") + self._options()
