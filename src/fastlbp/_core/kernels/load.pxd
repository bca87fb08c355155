# Bring a tile of the user's image, with the pixels around it, into a padded plane of the kernels' own type.
# This is the only code that knows about dtypes, strides and borders.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastlbp._core.kernels.vector cimport PIXELS, WIDE, pixel, prefetch, real
from fastlbp._core.kernels.tile cimport (
    CONSTANT, EDGE, REFLECT, SYMMETRIC, VALID, Patch, Stage, Tile, input_of, output_of, round_up, work_of,
)

ctypedef fused stored:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double


cdef inline pixel read(const char* address, stored offset) noexcept nogil:
    cdef stored value
    memcpy(&value, address, sizeof(stored))
    return <pixel><stored>(value - offset)


cdef inline void read_run(pixel* to, const char* address, Py_ssize_t count, stored offset) noexcept nogil:
    """Adjacent items, in blocks of a fixed size. The last block overlaps, which spares a scalar tail."""
    cdef pixel block[64]
    cdef Py_ssize_t i, x = 0
    if count < 64:
        for i in range(count):
            to[i] = read(address + i * sizeof(stored), offset)
        return
    while x < count:
        x = min(x, count - 64)
        for i in range(64):
            block[i] = read(address + (x + i) * sizeof(stored), offset)
        memcpy(to + x, block, sizeof(block))
        x += 64


cdef inline void read_row(
    pixel* to, const char* address, Py_ssize_t step, Py_ssize_t count, stored offset
) noexcept nogil:
    cdef Py_ssize_t x, done = count - 1
    if step == sizeof(stored):
        read_run(to, address, count, offset)
        return
    # Every second or fourth small integer is the low part of a wider one. The last is read alone, since the
    # wider one would end outside the image.
    if not WIDE and step == 2 and sizeof(stored) < 2:
        read_run(to, address, done, <uint16_t>offset)
    elif not WIDE and step == 4 and sizeof(stored) < 4:
        read_run(to, address, done, <uint32_t>offset)
    elif not WIDE and step == 8:
        read_run(to, address, done, <uint64_t>offset)
    else:
        done = 0
    for x in range(done, count):
        to[x] = read(address + x * step, offset)


cdef inline Py_ssize_t fold(Py_ssize_t index, Py_ssize_t size, Py_ssize_t border) noexcept nogil:
    """The index inside an axis whose pixel the border repeats at `index`, as in numpy.pad."""
    cdef Py_ssize_t period = size
    if 0 <= index < size:
        return index
    if border == EDGE or size == 1:
        return 0 if index < 0 else size - 1
    if border == REFLECT:
        period = 2 * size - 2
    elif border == SYMMETRIC:
        period = 2 * size
    index = (index % period + period) % period
    return index if index < size else period - index - (border == SYMMETRIC)


cdef inline void read_tile(const Stage* stage, const Tile* tile, stored offset) noexcept nogil:
    cdef Py_ssize_t border = stage.args[0], beyond = stage.beyond, pitch = tile.pitch
    cdef Py_ssize_t down = tile.image.row_step, across = tile.image.column_step
    cdef Py_ssize_t top = max(tile.top - beyond, 0), left = max(tile.left - beyond, 0)
    cdef Py_ssize_t bottom = min(tile.top + tile.height + beyond, tile.image_height)
    cdef Py_ssize_t right = min(tile.left + tile.width + beyond, tile.image_width)
    cdef Py_ssize_t first = tile.left - beyond, last = tile.left + tile.width + beyond, y, x
    cdef const char* image = tile.image.data
    cdef const char* line
    # Indexed by the image's coordinates.
    cdef pixel* plane = <pixel*>output_of(stage, tile) - tile.top * pitch - tile.left

    if max(across, -across) > max(8, down, -down):  # transposed: follow the memory, not the rows
        for x in range(left, right):
            for y in range(top, bottom):
                plane[y * pitch + x] = read(image + y * down + x * across, offset)
    else:
        for y in range(top, bottom):
            read_row(plane + y * pitch + left, image + y * down + left * across, across, right - left, offset)
            for x from 0 <= x < tile.width * across by 64:  # rows this short escape the processor's own guess
                prefetch(image + y * down + right * across + x)
    if border == VALID:
        return

    for y in range(tile.top - beyond, tile.top + tile.height + beyond):
        line = image + fold(y, tile.image_height, border) * down
        x = first
        while x < last:
            if x == left and top <= y < bottom:
                x = right
                continue
            if border == CONSTANT:
                plane[y * pitch + x] = <pixel>tile.format.zero
            else:
                plane[y * pitch + x] = read(line + fold(x, tile.image_width, border) * across, offset)
            x += 1


