# Labels of codes that have eight bits, computed in bytes so that a vector holds as many as it can.
from libc.stdint cimport uint8_t, uint16_t

from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of
from fastlbp._core.kernels.vector cimport (
    VECTOR_BYTES, load_byte, pack_bytes, riu2_bytes, store_byte, vshort, weigh_bytes,
)


cdef inline uint8_t ones_in(uint8_t code) noexcept nogil:
    code -= code >> 1 & 0x55
    code = (code & 0x33) + (code >> 2 & 0x33)
    return <uint8_t>(code + (code >> 4)) & 0x0F


cdef inline uint8_t rises_in(uint8_t code) noexcept nogil:
    """A bit for each run of ones, where it starts."""
    return code & ~<uint8_t>(<uint8_t>(code + code) + (code >> 7))


cdef inline bint several(uint8_t bits) noexcept nogil:
    return <uint8_t>(bits & (bits - 1)) != 0


cdef inline void label_byte_riu2(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const uint8_t* codes = <uint8_t*>input_of(stage, tile, 0)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef Py_ssize_t area = tile.area, i
    for i from 0 <= i < area by VECTOR_BYTES:
        store_byte(labels + i, riu2_bytes(load_byte(codes + i)))


cdef inline void label_byte_u2(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const uint8_t* codes = <uint8_t*>input_of(stage, tile, 0)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef uint8_t rises, run, constant
    cdef Py_ssize_t i
    for i in range(tile.area):
        rises = rises_in(codes[i])
        run, constant = 8 * ones_in(codes[i]) - 8 + ones_in(rises - 1), 56 + (codes[i] & 1)
        labels[i] = 58 if several(rises) else run if rises else constant


cdef inline void label_median_uniform(const Stage* stage, Tile* tile) noexcept nogil:
    """Of nine-bit codes: 8 * centre + ones - 1 for one run of ones, and 16 otherwise."""
    cdef const uint16_t* codes = <uint16_t*>input_of(stage, tile, 0)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef uint8_t label
    cdef Py_ssize_t i
    for i in range(tile.area):
        label = ones_in(<uint8_t>codes[i]) + <uint8_t>(codes[i] >> 5 & 8) - 1
        labels[i] = 16 if several(rises_in(<uint8_t>codes[i])) else label


cdef inline void label_code_pair(const Stage* stage, Tile* tile) noexcept nogil:
    """The bin of two codes and one more bit, jointly: 20 * riu2(low byte) + 2 * riu2(high byte) + bit."""
    cdef const uint8_t* codes = <uint8_t*>input_of(stage, tile, 0)
    cdef const uint8_t* bits = <uint8_t*>input_of(stage, tile, 1)
    cdef uint8_t* labels = <uint8_t*>output_of(stage, tile)
    cdef Py_ssize_t area = tile.area, i
    cdef vshort first, second
    for i from 0 <= i < area by VECTOR_BYTES:
        first = weigh_bytes(riu2_bytes(load_byte(codes + 2 * i)), 20, 2)
        second = weigh_bytes(riu2_bytes(load_byte(codes + 2 * i + VECTOR_BYTES)), 20, 2)
        store_byte(labels + i, pack_bytes(first, second) + load_byte(bits + i))
