"""Tests of independence on all pairs of a packed sample, whose spare bits are 0."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._words cimport count_common, popcount, word


def count_pairs(const word[:, ::1] words):
    """Return how many points have a 1 in both of two variables."""
    result = np.empty((words.shape[0], words.shape[0]), np.int32)
    cdef int32_t[:, ::1] both = result
    cdef Py_ssize_t a, b, work = 0
    with nogil:
        for a in range(words.shape[0]):
            for b in range(a + 1):
                both[a, b] = both[b, a] = count_common(&words[a, 0], &words[b, 0], words.shape[1])
            check_halt(&work, a * (4 + words.shape[1]))
    return result


def pearson(const int32_t[:, ::1] both, int64_t size, double threshold, double[:, ::1] out):
    """Write Pearson's statistic for each pair ``a < b`` in which it is above the threshold."""
    cdef Py_ssize_t a, b, work = 0
    cdef double excess, spread
    with nogil:
        for a in range(both.shape[0]):
            for b in range(a + 1, both.shape[0]):
                excess = size * both[a, b] - <int64_t>both[a, a] * both[b, b]
                spread = <double>(both[a, a] * (size - both[a, a])) * (both[b, b] * (size - both[b, b]))
                if excess * excess * size > threshold * spread:
                    out[a, b] = excess * excess * size / spread
            check_halt(&work, 3 * both.shape[0])


cdef inline double _pair(const double* x_log_x, int64_t size, int64_t a, int64_t b,
                         int64_t both) noexcept nogil:
    """Return the sum over the four cells of two variables with `a` and `b` ones."""
    return (x_log_x[both] + x_log_x[size - a - b + both]) + (x_log_x[a - both] + x_log_x[b - both])


def conditional(const word[:, ::1] words, const int32_t[:, ::1] both, int64_t size, const double[::1] x_log_x,
                double pair_threshold, double triple_threshold, bint guarded,
                double[:, ::1] out):
    """Write the least G statistic given one third variable, for each pair ``a < b`` that passes all tests.

    Each cell gets 1 added. Reading `x_log_x` further on does that, also for sums of cells.
    If `guarded`, the pair must also pass on its counts as they are.
    """
    cdef Py_ssize_t n = both.shape[0], a, b, z, i, work = 0
    cdef const double* plus_1 = &x_log_x[1]
    cdef const double* plus_2 = &x_log_x[2]
    cdef const double* plus_4 = &x_log_x[4]
    cdef double[::1] singles = np.empty(n), beside_a = np.empty(n)
    cdef int64_t[::1] ones = np.diagonal(both).astype(np.int64)
    cdef int64_t all_three
    cdef double g, least
    with nogil:
        for a in range(n):
            singles[a] = plus_2[ones[a]] + plus_2[size - ones[a]]
        for a in range(n):
            for z in range(n):
                beside_a[z] = _pair(plus_2, size, ones[a], ones[z], both[a, z])
            for b in range(a + 1, n):
                g = _pair(plus_1, size, ones[a], ones[b], both[a, b])
                g += plus_4[size] - (singles[a] + singles[b])
                least = 2.0 * size / (size + 4) * g
                if least <= pair_threshold:
                    continue
                g = _pair(&x_log_x[0], size, ones[a], ones[b], both[a, b]) + x_log_x[size]
                g -= x_log_x[ones[a]] + x_log_x[size - ones[a]] + x_log_x[ones[b]] + x_log_x[size - ones[b]]
                if guarded and 2 * g <= pair_threshold:
                    continue
                least = least if n == 2 else 1e300
                for z in range(n):
                    if z == a or z == b:
                        continue
                    all_three = 0
                    for i in range((size + 63) >> 6):
                        all_three += popcount(words[a, i] & words[b, i] & words[z, i])
                    g = _pair(plus_1, ones[z], both[a, z], both[b, z], all_three)
                    g += _pair(plus_1, size - ones[z], ones[a] - both[a, z], ones[b] - both[b, z],
                               both[a, b] - all_three)
                    g += plus_4[ones[z]] + plus_4[size - ones[z]]
                    g -= beside_a[z] + _pair(plus_2, size, ones[b], ones[z], both[b, z])
                    least = min(least, 2.0 * size / (size + 8) * g)
                    if least < triple_threshold:
                        break
                else:
                    out[a, b] = least
                check_halt(&work, z * (10 + words.shape[1]))
            check_halt(&work, 8 * n)
