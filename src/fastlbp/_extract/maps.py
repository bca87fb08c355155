"""A code for each pixel of one image."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Reduction
from fastlbp._core.plan.program import build_pass
from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import ImageStack
from fastlbp._extract.runner import run_checked
from fastlbp._validation.aliases import Border, Image, Mapping, MedianMapping, Radius, Sampling
from fastlbp._validation.arguments import check_out, check_radius, check_threads
from fastlbp._validation.images import image_stack
from fastlbp._validation.needs import Needs
from fastlbp.descriptors import LBP, MBP
from fastlbp.descriptors.mappings import checked_mapping


class Operator:
    """A map's arguments, checked, and its pass for each pixel type."""

    def __init__(self, needs: Needs, dtype: np.dtype[Any], store: Callable[[PixelType], Reduction]) -> None:
        self.needs, self.dtype = needs, dtype
        self.pass_for = lru_cache(lambda pixel_type: build_pass([store(pixel_type)]))

    def shape(self, height: int, width: int) -> tuple[int, int]:
        return height - 2 * self.needs.margins.rows, width - 2 * self.needs.margins.columns

    def _draw(
        self, out: NDArray[Any], stacks: list[ImageStack], context: RunContext
    ) -> NDArray[np.bool_] | None:
        return self.pass_for(stacks[0].format.pixel_type).draw(stacks[0], out, self.needs.margins, context)

    def draw(self, stack: ImageStack, out: NDArray[Any] | None, threads: int | None) -> NDArray[Any]:
        """The map, in `out` if that has been given and checked."""
        target = np.empty(self.shape(*stack.pixels.shape[1:]), self.dtype) if out is None else out
        if out is not None and not _can_be_written_in_place(out, stack):
            target = np.empty(out.shape, self.dtype)
        missing = run_checked(partial(self._draw, target), [stack], RunContext(check_threads(threads)))
        return finished_map(target, missing, out)

    def __call__(self, image: Image, out: NDArray[Any] | None, threads: int | None) -> NDArray[Any]:
        stack = image_stack(image, self.needs)
        if out is not None:
            check_out(out, self.shape(*stack.pixels.shape[1:]), self.dtype, image)
        return self.draw(stack, out, threads)


def finished_map(
    target: NDArray[Any], missing: NDArray[np.bool_] | None, out: NDArray[Any] | None
) -> NDArray[Any]:
    """The map that was drawn in `target`: masked where it is missing, and in `out` if that was given."""
    if missing is not None and missing.any():
        if out is not None and not isinstance(out, np.ma.MaskedArray):
            raise TypeError("the image has missing pixels, so out must be a masked array that can mark them")
        target[missing] = 0
        target = np.ma.MaskedArray(target, missing)
    if out is None or out is target:
        return target
    out[...] = target
    return out


def _can_be_written_in_place(out: NDArray[Any], stack: ImageStack) -> bool:
    """The kernels write rows of adjacent items, and not over pixels that they have yet to read."""
    source = stack.pixels if isinstance(stack.pixels, np.ndarray) else stack.pixels.source
    overlaps = isinstance(source, np.ndarray) and np.may_share_memory(out, source)
    return not (overlaps or hasattr(out, "mask")) and out.strides[1] == out.itemsize and out.flags.aligned


def hashable(radius: Radius) -> Radius:
    """A pair may come as a list or an array, which cannot be the key of a cache."""
    return radius if type(radius) is int else check_radius(radius)


@lru_cache(maxsize=64, typed=True)
def lbp_operator(
    points: int, radius: Radius, mapping: Mapping, sampling: Sampling, border: Border
) -> Operator:
    ring = LBP(points, radius, sampling=sampling, border=border)
    mapping = checked_mapping(mapping, ring.points, largest_raw=64)
    dtype = np.min_scalar_type(stages.label_count(mapping, ring.points) - 1)
    return Operator(
        ring.needs,
        dtype,
        lambda pixel_type: stages.store(
            ring.labels(pixel_type, mapping, alone=True, for_map=True), ring.needs.margins
        ),
    )


@lru_cache(maxsize=64, typed=True)
def _var_operator(points: int, radius: Radius, sampling: Sampling, border: Border) -> Operator:
    ring = LBP(points, radius, sampling=sampling, border=border)

    def store(pixel_type: PixelType) -> Reduction:
        return stages.store(stages.ring_variance(ring.pixels(pixel_type), ring.ring), ring.needs.margins)

    return Operator(ring.needs, np.dtype(np.float32), store)


@lru_cache(maxsize=32)
def _mbp_operator(mapping: MedianMapping, border: Border) -> Operator:
    square = MBP(mapping, border=border)
    dtype = np.min_scalar_type(square.size)
    return Operator(
        square.needs,
        dtype,
        lambda pixel_type: stages.store(square.labels(pixel_type, for_map=True), square.needs.margins),
    )


def lbp(
    image: Image,
    points: int = 8,
    radius: Radius = 1,
    mapping: Mapping = "raw",
    *,
    sampling: Sampling = "bilinear",
    border: Border = "valid",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The local binary pattern of each pixel.

    Bit p is 1 when the sample at angle 2πp / points, anticlockwise from east, is at least the centre. The
    comparison is exact, so a turned, brightened or cropped image gives the same codes.

    Parameters
    ----------
    image : array_like of shape (H, W), Pillow image or path
        Booleans, integers or floats, in any memory layout.
    points : int
        Up to 1024; 64 for ``"raw"`` and 24 for ``"ri"``.
    radius : float or (float, float)
        From 0.01 to 256. Two numbers, (rows, columns), make the ring an ellipse.
    mapping : {"raw", "ri", "u2", "riu2"}
    sampling : {"bilinear", "nearest", "square"}
    border : {"valid", "constant", "edge", "reflect", "symmetric", "wrap"}
        ``"valid"`` drops ceil(radius) pixels on each side. The others pad as `numpy.pad` does.
    out : ndarray, optional
    threads : int, optional

    Returns
    -------
    ndarray
        Labels, in the smallest unsigned dtype that holds them. If the image has missing pixels, it is a masked
        array, masked wherever one lies in the square around the ring.

    Examples
    --------
    >>> lbp([[0, 0, 0], [0, 100, 200], [0, 0, 0]])
    array([[1]], dtype=uint8)
    """
    return lbp_operator(points, hashable(radius), mapping, sampling, border)(image, out, threads)


def var(
    image: Image,
    points: int = 8,
    radius: Radius = 1,
    *,
    sampling: Sampling = "bilinear",
    border: Border = "valid",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """The variance of the samples around each pixel, as float32. The parameters are those of `lbp`.

    Examples
    --------
    >>> var([[0, 0, 0], [0, 9, 4], [0, 0, 0]], points=4)
    array([[3.]], dtype=float32)
    """
    return _var_operator(points, hashable(radius), sampling, border)(image, out, threads)


def mbp(
    image: Image,
    mapping: MedianMapping = "raw",
    *,
    border: Border = "valid",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The median binary pattern of each pixel: which of its 3 x 3 square are at least the square's median.

    Bits 0 to 7 go anticlockwise from east, and bit 8 is the centre.

    Parameters
    ----------
    mapping : {"raw", "ri", "riu2"}
        512 codes, 72 rotation classes, or 16 uniform classes and the label 16 for the rest.
    image, border, out, threads
        As for `lbp`.

    Examples
    --------
    >>> mbp([[103, 97, 81], [113, 63, 72], [57, 61, 47]])
    array([[31]], dtype=uint16)
    """
    return _mbp_operator(mapping, border)(image, out, threads)
