"""Scores of a classification. `fastlbp.evaluation` is their public home."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._models.labels import Labels, as_labels, numbered


def _numbered_pair(
    true: Any, other: Any, classes: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The classes of both, sorted unless they are given, and each one's labels as places among them."""
    first, second = as_labels(true, "true").tolist(), as_labels(other, "predicted").tolist()
    known = None if classes is None else as_labels(classes, "classes")
    found, places = numbered(as_labels(first + second), known)
    if known is not None and len(found) > len(known):
        raise ValueError(f"classes must hold every label, but lacks {found.tolist()[len(known)]!r}")
    return found, places[: len(first)], places[len(first) :]


def _check_paired(true: NDArray[Any], predicted: NDArray[Any]) -> None:
    if len(true) != len(predicted) or not len(true):
        raise ValueError(f"there must be one prediction for each label, got {len(predicted)} for {len(true)}")


def accuracy(true: Labels, predicted: Labels) -> float:
    """The share of predictions that are right.

    Examples
    --------
    >>> accuracy(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    0.75
    """
    _, true, predicted = _numbered_pair(true, predicted)
    _check_paired(true, predicted)
    return float(np.mean(true == predicted))


def confusion_matrix(true: Labels, predicted: Labels, classes: Labels | None = None) -> NDArray[np.int64]:
    """Counts with a row per true class and a column per predicted one, sorted or as in `classes`."""
    classes, true, predicted = _numbered_pair(true, predicted, classes)
    _check_paired(true, predicted)
    return np.bincount(true * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)


def per_class_rates(true: Labels, predicted: Labels) -> dict[Any, float]:
    """For each true class, the share of its predictions that are right.

    `predicted` is an array of shape (N, k) to score each image by the share of its k nearest that are right.
    """
    columns = 1
    if isinstance(predicted, np.ndarray) and predicted.ndim == 2:
        columns, predicted = predicted.shape[1], predicted.ravel()
    classes, true, predicted = _numbered_pair(true, predicted)
    true = np.repeat(true, columns)
    _check_paired(true, predicted)
    right, total = np.bincount(true, true == predicted), np.bincount(true)
    return {
        label: float(right[i] / total[i])
        for i, label in enumerate(classes[: len(total)].tolist())
        if total[i]
    }


def share_of_nearest(true: Labels, neighbours: ArrayLike) -> float:
    """Hafiane's score: the share of each image's k nearest that have its class, averaged within each class
    and then over the classes. `neighbours` has their labels, in shape (N, k)."""
    labels = neighbours if isinstance(neighbours, np.ndarray) else np.array(neighbours, object)
    return float(np.mean(list(per_class_rates(true, labels).values())))


class Separation:
    """The count, sum and sum of squares of distances within classes and between them."""

    def __init__(self) -> None:
        self.moments = np.zeros((2, 3))

    def add(self, matrix: NDArray[Any], same: NDArray[np.bool_]) -> None:
        for kind, some in enumerate((matrix[same], matrix[~same])):
            values = some.astype(np.float64)
            self.moments[kind] += len(values), values.sum(), np.square(values).sum()

    @property
    def fisher(self) -> float:
        count, total, squares = self.moments.T
        if not count.all():
            return float("nan")
        means = total / count
        gap, spread = abs(means[0] - means[1]), np.sqrt(np.maximum(squares / count - means**2, 0).sum())
        return float(gap / spread) if spread else float("inf") if gap else 0.0


def fisher_criterion(matrix: ArrayLike, query_labels: Labels, gallery_labels: Labels) -> float:
    """How far apart the distances within classes and between them lie: the gap between their means, over the
    root of the sum of their variances. `matrix` is the result of `distances`. NaN if one kind is absent."""
    _, queries, gallery = _numbered_pair(query_labels, gallery_labels)
    matrix, separation = np.asarray(matrix), Separation()
    if matrix.shape != (len(queries), len(gallery)):
        raise ValueError(
            f"matrix must have shape {len(queries), len(gallery)}, as the labels do, got {matrix.shape}"
        )
    separation.add(matrix, queries[:, None] == gallery)
    return separation.fisher
