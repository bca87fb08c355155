"""Lazy Dask arrays that equal the results in memory to the bit, however the input is chunked.

The functions take the arguments of their namesakes in `fastlbp`, but for `out` and `progress`: Dask has
`store` and progress bars of its own. `threads` is for each task, and is 1 by default.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.formats import fixed_format, readable_dtype
from fastlbp._core.run.lazy import PIECE, in_memory
from fastlbp._core.run.stacks import Halo, ImageStack, Reach
from fastlbp._extract import features
from fastlbp._extract.cluster import absolute, groups
from fastlbp._extract.maps import lbp_operator
from fastlbp._extract.runner import Measured, Runner
from fastlbp._extract.windows import Windows
from fastlbp._io.extras import require
from fastlbp._validation.aliases import Border, Image, Images, Mapping, Masks, OnError, Radius, Sampling, Size
from fastlbp._validation.arguments import check_choice, check_radius, check_threads
from fastlbp._validation.batches import (
    as_images,
    check_one_each,
    check_ordered,
    is_one_mask,
    is_stack,
    length,
    repeatable,
)
from fastlbp._validation.images import (
    Needs,
    NonFiniteError,
    as_image,
    as_overlay,
    check_axes,
    format_of,
    readable_stack,
    stack_mask,
)
from fastlbp.descriptors import Descriptor

da = require("dask.array", "dask", "fastlbp.dask")
delayed = require("dask", "dask", "fastlbp.dask").delayed

__all__ = ["extract", "lbp", "window_histograms"]


class _Strip(NamedTuple):
    """What a task does along one axis."""

    results: slice
    origin: int  # the position in the image that is index 0 of the piece
    parts: list[slice]  # of the image, laid end to end

    def position(self, index: int) -> int:
        """Where an index of the piece lies in the image."""
        return int(np.r_[tuple(self.parts)][index])


def _strips(spans: NDArray[np.int64], chunks: tuple[int, ...], halo: Halo) -> list[_Strip]:
    """Each result, whose pixels are one of `spans`, goes to the chunk in which it starts."""
    cuts = np.unique(np.searchsorted(spans[:, 0], np.cumsum([0, *chunks]))).tolist()
    return [
        _Strip(slice(first, stop), *halo.parts(int(spans[first, 0]), int(spans[stop - 1, 1]), sum(chunks)))
        for first, stop in pairwise(cuts)
    ]


def _chunked(image: Any, needs: Needs, name: str = "image") -> Any:
    """A Dask array with its channels, if any, last and in one chunk."""
    if not isinstance(image, da.Array):
        image = as_image(absolute(image), needs, name)
        meta = np.empty((0,) * len(image.shape), image.dtype)
        image = da.from_array(image, chunks=PIECE, name=False, fancy=False, meta=meta)
    if np.isnan(image.shape).any():
        raise ValueError(f"{name} must have a known shape, got {image.shape}; call its compute_chunk_sizes()")
    as_image(np.empty(0, image.dtype), needs, name)  # checks the dtype
    check_axes(image.shape, needs, name)
    return da.moveaxis(image, needs.channel_axis, 2).rechunk({2: -1}) if needs.channels else image


def _in_pieces(array: Any, rows: list[_Strip], columns: list[_Strip]) -> Any:
    """An array whose blocks are the tasks' pieces."""
    for axis, strips in enumerate((rows, columns)):
        stretches = ([array[(slice(None),) * axis + (part,)] for part in strip.parts] for strip in strips)
        array = da.concatenate([da.concatenate(parts, axis).rechunk({axis: -1}) for parts in stretches], axis)
    return array


@contextmanager
def _naming_positions(down: _Strip, across: _Strip) -> Iterator[None]:
    """Make an error about a pixel of a piece name its place in the whole image."""
    try:
        yield
    except NonFiniteError as error:
        value, row, column = error.args
        raise NonFiniteError(value, down.position(row), across.position(column)) from None


