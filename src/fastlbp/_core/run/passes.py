"""Run one pass over stacks: whole, piece by piece, or by the cells of overlapping windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.plan.graph import Floats, Reduction
from fastlbp._core.plan.program import assemble, planes_of
from fastlbp._core.platform.threads import team_size
from fastlbp._core.run import binding
from fastlbp._core.run.lazy import PIECE, pieces
from fastlbp._core.run.stacks import Axis, Halo, ImageStack, Spans
from fastlbp._core.stages import BORDERS

TABLE_ITEMS = 1 << 20  # callers divide their work so that a table of totals holds about this many


class RunContext:
    """What lasts through one call: its threads, and whether it met a NaN."""

    __slots__ = ("checkpoint", "has_nonfinite", "threads")

    def __init__(self, threads: int | None, checkpoint: Callable[[], None] | None = None) -> None:
        self.threads = threads
        self.checkpoint = (
            checkpoint  # called between pieces; it raises to end work on a thread that hears no signal
        )
        self.has_nonfinite = False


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
    """Reductions that are taken together, in one run over the pixels."""

    def __init__(self, reductions: Sequence[Reduction]) -> None:
        self.program = assemble(reductions)
        self.columns = self.program.columns
        self.whole = all(reduction.whole for reduction in reductions)
        borders = [BORDERS[plane.args[0]] for plane in planes_of(reductions) if plane.kernel == "load_pixels"]
        self.halo = Halo(self.program.halo, "wrap" in borders)

    def _drive(
        self,
        stacks: list[ImageStack],
        totals: Floats,
        statistics: Floats | None,
        context: RunContext,
        **more: Any,
    ) -> None:
        images, height, width = stacks[0].pixels.shape
        brief = len(stacks) == 1 and images * height * width * self.program.cost < 20_000  # nanoseconds
        threads = 1 if brief else team_size(context.threads)
        if more.get("pooled"):
            threads = min(threads, len(totals))
        context.has_nonfinite |= binding.run(self.program, stacks, totals, statistics, threads, **more)

    def _by_pieces(
        self, stack: ImageStack, totals: Floats, statistics: Floats | None, context: RunContext, pooled: bool
    ) -> None:
        """An image in memory is cut just as one on disk is, so that their sums round alike."""
        rows, columns = stack.axes
        for down in pieces(*rows.extent):
            for across in pieces(*columns.extent):
                if context.checkpoint:
                    context.checkpoint()
                (some_rows, row_axis), (some_columns, column_axis) = (
                    _clipped(rows, down),
                    _clipped(columns, across),
                )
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
        (rows, whole_columns), (images, down, across) = stack.axes, stack.layout
        (columns, column_ranges), row_ranges = _cells(whole_columns), None
        if _cells_per_span(rows) * _cells_per_span(whole_columns) * self.columns <= TABLE_ITEMS:
            rows, row_ranges = _cells(rows)
        cut = stack.within(rows, columns)
        strips = cells = np.zeros((cut.roi_count, self.columns))
        self._by_pieces(cut, cells, None, context, pooled=False)
        if row_ranges is not None:
            strips = np.empty((images, down, len(columns.wanted) * self.columns))
            binding.add_ranges(cells.reshape(images, len(rows.wanted), -1), row_ranges, strips, self.whole)
        windows = totals.reshape(images * down, across, self.columns)
        binding.add_ranges(
            strips.reshape(images * down, -1, self.columns), column_ranges, windows, self.whole
        )

    def _cells_pay(self, stack: ImageStack) -> bool:
        rows, columns = stack.rows, stack.columns
        if rows is None or columns is None or not (_overlaps(rows) or _overlaps(columns)):
            return False
        if any(start == stop for start, stop in (rows.extent, columns.extent)):
            return False
        return _cells_per_span(columns) * self.columns <= TABLE_ITEMS

    def run(
        self, stacks: list[ImageStack], statistics: Floats | None, context: RunContext, pooled: bool = False
    ) -> Floats:
        """The totals of each ROI or, if `pooled`, of them all in one row."""
        roi_count, plain = 0, True
        for stack in stacks:
            roi_count += stack.roi_count
            plain = plain and _is_one_piece(stack) and (statistics is not None or not self._cells_pay(stack))
        totals = np.zeros((min(team_size(context.threads), 8) if pooled else roi_count, self.columns))
        if plain:
            self._drive(stacks, totals, statistics, context, pooled=pooled)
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

    def draw(self, stack: ImageStack, out: NDArray[Any], margin: int, context: RunContext) -> None:
        """Run a pass whose one reduction stores a map."""
        counted = np.zeros(1)
        if stack.in_memory:
            self._drive([stack], counted, None, context, out=out, corner=(margin, margin))
            return
        for down in pieces(margin, margin + out.shape[0]):
            for across in pieces(margin, margin + out.shape[1]):
                axes = (Axis.of([[some.start, some.stop]]) for some in (down, across))
                piece = stack.within(*axes).loaded(self.halo)
                corner = tuple(axis.extent[0] for axis in piece.axes)
                part = out[down.start - margin :, across.start - margin :]
                self._drive([piece], counted, None, context, out=part, corner=corner)


def _is_one_piece(stack: ImageStack) -> bool:
    _, height, width = stack.pixels.shape
    return height <= PIECE and width <= PIECE and stack.in_memory
