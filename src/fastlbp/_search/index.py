"""A gallery that is checked and packed once, for many searches."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._search.comparison import Comparison, Distances, check_same_size
from fastlbp._search.gallery import Gallery, PackedGallery, Packer
from fastlbp._search.metrics import Metric, as_vectors
from fastlbp.descriptors import Descriptor, parse_descriptor


def _findable_rows(features: NDArray[Any], block: int) -> NDArray[np.int64] | None:
    """The numbers of the rows that are not all NaN, or None if that is every row."""
    missing = np.isnan(features[:, 0])
    for rows in pieces(0, len(features), block):
        if missing[rows].any():
            missing[rows] = np.isnan(features[rows]).all(axis=1)
    return np.flatnonzero(~missing).astype(np.int64, copy=False) if missing.any() else None


class Index:
    """A gallery of feature vectors that is checked and packed once, for many exact searches.

    It gives what `nearest` and `distances` give, to the bit. It holds its own copy of the features and never
    changes, so any number of threads may search it at once. It can be pickled, and loaded on another processor.

    Parameters
    ----------
    features : array_like of shape (G, features)
        A row that is all NaN, as an unreadable image leaves, keeps its number but is never found.
    metric, descriptor, bin_weights
        As for `distances`.

    Notes
    -----
    Give a float32 index float32 queries. Other queries are compared in float64, for which the gallery is packed
    again on each call.

    Examples
    --------
    >>> index = Index([[0.5, 0.5], [np.nan, np.nan], [1.0, 0.0]])
    >>> index
    <Index of 3 vectors (1 of NaN), 2 float64 features each, metric='chi2'>
    >>> index.search([0.9, 0.1], k=2)[1]
    array([[2, 0]])
    """

    def __init__(
        self,
        features: ArrayLike,
        metric: Metric = "chi2",
        *,
        descriptor: Descriptor | str | None = None,
        bin_weights: ArrayLike | None = None,
    ) -> None:
        features = as_vectors(features, "features")
        self._length, self._metric = len(features), metric
        self._descriptor = None if descriptor is None else parse_descriptor(descriptor)
        self._bin_weights = None if bin_weights is None else np.array(bin_weights, np.float64)
        packer = Packer(metric, self._descriptor, self._bin_weights, features.shape[1])
        self._gallery = PackedGallery(
            Gallery(features, packer, _findable_rows(features, packer.gallery_block))
        )

    def search(
        self, queries: ArrayLike, k: int = 1, *, threads: int | None = None
    ) -> tuple[Distances, NDArray[np.int64]]:
        """The k nearest vectors of the index to each query.

        Parameters
        ----------
        queries : array_like of shape (Q, features)
            A single vector counts as one row.
        k : int
            How many to find for each query: at most the number of rows that are not NaN.
        threads : int, optional
            The most threads to use. By default, one for each core. The result does not depend on it.

        Returns
        -------
        distances, indices : ndarray of shape (Q, k)
            The nearest first, and of equal distances the earliest. Indices count every row that the index was
            given, including those of NaN.
        """
        distances, indices = self._comparison(queries, threads).nearest(k)
        kept = self._gallery.kept
        return distances, indices if kept is None else kept[indices]

    def distances(self, queries: ArrayLike, *, threads: int | None = None) -> Distances:
        """The distance from each query to each vector of the index.

        Parameters
        ----------
        queries, threads
            As for `search`.

        Returns
        -------
        ndarray of shape (Q, len(index))
            The distance to a row of NaN is infinite.
        """
        found = self._comparison(queries, threads).distances()
        if self._gallery.kept is None:
            return found
        matrix = np.full((len(found), len(self)), np.inf, found.dtype)
        matrix[:, self._gallery.kept] = found
        return matrix

    def _comparison(self, queries: ArrayLike, threads: int | None) -> Comparison:
        queries = as_vectors(queries, "queries")
        check_same_size(queries, self._gallery.packer.size)
        return Comparison(queries, self._gallery, threads)

    def __len__(self) -> int:
        """The number of rows that the index was given, including those of NaN."""
        return self._length

    def __repr__(self) -> str:
        gallery = self._gallery
        missing = "" if gallery.kept is None else f" ({len(self) - gallery.count} of NaN)"
        descriptor = "" if self._descriptor is None else f", descriptor={str(self._descriptor)!r}"
        weights = "" if self._bin_weights is None else ", with bin weights"
        return (
            f"<Index of {len(self)} vectors{missing}, {gallery.packer.size} {gallery.precision} features each, "
            f"metric={self._metric!r}{descriptor}{weights}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's arguments. The packed layout depends on the processor, so it is not saved."""
        gallery = self._gallery
        features = np.full((len(self), gallery.packer.size), np.nan, gallery.precision)
        for rows in gallery.blocks():
            features[rows if gallery.kept is None else gallery.kept[rows]] = gallery.read(rows)
        return {
            "features": features,
            "metric": self._metric,
            "descriptor": self._descriptor,
            "bin_weights": self._bin_weights,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)
