"""scikit-image's LBP functions, bit for bit, so that models trained on their output keep working.

scikit-image is not imported. Its rounding decides the bits at ties, so these codes change when an image is
turned, brightened or cropped. For new work, `fastlbp.lbp` is exact and faster.
"""

import warnings
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._core import stages
from fastlbp._core.kernels.definitions import WORK_BYTES, PixelType
from fastlbp._core.plan.graph import Plane, Reduction
from fastlbp._core.run.stacks import Halo, Reach
from fastlbp._extract.maps import Operator
from fastlbp._validation.arguments import LARGEST_RADIUS, check_choice, check_int, check_real
from fastlbp._validation.arrays import as_array
from fastlbp._validation.images import image_stack
from fastlbp._validation.needs import Needs
from fastlbp.descriptors.local import LARGEST_POINTS

__all__ = ["local_binary_pattern", "multiblock_lbp", "u2_permutation"]

Method = Literal["default", "ror", "uniform", "nri_uniform", "var"]
_FLOAT_WARNING = (
    "Applying `local_binary_pattern` to floating-point images lets rounding decide the bits where neighbouring "
    "pixels are nearly equal. Use integer pixels, or fastlbp.lbp, which is exact at ties."
)
_BLOCKS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # from the highest bit down


def u2_permutation(P: int) -> NDArray[np.int64]:
    """For each of fastlbp's u2 labels, scikit-image's ``"nri_uniform"`` label.

    So ``theirs[u2_permutation(P)]`` puts a histogram of theirs in our order.

    Examples
    --------
    >>> u2_permutation(3).tolist()
    [1, 3, 2, 4, 6, 5, 0, 7, 8]
    """
    runs = check_int("P", P, 1, LARGEST_POINTS) * (P - 1)
    row, start = np.divmod(np.arange(runs), P)
    return np.concatenate([1 + row * P + (P - start) % P, [0, runs + 1, runs + 2]]).astype(np.int64)


@lru_cache(maxsize=64)
def _operator(points: int, radius: float, method: str) -> Operator:
    angles = 2 * np.pi * np.arange(points, dtype=np.float64) / points
    offsets = np.round(np.column_stack([-radius * np.sin(angles), radius * np.cos(angles)]), 5)
    reach = int(np.ceil(np.abs(offsets).max()))
    image = stages.pixels(PixelType.FLOAT64, "constant", find_missing=False)
    plane = Plane.of(
        "variance_rounded" if method == "var" else "code_rounded", image, points=points, table=offsets.tobytes(),
        layers=1 if method == "var" else stages.words_for(points), reach=(reach,),
        work_bytes=points * WORK_BYTES["rounded_tap"], cost=0.15 * points,
    )  # fmt: skip
    if method == "ror":
        plane = Plane.of("rotate_to_least", plane, points=points, cost=0.1 * points)
    elif method == "nri_uniform":
        plane = stages.look_up(stages.labels(plane, points, "u2"), u2_permutation(points))
    elif method != "var":
        plane = stages.labels(plane, points, "raw" if method == "default" else "riu2")

    def store(pixel_type: PixelType) -> Reduction:
        return stages.store(plane, 0, as_float=True)

    return Operator(Needs(Reach.of(0), (1, 1), Halo(reach)), np.dtype(np.float64), store)


def local_binary_pattern(
    image: ArrayLike, P: int, R: float, method: Method = "default", *, threads: int | None = None
) -> NDArray[np.float64]:
    """A replacement for ``skimage.feature.local_binary_pattern`` that gives the same array.

    It differs only where scikit-image overflows: from P = 32 on for ``"default"`` and ``"ror"``, and from about
    P = 136 for ``"nri_uniform"``. There these are the true codes, as nearly as float64 holds them. Like
    scikit-image, it warns about floating-point images.

    Parameters
    ----------
    image : array_like of shape (H, W)
    P : int
        Up to 1024, or 64 for ``"default"`` and ``"ror"``.
    R : float
        Up to 256.
    method : {"default", "ror", "uniform", "nri_uniform", "var"}
    threads : int, optional
    """
    method = check_choice("method", method.lower() if isinstance(method, str) else method, get_args(Method))
    P = check_int("P", check_real("P", P, 1, LARGEST_POINTS), 1)  # 8.0 is as good as 8
    if method in ("default", "ror") and P > 64:
        raise ValueError(f"P must be at most 64 for method {method!r}, got {P}; 'uniform' takes up to 1024")
    operator = _operator(P, check_real("R", R, -LARGEST_RADIUS, LARGEST_RADIUS), method)
    pixels = np.asarray(as_array(np.asarray(image), "image"))  # like scikit-image, it knows no masked arrays
    if pixels.dtype.kind == "f":
        warnings.warn(_FLOAT_WARNING, UserWarning, stacklevel=2)
    # The weights depend on the position, so the image must reach the engine whole, not in converted pieces.
    pixels = np.require(
        pixels, np.float32 if pixels.dtype == np.float32 or pixels.itemsize <= 2 else np.float64, "A"
    )
    stack = image_stack(pixels, operator.needs)
    return operator.draw(stack._replace(format=stack.format.as_float64()), None, threads)


def multiblock_lbp(
    int_image: ArrayLike, r: ArrayLike, c: ArrayLike, width: ArrayLike, height: ArrayLike
) -> Any:
    """A replacement for ``skimage.feature.multiblock_lbp`` that also takes arrays of positions and sizes.

    Sums keep the integral image's own precision, where scikit-image rounds them to float32.

    Parameters
    ----------
    int_image : array_like of shape (H, W)
        The integral image: ``image.cumsum(0).cumsum(1)``.
    r, c : int or array_like of int
        The top left corner of the 3 x 3 blocks.
    width, height : int or array_like of int
        Of one block.

    Returns
    -------
    int, or ndarray of uint8 in the broadcast shape of the arguments
        A bit for each outer block whose sum is at least the central one's, clockwise from 128 at the top left.
    """
    integral = np.asarray(as_array(int_image, "int_image"))
    if integral.ndim != 2:
        raise ValueError(f"int_image must have two axes, got shape {integral.shape}")
    arguments = np.broadcast_arrays(r, c, width, height)
    if any(argument.dtype.kind not in "iu" and argument.size for argument in arguments):
        raise TypeError("r, c, width and height must be integers")
    top, left, wide, tall = (argument.astype(np.int64) for argument in arguments)
    fits = (top >= 0) & (tall >= 1) & (tall <= (integral.shape[0] - top) // 3)
    fits &= (left >= 0) & (wide >= 1) & (wide <= (integral.shape[1] - left) // 3)
    if not fits.all():
        at = np.unravel_index(fits.argmin(), fits.shape)
        raise ValueError(
            f"3 x 3 blocks of height {tall[at]} and width {wide[at]} at r={top[at]}, c={left[at]} "
            f"must lie inside the image of shape {integral.shape}"
        )

    def corner(i: int, j: int) -> NDArray[Any]:
        """The sum of all that is above and left of this corner of the blocks."""
        row, column = top + i * tall - 1, left + j * wide - 1
        return np.where((row < 0) | (column < 0), integral.dtype.type(0), integral[row, column])

    exact = np.float64 if integral.dtype.kind == "f" else np.int64
    corners = np.array([[corner(i, j) for j in range(4)] for i in range(4)]).astype(exact)
    sums = np.diff(np.diff(corners, axis=0), axis=1)
    codes = np.packbits([sums[block] >= sums[1, 1] for block in _BLOCKS], axis=0)[0]
    return codes if codes.ndim else int(codes)
