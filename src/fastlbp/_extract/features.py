"""Feature vectors: of an image, of its windows or regions, and of many images."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.passes import RunContext
from fastlbp._core.run.stacks import Floats, ImageStack
from fastlbp._extract.batches import Batches, BatchResult
from fastlbp._extract.progress import progress_bar
from fastlbp._extract.windows import Windows
from fastlbp._validation.arguments import check_choice, check_out, check_threads
from fastlbp._validation.batches import as_images, check_one_each, length
from fastlbp._validation.images import check_finite, image_stack, with_regions
from fastlbp.descriptors import Descriptor, parse_descriptor

Features = NDArray[np.floating[Any]]
Counts = NDArray[np.int64]


class UnreadableImageWarning(UserWarning):
    """An image whose row of features is NaN."""


def ready(descriptor: Descriptor | str) -> Descriptor:
    """The descriptor, if it can be used as it is."""
    descriptor = parse_descriptor(descriptor)
    descriptor.require_fitted()
    return descriptor


def feature_dtype(normalize: bool) -> type[np.floating[Any]]:
    return np.float32 if normalize else np.float64


def _measure(
    stack: ImageStack, descriptor: Descriptor, normalize: bool, threads: int | None
) -> tuple[Features, Floats]:
    context, features = (
        RunContext(check_threads(threads)),
        np.empty((stack.roi_count, descriptor.size), feature_dtype(normalize)),
    )
    counts = descriptor.measure([stack], context, features, normalize)
    if context.has_nonfinite:
        check_finite(stack)
    return features, counts


@overload
def histogram(
    image: Any, descriptor: Descriptor | str, *, mask: Any = ..., normalize: bool = ...,
    return_counts: Literal[False] = ..., threads: int | None = ...,
) -> Features: ...  # fmt: skip
@overload
def histogram(
    image: Any, descriptor: Descriptor | str, *, mask: Any = ..., normalize: bool = ...,
    return_counts: Literal[True], threads: int | None = ...,
) -> tuple[Features, int]: ...  # fmt: skip
def histogram(
    image: Any,
    descriptor: Descriptor | str,
    *,
    mask: Any = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> Features | tuple[Features, int]:
    """The features of one image.

    Parameters
    ----------
    image : array_like of shape (H, W), Pillow image or path
        A memory map, a zarr array or a large TIFF is read piece by piece.
    descriptor : Descriptor or str
    mask : array_like of shape (H, W), optional
        Only pixels whose centre it marks are counted, and statistics are theirs. It may leave out NaN: then
        no pixel is counted that has one in the square around its ring.
    normalize : bool
        Shares of the counted pixels as float32, or else counts and sums as float64.
    return_counts : bool
        Also return the number of pixels counted (by the part of a sum that counts the fewest).
    threads : int, optional

    Returns
    -------
    ndarray of shape (descriptor.size,)

    Examples
    --------
    >>> histogram(np.zeros((10, 10), np.uint8), "lbp:4,1,riu2", normalize=False)
    array([ 0.,  0.,  0.,  0., 64.,  0.])
    """
    descriptor = ready(descriptor)
    features, counts = _measure(image_stack(image, descriptor.needs, mask), descriptor, normalize, threads)
    return (features[0], int(counts[0])) if return_counts else features[0]


@overload
def window_histograms(
    image: Any, descriptor: Descriptor | str, size: int | tuple[int, int] = ..., *,
    step: int | tuple[int, int] | None = ..., mask: Any = ..., normalize: bool = ...,
    return_counts: Literal[False] = ..., out: Features | None = ..., threads: int | None = ...,
) -> Features: ...  # fmt: skip
@overload
def window_histograms(
    image: Any, descriptor: Descriptor | str, size: int | tuple[int, int] = ..., *,
    step: int | tuple[int, int] | None = ..., mask: Any = ..., normalize: bool = ...,
    return_counts: Literal[True], out: Features | None = ..., threads: int | None = ...,
) -> tuple[Features, Counts]: ...  # fmt: skip
def window_histograms(
    image: Any,
    descriptor: Descriptor | str,
    size: int | tuple[int, int] = 64,
    *,
    step: int | tuple[int, int] | None = None,
    mask: Any = None,
    normalize: bool = True,
    return_counts: bool = False,
    out: Features | None = None,
    threads: int | None = None,
) -> Features | tuple[Features, Counts]:
    """The features of each whole window of an image.

    A window counts the pixels whose centre it holds, and has its own statistics: it is `histogram` with the
    window as the mask, except that a `Grid` is laid over the window. One that counts no pixel gives zeros.

    Parameters
    ----------
    size : int or (int, int)
    step : int or (int, int), optional
        From one window to the next; `size` by default. `window_boxes` says where each lies.
    out : ndarray, optional
    image, descriptor, mask, normalize, return_counts, threads
        As for `histogram`.

    Returns
    -------
    ndarray of shape (rows, columns, descriptor.size)
    """
    descriptor = ready(descriptor)
    stack, context = image_stack(image, descriptor.needs, mask), RunContext(check_threads(threads))
    windows = Windows.over(stack.pixels.shape[1:], size, step, descriptor)
    features = check_out(out, (*windows.shape, descriptor.size), feature_dtype(normalize))
    counts = windows.measure(stack, descriptor, context, features, normalize)
    if context.has_nonfinite:
        check_finite(stack)
    return (features, counts) if return_counts else features


def window_boxes(
    shape: tuple[int, ...], size: int | tuple[int, int] = 64, *, step: int | tuple[int, int] | None = None
) -> NDArray[np.int64]:
    """Top, left, bottom and right of each window of `window_histograms`, for an image of this height and width.

    Examples
    --------
    >>> window_boxes((100, 130), 64, step=32)[1, 2].tolist()
    [32, 64, 96, 128]
    """
    return Windows.over(shape, size, step).boxes()


@overload
def region_histograms(
    image: Any, descriptor: Descriptor | str, labels: Any, *, index: Any = ..., mask: Any = ...,
    normalize: bool = ..., return_counts: Literal[False] = ..., threads: int | None = ...,
) -> Features: ...  # fmt: skip
@overload
def region_histograms(
    image: Any, descriptor: Descriptor | str, labels: Any, *, index: Any = ..., mask: Any = ...,
    normalize: bool = ..., return_counts: Literal[True], threads: int | None = ...,
) -> tuple[Features, Counts]: ...  # fmt: skip
def region_histograms(
    image: Any,
    descriptor: Descriptor | str,
    labels: Any,
    *,
    index: Any = None,
    mask: Any = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> Features | tuple[Features, Counts]:
    """The features of each region of an image: `histogram` with ``labels == i`` as the mask, all in one go.

    Parameters
    ----------
    labels : array_like of int, shape (H, W)
    index : sequence of int, optional
        The labels wanted, in the order of the rows. By default ``numpy.unique(labels)``, so 0 is a region too.
        A label that does not occur gives zeros.
    image, descriptor, mask, normalize, return_counts, threads
        As for `histogram`.

    Returns
    -------
    ndarray of shape (regions, descriptor.size)
    """
    descriptor = ready(descriptor)
    stack, roi_count = with_regions(image_stack(image, descriptor.needs, mask), labels, index)
    features = np.zeros((len(roi_count), descriptor.size), feature_dtype(normalize))
    counts, found = np.zeros(len(roi_count), np.int64), roi_count >= 0
    ids = np.empty(0, np.uint64) if stack.region_ids is None else stack.region_ids
    # The regions whose totals are held at once. Each lot is a pass over the image, so there are eight at most.
    most = max((1 << 22) // descriptor.footprint, -(-len(ids) // 8), 1)
    for first in range(0, len(ids), most):
        some, counted = _measure(
            stack._replace(region_ids=ids[first : first + most]), descriptor, normalize, threads
        )
        rows = found & (first <= roi_count) & (roi_count < first + most)
        features[rows], counts[rows] = some[roi_count[rows] - first], counted[roi_count[rows] - first]
    return (features, counts) if return_counts else features


def feature_batches(
    images: Any,
    descriptor: Descriptor,
    masks: Any,
    threads: int | None,
    *,
    normalize: bool = True,
    progress: bool = False,
    refuse_empty: bool = False,
) -> Generator[BatchResult[Features], None, None]:
    """What `extract` collects. `images` has been through `as_images`."""

    def measure(stacks: list[ImageStack], context: RunContext) -> Features:
        features = np.empty(
            (sum(stack.roi_count for stack in stacks), descriptor.size), feature_dtype(normalize)
        )
        counts = descriptor.measure(stacks, context, features, normalize)
        if refuse_empty and not counts.all():
            raise ValueError("its mask leaves no pixel to count")
        return features

    batches = Batches(measure, descriptor, check_threads(threads)).over(images, masks)
    with closing(batches), progress_bar(length(images), "image", progress) as advance:
        for done in batches:
            yield done
            advance(done.images)


def extract(
    images: Any,
    descriptor: Descriptor | str,
    *,
    masks: Any = None,
    on_error: str = "raise",
    progress: bool = False,
    normalize: bool = True,
    out: Features | None = None,
    threads: int | None = None,
) -> Features:
    """The features of many images, in input order.

    Parameters
    ----------
    images : array of shape (N, H, W), iterable or path
        An iterable yields arrays, CPU tensors, Pillow images or paths, of any sizes, and is consumed lazily.
        One path is a folder, a glob or a list file, and stands for ``find_images(path)``.
    masks : optional
        One 2-D mask for all, or one (or None) for each image.
    on_error : {"raise", "nan"}
        With ``"nan"``, an image that cannot be read or described keeps its row, as NaN, and an
        `UnreadableImageWarning` names it.
    progress : bool
        Show a progress bar.
    out : ndarray, optional
        For example a memory map.
    descriptor, normalize, threads
        As for `histogram`.

    Returns
    -------
    ndarray of shape (N, descriptor.size)
    """
    descriptor, on_error = ready(descriptor), check_choice("on_error", on_error, ("raise", "nan"))
    images = as_images(images, descriptor.needs)
    expected = length(images)
    if expected is None:
        expected = 0 if out is None else len(out)
    features, filled = check_out(out, (expected, descriptor.size), feature_dtype(normalize)), 0
    with closing(
        feature_batches(images, descriptor, masks, threads, normalize=normalize, progress=progress)
    ) as batches:
        for count, rows, error in batches:
            if error and on_error == "raise":
                raise error
            if error:
                warnings.warn(f"row {filled} is NaN: {error}", UnreadableImageWarning, stacklevel=2)
            if filled + count > len(features):
                if out is not None:
                    raise ValueError(f"out has {len(out)} rows, but there are more images")
                features.resize((filled + count + filled // 16, descriptor.size), refcheck=False)
            features[filled : (filled := filled + count)] = np.nan if rows is None else rows
    if filled < len(features):
        if out is not None:
            raise ValueError(f"out has {len(out)} rows, but there are only {filled} images")
        features.resize((filled, descriptor.size), refcheck=False)
    return features


def labelled_features(
    images: Any, labels: NDArray[Any], descriptor: Descriptor, masks: Any, threads: int | None, progress: bool
) -> Features:
    """Features to learn from: one row for each label, and none of them empty."""
    check_one_each(images, "labels", len(labels))
    if not len(labels):
        raise ValueError("there must be at least one image to learn from, got none")
    features, filled = np.empty((len(labels), descriptor.size), np.float32), 0
    with closing(
        feature_batches(images, descriptor, masks, threads, progress=progress, refuse_empty=True)
    ) as batches:
        for done in batches:
            if filled + done.images > len(labels):
                raise ValueError(f"labels must have one entry for each image, but ended after {len(labels)}")
            features[filled : (filled := filled + done.images)] = done.unwrap()
    check_one_each(range(filled), "labels", len(labels))
    return features


def training_statistics(descriptor: Descriptor, images: Any, masks: Any, threads: int | None) -> list[Floats]:
    """What these images teach a descriptor. The evidence of several sets of images is the sum of each one's."""
    evidence: list[Floats] | None = None
    batches = Batches(descriptor.training_statistics, descriptor, check_threads(threads))
    with closing(batches.over(as_images(images, descriptor.needs), masks)) as surveys:
        for more in map(BatchResult.unwrap, surveys):
            evidence = more if evidence is None else [a + b for a, b in zip(evidence, more, strict=True)]
    if evidence is None:
        raise ValueError(f"images must hold at least one image to fit {descriptor}, got none")
    return evidence


def fit_descriptor(
    descriptor: Descriptor | str, images: Any, *, masks: Any = None, threads: int | None = None
) -> Descriptor:
    """A copy of a descriptor with its VAR cut points and kept rows, learnt from training images.

    It makes one pass, in bounded memory. A descriptor that has nothing to learn is returned as it is, and the
    images are left untouched.

    Parameters
    ----------
    descriptor, images, masks, threads
        As for `extract`.
    """
    descriptor = parse_descriptor(descriptor)
    if not descriptor.learns:
        return descriptor
    return descriptor.fitted(iter(training_statistics(descriptor, images, masks, threads)))
