# What the driver and the kernels say to each other.
#
# A tile's intermediate results are planes in one scratch buffer. Pixels, and images filtered from them, are
# *padded* planes: they reach past the tile on every side, and their rows are `pitch` items apart. All others
# are *core* planes, with rows `stride` items apart. Either kind is addressed from the tile's first pixel and
# has room for whole vectors, so a kernel may compute items that nobody reads.
from libc.stdint cimport uint8_t, uint64_t


cdef enum Border:
    VALID, CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP


cdef struct Raster:
    char* data
    Py_ssize_t row_step  # in bytes
    Py_ssize_t column_step
    Py_ssize_t itemsize


cdef struct Format:
    bint floating
    uint64_t offset  # taken off integer pixels, modulo 2^64, so that they fit the kernels' depth
    double zero  # what a pixel of 0 becomes
    double tolerance  # a sample this near the centre, relatively, is a tie
    bint split_sums  # integers so far apart that a weighted difference passes 2^53


# A rectangle of the tile that belongs to one image, window, cell or region.
cdef struct Patch:
    Py_ssize_t top, left, height, width
    double* totals  # its ROI's row of the result
    const double* statistics  # its ROI's statistics from earlier passes
    const uint8_t* counted  # a core plane of 0 and 1, or NULL if every pixel counts


cdef struct Tile:
    char* scratch
    Py_ssize_t top, left, height, width  # in the image
    Py_ssize_t rows  # the height, rounded up to a multiple of 8
    Py_ssize_t stride, pitch
    Py_ssize_t area  # rows * stride
    Py_ssize_t image_height, image_width
    Raster image
    Raster map  # starts at the image's first pixel
    Format format
    const Patch* patches
    Py_ssize_t patch_count
    bint drawn  # set by a stage that has written the map itself
    bint has_nonfinite  # set when the tile holds a pixel that is not a usable number


cdef struct Stage:
    size_t kernel
    Py_ssize_t inputs[3]  # planes, as offsets in the scratch buffer
    Py_ssize_t output
    Py_ssize_t work  # private room
    Py_ssize_t args[3]
    size_t table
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
