from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.driver import Program
from fastlbp._core.run.stacks import Floats, ImageStack

def run(
    program: Program,
    stacks: list[ImageStack],
    totals: Floats,
    statistics: Floats | None,
    threads: int,
    pooled: bool = False,
    maps: tuple[NDArray[Any], NDArray[np.bool_] | None, tuple[int, ...]] | None = None,
    joined: bool = ...,
) -> bool: ...
