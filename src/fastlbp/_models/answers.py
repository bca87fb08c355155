"""From a model's winners to the labels that a user gets, with rejection and confidence."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._models.labels import as_labels
from fastlbp._models.model import Matrix, Model
from fastlbp._validation.arguments import check_real

UNKNOWN = "unknown"


class Prediction(NamedTuple):
    labels: NDArray[Any]
    confidence: NDArray[np.float64]  # NaN unless it was asked for


class Answerer:
    """Checks the arguments of `TextureClassifier.predict` once, and then answers blocks of features."""

    def __init__(
        self,
        model: Model,
        reject: float | None,
        max_distance: float | None,
        unknown: Any,
        threads: int | None,
    ) -> None:
        self.model, self._threads = model, threads
        self._reject = None if reject is None else check_real("reject", reject, 0, 1)
        self._max_distance = (
            None if max_distance is None else check_real("max_distance", max_distance, 0, np.inf)
        )
        self.may_reject = reject is not None or max_distance is not None
        self._answers = model.training.classes
        if self.may_reject:
            if unknown in self._answers.tolist():
                raise ValueError(f"{unknown!r} is one of the classes, so pass another value as unknown=")
            self._answers = as_labels([*self._answers.tolist(), unknown])  # so that index -1 is `unknown`

    def __call__(
        self, features: Matrix, blank: NDArray[np.bool_] | None = None, with_confidence: bool = False
    ) -> Prediction:
        """`blank` marks the rows that describe no pixel. By default, those are the rows of NaN."""
        model, threads = self.model, self._threads
        blank = np.isnan(features[:, 0]) if blank is None else blank
        if blank.any() and not self.may_reject:
            raise ValueError(
                f"row {blank.argmax()} of features is NaN or zeros, so it describes no pixel; leave it out, or pass "
                "reject= to have it answered as unknown"
            )
        chosen, confidence = np.full(len(features), -1), np.full(len(features), np.nan)
        usable = np.flatnonzero(~blank)
        for some in pieces(0, len(usable), max((1 << 22) // max(features.shape[1], len(self._answers)), 1)):
            rows, block = usable[some], features[usable[some]] if blank.any() else features[some]
            if with_confidence:
                scores = model.scores(block, threads)
                winners = scores.argmax(axis=1)
                confidence[rows] = model.probabilities(scores, threads).max(axis=1)
            else:
                winners = model.winners(block, threads)
            chosen[rows] = np.where(
                model.is_too_far(block, winners, self._reject, self._max_distance, threads), -1, winners
            )
        return Prediction(self._answers[chosen], confidence)
