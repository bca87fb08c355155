"""One comparison of queries with a gallery: the work behind `distances`, `nearest` and `Index`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run import search
from fastlbp._core.run.lazy import pieces
from fastlbp._search.gallery import FLOAT64, Gallery, OutOfRange, precision_of, whole_panels
from fastlbp._validation.arguments import check_int, check_threads

Distances = NDArray[np.floating[Any]]

_STEP_COST = 1 << 30  # bins that each thread compares before Python gets a chance to notice Ctrl-C
_LEAST_THREADED_COST = 1 << 20  # with fewer bins to compare, waking threads takes longer than the work
_SHORTLIST_ENTRIES = 1 << 19  # held at once, over all queries


def check_same_size(queries: NDArray[Any], size: int) -> None:
    if queries.shape[1] != size:
        raise ValueError(f"queries have {queries.shape[1]} features, but the gallery has {size}")


class Comparison:
    """Walks over queries and a gallery in steps that fit the cache.

    Sums are in float32 if both sides are. If a block turns out not to fit its range, the whole comparison starts
    again in float64, and only the result is rounded to float32.
    """

    def __init__(self, queries: NDArray[Any], gallery: Gallery, threads: int | None) -> None:
        self.queries, self.gallery, self.packer = queries, gallery, gallery.packer
        self.dtype = FLOAT64 if gallery.precision == FLOAT64 else precision_of(queries)
        threads = check_threads(threads)
        cost = (len(queries) + gallery.packing_cost) * gallery.count * self.packer.pair_cost
        self.threads = 1 if cost < _LEAST_THREADED_COST else thread_budget(threads)
        # Many queries are divided among the threads. With few, each thread takes a share of the gallery.
        self.shares = self.threads if len(queries) < 64 * self.threads else 1

    def distances(self) -> Distances:
        """The matrix of all distances, with a column for each kept row of the gallery."""
        try:
            return self._distances(self.dtype)
        except OutOfRange:
            return self._distances(FLOAT64).astype(self.dtype)

    def nearest(self, k: int) -> tuple[Distances, NDArray[np.int64]]:
        """The k least distances of each query, and their positions among the kept rows of the gallery."""
        k = check_int("k", k, 1)
        if k > self.gallery.count:
            rows = "vectors" if self.gallery.kept is None else "vectors that are not NaN"
            raise ValueError(f"k must be at most the gallery's {self.gallery.count} {rows}, got {k}")
        try:
            return self._nearest(k, self.dtype)
        except OutOfRange:
            return self._nearest(k, FLOAT64)

    def _distances(self, dtype: np.dtype[Any]) -> Distances:
        matrix = np.empty((len(self.queries), self.gallery.count), dtype)
        for rows, queries, columns, models in self._steps(slice(0, len(matrix)), dtype):
            search.fill_matrix(queries, models, matrix[rows, columns], self.shares, self.threads)
        return matrix

    def _nearest(self, k: int, dtype: np.dtype[Any]) -> tuple[Distances, NDArray[np.int64]]:
        count = len(self.queries)
        distances, indices = np.empty((count, k), self.dtype), np.empty((count, k), np.int64)
        for batch in pieces(0, count, max(_SHORTLIST_ENTRIES // (self.shares * k), 1)):
            shortlists = search.Shortlists(batch.stop - batch.start, self.shares, k)
            for rows, queries, columns, models in self._steps(batch, dtype):
                shortlists.improve(queries, rows.start - batch.start, models, columns.start, self.threads)
            least = np.empty((batch.stop - batch.start, k))
            shortlists.finish(least, indices[batch])
            distances[batch] = least
        return distances, indices

    def _steps(
        self, batch: slice, dtype: np.dtype[Any]
    ) -> Iterator[tuple[slice, search.PackedVectors, slice, search.PackedVectors]]:
        """Cover a batch of queries and the gallery with steps: (query rows, packed, gallery rows, packed)."""
        packer, count = self.packer, batch.stop - batch.start
        pairs = self.threads * _STEP_COST // packer.pair_cost
        step_models = whole_panels(pairs // search.QUERIES_PER_PASS)
        if count > search.QUERIES_PER_PASS:  # the models are read more than once, so keep them in the cache
            step_models = min(step_models, packer.gallery_block)
        step_queries = max(pairs // max(min(step_models, self.gallery.count), 1), 1)

        room = packer.allocate(min(packer.query_block, count), dtype, is_gallery=False)
        in_room = None
        for stored, gallery in self.gallery.packed_blocks(dtype, self.threads):
            for block in pieces(batch.start, batch.stop, packer.query_block):
                if block != in_room:
                    numbers = range(block.start, block.stop)
                    prepared = packer.prepare(self.queries[block], numbers, dtype, is_gallery=False)
                    room.part(0, len(prepared)).pack(prepared, self.threads)
                    in_room = block
                for columns in pieces(stored.start, stored.stop, step_models):
                    models = gallery.part(columns.start - stored.start, columns.stop - stored.start)
                    for rows in pieces(block.start, block.stop, step_queries):
                        queries = room.part(rows.start - block.start, rows.stop - block.start)
                        yield rows, queries, columns, models
