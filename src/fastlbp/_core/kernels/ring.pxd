# Sample a ring of neighbours around every pixel, and compare each sample with the centre.
#
# A neighbour is a 2 x 2 cell of pixels with integer weights, so the comparison is the sign of an exact sum.
# The unit of work is a block of ROWS rows by one vector. Its codes stay in registers, and the lower half of
# one row's cell is the upper half of the next row's, which saves nearly half of the loads.
#
# Whatever else is wanted from the same samples is a *reader*: a stage that the ring calls with each block.
from libc.stdint cimport int32_t, uint32_t

from fastlbp._core.kernels.definitions cimport Neighbour
from fastlbp._core.kernels.labels cimport points_of
from fastlbp._core.kernels.vector cimport (
    FROM_CENTRE, LANES, ROWS, WIDE, absolute, all_real, all_word, as_cell, as_real, as_word, cell, cell_floor,
    cell_pixel, cell_times, load_cell, multiply_add, no_bits, set_if_cell_ge, single, store_bits, to_real,
    vbits, vcell, vreal, vword,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, work_of


cdef struct Block:
    const Neighbour* ring
    Py_ssize_t points
    const cell* centre  # in the padded plane
    Py_ssize_t at  # the centre's index in a core plane
    vcell* sums  # [points][ROWS], as `weighted_sums` gives them


ctypedef void (*ReaderKernel)(const Stage*, const Tile*, const Block*) noexcept nogil


cdef inline vcell weighted_sum(const Neighbour* n, vcell a, vcell b, vcell c, vcell d) noexcept nogil:
    # The diagonals are summed first, so that turning the image leaves the rounding as it was.
    return ((cell_times(a, n.weights[1]) + cell_times(d, n.weights[2]))
            + (cell_times(b, n.weights[0]) + cell_times(c, n.weights[3])))


cdef inline vcell high_part(vcell difference) noexcept nogil:
    """Round to a multiple of 2^24."""
    cdef vcell shift = as_cell(all_real(1.5 * 2.0 ** 76))
    return (difference + shift) - shift


cdef inline void weighted_sums(
    const Neighbour* n, const cell* centre, Py_ssize_t pitch, const vcell* base, bint split_sums, vcell* sums
) noexcept nogil:
    """The weighted sum of one neighbour's cell in each row of a block. If FROM_CENTRE, `base` is subtracted first."""
    cdef const cell* corner = centre + n.row * pitch + n.column
    cdef vcell upper = load_cell(corner), lower, upper_right, lower_right, a, b, c, d
    cdef vword upper_weights, lower_weights
    cdef const uint32_t* packed = <const uint32_t*>n.weights
    cdef int r
    if not WIDE:
        upper_weights, lower_weights = all_word(packed[0]), all_word(packed[1])
        for r in range(ROWS):
            corner += pitch
            lower = load_cell(corner)
            sums[r] = as_cell(multiply_add(as_word(upper), upper_weights)
                              + multiply_add(as_word(lower), lower_weights))
            upper = lower
        return
    upper_right = load_cell(corner + 1)
    for r in range(ROWS):
        corner += pitch
        lower, lower_right = load_cell(corner), load_cell(corner + 1)
        a, b, c, d = upper, upper_right, lower, lower_right
        if FROM_CENTRE:
            a, b, c, d = a - base[r], b - base[r], c - base[r], d - base[r]
        if split_sums:  # two sums that are each exact, so theirs has the right sign
            sums[r] = (weighted_sum(n, high_part(a), high_part(b), high_part(c), high_part(d))
                       + weighted_sum(n, a - high_part(a), b - high_part(b), c - high_part(c), d - high_part(d)))
        else:
            sums[r] = weighted_sum(n, a, b, c, d)
        upper, upper_right = lower, lower_right


cdef inline vreal excess(const Neighbour* n, vcell weighted, vcell centre, vcell pixel) noexcept nogil:
    """A block's sum as a weighted sum of differences from `pixel`."""
    return to_real(weighted - cell_times(pixel - centre if FROM_CENTRE else pixel, n.total))


cdef inline vreal difference(const Block* block, Py_ssize_t p, int r, vcell centre) noexcept nogil:
    """Sample p less the centre, rounded as a float is, so that every dtype gives the same value."""
    cdef const Neighbour* n = &block.ring[p]
    cdef vcell weighted = block.sums[p * ROWS + r]
    return single(single(to_real(weighted) if FROM_CENTRE else excess(n, weighted, centre, centre)) * all_real(n.scale))


cdef inline void load_rows(const cell* first, Py_ssize_t pitch, vcell* rows) noexcept nogil:
    cdef int r
    for r in range(ROWS):
        rows[r] = load_cell(first + r * pitch)


cdef inline void clear_codes(vbits* codes) noexcept nogil:
    cdef int r
    for r in range(ROWS):
        codes[r] = no_bits()


cdef inline void store_codes(uint32_t* first, Py_ssize_t stride, const vbits* codes) noexcept nogil:
    cdef int r
    for r in range(ROWS):
        store_bits(first + r * stride, codes[r])


cdef inline vcell limit_for(int32_t total, vcell centre, double tolerance) noexcept nogil:
    """The least sum of a sample that is at least the centre."""
    if total == 1:
        return cell_floor(centre)
    if not WIDE:
        return cell_times(centre, total)
    cdef vcell slack = as_cell(absolute(as_real(centre)) * all_real(-tolerance))
    return cell_times(slack if FROM_CENTRE else centre + slack, total)


cdef inline void code_block(
    const Block* block, const Tile* tile, Py_ssize_t first, uint32_t* word, bint keep_sums, bint split_sums
) noexcept nogil:
    """One word of the block's codes: up to 32 neighbours from `first` on."""
    cdef Py_ssize_t pitch = tile.pitch, position, p
    cdef vcell centre[ROWS]
    cdef vcell limits[ROWS]  # what a sum must reach
    cdef vcell sums[ROWS]
    cdef vbits codes[ROWS]
    cdef const Neighbour* n
    cdef vcell* kept = block.sums
    cdef int32_t total = 0
    cdef int r
    load_rows(block.centre, pitch, centre)
    clear_codes(codes)
    load_rows(block.centre, pitch, limits)
    for position in range(first, min(first + 32, block.points)):
        p = block.ring[position].order
        n = &block.ring[p]
        if n.total != total:
            total = n.total
            for r in range(ROWS):
                limits[r] = limit_for(total, load_cell(block.centre + r * pitch), tile.format.tolerance)
        if total == 1:
            load_rows(block.centre + n.row * pitch + n.column, pitch, sums)
            for r in range(ROWS):
                codes[r] = set_if_cell_ge(codes[r], sums[r], limits[r], n.bit)
                sums[r] = sums[r] - centre[r] if FROM_CENTRE else cell_pixel(sums[r])
        else:
            weighted_sums(n, block.centre, pitch, centre, split_sums, sums)
            for r in range(ROWS):
                codes[r] = set_if_cell_ge(codes[r], sums[r], limits[r], n.bit)
        if keep_sums:
            for r in range(ROWS):
                kept[p * ROWS + r] = sums[r]
    store_codes(word, tile.stride, codes)


cdef inline void code_tile(const Stage* stage, const Tile* tile, bint keep_sums, bint split_sums) noexcept nogil:
    cdef uint32_t* words = <uint32_t*>output_of(stage, tile)
    cdef Py_ssize_t y, x, word, reader
    cdef Block block
    block.ring = <const Neighbour*>stage.table
    block.points = points_of(stage)
    block.sums = <vcell*>work_of(stage, tile)
    for y from 0 <= y < tile.height by ROWS:
        for x from 0 <= x < tile.width by LANES:
            block.centre = <cell*>input_of(stage, tile, 0) + y * tile.pitch + x
            block.at = y * tile.stride + x
            for word in range((block.points + 31) // 32):
                code_block(&block, tile, 32 * word, words + word * tile.area + block.at, keep_sums, split_sums)
            if keep_sums:
                for reader in range(1, stage.readers + 1):
                    (<ReaderKernel>stage[reader].kernel)(&stage[reader], tile, &block)


cdef inline void sample_ring(const Stage* stage, Tile* tile) noexcept nogil:
    """The codes, as one core plane for each 32 bits. The flags are constants for the compiler's sake."""
    if FROM_CENTRE and tile.format.split_sums:
        code_tile(stage, tile, True, True)
    elif stage.readers:
        code_tile(stage, tile, True, False)
    else:
        code_tile(stage, tile, False, False)
