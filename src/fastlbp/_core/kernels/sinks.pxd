# Where a patch of a tile ends up: in its ROI's totals, or in a map.
#
# Floating-point sums are taken in an order that depends on the patch alone, never on the vector width.
from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from fastlbp._core.kernels.definitions cimport LABEL8, LABEL16, LABEL64, REAL, PlaneType
from fastlbp._core.kernels.vector cimport (
    VECTOR_BYTES, all_byte, count_equal, load_byte, pixel, real, sum_bytes, vbyte,
)
from fastlbp._core.kernels.tile cimport Patch, Stage, Tile, input_of, map_corner, round_up, work_of

ctypedef fused label:
    uint8_t
    uint16_t
    uint32_t

ctypedef fused total:
    uint32_t
    double

ctypedef fused computed:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    real

ctypedef fused mapped:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double


cdef struct Counting:
    int64_t bins


cdef struct Storing:
    int64_t as_float  # the map is float64 although the plane holds labels


cdef inline void count_by_comparing(
    const label* labels, Py_ssize_t bins, uint8_t* packed, const Tile* tile, const Patch* patch
) noexcept nogil:
    """Few bins: pack the labels into bytes, with 255 for those left out, and compare them with each bin."""
    cdef Py_ssize_t width = patch.width, count = patch.height * width, y, x, at, start, first, b
    cdef const uint8_t* counted = patch.counted
    cdef vbyte counts[5]
    cdef vbyte some
    for y in range(patch.height):
        at = (patch.top + y) * tile.stride + patch.left
        for x in range(round_up(width, 64)):
            packed[y * width + x] = <uint8_t>labels[at + x] | (<uint8_t>(counted[at + x] - 1) if counted else 0)
    memset(packed + count, 255, VECTOR_BYTES)
    for start from 0 <= start < count by 255 * VECTOR_BYTES:  # a byte counts no further
        for first in range(0, bins, 5):
            for b in range(5):
                counts[b] = all_byte(0)
            for at from start <= at < min(start + 255 * VECTOR_BYTES, count) by VECTOR_BYTES:
                some = load_byte(packed + at)
                for b in range(5):
                    counts[b] = count_equal(counts[b], some, all_byte(first + b))
            for b in range(5):
                if first + b < bins:
                    patch.totals[first + b] += sum_bytes(counts[b])


cdef inline void add_label(
    const label* labels, const real* weights, const uint8_t* counted, Py_ssize_t at, total* table
) noexcept nogil:
    if weights:
        table[labels[at]] += <total>(weights[at] * counted[at] if counted else weights[at])
    else:
        table[labels[at]] += counted[at] if counted else 1


cdef inline void scatter(
    const label* labels, const real* weights, const uint8_t* counted, total* tables, Py_ssize_t apart,
    Py_ssize_t stride, const Patch* patch,
) noexcept nogil:
    """Four tables take turns, so that a flat image does not wait for one bin's last addition."""
    cdef Py_ssize_t y, at, end, turn
    for y in range(patch.top, patch.top + patch.height):
        at = y * stride + patch.left
        end = at + patch.width
        while at + 16 <= end:
            for turn in range(16):
                add_label(labels, weights, counted, at + turn, tables + turn % 4 * apart)
            at += 16
        while at + 4 <= end:
            for turn in range(4):
                add_label(labels, weights, counted, at + turn, tables + turn * apart)
            at += 4
        while at < end:
            add_label(labels, weights, counted, at, tables)
            at += 1


