# Rearrange feature vectors for the distance kernels. comparison.pxd describes the layouts.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastlbp._core.kernels.comparison cimport CHI2, EXHAUSTIVE, Layout, Packed, Term, empty_bin, is_rolled
from fastlbp._core.kernels.vector cimport LANES, real


cdef inline int32_t heaviest_column(const double* sums, Py_ssize_t points) noexcept nogil:
    """The first column within a millionth of the largest sum."""
    cdef double largest = 0
    cdef int32_t column
    for column in range(points):
        largest = max(largest, sums[column])
    for column in range(points):
        if sums[column] >= largest * (1 - 1e-6):
            return column
    return 0


cdef inline void find_peaks(const Term* term, const real* matrix, int32_t* peaks, double* sums) noexcept nogil:
    """The two principal orientations: the heaviest column, and the next heaviest that is not opposite it."""
    cdef Py_ssize_t points = term.columns, row, column
    for column in range(points):
        sums[column] = 0
    for row in range(term.rows):
        for column in range(points):
            sums[column] += matrix[row * points + column]
    peaks[0] = heaviest_column(sums, points)
    sums[peaks[0]] = -1
    peaks[1] = heaviest_column(sums, points)
    if points > 2 and 2 * (max(peaks[0], peaks[1]) - min(peaks[0], peaks[1])) == points:
        sums[peaks[1]] = -1
        peaks[1] = heaviest_column(sums, points)


cdef inline void pack_matrix(
    const Term* term, const real* matrix, real* columns, Py_ssize_t copies, real* row_sums, Py_ssize_t lanes
) noexcept nogil:
    """Store a u2 matrix column by column, `copies` times in a row, and its row sums `lanes` items apart."""
    cdef Py_ssize_t rows = term.rows, points = term.columns, bins = rows * points, row, column, i
    cdef double total
    cdef real value
    for row in range(rows):
        total = 0
        for column in range(points):
            value = max(matrix[row * points + column], <real>empty_bin(sizeof(real) == 8))
            columns[column * rows + row] = value
            total += value
        row_sums[row * lanes] = total
    for i in range(bins, copies * bins):
        columns[i] = columns[i - bins]
    for i in range(copies * bins, copies * (bins + 32)):  # padding, which is read but given no weight
        columns[i] = 1


cdef inline void pack_vectors(
    const Layout* layout, const Packed* packed, const char* vectors, Py_ssize_t stride, Py_ssize_t first,
    Py_ssize_t lanes, double* scratch,
) noexcept nogil:
    """Pack one query, or one panel of the gallery. Spare lanes of the last panel repeat the last vector."""
    cdef Py_ssize_t copies = 1 if packed.is_gallery else 2, t, i, lane, index
    cdef real* flat = <real*>packed.flat + first * layout.flat_size
    cdef const real* rows[LANES]
    cdef const Term* term
    cdef real floor
    for lane in range(lanes):
        rows[lane] = <const real*>(vectors + min(first + lane, packed.count - 1) * stride)
    for t in range(layout.term_count):
        term = &layout.terms[t]
        if not is_rolled(term):
            floor = <real>empty_bin(sizeof(real) == 8) if term.measure == CHI2 else -INFINITY
            for i in range(term.rows * term.columns):
                for lane in range(lanes):
                    flat[(term.flat_offset + i) * lanes + lane] = max(rows[lane][term.start + i], floor)
            continue
        for lane in range(lanes):
            index = min(first + lane, packed.count - 1)
            pack_matrix(term, rows[lane] + term.start,
                        <real*>packed.rolled + copies * (index * layout.rolled_size + term.rolled_offset), copies,
                        flat + term.flat_offset * lanes + lane, lanes)
            if term.measure != EXHAUSTIVE:
                find_peaks(term, rows[lane] + term.start, packed.peaks + 2 * (index * layout.term_count + t), scratch)


cdef inline Py_ssize_t pack(
    const Layout* layout, const Packed* packed, const char* vectors, Py_ssize_t stride, Py_ssize_t start,
    Py_ssize_t stop, double* scratch,
) noexcept nogil:
    """Pack vectors `start` to `stop`, which lie `stride` bytes apart, and return the number of models in a panel.

    `start` is a multiple of MAX_LANES. `scratch` has room for the column sums of any rolled term.
    """
    cdef Py_ssize_t first
    if packed.is_gallery:
        for first from start <= first < stop by LANES:
            pack_vectors(layout, packed, vectors, stride, first, LANES, scratch)
    else:
        for first in range(start, stop):
            pack_vectors(layout, packed, vectors, stride, first, 1, scratch)
    return LANES