cdef inline void mark_nonfinite(const Stage* stage, Tile* tile) noexcept nogil:
    """Replace NaN, infinities and numbers whose squares overflow by 0, and mark them in a padded plane."""
    cdef pixel* pixels = <pixel*>output_of(stage, tile)
    cdef uint8_t* marks = <uint8_t*>work_of(stage, tile)
    cdef Py_ssize_t beyond = stage.beyond, y, x, at
    cdef Py_ssize_t top = -beyond, bottom = tile.height + beyond, left = -beyond, right = tile.width + beyond
    cdef uint64_t unusable = 0
    if stage.args[0] == VALID:  # nothing was read outside the image
        top, bottom = max(top, -tile.top), min(bottom, tile.image_height - tile.top)
        left, right = max(left, -tile.left), min(right, tile.image_width - tile.left)
    for y in range(top, bottom):
        for x in range(left, right):
            unusable |= not fabs(pixels[y * tile.pitch + x]) <= 1e140
    memset(marks - beyond * tile.pitch - beyond, 0, (tile.height + 2 * beyond) * tile.pitch)
    if not unusable:
        return
    tile.has_nonfinite = True
    for y in range(top, bottom):
        for x in range(left, right):
            at = y * tile.pitch + x
            if not fabs(pixels[at]) <= 1e140:
                pixels[at] = 0
                marks[at] = 1


cdef inline bint can_borrow(const Tile* tile) noexcept nogil:
    """Whether the image itself holds the tile and one pixel around it as a plane would, four whole vectors at least."""
    return (not WIDE and tile.format.offset == 0 and tile.image.column_step == tile.image.itemsize == sizeof(pixel)
            and tile.top > 0 and tile.top + tile.height < tile.image_height and tile.height >= 4
            and tile.left > 0 and tile.left + tile.width < tile.image_width and tile.width >= PIXELS)


cdef inline void load_pixels(const Stage* stage, Tile* tile) noexcept nogil:
    """args: the border, whether to look for unusable numbers, and whether the next stage can borrow."""
    cdef uint64_t offset = tile.format.offset
    if stage.args[2] and can_borrow(tile):
        return
    if WIDE and tile.format.floating:
        if tile.image.itemsize == 4:
            read_tile(stage, tile, <float>0)
        else:
            read_tile(stage, tile, <double>0)
        if stage.args[1]:
            mark_nonfinite(stage, tile)
    elif tile.image.itemsize == 1:
        read_tile(stage, tile, <uint8_t>offset)
    elif tile.image.itemsize == 2:
        read_tile(stage, tile, <uint16_t>offset)
    elif tile.image.itemsize == 4:
        read_tile(stage, tile, <uint32_t>offset)
    else:
        read_tile(stage, tile, offset)


cdef inline void pair_pixels(const Stage* stage, Tile* tile) noexcept nogil:
    """Narrow cells: each pixel beside its right neighbour, so that one multiply-add weighs both."""
    cdef Py_ssize_t before = round_up(stage.beyond * (tile.pitch + 1), 16), i
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0) - before
    cdef uint32_t* cells = <uint32_t*>output_of(stage, tile) - before
    for i in range(round_up(before + (tile.height + stage.beyond) * tile.pitch, 64)):
        cells[i] = <uint32_t><int32_t>pixels[i] << 16 | <uint16_t><int32_t>pixels[i + 1]


cdef inline void spread_statistic(const Stage* stage, Tile* tile) noexcept nogil:
    """Give every pixel its ROI's statistic number args[0]."""
    cdef real* plane = <real*>output_of(stage, tile)
    cdef Py_ssize_t stride = tile.stride, i, y, x
    cdef Patch patch
    cdef real value
    for i in range(tile.patch_count):
        patch = tile.patches[i]
        value = patch.statistics[stage.args[0]]
        for y in range(patch.top, patch.top + patch.height):
            for x in range(patch.left, patch.left + patch.width):
                plane[y * stride + x] = value
