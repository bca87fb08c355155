from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Metric:
    def __init__(self, terms: Sequence[Any], kernels: Any) -> None: ...

class Vectors:
    def __init__(self, metric: Metric, capacity: int, itemsize: int, is_gallery: bool) -> None: ...
    def fill(self, vectors: NDArray[np.floating[Any]], threads: int) -> Any: ...

def fill_matrix(
    queries: Vectors, gallery: Vectors, matrix: NDArray[np.floating[Any]], shares: int, threads: int
) -> None: ...
def improve_shortlists(
    queries: Vectors,
    gallery: Vectors,
    first_index: int,
    distances: NDArray[np.float64],
    indices: NDArray[np.int64],
    threads: int,
) -> None: ...