cdef inline void add_labels(
    const label* labels, const real* weights, Py_ssize_t bins, total* tables, const Tile* tile, const Patch* patch
) noexcept nogil:
    cdef double* totals = patch.totals
    cdef Py_ssize_t apart = 256 if label is uint8_t else bins, b  # a constant spares each addition an index
    if patch.height * patch.width < 2 * bins:  # not worth clearing the tables
        scatter(labels, weights, patch.counted, totals, 0, tile.stride, patch)
        return
    memset(tables, 0, 4 * apart * sizeof(total))
    if patch.counted:
        scatter(labels, weights, patch.counted, tables, apart, tile.stride, patch)
    else:
        scatter(labels, weights, <const uint8_t*>NULL, tables, apart, tile.stride, patch)
    for b in range(bins):
        totals[b] += (tables[b] + tables[apart + b]) + (tables[2 * apart + b] + tables[3 * apart + b])


cdef inline void count_plane(
    const label* labels, const Stage* stage, const Tile* tile, const Patch* patch
) noexcept nogil:
    cdef Py_ssize_t bins = (<Counting*>stage.parameters).bins
    if 2 * bins <= 3 * VECTOR_BYTES and patch.height * patch.width >= 8 * bins and patch.width >= 4:
        count_by_comparing(labels, bins, <uint8_t*>work_of(stage, tile), tile, patch)
    else:
        add_labels(labels, <const real*>NULL, bins, <uint32_t*>work_of(stage, tile), tile, patch)


cdef inline void count_labels(const Stage* stage, const Tile* tile, const Patch* patch) noexcept nogil:
    if stage.input_types[0] == LABEL8:
        count_plane(<const uint8_t*>input_of(stage, tile, 0), stage, tile, patch)
    elif stage.input_types[0] == LABEL16:
        count_plane(<const uint16_t*>input_of(stage, tile, 0), stage, tile, patch)
    else:
        count_plane(<const uint32_t*>input_of(stage, tile, 0), stage, tile, patch)


cdef inline void count_weighted(const Stage* stage, const Tile* tile, const Patch* patch) noexcept nogil:
    """The sum of a second plane under each label."""
    cdef const real* weights = <real*>input_of(stage, tile, 1)
    if weights:  # always so; the compiler then drops the test from the loops
        add_labels(<const uint32_t*>input_of(stage, tile, 0), weights, (<Counting*>stage.parameters).bins,
                   <double*>work_of(stage, tile), tile, patch)


cdef inline double add_columns(const double* columns, Py_ssize_t width) noexcept nogil:
    cdef double parts[4]
    cdef Py_ssize_t x, turn
    memset(parts, 0, sizeof(parts))
    for x in range(0, width - 3, 4):
        for turn in range(4):
            parts[turn] += columns[x + turn]
    for x in range(width & -4, width):
        parts[0] += columns[x]
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


cdef inline void sum_byte_moments(const uint8_t* corner, const Tile* tile, const Patch* patch) noexcept nogil:
    """In integers, which give the same sums several times as fast."""
    cdef Py_ssize_t width = patch.width, y, x
    cdef const uint8_t* pixels
    cdef uint32_t first, second
    for y in range(patch.top, patch.top + patch.height):
        pixels, first, second = corner + y * tile.pitch + patch.left, 0, 0
        for x in range(width):
            first += pixels[x]
            second += <int16_t>pixels[x] * <int16_t>pixels[x]
        patch.totals[0] += first
        patch.totals[1] += second


cdef inline void sum_moments(const Stage* stage, const Tile* tile, const Patch* patch) noexcept nogil:
    """The sums of pixel - c and of its square, where c is the stage's statistic, or 0 if it has none."""
    cdef Py_ssize_t width = round_up(patch.width, 64), y, x
    cdef double* sums = <double*>work_of(stage, tile)
    cdef double* squares = sums + width
    cdef double about = patch.statistics[stage.statistic] if stage.statistic >= 0 else 0, value
    cdef const uint8_t* counted = patch.counted
    cdef const pixel* pixels
    if sizeof(pixel) == 1 and not counted and patch.width >= 64:
        sum_byte_moments(<uint8_t*>input_of(stage, tile, 0), tile, patch)
        return
    memset(sums, 0, 2 * width * sizeof(double))
    for y in range(patch.top, patch.top + patch.height):
        pixels = <pixel*>input_of(stage, tile, 0) + y * tile.pitch + patch.left
        for x in range(width):
            value = pixels[x] - about
            if counted:
                value *= counted[y * tile.stride + patch.left + x]
            sums[x] += value
            squares[x] += value * value
    patch.totals[0] += add_columns(sums, patch.width)
    patch.totals[1] += add_columns(squares, patch.width)


