# Bring a tile of the user's image, with the pixels around it, into a padded plane of the kernels' own type.
# This is the only code that knows about dtypes, strides and borders.
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from fastlbp._core.kernels.definitions cimport CONSTANT, EDGE, REFLECT, SYMMETRIC, VALID, largest_float
from fastlbp._core.kernels.tile cimport (
    Patch, Raster, Stage, Tile, input_of, map_corner, output_of, padded_end, padded_start, work_of,
)
from fastlbp._core.kernels.vector cimport PIXELS, WIDE, cell, pixel, prefetch, real

# An item in the user's memory. Signed integers are read as unsigned ones, and the offset makes up for it.
ctypedef fused stored:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

# An item in a plane: a pixel, or the mark that says whether it is missing.
ctypedef fused loaded:
    pixel
    uint8_t


cdef struct Loading:
    int64_t border  # a Border
    int64_t find_missing  # mark the pixels that are missing or not finite, in the stage's private room
    int64_t may_borrow  # the one stage that follows can read the image itself, so it need not be copied


cdef inline void read(loaded* to, const char* address, stored offset) noexcept nogil:
    cdef stored value
    memcpy(&value, address, sizeof(stored))
    to[0] = <loaded><stored>(value - offset)


cdef inline void read_run(loaded* to, const char* address, Py_ssize_t count, stored offset) noexcept nogil:
    """Adjacent items, in blocks of a fixed size. The last block overlaps, which spares a scalar tail."""
    cdef loaded block[64]
    cdef Py_ssize_t i, x = 0
    if count < 64:
        for i in range(count):
            read(to + i, address + i * sizeof(stored), offset)
        return
    while x < count:
        x = min(x, count - 64)
        for i in range(64):
            read(&block[i], address + (x + i) * sizeof(stored), offset)
        memcpy(to + x, block, sizeof(block))
        x += 64


cdef inline void read_row(
    loaded* to, const char* address, Py_ssize_t step, Py_ssize_t count, stored offset
) noexcept nogil:
    cdef Py_ssize_t x, done = count - 1
    if step == sizeof(stored):
        read_run(to, address, count, offset)
        return
    # Every second or fourth small integer is the low part of a wider one, and reading those is quicker. The last
    # is read alone, since the wider one would end outside the image.
    if not WIDE and step == 2 and sizeof(stored) < 2:
        read_run(to, address, done, <uint16_t>offset)
    elif not WIDE and step == 4 and sizeof(stored) < 4:
        read_run(to, address, done, <uint32_t>offset)
    elif not WIDE and step == 8:
        read_run(to, address, done, <uint64_t>offset)
    else:
        done = 0
    for x in range(done, count):
        read(to + x, address + x * step, offset)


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


cdef inline void read_tile(
    const Stage* stage, const Tile* tile, const Raster* image, stored offset, loaded* padded, double constant
) noexcept nogil:
    """Fill a padded plane. `constant` is what the border of that name puts outside the image."""
    cdef Py_ssize_t border = (<Loading*>stage.parameters).border, beyond = stage.beyond, pitch = tile.pitch
    cdef Py_ssize_t down = image.row_step, across = image.column_step
    # The rows and columns that are wanted, and those of them that lie inside the image.
    cdef Py_ssize_t first_row = tile.top - beyond, end_row = tile.top + tile.height + beyond
    cdef Py_ssize_t first_column = tile.left - beyond, end_column = tile.left + tile.width + beyond
    cdef Py_ssize_t top = max(first_row, 0), bottom = min(end_row, tile.image_height)
    cdef Py_ssize_t left = max(first_column, 0), right = min(end_column, tile.image_width), y, x, source
    cdef const char* data = image.data
    cdef loaded* plane = padded - tile.top * pitch - tile.left  # indexed by the image's coordinates

    if max(across, -across) > max(8, down, -down):  # transposed: follow the memory, not the rows
        for x in range(left, right):
            for y in range(top, bottom):
                read(plane + y * pitch + x, data + y * down + x * across, offset)
    else:
        for y in range(top, bottom):
            read_row(plane + y * pitch + left, data + y * down + left * across, across, right - left, offset)
            for x from 0 <= x < tile.width * across by 64:  # rows this short escape the processor's own guess
                prefetch(data + y * down + right * across + x)
    if border == VALID:
        return

    for x in range(first_column, end_column):  # to the left and the right of the image
        if left <= x < right:
            continue
        source = fold(x, tile.image_width, border)
        for y in range(top, bottom):
            if border == CONSTANT:
                plane[y * pitch + x] = <loaded>constant
            else:
                read(plane + y * pitch + x, data + y * down + source * across, offset)
    for y in range(first_row, end_row):  # above and below it
        if top <= y < bottom:
            continue
        source = fold(y, tile.image_height, border)
        if border == CONSTANT:
            for x in range(first_column, end_column):
                plane[y * pitch + x] = <loaded>constant
        elif top <= source < bottom:
            memcpy(plane + y * pitch + first_column, plane + source * pitch + first_column,
                   (end_column - first_column) * sizeof(loaded))
        else:
            for x in range(first_column, end_column):
                read(plane + y * pitch + x, data + source * down + fold(x, tile.image_width, border) * across, offset)


