"""The rows of the speed table that time image files, from their paths to their features."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import data

import fastlbp as fl
from bench.inputs import crops, write_files
from bench.race import Race


def _colour_crops(count: int, side: int) -> NDArray[np.uint8]:
    parts = [data.astronaut(), data.immunohistochemistry(), data.retina()[450:962, 450:962]]
    photo = np.tile(np.hstack(parts), (2, 1, 1))
    corners = np.random.default_rng(0).integers(0, np.array(photo.shape[:2]) - side + 1, (count, 2))
    return np.stack([photo[top : top + side, left : left + side] for top, left in corners])


def _read_with_opencv(paths: list[str]) -> None:
    for path in paths:
        cv2.imread(path, cv2.IMREAD_UNCHANGED)


def races(scratch: Path) -> Iterator[Race]:
    for suffix, (side, count), (colours, cut) in product(
        (".png", ".jpg"), ((128, 500), (512, 50)), (("grey", crops), ("colour", _colour_crops))
    ):
        paths = write_files(scratch / f"{side}-{colours}{suffix}", cut(count, side), suffix)
        ours, theirs = partial(fl.extract, paths, fl.LBP(), threads=1), partial(_read_with_opencv, paths)
        work = f"{side}² {colours} {suffix} files to (8, 1) features"
        yield Race(work, "OpenCV's `imread` alone", ours, theirs, 0.8, 1.2)
