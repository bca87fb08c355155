"""The guard against writing a result over one of the files that it is computed from."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastlbp._io.images.pieces import PiecewiseImage, is_zarr


def refuse_overwriting(output: Any, *inputs: object) -> None:
    """Raise a ValueError if writing `output` would destroy one of `inputs`.

    Parameters
    ----------
    output : path-like, array or None
        Where the result goes. An array matters only if it is stored in a file.
    *inputs
        Paths, images opened from files, memory-mapped arrays or views of them, zarr arrays, or lists of
        those. Anything else, such as None or an array in memory, is in no danger.
    """
    target = _file_of(output)
    if target is None:
        return
    mapping = _mapping_of(output)
    if mapping is not None and mapping.mode == "c":  # Copy-on-write never reaches the file.
        return
    # Writing changes the output's own file, and any zarr folder that it lies in.
    changed = [target, *filter(is_zarr, map(str, Path(target).resolve().parents))]
    endangered = set(map(_identity, changed)) - {None}
    if not endangered:
        return
    for source in _flatten(inputs):
        path = _file_of(source)
        if path is None or _identity(path) not in endangered:
            continue
        if mapping is not None and _mapping_of(source) is mapping and not np.may_share_memory(output, source):
            continue  # They are separate parts of one mapped file.
        relation = "is also an input" if path == target else f"would change {path}, which is also an input"
        raise ValueError(f"the output {target} {relation}; write it somewhere else")


def _flatten(inputs: Iterable[Any]) -> Iterator[Any]:
    for source in inputs:
        if isinstance(source, np.ndarray) and source.dtype.kind in "OU":
            yield from source.flat
        elif isinstance(source, list | tuple) or hasattr(source, "iloc"):
            yield from _flatten(source)
        else:
            yield source


def _mapping_of(array: object) -> np.memmap[Any, Any] | None:
    """Return the memory-mapped array that `array` is a view of, if there is one."""
    mapping = None
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.filename is not None:
            mapping = array
        array = array.base
    return mapping


def _file_of(source: Any) -> str | None:
    """Return the file or zarr folder that holds `source`, or None if it is only in memory."""
    if isinstance(source, np.ndarray):
        mapping = _mapping_of(source)
        return None if mapping is None else str(mapping.filename)
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, PiecewiseImage):
        return source.path
    if hasattr(source, "getbands"):  # a Pillow image, opened by name or from an open file
        name = getattr(source, "filename", "") or getattr(getattr(source, "fp", None), "name", "")
        return os.fsdecode(name) if name and not isinstance(name, int) else None
    zarr = sys.modules.get("zarr")
    if zarr is not None and isinstance(source, zarr.Array):
        folder = getattr(source.store, "root", None) or getattr(source.store, "path", None)
        if folder is not None:
            return str(os.path.join(folder, source.path) if os.path.isdir(folder) else folder)
    return None


def _identity(path: str) -> object:
    """Return a value that is the same for every name of one file, or None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    # Some network file systems do not number their files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
