"""Which model a classifier's arguments ask for, and checks of the features that users give it."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._models.learned import LearnedModel
from fastlbp._models.model import Matrix, Model, Recipe
from fastlbp._models.nearest import NearestModel
from fastlbp._search.metrics import as_vectors
from fastlbp._validation.arguments import check_choice
from fastlbp.descriptors import LBPV, Descriptor, MultiScaleLBP

Method = Literal["auto", "learned", "nearest"]
MODELS: dict[str, type[Model]] = {model.method: model for model in (LearnedModel, NearestModel)}


def model_for(method: Method, recipe: Recipe) -> type[Model]:
    """By default, the learned model serves a multiscale descriptor, unless a metric or k asks for neighbours."""
    if check_choice("method", method, get_args(Method)) != "auto":
        return MODELS[method]
    is_multiscale = any(isinstance(leaf, MultiScaleLBP) for leaf in recipe.descriptor.leaves)
    return LearnedModel if is_multiscale and (recipe.metric, recipe.k) == ("auto", 1) else NearestModel


def _largest_feature(leaf: Descriptor) -> float:
    """A share is at most 1. LBPV's features are variances, which are about 1 if they are standardized."""
    if isinstance(leaf, LBPV):
        return 64 if leaf.standardize else float(np.finfo(np.float32).max)
    return 1.001


def checked_features(features: ArrayLike, descriptor: Descriptor) -> Matrix:
    """As float32, if they could be what `extract` gives for this descriptor. A row may be all NaN."""
    vectors: Any = as_vectors(features, "features")
    if vectors.shape[1] != descriptor.size:
        raise ValueError(
            f"{descriptor} has {descriptor.size} features, but the vectors have {vectors.shape[1]}"
        )
    largest = max(map(_largest_feature, descriptor.leaves))
    lowest, highest = vectors.min(axis=1), vectors.max(axis=1)
    for row in np.flatnonzero(~((lowest >= 0) & (highest <= largest))).tolist():
        if lowest[row] >= 0 and highest[row] < np.inf:
            raise ValueError(
                f"features has {highest[row]:g} in row {row}, so these are not the shares that {descriptor} gives; "
                "extract them without normalize=False"
            )
        if not np.isnan(vectors[row]).all():
            raise ValueError(f"features must be finite and not negative, but row {row} is not")
    checked: Matrix = vectors.astype(np.float32, copy=False)
    return checked


def is_blank(features: Matrix, zeros_are_known: bool) -> NDArray[np.bool_]:
    """Which rows describe no pixel: an unreadable image's NaN, or an empty mask's zeros.

    LBPV of a flat image is zeros too, so where a model has learnt such a row, zeros are taken at their word.
    """
    highest = features.max(axis=1)
    blank: NDArray[np.bool_] = np.isnan(highest) if zeros_are_known else ~(highest > 0)
    return blank
