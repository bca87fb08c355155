"""Outex suites: images/, and per problem NNN/classes.txt, train.txt and test.txt."""

import os

from fastlbp._io.datasets.label_table import Row
from fastlbp._io.datasets.paths import read_text


def outex_problems(suite: str) -> list[str]:
    """List the problems that exist. A suite's problems.txt can be wrong."""
    numbered = (name for name in os.listdir(suite) if name.isdecimal())
    return sorted(name for name in numbered if os.path.isfile(os.path.join(suite, name, "train.txt")))


def read_outex(suite: str, problem: str | int | None) -> tuple[list[Row], tuple[str, ...]]:
    """Return each image's path, class and whether it is for training; and the classes in order."""
    problems = outex_problems(suite)
    chosen = problems[0] if problem is None else str(problem).zfill(3)
    if chosen not in problems:
        raise ValueError(f"problem must be one of {', '.join(problems)} for {suite}, got {problem!r}")
    classes = {number: name for _, name, number in _entries(os.path.join(suite, chosen, "classes.txt"))}
    folder = os.path.join(suite, "images")
    # Suites converted to BMP may still list the .ras names.
    files = {os.path.splitext(name)[0]: name for name in sorted(os.listdir(folder))}

    rows: list[Row] = []
    for part in ("train", "test"):
        for where, name, number in _entries(os.path.join(suite, chosen, f"{part}.txt")):
            if number not in classes:
                raise ValueError(f"{where}: class {number} is not in classes.txt")
            path = os.path.join(folder, name)
            if not os.path.exists(path):
                if (stem := os.path.splitext(name)[0]) not in files:
                    raise FileNotFoundError(f"{where}: {path} does not exist")
                path = os.path.join(folder, files[stem])
            rows.append(Row(path, classes[number], part == "train"))
    return rows, tuple(dict.fromkeys(classes.values()))


def _entries(path: str) -> list[tuple[str, str, int]]:
    """Return the place, name and class number of each line after the count."""
    lines = [(n, line.split()) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    count = None
    if lines and len(first := lines[0][1]) == 1 and first[0].isdecimal():
        count, lines = int(first[0]), lines[1:]
    entries = []
    for n, words in lines:
        if len(words) < 2 or not words[1].isdecimal():
            raise ValueError(f"{path}, line {n}: expected a name and a class number, got {' '.join(words)!r}")
        entries.append((f"{path}, line {n}", words[0], int(words[1])))
    if not entries:
        raise ValueError(f"{path} lists nothing")
    if count not in (None, len(entries)):
        raise ValueError(f"{path} announces {count} entries in its first line but has {len(entries)}")
    return entries
