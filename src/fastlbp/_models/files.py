"""Model files: a versioned archive of the recipe, the training set and what the model has learnt."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import numpy as np

from fastlbp._io.output.archive import read_archive, write_archive
from fastlbp._models.copies import ALTERATIONS
from fastlbp._models.labels import as_labels, from_json, to_json
from fastlbp._models.methods import MODELS
from fastlbp._models.model import Model, Recipe
from fastlbp._models.training_set import TrainingSet
from fastlbp._search.metrics import terms_of
from fastlbp._validation.aliases import Path
from fastlbp.descriptors import parse_descriptor

_KIND = "model"
_VERSIONS = {"nearest": 1, "learned": 2}  # the oldest format that holds each
_OPTIONAL = ("pixels", "groups", "boxes", "copies", "copied")


def save_model(path: Path, model: Model, augment: bool, threads: int | None) -> None:
    (descriptor, metric, k), training = model.recipe, model.training
    learnt_header, learnt_arrays = model.saved(threads)
    header = {
        "descriptor": descriptor.to_dict(),
        "metric": metric,
        "k": k,
        "method": model.method,
        "augment": augment,
        "classes": [to_json(label) for label in training.classes.tolist()],
        "class_dtype": training.classes.dtype.str,
        "names": training.names,
    }
    arrays = {name: getattr(training, name) for name in ("features", "members", *_OPTIONAL)}
    write_archive(path, _KIND, _VERSIONS[model.method], header | learnt_header, arrays | learnt_arrays)


def _training_set(header: dict[str, Any], arrays: dict[str, Any], size: int) -> TrainingSet:
    classes = as_labels([from_json(label) for label in header["classes"]]).astype(header["class_dtype"])
    features, members, names = arrays["features"], arrays["members"], list(header["names"])
    optional = {name: arrays[name] for name in _OPTIONAL if name in arrays}
    training = dataclasses.replace(
        TrainingSet.of(features, members, names=names, **optional), classes=classes
    )
    count, copies, copied = len(names), training.copies, training.copied
    integers = (members, training.pixels, training.groups, training.boxes, copied)
    if not (
        features.shape == (count, size)
        and members.shape == training.pixels.shape == training.groups.shape == (count,)
        and training.boxes.shape == (count, 4)
        and copies.shape == (len(copied), len(ALTERATIONS) if len(copied) else copies.shape[1], size)
        and all(array.dtype.kind == "i" for array in integers)
        and features.dtype == copies.dtype == np.float32
        and all(0 <= array.min(initial=0) <= array.max(initial=0) < np.inf for array in (features, copies))
        and np.array_equal(np.unique(members), np.arange(len(classes)))
        and np.isin(copied, np.arange(count)).all()
    ):
        raise ValueError("its features, labels and descriptor do not fit together")
    return training


def load_model(path: Path) -> tuple[Model, bool]:
    """The model, and whether further training images are to get altered copies."""
    _, header, arrays = read_archive(path, _KIND, max(_VERSIONS.values()))
    try:
        recipe = Recipe(parse_descriptor(dict(header["descriptor"])), header["metric"], header["k"])
        recipe.descriptor.require_fitted()
        terms_of(recipe.metric, recipe.descriptor)
        if type(recipe.k) is not int or recipe.k < 1:
            raise ValueError(f"its k is {recipe.k!r}")
        training = _training_set(header, arrays, recipe.descriptor.size)
        model = MODELS[header.get("method", "nearest")].restored(recipe, training, header, arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{os.fspath(path)} is a damaged model file: {problem}") from error
    return model, bool(header.get("augment", True))
