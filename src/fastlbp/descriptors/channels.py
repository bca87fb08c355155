"""A descriptor for each channel."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.arguments import check_channel_axis, check_int
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.base import PLAIN_METRICS, Term
from fastlbp.descriptors.wrappers import Wrapper


@dataclasses.dataclass(frozen=True)
class Channels(Wrapper, kind="channels"):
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
        self._set(
            channels=check_int("channels", self.channels, 1, 4096),
            channel_axis=check_channel_axis(self.channel_axis),
        )
        super().__post_init__()
        if self.descriptor.needs.is_volume:
            raise ValueError(f"a volume has one channel, so give each to {self.descriptor} by itself")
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

    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        return [stack.channel(index) for index in range(self.channels) for stack in stacks]

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        features, counts = self._measure_views(stacks, context, normalize)
        out[:] = np.hstack(np.split(features, self.channels))
        fewest: Floats = counts.reshape(self.channels, -1).min(axis=0)
        return fewest

    def terms(self, metric: str) -> list[Term]:
        return (
            super().terms(metric)
            if metric in PLAIN_METRICS
            else self.descriptor.terms(metric) * self.channels
        )
