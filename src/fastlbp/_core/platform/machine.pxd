ctypedef void (*Task)(void* context, Py_ssize_t index, int worker) noexcept nogil

cdef int for_each(Task task, void* context, Py_ssize_t count, int threads) except -1 nogil
cdef double waking_nanoseconds() noexcept nogil
