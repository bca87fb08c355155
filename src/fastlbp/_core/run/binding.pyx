"""Hand NumPy arrays to the driver."""
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free

from fastlbp._core.kernels.tile cimport Format, Raster
from fastlbp._core.run.driver cimport NONFINITE, OUT_OF_MEMORY, Outcome, Program, drive
from fastlbp._core.run.job cimport Job
from fastlbp._core.run.spans cimport Span
from fastlbp._core.run.views cimport View, view_of

from numpy import ndarray

from fastlbp._core.run.lazy import missing_pixels


cdef const Span* spans_of(axis, Span* whole, Py_ssize_t size, Py_ssize_t* count) except NULL:
    cdef View view = view_of(None if axis is None else axis.spans)
    whole[0] = Span(0, size)
    count[0] = view.height
    return whole if axis is None else <Span*>view.raster.data


cdef int describe(Job* job, Span* wholes, stack) except -1:
    pixels, pixel_format, mask, rows, columns, region_map, region_ids, _, _ = stack
    cdef View images = view_of(pixels), masks = view_of(mask), ids, regions
    cdef View missing = view_of(None if type(pixels) is ndarray else missing_pixels(pixels))
    job.missing, job.missing_step = missing.raster, missing.step
    job.images, job.image_step = images.raster, images.step
    job.count, job.height, job.width = images.count, images.height, images.width
    job.masks, job.mask_step = masks.raster, masks.step
    _, floating, offset, zero, tolerance, split_sums = pixel_format
    job.format = Format(floating, offset, zero, tolerance, split_sums)
    job.row_spans = spans_of(rows, &wholes[0], job.height, &job.row_count)
    job.column_spans = spans_of(columns, &wholes[1], job.width, &job.column_count)
    job.roi_count = job.row_count * job.column_count
    if region_map is not None:
        ids, regions = view_of(region_ids), view_of(region_map)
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
    Program program, list stacks, totals, statistics, int threads, bint pooled=False, tuple maps=None,
    bint joined=False,
):
    """Add each ROI's sums to its row of `totals`, and say whether a NaN or an infinity was met.

    The stacks' ROIs follow each other in `totals` and `statistics`, which are contiguous float64. If `joined`, the
    images of each stack are slices of a volume, and share their ROIs.

    `maps` is the array that a map goes to, one for its missing items or None, and the pixel that their first item
    belongs to. The second starts out true, and becomes false for each item that no missing pixel affects.
    """
    out, out_missing, corner = maps or (None, None, None)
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
