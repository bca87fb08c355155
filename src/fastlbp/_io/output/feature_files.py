"""Writing features as they are computed, resumably, and loading them."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastlbp._io.output.archive import check_output, read_archive, remove_scratch
from fastlbp._io.output.feature_formats import KIND, VERSION, Table, choose_format
from fastlbp._io.output.journal import Journal
from fastlbp._io.output.overwriting import refuse_overwriting

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class FeatureWriter:
    """Context manager that collects rows of features and publishes them as one file when all are there.

    Until then the rows are in ``path + ".journal"``, and an earlier file at `path` is untouched.

    Parameters
    ----------
    path : path-like
        Ending in .npz, .npy, .csv or .parquet.
    paths : sequence of str
        The image of each row.
    names : sequence of str
        The name of each feature.
    descriptor : mapping
        What made the features, as JSON can hold it.
    resume : bool
        Continue from the journal of an interrupted run, if there is one. It is an error if any other
        argument, or the size or modification time of an image, has changed.
    settings : mapping, optional
        Whatever else the features depend on, as JSON can hold it.
    boxes : array_like of int, shape (rows, 4) or (rows, 6), optional
        As `window_boxes` gives them, if the rows are windows.
    regions : array_like of int, shape (rows,), optional
        The label of each row, if the rows are regions.
    masks : sequence of str or None, optional
        The mask file of each row. Like the images, they must not be overwritten or change before resuming.
    csv_counts : bool
        Write the pixel counts into a CSV too. They always go into .npz and .parquet files.

    Attributes
    ----------
    done : int
        The rows that an earlier run stored. `append` continues after them.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        paths: Sequence[str],
        names: Sequence[str],
        descriptor: Mapping[str, Any],
        *,
        resume: bool = False,
        settings: Mapping[str, Any] | None = None,
        boxes: ArrayLike | None = None,
        regions: ArrayLike | None = None,
        masks: Sequence[str | None] | None = None,
        csv_counts: bool = False,
    ) -> None:
        self._path = os.fspath(path)
        self._write = choose_format(self._path)
        check_output(self._path)
        if masks is not None and len(masks) != len(paths):
            raise ValueError(f"masks must have one entry for each of the {len(paths)} rows, got {len(masks)}")
        masks = () if masks is None else masks
        refuse_overwriting(self._path, [source for source, _ in groupby(paths)], list(dict.fromkeys(masks)))
        if len(names) == 0:
            raise ValueError("names must name at least one feature, got none")
        if boxes is not None:
            boxes = np.ascontiguousarray(boxes, np.int64)
            if boxes.shape not in ((len(paths), 4), (len(paths), 6)):
                raise ValueError(
                    f"boxes must have shape ({len(paths)}, 4), or 6 columns for volumes, got {boxes.shape}"
                )
        if regions is not None:
            regions = np.ascontiguousarray(regions, np.int64)
            if regions.shape != (len(paths),):
                raise ValueError(f"regions must have shape ({len(paths)},), got {regions.shape}")
        descriptor_json, settings_json = (json.dumps(part, sort_keys=True) for part in (descriptor, settings))
        identity = {
            "input files": digest_of_files(paths),
            "descriptor": _digest([json.dumps([descriptor_json, list(names)]).encode()]),
            "settings": _digest([settings_json.encode()]),
            "windows": _digest([] if boxes is None else [boxes.data]),
            "regions": _digest([] if regions is None else [regions.data]),
            "masks": digest_of_files(masks),
        }
        self._journal = Journal(self._path + ".journal", len(names), identity, resume)
        self._table = Table(
            self._journal, paths, list(names), descriptor_json, settings_json, boxes, regions, csv_counts
        )
        self.done, self._discarded = self._journal.rows, False

    @property
    def failed(self) -> list[int]:
        """The numbers of the rows that are not ok, those of earlier runs included."""
        return list(self._journal.failed)

    def append(self, features: ArrayLike, ok: ArrayLike, counts: ArrayLike | None = None) -> None:
        """Store the next rows.

        Parameters
        ----------
        features : array_like, shape (n, len(names))
            Stored as float32.
        ok : array_like of bool, shape (n,)
            False for an unreadable image, whose features are stored as NaN.
        counts : array_like of int, shape (n,), optional
            How many pixels each row describes. It is stored as 0 where the row is not ok.
        """
        features, ok = np.asarray(features), np.asarray(ok, bool)
        width, left = len(self._table.names), len(self._table.paths) - self._journal.rows
        if ok.ndim != 1 or features.shape != (len(ok), width):
            raise ValueError(
                f"features and ok must have shapes (n, {width}) and (n,), got {features.shape} and {ok.shape}"
            )
        if len(ok) > left:
            raise ValueError(f"features has {len(ok)} rows, but only {left} paths are left")
        counts = None if counts is None else np.asarray(counts, np.int64)
        if counts is not None and counts.shape != ok.shape:
            raise ValueError(f"counts must have shape {ok.shape}, got {counts.shape}")
        self._journal.append(features, ok, counts)

    def discard(self) -> None:
        """Keep no journal when the block ends with an exception: there is nothing worth resuming."""
        self._discarded = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        stored, expected = self._journal.rows, len(self._table.paths)
        published = False
        try:
            if error_type is None:
                if stored < expected:
                    raise ValueError(f"{self._path} was not written: got {stored} of its {expected} rows")
                remove_scratch(self._path)
                self._write(self._path, self._table)
                published = True
        finally:
            self._journal.close(remove=published or self._discarded or self._journal.is_empty)


