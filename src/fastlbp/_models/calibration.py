"""From scores to probabilities that mean what they say."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.training_set import Rows, TrainingSet, spread_over_classes

FOLDS = 3
_MOST_HELD_OUT = 3000  # so that the time grows in proportion to the training set
_MOST_SCORES = 1 << 22
_USUAL_SHARPNESS = 5.0  # of the prior, which decides alone if no image can be held out
_SHARPNESSES = np.geomspace(0.1, 1000, 81)


class HeldOut(NamedTuple):
    """Scores that images got from a model that had not seen them, and their true classes."""

    scores: NDArray[np.float32]
    members: NDArray[np.int64]

    @classmethod
    def joined(cls, parts: list[HeldOut]) -> HeldOut:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def is_right(self) -> NDArray[np.bool_]:
        right: NDArray[np.bool_] = self.scores.argmax(axis=1) == self.members
        return right


def rows_to_test(training: TrainingSet, known: NDArray[np.bool_], folds: int) -> Rows:
    """Rows that are not `known`, but whose class is. If there are many, they are a sample."""
    seen = np.bincount(training.members[known], minlength=len(training.classes)) > 0
    rows = np.flatnonzero(~known & seen[training.members])
    most = max(min(_MOST_HELD_OUT, _MOST_SCORES // len(seen)) // folds, 1)
    return rows[spread_over_classes(np.zeros(len(rows), np.int64), most)]


def softmax(scores: NDArray[Any], sharpness: float) -> NDArray[Any]:
    """Along the last axis."""
    weights: NDArray[Any] = np.exp(sharpness * (scores - scores.max(axis=-1, keepdims=True)))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def fit_sharpness(held_out: HeldOut | None) -> float:
    """The inverse temperature under which the held-out answers are right as often as they claim.

    If none of them is wrong, that alone would make every answer certain. So, as in Laplace's rule of succession,
    each counts as slightly wrong. A weak prior steadies the result where there are only a few.
    """
    if held_out is None or not len(held_out.members) or held_out.scores.shape[1] < 2:
        return _USUAL_SHARPNESS
    doubt = 1 / (len(held_out.members) + 2)
    right = np.where(held_out.is_right, 1 - doubt, doubt)
    # Only the best few classes weigh in the winner's probability.
    rivals = np.sort(held_out.scores, axis=1)[:, -33:].astype(np.float64)
    gaps = rivals[:, :-1] - rivals[:, -1:]

    def loss(sharpness: float) -> float:
        odds_against = np.exp(sharpness * gaps).sum(axis=1) + 1e-300
        surprise = np.log1p(odds_against) - (1 - right) * np.log(odds_against)
        return float(surprise.sum() + np.log(sharpness / _USUAL_SHARPNESS) ** 2 / 2)

    coarse = min(_SHARPNESSES, key=loss)
    return float(min(coarse * np.geomspace(0.9, 1.1, 21), key=loss))
