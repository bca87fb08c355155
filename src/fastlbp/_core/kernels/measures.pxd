# The terms of a distance. Each is summed in an order that does not depend on the width of the SIMD vectors, so
# every instruction set gives the same bits. comparison.pxd explains panels, and flat and rolled terms.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastlbp._core.kernels.comparison cimport (
    CHI2, CROSS_SCALE, EXHAUSTIVE, INTERSECTION, L1, L2, LOG_LIKELIHOOD, PD1, Measure, Term,
)
from fastlbp._core.kernels.vector cimport (
    LANES, absolute, all_real, least, load_real, real, square_root, sum_lanes, vreal,
)


cdef enum:
    PARTIAL_SUM = 128  # bins in each partial sum; adding short sums keeps the rounding error small
    FIRST_CHECK = 16  # bins between the checks of a limit within the first partial sum


cdef inline bint all_reach(vreal values, vreal limit) noexcept nogil:
    """Whether every lane is at or above its limit. No lane reaches an infinite one."""
    return sum_lanes(limit - least(values, limit)) == 0


cdef inline vreal chi2_of_two(vreal d1, vreal s1, vreal d2, vreal s2) noexcept nogil:
    """d1²/s1 + d2²/s2, with a single division, since division is the slowest step."""
    return (d1 * d1 * s2 + d2 * d2 * s1) / (s1 * s2)


cdef inline vreal summand(Measure measure, vreal a, vreal b) noexcept nogil:
    if measure == CHI2:
        return (a - b) * (a - b) / (a + b)
    if measure == L1:
        return absolute(a - b)
    if measure == L2:
        return (a - b) * (a - b)
    if measure == INTERSECTION:
        return a - least(a, b)
    return a * b  # LOG_LIKELIHOOD: the gallery already holds -log b


cdef inline vreal sum_over_bins(
    Measure measure, const real* query, const real* panel, Py_ssize_t bins, const vreal* limit
) noexcept nogil:
    """One query against the models of a panel. With a limit, it gives infinity once all the sums reach that."""
    cdef vreal total = all_real(0), part, a1, b1, a2, b2
    cdef Py_ssize_t start, stop, first, last, i
    for start from 0 <= start < bins - 1 by PARTIAL_SUM:
        part = all_real(0)
        first, stop = start, min(start + <Py_ssize_t>PARTIAL_SUM, bins - 1)
        while first < stop:
            last = min(first + <Py_ssize_t>FIRST_CHECK, stop) if limit and start == 0 else stop
            for i in range(first, last, 2):
                a1, b1 = all_real(query[i]), load_real(panel + i * LANES)
                a2, b2 = all_real(query[i + 1]), load_real(panel + (i + 1) * LANES)
                if measure == CHI2:
                    part += chi2_of_two(a1 - b1, a1 + b1, a2 - b2, a2 + b2)
                else:
                    part += summand(measure, a1, b1) + summand(measure, a2, b2)
            if limit and last < bins - 1 and all_reach(total + part, limit[0]):
                return all_real(INFINITY)
            first = last
        total += part
    if bins & 1:
        total += summand(measure, all_real(query[bins - 1]), load_real(panel + (bins - 1) * LANES))
    return total


cdef inline vreal across_scales(const Term* term, const real* query, const real* panel) noexcept nogil:
    """The mean, or the least, of the l2 distances from each level of the query to the model's nearest level."""
    cdef vreal total = all_real(0), overall = all_real(INFINITY), closest
    cdef Py_ssize_t bins = term.columns, i, j
    for i in range(term.rows):
        closest = all_real(INFINITY)
        for j in range(term.rows):
            closest = least(closest, sum_over_bins(L2, query + i * bins, panel + j * bins * LANES, bins, NULL))
        total += square_root(closest)
        overall = least(overall, closest)
    return total / all_real(term.rows) if term.measure == CROSS_SCALE else square_root(overall)


