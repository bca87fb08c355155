"""Users' text in CSV files."""

import re

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0b\uff0d\uff1d\uff20]")  # Full-width signs count too.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def text_cell(value: object) -> str:
    """Return `value` as text that no spreadsheet runs as a formula.

    Text that starts as a formula does gets a leading apostrophe; a plain number is left alone. Quoting is
    left to the CSV writer.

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
