# The enums, tables and sizes that Python and the kernels both use. Python gets them from definitions.pyx.
from libc.stdint cimport int16_t, int32_t, uint32_t


# What a pixel is once it has been loaded into a tile. The kernels are compiled once for each of these.
cpdef enum PixelType:
    UINT8, INT16, FLOAT32, FLOAT64


# What a plane holds for each pixel.
cpdef enum PlaneType:
    # These are padded planes, which reach past the tile (see tile.pxd).
    PIXEL  # the image, or one filtered from it without leaving its pixel type
    CELL  # the image in the form that a bilinear ring samples
    LEVEL  # the image with room for fractions, so that it can be smoothed
    # The rest are core planes, which cover the tile alone.
    REAL
    CODE_WORDS  # a code of more than 32 bits, as a layer of uint32 for each 32
    LABEL8, LABEL16, LABEL32, LABEL64  # a code or a label, as an unsigned integer of this many bits


cpdef enum Border:
    VALID, CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP


# One sample of a ring: a cell of 2 x 2 pixels, and their integer weights. rings.py builds a table of these.
cdef struct Neighbour:
    int32_t row, column  # of the cell's upper left pixel
    int16_t weights[4]  # upper right, upper left, lower right, lower left: the order of narrow cells in memory
    int32_t total  # of the weights; 1 means that the upper left pixel is the sample
    uint32_t bit  # its bit in its word of the code
    int32_t order  # the neighbour to code in this position, so that those with equal totals follow each other
    float scale  # from a weighted sum of differences to grey levels
    float centre_share  # the centre's own weight in the sample, less the least such weight on the ring


cdef enum:
    SORTED_ROWS_BYTES = 256 * 64  # the most that the `SortedRows` of median.pxd take
    RING_BLOCK_BYTES = 8 * 64  # the most that a block of a ring holds for one neighbour: eight of the widest vectors
    ROUNDED_TAP_BYTES = 192  # the most that a `Tap` of rounded.pxd takes
    MOST_INPUTS = 4  # planes that one kernel reads
    MOST_PARAMETERS = 6


cdef inline double largest_float() noexcept nogil:
    """Sums of the squares of larger pixels could overflow."""
    return 1e140
