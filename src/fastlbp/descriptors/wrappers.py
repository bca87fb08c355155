"""Descriptors that apply another to parts of an image: its grid cells, its channels, its sub-images."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlbp._arguments import one_of, pair, whole
from fastlbp._core.engine import Work
from fastlbp._core.graph import Floats
from fastlbp._core.scene import Scene, Surround
from fastlbp._inputs import Needs
from fastlbp.descriptors.base import PLAIN_METRICS, SCALE_METRICS, Descriptor, Term
from fastlbp.descriptors.sums import Sum
from fastlbp.descriptors.text import parse_descriptor

_COMBINE: dict[str, Callable[..., Floats]] = {
    "min": np.min,
    "median": np.median,
    "max": np.max,
    "mean": np.mean,
}
_LARGEST_PYRAMID = 1 << 21


@dataclasses.dataclass(frozen=True)
class _Wrapper(Descriptor):
    """Its features are the inner descriptor's, once for each of its `_sections`."""

    descriptor: Descriptor

    def __post_init__(self) -> None:
        self._set(descriptor=parse_descriptor(self.descriptor))
        self._check_size()

    @property
    @abstractmethod
    def _repeats(self) -> int: ...

    @abstractmethod
    def _section(self, number: int) -> str:
        """What comes before the inner features' names."""

    @abstractmethod
    def _views(self, scenes: list[Scene]) -> list[Scene]:
        """The scenes that the inner descriptor measures."""

    @abstractmethod
    def _options(self) -> str:
        """Its part of the text form."""

    def _measure_views(self, scenes: list[Scene], work: Work, normalize: bool) -> tuple[Floats, Floats]:
        views = self._views(scenes)
        features = np.empty((sum(view.owners for view in views), self.descriptor.size))
        return features, self.descriptor.measure(views, work, features, normalize)

    @property
    def size(self) -> int:
        return self._repeats * self.descriptor.size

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

    def survey(self, scenes: list[Scene], work: Work) -> list[Floats]:
        return self.descriptor.survey(self._views(scenes), work)

    def fitted(self, evidence: Iterator[Floats]) -> Self:
        return dataclasses.replace(self, descriptor=self.descriptor.fitted(evidence))

    @property
    def _has_weights(self) -> bool:
        return any(term.weight != 1 for term in self.descriptor.terms("chi2"))

    def terms(self, metric: str) -> list[Term]:
        (plain,) = super().terms(metric)
        return self.descriptor.terms(plain.metric) * self._repeats if self._has_weights else [plain]

    def __str__(self) -> str:
        inner = f"({self.descriptor})" if isinstance(self.descriptor, Sum) else str(self.descriptor)
        return inner + ("," if ":" in inner.rpartition(")")[2] else ":") + self._options()


@dataclasses.dataclass(frozen=True)
class Grid(_Wrapper, kind="grid"):
    """A descriptor for each cell of a grid, row by row: where a texture lies matters, as it does in a face.

    Parameters
    ----------
    descriptor : Descriptor or str
    shape : int or (int, int)
        Rows and columns of cells. Cell i of n starts at pixel ``i * height // n``. Each cell has its own
        statistics, and shares of its own pixels.
    """

    shape: tuple[int, int] = (8, 8)

    def __post_init__(self) -> None:
        self._set(shape=pair("shape", self.shape))
        super().__post_init__()

    @property
    def _repeats(self) -> int:
        return self.shape[0] * self.shape[1]

    def _section(self, number: int) -> str:
        return "cell{}_{}".format(*divmod(number, self.shape[1]))

    def _options(self) -> str:
        return "grid={}x{}".format(*self.shape)

    def _needs(self) -> Needs:
        inner = self.descriptor.needs
        return inner._replace(
            smallest=(inner.smallest[0] + self.shape[0] - 1, inner.smallest[1] + self.shape[1] - 1)
        )

    def _views(self, scenes: list[Scene]) -> list[Scene]:
        views = []
        for scene in scenes:
            if scene.regions is not None:
                raise ValueError(
                    f"a region has no rows and columns to lay a Grid over, so {self} cannot describe one"
                )
            rows, columns = (axis.divided(cells) for axis, cells in zip(scene.axes, self.shape, strict=True))
            views.append(scene.within(rows, columns))
        return views

    def measure(self, scenes: list[Scene], work: Work, out: NDArray[Any], normalize: bool) -> Floats:
        features, counts = self._measure_views(scenes, work, normalize)
        counted, first = np.empty(len(out)), 0
        for scene in scenes:
            own = slice(first, first := first + scene.owners)
            cells = slice(own.start * self._repeats, own.stop * self._repeats)
            shape = (
                -1,
                self.shape[0],
                scene.layout[2],
                self.shape[1],
            )  # owners' and cells' rows, then columns
            by_owner = features[cells].reshape(*shape, self.descriptor.size).swapaxes(1, 2)
            out[own] = by_owner.reshape(scene.owners, self.size)
            counted[own] = counts[cells].reshape(shape).sum(axis=(1, 3)).ravel()
        return counted


