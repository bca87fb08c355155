"""The speed table: each kind of work beside what people use for it today."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.feature import local_binary_pattern
from sklearn.metrics.pairwise import additive_chi2_kernel

import fastlbp as fl
import fastlbp.skimage
from bench import classifier, files, search, volumes
from bench.inputs import RINGS, crops, photo, texture_features
from bench.race import Race, their_map, three_maps, vector_race
from bench.timing import Call, best_seconds, duration, table_head, table_row


def _their_lbpv(image: Any, points: int, radius: int) -> Any:
    labels, contrast = (their_map(image, points, radius, method) for method in ("uniform", "var"))
    return np.bincount(labels.astype(np.intp).ravel(), np.nan_to_num(contrast).ravel())


def _their_mbp(image: Any) -> Any:
    median, (height, width) = cv2.medianBlur(image, 3)[1:-1, 1:-1], image.shape
    codes = np.zeros(median.shape, np.uint16)
    for bit, (row, column) in enumerate(
        [(1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 1)]
    ):
        codes |= (image[row : height - 2 + row, column : width - 2 + column] >= median).astype(
            np.uint16
        ) << bit
    return codes


def _their_exhaustive(queries: Any, gallery: Any) -> Any:
    matrix, best = gallery[:, :-3].reshape(-1, 23, 24), np.inf
    for roll in range(24):
        rolled = np.hstack([np.roll(matrix, roll, axis=2).reshape(len(gallery), -1), gallery[:, -3:]])
        best = np.minimum(best, -additive_chi2_kernel(queries, rolled))
    return np.argmin(best, axis=1)


def _each(function: Callable[..., object], arguments: Any) -> Call:
    return lambda: [function(*some) for some in arguments]


def _ring_races() -> Iterator[Race]:
    image = photo()
    ours = {"map": partial(fl.lbp, threads=1)}
    ours["histogram"] = lambda pixels, *ring: fl.histogram(pixels, "lbp:{},{},{}".format(*ring), threads=1)
    for kind, mapping, method, floor, goal in [
        ("map", "riu2", "uniform", 100, 200),
        ("histogram", "riu2", "uniform", 150, 300),
        ("map", "u2", "nri_uniform", 70, 150),
        ("histogram", "u2", "nri_uniform", 70, 150),
        ("map", "raw", "default", 70, 150),
    ]:
        for ring in RINGS:
            calls = partial(ours[kind], image, *ring, mapping), partial(their_map, image, *ring, method)
            yield vector_race(f"{mapping} {kind} {ring}", "scikit-image's map", *calls, floor, goal)
    for ring in RINGS:
        calls = partial(fl.histogram, image, fl.LBPV(*ring), threads=1), partial(_their_lbpv, image, *ring)
        yield vector_race(f"LBPV histogram {ring}", "scikit-image's map, var, `bincount`", *calls, 130, 220)
    for pixels, floor, goal in [
        (image.astype(np.uint16) * 257, 60, 120),
        (image / np.float32(255), 42, 100),
        (image / 255, 25, 50),
    ]:
        for ring in RINGS:
            calls = partial(ours["map"], pixels, *ring, "riu2"), partial(their_map, pixels, *ring)
            yield vector_race(f"riu2 map {ring}, {pixels.dtype}", "scikit-image's map", *calls, floor, goal)


def _grid_races() -> Iterator[Race]:
    image = photo()
    in_place = partial(fl.lbp, image, sampling="square", out=np.empty((1022, 1022), np.uint8), threads=1)
    copy = np.empty_like(image)

    def copied() -> Any:
        np.copyto(copy, image)
        return copy

    yield vector_race(
        "`square` raw map (8, 1), with `out=`", "a NumPy copy of the image", in_place, copied, 0.36, 0.7
    )
    for sampling in ("square", "nearest"):
        for ring in RINGS[1:]:
            calls = (
                partial(fl.lbp, image, *ring, sampling=sampling, threads=1),
                partial(their_map, image, *ring, "default"),
            )
            yield vector_race(f"`{sampling}` raw map {ring}", "scikit-image's map", *calls, 500, 1000)


def _family_races() -> Iterator[Race]:
    image, rings = photo(), [(math.ceil(math.tau * radius), radius) for radius in (1, 2, 3, 5, 7, 11)]
    many = sum(fl.LBP(*ring) for ring in rings)
    yield vector_race(
        "riu2 windows, radii 1, 2, 3, 5, 7, 11", "scikit-image's maps",
        partial(fl.window_histograms, image, many, 64, threads=1), _each(partial(their_map, image), rings), 60, 150,
    )  # fmt: skip
    yield vector_race(
        "MBP map",
        "OpenCV's `medianBlur`, NumPy",
        partial(fl.mbp, image, threads=1),
        partial(_their_mbp, image),
        18,
        30,
    )
    pyramid, level = (partial(fl.histogram, image, name, threads=1) for name in ("mbp-pyramid", "mbp"))
    yield Race("`mbp-pyramid` histogram", "our own single level", pyramid, level, 1 / 5, 1 / 3)
    yield vector_race(
        "`mrelbp-clbp` histogram", "three maps",
        partial(fl.histogram, image, "mrelbp-clbp", threads=1), three_maps([image]), 22, 40,
    )  # fmt: skip
    calls = (
        partial(fl.histogram, pixels, "mrelbp", threads=1) for pixels in (image / np.float32(255), image)
    )
    yield vector_race("`mrelbp` histogram, float32", "our own of uint8", *calls, 0.3, 0.5)
    for ring, method in [
        ((8, 1), "default"),
        ((8, 1), "uniform"),
        ((16, 2), "ror"),
        ((24, 3), "uniform"),
        ((8, 1), "var"),
    ]:
        exact = partial(fastlbp.skimage.local_binary_pattern, image, *ring, method, threads=1)
        theirs = partial(their_map, image, *ring, method)
        yield vector_race(f"`fastlbp.skimage` {method} {ring}", "scikit-image", exact, theirs, 15, 40)


def _matching_races() -> Iterator[Race]:
    name, queries, gallery = texture_features("lbpv-gm")
    some = queries[::9]
    yield vector_race(
        "chi² matrix, 480 × 480 × 555", "scikit-learn's `additive_chi2_kernel`",
        partial(fl.distances, some, gallery, threads=1), partial(additive_chi2_kernel, some, gallery), 12, 25,
    )  # fmt: skip
    yield vector_race(
        f"exhaustive `nearest`, P = 24, 240 × 480 of {name}", "the same, once for each roll",
        partial(fl.nearest, some[::2], gallery, 1, "exhaustive", descriptor="lbpv-gm", threads=1),
        partial(_their_exhaustive, some[::2], gallery), 40, 100,
    )  # fmt: skip


def _batch_races() -> Iterator[Race]:
    stack, three = crops(64, 128), sum(fl.LBP(*ring) for ring in RINGS)
    loop = _each(their_map, [(image, *ring) for image in stack for ring in RINGS])
    yield vector_race(
        "riu2 of 64 × 128², three rings",
        "scikit-image in a loop",
        partial(fl.extract, stack, three, threads=1),
        loop,
        80,
        160,
    )
    small = np.ascontiguousarray(photo()[200:232, 200:232])
    calls = partial(fl.histogram, small, fl.LBP()), partial(local_binary_pattern, small, 8, 1, "uniform")
    yield Race("one `histogram` call, 32², (8, 1)", "scikit-image's map", *calls, 12, 25)
    for what, call in [
        ("one 4096² image", partial(fl.histogram, np.tile(photo(), (4, 4)), fl.LBP(16, 2))),
        ("2,000 × 128²", partial(fl.extract, crops(2000, 128), three)),
    ]:
        yield Race(
            f"two threads, {what}",
            "our own one thread",
            partial(call, threads=2),
            partial(call, threads=1),
            1.7,
            1.95,
        )


def races(scratch: Path) -> Iterator[Race]:
    cv2.setNumThreads(1)
    yield from classifier.races()
    yield from _ring_races()
    yield from _grid_races()
    yield from _family_races()
    yield from volumes.races()
    yield from _matching_races()
    yield from search.races()
    yield from _batch_races()
    yield from files.races(scratch)


def print_table(scratch: Path, only: str) -> dict[str, float]:
    """Returns each race's ratio."""
    table_head("Work", "Baseline", "Ours", "Theirs", "Ratio", "Floor", "Goal")
    ratios = {}
    for race in races(scratch):
        if only in race.work:
            ours, theirs = best_seconds(race.ours, race.theirs, budget=0.3)
            ratios[race.work] = ratio = theirs / ours
            shown = (f"{ratio:.0f}×" if ratio >= 20 else f"{ratio:.3g}×") + "†" * (ratio < race.floor)
            targets = f"{race.floor:.3g}", f"{race.goal:.4g}"
            table_row(race.work, race.baseline, duration(ours), duration(theirs), shown, *targets)
    return ratios
