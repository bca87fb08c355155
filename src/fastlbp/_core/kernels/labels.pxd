# From codes and other planes to labels, pixel by pixel.
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastlbp._core.kernels.definitions cimport LABEL8, LABEL16
from fastlbp._core.kernels.vector cimport (
    VECTOR_BYTES, WIDE, all_word, exponent, exponent_difference, if_zero, load_byte, load_word, multiply_add,
    negative, pixel, real, riu2_bytes, store_byte, store_word, vword,
)
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of

ctypedef fused key:
    uint8_t
    uint16_t
    uint32_t


cdef struct CodeLength:
    int64_t points


cdef struct LookUp:
    int64_t table_length


cdef struct Joining:
    int64_t second_bins


cdef struct Grading:
    int64_t dropped_bits


cdef inline Py_ssize_t points_of(const Stage* stage) noexcept nogil:
    return (<CodeLength*>stage.parameters).points


cdef inline void label_runs(
    const Stage* stage, const Tile* tile, uint32_t words, bint by_start
) noexcept nogil:
    """A code is uniform when at most one run of ones starts in it. Its label follows from where that run
    starts and ends, so there is no table, and P may be in the hundreds."""
    cdef const uint32_t* codes = <uint32_t*>input_of(stage, tile, 0)
    cdef uint32_t* labels = <uint32_t*>output_of(stage, tile)
    cdef uint32_t points = points_of(stage), last_bit = (points - 1) & 31, w
    cdef uint32_t last_mask = <uint32_t>0xFFFFFFFFU >> (31 - last_bit)
    cdef uint32_t zeros_label = points * (points - 1) if by_start else 0
    cdef vword code, carry, previous, rises, falls, seen, more, start, end, ones, label, last
    cdef Py_ssize_t area = tile.area, i
    for i from 0 <= i < area by VECTOR_BYTES // 4:
        carry = load_word(codes + (words - 1) * area + i) >> last_bit
        last = carry
        seen, more, start, end = all_word(0), all_word(0), all_word(0), all_word(0)
        for w in range(words):
            code = load_word(codes + w * area + i)
            previous = code << 1 | carry
            if w == words - 1:
                previous &= last_mask
            carry = code >> 31
            rises, falls = code & ~previous, previous & ~code
            more |= rises & (rises - 1)
            if w == 0:
                start, end = exponent(rises), exponent(falls)
            else:
                more |= if_zero(seen, seen, rises)
                start = if_zero(rises, start, exponent(rises) + 32 * w)
                end = if_zero(falls, end, exponent(falls) + 32 * w)
            seen |= rises
        ones = end - start
        ones += negative(ones) & points
        if by_start:
            label = if_zero(seen, last + zeros_label, multiply_add(ones, all_word(points)) + start - (points + 127))
        else:
            label = if_zero(seen, -last & points, ones)
        store_word(labels + i, if_zero(more, label, all_word(zeros_label + 2 if by_start else points + 1)))


