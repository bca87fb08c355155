# A program, and a stack of images to run it on.
from libc.stdint cimport uint64_t

from fastlbp._core.run.spans cimport Span
from fastlbp._core.kernels.tile cimport Format, Raster, Stage


cdef struct Sink:
    Stage stage
    Py_ssize_t column  # of the totals: the number of pixels counted, and then the sink's own sums
    Py_ssize_t margin  # pixels this near the image's edge are not counted...
    Py_ssize_t reach  # ...nor those this near an unusable number,
    Py_ssize_t marks  # as this padded plane has them


cdef struct Plan:
    const Stage* stages
    Py_ssize_t stage_count
    const Sink* sinks
    Py_ssize_t sink_count
    Py_ssize_t tile_height, tile_width
    Py_ssize_t halo  # the farthest that any stage reads past the tile
    Py_ssize_t margin  # the least of the sinks'
    Py_ssize_t scratch_bytes
    Py_ssize_t columns  # of the totals
    Py_ssize_t statistics  # for each ROI
    double cost  # roughly, in nanoseconds a pixel


# Totals go to *ROIs*. In each image these are the products of a row span and a column span, or the regions.
cdef struct Job:
    Py_ssize_t count, height, width
    Raster images, masks, regions, maps  # all but the first may have no data
    Py_ssize_t image_step, mask_step
    Format format
    const Span* row_spans
    const Span* column_spans
    Py_ssize_t row_count, column_count
    const uint64_t* region_ids  # ascending
    Py_ssize_t roi_count  # in one image
    double* totals  # [image][ROI][column]
    const double* statistics  # [image][ROI][statistic]
