# What the search and the distance kernels say to each other. `real` data is float or double, as the kernels are.
from libc.stdint cimport int32_t, int64_t


cdef enum Measure:
    CHI2, L1, L2, EXCESS, PRODUCT, CROSS_SCALE, CROSS_SCALE_MIN, EXHAUSTIVE, PD1, PD2


cdef enum:
    QUERY_BLOCK = 16
    GALLERY_BLOCK = 512


# One summand of the distance, over `rows * columns` features from `start` on. The rows are a pyramid's levels
# or those of a u2 matrix, whose columns are rolled; any other term has one row.
cdef struct Term:
    int measure
    double weight
    Py_ssize_t start, rows, columns
    Py_ssize_t slot  # where its features are in `flat`; a rolled term keeps its row sums there
    Py_ssize_t place  # where a rolled term's matrix is in `rolled`


cdef struct Layout:
    const Term* terms
    Py_ssize_t term_count
    Py_ssize_t slots  # of `flat` for each vector
    Py_ssize_t places  # of `rolled` for each vector of the gallery; a query has twice as many


# Feature vectors, rearranged for the kernels.
cdef struct Packed:
    Py_ssize_t count
    bint is_gallery
    void* flat  # queries: [vector][slot]; gallery: [panel][slot][lane], a vector in each lane
    void* rolled  # matrices column by column; a query's stands twice, so that a roll is an offset
    int32_t* peaks  # [vector][term][2]: principal orientations


# The k best so far for one query, as a heap with the worst on top.
cdef struct Shortlist:
    double* distances
    int64_t* indices
    Py_ssize_t k


cdef struct Comparison:
    Layout layout
    Packed queries, gallery
    int64_t first_index  # of this stretch of the gallery in the whole
    Py_ssize_t shares  # that it is cut into, so that a few queries keep many threads busy
    char* matrix  # every distance goes here, or if it is NULL...
    Py_ssize_t matrix_step
    Shortlist best  # ...the k best go here: [query][share][k]


ctypedef void (*PackKernel)(
    const Layout*, const Packed*, const char*, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil
ctypedef void (*CompareKernel)(const Comparison*, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil
