"""The planes, reductions and statistics that descriptors are built from."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.plan.graph import Floats, Plane, Reduction, Statistic
from fastlbp._core.plan.networks import median_network
from fastlbp._core.plan.rings import Ring, east_column, nearby_factor, neighbour_table

BORDERS = ("valid", "constant", "edge", "reflect", "symmetric", "wrap")  # as in tile.pxd
BLOCK_BYTES = 8 * 64  # the most that a ring's block holds for one neighbour


def real_size(plane: Plane) -> int:
    """The bytes in a floating-point item of the kernels that compute this plane."""
    return 8 if plane.depth == 64 else 4


# Pixels, and images filtered from them


def pixels(depth: int, border: str, *, checked: bool = True, borrowed: bool = False) -> Plane:
    """If `borrowed`, the tile is not copied where its one consumer can read the image itself."""
    return Plane("load_pixels", depth // 8, args=(BORDERS.index(border), checked, borrowed), padded=True)


def median(image: Plane, size: int) -> Plane:
    table, steps, result, room = median_network(size, image.itemsize)
    return Plane(
        "filter_median", image.itemsize, (image,), (size, steps, result), table, padded=True, reach=(size // 2,),
        work=room, cost=0.01 * steps * image.itemsize,
    )  # fmt: skip


def cells(image: Plane) -> Plane:
    """An image in the form that rings sample."""
    return image if image.depth == 64 else Plane("pair_pixels", 4, (image,), padded=True)


# Rings


def signs(image: Plane, ring: Ring) -> Plane:
    """The LBP code: a bit for each neighbour that is at least the centre."""
    return Plane(
        "sample_ring", 4, (cells(image),), (ring.points,), neighbour_table(ring), layers=-(-ring.points // 32),
        reach=(ring.margin,), work=ring.points * BLOCK_BYTES, cost=0.01 * ring.points * real_size(image),
    )  # fmt: skip


def _reader(kernel: str, image: Plane, ring: Ring, *inputs: Plane) -> Plane:
    samples = signs(image, ring)
    return Plane(kernel, real_size(image), (samples, *inputs), reader=True, cost=samples.cost)


def ring_variance(image: Plane, ring: Ring) -> Plane:
    plane = _reader("read_variance", image, ring)
    return plane._replace(args=(east_column(ring),), work=ring.points * BLOCK_BYTES)


def ring_magnitude(image: Plane, ring: Ring) -> Plane:
    """The sum over the ring of |sample - centre|."""
    return _reader("read_magnitude", image, ring)


def distant(image: Plane, ring: Ring, threshold: Statistic, side: int) -> Plane:
    """A bit for each sample at least `threshold` from the centre: above it (side 1), below (-1) or either (0)."""
    plane = _reader("read_distant", image, ring, spread(threshold, image))
    return plane._replace(itemsize=4, args=(side,), layers=plane.inputs[0].layers)


# Labels


def look_up(keys: Plane, table: NDArray[np.integer]) -> Plane:
    return Plane(
        "look_up", 4, (keys,), (len(table), keys.itemsize), table.astype(np.uint32).tobytes(), cost=0.3
    )


def label_count(mapping: str, points: int) -> int:
    if mapping == "ri":  # Burnside's count of necklaces
        return sum(2 ** int(np.gcd(turn, points)) for turn in range(points)) // points
    return {"raw": 1 << points, "riu2": points + 2, "u2": points * (points - 1) + 3}[mapping]


def least_rotations(points: int) -> NDArray[np.uint32]:
    """The least rotation of every code."""
    least = np.arange(1 << points, dtype=np.uint32)
    for chunk in least.reshape(-1, min(len(least), 1 << 16)):
        turned = chunk.copy()
        for _ in range(points - 1):
            turned[:] = turned >> 1 | (turned & 1) << (points - 1)
            np.minimum(chunk, turned, out=chunk)
    return least


@lru_cache(maxsize=4)
def rotation_classes(points: int) -> NDArray[np.uint32]:
    """For every code, the rank of its least rotation."""
    least = least_rotations(points)
    ranks = np.cumsum(least == np.arange(len(least), dtype=np.uint32), dtype=np.uint32) - np.uint32(1)
    return ranks[least]


def labels(codes: Plane, points: int, mapping: str) -> Plane:
    if mapping == "raw":
        return codes if points <= 32 else Plane("join_words", 8, (codes,))
    if mapping == "ri":
        return look_up(codes, rotation_classes(points))
    return Plane(f"label_{mapping}", 4, (codes,), (points,), cost=0.08 * codes.layers)


def nearby_labels(image: Plane, ring: Ring, mapping: str) -> Plane | None:
    """The same labels by a quicker road, where there is one. They are bytes, and share nothing with readers."""
    factor = nearby_factor(ring)
    if factor is None or image.depth != 8:
        return None
    codes = Plane("code_nearby", 1, (image,), (factor,), reach=(1,), cost=0.1)
    if mapping == "ri":
        return look_up(codes, rotation_classes(8))
    return codes if mapping == "raw" else Plane(f"label_byte_{mapping}", 1, (codes,))


def joint(first: Plane, second: Plane, second_bins: int) -> Plane:
    """The bin of two labels together. The second runs fastest."""
    return Plane("join_labels", 4, (first, second), (second_bins,))


def at_least_mean(image: Plane, margin: int) -> Plane:
    """1 where the image is at least its ROI's mean."""
    level = mean(image, margin)
    if image.depth != 64:
        level = Statistic(np.ceil, (level,))  # the same test for whole pixels, and exact as a float
    return Plane("reach_level", 4, (image, spread(level, image)))


