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
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.formats import fixed_format, readable_dtype
from fastlbp._core.run.lazy import PIECE, in_memory
from fastlbp._core.run.stacks import Halo, ImageStack, Placement, Reach
from fastlbp._extract import features
from fastlbp._extract.cluster import absolute, groups
from fastlbp._extract.maps import lbp_operator
from fastlbp._extract.runner import Measured, Runner
from fastlbp._extract.volume_maps import VolumeOperator
from fastlbp._extract.windows import Windows
from fastlbp._io.extras import require
from fastlbp._validation.aliases import (
    Border,
    Image,
    Images,
    Mapping,
    Masks,
    OnError,
    Radius,
    Sampling,
    Spacing,
    WindowSize,
)
from fastlbp._validation.arguments import check_choice, check_radius, check_threads
from fastlbp._validation.arrays import format_of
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
    NonFiniteError,
    as_image,
    as_overlay,
    check_axes,
    readable_stack,
    stack_mask,
)
from fastlbp._validation.needs import Needs
from fastlbp._validation.volumes import as_volume, check_volume_axes, spacing_of, volume_overlay, volume_stack
from fastlbp.descriptors import LBP, TOP, Descriptor, parse_descriptor
from fastlbp.descriptors.top import with_known_spacing

da = require("dask.array", "dask", "fastlbp.dask")
delayed = require("dask", "dask", "fastlbp.dask").delayed

__all__ = ["extract", "lbp", "lbp_top", "window_histograms"]

_SLAB = 64  # slices in a chunk of a volume that is not a Dask array already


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


def _check_known_shape(array: Any, name: str) -> None:
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} must have a known shape, got {array.shape}; call its compute_chunk_sizes()")


def _chunked(image: Any, needs: Needs, name: str = "image") -> Any:
    """A Dask array with its channels, if any, last and in one chunk."""
    if not isinstance(image, da.Array):
        image = as_image(absolute(image), needs, name)
        meta = np.empty((0,) * len(image.shape), image.dtype)
        image = da.from_array(image, chunks=PIECE, name=False, fancy=False, meta=meta)
    _check_known_shape(image, name)
    as_image(np.empty(0, image.dtype), needs, name)  # checks the dtype
    check_axes(image.shape, needs, name)
    return da.moveaxis(image, needs.channel_axis, 2).rechunk({2: -1}) if needs.channels else image


def _chunked_voxels(array: Any) -> Any:
    if isinstance(array, da.Array):
        return array
    meta = np.empty((0, 0, 0), array.dtype)
    return da.from_array(array, chunks=(_SLAB, PIECE, PIECE), name=False, fancy=False, meta=meta)


def _stand_in(array: Any, name: str) -> Any:
    """For a Dask array, an array of its shape and dtype that takes no memory, to be checked in its place."""
    if not isinstance(array, da.Array):
        return absolute(array)
    _check_known_shape(array, name)
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _chunked_volume(volume: Any, needs: Needs, mask: Any = None) -> tuple[Any, Any, Placement]:
    """The volume and its mask as Dask arrays, and where their voxels lie."""
    array, placement = as_volume(_stand_in(volume, "volume"))
    check_volume_axes(tuple(array.shape), needs)
    if mask is not None:
        opened = volume_overlay(_stand_in(mask, "mask"), "mask", tuple(array.shape), placement).source
        mask = _chunked_voxels(mask if isinstance(mask, da.Array) else opened) != 0
    return _chunked_voxels(volume if isinstance(volume, da.Array) else array), mask, placement


def _in_pieces(array: Any, strips: list[list[_Strip]]) -> Any:
    """An array whose blocks are the tasks' pieces."""
    for axis, along in enumerate(strips):
        stretches = ([array[(slice(None),) * axis + (part,)] for part in strip.parts] for strip in along)
        array = da.concatenate([da.concatenate(parts, axis).rechunk({axis: -1}) for parts in stretches], axis)
    return array


