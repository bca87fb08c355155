# Median filters, and the median binary pattern. Both are made of minima and maxima, so nothing branches.
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy

from fastlbp._core.kernels.vector cimport pixel
from fastlbp._core.tile cimport Stage, Tile, input_of, output_of, round_up, work_of


# One step of the network that networks.py builds: places in the work room, counted in pixels.
cdef struct Comparator:
    int32_t first, second, low, high


cdef enum:
    SLOT_BYTES = 256  # as in networks.py


cdef inline pixel lower(pixel a, pixel b) noexcept nogil:
    return a if a < b else b


cdef inline pixel higher(pixel a, pixel b) noexcept nogil:
    return b if a < b else a


cdef inline pixel middle(pixel a, pixel b, pixel c) noexcept nogil:
    return higher(lower(a, b), lower(higher(a, b), c))


cdef inline void exchange(const pixel* first, const pixel* second, pixel* low, pixel* high) noexcept nogil:
    cdef pixel lows[SLOT_BYTES]
    cdef pixel highs[SLOT_BYTES]
    cdef size_t i
    for i in range(SLOT_BYTES // sizeof(pixel)):
        lows[i] = lower(first[i], second[i])
        highs[i] = higher(first[i], second[i])
    memcpy(low, lows, SLOT_BYTES)
    memcpy(high, highs, SLOT_BYTES)


cdef inline void filter_by_network(const Stage* stage, Tile* tile) noexcept nogil:
    """The median of args[0] x args[0] pixels, by args[1] comparators that leave it at place args[2].

    The padded plane is taken as one long row, a slot's length at a time.
    """
    cdef const Comparator* network = <const Comparator*>stage.table
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0)
    cdef pixel* medians = <pixel*>output_of(stage, tile)
    cdef pixel* room = <pixel*>work_of(stage, tile)
    cdef Py_ssize_t size = stage.args[0], half = size // 2, pitch = tile.pitch, slot = SLOT_BYTES // sizeof(pixel)
    cdef Py_ssize_t at = -stage.beyond * (pitch + 1), i
    cdef Comparator step
    while at < (tile.height + stage.beyond) * pitch:
        for i in range(size):
            memcpy(room + i * slot, pixels + at + (i - half) * pitch - half, SLOT_BYTES)
        for i in range(stage.args[1]):
            step = network[i]
            exchange(room + step.first, room + step.second, room + step.low, room + step.high)
        memcpy(medians + at, room + stage.args[2], SLOT_BYTES)
        at += slot - (size - 1)


cdef inline void filter_3x3(const Stage* stage, Tile* tile) noexcept nogil:
    """Small enough for the registers. With each row of three sorted, the median of nine is the middle one of
    the highest low, the middle middle and the lowest high."""
    cdef Py_ssize_t pitch = tile.pitch, before = round_up(stage.beyond * (pitch + 1), 64), i, r
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0) - before
    cdef pixel* medians = <pixel*>output_of(stage, tile) - before
    cdef pixel low[3]
    cdef pixel mid[3]
    cdef pixel high[3]
    cdef const pixel* row
    for i in range(round_up(before + (tile.height + stage.beyond) * pitch, 64)):
        for r in range(3):
            row = pixels + i + (r - 1) * pitch - 1
            low[r] = lower(lower(row[0], row[1]), row[2])
            mid[r] = middle(row[0], row[1], row[2])
            high[r] = higher(higher(row[0], row[1]), row[2])
        medians[i] = middle(higher(higher(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]),
                            lower(lower(high[0], high[1]), high[2]))


cdef inline uint8_t flag(pixel value, pixel median, uint8_t bit) noexcept nogil:
    return bit if value >= median else 0


cdef inline void code_median(const Stage* stage, Tile* tile) noexcept nogil:
    """Nine bits: east first and anticlockwise, then the centre."""
    cdef Py_ssize_t pitch = tile.pitch, width = round_up(tile.width, 64), y, x
    cdef const pixel* at
    cdef const pixel* medians
    cdef uint16_t* codes
    cdef uint8_t ring
    cdef pixel m
    for y in range(tile.height):
        medians = <pixel*>input_of(stage, tile, 1) + y * pitch
        codes = <uint16_t*>output_of(stage, tile) + y * tile.stride
        at = <pixel*>input_of(stage, tile, 0) + y * pitch
        for x in range(width):
            m = medians[x]
            ring = (flag(at[x + 1], m, 1) | flag(at[x + 1 - pitch], m, 2) | flag(at[x - pitch], m, 4)
                    | flag(at[x - 1 - pitch], m, 8) | flag(at[x - 1], m, 16) | flag(at[x - 1 + pitch], m, 32)
                    | flag(at[x + pitch], m, 64) | flag(at[x + 1 + pitch], m, 128))
            codes[x] = ring | <uint16_t>flag(at[x], m, 1) << 8


cdef inline void label_median_uniform(const Stage* stage, Tile* tile) noexcept nogil:
    """8 * centre + ones - 1 for one run of ones, and 16 otherwise."""
    cdef const uint16_t* codes = <uint16_t*>input_of(stage, tile, 0)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef uint8_t ring, previous, rises, ones
    cdef Py_ssize_t i
    for i in range(tile.area):
        ring = <uint8_t>codes[i]
        previous = <uint8_t>(ring + ring) + (ring >> 7)
        rises = ring & ~previous
        ones = ring - (ring >> 1 & 0x55)
        ones = (ones & 0x33) + (ones >> 2 & 0x33)
        ones = (ones + (ones >> 4)) & 0x0F
        ones += <uint8_t>(codes[i] >> 5 & 8) - 1
        labels[i] = 16 if <uint8_t>(rises & (rises - 1)) else ones
