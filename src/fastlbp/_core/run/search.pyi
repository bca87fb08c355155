from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEASURES: dict[str, int]
PANEL_ROWS: int
QUERIES_PER_PASS: int

class CompiledMetric:
    def __init__(
        self, terms: Sequence[tuple[str, int, int, float]], kernels: Mapping[str, Any], itemsize: int
    ) -> None: ...

class PackedVectors:
    def part(self, start: int, stop: int) -> PackedVectors: ...
    def pack(self, vectors: NDArray[np.floating[Any]], threads: int) -> None: ...
    def unpack(self, vectors: NDArray[np.floating[Any]]) -> None: ...

class Shortlists:
    def __init__(self, queries: int, shares: int, k: int) -> None: ...
    def improve(
        self, queries: PackedVectors, first_query: int, gallery: PackedVectors, first_model: int, threads: int
    ) -> None: ...
    def finish(self, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None: ...

def allocate_vectors(metric: CompiledMetric, count: int, is_gallery: bool) -> PackedVectors: ...
def fill_matrix(
    queries: PackedVectors,
    gallery: PackedVectors,
    matrix: NDArray[np.floating[Any]],
    shares: int,
    threads: int,
) -> None: ...
