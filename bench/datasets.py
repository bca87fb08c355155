"""The real textures that accuracy is measured on, and the ways in which test images are altered."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

import fastlbp as fl

Image = NDArray[np.uint8]

FOLDERS = {
    "Outex tl84": "Outex_TC_00012",
    "Outex TC10": "Outex_TC_00010",
    "KTH-TIPS": "kth-tips-grey",
    "EuroSAT, grey": "eurosat-4000",
    "EuroSAT, colour": "eurosat-4000",
}
ALTERATIONS: dict[str, Callable[[NDArray[np.float64], np.random.Generator], NDArray[np.float64]]] = {
    "blur, σ 0.7": lambda image, _: gaussian_filter(image, 0.7),
    "blur, σ 1.2": lambda image, _: gaussian_filter(image, 1.2),
    "noise, σ 5": lambda image, rng: image + rng.normal(0, 5, image.shape),
    "light halved across it": lambda image, _: image * np.linspace(1, 0.5, image.shape[1]),
}


class Labelled(NamedTuple):
    images: list[Image]
    labels: NDArray[Any]


def load(data: Path, name: str) -> tuple[Labelled, Labelled]:
    """Training and test images. A set without a split trains on every second file, starting with the first."""
    dataset = fl.load_dataset(data / FOLDERS[name])
    images = [fl.read_image(path, colour="colour" in name) for path in dataset.paths]
    is_train = np.arange(len(dataset)) % 2 == 0 if dataset.is_train is None else dataset.is_train
    train, test = (
        Labelled([images[i] for i in np.flatnonzero(part)], dataset.labels[part])
        for part in (is_train, ~is_train)
    )
    return train, test


def altered(images: list[Image], how: str) -> list[Image]:
    rng = np.random.default_rng(0)
    return [
        np.rint(ALTERATIONS[how](image.astype(float), rng)).clip(0, 255).astype(np.uint8) for image in images
    ]


def by_focus(part: Labelled) -> Labelled:
    """Every second image is blurred, and that alone is its class."""
    is_blurred, blurred = np.arange(len(part.images)) % 2 == 1, altered(part.images, "blur, σ 1.2")
    return Labelled(
        [pair[int(which)] for *pair, which in zip(part.images, blurred, is_blurred, strict=True)], is_blurred
    )


def mosaics(data: Path) -> tuple[list[Image], NDArray[np.intp], NDArray[np.intp]]:
    """The Outex mosaics, their regions numbered from 1, and a cross of 100 x 100 pixels at each region's centre."""
    folder = data / "outex-mosaics"
    regions = fl.read_image(folder / "gt.png")
    truth = 1 + np.searchsorted(np.unique(regions), regions)
    strokes, (rows, columns) = np.zeros_like(truth), np.indices(truth.shape)
    for region in range(1, truth.max() + 1):
        down, across = (abs(axis - round(axis[truth == region].mean())) for axis in (rows, columns))
        strokes[(np.minimum(down, across) <= 1) & (np.maximum(down, across) <= 50) & (truth == region)] = (
            region
        )
    return [fl.read_image(path) for path in sorted(folder.glob("[0-9]*.png"))], truth, strokes
