"""The one driver: it cuts images into units of work, deals those to threads, and merges their totals.

Units are gathered into slabs of about 50 ms, and between slabs the driver checks for Ctrl-C. If an ROI is spread
over several units, each of them adds into private totals, and those are merged in the order of the units. So no
sum depends on which thread ran what.
"""
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from fastlbp._core.run.job cimport Job, Plan, Sink, first_roi
from fastlbp._core.platform.machine cimport for_each, waking_nanoseconds
from fastlbp._core.run.spans cimport Run, advance, before
from fastlbp._core.kernels.tile cimport Stage, round_up
from fastlbp._core.run.tiles cimport Unit, Workspace, run_tile, workspace_at, workspace_bytes


cdef enum:
    SLAB_UNITS = 1024
    SLAB_NANOSECONDS = 50_000_000
    SLAB_PRIVATE = 1 << 21  # doubles
    UNIT_PRIVATE = 1 << 18  # a job that would need more runs on one thread, straight into its totals


cdef class Program:
    """Stages and sinks as the driver wants them. program.py makes the arguments."""

    def __cinit__(self, stages, sinks, tables, **sizes):
        self.stages = <Stage*>calloc(len(stages) + 1, sizeof(Stage))
        self.sinks = <Sink*>calloc(len(sinks) + 1, sizeof(Sink))
        if not self.stages or not self.sinks:
            raise MemoryError
        for i, stage in enumerate(stages):
            self.stages[i] = stage
        for i, sink in enumerate(sinks):
            self.sinks[i] = sink
        self.tables = tables  # the stages point into them
        self.plan = Plan(
            self.stages, len(stages), self.sinks, len(sinks), sizes["tile_height"], sizes["tile_width"],
            sizes["halo"], sizes["row_margin"], sizes["column_margin"], sizes["scratch_bytes"], sizes["columns"],
            sizes["statistics"], sizes["cost"])

    @property
    def halo(self):
        return self.plan.halo

    @property
    def columns(self):
        return self.plan.columns

    @property
    def cost(self):
        return self.plan.cost

    def __dealloc__(self):
        free(self.stages)
        free(self.sinks)


# A unit that waits in a slab.
cdef struct Entry:
    Unit unit
    double* home  # where its private totals belong, or NULL if it has none
    Py_ssize_t private  # their place in the slab's, and their size
    Py_ssize_t size


cdef struct Slab:
    const Plan* plan
    Entry* entries
    Py_ssize_t count
    double nanoseconds
    bint serial
    double* private
    Py_ssize_t private_used, private_room
    double* pool  # if not NULL, every ROI adds to its worker's row of this
    Workspace* spaces
    void** blocks  # the workspaces' memory, taken when a worker is first needed
    int threads


