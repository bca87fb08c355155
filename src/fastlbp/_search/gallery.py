"""The vectors that queries are compared with, and how they reach the kernels: checked, weighted and packed.

A `Gallery` packs one block of rows at a time, so it needs little memory however large it is. A `PackedGallery`
packs all its rows once, for many searches.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._core.platform.dispatch import search_kernels
from fastlbp._core.run import search
from fastlbp._core.run.lazy import pieces
from fastlbp._search.metrics import bin_factors, largest_magnitude, pair_cost, terms_of
from fastlbp.descriptors import Descriptor

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

_BLOCK_ITEMS = 1 << 20  # features that are checked and packed at once
_LEAST_LIKELIHOOD = 1e-10  # stands for an empty bin of the model


class OutOfRange(Exception):
    """The features are so large or so small that their products do not fit float32."""


def precision_of(vectors: NDArray[Any]) -> np.dtype[Any]:
    """float32 for floats that are no wider than it, and float64 for all other numbers."""
    return FLOAT32 if vectors.dtype.kind == "f" and vectors.itemsize <= 4 else FLOAT64


class Packer:
    """A checked metric for vectors of `size` features, which gets them ready for the kernels."""

    def __init__(
        self, metric: str, descriptor: Descriptor | str | None, bin_weights: ArrayLike | None, size: int
    ) -> None:
        self.size = size
        self.terms = terms_of(metric, descriptor, size)
        self.factors = None if bin_weights is None else bin_factors(bin_weights, self.terms)
        self.pair_cost = pair_cost(self.terms)
        self.query_block = max(_BLOCK_ITEMS // size, 1)
        self.gallery_block = whole_panels(self.query_block)
        self._compiled: dict[np.dtype[Any], search.CompiledMetric] = {}

    def allocate(self, count: int, dtype: np.dtype[Any], *, is_gallery: bool) -> search.PackedVectors:
        if dtype not in self._compiled:
            kernel_set = search_kernels(dtype.itemsize)
            self._compiled[dtype] = search.CompiledMetric(self.terms, kernel_set, dtype.itemsize)
        return search.allocate_vectors(self._compiled[dtype], count, is_gallery)

    def prepare(
        self,
        vectors: NDArray[Any],
        row_numbers: range | NDArray[np.int64],
        dtype: np.dtype[Any],
        *,
        is_gallery: bool,
    ) -> NDArray[Any]:
        """Check, weigh and convert one block. An error names a bad row by its entry in `row_numbers`."""
        largest = largest_magnitude(vectors, "gallery" if is_gallery else "queries", self.terms, row_numbers)
        if is_gallery and self.terms[0].metric == "loglikelihood":
            vectors = -np.log(np.maximum(vectors, _LEAST_LIKELIHOOD, dtype=dtype))
        elif self.factors is not None:
            vectors, largest = vectors * self.factors, largest * self.factors.max()
        if dtype == FLOAT32 and largest and not 2.0**-16 < largest < 2.0**38:
            raise OutOfRange
        vectors = np.ascontiguousarray(vectors, dtype)
        return vectors if vectors.flags.aligned else vectors.copy()


def whole_panels(rows: int) -> int:
    """Round a number of gallery rows down to whole panels, but to no less than one."""
    return max(rows - rows % search.PANEL_ROWS, search.PANEL_ROWS)


class Gallery:
    """The rows of an array, or only those numbered in `kept`, which are packed as each search reads them."""

    packing_cost = 16  # packing a row takes about as long as comparing it with this many queries

    def __init__(self, vectors: NDArray[Any], packer: Packer, kept: NDArray[np.int64] | None = None) -> None:
        self.packer, self.kept = packer, kept
        self.count = len(vectors if kept is None else kept)
        self.precision = precision_of(vectors)
        self._vectors = vectors

    def read(self, rows: slice) -> NDArray[Any]:
        """The features of a block, as they were given. `rows` counts the kept rows only."""
        return self._vectors[rows if self.kept is None else self.kept[rows]]

    def blocks(self) -> Iterator[slice]:
        return pieces(0, self.count, self.packer.gallery_block)

    def copy_features(self) -> NDArray[Any]:
        """The features of all the kept rows, in a new array."""
        features = np.empty((self.count, self.packer.size), self.read(slice(0, 0)).dtype)
        for rows in self.blocks():
            features[rows] = self.read(rows)
        return features

    def prepared(self, rows: slice, dtype: np.dtype[Any]) -> NDArray[Any]:
        numbers = range(rows.start, rows.stop) if self.kept is None else self.kept[rows]
        return self.packer.prepare(self.read(rows), numbers, dtype, is_gallery=True)

    def packed_blocks(
        self, dtype: np.dtype[Any], threads: int
    ) -> Iterator[tuple[slice, search.PackedVectors]]:
        """Each block's rows and its packed vectors, which the next block overwrites."""
        room = self.packer.allocate(min(self.packer.gallery_block, self.count), dtype, is_gallery=True)
        for rows in self.blocks():
            packed = room.part(0, rows.stop - rows.start)
            packed.pack(self.prepared(rows, dtype), threads)
            yield rows, packed


class PackedGallery(Gallery):
    """A packed copy of another gallery. Searches only read it, so threads can share it.

    The features as given are still needed, for pickling and for queries that need float64. Usually unpacking
    gives them back exactly, and the packed copy is the only one. If not, as with bin weights, a second is kept.
    """

    packing_cost = 1  # the rows only have to be read from memory

    def __init__(self, source: Gallery) -> None:
        self.packer, self.kept, self.count = source.packer, source.kept, source.count
        self.precision = source.precision
        try:
            self._pack(source, source.precision)
        except OutOfRange:
            self._pack(source, FLOAT64)
        self._original: NDArray[Any] | None = None
        if not all(np.array_equal(self.read(rows), source.read(rows)) for rows in self.blocks()):
            self._original = source.copy_features()

    def _pack(self, source: Gallery, dtype: np.dtype[Any]) -> None:
        self._dtype, self._packed = dtype, self.packer.allocate(self.count, dtype, is_gallery=True)
        for rows in self.blocks():
            self._packed.part(rows.start, rows.stop).pack(source.prepared(rows, dtype), 1)

    def read(self, rows: slice) -> NDArray[Any]:
        if self._original is not None:
            return self._original[rows]
        vectors = np.empty((rows.stop - rows.start, self.packer.size), self._dtype)
        self._packed.part(rows.start, rows.stop).unpack(vectors)
        return vectors

    def packed_blocks(
        self, dtype: np.dtype[Any], threads: int
    ) -> Iterator[tuple[slice, search.PackedVectors]]:
        if dtype == self._dtype:
            return iter([(slice(0, self.count), self._packed)])
        if dtype == FLOAT32:
            raise OutOfRange
        return super().packed_blocks(dtype, threads)
