# A ring whose samples all lie on the pixel grid, as those of `square` and `nearest` sampling do.
#
# Nothing is interpolated, so pixels are compared in their own lanes, and a code is gathered a byte at a time. That
# is so little arithmetic that copying a tile in and out would take as long. So where it can, it reads the user's
# image and writes the user's map in place.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from fastlbp._core.kernels.definitions cimport Neighbour
from fastlbp._core.kernels.load cimport Direct, direct_access
from fastlbp._core.kernels.tile cimport Stage, Tile
from fastlbp._core.kernels.vector cimport (
    PIXELS, load_pixel, next_bit_if_ge, no_flags, pixel, store_four_flags, store_one_flag, store_two_flags, vflags,
    vpixel,
)


cdef struct GridCode:
    int64_t points  # a multiple of 8, up to 32
    int64_t radius  # the longer one, rounded up
    int64_t is_map  # the codes themselves are the map that is wanted


cdef inline vflags code_byte(const pixel* at, const Py_ssize_t* offsets, vpixel centre) noexcept nogil:
    cdef vflags code = no_flags()
    cdef int p
    for p in range(8):
        code = next_bit_if_ge(code, load_pixel(at + offsets[p]), centre, p)
    return code


cdef inline void code_grid(const Stage* stage, Tile* tile, int code_bytes) noexcept nogil:
    cdef const GridCode* wanted = <GridCode*>stage.parameters
    cdef const Neighbour* ring = <const Neighbour*>stage.table
    cdef Direct io = direct_access(stage, tile, wanted.radius, wanted.is_map, 4 if code_bytes == 3 else code_bytes)
    cdef Py_ssize_t offsets[32]
    cdef vflags code[4]
    cdef Py_ssize_t y, left, x
    cdef const pixel* at
    cdef int i
    for i in range(8 * code_bytes):
        offsets[i] = ring[i].row * io.pitch + ring[i].column
    for y in range(io.height):
        for left from 0 <= left < io.width by PIXELS:
            x = min(left, io.width - PIXELS)  # the last vector overlaps the one before
            at = io.pixels + y * io.pitch + x
            for i in range(4):
                code[i] = code_byte(at, offsets + 8 * i, load_pixel(at)) if i < code_bytes else no_flags()
            if code_bytes == 1:
                store_one_flag(<uint8_t*>io.codes + y * io.stride + x, code[0])
            elif code_bytes == 2:
                store_two_flags(<uint16_t*>io.codes + y * io.stride + x, code[0], code[1])
            else:
                store_four_flags(<uint32_t*>io.codes + y * io.stride + x, code[0], code[1], code[2], code[3])


# One row of a square of 3 x 3 pixels.
cdef struct Three:
    vpixel west, centre, east


cdef inline Three load_three(const pixel* centre) noexcept nogil:
    return Three(load_pixel(centre - 1), load_pixel(centre), load_pixel(centre + 1))


cdef inline vflags code_around(Three north, Three row, Three south, vpixel threshold) noexcept nogil:
    """Which of the eight outer pixels are at least the threshold: east first, and anticlockwise."""
    cdef vflags code = next_bit_if_ge(no_flags(), row.east, threshold, 0)
    code = next_bit_if_ge(code, north.east, threshold, 1)
    code = next_bit_if_ge(code, north.centre, threshold, 2)
    code = next_bit_if_ge(code, north.west, threshold, 3)
    code = next_bit_if_ge(code, row.west, threshold, 4)
    code = next_bit_if_ge(code, south.west, threshold, 5)
    code = next_bit_if_ge(code, south.centre, threshold, 6)
    return next_bit_if_ge(code, south.east, threshold, 7)


cdef inline void code_square(const Direct* io) noexcept nogil:
    """The eight nearest pixels, four rows at a time, so that the rows share their loads."""
    cdef Py_ssize_t pitch = io.pitch, stride = io.stride, width = io.width, top, left, x
    cdef Three north, row, south
    cdef const pixel* pixels
    cdef uint8_t* codes
    cdef int r
    for top in range(0, io.height, 4):
        pixels = io.pixels + min(top, io.height - 4) * pitch
        codes = <uint8_t*>io.codes + min(top, io.height - 4) * stride
        for left from 0 <= left < width by PIXELS:
            x = min(left, width - PIXELS)
            north, row = load_three(pixels + x - pitch), load_three(pixels + x)
            for r in range(4):
                south = load_three(pixels + x + (r + 1) * pitch)
                store_one_flag(codes + x + r * stride, code_around(north, row, south, row.centre))
                north, row = row, south


cdef inline void code_grid8(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const GridCode* wanted = <GridCode*>stage.parameters
    cdef const Neighbour* north_east = <const Neighbour*>stage.table + 1
    cdef Direct io
    if wanted.radius == 1 and north_east.row == -1 and north_east.column == 1:
        io = direct_access(stage, tile, 1, wanted.is_map, 1)
        code_square(&io)
    else:
        code_grid(stage, tile, 1)


cdef inline void code_grid16(const Stage* stage, Tile* tile) noexcept nogil:
    code_grid(stage, tile, 2)


cdef inline void code_grid32(const Stage* stage, Tile* tile) noexcept nogil:
    if (<GridCode*>stage.parameters).points == 24:
        code_grid(stage, tile, 3)
    else:
        code_grid(stage, tile, 4)
