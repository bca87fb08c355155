"""Volumes in .npy files, zarr arrays and OME-Zarr images."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import Box
from fastlbp._core.run.stacks import Placement
from fastlbp._io.images.pieces import ome_multiscale, stored_array
from fastlbp._io.volumes.files import VolumeOnDisk, check_stored_axes, only_outer_axis, voxel_size


def _read_box(path: str, outer: tuple[int | None, ...], box: Box) -> NDArray[Any]:
    """`outer` indexes the axes before y and x, with None for the volume's own. A map lasts only for this read."""
    index = [box[0] if position is None else position for position in outer]
    return np.array(stored_array(path)[(*index, *box[1:])])


def open_array(path: str) -> tuple[VolumeOnDisk, Placement]:
    if about := ome_multiscale(path):
        return _open_ome_zarr(path, about)
    array = stored_array(path)
    check_stored_axes(tuple(array.shape), np.dtype(array.dtype))
    read = partial(_read_box, os.path.abspath(path), (None,))
    return VolumeOnDisk(path, tuple(array.shape), np.dtype(array.dtype), read), Placement()


def _open_ome_zarr(path: str, about: Any) -> tuple[VolumeOnDisk, Placement]:
    """The largest level of its pyramid."""
    level = about["datasets"][0]
    folder = os.path.abspath(os.path.join(path, level["path"]))
    array = stored_array(folder)
    axes = "".join(
        (axis if isinstance(axis, str) else axis["name"])[0].lower() for axis in about.get("axes", "tczyx")
    )
    if len(axes) != array.ndim or not axes.endswith("yx"):
        raise ValueError(f"its axes {axes} must match its shape {array.shape} and end in y and x")
    own = only_outer_axis(axes, array.shape[:-2])
    steps = [*level.get("coordinateTransformations", ()), *about.get("coordinateTransformations", ())]
    scales = [step["scale"] for step in steps if "scale" in step]
    units = {axis.get("unit") for axis in about.get("axes", ()) if "unit" in axis and axis["name"] in "zyx"}
    is_known = scales and axes[own] == "z" and len(units) <= 1
    spacing = voxel_size(np.prod(scales, axis=0)[[own, -2, -1]]) if is_known else None
    read = partial(_read_box, folder, tuple(None if axis == own else 0 for axis in range(array.ndim - 2)))
    shape = (array.shape[own], *array.shape[-2:])
    check_stored_axes(shape, np.dtype(array.dtype))
    return VolumeOnDisk(path, shape, np.dtype(array.dtype), read), Placement(spacing)
