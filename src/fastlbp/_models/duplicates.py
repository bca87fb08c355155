"""Finding test images that are also training images, exactly or nearly."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._models.copies import Picture
from fastlbp._models.model import Matrix
from fastlbp._models.parallel import parallel_map

_SIDE = 17
_ALIKE = 0.95  # the correlation of two thumbnails; unrelated ones stay within a few tenths of 0


def thumbnail(picture: Picture) -> Matrix:
    """The fine pattern of a tiny copy, of length 1. Compression, noise, scaling and exposure hardly change it.

    It is zeros for an image that is flat, or too small to tell.
    """
    pixels = np.atleast_3d(np.ma.filled(picture.pixels, 0))
    if min(pixels.shape[:2]) < _SIDE:
        return np.zeros((_SIDE - 1) ** 2, np.float32)
    rows, columns = (np.arange(_SIDE + 1) * side // _SIDE for side in pixels.shape[:2])
    with np.errstate(all="ignore"):  # a mask may leave out NaN
        sums = np.add.reduceat(
            np.add.reduceat(pixels, rows[:-1], dtype=np.float64), columns[:-1], axis=1
        ).sum(axis=2)
        # Differences along both axes take away the light, which unrelated images may share.
        pattern = np.nan_to_num(
            np.diff(np.diff(sums / np.outer(np.diff(rows), np.diff(columns)), axis=0)), posinf=0, neginf=0
        ).ravel()
        # No one edge or bright spot should decide.
        pattern = np.sign(pattern) * np.sqrt(np.abs(pattern))
    unit: Matrix = (pattern / (np.linalg.norm(pattern) or 1)).astype(np.float32)
    return unit


def lookalikes(asked: Matrix, known: Matrix, threads: int | None) -> NDArray[np.intp]:
    """For each of the thumbnails that are asked about, a known one that is nearly the same, or -1."""

    def search(some: slice) -> NDArray[np.intp]:
        correlations = asked[some] @ known.T
        return np.where(correlations.max(axis=1) >= _ALIKE, correlations.argmax(axis=1), -1)

    return np.concatenate(
        parallel_map(search, list(pieces(0, len(asked), max((1 << 21) // len(known), 1))), threads)
    )
