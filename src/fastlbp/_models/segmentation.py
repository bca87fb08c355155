"""From a model's scores for windows to the classes of pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.platform.threads import thread_budget
from fastlbp._core.run.lazy import PIECE, LazyArray, missing_pixels, pieces, read
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Axis
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.runner import Runner
from fastlbp._extract.windows import Windows
from fastlbp._models.coarse_masks import with_mask_at_any_scale
from fastlbp._models.model import Matrix, Model
from fastlbp._models.parallel import parallel_map
from fastlbp._models.window_scores import ScoredRows, is_full_enough, nearest_windows, smoothed
from fastlbp._validation.aliases import Size
from fastlbp._validation.arguments import check_pair, check_real
from fastlbp._validation.images import image_stack

_USUAL_SIZE = 64
_LARGEST_DEFAULT_SIZE = 128
_MOST_BLOCKS = 3  # of windows that are measured at once; each takes about 20 MB
_WIDEST_LEAD = 1.5  # of one class's score over another's, so that no one window outweighs all its neighbours

Indices = NDArray[np.signedinteger[Any]]


def default_step(size: Size) -> tuple[int, int]:
    height, width = check_pair("size", size)
    return max(height // 4, 1), max(width // 4, 1)


def _learnt_side(model: Model) -> int:
    """Of a square with as many pixels as the training images had, or 0 if that is not known."""
    pixels = float(np.median(model.training.pixels))
    return round(math.sqrt(pixels)) + 2 * model.recipe.descriptor.needs.margin if pixels else 0


def _default_size(model: Model, shape: tuple[int, ...]) -> Size:
    """What the model learnt from, as far as that is a useful size for a window."""
    side = _learnt_side(model)
    side = side if 0 < side <= _LARGEST_DEFAULT_SIZE else _USUAL_SIZE
    height, width = model.training.window_size or (side, side)
    return min(height, shape[0]), min(width, shape[1])


def _check_rejection_holds(model: Model, size: tuple[int, ...]) -> None:
    """Windows must look like what the model learnt from, or they lie far from every class."""
    learnt, needs = model.training.window_size, model.recipe.descriptor.needs
    height, width = learnt or (_learnt_side(model),) * 2
    # A smaller window has noisier features.
    if height and not 0.8 <= size[0] * size[1] / (height * width) <= 1.5:
        cause = (
            f"on windows of {size[0]} x {size[1]}, as the model learnt from about {height} x {width} pixels"
        )
    elif height and not learnt and needs.halo.width and not needs.margin:
        cause = "on windows, which have real surroundings where the training images were padded"
    else:
        return
    raise ValueError(
        f"reject would not keep its rate {cause}; train with fit_windows (fastlbp train --window)"
    )


class _Interpolation(NamedTuple):
    """For each pixel along an axis: the windows whose centres lie on either side, and the weight of the second."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]
    weight: Matrix

    @classmethod
    def of(cls, axis: Axis, size: int) -> _Interpolation:
        centres = axis.spans.mean(axis=1)
        position = np.interp(np.arange(size) + 0.5, centres, np.arange(len(centres)))
        before = position.astype(np.intp)
        return cls(before, np.minimum(before + 1, len(centres) - 1), (position - before).astype(np.float32))

    def only(self, pixels: slice, first_window: int) -> _Interpolation:
        return _Interpolation(
            self.before[pixels] - first_window, self.after[pixels] - first_window, self.weight[pixels]
        )


