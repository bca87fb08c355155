"""The nearest-neighbour model."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._models.calibration import FOLDS, HeldOut, fit_sharpness, rows_to_test
from fastlbp._models.folds import inner_folds
from fastlbp._models.model import Classes, Matrix, Model, Recipe
from fastlbp._models.training_set import TrainingSet


def vote(neighbours: Classes) -> Classes:
    """For each row of classes, nearest first: the commonest. Between equally common ones, the nearest decides."""
    rows = np.arange(len(neighbours))
    ballots = rows[:, None] * (neighbours.max(initial=0) + 1) + neighbours
    _, which, votes = np.unique(ballots.ravel(), return_inverse=True, return_counts=True)
    winners: Classes = neighbours[rows, votes[which].reshape(neighbours.shape).argmax(axis=1)]
    return winners


class NearestModel(Model):
    """The majority of the k nearest training images wins, and the nearest breaks a tie."""

    method = "nearest"

    @classmethod
    def fit(cls, recipe: Recipe, training: TrainingSet, threads: int | None, progress: bool = False) -> Model:
        return cls(recipe, training)

    def winners(self, features: Matrix, threads: int | None) -> Classes:
        """By a search, which is much quicker than every distance."""
        k, winners = min(self.recipe.k, len(self.training)), np.empty(len(features), np.int64)
        for some in pieces(0, len(features), max((1 << 18) // k, 1)):
            neighbours = self.training.members[self.neighbours(features[some], k, threads)[1]]
            winners[some] = neighbours[:, 0] if k == 1 else vote(neighbours)
        return winners

    def _scores_of(self, distances: NDArray[Any]) -> Matrix:
        """From the distance to each training row. A row that is not to be used is infinitely far."""
        members, k = self.training.members, min(self.recipe.k, len(self.training))
        order, starts = self._once("by class", self._by_class)
        least = np.minimum.reduceat(distances[:, order], starts, axis=1).astype(np.float64) + 1e-30
        neighbours = members[
            np.argsort(distances, axis=1, kind="stable")[:, :k]
            if k > 1
            else distances.argmin(axis=1)[:, None]
        ]
        rows = np.arange(len(distances))
        if k == 1:
            scores = np.log(least.min(axis=1, keepdims=True)) - np.log(least)
        else:  # the votes, and then less than one vote for being near
            scores = 0.99 * least.min(axis=1, keepdims=True) / least
            np.add.at(scores, (rows[:, None], neighbours), 1)
        scores[rows, vote(neighbours)] += (
            1e-4  # so that equal distances are decided as `winners` decides them
        )
        return np.asarray(scores, np.float32)

    def _by_class(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.training.members, kind="stable")
        return order, np.flatnonzero(np.diff(self.training.members[order], prepend=-1))

    def _scores(
        self, features: Matrix, threads: int | None, unused: NDArray[np.bool_] | None = None
    ) -> Matrix:
        scores = np.empty((len(features), len(self.training.classes)), np.float32)
        for some in pieces(0, len(features), max((1 << 21) // len(self.training), 1)):
            distances = self.distances(features[some], threads)
            if unused is not None:
                distances[:, unused] = np.inf
            scores[some] = self._scores_of(distances)
        return scores

    def scores(self, features: Matrix, threads: int | None) -> Matrix:
        """Minus the log of the distance to each class or, if several neighbours vote, the votes."""
        return self._scores(features, threads)

    def _fit_sharpness(self, threads: int | None) -> float:
        # Leaving a fold out needs no new fit, so there can be many, and each then leaves out little.
        training, parts = self.training, []
        fold_of = inner_folds(training, 3 * FOLDS)
        for fold in range(3 * FOLDS):
            rows = rows_to_test(training, fold_of != fold, 3 * FOLDS)
            parts.append(
                HeldOut(
                    self._scores(training.features[rows], threads, fold_of == fold), training.members[rows]
                )
            )
        return fit_sharpness(HeldOut.joined(parts))

    def saved(self, threads: int | None) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {}, {"spacings": self.spacings(threads)}

    @classmethod
    def restored(
        cls, recipe: Recipe, training: TrainingSet, header: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Model:
        """The spacings are measured again when they are needed, since a file's may count repeated images."""
        return cls(recipe, training)
