"""Volumes and video: rows for the speed table, and ``python -m bench.volumes`` for the figures of docs/volumes.md."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from skimage.feature import local_binary_pattern

import fastlbp as fl
from bench.inputs import photo
from bench.race import Race, vector_race
from bench.timing import best_seconds, table_head, table_row, time_and_memory
from fastlbp._extract.runner import Runner
from fastlbp._validation.images import image_stack
from fastlbp.descriptors.top import PLANES


def _panning(frames: int, height: int, width: int) -> Iterator[Any]:
    """The frames of a camera that drifts across a photograph."""
    picture = photo()
    for frame in range(frames):
        top, left = frame // 2 % (len(picture) - height), frame % (len(picture) - width)
        yield picture[top : top + height, left : left + width].copy()


def _their_maps(volume: Any) -> None:
    for order in PLANES.values():
        for one in volume.transpose(order):
            local_binary_pattern(one, 8, 1, "nri_uniform")


def races() -> Iterator[Race]:
    volume = np.stack(list(_panning(100, 256, 256)))
    yield vector_race(
        "`lbp-top` histogram, 100 × 256²",
        "scikit-image's u2 maps of all slices, three ways",
        partial(fl.histogram, volume, "lbp-top", threads=1),
        partial(_their_maps, volume),
        130,
        250,
    )


def _print_planes() -> None:
    table_head("Volume", *(f"({', '.join(plane)})" for plane in PLANES), "Slowest / quickest")
    runner, needs = Runner("lbp:8,1,u2", threads=1), fl.parse_descriptor("lbp-top").needs
    for frames, side, dtype in [
        (100, 256, "uint8"),
        (48, 1000, "uint8"),
        (128, 512, "int16"),
        (100, 256, "float32"),
    ]:
        volume = np.stack(list(_panning(frames, side, side))).astype(dtype)
        stack = image_stack(volume, needs)
        times = best_seconds(
            *(partial(runner.image, stack.transposed(order)) for order in PLANES.values()), budget=0.5
        )
        each = (f"{seconds / volume.size * 1e9:.2f} ns" for seconds in times)
        table_row(f"{frames} × {side}² {dtype}", *each, f"{max(times) / min(times):.2f}")


def _print_long_videos(scratch: Path) -> None:
    table_head("MPEG-4 video of 320 × 240", "Time, with start-up", "Peak memory")
    for frames in (1000, 10_000):
        with av.open(path := str(scratch / f"{frames}.avi"), "w") as container:
            stream = container.add_stream("mpeg4", rate=25, width=320, height=240)
            for frame in _panning(frames, 240, 320):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
            container.mux(stream.encode())
        program = "import fastlbp; fastlbp.histogram(sys.argv[1], 'lbp-top', threads=1)"
        table_row(f"{frames:,} frames", *time_and_memory(program, path))


def _print_traffic(table: Path) -> None:
    dataset = fl.load_dataset(table)
    clips = [fl.read_volume(path).voxels[1:] for path in dataset.paths]  # each first frame is damaged
    table_head("UCSD traffic, `lbp-top`", "Accuracy")
    for method in ("nearest", "learned"):
        report = fl.evaluation.cross_validate(
            clips, dataset.labels, "lbp-top", folds=4, groups=dataset.groups, method=method
        )
        table_row(method, f"{report.accuracy:.2%}")


def main() -> None:
    _print_planes()
    print()
    with tempfile.TemporaryDirectory() as scratch:
        _print_long_videos(Path(scratch))
    if data := os.environ.get("FASTLBP_DATA"):
        print()
        _print_traffic(Path(data) / "ucsd-traffic" / "labels.csv")


if __name__ == "__main__":
    main()