cdef inline void mark_nonfinite(const Stage* stage, Tile* tile, uint8_t* marks) noexcept nogil:
    """Mark NaN, infinities and numbers whose squares would overflow, and replace them by 0."""
    cdef pixel* pixels = <pixel*>output_of(stage, tile)
    cdef Py_ssize_t beyond = stage.beyond, y, x, at
    cdef Py_ssize_t top = -beyond, bottom = tile.height + beyond, left = -beyond, right = tile.width + beyond
    cdef uint64_t found = 0
    if (<Loading*>stage.parameters).border == VALID:  # nothing was read outside the image
        top, bottom = max(top, -tile.top), min(bottom, tile.image_height - tile.top)
        left, right = max(left, -tile.left), min(right, tile.image_width - tile.left)
    for y in range(top, bottom):
        for x in range(left, right):
            found |= not fabs(pixels[y * tile.pitch + x]) <= largest_float()
    if not found:
        return
    tile.has_missing = True
    for y in range(top, bottom):
        for x in range(left, right):
            at = y * tile.pitch + x
            if not fabs(pixels[at]) <= largest_float():
                tile.has_nonfinite |= not marks[at]
                pixels[at], marks[at] = 0, 1


cdef inline void mark_missing(const Stage* stage, Tile* tile) noexcept nogil:
    """Fill a padded plane with 1 for each pixel that has no value. tiles.pxd then counts no pixel near one."""
    cdef uint8_t* marks = <uint8_t*>work_of(stage, tile)
    cdef Py_ssize_t start = padded_start(stage, tile), count = padded_end(stage, tile) - start
    memset(marks + start, 0, count)
    if tile.missing.data:
        read_tile(stage, tile, &tile.missing, <uint8_t>0, marks, 0)
        tile.has_missing |= memchr(marks + start, 1, count) != NULL
    if WIDE and tile.format.floating:
        mark_nonfinite(stage, tile, marks)


cdef inline bint can_borrow(const Tile* tile, Py_ssize_t reach) noexcept nogil:
    """Whether the image itself holds the tile and `reach` pixels around it as a plane would, in four whole vectors."""
    return (not WIDE and tile.format.offset == 0 and tile.image.column_step == tile.image.itemsize == sizeof(pixel)
            and not tile.missing.data
            and tile.top >= reach and tile.top + tile.height + reach <= tile.image_height and tile.height >= 4
            and tile.left >= reach and tile.left + tile.width + reach <= tile.image_width and tile.width >= PIXELS)


# Where a kernel that follows a loader with `may_borrow` finds its pixels and puts its codes.
cdef struct Direct:
    const pixel* pixels
    char* codes
    Py_ssize_t pitch, stride  # in items
    Py_ssize_t height, width  # at least four rows of one vector


cdef inline Direct direct_access(
    const Stage* stage, Tile* tile, Py_ssize_t reach, bint is_map, Py_ssize_t code_size
) noexcept nogil:
    """The user's image and, if the codes are the map, the user's map. Failing that, the stage's own planes."""
    cdef Direct io = Direct(<pixel*>input_of(stage, tile, 0), <char*>output_of(stage, tile), tile.pitch, tile.stride,
                            tile.rows, max(tile.stride, <Py_ssize_t>PIXELS))
    if can_borrow(tile, reach):
        io.pitch, io.height, io.width = tile.image.row_step // <Py_ssize_t>sizeof(pixel), tile.height, tile.width
        io.pixels = <pixel*>tile.image.data + tile.top * io.pitch + tile.left
        if is_map:
            io.codes, io.stride, tile.map_written = map_corner(tile), tile.map.row_step // code_size, True
    return io


cdef inline void read_pixels(const Stage* stage, const Tile* tile, stored offset) noexcept nogil:
    read_tile(stage, tile, &tile.image, offset, <pixel*>output_of(stage, tile), tile.format.zero)


cdef inline void load_pixels(const Stage* stage, Tile* tile) noexcept nogil:
    cdef const Loading* loading = <Loading*>stage.parameters
    cdef uint64_t offset = tile.format.offset
    if loading.may_borrow and can_borrow(tile, stage.beyond):
        return
    if WIDE and (sizeof(pixel) == 4 or tile.format.floating):
        if sizeof(pixel) == 4 or tile.image.itemsize == 4:
            read_pixels(stage, tile, <float>0)
        else:
            read_pixels(stage, tile, <double>0)
    elif tile.image.itemsize == 1:
        read_pixels(stage, tile, <uint8_t>offset)
    elif tile.image.itemsize == 2:
        read_pixels(stage, tile, <uint16_t>offset)
    elif tile.image.itemsize == 4:
        read_pixels(stage, tile, <uint32_t>offset)
    else:
        read_pixels(stage, tile, offset)
    if loading.find_missing and (tile.missing.data or tile.format.floating):
        mark_missing(stage, tile)


cdef inline void make_cells(const Stage* stage, Tile* tile) noexcept nogil:
    """A narrow cell is a pixel beside its right neighbour, so that one multiply-add weighs both. A wide one is the
    pixel as a double."""
    cdef const pixel* pixels = <pixel*>input_of(stage, tile, 0)
    cdef cell* cells = <cell*>output_of(stage, tile)
    cdef Py_ssize_t i
    for i in range(padded_start(stage, tile), padded_end(stage, tile)):
        if WIDE:
            cells[i] = pixels[i]
        else:
            cells[i] = <int32_t>(<uint32_t><int32_t>pixels[i] << 16 | <uint16_t><int32_t>pixels[i + 1])


cdef inline void spread_statistic(const Stage* stage, Tile* tile) noexcept nogil:
    """Give every pixel the stage's statistic of its own ROI."""
    cdef real* plane = <real*>output_of(stage, tile)
    cdef Py_ssize_t stride = tile.stride, i, y, x
    cdef Patch patch
    cdef real value
    for i in range(tile.patch_count):
        patch = tile.patches[i]
        value = patch.statistics[stage.statistic]
        for y in range(patch.top, patch.top + patch.height):
            for x in range(patch.left, patch.left + patch.width):
                plane[y * stride + x] = value
