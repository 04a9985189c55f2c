"""Fits and samples a Bayesian network on a packed population.

A family lists a variable's parents and then the variable. Its table has their configurations in C order.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._logic cimport (
    MAX_INPUTS, Lookup, Scope, bit_plane, init_lookup, prepare_lookup, scope_cells, scope_row, split_minterms,
)
from edakit.bits._random cimport Stream, next_row, seed_stream
from edakit.bits._words cimport MAX_WIDTH, OutRow, count_common, lowest_bit, popcount, word

cdef enum:
    ROOT_PLACES = 6


cdef inline void _count_pairs(int64_t* counts, const word* among, const word* a, const word* b,
                              Py_ssize_t width, Py_ssize_t place) noexcept nogil:
    """Add 2^place for each individual `among` to the count of its bits in a and b."""
    cdef Py_ssize_t i
    cdef word packed = 0  # four counts of 16 bits, to need only one sum across the vector
    for i in range(width):
        packed += (
            popcount(among[i]) | popcount(among[i] & a[i]) << 16
            | popcount(among[i] & b[i]) << 32 | popcount(among[i] & a[i] & b[i]) << 48
        )
    cdef int64_t n_all = packed & 0xFFFF, n_a = packed >> 16 & 0xFFFF
    cdef int64_t n_b = packed >> 32 & 0xFFFF, n_both = packed >> 48
    counts[0] += (n_all - n_a - n_b + n_both) << place
    counts[1] += (n_b - n_both) << place
    counts[2] += (n_a - n_both) << place
    counts[3] += n_both << place


cdef inline void _count_set(int64_t* counts, Lookup* lookup, const Scope* scope, const word* among,
                            Py_ssize_t place) noexcept nogil:
    cdef uint32_t cells[64]
    cdef Py_ssize_t cell, column
    cdef word lanes
    if scope.size == 1:
        counts[1] += count_common(among, scope_row(scope, 0), scope.width) << place
    elif scope.size <= MAX_INPUTS:
        split_minterms(lookup, scope, among)
        for cell in range(1 << (scope.size - 2)):
            _count_pairs(
                counts + 4 * cell, lookup.minterms[cell], scope_row(scope, scope.size - 2),
                scope_row(scope, scope.size - 1), scope.width, place,
            )
    else:
        for column in range(scope.width):
            scope_cells(scope, column, cells)
            lanes = among[column]
            while lanes:
                counts[cells[lowest_bit(lanes)]] += <int64_t>1 << place
                lanes &= lanes - 1


def count(const int64_t[::1] starts, const int32_t[::1] variables, const int64_t[::1] table_starts,
          const word[:, ::1] words, const word[:, ::1] weights, int64_t[::1] counts):
    """Add the weight of each configuration of each set to `counts`.

    Row k of `weights` marks the individuals whose weight has the binary place k.
    """
    cdef Lookup lookup
    cdef Scope scope
    cdef Py_ssize_t index, place, column, work = 0
    cdef int64_t total_weight = 0
    cdef int64_t* own
    with nogil:
        scope.stride = words.shape[1]
        for place in range(weights.shape[0]):
            total_weight += count_common(&weights[place, 0], &weights[place, 0], scope.stride) << place
        for index in range(starts.shape[0] - 1):
            scope.variables, scope.size = &variables[starts[index]], starts[index + 1] - starts[index]
            own, column = &counts[table_starts[index]], 0
            while column < scope.stride:
                scope.first, scope.width = &words[0, column], min(MAX_WIDTH, scope.stride - column)
                for place in range(weights.shape[0]):
                    _count_set(own, &lookup, &scope, &weights[place, column], place)
                column += scope.width
            if scope.size == 1:
                own[0] = total_weight - own[1]
            check_halt(&work, (1 << min(scope.size, 6)) * scope.stride * weights.shape[0])


def conditionals(const int64_t[::1] set_starts, double[::1] counts, const int64_t[::1] owners,
                 const int64_t[::1] table_starts, const double[::1] priors, double[::1] tables):
    """Fill each family's table by eq. 4.84 from the counts of the set that owns it, and use those up.

    A set's families go from the largest down, and each sums its own variable out of the counts.
    """
    cdef Py_ssize_t node, cell, work = 0
    cdef double* own
    cdef double* table
    cdef double n_zeros, n_ones, n_all
    with nogil:
        for node in range(owners.shape[0] - 1, -1, -1):
            own, table = &counts[set_starts[owners[node]]], &tables[table_starts[node]]
            for cell in range((table_starts[node + 1] - table_starts[node]) >> 1):
                n_zeros, n_ones = own[2 * cell] + priors[node], own[2 * cell + 1] + priors[node]
                n_all, own[cell] = n_zeros + n_ones, own[2 * cell] + own[2 * cell + 1]
                table[2 * cell] = n_zeros / n_all if n_all > 0 else 0.5
                table[2 * cell + 1] = n_ones / n_all if n_all > 0 else 0.5
            check_halt(&work, 2 * (table_starts[node + 1] - table_starts[node]))


cdef inline word _threshold(double p) noexcept nogil:
    """Return p with 62 binary places, so that 1 still fits."""
    return <word><int64_t>(p * 4611686018427387904.0)


cdef inline word _decide(OutRow out, OutRow undecided, const word* differs, const word* high,
                         const word* low, Py_ssize_t width) noexcept nogil:
    """Take two binary places. Return whether any individual is still undecided."""
    cdef Py_ssize_t i
    cdef word first, second, any_left = 0
    for i in range(width):
        first, second = differs[i], differs[width + i]
        out[i] |= undecided[i] & ((first & high[i]) | (~first & second & low[i]))
        undecided[i] &= ~(first | second)
        any_left |= undecided[i]
    return any_left


cdef inline void _sample_planes(OutRow out, Stream* stream, Lookup* lookup, const Scope* parents,
                                const double* table) noexcept nogil:
    """Draw u < p for a uniform u: that is p's bit in the first place where u differs from it."""
    cdef word thresholds[1 << MAX_INPUTS]
    cdef word undecided[MAX_WIDTH]
    cdef word planes[2][MAX_WIDTH]
    cdef Py_ssize_t i, place = 62
    for i in range(1 << parents.size):
        thresholds[i] = _threshold(table[2 * i + 1])
    prepare_lookup(lookup, parents)
    cdef const word* certain = bit_plane(lookup, parents, thresholds, place, planes[0])
    for i in range(parents.width):
        out[i], undecided[i] = certain[i], ~certain[i]
    while place and _decide(
        out, undecided, next_row(stream, 2 * parents.width),
        bit_plane(lookup, parents, thresholds, place - 1, planes[0]),
        bit_plane(lookup, parents, thresholds, place - 2, planes[1]), parents.width,
    ):
        place -= 2


