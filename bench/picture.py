"""The README's picture: ``python -m bench.picture docs/images/segmentation.png``."""

import sys

import numpy as np
from matplotlib.figure import Figure

import fastlbp as fl
from fastlbp import plot
from fastlbp.samples import texture, textures

PATCHES = {
    "canvas": (90, 110),
    "spots": (110, 400),
    "wood": (300, 260),
    "maze": (420, 70),
    "honeycomb": (430, 440),
}


def main(path: str) -> None:
    rows, columns = np.indices((512, 512))
    owner = np.argmin([np.hypot(rows - row, columns - column) for row, column in PATCHES.values()], axis=0)
    image = np.choose(owner, [texture(name, 512, angle=25 * turn + 15) for turn, name in enumerate(PATCHES)])
    upright, names = textures(20, 48)
    known = np.isin(names, list(PATCHES))
    model = fl.TextureClassifier().fit(upright[known], names[known])

    figure = Figure(figsize=(9, 3.9), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(image, cmap="gray")
    left.set_axis_off()
    left.set_title("Five generated textures, turned")
    plot.segmentation(image, model.segment(image, 48, 4), model.classes_, ax=right)
    right.set_title("model.segment, trained on upright samples")
    plot.save(figure, path)


if __name__ == "__main__":
    main(sys.argv[1])
