"""scikit-learn estimators over images, and a chi² kernel.

`X` is a stack, a list of arrays of any sizes, or paths in a list, an array or a pandas Series.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlbp._extract import features
from fastlbp._extract.training import fit_descriptor
from fastlbp._io.extras import require
from fastlbp._models.classifier import TextureClassifier
from fastlbp._search.matching import distances
from fastlbp._validation.arguments import check_real
from fastlbp._validation.batches import repeatable
from fastlbp.descriptors import Descriptor, parse_descriptor
from fastlbp.descriptors.text import DEFAULT

require("sklearn", "sklearn", "fastlbp.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["LBPClassifier", "LBPTransformer", "chi2_kernel"]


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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what the descriptor has to learn. If that is nothing, no image is read."""
        descriptor = parse_descriptor(self.descriptor)
        if not descriptor.is_fitted:
            descriptor = fit_descriptor(descriptor, X, threads=self.threads)
        self.descriptor_ = descriptor
        return self

    def transform(self, X: Any) -> Any:
        """The features of each image, as `fastlbp.extract` gives them."""
        check_is_fitted(self)
        return features.extract(X, self.descriptor_, threads=self.threads)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`. A generator's images are kept if both need them."""
        images = X if parse_descriptor(self.descriptor).is_fitted else repeatable(X)
        return self.fit(images).transform(images)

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
        metric: str = "auto",
        k: int = 1,
        threads: int | None = None,
    ) -> None:
        self.descriptor, self.metric, self.k, self.threads = descriptor, metric, k, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled images."""
        check_classification_targets(y)
        model = TextureClassifier(self.descriptor, self.metric, self.k, threads=self.threads)
        self.model_ = model.fit(X, y)
        self.classes_ = model.classes_
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each image."""
        check_is_fitted(self)
        return self.model_.predict(X)


def chi2_kernel(
    a: Any, b: Any = None, gamma: float = 1.0, *, threads: int | None = None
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
