"""The C-level interface. capi.pxd documents it."""
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastlbp._core.run cimport job
from fastlbp._core.run.driver cimport DONE, NONFINITE, Outcome, Program, drive
from fastlbp._core.run.spans cimport Span
from fastlbp._core.kernels.tile cimport Format, Raster

import numpy as np

from fastlbp._core.kernels.definitions import LARGEST_FLOAT
from fastlbp._core.plan.program import build_pass
from fastlbp._core.run.formats import fixed_format
from fastlbp.descriptors import LBP
from fastlbp._extract.maps import lbp_operator

MAPPINGS = ("raw", "ri", "u2", "riu2")
DTYPES = (np.uint8, np.uint16, np.float32, np.float64, np.int16)  # in the order of PixelType
cdef double LARGEST_USABLE = LARGEST_FLOAT


cdef struct Route:
    const job.Plan* codes
    const job.Plan* histogram
    Format format
    Py_ssize_t itemsize


cdef struct PlanData:
    Route routes[5]  # for each PixelType
    void* programs  # a Python list that keeps the routes alive
    int64_t bins
    int margin, label_size


cdef int api_version() noexcept nogil:
    return API_VERSION


cdef int prepare(Plan plan, int points, double radius, Mapping mapping) except -1:
    cdef Program codes_program, histogram_program
    name = MAPPINGS[<unsigned int>mapping] if 0 <= <int>mapping < 4 else None
    descriptor, programs = LBP(points, radius, name), []
    operator = lbp_operator(points, radius, name, "bilinear", "valid")
    for i, dtype in enumerate(map(np.dtype, DTYPES)):
        pixel_type, floating, offset, zero, tolerance, split_sums = fixed_format(dtype)
        codes_program = operator.pass_for(pixel_type).program
        histogram_program = build_pass([descriptor.histograms_alone(pixel_type)[0].reduction]).program
        programs += [codes_program, histogram_program]
        plan.routes[i] = Route(&codes_program.plan, &histogram_program.plan,
                               Format(floating, offset, zero, tolerance, split_sums), dtype.itemsize)
    plan.bins, plan.margin, plan.label_size = descriptor.size, descriptor.needs.margin, operator.dtype.itemsize
    Py_INCREF(programs)
    plan.programs = <void*>programs
    return 0


cdef Plan plan_new(int points, double radius, Mapping mapping) noexcept nogil:
    cdef Plan plan = <Plan>calloc(1, sizeof(PlanData))
    if plan:
        with gil:
            try:
                prepare(plan, points, radius, mapping)
            except (ValueError, MemoryError):
                pass
        if not plan.programs:
            free(plan)
            return NULL
    return plan


cdef void plan_free(Plan plan) noexcept nogil:
    if plan:
        with gil:
            Py_DECREF(<object>plan.programs)
        free(plan)


cdef int64_t plan_bins(Plan plan) noexcept nogil:
    return plan.bins if plan else BAD_ARGUMENT


cdef int plan_margin(Plan plan) noexcept nogil:
    return plan.margin if plan else BAD_ARGUMENT


cdef int plan_label_size(Plan plan) noexcept nogil:
    return plan.label_size if plan else BAD_ARGUMENT


cdef bint acceptable(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width) noexcept nogil:
    return plan and pixels and 0 <= <int>pixel_type < 5 and min(height, width) > 2 * plan.margin


cdef int run(const job.Plan* program, const Route* route, Raster image, Py_ssize_t height, Py_ssize_t width,
             Raster mask, Raster labels, double* totals) noexcept nogil:
    cdef Span rows = Span(0, height), columns = Span(0, width)
    cdef job.Job task
    memset(&task, 0, sizeof(task))
    task.count, task.height, task.width = 1, height, width
    task.images, task.masks, task.map, task.format, task.totals = image, mask, labels, route.format, totals
    task.row_spans, task.column_spans, task.row_count, task.column_count, task.roi_count = &rows, &columns, 1, 1, 1
    cdef Outcome outcome = drive(program, &task, 1, 1, False, NULL)
    return OK if outcome == DONE else NOT_FINITE if outcome == NONFINITE else NO_MEMORY


cdef int codes(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
               int64_t row_stride, int64_t column_stride, void* labels, int64_t label_row_stride) noexcept nogil:
    cdef double counted = 0
    if not labels or not acceptable(plan, pixels, pixel_type, height, width):
        return BAD_ARGUMENT
    cdef const Route* route = &plan.routes[<int>pixel_type]
    cdef char* corner = <char*>labels - plan.margin * (label_row_stride + plan.label_size)
    return run(route.codes, route, Raster(<char*>pixels, row_stride, column_stride, route.itemsize), height, width,
               Raster(NULL, 0, 0, 0), Raster(corner, label_row_stride, plan.label_size, plan.label_size), &counted)


cdef bint is_finite_under(Raster mask, Raster image, int64_t height, int64_t width) noexcept nogil:
    """Whether every pixel that the mask marks is a usable number. The image holds floats."""
    cdef int64_t y, x
    cdef const char* pixel
    cdef double value
    for y in range(height):
        for x in range(width):
            if mask.data[y * mask.row_step + x * mask.column_step]:
                pixel = image.data + y * image.row_step + x * image.column_step
                value = (<const float*>pixel)[0] if image.itemsize == 4 else (<const double*>pixel)[0]
                if not fabs(value) <= LARGEST_USABLE:
                    return False
    return True


cdef int masked_histogram(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
                          int64_t row_stride, int64_t column_stride, const uint8_t* mask,
                          int64_t mask_row_stride, int64_t mask_column_stride, double* counts) noexcept nogil:
    if not counts or not acceptable(plan, pixels, pixel_type, height, width):
        return BAD_ARGUMENT
    cdef const Route* route = &plan.routes[<int>pixel_type]
    cdef Raster image = Raster(<char*>pixels, row_stride, column_stride, route.itemsize)
    cdef Raster marks = Raster(<char*>mask, mask_row_stride, mask_column_stride, 1)
    cdef double* totals = <double*>calloc(1 + plan.bins, sizeof(double))  # the pixels counted, then the bins
    if not totals:
        return NO_MEMORY
    cdef int status = run(route.histogram, route, image, height, width, marks, Raster(NULL, 0, 0, 0), totals)
    # The driver treats each NaN as a missing pixel, which is right if the mask leaves them all out.
    if status == NOT_FINITE and mask and is_finite_under(marks, image, height, width):
        status = OK
    if status == OK:
        memcpy(counts, totals + 1, plan.bins * sizeof(double))
    free(totals)
    return status


cdef int histogram(Plan plan, const void* pixels, PixelType pixel_type, int64_t height, int64_t width,
                   int64_t row_stride, int64_t column_stride, double* counts) noexcept nogil:
    return masked_histogram(plan, pixels, pixel_type, height, width, row_stride, column_stride, NULL, 0, 0, counts)


cdef double chi2(const float* a, const float* b, int64_t bins) noexcept nogil:
    # The distance kernels work on packed blocks, which one pair would not pay for.
    cdef double total = 0, x, y
    cdef int64_t i
    if not a or not b or bins < 0:
        return NAN
    for i in range(bins):
        x, y = a[i], b[i]
        if not (0 <= x < INFINITY and 0 <= y < INFINITY):
            return NAN
        total += (x - y) * (x - y) / (x + y + 1e-300)
    return total
