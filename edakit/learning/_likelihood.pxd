# The log-likelihood of one family, and what it would be with one parent more or fewer (Lemma 7.2).
#
# Scores are integers, so equivalent networks tie exactly and no sum depends on its order.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from edakit.bits._logic cimport Scope, scope_cells
from edakit.bits._words cimport count_common, word

cdef enum:
    BLOCK_WORDS = 4
    BLOCK = 256  # candidates that are counted at once

cdef struct Family:
    Scope scope  # the parents, and then the child
    Py_ssize_t n_points
    const int64_t* x_log_x
    const word* blocks  # the points by row, one block of variables after the other, each with a zero row
    uint32_t* cells  # of each point
    int32_t* ranks  # of each point within its cell
    int32_t* members  # the points, by cell
    int32_t* starts  # of each cell's members
    word* mask


cdef inline void sort_points(Family* family) noexcept nogil:
    """A counting sort in which no address waits for a store, which would take several times as long."""
    cdef Py_ssize_t i, k, size = family.n_points, n_cells = 1 << family.scope.size
    cdef int32_t* starts = family.starts
    cdef int32_t* ranks = family.ranks
    cdef uint32_t* cells = family.cells
    cdef int32_t places[8]
    for i in range((size + 63) // 64):
        scope_cells(&family.scope, i, cells + 64 * i)
    for i in range(size, size + 8):  # a further cell fills the last eight
        cells[i] = n_cells
    memset(starts, 0, 4 * (n_cells + 2))
    for i in range(size + 8):
        k = cells[i] + 1
        ranks[i], starts[k] = starts[k], starts[k] + 1
    for i in range(n_cells):
        starts[i + 1] += starts[i]
    for i in range((size + 7) // 8):
        for k in range(8):
            places[k] = starts[cells[8 * i + k]] + ranks[8 * i + k]
        for k in range(8):
            family.members[places[k]] = 8 * i + k


cdef inline int64_t _given(const int64_t* x_log_x, Py_ssize_t n_zeros, Py_ssize_t n_ones) noexcept nogil:
    return x_log_x[n_zeros] + x_log_x[n_ones] - x_log_x[n_zeros + n_ones]


cdef inline int64_t log_likelihood(const Family* family, Py_ssize_t ignored) noexcept nogil:
    """Return it for the sorted points, without the parent whose bit in a cell is `ignored`, if any."""
    cdef Py_ssize_t pair, cell, n_zeros, n_ones
    cdef const int32_t* starts = family.starts
    cdef int64_t total = 0
    for pair in range(1 << family.scope.size - 1):
        cell = 2 * pair
        if not cell & ignored:
            n_zeros, n_ones = starts[cell + 1] - starts[cell], starts[cell + 2] - starts[cell + 1]
            if ignored:
                cell += ignored
                n_zeros += starts[cell + 1] - starts[cell]
                n_ones += starts[cell + 2] - starts[cell + 1]
            total += _given(family.x_log_x, n_zeros, n_ones)
    return total


cdef inline Py_ssize_t _place(Py_ssize_t candidate) noexcept nogil:
    """Counts are stored by bit, and then by byte."""
    return (candidate & 7) * (BLOCK // 8) + (candidate >> 3)


cdef inline void _count_block(int32_t* ones, const Family* family, Py_ssize_t cell,
                              const word* rows) noexcept nogil:
    """Add up the rows of a cell: three in fields of 2 bits, 15 in nibbles, and 255 in bytes.

    Unlike popcounts, this takes no longer when the points are spread over more cells.
    """
    cdef word nibbles[4][BLOCK_WORDS]
    cdef word bytes[8][BLOCK_WORDS]
    cdef word even, odd, twos = 0x5555555555555555ULL, fours = 0x3333333333333333ULL
    cdef const word* a
    cdef const word* b
    cdef const word* c
    cdef const int32_t* members = family.members
    cdef Py_ssize_t i = family.starts[cell], end = family.starts[cell + 1], k, lane, nibbles_full, bytes_full
    memset(ones, 0, 4 * BLOCK)
    while i < end:
        memset(bytes, 0, sizeof(bytes))
        bytes_full = min(i + 255, end)
        while i < bytes_full:
            memset(nibbles, 0, sizeof(nibbles))
            nibbles_full = min(i + 15, end)
            while i < nibbles_full:
                a = rows + BLOCK_WORDS * members[i]
                b = rows + BLOCK_WORDS * (members[i + 1] if i + 1 < end else family.n_points)
                c = rows + BLOCK_WORDS * (members[i + 2] if i + 2 < end else family.n_points)
                for lane in range(BLOCK_WORDS):
                    even = (a[lane] & twos) + (b[lane] & twos) + (c[lane] & twos)
                    odd = (a[lane] >> 1 & twos) + (b[lane] >> 1 & twos) + (c[lane] >> 1 & twos)
                    nibbles[0][lane] += even & fours
                    nibbles[1][lane] += odd & fours
                    nibbles[2][lane] += even >> 2 & fours
                    nibbles[3][lane] += odd >> 2 & fours
                i += 3
            for k in range(4):
                for lane in range(BLOCK_WORDS):
                    bytes[k][lane] += nibbles[k][lane] & 0x0F0F0F0F0F0F0F0FULL
                    bytes[k + 4][lane] += nibbles[k][lane] >> 4 & 0x0F0F0F0F0F0F0F0FULL
        for k in range(BLOCK):
            ones[k] += (<const uint8_t*>bytes)[k]


cdef inline void _count_listed(int32_t* ones, const Family* family, Py_ssize_t cell,
                               const int32_t* candidates, Py_ssize_t n_candidates) noexcept nogil:
    cdef Py_ssize_t i, width = family.scope.stride
    memset(family.mask, 0, 8 * width)
    for i in range(family.starts[cell], family.starts[cell + 1]):
        family.mask[family.members[i] >> 6] |= <word>1 << (family.members[i] & 63)
    for i in range(n_candidates):
        ones[_place(i)] = count_common(family.mask, family.scope.first + candidates[i] * width, width)


cdef inline void add_likelihoods(int64_t* out, const Family* family, const int32_t* candidates,
                                 Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Add that with each candidate of one block as a further parent. Without a list, all are candidates."""
    cdef int32_t ones[2][BLOCK]
    cdef Py_ssize_t pair, state, i, n_zeros, n_ones, low, high
    cdef const int32_t* starts = family.starts
    cdef const int64_t* x_log_x = family.x_log_x
    for pair in range(1 << family.scope.size - 1):
        n_zeros, n_ones = starts[2 * pair + 1] - starts[2 * pair], starts[2 * pair + 2] - starts[2 * pair + 1]
        if not n_zeros or not n_ones:  # the child is certain already
            continue
        for state in range(2):
            if candidates:
                _count_listed(ones[state], family, 2 * pair + state, candidates + first, count)
            else:
                _count_block(
                    ones[state], family, 2 * pair + state, family.blocks + first // 64 * (family.n_points + 1)
                )
        for i in range(count):
            low, high = ones[0][_place(i)], ones[1][_place(i)]
            out[first + i] += _given(x_log_x, low, high) + _given(x_log_x, n_zeros - low, n_ones - high)
