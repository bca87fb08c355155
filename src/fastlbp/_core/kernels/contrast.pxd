# Readers of a ring that measure contrast: how far the samples lie from each other, or from the centre.
from libc.stdint cimport int64_t, uint32_t

from fastlbp._core.kernels.definitions cimport Neighbour
from fastlbp._core.kernels.ring cimport Block, clear_codes, difference, excess, load_rows, store_codes
from fastlbp._core.kernels.vector cimport (
    ROWS, WIDE, absolute, all_real, cell, cell_pixel, load_cell, load_real, real, set_if_real_ge, single,
    store_real, to_real, vbits, vcell, vreal,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, work_of


cdef struct Variance:
    int64_t east_column  # of the pixel that weighs most in the first sample
    int64_t weighs_centre  # the ring is so small that the centre has a share in some samples


cdef struct Distant:
    int64_t side  # 1 for samples above the centre, -1 for those below it, and 0 for either


cdef inline void measure_variance(
    const Stage* stage, const Tile* tile, const Block* block, bint weighs_centre
) noexcept nogil:
    cdef vreal* samples = <vreal*>work_of(stage, tile)
    cdef real* variances = <real*>output_of(stage, tile) + block.at
    cdef const cell* on_ring = block.centre + (<Variance*>stage.parameters).east_column
    cdef const vcell* sums = block.sums
    cdef const Neighbour* ring = block.ring
    cdef Py_ssize_t points = max(block.points, 1)  # loops that are sure to run keep their sums in registers
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, p
    cdef vreal share = all_real(1.0 / points), sample
    cdef vcell centre[ROWS]
    cdef vcell east[ROWS]
    cdef vreal mean[ROWS]
    cdef vreal squares[ROWS]
    cdef Neighbour n
    cdef int r
    load_rows(block.centre, pitch, centre)
    load_rows(on_ring, pitch, east)
    for r in range(ROWS):
        mean[r] = all_real(0)
        squares[r] = all_real(0)
    for p in range(points):
        n = ring[p]
        if weighs_centre and n.centre_share:
            for r in range(ROWS):
                sample = excess(&n, sums[p * ROWS + r], centre[r], east[r]) * all_real(n.scale)
                sample += to_real(cell_pixel(centre[r]) - cell_pixel(east[r])) * all_real(n.centre_share)
                samples[p * ROWS + r] = sample
                mean[r] += sample
        elif not WIDE and n.total == 1 and n.scale == 1:  # one pixel, so there is nothing to weigh
            for r in range(ROWS):
                sample = to_real(sums[p * ROWS + r] - cell_pixel(east[r]))
                samples[p * ROWS + r] = sample
                mean[r] += sample
        else:
            for r in range(ROWS):
                sample = excess(&n, sums[p * ROWS + r], centre[r], east[r]) * all_real(n.scale)
                samples[p * ROWS + r] = sample
                mean[r] += sample
    for r in range(ROWS):
        mean[r] *= share
    for p in range(points):
        for r in range(ROWS):
            sample = samples[p * ROWS + r] - mean[r]
            squares[r] += sample * sample
    for r in range(ROWS):
        store_real(variances + r * stride, squares[r] * share)


cdef inline void read_variance(const Stage* stage, const Tile* tile, const Block* block) noexcept nogil:
    """VAR, in two passes over the samples.

    They are measured from a pixel on the east of the ring, not from the centre: a dead centre among
    bright pixels would leave a float no digits for the ring's own small differences.
    """
    if (<Variance*>stage.parameters).weighs_centre:
        measure_variance(stage, tile, block, True)
    else:
        measure_variance(stage, tile, block, False)


cdef inline vreal opposite_magnitudes(
    const Block* block, Py_ssize_t p, Py_ssize_t quarter, int r, vcell centre
) noexcept nogil:
    return single(absolute(difference(block, p, r, centre))
                  + absolute(difference(block, p + 2 * quarter, r, centre)))


cdef inline void read_magnitude(const Stage* stage, const Tile* tile, const Block* block) noexcept nogil:
    """The sum of |sample - centre|, by fours a quarter turn apart, so that a turned image rounds alike."""
    cdef Py_ssize_t quarter = block.points // 4, p
    cdef vcell centre[ROWS]
    cdef vreal total[ROWS]
    cdef int r
    load_rows(block.centre, tile.pitch, centre)
    for r in range(ROWS):
        total[r] = all_real(0)
    for p in range(quarter):
        for r in range(ROWS):
            total[r] = single(total[r] + single(opposite_magnitudes(block, p, quarter, r, centre[r])
                                                + opposite_magnitudes(block, p + quarter, quarter, r, centre[r])))
    for p in range(4 * quarter, block.points):
        for r in range(ROWS):
            total[r] = single(total[r] + absolute(difference(block, p, r, centre[r])))
    for r in range(ROWS):
        store_real(<real*>output_of(stage, tile) + block.at + r * tile.stride, total[r])


cdef inline void code_distant(
    const Stage* stage, const Tile* tile, const Block* block, int side
) noexcept nogil:
    cdef uint32_t* words = <uint32_t*>output_of(stage, tile) + block.at
    cdef vcell centre[ROWS]
    cdef vreal threshold[ROWS]
    cdef vbits codes[ROWS]
    cdef vreal d
    cdef Py_ssize_t word, p
    cdef int r
    for r in range(ROWS):
        centre[r] = load_cell(block.centre + r * tile.pitch)
        threshold[r] = single(load_real(<real*>input_of(stage, tile, 1) + block.at + r * tile.stride))
    for word in range((block.points + 31) // 32):
        clear_codes(codes)
        for p in range(32 * word, min(32 * word + 32, block.points)):
            for r in range(ROWS):
                d = difference(block, p, r, centre[r])
                if side <= 0:
                    d = -d if side else absolute(d)
                codes[r] = set_if_real_ge(codes[r], d, threshold[r], <uint32_t>1 << (p & 31))
        store_codes(words + word * tile.area, tile.stride, codes)


cdef inline void read_distant(const Stage* stage, const Tile* tile, const Block* block) noexcept nogil:
    """Codes of the samples at least a threshold from the centre. Each side gets a loop of its own."""
    cdef int64_t side = (<Distant*>stage.parameters).side
    if side > 0:
        code_distant(stage, tile, block, 1)
    elif side < 0:
        code_distant(stage, tile, block, -1)
    else:
        code_distant(stage, tile, block, 0)
