"""A code for each voxel of a volume, on each of its three planes."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.program import build_pass
from fastlbp._core.run.passes import Pass, RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._core.run.volume_maps import draw_planes
from fastlbp._extract.maps import finished_map
from fastlbp._extract.runner import run_checked
from fastlbp._validation.aliases import Border, Image, Mapping, Sampling, Spacing
from fastlbp._validation.arguments import check_out, check_threads
from fastlbp._validation.volumes import check_volume_axes, spacing_of, volume_stack
from fastlbp.descriptors import LBP, TOP
from fastlbp.descriptors.mappings import checked_mapping
from fastlbp.descriptors.top import PLANES, on_each_plane, volume_needs


@lru_cache(maxsize=64)
def _pass_for(ring: LBP, mapping: Mapping, pixel_type: PixelType) -> Pass:
    return build_pass([stages.store(ring.labels(pixel_type, mapping, alone=True), ring.needs.margins)])


class VolumeOperator:
    """The arguments of `lbp_top`, checked."""

    def __init__(self, ring: LBP, spacing: Spacing, mapping: Mapping) -> None:
        self._rings = cast(tuple[LBP, ...], on_each_plane(ring, spacing))
        self.needs = volume_needs(ring, spacing)
        self._mapping = checked_mapping(mapping, ring.points, largest_raw=64)
        self.dtype = np.min_scalar_type(stages.label_count(self._mapping, ring.points) - 1)

    def shape(self, volume: tuple[int, ...]) -> tuple[int, ...]:
        check_volume_axes(volume, self.needs)
        return 3, *(size - 2 * margin for size, margin in zip(volume, self.needs.margins, strict=True))

    def _draw(
        self, out: NDArray[Any], stacks: list[ImageStack], context: RunContext
    ) -> NDArray[np.bool_] | None:
        passes = [_pass_for(ring, self._mapping, stacks[0].format.pixel_type) for ring in self._rings]
        return draw_planes(list(zip(passes, PLANES.values(), strict=True)), stacks[0], out, context)

    def draw(self, stack: ImageStack, out: NDArray[Any] | None, threads: int | None) -> NDArray[Any]:
        """The three maps, in `out` if that has been given and checked."""
        source = stack.volume.source
        overlaps = out is not None and isinstance(source, np.ndarray) and np.may_share_memory(out, source)
        target = (
            np.empty(self.shape(stack.shape), self.dtype)
            if out is None or overlaps or hasattr(out, "mask")
            else out
        )
        missing = run_checked(partial(self._draw, target), [stack], RunContext(check_threads(threads)))
        return finished_map(target, None if missing is None else np.stack([missing] * 3), out)


def lbp_top(
    volume: Image,
    points: int = 8,
    radius: float = 1,
    mapping: Mapping = "raw",
    *,
    spacing: Spacing | Literal["file"] = (1, 1, 1),
    sampling: Sampling = "bilinear",
    border: Border = "valid",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The local binary pattern of each voxel, on the planes (y, x), (t, x) and (t, y).

    Parameters
    ----------
    volume : array_like of shape (T, H, W), or path
    radius : float
        In the unit of `spacing`.
    spacing : (float, float, float) or "file"
        As for `TOP`.
    points, mapping, sampling, border, out, threads
        As for `lbp`. The ``"valid"`` border drops ceil(radius / spacing) voxels at both ends of each axis.

    Returns
    -------
    ndarray of shape (3, t, y, x)
        The labels of the three planes, for the same voxels. If the volume has missing voxels, it is a masked
        array, masked wherever one lies in the box around the rings.

    Examples
    --------
    >>> lbp_top(np.arange(27).reshape(3, 3, 3)).ravel().tolist()
    [225, 225, 225]
    """
    ring = LBP(points, radius, sampling=sampling, border=border)
    top = TOP(ring, spacing)
    stack = volume_stack(volume, top.needs)
    operator = VolumeOperator(ring, spacing_of(stack.placement, top.spacing), mapping)
    if out is not None:
        check_out(out, operator.shape(stack.shape), operator.dtype, volume)
    return operator.draw(stack, out, threads)
