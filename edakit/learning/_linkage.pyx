"""Which variables belong together: by their statistics in a population, or by bisecting a model's errors."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from edakit.base._elementary cimport log_above_one
from edakit.base._pace cimport check_halt
from edakit.bits._words cimport count_common, word


def distances(const word[:, ::1] columns, Py_ssize_t size):
    """Return 1 - I(X; Y) / H(X, Y) for all pairs of variables. None is constant; bits beyond `size` are 0."""
    cdef Py_ssize_t n = columns.shape[0], width = columns.shape[1], i, j, both, work = 0
    result = np.empty((n, n), np.float32)
    cdef float[:, ::1] out = result
    cdef double[::1] terms = np.zeros(size + 1), entropies = np.empty(n)
    cdef int64_t[::1] ones = np.empty(n, np.int64)
    cdef double joint
    with nogil:
        for i in range(1, size):
            terms[i] = i * log_above_one(<double>size / i)
        for i in range(n):
            ones[i] = count_common(&columns[i, 0], &columns[i, 0], width)
            entropies[i] = terms[ones[i]] + terms[size - ones[i]]
            for j in range(i + 1):
                both = count_common(&columns[i, 0], &columns[j, 0], width)
                joint = (terms[both] + terms[size - ones[i] - ones[j] + both]) + (
                    terms[ones[i] - both] + terms[ones[j] - both]
                )
                out[i, j] = out[j, i] = <float>(2 - (entropies[i] + entropies[j]) / joint)
            check_halt(&work, 4 * i * (width + 1))
    return result


def agglomerate(float[:, ::1] between):
    """Cluster by average linkage, along chains of nearest neighbours. The distances `between` are used up.

    Return the pairs that are joined, and their distances. A cluster goes by the name of the pair's first.
    """
    cdef Py_ssize_t n = between.shape[0], n_joined = 0, length = 0, work = 0, a, b, i, other
    joined, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1, np.float32)
    cdef int64_t[:, ::1] pairs = joined
    cdef float[::1] gaps = heights
    cdef int64_t[::1] chain = np.empty(n, np.int64), sizes = np.ones(n, np.int64), alive = np.arange(n)
    cdef uint8_t[::1] in_chain = np.zeros(n, np.uint8)
    cdef float nearest, share
    with nogil:
        while n_joined < n - 1:
            if length == 0:
                chain[0], length = alive[0], 1
                in_chain[alive[0]] = True
            a = chain[length - 1]
            b = chain[length - 2] if length > 1 else -1
            nearest = between[a, b] if length > 1 else INFINITY
            for i in range(n - n_joined):
                if between[a, alive[i]] < nearest and not in_chain[alive[i]]:
                    b, nearest = alive[i], between[a, alive[i]]
            check_halt(&work, 3 * n)
            if not in_chain[b]:
                chain[length], in_chain[b] = b, True
                length += 1
                continue
            pairs[n_joined, 0], pairs[n_joined, 1], gaps[n_joined] = a, b, nearest
            sizes[a] += sizes[b]
            share, in_chain[a] = <float>sizes[b] / sizes[a], False
            n_joined, length = n_joined + 1, length - 2
            for i in range(n - n_joined):
                if alive[i] == b:
                    alive[i] = alive[n - n_joined]
                other = alive[i]
                if other != a:
                    between[a, other] += share * (between[b, other] - between[a, other])
                    between[other, a] = between[a, other]
    return joined, heights


def branches(const int64_t[:, ::1] pairs, const float[::1] heights, const int64_t[::1] variables,
             Py_ssize_t width):
    """Return both parts of each join above the height 0, as packed rows with bits for their `variables`."""
    cdef word[:, ::1] members = np.zeros((variables.shape[0], width), np.uint64)
    parts = np.empty((2 * pairs.shape[0], width), np.uint64)
    cdef word[:, ::1] out = parts
    cdef Py_ssize_t join, i, size = 0
    for i in range(variables.shape[0]):
        members[i, variables[i] >> 6] = <word>1 << (variables[i] & 63)
    for join in range(pairs.shape[0]):
        for i in range(width):
            out[size, i], out[size + 1, i] = members[pairs[join, 0], i], members[pairs[join, 1], i]
            members[pairs[join, 0], i] |= members[pairs[join, 1], i]
        size += 2 * (heights[join] > 1e-6)
    return parts[:size]


# A bisection keeps an order of variables, and four lengths of its prefixes.
cdef enum:
    KEPT = 0  # the variables that are known to be needed
    RIGHT = 1  # a prefix at whose change the model is right; KEPT - 1 if none is known
    WRONG = 2  # one at which it is wrong
    PROBE = 3  # the one to try next


def bisect(
    int32_t[:, ::1] orders,
    int64_t[:, ::1] lengths,
    int64_t[::1] busy,
    const uint8_t[::1] wrong,
    const int64_t[::1] link_starts,
    const int32_t[::1] links,
    Py_ssize_t max_kept,
    const int64_t[::1] bit_starts,
    const word[::1] base,
    const word[:, ::1] changes,
    word[:, ::1] probes,
):
    """Tell the `busy` bisections whether the model was `wrong` at their probes, and write the next.

    A probe is the `base`, with the bits of some variables flipped as in the bisection's row of `changes`.
    Those that go on move to the front of `busy`; return their number. One has succeeded if KEPT is WRONG.
    """
    cdef Py_ssize_t n_busy = 0, index, i, bit, n_near
    cdef int64_t* at
    cdef int32_t* order
    cdef const word* change
    cdef uint8_t[::1] near = np.zeros(orders.shape[1], np.uint8)
    for index in range(wrong.shape[0]):
        at, order = &lengths[busy[index], 0], &orders[busy[index], 0]
        at[WRONG if wrong[index] else RIGHT] = at[PROBE]
        at[PROBE] = (at[RIGHT] + at[WRONG]) // 2
        while at[WRONG] == at[RIGHT] + 1 and at[WRONG] > at[KEPT] and at[KEPT] < max_kept:
            order[at[KEPT]], order[at[RIGHT]] = order[at[RIGHT]], order[at[KEPT]]
            at[KEPT] += 1
            at[RIGHT] = max(at[KEPT] - 1, 1)  # the model knows all single changes
            # The rest of a term is most likely among the variables that are linked to its known part.
            _mark(&near[0], order, at[KEPT], link_starts, links, True)
            n_near = at[KEPT]
            for i in range(at[KEPT], at[WRONG]):
                if near[order[i]]:
                    order[i], order[n_near] = order[n_near], order[i]
                    n_near += 1
            _mark(&near[0], order, at[KEPT], link_starts, links, False)
            at[PROBE] = n_near if at[RIGHT] < n_near < at[WRONG] else (at[RIGHT] + at[WRONG]) // 2
        if at[WRONG] > at[RIGHT] + 1:
            for i in range(base.shape[0]):
                probes[n_busy, i] = base[i]
            change = &changes[busy[index], 0]
            for i in range(at[PROBE]):
                for bit in range(bit_starts[order[i]], bit_starts[order[i] + 1]):
                    probes[n_busy, bit >> 6] ^= change[bit >> 6] & <word>1 << (bit & 63)
            busy[n_busy] = busy[index]
            n_busy += 1
    return n_busy


cdef inline void _mark(
    uint8_t* near,
    const int32_t* variables,
    Py_ssize_t count,
    const int64_t[::1] link_starts,
    const int32_t[::1] links,
    bint flag,
) noexcept:
    cdef Py_ssize_t i, link
    for i in range(count):
        for link in range(link_starts[variables[i]], link_starts[variables[i] + 1]):
            near[links[link]] = flag
