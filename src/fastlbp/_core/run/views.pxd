# Where a NumPy array lies in memory. This is several times as quick to find out as with a typed memoryview.
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

from fastlbp._core.kernels.tile cimport Raster


cdef struct View:
    Raster raster  # of the last two axes
    Py_ssize_t count, height, width
    Py_ssize_t step  # along the first of three axes


cdef inline View view_of(array, int flags=0) except *:
    """Where an array of one to three axes lies. The caller holds on to the array, and so to its memory."""
    cdef View view = View(Raster(NULL, 0, 0, 0), 1, 1, 0, 0)
    cdef Py_buffer buffer
    if array is None:
        return view
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES | flags)
    cdef int last = buffer.ndim - 1
    view.raster = Raster(<char*>buffer.buf, 0, buffer.strides[last], buffer.itemsize)
    view.width = buffer.shape[last]
    if last >= 1:
        view.height, view.raster.row_step = buffer.shape[last - 1], buffer.strides[last - 1]
    if last == 2:
        view.count, view.step = buffer.shape[0], buffer.strides[0]
    PyBuffer_Release(&buffer)
    return view


cdef inline char* row_of(const View* view, Py_ssize_t row) noexcept nogil:
    return view.raster.data + row * view.raster.row_step