@dataclass(frozen=True)
class _Tiling:
    """Applies ``task(stack, down, across)`` to each piece of an image."""

    task: Callable[[ImageStack, _Strip, _Strip], Any]
    needs: Needs
    rows: list[_Strip]
    columns: list[_Strip]

    def _run(self, row: Any, column: Any, pixels: NDArray[Any], mask: Any, extremes: Any) -> Any:
        down, across = self.rows[row[0]], self.columns[column[0]]
        batch = readable_stack(in_memory(pixels)[None], readable_dtype(pixels.dtype))
        whole_range = batch if extremes is None else in_memory(extremes).astype(batch.dtype).reshape(1, 1, 2)
        masks = None if mask is None else stack_mask(mask[None], batch.shape[:3])
        with _naming_positions(down, across):
            return self.task(ImageStack(batch, format_of(whole_range, self.needs), masks), down, across)

    def over(self, pixels: Any, mask: Any, dtype: Any) -> Any:
        """A lazy array with one block for each piece, and one item for each result."""
        strips = {"i": self.rows, "j": self.columns}
        wide = fixed_format(readable_dtype(pixels.dtype)) is None
        extremes = da.stack([pixels.min(), pixels.max()]).rechunk(-1) if wide else None
        return da.blockwise(
            self._run, "ij",
            da.arange(len(self.rows), chunks=1), "i",
            da.arange(len(self.columns), chunks=1), "j",
            _in_pieces(pixels, self.rows, self.columns), "ijc"[: pixels.ndim],
            *((None, None) if mask is None else (_in_pieces(mask, self.rows, self.columns), "ij")),
            extremes, "e" if wide else None,
            adjust_chunks={a: tuple(s.results.stop - s.results.start for s in strips[a]) for a in strips},
            align_arrays=False, concatenate=True, meta=np.empty((0, 0), dtype), token="fastlbp",
        )  # fmt: skip


def _draw(
    ring: tuple[Any, ...], threads: int, stack: ImageStack, down: _Strip, across: _Strip
) -> NDArray[Any]:
    rows, columns = (slice(s.results.start - s.origin, s.results.stop - s.origin) for s in (down, across))
    return lbp_operator(*ring).draw(stack, None, threads)[rows, columns]


def lbp(
    image: Image,
    points: int = 8,
    radius: Radius = 1,
    mapping: Mapping = "raw",
    *,
    sampling: Sampling = "bilinear",
    border: Border = "valid",
    threads: int | None = None,
) -> Any:
    """`fastlbp.lbp` of a Dask array, a zarr array or a large file, as a Dask array."""
    ring = (points, check_radius(radius), mapping, sampling, border)
    operator = lbp_operator(*ring)
    needs = operator.needs
    pixels = _chunked(image, needs)
    rows, columns = (
        _strips(margin + np.arange(count)[:, None] + np.arange(2), chunks, needs.halo)
        for count, margin, chunks in zip(
            operator.shape(*pixels.shape), needs.margins[1:], pixels.chunks, strict=True
        )
    )
    task = partial(_draw, ring, check_threads(threads) or 1)
    return _Tiling(task, needs, rows, columns).over(pixels, None, operator.dtype)


def _measure(windows: Windows, runner: Runner, stack: ImageStack, down: _Strip, across: _Strip) -> Measured:
    # Every span is kept, because where overlapping windows are cut fixes the order of float sums.
    some = windows.only(down.results, across.results)
    some = some._replace(rows=some.rows.sampled(down.origin), columns=some.columns.sampled(across.origin))
    return runner.windows(stack, some)


