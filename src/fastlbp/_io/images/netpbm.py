"""PGM, PPM and colour PFM files as their stored samples. Pillow rescales the first two and lacks the third."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.images.rules import check_size

if TYPE_CHECKING:
    from numpy.typing import NDArray

NETPBM_SIGNATURES = (b"P2", b"P3", b"P5", b"P6", b"PF")

_FIELD = rb"(?:\s|#[^\r\n]*+)++([^\s#]++)"  # Comments may stand between the fields.
_HEADER = re.compile(rb"(P.)" + 3 * _FIELD + rb"\s")
_LONGEST_HEADER = 120_000


def decode_netpbm(file: BinaryIO) -> NDArray[Any]:
    """Return (H, W, 1) or (H, W, 3)."""
    header = _HEADER.match(file.read(_LONGEST_HEADER))
    if header is None:
        raise OSError("its header is damaged")
    signature, width, height, maximum = header[1], int(header[2]), int(header[3]), float(header[4])
    is_float = signature == b"PF"
    if min(height, width) <= 0 or not (abs(maximum) > 0 if is_float else 0 < maximum < 65536):
        raise OSError("its header is damaged")
    check_size(height, width)
    # In place of the maximum, PFM has a number whose sign tells the byte order.
    dtype = ("<f4" if maximum < 0 else ">f4") if is_float else (">u2" if maximum > 255 else "u1")
    channels = 1 if signature in (b"P2", b"P5") else 3
    count = height * width * channels
    file.seek(header.end())
    if signature in (b"P2", b"P3"):
        samples = np.array(re.sub(rb"#[^\r\n]*", b"", file.read()).split()[:count], dtype)
    else:
        samples = np.fromfile(file, dtype, count)
    if samples.size < count:
        raise OSError("the file is truncated")
    samples = samples.reshape(height, width, channels)
    return samples[::-1] if is_float else samples  # PFM has its bottom row first.
