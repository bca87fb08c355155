"""Swap two axes of a volume in memory, so that the kernels can read any of its planes in rows.

Reading across the rows of an array wastes most of each cache line. So small squares are copied whole, and turned
in the processor's registers on the way.
"""
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastlbp._core.platform.machine cimport for_each

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef enum:
    ROW_BYTES = 16  # of a square: the vector that every processor has
    LINE_BYTES = 64  # of the cache


# Matrices of `height` rows in the source, which become matrices of `width` rows in the target. Steps are in bytes.
cdef struct Matrices:
    const char* source
    char* target
    Py_ssize_t source_step, source_row_step, target_step, target_row_step
    Py_ssize_t height, width, itemsize


cdef inline void interleave(const item* square, item* mixed) noexcept nogil:
    """Shuffle the two halves as cards are. Doing so once for each bit of a row's index transposes the square."""
    cdef Py_ssize_t half = (ROW_BYTES // sizeof(item)) * (ROW_BYTES // sizeof(item)) // 2, i
    for i in range(half):
        mixed[2 * i] = square[i]
        mixed[2 * i + 1] = square[half + i]


cdef inline void turn_square(
    const item* source, Py_ssize_t source_row_step, char* target, Py_ssize_t target_row_step
) noexcept nogil:
    cdef item first[ROW_BYTES * ROW_BYTES]
    cdef item second[ROW_BYTES * ROW_BYTES]
    cdef Py_ssize_t side = ROW_BYTES // sizeof(item), i
    for i in range(side):
        memcpy(first + i * side, <const char*>source + i * source_row_step, ROW_BYTES)
    interleave(first, second)
    if side >= 4:
        interleave(second, first)
    if side >= 8:
        interleave(first, second)
    if side >= 16:
        interleave(second, first)
    for i in range(side):
        memcpy(target + i * target_row_step, (&first[0] if side in (4, 16) else &second[0]) + i * side, ROW_BYTES)


cdef void turn_matrix(const item* source, char* target, Matrices m) noexcept nogil:
    """The last square along each axis overlaps the one before it. Each line of the target is filled in one go."""
    cdef Py_ssize_t side = ROW_BYTES // sizeof(item), band = LINE_BYTES // sizeof(item), top, y, x, row, column
    for top from 0 <= top < m.height by band:
        for x from 0 <= x < m.width by side:
            column = min(x, m.width - side)
            for y in range(side):  # the processor cannot foresee so many rows at once
                prefetch(target + (x + 2 * side + y) * m.target_row_step + (top + band) * sizeof(item) - 1)
                prefetch(<const char*>(source + x - x % band) + (top + band + x % band + y) * m.source_row_step)
            for y from top <= y < min(top + band, m.height) by side:
                row = min(y, m.height - side)
                turn_square(<const item*>(<const char*>source + row * m.source_row_step) + column, m.source_row_step,
                            target + column * m.target_row_step + row * sizeof(item), m.target_row_step)


cdef void turn_one(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Matrices* m = <Matrices*>context
    cdef const char* source = m.source + index * m.source_step
    cdef char* target = m.target + index * m.target_step
    if m.itemsize == 1:
        turn_matrix(<const uint8_t*>source, target, m[0])
    elif m.itemsize == 2:
        turn_matrix(<const uint16_t*>source, target, m[0])
    elif m.itemsize == 4:
        turn_matrix(<const uint32_t*>source, target, m[0])
    else:
        turn_matrix(<const uint64_t*>source, target, m[0])


def copy_volume(source, target, int threads):
    """``target[...] = source`` for plain arrays of one shape and dtype, quick even if their rows lie crosswise."""
    cdef Py_ssize_t itemsize = source.itemsize, count
    cdef Matrices m
    along = source.strides.index(itemsize) if itemsize in source.strides else 2
    if along == 2 or target.strides[2] != itemsize or min(source.shape[along], source.shape[2]) * itemsize < ROW_BYTES:
        target[...] = source
        return
    count = source.shape[1 - along]
    m = Matrices(
        <const char*><size_t>source.ctypes.data, <char*><size_t>target.ctypes.data,
        source.strides[1 - along], source.strides[2], target.strides[1 - along], target.strides[along],
        source.shape[2], source.shape[along], itemsize)
    threads = max(min(threads, count, source.nbytes >> 18), 1)
    with nogil:
        for_each(turn_one, &m, count, threads)
