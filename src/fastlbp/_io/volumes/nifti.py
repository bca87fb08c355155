"""The voxels of a NIfTI file, a slice at a time.

SimpleITK gives the file's geometry, but not these: it turns NaN into 0, and fills a truncated file with zeros.
"""

from __future__ import annotations

import gzip
import math
import os
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._io.images.colour import channels_to_grey
from fastlbp._io.images.rules import check_size
from fastlbp._io.volumes.files import VolumeOnDisk, in_slabs

_HEADER_BYTES = 348
_DTYPES = {
    2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8",
    128: "3u1",  # RGB
}  # fmt: skip


def _slices_from(path: str, shape: tuple[int, ...], first: int) -> Iterator[NDArray[Any]]:
    with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
        header = file.read(_HEADER_BYTES)
        order = "<" if struct.unpack_from("<i", header)[0] == _HEADER_BYTES else ">"
        size, code, offset, slope, intercept = struct.unpack_from(f"{order}i66xh36xfff", header)
        if size != _HEADER_BYTES or code not in _DTYPES:
            raise ValueError("only NIfTI-1 files of integers, floats or RGB can be read")
        dtype = np.dtype(order + _DTYPES[code])
        is_scaled = slope != 0 and math.isfinite(slope + intercept) and (slope, intercept) != (1, 0)
        length = shape[1] * shape[2] * dtype.itemsize
        file.seek(max(int(offset), _HEADER_BYTES + 4) + first * length)
        for number in range(first, shape[0]):
            data = file.read(length)
            if len(data) < length:
                raise OSError(f"it ends after {number} of its {shape[0]} slices")
            if number == shape[0] - 1:
                file.read(1)  # gzip compares its checksum when it reaches the end
            voxels = np.frombuffer(data, dtype).reshape(*shape[1:], *dtype.shape)
            if dtype.shape:
                yield channels_to_grey(voxels)
            elif is_scaled:
                yield (voxels.astype(np.float64) * slope + intercept).astype(
                    np.promote_types(dtype, np.float32)
                )
            else:
                yield voxels


def open_nifti(path: str, shape: tuple[int, ...]) -> VolumeOnDisk:
    check_size(*shape[1:])
    slices_from = partial(_slices_from, os.path.abspath(path), shape)
    return in_slabs(path, slices_from, shape, next(slices_from(0)).dtype.newbyteorder("="))
