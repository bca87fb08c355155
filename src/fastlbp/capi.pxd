# fastlbp for other compiled libraries: `from fastlbp cimport capi`. Nothing is linked; Cython fetches these
# functions when your module is imported, and refuses a fastlbp whose signatures differ.
#
# No function needs the GIL or raises. Those that return int return OK or a negative Status. Strides are in
# bytes, and pixels are aligned and in the machine's byte order.
from libc.stdint cimport int64_t, uint8_t


cdef enum:
    API_VERSION = 2  # of this file. Later versions only add to it, so a module built on an earlier one still runs.

cdef enum Status:
    OK = 0
    BAD_ARGUMENT = -1  # a null pointer, an unknown pixel type, an image smaller than the ring
    NOT_FINITE = -2  # a pixel is NaN or infinite, and no mask leaves it out
    NO_MEMORY = -3

cdef enum PixelType:
    UINT8, UINT16, FLOAT32, FLOAT64
    INT16  # since version 2

cdef enum Mapping:
    RAW, RI, U2, RIU2

# Opaque. A plan never changes, so any number of threads may use one at once.
cdef struct PlanData
ctypedef PlanData* Plan

# The API_VERSION of the fastlbp that is running.
cdef int api_version() noexcept nogil

# Bilinear sampling and the valid border, as fastlbp.LBP has them, or NULL if it refuses these arguments.
# These two take the GIL for a moment.
cdef Plan plan_new(int points, double radius, Mapping mapping) noexcept nogil
cdef void plan_free(Plan plan) noexcept nogil

cdef int64_t plan_bins(Plan plan) noexcept nogil
cdef int plan_margin(Plan plan) noexcept nogil
cdef int plan_label_size(Plan plan) noexcept nogil  # 1, 2 or 4 bytes

# The map of fastlbp.lbp: height - 2 * margin rows of width - 2 * margin adjacent labels.
cdef int codes(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
               int64_t row_stride, int64_t column_stride, void* labels, int64_t label_row_stride) noexcept nogil

# How many pixels have each label.
cdef int histogram(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
                   int64_t row_stride, int64_t column_stride, double* counts) noexcept nogil

# Since version 2. The same for the pixels whose byte in the mask is not 0, as fastlbp.histogram counts them with
# mask=. Their rings still sample the pixels outside the mask, but a NaN there is missing: no pixel whose ring
# reaches it is counted. The mask has the image's height and width. A null mask counts every pixel.
cdef int masked_histogram(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
                          int64_t row_stride, int64_t column_stride, const uint8_t* mask,
                          int64_t mask_row_stride, int64_t mask_column_stride, double* counts) noexcept nogil

# The chi² of fastlbp.distances between two vectors, or NaN if a feature is negative or not finite.
cdef double chi2(const float* a, const float* b, int64_t bins) noexcept nogil
