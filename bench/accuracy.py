"""Accuracy and speed on real textures, clean and altered: ``python -m bench.accuracy DATA_FOLDER``."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlbp as fl
from bench import datasets
from bench.datasets import Labelled
from bench.timing import table_head, table_row

# It learns, and returns a function that gives the predictions of each of its heads.
Fit = Callable[[Labelled], Callable[[list[Any]], list[NDArray[Any]]]]


def _ours(grey: str, train: Labelled) -> Callable[[list[Any]], list[NDArray[Any]]]:
    model = fl.TextureClassifier(f"{grey}+colour" if train.images[0].ndim == 3 else grey, threads=1).fit(
        *train
    )
    return lambda images: [model.predict(images)]


def _measure(fit: Fit, train: Labelled, test: Labelled, alterations: list[str]) -> tuple[list[float], float]:
    """Per cent correct under the best head, clean and then altered; and the clean images a second."""
    predict, started = fit(train), time.process_time()
    answers = [predict(test.images)]
    speed = len(test.images) / (time.process_time() - started)
    answers += [predict(datasets.altered(test.images, how)) for how in alterations]
    return [100 * max(float(np.mean(head == test.labels)) for head in heads) for heads in answers], speed


def print_classification(data: Path, methods: dict[str, Fit]) -> None:
    table_head("Per cent correct (images a second)", *methods)
    for name, folder in datasets.FOLDERS.items():
        if not (data / folder).is_dir():
            table_row(name, *["not run"] * len(methods))
            continue
        train, test = datasets.load(data, name)
        alterations = list(datasets.ALTERATIONS) * (name == "KTH-TIPS")
        results = [_measure(fit, train, test, alterations) for fit in methods.values()]
        table_row(name, *(f"{rates[0]:.2f} ({speed:,.0f})" for rates, speed in results))
        for number, how in enumerate(alterations, 1):
            table_row(f"{name}, {how}", *(f"{rates[number]:.2f}" for rates, _ in results))


def confidence(data: Path) -> tuple[float, float]:
    """On EuroSAT in colour: the mean stated confidence, and the accuracy."""
    train, test = datasets.load(data, "EuroSAT, colour")
    model = fl.TextureClassifier("multiscale-colour").fit(*train)
    probabilities = model.predict_proba(test.images)
    return probabilities.max(axis=1).mean(), np.mean(
        model.classes_[probabilities.argmax(axis=1)] == test.labels
    )


def rejection(data: Path, per_class: int | None = None) -> tuple[float, float]:
    """On KTH-TIPS, leaving out each of five pairs of classes: the shares of known and of new images rejected."""
    (train, test), rng, rates = datasets.load(data, "KTH-TIPS"), np.random.default_rng(0), []
    for left_out in rng.permutation(np.unique(train.labels)).reshape(5, 2):
        known = np.setdiff1d(train.labels, left_out)
        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(train.labels == one))[:per_class] for one in known]
        )
        model = fl.TextureClassifier().fit([train.images[row] for row in rows], train.labels[rows])
        rejected = model.predict(test.images, reject=0.05) == "unknown"
        is_new = np.isin(test.labels, left_out)
        rates.append((rejected[~is_new].mean(), rejected[is_new].mean()))
    return tuple(np.mean(rates, axis=0))


def focus(data: Path) -> float:
    train, test = map(datasets.by_focus, datasets.load(data, "KTH-TIPS"))
    return fl.TextureClassifier().fit(*train).score(*test)


def segmentation(data: Path) -> float:
    images, truth, strokes = datasets.mosaics(data)
    models = (fl.TextureClassifier().fit_windows(image, strokes) for image in images)
    return np.mean(
        [model.classes_[model.segment(image)] == truth for model, image in zip(models, images, strict=True)]
    )


def print_other_jobs(data: Path) -> None:
    if (data / "eurosat-4000").is_dir():
        print("EuroSAT in colour: mean confidence {:.1%}, accuracy {:.1%}.".format(*confidence(data)))
    if (data / "kth-tips-grey").is_dir():
        for title, per_class in [("all training images", None), ("five a class", 5)]:
            known, new = rejection(data, per_class)
            print(
                f"KTH-TIPS, reject=0.05, {title}: {known:.1%} of known and {new:.1%} of new classes rejected."
            )
        print(f"KTH-TIPS, sharp against blurred: {focus(data):.2%} correct.")
    if (data / "outex-mosaics").is_dir():
        print(f"Outex mosaics, from strokes: {segmentation(data):.2%} of pixels correct.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--dinov2", action="store_true", help="measure DINOv2-small too (about 40 minutes)")
    options = parser.parse_args()
    methods: dict[str, Fit] = {
        "The default": partial(_ours, "multiscale"),
        "`mrelbp-clbp`": partial(_ours, "mrelbp-clbp"),
    }
    if options.dinov2:
        methods["DINOv2-small"] = import_module("bench.dinov2").fit
    print_classification(options.data, methods)
    print()
    print_other_jobs(options.data)


if __name__ == "__main__":
    main()
