# The median of a square of 3, 5, 7 or 9 pixels a side, by sorting networks, so that nothing branches.
#
# It walks down a strip one vector wide. Each row of the square is sorted once, rows are merged into pairs and
# pairs into fours, and each of those serves several squares. Two squares, one above the other, share all their
# rows but one. Only the middle values of those shared rows can be the median, and the last row decides among them.
from libc.stdint cimport int64_t
from sorting_networks cimport merge, sort  # tools/write_networks.py writes these when the package is built

from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, work_of
from fastlbp._core.kernels.vector cimport PIXELS, higher, lower, pixel, store_pixel, vpixel


cdef struct Square:
    int64_t size


# What was sorted for the last few pairs of rows. Pair k has its place at k modulo the length of the array.
cdef struct SortedRows:
    vpixel lower_rows[8][9]
    vpixel pairs[2][18]
    vpixel fours[4][36]  # a pair and the one before it


cdef inline vpixel median_with(const vpixel* shared, const vpixel* row, int size) noexcept nogil:
    """Of the square whose other rows are `shared`. Both are sorted."""
    cdef const vpixel* middle = shared + size * size // 2 - size
    cdef vpixel median = middle[size]
    cdef int i
    for i in range(size):
        median = lower(median, higher(middle[i], row[size - 1 - i]))
    return median


cdef inline void filter_strip(
    const pixel* corner, pixel* medians, Py_ssize_t pitch, Py_ssize_t height, int size, SortedRows* earlier
) noexcept nogil:
    """`corner` is the upper left pixel of the first square. Pair k is rows 2k + 1 and 2k + 2, counted from there."""
    cdef vpixel upper_row[9]
    cdef vpixel shared[72]
    cdef vpixel* pair
    cdef Py_ssize_t half = size // 2, k, top
    sort(corner, size, earlier.lower_rows[7])
    sort(corner + pitch, size, upper_row)
    for k in range((height + 1) // 2 + half - 1):
        pair, top = earlier.pairs[k & 1], 2 * (k - half + 1)
        sort(corner + (2 * k + 2) * pitch, size, earlier.lower_rows[k & 7])
        merge(upper_row, size, earlier.lower_rows[k & 7], size, &shared[0] if size == 3 else pair)
        if size >= 7:
            merge(earlier.pairs[~k & 1], 2 * size, pair, 2 * size, earlier.fours[k & 3])
        sort(corner + (2 * k + 3) * pitch, size, upper_row)
        if top < 0:
            continue
        if size == 5:
            merge(earlier.pairs[~k & 1], 10, pair, 10, shared)
        elif size == 7:
            merge(earlier.fours[(k - 1) & 3], 28, pair, 14, shared)
        elif size == 9:
            merge(earlier.fours[(k - 2) & 3], 36, earlier.fours[k & 3], 36, shared)
        store_pixel(medians + top * pitch, median_with(shared, earlier.lower_rows[(k - half) & 7], size))
        store_pixel(medians + (top + 1) * pitch, median_with(shared, upper_row, size))


cdef inline void filter_tile(const Stage* stage, const Tile* tile, int size) noexcept nogil:
    """The last strip may spill into the start of the next row, so strips go from right to left."""
    cdef Py_ssize_t beyond = stage.beyond, pitch = tile.pitch, first = -beyond * (pitch + 1), strip
    cdef const pixel* corner = <pixel*>input_of(stage, tile, 0) + first - size // 2 * (pitch + 1)
    for strip in range((tile.width + 2 * beyond - 1) // PIXELS, -1, -1):
        filter_strip(corner + strip * PIXELS, <pixel*>output_of(stage, tile) + first + strip * PIXELS, pitch,
                     tile.height + 2 * beyond, size, <SortedRows*>work_of(stage, tile))


cdef inline void filter_median(const Stage* stage, Tile* tile) noexcept nogil:
    """Each size is spelled out, so that the compiler makes straight code for it."""
    cdef int64_t size = (<Square*>stage.parameters).size
    if size == 3:
        filter_tile(stage, tile, 3)
    elif size == 5:
        filter_tile(stage, tile, 5)
    elif size == 7:
        filter_tile(stage, tile, 7)
    else:
        filter_tile(stage, tile, 9)
