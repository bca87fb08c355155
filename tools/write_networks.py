"""Write the sorting networks of the median filter as Cython. The build runs this: ``write_networks.py OUTPUT.pxd``.

A network is a fixed list of comparators, each of which puts two values in order. Written out as straight code,
it keeps its values in registers, and the compiler drops the comparators whose results nobody uses.
"""

import sys
from pathlib import Path

SIZES = (3, 5, 7, 9)  # of the squares


class Network:
    """Lines of code. Values are the names of variables."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def value(self, expression: str) -> str:
        name = f"v[{len(self.lines)}]"
        self.lines.append(f"{name} = {expression}")
        return name

    def compare(self, a: str, b: str) -> list[str]:
        return [self.value(f"lower({a}, {b})"), self.value(f"higher({a}, {b})")]

    def merge(self, a: list[str], b: list[str]) -> list[str]:
        """Batcher's odd-even merge of two sorted lists, of any lengths."""
        if not a or not b:
            return a + b
        if len(a) == len(b) == 1:
            return self.compare(a[0], b[0])
        evens, odds = self.merge(a[::2], b[::2]), self.merge(a[1::2], b[1::2])
        pairs = min(len(odds), len(evens) - 1)
        middle = [value for i in range(pairs) for value in self.compare(odds[i], evens[i + 1])]
        return [evens[0], *middle, *odds[pairs:], *evens[pairs + 1 :]]

    def sort(self, values: list[str]) -> list[str]:
        half = len(values) // 2
        return self.merge(self.sort(values[:half]), self.sort(values[half:])) if half else values


def sorting(count: int) -> tuple[Network, list[str]]:
    network = Network()
    return network, network.sort([network.value(f"load_pixel(row + {i})") for i in range(count)])


def merging(a_count: int, b_count: int) -> tuple[Network, list[str]]:
    network = Network()
    return network, network.merge([f"a[{i}]" for i in range(a_count)], [f"b[{i}]" for i in range(b_count)])


def function(signature: str, cases: dict[str, tuple[Network, list[str]]]) -> str:
    """It has a branch for each case. Callers pass constants, so the compiler keeps one."""
    values = max(len(network.lines) for network, _ in cases.values())
    lines = [f"cdef inline void {signature} noexcept nogil:", f"    cdef vpixel v[{values}]"]
    for condition, (network, results) in cases.items():
        body = [*network.lines, *(f"out[{i}] = {value}" for i, value in enumerate(results))]
        lines += [f"    if {condition}:", *(f"        {line}" for line in body)]
    return "\n".join(lines)


def main(path: str) -> None:
    # Rows are merged into pairs, and pairs into fours. A square less one row is two of those blocks.
    rows = {3: [(1, 1)], 5: [(1, 1), (2, 2)], 7: [(1, 1), (2, 2), (4, 2)], 9: [(1, 1), (2, 2), (4, 4)]}
    merges = [(a * size, b * size) for size in SIZES for a, b in rows[size]]
    parts = [
        "from fastlbp._core.kernels.vector cimport higher, load_pixel, lower, pixel, vpixel",
        function(
            "sort(const pixel* row, int count, vpixel* out)", {f"count == {n}": sorting(n) for n in SIZES}
        ),
        function(
            "merge(const vpixel* a, int a_count, const vpixel* b, int b_count, vpixel* out)",
            {f"a_count == {a} and b_count == {b}": merging(a, b) for a, b in merges},
        ),
    ]
    Path(path).write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
