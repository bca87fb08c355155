"""Choose the reader for a volume's file."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.stacks import Placement
from fastlbp._io.images.decoding import read_start
from fastlbp._io.images.pieces import NPY_SIGNATURE, is_zarr
from fastlbp._io.images.rules import naming
from fastlbp._io.images.tiff import TIFF_SIGNATURES
from fastlbp._io.volumes.arrays import open_array
from fastlbp._io.volumes.dicom import is_dicom
from fastlbp._io.volumes.files import PlacedVolume, Volume, VolumeOnDisk
from fastlbp._io.volumes.medical import MEDICAL_SUFFIXES, open_scan, open_series
from fastlbp._io.volumes.tiff import open_stack
from fastlbp._io.volumes.video import VIDEO_SUFFIXES, open_video

VOLUME_SUFFIXES = (".tif", ".tiff", ".btf", ".npy", ".zarr", *MEDICAL_SUFFIXES, *VIDEO_SUFFIXES)


def is_series(folder: str) -> bool:
    """Tell whether a folder itself holds DICOM files, which makes it one volume."""
    with os.scandir(folder) as entries:
        paths = [entry.path for entry in entries if not entry.name.startswith(".")]
    slices = filter(is_dicom, (path for path in paths if not path.lower().endswith(VOLUME_SUFFIXES)))
    return next(slices, None) is not None


def _open(path: str, stored: bool) -> tuple[NDArray[Any] | VolumeOnDisk, Placement]:
    if os.path.isdir(path):
        if not (is_zarr(path) or is_series(path)):
            raise ValueError("a folder is one volume only if it is a zarr array or a DICOM series")
        return open_array(path) if is_zarr(path) else open_series(path)
    start = read_start(path) or b""
    if path.lower().endswith(MEDICAL_SUFFIXES) or is_dicom(path):
        return open_scan(path)
    if start.startswith(NPY_SIGNATURE):
        return open_array(path)
    if start.startswith(TIFF_SIGNATURES):
        return open_stack(path, stored)
    if not path.lower().endswith(VIDEO_SUFFIXES):
        raise ValueError(
            f"it is not a volume or a video; those are DICOM, or end in {', '.join(VOLUME_SUFFIXES)}"
        )
    return open_video(path), Placement()


def open_volume(
    path: str | os.PathLike[str], *, stored: bool = False
) -> tuple[NDArray[Any] | VolumeOnDisk, Placement]:
    """Read a small volume, and leave a large one on disk. `stored` is for masks and labels, which have no colours."""
    path = os.fspath(path)
    with naming(path):
        volume, placement = _open(path, stored)
    return (volume.whole() if isinstance(volume, VolumeOnDisk) and volume.is_small else volume), placement


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """Read a whole volume or video, in grey.

    To describe one that is larger than memory, give its path to `histogram` or `extract` instead.

    Parameters
    ----------
    path : path-like
        A .npy file; a TIFF stack or a zarr array (the ``tiff`` extra); a NIfTI, NRRD or MetaImage file, a DICOM file
        of many frames or the folder of a DICOM series (the ``medical`` extra); or a video (the ``video`` extra).

    Returns
    -------
    voxels : ndarray of shape (t or z, y, x)
        In the order in which they are stored. A video gives its luma, turned upright.
    spacing : (float, float, float) or None
        The size of a voxel along the same axes, if the file gives it.

    Raises
    ------
    OSError, ValueError
        If the file is damaged, or is not one volume. The message names the file.
    ImportError
        If its format needs an extra that is not installed.
    """
    volume, placement = open_volume(path)
    voxels = volume.whole() if isinstance(volume, VolumeOnDisk) else volume
    return PlacedVolume.of(voxels.astype(np.dtype(voxels.dtype).newbyteorder("="), copy=False), placement)