def window_histograms(
    image: Image,
    descriptor: Descriptor | str,
    size: Size = 64,
    *,
    step: Size | None = None,
    mask: Image | None = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> Any:
    """`fastlbp.window_histograms` of a Dask array, a zarr array or a large file, as a Dask array.

    With `return_counts` there are two, which share their tasks when computed together.
    """
    runner = Runner(descriptor, check_threads(threads) or 1, normalize)
    descriptor = runner.descriptor
    needs = descriptor.needs
    pixels = _chunked(image, needs)
    if mask is not None:
        mask = mask if isinstance(mask, da.Array) else as_overlay(absolute(mask), "mask")
        mask = _chunked(mask, Needs(Reach.of(0), (1, 1), Halo(0)), "mask")
        stack_mask(np.empty(0, mask.dtype), (0,))  # checks the dtype
        if mask.shape != pixels.shape[:2]:
            raise ValueError(f"mask must have the image's shape {pixels.shape[:2]}, got {mask.shape}")
    windows = Windows.over(pixels.shape, size, step, descriptor)
    rows = _strips(windows.rows.spans, pixels.chunks[0], needs.halo)
    columns = _strips(windows.columns.spans, pixels.chunks[1], needs.halo)
    task = partial(_measure, windows, runner)
    pairs = _Tiling(task, needs, rows, columns).over(pixels, mask, object)
    meta = np.empty((0, 0, 0), runner.dtype)
    result = pairs.map_blocks(
        itemgetter(0), new_axis=2, chunks=(*pairs.chunks, (descriptor.size,)), meta=meta
    )
    if not return_counts:
        return result
    return result, pairs.map_blocks(itemgetter(1), meta=np.empty((0, 0), np.int64))


def _extract(first: int, images: Any, masks: Any, **options: Any) -> Any:
    try:
        return features.extract(images, masks=masks, **options)
    except (ValueError, TypeError) as error:
        error.add_note(f"Positions count from image {first}, the first of this task.")
        raise


def _shares(images: Any, edges: list[int]) -> list[Any]:
    """The images or masks of each task."""
    if isinstance(images, da.Array):
        whole_images = images.rechunk((tuple(np.diff(edges).tolist()), *images.shape[1:]))
        return list(whole_images.to_delayed().ravel())
    return [[absolute(image) for image in images[first:stop]] for first, stop in pairwise(edges)]


def _listed(images: Any) -> Any:
    """A stack as a Dask array, and anything else as a list."""
    return da.asarray(images) if is_stack(images) else list(repeatable(images))


def extract(
    images: Images,
    descriptor: Descriptor | str,
    *,
    masks: Masks = None,
    on_error: OnError = "raise",
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> Any:
    """`fastlbp.extract` of a chunked stack, or of files that every worker sees, as a Dask array."""
    runner = Runner(descriptor, threads, normalize)
    descriptor, dtype = runner.descriptor, runner.dtype
    task = partial(
        _extract, descriptor=descriptor, on_error=check_choice("on_error", on_error, ("raise", "nan")),
        normalize=normalize, return_counts=True, threads=check_threads(threads) or 1,
    )  # fmt: skip
    if masks is not None and not is_one_mask(masks):  # while a set can still be told from a list
        check_ordered("masks", masks)
        check_one_each(images, "masks", None)
    if isinstance(images, da.Array):  # check its shape and dtype, and compute nothing
        as_images(np.broadcast_to(np.zeros((), images.dtype), images.shape), descriptor.needs)
        stops = np.cumsum(images.chunks[0]).tolist()
    else:
        images = _listed(as_images(images, descriptor.needs))
        stops = [some.stop for some in groups(len(images), descriptor)]
    if not len(images):
        nothing = da.empty((0, descriptor.size), dtype=dtype)
        return (nothing, da.empty(0, dtype=np.int64)) if return_counts else nothing
    edges = sorted({0, *stops})
    if masks is None or is_one_mask(masks):
        mask_shares = [delayed(absolute(masks))] * (len(edges) - 1)
    else:
        masks = _listed(masks)
        check_one_each(images, "masks", length(masks))
        mask_shares = _shares(masks, edges)
    rows, counts = [], []
    for (first, stop), some, mask in zip(pairwise(edges), _shares(images, edges), mask_shares, strict=True):
        measured = delayed(task)(first, some, mask)
        rows.append(da.from_delayed(measured[0], (stop - first, descriptor.size), dtype))
        counts.append(da.from_delayed(measured[1], (stop - first,), np.int64))
    return (da.concatenate(rows), da.concatenate(counts)) if return_counts else da.concatenate(rows)
