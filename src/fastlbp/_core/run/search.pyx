"""Pack feature vectors and compare them, on threads. The callers in _search/ check every argument and size."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.stdlib cimport free, malloc

from fastlbp._core.kernels.comparison cimport (
    CHI2, CROSS_SCALE, CROSS_SCALE_MIN, EXHAUSTIVE, GALLERY_BLOCK, INTERSECTION, L1, L2, LOG_LIKELIHOOD, MAX_LANES,
    PD1, PD2, QUERY_BLOCK, CompareKernel, Comparison, Layout, Packed, PackKernel, Shortlist, Term, empty_bin,
    is_rolled, offer, shortlist_at,
)
from fastlbp._core.platform.machine cimport for_each
from fastlbp._core.kernels.tile cimport round_up

import numpy as np

ctypedef fused real:
    float
    double


cdef enum:
    PACK_BLOCK = 2 * MAX_LANES  # vectors that a thread packs at a time
    CACHE_LINE = 64


MEASURES = {
    "chi2": CHI2,
    "l1": L1,
    "l2": L2,
    "intersection": INTERSECTION,
    "loglikelihood": LOG_LIKELIHOOD,
    "cross-scale": CROSS_SCALE,
    "cross-scale-min": CROSS_SCALE_MIN,
    "exhaustive": EXHAUSTIVE,
    "pd1": PD1,
    "pd2": PD2,
}
PANEL_ROWS = MAX_LANES  # a part of a packed gallery starts at a multiple of this
QUERIES_PER_PASS = QUERY_BLOCK  # this many queries are served by one pass over the gallery


cdef void* allocate(size_t size) except NULL:
    cdef void* memory = malloc(size or 1)
    if not memory:
        raise MemoryError
    return memory


@cython.final
cdef class CompiledMetric:
    """Terms, each (metric, rows, columns, weight), laid out for the kernels of one precision. It never changes."""

    cdef Layout layout
    cdef Term* terms
    cdef PackKernel pack
    cdef CompareKernel compare
    cdef Py_ssize_t itemsize, lanes, most_rolled_columns

    def __cinit__(self, terms, kernels, Py_ssize_t itemsize):
        cdef Term* term
        cdef Py_ssize_t start = 0
        cdef Packed nothing = Packed(0, True, NULL, NULL, NULL)
        self.terms = <Term*>allocate(len(terms) * sizeof(Term))
        self.layout = Layout(self.terms, len(terms), 0, 0)
        for i, (metric, rows, columns, weight) in enumerate(terms):
            term = &self.terms[i]
            term[0] = Term(
                MEASURES[metric], weight, start, rows, columns, self.layout.flat_size, self.layout.rolled_size)
            start += term.rows * term.columns
            if is_rolled(term):
                self.layout.flat_size += term.rows
                self.layout.rolled_size += round_up(term.rows * term.columns + 32, MAX_LANES)  # read 32 at a time
                self.most_rolled_columns = max(self.most_rolled_columns, term.columns)
            else:
                self.layout.flat_size += term.rows * term.columns
        self.pack = <PackKernel><size_t>kernels["pack"]
        self.compare = <CompareKernel><size_t>kernels["compare"]
        self.itemsize = itemsize
        self.lanes = self.pack(&self.layout, &nothing, NULL, 0, 0, 0, NULL)

    def __dealloc__(self):
        free(self.terms)


cdef struct Packing:
    PackKernel kernel
    const Layout* layout
    const Packed* packed
    const char* vectors
    Py_ssize_t stride
    double* scratch
    Py_ssize_t scratch_items  # for each worker


cdef void pack_block(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Packing* task = <Packing*>context
    task.kernel(task.layout, task.packed, task.vectors, task.stride, index * PACK_BLOCK,
                min((index + 1) * PACK_BLOCK, task.packed.count), task.scratch + worker * task.scratch_items)


def allocate_vectors(CompiledMetric metric, Py_ssize_t count, bint is_gallery):
    """Room for `count` packed queries, or models of a gallery."""
    cdef Py_ssize_t stored = round_up(count, metric.lanes) if is_gallery else count
    cdef Py_ssize_t flat = round_up(stored * metric.layout.flat_size * metric.itemsize, CACHE_LINE)
    cdef Py_ssize_t rolled = count * metric.layout.rolled_size * metric.itemsize * (1 if is_gallery else 2)
    cdef Py_ssize_t peaks = count * metric.layout.term_count * 2 * sizeof(int32_t) if rolled else 0
    cdef PackedVectors vectors = PackedVectors.__new__(PackedVectors)
    # NumPy asks the system for huge pages, which make a large gallery quicker to read.
    vectors.metric, vectors.memory = metric, np.empty(CACHE_LINE + flat + rolled + peaks, np.uint8)
    cdef unsigned char[::1] memory = vectors.memory
    cdef char* start = <char*>round_up(<Py_ssize_t>&memory[0], CACHE_LINE)
    vectors.packed = Packed(count, is_gallery, start, start + flat, <int32_t*>(start + flat + rolled))
    return vectors


@cython.final
cdef class PackedVectors:
    """Feature vectors in the layout that the kernels read. `allocate_vectors` makes them."""

    cdef CompiledMetric metric
    cdef Packed packed
    cdef object memory

    def part(self, Py_ssize_t start, Py_ssize_t stop):
        """A view of some of the vectors. In a gallery, `start` is a multiple of PANEL_ROWS."""
        cdef const Layout* layout = &self.metric.layout
        cdef Py_ssize_t itemsize = self.metric.itemsize, copies = 1 if self.packed.is_gallery else 2
        cdef PackedVectors part = PackedVectors.__new__(PackedVectors)
        part.metric, part.memory = self.metric, self.memory
        part.packed = Packed(
            stop - start, self.packed.is_gallery,
            <char*>self.packed.flat + start * layout.flat_size * itemsize,
            <char*>self.packed.rolled + start * layout.rolled_size * itemsize * copies,
            self.packed.peaks + (start * layout.term_count * 2 if layout.rolled_size else 0))
        return part

    def pack(self, const real[:, ::1] vectors, int threads):
        """Fill all the room from as many rows of features."""
        cdef Py_ssize_t scratch_items = round_up(self.metric.most_rolled_columns, CACHE_LINE)
        cdef Packing task = Packing(
            self.metric.pack, &self.metric.layout, &self.packed, <const char*>&vectors[0, 0], vectors.strides[0],
            <double*>allocate(threads * scratch_items * sizeof(double)), scratch_items)
        with nogil:
            for_each(pack_block, &task, (self.packed.count + PACK_BLOCK - 1) // PACK_BLOCK, threads)
        free(task.scratch)

    def unpack(self, real[:, ::1] vectors):
        """Write a gallery back into rows of features. Bins that packing took for empty come back as zero."""
        cdef const Layout* layout = &self.metric.layout
        cdef Py_ssize_t lanes = self.metric.lanes, model, t
        with nogil:
            for model in range(self.packed.count):
                for t in range(layout.term_count):
                    unpack_term(
                        &layout.terms[t],
                        <real*>self.packed.flat + (model - model % lanes) * layout.flat_size + model % lanes, lanes,
                        <real*>self.packed.rolled + model * layout.rolled_size, &vectors[model, 0])


cdef void unpack_term(
    const Term* term, const real* flat, Py_ssize_t lanes, const real* rolled, real* features
) noexcept nogil:
    cdef real empty = empty_bin(sizeof(real) == 8) if term.measure == CHI2 or is_rolled(term) else 0
    cdef real value
    cdef Py_ssize_t row, column, i
    for row in range(term.rows):
        for column in range(term.columns):
            i = row * term.columns + column
            if is_rolled(term):
                value = rolled[term.rolled_offset + column * term.rows + row]
            else:
                value = flat[(term.flat_offset + i) * lanes]
            features[term.start + i] = value * (value != empty)


cdef struct Comparing:
    CompareKernel kernel
    Comparison comparison
    char* scratch
    Py_ssize_t scratch_bytes  # for each worker


cdef void compare_block(void* context, Py_ssize_t index, int worker) noexcept nogil:
    """One task: a block of the queries against one share of the gallery."""
    cdef const Comparing* task = <Comparing*>context
    cdef Py_ssize_t count = task.comparison.gallery.count, shares = task.comparison.shares
    cdef Py_ssize_t share = index % shares, length = round_up((count + shares - 1) // shares, MAX_LANES)
    task.kernel(&task.comparison, index // shares * QUERY_BLOCK, share * length, min((share + 1) * length, count),
                share, task.scratch + worker * task.scratch_bytes)


cdef int compare(PackedVectors queries, PackedVectors gallery, Comparing* task, int threads) except -1:
    cdef CompiledMetric metric = gallery.metric
    cdef Py_ssize_t blocks = (queries.packed.count + QUERY_BLOCK - 1) // QUERY_BLOCK
    task.kernel = metric.compare
    task.comparison.layout = metric.layout
    task.comparison.queries, task.comparison.gallery = queries.packed, gallery.packed
    task.scratch_bytes = 2 * QUERY_BLOCK * GALLERY_BLOCK * metric.itemsize if metric.layout.rolled_size else 0
    task.scratch = <char*>allocate(threads * task.scratch_bytes)
    with nogil:
        for_each(compare_block, task, blocks * task.comparison.shares, threads)
    free(task.scratch)
    return 0


def fill_matrix(PackedVectors queries, PackedVectors gallery, real[:, :] matrix, Py_ssize_t shares, int threads):
    """Write every distance. The items in a row of `matrix` must be adjacent."""
    cdef Comparing task
    task.comparison.shares = shares
    task.comparison.matrix, task.comparison.matrix_stride = <char*>&matrix[0, 0], matrix.strides[0]
    compare(queries, gallery, &task, threads)


@cython.final
cdef class Shortlists:
    """The k nearest models so far to each query. Each share of the gallery has its own lists, so none needs a lock."""

    cdef Shortlist first
    cdef Py_ssize_t queries, shares

    def __cinit__(self, Py_ssize_t queries, Py_ssize_t shares, Py_ssize_t k):
        cdef Py_ssize_t i, entries = queries * shares * k
        self.queries, self.shares, self.first.k = queries, shares, k
        self.first.distances = <double*>allocate(entries * sizeof(double))
        self.first.indices = <int64_t*>allocate(entries * sizeof(int64_t))
        for i in range(entries):
            self.first.distances[i], self.first.indices[i] = INFINITY, INT64_MAX

    def __dealloc__(self):
        free(self.first.distances)
        free(self.first.indices)

    def improve(
        self, PackedVectors queries, Py_ssize_t first_query, PackedVectors gallery, int64_t first_model, int threads
    ):
        """Compare some of the queries with some of the models. The numbers say where each of them starts."""
        cdef Comparing task
        task.comparison.shares = self.shares
        task.comparison.matrix, task.comparison.first_index = NULL, first_model
        task.comparison.best = shortlist_at(&self.first, first_query * self.shares)
        compare(queries, gallery, &task, threads)

    def finish(self, double[:, ::1] distances, int64_t[:, ::1] indices):
        """Merge each query's lists and write them out, the nearest first. This uses the lists up."""
        cdef Py_ssize_t query, i, k = self.first.k
        cdef Shortlist best
        with nogil:
            for query in range(self.queries):
                best = shortlist_at(&self.first, query * self.shares)
                for i in range(k, self.shares * k):  # the other shares' lists follow the first
                    offer(&best, best.distances[i], best.indices[i])
                for i in range(k - 1, -1, -1):  # heapsort: take the root, and let the last entry replace it
                    distances[query, i], indices[query, i] = best.distances[0], best.indices[0]
                    best.k = i
                    offer(&best, best.distances[i], best.indices[i])