cdef inline vreal flat_distance(
    const Term* term, const real* query, const real* panel, const vreal* limit
) noexcept nogil:
    """A flat term, for each model of a panel. If there is a limit and all reach it, the result may be infinity.

    Each call names its measure as a constant, so that the compiler makes a separate loop for each.
    """
    cdef vreal squared_limit
    query += term.flat_offset
    panel += term.flat_offset * LANES
    if term.measure == CHI2:
        return sum_over_bins(CHI2, query, panel, term.columns, limit)
    if term.measure == L1:
        return sum_over_bins(L1, query, panel, term.columns, limit)
    if term.measure == L2:
        if limit:  # the square keeps the limit's sign, and the constant covers its underflow
            squared_limit = limit[0] * absolute(limit[0]) + all_real(1e-30)
            limit = &squared_limit
        return square_root(sum_over_bins(L2, query, panel, term.columns, limit))
    if term.measure == INTERSECTION:
        return sum_over_bins(INTERSECTION, query, panel, term.columns, limit)
    if term.measure == LOG_LIKELIHOOD:
        return sum_over_bins(LOG_LIKELIHOOD, query, panel, term.columns, NULL)
    return across_scales(term, query, panel)


cdef inline vreal rolled_bound(const Term* term, const real* query, const real* panel) noexcept nogil:
    """A lower bound on a rolled term: chi² between the row sums of the two matrices.

    Merging bins never raises chi², and a roll does not change the row sums. The bound is lowered a little, both
    relatively and absolutely, to cover rounding.
    """
    cdef real mass = 0
    cdef Py_ssize_t row
    for row in range(term.rows):
        mass += query[term.flat_offset + row]
    cdef vreal merged = sum_over_bins(
        CHI2, query + term.flat_offset, panel + term.flat_offset * LANES, term.rows, NULL)
    return merged * all_real(0.998) - all_real(1e-9 * mass)


cdef inline void add_32_bins(const real* query, const real* model, const real* inside, vreal* sums) noexcept nogil:
    """Add chi² of 32 bins to 16 partial sums. `inside`, if given, is 1 for real bins and 0 for padding."""
    cdef vreal a1, b1, a2, b2, d1, d2
    cdef int v
    for v in range(16 // LANES):
        a1, b1 = load_real(query + v * LANES), load_real(model + v * LANES)
        a2, b2 = load_real(query + v * LANES + 16), load_real(model + v * LANES + 16)
        d1, d2 = a1 - b1, a2 - b2
        if inside:
            d1, d2 = d1 * load_real(inside + v * LANES), d2 * load_real(inside + v * LANES + 16)
        sums[v] += chi2_of_two(d1, a1 + b1, d2, a2 + b2)


cdef inline real sum_sixteen(const vreal* sums) noexcept nogil:
    """Add up the 16 partial sums by halves, in the same order for every number of lanes."""
    cdef vreal folded[16]
    cdef int v, half = 16 // LANES // 2
    for v in range(16 // LANES):
        folded[v] = sums[v]
    while half:
        for v in range(half):
            folded[v] += folded[v + half]
        half //= 2
    return sum_lanes(folded[0])


cdef inline real chi2_of_roll(const real* query, const real* model, Py_ssize_t bins, real limit) noexcept nogil:
    """Chi² between one query and one model. The sum only grows, so it gives infinity once it passes the limit."""
    cdef vreal sums[16]
    cdef real inside[32]
    cdef Py_ssize_t whole = bins & -32, start, at
    cdef int v
    for v in range(16 // LANES):
        sums[v] = all_real(0)
    for start in range(0, whole, 192):
        if start and sum_sixteen(sums) > limit:
            return INFINITY
        for at in range(start, min(start + 192, whole), 32):
            add_32_bins(query + at, model + at, NULL, sums)
    if whole < bins:
        for v in range(32):
            inside[v] = v < <int>(bins - whole)
        add_32_bins(query + whole, model + whole, inside, sums)
    return sum_sixteen(sums)


cdef inline real rolled_distance(
    const Term* term, const real* query, const real* model, const int32_t* query_peaks, const int32_t* model_peaks,
    real limit,
) noexcept nogil:
    """The least chi² over every roll, or over those that bring principal orientations together. If that is above
    the limit, so is the result."""
    cdef Py_ssize_t points = term.columns, roll, i
    cdef Py_ssize_t rolls = points if term.measure == EXHAUSTIVE else 1 if term.measure == PD1 else 4
    cdef real closest = INFINITY
    for i in range(rolls):
        roll = i
        if term.measure != EXHAUSTIVE:
            roll = query_peaks[i & 1] - model_peaks[i >> 1]
            roll += points if roll < 0 else 0
        closest = min(closest, chi2_of_roll(query + roll * term.rows, model, term.rows * points, min(closest, limit)))
    return closest
