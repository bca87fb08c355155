"""From the classes of windows to the classes of pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.deferred import PIECE, pieces, read
from fastlbp._core.engine import Work
from fastlbp._core.scene import Axis, Scene
from fastlbp._gallery import Gallery
from fastlbp._progress import progress_bar
from fastlbp._windows import Windows


def _nearest_windows(axis: Axis, size: int) -> NDArray[np.intp]:
    """For each pixel along an axis, the window whose centre is nearest."""
    centres = axis.spans.mean(axis=1)
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size) + 0.5)


def _countable(axis: Axis, size: int, margin: int) -> NDArray[np.int64]:
    """How many pixels each window would count along an axis without a mask."""
    return np.diff(axis.spans.clip(margin, size - margin)).ravel()


def paint_classes(
    out: NDArray[Any], scene: Scene, windows: Windows, gallery: Gallery, reject: float | None, progress: bool
) -> None:
    (height, width), margin = out.shape, gallery.descriptor.needs.margin
    row_windows, column_windows = (
        _nearest_windows(windows.rows, height),
        _nearest_windows(windows.columns, width),
    )
    tall, wide = _countable(windows.rows, height, margin), _countable(windows.columns, width, margin)
    with progress_bar(windows.shape[0] * windows.shape[1], "window", progress) as advance:
        for band, features, counts in windows.bands(scene, gallery.descriptor, Work(gallery.threads)):
            enough = (counts > 0) & (4 * counts >= np.outer(tall[band], wide))
            classes = np.full(counts.shape, -1, out.dtype)
            classes[enough] = gallery.classify(features[enough], reject)
            top, bottom = np.searchsorted(row_windows, [band.start, band.stop]).tolist()
            for rows in pieces(top, bottom):
                for columns in pieces(0, width, PIECE):
                    painted = classes.take(column_windows[columns], axis=1)[row_windows[rows] - band.start]
                    if scene.mask is not None:
                        painted[read(scene.mask, rows, columns)[0] == 0] = -1
                    out[rows, columns] = painted
            advance(counts.size)
