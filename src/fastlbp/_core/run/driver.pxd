from fastlbp._core.run.job cimport Job, Plan, Sink
from fastlbp._core.kernels.tile cimport Stage


cdef enum Outcome:
    DONE, NONFINITE, OUT_OF_MEMORY
    RAISED  # a Python exception is on its way: Ctrl-C, or whatever else a signal handler raised

ctypedef int (*SignalCheck)() except -1 nogil


cdef class Program:
    cdef Plan plan
    cdef Stage* stages
    cdef Sink* sinks
    cdef object tables


cdef Outcome drive(
    const Plan* plan, const Job* jobs, Py_ssize_t job_count, int threads, bint pooled, SignalCheck check_signals
) except RAISED nogil
