# Distances between feature vectors. Each is summed in an order that does not depend on the vector width.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastlbp._core.kernels.comparison cimport CHI2, CROSS_SCALE, EXCESS, EXHAUSTIVE, L1, L2, PD1, PRODUCT, Term
from fastlbp._core.kernels.vector cimport (
    LANES, WIDE, absolute, all_real, least, load_real, real, square_root, sum_lanes, vreal,
)


cdef inline real least_mass() noexcept nogil:
    """Packing raises chi² features to this, so that an empty bin needs no test. Its square is a normal number."""
    return 1e-150 if WIDE else 1e-18


cdef inline vreal chi2_of_two(vreal d1, vreal s1, vreal d2, vreal s2) noexcept nogil:
    """d1²/s1 + d2²/s2, with one division: division is what the time goes to."""
    return (d1 * d1 * s2 + d2 * d2 * s1) / (s1 * s2)


cdef inline vreal summand(int measure, vreal a, vreal b) noexcept nogil:
    if measure == CHI2:
        return (a - b) * (a - b) / (a + b)
    if measure == L1:
        return absolute(a - b)
    if measure == L2:
        return (a - b) * (a - b)
    if measure == EXCESS:
        return a - least(a, b)
    return a * b


cdef inline vreal sum_over_bins(int measure, const real* query, const real* panel, Py_ssize_t bins) noexcept nogil:
    """One query against the LANES vectors of a panel. Short partial sums keep the rounding small."""
    cdef vreal total = all_real(0), part, a1, b1, a2, b2
    cdef Py_ssize_t start, i
    for start in range(0, bins - 1, 128):
        part = all_real(0)
        for i in range(start, min(start + 128, bins - 1), 2):
            a1, b1 = all_real(query[i]), load_real(panel + i * LANES)
            a2, b2 = all_real(query[i + 1]), load_real(panel + (i + 1) * LANES)
            if measure == CHI2:
                part += chi2_of_two(a1 - b1, a1 + b1, a2 - b2, a2 + b2)
            else:
                part += summand(measure, a1, b1) + summand(measure, a2, b2)
        total += part
    if bins & 1:
        total += summand(measure, all_real(query[bins - 1]), load_real(panel + (bins - 1) * LANES))
    return total


cdef inline vreal across_scales(const Term* term, const real* query, const real* panel) noexcept nogil:
    cdef vreal total = all_real(0), overall = all_real(INFINITY), closest
    cdef Py_ssize_t bins = term.columns, i, j
    for i in range(term.rows):
        closest = all_real(INFINITY)
        for j in range(term.rows):
            closest = least(closest, sum_over_bins(L2, query + i * bins, panel + j * bins * LANES, bins))
        total += square_root(closest)
        overall = least(overall, closest)
    return total / all_real(term.rows) if term.measure == CROSS_SCALE else square_root(overall)


cdef inline vreal flat_distance(const Term* term, const real* query, const real* panel) noexcept nogil:
    """A term that is not rolled, for a panel. The measure is spelled out to give each its own loop."""
    query += term.slot
    panel += term.slot * LANES
    if term.measure == CHI2:
        return sum_over_bins(CHI2, query, panel, term.columns)
    if term.measure == L1:
        return sum_over_bins(L1, query, panel, term.columns)
    if term.measure == L2:
        return square_root(sum_over_bins(L2, query, panel, term.columns))
    if term.measure == EXCESS:
        return sum_over_bins(EXCESS, query, panel, term.columns)
    if term.measure == PRODUCT:
        return sum_over_bins(PRODUCT, query, panel, term.columns)
    return across_scales(term, query, panel)


cdef inline vreal rolled_bound(const Term* term, const real* query, const real* panel) noexcept nogil:
    """No roll is nearer than this. Merging bins never raises chi², and the row sums are the same for every
    roll. The slack, relative and absolute, covers the rounding of both sides."""
    cdef real mass = 0
    cdef Py_ssize_t row
    for row in range(term.rows):
        mass += query[term.slot + row]
    return (sum_over_bins(CHI2, query + term.slot, panel + term.slot * LANES, term.rows) * all_real(0.998)
            - all_real(1e-9 * mass))


cdef inline void add_32_bins(const real* query, const real* model, const real* inside, vreal* sums) noexcept nogil:
    """To sixteen partial sums, however many vectors that takes. `inside` is NULL, or 0 for bins past the end."""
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
    """Along the bins of one pair. Sums only grow, so it gives up, with infinity, once they pass the limit."""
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
