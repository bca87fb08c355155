"""Each command calls the library and prints what it returns. A docstring here is the command's help."""

from argparse import Namespace
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import fastlbp as fl
from fastlbp import evaluation
from fastlbp._extract.image_files import ImageFiles, open_page
from fastlbp._io.output.archive import check_output
from fastlbp._io.output.overwriting import refuse_overwriting
from fastlbp.cli.printing import complain, on_terminal, print_json, print_row, say
from fastlbp.cli.report import print_reports
from fastlbp.descriptors.text import DEFAULT


def _check_output(path: str, *inputs: object) -> None:
    """Fail now, and not after the work."""
    check_output(path)
    refuse_overwriting(path, *inputs)


def _label_images(options: Namespace) -> Any:
    """One --labels serves all the images."""
    return options.labels[0] if options.labels and len(options.labels) == 1 else options.labels


def extract(options: Namespace) -> int:
    """Write the features of images, or of their windows or regions, to a file."""
    _check_output(options.output, options.model)
    descriptor = fl.TextureClassifier.load(options.model).descriptor_ if options.model else options.descriptor
    if not fl.parse_descriptor(descriptor).is_fitted:
        raise ValueError(f"{descriptor} learns from training images: run `fastlbp train`, then pass --model")
    named: list[str] = []

    def report(error: Exception) -> None:
        named.append(str(error))
        complain(error)

    rows, resumed, failed = fl.extract_to_file(
        options.paths, descriptor, options.output, window=options.window, step=options.step,
        labels=_label_images(options), mask=options.mask, page=options.page, level=options.level, counts=options.counts,
        resume=options.resume, scheduler=options.scheduler, report=report, progress=on_terminal(),
        threads=options.threads,
    )  # fmt: skip
    for path in failed[: max(len(failed) - len(named), 0)]:
        complain(f"{path}: it failed before this run was resumed")
    say(
        f"Wrote {rows:,} rows to {options.output}" + (f", {resumed:,} from an earlier run" if resumed else "")
    )
    if failed:
        complain(f"{len(failed):,} of the files failed; their rows are NaN and marked not ok")
    return bool(failed)


def _classifier(options: Namespace, descriptor: str) -> "fl.TextureClassifier":
    return fl.TextureClassifier(
        descriptor, options.metric, options.k, method=options.method, augment=options.augment,
        threads=options.threads,
    )  # fmt: skip


def _dataset(path: str, problem: str | None, descriptors: list[str]) -> "fl.Dataset":
    are_for_volumes = {fl.parse_descriptor(descriptor).needs.is_volume for descriptor in descriptors}
    if len(are_for_volumes) > 1:
        raise ValueError(
            "descriptors of images and descriptors of volumes cannot be compared on one data set"
        )
    return fl.load_dataset(path, problem=problem, volumes=are_for_volumes.pop())


def _from_strokes(options: Namespace) -> tuple[Iterable[Any], Any, Any]:
    """The images, label images and masks that `train --labels` learns from."""
    if options.problem is not None:
        raise ValueError("--problem chooses a part of an Outex suite, so it does not go with --labels")
    needs = fl.parse_descriptor(options.descriptor).needs
    files = ImageFiles.find(
        options.sources, needs, options.mask, _label_images(options), options.page, options.level
    )
    _check_output(options.output, files.paths, files.masks, files.labels)
    images = (open_page(path, needs, files.page, files.level) for path in files.paths)
    return images, [Path(path) for path in files.each(files.labels) if path], files.masks


def _from_dataset(options: Namespace) -> tuple[Iterable[Any], Any, Any, Any]:
    """The images, labels, masks and groups of a data set, or of its training part if it has a split."""
    if len(options.sources) > 1:
        raise ValueError(
            f"train takes one data set, or images with --labels, got {len(options.sources)} paths"
        )
    if options.mask is not None or options.page is not None or options.level:
        raise ValueError(
            "--mask, --page and --level go with --labels; a data set's CSV can have a mask column"
        )
    dataset = _dataset(options.sources[0], options.problem, [options.descriptor])
    _check_output(options.output, dataset.paths, dataset.masks)
    dataset = dataset if dataset.is_train is None else dataset.train
    return dataset.paths, dataset.labels, dataset.masks, dataset.groups


def train(options: Namespace) -> None:
    """Learn a data set (its training part, if it has a split) or strokes on images, and save the model."""
    _check_output(options.output, options.sources)
    has_windows = bool(options.labels or options.window)
    if options.step and not has_windows:
        raise ValueError("--step is the distance between windows, so it needs --window or --labels")
    model = _classifier(options, options.descriptor)
    images, labels, masks, groups = (
        (*_from_strokes(options), None) if options.labels else _from_dataset(options)
    )
    if has_windows:
        size = {"size": options.window} if options.window else {}
        model.fit_windows(
            images, labels, **size, step=options.step, masks=masks, groups=groups, progress=on_terminal()
        )
    else:
        model.fit(images, labels, masks=masks, groups=groups, progress=on_terminal())
    model.save(options.output)
    learnt = f"{len(model.labels_):,} {'windows' if has_windows else 'images'}"
    say(f"Learnt {learnt} in {len(model.classes_):,} classes, and wrote {options.output}")


def evaluate(options: Namespace) -> None:
    """Score descriptors on a data set's own split, or by cross-validation if it has none."""
    descriptors = options.descriptors or [DEFAULT]
    for descriptor in descriptors:  # A mistake in the last one shows before the first is run.
        _classifier(options, descriptor)
    dataset = _dataset(options.dataset, options.problem, descriptors)
    reports = [
        evaluation.evaluate(
            dataset, descriptor, options.metric, options.k, folds=options.folds, seed=options.seed,
            method=options.method, augment=options.augment, threads=options.threads, progress=on_terminal(),
        )
        for descriptor in descriptors
    ]  # fmt: skip
    if options.json:
        print_json(reports[0].to_dict() if len(reports) == 1 else [report.to_dict() for report in reports])
    else:
        print_reports(descriptors, reports)


def segment(options: Namespace) -> None:
    """Write the class of each pixel of an image, and print what each index means."""
    _check_output(options.output, options.model, options.image, options.mask)
    model = fl.TextureClassifier.load(options.model, threads=options.threads)
    image = open_page(options.image, model.descriptor_.needs, options.page, options.level)
    model.segment_to_file(
        image, options.output, options.window, options.step, options.mask, reject=options.reject,
        per_window=options.per_window, progress=on_terminal(),
    )  # fmt: skip
    for row in [("index", "label"), *enumerate(model.classes_.tolist())]:
        print_row(*row)


def show(options: Namespace) -> None:
    """Draw an image's codes, histogram and orientations. Needs Matplotlib."""
    _check_output(options.output, options.image)
    plot = import_module("fastlbp.plot")
    plot.save(plot.overview(options.image, options.descriptor, threads=options.threads), options.output)
    say(f"Wrote {options.output}")


def info(options: Namespace) -> None:
    """Print the version, the kernel set and the threads."""
    if options.json:
        print_json(fl.info())
        return
    for name, value in fl.info().items():
        say(f"{name + ':':<11}{', '.join(value) if isinstance(value, list) else value}")
