"""Users' text in CSV files and on terminals, where it must stay text."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0b\uff0d\uff1d\uff20]")  # Full-width signs count too.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

# Control characters, line separators, and the marks that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def csv_line(cells: Iterable[object], *, quote_all: bool = False) -> str:
    """Return one line of CSV, without its line ending. No cell will run as a formula.

    Examples
    --------
    >>> print(csv_line(["a,b.png", "=1+1", 0.5]))
    "a,b.png",'=1+1,0.5
    """
    line = io.StringIO()
    # Only with its default line ending does the writer quote both kinds of line break.
    csv.writer(line, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(
        map(text_cell, cells)
    )
    return line.getvalue().removesuffix("\r\n")


def terminal_text(value: object) -> str:
    r"""Return `value` as one line of text in which a terminal finds no command to obey.

    Examples
    --------
    >>> print(terminal_text("\x1b[31mbark\n"))
    \x1b[31mbark\n
    """
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), valid_text(str(value)))


def text_cell(value: object) -> str:
    """Return `value` as text that no spreadsheet runs as a formula.

    Text that starts as a formula does gets a leading apostrophe; a plain number is left alone. Quoting is
    left to `csv_line`.

    Examples
    --------
    >>> text_cell("=1+1"), text_cell("bark"), text_cell(-1)
    ("'=1+1", 'bark', '-1')
    """
    text = valid_text(str(value))
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def valid_text(text: str) -> str:
    """Spell out the stray bytes of a file name that is not valid Unicode, so that it can be written."""
    return text.encode(errors="backslashreplace").decode()
