"""Every check of a volume, and of its mask or map of regions. What passes becomes an `ImageStack` of its slices."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from fastlbp._core.run.formats import readable_dtype
from fastlbp._core.run.lazy import LazyVolume, read_boxes
from fastlbp._core.run.stacks import Axis, ImageStack, Placement
from fastlbp._io.volumes.files import Volume, as_written
from fastlbp._validation.aliases import Spacing
from fastlbp._validation.arguments import by, check_spacing
from fastlbp._validation.arrays import (
    as_array,
    format_of,
    is_path,
    is_pillow,
    mask_dtype,
    plain_overlay,
    without_single_channel,
)
from fastlbp._validation.needs import Needs


def as_volume(volume: Any, name: str = "volume", *, stored: bool = False) -> tuple[Any, Placement]:
    """Anything that can be sliced along three axes, and where its voxels lie as far as that is known."""
    if is_path(volume):
        from fastlbp._io.volumes.reading import open_volume

        return open_volume(volume, stored=stored)
    if isinstance(volume, Volume):
        spacing: Any = None if volume.spacing is None else check_spacing(volume.spacing)
        return as_array(volume.voxels, name), getattr(volume, "placement", Placement(spacing))
    if is_pillow(volume):
        raise TypeError(f"{name} is a Pillow image, but TOP describes volumes; pass the file's path")
    return without_single_channel(as_array(volume, name), 3), Placement()


def check_volume_axes(shape: tuple[int, ...], needs: Needs, name: str = "volume") -> None:
    if len(shape) != 3:
        advice = "; convert colour with fastlbp.to_grey, and give a stack of volumes to `extract`"
        raise ValueError(
            f"{name} must have three axes (t or z, y, x) under TOP, got shape {shape}"
            + advice * (len(shape) > 3)
        )
    if any(size < least for size, least in zip(shape, needs.smallest, strict=True)):
        raise ValueError(
            f"{name} is {by(shape)} voxels, but the radius, spacing, levels or grid asked for need at least "
            f"{by(needs.smallest)}"
        )


def _difference(overlay: Placement, volume: Placement) -> str | None:
    """Say how two grids differ, by more than the rounding in a file's header."""
    for name, own, wanted, relative, absolute in [
        ("orientation", overlay.direction, volume.direction, 0, 1e-3),
        ("spacing", overlay.spacing, volume.spacing, 1e-3, 0),
        ("origin", overlay.origin, volume.origin, 0, min(volume.spacing or [1]) / 10),
    ]:
        if own and wanted and not np.allclose(own, wanted, relative, absolute):
            return f"its {name} is {as_written(own)}, and the volume's is {as_written(wanted)}"
    return None


def volume_overlay(source: Any, name: str, shape: tuple[int, ...], grid: Placement) -> LazyVolume:
    """A mask or a map of regions: whole numbers, one for each voxel of a volume that has this shape and grid."""
    array, placement = as_volume(source, name, stored=True)
    array = plain_overlay(array, name)
    if difference := _difference(placement, grid):
        raise ValueError(f"{name} does not lie on the volume's grid: {difference}; resample it to the volume")
    if tuple(array.shape) != shape:
        raise ValueError(f"{name} must have the volume's shape {shape}, got {tuple(array.shape)}")
    dtype = readable_dtype(array.dtype)
    if dtype.kind == "f":  # Many programs save their masks as floats.
        if not (is_path(source) or isinstance(source, Volume)):
            raise TypeError(f"{name} must hold booleans or integers, got dtype {array.dtype}")
        for _, piece in read_boxes(LazyVolume.of(array, dtype)):
            if not ((piece == np.rint(piece)) & (np.abs(piece) < 2**31)).all():
                raise ValueError(f"{name} must hold whole numbers, but has fractions; threshold it first")
        dtype = np.dtype(np.int32)
    return LazyVolume.of(array, dtype if name == "labels" else mask_dtype(array))


def volume_stack(volume: Any, needs: Needs, mask: Any = None) -> ImageStack:
    array, placement = as_volume(volume)
    check_volume_axes(tuple(array.shape), needs)
    voxels = LazyVolume.of(array, readable_dtype(array.dtype))
    stack = ImageStack(voxels, format_of(voxels, needs), placement=placement)
    stack = stack.within_volume([Axis.of([[0, size]]) for size in voxels.shape])
    return (
        stack if mask is None else stack._replace(mask=volume_overlay(mask, "mask", voxels.shape, placement))
    )


def spacing_of(placement: Placement, spacing: Spacing | Literal["file"]) -> Spacing:
    """The spacing that was asked for, which may be the volume's own."""
    if spacing != "file":
        return spacing
    own = placement.spacing
    if own is None:
        raise ValueError(
            'spacing is "file", but this volume does not say how large its voxels are; give three numbers, '
            "as in TOP(descriptor, spacing=(2, 0.5, 0.5)) or top=2x0.5x0.5"
        )
    return own
