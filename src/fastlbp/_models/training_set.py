"""What a model learns from: labelled feature vectors, and what is known of where each came from."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.labels import numbered, to_json

MOST_COPIED = 2000  # training images that have altered copies; with more images than this, copies add little

Rows = NDArray[np.intp]


def spread_over_classes(members: NDArray[np.int64], most: int) -> Rows:
    """Up to `most` rows, in order: the classes take turns, and each gives its rows in a fixed random order."""
    if len(members) <= most:
        return np.arange(len(members))
    by_class = np.lexsort((np.random.default_rng(0).permutation(len(members)), members))
    turns = np.arange(len(members)) - np.searchsorted(members[by_class], members[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[:most]])


def named_groups(names: NDArray[Any]) -> NDArray[np.int64]:
    """A number that depends on the name alone, so that images added later join the groups that they belong to."""
    distinct, places = numbered(names)
    digests = (hashlib.sha256(json.dumps(to_json(name)).encode()).digest() for name in distinct.tolist())
    return np.array([-1 - int.from_bytes(digest[:7]) for digest in digests], np.int64)[places]


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingSet:
    """A row for each training image, or for each training window. It is never changed in place."""

    features: NDArray[np.float32]
    classes: NDArray[Any]
    members: NDArray[np.int64]  # each row's place in `classes`
    names: list[str | None]
    pixels: NDArray[np.int64]  # how many each row counted, or 0 if that is not known
    # Rows of one group, such as the windows of one image, are not independent. Named groups are negative.
    groups: NDArray[np.int64]
    boxes: NDArray[np.int64]  # top, left, bottom and right of each window, and zeros for a whole image
    copies: NDArray[np.float32]  # (rows that have copies, kinds of copy, features)
    copied: Rows  # which rows those are, ascending

    @classmethod
    def of(cls, features: NDArray[Any], labels: NDArray[Any], **known: Any) -> TrainingSet:
        """With whichever of the other fields are known. Without `groups`, each row is a group of its own."""
        count, size = features.shape
        classes, members = numbered(labels)
        unknown: dict[str, Any] = {
            "names": [None] * count,
            "pixels": np.zeros(count, np.int64),
            "groups": np.arange(count),
            "boxes": np.zeros((count, 4), np.int64),
            "copies": np.empty((0, 0, size), np.float32),
            "copied": np.empty(0, np.intp),
        }
        return cls(features, classes, members, **(unknown | known))

    def __len__(self) -> int:
        return len(self.members)

    @property
    def labels(self) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes[self.members]
        return labels

    @property
    def window_size(self) -> tuple[int, int] | None:
        """Of the windows that it holds, if it holds any."""
        height, width = (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=0).tolist()
        return (height, width) if height else None

    def rows_by_class(self) -> list[Rows]:
        order = np.argsort(self.members, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.members))[:-1])

    def only(self, kept: NDArray[np.bool_]) -> TrainingSet:
        """The rows that are marked, with their copies. Classes that have no row left are dropped."""
        present, members = np.unique(self.members[kept], return_inverse=True)
        with_copies = kept[self.copied]
        return TrainingSet(
            self.features[kept],
            self.classes[present],
            members.astype(np.int64),
            [name for name, keep in zip(self.names, kept.tolist(), strict=True) if keep],
            self.pixels[kept],
            self.groups[kept],
            self.boxes[kept],
            self.copies[with_copies],
            np.cumsum(kept)[self.copied[with_copies]] - 1,
        )

    def extended(self, others: Sequence[TrainingSet]) -> TrainingSet:
        """With more rows. Known classes keep their places, and new ones follow them."""
        classes, members, groups, copied = self.classes, [self.members], [self.groups], [self.copied]
        rows, next_group = len(self), self.groups.max(initial=-1) + 1
        for other in others:
            classes, places = numbered(other.classes, classes)
            members.append(places[other.members])
            groups.append(np.where(other.groups < 0, other.groups, other.groups + next_group))
            next_group += other.groups.max(initial=-1) + 1
            copied.append(other.copied + rows)
            rows += len(other)
        parts, all_members, all_copied = [self, *others], np.concatenate(members), np.concatenate(copied)
        copies = np.concatenate([part.copies for part in parts if len(part.copies)] or [self.copies])
        if len(all_copied) > MOST_COPIED:
            kept = spread_over_classes(all_members[all_copied], MOST_COPIED)
            copies, all_copied = copies[kept], all_copied[kept]
        return TrainingSet(
            np.concatenate([part.features for part in parts]),
            classes,
            all_members,
            [name for part in parts for name in part.names],
            np.concatenate([part.pixels for part in parts]),
            np.concatenate(groups),
            np.concatenate([part.boxes for part in parts]),
            copies,
            all_copied,
        )
