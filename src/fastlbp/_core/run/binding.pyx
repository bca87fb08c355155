"""Hand NumPy arrays to the driver."""
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free

from fastlbp._core.kernels.tile cimport Format, Raster
from fastlbp._core.run.driver cimport NONFINITE, OUT_OF_MEMORY, Outcome, Program, drive
from fastlbp._core.run.job cimport Job
from fastlbp._core.run.spans cimport Span

from fastlbp._core.run.lazy import missing_pixels


cdef struct View:
    Raster raster  # of the last two axes
    Py_ssize_t count, height, width
    Py_ssize_t step  # along the first of three axes


cdef View view_of(array, int flags=0) except *:
    """Where an array of one to three axes lies. The caller holds on to the array, and so to its memory."""
    cdef View view = View(Raster(NULL, 0, 0, 0), 1, 1, 0, 0)
    cdef Py_buffer buffer
    if array is None:
        return view
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES | flags)
    cdef int last = buffer.ndim - 1
    view.raster = Raster(<char*>buffer.buf, 0, buffer.strides[last], buffer.itemsize)
    view.width = buffer.shape[last]
    if last >= 1:
        view.height, view.raster.row_step = buffer.shape[last - 1], buffer.strides[last - 1]
    if last == 2:
        view.count, view.step = buffer.shape[0], buffer.strides[0]
    PyBuffer_Release(&buffer)
    return view


cdef const Span* spans_of(axis, Span* whole, Py_ssize_t size, Py_ssize_t* count) except NULL:
    cdef View view = view_of(None if axis is None else axis.spans)
    whole[0] = Span(0, size)
    count[0] = view.height
    return whole if axis is None else <Span*>view.raster.data


cdef int describe(Job* job, Span* wholes, stack) except -1:
    cdef View images = view_of(stack.pixels), masks = view_of(stack.mask), ids, regions
    cdef View missing = view_of(missing_pixels(stack.pixels))
    job.missing, job.missing_step = missing.raster, missing.step
    job.images, job.image_step = images.raster, images.step
    job.count, job.height, job.width = images.count, images.height, images.width
    job.masks, job.mask_step = masks.raster, masks.step
    _, floating, offset, zero, tolerance, split_sums = stack.format
    job.format = Format(floating, offset, zero, tolerance, split_sums)
    job.row_spans = spans_of(stack.rows, &wholes[0], job.height, &job.row_count)
    job.column_spans = spans_of(stack.columns, &wholes[1], job.width, &job.column_count)
    job.roi_count = job.row_count * job.column_count
    if stack.regions is not None:
        ids, regions = view_of(stack.region_ids), view_of(stack.regions)
        job.regions, job.region_step = regions.raster, regions.step
        job.region_ids, job.roi_count = <uint64_t*>ids.raster.data, ids.width
    return 0


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef Raster map_raster(array, corner) except *:
    """The raster of a map whose first item belongs to the image's pixel at `corner`."""
    cdef Raster raster = view_of(array, PyBUF_WRITABLE).raster
    if raster.data:
        raster.data -= <Py_ssize_t>corner[0] * raster.row_step + <Py_ssize_t>corner[1] * raster.itemsize
    return raster


def run(
    Program program, list stacks, totals, statistics, int threads, bint pooled=False, out=None, out_missing=None,
    corner=(0, 0), bint joined=False,
):
    """Add each ROI's sums to its row of `totals`, and say whether a NaN or an infinity was met.

    The stacks' ROIs follow each other in `totals` and `statistics`, which are contiguous float64. A map goes
    to `out`, whose first item belongs to the pixel at `corner`. `out_missing` has the same layout and starts out
    true; it becomes false for each item that no missing pixel affects. If `joined`, the images of each stack are
    slices of a volume, and share their ROIs.
    """
    cdef Py_ssize_t count = len(stacks), map_step = view_of(out).step, first = 0, i
    cdef double* all_totals = <double*>view_of(totals, PyBUF_WRITABLE).raster.data
    cdef double* all_statistics = <double*>view_of(statistics).raster.data
    cdef Raster map_out = map_raster(out, corner), map_missing = map_raster(out_missing, corner)
    cdef Job* jobs = <Job*>calloc(count, sizeof(Job) + 2 * sizeof(Span))
    cdef Outcome outcome
    if not jobs:
        raise MemoryError
    try:
        for i in range(count):
            describe(&jobs[i], <Span*>(jobs + count) + 2 * i, stacks[i])
            jobs[i].map, jobs[i].map_missing = map_out, map_missing
            jobs[i].map_step, jobs[i].joined = map_step, joined
            jobs[i].totals = all_totals + (0 if pooled else first * program.plan.columns)
            jobs[i].statistics = all_statistics + first * program.plan.statistics
            first += (1 if joined else jobs[i].count) * jobs[i].roi_count
        with nogil:
            outcome = drive(&program.plan, jobs, count, threads, pooled, check_signals)
    finally:
        free(jobs)
    if outcome == OUT_OF_MEMORY:
        raise MemoryError
    return outcome == NONFINITE


def add_ranges(const double[:, :, ::1] cells, const int64_t[:, ::1] ranges, double[:, :, ::1] sums, bint exact):
    """sums[:, i] = cells[:, start:stop].sum(1) for each range; ranges ascend.

    Whole numbers add without rounding, so with `exact` a sum is made from the one before it.
    """
    cdef Py_ssize_t width = cells.shape[2], outer, i, start, j, k
    cdef double* total
    cdef const double* cell
    with nogil:
        for outer in range(cells.shape[0]):
            for i in range(ranges.shape[0]):
                total, start = &sums[outer, i, 0], ranges[i, 0]
                if exact and i and ranges[i - 1, 0] <= start <= ranges[i - 1, 1] <= ranges[i, 1]:
                    for k in range(width):
                        total[k] = total[k - width]
                    for j in range(ranges[i - 1, 0], start):
                        cell = &cells[outer, j, 0]
                        for k in range(width):
                            total[k] -= cell[k]
                    start = ranges[i - 1, 1]
                else:
                    for k in range(width):
                        total[k] = 0
                for j in range(start, ranges[i, 1]):
                    cell = &cells[outer, j, 0]
                    for k in range(width):
                        total[k] += cell[k]
