"""Feature vectors: of an image, of its windows or regions, and of many images."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from fastlbp._extract.runner import Runner
from fastlbp._extract.windows import Windows
from fastlbp._validation.aliases import Counts, FeatureArray, Image, Images, Masks, OnError, WindowSize
from fastlbp._validation.arguments import check_choice, check_out, check_pair, check_triple, is_triple
from fastlbp._validation.batches import as_images, length
from fastlbp._validation.images import image_stack, with_regions
from fastlbp.descriptors import Descriptor

Integers = Sequence[int] | NDArray[np.integer[Any]]


class UnreadableImageWarning(UserWarning):
    """An image whose row of features is NaN."""


@overload
def histogram(
    image: Image, descriptor: Descriptor | str, *, mask: Image | None = ..., normalize: bool = ...,
    return_counts: Literal[False] = ..., threads: int | None = ...,
) -> FeatureArray: ...  # fmt: skip
@overload
def histogram(
    image: Image, descriptor: Descriptor | str, *, mask: Image | None = ..., normalize: bool = ...,
    return_counts: Literal[True], threads: int | None = ...,
) -> tuple[FeatureArray, int]: ...  # fmt: skip
def histogram(
    image: Image,
    descriptor: Descriptor | str,
    *,
    mask: Image | None = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> FeatureArray | tuple[FeatureArray, int]:
    """The features of one image.

    Parameters
    ----------
    image : array_like of shape (H, W), Pillow image or path
        A memory map, a zarr array or a large TIFF is read piece by piece. The masked pixels of a NumPy masked
        array are missing: they are neither sampled nor counted. Under `TOP` it is a volume of shape (T, H, W), or
        the path of one, and so are masks and labels.
    descriptor : Descriptor or str
    mask : array_like of shape (H, W), optional
        Only pixels whose centre it marks are counted, and statistics are theirs. Their rings still sample the
        pixels outside it. A NaN that it leaves out is missing.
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
    runner = Runner(descriptor, threads, normalize)
    features, counts = runner.image(image_stack(image, runner.descriptor.needs, mask))
    return (features[0], int(counts[0])) if return_counts else features[0]


@overload
def window_histograms(
    image: Image, descriptor: Descriptor | str, size: WindowSize = ..., *,
    step: WindowSize | None = ..., mask: Image | None = ..., normalize: bool = ...,
    return_counts: Literal[False] = ..., out: FeatureArray | None = ..., threads: int | None = ...,
) -> FeatureArray: ...  # fmt: skip
@overload
def window_histograms(
    image: Image, descriptor: Descriptor | str, size: WindowSize = ..., *,
    step: WindowSize | None = ..., mask: Image | None = ..., normalize: bool = ...,
    return_counts: Literal[True], out: FeatureArray | None = ..., threads: int | None = ...,
) -> tuple[FeatureArray, Counts]: ...  # fmt: skip
def window_histograms(
    image: Image,
    descriptor: Descriptor | str,
    size: WindowSize = 64,
    *,
    step: WindowSize | None = None,
    mask: Image | None = None,
    normalize: bool = True,
    return_counts: bool = False,
    out: FeatureArray | None = None,
    threads: int | None = None,
) -> FeatureArray | tuple[FeatureArray, Counts]:
    """The features of each whole window of an image.

    A window counts the pixels whose centre it holds, and has its own statistics: it is `histogram` with the
    window as the mask, except that a `Grid` is laid over the window. One that counts no pixel gives zeros.

    Parameters
    ----------
    size : int or (int, int)
        Under `TOP`, one number or three, of which None is the whole axis: ``(30, None, None)`` gives a row for
        every 30 frames.
    step : int or (int, int), optional
        From one window to the next; `size` by default. `window_boxes` says where each lies.
    out : ndarray, optional
    image, descriptor, mask, normalize, return_counts, threads
        As for `histogram`.

    Returns
    -------
    ndarray of shape (rows, columns, descriptor.size)
        For a volume, there is one more axis in front.
    """
    runner = Runner(descriptor, threads, normalize)
    stack = image_stack(image, runner.descriptor.needs, mask)
    windows = Windows.over(stack.shape, size, step, runner.descriptor)
    out = check_out(out, (*windows.shape, runner.descriptor.size), runner.dtype, image, mask)
    features, counts = runner.windows(stack, windows, out)
    return (features, counts) if return_counts else features


def window_boxes(
    shape: tuple[int, ...], size: WindowSize = 64, *, step: WindowSize | None = None
) -> NDArray[np.int64]:
    """Top, left, bottom and right of each window of `window_histograms`, for an image of this height and width.

    If `size` has three numbers, `shape` is a volume's, and a box is front, top, left, back, bottom and right.

    Examples
    --------
    >>> window_boxes((100, 130), 64, step=32)[1, 2].tolist()
    [32, 64, 96, 128]
    """
    if is_triple(size):
        return Windows.over(check_triple("shape", shape), size, step).boxes()
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4):
        raise ValueError(
            f"shape must be an image's height and width, and perhaps up to 4 channels, got {shape}; "
            "for a volume, give size as three numbers"
        )
    return Windows.over(check_pair("shape", shape[:2]), size, step).boxes()


