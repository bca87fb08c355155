# 8-bit colours to grey, by the formula of `to_grey`.
from libc.stdint cimport uint8_t, uint16_t, uint32_t

ctypedef void (*LumaKernel)(const uint8_t*, Py_ssize_t, Py_ssize_t, const uint32_t*, uint8_t*) noexcept nogil


cdef inline void weigh_each(
    const uint8_t* colours, Py_ssize_t channels, Py_ssize_t count, const uint32_t* weights, uint8_t* grey
) noexcept nogil:
    cdef uint16_t red = weights[0], green = weights[1], blue = weights[2]
    cdef const uint8_t* colour
    cdef Py_ssize_t i
    for i in range(count):
        colour = colours + channels * i
        grey[i] = (<uint32_t>red * colour[0] + <uint32_t>green * colour[1] + <uint32_t>blue * colour[2] + 32768) >> 16


cdef inline void weigh_colours(
    const uint8_t* colours, Py_ssize_t channels, Py_ssize_t count, const uint32_t* weights, uint8_t* grey
) noexcept nogil:
    """The three weights add up to 65536. A fourth channel is passed over."""
    if channels == 3:  # a constant lets the compiler use vectors
        weigh_each(colours, 3, count, weights, grey)
    else:
        weigh_each(colours, 4, count, weights, grey)
