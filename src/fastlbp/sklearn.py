"""scikit-learn estimators over images, and a chi² kernel.

`X` is a stack, a list of arrays of any sizes, or paths in a list, an array or a pandas Series. To give each
image a mask, make it a table of two columns, images and masks, or a list of such pairs. The masks are then split
with the images in cross-validation, and reach `predict` through a pipeline.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._extract import features
from fastlbp._extract.training import fit_descriptor
from fastlbp._io.extras import require
from fastlbp._io.volumes.files import Volume
from fastlbp._models.classifier import TextureClassifier
from fastlbp._models.methods import Method
from fastlbp._search.matching import distances
from fastlbp._search.metrics import Metric
from fastlbp._validation.aliases import Masks
from fastlbp._validation.arguments import check_real
from fastlbp._validation.batches import check_one_each, repeatable
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.text import DEFAULT

require("sklearn", "sklearn", "fastlbp.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.metrics import accuracy_score  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["LBPClassifier", "LBPTransformer", "chi2_kernel"]


def _is_empty_cell(cell: Any) -> bool:
    """As a table without a mask for some image has it."""
    return isinstance(cell, float) or (isinstance(cell, str) and not cell)


def _is_pair(row: Any) -> bool:
    return isinstance(row, tuple) and len(row) == 2 and not isinstance(row, Volume)


def _images_and_masks(X: Any, masks: Masks) -> tuple[Any, Masks]:
    """Take the masks out of `X`, if it has them."""
    if hasattr(X, "iloc") and X.shape[1:] == (2,):
        pairs = list(zip(X.iloc[:, 0], X.iloc[:, 1], strict=True))
    elif (isinstance(X, np.ndarray) and X.shape[1:] == (2,) and X.dtype.kind in "OU") or (
        isinstance(X, list) and X and all(map(_is_pair, X))
    ):
        pairs = list(X)
    else:
        return X, masks
    if masks is not None:
        raise ValueError("X has a column of masks, so masks= must be left out")
    return [image for image, _ in pairs], [None if _is_empty_cell(mask) else mask for _, mask in pairs]


class _ImageEstimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


class LBPTransformer(TransformerMixin, _ImageEstimator):  # type: ignore[misc]
    """Turn images into rows of features.

    Parameters
    ----------
    descriptor : Descriptor or str
        If it has cut points or kept rows to learn, and is not yet fitted, `fit` fits it.
    threads : int, optional

    Attributes
    ----------
    descriptor_ : Descriptor
        The fitted descriptor.
    """

    def __init__(self, descriptor: Descriptor | str = DEFAULT, threads: int | None = None) -> None:
        self.descriptor, self.threads = descriptor, threads

    def fit(self, X: Any, y: Any = None, masks: Masks = None) -> Self:
        """Learn what the descriptor has to learn. If that is nothing, no image is read."""
        descriptor = parse_descriptor(self.descriptor)
        if not descriptor.is_fitted:
            images, masks = _images_and_masks(X, masks)
            descriptor = fit_descriptor(descriptor, images, masks=masks, threads=self.threads)
        self.descriptor_ = descriptor
        return self

    def transform(self, X: Any, masks: Masks = None) -> Any:
        """The features of each image, as `fastlbp.extract` gives them."""
        check_is_fitted(self)
        images, masks = _images_and_masks(X, masks)
        return features.extract(images, self.descriptor_, masks=masks, threads=self.threads)

    def fit_transform(self, X: Any, y: Any = None, masks: Masks = None) -> Any:
        """`fit`, then `transform`. A generator's images are kept if both need them."""
        if y is not None:
            check_one_each(X, "y", None)
        kept = X
        if not parse_descriptor(self.descriptor).is_fitted:
            kept, masks = repeatable(X), repeatable(masks)
        return self.fit(kept, masks=masks).transform(kept, masks=masks)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The name of each column."""
        check_is_fitted(self)
        return np.array(self.descriptor_.feature_names(), object)


class LBPClassifier(ClassifierMixin, _ImageEstimator):  # type: ignore[misc]
    """`fastlbp.TextureClassifier` as a scikit-learn estimator. The parameters are the same.

    Attributes
    ----------
    model_ : TextureClassifier
        For `kneighbors`, `segment` and `save`.
    classes_ : ndarray
    """

    def __init__(
        self,
        descriptor: Descriptor | str = DEFAULT,
        metric: Metric = "auto",
        k: int = 1,
        threads: int | None = None,
        *,
        method: Method = "auto",
        augment: bool = True,
    ) -> None:
        self.descriptor, self.metric, self.k, self.threads = descriptor, metric, k, threads
        self.method, self.augment = method, augment

    def fit(self, X: Any, y: Any, masks: Masks = None, groups: Any = None) -> Self:
        """Learn from labelled images. `groups` are as for `TextureClassifier.fit`."""
        check_classification_targets(y)
        model = TextureClassifier(
            self.descriptor,
            self.metric,
            self.k,
            method=self.method,
            augment=self.augment,
            threads=self.threads,
        )
        images, masks = _images_and_masks(X, masks)
        self.model_ = model.fit(images, y, masks=masks, groups=groups)
        self.classes_ = model.classes_
        return self

    def predict(self, X: Any, masks: Masks = None) -> NDArray[Any]:
        """The label of each image."""
        check_is_fitted(self)
        images, masks = _images_and_masks(X, masks)
        return self.model_.predict(images, masks=masks)

    def predict_proba(self, X: Any, masks: Masks = None) -> NDArray[np.float64]:
        """The calibrated probability of each of `classes_`, for each image."""
        check_is_fitted(self)
        images, masks = _images_and_masks(X, masks)
        return self.model_.predict_proba(images, masks=masks)

    def score(self, X: Any, y: Any, sample_weight: Any = None, masks: Masks = None) -> float:
        """The share of images whose label is right."""
        return float(accuracy_score(y, self.predict(X, masks), sample_weight=sample_weight))


def chi2_kernel(
    a: ArrayLike, b: ArrayLike | None = None, gamma: float = 1.0, *, threads: int | None = None
) -> NDArray[np.float64]:
    """``exp(-gamma * chi²)`` between the rows of `a` and of `b`, for ``SVC(kernel=chi2_kernel)``.

    Parameters
    ----------
    a, b : array_like of shape (N, features) and (M, features)
        Not negative. `b` is `a` by default.
    gamma : float
        Set it with `functools.partial`.
    threads : int, optional

    Returns
    -------
    ndarray of shape (N, M)
    """
    gamma = check_real("gamma", gamma, 0, 1e300)
    kernel = np.multiply(
        distances(a, a if b is None else b, "chi2", threads=threads), -gamma, dtype=np.float64
    )
    np.exp(kernel, out=kernel)
    return kernel
