"""The one door to threads, and what the processor can do. Compiled for the baseline instruction set.

Threads come from OpenMP where the build has it. Otherwise, and in a forked process, where GCC's OpenMP would wait
for ever for the parent's threads, they come from the standard library's pool.
"""
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from cython.parallel cimport prange, threadid

import os

from fastlbp._core.platform.process import is_forked, thread_pool


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #endif

    #ifdef __x86_64__
    #include <cpuid.h>
    static unsigned cpuid(unsigned leaf, int index) {
        unsigned r[4] = {0};
        __get_cpuid_count(leaf, 0, &r[0], &r[1], &r[2], &r[3]);
        return r[index];
    }
    static unsigned xgetbv(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define cpuid(leaf, index) 0u
    #define xgetbv() 0u
    #endif

    #define fetch_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_ACQ_REL)
    """
    enum: HAS_OPENMP
    const char* FASTLBP_VERSION
    int omp_get_max_threads() nogil
    unsigned cpuid(unsigned leaf, int index)
    unsigned xgetbv()
    Py_ssize_t fetch_add(Py_ssize_t* counter, Py_ssize_t amount) nogil


OPENMP = bool(HAS_OPENMP)
VERSION = FASTLBP_VERSION.decode()


def openmp_threads():
    """OpenMP's present limit, which OMP_NUM_THREADS and threadpoolctl set."""
    return omp_get_max_threads()


cdef bint has_all(unsigned flags, unsigned wanted):
    return flags & wanted == wanted


def instruction_sets():
    """Those that the processor has and whose registers the operating system saves, from narrow to wide."""
    cdef unsigned osxsave_avx = 1 << 27 | 1 << 28, avx2 = 1 << 5
    cdef unsigned avx512_f_dq_bw_vl = 1 << 16 | 1 << 17 | 1 << 30 | 1U << 31
    if not (has_all(cpuid(1, 2), osxsave_avx) and has_all(xgetbv(), 0x06) and has_all(cpuid(7, 1), avx2)):
        return ("baseline",)
    if not (has_all(xgetbv(), 0xE6) and has_all(cpuid(7, 1), avx512_f_dq_bw_vl)):
        return ("baseline", "avx2")
    return ("baseline", "avx2", "avx512")


cdef bint use_openmp = HAS_OPENMP and not is_forked()


def _after_fork():
    global use_openmp
    use_openmp = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


cdef double waking_nanoseconds() noexcept nogil:
    """Less work than this does not pay for waking one more thread."""
    return 15_000 if use_openmp else 80_000


cdef class SharedTasks:
    """Tasks that the caller and the pool's threads take, a chunk at a time, until none is left.

    A thread that comes late finds nothing to take, so the caller waits for the tasks and never for the threads.
    """

    cdef Task task
    cdef void* context
    cdef Py_ssize_t count, chunk, taken, finished
    cdef PyThread_type_lock unfinished  # held until the last task has finished

    def __cinit__(self):
        self.unfinished = PyThread_allocate_lock()
        if not self.unfinished:
            raise MemoryError
        PyThread_acquire_lock(self.unfinished, WAIT_LOCK)

    def __dealloc__(self):
        if self.unfinished:
            PyThread_free_lock(self.unfinished)

    cdef void take_all(self, int worker) noexcept nogil:
        cdef Py_ssize_t first = fetch_add(&self.taken, self.chunk), end, index
        while first < self.count:
            end = min(first + self.chunk, self.count)
            for index in range(first, end):
                self.task(self.context, index, worker)
            if fetch_add(&self.finished, end - first) + end - first == self.count:
                PyThread_release_lock(self.unfinished)
            first = fetch_add(&self.taken, self.chunk)

    def assist(self, int worker):
        with nogil:
            self.take_all(worker)


cdef int run_on_pool(Task task, void* context, Py_ssize_t count, Py_ssize_t chunk, int threads) except -1 with gil:
    cdef SharedTasks tasks = SharedTasks()
    tasks.task, tasks.context, tasks.count, tasks.chunk = task, context, count, chunk
    try:
        for worker in range(1, threads):
            thread_pool().submit(tasks.assist, worker)
    except RuntimeError:  # Python is shutting down, or can start no more threads, so the caller does the rest
        pass
    finally:  # even after Ctrl-C, since the pool's threads may be using the caller's memory
        with nogil:
            tasks.take_all(0)
            PyThread_acquire_lock(tasks.unfinished, WAIT_LOCK)
            PyThread_release_lock(tasks.unfinished)
    return 0


cdef int for_each(Task task, void* context, Py_ssize_t count, int threads) except -1 nogil:
    """Run tasks 0 to count - 1 in any order. Each is told which of the `threads` workers runs it."""
    cdef Py_ssize_t index, chunk = 1 + count // (32 * max(threads, 1))
    if threads <= 1 or count <= 1:
        for index in range(count):
            task(context, index, 0)
    elif use_openmp:
        for index in prange(count, num_threads=threads, schedule="dynamic", chunksize=chunk):
            task(context, index, threadid())
    else:
        run_on_pool(task, context, count, chunk, threads)
    return 0
