"""Each command calls the library and prints what it returns. A docstring here is the command's help."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import fastlbp as fl
from fastlbp import evaluation
from fastlbp._extract.runner import Runner, gathered
from fastlbp._io.output.archive import check_output
from fastlbp.cli.printing import complain, print_report, print_row


def _on_terminal() -> bool:
    return sys.stderr.isatty()


def _check_output(path: str, *inputs: str | None) -> None:
    check_output(path)
    if os.path.exists(path) and any(
        one and os.path.exists(one) and os.path.samefile(one, path) for one in inputs
    ):
        raise ValueError(f"the output {path} is also an input; write it somewhere else")


def extract(options: Namespace) -> int:
    """Write the features of images, or of their windows, to a file."""
    _check_output(options.output, options.model, options.mask, *options.paths)
    descriptor = fl.TextureClassifier.load(options.model).descriptor_ if options.model else options.descriptor
    if not fl.parse_descriptor(descriptor).is_fitted:
        raise ValueError(f"{descriptor} learns from training images: run `fastlbp train`, then pass --model")
    named: list[str] = []

    def report(error: Exception) -> None:
        named.append(str(error))
        complain(error)

    rows, resumed, failed = fl.extract_to_file(
        options.paths, descriptor, options.output, window=options.window, step=options.step, mask=options.mask,
        resume=options.resume, scheduler=options.scheduler, report=report, progress=_on_terminal(),
        threads=options.threads,
    )  # fmt: skip
    for path in failed[: max(len(failed) - len(named), 0)]:
        complain(f"{path}: it failed before this run was resumed")
    print(
        f"Wrote {rows:,} rows to {options.output}" + (f", {resumed:,} from an earlier run" if resumed else "")
    )
    if failed:
        complain(f"{len(failed):,} of the files failed; their rows are NaN and marked not ok")
    return bool(failed)


def train(options: Namespace) -> None:
    """Learn a data set, or its training part if it has a split, and save the model."""
    _check_output(options.output, options.dataset)
    model = fl.TextureClassifier(options.descriptor, options.metric, options.k, threads=options.threads)
    dataset = fl.load_dataset(options.dataset, problem=options.problem)
    _check_output(options.output, *dataset.paths)
    dataset = dataset if dataset.is_train is None else dataset.train
    model.fit(dataset.paths, dataset.labels, progress=_on_terminal()).save(options.output)
    print(f"Learnt {len(dataset):,} images in {len(model.classes_):,} classes, and wrote {options.output}")


def _answers(
    model: "fl.TextureClassifier", paths: list[str], reject: float | None
) -> Iterator[tuple[Any, bool]]:
    """The label of each file, and whether it could be read."""
    batches = Runner(model.descriptor_, model.threads).images(paths, progress=_on_terminal())
    for _, measured, error in gathered(batches, model.descriptor_.size):
        if measured is None:
            complain(error)
            yield None, False
        else:
            yield from (
                (label, True) for label in model.predict_features(measured.features, reject=reject).tolist()
            )


def predict(options: Namespace) -> int:
    """Print the class of each image, as CSV."""
    model, paths = (
        fl.TextureClassifier.load(options.model, threads=options.threads),
        fl.find_images(options.paths),
    )
    failures, records = 0, []
    for number, (label, ok) in enumerate(_answers(model, paths, options.reject)):
        failures += not ok
        if options.json:
            records.append({"path": paths[number], "label": label, "ok": ok})
            continue
        if not number:
            print_row("path", "label")
        print_row(paths[number], label if ok else "")
    if options.json:
        print(json.dumps(records, default=str))
    return bool(failures)


def evaluate(options: Namespace) -> None:
    """Score a descriptor on a data set's own split, or by cross-validation if it has none."""
    report = evaluation.evaluate(
        fl.load_dataset(options.dataset, problem=options.problem), options.descriptor, options.metric, options.k,
        folds=options.folds, seed=options.seed, threads=options.threads, progress=_on_terminal(),
    )  # fmt: skip
    if options.json:
        print(json.dumps(report.to_dict()))
    else:
        print_report(report)


def segment(options: Namespace) -> None:
    """Write the class of each pixel of an image, and print what each index means."""
    _check_output(options.output, options.model, options.image, options.mask)
    model = fl.TextureClassifier.load(options.model, threads=options.threads)
    model.segment_to_file(
        options.image, options.output, options.window, options.step, options.mask, reject=options.reject,
        progress=_on_terminal(),
    )  # fmt: skip
    for row in [("index", "label"), *enumerate(model.classes_.tolist())]:
        print_row(*row)


def show(options: Namespace) -> None:
    """Draw an image's codes, histogram and orientations. Needs Matplotlib."""
    _check_output(options.output, options.image)
    plot = import_module("fastlbp.plot")
    plot.save(plot.overview(options.image, options.descriptor, threads=options.threads), options.output)
    print(f"Wrote {options.output}")


def info(options: Namespace) -> None:
    """Print the version, the kernel set and the threads."""
    if options.json:
        print(json.dumps(fl.info()))
        return
    for name, value in fl.info().items():
        print(f"{name + ':':<11}{', '.join(value) if isinstance(value, list) else value}")