@contextmanager
def _naming_positions(strips: list[_Strip]) -> Iterator[None]:
    """Make an error about a pixel of a piece name its place in the whole image."""
    try:
        yield
    except NonFiniteError as error:
        value, *position = error.args
        raise NonFiniteError(value, *map(_Strip.position, strips, position)) from None


@dataclass(frozen=True)
class _Tiling:
    """Applies ``task(stack, *strips)`` to each piece of an image or a volume. A piece has a strip for each axis."""

    task: Callable[..., Any]
    needs: Needs
    strips: list[list[_Strip]]

    def _run(
        self, shape: tuple[int, ...], pixels: NDArray[Any], mask: Any, extremes: Any, *place: Any
    ) -> Any:
        strips = [along[index[0]] for along, index in zip(self.strips, place, strict=True)]
        pixels, dtype = in_memory(pixels), readable_dtype(pixels.dtype)
        whole_format = fixed_format(dtype) or format_of(
            in_memory(extremes).astype(dtype).reshape(1, 1, 2), self.needs
        )
        if self.needs.is_volume:
            stack = volume_stack(pixels, self.needs._replace(smallest=(1, 1, 1)), mask)
            voxels = stack.volume._replace(whole_shape=shape, origin=tuple(strip.origin for strip in strips))
            stack = stack._replace(pixels=voxels, format=whole_format)
        else:
            batch = readable_stack(pixels[None], dtype)
            stack = ImageStack(
                batch, whole_format, None if mask is None else stack_mask(mask[None], batch.shape[:3])
            )
        with _naming_positions(strips):
            return self.task(stack, *strips)

    def over(self, pixels: Any, mask: Any, dtype: Any, planes: int = 0) -> Any:
        """A lazy array with one block for each piece, and one item for each result, after any axis of `planes`."""
        axes = "ijk"[: len(self.strips)]
        wide = fixed_format(readable_dtype(pixels.dtype)) is None
        extremes = da.stack([pixels.min(), pixels.max()]).rechunk(-1) if wide else None
        strips = dict(zip(axes, self.strips, strict=True))
        made = "p" + axes if planes else axes
        return da.blockwise(
            partial(self._run, pixels.shape), made,
            _in_pieces(pixels, self.strips), (axes + "c")[: pixels.ndim],
            *((None, None) if mask is None else (_in_pieces(mask, self.strips), axes)),
            extremes, "e" if wide else None,
            *(argument for a in axes for argument in (da.arange(len(strips[a]), chunks=1), a)),
            adjust_chunks={a: tuple(s.results.stop - s.results.start for s in strips[a]) for a in axes},
            new_axes={"p": planes} if planes else None,
            align_arrays=False, concatenate=True, meta=np.empty((0,) * len(made), dtype), token="fastlbp",
        )  # fmt: skip


def _map_strips(pixels: Any, needs: Needs) -> list[list[_Strip]]:
    """For a map, which has a result for each pixel inside the margin."""
    return [
        _strips(np.arange(margin, size - margin)[:, None] + np.arange(2), chunks, needs.halo)
        for size, margin, chunks in zip(
            pixels.shape, needs.margins[-pixels.ndim :], pixels.chunks, strict=True
        )
    ]


def _own_results(strips: tuple[_Strip, ...]) -> tuple[slice, ...]:
    """The part of a piece's map that is wanted from it."""
    return tuple(slice(s.results.start - s.origin, s.results.stop - s.origin) for s in strips)


def _draw(ring: tuple[Any, ...], threads: int, stack: ImageStack, *strips: _Strip) -> NDArray[Any]:
    return lbp_operator(*ring).draw(stack, None, threads)[_own_results(strips)]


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
    task = partial(_draw, ring, check_threads(threads) or 1)
    return _Tiling(task, needs, _map_strips(pixels, needs)).over(pixels, None, operator.dtype)


