"""Draw the maps of a volume's planes, a brick at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run import binding
from fastlbp._core.run.lazy import Box, pieces
from fastlbp._core.run.passes import Pass, RunContext
from fastlbp._core.run.stacks import Axis, Halo, ImageStack
from fastlbp._core.run.transpose import copy_volume
from fastlbp._core.run.volumes import Brick, in_rows, slices_at_once, widened


def _shifted(box: Box, origin: Sequence[int]) -> Box:
    return tuple(
        slice(some.start - first, some.stop - first) for some, first in zip(box, origin, strict=True)
    )


def _draw(
    one_pass: Pass, stack: ImageStack, voxels: NDArray[Any], box: Box, out: NDArray[Any], threads: int
) -> None:
    """Draw a box of the voxels into `out`. All three are in the order of the plane's own axes."""
    rows, columns = (Axis.of([[some.start, some.stop]]) for some in box[1:])
    for some in pieces(0, len(out), slices_at_once(voxels)):
        job = ImageStack(in_rows(voxels[box[0]][some], threads), stack.format, None, rows, columns)
        home = out[some]
        drawn = (
            home
            if home.strides[2] == home.itemsize and home.flags.aligned
            else np.empty(home.shape, home.dtype)
        )
        corner = (box[1].start, box[2].start)
        binding.run(
            one_pass.program, [job], np.zeros(1), None, threads, maps=(drawn, None, corner), joined=True
        )
        if drawn is not home:
            axes = np.argsort(np.abs(home.strides))[::-1]  # so that the target's rows come last
            copy_volume(drawn.transpose(axes), home.transpose(axes), threads)


def draw_planes(
    planes: list[tuple[Pass, tuple[int, ...]]], stack: ImageStack, out: NDArray[Any], context: RunContext
) -> NDArray[np.bool_] | None:
    """Run, for each plane, a pass whose one sink stores a map. The first plane has the volume's own order of axes.

    If voxels are missing, returns the items that they affect.
    """
    (sink,) = planes[0][0].sinks
    halos = [Halo(width, sink.wraps) for width in sink.extent]
    corner = sink.margin
    missing = None
    for box in stack.volume.bricks(
        tuple(slice(a, a + size) for a, size in zip(corner, out.shape[1:], strict=True))
    ):
        brick = Brick.read(stack, box, halos, context)
        in_brick, in_map = _shifted(box, brick.origin), _shifted(box, corner)
        for (one_pass, order), plane in zip(planes, out, strict=True):
            own_box = tuple(in_brick[axis] for axis in order)
            voxels, target = brick.voxels.transpose(order), plane[in_map].transpose(order)
            _draw(one_pass, stack, voxels, own_box, target, thread_budget(context.threads))
        if (near := brick.missing) is not None:
            for axis, reach in enumerate(sink.extent):
                near = widened(near, axis, reach, 1, sink.wraps)
            missing = np.zeros(out.shape[1:], bool) if missing is None else missing
            missing[in_map] = near[in_brick]
    return missing
