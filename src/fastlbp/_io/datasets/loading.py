"""Labelled sets of image files."""

from __future__ import annotations

import errno
import os
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from fastlbp._io.datasets.label_table import Row, read_label_table
from fastlbp._io.datasets.outex import outex_problems, read_outex
from fastlbp._io.datasets.paths import has_image_suffix, images_under, is_litter
from fastlbp._io.images.pieces import is_zarr

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SPLIT_FOLDERS = ("train", "training", "test", "testing", "val", "valid", "validation")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Image files and their classes.

    Attributes
    ----------
    paths : list of str
    labels : ndarray of str
        The class name of each file.
    is_train : ndarray of bool, or None
        Which files are for training, if the data set has a split.
    class_order : tuple of str
        The data set's own order of classes, if it has one.
    groups : ndarray of str, or None
        The group of each file, such as its patient, from a CSV's ``group`` column.
    masks : list of str or None, or None
        The mask file of each image, from a CSV's ``mask`` column. An empty cell gives None.
    """

    paths: list[str]
    labels: NDArray[np.str_]
    is_train: NDArray[np.bool_] | None = None
    class_order: tuple[str, ...] = ()
    groups: NDArray[np.str_] | None = None
    masks: list[str | None] | None = None

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        split = "" if self.is_train is None else f", {self.is_train.sum()} for training"
        return f"<Dataset of {len(self)} images in {len(self.classes)} classes{split}>"

    @property
    def classes(self) -> list[str]:
        """The class names that occur, in the data set's own order, or else sorted."""
        present = set(self.labels.tolist())
        return [name for name in self.class_order if name in present] or sorted(present)

    @property
    def train(self) -> Dataset:
        """The training images."""
        return self._part(training=True)

    @property
    def test(self) -> Dataset:
        """The test images."""
        return self._part(training=False)

    def _part(self, training: bool) -> Dataset:
        if self.is_train is None:
            raise ValueError(
                "this data set has no train/test split: use it whole or cross-validate, "
                'or give it train/ and test/ folders or a "split" column'
            )
        chosen = self.is_train == training
        groups = None if self.groups is None else self.groups[chosen]
        masks = None if self.masks is None else list(compress(self.masks, chosen))
        return Dataset(
            list(compress(self.paths, chosen)), self.labels[chosen], None, self.class_order, groups, masks
        )


def load_dataset(
    path: str | os.PathLike[str], *, problem: str | int | None = None, volumes: bool = False
) -> Dataset:
    """List the files and classes of a data set. No image is decoded.

    Parameters
    ----------
    path : path-like
        A folder with a folder per class; a folder with ``train`` and ``test`` folders of that kind; a CSV
        file of paths (relative to it), labels and optionally ``train`` or ``test``; or an Outex suite.
    problem : str or int, optional
        The problem of an Outex suite, such as ``"000"`` or 0. By default, the first that exists.
    volumes : bool
        The class folders hold videos, volumes or DICOM series, as for `find_images`. A CSV file may always list them.

    Returns
    -------
    Dataset
    """
    path = os.fspath(path)
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, "No such data set", path)
    class_order: tuple[str, ...] = ()
    rows: list[Row]
    if os.path.isdir(path) and outex_problems(path):
        rows, class_order = read_outex(path, problem)
    elif problem is not None:
        raise ValueError(f"problem={problem!r} is for Outex suites, and {path} has no NNN/train.txt")
    elif has_image_suffix(path):
        raise ValueError(
            f"{path} is one image; a data set is a folder per class, a CSV file or an Outex suite"
        )
    else:
        rows = _read_folders(path, volumes) if os.path.isdir(path) else read_label_table(path)
    paths, labels, is_train, groups, masks = zip(*rows, strict=True)
    _warn_of_lookalikes(path, labels, "labels", "classes")
    _warn_of_lookalikes(path, tuple(filter(None, groups)), "groups", "groups")
    split = None if is_train[0] is None else np.array(is_train, bool)
    return Dataset(
        list(paths),
        np.array(labels, str),
        split,
        class_order,
        None if groups[0] is None else np.array(groups, str),
        list(masks) if any(masks) else None,
    )


def _warn_of_lookalikes(source: str, labels: tuple[str, ...], names: str, things: str) -> None:
    counts = Counter(labels)
    seen: dict[str, str] = {}
    for label in sorted(counts):
        if (twin := seen.setdefault(normalize("NFKC", label).casefold().strip().rstrip("."), label)) != label:
            warnings.warn(
                f"{source}: {names} {twin!r} and {label!r} look alike but count as two {things}, "
                f"of {counts[twin]} and {counts[label]} images",
                stacklevel=3,
            )


def _warn_of_left_out(root: str, used: list[str], volumes: bool) -> None:
    """Count the images in `root` that lie outside the folders that are `used`."""
    left_out = [
        image
        for _, folder in _subfolders(root)
        if folder not in used
        for image in images_under(folder, volumes=volumes)
    ]
    left_out += images_under(root, recursive=False, volumes=volumes)
    if left_out:
        warnings.warn(
            f"{root}: left out {len(left_out)} images that are in no class folder of the data set, "
            f"such as {left_out[0]}",
            stacklevel=4,
        )


def _read_folders(root: str, volumes: bool) -> list[Row]:
    parts = {name.lower(): folder for name, folder in _subfolders(root) if name.lower() in _SPLIT_FOLDERS}
    train, test = (
        [parts[name] for name in (word, f"{word}ing") if name in parts] for word in ("train", "test")
    )
    if len(train) == len(test) == 1:
        _warn_of_left_out(root, train + test, volumes)
        return _read_classes(train[0], True, volumes) + _read_classes(test[0], False, volumes)
    for folder in parts.values():
        if _subfolders(folder):  # Otherwise it is a class that happens to have this name.
            raise ValueError(f"{root} needs both train and test folders for a split; or load {folder} itself")
    rows = _read_classes(root, None, volumes)
    tables = sorted(
        name for name in os.listdir(root) if name.lower().endswith(".csv") and not is_litter(name)
    )
    if tables and rows[0].label == rows[-1].label:
        raise ValueError(f"{root} has one class folder and a table: load {os.path.join(root, tables[0])}")
    if rows[0].label == rows[-1].label and len(_subfolders(only := os.path.join(root, rows[0].label))) > 1:
        warnings.warn(
            f"{root} has one class; if the classes are the folders in {only}, load that", stacklevel=3
        )
    return rows


def _read_classes(root: str, is_train: bool | None, volumes: bool) -> list[Row]:
    rows = [
        Row(path, name, is_train)
        for name, folder in _subfolders(root)
        for path in images_under(folder, volumes=volumes)
    ]
    if not rows:
        raise ValueError(
            f"{root} has no class folders with images; a data set is a folder with a folder per class, "
            "a CSV file of paths and labels, or an Outex suite"
        )
    _warn_of_left_out(root, [folder for _, folder in _subfolders(root)], volumes)
    return rows


def _subfolders(root: str) -> list[tuple[str, str]]:
    with os.scandir(root) as entries:
        return sorted(
            (entry.name, entry.path)
            for entry in entries
            if entry.is_dir() and not is_litter(entry.name) and not is_zarr(entry.path)
        )