def digest_of_files(paths: Sequence[str | None]) -> str:
    """It changes if any of the files does."""
    return _digest(_file_states([path or "" for path in paths]))


def _file_states(paths: Sequence[str]) -> Iterator[bytes]:
    """Yield the name, number of rows, size and time of each file, and of every file in a zarr folder."""
    for path, rows in groupby(paths):
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            state = b"missing"
        else:
            state = b"%d %d" % (status.st_size, status.st_mtime_ns)
            if stat.S_ISDIR(status.st_mode):
                for folder, subfolders, names in os.walk(path):
                    subfolders.sort()
                    yield from _file_states([os.path.join(folder, name) for name in sorted(names)])
        yield b"%b\0%d %b\0" % (os.fsencode(path), sum(1 for _ in rows), state)


def _digest(parts: Iterable[bytes | memoryview]) -> str:
    import hashlib

    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Features:
    """The content of an .npz feature file.

    Attributes
    ----------
    features : ndarray of float32, shape (rows, len(names))
    paths : list of str
        The image of each row.
    names : list of str
        The name of each feature.
    ok : ndarray of bool, shape (rows,)
        False where the image was unreadable and the row is NaN.
    descriptor : dict or None
    boxes : ndarray of int64, shape (rows, 4) or (rows, 6), or None
        If the rows are windows: top, left, bottom and right, or front, top, left, back, bottom and right in a volume.
    counts : ndarray of int64, shape (rows,), or None
        How many pixels each row describes, if the file says.
    regions : ndarray of int64, shape (rows,), or None
        The label of each row, if the rows are regions.
    """

    features: NDArray[np.float32]
    paths: list[str]
    names: list[str]
    ok: NDArray[np.bool_]
    descriptor: dict[str, Any] | None
    boxes: NDArray[np.int64] | None
    counts: NDArray[np.int64] | None = None
    regions: NDArray[np.int64] | None = None


def load_features(path: str | os.PathLike[str]) -> Features:
    """Load an .npz file that ``fastlbp extract`` or `FeatureWriter` wrote.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    Features

    Raises
    ------
    ValueError
        If the file is damaged, is something else, or comes from a newer fastlbp.
    """
    if os.fspath(path).lower().endswith((".npy", ".csv", ".parquet")):
        raise ValueError(f"load_features reads .npz files; NumPy, pandas or pyarrow reads {os.fspath(path)}")
    _, _, arrays = read_archive(path, KIND, VERSION)
    try:
        features, paths, names, ok = (arrays[name] for name in ("features", "paths", "names", "ok"))
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it has no array {error}") from None
    if features.shape != paths.shape + names.shape or ok.shape != paths.shape:
        raise ValueError(f"{path} is damaged: the shapes of its arrays disagree")
    descriptor = json.loads(str(arrays.get("descriptor", "null")))
    return Features(
        features,
        paths.tolist(),
        names.tolist(),
        ok,
        descriptor,
        *map(arrays.get, ("boxes", "counts", "regions")),
    )
