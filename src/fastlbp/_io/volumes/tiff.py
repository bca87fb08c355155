"""TIFF stacks, whose pages are read by the rules for single images."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import Box
from fastlbp._core.run.stacks import Placement
from fastlbp._io.extras import require
from fastlbp._io.images.rules import ORIENTATION_TAG, check_size, finish, turns
from fastlbp._io.images.tiff import opened_tiff, read_page
from fastlbp._io.images.tiff_pages import Directory, page_directories
from fastlbp._io.volumes.files import VolumeOnDisk, in_slabs, only_outer_axis, voxel_size

_BLACK_IS_ZERO, _PALETTE = 1, 3  # Photometric tag


def _pages_from(path: str, directories: list[int], stored: bool, first: int) -> Iterator[NDArray[Any]]:
    with opened_tiff(path) as tiff:
        dtype = tiff.pages[directories[0]].dtype
        # ImageJ's palette only colours the display, and the indices are the measurements.
        stored = stored or (tiff.is_imagej and tiff.pages.first.photometric == _PALETTE)
        for directory in directories[first:]:
            page = tiff.pages[directory].aspage()
            if page.dtype != dtype:
                raise ValueError(f"page {directory} holds {page.dtype}, and the first {dtype}")
            check_size(page.imagelength, page.imagewidth)
            sides = [slice(0, page.imagelength), slice(0, page.imagewidth)]
            rows, columns = sides[::-1] if turns(page.tags.valueof(ORIENTATION_TAG))[2] else sides
            yield finish(read_page(page, False, stored, rows, columns), False)


def _read_mapped(
    path: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], box: Box
) -> NDArray[Any]:
    return np.array(np.memmap(path, dtype, "r", offset, shape)[box])


def _spacing(tiff: Any) -> tuple[float, float, float] | None:
    """As OME or ImageJ give it. A plain TIFF has no distance between its pages."""
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        about = {} if pixels is None else pixels.attrib
        units = {about.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"}
        return voxel_size(about.get(f"PhysicalSize{axis}") for axis in "ZYX") if len(units) == 1 else None
    about = tiff.imagej_metadata or {}
    if not about.keys() & {"unit", "spacing"} or about.keys() & {"yunit", "zunit"}:
        return None
    across, down = tiff.pages.first.resolution
    # ImageJ leaves out a spacing of 1.
    return voxel_size([about.get("spacing", 1), 1 / down, 1 / across]) if across and down else None


def open_stack(path: str, stored: bool) -> tuple[VolumeOnDisk, Placement]:
    """`stored` is for masks and labels: it neither inverts the values nor applies a palette."""
    require("tifffile", "tiff", "a TIFF stack")
    absolute = os.path.abspath(path)
    with opened_tiff(path) as tiff:
        series, spacing = tiff.series[0], None
        outer = [number for number, axis in enumerate(series.axes) if axis not in "YXS"]
        axes, sizes = "".join(series.axes[n] for n in outer), tuple(series.shape[n] for n in outer)
        if tiff.is_ome or tiff.is_imagej:
            if len(tiff.series) > 1 or series.is_multifile or any(page is None for page in series):
                raise ValueError(
                    "it must hold one whole volume, but has several series, or planes in other files"
                )
            axis = axes[only_outer_axis(axes, sizes)]
            spacing = None if axis == "T" else _spacing(tiff)
        elif np.prod(sizes) > 1:
            only_outer_axis(axes, sizes)
        if series.is_truncated:  # ImageJ describes a stack of over 4 GB by its first page alone.
            first = series.keyframe
            if first.ndim != 2 or first.photometric != _BLACK_IS_ZERO:
                raise ValueError(
                    "a stack in one directory must be plain grey; save it with a page for each slice"
                )
            shape, dtype = (series.size // first.size, *first.shape), first.dtype.newbyteorder(tiff.byteorder)
            read = partial(_read_mapped, absolute, series.dataoffset, shape, dtype)
            return VolumeOnDisk(path, shape, dtype, read), Placement(spacing)
        directories = page_directories([Directory.of(page.aspage()) for page in tiff.pages])
        if np.prod(sizes) > len(directories):
            raise ValueError("it has fewer pages than slices: it is truncated, or tiled in depth")
        if tiff.is_ome:
            directories = [page.index for page in series]
    if len(directories) == 1:
        raise ValueError("it holds one image, and a volume has several slices")
    pages_from = partial(_pages_from, absolute, directories, stored)
    first = next(pages_from(0))
    return in_slabs(path, pages_from, (len(directories), *first.shape), first.dtype), Placement(spacing)
