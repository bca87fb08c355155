"""Turn the reductions of one pass into a program for the driver: stages in order, and room for their planes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastlbp._core.kernels.definitions import STAGE_LIMITS, Border
from fastlbp._core.plan.graph import Plane, Reduction, Statistic
from fastlbp._core.platform.dispatch import stage_kernels
from fastlbp._core.run.driver import Program
from fastlbp._core.run.passes import Pass, Sink
from fastlbp._core.run.stacks import Reach

_SLACK = 1024  # bytes around a plane, for vectors that start or end outside it
_MEMORY_BOUND = 0.1  # nanoseconds a pixel: a program that costs less waits for memory, not for arithmetic


def planes_of(nodes: Sequence[Plane | Reduction]) -> list[Plane]:
    """Every plane that the nodes need, each once and after its inputs."""

    def walk(node: Plane | Reduction) -> Iterator[Plane]:
        for plane in node.inputs:
            yield from walk(plane)
            yield plane

    return list(dict.fromkeys(plane for node in nodes for plane in walk(node)))


def statistics_of(reductions: Sequence[Reduction]) -> list[Statistic]:
    """The statistics that must be known before these reductions are taken."""
    nodes: list[Plane | Reduction] = [*reductions, *planes_of(reductions)]
    return list(dict.fromkeys(node.statistic for node in nodes if node.statistic))


def _readers_of(plane: Plane, planes: list[Plane]) -> list[Plane]:
    return [other for other in planes if other.signature.reads_ring and other.inputs[0] == plane]


def _in_running_order(planes: list[Plane]) -> list[Plane]:
    """A ring calls its readers, so they follow it at once, and their other inputs come before it."""
    ordered = []
    for plane in planes:
        if not plane.signature.reads_ring:
            readers = _readers_of(plane, planes)
            ordered += [*(source for reader in readers for source in reader.inputs[1:]), plane, *readers]
    return list(dict.fromkeys(ordered))


def _tile_shape(halo: int, cost: float, exact: bool) -> tuple[int, int]:
    """Small enough for the cache, and large enough that little is loaded and filtered twice.

    The shape decides the order of sums that are not `exact`, so changing it for them changes their last bits.
    """
    if cost < _MEMORY_BOUND:  # memory is quickest in long rows
        return 16, 1024
    is_far = halo > 32 or (exact and halo >= 16)
    return (128 if is_far else 64 if halo > 1 else 32), 256


class _Scratch:
    """Hands out places in a worker's buffer."""

    def __init__(self, halo: int, shape: tuple[int, int]) -> None:
        self.halo = halo
        self.height, self.width = shape
        self.size = _SLACK

    def room(self, size: int, before: int = 0) -> int:
        """An aligned offset that has `size` bytes from it on, and `before` bytes before it."""
        start = self.size + before + -before % 64
        self.size = start + size + -size % 64 + _SLACK
        return start

    def padded(self, itemsize: int) -> int:
        row = (self.width + 2 * self.halo + 16) * itemsize
        return self.room((self.height + self.halo + 2) * row, before=(self.halo + 1) * row)

    def planes(self, planes: list[Plane], reductions: Sequence[Reduction]) -> dict[Plane, int]:
        """A plane takes over the room of one that is no longer needed, which keeps long programs in cache."""
        last_use = {source: plane for plane in planes for source in (plane, *plane.inputs)}
        kept = {plane for reduction in reductions for plane in reduction.inputs}
        places: dict[Plane, int] = {}
        free: defaultdict[tuple[bool, int], list[int]] = defaultdict(list)
        spent: list[Plane] = []
        for plane in planes:
            while spent and not plane.signature.reads_ring:  # a ring and its readers run together
                done = spent.pop()
                free[done.is_padded, done.layers * done.itemsize].append(places[done])
            size = plane.layers * plane.itemsize
            if free[plane.is_padded, size]:
                places[plane] = free[plane.is_padded, size].pop()
            else:
                places[plane] = (
                    self.padded(size) if plane.is_padded else self.room(size * self.height * self.width)
                )
            spent += [one for one, user in last_use.items() if user == plane and one not in kept]
        return places

    def sinks(self) -> int:
        """Four tables of doubles, for as many bins as sinks.pxd gives tables to."""
        return self.room(4 * 8 * self.height * self.width // 2)


def _filled(values: Sequence[int], length: int) -> list[int]:
    """For one of the fixed arrays of a `Stage`. `Signature` has checked that the values fit."""
    return [*values, *[0] * (length - len(values))]


def build_pass(reductions: Sequence[Reduction]) -> Pass:
    """The totals have the reductions side by side, and the statistics are in the order of `statistics_of`."""
    planes, statistics = _in_running_order(planes_of(reductions)), statistics_of(reductions)
    beyond = dict.fromkeys(planes, 0)
    for plane in reversed(planes):
        for source, reach in plane.reads:
            beyond[source] = max(beyond[source], beyond[plane] + reach.in_plane)
    cost = sum(plane.cost for plane in planes)
    halo, exact = max(beyond.values()), all(reduction.exact for reduction in reductions)
    scratch = _Scratch(halo, _tile_shape(halo, cost, exact))
    places = scratch.planes(planes, reductions)
    # A loader's private room is where it marks missing pixels.
    rooms = {
        p: scratch.padded(1) if p.kernel == "load_pixels" else scratch.room(p.work_bytes) for p in planes
    }
    kernels = stage_kernels(planes[0].pixel_type)

    def stage(node: Plane | Reduction, **fields: int) -> dict[str, Any]:
        return {
            "kernel": kernels[node.kernel].address,
            "inputs": _filled([places[plane] for plane in node.inputs], STAGE_LIMITS["inputs"]),
            "input_types": _filled([plane.type for plane in node.inputs], STAGE_LIMITS["inputs"]),
            "parameters": _filled(node.parameters, STAGE_LIMITS["parameters"]),
            "statistic": statistics.index(node.statistic) if node.statistic else -1,
            **dict.fromkeys(["output", "table", "beyond", "readers"], 0),
            **fields,
        }

    stages = [
        stage(
            plane,
            output=places[plane],
            work=rooms[plane],
            table=np.frombuffer(plane.table, np.uint8).__array_interface__["data"][0],
            beyond=beyond[plane],
            readers=len(_readers_of(plane, planes)),
        )
        for plane in planes
    ]
    sinks, outlines, column, sink_room = [], [], 0, scratch.sinks()
    for reduction in reductions:
        extent = Reach.farthest(plane.extent for plane in reduction.inputs)
        source = reduction.inputs[0].source
        sinks.append({
            "stage": stage(reduction, work=sink_room),
            "column": column,
            "row_margin": reduction.margin.rows,
            "column_margin": reduction.margin.columns,
            "row_reach": extent.rows,
            "column_reach": extent.columns,
            "marks": rooms[source],
        })  # fmt: skip
        own = slice(column, column := column + 1 + reduction.width)
        outlines.append(Sink(own, reduction.margin, extent, source.parameter("border") == Border.WRAP))
    program = Program(
        stages,
        sinks,
        planes,
        tile_height=scratch.height,
        tile_width=scratch.width,
        halo=scratch.halo,
        row_margin=min(reduction.margin.rows for reduction in reductions),
        column_margin=min(reduction.margin.columns for reduction in reductions),
        scratch_bytes=scratch.size,
        columns=column,
        statistics=len(statistics),
        cost=cost + 0.2 * len(reductions),
    )
    return Pass(program, outlines, exact=exact)
