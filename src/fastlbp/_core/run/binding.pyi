from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.driver import Program
from fastlbp._core.run.stacks import Floats, ImageStack, Spans

def run(
    program: Program,
    stacks: list[ImageStack],
    totals: Floats,
    statistics: Floats | None,
    threads: int,
    pooled: bool = False,
    out: NDArray[Any] | None = None,
    out_missing: NDArray[np.bool_] | None = None,
    corner: tuple[int, ...] = (0, 0),
    joined: bool = ...,
) -> bool: ...
def add_ranges(cells: Floats, ranges: Spans, sums: NDArray[np.float64], exact: bool) -> None: ...
