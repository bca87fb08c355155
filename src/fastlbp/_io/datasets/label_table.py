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
from typing import NamedTuple
from unicodedata import normalize

from fastlbp._io.datasets.paths import has_image_suffix, is_one_input, read_text, resolve

_NAMES = {  # In order of preference, in lower case and without separators.
    "path": ("path", "filepath", "imagepath", "filename", "file", "image"),
    "label": ("label", "class", "classname", "category", "target"),
    "split": ("split", "subset", "partition", "set"),
    "group": ("group", "groupid", "groupname"),
    "mask": ("mask", "maskpath", "maskfilepath", "maskfilename", "maskfile", "maskname", "maskimage"),
}
_IS_TRAIN = {"train": True, "training": True, "test": False, "testing": False}
_VALIDATION = ("val", "valid", "validation", "dev")
_SPLIT_FLAG = re.compile(
    r"(is|in)?[ _-]?(train|training|test|testing|val|valid|validation)([ _/-]?(set|image|test))?", re.I
)
_IDENTIFIER = re.compile(r"|index|((image|img|file|row|sample)[ _-]?)?id", re.I)
_SOURCE = re.compile(r"(patient|subject|case|slide|specimen|scene|part)[ _-]?(id|no|number|name)?", re.I)
_NO_VALUE = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"})
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.I)
_IF_UNUSED = {
    "split": "all rows count alike; for a split, add a column headed split that says train or test",
    "group": "related images may be both trained and tested on; to keep them together, head it group",
    "mask": "whole images are described; if it names masks, head it mask",
}
_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    """One image of a data set."""

    path: str
    label: str
    is_train: bool | None = None  # None if there is no split
    group: str | None = None
    mask: str | None = None


def read_path_table(table: str | os.PathLike[str]) -> tuple[list[str], list[str | None] | None]:
    """Return the paths of a CSV file, and each one's mask if any has one. It needs no labels.

    A path that does not exist stays in the list, so that it keeps its row in the output.
    """
    table = os.fspath(table)
    folder = os.path.dirname(table)
    rows = [row for _, row in _read_cells(table, labelled=False)]
    masks = [resolve(folder, row["mask"]) if row.get("mask") else None for row in rows]
    return [resolve(folder, row["path"]) for row in rows], masks if any(masks) else None


def read_label_table(table: str) -> list[Row]:
    """Return the rows of a CSV file. Validation rows are left out, with a warning."""
    folder = os.path.dirname(table)
    rows, left_out = [], 0
    for where, row in _read_cells(table, labelled=True):
        split = row.get("split", "").lower()
        if split in _VALIDATION:
            left_out += 1
            if left_out == 1:
                first_left_out = f"{where}: the split must be train or test, got {row['split']!r}"
            continue
        if "split" in row and split not in _IS_TRAIN:
            raise ValueError(f"{where}: the split must be train or test, got {row['split']!r}")
        files = {role: resolve(folder, row[role]) for role in ("path", "mask") if row.get(role)}
        for path in files.values():
            if not os.path.exists(path):
                raise FileNotFoundError(f"{where}: {path} does not exist (paths are relative to the table)")
        group = _tidy(row["group"]) if "group" in row else None
        rows.append(Row(files["path"], _tidy(row["label"]), _IS_TRAIN.get(split), group, files.get("mask")))
    if not rows:
        raise ValueError(first_left_out)
    if left_out:
        warnings.warn(
            f"{table}: left out {left_out} validation rows; only train and test are used", stacklevel=3
        )
    if blanks := [row.label for row in rows if row.label in _NO_VALUE]:
        warnings.warn(
            f"{table}: {len(blanks)} rows have a label such as {blanks[0]!r}, which counts as a class; "
            "remove them if it means that the label is missing",
            stacklevel=3,
        )
    _warn_of_conflicts(table, rows)
    return rows


def _warn_of_conflicts(table: str, rows: list[Row]) -> None:
    """Tell of images that have two labels under one mask, or are both trained and tested on."""
    first_rows: dict[tuple[str, str | None], Row] = {}
    conflicts: list[str] = []
    for row in rows:
        first = first_rows.setdefault((os.path.normpath(row.path), row.mask), row)
        if (first.label, first.is_train) != (row.label, row.is_train):
            conflicts.append(first.path)
    if conflicts:
        warnings.warn(
            f"{table}: {len(set(conflicts))} images are listed again with another label or split, "
            f"such as {conflicts[0]}",
            stacklevel=4,
        )


def _tidy(name: str) -> str:
    return normalize("NFC", " ".join(name.split()))


