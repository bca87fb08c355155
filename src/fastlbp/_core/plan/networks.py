"""Comparator networks that filter by the median of a square.

The kernel applies each comparator to a whole run of pixels, so work is shared between neighbouring squares:
columns are sorted once, sorted pairs of columns are merged from those, fours from the pairs, and each is used
again at a shift.
"""

from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from fastlbp._core.kernels.definitions import WORK_BYTES

SLOT_BYTES = WORK_BYTES["median_run"]


class _Wire(NamedTuple):
    value: int
    shift: int = 0  # pixels to the right


class Network(NamedTuple):
    table: bytes  # one `Comparator` of median.pxd for each step
    steps: int
    result: int  # the median's place
    room: int  # bytes


class _Builder:
    """Values 0 to size - 1 are the square's rows. Each comparator makes two more."""

    def __init__(self, size: int) -> None:
        self.values = count(size)
        self.comparators: list[tuple[_Wire, _Wire, int, int]] = []
        self.blocks = {1: self.sort([_Wire(row) for row in range(size)])}

    def compare(self, first: _Wire, second: _Wire) -> list[_Wire]:
        low, high = next(self.values), next(self.values)
        self.comparators.append((first, second, low, high))
        return [_Wire(low), _Wire(high)]

    def merge(self, a: list[_Wire], b: list[_Wire]) -> list[_Wire]:
        """Batcher's odd-even merge, for any lengths."""
        if not a or not b:
            return a + b
        if len(a) == len(b) == 1:
            return self.compare(a[0], b[0])
        evens, odds = self.merge(a[::2], b[::2]), self.merge(a[1::2], b[1::2])
        pairs = min(len(odds), len(evens) - 1)
        middle = [wire for i in range(pairs) for wire in self.compare(odds[i], evens[i + 1])]
        return [evens[0], *middle, *odds[pairs:], *evens[pairs + 1 :]]

    def sort(self, wires: list[_Wire]) -> list[_Wire]:
        half = len(wires) // 2
        return self.merge(self.sort(wires[:half]), self.sort(wires[half:])) if half else wires

    def halves(self, columns: int) -> tuple[list[_Wire], list[_Wire]]:
        """Two sorted blocks that make up this many columns."""
        left = 1 << (columns - 1).bit_length() - 1
        return self.block(left), [_Wire(value, shift + left) for value, shift in self.block(columns - left)]

    def block(self, columns: int) -> list[_Wire]:
        if columns not in self.blocks:
            self.blocks[columns] = self.merge(*self.halves(columns))
        return self.blocks[columns]


@cache
def median_network(size: int, itemsize: int) -> Network:
    builder = _Builder(size)
    many, few = builder.halves(size)
    rank = size * size // 2
    too_low = max(rank - len(few), 0)  # of `many`: below the median whatever `few` holds
    median = builder.merge(many[too_low : rank + 1], few)[rank - too_low]

    # Layer by layer, so that no comparator waits for the one just before it.
    layers = dict.fromkeys(range(size), 0)
    for first, second, low, high in builder.comparators:
        layers[low] = layers[high] = 1 + max(layers[first.value], layers[second.value])
    builder.comparators.sort(key=lambda comparator: layers[comparator[2]])

    # Backwards from the median: keep what it needs, and give each value a slot from its last use to its birth.
    slots, free, unused = {median.value: size}, [], count(size + 1)
    slot_length, discard, steps = SLOT_BYTES // itemsize, -1, []
    for first, second, low, high in reversed(builder.comparators):
        if low not in slots and high not in slots:
            continue
        outputs = [slots.pop(value, discard) for value in (low, high)]
        free += [slot for slot in outputs if slot != discard]
        for value, _ in (first, second):
            if value not in slots:
                slots[value] = value if value < size else free.pop() if free else next(unused)
        inputs = [slots[value] * slot_length + shift for value, shift in (first, second)]
        steps.append([*inputs, *(slot * slot_length for slot in outputs)])
    table = np.array(steps[::-1], np.int32).tobytes()
    return Network(table, len(steps), size * slot_length, (next(unused) + 1) * SLOT_BYTES)
