from typing import Any

from numpy.typing import NDArray

from fastlbp._core.run.stacks import Floats, Spans

def add_ranges(cells: Floats, ranges: Spans, sums: Floats, exact: bool) -> None: ...
def add_rectangles(cells: Floats, rows: Spans, columns: Spans, sums: Floats, exact: bool) -> None: ...
def write_features(
    totals: Floats,
    scales: Floats | None,
    normalize: bool,
    are_counts: bool,
    out: NDArray[Any],
    top: int,
    left: int,
) -> int: ...
