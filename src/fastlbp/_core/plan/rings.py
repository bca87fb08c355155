"""Where a ring's neighbours lie, and the integer weights that make their comparison with the centre exact."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastlbp._core.kernels.definitions import NEIGHBOUR
from fastlbp._core.run.stacks import Reach

LARGEST_DENOMINATOR = 32_764  # times a 16-bit difference, it still fits 32 bits

# At 45° and an even radius every weight is a + b√2 with whole a and b. Over the denominator of 19601/13860,
# which is √2 to 2e-9, rounding gives a·13860 + b·19601, so samples that are equal stay equal across radii.
SHARED_DENOMINATOR = 13_860

Offset = tuple[int, int]  # row, column


class Radii(NamedTuple):
    """The radius in pixels along each axis. A ring lies in one slice; `slices` is that of the rings that cross it."""

    slices: float
    rows: float
    columns: float


class Ring(NamedTuple):
    """Samples on a circle, or on an ellipse whose radius is (rows, columns)."""

    points: int
    radius: float | tuple[float, float] | Radii
    sampling: str

    @property
    def radii(self) -> Radii:
        if isinstance(self.radius, Radii):
            return self.radius
        rows, columns = self.radius if isinstance(self.radius, tuple) else (self.radius, self.radius)
        return Radii(max(rows, columns), rows, columns)

    @property
    def reach(self) -> Reach:
        return Reach(*map(math.ceil, self.radii))


class GridRing(NamedTuple):
    """Eight samples on the pixel grid: `axis` pixels away along the axes, and at (`diagonal`, `diagonal`)."""

    axis: int
    diagonal: int


class _Sample(NamedTuple):
    weights: dict[Offset, int]
    centre_share: float = 0.0


def _snap(coordinate: float) -> float:
    """3·sin 30° is 1.5, whichever side of it the sine lands."""
    half = round(2 * coordinate) / 2
    return half if abs(coordinate - half) < 1e-10 else coordinate


def _bilinear(north: float, east: float) -> dict[Offset, float]:
    row, column = int(north), int(east)
    up, right = north - row, east - column
    weights = {
        (row, column): (1 - up) * (1 - right),
        (row, column + 1): (1 - up) * right,
        (row + 1, column): up * (1 - right),
        (row + 1, column + 1): up * right,
    }
    return {tap: weight for tap, weight in weights.items() if weight}


def _fractions(weights: list[float]) -> list[int]:
    """Numerators over the smallest denominator that has the least worst error."""
    denominators = np.arange(1, LARGEST_DENOMINATOR + 1)
    numerators = np.rint(np.outer(weights, denominators))
    errors = np.abs(numerators / denominators - np.array(weights)[:, None]).max(axis=0)
    return [int(numerator) for numerator in numerators[:, errors.argmin()]]


@lru_cache(maxsize=1024)
def _first_octant(turn: Fraction, north_radius: float, east_radius: float, sampling: str) -> _Sample:
    """The sample at most an eighth of a turn from east. Its taps are (north, east)."""
    if sampling == "square":
        return _Sample({(int(8 * turn * int(north_radius)), int(east_radius)): 1})
    cosine = math.cos(math.tau * turn)
    sine = cosine if turn == Fraction(1, 8) else math.sin(math.tau * turn)
    north, east = _snap(north_radius * sine), _snap(east_radius * cosine)
    if sampling == "nearest":
        return _Sample({(int(north + 0.5), int(east + 0.5)): 1})
    taps = _bilinear(north, east)
    if sampling == "shared":
        return _Sample({tap: round(weight * SHARED_DENOMINATOR) for tap, weight in taps.items()})
    centre_share = taps.pop((0, 0), 0.0)
    numerators = _fractions([weight / (1 - centre_share) for weight in taps.values()])
    return _Sample({tap: n for tap, n in zip(taps, numerators, strict=True) if n}, centre_share)


def _sample(ring: Ring, p: int) -> _Sample:
    """Mirror neighbour p into the first octant and its taps back, so that the ring is exactly symmetric."""
    turn = Fraction(p, ring.points)
    south, turn = turn > Fraction(1, 2), min(turn, 1 - turn)
    west, turn = turn > Fraction(1, 4), min(turn, Fraction(1, 2) - turn)
    steep, turn = turn > Fraction(1, 8), min(turn, Fraction(1, 4) - turn)
    _, rows, columns = ring.radii
    north_radius, east_radius = (columns, rows) if steep else (rows, columns)
    sample = _first_octant(turn, north_radius, east_radius, ring.sampling)
    weights = {}
    for tap, weight in sample.weights.items():
        north, east = tap[::-1] if steep else tap
        weights[north if south else -north, -east if west else east] = weight
    return _Sample(weights, sample.centre_share)


def east_column(ring: Ring) -> int:
    """The column of the pixel that weighs most in neighbour 0."""
    weights = _sample(ring, 0).weights
    return max(weights, key=weights.__getitem__)[1]


@lru_cache(maxsize=256)
def neighbour_table(ring: Ring) -> bytes:
    """One `Neighbour` of definitions.pxd for each point."""
    samples = [_sample(ring, p) for p in range(ring.points)]
    least_share = min(sample.centre_share for sample in samples)
    table = np.zeros(ring.points, NEIGHBOUR)
    for p, (weights, centre_share) in enumerate(samples):
        total = sum(weights.values())
        top, left = (min(axis) for axis in zip(*weights, strict=True))
        if len(weights) > 1:  # all four pixels are read, so none may lie past the margin
            top, left = min(top, max(ring.reach.rows, 1) - 1), min(left, max(ring.reach.columns, 1) - 1)
        cell = [weights.get((top + down, left + right), 0) for down in (0, 1) for right in (1, 0)]
        entry = table[p]
        entry["row"], entry["column"], entry["weights"], entry["total"] = top, left, cell, total
        entry["bit"], entry["scale"] = 1 << p % 32, (1 - centre_share) / total
        entry["centre_share"] = centre_share - least_share
    table["order"] = np.lexsort((table["total"], np.arange(ring.points) // 32))
    return table.tobytes()


def is_on_grid(ring: Ring) -> bool:
    """Whether every sample is one pixel."""
    return bool((np.frombuffer(neighbour_table(ring), NEIGHBOUR)["total"] == 1).all())


def weighs_centre(ring: Ring) -> bool:
    """Whether the centre has a larger share in some samples than in others."""
    return bool(np.frombuffer(neighbour_table(ring), NEIGHBOUR)["centre_share"].any())


def nearby_factor(ring: Ring) -> int | None:
    """The factor of nearby.pxd, if the ring is (8, 1) and one gives exactly the codes of its weights."""
    if (ring.points, ring.radii.rows, ring.radii.columns) != (8, 1, 1):
        return None
    weights, sums = _sample(ring, 1).weights, np.arange(-510, 511)
    beside, corner = weights.get((0, 1), 0), weights[-1, 1]
    factor = round(beside / corner * (1 << 16))
    return factor if np.array_equal(sums * factor >> 16, sums * beside // corner) else None
