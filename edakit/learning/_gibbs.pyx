"""Gibbs sampling of bits, with a chain for each individual."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from edakit.base._elementary cimport log_above_one
from edakit.base._pace cimport check_halt
from edakit.bits._random cimport Stream, next_row, seed_stream
from edakit.bits._words cimport pack_row, unpack_row, word

cdef enum:
    AT_ONCE = 256

cdef union _Double:
    double value
    uint64_t bits


cdef inline void _draw(double* thresholds, int32_t* sites, Stream* stream, word n) noexcept nogil:
    """A bit becomes 1 if its log odds are above a logistic threshold (eq. 6.137)."""
    cdef const word* random = next_row(stream, 2 * AT_ONCE)
    cdef _Double uniform
    cdef Py_ssize_t i
    for i in range(AT_ONCE):
        uniform.bits = random[i] >> 12 | 0x3FF0000000000001ULL  # between 1 and 2
        thresholds[i] = log_above_one((uniform.value - 1) / (2 - uniform.value) * 2.0**60) - 41.58883083359672
        sites[i] = ((random[AT_ONCE + i] >> 32) * n) >> 32


def sample(scopes, const int64_t[::1] table_starts, const double[::1] logs, const double[::1] biases, places_of,
           const int32_t[::1] owners, const int64_t[::1] strides, word[:, ::1] rows, Py_ssize_t n_updates,
           bint in_order, uint64_t seed):
    """Update each row. `places_of` has each variable's places among the items, which have `owners` and `strides`."""
    cdef const int64_t[::1] scope_starts = scopes.starts, starts = places_of.starts
    cdef const int32_t[::1] variables = scopes.items
    cdef const int32_t[::1] terms = np.take(owners, places_of.items)
    cdef const int64_t[::1] steps = np.take(strides, places_of.items)
    cdef Py_ssize_t n = biases.shape[0], row, term, i, cell, site = 0, n_used = AT_ONCE, change, _update, work = 0
    cdef uint8_t[::1] x = np.empty(n, np.uint8)
    cdef int64_t[::1] cells = np.empty(len(scopes), np.int64)
    cdef double thresholds[AT_ONCE]
    cdef int32_t sites[AT_ONCE]
    cdef double odds
    cdef Stream stream
    with nogil:
        seed_stream(&stream, seed)
        for row in range(rows.shape[0]):
            unpack_row(&x[0], &rows[row, 0], n)
            for term in range(cells.shape[0]):
                cell = 0
                for i in range(scope_starts[term], scope_starts[term + 1]):
                    cell = 2 * cell + x[variables[i]]
                cells[term] = table_starts[term] + cell
            site = n - 1
            for _update in range(n_updates):
                if n_used == AT_ONCE:
                    _draw(thresholds, sites, &stream, n)
                    n_used = 0
                    check_halt(&work, AT_ONCE * (5 + 2 * variables.shape[0] // n))
                site = (0 if site == n - 1 else site + 1) if in_order else sites[n_used]
                odds = biases[site]
                for i in range(starts[site], starts[site + 1]):
                    cell = cells[terms[i]] - x[site] * steps[i]
                    odds += logs[cell + steps[i]] - logs[cell]
                change = (odds > thresholds[n_used]) - <Py_ssize_t>x[site]
                n_used += 1
                x[site] += change
                for i in range(starts[site], starts[site + 1]):
                    cells[terms[i]] += change * steps[i]
            pack_row(&rows[row, 0], &x[0], n)