cdef inline void _sample_root(OutRow out, Stream* stream, double p_one, Py_ssize_t width) noexcept nogil:
    """Like `_sample_planes`. Without parents a plane is all one bit, so more fit into the registers."""
    cdef word undecided[MAX_WIDTH]
    cdef word differs, bits, decided, any_left = 1, threshold = _threshold(p_one)
    cdef const word* random
    cdef Py_ssize_t i, place, n_left = 62 // ROOT_PLACES
    for i in range(width):
        out[i], undecided[i] = -(threshold >> 62), (threshold >> 62) - 1
    while any_left and n_left:
        random, any_left = next_row(stream, ROOT_PLACES * width), 0
        for i in range(width):
            bits = decided = 0
            for place in range(ROOT_PLACES):  # upwards, so that the highest difference counts
                differs = random[place * width + i]
                bits ^= differs & (bits ^ -(threshold >> (62 - ROOT_PLACES + place) & 1))
                decided |= differs
            out[i] |= undecided[i] & bits
            undecided[i] &= ~decided
            any_left |= undecided[i]
        threshold <<= ROOT_PLACES
        n_left -= 1


cdef inline void _sample_individuals(word* out, Stream* stream, const Scope* parents,
                                     const double* table) noexcept nogil:
    cdef uint32_t cells[64]
    cdef Py_ssize_t column
    cdef word lane, bits
    cdef const word* uniform
    for column in range(parents.width):
        scope_cells(parents, column, cells)
        uniform, bits = next_row(stream, 64), 0
        for lane in range(64):
            bits |= <word>(uniform[lane] >> 2 < _threshold(table[2 * cells[lane] + 1])) << lane
        out[column] = bits


