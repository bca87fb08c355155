ctypedef void (*Task)(void* context, Py_ssize_t index, int worker) noexcept nogil

cdef void for_each(Task task, void* context, Py_ssize_t count, int threads) noexcept nogil
