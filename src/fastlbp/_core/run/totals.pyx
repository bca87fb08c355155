"""Arithmetic on tables of totals, which have a row for each ROI. In NumPy each step would be a pass and a copy."""
from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastlbp._core.run.spans cimport Span
from fastlbp._core.run.views cimport View, row_of, view_of

import numpy as np

cdef double LARGEST_WHOLE_FLOAT = 1 << 24


cdef void add_range(
    const double* cells, Py_ssize_t width, Span wanted, Span last, const double* last_sum, double* total
) noexcept nogil:
    """The sum of the wanted cells, each of `width` numbers.

    `last_sum`, if given, is that of the `last` range, and may be `total` itself. Only the cells that have left or
    entered are then read.
    """
    cdef Py_ssize_t start = wanted.start, gone = wanted.start - last.start, j, k
    cdef const double* cell
    cdef const double* left
    if last_sum and wanted.start <= last.stop and 0 < gone <= wanted.stop - last.stop:
        for j in range(gone):
            left, cell = cells + (last.start + j) * width, cells + (last.stop + j) * width
            for k in range(width):
                total[k] = last_sum[k] - left[k] + cell[k]
            last_sum = total
        start = last.stop + gone
    else:
        for k in range(width):
            total[k] = 0
    for j in range(start, wanted.stop):
        cell = cells + j * width
        for k in range(width):
            total[k] += cell[k]


cdef inline Span span_at(const int64_t[:, ::1] ranges, Py_ssize_t i) noexcept nogil:
    return Span(ranges[max(i, 0), 0], ranges[max(i, 0), 1])


cdef void add_each_range(
    const double* cells, Py_ssize_t width, const int64_t[:, ::1] ranges, double* sums, bint exact
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(ranges.shape[0]):
        add_range(cells, width, span_at(ranges, i), span_at(ranges, i - 1),
                  sums + (i - 1) * width if exact and i else <double*>NULL, sums + i * width)


def add_ranges(const double[:, :, ::1] cells, const int64_t[:, ::1] ranges, double[:, :, ::1] sums, bint exact):
    """sums[:, i] = cells[:, start:stop].sum(1) for each range; ranges ascend.

    Whole numbers add without rounding, so with `exact` a sum is made from the one before it.
    """
    cdef Py_ssize_t outer
    with nogil:
        for outer in range(cells.shape[0]):
            add_each_range(&cells[outer, 0, 0], cells.shape[2], ranges, &sums[outer, 0, 0], exact)


def add_rectangles(
    const double[:, :, :, ::1] cells, const int64_t[:, ::1] rows, const int64_t[:, ::1] columns,
    double[:, :, :, ::1] sums, bint exact,
):
    """`add_ranges` along both axes of each image's cells, a row of windows at a time."""
    cdef double[::1] strip = np.empty(cells.shape[2] * cells.shape[3])
    cdef Py_ssize_t image, i
    with nogil:
        for image in range(cells.shape[0]):
            for i in range(rows.shape[0]):
                add_range(&cells[image, 0, 0, 0], strip.shape[0], span_at(rows, i), span_at(rows, i - 1),
                          &strip[0] if exact and i else <double*>NULL, &strip[0])
                add_each_range(&strip[0], cells.shape[3], columns, &sums[image, i, 0, 0], exact)


cdef void divide_row(
    const double* sums, Py_ssize_t width, double divisor, bint is_whole, Py_ssize_t itemsize, char* row
) noexcept nogil:
    cdef Py_ssize_t k
    if itemsize == 8:
        for k in range(width):
            (<double*>row)[k] = sums[k] / divisor
    elif is_whole and divisor <= LARGEST_WHOLE_FLOAT:  # the same quotients, four times as fast
        for k in range(width):
            (<float*>row)[k] = <float>sums[k] / <float>divisor
    else:
        for k in range(width):
            (<float*>row)[k] = <float>(sums[k] / divisor)


def write_features(totals, scales, bint normalize, bint are_counts, out, Py_ssize_t top, Py_ssize_t left):
    """Divide each row's sums by its scale, if there are scales, and by its number of pixels, if `normalize`.

    A row of `totals` is that number and then the sums. A scale of 0 gives zeros. `are_counts` says that every sum is a
    number of pixels. The quotients go to ``out[top:, left:]``, and the column after them is returned.
    """
    cdef View sums = view_of(totals), features = view_of(out, PyBUF_WRITABLE), scale = view_of(scales)
    cdef Py_ssize_t width = sums.width - 1, itemsize = features.raster.itemsize, i
    cdef const double* row
    cdef double divisor, factor
    if top + sums.height > features.height or left + width > features.width:
        raise ValueError("a descriptor's histograms have more bins than its size says")
    if features.width > 1 and (features.raster.column_step != itemsize or sums.raster.column_step != 8):
        raise ValueError("the items of a row must be adjacent")
    with nogil:
        for i in range(sums.height):
            row = <double*>row_of(&sums, i)
            divisor = max(row[0], 1.0) if normalize else 1.0
            if scale.raster.data:
                factor = (<double*>(scale.raster.data + i * scale.raster.column_step))[0]
                divisor *= factor if factor > 0 else INFINITY
            divide_row(row + 1, width, divisor, are_counts and normalize and not scale.raster.data, itemsize,
                       row_of(&features, top + i) + left * itemsize)
    return left + width
