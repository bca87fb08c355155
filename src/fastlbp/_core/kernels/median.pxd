# The median filter: a network of comparators, each applied to a run of pixels, so that nothing branches.
from libc.stdint cimport int32_t, int64_t

from fastlbp._core.kernels.definitions cimport MEDIAN_RUN_BYTES
from fastlbp._core.kernels.vector cimport PIXELS, higher, load_pixel, lower, pixel, store_pixel, vpixel
from fastlbp._core.kernels.tile cimport Stage, Tile, input_of, output_of, work_of


# One step of the network that networks.py builds: places in the work room, counted in pixels.
cdef struct Comparator:
    int32_t first, second
    int32_t low, high  # negative if that result is not needed


cdef struct Network:
    int64_t size  # of the square
    int64_t steps  # comparators in the table
    int64_t result  # the place where they leave the median


cdef inline Py_ssize_t slot_length() noexcept nogil:
    return MEDIAN_RUN_BYTES // sizeof(pixel)


cdef inline void copy_slot(pixel* to, const pixel* source) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < slot_length() by PIXELS:
        store_pixel(to + i, load_pixel(source + i))


cdef inline void exchange(pixel* room, Comparator step, bint keep_low, bint keep_high) noexcept nogil:
    cdef Py_ssize_t i
    cdef vpixel a, b
    for i from 0 <= i < slot_length() by PIXELS:
        a, b = load_pixel(room + step.first + i), load_pixel(room + step.second + i)
        if keep_low:
            store_pixel(room + step.low + i, lower(a, b))
        if keep_high:
            store_pixel(room + step.high + i, higher(a, b))


cdef inline void filter_median(const Stage* stage, Tile* tile) noexcept nogil:
    """The padded plane is taken as one long row, a slot's length at a time."""
    cdef Network network = (<Network*>stage.parameters)[0]
    cdef const Comparator* comparators = <const Comparator*>stage.table
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0)
    cdef pixel* room = <pixel*>work_of(stage, tile)
    cdef Py_ssize_t size = network.size, steps = network.steps, half = size // 2, pitch = tile.pitch
    cdef Py_ssize_t at = -stage.beyond * (pitch + 1), i
    cdef Comparator step
    while at < (tile.height + stage.beyond) * pitch:
        for i in range(size):
            copy_slot(room + i * slot_length(), pixels + at + (i - half) * pitch - half)
        for i in range(steps):
            step = comparators[i]
            if step.low < 0:
                exchange(room, step, False, True)
            elif step.high < 0:
                exchange(room, step, True, False)
            else:
                exchange(room, step, True, True)
        copy_slot(<pixel*>output_of(stage, tile) + at, room + network.result)
        at += slot_length() - (size - 1)
