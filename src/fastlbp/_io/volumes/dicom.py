"""What SimpleITK does not check in DICOM: that every slice is there, and that all lie on one grid."""

from __future__ import annotations

import mmap
import os
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Tags, as they are stored.
_PER_FRAME, _PIXELS = b"\x00\x52\x30\x92", b"\xe0\x7f\x10\x00"
_POSITION, _PIXEL_SPACING = b"\x20\x00\x32\x00", b"\x28\x00\x30\x00"
_INTERCEPT, _SLOPE = b"\x28\x00\x52\x10", b"\x28\x00\x53\x10"


def _start_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(1024)


def is_dicom(path: str) -> bool:
    """Tell a DICOM file by its suffix or, since scanners often give none, by its signature."""
    if path.lower().endswith(".dcm"):
        return True
    is_index = os.path.basename(path).upper() == "DICOMDIR"
    return not is_index and os.path.isfile(path) and _start_of(path)[128:132] == b"DICM"


def check_none_skipped(folder: str, files: list[str], first: Any) -> None:
    """SimpleITK's list of a series leaves out a damaged file. It is known by being of the first slice's kind."""
    kind = first.GetMetaData("0008|0016").strip("\0 ").encode() if first.HasMetaDataKey("0008|0016") else b""
    for name in sorted(set(os.listdir(folder)) - set(map(os.path.basename, files))):
        path = os.path.join(folder, name)
        if not name.startswith(".") and is_dicom(path):
            start = _start_of(path)
            if len(start) < 256 or re.search(re.escape(kind) + rb"(?![.\d])", start):
                raise OSError(f"its slice {name} is damaged or cut short")


def slice_distance(positions: ArrayLike, direction: ArrayLike) -> float | None:
    """The one distance between slices. There is none if a tilted gantry has sheared the grid."""
    steps = np.diff(positions, axis=0)
    distances, usual = np.linalg.norm(steps, axis=1), np.median(steps, axis=0)
    # Positions are often written with only two decimals.
    if not distances.min() > 0.9 * distances.max() or (steps @ usual <= 0).any():
        raise ValueError(
            f"its slices are from {distances.min():g} to {distances.max():g} apart, so some are missing, repeated "
            "or out of order; a volume needs one even spacing"
        )
    step = steps.mean(axis=0)
    is_sheared = abs(step @ np.reshape(direction, (3, 3))[:, 2]) < 0.999 * np.linalg.norm(step)
    return None if is_sheared else float(f"{np.linalg.norm(step):.6g}")


def _each_frames(tag: bytes, groups: bytes, frames: int) -> list[list[float]]:
    """The numbers under a tag. Some scanners repeat them in a private group, after each frame's own."""
    found = re.finditer(re.escape(tag) + rb"(?:DS(.)\0|(.)\0\0\0)", groups, re.DOTALL)
    texts = [groups[one.end() : one.end() + (one[1] or one[2])[0]] for one in found]
    return [[float(word) for word in text.split(b"\\")] for text in texts if text][
        :: len(texts) // frames or 1
    ]


def check_frames(path: str, frames: int, direction: ArrayLike) -> bool:
    """Refuse a file whose frames are not one volume as they are stored, and tell whether it gives a spacing.

    SimpleITK applies the first frame's slope to all, and does not show each frame's own values.
    """
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_PER_FRAME, 0, data.rfind(_PIXELS))
        header = data[: data.find(_PIXELS, max(start, 0))]
    groups = header[start:] if start >= 0 else b""
    if any(len(np.unique(_each_frames(tag, groups, frames))) > 1 for tag in (_SLOPE, _INTERCEPT)):
        raise ValueError(
            "its frames have different slopes or intercepts; convert it to NIfTI, as dcm2niix does"
        )
    positions = _each_frames(_POSITION, groups, frames)
    is_upright = len(positions) != frames or slice_distance(positions, direction) is not None
    return is_upright and _PIXEL_SPACING in header
