"""What the benchmarks run on. The photographs are those that scikit-image installs."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage import data

import fastlbp as fl
from fastlbp.samples import textures

RINGS = ((8, 1), (16, 2), (24, 3))


@cache
def photo() -> NDArray[np.uint8]:
    """1024 x 1024: two portraits and two textures."""
    return np.block([[data.camera(), data.grass()], [data.brick(), fl.to_grey(data.astronaut())]])


def natural(height: int, width: int) -> NDArray[np.uint8]:
    """Other photographs, mirrored out to any size."""
    parts = [data.coffee(), data.chelsea(), data.rocket(), data.coins()]
    tile = np.hstack([fl.to_grey(part)[:300] for part in parts])[:height, :width]
    return np.pad(tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1])], "symmetric")


def crops(count: int, side: int) -> NDArray[np.uint8]:
    corners = np.random.default_rng(0).integers(0, 1024 - side + 1, (count, 2))
    return np.stack([photo()[top : top + side, left : left + side] for top, left in corners])


@cache
def texture_features(descriptor: str) -> tuple[str, NDArray[Any], NDArray[Any]]:
    """A name, queries and a gallery: Outex's if FASTLBP_DATA names its folder, and otherwise generated ones."""
    if folder := os.environ.get("FASTLBP_DATA"):
        suite = fl.load_dataset(Path(folder, "Outex_TC_00012"))
        return "Outex", fl.extract(suite.test.paths, descriptor), fl.extract(suite.train.paths, descriptor)
    turned, upright = textures(360, turned=True, seed=1)[0], textures(40)[0]
    return "generated textures", fl.extract(turned, descriptor), fl.extract(upright, descriptor)


def write_files(folder: Path, images: Any, suffix: str) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(folder / f"{number:06}{suffix}") for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return paths
