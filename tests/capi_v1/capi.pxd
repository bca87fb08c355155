# The declarations of version 1, as released. Never change them: modules have been built on them.
from libc.stdint cimport int64_t


cdef enum:
    API_VERSION = 1

cdef enum Status:
    OK = 0
    BAD_ARGUMENT = -1
    NOT_FINITE = -2
    NO_MEMORY = -3

cdef enum PixelType:
    UINT8, UINT16, FLOAT32, FLOAT64

cdef enum Mapping:
    RAW, RI, U2, RIU2

cdef struct PlanData
ctypedef PlanData* Plan

cdef int api_version() noexcept nogil

cdef Plan plan_new(int points, double radius, Mapping mapping) noexcept nogil
cdef void plan_free(Plan plan) noexcept nogil

cdef int64_t plan_bins(Plan plan) noexcept nogil
cdef int plan_margin(Plan plan) noexcept nogil
cdef int plan_label_size(Plan plan) noexcept nogil

cdef int codes(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
               int64_t row_stride, int64_t column_stride, void* labels, int64_t label_row_stride) noexcept nogil

cdef int histogram(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
                   int64_t row_stride, int64_t column_stride, double* counts) noexcept nogil

cdef double chi2(const float* a, const float* b, int64_t bins) noexcept nogil
