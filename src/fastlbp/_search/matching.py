"""Distances between feature vectors, and the nearest of a gallery."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._search.comparison import Comparison, Distances, check_same_size
from fastlbp._search.gallery import Gallery, Packer
from fastlbp._search.metrics import Metric, as_vectors
from fastlbp.descriptors import Descriptor


def _comparison(
    queries: ArrayLike, gallery: ArrayLike, metric: Metric, descriptor: Descriptor | str | None,
    bin_weights: ArrayLike | None, threads: int | None,
) -> Comparison:  # fmt: skip
    queries, gallery = as_vectors(queries, "queries"), as_vectors(gallery, "gallery")
    check_same_size(queries, gallery.shape[1])
    packer = Packer(metric, descriptor, bin_weights, gallery.shape[1])
    return Comparison(queries, Gallery(gallery, packer), threads)


def distances(
    queries: ArrayLike,
    gallery: ArrayLike,
    metric: Metric = "chi2",
    *,
    descriptor: Descriptor | str | None = None,
    bin_weights: ArrayLike | None = None,
    threads: int | None = None,
) -> Distances:
    """The distance from each query to each vector of the gallery. Lower is nearer.

    Parameters
    ----------
    queries : array_like of shape (Q, features)
    gallery : array_like of shape (G, features)
        A single vector counts as one row.
    metric : str
        For a query a and a model b: ``"chi2"`` is Σ (a - b)² / (a + b); ``"l1"`` and ``"l2"`` are the norms of
        a - b; ``"intersection"`` is Σ a - Σ min(a, b); ``"loglikelihood"`` is -Σ a log max(b, 1e-10).
        These need the descriptor: ``"exhaustive"``, ``"pd1"`` and ``"pd2"``, the least chi² over the rolls of
        a u2 matrix; ``"cross-scale"`` and ``"cross-scale-min"``, between the levels of a pyramid; and
        ``"auto"``, which gives each part of the descriptor its own.
    descriptor : Descriptor or str, optional
        With a sum of descriptors, the distance is the weighted sum of each part's.
    bin_weights : array_like, optional
        A factor for each feature's summand. For a pyramid, those of one level will do.
    threads : int, optional
        The most threads to use. By default, one for each core. The result does not depend on it.

    Returns
    -------
    ndarray of shape (Q, G)
        float32 if both arguments are, and otherwise float64.

    Examples
    --------
    >>> distances([[0.9, 0.1]], [[0.5, 0.5]]).round(3)
    array([[0.381]])
    """
    return _comparison(queries, gallery, metric, descriptor, bin_weights, threads).distances()


def nearest(
    queries: ArrayLike,
    gallery: ArrayLike,
    k: int = 1,
    metric: Metric = "chi2",
    *,
    descriptor: Descriptor | str | None = None,
    bin_weights: ArrayLike | None = None,
    threads: int | None = None,
) -> tuple[Distances, NDArray[np.int64]]:
    """The k nearest vectors of the gallery to each query: what sorting `distances` gives, without its matrix.

    Parameters
    ----------
    k : int
        How many to find for each query: at most the length of the gallery.
    queries, gallery, metric, descriptor, bin_weights, threads
        As for `distances`.

    Returns
    -------
    distances, indices : ndarray of shape (Q, k)
        The nearest first. Of equal distances, the earliest in the gallery comes first.

    See Also
    --------
    Index : Checks and packs a gallery once, for many searches.

    Examples
    --------
    >>> nearest([0.9, 0.1], [[0.5, 0.5], [1.0, 0.0], [0.0, 1.0]], k=2)[1]
    array([[1, 0]])
    """
    return _comparison(queries, gallery, metric, descriptor, bin_weights, threads).nearest(k)
