"""The learned model. scorer.py has its scores; here it tests itself, to choose its copies and its confidence."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._extract.progress import progress_bar
from fastlbp._models.calibration import FOLDS, HeldOut, fit_sharpness, rows_to_test
from fastlbp._models.copies import ALTERATIONS
from fastlbp._models.examples import Examples
from fastlbp._models.folds import inner_folds
from fastlbp._models.model import Matrix, Model, Recipe
from fastlbp._models.parallel import parallel_map
from fastlbp._models.scorer import Scorer
from fastlbp._models.training_set import Rows, TrainingSet
from fastlbp._models.whitening import Embedding

_KINDS = list(ALTERATIONS)


class _Trial(NamedTuple):
    """How held-out images fared."""

    held_out: HeldOut
    # By the nearest example alone, whether each is right: with the originals, then with each kind of copy as well.
    right_by_kind: NDArray[np.bool_]


class _Fitting:
    """What the fits of one training set share."""

    def __init__(self, recipe: Recipe, training: TrainingSet, threads: int | None) -> None:
        self.training, self.threads = training, threads
        terms = recipe.descriptor.terms("chi2")
        weights = np.repeat([term.weight for term in terms], [term.rows * term.columns for term in terms])
        used = (training.features.any(axis=0) | training.copies.any(axis=(0, 1))) & (weights > 0)
        self.columns = np.flatnonzero(used) if used.any() else np.zeros(1, np.intp)
        self.weights = weights[self.columns].astype(np.float32)

    def scorer(self, kinds: Rows, known: NDArray[np.bool_] | None = None) -> Scorer:
        known = np.ones(len(self.training), bool) if known is None else known
        return Scorer.fit(Examples.of(self.training, known, kinds), self.columns, self.weights)

    def _trial(self, kinds: Rows, known: NDArray[np.bool_]) -> _Trial:
        """Fit to the known rows and their copies, and test on the other rows, unaltered."""
        rows = rows_to_test(self.training, known, FOLDS)
        members = self.training.members[rows]
        scores = np.empty((len(rows), len(self.training.classes)), np.float32)
        right = np.empty((len(rows), 1 + len(kinds)), bool)
        if len(rows):
            scorer = self.scorer(kinds, known)
            for some in scorer.blocks(len(rows)):
                distances = scorer.distances(self.training.features[rows[some]])
                scores[some] = scorer.scores(distances)
                for column, kind in enumerate([-1, *kinds]):
                    closeness = scorer.closeness(distances, np.isin(scorer.kind_of, [-1, kind]))
                    right[some, column] = closeness.argmax(axis=1) == members[some]
        return _Trial(HeldOut(scores, members), right)

    def cross_validated(self, kinds: Rows, advance: Callable[[int], object] = lambda _: None) -> _Trial:
        fold_of = inner_folds(self.training, FOLDS)

        def test(fold: int) -> _Trial:
            trial = self._trial(kinds, fold_of != fold)
            advance(1)
            return trial

        trials = parallel_map(test, range(FOLDS), self.threads)
        return _Trial(
            HeldOut.joined([one.held_out for one in trials]),
            np.concatenate([one.right_by_kind for one in trials]),
        )


def _is_better(right: NDArray[np.bool_], than: NDArray[np.bool_], deviations: float) -> bool:
    """A sign test on the images that one of the two gets right and the other does not."""
    gained, lost = int((right & ~than).sum()), int((than & ~right).sum())
    return gained - lost > deviations * math.sqrt(gained + lost)


class LearnedModel(Model):
    """Kernel ridge regression and nearest distance, in a space that is whitened by the classes' own variation."""

    method = "learned"
    uses_copies = True

    def __init__(self, recipe: Recipe, training: TrainingSet, scorer: Scorer, kinds: Rows) -> None:
        super().__init__(recipe, training)
        self._scorer, self._kinds = scorer, kinds

    @classmethod
    def fit(cls, recipe: Recipe, training: TrainingSet, threads: int | None, progress: bool = False) -> Model:
        fitting, trial = _Fitting(recipe, training, threads), None
        kinds = np.arange(training.copies.shape[1] if len(training.copied) else 0)
        with progress_bar(1 + FOLDS * bool(len(kinds)), "fit", progress) as advance:
            if len(kinds):
                # A copy can be another class: a blurred one is, where the classes are "sharp" and "blurred".
                trial = fitting.cross_validated(kinds, advance)
                originals, *with_copies = trial.right_by_kind.T
                if any(_is_better(originals, right, deviations=1.5) for right in with_copies):
                    # One kind clearly does harm, so any that seems to is tried without as well.
                    harmless = kinds[[right.sum() >= originals.sum() for right in with_copies]]
                    without = fitting.cross_validated(harmless)
                    if _is_better(without.held_out.is_right, trial.held_out.is_right, deviations=1):
                        kinds, trial = harmless, without
            (scorer,) = parallel_map(fitting.scorer, [kinds], threads)
            advance(1)
        model = cls(recipe, training, scorer, kinds)
        if trial is not None:
            model._derived["sharpness"] = fit_sharpness(trial.held_out)
        return model

    @property
    def kinds_of_copy(self) -> list[str]:
        return [_KINDS[kind] for kind in self._kinds]

    def scores(self, features: Matrix, threads: int | None) -> Matrix:
        scorer, scores = self._scorer, np.empty((len(features), len(self.training.classes)), np.float32)

        def score(some: slice) -> None:
            scores[some] = scorer.scores(scorer.distances(features[some]))

        parallel_map(score, scorer.blocks(len(features)), threads)
        return scores

    def _fit_sharpness(self, threads: int | None) -> float:
        # Whitening shrinks the very distances that it was fitted on, so only held-out images can calibrate it.
        return fit_sharpness(
            _Fitting(self.recipe, self.training, threads).cross_validated(self._kinds).held_out
        )

    def saved(self, threads: int | None) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        header = {"kinds_of_copy": self.kinds_of_copy, "sharpness": self.sharpness(threads)}
        scorer = self._scorer
        return header, {
            **scorer.embedding._asdict(),
            "centres": scorer.centres,
            "coefficients": scorer.coefficients,
        }

    @classmethod
    def restored(
        cls, recipe: Recipe, training: TrainingSet, header: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Model:
        kinds = np.array([_KINDS.index(kind) for kind in header["kinds_of_copy"]], np.intp)
        sharpness = header["sharpness"]
        embedding = Embedding(*(arrays[name] for name in Embedding._fields))
        examples = Examples.of(training, np.ones(len(training), bool), kinds)
        centres, coefficients = arrays["centres"], arrays["coefficients"]
        if not (
            embedding.matrix.ndim == 2
            and embedding.columns.shape == embedding.centre.shape == embedding.matrix.shape[:1]
            and coefficients.shape == (len(centres), len(training.classes))
            and np.isin(embedding.columns, np.arange(recipe.descriptor.size)).all()
            and np.isin(centres, np.arange(examples.total)).all()
            and all(np.isfinite(array).all() for array in (*embedding, coefficients))
            and 0 < sharpness < np.inf
        ):
            raise ValueError("what it has learnt does not fit its features")
        (scorer,) = parallel_map(lambda _: Scorer.of(examples, embedding, centres, coefficients), [None], 1)
        model = cls(recipe, training, scorer, kinds)
        model._derived["sharpness"] = sharpness
        return model
