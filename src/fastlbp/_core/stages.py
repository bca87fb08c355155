"""The planes, reductions and statistics that descriptors are built from."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.kernels.definitions import WORK_BYTES, Border, PixelType, PlaneType
from fastlbp._core.plan.graph import FLOATING, Plane, Reduction, Statistic
from fastlbp._core.plan.rings import (
    GridRing,
    Ring,
    east_column,
    is_on_grid,
    nearby_factor,
    neighbour_table,
    weighs_centre,
)
from fastlbp._core.run.stacks import Floats, Reach

BORDERS = tuple(border.name.lower() for border in Border)


def words_for(points: int) -> int:
    """The layers of a plane of codes: one for each 32 bits."""
    return -(-points // 32)


# Pixels, and images filtered from them


def pixels(
    pixel_type: PixelType, border: str, *, find_missing: bool = True, may_borrow: bool = False
) -> Plane:
    """The image. With `may_borrow`, a tile is not copied where its one consumer can read the image itself."""
    return Plane.of(
        "load_pixels", pixel_type=pixel_type, border=Border[border.upper()], find_missing=find_missing,
        may_borrow=may_borrow,
    )  # fmt: skip


def median(image: Plane, size: int) -> Plane:
    """The median of the square of this size around each pixel."""
    if size not in (3, 5, 7, 9):
        raise ValueError(f"the median's square must have a size of 3, 5, 7 or 9, got {size}")
    return Plane.of(
        "filter_median", image, size=size, reach=(size // 2,), work_bytes=WORK_BYTES["sorted_rows"],
        cost=0.008 * size * size * image.itemsize,
    )  # fmt: skip


def cells(image: Plane) -> Plane:
    """An image in the form that bilinear rings sample."""
    return image if image.pixel_type == PixelType.FLOAT64 else Plane.of("make_cells", image)


# Bilinear rings


def signs(image: Plane, ring: Ring) -> Plane:
    """The LBP code: a bit for each neighbour that is at least the centre."""
    sampled = cells(image)
    return Plane.of(
        "sample_ring", sampled, points=ring.points, table=neighbour_table(ring), layers=words_for(ring.points),
        reach=(ring.reach,), work_bytes=ring.points * WORK_BYTES["ring_block"],
        cost=0.01 * ring.points * sampled.itemsize,
    )  # fmt: skip


def ring_variance(image: Plane, ring: Ring) -> Plane:
    """VAR: the variance of the ring's samples."""
    codes = signs(image, ring)
    return Plane.of(
        "read_variance", codes, east_column=east_column(ring), weighs_centre=weighs_centre(ring),
        work_bytes=codes.work_bytes, cost=codes.cost,
    )  # fmt: skip


def ring_magnitude(image: Plane, ring: Ring) -> Plane:
    """The sum over the ring of |sample - centre|."""
    codes = signs(image, ring)
    return Plane.of("read_magnitude", codes, cost=codes.cost)


def distant(image: Plane, ring: Ring, threshold: Statistic, side: int) -> Plane:
    """A bit for each sample at least `threshold` from the centre: above it (side 1), below (-1) or either (0)."""
    codes = signs(image, ring)
    return Plane.of(
        "read_distant", codes, spread(threshold, image), side=side, layers=codes.layers, cost=codes.cost
    )


# Smoothed levels, and rings of eight on their pixel grid.


def level_of(image: Plane) -> Plane:
    """The image with room for the fractions that smoothing makes."""
    return Plane.of("to_level", image)


def smooth(level: Plane, distance: int) -> Plane:
    """The pixels at -distance, 0 and distance along both axes, weighted by 1, 2, 1."""
    return Plane.of("smooth", level, distance=distance, reach=(distance,), cost=0.05 * level.itemsize)


def mean_magnitude(level: Plane, ring: GridRing) -> Plane:
    """The mean over the ring of |sample - centre|."""
    return Plane.of(
        "mean_magnitude", level, axis=ring.axis, diagonal=ring.diagonal, reach=(ring.axis,),
        cost=0.05 * level.itemsize,
    )  # fmt: skip


def sign_and_magnitude(level: Plane, ring: GridRing, threshold: Plane) -> Plane:
    """A pair of codes: the samples that are at least the centre, and those at least `threshold` away from it."""
    return Plane.of(
        "code_sign_and_magnitude", level, threshold, axis=ring.axis, diagonal=ring.diagonal, reach=(ring.axis,),
        cost=0.08 * level.itemsize,
    )  # fmt: skip


def neighbours_and_radial(level: Plane, ring: GridRing, inner_level: Plane, inner_ring: GridRing) -> Plane:
    """A pair of codes: the samples that are at least their mean, and those at least the inner ring's sample."""
    return Plane.of(
        "code_neighbours_and_radial", level, inner_level, axis=ring.axis, diagonal=ring.diagonal,
        inner_axis=inner_ring.axis, inner_diagonal=inner_ring.diagonal, reach=(ring.axis, inner_ring.axis),
        cost=0.08 * level.itemsize,
    )  # fmt: skip


