# A block of queries against a stretch of the gallery: every distance, or the k least.
#
# Terms that are not rolled come first, a panel at a time. Rolled terms cost P times as much, so a search
# computes them only for the models whose lower bound does not already rule them out.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastlbp._core.kernels.comparison cimport (
    EXHAUSTIVE, GALLERY_BLOCK, QUERY_BLOCK, Comparison, Layout, Shortlist, Term,
)
from fastlbp._core.kernels.measures cimport flat_distance, rolled_bound, rolled_distance
from fastlbp._core.kernels.vector cimport LANES, all_real, real, store_real, vreal


cdef inline bint worse(double distance, int64_t index, const Shortlist* best, Py_ssize_t at) noexcept nogil:
    return distance > best.distances[at] or (distance == best.distances[at] and index > best.indices[at])


cdef inline void offer(const Shortlist* best, double distance, int64_t index) noexcept nogil:
    """Replace the worst of the heap, if this is better. Of equal distances the earlier is better."""
    cdef Py_ssize_t at = 0, child
    if worse(distance, index, best, 0):
        return
    while 2 * at + 1 < best.k:
        child = 2 * at + 1
        if child + 1 < best.k and worse(best.distances[child + 1], best.indices[child + 1], best, child):
            child += 1
        if worse(distance, index, best, child):
            break
        best.distances[at], best.indices[at] = best.distances[child], best.indices[child]
        at = child
    best.distances[at], best.indices[at] = distance, index


cdef inline void compare_panel(
    const Layout* layout, const real* query, const real* panel, real* sums, real* bounds
) noexcept nogil:
    """The sum of the flat terms and, if `bounds` is given, a lower bound on the whole distance."""
    cdef vreal total = all_real(0), rest = all_real(0)
    cdef const Term* term
    cdef Py_ssize_t t
    for t in range(layout.term_count):
        term = &layout.terms[t]
        if term.measure < EXHAUSTIVE:
            total += flat_distance(term, query, panel) * all_real(term.weight)
        elif bounds:
            rest += rolled_bound(term, query, panel) * all_real(term.weight)
    store_real(sums, total)
    if bounds:
        store_real(bounds, total * all_real(0.9999) + rest)


cdef inline real add_rolled(const Comparison* job, Py_ssize_t q, Py_ssize_t g, real total, double worst) noexcept nogil:
    """The whole distance or, if that is worse than `worst`, perhaps only something that is worse too."""
    cdef const Layout* layout = &job.layout
    cdef const Term* term
    cdef Py_ssize_t t
    for t in range(layout.term_count):
        term = &layout.terms[t]
        if term.measure >= EXHAUSTIVE and term.weight:
            total += <real>term.weight * rolled_distance(
                term,
                <real*>job.queries.rolled + 2 * (q * layout.places + term.place),
                <real*>job.gallery.rolled + g * layout.places + term.place,
                job.queries.peaks + 2 * (q * layout.term_count + t),
                job.gallery.peaks + 2 * (g * layout.term_count + t),
                (worst * 1.0001 + 1e-30 - total) / term.weight)
    return total


cdef inline void search_block(
    const Comparison* job, const Shortlist* best, Py_ssize_t q, Py_ssize_t first, Py_ssize_t count,
    const real* sums, const real* bounds,
) noexcept nogil:
    cdef Py_ssize_t g, likeliest = 0
    if not job.layout.places:
        for g in range(count):
            if sums[g] <= best.distances[0]:
                offer(best, sums[g], job.first_index + first + g)
        return
    for g in range(count):
        if bounds[g] < bounds[likeliest]:
            likeliest = g
    for g in range(likeliest, likeliest + count):  # a near model early rules out the most
        g -= count if g >= count else 0
        if bounds[g] <= best.distances[0]:
            offer(best, add_rolled(job, q, first + g, sums[g], best.distances[0]), job.first_index + first + g)


cdef inline void compare(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t share
) noexcept nogil:
    """QUERY_BLOCK queries against models start to stop. `start` is a multiple of 16."""
    cdef real sums[QUERY_BLOCK][GALLERY_BLOCK]
    cdef real bounds[QUERY_BLOCK][GALLERY_BLOCK]
    cdef Py_ssize_t queries = min(<Py_ssize_t>QUERY_BLOCK, job.queries.count - first_query), slots = job.layout.slots
    cdef Py_ssize_t first, count, q, g, at
    cdef bint rolled = job.layout.places > 0
    cdef Shortlist best
    cdef real* row
    for first from start <= first < stop by GALLERY_BLOCK:
        count = min(<Py_ssize_t>GALLERY_BLOCK, stop - first)
        for g from 0 <= g < count by LANES:
            for q in range(queries):
                compare_panel(&job.layout, <real*>job.queries.flat + (first_query + q) * slots,
                              <real*>job.gallery.flat + (first + g) * slots, &sums[q][g],
                              &bounds[q][g] if rolled and not job.matrix else <real*>NULL)
        for q in range(queries):
            if job.matrix:
                row = <real*>(job.matrix + (first_query + q) * job.matrix_step) + first
                for g in range(count):
                    row[g] = sums[q][g]
                for g in range(count if rolled else 0):
                    row[g] = add_rolled(job, first_query + q, first + g, row[g], INFINITY)
            else:
                at = ((first_query + q) * job.shares + share) * job.best.k
                best = Shortlist(job.best.distances + at, job.best.indices + at, job.best.k)
                search_block(job, &best, first_query + q, first, count, sums[q], bounds[q])
