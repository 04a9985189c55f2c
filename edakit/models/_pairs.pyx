"""Counts all pairs of variables of a packed population."""

from libc.stdint cimport int64_t

from edakit.base._pace cimport check_halt
from edakit.bits._words cimport count_common, word


def sum_x_log_x(const word[:, ::1] words, const int64_t[::1] n_ones, const double[::1] x_log_x,
                double[:, ::1] out):
    """Write the sum of x log x over the four counts of each pair of variables. Spare bits must be 0."""
    cdef Py_ssize_t a, b, both, size = x_log_x.shape[0] - 1, work = 0
    with nogil:
        for a in range(words.shape[0]):
            for b in range(words.shape[0]):
                both = count_common(&words[a, 0], &words[b, 0], words.shape[1])
                out[a, b] = (x_log_x[both] + x_log_x[size - n_ones[a] - n_ones[b] + both]) + (
                    x_log_x[n_ones[a] - both] + x_log_x[n_ones[b] - both]
                )
            check_halt(&work, words.shape[0] * (4 + words.shape[1]))