def at_least(level: Plane, other: Plane) -> Plane:
    """1 where one level is at least another."""
    return Plane.of("compare_levels", level, other)


# Labels


def look_up(keys: Plane, table: NDArray[np.integer]) -> Plane:
    return Plane.of(
        "look_up", keys, table_length=len(table), table=table.astype(np.uint32).tobytes(), cost=0.3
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
    """The label that a mapping gives each code."""
    if mapping == "raw":
        return codes if points <= 32 else Plane.of("join_words", codes)
    if mapping == "ri":
        return look_up(codes, rotation_classes(points))
    if codes.type == PlaneType.LABEL8:
        return Plane.of(f"label_byte_{mapping}", codes)
    codes = codes if codes.layers > 1 else widened(codes)
    return Plane.of(f"label_{mapping}", codes, points=points, cost=0.08 * codes.layers)


def nearby_signs(image: Plane, ring: Ring) -> Plane | None:
    """The codes of `signs` by a quicker kernel, where there is one. It keeps no samples for other stages to read."""
    factor = nearby_factor(ring)
    if factor is None or image.pixel_type != PixelType.UINT8:
        return None
    return Plane.of("code_nearby", image, factor=factor, reach=(ring.reach,), cost=0.1)


def grid_signs(pixel_type: PixelType, border: str, ring: Ring, is_map: bool) -> Plane | None:
    """The same, for a ring whose samples are all single pixels. `is_map` says that the codes are the map."""
    if pixel_type in FLOATING or ring.points not in (8, 16, 24, 32) or not is_on_grid(ring):
        return None
    return Plane.of(
        f"code_grid{32 if ring.points > 16 else ring.points}", pixels(pixel_type, border, may_borrow=True),
        points=ring.points, radius=max(ring.reach), is_map=is_map, table=neighbour_table(ring),
        reach=(ring.reach,), cost=0.002 * ring.points,
    )  # fmt: skip


def widened(plane: Plane) -> Plane:
    """Labels in 32 bits, as the kernels that combine them need."""
    return plane if plane.type == PlaneType.LABEL32 else Plane.of("widen_labels", plane)


def joint(first: Plane, second: Plane, second_bins: int) -> Plane:
    """The bin of two labels together. The second runs fastest."""
    return Plane.of("join_labels", widened(first), widened(second), second_bins=second_bins)


def joint_riu2(code_pair: Plane, bit: Plane) -> Plane:
    """The bin, out of 10 x 10 x 2, of the riu2 labels of a pair of codes and of one more bit."""
    return Plane.of("label_code_pair", code_pair, bit)


def at_least_mean(image: Plane, margin: int | Reach) -> Plane:
    """1 where the image is at least its ROI's mean."""
    threshold = mean(image, margin)
    if image.pixel_type not in FLOATING:
        threshold = Statistic(np.ceil, (threshold,))  # the same test for whole pixels, and exact as a float
    return Plane.of("reach_threshold", image, spread(threshold, image))


# Reductions


def count(bin_of: Plane, bins: int, margin: int | Reach) -> Reduction:
    """How many pixels each bin has."""
    return Reduction.of("count_labels", bin_of, bins=bins, width=bins, margin=margin, exact=True)


def weighted_count(bin_of: Plane, weights: Plane, bins: int, margin: int | Reach) -> Reduction:
    """The sum of the weights of each bin's pixels."""
    return Reduction.of("count_weighted", widened(bin_of), weights, bins=bins, width=bins, margin=margin)


def total(values: Plane, margin: int | Reach) -> Reduction:
    return Reduction.of("sum_values", values, width=1, margin=margin)


def store(plane: Plane, margin: int | Reach, *, as_float: bool = False) -> Reduction:
    """Not a sum: the plane goes to a map. With `as_float`, labels go to a map of float64."""
    return Reduction.of("store_map", plane, as_float=as_float, width=0, margin=margin)


# Statistics


def spread(statistic: Statistic, image: Plane) -> Plane:
    """A plane in which each pixel has the statistic of its own ROI."""
    return Plane.of("spread_statistic", pixel_type=image.pixel_type, statistic=statistic)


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


def _moments(image: Plane, margin: int | Reach) -> Reduction:
    """Sums of narrow pixels are exact. Wide ones are summed again, about their first mean."""
    sums = Reduction.of(
        "sum_moments", image, width=2, margin=margin, exact=image.pixel_type == PixelType.UINT8
    )
    is_wide = image.pixel_type in FLOATING
    return sums._replace(statistic=Statistic(_average, (sums,))) if is_wide else sums


def mean(image: Plane, margin: int | Reach = 0) -> Statistic:
    sums = _moments(image, margin)
    return (
        Statistic(_corrected_average, (sums, sums.statistic))
        if sums.statistic
        else Statistic(_average, (sums,))
    )


def variance(image: Plane) -> Statistic:
    """With divisor N - 1."""
    return Statistic(_variance, (_moments(image, 0),))