@overload
def region_histograms(
    image: Image, descriptor: Descriptor | str, labels: Image, *, index: Integers | None = ...,
    mask: Image | None = ..., normalize: bool = ..., return_counts: Literal[False] = ..., threads: int | None = ...,
) -> FeatureArray: ...  # fmt: skip
@overload
def region_histograms(
    image: Image, descriptor: Descriptor | str, labels: Image, *, index: Integers | None = ...,
    mask: Image | None = ..., normalize: bool = ..., return_counts: Literal[True], threads: int | None = ...,
) -> tuple[FeatureArray, Counts]: ...  # fmt: skip
def region_histograms(
    image: Image,
    descriptor: Descriptor | str,
    labels: Image,
    *,
    index: Integers | None = None,
    mask: Image | None = None,
    normalize: bool = True,
    return_counts: bool = False,
    threads: int | None = None,
) -> FeatureArray | tuple[FeatureArray, Counts]:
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
    runner = Runner(descriptor, threads, normalize)
    stack, places = with_regions(image_stack(image, runner.descriptor.needs, mask), labels, index)
    features = np.zeros((len(places), runner.descriptor.size), runner.dtype)
    counts = np.zeros(len(places), np.int64)
    for some, measured in runner.regions(stack):
        rows = (some.start <= places) & (places < some.stop)
        own = places[rows] - some.start
        features[rows], counts[rows] = measured.features[own], measured.counts[own]
    return (features, counts) if return_counts else features


@overload
def extract(
    images: Images, descriptor: Descriptor | str, *, masks: Masks = ..., on_error: OnError = ..., progress: bool = ...,
    normalize: bool = ..., return_counts: Literal[False] = ..., out: FeatureArray | None = ...,
    threads: int | None = ...,
) -> FeatureArray: ...  # fmt: skip
@overload
def extract(
    images: Images, descriptor: Descriptor | str, *, masks: Masks = ..., on_error: OnError = ..., progress: bool = ...,
    normalize: bool = ..., return_counts: Literal[True], out: FeatureArray | None = ..., threads: int | None = ...,
) -> tuple[FeatureArray, Counts]: ...  # fmt: skip
def extract(
    images: Images,
    descriptor: Descriptor | str,
    *,
    masks: Masks = None,
    on_error: OnError = "raise",
    progress: bool = False,
    normalize: bool = True,
    return_counts: bool = False,
    out: FeatureArray | None = None,
    threads: int | None = None,
) -> FeatureArray | tuple[FeatureArray, Counts]:
    """The features of many images, in input order.

    Parameters
    ----------
    images : array of shape (N, H, W), iterable or path
        An iterable yields arrays, CPU tensors, Pillow images or paths, of any sizes, and is consumed lazily.
        One path is a folder, a glob or a list file, and stands for ``find_images(path)``. Under `TOP`
        each is a volume, and a stack has shape (N, T, H, W).
    masks : optional
        One mask for all, or one (or None) for each image.
    on_error : {"raise", "nan"}
        With ``"nan"``, an image that cannot be read or described keeps its row, as NaN, and an
        `UnreadableImageWarning` names it.
    progress : bool
        Show a progress bar.
    out : ndarray, optional
        For example a memory map.
    descriptor, normalize, return_counts, threads
        As for `histogram`.

    Returns
    -------
    ndarray of shape (N, descriptor.size)
    """
    runner = Runner(descriptor, threads, normalize)
    on_error = check_choice("on_error", on_error, ("raise", "nan"))
    images, size = as_images(images, runner.descriptor.needs), runner.descriptor.size
    expected = length(images)
    if expected is None:
        expected = 0 if out is None else len(out)
    features, filled = check_out(out, (expected, size), runner.dtype, images, masks), 0
    counts = [np.empty(0, np.int64)]
    with closing(runner.images(images, masks, progress=progress)) as batches:
        for count, measured, error in batches:
            if error and on_error == "raise":
                raise error
            if error:
                warnings.warn(f"row {filled} is NaN: {error}", UnreadableImageWarning, stacklevel=2)
            if filled + count > len(features):
                if out is not None:
                    raise ValueError(f"out has {len(out)} rows, but there are more images")
                features.resize((filled + count + filled // 16, size), refcheck=False)
            features[filled : (filled := filled + count)] = np.nan if measured is None else measured.features
            if return_counts:
                counts.append(np.zeros(count, np.int64) if measured is None else measured.counts)
    if filled < len(features):
        if out is not None:
            raise ValueError(f"out has {len(out)} rows, but there are only {filled} images")
        features.resize((filled, size), refcheck=False)
    return (features, np.concatenate(counts)) if return_counts else features
