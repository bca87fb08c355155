# One tile's road: find whose pixels these are, run the stages, and hand each ROI's patch to the sinks.
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from fastlbp._core.run.job cimport Job, Plan, Sink, first_roi
from fastlbp._core.run.spans cimport Run
from fastlbp._core.kernels.tile cimport Patch, Raster, SinkKernel, StageKernel, Tile, round_up


# A rectangle of one image that one worker takes whole.
cdef struct Unit:
    const Job* job
    Py_ssize_t image
    Run rows, columns
    double* totals  # of its first ROI
    Py_ssize_t rois_across  # from one row of ROIs to the next in `totals`
    Py_ssize_t roi_step  # doubles from one ROI to the next


# What a worker needs beside the plan's scratch buffer.
cdef struct Workspace:
    char* scratch
    uint8_t* mask
    uint8_t* clean
    uint64_t* ids
    Patch* patches
    bint has_nonfinite


ctypedef fused region_id:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline Py_ssize_t mask_bytes(const Plan* plan) noexcept nogil:
    return plan.tile_height * plan.tile_width + 128


cdef inline Py_ssize_t workspace_bytes(const Plan* plan) noexcept nogil:
    return round_up(plan.scratch_bytes + 2 * mask_bytes(plan) + plan.tile_width * sizeof(uint64_t)
                    + plan.tile_height * plan.tile_width * sizeof(Patch), 4096)


cdef inline Workspace workspace_at(const Plan* plan, char* memory) noexcept nogil:
    cdef Workspace space
    space.scratch = memory
    space.mask = <uint8_t*>memory + plan.scratch_bytes
    space.clean = space.mask + mask_bytes(plan)
    space.ids = <uint64_t*>(space.clean + mask_bytes(plan))
    space.patches = <Patch*>(space.ids + plan.tile_width)
    space.has_nonfinite = False
    return space


cdef inline const char* row_of(const Raster* raster, const Tile* tile, Py_ssize_t y) noexcept nogil:
    return raster.data + (tile.top + y) * raster.row_step + tile.left * raster.column_step


cdef inline Py_ssize_t load_mask(const Raster* mask, const Tile* tile, uint8_t* plane) noexcept nogil:
    """Returns the number of pixels that it leaves in."""
    cdef Py_ssize_t step = mask.column_step, width = tile.width, y, x
    cdef const char* row
    cdef uint8_t* counted
    for y in range(tile.height):
        row, counted = row_of(mask, tile, y), plane + y * tile.stride
        for x in range(width):
            counted[x] = row[x * step] != 0
    return count_pixels(plane, tile.stride, tile.height, width)


