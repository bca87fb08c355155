"""The formats of a feature file, each written block by block from a finished journal."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.output.archive import Streamed, atomic, write_archive
from fastlbp._io.output.csv_text import csv_line, valid_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastlbp._io.output.journal import Journal

KIND = "features"
VERSION = 1
BOX_COLUMNS = {4: ["top", "left", "bottom", "right"], 6: ["front", "top", "left", "back", "bottom", "right"]}
"""The names of a window's sides, by their number."""

# A .npy file has no place to say that it holds features and not an image. But its header may be padded with
# any number of spaces, so ours has a length that NumPy gives to no matrix. The data stays aligned to 64 bytes.
_NPY_HEADER_BYTES = 438
_NPY_START = b"\x93NUMPY\x01\x00" + _NPY_HEADER_BYTES.to_bytes(2, "little")


@dataclass(frozen=True)
class Table:
    """All that goes into a feature file."""

    journal: Journal
    paths: Sequence[str]
    names: list[str]
    descriptor: str  # JSON
    settings: str  # JSON
    boxes: NDArray[np.int64] | None
    regions: NDArray[np.int64] | None
    csv_counts: bool

    def features(self) -> Streamed:
        """Return the feature matrix."""
        blocks = (records["features"] for records in self.journal.blocks())
        return Streamed(np.dtype("<f4"), (len(self.paths), len(self.names)), blocks)

    def path_blocks(self) -> Iterator[list[str]]:
        """Yield the paths in step with the journal's blocks."""
        paths = map(os.fspath, self.paths)
        while block := list(islice(paths, self.journal.block_rows)):
            yield block

    def blocks(self, counts: bool) -> Iterator[tuple[list[str], NDArray[np.void], NDArray[np.int64]]]:
        """Yield paths, records, and the columns that `integer_columns` names."""
        start = 0
        for paths, records in zip(self.path_blocks(), self.journal.blocks(), strict=True):
            columns = [np.empty((len(paths), 0), np.int64)]
            columns += [
                part[start : start + len(paths)] for part in (self.boxes, self.regions) if part is not None
            ]
            yield paths, records, np.column_stack(columns + [_counts(records)] * counts)
            start += len(paths)

    def integer_columns(self, counts: bool) -> list[str]:
        """Return the names of the columns for the box, the region and the count, where there are any."""
        return (
            ([] if self.boxes is None else BOX_COLUMNS[self.boxes.shape[1]])
            + ["region"] * (self.regions is not None)
            + ["count"] * counts
        )


def _counts(records: NDArray[np.void]) -> NDArray[np.int64]:
    """The journal has -1 for a row that came without a count."""
    return np.asarray(np.maximum(records["count"], 0), np.int64)


def choose_format(path: str) -> Callable[[str, Table], None]:
    """Return the function that writes `path`, having checked that its library is there."""
    formats = {".npz": _write_npz, ".npy": _write_npy, ".csv": _write_csv, ".parquet": _write_parquet}
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in formats:
        raise ValueError(f"the output path must end in one of {', '.join(formats)}, got {path!r}")
    if suffix == ".parquet":
        require("pyarrow.parquet", "parquet", "writing Parquet")
    return formats[suffix]


def _write_npz(path: str, table: Table) -> None:
    rows = (len(table.paths),)
    longest = max(map(len, map(os.fspath, table.paths)), default=0)
    arrays: dict[str, NDArray[Any] | Streamed] = {
        "features": table.features(),
        "paths": Streamed(np.dtype(f"<U{max(longest, 1)}"), rows, table.path_blocks()),
        "names": np.array(table.names, str),
        "ok": Streamed(np.dtype(bool), rows, (records["ok"] for records in table.journal.blocks())),
        "descriptor": np.array(table.descriptor),
    }
    if table.boxes is not None:
        arrays["boxes"] = table.boxes
    if table.regions is not None:
        arrays["regions"] = table.regions
    if table.journal.has_counts:
        arrays["counts"] = Streamed(np.dtype("<i8"), rows, map(_counts, table.journal.blocks()))
    write_archive(path, KIND, VERSION, {"settings": json.loads(table.settings)}, arrays)


def _write_npy(path: str, table: Table) -> None:
    features = table.features()
    header = repr({"descr": features.dtype.str, "fortran_order": False, "shape": features.shape})
    with atomic(path) as file:
        file.write(_NPY_START + header.ljust(_NPY_HEADER_BYTES - 1).encode() + b"\n")
        for block in features.blocks:
            file.write(block.tobytes())


def is_feature_npy(path: str) -> bool:
    """Tell whether `path` is a .npy file of features that this module wrote."""
    with open(path, "rb") as file:
        return file.read(len(_NPY_START)) == _NPY_START


def _write_csv(path: str, table: Table) -> None:
    integers = table.integer_columns(table.csv_counts)
    header = ["path", "ok", *integers, csv_line(table.names, quote_all=True)]
    # Nine digits identify a float32. One format per row is several times faster than the csv module.
    row = "%s,%s" + ",%d" * len(integers) + ",%.9g" * len(table.names) + "\n"
    with atomic(path) as file:
        file.write((",".join(header) + "\n").encode())
        for paths, records, numbers in table.blocks(table.csv_counts):
            columns = zip(paths, records["ok"].tolist(), numbers.tolist(), records["features"], strict=True)
            for source, ok, own, features in columns:
                file.write(
                    (row % (csv_line([source], quote_all=True), ok, *own, *features.tolist())).encode()
                )


def _write_parquet(path: str, table: Table) -> None:
    arrow = require("pyarrow", "parquet", "writing Parquet")
    parquet = require("pyarrow.parquet", "parquet", "writing Parquet")
    # The features are one column of lists: Parquet's writer holds metadata for every column of every
    # block until the end, so a column per feature would make memory grow with the rows.
    width = len(table.names)
    about = {
        "version": VERSION,
        "names": table.names,
        "descriptor": json.loads(table.descriptor),
        "settings": json.loads(table.settings),
    }
    fields = [("path", arrow.string()), ("ok", arrow.bool_())]
    fields += [(name, arrow.int64()) for name in table.integer_columns(table.journal.has_counts)]
    fields += [("features", arrow.list_(arrow.float32(), width))]
    schema = arrow.schema(fields, metadata={"fastlbp": json.dumps(about)})
    with atomic(path) as file, parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for paths, records, numbers in table.blocks(table.journal.has_counts):
            features = arrow.FixedSizeListArray.from_arrays(records["features"].flatten(), width)
            columns = [list(map(valid_text, paths)), records["ok"].copy(), *numbers.T, features]
            writer.write_table(arrow.table(columns, schema=schema))
