"""Class labels of any ordinary type: numbering them, and keeping them in JSON."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlbp._validation.batches import check_ordered

Label: TypeAlias = str | bytes | float | np.generic | tuple[Any, ...] | None
Labels: TypeAlias = Iterable[Label]

_ORDINARY = "strings, bytes, numbers, booleans or tuples of those"


def as_labels(labels: Any, name: str = "labels") -> NDArray[Any]:
    """A 1-D array. Labels of mixed types are kept as objects, where NumPy would turn 1 into "1"."""
    if isinstance(labels, str | bytes) or not np.iterable(labels):
        raise TypeError(f"{name} must be a sequence with one label for each image, got {labels!r}")
    check_ordered(name, labels)
    array = np.asarray(labels) if hasattr(labels, "shape") else np.fromiter(labels, object)
    if array.shape[1:] == (1,):  # a column
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, got shape {array.shape}")
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} must be {_ORDINARY}, got dtype {array.dtype}; convert them to text")
    if array.dtype.kind not in "biufUS":
        values = [_plain(value, name) for value in array.tolist()]
        types = set(map(type, values))
        array = np.fromiter(values, object, len(values))
        if (
            len(types) == 1
            and not types & {tuple, type(None)}
            and (typed := np.array(values)).tolist() == values
        ):
            array = typed
    missing = np.flatnonzero(array != array)
    if len(missing):
        raise ValueError(f"{name}[{missing[0]}] is NaN; every image needs a label")
    return array


def _plain(label: Any, name: str) -> Any:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, tuple):
        return tuple(_plain(item, name) for item in label)
    if label is not None and not isinstance(label, str | bytes | int | float):
        raise TypeError(f"{name} must be {_ORDINARY}, got {label!r}")
    return label


def numbered(
    labels: NDArray[Any], known: NDArray[Any] | None = None
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The classes, and each label's place among them. Known classes keep their places; new ones follow, sorted."""
    values = labels.tolist()
    old = [] if known is None else known.tolist()
    try:
        new = sorted(set(values).difference(old))
    except TypeError:  # mixed types have no order of their own
        new = sorted(set(values).difference(old), key=repr)
    place = {label: number for number, label in enumerate(old + new)}
    same_kind = labels.dtype.kind != "O" and (known is None or known.dtype == labels.dtype)
    classes = np.array(old + new, labels.dtype) if same_kind else as_labels(old + new)
    return classes, np.fromiter(map(place.__getitem__, values), np.int64, len(values))


def to_json(label: Any) -> Any:
    if isinstance(label, tuple):
        return [to_json(item) for item in label]
    return {"bytes": label.hex()} if isinstance(label, bytes) else label


def from_json(label: Any) -> Any:
    if isinstance(label, list):
        return tuple(from_json(item) for item in label)
    return bytes.fromhex(label["bytes"]) if isinstance(label, dict) else label
