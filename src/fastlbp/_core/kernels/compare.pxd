# Compare a block of queries with a range of the gallery, and keep every distance or only the k least.
#
# A search skips work that cannot change its result. It abandons the flat terms of a panel once every model in it
# is farther than the k nearest so far. Rolled terms cost up to P times as much as flat ones, so it computes them
# only for the models that a cheap lower bound does not rule out.
from libc.math cimport INFINITY

from fastlbp._core.kernels.comparison cimport (
    GALLERY_BLOCK, LOG_LIKELIHOOD, QUERY_BLOCK, Comparison, Layout, Shortlist, Term, is_rolled, offer, shortlist_at,
)
from fastlbp._core.kernels.measures cimport FIRST_CHECK, all_reach, flat_distance, rolled_bound, rolled_distance
from fastlbp._core.kernels.vector cimport LANES, all_real, load_real, prefetch, real, store_real, vreal


cdef enum:
    PANELS_AHEAD = 4  # how far a search prefetches


cdef inline double beyond(double distance) noexcept nogil:
    """A little more than a distance that is not negative: enough to cover the rounding of a sum of terms."""
    return distance * 1.0001 + 1e-30


cdef inline const real* flat_query(const Comparison* job, Py_ssize_t query) noexcept nogil:
    return <const real*>job.queries.flat + query * job.layout.flat_size


cdef inline const real* panel_at(const Comparison* job, Py_ssize_t first_model) noexcept nogil:
    return <const real*>job.gallery.flat + first_model * job.layout.flat_size


cdef inline vreal sum_flat_terms(
    const Layout* layout, const real* query, const real* panel, const vreal* limit
) noexcept nogil:
    """For each model of a panel. If there is a limit and all of them pass it, the result may be infinity."""
    cdef vreal total = all_real(0), term_limit
    cdef const Term* term
    cdef Py_ssize_t t
    for t in range(layout.term_count):
        term = &layout.terms[t]
        if is_rolled(term):
            continue
        if limit:
            term_limit = (limit[0] - total) / all_real(term.weight)
        total += flat_distance(term, query, panel, &term_limit if limit else <vreal*>NULL) * all_real(term.weight)
        if limit and t + 1 < layout.term_count and all_reach(total, limit[0]):
            return all_real(INFINITY)
    return total


cdef inline vreal bound_rolled_terms(const Layout* layout, const real* query, const real* panel) noexcept nogil:
    """A lower bound on the sum of the rolled terms, for each model of a panel."""
    cdef vreal total = all_real(0)
    cdef Py_ssize_t t
    for t in range(layout.term_count):
        if is_rolled(&layout.terms[t]):
            total += rolled_bound(&layout.terms[t], query, panel) * all_real(layout.terms[t].weight)
    return total


cdef inline real add_rolled_terms(
    const Comparison* job, Py_ssize_t query, Py_ssize_t model, real total, double farthest
) noexcept nogil:
    """The whole distance, given the flat terms' total. If it is above `farthest`, the result may be infinity."""
    cdef const Layout* layout = &job.layout
    cdef const Term* term
    cdef Py_ssize_t t
    for t in range(layout.term_count):
        term = &layout.terms[t]
        if is_rolled(term) and term.weight:
            total += <real>term.weight * rolled_distance(
                term,
                <real*>job.queries.rolled + 2 * (query * layout.rolled_size + term.rolled_offset),
                <real*>job.gallery.rolled + model * layout.rolled_size + term.rolled_offset,
                job.queries.peaks + 2 * (query * layout.term_count + t),
                job.gallery.peaks + 2 * (model * layout.term_count + t),
                (beyond(farthest) - total) / term.weight)
    return total


