# scikit-image's sampler, rounding and all. Its weights come from the absolute coordinate, so they change
# with the position, and it interpolates along the columns first. It runs on float64 pixels alone.
from libc.math cimport NAN, floor
from libc.stdint cimport uint32_t, uint64_t

from fastlbp._core.kernels.labels cimport points_of
from fastlbp._core.kernels.ring cimport clear_codes, store_codes
from fastlbp._core.kernels.vector cimport (
    LANES, ROWS, all_real, load_real, real, set_if_real_ge, store_real, vbits, vreal,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, work_of


# One neighbour, for one block of rows.
cdef struct Tap:
    real north[ROWS]  # the weights of the upper and the lower row
    real south[ROWS]
    real column, whole_column  # the offset, and its floor
    Py_ssize_t corner  # of the upper left pixel from the centre, in the padded plane
    Py_ssize_t right, down  # 0 if the offset is whole, and otherwise 1


cdef inline void place_taps(const Stage* stage, const Tile* tile, Py_ssize_t y, Tap* taps) noexcept nogil:
    cdef const double* offsets = <const double*>stage.table
    cdef double row, column
    cdef Py_ssize_t p, r
    for p in range(points_of(stage)):
        row, column = offsets[2 * p], offsets[2 * p + 1]
        for r in range(ROWS):
            taps[p].south[r] = (tile.top + y + r + row) - (tile.top + y + r + floor(row))
            taps[p].north[r] = 1 - taps[p].south[r]
        taps[p].column, taps[p].whole_column = column, floor(column)
        taps[p].corner = <Py_ssize_t>floor(row) * tile.pitch + <Py_ssize_t>floor(column)
        taps[p].right, taps[p].down = column != floor(column), row != floor(row)


cdef inline vreal columns_from(Py_ssize_t first) noexcept nogil:
    cdef real lanes[LANES]
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = first + lane
    return load_real(lanes)


cdef inline void interpolate(
    const Tap* tap, const real* centre, Py_ssize_t pitch, vreal columns, vreal* samples
) noexcept nogil:
    """For each row of a block. What is interpolated along one row's lower edge is the next row's upper edge."""
    cdef const real* left = centre + tap.corner
    cdef const real* right = left + tap.right
    cdef vreal east = (columns + all_real(tap.column)) - (columns + all_real(tap.whole_column))
    cdef vreal west = all_real(1) - east
    cdef vreal edges[ROWS + 1]
    cdef int r
    for r in range(ROWS + 1):
        edges[r] = west * load_real(left + r * pitch) + east * load_real(right + r * pitch)
    if tap.down:
        for r in range(ROWS):
            samples[r] = all_real(tap.north[r]) * edges[r] + all_real(tap.south[r]) * edges[r + 1]
    else:  # the weights are 1 and 0, and 0 times infinity is NaN
        for r in range(ROWS):
            samples[r] = edges[r] + all_real(0) * edges[r]


cdef inline void code_rounded(const Stage* stage, Tile* tile) noexcept nogil:
    """The codes, as one core plane for each 32 bits."""
    cdef Tap* taps = <Tap*>work_of(stage, tile)
    cdef uint32_t* words = <uint32_t*>output_of(stage, tile)
    cdef Py_ssize_t points = points_of(stage), pitch = tile.pitch, y, x, word, p, r
    cdef const real* centre
    cdef vreal samples[ROWS]
    cdef vbits codes[ROWS]
    cdef vreal columns
    for y from 0 <= y < tile.height by ROWS:
        place_taps(stage, tile, y, taps)
        for x from 0 <= x < tile.width by LANES:
            centre, columns = <real*>input_of(stage, tile, 0) + y * pitch + x, columns_from(tile.left + x)
            for word in range((points + 31) // 32):
                clear_codes(codes)
                for p in range(32 * word, min(32 * word + 32, points)):
                    interpolate(&taps[p], centre, pitch, columns, samples)
                    for r in range(ROWS):
                        codes[r] = set_if_real_ge(
                            codes[r], samples[r] - load_real(centre + r * pitch), all_real(0), <uint32_t>1 << (p & 31))
                store_codes(words + word * tile.area + y * tile.stride + x, tile.stride, codes)


cdef inline void variance_rounded(const Stage* stage, Tile* tile) noexcept nogil:
    """In one pass, and NaN where that gives 0."""
    cdef Tap* taps = <Tap*>work_of(stage, tile)
    cdef real* variances = <real*>output_of(stage, tile)
    cdef vreal points = all_real(points_of(stage)), columns
    cdef vreal samples[ROWS]
    cdef vreal total[ROWS]
    cdef vreal squares[ROWS]
    cdef Py_ssize_t y, x, p, r
    for y from 0 <= y < tile.height by ROWS:
        place_taps(stage, tile, y, taps)
        for x from 0 <= x < tile.width by LANES:
            columns = columns_from(tile.left + x)
            for r in range(ROWS):
                total[r], squares[r] = all_real(0), all_real(0)
            for p in range(points_of(stage)):
                interpolate(
                    &taps[p], <real*>input_of(stage, tile, 0) + y * tile.pitch + x, tile.pitch, columns, samples)
                for r in range(ROWS):
                    total[r] += samples[r]
                    squares[r] += samples[r] * samples[r]
            for r in range(ROWS):
                store_real(variances + (y + r) * tile.stride + x, (squares[r] - total[r] * total[r] / points) / points)
    for p in range(tile.area):
        variances[p] = variances[p] if variances[p] != 0 else NAN


cdef inline void rotate_to_least(const Stage* stage, Tile* tile) noexcept nogil:
    """The least rotation of each code."""
    cdef const uint32_t* words = <uint32_t*>input_of(stage, tile, 0)
    cdef uint64_t* smallest
    cdef uint64_t codes[128]
    cdef Py_ssize_t points = points_of(stage), start, i, _
    for start in range(0, tile.area, 128):
        smallest = <uint64_t*>output_of(stage, tile) + start
        for i in range(128):
            codes[i] = words[start + i] | (<uint64_t>words[tile.area + start + i] << 32 if points > 32 else 0)
            smallest[i] = codes[i]
        for _ in range(points - 1):
            for i in range(128):
                codes[i] = codes[i] >> 1 | (codes[i] & 1) << (points - 1)
                smallest[i] = min(smallest[i], codes[i])
