"""The command line: arguments and printing."""

import logging
import signal
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from fastlbp.cli.arguments import parser
from fastlbp.cli.printing import complain, flush_output, use_utf8

_BAD_INPUT = (OSError, ValueError, TypeError, ImportError, MemoryError)


class _Terminated(KeyboardInterrupt):
    """A signal asked the process to end. It unwinds as Ctrl-C does, so that unfinished files are removed."""

    def __init__(self, number: int) -> None:
        self.number = number


def _terminate(number: int, _frame: object) -> None:
    raise _Terminated(number)


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Print each warning as one line, silence the logs of other libraries, and let signals end the work tidily."""
    with warnings.catch_warnings(), ExitStack() as undo:
        warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
        if not sys.flags.dev_mode:
            undo.callback(logging.disable, logging.root.manager.disable)
            logging.disable()
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) is signal.SIG_DFL:  # `nohup` keeps its effect
                    undo.callback(signal.signal, number, signal.signal(number, _terminate))
        yield


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    That is 0 on success, 1 if some files failed, 2 if the command failed, and 128 plus the number of a signal
    that stopped it.
    """
    options = Namespace()
    use_utf8()
    try:
        with _as_a_command():
            options = parser().parse_args(arguments)
            status = int(options.run(options) or 0)
            flush_output()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 141
    except KeyboardInterrupt as stop:
        complain("interrupted" + ("; add --resume to continue" if "resume" in options else ""))
        return 128 + (stop.number if isinstance(stop, _Terminated) else signal.SIGINT)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        advice = "`python -X dev -m fastlbp` shows where it arose"
        complain(error if isinstance(error, _BAD_INPUT) else f"unexpected {error!r}; {advice}")
        return 2
    finally:
        with suppress(OSError):  # The rows printed before a failure are still wanted.
            flush_output()