# Reductions


def count(bin_of: Plane, bins: int, margin: int) -> Reduction:
    return Reduction("count_labels", (bin_of,), bins, margin, (bins, bin_of.itemsize), whole=True)


def weighted_count(bin_of: Plane, weights: Plane, bins: int, margin: int) -> Reduction:
    return Reduction("count_weighted", (bin_of, weights), bins, margin, (bins,))


def total(values: Plane, margin: int) -> Reduction:
    return Reduction("sum_values", (values,), 1, margin)


def store(plane: Plane, margin: int, *, real: bool = False, as_float: bool = False) -> Reduction:
    """Not a sum: the plane goes to a map."""
    return Reduction("store_map", (plane,), 0, margin, (0 if real else plane.itemsize, as_float))


# Statistics


def spread(statistic: Statistic, image: Plane) -> Plane:
    """Each pixel's ROI's statistic."""
    return Plane("spread_statistic", real_size(image), statistic=statistic)


def _average(sums: Floats) -> Floats:
    return sums[:, 1] / np.maximum(sums[:, 0], 1)


def _corrected_average(sums: Floats, about: Floats) -> Floats:
    return about + _average(sums)


def _variance(sums: Floats) -> Floats:
    # Moving the origin to a whole number near the mean is exact for whole pixels, so no digits cancel.
    pixel_count, first, second = sums.T
    shift = np.rint(_average(sums))
    rest = first - shift * pixel_count
    squares = second - shift * (first + rest) - rest * rest / np.maximum(pixel_count, 1)
    variances: Floats = np.maximum(squares, 0) / np.maximum(pixel_count - 1, 1)
    return variances


def _moments(image: Plane, margin: int) -> Reduction:
    """Sums of narrow pixels are exact. Wide ones are summed again, about their first mean."""
    sums = Reduction("sum_moments", (image,), 2, margin, (-1,), whole=image.depth == 8)
    return sums._replace(statistic=Statistic(_average, (sums,))) if image.depth == 64 else sums


def mean(image: Plane, margin: int = 0) -> Statistic:
    sums = _moments(image, margin)
    return (
        Statistic(_corrected_average, (sums, sums.statistic))
        if sums.statistic
        else Statistic(_average, (sums,))
    )


def variance(image: Plane) -> Statistic:
    """With divisor N - 1."""
    return Statistic(_variance, (_moments(image, 0),))