@dataclasses.dataclass(frozen=True)
class Channels(_Wrapper, kind="channels"):
    """A descriptor for each channel of a colour or multispectral image.

    Parameters
    ----------
    descriptor : Descriptor or str
    channels : int
    channel_axis : int
        Where one image's array has them. Files are read with all their colours whatever this says.
    """

    channels: int = 3
    channel_axis: int = dataclasses.field(default=-1, kw_only=True)

    def __post_init__(self) -> None:
        axis = whole("channel_axis", self.channel_axis, -3, 2) % 3
        self._set(channels=whole("channels", self.channels, 1, 4096), channel_axis=-1 if axis == 2 else axis)
        super().__post_init__()
        if self.descriptor.needs.channels:
            raise ValueError(f"descriptor must describe one channel, got {self.descriptor}")

    @property
    def _repeats(self) -> int:
        return self.channels

    def _section(self, number: int) -> str:
        return f"channel{number}"

    def _options(self) -> str:
        return f"channels={self.channels}" + (
            f",channel_axis={self.channel_axis}" if self.channel_axis >= 0 else ""
        )

    def _needs(self) -> Needs:
        return self.descriptor.needs._replace(channels=self.channels, channel_axis=self.channel_axis % 3)

    def _views(self, scenes: list[Scene]) -> list[Scene]:
        return [scene.channel(index) for index in range(self.channels) for scene in scenes]

    def measure(self, scenes: list[Scene], work: Work, out: NDArray[Any], normalize: bool) -> Floats:
        features, counts = self._measure_views(scenes, work, normalize)
        out[:] = np.hstack(np.split(features, self.channels))
        fewest: Floats = counts.reshape(self.channels, -1).min(axis=0)
        return fewest

    def terms(self, metric: str) -> list[Term]:
        return (
            super().terms(metric)
            if metric in PLAIN_METRICS
            else self.descriptor.terms(metric) * self.channels
        )


@dataclasses.dataclass(frozen=True)
class Pyramid(_Wrapper, kind="pyramid"):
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
    combine: str = "min"

    def __post_init__(self) -> None:
        self._set(
            levels=whole("levels", self.levels, 1, 6), combine=one_of("combine", self.combine, _COMBINE)
        )
        super().__post_init__()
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
        halo, wraps, period = inner.surround
        smallest = (inner.smallest[0] * step, inner.smallest[1] * step)
        return inner._replace(smallest=smallest, surround=Surround(halo * step, wraps, period * step))

    def _views(self, scenes: list[Scene]) -> list[Scene]:
        steps = [1 << level for level in range(self.levels)]
        phases = [(top, left, step) for step in steps for top in range(step) for left in range(step)]
        return [scene.sampled(*phase) for phase in phases for scene in scenes]

    def _combined(self, features: Floats, counts: Floats) -> Floats:
        """Over the first axis, which has a level's sub-images."""
        if counts.all():
            return _COMBINE[self.combine](features, axis=0)
        features[(counts == 0) & counts.any(axis=0)] = np.nan
        combined: Floats = getattr(np, f"nan{self.combine}")(features, axis=0)
        return combined

    def measure(self, scenes: list[Scene], work: Work, out: NDArray[Any], normalize: bool) -> Floats:
        features, counts = self._measure_views(scenes, work, normalize)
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
