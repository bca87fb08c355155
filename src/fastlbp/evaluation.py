"""Scores of a classification, and the experiments that produce them."""

from __future__ import annotations

import dataclasses
import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._extract.training import labelled_features, training_statistics
from fastlbp._models.labels import as_labels, numbered, vote
from fastlbp._models.scores import (
    Separation,
    accuracy,
    confusion_matrix,
    fisher_criterion,
    per_class_rates,
    share_of_nearest,
)
from fastlbp._search.matching import distances, nearest
from fastlbp._search.metrics import terms_of
from fastlbp._validation.arguments import check_int
from fastlbp._validation.batches import as_images, check_one_each, chosen, is_one_mask, length, repeatable
from fastlbp.descriptors import Descriptor, Sum, parse_descriptor
from fastlbp.descriptors.text import DEFAULT

if TYPE_CHECKING:
    from fastlbp._io.datasets.loading import Dataset

__all__ = [
    "Report", "accuracy", "confusion_matrix", "cross_validate", "evaluate", "fisher_criterion",
    "per_class_rates", "share_of_nearest", "stratified_folds",
]  # fmt: skip


def stratified_folds(labels: Any, folds: int = 5, seed: int = 0) -> NDArray[np.int64]:
    """A fold for each image, so that every class is spread evenly over the folds."""
    _, members = numbered(as_labels(labels))
    folds = check_int("folds", folds, 2)
    if folds > len(members):
        raise ValueError(f"folds must be at most the {len(members)} images, got {folds}")
    dealt = np.lexsort((np.random.default_rng(check_int("seed", seed, 0)).permutation(len(members)), members))
    return np.argsort(dealt).astype(np.int64) % folds


