"""A linear map under which the images of one class lie close together.

It shrinks the directions in which images vary within their class, or when they are blurred, noisy or turned. Of
the result it keeps the directions that vary most.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastlbp._core.run.lazy import pieces
from fastlbp._models.cholesky import Cholesky, Matrix
from fastlbp._models.examples import Examples
from fastlbp._models.training_set import Rows

_DIRECTIONS = 512
# The weight of a copy's difference from its original, beside an image's difference from its class's mean.
_COPY_WEIGHT = 0.15
_SHRINKAGE = 3  # this many times the mean variance within classes is added in every direction
# Directions are found from this many examples. It is also the most features that are whitened as they are.
_MOST_SAMPLED = 2400
_BLOCK_ITEMS = 1 << 21


class Embedding(NamedTuple):
    """From features to coordinates. Square roots come first, which makes Euclidean distance Hellinger's."""

    columns: Rows  # the features that are used
    centre: Matrix  # of their roots
    matrix: Matrix  # or, while the embedding is being fitted, a factor for each root

    def __call__(self, features: Matrix) -> Matrix:
        roots = np.sqrt(features.take(self.columns, axis=1), dtype=np.float32)
        roots -= self.centre
        return roots @ self.matrix if self.matrix.ndim == 2 else np.multiply(roots, self.matrix, out=roots)

    def followed_by(self, matrix: Matrix) -> Embedding:
        return self._replace(
            matrix=self.matrix @ matrix if self.matrix.ndim == 2 else self.matrix[:, None] * matrix
        )

    def of_examples(self, examples: Examples, numbers: Rows) -> Matrix:
        coordinates = np.empty((len(numbers), self.matrix.shape[-1]), np.float32)
        for some in _blocks(examples, 0, len(numbers)):
            coordinates[some] = self(examples.take(numbers[some]))
        return coordinates


def _blocks(examples: Examples, start: int, stop: int) -> Iterator[slice]:
    return pieces(start, stop, max(_BLOCK_ITEMS // examples.training.features.shape[1], 1))


def _within_classes(examples: Examples, embed: Embedding) -> Iterator[Matrix]:
    """Each original less the mean of its class, in blocks."""
    members = examples.members[: len(examples.rows)]
    shared = np.flatnonzero(np.bincount(members)[members] > 1)  # an image alone in its class tells nothing
    shared = shared[np.argsort(members[shared], kind="stable")]
    _, places, sizes = np.unique(members[shared], return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), embed.matrix.shape[-1]), np.float32)
    for some in _blocks(examples, 0, len(shared)):
        classes, starts = np.unique(places[some], return_index=True)
        means[classes] += np.add.reduceat(embed(examples.take(shared[some])), starts) / sizes[classes, None]
    for some in _blocks(examples, 0, len(shared)):
        yield embed(examples.take(shared[some])) - means[places[some]]


def _changes_by_copying(examples: Examples, embed: Embedding) -> Iterator[Matrix]:
    """Each copy less its original, in blocks."""
    originals, features = examples.originals, examples.training.features
    for some in _blocks(examples, len(examples.rows), examples.total):
        yield embed(examples.take(np.arange(some.start, some.stop))) - embed(features[originals[some]])


def _regularised_scatter(examples: Examples, embed: Embedding) -> Matrix:
    """Of the variation that says nothing about the class."""
    size, features = embed.matrix.shape[-1], examples.training.features.shape[1]
    scatter = np.zeros((size, size), np.float32)
    for block in _within_classes(examples, embed):
        scatter += block.T @ block
    within, freedom = float(scatter.trace()), len(examples.rows) - len(np.unique(examples.members))
    # Only some images have copies if there are very many, and those then stand for the rest.
    copy_weight = np.float32(_COPY_WEIGHT**2 * len(examples.rows) / max(len(examples.copy_rows), 1))
    for block in _changes_by_copying(examples, embed):
        scatter += copy_weight * (block.T @ block)
    if within < 1e-6 * scatter.trace():  # no class has two different images
        within, freedom = float(scatter.trace()), examples.total - len(examples.rows)
    shrinkage = _SHRINKAGE * within / max(min(freedom, features), 1)
    # The least that float32 can factorise, and that does not blow rounding up into differences.
    scatter[np.diag_indices(size)] += max(shrinkage, 1e-5 * float(scatter.trace()), 1e-6)
    return scatter


def _orthonormal(columns: Matrix) -> Matrix:
    return np.linalg.qr(columns).Q.astype(np.float32)


def _leading_directions(vectors: Matrix) -> Matrix:
    """Orthonormal columns that span nearly the same space as the leading principal directions."""
    if vectors.shape[1] <= _DIRECTIONS:
        return np.eye(vectors.shape[1], dtype=np.float32)
    # Random directions that have been through the scatter three times lie close to the leading ones.
    directions = np.random.default_rng(0).standard_normal((vectors.shape[1], _DIRECTIONS), np.float32)
    for _ in range(3):
        directions = _orthonormal(vectors.T @ (vectors @ directions))
    return directions


def fit_embedding(examples: Examples, columns: Rows, weights: Matrix) -> Embedding:
    """Whiten these columns of the features, whose squared differences have these weights.

    The result is scaled so that the mean squared distance between examples is 1.
    """
    sample = examples.sample(_MOST_SAMPLED)
    embed = Embedding(columns, np.zeros(len(columns), np.float32), np.sqrt(weights))
    sampled = embed._replace(matrix=np.ones_like(weights)).of_examples(examples, sample)
    embed = embed._replace(centre=sampled.mean(axis=0))
    sampled -= embed.centre
    sampled *= embed.matrix
    # Bring the vectors to a length of about 1, so that the least shrinkage means the same for any descriptor.
    scale = np.float32(1 / (np.sqrt(np.square(sampled).sum(axis=1, dtype=np.float64).mean()) or 1))
    embed, sampled = embed._replace(matrix=embed.matrix * scale), np.multiply(sampled, scale, out=sampled)
    if 2 * len(sample) < len(columns) or len(columns) > _MOST_SAMPLED:
        # Few examples span few directions, and it is much quicker to work in those alone.
        basis = _orthonormal(sampled.T)
        embed, sampled = embed.followed_by(basis), sampled @ basis
    scatter = _regularised_scatter(examples, embed)
    factor = Cholesky(len(scatter), lambda rows: scatter[rows, : rows.stop])
    whitened = factor.whiten(sampled)
    directions = _leading_directions(whitened)
    mean_squared_distance = 2 * float(np.square(whitened @ directions).sum()) / len(sample)
    return embed.followed_by(
        factor.back_substitute(directions / np.float32(np.sqrt(mean_squared_distance) or 1))
    )
