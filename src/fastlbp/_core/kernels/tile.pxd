# What the driver and the kernels say to each other.
#
# An image is processed a tile at a time, and a tile's intermediate results are planes in one scratch buffer.
# Pixels, and images filtered from them, are *padded* planes: they reach past the tile on every side, and their
# rows are `pitch` items apart. All others are *core* planes, with rows `stride` items apart. Either kind is
# addressed from the tile's first pixel and has room for whole vectors, so a kernel may compute items that
# nobody reads.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastlbp._core.kernels.definitions cimport MOST_INPUTS, MOST_PARAMETERS, PlaneType


# A two-dimensional array in the user's memory.
cdef struct Raster:
    char* data
    Py_ssize_t row_step  # in bytes
    Py_ssize_t column_step
    Py_ssize_t itemsize


# How an image's numbers are brought into the range of the kernels' pixel type.
cdef struct Format:
    bint floating
    uint64_t offset  # subtracted from integer pixels, modulo 2^64
    double zero  # what a pixel of 0 becomes
    double tolerance  # a sample this near the centre, relatively, is a tie
    bint split_sums  # the integers are so far apart that a weighted difference passes 2^53


# A rectangle of the tile that belongs to one ROI: an image, a window, a cell of a grid or a region.
cdef struct Patch:
    Py_ssize_t top, left, height, width
    double* totals  # its ROI's row of the result
    const double* statistics  # its ROI's statistics, from earlier passes
    const uint8_t* counted  # a core plane of 0 and 1, or NULL if every pixel counts


cdef struct Tile:
    char* scratch
    Py_ssize_t top, left, height, width  # in the image
    Py_ssize_t rows  # the height, rounded up to a multiple of 8
    Py_ssize_t stride, pitch
    Py_ssize_t area  # rows * stride
    Py_ssize_t image_height, image_width
    # These start at the image's first pixel. All but the first may have no data.
    Raster image
    Raster missing  # 1 for each pixel that has no value
    Raster map  # where `store_map` writes
    Raster map_missing  # and where it marks the items that a missing pixel would have affected
    Format format
    const Patch* patches
    Py_ssize_t patch_count
    bint map_written  # set by a stage that has written the map itself
    bint has_missing  # set by the loader if it marked any pixel as missing or not finite
    bint has_nonfinite  # set by the loader if it met a NaN or an infinity that `missing` does not mark


# One call of a kernel. program.py fills it in.
cdef struct Stage:
    size_t kernel
    Py_ssize_t inputs[MOST_INPUTS]  # planes, as offsets in the scratch buffer
    PlaneType input_types[MOST_INPUTS]
    Py_ssize_t output
    Py_ssize_t work  # the offset of the kernel's private room
    int64_t parameters[MOST_PARAMETERS]  # the kernel reads these as its own struct
    size_t table  # the address of its constant data
    Py_ssize_t statistic  # which of the ROI's statistics it uses, or -1
    Py_ssize_t beyond  # how far past the tile the output is needed
    Py_ssize_t readers  # how many of the next stages read this ring's samples


ctypedef void (*StageKernel)(const Stage*, Tile*) noexcept nogil
ctypedef void (*SinkKernel)(const Stage*, const Tile*, const Patch*) noexcept nogil


cdef inline void* input_of(const Stage* stage, const Tile* tile, int index) noexcept nogil:
    return tile.scratch + stage.inputs[index]


cdef inline void* output_of(const Stage* stage, const Tile* tile) noexcept nogil:
    return tile.scratch + stage.output


cdef inline void* work_of(const Stage* stage, const Tile* tile) noexcept nogil:
    return tile.scratch + stage.work


cdef inline char* map_corner(const Tile* tile) noexcept nogil:
    return tile.map.data + tile.top * tile.map.row_step + tile.left * tile.map.itemsize


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t power_of_two) noexcept nogil:
    return (count + power_of_two - 1) & -power_of_two


# A filter may treat a padded plane as one long row, from `padded_start` to `padded_end`. Both are multiples of 64.

cdef inline Py_ssize_t padded_start(const Stage* stage, const Tile* tile) noexcept nogil:
    return -round_up(stage.beyond * (tile.pitch + 1), 64)


cdef inline Py_ssize_t padded_end(const Stage* stage, const Tile* tile) noexcept nogil:
    return round_up((tile.height + stage.beyond) * tile.pitch, 64)
