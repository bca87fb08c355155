"""Choose the kernel set. No wide module is imported before the processor is known to run it."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType

from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.kernels.signature import Signature
from fastlbp._core.platform.machine import instruction_sets

AVAILABLE = instruction_sets()
CPU = os.environ.get("FASTLBP_CPU", "").strip().lower() or AVAILABLE[-1]
if CPU not in AVAILABLE:
    raise ImportError(f"FASTLBP_CPU is {CPU!r}, but this processor runs only: {', '.join(AVAILABLE)}")


def _kernel_set(pixel_type: PixelType) -> ModuleType:
    return import_module(f"fastlbp._core.kernels.{CPU}_{pixel_type.name.lower()}")


@cache
def stage_kernels(pixel_type: PixelType) -> dict[str, Signature]:
    """The kernels that work on tiles of this pixel type, by name."""
    signatures: dict[str, Signature] = _kernel_set(pixel_type).STAGES
    return signatures


@cache
def search_kernels(itemsize: int) -> dict[str, int]:
    """The address of each kernel that compares features: float32 ones for 4 bytes, and float64 ones for 8."""
    addresses: dict[str, int] = _kernel_set(PixelType.UINT8 if itemsize == 4 else PixelType.FLOAT64).SEARCH
    return addresses


@cache
def luma_kernel() -> int:
    """The address of the kernel that turns 8-bit colours into grey."""
    address: int = _kernel_set(PixelType.UINT8).LUMA
    return address
