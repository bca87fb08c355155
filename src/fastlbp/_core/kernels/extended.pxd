# The two ring codes of MRELBP. They compare samples with other samples, not with the centre, so all sixteen
# neighbours in the table (this ring's eight, then the inner ring's) have weights of the same total.
from libc.stdint cimport uint32_t

from fastlbp._core.kernels.definitions cimport Neighbour
from fastlbp._core.kernels.ring cimport clear_codes, store_codes, weighted_sums
from fastlbp._core.kernels.vector cimport (
    LANES, ROWS, WIDE, absolute, all_cell, all_real, as_cell, as_real, as_word, cell, negative, set_if_cell_ge,
    vbits, vcell, vword,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of


cdef inline vcell mean_of_eight(const vcell* sums) noexcept nogil:
    """Of sums[0], sums[ROWS], ... For integers it is rounded up, and found without overflow."""
    cdef vword eighths, rest, value
    cdef int p
    if WIDE:  # in an order that a quarter turn leaves alone
        return (((sums[0] + sums[4 * ROWS]) + (sums[2 * ROWS] + sums[6 * ROWS]))
                + ((sums[ROWS] + sums[5 * ROWS]) + (sums[3 * ROWS] + sums[7 * ROWS]))) / all_cell(8)
    eighths = as_word(all_cell(0))
    rest = eighths + 7
    for p in range(8):
        value = as_word(sums[p * ROWS])
        eighths += value >> 3 | negative(value) << 29
        rest += value & 7
    return as_cell(eighths + (rest >> 3))


cdef inline void code_extended(const Stage* stage, const Tile* tile, bint radial) noexcept nogil:
    cdef const Neighbour* ring = <const Neighbour*>stage.table
    cdef const cell* image = <cell*>input_of(stage, tile, 0)
    cdef const cell* inner = <cell*>input_of(stage, tile, 1)
    cdef double tolerance = max(tile.format.tolerance, 2.0 ** -50)
    cdef vcell outer[8 * ROWS]
    cdef vcell threshold[ROWS]
    cdef vcell zero[ROWS]
    cdef vbits codes[ROWS]
    cdef vcell sample
    cdef Py_ssize_t pitch = tile.pitch, y, x
    cdef int p, r
    for r in range(ROWS):
        zero[r], threshold[r] = all_cell(0), all_cell(0)
    for y from 0 <= y < tile.height by ROWS:
        for x from 0 <= x < tile.width by LANES:
            for p in range(8):
                weighted_sums(&ring[p], image + y * pitch + x, pitch, zero, False, &outer[p * ROWS])
            if not radial:
                for r in range(ROWS):
                    threshold[r] = mean_of_eight(&outer[r])
            clear_codes(codes)
            for p in range(8):
                if radial:
                    weighted_sums(&ring[8 + p], inner + y * pitch + x, pitch, zero, False, threshold)
                for r in range(ROWS):
                    sample = outer[p * ROWS + r]
                    if WIDE:
                        sample += as_cell(absolute(as_real(sample)) * all_real(tolerance))
                    codes[r] = set_if_cell_ge(codes[r], sample, threshold[r], 1 << p)
            store_codes(<uint32_t*>output_of(stage, tile) + y * tile.stride + x, tile.stride, codes)


cdef inline void code_neighbours(const Stage* stage, Tile* tile) noexcept nogil:
    """Which samples are at least the mean of the eight."""
    code_extended(stage, tile, False)


cdef inline void code_radial(const Stage* stage, Tile* tile) noexcept nogil:
    """Which samples are at least the inner ring's sample at the same angle."""
    code_extended(stage, tile, True)
