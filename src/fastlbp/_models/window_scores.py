"""A model's scores for the windows of an image, smoothed, from the top down in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.stacks import Axis, ImageStack
from fastlbp._extract.runner import WindowBlock
from fastlbp._extract.windows import Windows
from fastlbp._models.model import Matrix
from fastlbp.descriptors import Descriptor

_SMOOTHING = 0.5  # the Gaussian's standard deviation, as a share of the overlap of neighbouring windows


class ScoredRows(NamedTuple):
    """Some whole rows of windows."""

    scores: Matrix  # (rows, columns, classes); 0 for a window that counts too few pixels
    weights: Matrix  # what the scores must be divided by, once they are smoothed
    is_labelled: NDArray[np.bool_]  # it counts enough pixels, and is not rejected

    def rows(self, start: int, stop: int | None = None) -> ScoredRows:
        return ScoredRows(self.scores[start:stop], self.weights[start:stop], self.is_labelled[start:stop])

    def followed_by(self, more: ScoredRows) -> ScoredRows:
        joined: list[Any] = [np.concatenate(both) for both in zip(self, more, strict=True)]
        return ScoredRows(*joined)


def nearest_windows(axis: Axis, size: int) -> NDArray[np.intp]:
    """For each pixel along an axis, the window whose centre is nearest."""
    centres = axis.spans.mean(axis=1)
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size) + 0.5)


def is_full_enough(
    block: WindowBlock, stack: ImageStack, windows: Windows, descriptor: Descriptor
) -> NDArray[np.bool_]:
    """Which windows count at least a quarter of the pixels that they would with no mask and none missing."""
    margin, (height, width) = descriptor.needs.margin, stack.pixels.shape[1:3]
    tall = np.diff(windows.rows.spans[block.rows].clip(margin, height - margin))
    wide = np.diff(windows.columns.spans[block.columns].clip(margin, width - margin))
    enough: NDArray[np.bool_] = (block.counts > 0) & (4 * block.counts >= tall * wide.T)
    return enough


def _gaussian(size: int, step: int) -> Matrix:
    """Windows that do not overlap are not smoothed."""
    deviation = max(_SMOOTHING * (size - step) / step, 1e-3)
    reach = int(3 * deviation)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2).astype(np.float32)


def _convolved(values: Matrix, taps: Matrix, axis: int) -> Matrix:
    """With zeros beyond the ends."""
    values, reach = np.moveaxis(values, axis, 0), len(taps) // 2
    result = values.copy(order="K")
    for shift, tap in enumerate(taps[reach + 1 : reach + len(values)], 1):
        result[shift:] += tap * values[:-shift]
        result[:-shift] += tap * values[shift:]
    return np.moveaxis(result, 0, axis)


def smoothed(bands: Iterable[ScoredRows], windows: Windows) -> Iterator[ScoredRows]:
    """The same rows with their scores smoothed. Each is given as soon as the rows within reach of it are there."""
    down, across = map(_gaussian, windows.size, windows.step)
    reach, held, given, left = len(down) // 2, None, 0, windows.shape[0]
    for band in bands:
        wide = ScoredRows(
            _convolved(band.scores, across, 1), _convolved(band.weights, across, 1), band.is_labelled
        )
        held = wide if held is None else held.followed_by(wide)
        left -= len(band.scores)
        ready = len(held.scores) - (reach if left else 0)
        if ready > given:
            yield ScoredRows(
                _convolved(held.scores, down, 0), _convolved(held.weights, down, 0), held.is_labelled
            ).rows(given, ready)
            held, given = held.rows(max(ready - reach, 0)), min(ready, reach)