def _read_cells(table: str, labelled: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the place of each row of data, and its cells by their role."""
    text = read_text(table)
    start, delimiter = _find_data(table, text)
    lines = list(_rows(table, text, delimiter))
    headers = [(line, cells) for line, cells in lines if line < start and _is_header(cells, labelled)]
    header_line, header = headers[-1] if headers else (start - 1, [])
    if not headers:
        _check_title(table, lines, start)
    data = [(line, cells) for line, cells in lines if line > header_line]
    width = max(len(header), len(data[0][1]))
    columns = _find_columns(
        table, header, [cells + [""] * (width - len(cells)) for _, cells in data], labelled
    )

    for line, cells in data:
        where = f"{table}, line {line}"
        if any(cells[len(header) or width :]):
            raise ValueError(f"{where}: too many cells; put quotes around text that holds {delimiter!r}")
        row = {role: cells[column] if column < len(cells) else "" for role, column in columns.items()}
        for role, cell in row.items():
            if not cell and role != "mask":
                raise ValueError(f"{where}: the {role} is empty")
        yield where, row


def _check_title(table: str, lines: list[tuple[int, list[str]]], start: int) -> None:
    """Refuse to skip a row above the data, which begins at line `start`, if it looks like mistyped data."""
    *above, (_, first) = (row for row in lines if row[0] <= start)
    values = {pair for line, cells in lines if line >= start for pair in enumerate(cells) if pair[1]}
    for line, cells in above:
        if sum(map(bool, cells)) != sum(map(bool, first)):
            continue
        shares_a_label = not values.isdisjoint(enumerate(cells))
        for cell, below in zip(cells, first, strict=False):
            is_like_path = re.search(r"[/\\]\S|\.\w{1,5}$", cell) or (
                re.search(r"\d", cell) and " " not in cell
            )
            if (is_like_path or shares_a_label) and _names_image(table, below):
                raise ValueError(
                    f"{table}, line {line}: {cell} is not an image file; correct it, or add the header path,label"
                )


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


def _exists(folder: str, cell: str) -> bool:
    """Tell whether a cell names a file, or a folder that is one volume."""
    path = resolve(folder, cell)
    return os.path.isfile(path) or (bool(cell) and os.path.isdir(path) and is_one_input(path, volumes=True))


def _names_image(table: str, cell: str) -> bool:
    return has_image_suffix(cell) or _exists(os.path.dirname(table), cell)


def _find_data(table: str, text: str) -> tuple[int, str]:
    """Return the first line that has an image beside other cells, and the delimiter that shows it."""
    folder = os.path.dirname(table)
    candidates = []
    for number, line in enumerate(text.split("\n"), 1):
        for delimiter in _DELIMITERS:
            for _, cells in _rows(table, line, delimiter):
                for cell in cells:
                    exists = _exists(folder, cell)
                    if exists or has_image_suffix(cell):
                        candidates.append((exists, len(cells), delimiter))
        if candidates:
            return number, max(candidates)[2]
    raise ValueError(f"{table} names no image files; expected CSV rows such as images/bark1.png,bark")


def _is_header(cells: list[str], labelled: bool) -> bool:
    has_heading = bool(_named_columns(cells)) or any(cell and _IDENTIFIER.fullmatch(cell) for cell in cells)
    return (sum(map(bool, cells)) > 1 or not labelled) and has_heading


def _named_columns(header: list[str]) -> dict[str, list[int]]:
    keys = [re.sub(r"[\W_]", "", cell.lower()).removesuffix("s") for cell in header]
    named: dict[str, list[int]] = {}
    for role, names in _NAMES.items():
        for name in names:
            if columns := [i for i, key in enumerate(keys) if key in (name, name.removesuffix("s"))]:
                named.setdefault(role, columns)
    return named


def _find_columns(table: str, header: list[str], data: list[list[str]], labelled: bool) -> dict[str, int]:
    def is_split(column: int) -> bool:
        return any(row[column].lower() in _IS_TRAIN for row in data)

    def is_split_flag(column: int) -> bool:
        return column < len(header) and bool(_SPLIT_FLAG.fullmatch(header[column]))

    def could_be_label(column: int) -> bool:
        """Row numbers, identifiers, measurements and file names are not taken for labels."""
        cells = [row[column] for row in data]
        if column < len(header) and (_IDENTIFIER.fullmatch(header[column]) or is_split_flag(column)):
            return False
        if "group" in found and column < len(header) and _SOURCE.fullmatch(header[column]):
            return False  # The group may well be the diagnosis.
        never_repeats = len(set(cells)) == len(cells)
        return not (never_repeats and all(map(_NUMBER.fullmatch, cells))) and not all(
            map(has_image_suffix, cells)
        )

    found = _named_columns(header)
    if "split" in found and header[column := found["split"][0]].lower() in ("set", "sets"):
        is_validation = any(row[column].lower() in _VALIDATION for row in data)
        if not is_split(column) and not is_validation:
            del found["split"]  # "Set" has other meanings.
    if not labelled:
        found = {role: columns for role, columns in found.items() if role in ("path", "mask")}

    def unclaimed() -> list[int]:
        taken = {column for columns in found.values() for column in columns}
        return [i for i in range(len(data[0])) if i not in taken and any(row[i] for row in data)]

    if "path" not in found:
        found["path"] = [i for i in unclaimed() if _names_image(table, data[0][i])]
    if labelled and "split" not in found and (splits := [i for i in unclaimed() if is_split(i)]):
        # The only column left is the label, if some classes but not all are called train or test.
        words = {*_IS_TRAIN, *_VALIDATION, ""}
        if "label" in found or len(unclaimed()) > 1 or all(row[splits[0]].lower() in words for row in data):
            found["split"] = splits
    if labelled and "label" not in found:
        found["label"] = list(filter(could_be_label, unclaimed()))
    for role, columns in found.items():
        if len(columns) != 1:
            raise ValueError(
                f"{table}: {len(columns) or 'no'} columns could hold the {role} in the row {data[0]}; "
                f"the table needs one column headed {role}"
            )
    for column in unclaimed():
        heading = header[column] if column < len(header) else f"number {column + 1}"
        likely = _likely_role(heading, [row[column] for row in data])
        if likely and likely not in found and (labelled or likely == "mask"):
            warnings.warn(
                f"{table}: the column {heading!r} is not used, so {_IF_UNUSED[likely]}", stacklevel=5
            )
    return {role: columns[0] for role, columns in found.items()}


def _likely_role(heading: str, cells: list[str]) -> str | None:
    """What a column that has none of our headings may have been meant as."""
    if all(has_image_suffix(cell) for cell in cells if cell):
        return "mask"
    if _SPLIT_FLAG.fullmatch(heading) or any(cell.lower().startswith("train") for cell in cells):
        return "split"
    return "group" if _SOURCE.fullmatch(heading) and len(set(cells)) < len(cells) else None
