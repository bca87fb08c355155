"""The measurements of Guo, Zhang and Zhang (2010)."""

from collections.abc import Callable
from functools import cache, lru_cache, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastlbp as fl

from .splits import Split

Ring = tuple[int, int]
RINGS: tuple[Ring, ...] = ((8, 1), (16, 2), (24, 3))
PAPERS_VARIANCE = 20**2  # the paper scales each image to a standard deviation of 20


class Method(NamedTuple):
    on_ring: Callable[[int, int], fl.Descriptor]
    metric: str = "chi2"

    def descriptor(self, *rings: Ring) -> fl.Descriptor:
        return reduce(add, (self.on_ring(*ring) for ring in rings))


def _matchings(name: str, family: Callable[..., fl.Descriptor]) -> dict[str, Method]:
    u2 = partial(family, mapping="u2")
    return {
        f"{name} riu2": Method(family),
        f"{name} exhaustive": Method(u2, "exhaustive"),
        f"{name} PD1": Method(u2, "pd1"),
        f"{name} PD2": Method(u2, "pd2"),
        f"{name} PD2 RN": Method(lambda points, radius: u2(points, radius, keep_rows=points // 2 - 1), "pd2"),
    }


FAMILIES = {"LBP": fl.LBP, "LBPV": fl.LBPV}
METHODS = (
    {"VAR": Method(fl.VAR), "LBP/VAR": Method(fl.LBPVAR)}
    | _matchings("LBP", fl.LBP)
    | _matchings("LBPV", fl.LBPV)
)


@lru_cache(maxsize=8)
def _features(split: Split, descriptor: fl.Descriptor) -> tuple[NDArray[Any], NDArray[Any]]:
    return fl.extract(split.test.images, descriptor), fl.extract(split.train.images, descriptor)


@cache
def _predicted(split: Split, fitted: fl.Descriptor, metric: str) -> NDArray[np.str_]:
    _, nearest = fl.nearest(*_features(split, fitted), metric=metric, descriptor=fitted)
    return split.train.labels[nearest[:, 0]]


def predictions(
    split: Split, descriptor: fl.Descriptor | str, metric: str, *, taught_by: int | None = None
) -> NDArray[np.str_]:
    """The class of each test image's nearest. The first `taught_by` classes, or all, fit the descriptor."""
    return _predicted(
        split, fl.fit_descriptor(descriptor, split.train.of(*split.classes[:taught_by])), metric
    )


def rate(
    split: Split, descriptor: fl.Descriptor | str, metric: str = "chi2", *, taught_by: int | None = None
) -> float:
    """Per cent correct."""
    return 100 * fl.evaluation.accuracy(
        split.test.labels, predictions(split, descriptor, metric, taught_by=taught_by)
    )


def method_rate(split: Split, method: str, *rings: Ring) -> float:
    """Tables 1 and 5 to 8."""
    return rate(split, METHODS[method].descriptor(*rings), METHODS[method].metric)


def fisher(split: Split, method: str, ring: Ring) -> float:
    """Table 2."""
    descriptor = METHODS[method].descriptor(ring)
    matrix = fl.distances(*_features(split, descriptor), METHODS[method].metric, descriptor=descriptor)
    return fl.evaluation.fisher_criterion(matrix, split.test.labels, split.train.labels)


def class_rate(split: Split, name: str, ring: Ring) -> float:
    """Table 3: LBP/VAR's per cent correct on one class."""
    return (
        100
        * fl.evaluation.per_class_rates(split.test.labels, predictions(split, fl.LBPVAR(*ring), "chi2"))[name]
    )


def mean_variance(split: Split, name: str, ring: Ring) -> float:
    """Table 4: the mean VAR of a class's test images, which is the sum of their LBPV bins."""
    return PAPERS_VARIANCE * float(fl.extract(split.test.of(name), fl.LBPV(*ring)).sum(axis=1).mean())


def orientations(image: NDArray[Any]) -> NDArray[Any]:
    """Fig. 6: the share of pixels in each column of the u2 matrix at (8,1)."""
    return fl.histogram(image, fl.LBP(8, 1, "u2"))[:-3].reshape(7, 8).sum(axis=0)


def rates_by_rows(split: Split, family: str, ring: Ring) -> list[float]:
    """Fig. 11: PD2 with 0 to P - 1 rows kept."""
    return [rate(split, FAMILIES[family](*ring, "u2", keep_rows=rows), "pd2") for rows in range(ring[0])]


def rates_by_teachers(split: Split, family: str) -> list[float]:
    """Fig. 12: PD2 at (24,3), with its 11 rows chosen from the first 1, 2, ... classes."""
    descriptor = METHODS[f"{family} PD2 RN"].descriptor((24, 3))
    return [rate(split, descriptor, "pd2", taught_by=count + 1) for count in range(len(split.classes))]
