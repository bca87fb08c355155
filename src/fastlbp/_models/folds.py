"""Dealing images into folds."""

from __future__ import annotations

import zlib

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.training_set import TrainingSet

Integers = NDArray[np.int64]


def deal(members: Integers, folds: int, seed: int, groups: Integers | None = None) -> Integers:
    """A fold for each image, so that every class is spread evenly over the folds and no group is split."""
    rng = np.random.default_rng(seed)
    if groups is None or len(np.unique(groups)) == len(groups):
        dealt = np.lexsort((rng.permutation(len(members)), members))
        return np.argsort(dealt).astype(np.int64) % folds
    sizes = np.unique(groups, return_counts=True)[1]
    rows_by_group = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    fold_of, class_sizes = np.empty(len(members), np.int64), np.bincount(members)
    held, totals = np.zeros((len(class_sizes), folds)), np.zeros(folds)
    # The largest groups go first, each to the fold that has the least share of its classes so far.
    for group in np.lexsort((rng.permutation(len(sizes)), -sizes)):
        rows = rows_by_group[group]
        classes, counts = np.unique(members[rows], return_counts=True)
        shares = counts / class_sizes[classes]
        fold_of[rows] = fold = np.lexsort((totals, (shares @ held[classes]).round(9)))[0]
        held[classes, fold] += shares
        totals[fold] += len(rows)
    return fold_of


def first_identical(features: NDArray[np.float32]) -> Integers:
    """For each row, the first that is the same. Repeated images give such rows, and often mirrored ones too."""
    first: dict[tuple[int, int], int] = {}
    checksums = ((zlib.crc32(row), zlib.adler32(row)) for row in map(np.ndarray.tobytes, features))
    return np.array([first.setdefault(checksum, row) for row, checksum in enumerate(checksums)], np.int64)


def inner_folds(training: TrainingSet, folds: int) -> Integers:
    """Folds for a model to test itself on, with nothing in one fold that is nearly a repeat of another's."""
    groups = training.groups
    if size := training.window_size:
        # Windows of one image go together, unless a class has too few images; then neighbouring windows do.
        images = np.bincount(np.unique(np.column_stack([training.members, groups]), axis=0)[:, 0])
        patches = training.boxes[:, :2] // (2 * np.array(size)) * (images < folds)[training.members, None]
        groups = np.unique(np.column_stack([groups, patches]), axis=0, return_inverse=True)[1].ravel()
    return deal(training.members, folds, 0, groups[first_identical(training.features)])
