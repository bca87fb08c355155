"""Scores of a classification, and the experiments that produce them."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._io.datasets.loading import Dataset
from fastlbp._io.images.large import open_image
from fastlbp._models.experiments import Split, run_experiment
from fastlbp._models.folds import deal
from fastlbp._models.labels import Labels, as_labels, numbered
from fastlbp._models.methods import Method
from fastlbp._models.model import Recipe
from fastlbp._models.report import Report
from fastlbp._models.scores import (
    accuracy,
    confusion_matrix,
    fisher_criterion,
    per_class_rates,
    share_of_nearest,
)
from fastlbp._search.metrics import Metric
from fastlbp._validation.aliases import Images, Masks
from fastlbp._validation.arguments import check_int
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.text import DEFAULT

__all__ = [
    "Report", "accuracy", "confusion_matrix", "cross_validate", "evaluate", "fisher_criterion",
    "per_class_rates", "share_of_nearest", "stratified_folds",
]  # fmt: skip


def _split_into_folds(labels: NDArray[Any], folds: int, seed: int, groups: Labels | None) -> Split:
    members, folds = numbered(labels)[1], check_int("folds", folds, 2)
    numbers = None if groups is None else numbered(as_labels(groups, "groups"))[1]
    if numbers is not None and len(numbers) != len(members):
        raise ValueError(
            f"groups must have one entry for each of the {len(members)} labels, got {len(numbers)}"
        )
    count, units = (
        (len(members), "images") if numbers is None else (int(numbers.max(initial=-1)) + 1, "groups")
    )
    if folds > count:
        raise ValueError(f"folds must be at most the {count} {units}, got {folds}")
    return Split(deal(members, folds, check_int("seed", seed, 0), numbers), folds, numbers)


def stratified_folds(
    labels: Labels, folds: int = 5, seed: int = 0, *, groups: Labels | None = None
) -> NDArray[np.int64]:
    """A fold for each image, so that every class is spread evenly over the folds.

    Parameters
    ----------
    labels, folds, seed, groups
        As for `cross_validate`.

    Examples
    --------
    >>> folds = stratified_folds(list("aaaabbbb"), 2, groups=[1, 1, 2, 2, 3, 3, 4, 4])
    >>> bool((folds[::2] == folds[1::2]).all())
    True
    """
    return _split_into_folds(as_labels(labels), folds, seed, groups).fold_of


def _folds_to_test(labels: NDArray[Any], folds: int, seed: int, groups: Labels | None) -> Split:
    split = _split_into_folds(labels, folds, seed, groups)
    if groups is None:
        return split
    classes, members = numbered(labels)
    folds_of_class = np.bincount(np.unique(np.column_stack([members, split.fold_of]), axis=0)[:, 0])
    if unseen := classes[folds_of_class == 1].tolist():
        warnings.warn(
            f"{len(unseen):,} classes, such as {unseen[0]!r}, lie within one group or one fold. They are not learnt "
            "when they are tested, so they count as wrong",
            stacklevel=3,
        )
    return split


def _warn_of_duplicates(report: Report) -> None:
    if report.duplicates:
        tested, trained = report.duplicates[0]
        warnings.warn(
            f"{len(report.duplicates):,} pairs of a test and a training image are identical or nearly so, such as "
            f"{tested} and {trained}. That flatters the scores; give related images one group",
            stacklevel=3,
        )


def cross_validate(
    images: Images,
    labels: Labels,
    descriptor: Descriptor | str = DEFAULT,
    metric: Metric = "auto",
    k: int = 1,
    *,
    folds: int = 5,
    seed: int = 0,
    groups: Labels | None = None,
    method: Method = "auto",
    augment: bool = True,
    masks: Masks = None,
    threads: int | None = None,
    progress: bool = False,
) -> Report:
    """Stratified cross-validation of a `TextureClassifier`.

    Features are extracted once, and a test image's altered copies stay out of training with it. Cut points and
    kept rows are learnt for each fold from the other folds only, which takes one more pass over the images. A
    warning tells of images that are identical, or nearly, on both sides of a fold.

    Parameters
    ----------
    images, labels, masks, threads, progress
        As for `TextureClassifier.fit`.
    descriptor, metric, k, method, augment
        As for `TextureClassifier`.
    folds : int
    seed : int
        Of the random order in which images are dealt to the folds.
    groups : sequence, optional
        For each image, the part, patient or scene that it shows. A group never lies on both sides of a fold.
        Without this, several pictures of one thing test whether it is recognised, not whether its class is.

    Returns
    -------
    Report

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> images = [*rng.random((6, 32, 32)), *rng.random((6, 32, 32)).cumsum(axis=2)]
    >>> cross_validate(images, ["noise"] * 6 + ["ramp"] * 6, "lbp", folds=3).accuracy
    1.0
    """
    labels, recipe = as_labels(labels), Recipe(parse_descriptor(descriptor), metric, check_int("k", k, 1))
    split = _folds_to_test(labels, folds, seed, groups)
    report = run_experiment(images, labels, masks, split, recipe, method, augment, threads, progress)
    _warn_of_duplicates(report)
    return report


def _own_split(dataset: Dataset, is_train: NDArray[np.bool_]) -> Split:
    if is_train.all() or not is_train.any():
        raise ValueError("the data set's split must have both training and test images")
    if unseen := sorted(set(dataset.test.classes) - set(dataset.train.classes)):
        warnings.warn(
            f"no training image has the test classes {unseen}, so they count as wrong", stacklevel=3
        )
    if dataset.groups is None:
        return Split(is_train.astype(np.int64), 1)
    names, groups = numbered(as_labels(dataset.groups))
    if len(both := np.intersect1d(groups[is_train], groups[~is_train])):
        warnings.warn(
            f"{len(both):,} groups, such as {names.tolist()[both[0]]!r}, lie on both sides of the data set's split, "
            "which flatters the scores",
            stacklevel=3,
        )
    return Split(is_train.astype(np.int64), 1, groups)


def _is_in_colour(path: str) -> bool:
    pixels = open_image(path, colour=True)[:256, :256]
    return pixels.shape[2] == 3 and bool((pixels != pixels[..., :1]).any())


def evaluate(
    dataset: Dataset,
    descriptor: Descriptor | str = DEFAULT,
    metric: Metric = "auto",
    k: int = 1,
    *,
    folds: int = 5,
    seed: int = 0,
    method: Method = "auto",
    augment: bool = True,
    threads: int | None = None,
    progress: bool = False,
) -> Report:
    """Train and test on a data set's own split or, if it has none, cross-validate it.

    Parameters
    ----------
    dataset : Dataset
        From `load_dataset`. Its masks and groups are used, if it has any.
    descriptor, metric, k, folds, seed, method, augment, threads, progress
        As for `cross_validate`.

    Returns
    -------
    Report
    """
    recipe = Recipe(parse_descriptor(descriptor), metric, check_int("k", k, 1))
    if dataset.is_train is None:
        split = _folds_to_test(dataset.labels, folds, seed, dataset.groups)
    else:
        split = _own_split(dataset, dataset.is_train)
    report = run_experiment(
        dataset.paths,
        dataset.labels,
        dataset.masks,
        split,
        recipe,
        method,
        augment,
        threads,
        progress,
    )
    _warn_of_duplicates(report)
    needs = recipe.descriptor.needs
    is_grey = needs.channels is None and not needs.is_volume
    ignores_colour = is_grey and any(map(_is_in_colour, dataset.paths[:: -(-len(dataset) // 5)]))
    return dataclasses.replace(report, classes=dataset.classes, ignores_colour=ignores_colour)
