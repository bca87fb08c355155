"""The rows of the speed table that time the default descriptor and classifier."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from skimage.feature import multiscale_basic_features
from skimage.future import fit_segmenter, predict_segmenter
from sklearn.ensemble import RandomForestClassifier

import fastlbp as fl
from bench.inputs import crops, photo
from bench.race import Race, three_maps, vector_race
from fastlbp.samples import textures


def _our_segmentation(image: Any, strokes: Any) -> Any:
    return fl.TextureClassifier(threads=1).fit_windows(image, strokes).segment(image, step=8)


def _their_segmentation(image: Any, strokes: Any) -> Any:
    features = multiscale_basic_features(image, workers=1)
    return predict_segmenter(
        features, fit_segmenter(strokes, features, RandomForestClassifier(50, random_state=0))
    )


def races() -> Iterator[Race]:
    image = photo()
    for pixels, floor, goal in [
        (image, 75, 150),
        (image * np.uint16(257), 30, 75),
        (image / np.float32(255), 30, 75),
    ]:
        ours = partial(fl.histogram, pixels, "multiscale", threads=1)
        yield vector_race(
            f"`multiscale` histogram, {pixels.dtype}", "three maps", ours, three_maps([pixels]), floor, goal
        )

    model, batch = fl.TextureClassifier(threads=1).fit(*textures(40)), crops(256, 128)
    work = "default `predict`, 256 × 128², 480 training images"
    yield vector_race(work, "three maps", partial(model.predict, batch), three_maps(batch), 30, 70)

    images, labels = textures(75, 200)
    ours = partial(fl.TextureClassifier(threads=1).fit, images, labels)
    yield Race("default `fit`, 900 × 200²", "three maps", ours, three_maps(images), 1, 4)

    mosaic, strokes = image[256:768, 256:768], np.zeros((512, 512), np.uint8)
    for number, (row, column) in enumerate([(128, 128), (128, 384), (384, 128), (384, 384)], 1):
        strokes[row - 1 : row + 2, column - 50 : column + 50] = strokes[
            row - 50 : row + 50, column - 1 : column + 2
        ] = number
    calls = (
        partial(segmentation, mosaic, strokes) for segmentation in (_our_segmentation, _their_segmentation)
    )
    baseline = "scikit-image's `multiscale_basic_features` and 50 trees"
    yield vector_race("`fit_windows` on strokes, then `segment`, 512²", baseline, *calls, 2, 8)
