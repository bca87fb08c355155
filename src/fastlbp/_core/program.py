"""Turn the tallies of one pass into a program for the driver: stages in order, and room for their planes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastlbp._core.dispatch import kernels
from fastlbp._core.driver import Program
from fastlbp._core.graph import Plane, Statistic, Tally

_SLACK = 1024  # bytes around a plane, for vectors that start or end outside it


def planes_of(nodes: Sequence[Plane | Tally]) -> list[Plane]:
    """Every plane that the nodes need, each once and after its inputs."""

    def walk(node: Plane | Tally) -> Iterator[Plane]:
        for plane in node.inputs:
            yield from walk(plane)
            yield plane

    return list(dict.fromkeys(plane for node in nodes for plane in walk(node)))


def statistics_of(tallies: Sequence[Tally]) -> list[Statistic]:
    """The statistics that must be known before these tallies are taken."""
    nodes: list[Plane | Tally] = [*tallies, *planes_of(tallies)]
    return list(dict.fromkeys(node.statistic for node in nodes if node.statistic))


def _in_running_order(planes: list[Plane]) -> list[Plane]:
    """A ring calls its readers, so they follow it at once, and the statistics that they need come first."""
    ordered = [plane for plane in planes if not plane.inputs]
    for plane in planes:
        if plane.inputs and not plane.reader:
            ordered += [plane, *(other for other in planes if other.reader and other.inputs[0] == plane)]
    return ordered


def _tile_shape(halo: int) -> tuple[int, int]:
    """Small enough for the cache, and large enough that little is loaded and filtered twice."""
    return (16 if halo <= 1 else 32 if halo <= 4 else 64 if halo <= 32 else 128), 256


class _Scratch:
    """Hands out places in a worker's buffer."""

    def __init__(self, halo: int) -> None:
        self.halo = halo
        self.height, self.width = _tile_shape(halo)
        self.size = _SLACK

    def room(self, size: int, before: int = 0) -> int:
        start = self.size + before + -before % 64
        self.size = start + size + -size % 64 + _SLACK
        return start

    def padded(self, itemsize: int) -> int:
        row = (self.width + 2 * self.halo + 16) * itemsize
        return self.room((self.height + self.halo + 2) * row, before=(self.halo + 1) * row)

    def plane(self, plane: Plane) -> int:
        if plane.padded:
            return self.padded(plane.itemsize)
        return self.room(plane.layers * self.height * self.width * plane.itemsize)

    def sinks(self) -> int:
        """Four tables of doubles, for as many bins as sinks.pxd gives tables to."""
        return self.room(4 * 8 * self.height * self.width // 2)


def assemble(tallies: Sequence[Tally]) -> Program:
    """The totals have the tallies side by side, and the statistics are in the order of `statistics_of`."""
    planes, statistics = _in_running_order(planes_of(tallies)), statistics_of(tallies)
    beyond = dict.fromkeys(planes, 0)
    for plane in reversed(planes):
        for source, reach in plane.reads:
            beyond[source] = max(beyond[source], beyond[plane] + reach)
    scratch = _Scratch(max(beyond.values()))
    places = {plane: scratch.plane(plane) for plane in planes}
    # A loader's private room is where it marks unusable numbers.
    rooms = {p: scratch.padded(1) if p.kernel == "load_pixels" else scratch.room(p.work) for p in planes}
    addresses = kernels(tallies[0].inputs[0].depth)

    def stage(node: Plane | Tally, **fields: int) -> dict[str, Any]:
        args = (statistics.index(node.statistic),) if node.statistic else node.args
        return {
            "kernel": addresses[node.kernel],
            "inputs": [*(places[plane] for plane in node.inputs), 0, 0, 0][:3],
            "args": [*args, 0, 0, 0][:3],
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
            readers=sum(other.reader and other.inputs[0] == plane for other in planes),
        )
        for plane in planes
    ]
    sinks, column, sink_room = [], 0, scratch.sinks()
    for tally in tallies:
        sinks.append({
            "stage": stage(tally, work=sink_room),
            "column": column,
            "margin": tally.margin,
            "reach": max(plane.extent for plane in tally.inputs),
            "marks": rooms[tally.inputs[0].source],
        })  # fmt: skip
        column += 1 + tally.width
    return Program(
        stages,
        sinks,
        planes,
        tile_height=scratch.height,
        tile_width=scratch.width,
        halo=scratch.halo,
        margin=min(tally.margin for tally in tallies),
        scratch_bytes=scratch.size,
        columns=column,
        statistics=len(statistics),
        cost=sum(plane.cost for plane in planes) + 0.2 * len(tallies),
    )