def _trace_outlines(strip: Indices, scores: Matrix, down: _Interpolation, across: _Interpolation) -> None:
    """Where the four windows around a pixel disagree, give it the class whose bilinear score is highest."""
    winners = np.pad(scores.argmax(axis=2), [(0, 1), (0, 1)], "edge")
    first = winners[:-1, :-1]
    disagree = (first != winners[1:, :-1]) | (first != winners[:-1, 1:]) | (first != winners[1:, 1:])
    rows, columns = np.nonzero(disagree.take(across.before, axis=1)[down.before] & (strip >= 0))
    for some in pieces(0, len(rows), max((1 << 18) // scores.shape[2], 1)):
        y, x = rows[some], columns[some]
        right, lower = across.weight[x, None], down.weight[y, None]
        above, below = (
            (1 - right) * scores[window, across.before[x]] + right * scores[window, across.after[x]]
            for window in (down.before[y], down.after[y])
        )
        strip[y, x] = ((1 - lower) * above + lower * below).argmax(axis=1)


class _Share(NamedTuple):
    """The blocks that one thread takes of each band of windows."""

    columns: list[slice]
    context: RunContext


class Segmentation:
    """The windows of one image under one model, yet to be computed. `TextureClassifier.segment` has the arguments."""

    def __init__(
        self, model: Model, image: Any, size: Size | None, step: Size | None, mask: Any, reject: float | None,
        smooth: bool | None, threads: int | None, progress: bool,
    ) -> None:  # fmt: skip
        self._model, self._threads, self._progress = model, threads, progress
        self._reject = None if reject is None else check_real("reject", reject, 0, 1)
        self._smooth = (
            (model.method == "learned" or model.training.window_size is not None)
            if smooth is None
            else smooth
        )
        if model.recipe.descriptor.needs.is_volume:
            raise ValueError(
                f"{model.recipe.descriptor} describes volumes, and only an image can be segmented"
            )
        self._stack = with_mask_at_any_scale(image_stack(image, model.recipe.descriptor.needs), mask)
        self.shape: tuple[int, ...] = self._stack.pixels.shape[1:3]
        self.dtype = np.dtype(np.int16 if len(model.training.classes) < 1 << 15 else np.int32)
        size = _default_size(model, self.shape) if size is None else size
        step = default_step(size) if step is None and self._smooth else step
        self.windows = Windows.over(self.shape, size, step, model.recipe.descriptor)
        if reject:
            _check_rejection_holds(model, self.windows.size)

    def _score(
        self, features: Matrix, with_scores: bool, threads: int | None
    ) -> tuple[Matrix, NDArray[np.bool_]]:
        """The scores of some windows, and which are not rejected."""
        if with_scores:
            scores = self._model.scores(features, threads)
            winners = scores.argmax(axis=1)
            scores -= scores.max(axis=1, keepdims=True)
        else:  # the winner alone takes less time and memory, and stands in for the scores
            winners = self._model.winners(features, threads)
            scores = winners[:, None].astype(np.float32)
        return scores, ~self._model.is_too_far(features, winners, self._reject, None, threads)

    def _fill(self, band: ScoredRows, rows: slice, with_scores: bool, share: _Share) -> None:
        """Measure and score one thread's share of a band."""
        runner = Runner(self._model.recipe.descriptor)
        for columns in share.columns:
            block = runner.window_block(self._stack, self.windows, rows, columns, share.context)
            if (enough := is_full_enough(block, self._stack, self.windows, runner.descriptor)).any():
                features = block.features.reshape(enough.size, -1) if enough.all() else block.features[enough]
                scores, accepted = self._score(features, with_scores, share.context.threads)
                band.scores[:, columns][enough] = (
                    np.maximum(scores, -_WIDEST_LEAD) if self._smooth else scores
                )
                band.weights[:, columns] = enough
                band.is_labelled[:, columns][enough] = accepted

    def _bands(self, with_scores: bool) -> Iterator[ScoredRows]:
        (down, across), threads = self.windows.shape, thread_budget(self._threads)
        height, width = self.windows.block_shape(self._model.recipe.descriptor, tables=1)
        classes = len(self._model.training.classes) if with_scores else 1
        columns = list(pieces(0, across, width))
        workers = min(threads, len(columns), _MOST_BLOCKS)
        shares = [_Share(columns[first::workers], RunContext(threads // workers)) for first in range(workers)]
        with progress_bar(down * across, "window", self._progress) as advance:
            for rows in pieces(0, down, height):
                shape = (rows.stop - rows.start, across)
                band = ScoredRows(
                    np.zeros((*shape, classes), np.float32),
                    np.zeros(shape, np.float32),
                    np.zeros(shape, bool),
                )
                parallel_map(partial(self._fill, band, rows, with_scores), shares, workers)
                advance(math.prod(shape))
                yield band

    def _scored_bands(self, with_scores: bool = False) -> Iterator[ScoredRows]:
        return smoothed(self._bands(True), self.windows) if self._smooth else self._bands(with_scores)

    def _classes(self, band: ScoredRows) -> Indices:
        winners = band.scores.argmax(axis=2) if self._smooth else band.scores[..., 0]
        return np.where(band.is_labelled, winners, -1).astype(self.dtype)

    def probabilities(self) -> Matrix:
        """(rows, columns, classes), and NaN for a window that counts too few pixels."""
        result, top = np.full((*self.windows.shape, len(self._model.training.classes)), np.nan, np.float32), 0
        for scores, weights, is_labelled in self._scored_bands(with_scores=True):
            rows = result[top : (top := top + len(scores))]
            rows[is_labelled] = self._model.probabilities(
                scores[is_labelled] / weights[is_labelled, None], self._threads
            )
        return result

    def window_strips(self) -> Iterator[Indices]:
        """The class of each window, some rows at a time from the top down."""
        return map(self._classes, self._scored_bands())

    def _clear_left_out(self, strip: Indices, rows: slice) -> None:
        """Give no class to pixels that are outside the mask, or missing."""
        stack, labelled = self._stack, np.flatnonzero(strip.max(axis=0) >= 0)
        if not len(labelled):
            return
        columns = slice(labelled[0], labelled[-1] + 1)
        if stack.mask is not None:
            strip[:, columns][read(stack.mask, rows, columns)[0] == 0] = -1
        if isinstance(stack.pixels, LazyArray) or missing_pixels(stack.pixels) is not None:
            missing = missing_pixels(read(stack.pixels, rows, columns))
            if missing is not None:
                strip[:, columns][np.atleast_3d(missing[0]).any(axis=2)] = -1

    def pixel_strips(self) -> Iterator[Indices]:
        """The class of each pixel, some rows at a time from the top down."""
        (height, width), windows = self.shape, self.windows
        nearest_row = nearest_windows(windows.rows, height)
        nearest_column = nearest_windows(windows.columns, width)
        down, across = _Interpolation.of(windows.rows, height), _Interpolation.of(windows.columns, width)
        last_row, first, top = None, 0, 0
        for new in self._scored_bands():
            # The pixels between two bands need the last row of windows of the first.
            band = new if last_row is None else last_row.followed_by(new)
            classes, end = self._classes(band), first + len(band.scores)
            bottom = int(np.searchsorted(down.after, end))
            for rows in pieces(top, bottom, max(PIECE**2 // width, 1)):
                start, stop = down.before[rows.start], down.after[rows.stop - 1] + 1
                own = slice(start - first, stop - first)
                strip = classes[own].take(nearest_column, axis=1)[nearest_row[rows] - start]
                if self._smooth and classes[own].max() >= 0:
                    _trace_outlines(strip, band.scores[own], down.only(rows, start), across)
                self._clear_left_out(strip, rows)
                yield strip
            last_row, first, top = band.rows(-1), end - 1, bottom
