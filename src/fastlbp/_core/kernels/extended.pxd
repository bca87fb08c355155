# The two ring codes of MRELBP. They compare samples with other samples, not with the centre, so all sixteen
# neighbours in the table (this ring's eight, then the inner ring's) have weights of the same total.
from libc.stdint cimport uint16_t

from fastlbp._core.kernels.definitions cimport Neighbour
from fastlbp._core.kernels.ring cimport clear_codes, load_rows, weighted_sums
from fastlbp._core.kernels.vector cimport (
    LANES, ROWS, WIDE, absolute, all_cell, all_real, as_cell, as_real, as_word, cell, cell_times, negative, pixel,
    set_if_cell_ge, store_half_bits, vbits, vcell, vword,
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
        if sizeof(pixel) == 1:  # the whole sum fits
            rest += value
        else:
            eighths += value >> 3 | negative(value) << 29
            rest += value & 7
    return as_cell(eighths + (rest >> 3))


cdef inline void sample(
    const Neighbour* n, const cell* centre, Py_ssize_t pitch, const vcell* zero, vcell* sums
) noexcept nogil:
    """As `weighted_sums`, with less work for the samples on the axes, which are single pixels."""
    cdef int r
    if n.weights[1] == n.total:
        load_rows(centre + n.row * pitch + n.column, pitch, sums)
        for r in range(ROWS):
            sums[r] = cell_times(sums[r], n.total)
    else:
        weighted_sums(n, centre, pitch, zero, False, sums)


cdef inline vcell raised(vcell value, double tolerance) noexcept nogil:
    """So that a floating-point sample which is nearly equal to another counts as at least that."""
    return value + as_cell(absolute(as_real(value)) * all_real(tolerance)) if WIDE else value


cdef inline void code_extended(const Stage* stage, Tile* tile) noexcept nogil:
    """A pair of codes. The low byte has the samples that are at least the mean of the eight, and the high byte
    those that are at least the inner ring's sample at the same angle."""
    cdef const Neighbour* ring = <const Neighbour*>stage.table
    cdef const cell* image = <cell*>input_of(stage, tile, 0)
    cdef const cell* inner_image = <cell*>input_of(stage, tile, 1)
    cdef uint16_t* pairs = <uint16_t*>output_of(stage, tile)
    cdef double tolerance = max(tile.format.tolerance, 2.0 ** -50)
    cdef vcell outer[8 * ROWS]
    cdef vcell inner[ROWS]
    cdef vcell zero[ROWS]
    cdef vbits codes[ROWS]
    cdef vcell mean
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, y, x
    cdef int p, r
    for r in range(ROWS):
        zero[r] = all_cell(0)
    for y from 0 <= y < tile.height by ROWS:
        for x from 0 <= x < tile.width by LANES:
            clear_codes(codes)
            for p in range(8):
                sample(&ring[p], image + y * pitch + x, pitch, zero, &outer[p * ROWS])
                sample(&ring[8 + p], inner_image + y * pitch + x, pitch, zero, inner)
                for r in range(ROWS):
                    codes[r] = set_if_cell_ge(codes[r], raised(outer[p * ROWS + r], tolerance), inner[r], 256 << p)
            for r in range(ROWS):
                mean = mean_of_eight(&outer[r])
                for p in range(8):
                    codes[r] = set_if_cell_ge(codes[r], raised(outer[p * ROWS + r], tolerance), mean, 1 << p)
                store_half_bits(pairs + (y + r) * stride + x, codes[r])
