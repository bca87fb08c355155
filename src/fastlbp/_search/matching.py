"""Distances between feature vectors, and the nearest of a gallery."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.dispatch import search_kernels
from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run import search
from fastlbp._core.run.lazy import pieces
from fastlbp._search.metrics import METRICS, as_vectors, bin_factors, largest_magnitude, starts_of, terms_of
from fastlbp._validation.arguments import check_int, check_threads
from fastlbp.descriptors import Descriptor

T = TypeVar("T")
Distances = NDArray[np.floating[Any]]

_BLOCK_ITEMS = 1 << 20  # features packed at once
_STEP_SUMMANDS = 1 << 30  # for each thread between two chances for Ctrl-C
_LEAST_LIKELIHOOD = 1e-10  # stands for an empty bin of the model


class _OutOfRange(Exception):
    """The features are too large or too small for float32's products."""


class _Comparison:
    """Checked arguments, and the walk over them in blocks that fit the cache."""

    def __init__(
        self, queries: Any, gallery: Any, metric: str, descriptor: Descriptor | str | None, bin_weights: Any,
        threads: int | None,
    ) -> None:  # fmt: skip
        self.queries, self.gallery = as_vectors(queries, "queries"), as_vectors(gallery, "gallery")
        size = self.queries.shape[1]
        if self.gallery.shape[1] != size:
            raise ValueError(f"queries have {size} features, but the gallery has {self.gallery.shape[1]}")
        self.terms = terms_of(metric, descriptor, size)
        self.factors = None if bin_weights is None else bin_factors(bin_weights, self.terms)
        single = all(v.dtype.kind == "f" and v.itemsize <= 4 for v in (self.queries, self.gallery))
        self.dtype = np.dtype(np.float32 if single else np.float64)

        def repeats(metric: str, rows: int, columns: int) -> int:
            return {"exhaustive": columns, "pd2": 4, "cross-scale": rows, "cross-scale-min": rows}.get(
                metric, 1
            )

        self._pair_cost = 8 + sum(term.rows * term.columns * repeats(*term[:3]) for term in self.terms)
        threads = check_threads(threads)
        brief = (len(self.queries) + 16) * len(self.gallery) * self._pair_cost < 1 << 20
        self.threads = 1 if brief else thread_budget(threads)
        self.shares = self.threads if len(self.queries) < 64 * self.threads else 1

    def _prepared(self, name: str, rows: slice, dtype: np.dtype[Any]) -> NDArray[Any]:
        vectors = getattr(self, name)[rows]
        largest = largest_magnitude(vectors, name, self.terms, rows.start)
        if self.terms[0].metric == "loglikelihood" and name == "gallery":
            vectors = -np.log(np.maximum(vectors, _LEAST_LIKELIHOOD, dtype=dtype))
        elif self.factors is not None:
            vectors, largest = vectors * self.factors, largest * self.factors.max()
        if dtype == np.float32 and largest and not 2.0**-16 < largest < 2.0**38:
            raise _OutOfRange
        return np.require(vectors, dtype, ["C", "A"])

    def blocks(
        self, dtype: np.dtype[Any], wanted: slice
    ) -> Iterator[tuple[slice, search.Vectors, slice, search.Vectors]]:
        """Some of the wanted queries and some of the gallery: which they are, and the same packed."""
        terms = [
            (METRICS.index(term.metric), term.weight, start, term.rows, term.columns)
            for term, start in zip(self.terms, starts_of(self.terms), strict=False)
        ]
        metric = search.Metric(terms, search_kernels(dtype.itemsize))
        fitting = max(_BLOCK_ITEMS // self.queries.shape[1], 1)
        pairs = self.threads * _STEP_SUMMANDS // self._pair_cost
        models = max(min(fitting, pairs // 16, len(self.gallery)), 1)
        asked = max(min(fitting, pairs // models, wanted.stop - wanted.start), 1)
        gallery = search.Vectors(metric, models, dtype.itemsize, True)
        queries = search.Vectors(metric, asked, dtype.itemsize, False)
        for columns in pieces(0, len(self.gallery), models):
            gallery.fill(self._prepared("gallery", columns, dtype), self.threads)
            for rows in pieces(wanted.start, wanted.stop, asked):
                if columns.start == 0 or asked < wanted.stop - wanted.start:
                    queries.fill(self._prepared("queries", rows, dtype), self.threads)
                yield rows, queries, columns, gallery

    def in_enough_precision(self, compute: Callable[[np.dtype[Any]], T]) -> T:
        try:
            return compute(self.dtype)
        except _OutOfRange:
            return compute(np.dtype(np.float64))


def distances(
    queries: Any,
    gallery: Any,
    metric: str = "chi2",
    *,
    descriptor: Descriptor | str | None = None,
    bin_weights: Any = None,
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

    Returns
    -------
    ndarray of shape (Q, G)
        float32 if both arguments are, and otherwise float64.

    Examples
    --------
    >>> distances([[0.9, 0.1]], [[0.5, 0.5]]).round(3)
    array([[0.381]])
    """
    job = _Comparison(queries, gallery, metric, descriptor, bin_weights, threads)

    def compute(dtype: np.dtype[Any]) -> Distances:
        matrix = np.empty((len(job.queries), len(job.gallery)), dtype)
        for rows, some_queries, columns, models in job.blocks(dtype, slice(0, len(matrix))):
            search.fill_matrix(some_queries, models, matrix[rows, columns], job.shares, job.threads)
        return matrix

    return job.in_enough_precision(compute).astype(job.dtype, copy=False)


def nearest(
    queries: Any,
    gallery: Any,
    k: int = 1,
    metric: str = "chi2",
    *,
    descriptor: Descriptor | str | None = None,
    bin_weights: Any = None,
    threads: int | None = None,
) -> tuple[Distances, NDArray[np.int64]]:
    """The k nearest vectors of the gallery to each query: what sorting `distances` gives, without its matrix.

    Parameters
    ----------
    k : int
    queries, gallery, metric, descriptor, bin_weights, threads
        As for `distances`.

    Returns
    -------
    distances, indices : ndarray of shape (Q, k)
        The nearest first. Of equal distances, the earliest in the gallery comes first.
    """
    job = _Comparison(queries, gallery, metric, descriptor, bin_weights, threads)
    k = check_int("k", k, 1)
    if k > len(job.gallery):
        raise ValueError(f"k must be at most the gallery's {len(job.gallery)} vectors, got {k}")

    def compute(dtype: np.dtype[Any]) -> tuple[Distances, NDArray[np.int64]]:
        found, where = np.empty((len(job.queries), k), job.dtype), np.empty((len(job.queries), k), np.int64)
        for wanted in pieces(0, len(found), max(_BLOCK_ITEMS // 2 // (job.shares * k), 1)):
            shape = (wanted.stop - wanted.start, job.shares, k)
            least, indices = np.full(shape, np.inf), np.full(shape, np.iinfo(np.int64).max)
            for rows, some_queries, columns, models in job.blocks(dtype, wanted):
                own = slice(rows.start - wanted.start, rows.stop - wanted.start)
                search.improve_shortlists(
                    some_queries, models, columns.start, least[own], indices[own], job.threads
                )
            least, indices = least.reshape(shape[0], -1), indices.reshape(shape[0], -1)
            best = np.lexsort((indices, least))[:, :k] if job.shares * k > 1 else np.zeros_like(indices)
            found[wanted], where[wanted] = (
                np.take_along_axis(least, best, 1),
                np.take_along_axis(indices, best, 1),
            )
        return found, where

    return job.in_enough_precision(compute)
