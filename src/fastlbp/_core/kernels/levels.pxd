# Smoothed copies of the image, called levels, and rings of eight samples that lie on their pixel grid.
#
# Nothing is interpolated, so nothing is multiplied, and a level stays in its own lanes from load to code. A level
# of 8-bit pixels is 16 times the pixel, in 16 bits, which leaves four bits for the fractions that smoothing makes.
# One of 16-bit pixels has twelve such bits, so three smoothings are exact. A fourth is rounded up, which changes no
# comparison with the other levels. A level of floats has their own type. Every sum is taken in an order that turns
# and mirrors leave alone, and that is exact where the image is flat.
from libc.stdint cimport int64_t, uint8_t, uint16_t

from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, padded_end, padded_start
from fastlbp._core.kernels.vector cimport (
    LEVELS, divide_level, level, level_distance, level_of, load_level, no_code_pairs, pixel, set_if_level_ge,
    store_code_pairs, store_level, vlevel, vpair,
)


cdef struct Smoothing:
    int64_t distance


# Samples lie `axis` pixels away along the rows and columns, and at (`diagonal`, `diagonal`) in between.
cdef struct GridRing:
    int64_t axis, diagonal


cdef struct TwoGridRings:
    int64_t axis, diagonal, inner_axis, inner_diagonal


cdef inline void load_ring(
    const level* centre, Py_ssize_t pitch, Py_ssize_t axis, Py_ssize_t diagonal, vlevel* samples
) noexcept nogil:
    """East first, and anticlockwise."""
    samples[0], samples[1] = load_level(centre + axis), load_level(centre - diagonal * pitch + diagonal)
    samples[2], samples[3] = load_level(centre - axis * pitch), load_level(centre - diagonal * pitch - diagonal)
    samples[4], samples[5] = load_level(centre - axis), load_level(centre + diagonal * pitch - diagonal)
    samples[6], samples[7] = load_level(centre + axis * pitch), load_level(centre + diagonal * pitch + diagonal)


cdef inline vlevel sum_of_four(const vlevel* samples) noexcept nogil:
    """Of every second sample of a ring: opposite ones first."""
    return (samples[0] + samples[4]) + (samples[2] + samples[6])


cdef inline vlevel sum_of_eight(const vlevel* samples) noexcept nogil:
    return sum_of_four(samples) + sum_of_four(samples + 1)


cdef inline void to_level(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0)
    cdef level* levels = <level*>output_of(stage, tile)
    cdef Py_ssize_t i
    for i in range(padded_start(stage, tile), padded_end(stage, tile)):
        levels[i] = level_of(pixels[i])


cdef inline void smooth(const Stage* stage, Tile* tile) noexcept nogil:
    """Weigh the pixels at -distance, 0 and distance by 1, 2, 1 along both axes, and divide by 16."""
    cdef const level* source = <level*>input_of(stage, tile, 0)
    cdef level* smoothed = <level*>output_of(stage, tile)
    cdef Py_ssize_t distance = (<Smoothing*>stage.parameters).distance, pitch = tile.pitch
    cdef Py_ssize_t start = padded_start(stage, tile), end = padded_end(stage, tile), i
    cdef vlevel samples[8]
    cdef vlevel centre, beside, total
    for i from start <= i < end by LEVELS:
        load_ring(source + i, pitch, distance, distance, samples)
        centre = load_level(source + i)
        centre, beside = centre + centre, sum_of_four(samples)
        total = ((centre + centre) + sum_of_four(samples + 1)) + (beside + beside)
        store_level(smoothed + i, divide_level(total, 4, 8 if sizeof(pixel) == 1 else 15))


