# The median binary pattern, in the registers from pixels to codes.
#
# With each row of three sorted, the median of nine is the middle one of the highest low, the middle middle and
# the lowest high. Four rows are coded at once, so that they share their sorted rows.
#
# This is so little arithmetic that copying a tile in and out would take as long. So where it can, it reads the
# user's image and writes the user's map in place.
from libc.stdint cimport int64_t, uint16_t

from fastlbp._core.kernels.load cimport Direct, direct_access
from fastlbp._core.kernels.vector cimport (
    PIXELS, higher, load_pixel, lower, no_flags, pixel, set_if_pixel_ge, store_two_flags, vflags, vpixel,
)
from fastlbp._core.kernels.tile cimport Stage, Tile


cdef struct MedianCode:
    int64_t is_map  # the codes themselves are the map that is wanted


cdef struct Three:
    vpixel west, centre, east
    vpixel low, middle, high


cdef inline Three sorted_row(const pixel* at) noexcept nogil:
    cdef Three row
    row.west, row.centre, row.east = load_pixel(at - 1), load_pixel(at), load_pixel(at + 1)
    cdef vpixel low = lower(row.west, row.centre), high = higher(row.west, row.centre)
    row.low, row.high = lower(low, row.east), higher(high, row.east)
    row.middle = higher(low, lower(high, row.east))
    return row


cdef inline vpixel median_of(const Three* one, const Three* two, const Three* outer) noexcept nogil:
    """What concerns only the first two rows is the same for the next square, and the compiler keeps it."""
    cdef vpixel low = higher(higher(one.low, two.low), outer.low), high = lower(lower(one.high, two.high), outer.high)
    cdef vpixel middle = higher(lower(one.middle, two.middle), lower(higher(one.middle, two.middle), outer.middle))
    return higher(lower(low, high), lower(higher(low, high), middle))


cdef inline void code_square(
    const Three* north, const Three* row, const Three* south, vpixel median, uint16_t* codes
) noexcept nogil:
    """East first and anticlockwise, then the centre."""
    cdef vflags ring = set_if_pixel_ge(no_flags(), row.east, median, 1)
    ring = set_if_pixel_ge(ring, north.east, median, 2)
    ring = set_if_pixel_ge(ring, north.centre, median, 4)
    ring = set_if_pixel_ge(ring, north.west, median, 8)
    ring = set_if_pixel_ge(ring, row.west, median, 16)
    ring = set_if_pixel_ge(ring, south.west, median, 32)
    ring = set_if_pixel_ge(ring, south.centre, median, 64)
    ring = set_if_pixel_ge(ring, south.east, median, 128)
    store_two_flags(codes, ring, set_if_pixel_ge(no_flags(), row.centre, median, 1))


cdef inline void code_squares(
    const pixel* pixels, Py_ssize_t pitch, uint16_t* codes, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """At least four rows of a whole vector. The last rows and the last vector overlap those before."""
    cdef Three a, b, c, d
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