@dataclasses.dataclass(frozen=True, eq=False)
class Report:
    """The outcome of an experiment. The arrays have a row for each image tested, in input order."""

    descriptor: str
    metric: str
    folds: int | None  # None for a data set's own split
    classes: list[Any]
    true: NDArray[Any]
    predicted: NDArray[Any]
    neighbours: NDArray[Any]  # the labels of the k nearest
    fisher: float
    seconds: dict[str, float]

    @property
    def accuracy(self) -> float:
        return accuracy(self.true, self.predicted)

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
        """The scores, as JSON can hold them."""
        return {
            "accuracy": self.accuracy,
            "share_of_nearest": self.share_of_nearest,
            "fisher": self.fisher if np.isfinite(self.fisher) else None,
            "descriptor": self.descriptor,
            "metric": self.metric,
            "k": self.neighbours.shape[1],
            "folds": self.folds,
            "tested": len(self.true),
            "classes": self.classes,
            "per_class": {str(label): rate for label, rate in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "seconds": self.seconds,
        }


_FISHER_PAIRS = 1 << 24  # of a larger matrix, an even sample of the rows gives the criterion


def _fitted_for_folds(
    descriptor: Descriptor,
    images: Any,
    masks: Any,
    fold_of: NDArray[np.int64],
    tests: range,
    threads: int | None,
) -> Iterator[Descriptor]:
    """The descriptor as each test fold's training images fit it. Every image is surveyed once at most."""
    needed = [fold for fold in np.unique(fold_of).tolist() if any(fold != test for test in tests)]
    evidence = {}
    for fold in needed:
        own = np.flatnonzero(fold_of == fold)
        evidence[fold] = training_statistics(descriptor, chosen(images, own), chosen(masks, own), threads)
    for test in tests:
        training = [evidence[fold] for fold in needed if fold != test]
        yield descriptor.fitted(sum(alike[1:], alike[0]) for alike in zip(*training, strict=True))


def _experiment(
    images: Any, labels: NDArray[Any], masks: Any, fold_of: NDArray[np.int64], tests: range,
    descriptor: Descriptor | str, metric: str, k: int, threads: int | None, progress: bool,
) -> Report:  # fmt: skip
    """Test each fold of `tests` against the images of all the other folds."""
    started, descriptor, k = time.perf_counter(), parse_descriptor(descriptor), check_int("k", k, 1)
    terms_of(metric, descriptor)
    if k > (fewest := len(fold_of) - np.bincount(fold_of)[: len(tests)].max()):
        raise ValueError(f"k must be at most the {fewest} training images, got {k}")
    images, variants = as_images(images, descriptor.needs), [descriptor]
    if not descriptor.is_fitted:
        images, masks = repeatable(images), repeatable(masks)
        check_one_each(images, "labels", len(labels))
        if not is_one_mask(masks):
            check_one_each(images, "masks", length(masks))
        variants = list(_fitted_for_folds(descriptor, images, masks, fold_of, tests, threads))
    # Side by side, the folds' descriptors share each decoded image and each ring.
    features = labelled_features(
        images, labels, Sum(tuple(variants), (1,) * len(variants)), masks, threads, progress
    )
    extracted = time.perf_counter()

    classes, members = numbered(labels)
    neighbours, separation = np.empty((len(labels), k), np.int64), Separation()
    for test, own in zip(
        tests, np.hsplit(features, len(variants)) * (len(tests) // len(variants)), strict=True
    ):
        asked, known = np.flatnonzero(fold_of == test), fold_of != test
        gallery, how = own[known], {"metric": metric, "descriptor": descriptor, "threads": threads}
        neighbours[asked] = members[known][nearest(own[asked], gallery, k, **how)[1]]  # type: ignore[arg-type]
        sample = asked[:: -(-len(asked) * len(gallery) * len(tests) // _FISHER_PAIRS)]
        for some in pieces(0, len(sample), max((1 << 21) // len(gallery), 1)):
            matrix = distances(own[sample[some]], gallery, **how)  # type: ignore[arg-type]
            separation.add(matrix, members[sample[some], None] == members[known])
    tested = np.isin(fold_of, tests)
    neighbours = neighbours[tested]
    predicted = neighbours[np.arange(len(neighbours)), vote(neighbours)]
    return Report(
        str(descriptor), metric, len(tests) if len(tests) > 1 else None, classes.tolist(), labels[tested],
        classes[predicted], classes[neighbours], separation.fisher,
        {"features": extracted - started, "matching": time.perf_counter() - extracted},
    )  # fmt: skip


def cross_validate(
    images: Any,
    labels: Any,
    descriptor: Descriptor | str = DEFAULT,
    metric: str = "auto",
    k: int = 1,
    *,
    folds: int = 5,
    seed: int = 0,
    masks: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> Report:
    """Stratified cross-validation of a `TextureClassifier` with this descriptor, metric and k.

    Features are extracted once. Cut points and kept rows are learnt for each fold from the other folds only,
    which takes one more pass over the images.
    """
    labels = as_labels(labels)
    fold_of = stratified_folds(labels, folds, seed)
    return _experiment(images, labels, masks, fold_of, range(folds), descriptor, metric, k, threads, progress)


def evaluate(
    dataset: Dataset,
    descriptor: Descriptor | str = DEFAULT,
    metric: str = "auto",
    k: int = 1,
    *,
    folds: int = 5,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Report:
    """Train and test on a data set's own split or, if it has none, cross-validate it."""
    if dataset.is_train is None:
        fold_of, tests = stratified_folds(dataset.labels, folds, seed), range(folds)
    elif dataset.is_train.all() or not dataset.is_train.any():
        raise ValueError("the data set's split must have both training and test images")
    else:
        fold_of, tests = dataset.is_train.astype(np.int64), range(1)
        if unseen := sorted(set(dataset.test.classes) - set(dataset.train.classes)):
            warnings.warn(
                f"no training image has the test classes {unseen}, so they count as wrong", stacklevel=2
            )
    report = _experiment(
        dataset.paths, dataset.labels, None, fold_of, tests, descriptor, metric, k, threads, progress
    )
    return dataclasses.replace(report, classes=dataset.classes)
