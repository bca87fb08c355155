# The data that search.pyx hands to the distance kernels. Features are float or double, as the kernel set's `real` is.
#
# A distance is a weighted sum of terms. A "rolled" term compares two u2 matrices under several circular shifts of
# their columns, and takes the least. Every other term is "flat": it pairs the bins in one fixed way.
#
# The gallery is stored in panels. A panel holds as many gallery vectors (models) as a SIMD vector has lanes,
# interleaved bin by bin, so that one pass over the bins compares a query with all of them.
from libc.stdint cimport int32_t, int64_t


# How a term is computed. The rolled measures come last: see `is_rolled`.
cdef enum Measure:
    CHI2, L1, L2, INTERSECTION, LOG_LIKELIHOOD, CROSS_SCALE, CROSS_SCALE_MIN, EXHAUSTIVE, PD1, PD2


cdef enum:
    MAX_LANES = 16  # a multiple of the models in a panel, under every instruction set
    QUERY_BLOCK = 16  # queries that are compared with a panel while it is in the cache
    GALLERY_BLOCK = 512  # models whose lower bounds are found before any of their rolled terms


# One term of the distance, over `rows * columns` features from `start` on. The rows are a pyramid's levels
# or those of a u2 matrix; any other term has one row.
cdef struct Term:
    Measure measure
    double weight
    Py_ssize_t start, rows, columns
    Py_ssize_t flat_offset  # where its features are in `Packed.flat`; a rolled term keeps its row sums there
    Py_ssize_t rolled_offset  # where a rolled term's matrix is in `Packed.rolled`


cdef struct Layout:
    const Term* terms
    Py_ssize_t term_count
    Py_ssize_t flat_size  # items of `Packed.flat` for each vector
    Py_ssize_t rolled_size  # items of `Packed.rolled` for each model; a query has twice as many


# Feature vectors, rearranged for the kernels.
cdef struct Packed:
    Py_ssize_t count
    bint is_gallery
    void* flat  # queries: [vector][bin]; gallery: [panel][bin][lane]
    void* rolled  # matrices column by column; a query's is stored twice in a row, so that a roll is an offset
    int32_t* peaks  # [vector][term][2]: the principal orientations


# The k nearest models so far for one query, as a binary heap with the farthest at the root.
cdef struct Shortlist:
    double* distances
    int64_t* indices
    Py_ssize_t k


cdef struct Comparison:
    Layout layout
    Packed queries, gallery
    int64_t first_index  # of these models in the whole gallery
    Py_ssize_t shares  # the models are split into this many parts, so that a few queries keep many threads busy
    char* matrix  # receives every distance, unless it is NULL
    Py_ssize_t matrix_stride  # in bytes
    Shortlist best  # if there is no matrix, the first of the shortlists: [query][share][k]


# packing.pack and compare.compare, which describe their parameters.
ctypedef Py_ssize_t (*PackKernel)(
    const Layout* layout, const Packed* packed, const char* vectors, Py_ssize_t stride, Py_ssize_t start,
    Py_ssize_t stop, double* scratch) noexcept nogil
ctypedef void (*CompareKernel)(
    const Comparison* job, Py_ssize_t first_query, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t share,
    void* scratch) noexcept nogil


cdef inline bint is_rolled(const Term* term) noexcept nogil:
    return term.measure >= EXHAUSTIVE


cdef inline double empty_bin(bint is_double) noexcept nogil:
    """Packing raises chi² features to this, so that no bin divides by zero. Its square is a normal number."""
    return 1e-150 if is_double else 1e-18


cdef inline Shortlist shortlist_at(const Shortlist* first, Py_ssize_t number) noexcept nogil:
    return Shortlist(first.distances + number * first.k, first.indices + number * first.k, first.k)


cdef inline bint ranks_after(double distance, int64_t index, const Shortlist* best, Py_ssize_t at) noexcept nogil:
    """Whether a model ranks after the heap's entry `at`. Of equal distances, the earlier model ranks first."""
    return distance > best.distances[at] or (distance == best.distances[at] and index > best.indices[at])


cdef inline void offer(const Shortlist* best, double distance, int64_t index) noexcept nogil:
    """Put a model in the place of the shortlist's farthest, unless it ranks after that one."""
    cdef Py_ssize_t at = 0, child
    if ranks_after(distance, index, best, 0):
        return
    while 2 * at + 1 < best.k:
        child = 2 * at + 1
        if child + 1 < best.k and ranks_after(best.distances[child + 1], best.indices[child + 1], best, child):
            child += 1
        if ranks_after(distance, index, best, child):
            break
        best.distances[at], best.indices[at] = best.distances[child], best.indices[child]
        at = child
    best.distances[at], best.indices[at] = distance, index
