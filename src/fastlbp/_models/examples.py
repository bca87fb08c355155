"""The vectors that one fit of the learned model sees: training images and their altered copies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._models.cholesky import Matrix
from fastlbp._models.training_set import Rows, TrainingSet, spread_over_classes


class Examples(NamedTuple):
    """Some rows of a training set, and some kinds of their copies. Nothing is gathered until it is asked for.

    The examples are numbered: first the originals, and then all the copies of one kind after another.
    """

    training: TrainingSet
    rows: Rows  # of the training set
    copy_rows: Rows  # of its copies
    kinds: Rows

    @classmethod
    def of(cls, training: TrainingSet, kept: NDArray[np.bool_], kinds: Rows) -> Examples:
        return cls(training, np.flatnonzero(kept), np.flatnonzero(kept[training.copied]), kinds)

    @property
    def total(self) -> int:
        return len(self.rows) + len(self.kinds) * len(self.copy_rows)

    @property
    def originals(self) -> Rows:
        """For each example, the row that it is or that it was copied from."""
        return np.concatenate([self.rows, np.tile(self.training.copied[self.copy_rows], len(self.kinds))])

    @property
    def members(self) -> NDArray[np.int64]:
        """Each example's class."""
        return self.training.members[self.originals]

    @property
    def kind_of(self) -> Rows:
        """Each example's kind of copy, or -1 for an original."""
        return np.repeat([-1, *self.kinds], [len(self.rows), *[len(self.copy_rows)] * len(self.kinds)])

    def sample(self, most: int) -> Rows:
        """The numbers of up to `most` examples, from every class."""
        return spread_over_classes(self.members, most)

    def take(self, numbers: Rows) -> Matrix:
        """The features of these examples."""
        is_original = numbers < len(self.rows)
        kind, row = np.divmod(numbers[~is_original] - len(self.rows), max(len(self.copy_rows), 1))
        taken = np.empty((len(numbers), self.training.features.shape[1]), np.float32)
        taken[is_original] = self.training.features[self.rows[numbers[is_original]]]
        taken[~is_original] = self.training.copies[self.copy_rows[row], self.kinds[kind]]
        return taken
