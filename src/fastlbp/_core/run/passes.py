"""Run one pass over stacks: whole, piece by piece, or by the cells of overlapping windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run import binding
from fastlbp._core.run.driver import Program
from fastlbp._core.run.lazy import PIECE, missing_pixels, pieces
from fastlbp._core.run.stacks import Axis, Floats, Halo, ImageStack, Reach, Spans
from fastlbp._core.run.totals import add_rectangles

TABLE_ITEMS = 1 << 20  # callers divide their work so that a table of totals holds about this many

Maps = tuple[NDArray[Any], NDArray[np.bool_] | None, tuple[int, ...]]  # as `binding.run` explains


class RunContext:
    """What lasts through the passes over some images: the threads to use, and whether a NaN was met.

    `checkpoint` is called between pieces. A thread of a pool hears no Ctrl-C, so this raises to end its work.
    """

    __slots__ = ("_room", "checkpoint", "has_nonfinite", "known_finite", "threads")

    def __init__(self, threads: int | None, checkpoint: Callable[[], None] | None = None) -> None:
        self.threads, self.checkpoint = threads, checkpoint
        self.has_nonfinite = False
        # The last stack in which every NaN was found to be masked.
        self.known_finite: ImageStack | None = None
        self._room: Floats | None = None

    def cleared_table(self, rows: int, columns: int) -> Floats:
        """Zeros that last until the next call. New memory for each block of windows would be slow to touch."""
        if self._room is None or len(self._room) < rows * columns:
            self._room = None  # before the next is taken
            self._room = np.empty(rows * columns)
        table = self._room[: rows * columns].reshape(rows, columns)
        table.fill(0)
        return table


def axes_cut_into_cells(cells_down: int, cells_across: int, numbers: int) -> tuple[bool, bool]:
    """Whether overlapping windows share their rows, and their columns, by being cut into cells.

    One window has this many cells along each axis, with `numbers` totals in each, and they must fit in a table.
    """
    return cells_down * cells_across * numbers <= TABLE_ITEMS, cells_across * numbers <= TABLE_ITEMS


def cells_of(axis: Axis) -> tuple[Axis, Spans]:
    """Cut overlapping spans into cells that do not overlap, and say which cells make up each span."""
    start, stop = axis.extent
    cuts = np.unique(axis.every[(start <= axis.every) & (axis.every <= stop)])
    return Axis.of(np.column_stack([cuts[:-1], cuts[1:]])), np.searchsorted(cuts, axis.spans).astype(np.int64)


def overlaps(axis: Axis) -> bool:
    return bool((axis.every[1:, 0] < axis.every[:-1, 1]).any())


def cells_per_span(axis: Axis) -> int:
    """The most cells that any span is cut into."""
    first, last = np.searchsorted(np.unique(axis.every), axis.every).T
    return int((last - first).max())


def clipped(axis: Axis, piece: slice) -> tuple[slice, Axis]:
    """The spans from the first to the last that reach into a piece, cut down to it."""
    spans = axis.spans.clip(piece.start, piece.stop)
    inside = np.flatnonzero(spans[:, 0] < spans[:, 1])
    some = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0, 1)
    return some, Axis.of(spans[some])


class Sink(NamedTuple):
    """Where one reduction of a pass keeps its totals, and which pixels it leaves out."""

    columns: slice
    margin: Reach  # those this near the edge
    extent: Reach  # and those this near a missing pixel
    wraps: bool


class Pass:
    """Reductions that are taken together, in one run over the pixels."""

    def __init__(self, program: Program, sinks: list[Sink], *, exact: bool) -> None:
        self.program, self.columns, self.sinks = program, program.columns, sinks
        self.exact = exact  # every sum is a whole number
        # A piece of an image must hold the margin too, or its own edge would be taken for the image's.
        self.reach = Reach.farthest(reach for sink in sinks for reach in (sink.margin, sink.extent))
        self.halo = Halo(self.reach.in_plane, any(sink.wraps for sink in sinks))

    def _axes_to_cut(self, rows: Axis, columns: Axis) -> tuple[bool, bool]:
        return axes_cut_into_cells(cells_per_span(rows), cells_per_span(columns), self.columns)

    def _drive(
        self,
        stacks: list[ImageStack],
        totals: Floats,
        statistics: Floats | None,
        context: RunContext,
        pooled: bool = False,
        maps: Maps | None = None,
    ) -> None:
        images, height, width = stacks[0].pixels.shape
        brief = len(stacks) == 1 and images * height * width * self.program.cost < 20_000  # nanoseconds
        threads = 1 if brief else thread_budget(context.threads)
        if pooled:
            threads = min(threads, len(totals))
        context.has_nonfinite |= binding.run(self.program, stacks, totals, statistics, threads, pooled, maps)

    def _by_pieces(
        self, stack: ImageStack, totals: Floats, statistics: Floats | None, context: RunContext, pooled: bool
    ) -> None:
        """An image in memory is cut just as one on disk is, so that their sums round alike."""
        rows, columns = stack.axes
        for down in pieces(*rows.extent):
            for across in pieces(*columns.extent):
                if context.checkpoint:
                    context.checkpoint()
                some_rows, row_axis = clipped(rows, down)
                some_columns, column_axis = clipped(columns, across)
                piece = stack.within(row_axis, column_axis).loaded(self.halo)
                some = (slice(None),) if stack.regions is not None else (slice(None), some_rows, some_columns)
                known = statistics
                if statistics is not None:
                    known = statistics.reshape(*stack.layout, -1)[some].ravel()
                if pooled:
                    self._drive([piece], totals, known, context, pooled=True)
                    continue
                home = totals.reshape(*stack.layout, -1)[some]
                sums = np.ascontiguousarray(home)
                self._drive([piece], sums.reshape(-1), known, context)
                if sums is not home:
                    home[...] = sums

    def _by_cells(self, stack: ImageStack, totals: Floats, context: RunContext) -> None:
        """Code each pixel of overlapping windows once, and add up the cells of each window.

        If one window's cells would not fit in a table, only the columns are cut, and each row of windows is
        coded by itself.
        """
        rows, whole_columns = stack.axes
        (columns, column_ranges), row_ranges = cells_of(whole_columns), None
        if self._axes_to_cut(rows, whole_columns)[0]:
            rows, row_ranges = cells_of(rows)
        cut = stack.within(rows, columns)
        cells = context.cleared_table(cut.roi_count, self.columns)
        self._by_pieces(cut, cells, None, context, pooled=False)
        if row_ranges is None:
            row_ranges = np.arange(len(rows.wanted))[:, None] + np.arange(2)
        windows = totals.reshape(*stack.layout, -1)
        add_rectangles(cells.reshape(*cut.layout, -1), row_ranges, column_ranges, windows, self.exact)

    def _cells_pay(self, stack: ImageStack) -> bool:
        rows, columns = stack.rows, stack.columns
        if rows is None or columns is None or not (overlaps(rows) or overlaps(columns)):
            return False
        if any(start == stop for start, stop in (rows.extent, columns.extent)):
            return False
        return self._axes_to_cut(rows, columns)[1]

    def run(
        self, stacks: list[ImageStack], statistics: Floats | None, context: RunContext, pooled: bool = False
    ) -> Floats:
        """The totals of each ROI or, if `pooled`, of them all in one row."""
        roi_count, plain = 0, True
        for stack in stacks:
            roi_count += stack.roi_count
            _, height, width = stack.pixels.shape
            if height > PIECE or width > PIECE or not stack.in_memory:
                plain = False
            elif statistics is None and stack.rows is not None:
                plain = plain and not self._cells_pay(stack)
        totals = np.zeros((min(thread_budget(context.threads), 8) if pooled else roi_count, self.columns))
        if plain:
            self._drive(stacks, totals, statistics, context, pooled)
        else:
            first = 0
            for stack in stacks:
                own = slice(first, first := first + stack.roi_count)
                if statistics is None and self._cells_pay(stack):
                    self._by_cells(stack, totals[own], context)
                else:
                    known = None if statistics is None else statistics[own]
                    self._by_pieces(stack, totals if pooled else totals[own], known, context, pooled)
        return totals.sum(axis=0, keepdims=True) if pooled else totals

    def draw(
        self, stack: ImageStack, out: NDArray[Any], margin: Reach, context: RunContext
    ) -> NDArray[np.bool_] | None:
        """Run a pass whose one sink stores a map. If pixels are missing, returns the items that they affect."""
        counted, missing, corner = np.zeros(1), None, (margin.rows, margin.columns)
        if stack.in_memory and missing_pixels(stack.pixels) is None:
            self._drive([stack], counted, None, context, maps=(out, None, corner))
            return None
        for down in pieces(0, out.shape[0]):
            for across in pieces(0, out.shape[1]):
                axes = (
                    Axis.of([[first + some.start, first + some.stop]])
                    for first, some in zip(corner, (down, across), strict=True)
                )
                piece = stack.within(*axes).loaded(self.halo)
                its_corner, its_missing = tuple(axis.extent[0] for axis in piece.axes), None
                if missing_pixels(piece.pixels) is not None:
                    missing = np.zeros(out.shape, bool) if missing is None else missing
                    missing[down, across], its_missing = True, missing[down, across]
                self._drive(
                    [piece], counted, None, context, maps=(out[down, across], its_missing, its_corner)
                )
        return missing
