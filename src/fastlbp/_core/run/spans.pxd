# Cut an axis into runs: first into units of work, and then each unit into tiles.
#
# The axis holds spans (the rows of an image, of each window, of each grid cell). Short spans that abut share
# a run, and a long one is cut from its own start. So how a span is cut, and with it the order of its
# floating-point sums, does not depend on where it lies or on the number of threads.
from libc.stdint cimport int64_t


cdef struct Span:
    int64_t start, stop


cdef struct Run:
    Py_ssize_t start, stop  # pixels
    Py_ssize_t first, last  # spans; `last` is one past the end
    bint unfinished  # its one span goes on in the next run
    bint shared  # its one span is in other runs too


cdef inline Run before(const Run* whole) noexcept nogil:
    """The run that `advance` turns into the first."""
    return Run(0, 0, whole.first, whole.first, False, False)


cdef inline bint advance(Run* run, const Run* whole, const Span* spans, Py_ssize_t longest) noexcept nogil:
    """Move on to the next run within `whole`, if there is one."""
    cdef bint resumed = run.unfinished
    cdef Py_ssize_t start = run.stop, stop = 0, index = run.last - resumed
    while index < whole.last:
        if not resumed:
            start = max(<Py_ssize_t>spans[index].start, whole.start)
        stop = min(<Py_ssize_t>spans[index].stop, whole.stop)
        if start < stop:
            break
        index += 1
    if index == whole.last:
        return False
    run.first, run.last, run.start, run.stop = index, index + 1, start, min(stop, start + longest)
    run.unfinished = run.stop < stop
    run.shared = resumed or run.unfinished
    while not run.shared and run.last < whole.last and spans[run.last].start == run.stop:
        stop = min(<Py_ssize_t>spans[run.last].stop, whole.stop)
        if stop - start > longest:
            break
        run.last, run.stop = run.last + 1, stop
    return True
