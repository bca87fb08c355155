# The commonest ring, (8, 1) on 8-bit pixels, in lanes half as wide as the general one needs.
#
# A diagonal sample weighs its corner by n and the two pixels beside it by m. It is at least the centre when
# corner + floor(s * m / n) is, where s is the sum of those two less twice the centre. For the 1,021 values that
# s can take, rings.py finds a 16-bit factor that gives the same floor. So these are the general ring's codes.
from libc.stdint cimport int16_t, int64_t, uint8_t

from fastlbp._core.kernels.vector cimport (
    VECTOR_BYTES, all_short, even_bytes, multiply_high, odd_bytes, set_if_short_ge, store_short, vshort,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of


cdef struct Nearby:
    int64_t factor


cdef inline void load_columns(const uint8_t* at, vshort* columns) noexcept nogil:
    """Every second pixel from -1, 0, 1 and 2 on: the rows of the even pixels' squares, and of the odd ones'."""
    columns[0], columns[1] = even_bytes(at - 1), odd_bytes(at - 1)
    columns[2], columns[3] = even_bytes(at + 1), odd_bytes(at + 1)


cdef inline vshort add_code(
    vshort code, const vshort* north, const vshort* row, const vshort* south, vshort factor, int shift
) noexcept nogil:
    cdef vshort centre = row[1], east = row[2] - (centre + centre), west = row[0] - (centre + centre)
    code = set_if_short_ge(code, row[2], centre, 1 << shift)
    code = set_if_short_ge(code, north[2] + multiply_high(east + north[1], factor), centre, 2 << shift)
    code = set_if_short_ge(code, north[1], centre, 4 << shift)
    code = set_if_short_ge(code, north[0] + multiply_high(west + north[1], factor), centre, 8 << shift)
    code = set_if_short_ge(code, row[0], centre, 16 << shift)
    code = set_if_short_ge(code, south[0] + multiply_high(west + south[1], factor), centre, 32 << shift)
    code = set_if_short_ge(code, south[1], centre, 64 << shift)
    return set_if_short_ge(code, south[2] + multiply_high(east + south[1], factor), centre, 128 << shift)


cdef inline void code_nearby(const Stage* stage, Tile* tile) noexcept nogil:
    """Vectors go from right to left, so that the last, which may be too long, comes first."""
    cdef const uint8_t* pixels = <uint8_t*>input_of(stage, tile, 0)
    cdef uint8_t* codes = <uint8_t*>output_of(stage, tile)
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, height = tile.height, x, y, i
    cdef vshort factor = all_short(<int16_t>(<Nearby*>stage.parameters).factor), code
    cdef vshort north[4]
    cdef vshort row[4]
    cdef vshort south[4]
    for x from (stride - 1) & -VECTOR_BYTES >= x >= 0 by VECTOR_BYTES:
        load_columns(pixels + x - pitch, north)
        load_columns(pixels + x, row)
        for y in range(height):
            load_columns(pixels + x + (y + 1) * pitch, south)
            code = add_code(all_short(0), north, row, south, factor, 0)
            store_short(<int16_t*>(codes + y * stride + x), add_code(code, north + 1, row + 1, south + 1, factor, 8))
            for i in range(4):
                north[i], row[i] = row[i], south[i]
