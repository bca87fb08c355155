# The median binary pattern, in the registers from pixels to codes.
#
# With each row of three sorted, the median of nine is the middle one of the highest low, the middle middle and
# the lowest high. Four rows are coded at once, so that they share their sorted rows.
#
# This is so little arithmetic that copying a tile in and out would take as long. So where it can, it reads the
# user's image and writes the user's map in place.
from libc.stdint cimport int64_t, uint16_t

from fastlbp._core.kernels.grid cimport Three, code_around, load_three
from fastlbp._core.kernels.load cimport Direct, direct_access
from fastlbp._core.kernels.vector cimport (
    PIXELS, higher, lower, no_flags, pixel, set_if_pixel_ge, store_two_flags, vpixel,
)
from fastlbp._core.kernels.tile cimport Stage, Tile


cdef struct MedianCode:
    int64_t is_map  # the codes themselves are the map that is wanted


cdef struct SortedRow:
    Three pixels
    vpixel low, middle, high


cdef inline SortedRow sorted_row(const pixel* at) noexcept nogil:
    cdef SortedRow row
    row.pixels = load_three(at)
    cdef vpixel low = lower(row.pixels.west, row.pixels.centre), high = higher(row.pixels.west, row.pixels.centre)
    row.low, row.high = lower(low, row.pixels.east), higher(high, row.pixels.east)
    row.middle = higher(low, lower(high, row.pixels.east))
    return row


cdef inline vpixel median_of(const SortedRow* one, const SortedRow* two, const SortedRow* outer) noexcept nogil:
    """What concerns only the first two rows is the same for the next square, and the compiler keeps it."""
    cdef vpixel low = higher(higher(one.low, two.low), outer.low), high = lower(lower(one.high, two.high), outer.high)
    cdef vpixel middle = higher(lower(one.middle, two.middle), lower(higher(one.middle, two.middle), outer.middle))
    return higher(lower(low, high), lower(higher(low, high), middle))


cdef inline void code_square(
    const SortedRow* north, const SortedRow* row, const SortedRow* south, vpixel median, uint16_t* codes
) noexcept nogil:
    """The eight outer pixels, and then the centre."""
    store_two_flags(codes, code_around(north.pixels, row.pixels, south.pixels, median),
                    set_if_pixel_ge(no_flags(), row.pixels.centre, median, 1))


cdef inline void code_squares(
    const pixel* pixels, Py_ssize_t pitch, uint16_t* codes, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """At least four rows of a whole vector. The last rows and the last vector overlap those before."""
    cdef SortedRow a, b, c, d
    cdef Py_ssize_t top, left, y, x, r
    cdef const pixel* at
    for top in range(0, height, 4):
        y = min(top, height - 4)
        for left from 0 <= left < width by PIXELS:
            x = min(left, width - PIXELS)
            at = pixels + y * pitch + x
            a, b = sorted_row(at - pitch), sorted_row(at)
            for r in range(0, 4, 2):
                c = sorted_row(at + (r + 1) * pitch)
                code_square(&a, &b, &c, median_of(&b, &c, &a), codes + (y + r) * stride + x)
                d = sorted_row(at + (r + 2) * pitch)
                code_square(&b, &c, &d, median_of(&b, &c, &d), codes + (y + r + 1) * stride + x)
                a, b = c, d


cdef inline void code_median(const Stage* stage, Tile* tile) noexcept nogil:
    cdef Direct io = direct_access(stage, tile, 1, (<MedianCode*>stage.parameters).is_map, 2)
    code_squares(io.pixels, io.pitch, <uint16_t*>io.codes, io.stride, io.height, io.width)
