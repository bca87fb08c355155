from fastlbp._core.run.job cimport Job, Plan, Sink
from fastlbp._core.kernels.tile cimport Stage


cdef enum Outcome:
    DONE, NONFINITE, INTERRUPTED, OUT_OF_MEMORY

ctypedef bint (*Interrupted)() noexcept nogil


cdef class Program:
    cdef Plan plan
    cdef Stage* stages
    cdef Sink* sinks
    cdef object tables


cdef Outcome drive(
    const Plan* plan, const Job* jobs, Py_ssize_t job_count, int threads, bint pooled, Interrupted interrupted
) noexcept nogil
