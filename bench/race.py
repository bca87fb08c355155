"""One row of the speed table, and the baseline that most rows share."""

import warnings
from typing import Any, NamedTuple

from skimage.feature import local_binary_pattern

import fastlbp as fl
from bench.inputs import RINGS
from bench.timing import Call

WIDTH_FACTOR = {"avx512": 1.0, "avx2": 0.6, "baseline": 0.3}[fl.info()["cpu"]]


class Race(NamedTuple):
    work: str
    baseline: str
    ours: Call
    theirs: Call
    floor: float  # the ratio that we hold ourselves to
    goal: float


def vector_race(work: str, baseline: str, ours: Call, theirs: Call, floor: float, goal: float) -> Race:
    """One whose targets shrink with the vectors' width."""
    return Race(work, baseline, ours, theirs, floor * WIDTH_FACTOR, goal * WIDTH_FACTOR)


def their_map(image: Any, points: int, radius: float, method: str = "uniform") -> Any:
    with warnings.catch_warnings(action="ignore"):  # it warns about floats
        return local_binary_pattern(image, points, radius, method)


def three_maps(images: Any) -> Call:
    """scikit-image's riu2 maps of each image at (8, 1), (16, 2) and (24, 3)."""
    return lambda: [their_map(image, *ring).shape for image in images for ring in RINGS]
