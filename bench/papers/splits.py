"""The papers' training and test sets. A split whose images are absent is None."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastlbp as fl

OUTEX = {
    "TC10": ("Outex_TC_00010", "000"),
    "tl84": ("Outex_TC_00012", "000"),
    "horizon": ("Outex_TC_00012", "001"),
}
BRODATZ_TRAIN, BRODATZ_TEST = (0, 30), (60, 90, 120, 150)


class Samples(NamedTuple):
    images: NDArray[Any]  # (N, H, W)
    labels: NDArray[np.str_]

    def where(self, chosen: NDArray[np.bool_]) -> "Samples":
        return Samples(self.images[chosen], self.labels[chosen])

    def of(self, *classes: str) -> NDArray[Any]:
        return self.images[np.isin(self.labels, classes)]


@dataclass(frozen=True, eq=False)
class Split:
    train: Samples
    test: Samples

    @property
    def classes(self) -> list[str]:
        """In the data set's own order."""
        return list(dict.fromkeys(self.train.labels.tolist()))


Splits = dict[str, Split | None]


def present(splits: Splits) -> dict[str, Split]:
    return {name: split for name, split in splits.items() if split}


def _read(paths: list[str], labels: NDArray[np.str_]) -> Samples:
    return Samples(np.stack([fl.read_image(path) for path in paths]), labels)


def outex(folder: Path, name: str) -> Split | None:
    """Upright images under the inca light against turned ones: `name` is a key of `OUTEX`."""
    suite, problem = OUTEX[name]
    if not (folder / suite / problem).is_dir():
        return None
    dataset = fl.load_dataset(folder / suite, problem=problem)
    return Split(*(_read(part.paths, part.labels) for part in (dataset.train, dataset.test)))


def curet(folder: Path) -> Splits:
    """T46 trains on alternate images of each class, and T23 on the first quarter: 23 of 92."""
    if not (folder / "curet").is_dir():
        return {"T46": None, "T23": None}
    dataset = fl.load_dataset(folder / "curet")
    samples = _read(dataset.paths, dataset.labels)
    _, first, member, size = np.unique(
        samples.labels, return_index=True, return_inverse=True, return_counts=True
    )
    place = np.arange(len(member)) - first[member]
    training = {"T46": place % 2 == 0, "T23": place < size[member] // 4}
    return {name: Split(samples.where(chosen), samples.where(~chosen)) for name, chosen in training.items()}


def brodatz(folder: Path) -> Split | None:
    """Each image cut 4 × 4: two angles to train on, and four to test."""
    folder /= "brodatz-rotated"
    if not folder.is_dir():
        return None
    names = sorted(path.name.split(".")[0] for path in folder.glob("*.000.tiff"))

    def cut(angles: Iterable[int]) -> Samples:
        tiles = [
            (tile, name)
            for name in names
            for angle in angles
            for strip in np.vsplit(fl.read_image(folder / f"{name}.{angle:03}.tiff"), 4)
            for tile in np.hsplit(strip, 4)
        ]
        return Samples(*map(np.array, zip(*tiles, strict=True)))

    return Split(cut(BRODATZ_TRAIN), cut(BRODATZ_TEST))
