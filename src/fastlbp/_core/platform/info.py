"""What this installation is, and what it runs on."""

from typing import Any

from fastlbp._core.platform.dispatch import AVAILABLE, CPU
from fastlbp._core.platform.machine import OPENMP, VERSION
from fastlbp._core.platform.threads import thread_budget


def info() -> dict[str, Any]:
    """The version, the kernel set in use (``"cpu"``), those that this processor runs, and the default threads."""
    return {
        "version": VERSION,
        "cpu": CPU,
        "available": list(AVAILABLE),
        "openmp": OPENMP,
        "threads": thread_budget(None),
    }
