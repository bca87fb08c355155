"""A neural network to measure ourselves against. It needs torch and transformers, and downloads its weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from transformers import AutoModel

from bench.datasets import Labelled

_MEAN, _DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])  # of ImageNet


def _as_input(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    resized = Image.fromarray(image).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    return ((np.asarray(resized, np.float32) / 255 - _MEAN) / _DEVIATION).transpose(2, 0, 1)


def fit(train: Labelled) -> Callable[[list[Any]], list[NDArray[Any]]]:
    """Returns a function that gives the predictions of each of four heads, on the class token and the mean patch."""
    torch.set_num_threads(1)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def features(images: list[Any]) -> NDArray[np.float32]:
        batches = (
            np.stack([_as_input(one) for one in images[at : at + 4]]) for at in range(0, len(images), 4)
        )
        tokens = (network(torch.from_numpy(batch)).last_hidden_state for batch in batches)
        return torch.cat([torch.cat([some[:, 0], some[:, 1:].mean(dim=1)], dim=1) for some in tokens]).numpy()

    known = features(train.images)
    heads = [KNeighborsClassifier(1, metric="cosine")] + [
        make_pipeline(StandardScaler(), head)
        for head in (LogisticRegression(max_iter=2000), SVC(kernel="linear"), SVC(C=10))
    ]
    for head in heads:
        head.fit(known, train.labels)

    def predict(images: list[Any]) -> list[NDArray[Any]]:
        asked = features(images)
        return [head.predict(asked) for head in heads]

    return predict