cdef inline void label_uniform(const Stage* stage, const Tile* tile, bint by_start) noexcept nogil:
    if points_of(stage) <= 32:
        label_runs(stage, tile, 1, by_start)
    else:
        label_runs(stage, tile, (points_of(stage) + 31) // 32, by_start)


cdef inline vword riu2_of_words(vword codes, uint32_t points) noexcept nogil:
    """A shorter way for codes of up to 30 bits. A code that starts with a one is inverted, so that a single run
    cannot wrap around. Adding the run's lowest bit then carries it away, and leaves one bit just above it."""
    cdef vword inverted = -(codes & 1), run = codes ^ (inverted & ((<uint32_t>1 << points) - 1))
    cdef vword lowest = run & -run, above = run + lowest
    cdef vword length = exponent_difference(above, lowest)
    return if_zero(above & run, (length ^ inverted) + (inverted & (points + 1)), all_word(points + 1))


cdef inline void label_riu2(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const uint32_t* codes = <uint32_t*>input_of(stage, tile, 0)
    cdef uint32_t* labels = <uint32_t*>output_of(stage, tile)
    cdef Py_ssize_t points = points_of(stage), area = tile.area, i
    if points > 30:
        label_uniform(stage, tile, False)
    elif points == 8 and VECTOR_BYTES > 16:  # the three empty bytes of each code get the label 0
        for i from 0 <= i < area by VECTOR_BYTES // 4:
            store_byte(<uint8_t*>(labels + i), riu2_bytes(load_byte(<const uint8_t*>(codes + i))))
    else:
        for i from 0 <= i < area by VECTOR_BYTES // 4:
            store_word(labels + i, riu2_of_words(load_word(codes + i), points))


cdef inline void label_u2(const Stage* stage, Tile* tile) noexcept nogil:
    label_uniform(stage, tile, True)


cdef inline void look_up_keys(const key* keys, const Stage* stage, const Tile* tile) noexcept nogil:
    cdef const uint32_t* table = <const uint32_t*>stage.table
    cdef uint32_t* labels = <uint32_t*>output_of(stage, tile)
    cdef uint32_t last = (<LookUp*>stage.parameters).table_length - 1
    cdef Py_ssize_t i
    for i in range(tile.height * tile.stride):
        labels[i] = table[min(<uint32_t>keys[i], last)]  # the padding holds anything


cdef inline void look_up(const Stage* stage, Tile* tile) noexcept nogil:
    if stage.input_types[0] == LABEL8:
        look_up_keys(<const uint8_t*>input_of(stage, tile, 0), stage, tile)
    elif stage.input_types[0] == LABEL16:
        look_up_keys(<const uint16_t*>input_of(stage, tile, 0), stage, tile)
    else:
        look_up_keys(<const uint32_t*>input_of(stage, tile, 0), stage, tile)


cdef inline void widen_labels(const Stage* stage, Tile* tile) noexcept nogil:
    """The same labels in 32 bits. The input may be an image whose pixels are labels."""
    cdef const void* narrow = input_of(stage, tile, 0)
    cdef uint32_t* labels = <uint32_t*>output_of(stage, tile)
    cdef Py_ssize_t stride = tile.stride, pitch = tile.pitch, i, y
    if stage.input_types[0] == LABEL8:
        for i in range(tile.area):
            labels[i] = (<const uint8_t*>narrow)[i]
    elif stage.input_types[0] == LABEL16:
        for i in range(tile.area):
            labels[i] = (<const uint16_t*>narrow)[i]
    else:
        for y in range(tile.height):
            for i in range(stride):
                labels[y * stride + i] = <int32_t>(<const pixel*>narrow)[y * pitch + i]


cdef inline void join_labels(const Stage* stage, Tile* tile) noexcept nogil:
    """The bin of a joint histogram: first * second_bins + second."""
    cdef const uint32_t* first = <uint32_t*>input_of(stage, tile, 0)
    cdef const uint32_t* second = <uint32_t*>input_of(stage, tile, 1)
    cdef uint32_t* labels = <uint32_t*>output_of(stage, tile)
    cdef uint32_t bins = (<Joining*>stage.parameters).second_bins
    cdef Py_ssize_t i
    for i in range(tile.area):
        labels[i] = first[i] * bins + second[i]


cdef inline void join_words(const Stage* stage, Tile* tile) noexcept nogil:
    """Codes of 33 to 64 bits as one integer each."""
    cdef const uint32_t* words = <uint32_t*>input_of(stage, tile, 0)
    cdef uint64_t* codes = <uint64_t*>output_of(stage, tile)
    cdef Py_ssize_t area = tile.area, i
    for i in range(area):
        codes[i] = <uint64_t>words[area + i] << 32 | words[i]


cdef inline void multiply(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const real* values = <real*>input_of(stage, tile, 0)
    cdef const real* factors = <real*>input_of(stage, tile, 1)
    cdef real* products = <real*>output_of(stage, tile)
    cdef Py_ssize_t i
    for i in range(tile.area):
        products[i] = values[i] * factors[i]


cdef inline void grade(const Stage* stage, Tile* tile) noexcept nogil:
    """Put values on a fine logarithmic scale: the bits that each has as a float32, less the last few."""
    cdef const real* values = <real*>input_of(stage, tile, 0)
    cdef uint32_t* grades = <uint32_t*>output_of(stage, tile)
    cdef uint32_t bits, dropped = (<Grading*>stage.parameters).dropped_bits
    cdef float value
    cdef Py_ssize_t i
    for i in range(tile.area):
        value = values[i]
        memcpy(&bits, &value, 4)
        grades[i] = (bits & 0x7FFFFFFF) >> dropped


cdef inline void reach_threshold(const Stage* stage, Tile* tile) noexcept nogil:
    """1 where a pixel is at least the threshold in a second plane."""
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0)
    cdef const real* thresholds = <real*>input_of(stage, tile, 1)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef Py_ssize_t stride = tile.stride, pitch = tile.pitch, y, x
    cdef double tolerance = tile.format.tolerance
    cdef real value
    for y in range(tile.height):
        for x in range((stride + 63) & -64):
            value = pixels[y * pitch + x]
            if WIDE:
                value += tolerance * fabs(value)
            labels[y * stride + x] = value >= thresholds[y * stride + x]
