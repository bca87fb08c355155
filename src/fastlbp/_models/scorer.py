"""The learned score of each class: a kernel ridge regression, less the log of the distance to the class.

Each half covers for the other. The regression alone is thrown by a change of light, and the distance alone by
small, noisy images.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._models.cholesky import Cholesky, Matrix
from fastlbp._models.examples import Examples
from fastlbp._models.training_set import Rows, spread_over_classes
from fastlbp._models.whitening import Embedding, fit_embedding

_MOST_CENTRES = 5000  # examples that the regression is fitted to
# With more classes than this, too few centres are left for each, and the distance decides alone.
_MOST_REGRESSED = 1000
_RIDGE = 0.1
_LEAST_DISTANCE = 1e-5  # of the mean squared distance; below it float32 has only rounding


def _squared_lengths(points: Matrix) -> Matrix:
    lengths: Matrix = np.einsum("ij,ij->i", points, points)
    return lengths


def _squared_distances(points: Matrix, others: Matrix, other_lengths: Matrix) -> Matrix:
    distances = (-2 * points) @ others.T
    distances += other_lengths
    distances += _squared_lengths(points)[:, None]
    return distances


class Scorer(NamedTuple):
    """All that scoring needs."""

    embedding: Embedding
    points: Matrix  # every example, embedded, in the order of their classes
    lengths: Matrix  # squared
    members: NDArray[np.int64]  # each point's class
    kind_of: Rows  # each point's kind of copy, or -1 for an original
    centres: Rows  # the points that the regression uses
    coefficients: Matrix  # (centres, classes)

    @classmethod
    def of(cls, examples: Examples, embedding: Embedding, centres: Rows, coefficients: Matrix) -> Scorer:
        """From what has been learnt. Only the points are left to compute."""
        order = np.argsort(examples.members, kind="stable")
        points = embedding.of_examples(examples, order)
        members = examples.members[order]
        kind_of = examples.kind_of[order]
        return cls(embedding, points, _squared_lengths(points), members, kind_of, centres, coefficients)

    @classmethod
    def fit(cls, examples: Examples, columns: Rows, weights: Matrix) -> Scorer:
        members, classes = np.sort(examples.members), len(examples.training.classes)
        centres = spread_over_classes(members, _MOST_CENTRES if classes <= _MOST_REGRESSED else 0)
        unfitted = np.zeros((len(centres), classes), np.float32)
        scorer = cls.of(examples, fit_embedding(examples, columns, weights), centres, unfitted)
        if not len(centres):
            return scorer
        return scorer._replace(coefficients=_regression(scorer.points[centres], members[centres], classes))

    def blocks(self, count: int) -> list[slice]:
        """Of queries: many enough for fast matrix products, and few enough for their distances to fit in memory."""
        return list(pieces(0, count, min(max((1 << 22) // len(self.points), 16), 256)))

    def distances(self, features: Matrix) -> Matrix:
        """Squared, from each query to each point."""
        return _squared_distances(self.embedding(features), self.points, self.lengths)

    def closeness(self, distances: Matrix, used: NDArray[np.bool_] | None = None) -> Matrix:
        """Minus the log of the distance to each class's nearest point, among those that are `used`."""
        members, distances = (
            (self.members, distances) if used is None else (self.members[used], distances[:, used])
        )
        starts = np.flatnonzero(np.diff(members, prepend=-1))
        nearest = np.full((len(distances), self.coefficients.shape[1]), np.inf, np.float32)
        nearest[:, members[starts]] = np.minimum.reduceat(distances, starts, axis=1)
        closeness: Matrix = -np.log(np.maximum(nearest, _LEAST_DISTANCE))
        return closeness

    def scores(self, distances: Matrix) -> Matrix:
        """For each query and class. It is minus infinity for a class that has no example."""
        kernel = -(
            distances if len(self.centres) == len(self.points) else distances.take(self.centres, axis=1)
        )
        scores = self.closeness(distances)
        scores += np.exp(kernel, out=kernel) @ self.coefficients
        return scores


def _regression(centres: Matrix, members: NDArray[np.int64], classes: int) -> Matrix:
    """Kernel ridge regression of the centred one-hot classes, with the kernel exp(-squared distance)."""
    lengths = _squared_lengths(centres)

    def lower_rows(rows: slice) -> Matrix:
        kernel = np.exp(-_squared_distances(centres[rows], centres[: rows.stop], lengths[: rows.stop]))
        kernel[:, rows] += _RIDGE * np.eye(len(kernel), dtype=np.float32)
        return kernel

    targets = (members[:, None] == np.arange(classes)).astype(np.float32)
    return Cholesky(len(centres), lower_rows).solve(targets - targets.mean(axis=0))
