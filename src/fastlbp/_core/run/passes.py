"""Run one pass over scenes: whole, piece by piece, or by the cells of overlapping windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.plan.graph import Floats, Tally
from fastlbp._core.plan.program import assemble, planes_of
from fastlbp._core.platform.threads import team_size
from fastlbp._core.run import binding
from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.stacks import Axis, Scene, Spans, Surround
from fastlbp._core.stages import BORDERS

TABLE_ITEMS = 1 << 20  # callers divide their work so that a table of totals holds about this many


class Work:
    """What lasts through one call: its threads, and whether it met a NaN."""

    __slots__ = ("checkpoint", "spoiled", "threads")

    def __init__(self, threads: int | None, checkpoint: Callable[[], None] | None = None) -> None:
        self.threads = threads
        self.checkpoint = (
            checkpoint  # called between pieces; it raises to end work on a thread that hears no signal
        )
        self.spoiled = False


def _cells(axis: Axis) -> tuple[Axis, Spans]:
    """Cut overlapping spans into cells that do not overlap, and say which cells make up each span."""
    start, stop = axis.extent
    cuts = np.unique(axis.every[(start <= axis.every) & (axis.every <= stop)])
    return Axis.of(np.column_stack([cuts[:-1], cuts[1:]])), np.searchsorted(cuts, axis.spans).astype(np.int64)


def _overlaps(axis: Axis) -> bool:
    return bool((axis.every[1:, 0] < axis.every[:-1, 1]).any())


def _cells_per_span(axis: Axis) -> int:
    """The most cells that any span is cut into."""
    first, last = np.searchsorted(np.unique(axis.every), axis.every).T
    return int((last - first).max())


def _clipped(axis: Axis, piece: slice) -> tuple[slice, Axis]:
    """The spans from the first to the last that reach into a piece, cut down to it."""
    spans = axis.spans.clip(piece.start, piece.stop)
    inside = np.flatnonzero(spans[:, 0] < spans[:, 1])
    some = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0, 1)
    return some, Axis.of(spans[some])


class Pass:
    """Tallies that are taken together, in one run over the pixels."""

    def __init__(self, tallies: Sequence[Tally]) -> None:
        self.program = assemble(tallies)
        self.columns = self.program.columns
        self.whole = all(tally.whole for tally in tallies)
        borders = [BORDERS[plane.args[0]] for plane in planes_of(tallies) if plane.kernel == "load_pixels"]
        self.surround = Surround(self.program.halo, "wrap" in borders)

    def _drive(
        self, scenes: list[Scene], totals: Floats, statistics: Floats | None, work: Work, **more: Any
    ) -> None:
        images, height, width = scenes[0].pixels.shape
        brief = len(scenes) == 1 and images * height * width * self.program.cost < 20_000  # nanoseconds
        threads = 1 if brief else team_size(work.threads)
        if more.get("pooled"):
            threads = min(threads, len(totals))
        work.spoiled |= binding.run(self.program, scenes, totals, statistics, threads, **more)

    def _by_pieces(
        self, scene: Scene, totals: Floats, statistics: Floats | None, work: Work, pooled: bool
    ) -> None:
        """An image in memory is cut just as one on disk is, so that their sums round alike."""
        rows, columns = scene.axes
        for down in pieces(*rows.extent):
            for across in pieces(*columns.extent):
                if work.checkpoint:
                    work.checkpoint()
                (some_rows, row_axis), (some_columns, column_axis) = (
                    _clipped(rows, down),
                    _clipped(columns, across),
                )
                piece = scene.within(row_axis, column_axis).loaded(self.surround)
                some = (slice(None),) if scene.regions is not None else (slice(None), some_rows, some_columns)
                known = statistics
                if statistics is not None:
                    known = statistics.reshape(*scene.layout, -1)[some].ravel()
                if pooled:
                    self._drive([piece], totals, known, work, pooled=True)
                    continue
                home = totals.reshape(*scene.layout, -1)[some]
                sums = np.ascontiguousarray(home)
                self._drive([piece], sums.reshape(-1), known, work)
                if sums is not home:
                    home[...] = sums

    def _by_cells(self, scene: Scene, totals: Floats, work: Work) -> None:
        """Code each pixel of overlapping windows once, and add up the cells of each window.

        If one window's cells would not fit in a table, only the columns are cut, and each row of windows is
        coded by itself.
        """
        (rows, whole_columns), (images, down, across) = scene.axes, scene.layout
        (columns, column_ranges), row_ranges = _cells(whole_columns), None
        if _cells_per_span(rows) * _cells_per_span(whole_columns) * self.columns <= TABLE_ITEMS:
            rows, row_ranges = _cells(rows)
        cut = scene.within(rows, columns)
        strips = cells = np.zeros((cut.owners, self.columns))
        self._by_pieces(cut, cells, None, work, pooled=False)
        if row_ranges is not None:
            strips = np.empty((images, down, len(columns.wanted) * self.columns))
            binding.add_ranges(cells.reshape(images, len(rows.wanted), -1), row_ranges, strips, self.whole)
        windows = totals.reshape(images * down, across, self.columns)
        binding.add_ranges(
            strips.reshape(images * down, -1, self.columns), column_ranges, windows, self.whole
        )

    def _cells_pay(self, scene: Scene) -> bool:
        rows, columns = scene.rows, scene.columns
        if rows is None or columns is None or not (_overlaps(rows) or _overlaps(columns)):
            return False
        if any(start == stop for start, stop in (rows.extent, columns.extent)):
            return False
        return _cells_per_span(columns) * self.columns <= TABLE_ITEMS

    def run(self, scenes: list[Scene], statistics: Floats | None, work: Work, pooled: bool = False) -> Floats:
        """The totals of each owner or, if `pooled`, of them all in one row."""
        owners, plain = 0, True
        for scene in scenes:
            owners += scene.owners
            plain = plain and _is_one_piece(scene) and (statistics is not None or not self._cells_pay(scene))
        totals = np.zeros((min(team_size(work.threads), 8) if pooled else owners, self.columns))
        if plain:
            self._drive(scenes, totals, statistics, work, pooled=pooled)
        else:
            first = 0
            for scene in scenes:
                own = slice(first, first := first + scene.owners)
                if statistics is None and self._cells_pay(scene):
                    self._by_cells(scene, totals[own], work)
                else:
                    known = None if statistics is None else statistics[own]
                    self._by_pieces(scene, totals if pooled else totals[own], known, work, pooled)
        return totals.sum(axis=0, keepdims=True) if pooled else totals

    def draw(self, scene: Scene, out: NDArray[Any], margin: int, work: Work) -> None:
        """Run a pass whose one tally stores a map."""
        counted = np.zeros(1)
        if scene.in_memory:
            self._drive([scene], counted, None, work, out=out, corner=(margin, margin))
            return
        for down in pieces(margin, margin + out.shape[0]):
            for across in pieces(margin, margin + out.shape[1]):
                axes = (Axis.of([[some.start, some.stop]]) for some in (down, across))
                piece = scene.within(*axes).loaded(self.surround)
                corner = tuple(axis.extent[0] for axis in piece.axes)
                part = out[down.start - margin :, across.start - margin :]
                self._drive([piece], counted, None, work, out=part, corner=corner)


def _is_one_piece(scene: Scene) -> bool:
    _, height, width = scene.pixels.shape
    return height <= PIECE and width <= PIECE and scene.in_memory