cdef inline void sum_values(const Stage* stage, const Tile* tile, const Patch* patch) noexcept nogil:
    cdef Py_ssize_t width = round_up(patch.width, 64), y, x, at
    cdef const real* values = <real*>input_of(stage, tile, 0)
    cdef const uint8_t* counted = patch.counted
    cdef double* sums = <double*>work_of(stage, tile)
    memset(sums, 0, width * sizeof(double))
    for y in range(patch.top, patch.top + patch.height):
        at = y * tile.stride + patch.left
        for x in range(width):
            sums[x] += values[at + x] * counted[at + x] if counted else values[at + x]
    patch.totals[0] += add_columns(sums, patch.width)


cdef inline void copy_rows(const computed* plane, mapped* corner, const Tile* tile) noexcept nogil:
    cdef Py_ssize_t width = tile.width, y, x, i
    cdef const computed* values
    cdef mapped* row
    for y in range(tile.height):
        values = plane + y * tile.stride
        row = <mapped*>(<char*>corner + y * tile.map.row_step)
        if width < 64:
            for i in range(width):
                row[i] = <mapped>values[i]
            continue
        for x in range(0, width, 64):  # the last block overlaps, which spares a scalar tail
            for i in range(64):
                row[min(x, width - 64) + i] = <mapped>values[min(x, width - 64) + i]


cdef inline void store_missing(const Tile* tile, const uint8_t* counted) noexcept nogil:
    cdef Py_ssize_t width = tile.width, stride = tile.stride, y, x
    cdef char* row
    for y in range(tile.height):
        row = tile.map_missing.data + (tile.top + y) * tile.map_missing.row_step + tile.left
        for x in range(width):
            row[x] = not counted[y * stride + x] if counted else 0


cdef inline void store_map(const Stage* stage, const Tile* tile, const Patch* patch) noexcept nogil:
    cdef const void* plane = input_of(stage, tile, 0)
    cdef PlaneType plane_type = stage.input_types[0]
    cdef bint as_float = (<Storing*>stage.parameters).as_float
    cdef Py_ssize_t mapped_size = tile.map.itemsize
    cdef char* corner = map_corner(tile)
    if tile.map_missing.data:
        store_missing(tile, patch.counted)
    if tile.map_written:
        return
    if plane_type == REAL and mapped_size == 4:
        copy_rows[real, float](<const real*>plane, <float*>corner, tile)
    elif plane_type == REAL:
        copy_rows[real, double](<const real*>plane, <double*>corner, tile)
    elif plane_type == LABEL8:
        copy_rows(<const uint8_t*>plane, <uint8_t*>corner, tile)
    elif plane_type == LABEL16:
        copy_rows(<const uint16_t*>plane, <uint16_t*>corner, tile)
    elif plane_type == LABEL64 and as_float:
        copy_rows(<const uint64_t*>plane, <double*>corner, tile)
    elif plane_type == LABEL64:
        copy_rows(<const uint64_t*>plane, <uint64_t*>corner, tile)
    elif as_float:
        copy_rows(<const uint32_t*>plane, <double*>corner, tile)
    elif mapped_size == 1:
        copy_rows(<const uint32_t*>plane, <uint8_t*>corner, tile)
    elif mapped_size == 2:
        copy_rows(<const uint32_t*>plane, <uint16_t*>corner, tile)
    else:
        copy_rows(<const uint32_t*>plane, <uint32_t*>corner, tile)
