"""How far from its class an image may lie before it is called unknown.

The yardstick is each training image's *spacing*: the distance to its nearest classmate. A tight class and a loose
one need different limits, but a few images say little about a tail. So the logs of the spacings are standardised
within each class, and one quantile is taken over all the classes together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._models.folds import first_identical
from fastlbp._models.training_set import Rows, TrainingSet

Floats = NDArray[np.float64]
Distances = Callable[[NDArray[np.float32], NDArray[np.float32]], NDArray[Any]]

_MOST_MEASURED = 500  # in each class, so that the time grows in proportion to the training set
_TWIN = 1e-5  # of the typical distance: a nearer image is the same one, mirrored or turned
_POOLED_WEIGHT = 10  # the pooled spread counts as this many images of each class
_TAIL = 10  # spacings: a share rarer than this many is extrapolated


def _even_sample(count: int, most: int) -> Rows:
    return np.arange(0, count, -(-count // most))


def _is_related(training: TrainingSet, rows: Rows, classmates: Rows) -> NDArray[np.bool_]:
    """Which classmates a new image could not be as near to as these rows are: those of the same group or, in a
    class that has only one group, the windows that overlap."""
    groups = training.groups
    if not training.boxes[rows].any() or (groups[classmates] != groups[classmates[0]]).any():
        same_group: NDArray[np.bool_] = groups[rows, None] == groups[classmates]
        return same_group
    boxes, others = training.boxes[rows, None], training.boxes[classmates]
    overlap = ((boxes[..., :2] < others[..., 2:]) & (others[..., :2] < boxes[..., 2:])).all(axis=2)
    return cast(NDArray[np.bool_], overlap)


def measure_spacings(training: TrainingSet, distances: Distances) -> Floats:
    """For each row. It is NaN for one that has no unrelated classmate, repeats another, or was not sampled."""
    features, spacings = training.features, np.full(len(training), np.nan)
    sample = features[_even_sample(len(training), 64)]
    between = distances(sample, sample)
    apart = between - between.diagonal()[:, None]  # the log-likelihood of an image to itself is not 0
    twin_distance, has_windows = _TWIN * apart.mean(), training.window_size is not None
    for classmates in training.rows_by_class():
        if len(classmates) < 2:
            continue
        classmates = classmates[np.unique(first_identical(features[classmates]))]  # noqa: PLW2901
        measured, gallery = np.arange(len(classmates)), features[classmates]
        if not has_windows:  # the images of one group would tell the same thing several times
            measured = np.unique(training.groups[classmates], return_index=True)[1]
        measured = measured[_even_sample(len(measured), _MOST_MEASURED)]
        for some in pieces(0, len(measured), max((1 << 21) // len(classmates), 16)):
            places = measured[some]
            matrix = distances(gallery[places], gallery)
            is_twin = matrix - matrix[np.arange(len(places)), places, None] <= twin_distance
            nearest = np.where(
                is_twin | _is_related(training, classmates[places], classmates), np.inf, matrix
            ).min(axis=1)
            counts = (is_twin.argmax(axis=1) == places) & np.isfinite(nearest)  # of twins, only the first
            spacings[classmates[places[counts]]] = nearest[counts]
    return spacings


class Limits(NamedTuple):
    """Each class's usual log spacing and its spread, and the standardised log spacings of all classes, sorted."""

    centres: Floats
    spreads: Floats
    residuals: Floats

    @classmethod
    def of(cls, spacings: Floats, members: NDArray[np.int64], classes: int) -> Limits:
        measured = spacings > 0
        logs, members = np.log(spacings[measured]), members[measured]
        if not len(logs):
            raise ValueError(
                "reject needs at least two different training images of some class, from different groups (or two "
                "windows that do not overlap), to learn how far is too far"
            )
        counts = np.bincount(members, minlength=classes)
        # A class without spacings borrows the others', and so has their spread between classes as well.
        centres = np.where(
            counts > 0, np.bincount(members, logs, classes) / np.maximum(counts, 1), logs.mean()
        )
        deviations = logs - centres[members]
        # Two images are each other's nearest, and so have one spacing between them. Even in larger classes more
        # than half of the spacings come in such pairs, which costs about one more degree of freedom.
        freedom, squares = np.maximum(counts - 2, 0), np.bincount(members, deviations**2, classes)
        # Where there is nothing to measure it by, a spacing is taken to vary by a factor of about 1.5.
        pooled = (squares.sum() + 0.4**2) / (freedom.sum() + 1)
        variances = (squares + _POOLED_WEIGHT * pooled) / (freedom + _POOLED_WEIGHT)
        telling = freedom[members] > 0
        residuals = deviations / np.sqrt(
            variances[members] * np.maximum(freedom, 1)[members] / counts[members]
        )
        variances[counts == 0] += logs.var()
        return cls(centres, np.sqrt(variances), np.sort(residuals[telling]))

    def _quantile(self, share: float) -> float:
        """The standardised log spacing that this share exceeds."""
        from statistics import NormalDist

        residuals = self.residuals
        if len(residuals) < 2 * _TAIL:
            return -NormalDist().inv_cdf(min(share, 1 - 1e-9))
        resolved = _TAIL / (len(residuals) + 1)
        if share >= resolved:
            return float(np.quantile(residuals, 1 - share, method="weibull"))
        start = residuals[-_TAIL]  # beyond it, the tail is taken to fall off exponentially
        return float(start + (residuals[-_TAIL + 1 :] - start).mean() * np.log(resolved / share))

    def at(self, share: float) -> Floats:
        """For each class, the distance that this share of its new images would exceed."""
        if not share:
            return np.full(len(self.centres), np.inf)
        limits: Floats = np.exp(np.minimum(self.centres + self.spreads * self._quantile(share), 700))
        return limits