cdef inline void mean_magnitude(const Stage* stage, Tile* tile) noexcept nogil:
    """The mean over the ring of |sample - centre|."""
    cdef const level* source = <level*>input_of(stage, tile, 0)
    cdef level* means = <level*>output_of(stage, tile)
    cdef GridRing ring = (<GridRing*>stage.parameters)[0]
    cdef Py_ssize_t pitch = tile.pitch, start = padded_start(stage, tile), end = padded_end(stage, tile), i
    cdef vlevel samples[8]
    cdef int p
    for i from start <= i < end by LEVELS:
        load_ring(source + i, pitch, ring.axis, ring.diagonal, samples)
        for p in range(8):
            samples[p] = level_distance(samples[p], load_level(source + i))
        store_level(means + i, divide_level(sum_of_eight(samples), 3, 4))


# The next two kernels make two codes of eight bits from one ring: the first in the low byte of a label, and the
# second in the high byte. The last vector of a row may spill into the next row, which is written after it.

cdef inline void code_sign_and_magnitude(const Stage* stage, Tile* tile) noexcept nogil:
    """Which samples are at least the centre, and which are at least a threshold away from it."""
    cdef const level* source = <level*>input_of(stage, tile, 0)
    cdef const level* thresholds = <level*>input_of(stage, tile, 1)
    cdef uint16_t* codes = <uint16_t*>output_of(stage, tile)
    cdef GridRing ring = (<GridRing*>stage.parameters)[0]
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, width = tile.width, y, x
    cdef vlevel samples[8]
    cdef vlevel centre, threshold
    cdef vpair signs, magnitudes
    cdef int p
    for y in range(tile.height):
        for x from 0 <= x < width by LEVELS:
            load_ring(source + y * pitch + x, pitch, ring.axis, ring.diagonal, samples)
            centre, threshold = load_level(source + y * pitch + x), load_level(thresholds + y * pitch + x)
            signs, magnitudes = no_code_pairs(), no_code_pairs()
            for p in range(8):
                signs = set_if_level_ge(signs, samples[p], centre, 1 << p)
                magnitudes = set_if_level_ge(magnitudes, level_distance(samples[p], centre), threshold, 1 << p)
            store_code_pairs(codes + y * stride + x, signs | magnitudes << 8)


cdef inline void code_neighbours_and_radial(const Stage* stage, Tile* tile) noexcept nogil:
    """Which samples are at least the mean of the eight, and which are at least the inner ring's at their angle."""
    cdef const level* source = <level*>input_of(stage, tile, 0)
    cdef const level* inner_source = <level*>input_of(stage, tile, 1)
    cdef uint16_t* codes = <uint16_t*>output_of(stage, tile)
    cdef TwoGridRings rings = (<TwoGridRings*>stage.parameters)[0]
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, width = tile.width, y, x
    cdef vlevel samples[8]
    cdef vlevel inner[8]
    cdef vlevel mean
    cdef vpair neighbours, radial
    cdef int p
    for y in range(tile.height):
        for x from 0 <= x < width by LEVELS:
            load_ring(source + y * pitch + x, pitch, rings.axis, rings.diagonal, samples)
            load_ring(inner_source + y * pitch + x, pitch, rings.inner_axis, rings.inner_diagonal, inner)
            mean = divide_level(sum_of_eight(samples), 3, 7)  # rounded up, so the test is 8 * sample >= sum
            neighbours, radial = no_code_pairs(), no_code_pairs()
            for p in range(8):
                neighbours = set_if_level_ge(neighbours, samples[p], mean, 1 << p)
                radial = set_if_level_ge(radial, samples[p], inner[p], 1 << p)
            store_code_pairs(codes + y * stride + x, neighbours | radial << 8)


cdef inline void compare_levels(const Stage* stage, Tile* tile) noexcept nogil:
    """1 where the first level is at least the second."""
    cdef const level* first = <level*>input_of(stage, tile, 0)
    cdef const level* second = <level*>input_of(stage, tile, 1)
    cdef uint8_t* bits = <uint8_t*>output_of(stage, tile)
    cdef Py_ssize_t pitch = tile.pitch, stride = tile.stride, y, x
    for y in range(tile.height):
        for x in range((stride + 63) & -64):
            bits[y * stride + x] = first[y * pitch + x] >= second[y * pitch + x]
