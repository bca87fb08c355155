"""Pack feature vectors and compare them, on threads. matching.py checks the arguments and bounds the sizes."""
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc

from fastlbp._core.kernels.comparison cimport (
    EXHAUSTIVE, QUERY_BLOCK, CompareKernel, Comparison, Layout, Packed, PackKernel, Shortlist, Term,
)
from fastlbp._core.platform.machine cimport for_each
from fastlbp._core.kernels.tile cimport round_up

ctypedef fused real:
    float
    double


cdef enum:
    PACK_BLOCK = 64


cdef class Metric:
    """A sum of terms, each given as (measure, weight, start, rows, columns), and the kernels for one precision."""

    cdef Layout layout
    cdef Term* terms
    cdef PackKernel pack
    cdef CompareKernel compare

    def __cinit__(self, terms, kernels):
        cdef Term* term
        self.terms = <Term*>calloc(len(terms), sizeof(Term))
        if not self.terms:
            raise MemoryError
        self.layout = Layout(self.terms, len(terms), 0, 0)
        for i, (measure, weight, start, rows, columns) in enumerate(terms):
            term = &self.terms[i]
            term[0] = Term(measure, weight, start, rows, columns, self.layout.slots, self.layout.places)
            if term.measure >= EXHAUSTIVE:
                self.layout.slots += term.rows
                self.layout.places += round_up(term.rows * term.columns + 32, 16)
            else:
                self.layout.slots += term.rows * term.columns
        self.pack = <PackKernel><size_t>kernels["pack"]
        self.compare = <CompareKernel><size_t>kernels["compare"]

    def __dealloc__(self):
        free(self.terms)


cdef struct Packing:
    PackKernel kernel
    const Layout* layout
    const Packed* packed
    const char* vectors
    Py_ssize_t step


cdef void pack_block(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Packing* task = <Packing*>context
    task.kernel(task.layout, task.packed, task.vectors, task.step, index * PACK_BLOCK,
                min((index + 1) * PACK_BLOCK, task.packed.count))


cdef class Vectors:
    """Room for up to `capacity` packed vectors of the queries or of the gallery."""

    cdef Metric metric
    cdef Packed packed
    cdef char* memory

    def __cinit__(self, Metric metric, Py_ssize_t capacity, Py_ssize_t itemsize, bint is_gallery):
        cdef Py_ssize_t lanes = 64 // itemsize if is_gallery else 1
        cdef Py_ssize_t flat = round_up(round_up(capacity, lanes) * metric.layout.slots * itemsize, 64)
        cdef Py_ssize_t rolled = capacity * metric.layout.places * itemsize * (1 if is_gallery else 2)
        self.metric = metric
        self.memory = <char*>malloc(64 + flat + rolled + capacity * metric.layout.term_count * 2 * sizeof(int32_t))
        if not self.memory:
            raise MemoryError
        cdef char* start = <char*>round_up(<Py_ssize_t>self.memory, 64)
        self.packed = Packed(0, is_gallery, start, start + flat, <int32_t*>(start + flat + rolled))

    def __dealloc__(self):
        free(self.memory)

    def fill(self, const real[:, ::1] vectors, int threads):
        cdef Packing task = Packing(
            self.metric.pack, &self.metric.layout, &self.packed, <const char*>&vectors[0, 0], vectors.strides[0])
        self.packed.count = vectors.shape[0]
        with nogil:
            for_each(pack_block, &task, (self.packed.count + PACK_BLOCK - 1) // PACK_BLOCK, threads)


cdef struct Comparing:
    CompareKernel kernel
    Comparison comparison


cdef void compare_block(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Comparing* task = <Comparing*>context
    cdef Py_ssize_t count = task.comparison.gallery.count, shares = task.comparison.shares
    cdef Py_ssize_t share = index % shares, length = round_up((count + shares - 1) // shares, 16)
    task.kernel(&task.comparison, index // shares * QUERY_BLOCK, share * length,
                min((share + 1) * length, count), share)


cdef void compare(Vectors queries, Vectors gallery, Comparing* task, int threads):
    task.kernel = gallery.metric.compare
    task.comparison.layout = gallery.metric.layout
    task.comparison.queries, task.comparison.gallery = queries.packed, gallery.packed
    cdef Py_ssize_t blocks = (queries.packed.count + QUERY_BLOCK - 1) // QUERY_BLOCK
    with nogil:
        for_each(compare_block, task, blocks * task.comparison.shares, threads)


def fill_matrix(Vectors queries, Vectors gallery, real[:, :] matrix, Py_ssize_t shares, int threads):
    """Write every distance. The items in a row of `matrix` are adjacent."""
    cdef Comparing task
    task.comparison.shares = shares
    task.comparison.matrix, task.comparison.matrix_step = <char*>&matrix[0, 0], matrix.strides[0]
    compare(queries, gallery, &task, threads)


def improve_shortlists(
    Vectors queries, Vectors gallery, int64_t first_index, double[:, :, ::1] distances, int64_t[:, :, ::1] indices,
    int threads,
):
    """Offer the gallery to heaps of shape (queries, shares, k), which start out infinite."""
    cdef Comparing task
    task.comparison.shares = distances.shape[1]
    task.comparison.matrix, task.comparison.first_index = NULL, first_index
    task.comparison.best = Shortlist(&distances[0, 0, 0], &indices[0, 0, 0], distances.shape[2])
    compare(queries, gallery, &task, threads)
