"""`fastlbp search`: the rows of a feature file that are most like some images."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlbp as fl
from fastlbp._core.run.lazy import pieces
from fastlbp._extract.image_files import ImageFiles
from fastlbp._extract.runner import Runner, gathered
from fastlbp._io.output.feature_formats import BOX_COLUMNS
from fastlbp._validation.arguments import check_int
from fastlbp.cli.printing import complain, on_terminal, print_row

_RESULTS = 1 << 20  # found at a time


def _places(saved: "fl.Features") -> dict[str, NDArray[Any]]:
    """The columns that say which part of its image a row describes."""
    if saved.boxes is not None:
        return dict(zip(BOX_COLUMNS[saved.boxes.shape[1]], saved.boxes.T, strict=True))
    return {} if saved.regions is None else {"region": saved.regions}


def search(options: Namespace) -> int:
    """Print the rows of a feature file that are nearest to each image, as CSV."""
    if options.features.lower().endswith((".npy", ".csv", ".parquet")):
        raise ValueError(f"search needs a .npz file from `fastlbp extract`, got {options.features}")
    saved = fl.load_features(options.features)
    if saved.descriptor is None:
        raise ValueError(f"{options.features} does not name its descriptor; write it with `fastlbp extract`")
    runner = Runner(fl.parse_descriptor(saved.descriptor), options.threads)
    files = ImageFiles.find(
        options.paths, runner.descriptor.needs, options.mask, page=options.page, level=options.level
    )

    # A window or a region that counts no pixel is zeros. As NaN, it is never found.
    findable = saved.ok & (saved.features.any(axis=1) if saved.counts is None else saved.counts > 0)
    if not findable.any():
        raise ValueError(f"no row of {options.features} describes any pixel, so there is nothing to find")
    saved.features[~findable] = np.nan
    k = min(check_int("k", options.k, 1), int(findable.sum()))
    index = fl.Index(saved.features, options.metric, descriptor=runner.descriptor)

    places, queries, has_failed = _places(saved), iter(files.paths), False
    print_row("query", "rank", "path", "distance", *places)
    for count, measured, error in gathered(
        files.measure(runner, progress=on_terminal()), runner.descriptor.size
    ):
        if measured is None:
            complain(error)
            has_failed = True
            next(queries)
            continue
        for some in pieces(0, count, max(_RESULTS // k, 1)):
            for distances, rows in zip(
                *index.search(measured.features[some], k, threads=options.threads), strict=True
            ):
                query = next(queries)
                for rank, (distance, row) in enumerate(zip(distances, rows, strict=True), 1):
                    print_row(query, rank, saved.paths[row], distance, *(one[row] for one in places.values()))
    return has_failed
