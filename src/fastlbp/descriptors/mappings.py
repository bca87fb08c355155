"""The mappings from codes to labels: their limits, and the names of their bins."""

from typing import get_args

import numpy as np

from fastlbp._core import stages
from fastlbp._validation.aliases import Mapping
from fastlbp._validation.arguments import check_choice

MAPPINGS: tuple[Mapping, ...] = get_args(Mapping)
LARGEST_TABLE = 24  # points, for anything that has an entry for every code


def checked_mapping(mapping: Mapping, points: int, largest_raw: int = LARGEST_TABLE) -> Mapping:
    mapping = check_choice("mapping", mapping, MAPPINGS)
    largest = {"raw": largest_raw, "ri": LARGEST_TABLE}.get(mapping, points)
    if points > largest:
        raise ValueError(
            f"points must be at most {largest} for mapping {mapping!r} here, got {points}; "
            "'riu2' and 'u2' take up to 1024"
        )
    return mapping


def class_codes(points: int) -> list[int]:
    """The least rotation in each class of `ri`."""
    return [int(code) for code in np.unique(stages.rotation_classes(points), return_index=True)[1]]


def run_names(ones: int, points: int) -> list[str]:
    """One row of the u2 matrix."""
    return [f"ones{ones}_from{start}" for start in range(points)]


def invariant_names(points: int) -> list[str]:
    """The last three bins of u2."""
    return ["ones0", f"ones{points}", "nonuniform"]


def label_names(mapping: str, points: int) -> list[str]:
    if mapping == "riu2":
        return [*(f"ones{ones}" for ones in range(points + 1)), "nonuniform"]
    if mapping == "u2":
        return [name for ones in range(1, points) for name in run_names(ones, points)] + invariant_names(
            points
        )
    return [f"code{code}" for code in (range(1 << points) if mapping == "raw" else class_codes(points))]
