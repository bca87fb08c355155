"""Run one pass over planes of volumes, a brick at a time.

A plane of a volume is a stack of slices whose ROIs span several of them. The driver codes each slice as it does any
image. What the third axis adds is done here: its margin, the reach of a missing voxel along it, and reading.

A volume is cut into the same bricks whether it is in memory or on disk, so that its sums round alike.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import LARGEST_FLOAT
from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run import binding
from fastlbp._core.run.lazy import AnyArray, Box, LazyVolume, concatenate, missing_pixels, pieces, read_box
from fastlbp._core.run.passes import (
    TABLE_ITEMS,
    Pass,
    RunContext,
    Sink,
    cells_of,
    cells_per_span,
    clipped,
    overlaps,
)
from fastlbp._core.run.stacks import Floats, Halo, ImageStack, Reach
from fastlbp._core.run.totals import add_ranges
from fastlbp._core.run.transpose import copy_volume

_MOST_CELLS = 1024  # of one window
_TURNED_BYTES = 1 << 23  # the most that is turned at once


def axes_to_cut(cells: Sequence[int], numbers: int) -> int:
    """Along how many axes, from the first, overlapping windows are cut into cells that they share.

    One window has this many cells along each axis, with `numbers` totals in each.
    """
    most = min(_MOST_CELLS, TABLE_ITEMS // numbers)
    return sum(math.prod(cells[: axis + 1]) <= most for axis in range(3))


def _read_parts(volume: AnyArray, parts: Sequence[list[slice]], box: Box = ()) -> NDArray[Any]:
    """Lay the parts of each axis end to end. An axis has more than one only where the border wraps around."""
    if len(box) == 3:
        return read_box(volume, box)
    return concatenate([_read_parts(volume, parts, (*box, part)) for part in parts[len(box)]], len(box))


class Brick(NamedTuple):
    """A box of a volume in memory, with the voxels around it. All is in the order of the volume's own axes."""

    box: Box
    origin: tuple[int, ...]  # the position in the volume that is index 0
    voxels: NDArray[Any]
    missing: NDArray[np.bool_] | None
    mask: NDArray[Any] | None
    regions: NDArray[Any] | None

    @classmethod
    def read(cls, stack: ImageStack, box: Box, halos: Sequence[Halo], context: RunContext) -> Brick:
        """Voxels that are not finite count as missing. The context is told of them, and the caller judges."""
        sizes = map(len, stack.volume.ranges)
        origin, parts = zip(
            *(
                halo.parts(some.start, some.stop, size)
                for halo, some, size in zip(halos, box, sizes, strict=True)
            ),
            strict=True,
        )
        voxels = _read_parts(stack.pixels, parts)
        voxels, missing = np.asarray(voxels), missing_pixels(voxels)
        if stack.format.floating:
            largest = min(LARGEST_FLOAT, float(np.finfo(voxels.dtype).max))
            if not -largest <= voxels.min() <= voxels.max() <= largest:
                unusable = ~((-largest <= voxels) & (voxels <= largest))
                context.has_nonfinite |= missing is None or bool((unusable & ~missing).any())
                missing = unusable if missing is None else missing | unusable
        mask, regions = (
            None if one is None else _read_parts(one, parts) for one in (stack.mask, stack.regions)
        )
        if mask is not None and missing_pixels(mask) is not None:
            mask = np.ma.filled(mask, 0)
        return cls(box, origin, voxels, missing, mask, regions)


def widened(missing: NDArray[np.bool_], axis: int, reach: int, step: int, wraps: bool) -> NDArray[np.bool_]:
    """True wherever a missing voxel lies up to `reach` steps away along an axis."""
    near = missing.copy(order="K") if reach else missing
    source, target = np.moveaxis(missing, axis, 0), np.moveaxis(near, axis, 0)
    for distance in range(step, min(reach * step + 1, len(source)), step):
        target[distance:] |= source[:-distance]
        target[:-distance] |= source[distance:]
        if wraps:
            target[:distance] |= source[-distance:]
            target[-distance:] |= source[:distance]
    return near


