"""The joint histogram of red, green and blue."""

from __future__ import annotations

import builtins
import dataclasses
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import LARGEST_FLOAT, PixelType
from fastlbp._core.run.formats import Format
from fastlbp._core.run.lazy import missing_pixels
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._validation.arguments import check_channel_axis, check_int, check_real
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.local import Histogram, Local, needs_of

_MOST_BINS = 32  # for each channel, so that a pixel's joint bin fits in an int16
_BLOCK_PIXELS = 1 << 15  # converted at once, so that the temporary arrays stay in cache


@dataclasses.dataclass(frozen=True)
class ColourHistogram(Local, kind="colour"):
    """The joint histogram of red, green and blue: ``bins ** 3`` features, with blue running fastest.

    Add it to a grey descriptor to tell apart textures that differ only in colour, as the ``"multiscale-colour"``
    preset does.

    Parameters
    ----------
    bins : int
        Each channel is cut into this many equal parts, from 1 to 32.
    range : (float, float), optional
        The darkest and the brightest value, such as ``(0, 1)`` or ``(0, 65535)``. It is needed for any pixels but
        8-bit ones. A value beyond it counts in the first or the last part.
    channel_axis : int
        As for `Channels`.

    Examples
    --------
    >>> ColourHistogram(4, range=(0, 1)).size
    64
    """

    bins: int = 8
    _: dataclasses.KW_ONLY
    range: tuple[float, float] | None = None
    channel_axis: int = -1

    shares_passes = False  # it counts an image of its own making

    def __post_init__(self) -> None:
        self._set(
            bins=check_int("bins", self.bins, 1, _MOST_BINS),
            channel_axis=check_channel_axis(self.channel_axis),
        )
        if self.range is not None:
            if np.shape(self.range) != (2,):
                raise ValueError(f"range must be two numbers, (darkest, brightest), got {self.range!r}")
            low, high = (check_real("range", end, -LARGEST_FLOAT, LARGEST_FLOAT) for end in self.range)
            if low >= high:
                raise ValueError(f"range must run from a lower value to a higher one, got {self.range!r}")
            self._set(range=(low, high))

    @property
    def size(self) -> int:
        return self.bins**3

    def _needs(self) -> Needs:
        return needs_of(0, "valid")._replace(channels=3, channel_axis=self.channel_axis % 3, is_rgb=True)

    def bin_names(self) -> list[str]:
        parts = builtins.range(self.bins)
        return [f"red{red}_green{green}_blue{blue}" for red in parts for green in parts for blue in parts]

    def histograms(self, pixel_type: PixelType) -> list[Histogram]:
        return [
            Histogram(stages.count(stages.widened(stages.pixels(pixel_type, "valid")), self.size, margin=0))
        ]

    def _parts(self, values: NDArray[Any]) -> NDArray[np.integer[Any]]:
        """Which of the equal parts of the range each value lies in."""
        if self.range is None:
            return (values.astype(np.uint16) + np.uint16(128 * (values.dtype.kind == "i"))) * np.uint16(
                self.bins
            ) >> 8
        low, high = map(float, self.range)
        # fmax and fmin, unlike clip, turn NaN into a number. It is not counted.
        inside = np.fmin(np.fmax(values, low, dtype=np.float64), high)
        parts: NDArray[np.uint16] = np.minimum(
            (inside - low) * self.bins / (high - low), self.bins - 1
        ).astype(np.uint16)
        return parts

    def _joint_bins(self, context: RunContext, pixels: NDArray[Any]) -> NDArray[np.int16]:
        """The bin of each pixel of shape (..., 3). It is masked where any channel is missing or not finite."""
        values, missing = np.asarray(pixels), missing_pixels(pixels)
        joint = np.empty(values.shape[:-1], np.int16)
        with np.nditer(
            [*np.moveaxis(values, -1, 0), joint],
            flags=["external_loop", "buffered"],
            op_flags=[["readonly"], ["readonly"], ["readonly"], ["writeonly"]],
            buffersize=_BLOCK_PIXELS,
        ) as blocks:
            for red, green, blue, out in blocks:
                out[...] = (self._parts(red) * self.bins + self._parts(green)) * self.bins + self._parts(blue)
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            context.has_nonfinite = True
            missing = ~finite if missing is None else missing | ~finite
        return joint if missing is None else np.ma.MaskedArray(joint, missing.any(axis=-1))

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        for stack in stacks:
            if self.range is None and stack.pixels.dtype.itemsize != 1:
                raise ValueError(
                    f"a colour histogram of {stack.pixels.dtype} pixels needs their range, such as "
                    "ColourHistogram(range=(0, 1)), or colour:8,range=0x65535 in text"
                )
        merge, bins_format = partial(self._joint_bins, context), Format(PixelType.INT16)
        binned = [stack.with_channels_merged(merge, np.dtype(np.int16), bins_format) for stack in stacks]
        return super().measure(binned, context, out, normalize)