cdef inline void fill_matrix(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t queries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef real sums[LANES]
    cdef Py_ssize_t first, query, lane
    cdef real* row
    for first from start <= first < stop by LANES:
        for query in range(first_query, first_query + queries):
            row = <real*>(job.matrix + query * job.matrix_stride) + first
            store_real(sums, sum_flat_terms(&job.layout, flat_query(job, query), panel_at(job, first), NULL))
            if job.layout.rolled_size or first + LANES > stop:
                for lane in range(min(<Py_ssize_t>LANES, stop - first)):
                    row[lane] = add_rolled_terms(job, query, first + lane, sums[lane], INFINITY)
            else:
                store_real(row, load_real(sums))


cdef inline void search_flat(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t queries, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t share,
) noexcept nogil:
    """Improve the shortlists under a metric that has no rolled term."""
    cdef real sums[LANES]
    cdef Py_ssize_t first, query, lane, offset
    cdef Py_ssize_t usually_read = min(2 * <Py_ssize_t>FIRST_CHECK, job.layout.flat_size) * LANES
    cdef bint may_abandon = job.layout.terms[0].measure != LOG_LIKELIHOOD  # whose summands can be negative
    cdef Shortlist best
    cdef vreal limit, total
    for first from start <= first < stop by LANES:
        # Abandoned panels leave gaps in what is read, which defeat the processor's own prefetching.
        if first + PANELS_AHEAD * LANES < stop:
            for offset from 0 <= offset < usually_read by 64 // sizeof(real):
                prefetch(panel_at(job, first + PANELS_AHEAD * LANES) + offset)
        for query in range(first_query, first_query + queries):
            best = shortlist_at(&job.best, query * job.shares + share)
            limit = all_real(beyond(best.distances[0]) if may_abandon else INFINITY)
            total = sum_flat_terms(&job.layout, flat_query(job, query), panel_at(job, first), &limit)
            if all_reach(total, limit):
                continue
            store_real(sums, total)
            for lane in range(min(<Py_ssize_t>LANES, stop - first)):
                offer(&best, sums[lane], job.first_index + first + lane)


cdef inline void offer_unless_ruled_out(
    const Comparison* job, const Shortlist* best, Py_ssize_t query, Py_ssize_t first, Py_ssize_t count,
    const real* flat_sums, const real* bounds,
) noexcept nogil:
    """Offer `count` models. The one with the least bound goes first, since a near model rules out the most."""
    cdef Py_ssize_t i, likeliest = 0
    for i in range(count):
        if bounds[i] < bounds[likeliest]:
            likeliest = i
    for i in range(likeliest, likeliest + count):
        i -= count if i >= count else 0
        if bounds[i] <= best.distances[0]:
            offer(best, add_rolled_terms(job, query, first + i, flat_sums[i], best.distances[0]),
                  job.first_index + first + i)


cdef inline void search_rolled(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t queries, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t share, real* scratch,
) noexcept nogil:
    """Improve the shortlists under a metric that has a rolled term."""
    cdef real* flat_sums = scratch  # [query][model], as are the bounds
    cdef real* bounds = scratch + QUERY_BLOCK * GALLERY_BLOCK
    cdef Py_ssize_t first, count, q, i
    cdef const real* query
    cdef const real* panel
    cdef Shortlist best
    cdef vreal total
    for first from start <= first < stop by GALLERY_BLOCK:
        count = min(<Py_ssize_t>GALLERY_BLOCK, stop - first)
        for i from 0 <= i < count by LANES:
            for q in range(queries):
                query, panel = flat_query(job, first_query + q), panel_at(job, first + i)
                total = sum_flat_terms(&job.layout, query, panel, NULL)
                store_real(flat_sums + q * GALLERY_BLOCK + i, total)
                store_real(bounds + q * GALLERY_BLOCK + i,
                           total * all_real(0.9999) + bound_rolled_terms(&job.layout, query, panel))
        for q in range(queries):
            best = shortlist_at(&job.best, (first_query + q) * job.shares + share)
            offer_unless_ruled_out(job, &best, first_query + q, first, count, flat_sums + q * GALLERY_BLOCK,
                                   bounds + q * GALLERY_BLOCK)


cdef inline void compare(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t share, void* scratch
) noexcept nogil:
    """Compare up to QUERY_BLOCK queries with models `start` to `stop`. `start` is a multiple of MAX_LANES.

    `share` selects each query's shortlist. A search with rolled terms needs 2 * QUERY_BLOCK * GALLERY_BLOCK reals
    of `scratch`, which is too much for the stack of a thread.
    """
    cdef Py_ssize_t queries = min(<Py_ssize_t>QUERY_BLOCK, job.queries.count - first_query)
    if job.matrix:
        fill_matrix(job, first_query, queries, start, stop)
    elif job.layout.rolled_size:
        search_rolled(job, first_query, queries, start, stop, share, <real*>scratch)
    else:
        search_flat(job, first_query, queries, start, stop, share)
