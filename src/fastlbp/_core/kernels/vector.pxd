# The primitives of vector.h, which says what each does. Cython takes the vector types for scalars, and so
# passes the arithmetic operators through to the C compiler unchanged.
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t


cdef extern from "vector.h" nogil:
    enum:
        VECTOR_BYTES
        LANES  # cells or reals in a vector
        PIXELS  # pixels in a vector
        LEVELS  # levels in a vector
        ROWS
        WIDE  # pixels are floating-point numbers, and cells and reals are doubles
        FROM_CENTRE  # a ring weighs differences from the centre, not the pixels themselves

    ctypedef double pixel
    ctypedef double cell
    ctypedef double level
    ctypedef double real
    ctypedef double vpixel
    ctypedef double vcell
    ctypedef double vlevel
    ctypedef double vreal
    ctypedef unsigned int vpair
    ctypedef int vshort
    ctypedef unsigned int vflags
    ctypedef unsigned int vbits
    ctypedef unsigned int vword
    ctypedef unsigned int vbyte

    vpixel load_pixel(const pixel*)
    vcell load_cell(const cell*)
    vreal load_real(const real*)
    vword load_word(const uint32_t*)
    vbyte load_byte(const uint8_t*)
    void store_pixel(pixel*, vpixel)
    void store_byte(uint8_t*, vbyte)
    void store_real(real*, vreal)
    void store_word(uint32_t*, vword)
    void store_half_bits(uint16_t*, vbits)
    void store_bits(uint32_t*, vbits)
    vcell all_cell(cell)
    vreal all_real(real)
    vword all_word(uint32_t)
    vbyte all_byte(uint8_t)
    vbits no_bits()
    vflags no_flags()

    vshort even_bytes(const uint8_t*)
    vshort odd_bytes(const uint8_t*)
    vshort all_short(int16_t)
    void store_short(int16_t*, vshort)
    vshort multiply_high(vshort, vshort)
    vshort set_if_short_ge(vshort, vshort, vshort, uint16_t)

    vword multiply_add(vword, vword)
    vbits set_if_cell_ge(vbits, vcell, vcell, uint32_t)
    vbits set_if_real_ge(vbits, vreal, vreal, uint32_t)
    vflags set_if_pixel_ge(vflags, vpixel, vpixel, uint8_t)
    vflags next_bit_if_ge(vflags, vpixel, vpixel, int)
    void store_one_flag(uint8_t*, vflags)
    void store_two_flags(uint16_t*, vflags, vflags)
    void store_four_flags(uint32_t*, vflags, vflags, vflags, vflags)
    vpixel lower(vpixel, vpixel)
    vpixel higher(vpixel, vpixel)
    vword if_zero(vword, vword, vword)
    vword exponent(vword)
    vword exponent_difference(vword, vword)
    vword negative(vword)
    vbyte count_equal(vbyte, vbyte, vbyte)
    vbyte riu2_bytes(vbyte)
    vshort weigh_bytes(vbyte, int16_t, int16_t)
    vbyte pack_bytes(vshort, vshort)
    uint32_t sum_bytes(vbyte)

    vreal to_real(vcell)
    vreal absolute(vreal)
    vreal least(vreal, vreal)
    vreal square_root(vreal)
    real sum_lanes(vreal)

    vreal single(vreal)
    vcell cell_pixel(vcell)
    vcell cell_floor(vcell)
    vcell cell_times(vcell, int32_t)

    level level_of(pixel)
    vlevel load_level(const level*)
    void store_level(level*, vlevel)
    vlevel divide_level(vlevel, int, int)
    vlevel level_distance(vlevel, vlevel)
    vpair no_code_pairs()
    vpair set_if_level_ge(vpair, vlevel, vlevel, uint16_t)
    void store_code_pairs(uint16_t*, vpair)

    void prefetch(const void*)

    vword as_word(...)
    vcell as_cell(...)
    vreal as_real(...)
