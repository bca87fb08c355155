"""`fastlbp predict`: the class of each image, printed as soon as it is known."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastlbp as fl
from fastlbp._extract.image_files import ImageFiles
from fastlbp._extract.runner import Runner, gathered
from fastlbp._models.answers import UNKNOWN, Answerer
from fastlbp.cli.printing import complain, on_terminal, print_json, print_row


def _answers(
    options: Namespace, answer: Answerer, files: ImageFiles
) -> Iterator[tuple[Any, float | None, bool]]:
    """The label of each file, its confidence if that is wanted and known, and whether the file could be read."""
    runner = Runner(answer.model.recipe.descriptor, options.threads)
    batches = files.measure(runner, refuse_empty=not answer.may_reject, progress=on_terminal())
    for _, measured, error in gathered(batches, runner.descriptor.size):
        if measured is None:
            complain(error)
            yield None, None, False
            continue
        labels, confidences = answer(
            measured.features, measured.counts == 0, options.confidence or options.json
        )
        for label, confidence in zip(labels.tolist(), confidences.tolist(), strict=True):
            yield label, None if np.isnan(confidence) else confidence, True


def predict(options: Namespace) -> int:
    """Print the class of each image, as CSV."""
    model = fl.TextureClassifier.load(options.model, threads=options.threads)
    answer = Answerer(model._model(None), options.reject, options.max_distance, UNKNOWN, options.threads)
    files = ImageFiles.find(
        options.paths, model.descriptor_.needs, options.mask, page=options.page, level=options.level
    )
    columns, records, has_failed = 3 if options.confidence else 2, [], False
    for number, (label, confidence, ok) in enumerate(_answers(options, answer, files)):
        path, has_failed = files.paths[number], has_failed or not ok
        if options.json:
            records.append({"path": path, "label": label, "ok": ok, "confidence": confidence})
            continue
        if not number:
            print_row(*("path", "label", "confidence")[:columns])
        print_row(*(path, label if ok else "", "" if confidence is None else f"{confidence:.4f}")[:columns])
    if options.json:
        print_json(records)
    return has_failed
