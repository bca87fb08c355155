"""Training and testing a model on folds of labelled images, whose features are extracted once."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Runner
from fastlbp._extract.training import training_statistics
from fastlbp._models.duplicates import lookalikes, thumbnail
from fastlbp._models.folds import Integers, first_identical
from fastlbp._models.methods import Method, model_for
from fastlbp._models.model import Recipe
from fastlbp._models.report import Report
from fastlbp._models.scores import Separation
from fastlbp._models.training_images import rows_to_copy, training_set_of
from fastlbp._search.metrics import terms_of
from fastlbp._validation.batches import as_images, check_one_each, chosen, is_one_mask, length, repeatable
from fastlbp.descriptors import Descriptor, Sum

_FISHER_PAIRS = 1 << 24  # of a larger matrix, an even sample of the rows gives the criterion


class Split(NamedTuple):
    """Each of the first `tests` folds is tested against the images of all the other folds."""

    fold_of: Integers
    tests: int
    groups: Integers | None = None


def _fitted_for_folds(
    descriptor: Descriptor, images: Any, masks: Any, split: Split, threads: int | None
) -> Iterator[Descriptor]:
    """The descriptor as each test fold's training images fit it. Every image is gone over once at most."""
    needed = [fold for fold in np.unique(split.fold_of).tolist() if split.tests > 1 or fold > 0]
    statistics = {}
    for fold in needed:
        own = np.flatnonzero(split.fold_of == fold)
        statistics[fold] = training_statistics(
            descriptor, chosen(images, own), chosen(masks, own, descriptor.needs), threads
        )
    for test in range(split.tests):
        training = [statistics[fold] for fold in needed if fold != test]
        yield descriptor.fitted(sum(alike[1:], alike[0]) for alike in zip(*training, strict=True))


def run_experiment(
    images: Any, labels: NDArray[Any], masks: Any, split: Split, recipe: Recipe, method: Method, augment: bool,
    threads: int | None, progress: bool,
) -> Report:  # fmt: skip
    started, (descriptor, metric, k), (fold_of, tests, groups) = time.perf_counter(), recipe, split
    terms_of(metric, descriptor)
    kind = model_for(method, recipe)
    if k > (fewest := len(fold_of) - np.bincount(fold_of)[:tests].max()):
        raise ValueError(f"k must be at most the {fewest} training images, got {k}")
    images, variants = as_images(images, descriptor.needs), [descriptor]
    if not descriptor.is_fitted:
        images, masks = repeatable(images), repeatable(masks)
        check_one_each(images, "labels", len(labels))
        if not is_one_mask(masks, descriptor.needs):
            check_one_each(images, "masks", length(masks))
        variants = list(_fitted_for_folds(descriptor, images, masks, split, threads))
    # Side by side, the folds' descriptors share each decoded image and each ring.
    runner = Runner(Sum(tuple(variants), (1,) * len(variants)) if len(variants) > 1 else variants[0], threads)
    copied = (
        rows_to_copy(labels, None if tests > 1 else fold_of > 0) if augment and kind.uses_copies else None
    )
    everything, found = training_set_of(
        runner, images, labels, masks, copied=copied, summarise=thumbnail, progress=progress
    )
    everything = everything if groups is None else dataclasses.replace(everything, groups=groups)
    thumbnails, identical = np.array(found), first_identical(everything.features)
    extracted, classes, members = time.perf_counter(), everything.classes, everything.members

    predicted, neighbours = np.empty(len(labels), np.int64), np.empty((len(labels), k), np.int64)
    separation, twin_of = Separation(), np.full(len(labels), -1)
    with progress_bar(tests, "fold", progress) as advance:
        for test in range(tests):
            variant = test % len(variants)
            columns = slice(variant * descriptor.size, (variant + 1) * descriptor.size)
            own = dataclasses.replace(
                everything, features=everything.features[:, columns], copies=everything.copies[..., columns]
            )
            asked, known = np.flatnonzero(fold_of == test), np.flatnonzero(fold_of != test)
            # A test image's copies are left out with it.
            model = kind.fit(
                recipe._replace(descriptor=variants[variant]), own.only(fold_of != test), threads
            )
            predicted[asked] = np.unique(members[known])[model.winners(own.features[asked], threads)]
            neighbours[asked] = known[model.neighbours(own.features[asked], k, threads)[1]]
            sample = asked[:: -(-len(asked) * len(known) * tests // _FISHER_PAIRS)]
            for some in pieces(0, len(sample), max((1 << 21) // len(known), 1)):
                matrix = model.distances(own.features[sample[some]], threads)
                separation.add(matrix, members[sample[some], None] == members[known])
            if len(thumbnails):
                alike = lookalikes(thumbnails[asked], thumbnails[known], threads)
                twin_of[asked] = np.where(alike >= 0, known[alike], -1)
            # Mirrored and turned images have other thumbnails, but the same features under most descriptors.
            same = asked[identical[asked] == identical[neighbours[asked, 0]]]
            twin_of[same] = neighbours[same, 0]
            advance(1)
    tested, names = fold_of < tests, [name or f"images[{row}]" for row, name in enumerate(everything.names)]
    pairs = {(row, int(twin_of[row])) for row in np.flatnonzero(twin_of >= 0).tolist()}
    return Report(
        descriptor=str(descriptor),
        metric=metric,
        folds=tests if tests > 1 else None,
        classes=classes.tolist(),
        true=labels[tested],
        predicted=classes[predicted[tested]],
        neighbours=classes[members[neighbours[tested]]],
        fisher=separation.fisher,
        seconds={"features": extracted - started, "matching": time.perf_counter() - extracted},
        method=kind.method,
        names=[names[row] for row in np.flatnonzero(tested).tolist()],
        duplicates=[(names[a], names[b]) for a, b in sorted(pairs) if a < b or (b, a) not in pairs],
    )
