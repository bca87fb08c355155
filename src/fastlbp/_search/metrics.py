"""From a metric's name and a descriptor to the terms that the kernels sum, and checks of what they compare."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._validation.arguments import check_choice
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.base import PLAIN_METRICS, ROLLED_METRICS, SCALE_METRICS, Term

METRICS = (
    *PLAIN_METRICS,
    *SCALE_METRICS,
    *ROLLED_METRICS,
    "auto",
)  # in the order of `Measure` in comparison.pxd
SIGNED_METRICS = ("l1", "l2", *SCALE_METRICS)
_ADDITIVE = ("chi2", "l1", "intersection", "loglikelihood")


def terms_of(metric: str, descriptor: Descriptor | str | None, size: int | None = None) -> list[Term]:
    """The summands of a metric. Neighbours that can be one term are joined."""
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
    """Where each term's features start, and then their number."""
    return [0, *np.cumsum([term.rows * term.columns for term in terms]).tolist()]


def as_vectors(vectors: Any, name: str) -> NDArray[Any]:
    vectors = np.asarray(vectors)
    if vectors.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold real numbers, got dtype {vectors.dtype}")
    if vectors.ndim not in (1, 2) or not vectors.shape[-1]:
        raise ValueError(f"{name} must have shape (vectors, features), got {vectors.shape}")
    return np.atleast_2d(vectors)


def largest_magnitude(vectors: NDArray[Any], name: str, terms: list[Term], first_row: int) -> float:
    """Of vectors that the metric can compare. Otherwise the error names the first that it cannot."""
    signed = all(term.metric in SIGNED_METRICS for term in terms)
    least_allowed, low, high = -1e100 if signed else 0, float(vectors.min()), float(vectors.max())
    if not least_allowed <= low <= high <= 1e100:
        wide = vectors.astype(np.float64)
        row, column = np.argwhere(~((least_allowed <= wide) & (wide <= 1e100)))[0]
        allowed = "finite" if signed else "finite and not negative"
        raise ValueError(
            f"{name} has {vectors[row, column]} at row {first_row + row}, column {column}; "
            f"this metric needs features that are {allowed} (at most 1e100)"
        )
    return max(-low, high)


def bin_factors(bin_weights: Any, terms: list[Term]) -> NDArray[np.float64]:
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
