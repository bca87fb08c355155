"""A CSV file of paths and labels, as people and spreadsheets save it.

The data starts at the first row that names an image. Above it may be titles and a header. A column is
known by its name in the header or, failing that, by being the only one that fits.
"""

import csv
import io
import os
import re
import warnings
from collections.abc import Iterator
from unicodedata import normalize

from fastlbp._io.datasets.paths import has_image_suffix, read_text, resolve

_NAMES = {  # In order of preference, in lower case and without separators.
    "path": ("path", "filepath", "imagepath", "filename", "file", "image"),
    "label": ("label", "class", "classname", "category", "target"),
    "split": ("split", "subset", "partition"),
}
_IS_TRAIN = {"train": True, "training": True, "test": False, "testing": False}
_DELIMITERS = ",;\t|"


def read_label_table(table: str) -> list[tuple[str, str, bool | None]]:
    """Return each row's path, label and whether it is for training (None without a split)."""
    folder = os.path.dirname(table)
    text = read_text(table)
    start, delimiter = _find_data(table, text)
    lines = list(_rows(table, text, delimiter))
    headers = [(line, cells) for line, cells in lines if line < start and _is_header(cells)]
    header_line, header = headers[-1] if headers else (start - 1, [])
    data = [(line, cells) for line, cells in lines if line > header_line]
    width = max(len(header), len(data[0][1]))
    columns = _find_columns(table, header, [cells + [""] * (width - len(cells)) for _, cells in data])

    rows: list[tuple[str, str, bool | None]] = []
    for line, cells in data:
        where = f"{table}, line {line}"
        if any(cells[len(header) or width :]):
            raise ValueError(f"{where}: too many cells; put quotes around text that holds {delimiter!r}")
        row = {role: cells[column] if column < len(cells) else "" for role, column in columns.items()}
        for role, cell in row.items():
            if not cell:
                raise ValueError(f"{where}: the {role} is empty")
        path = resolve(folder, row["path"])
        if not os.path.exists(path):
            raise FileNotFoundError(f"{where}: {path} does not exist (paths are relative to the table)")
        is_train = _IS_TRAIN.get(row.get("split", "").lower())
        if "split" in row and is_train is None:
            raise ValueError(f"{where}: the split must be train or test, got {row['split']!r}")
        rows.append((path, normalize("NFC", " ".join(row["label"].split())), is_train))
    _warn_of_lookalikes(table, {label for _, label, _ in rows})
    return rows


def _rows(table: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and trimmed cells of each row that is not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(
                has_image_suffix(part) for cell in cells if "\n" in cell for part in cell.split(delimiter)
            ):
                raise csv.Error("a quote is not closed")
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{table}, line {line}: {error}") from error


def _names_image(table: str, cell: str) -> bool:
    return has_image_suffix(cell) or os.path.isfile(resolve(os.path.dirname(table), cell))


def _find_data(table: str, text: str) -> tuple[int, str]:
    """Return the first line that has an image beside other cells, and the delimiter that shows it."""
    folder = os.path.dirname(table)
    candidates = []
    for number, line in enumerate(text.split("\n"), 1):
        for delimiter in _DELIMITERS:
            for _, cells in _rows(table, line, delimiter):
                for cell in cells:
                    exists = os.path.isfile(resolve(folder, cell))
                    if exists or has_image_suffix(cell):
                        candidates.append((exists, len(cells), delimiter))
        if candidates:
            return number, max(candidates)[2]
    raise ValueError(f"{table} names no image files; expected CSV rows such as images/bark1.png,bark")


def _is_header(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and bool(_named_columns(cells))


def _named_columns(header: list[str]) -> dict[str, list[int]]:
    keys = [re.sub(r"[\W_]", "", cell.lower()).removesuffix("s") for cell in header]
    named: dict[str, list[int]] = {}
    for role, names in _NAMES.items():
        for name in names:
            if columns := [i for i, key in enumerate(keys) if key in (name, name.removesuffix("s"))]:
                named.setdefault(role, columns)
    return named


def _find_columns(table: str, header: list[str], data: list[list[str]]) -> dict[str, int]:
    found = _named_columns(header)

    def unclaimed() -> list[int]:
        taken = {column for columns in found.values() for column in columns}
        return [i for i in range(len(data[0])) if i not in taken and any(row[i] for row in data)]

    if "path" not in found:
        found["path"] = [i for i in unclaimed() if _names_image(table, data[0][i])]
    if "split" not in found:
        splits = [i for i in unclaimed() if all(row[i].lower() in _IS_TRAIN for row in data if row[i])]
        if splits:
            found["split"] = splits
    if "label" not in found:
        row_numbers = [i for i, name in enumerate(header) if name.lower() in ("", "id", "index")]
        found["label"] = [i for i in unclaimed() if i not in row_numbers]
    for role, columns in found.items():
        if len(columns) != 1:
            raise ValueError(
                f"{table}: {len(columns) or 'no'} columns could hold the {role} in the row {data[0]}; "
                "the table needs one column headed path, one headed label, and optionally one headed split"
            )
    return {role: columns[0] for role, columns in found.items()}


def _warn_of_lookalikes(table: str, labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := seen.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)) != label:
            warnings.warn(
                f"{table}: labels {twin!r} and {label!r} look alike but count as two classes",
                stacklevel=4,
            )
