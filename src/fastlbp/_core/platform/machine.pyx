"""The one door to OpenMP, and what the processor can do. Compiled for the baseline instruction set."""
from cython.parallel cimport prange, threadid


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
    """
    enum: HAS_OPENMP
    const char* FASTLBP_VERSION
    int omp_get_max_threads() nogil
    unsigned cpuid(unsigned leaf, int index)
    unsigned xgetbv()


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


cdef void for_each(Task task, void* context, Py_ssize_t count, int threads) noexcept nogil:
    """Run tasks 0 to count - 1 in any order. Each is told which of the `threads` workers runs it."""
    cdef Py_ssize_t index, chunk
    if threads <= 1 or count <= 1:
        for index in range(count):
            task(context, index, 0)
        return
    chunk = 1 + count // (32 * threads)
    for index in prange(count, num_threads=threads, schedule="dynamic", chunksize=chunk):
        task(context, index, threadid())