cdef inline Py_ssize_t count_pixels(
    const uint8_t* counted, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t count = 0, y, x
    cdef uint16_t in_row
    for y in range(height):
        in_row = 0
        for x in range(width):
            in_row += counted[y * stride + x]
        count += in_row
    return count


cdef inline Patch patch_for(const Plan* plan, const Unit* unit, Py_ssize_t local, Py_ssize_t roi) noexcept nogil:
    cdef Patch patch
    patch.counted = NULL
    patch.totals = unit.totals + local * unit.roi_step
    patch.statistics = unit.job.statistics + (first_roi(unit.job, unit.image) + roi) * plan.statistics
    return patch


cdef inline Py_ssize_t find_cells(
    const Plan* plan, const Unit* unit, const Run* rows, const Run* columns, Patch* patches
) noexcept nogil:
    cdef const Job* job = unit.job
    cdef Py_ssize_t count = 0, i, j
    cdef Patch patch
    for i in range(rows.first, rows.last):
        for j in range(columns.first, columns.last):
            patch = patch_for(plan, unit, (i - unit.rows.first) * unit.rois_across + j - unit.columns.first,
                              i * job.column_count + j)
            patch.top = max(job.row_spans[i].start, rows.start) - rows.start
            patch.left = max(job.column_spans[j].start, columns.start) - columns.start
            patch.height = min(job.row_spans[i].stop, rows.stop) - rows.start - patch.top
            patch.width = min(job.column_spans[j].stop, columns.stop) - columns.start - patch.left
            if patch.height > 0 and patch.width > 0:
                patches[count] = patch
                count += 1
    return count


cdef inline void read_ids(const region_id* first, Py_ssize_t step, Py_ssize_t count, uint64_t* ids) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        ids[x] = (<const region_id*>(<const char*>first + x * step))[0]


cdef inline Py_ssize_t roi_of(const Job* job, uint64_t region) noexcept nogil:
    """Its place among the regions wanted, or -1."""
    cdef Py_ssize_t low = 0, count = job.roi_count, half
    if region - job.region_ids[0] < <uint64_t>count and job.region_ids[region - job.region_ids[0]] == region:
        return region - job.region_ids[0]  # regions are usually numbered without gaps
    while count > 1:
        half = count // 2
        low += half if job.region_ids[low + half] <= region else 0
        count -= half
    return low if job.region_ids[low] == region else -1


cdef inline Py_ssize_t find_regions(
    const Plan* plan, const Unit* unit, const Tile* tile, const Workspace* space
) noexcept nogil:
    """A patch for each stretch of a row with one id. A row like the one above makes those patches taller."""
    cdef const Raster* regions = &unit.job.regions
    cdef Py_ssize_t step = regions.column_step, width = tile.width, count = 0, above = 0, y, x, end, roi
    cdef uint64_t* ids = space.ids
    cdef const char* row
    cdef Patch patch
    for y in range(tile.height):
        row = row_of(regions, tile, y) + unit.image * unit.job.region_step
        if y and step == regions.itemsize and memcmp(row, row - regions.row_step, width * step) == 0:
            for x in range(above, count):
                space.patches[x].height += 1
            continue
        if regions.itemsize == 1:
            read_ids(<const uint8_t*>row, step, width, ids)
        elif regions.itemsize == 2:
            read_ids(<const uint16_t*>row, step, width, ids)
        elif regions.itemsize == 4:
            read_ids(<const uint32_t*>row, step, width, ids)
        else:
            read_ids(<const uint64_t*>row, step, width, ids)
        above, x = count, 0
        while x < width:
            end = x + 1
            while end < width and ids[end] == ids[x]:
                end += 1
            roi = roi_of(unit.job, ids[x])
            if roi >= 0:
                patch = patch_for(plan, unit, roi, roi)
                patch.top, patch.left, patch.height, patch.width = y, x, 1, end - x
                space.patches[count] = patch
                count += 1
            x = end
    return count


cdef inline void leave_out_missing(
    const Sink* sink, const Tile* tile, const uint8_t* mask, uint8_t* clean
) noexcept nogil:
    """The mask, less the pixels that have a missing one within the sink's reach."""
    cdef Py_ssize_t reach = sink.column_reach, end = tile.width + reach, y, x, start, left, right, near
    cdef const uint8_t* marks
    if mask:
        memcpy(clean, mask, tile.area)
    else:
        memset(clean, 1, tile.area)
    for y in range(-sink.row_reach, tile.height + sink.row_reach):
        marks = <uint8_t*>tile.scratch + sink.marks + y * tile.pitch
        x = -reach
        while memchr(marks + x, 1, end - x):
            start = x = <const uint8_t*>memchr(marks + x, 1, end - x) - marks
            while x < end and marks[x]:
                x += 1
            left, right = max(start - reach, 0), min(x + reach, tile.width)
            for near in range(max(y - sink.row_reach, 0), min(y + sink.row_reach + 1, tile.height)):
                memset(clean + near * tile.stride + left, 0, right - left)


cdef inline void run_sink(const Sink* sink, const Tile* tile, const uint8_t* counted) noexcept nogil:
    """Hand the sink each patch, less the margin of the image, and count the pixels that it gets."""
    cdef Py_ssize_t top = sink.row_margin - tile.top, bottom = tile.image_height - sink.row_margin - tile.top
    cdef Py_ssize_t left = sink.column_margin - tile.left, right = tile.image_width - sink.column_margin - tile.left
    cdef Py_ssize_t i, pixels
    cdef const Patch* whole
    cdef Patch patch
    for i in range(tile.patch_count):
        whole = &tile.patches[i]
        patch.top, patch.left = max(whole.top, top), max(whole.left, left)
        patch.height = min(whole.top + whole.height, bottom) - patch.top
        patch.width = min(whole.left + whole.width, right) - patch.left
        if patch.height <= 0 or patch.width <= 0:
            continue
        pixels = patch.height * patch.width
        if counted:
            pixels = count_pixels(
                counted + patch.top * tile.stride + patch.left, tile.stride, patch.height, patch.width)
        if pixels:
            whole.totals[sink.column] += pixels
            patch.totals, patch.statistics = whole.totals + sink.column + 1, whole.statistics
            patch.counted = counted if pixels < patch.height * patch.width else <const uint8_t*>NULL
            (<SinkKernel>sink.stage.kernel)(&sink.stage, tile, &patch)


cdef inline void run_tile(
    const Plan* plan, const Unit* unit, const Run* rows, const Run* columns, Workspace* space
) noexcept nogil:
    cdef const Job* job = unit.job
    cdef uint8_t* mask = NULL
    cdef Raster masks = job.masks
    cdef Py_ssize_t i, pixels
    cdef Tile tile
    tile.scratch = space.scratch
    tile.top, tile.height = rows.start, rows.stop - rows.start
    tile.left, tile.width = columns.start, columns.stop - columns.start
    tile.rows, tile.stride = round_up(tile.height, 8), round_up(tile.width, 16)
    tile.pitch = round_up(tile.width + 2 * plan.halo, 16)
    tile.area = tile.rows * tile.stride
    tile.image_height, tile.image_width = job.height, job.width
    tile.image, tile.missing, tile.format = job.images, job.missing, job.format
    tile.image.data += unit.image * job.image_step
    tile.missing.data += unit.image * job.missing_step
    tile.map, tile.map_missing = job.map, job.map_missing
    tile.map.data += unit.image * job.map_step
    tile.map_written, tile.has_missing, tile.has_nonfinite = False, False, False

    if masks.data:
        masks.data += unit.image * job.mask_step
        pixels = load_mask(&masks, &tile, space.mask)
        if not pixels:
            return
        if pixels < tile.height * tile.width:
            mask = space.mask
    tile.patches = space.patches
    if job.regions.data:
        tile.patch_count = find_regions(plan, unit, &tile, space)
    else:
        tile.patch_count = find_cells(plan, unit, rows, columns, space.patches)
    if not tile.patch_count:
        return

    i = 0
    while i < plan.stage_count:
        (<StageKernel>plan.stages[i].kernel)(&plan.stages[i], &tile)
        i += 1 + plan.stages[i].readers

    space.has_nonfinite |= tile.has_nonfinite
    for i in range(plan.sink_count):
        if tile.has_missing:
            leave_out_missing(&plan.sinks[i], &tile, mask, space.clean)
        run_sink(&plan.sinks[i], &tile, space.clean if tile.has_missing else mask)
