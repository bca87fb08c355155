"""The command line: arguments and printing."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from fastlbp.cli.arguments import parser
from fastlbp.cli.printing import complain


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if some files failed, 2 on bad input, and 130 after Ctrl-C."""
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name need not fit the terminal's encoding
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            status: int = options.run(options) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, ValueError, TypeError, ImportError, MemoryError) as error:
        complain(error)
        return 2
    except KeyboardInterrupt:
        complain("interrupted" + ("; add --resume to continue" if "resume" in options else ""))
        return 130
    return status
