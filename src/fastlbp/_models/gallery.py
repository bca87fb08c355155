"""What a classifier has learnt, and its file."""

from __future__ import annotations

import dataclasses
import os
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces
from fastlbp._io.output.archive import read_archive, write_archive
from fastlbp._models.labels import as_labels, from_json, numbered, to_json, vote
from fastlbp._search.matching import nearest
from fastlbp._search.metrics import terms_of
from fastlbp.descriptors import Descriptor, parse_descriptor

KIND, VERSION = "model", 1


class TrainingSet(NamedTuple):
    """What one call of `fit` or `partial_fit` brings."""

    features: NDArray[Any]
    labels: NDArray[Any]
    names: list[str | None]


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
    """Labelled feature vectors, and the rule that matches queries to them."""

    descriptor: Descriptor  # fitted
    metric: str
    k: int
    features: NDArray[np.float32]
    classes: NDArray[Any]
    members: NDArray[np.int64]  # each vector's place in `classes`
    names: list[str | None]
    threads: int | None = None
    # Spacings by metric, and thresholds by metric and share. Copies that differ only in their rule share it.
    remembered: dict[Any, NDArray[np.float64]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, descriptor: Descriptor, lesson: TrainingSet) -> Gallery:
        return cls(descriptor, "auto", 1, lesson.features, *numbered(lesson.labels), lesson.names)

    def extended(self, lessons: list[TrainingSet]) -> Gallery:
        classes, members = self.classes, [self.members]
        for lesson in lessons:
            classes, places = numbered(lesson.labels, classes)
            members.append(places)
        return dataclasses.replace(
            self,
            features=np.concatenate([self.features, *(lesson.features for lesson in lessons)]),
            classes=classes,
            members=np.concatenate(members),
            names=self.names + [name for lesson in lessons for name in lesson.names],
            remembered={},
        )

    def nearest(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        return nearest(
            queries, self.features, k, self.metric, descriptor=self.descriptor, threads=self.threads
        )

    def classify(self, queries: NDArray[Any], reject: float | None = None) -> NDArray[np.int64]:
        """Each query's place in `classes`, or -1 if it is too far from the class that won."""
        k, chosen = min(self.k, len(self.features)), np.empty(len(queries), np.int64)
        thresholds = np.full(len(self.classes), np.inf) if reject is None else self.thresholds(reject)
        for some in pieces(0, len(queries), max((1 << 18) // k, 1)):
            distances, indices = self.nearest(queries[some], k)
            neighbours = self.members[indices]
            winners = (np.arange(len(neighbours)), vote(neighbours))
            chosen[some] = np.where(
                distances[winners] > thresholds[neighbours[winners]], -1, neighbours[winners]
            )
        return chosen

    @cached_property
    def _by_class(self) -> list[NDArray[np.intp]]:
        order = np.argsort(self.members, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.members))[:-1])

    @property
    def spacings(self) -> NDArray[np.float64]:
        if self.metric not in self.remembered:
            self.remembered[self.metric] = self._measure_spacings()
        return self.remembered[self.metric]

    def _measure_spacings(self) -> NDArray[np.float64]:
        """From each vector to the nearest other of its class; NaN if it is alone. Of a very large class, only
        an even sample is measured, so that the time stays in proportion to the gallery."""
        spacings = np.full(len(self.features), np.nan)
        for own in self._by_class:
            if len(own) > 1:
                asked = np.arange(0, len(own), -(-len(own) // 1000))
                others = dataclasses.replace(self, features=self.features[own])
                distances, indices = others.nearest(others.features[asked], 2)
                spacings[own[asked]] = np.where(indices[:, 0] == asked, distances[:, 1], distances[:, 0])
        return spacings

    def thresholds(self, reject: float) -> NDArray[np.float64]:
        """For each class, the distance that only the share `reject` of its own members would exceed."""
        if (self.metric, reject) not in self.remembered:
            if np.isnan(self.spacings).all():
                raise ValueError(
                    "reject needs at least two training images of some class, to learn how far is too far"
                )
            quantile = partial(np.nanquantile, q=1 - reject, method="weibull")
            borrowed = quantile(self.spacings)  # by a class of one, which has no spacing of its own
            each = [quantile(self.spacings[own]) if len(own) > 1 else borrowed for own in self._by_class]
            self.remembered[self.metric, reject] = np.array(each)
        return self.remembered[self.metric, reject]

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {
            "descriptor": self.descriptor.to_dict(),
            "metric": self.metric,
            "k": self.k,
            "classes": [to_json(label) for label in self.classes.tolist()],
            "class_dtype": self.classes.dtype.str,
            "names": self.names,
        }
        arrays = {"features": self.features, "members": self.members, "spacings": self.spacings}
        write_archive(path, KIND, VERSION, header, arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Gallery:
        _, header, arrays = read_archive(path, KIND, VERSION)
        try:
            classes = as_labels([from_json(label) for label in header["classes"]]).astype(
                header["class_dtype"]
            )
            gallery = cls(
                parse_descriptor(dict(header["descriptor"])), header["metric"], header["k"], arrays["features"],
                classes, arrays["members"], list(header["names"]),
            )  # fmt: skip
            gallery.remembered[gallery.metric] = arrays["spacings"]
            gallery._check()
        except (KeyError, TypeError, ValueError) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{os.fspath(path)} is a damaged model file: {problem}") from error
        return gallery

    def _check(self) -> None:
        self.descriptor.require_fitted()
        terms_of(self.metric, self.descriptor)
        count = len(self.names)
        if not (
            self.features.shape == (count, self.descriptor.size)
            and self.members.shape == self.spacings.shape == (count,)
            and (self.features.dtype.kind, self.members.dtype.kind, self.spacings.dtype.kind)
            == ("f", "i", "f")
            and 0 <= self.features.min() <= self.features.max() < np.inf
            and np.array_equal(np.unique(self.members), np.arange(len(self.classes)))
            and type(self.k) is int
            and self.k >= 1
        ):
            raise ValueError("its features, labels and descriptor do not fit together")
