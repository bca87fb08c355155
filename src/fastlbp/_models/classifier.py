"""Classify textures by their nearest training images."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlbp._extract.runner import Runner, gathered
from fastlbp._extract.training import fit_descriptor, labelled_features
from fastlbp._io.output.archive import Streamed
from fastlbp._io.output.class_maps import write_class_map
from fastlbp._models.gallery import Gallery, TrainingSet
from fastlbp._models.labels import as_labels
from fastlbp._models.scores import accuracy
from fastlbp._models.segmentation import Segmentation
from fastlbp._search.metrics import terms_of
from fastlbp._validation.aliases import FeatureArray
from fastlbp._validation.arguments import check_int, check_out, check_real, check_threads
from fastlbp._validation.batches import as_images, repeatable
from fastlbp._validation.images import is_path
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.text import DEFAULT

UNKNOWN = "unknown"
_JOINING = threading.Lock()


class TextureClassifier:
    """Nearest neighbours over texture features.

    Parameters
    ----------
    descriptor : Descriptor or str
        If it has cut points or kept rows to learn, and is not yet fitted, `fit` fits it.
    metric : str
        As for `distances`.
    k : int
        The majority of the k nearest wins, and the nearest breaks a tie.
    threads : int, optional
        For every method that is not given its own.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise, ramps = rng.random((4, 32, 32)), rng.random((4, 32, 32)).cumsum(axis=2)
    >>> model = TextureClassifier("lbp:8,1").fit([*noise[:3], *ramps[:3]], ["noise"] * 3 + ["ramp"] * 3)
    >>> model.predict([ramps[3], noise[3]]).tolist()
    ['ramp', 'noise']
    """

    def __init__(
        self,
        descriptor: Descriptor | str = DEFAULT,
        metric: str = "auto",
        k: int = 1,
        *,
        threads: int | None = None,
    ) -> None:
        self.descriptor, self.metric = parse_descriptor(descriptor), metric
        self.k, self.threads = check_int("k", k, 1), check_threads(threads)
        terms_of(metric, self.descriptor)
        self._learnt: Gallery | None = None
        self._lessons: list[
            TrainingSet
        ] = []  # joined to it when it is next used, so that many small ones stay cheap

    def __repr__(self) -> str:
        return f"TextureClassifier({str(self.descriptor)!r}, metric={self.metric!r}, k={self.k})"

    def _threads(self, threads: int | None) -> int | None:
        return self.threads if threads is None else check_threads(threads)

    def _gallery(self, threads: int | None = None) -> Gallery:
        if self._learnt is None:
            raise NotFittedError("this TextureClassifier is not fitted; call fit first")
        with _JOINING:
            if self._lessons:
                self._learnt, self._lessons = self._learnt.extended(self._lessons), []
        rule = {"metric": self.metric, "k": check_int("k", self.k, 1), "threads": self._threads(threads)}
        return dataclasses.replace(self._learnt, **rule)  # type: ignore[arg-type]

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted. Those that `partial_fit` adds come after, so that a class keeps its index."""
        return self._gallery().classes

    @property
    def descriptor_(self) -> Descriptor:
        """The fitted descriptor."""
        return self._gallery().descriptor

    @property
    def labels_(self) -> NDArray[Any]:
        """The label of each training image."""
        gallery = self._gallery()
        labels: NDArray[Any] = gallery.classes[gallery.members]
        return labels

    @property
    def features_(self) -> NDArray[np.float32]:
        """The features of each training image."""
        return self._gallery().features

    def fit(
        self,
        images: Any,
        labels: Any,
        *,
        masks: Any = None,
        names: Sequence[str] | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Learn from labelled images, forgetting any earlier ones.

        Parameters
        ----------
        images, masks, progress
            As for `extract`. If the descriptor has to be fitted, a generator's images are kept for the
            second pass.
        labels : sequence
            Strings, bytes, numbers, booleans or tuples of those.
        names : sequence of str, optional
            What `kneighbors` calls each image. By default, its path if it is a file.
        """
        descriptor, threads = parse_descriptor(self.descriptor), self._threads(threads)
        images = as_images(images, descriptor.needs)
        if not descriptor.is_fitted:
            images, masks = repeatable(images), repeatable(masks)
            descriptor = fit_descriptor(descriptor, images, masks=masks, threads=threads)
        lesson = _lesson(descriptor, images, labels, masks, names, progress, threads)
        self._learnt, self._lessons = Gallery.of(descriptor, lesson), []
        return self

    def partial_fit(
        self,
        images: Any,
        labels: Any,
        *,
        masks: Any = None,
        names: Sequence[str] | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Add images, of known classes or new ones. The descriptor stays as the first images fitted it."""
        if self._learnt is None:
            return self.fit(images, labels, masks=masks, names=names, progress=progress, threads=threads)
        descriptor = self._learnt.descriptor
        images = as_images(images, descriptor.needs)
        lesson = _lesson(descriptor, images, labels, masks, names, progress, self._threads(threads))
        self._lessons = [*self._lessons, lesson]
        return self

    def _queries(
        self, images: Any, masks: Any, threads: int | None, progress: bool = False
    ) -> Iterator[FeatureArray]:
        descriptor = self.descriptor_
        images = as_images(images, descriptor.needs)
        batches = Runner(descriptor, self._threads(threads)).images(
            images, masks, progress=progress, refuse_empty=True
        )
        return (block.unwrap().features for block in gathered(batches, descriptor.size))

    def predict(
        self,
        images: Any,
        *,
        masks: Any = None,
        reject: float | None = None,
        unknown: Any = UNKNOWN,
        progress: bool = False,
        threads: int | None = None,
    ) -> NDArray[Any]:
        """The label of each image.

        Parameters
        ----------
        images, masks, progress
            As for `extract`.
        reject : float, optional
            Answer `unknown` for an image that lies too far from the class that won. Each class has its own
            threshold: the distance to their nearest classmate that this share of its training images exceed.
        unknown : optional
            The answer for a rejected image.
        """
        blocks = self._queries(images, masks, threads, progress)
        return np.concatenate(
            [self.predict_features(some, reject=reject, unknown=unknown, threads=threads) for some in blocks]
        )

    def predict_features(
        self,
        features: Any,
        *,
        reject: float | None = None,
        unknown: Any = UNKNOWN,
        threads: int | None = None,
    ) -> NDArray[Any]:
        """`predict` for features that `descriptor_` has already given."""
        answers = self.classes_
        if reject is not None:
            reject = check_real("reject", reject, 0, 1)
            if unknown in answers.tolist():
                raise ValueError(f"{unknown!r} is one of the classes, so pass another value as unknown=")
            answers = as_labels([*answers.tolist(), unknown])
        return answers[self._gallery(threads).classify(np.atleast_2d(features), reject)]

    def kneighbors(
        self,
        images: Any,
        k: int | None = None,
        *,
        masks: Any = None,
        return_names: bool = False,
        threads: int | None = None,
    ) -> tuple[NDArray[Any], ...]:
        """The nearest training images to each image.

        Returns
        -------
        distances, indices : ndarray of shape (N, k)
            Nearest first. The indices count training images in the order given.
        names : ndarray of shape (N, k)
            With `return_names`: their files or names, or None for those that have neither.
        """
        gallery = self._gallery(threads)
        found = [
            gallery.nearest(some, self.k if k is None else k)
            for some in self._queries(images, masks, threads)
        ]
        distances, indices = map(np.concatenate, zip(*found, strict=True))
        if return_names:
            return distances, indices, np.array(gallery.names, object)[indices]
        return distances, indices

    def score(self, images: Any, labels: Any, *, masks: Any = None, threads: int | None = None) -> float:
        """The share of images whose label `predict` gets right."""
        labels = as_labels(labels)
        if {labels.dtype.kind, self.classes_.dtype.kind} in ({"U", kind} for kind in "biuf"):
            raise TypeError(
                f"labels are {labels.dtype} and the classes are {self.classes_.dtype}, so none could match"
            )
        return accuracy(labels, self.predict(images, masks=masks, threads=threads))

    def segment(
        self,
        image: Any,
        size: int | tuple[int, int] = 64,
        step: int | tuple[int, int] | None = None,
        mask: Any = None,
        *,
        reject: float | None = None,
        out: NDArray[np.signedinteger[Any]] | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> NDArray[np.signedinteger[Any]]:
        """Give each pixel the class of the window whose centre is nearest to it.

        Parameters
        ----------
        image, size, step, mask
            As for `window_histograms`. A smaller step gives finer outlines.
        reject, progress
            As for `predict`.
        out : ndarray, optional
            For example a memory map.

        Returns
        -------
        ndarray of shape (H, W)
            Indices into `classes_`, as int16 (int32 above 32,767 classes). It is -1 where the mask leaves a
            pixel out or leaves its window less than a quarter of its pixels, and for a rejected window.
        """
        segmentation = Segmentation(self._gallery(threads), image, size, step, mask, reject)
        classes = check_out(out, segmentation.shape, segmentation.dtype, image, mask)
        for rows, strip in segmentation.strips(progress):
            classes[rows] = strip
        return classes

    def segment_to_file(
        self,
        image: Any,
        path: str | os.PathLike[str],
        size: int | tuple[int, int] = 64,
        step: int | tuple[int, int] | None = None,
        mask: Any = None,
        *,
        reject: float | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> None:
        """Write the result of `segment`, atomically.

        A .npy file is streamed, so the image may be larger than memory. A .png file has the class indices
        as its palette indices, and 255 for no class.
        """
        segmentation = Segmentation(self._gallery(threads), image, size, step, mask, reject)
        strips = (strip for _, strip in segmentation.strips(progress))
        write_class_map(path, Streamed(segmentation.dtype, segmentation.shape, strips), len(self.classes_))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything that prediction needs, atomically, as a versioned .npz of arrays and JSON."""
        self._gallery().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> Self:
        """Read what `save` wrote. Nothing is unpickled, and a damaged or newer file is a ValueError."""
        gallery = Gallery.load(path)
        model = cls(gallery.descriptor, gallery.metric, gallery.k, threads=threads)
        model._learnt = gallery
        return model


class NotFittedError(ValueError, AttributeError):
    """A classifier was used before `fit`. It is both kinds of error, as scikit-learn's is."""


def _lesson(
    descriptor: Descriptor, images: Any, labels: Any, masks: Any, names: Sequence[str] | None, progress: bool,
    threads: int | None,
) -> TrainingSet:  # fmt: skip
    labels = as_labels(labels)
    if names is not None and len(names) != len(labels):
        raise ValueError(f"names must have one name for each of the {len(labels)} labels, got {len(names)}")
    paths: list[str | None] = [None] * len(labels)
    if not hasattr(images, "shape") or images.ndim == 1:
        images = _noting_paths(images, paths)
    features = labelled_features(images, labels, descriptor, masks, threads, progress)
    return TrainingSet(features, labels.copy(), paths if names is None else list(map(str, names)))


def _noting_paths(images: Any, paths: list[str | None]) -> Any:
    """The same images. The path of each one that is a file goes into `paths`."""

    def noting() -> Iterator[Any]:
        for position, image in enumerate(images):
            if is_path(image) and position < len(paths):
                paths[position] = os.fspath(image)
            yield image

    return list(noting()) if isinstance(images, list | tuple | np.ndarray) else noting()
