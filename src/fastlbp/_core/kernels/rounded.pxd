# scikit-image's sampler, rounding and all. Its weights come from the absolute coordinate, so they change
# with the position, and it interpolates along the columns first. Only the 64-bit depth runs it.
from libc.math cimport NAN, ceil, floor
from libc.stdint cimport uint32_t, uint64_t

from fastlbp._core.kernels.vector cimport (
    LANES, all_real, load_real, no_bits, real, set_if_real_ge, store_bits, store_real, vbits, vreal,
)
from fastlbp._core.tile cimport Stage, Tile, input_of, output_of, work_of


# One neighbour, for one vector of columns.
cdef struct Tap:
    vreal east, west  # the weights of the right and the left column
    double row  # the offset
    Py_ssize_t above, below, left, right  # from the centre, in the padded plane


cdef inline void place_taps(const Stage* stage, const Tile* tile, Py_ssize_t x, Tap* taps) noexcept nogil:
    cdef const double* offsets = <const double*>stage.table
    cdef real lanes[LANES]
    cdef vreal columns
    cdef double row, column
    cdef Py_ssize_t p
    for p in range(LANES):
        lanes[p] = tile.left + x + p
    columns = load_real(lanes)
    for p in range(stage.args[0]):
        row, column = offsets[2 * p], offsets[2 * p + 1]
        taps[p].east = (columns + all_real(column)) - (columns + all_real(floor(column)))
        taps[p].west = all_real(1) - taps[p].east
        taps[p].row = row
        taps[p].above, taps[p].below = <Py_ssize_t>floor(row), <Py_ssize_t>ceil(row)
        taps[p].left, taps[p].right = <Py_ssize_t>floor(column), <Py_ssize_t>ceil(column)


cdef inline vreal interpolate(const Tap* tap, const real* centre, Py_ssize_t pitch, Py_ssize_t y) noexcept nogil:
    cdef const real* above = centre + tap.above * pitch
    cdef const real* below = centre + tap.below * pitch
    cdef real south = (y + tap.row) - (y + tap.above)
    cdef vreal top = tap.west * load_real(above + tap.left) + tap.east * load_real(above + tap.right)
    cdef vreal bottom = tap.west * load_real(below + tap.left) + tap.east * load_real(below + tap.right)
    return all_real(1 - south) * top + all_real(south) * bottom


cdef inline void code_rounded(const Stage* stage, Tile* tile) noexcept nogil:
    """Codes of args[0] bits, as one core plane for each 32."""
    cdef Tap* taps = <Tap*>work_of(stage, tile)
    cdef uint32_t* words = <uint32_t*>output_of(stage, tile)
    cdef Py_ssize_t points = stage.args[0], y, x, word, p
    cdef const real* centre
    cdef vbits code
    for x from 0 <= x < tile.width by LANES:
        place_taps(stage, tile, x, taps)
        for y in range(tile.height):
            centre = <real*>input_of(stage, tile, 0) + y * tile.pitch + x
            for word in range((points + 31) // 32):
                code = no_bits()
                for p in range(32 * word, min(32 * word + 32, points)):
                    code = set_if_real_ge(
                        code, interpolate(&taps[p], centre, tile.pitch, tile.top + y) - load_real(centre),
                        all_real(0), <uint32_t>1 << (p & 31))
                store_bits(words + word * tile.area + y * tile.stride + x, code)


cdef inline void variance_rounded(const Stage* stage, Tile* tile) noexcept nogil:
    """In one pass, and NaN where that gives 0."""
    cdef Tap* taps = <Tap*>work_of(stage, tile)
    cdef real* variances = <real*>output_of(stage, tile)
    cdef vreal points = all_real(stage.args[0]), sample, total, squares
    cdef Py_ssize_t y, x, p
    for x from 0 <= x < tile.width by LANES:
        place_taps(stage, tile, x, taps)
        for y in range(tile.height):
            total, squares = all_real(0), all_real(0)
            for p in range(stage.args[0]):
                sample = interpolate(
                    &taps[p], <real*>input_of(stage, tile, 0) + y * tile.pitch + x, tile.pitch, tile.top + y)
                total += sample
                squares += sample * sample
            store_real(variances + y * tile.stride + x, (squares - total * total / points) / points)
    for p in range(tile.area):
        variances[p] = variances[p] if variances[p] != 0 else NAN


cdef inline void rotate_to_least(const Stage* stage, Tile* tile) noexcept nogil:
    """The least rotation of each code of args[0] bits, in a 64-bit plane."""
    cdef const uint32_t* words = <uint32_t*>input_of(stage, tile, 0)
    cdef uint64_t* smallest
    cdef uint64_t codes[128]
    cdef Py_ssize_t points = stage.args[0], start, i, _
    for start in range(0, tile.area, 128):
        smallest = <uint64_t*>output_of(stage, tile) + start
        for i in range(128):
            codes[i] = words[start + i] | (<uint64_t>words[tile.area + start + i] << 32 if points > 32 else 0)
            smallest[i] = codes[i]
        for _ in range(points - 1):
            for i in range(128):
                codes[i] = codes[i] >> 1 | (codes[i] & 1) << (points - 1)
                smallest[i] = min(smallest[i], codes[i])
