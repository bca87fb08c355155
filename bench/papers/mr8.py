"""Guo's baseline: Varma and Zisserman's textons of the MR8 filter bank."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from sklearn.cluster import KMeans

import fastlbp as fl

from .splits import Split

Floats = NDArray[np.floating[Any]]

REACH = 24  # the filters are 49 × 49
SCALES, ORIENTATIONS, ROUND_SIGMA = (1, 2, 4), 6, 10
TEXTONS_A_CLASS = 10
WEBER = 0.03


def filter_bank() -> Floats:
    """Edges and bars at three scales and six orientations, then a Gaussian and its Laplacian."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    angles = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS
    along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    filters = []
    for sigma in SCALES:
        envelope = np.exp(-((along / 3) ** 2 + across**2) / (2 * sigma**2))
        filters += [*(across * envelope), *((across**2 - sigma**2) * envelope)]
    spread = (x**2 + y**2) / (2 * ROUND_SIGMA**2)
    gaussian, laplacian = np.exp(-spread), (spread - 1) * np.exp(-spread)
    bank = np.array([*(f - f.mean() for f in filters), gaussian, laplacian - laplacian.mean()])
    return bank / np.abs(bank).sum(axis=(1, 2), keepdims=True)


@cache
def _spectra(shape: tuple[int, ...]) -> NDArray[np.complex64]:
    return fft.rfft2(filter_bank().astype(np.float32), shape)


def responses(image: NDArray[Any]) -> Floats:
    """Eight contrast-normalised responses for each pixel around which the filters fit."""
    standard = ((image - image.mean()) / image.std()).astype(np.float32)
    filtered = fft.irfft2(_spectra(image.shape) * fft.rfft2(standard), image.shape)
    filtered = filtered[:, 2 * REACH :, 2 * REACH :].reshape(len(filtered), -1)
    strongest = np.abs(filtered[:-2]).reshape(2 * len(SCALES), ORIENTATIONS, -1).max(axis=1)
    vectors = np.vstack([strongest, filtered[-2:]]).T
    length = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors * (np.log1p(length / WEBER) / length)


def _textons(images: NDArray[Any]) -> Floats:
    vectors = np.vstack([responses(image) for image in images])
    return KMeans(TEXTONS_A_CLASS, n_init=1, random_state=0).fit(vectors).cluster_centers_


def _histogram(image: NDArray[Any], textons: Floats) -> Floats:
    closeness = responses(image) @ textons.T
    closeness -= np.square(textons).sum(axis=1) / 2
    return np.bincount(closeness.argmax(axis=1), minlength=len(textons)) / len(closeness)


def rate(split: Split) -> float:
    """Per cent correct, by the nearest histogram of textons under chi²."""
    textons = np.vstack([_textons(split.train.of(name)) for name in split.classes])
    test, train = (
        np.array([_histogram(image, textons) for image in part.images], np.float32)
        for part in (split.test, split.train)
    )
    nearest = fl.nearest(test, train, threads=1)[1][:, 0]
    return 100 * fl.evaluation.accuracy(split.test.labels, split.train.labels[nearest])