def sample(const int64_t[::1] starts, const int32_t[::1] variables, const int64_t[::1] table_starts,
           const double[::1] tables, word[:, ::1] words, uint64_t seed):
    """Fill the population, one family after the other."""
    cdef Stream stream
    cdef Lookup lookup
    cdef Scope parents
    cdef Py_ssize_t node, column, work = 0
    cdef word* out
    with nogil:
        seed_stream(&stream, seed)
        init_lookup(&lookup)
        parents.stride = words.shape[1]
        for node in range(starts.shape[0] - 1):
            parents.variables, parents.size = &variables[starts[node]], starts[node + 1] - starts[node] - 1
            column = 0
            while column < parents.stride:
                parents.first, parents.width = &words[0, column], min(MAX_WIDTH, parents.stride - column)
                out = &words[parents.variables[parents.size], column]
                if parents.size == 0:
                    _sample_root(out, &stream, tables[table_starts[node] + 1], parents.width)
                elif parents.size <= MAX_INPUTS:
                    _sample_planes(out, &stream, &lookup, &parents, &tables[table_starts[node]])
                else:
                    _sample_individuals(out, &stream, &parents, &tables[table_starts[node]])
                column += parents.width
                check_halt(&work, (8 + parents.width) * (4 << min(parents.size, 6)))


def sample_states(const int64_t[::1] starts, const int32_t[::1] variables, const int64_t[::1] table_starts,
                  const double[::1] tables, const int64_t[::1] states, int64_t[:, ::1] points, uint64_t seed):
    """Like `sample`, for any numbers of states and for points that are not packed."""
    cdef Stream stream
    cdef int32_t[:, ::1] drawn = np.empty((states.shape[0], 64), np.int32)
    cdef int32_t cells[64]
    cdef double left[64]
    cdef const double* table
    cdef const word* random
    cdef int32_t* row
    cdef int32_t n_states
    cdef Py_ssize_t block, node, i, lane, work = 0
    with nogil:
        seed_stream(&stream, seed)
        for block in range((points.shape[0] + 63) >> 6):
            for node in range(starts.shape[0] - 1):
                random, table = next_row(&stream, 64), &tables[table_starts[node]]
                for lane in range(64):
                    cells[lane], left[lane] = 0, <int64_t>(random[lane] >> 11) / 9007199254740992.0
                for i in range(starts[node], starts[node + 1] - 1):
                    row, n_states = &drawn[variables[i], 0], states[variables[i + 1]]
                    for lane in range(64):
                        cells[lane] = (cells[lane] + row[lane]) * n_states
                i = variables[starts[node + 1] - 1]
                row, n_states = &drawn[i, 0], states[i]
                for lane in range(64):
                    row[lane] = 0
                for i in range(n_states - 1):
                    for lane in range(64):
                        left[lane] -= table[cells[lane] + i]
                    for lane in range(64):
                        row[lane] += left[lane] >= 0
                check_halt(&work, 64 * n_states)
            for lane in range(min(64, points.shape[0] - 64 * block)):
                for i in range(states.shape[0]):
                    points[64 * block + lane, i] = drawn[i, lane]
