"""From the classes of windows to the classes of pixels."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import PIECE, pieces, read
from fastlbp._core.run.stacks import Axis
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Runner
from fastlbp._extract.windows import Windows
from fastlbp._models.gallery import Gallery
from fastlbp._validation.arguments import check_real
from fastlbp._validation.images import image_stack


def _nearest_windows(axis: Axis, size: int) -> NDArray[np.intp]:
    """For each pixel along an axis, the window whose centre is nearest."""
    centres = axis.spans.mean(axis=1)
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size) + 0.5)


def _countable(axis: Axis, size: int, margin: int) -> NDArray[np.int64]:
    """How many pixels each window would count along an axis without a mask."""
    return np.diff(axis.spans.clip(margin, size - margin)).ravel()


class Segmentation:
    """The result of `TextureClassifier.segment`, yet to be computed."""

    def __init__(
        self, gallery: Gallery, image: Any, size: Any, step: Any, mask: Any, reject: float | None
    ) -> None:
        self._gallery, self._reject = gallery, None if reject is None else check_real("reject", reject, 0, 1)
        self._stack = image_stack(image, gallery.descriptor.needs, mask)
        self.shape: tuple[int, ...] = self._stack.pixels.shape[1:3]
        self.dtype = np.dtype(np.int16 if len(gallery.classes) < 1 << 15 else np.int32)
        self._windows = Windows.over(self.shape, size, step, gallery.descriptor)

    def _window_classes(self, progress: bool) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Whole rows of windows from the top down, and their classes."""
        gallery, windows, margin = self._gallery, self._windows, self._gallery.descriptor.needs.margin
        tall, wide = (
            _countable(windows.rows, self.shape[0], margin),
            _countable(windows.columns, self.shape[1], margin),
        )
        bands = Runner(gallery.descriptor, gallery.threads).window_blocks(self._stack, windows)
        with progress_bar(len(tall) * len(wide), "window", progress) as advance:
            for rows, parts in groupby(bands, lambda band: band.rows):
                classes = np.full((len(tall[rows]), len(wide)), -1, self.dtype)
                for _, columns, features, counts in parts:
                    enough = (counts > 0) & (4 * counts >= np.outer(tall[rows], wide[columns]))
                    classes[:, columns][enough] = gallery.classify(features[enough], self._reject)
                    advance(counts.size)
                yield rows, classes

    def strips(self, progress: bool) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Rows of pixels from the top down, and their classes."""
        (height, width), mask = self.shape, self._stack.mask
        down, across = (
            _nearest_windows(self._windows.rows, height),
            _nearest_windows(self._windows.columns, width),
        )
        for band, classes in self._window_classes(progress):
            top, bottom = np.searchsorted(down, [band.start, band.stop]).tolist()
            for rows in pieces(top, bottom, max(2 * PIECE**2 // width, 1)):
                own = down[rows] - band.start
                strip = classes[own[0] : own[-1] + 1].take(across, axis=1)[own - own[0]]
                if mask is not None:
                    strip[read(mask, rows, slice(0, width))[0] == 0] = -1
                yield rows, strip
