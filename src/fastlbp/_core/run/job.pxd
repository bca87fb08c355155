# A program, and a stack of images to run it on.
from libc.stdint cimport uint64_t

from fastlbp._core.run.spans cimport Span
from fastlbp._core.kernels.tile cimport Format, Raster, Stage


cdef struct Sink:
    Stage stage
    Py_ssize_t column  # of the totals: the number of pixels counted, and then the sink's own sums
    Py_ssize_t row_margin, column_margin  # pixels this near the image's edge are not counted...
    Py_ssize_t row_reach, column_reach  # ...nor are those this near a missing pixel
    Py_ssize_t marks  # the padded plane in which the loader marks missing pixels


cdef struct Plan:
    const Stage* stages
    Py_ssize_t stage_count
    const Sink* sinks
    Py_ssize_t sink_count
    Py_ssize_t tile_height, tile_width
    Py_ssize_t halo  # the farthest that any stage reads past the tile
    Py_ssize_t row_margin, column_margin  # the least of the sinks'
    Py_ssize_t scratch_bytes
    Py_ssize_t columns  # of the totals
    Py_ssize_t statistics  # for each ROI
    double cost  # roughly, in nanoseconds a pixel


# Each region of interest (ROI) gets its own totals. The ROIs of an image are its labelled regions if it has any,
# and otherwise the rectangles that each row span makes with each column span.
cdef struct Job:
    Py_ssize_t count, height, width
    Raster images, missing, masks, regions, map, map_missing  # all but the first may have no data
    Py_ssize_t image_step, missing_step, mask_step, region_step, map_step  # in bytes, from one image to the next
    bint joined  # the images are slices of a volume, and share one set of ROIs with its totals and statistics
    Format format
    const Span* row_spans
    const Span* column_spans
    Py_ssize_t row_count, column_count
    const uint64_t* region_ids  # ascending
    Py_ssize_t roi_count  # in one image
    double* totals  # [image][ROI][column]
    const double* statistics  # [image][ROI][statistic]


cdef inline Py_ssize_t first_roi(const Job* job, Py_ssize_t image) noexcept nogil:
    """Where an image's ROIs start, in the totals and in the statistics."""
    return 0 if job.joined else image * job.roi_count
