"""The rows of the speed table that time one query against an `Index`."""

from collections.abc import Iterator
from functools import partial

import cv2
import cv2.face
import numpy as np

import fastlbp as fl
from bench.inputs import crops
from bench.race import Race


def _face_race() -> Race:
    """Crops of photographs stand in for faces. The query is not in the gallery."""
    images = crops(1001, 100)
    face, known = images[0], images[1:]
    descriptor = fl.parse_descriptor("lbp:8,1,raw,grid=8x8")
    index = fl.Index(fl.extract(known, descriptor))
    recognizer = cv2.face.LBPHFaceRecognizer.create()
    recognizer.train(list(known), np.arange(len(known), dtype=np.int32))

    def identify() -> object:
        return index.search(fl.histogram(face, descriptor, threads=1), threads=1)

    work = "one face against 1,000, raw 8 × 8 grid"
    return Race(work, "OpenCV's LBPH `predict`", identify, partial(recognizer.predict, face), 3, 8)


def _million_race() -> Race:
    """The gallery is histograms of 10,000 crops, each a hundred times with different noise."""
    features = fl.extract(crops(10_001, 32), "lbp:8,1+lbp:16,2+lbp:24,3")
    gallery = np.random.default_rng(0).random((100, *features[1:].shape), np.float32)
    gallery += 0.5
    gallery *= features[1:]
    gallery = gallery.reshape(-1, features.shape[1])
    search = partial(fl.Index(gallery).search, features[0], threads=1)
    return Race("one query, `Index` of 10⁶ × 54", "NumPy's `max` of the gallery", search, gallery.max, 0.6, 2)


def races() -> Iterator[Race]:
    yield _face_race()
    yield _million_race()
