"""All that the command line prints. It is UTF-8, and nothing in it is a command to the terminal."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fastlbp._io.output.csv_text import csv_line, terminal_text


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def on_terminal() -> bool:
    """Whether someone would see a progress bar."""
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def _writing_output() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Python would try to write the rest as it exits, and print a second error.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from error


def flush_output() -> None:
    with _writing_output():
        print(end="", flush=True)


def say(line: str = "") -> None:
    with _writing_output():
        print(terminal_text(line))


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}"
    print(f"fastlbp: {terminal_text(str(problem) or type(problem).__name__)}", file=sys.stderr)


def print_row(*cells: object) -> None:
    """A line of CSV. In a file or a pipe, a cell keeps its tabs and line breaks, which CSV can hold."""
    if sys.stdout is None or sys.stdout.isatty():
        say(csv_line(cells))
        return
    with _writing_output():
        print(re.sub(r"[^\t\r\n]+", lambda part: terminal_text(part[0]), csv_line(cells)))


def print_json(value: object) -> None:
    say(json.dumps(value, default=str))
