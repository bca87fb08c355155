"""Choose the kernel set. No wide module is imported before the processor is known to run it."""

import os
from functools import cache
from importlib import import_module

from fastlbp._core.platform.machine import instruction_sets

AVAILABLE = instruction_sets()
CPU = os.environ.get("FASTLBP_CPU", "").strip().lower() or AVAILABLE[-1]
if CPU not in AVAILABLE:
    raise ImportError(f"FASTLBP_CPU is {CPU!r}, but this processor runs only: {', '.join(AVAILABLE)}")


@cache
def kernels(depth: int) -> dict[str, int]:
    """The address of each kernel for pixels of 8, 16 or 64 bits."""
    addresses: dict[str, int] = import_module(f"fastlbp._core.kernels.{CPU}_{depth}").ADDRESSES
    return addresses
