"""NIfTI, NRRD, MetaImage and DICOM, through SimpleITK. Voxels keep the order in which they are stored."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.stacks import Placement
from fastlbp._io.extras import require
from fastlbp._io.images.colour import channels_to_grey
from fastlbp._io.volumes.dicom import check_frames, check_none_skipped, slice_distance
from fastlbp._io.volumes.files import VolumeOnDisk, in_slabs, voxel_size
from fastlbp._io.volumes.nifti import open_nifti

_READERS = {
    **dict.fromkeys((".nii", ".nii.gz"), "NiftiImageIO"),
    **dict.fromkeys((".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
}
MEDICAL_SUFFIXES = tuple(_READERS)
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


@contextmanager
def _simple_itk() -> Iterator[Any]:
    """The library. Its errors start with places in its own source, which are dropped."""
    try:
        yield require("SimpleITK", "medical", "a NIfTI, NRRD, MetaImage or DICOM volume")
    except RuntimeError as error:
        raise OSError(" ".join(str(error).rpartition("ERROR: ")[2].split())) from error


def _header(sitk: Any, path: str) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(
        next((io for suffix, io in _READERS.items() if path.lower().endswith(suffix)), "GDCMImageIO")
    )
    reader.SetFileName(path)
    reader.ReadImageInformation()
    return reader


def _grey(sitk: Any, image: Any) -> NDArray[Any]:
    voxels: NDArray[Any] = sitk.GetArrayFromImage(image)
    components = image.GetNumberOfComponentsPerPixel()
    if components == 3 and voxels.dtype == np.uint8:
        return channels_to_grey(voxels)
    if components != 1 or voxels.dtype.kind == "c":
        raise ValueError(f"its voxels are {image.GetPixelIDTypeAsString()}, and neither grey nor RGB")
    return voxels


def _dtype(sitk: Any, pixel_id: int, components: int) -> np.dtype[Any]:
    return _grey(sitk, sitk.Image([1, 1, 1], pixel_id, components)).dtype


def _check_text_header(path: str) -> bool:
    """Tell whether a NRRD or MetaImage file gives a spacing. SimpleITK passes over damage in a compressed one."""
    with open(path, "rb") as file:
        header = file.read(1 << 16)
        data = re.search(rb"(?is)CompressedData *= *True.*?ElementDataFile *= *([^\r\n]*?) *\r?\n", header)
        if data and data[1].upper() == b"LOCAL":
            zlib.decompress(header[data.end() :] + file.read(), _ZLIB_OR_GZIP)
        elif data:
            zlib.decompress(Path(path).parent.joinpath(os.fsdecode(data[1])).read_bytes(), _ZLIB_OR_GZIP)
    return bool(re.search(rb"(?m)^(space ?directions|spacings|ElementSpacing|ElementSize) *[:=]", header))


def open_scan(path: str) -> tuple[NDArray[Any] | VolumeOnDisk, Placement]:
    """One file. Only NIfTI can be read in slabs, so any other is read whole."""
    with _simple_itk() as sitk:
        header = _header(sitk, path)
        size, axes = header.GetSize(), header.GetDimension()
        if axes < 3 or max(size[3:], default=1) > 1:
            raise ValueError(f"a volume has three axes, but it has the size {size}")
        if size[2] == 1:
            raise ValueError("it holds one slice; for a DICOM series, give the folder")
        direction = np.reshape(header.GetDirection(), (axes, axes))[:3, :3]
        placement = Placement(
            voxel_size(header.GetSpacing()[2::-1]), header.GetOrigin()[:3], tuple(direction.ravel().tolist())
        )
        is_nifti = header.GetImageIO() == "NiftiImageIO"
        if is_nifti and header.GetMetaData("dim[5]") not in ("0", "1"):
            raise ValueError("its voxels are vectors, and neither grey nor RGB")
        if is_nifti:
            return open_nifti(path, size[2::-1]), placement
        if header.GetImageIO() == "GDCMImageIO":
            has_spacing = check_frames(path, size[2], direction)
        else:
            has_spacing = _check_text_header(path)
        # Where a file gives no geometry, SimpleITK makes one up.
        return _grey(sitk, header.Execute()).reshape(size[2::-1]), placement if has_spacing else Placement()


def _slices_from(files: list[str], first: int) -> Iterator[NDArray[Any]]:
    for path in files[first:]:
        with _simple_itk() as sitk:
            voxels = _grey(sitk, sitk.ReadImage(path, imageIO="GDCMImageIO"))
        yield voxels[0]


def _spacing_of_series(headers: list[Any]) -> tuple[float, float, float] | None:
    first = headers[0]
    if not np.allclose([header.GetDirection() for header in headers], first.GetDirection(), atol=1e-3):
        raise ValueError("the slices of its series are not parallel")
    if not np.allclose([header.GetSpacing()[:2] for header in headers], first.GetSpacing()[:2], rtol=1e-3):
        raise ValueError("the slices of its series have pixels of different sizes")
    distance = slice_distance([header.GetOrigin() for header in headers], first.GetDirection())
    return voxel_size([distance, *first.GetSpacing()[1::-1]]) if first.HasMetaDataKey("0028|0030") else None


def open_series(folder: str) -> tuple[NDArray[Any] | VolumeOnDisk, Placement]:
    """A folder with one DICOM series, whose slices go by their positions and not by their names."""
    with _simple_itk() as sitk:
        series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(folder)
        if len(series) != 1:
            raise ValueError(f"it holds {len(series)} DICOM series; a volume is a folder with exactly one")
        files = [
            os.path.abspath(path) for path in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder, series[0])
        ]
        first = _header(sitk, files[0])
        check_none_skipped(folder, files, first)
        if len(files) == 1:
            return open_scan(files[0])
        headers = [first, *(_header(sitk, path) for path in files[1:])]
        # Each slice has its own slope and intercept, so some may be floats where the first is not.
        kinds = {(header.GetPixelID(), header.GetNumberOfComponents()) for header in headers}
        dtype = np.result_type(*(_dtype(sitk, *kind) for kind in kinds))
    if any(header.GetSize()[2] > 1 for header in headers):
        raise ValueError("its files have several frames each; name each file as a volume of its own")
    spacing = _spacing_of_series(headers)
    volume = in_slabs(folder, partial(_slices_from, files), (len(files), *first.GetSize()[1::-1]), dtype)
    return volume, Placement(spacing, first.GetOrigin(), first.GetDirection())
