"""Gibbs sampling of bits. Chains run side by side in groups, which share their order of visits."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

import numpy as np

from edakit.base._elementary cimport random_log
from edakit.base._pace cimport check_halt
from edakit.bits._random cimport Stream, next_below, next_row, next_word, seed_stream
from edakit.bits._words cimport word

cdef enum:
    LANES = 16
    AT_ONCE = 256


cdef inline void _draw(double* thresholds, Stream* stream) noexcept nogil:
    """A bit becomes 1 if its log odds are above a logistic threshold (eq. 6.137)."""
    cdef const word* random = next_row(stream, AT_ONCE)
    cdef Py_ssize_t i
    for i in range(AT_ONCE):
        thresholds[i] = random_log(random[i], 1)


cdef inline void _add_odds(double* odds, const uint16_t* bits, const int32_t* scope, Py_ssize_t size,
                           Py_ssize_t site, const double* table) noexcept nogil:
    cdef uint32_t cells[LANES]
    cdef uint32_t lane, own, step = 0
    cdef Py_ssize_t i
    for lane in range(LANES):
        cells[lane] = 0
    for i in range(size):
        own = 0 if scope[i] == site else bits[scope[i]]
        step = 2 * step + (scope[i] == site)
        for lane in range(LANES):
            cells[lane] = 2 * cells[lane] + (own >> lane & 1)
    for lane in range(LANES):
        odds[lane] += table[cells[lane] + step] - table[cells[lane]]


def sample(scopes, terms_of, const int64_t[::1] table_starts, const double[::1] logs,
           const double[::1] biases, uint16_t[:, :] groups, Py_ssize_t n_updates, bint in_order,
           uint64_t seed):
    """Update each row of `groups`, which has 16 individuals' bits for each variable."""
    cdef const int64_t[::1] scope_starts = scopes.starts, starts = terms_of.starts
    cdef const int32_t[::1] variables = scopes.items, terms = terms_of.items
    cdef Py_ssize_t n = biases.shape[0], group, i, first, site, n_used = AT_ONCE, _update, work = 0
    cdef uint16_t[::1] bits = np.empty(n, np.uint16)
    cdef double thresholds[AT_ONCE]
    cdef double odds[LANES]
    cdef uint64_t lane, packed
    cdef Stream stream
    with nogil:
        seed_stream(&stream, next_word(&seed))
        for group in range(groups.shape[0]):
            for site in range(n):
                bits[site] = groups[group, site]
            for _update in range(n_updates):
                if n_used == AT_ONCE:
                    _draw(thresholds, &stream)
                    n_used = 0
                site = (0 if site == n - 1 else site + 1) if in_order else next_below(&seed, n)
                for lane in range(LANES):
                    odds[lane] = biases[site] - thresholds[n_used + lane]
                n_used += LANES
                for i in range(starts[site], starts[site + 1]):
                    first = scope_starts[terms[i]]
                    _add_odds(odds, &bits[0], &variables[first], scope_starts[terms[i] + 1] - first, site,
                              &logs[table_starts[terms[i]]])
                packed = 0
                for lane in range(LANES):
                    packed |= <uint64_t>(odds[lane] > 0) << lane
                bits[site] = packed
                check_halt(&work, 40 * (1 + starts[site + 1] - starts[site]))
            for site in range(n):
                groups[group, site] = bits[site]