def in_rows(array: NDArray[Any], threads: int) -> NDArray[Any]:
    """The array itself, or if its rows lie crosswise in memory a copy whose rows do not."""
    if abs(array.strides[2]) <= 8 or array.itemsize not in array.strides:
        return array
    count, height, width = array.shape
    # The gap keeps slices from lying a power of two apart, where they would all compete for one set of the cache.
    copy = np.empty((count, height * width + 64), array.dtype)[:, : height * width].reshape(array.shape)
    copy_volume(array, copy, threads)
    return copy


def slices_at_once(array: NDArray[Any]) -> int:
    """How many slices to hand to `in_rows`. Fewer than a cache line's worth would read each line again."""
    if array.strides[2] == array.itemsize:
        return len(array)
    line = 64 // array.itemsize
    return max(_TURNED_BYTES // array[0].nbytes // line, 1) * line


class _Plane:
    """One plane of a volume during one pass, and the totals of its ROIs."""

    def __init__(
        self, one_pass: Pass, stack: ImageStack, totals: Floats, statistics: Floats | None, pooled: bool
    ) -> None:
        self._pass, self._result, self._statistics, self._pooled = one_pass, totals, statistics, pooled
        self._order = stack.volume.order
        self._step = stack.volume.ranges[self._order[1]].step  # a pyramid's level reaches this much farther
        self._cell_ranges = {}
        axes = list(stack.volume_axes)
        if statistics is None and not pooled:
            in_volume_order = np.argsort(self._order).tolist()
            cells = [cells_per_span(axes[axis]) if overlaps(axes[axis]) else 1 for axis in in_volume_order]
            for axis in in_volume_order[: axes_to_cut(cells, one_pass.columns)]:
                if overlaps(axes[axis]) and len(range(*axes[axis].extent)):
                    axes[axis], self._cell_ranges[axis] = cells_of(axes[axis])
        self._stack = stack.within_volume(axes)
        self._totals = np.zeros((self._stack.roi_count, one_pass.columns)) if self._cell_ranges else totals

    @property
    def reach(self) -> list[int]:
        """How far around a brick it reads, along each of the volume's own axes."""
        slices, rows, columns = self._pass.reach
        return [(slices * self._step, rows, columns)[self._order.index(axis)] for axis in range(3)]

    def _stretches(self, some: slice) -> Iterator[tuple[slice, list[Sink]]]:
        """Cut a range of slices where any sink's margin ends, and say which sinks count each stretch."""
        depth, sinks = self._stack.pixels.shape[0], self._pass.sinks
        margins = [sink.margin.slices * self._step for sink in sinks]
        ends = {end for margin in margins for end in (margin, depth - margin) if some.start < end < some.stop}
        for start, stop in pairwise(sorted({some.start, some.stop, *ends})):
            counting = [
                sink for sink, margin in zip(sinks, margins, strict=True) if margin <= start < depth - margin
            ]
            if counting:
                yield slice(start, stop), counting

    def add(self, brick: Brick, context: RunContext) -> None:
        """Add a brick's voxels to the totals. Sinks that differ in the voxels that they leave out run apart."""
        across = self._order[0]
        for stretch, sinks in self._stretches(brick.box[across]):
            if brick.missing is None:
                self._add_slices(brick, stretch, sinks, context)
                continue
            for reach, wraps in {(sink.extent.slices, sink.wraps) for sink in sinks}:
                near = widened(brick.missing, across, reach, self._step, wraps)
                alike = [sink for sink in sinks if (sink.extent.slices, sink.wraps) == (reach, wraps)]
                self._add_slices(brick._replace(missing=near), stretch, alike, context)

    def _add_slices(self, brick: Brick, stretch: slice, sinks: list[Sink], context: RunContext) -> None:
        stack, order, threads = self._stack, self._order, thread_budget(context.threads)
        first, top, left = (brick.origin[axis] for axis in order)
        (some_rows, rows), (some_columns, columns) = (
            clipped(axis, brick.box[along]) for axis, along in zip(stack.axes, order[1:], strict=True)
        )
        part = stack.within(rows.sampled(top), columns.sampled(left))
        arrays = [
            None if array is None else array.transpose(order)
            for array in (brick.voxels, brick.missing, brick.mask, brick.regions)
        ]
        for some in pieces(stretch.start, stretch.stop, slices_at_once(brick.voxels.transpose(order))):
            own = slice(some.start - first, some.stop - first)
            voxels, missing, mask, regions = (
                None if one is None else in_rows(one[own], threads) for one in arrays
            )
            pixels: Any = voxels if missing is None else np.ma.MaskedArray(voxels, missing)
            some_slices, slices = clipped(stack.volume_axes[0], some)
            jobs = [
                part._replace(
                    pixels=pixels[start:stop],
                    mask=None if mask is None else mask[start:stop],
                    regions=None if regions is None else regions[start:stop],
                )
                for start, stop in (slices.spans - some.start).tolist()
            ]
            rois = () if regions is not None else (some_slices, some_rows, some_columns)
            self._drive(jobs, rois, sinks, context)

    def _drive(self, jobs: list[ImageStack], rois: Box, sinks: list[Sink], context: RunContext) -> None:
        """Run the program, and keep what these sinks added to these ROIs."""
        layout, known = self._stack.layout, self._statistics
        if known is not None:
            known = known.reshape(*layout, -1)[rois].ravel()
        home = self._totals if self._pooled else self._totals.reshape(*layout, -1)[rois]
        keeps_all = len(sinks) == len(self._pass.sinks)
        sums = np.ascontiguousarray(home) if keeps_all else home.copy()
        threads = (
            min(thread_budget(context.threads), len(home)) if self._pooled else thread_budget(context.threads)
        )
        binding.run(self._pass.program, jobs, sums.reshape(-1), known, threads, self._pooled, joined=True)
        if sums is not home:
            for sink in sinks:
                home[..., sink.columns] = sums[..., sink.columns]

    def finish(self) -> None:
        """Add up the cells of each window."""
        if not self._cell_ranges:
            return
        totals = self._totals.reshape(*self._stack.layout, -1)
        for axis, ranges in self._cell_ranges.items():
            before, after = totals.shape[:axis], totals.shape[axis + 1 :]
            sums = np.empty((math.prod(before), len(ranges), math.prod(after)))
            add_ranges(totals.reshape(len(sums), totals.shape[axis], -1), ranges, sums, self._pass.exact)
            totals = sums.reshape(*before, len(ranges), *after)
        self._result[...] = totals.reshape(self._result.shape)


def _extents(stack: ImageStack) -> Box:
    """The box that holds all the ROIs, in the order of the volume's own axes."""
    return tuple(slice(*stack.volume_axes[stack.volume.order.index(axis)].extent) for axis in range(3))


def _what_is_read(stack: ImageStack) -> tuple[Any, ...]:
    arrays = (stack.pixels, stack.mask, stack.regions)
    sources = [id(array.source) if isinstance(array, LazyVolume) else None for array in arrays]
    return sources, stack.volume.ranges, _extents(stack)


def run_on_volumes(
    one_pass: Pass, stacks: list[ImageStack], statistics: Floats | None, context: RunContext, pooled: bool
) -> Floats:
    """As `Pass.run`. Planes of one volume that follow each other share one reading of it."""
    rows = min(thread_budget(context.threads), 8) if pooled else sum(stack.roi_count for stack in stacks)
    totals, first = np.zeros((rows, one_pass.columns)), 0
    for _, group in groupby(stacks, _what_is_read):
        planes = []
        for stack in group:
            own = slice(first, first := first + stack.roi_count)
            known = None if statistics is None else statistics[own]
            planes.append(_Plane(one_pass, stack, totals if pooled else totals[own], known, pooled))
        reach = Reach.farthest(Reach(*plane.reach) for plane in planes)
        halos = [Halo(width, one_pass.halo.wraps) for width in reach]
        for box in stack.volume.bricks(_extents(stack)):
            if context.checkpoint:
                context.checkpoint()
            brick = Brick.read(stack, box, halos, context)
            for plane in planes:
                plane.add(brick, context)
            del brick  # before the next is read
        for plane in planes:
            plane.finish()
    return totals.sum(axis=0, keepdims=True) if pooled else totals
