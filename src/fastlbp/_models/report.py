"""The outcome of an experiment."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.scores import accuracy, confusion_matrix, per_class_rates, share_of_nearest

_MOST_CONFUSED = 2000  # classes; the square matrix of more would be far larger than the data


@dataclasses.dataclass(frozen=True, eq=False)
class Report:
    """The outcome of an experiment. The arrays have a row for each image tested, in input order.

    Attributes
    ----------
    descriptor, metric, method : str
    folds : int or None
        None for a data set's own split.
    classes : list
    true, predicted : ndarray
    neighbours : ndarray of shape (N, k)
        The labels of the nearest training images.
    fisher : float
        As `fisher_criterion`, over all pairs of a test and a training image, or an even sample of 2**24 of them.
    seconds : dict
        The time taken for ``"features"`` and for ``"matching"``, which includes fitting.
    names : list of str
        The path of each image tested or, for an array, its position.
    duplicates : list of (str, str)
        Pairs of a test image and a training image that are identical, or nearly. They flatter the scores.
    ignores_colour : bool
        The files are in colour, but the descriptor saw them in grey.
    """

    descriptor: str
    metric: str
    folds: int | None
    classes: list[Any]
    true: NDArray[Any]
    predicted: NDArray[Any]
    neighbours: NDArray[Any]
    fisher: float
    seconds: dict[str, float]
    method: str
    names: list[str]
    duplicates: list[tuple[str, str]]
    ignores_colour: bool = False

    @property
    def accuracy(self) -> float:
        return accuracy(self.true, self.predicted)

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' own rates, in which a rare class weighs as much as a common one."""
        return float(np.mean(list(self.per_class.values())))

    @property
    def misclassified(self) -> list[tuple[str, Any, Any]]:
        """The name, the true class and the predicted class of each image that was got wrong."""
        outcomes = zip(self.names, self.true.tolist(), self.predicted.tolist(), strict=True)
        return [(name, true, predicted) for name, true, predicted in outcomes if true != predicted]

    @property
    def per_class(self) -> dict[Any, float]:
        rates = per_class_rates(self.true, self.predicted)
        return {label: rates[label] for label in self.classes if label in rates}

    @property
    def confusion(self) -> NDArray[np.int64]:
        return confusion_matrix(self.true, self.predicted, self.classes)

    @property
    def share_of_nearest(self) -> float:
        return share_of_nearest(self.true, self.neighbours)

    def to_dict(self) -> dict[str, Any]:
        """The scores, as JSON can hold them. Above 2,000 classes, ``"confusion"`` is None."""
        return {
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "share_of_nearest": self.share_of_nearest,
            "fisher": self.fisher if np.isfinite(self.fisher) else None,
            "descriptor": self.descriptor,
            "metric": self.metric,
            "method": self.method,
            "k": self.neighbours.shape[1],
            "folds": self.folds,
            "tested": len(self.true),
            "classes": self.classes,
            "per_class": {str(label): rate for label, rate in self.per_class.items()},
            "confusion": self.confusion.tolist() if len(self.classes) <= _MOST_CONFUSED else None,
            "misclassified": [
                dict(zip(("path", "true", "predicted"), one, strict=True)) for one in self.misclassified
            ],
            "duplicates": [list(pair) for pair in self.duplicates],
            "seconds": self.seconds,
        }
