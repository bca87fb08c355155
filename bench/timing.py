"""Timing, and the tables that show it."""

import subprocess
import sys
import time
from collections.abc import Callable

Call = Callable[[], object]


def best_seconds(*calls: Call, budget: float = 0.1, rounds: int = 3) -> list[float]:
    """The least time of each call. They take turns, so that a busy spell on the machine hits them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for number, call in enumerate(calls):
            deadline = time.perf_counter() + budget / rounds
            while True:
                started = time.perf_counter()
                call()
                ended = time.perf_counter()
                best[number] = min(best[number], ended - started)
                if ended > deadline:
                    break
    return best


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:.0f} {unit}"


def time_and_memory(program: str, *arguments: object) -> tuple[str, str]:
    """The time and peak memory of a Python program that finds its arguments in ``sys.argv``. Linux only."""
    # The child reports its own peak: the one that a parent is told starts from the parent's size.
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", f"import sys\n{program}\n{report}", *map(str, arguments)]
    started = time.perf_counter()
    kilobytes = int(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])
    return duration(time.perf_counter() - started), f"{kilobytes / 1e3:.0f} MB"


def table_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table_head(*titles: str) -> None:
    table_row(*titles)
    print("|---" * len(titles) + "|")