def _draw_planes(operator: VolumeOperator, threads: int, stack: ImageStack, *strips: _Strip) -> NDArray[Any]:
    return operator.draw(stack, None, threads)[(slice(None), *_own_results(strips))]


def lbp_top(
    volume: Image,
    points: int = 8,
    radius: float = 1,
    mapping: Mapping = "raw",
    *,
    spacing: Spacing | Literal["file"] = (1, 1, 1),
    sampling: Sampling = "bilinear",
    border: Border = "valid",
    threads: int | None = None,
) -> Any:
    """`fastlbp.lbp_top` of a Dask array, a zarr array or a large file, as a Dask array."""
    ring = LBP(points, radius, sampling=sampling, border=border)
    top = TOP(ring, spacing)
    voxels, _, placement = _chunked_volume(volume, top.needs)
    operator = VolumeOperator(ring, spacing_of(placement, top.spacing), mapping)
    needs = operator.needs
    check_volume_axes(voxels.shape, needs)
    task = partial(_draw_planes, operator, check_threads(threads) or 1)
    return _Tiling(task, needs, _map_strips(voxels, needs)).over(voxels, None, operator.dtype, planes=3)


def _measure(windows: Windows, runner: Runner, stack: ImageStack, *strips: _Strip) -> Measured:
    # Every span is kept, because where overlapping windows are cut fixes the order of float sums.
    axes = [axis.only(s.results).sampled(s.origin) for axis, s in zip(windows.axes, strips, strict=True)]
    return runner.windows(stack, windows.along(axes))


def _chunked_mask(mask: Any, shape: tuple[int, ...]) -> Any:
    mask = mask if isinstance(mask, da.Array) else as_overlay(absolute(mask), "mask")
    mask = _chunked(mask, Needs(Reach.of(0), (1, 1), Halo(0)), "mask")
    stack_mask(np.empty(0, mask.dtype), (0,))  # checks the dtype
    if mask.shape != shape:
        raise ValueError(f"mask must have the image's shape {shape}, got {mask.shape}")
    return mask


def window_histograms(
    image: Image,
    descriptor: Descriptor | str,
    size: WindowSize = 64,
    *,
    step: WindowSize | None = None,
    mask: Image | None = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> Any:
    """`fastlbp.window_histograms` of a Dask array, a zarr array or a large file, as a Dask array.

    With `return_counts` there are two, which share their tasks when computed together.
    """
    descriptor = parse_descriptor(descriptor)
    if descriptor.needs.is_volume:
        pixels, mask, placement = _chunked_volume(image, descriptor.needs, mask)
        descriptor = with_known_spacing(descriptor, placement)
        check_volume_axes(pixels.shape, descriptor.needs)
    else:
        pixels = _chunked(image, descriptor.needs)
        mask = None if mask is None else _chunked_mask(mask, pixels.shape[:2])
    runner, needs = Runner(descriptor, check_threads(threads) or 1, normalize), descriptor.needs
    windows = Windows.over(pixels.shape, size, step, descriptor)
    strips = [
        _strips(axis.spans, chunks, needs.halo)
        for axis, chunks in zip(windows.axes, pixels.chunks, strict=False)
    ]
    pairs = _Tiling(partial(_measure, windows, runner), needs, strips).over(pixels, mask, object)
    meta = np.empty((0,) * (pairs.ndim + 1), runner.dtype)
    result = pairs.map_blocks(
        itemgetter(0), new_axis=pairs.ndim, chunks=(*pairs.chunks, (descriptor.size,)), meta=meta
    )
    if not return_counts:
        return result
    return result, pairs.map_blocks(itemgetter(1), meta=np.empty((0,) * pairs.ndim, np.int64))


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
    # While a set can still be told from a list.
    if masks is not None and not is_one_mask(masks, descriptor.needs):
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
    if masks is None or is_one_mask(masks, descriptor.needs):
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