cdef void run_unit(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Slab* slab = <Slab*>context
    cdef const Plan* plan = slab.plan
    cdef Entry* entry = &slab.entries[index]
    cdef Unit unit = entry.unit
    cdef Run rows = before(&unit.rows), columns
    if slab.pool:
        unit.totals, unit.roi_step = slab.pool + worker * plan.columns, 0
    elif entry.home:
        unit.totals = slab.private + entry.private
        memset(unit.totals, 0, entry.size * sizeof(double))
    while advance(&rows, &unit.rows, unit.job.row_spans, plan.tile_height):
        columns = before(&unit.columns)
        while advance(&columns, &unit.columns, unit.job.column_spans, plan.tile_width):
            run_tile(plan, &unit, &rows, &columns, &slab.spaces[worker])


cdef void merge(const Slab* slab, const Entry* entry) noexcept nogil:
    cdef Py_ssize_t length = entry.unit.rois_across * slab.plan.columns, row, i
    cdef const double* private = slab.private + entry.private
    cdef double* home = entry.home
    for row in range(entry.size // length):
        for i in range(length):
            home[i] += private[row * length + i]
        home += entry.unit.job.column_count * slab.plan.columns


cdef bint reserve(Slab* slab, int workers) noexcept nogil:
    cdef int worker
    if slab.private_used > slab.private_room:
        free(slab.private)
        slab.private, slab.private_room = <double*>malloc(slab.private_used * sizeof(double)), slab.private_used
        if not slab.private:
            return False
    for worker in range(workers):
        if not slab.blocks[worker]:
            slab.blocks[worker] = malloc(workspace_bytes(slab.plan) + 64)
            if not slab.blocks[worker]:
                return False
            slab.spaces[worker] = workspace_at(slab.plan, <char*>round_up(<Py_ssize_t>slab.blocks[worker], 64))
    return True


cdef Outcome flush(Slab* slab, SignalCheck check_signals) except RAISED nogil:
    """Run the units that have been gathered, and empty the slab."""
    cdef int workers = <int>min(<double>min(slab.threads, slab.count), slab.nanoseconds / waking_nanoseconds())
    cdef Py_ssize_t i
    workers = 1 if slab.serial else max(workers, 1)
    if not reserve(slab, workers):
        return OUT_OF_MEMORY
    for_each(run_unit, slab, slab.count, workers)
    for i in range(slab.count):
        if slab.entries[i].home:
            merge(slab, &slab.entries[i])
    slab.count, slab.nanoseconds, slab.serial, slab.private_used = 0, 0, False, 0
    if check_signals:
        check_signals()
    return DONE


cdef void add_unit(
    Slab* slab, const Job* job, Py_ssize_t image, const Run* rows, const Run* columns
) noexcept nogil:
    cdef Py_ssize_t width = slab.plan.columns
    cdef Py_ssize_t across = job.roi_count if job.regions.data else columns.last - columns.first
    cdef double* totals = job.totals + (first_roi(job, image) + rows.first * job.column_count + columns.first) * width
    cdef Entry* entry = &slab.entries[slab.count]
    slab.count += 1
    slab.nanoseconds += slab.plan.cost * (rows.stop - rows.start + 4) * (columns.stop - columns.start + 16)
    entry.unit = Unit(job, image, rows[0], columns[0], totals, job.column_count, width)
    entry.home, entry.size = NULL, (rows.last - rows.first) * across * width
    if slab.pool or not (rows.shared or columns.shared or job.joined):
        return
    # How the sums of a volume's window round must not depend on how many other windows the unit has.
    if (width if job.joined and not job.regions.data else entry.size) > UNIT_PRIVATE:
        slab.serial = True
        return
    entry.home, entry.private, entry.unit.rois_across = totals, slab.private_used, across
    slab.private_used += round_up(entry.size, 16)  # workers share no cache line


cdef Outcome add_job(Slab* slab, const Job* job, SignalCheck check_signals) except RAISED nogil:
    cdef const Plan* plan = slab.plan
    cdef Run all_rows = Run(plan.row_margin, job.height - plan.row_margin, 0, job.row_count, False, False), rows
    cdef Run all_columns = Run(plan.column_margin, job.width - plan.column_margin, 0, job.column_count, False, False)
    cdef Run columns
    # Merging a unit should cost far less than coding it.
    cdef Py_ssize_t growth = 1 if plan.columns * (job.roi_count if job.regions.data else 1) <= 4096 else 4, image
    cdef Outcome outcome
    for image in range(job.count):
        rows = before(&all_rows)
        while advance(&rows, &all_rows, job.row_spans, growth * max(plan.tile_height, 64)):
            columns = before(&all_columns)
            while advance(&columns, &all_columns, job.column_spans, max(plan.tile_width, 1024)):
                if (slab.count == SLAB_UNITS or slab.private_used > SLAB_PRIVATE
                        or slab.nanoseconds > <double>SLAB_NANOSECONDS * (1 if slab.serial else slab.threads)):
                    outcome = flush(slab, check_signals)
                    if outcome != DONE:
                        return outcome
                add_unit(slab, job, image, &rows, &columns)
    return DONE


cdef Outcome drive(
    const Plan* plan, const Job* jobs, Py_ssize_t job_count, int threads, bint pooled, SignalCheck check_signals
) except RAISED nogil:
    """Add to the jobs' totals. If `pooled`, all ROIs add to the first job's, which has a row for each thread."""
    cdef Outcome outcome = DONE
    cdef Py_ssize_t i
    cdef Slab slab
    memset(&slab, 0, sizeof(Slab))
    slab.plan, slab.threads = plan, threads
    slab.pool = jobs[0].totals if pooled else <double*>NULL
    slab.entries = <Entry*>malloc(SLAB_UNITS * sizeof(Entry))
    slab.spaces = <Workspace*>calloc(threads, sizeof(Workspace))
    slab.blocks = <void**>calloc(threads, sizeof(void*))
    try:
        if not (slab.entries and slab.spaces and slab.blocks):
            return OUT_OF_MEMORY
        for i in range(job_count):
            if outcome == DONE:
                outcome = add_job(&slab, &jobs[i], check_signals)
        if outcome == DONE:
            outcome = flush(&slab, NULL)
        for i in range(threads):
            if outcome == DONE and slab.spaces[i].has_nonfinite:
                outcome = NONFINITE
        return outcome
    finally:
        for i in range(threads if slab.blocks else 0):
            free(slab.blocks[i])
        free(slab.entries)
        free(slab.spaces)
        free(slab.blocks)
        free(slab.private)
