"""The one interface to a model: it learns from feature vectors, scores classes, and is saved.

Evaluation, segmentation, the command line and scikit-learn use any model through this.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.calibration import softmax
from fastlbp._models.parallel import ProcessLock
from fastlbp._models.rejection import Floats, Limits, measure_spacings
from fastlbp._models.training_set import TrainingSet
from fastlbp._search.index import Index
from fastlbp._search.matching import distances, nearest
from fastlbp._search.metrics import Metric
from fastlbp.descriptors import Descriptor

T = TypeVar("T")
Matrix = NDArray[np.float32]
Classes = NDArray[np.int64]  # places in the training set's classes, with -1 for none


class Recipe(NamedTuple):
    """What is the user's to choose in any model."""

    descriptor: Descriptor  # fitted
    metric: Metric
    k: int


class Model(ABC):
    """A classifier over feature vectors. It never changes once it is made, so threads may share it."""

    method: ClassVar[str]
    uses_copies: ClassVar[bool] = False  # altered copies of the training images

    def __init__(self, recipe: Recipe, training: TrainingSet) -> None:
        self.recipe, self.training = recipe, training
        self._derived: dict[str, Any] = {}
        self._lock = ProcessLock()

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Recipe, training: TrainingSet, threads: int | None, progress: bool = False) -> Model:
        """Learn a training set."""

    @abstractmethod
    def scores(self, features: Matrix, threads: int | None) -> Matrix:
        """For each row and each class: higher is likelier."""

    @abstractmethod
    def _fit_sharpness(self, threads: int | None) -> float:
        """The factor that makes the scores into calibrated log probabilities."""

    @abstractmethod
    def saved(self, threads: int | None) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What it has learnt beyond the training set, for a model file: JSON, and arrays."""

    @classmethod
    @abstractmethod
    def restored(
        cls, recipe: Recipe, training: TrainingSet, header: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Model:
        """From what `saved` gave. It raises ValueError or KeyError if that does not fit the training set."""

    def winners(self, features: Matrix, threads: int | None) -> Classes:
        """The class with the highest score."""
        step = max((1 << 22) // len(self.training.classes), 1)
        blocks = np.split(features, range(step, len(features), step))
        return np.concatenate([self.scores(block, threads).argmax(axis=1) for block in blocks])

    def _once(self, name: str, derive: Callable[[], T]) -> T:
        """Something that takes time to derive, and that many users never need."""
        if name not in self._derived:
            with self._lock:
                if name not in self._derived:
                    self._derived[name] = derive()
        return cast(T, self._derived[name])

    def __getstate__(self) -> dict[str, Any]:
        """The index holds the training features again, so it is left out and rebuilt when it is needed."""
        return self.__dict__ | {
            "_derived": {name: one for name, one in self._derived.copy().items() if name != "index"}
        }

    # Probabilities

    def sharpness(self, threads: int | None) -> float:
        return self._once("sharpness", partial(self._fit_sharpness, threads))

    def probabilities(self, scores: Matrix, threads: int | None) -> NDArray[np.float64]:
        return softmax(scores.astype(np.float64), self.sharpness(threads))

    # The training images themselves, by the recipe's metric

    @property
    def _index(self) -> Index:
        descriptor, metric, _ = self.recipe
        return self._once("index", partial(Index, self.training.features, metric, descriptor=descriptor))

    @property
    def knows_zeros(self) -> bool:
        """Whether the features of some training image are all 0."""
        return self._once("zeros", lambda: not self.training.features.any(axis=1).all())

    def neighbours(
        self, features: Matrix, k: int, threads: int | None
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The distances and the rows of the k nearest training images."""
        return self._index.search(features, k, threads=threads)

    def distances(self, features: Matrix, threads: int | None) -> NDArray[Any]:
        """To every training image."""
        return self._index.distances(features, threads=threads)

    def spacings(self, threads: int | None) -> Floats:
        between = partial(
            distances, metric=self.recipe.metric, descriptor=self.recipe.descriptor, threads=threads
        )
        return self._once("spacings", partial(measure_spacings, self.training, between))

    def limits(self, reject: float, threads: int | None) -> Floats:
        """For each class, the distance that the share `reject` of its own new images would exceed."""
        training = self.training
        return self._once(
            "limits", lambda: Limits.of(self.spacings(threads), training.members, len(training.classes))
        ).at(reject)

    def is_too_far(
        self,
        features: Matrix,
        winners: Classes,
        reject: float | None,
        max_distance: float | None,
        threads: int | None,
    ) -> NDArray[np.bool_]:
        """Which rows to reject. This goes by the plain distance, because a learned one hides what is new."""
        too_far = np.zeros(len(features), bool)
        if reject is None and max_distance is None:
            return too_far
        least, where = (found[:, 0] for found in self.neighbours(features, 1, threads))
        if max_distance is not None:
            too_far |= least > max_distance
        if reject is not None:
            limits, members = self.limits(reject, threads)[winners], self.training.members
            # Nearly always the nearest image of all is one of the class that won.
            undecided = (members[where] != winners) & (least <= limits)
            for winner in np.unique(winners[undecided]).tolist():
                rows = undecided & (winners == winner)
                least[rows] = nearest(
                    features[rows], self.training.features[members == winner], 1, self.recipe.metric,
                    descriptor=self.recipe.descriptor, threads=threads,
                )[0][:, 0]  # fmt: skip
            too_far |= least > limits
        return too_far
