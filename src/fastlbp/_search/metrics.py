"""From a metric's name and a descriptor to the terms that the kernels sum, and checks of what they compare."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._validation.arguments import check_choice
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.base import PLAIN_METRICS, ROLLED_METRICS, SCALE_METRICS, Term

Metric = Literal[
    "chi2", "l1", "l2", "intersection", "loglikelihood", "cross-scale", "cross-scale-min", "exhaustive",
    "pd1", "pd2", "auto",
]  # fmt: skip
METRICS: tuple[Metric, ...] = get_args(Metric)
SIGNED_METRICS = ("l1", "l2", *SCALE_METRICS)  # these accept negative features
_ADDITIVE = ("chi2", "l1", "intersection", "loglikelihood")  # plain sums over the bins


def terms_of(metric: str, descriptor: Descriptor | str | None, size: int | None = None) -> list[Term]:
    """The terms whose weighted sum is the distance. Adjacent terms are joined where that means the same."""
    metric = check_choice("metric", metric, METRICS)
    if descriptor is None:
        if metric not in PLAIN_METRICS or size is None:
            raise ValueError(f"metric {metric!r} needs descriptor=, to know the layout of the features")
        return [Term(metric, 1, size)]
    descriptor = parse_descriptor(descriptor)
    if size not in (None, descriptor.size):
        raise ValueError(f"{descriptor} has {descriptor.size} features, but the vectors have {size}")
    terms = descriptor.terms(metric)
    if metric != "auto" and all(term.metric != metric for term in terms):
        part = "a u2 LBP or LBPV outside any grid or pyramid" if metric in ROLLED_METRICS else "a Pyramid"
        raise ValueError(f"metric {metric!r} needs {part}, which {descriptor} does not have")
    joined: list[Term] = []
    for term in terms:
        if joined and term.metric in _ADDITIVE and joined[-1]._replace(columns=term.columns) == term:
            joined[-1] = term._replace(columns=joined[-1].columns + term.columns)
        elif term.rows:
            joined.append(term)
    return joined


def starts_of(terms: list[Term]) -> list[int]:
    """Where each term's features start, and last the total number of features."""
    return [0, *np.cumsum([term.rows * term.columns for term in terms]).tolist()]


def pair_cost(terms: list[Term]) -> int:
    """About how many bins are compared to find one distance."""
    cost = 8  # for the work around the sums
    for term in terms:
        passes = {"exhaustive": term.columns, "pd2": 4, **dict.fromkeys(SCALE_METRICS, term.rows)}
        cost += term.rows * term.columns * passes.get(term.metric, 1)
    return cost


def as_vectors(vectors: ArrayLike, name: str) -> NDArray[Any]:
    """Real numbers of shape (vectors, features). A single vector becomes one row, and an array is not copied."""
    vectors = np.asarray(vectors)
    if vectors.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold real numbers, got dtype {vectors.dtype}")
    if vectors.ndim not in (1, 2) or not vectors.shape[-1]:
        raise ValueError(f"{name} must have shape (vectors, features), got {vectors.shape}")
    return vectors if vectors.ndim == 2 else vectors[np.newaxis]


def largest_magnitude(
    vectors: NDArray[Any], name: str, terms: list[Term], row_numbers: range | NDArray[np.int64]
) -> float:
    """The largest absolute feature. Raises ValueError at the first feature that the metric cannot compare."""
    signed = all(term.metric in SIGNED_METRICS for term in terms)
    least_allowed, low, high = -1e100 if signed else 0, float(vectors.min()), float(vectors.max())
    if not least_allowed <= low <= high <= 1e100:
        wide = vectors.astype(np.float64)
        row, column = np.argwhere(~((least_allowed <= wide) & (wide <= 1e100)))[0]
        allowed = "finite" if signed else "finite and not negative"
        raise ValueError(
            f"{name} has {vectors[row, column]} at row {row_numbers[row]}, column {column}; "
            f"this metric needs features that are {allowed} (at most 1e100)"
        )
    return max(-low, high)


def bin_factors(bin_weights: ArrayLike, terms: list[Term]) -> NDArray[np.float64]:
    """What to multiply the features by, so that each bin's summand is multiplied by its weight."""
    weights, starts = np.asarray(bin_weights, np.float64), starts_of(terms)
    if len(terms) == 1 and weights.shape == (terms[0].columns,):  # one level of a pyramid stands for all
        weights = np.tile(weights, terms[0].rows)
    if weights.shape != (starts[-1],):
        raise ValueError(
            f"bin_weights must have one weight for each of {starts[-1]} features, got shape {weights.shape}"
        )
    if not ((weights >= 0) & (weights <= 1e12)).all():
        raise ValueError("bin_weights must be numbers from 0 to 1e12")
    factors = []
    for term, start, stop in zip(terms, starts, starts[1:], strict=False):
        own = weights[start:stop].reshape(term.rows, term.columns)
        if term.metric in ROLLED_METRICS and (own != own[:, :1]).any():
            raise ValueError(
                f"under {term.metric!r} columns are rolled, so bin_weights must be equal along a u2 row"
            )
        if term.metric in SCALE_METRICS and (own != own[:1]).any():
            raise ValueError(
                f"under {term.metric!r} levels meet each other, so they must have the same bin_weights"
            )
        factors.append(np.sqrt(own) if term.metric in ("l2", *SCALE_METRICS) else own)
    return np.concatenate(factors, axis=None)
