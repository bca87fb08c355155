"""A descriptor on three orthogonal planes of a volume or a video (Zhao and Pietikäinen 2007)."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, Halo, ImageStack, Placement, Reach
from fastlbp._validation.aliases import Spacing
from fastlbp._validation.arguments import check_spacing
from fastlbp._validation.needs import Needs
from fastlbp._validation.volumes import check_volume_axes, spacing_of
from fastlbp.descriptors.base import Descriptor, as_text
from fastlbp.descriptors.sums import Sum
from fastlbp.descriptors.wrappers import Wrapper

# For each plane, the axes of the volume that are its slices, its rows and its columns.
PLANES = {"yx": (0, 1, 2), "tx": (1, 0, 2), "ty": (2, 0, 1)}


@lru_cache(maxsize=64)
def on_each_plane(descriptor: Descriptor, spacing: Spacing) -> tuple[Descriptor, ...]:
    """The descriptor for each plane, with its radii in voxels."""
    return tuple(descriptor.in_voxels((spacing[a], spacing[b], spacing[c])) for a, b, c in PLANES.values())


@lru_cache(maxsize=64)
def volume_needs(descriptor: Descriptor, spacing: Spacing) -> Needs:
    """What the three planes together ask of a volume."""
    planes = [plane.needs for plane in on_each_plane(descriptor, spacing)]
    smallest = [1, 1, 1]
    for needs, order in zip(planes, PLANES.values(), strict=True):
        for axis, size in zip(order[1:], needs.smallest, strict=True):
            smallest[axis] = max(smallest[axis], size)
    halo = max(needs.halo for needs in planes)
    return planes[0]._replace(smallest=tuple(smallest), halo=halo, is_volume=True)


@dataclasses.dataclass(frozen=True)
class TOP(Wrapper, kind="top"):
    """A grey descriptor on three orthogonal planes of a volume ``v[t, y, x]``, where t is time or depth.

    Its features are the descriptor's on the planes (y, x), (t, x) and (t, y), in that order. All three count the
    same voxels, and statistics belong to the whole volume, mask, window, cell or region, never to a slice. Under
    this descriptor, and no other, an array of three axes or a file of many slices is one volume.

    Parameters
    ----------
    descriptor : Descriptor or str
    spacing : (float, float, float) or "file"
        The size of a voxel along t, y and x. A ring's radius is in the same unit, so uneven spacing makes ellipses.
        A descriptor that has no radius, such as `MultiScaleLBP`, works in voxels and needs even spacing. With
        ``"file"``, each file gives its own.

    References
    ----------
    Zhao and Pietikäinen, "Dynamic texture recognition using local binary patterns with an application to facial
    expressions", IEEE PAMI 29, 2007.

    Examples
    --------
    >>> TOP("lbp:8,1,u2").size
    177
    >>> str(TOP("lbp:8,3", spacing=(3, 0.75, 0.75)))
    'lbp:8,3,riu2,top=3x0.75x0.75'
    """

    spacing: Spacing | Literal["file"] = (1, 1, 1)

    def __post_init__(self) -> None:
        self._set(spacing=check_spacing(self.spacing))
        super().__post_init__()
        if isinstance(self.descriptor, TOP):
            raise ValueError(
                f"descriptor is under TOP already; write {self.descriptor.descriptor},{self._options()}"
            )
        if self.descriptor.needs.channels or self.descriptor.needs.is_volume:
            raise ValueError(f"descriptor must describe one grey image, got {self.descriptor}")
        for leaf in self.leaves:
            if isinstance(getattr(leaf, "radius", None), tuple):
                raise ValueError(
                    f"a radius under TOP is one number, and spacing makes the ellipses; got {leaf}"
                )
        self._set(needs=self._needs())

    @property
    def _repeats(self) -> int:
        return len(PLANES)

    def _section(self, number: int) -> str:
        return list(PLANES)[number]

    def _options(self) -> str:
        return f"top={as_text(self.spacing)}"

    def _needs(self) -> Needs:
        if self.spacing != "file":
            return volume_needs(self.descriptor, self.spacing)
        # The rest is known only when a file is open, and is checked then.
        return Needs(Reach.of(0), (1, 1, 1), Halo(0), self.descriptor.needs.pads_with_zero, is_volume=True)

    def _views(self, stacks: list[ImageStack]) -> list[ImageStack]:
        return [stack.transposed(order) for stack in stacks for order in PLANES.values()]

    def _planes(self, stack: ImageStack) -> Iterator[tuple[Descriptor, list[ImageStack]]]:
        """The planes of one volume, with their descriptors. Equal ones go together, so that it is read once."""
        spacing = spacing_of(stack.placement, self.spacing)
        check_volume_axes(stack.shape, volume_needs(self.descriptor, spacing))
        descriptors, views = on_each_plane(self.descriptor, spacing), self._views([stack])
        if len(set(spacing)) == 1:
            yield descriptors[0], views
        else:
            yield from zip(descriptors, ([view] for view in views), strict=True)

    def measure(
        self, stacks: list[ImageStack], context: RunContext, out: NDArray[Any], normalize: bool
    ) -> Floats:
        counted, size, first = np.full(len(out), np.inf), self.descriptor.size, 0
        for stack in stacks:
            own, column = slice(first, first := first + stack.roi_count), 0
            for descriptor, views in self._planes(stack):
                features = np.empty((len(views), stack.roi_count, size), out.dtype)
                counts = descriptor.measure(views, context, features.reshape(-1, size), normalize)
                for view, plane, count in zip(views, features, counts.reshape(len(views), -1), strict=True):
                    rois = _in_volume_order(view)
                    out[own, column : (column := column + size)] = plane[rois]
                    counted[own] = np.minimum(counted[own], count[rois])
        return counted

    def training_statistics(self, stacks: list[ImageStack], context: RunContext) -> list[Floats]:
        """The three planes learn together, so they share their cut points and kept rows."""
        total: list[Floats] = []
        for stack in stacks:
            for descriptor, views in self._planes(stack):
                more = descriptor.training_statistics(views, context)
                total = [a + b for a, b in zip(total, more, strict=True)] if total else more
        return total


def with_known_spacing(descriptor: Descriptor, placement: Placement) -> Descriptor:
    """A copy in which a volume's own spacing stands for "file", so that its `needs` are complete."""
    if isinstance(descriptor, TOP):
        return dataclasses.replace(descriptor, spacing=spacing_of(placement, descriptor.spacing))
    if isinstance(descriptor, Wrapper):
        return dataclasses.replace(
            descriptor, descriptor=with_known_spacing(descriptor.descriptor, placement)
        )
    if isinstance(descriptor, Sum):
        return Sum(
            tuple(with_known_spacing(part, placement) for part in descriptor.parts), descriptor.weights
        )
    return descriptor


def _in_volume_order(view: ImageStack) -> NDArray[np.intp]:
    """For each ROI of the volume, its place among those of one plane."""
    places = np.arange(view.roi_count)
    if view.regions is not None:
        return places
    return places.reshape(view.layout).transpose(np.argsort(view.volume.order)).ravel()
