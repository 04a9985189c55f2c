"""Loops over ragged arrays that NumPy cannot do in linear time."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

import numpy as np

from edakit.base._pace cimport check_halt


def counting_sort(const int32_t[::1] keys, const int32_t[::1] items, int64_t[::1] starts, int32_t[::1] out):
    """Fill `out` with the items by key, and the zeroed `starts` with where each key begins."""
    cdef Py_ssize_t i, work = 0
    with nogil:
        for i in range(keys.shape[0]):
            starts[keys[i]] += 1
        for i in range(1, starts.shape[0]):
            starts[i] += starts[i - 1]
        for i in range(keys.shape[0] - 1, -1, -1):
            starts[keys[i]] -= 1
            out[starts[keys[i]]] = items[i]
            check_halt(&work, 5)


cdef inline int32_t _root(int32_t* parents, int32_t item) noexcept nogil:
    while parents[item] != item:
        parents[item] = parents[parents[item]]  # halves the path for the next time
        item = parents[item]
    return item


def join_rows(const int64_t[::1] starts, const int32_t[::1] items, int32_t[::1] roots):
    """Turn the `roots` 0, 1, 2 and so on into the lowest item with which rows connect each."""
    cdef Py_ssize_t row, i, work = 0
    cdef int32_t one, other
    with nogil:
        for row in range(starts.shape[0] - 1):
            for i in range(starts[row] + 1, starts[row + 1]):
                one, other = _root(&roots[0], items[i - 1]), _root(&roots[0], items[i])
                roots[max(one, other)] = min(one, other)
            check_halt(&work, 20)
        for i in range(roots.shape[0]):
            roots[i] = roots[roots[i]]  # a parent is lower, and so has its root already


def strides(const int64_t[::1] starts, const int32_t[::1] items, const int64_t[::1] states, int64_t[::1] out):
    """Write for each item the product of the states of those after it in its row."""
    cdef Py_ssize_t row, i
    cdef int64_t product
    with nogil:
        for row in range(starts.shape[0] - 1):
            product = 1
            for i in range(starts[row + 1] - 1, starts[row] - 1, -1):
                out[i] = product
                product *= states[items[i]]


def table_starts(const int64_t[::1] starts, const int32_t[::1] items, const int64_t[::1] states,
                 int64_t[::1] out):
    """Add up, from ``out[0]`` on, the product of the states of each row."""
    cdef Py_ssize_t row, i
    cdef int64_t product
    with nogil:
        for row in range(starts.shape[0] - 1):
            product = 1
            for i in range(starts[row], starts[row + 1]):
                product *= states[items[i]]
            out[row + 1] = out[row] + product


def cells(const int64_t[::1] starts, const int32_t[::1] items, const int64_t[::1] states,
          const int64_t[:, ::1] points, int64_t[:, ::1] out):
    """Write each point's place in each row's table."""
    cdef Py_ssize_t point, row, i, work = 0
    cdef int64_t origin, cell, size
    with nogil:
        for point in range(points.shape[0]):
            origin = 0
            for row in range(starts.shape[0] - 1):
                cell, size = 0, 1
                for i in range(starts[row], starts[row + 1]):
                    cell = cell * states[items[i]] + points[point, items[i]]
                    size *= states[items[i]]
                out[point, row] = origin + cell
                origin += size
            check_halt(&work, 2 * items.shape[0])


def number_rows(const int64_t[::1] starts, const int32_t[::1] items, int32_t[::1] out):
    """Write the same number for equal rows, counting up as they first occur. Return the first of each."""
    cdef Py_ssize_t n_rows = out.shape[0], row, other, i, length, n_found = 0, work = 0
    cdef int shift = 64 - (2 * int(n_rows) + 1).bit_length()
    cdef int32_t[::1] table = np.zeros(1 << 64 - shift, np.int32)  # a row plus one, or 0
    result = np.empty(n_rows, np.int64)
    cdef int64_t[::1] firsts = result
    cdef uint64_t place
    with nogil:
        for row in range(n_rows):
            place = length = starts[row + 1] - starts[row]
            for i in range(starts[row], starts[row + 1]):
                place = ((place ^ place >> 29) + <uint64_t>items[i]) * 0x9E3779B97F4A7C15ULL
            place >>= shift
            while table[place]:
                other = table[place] - 1
                if starts[other + 1] - starts[other] == length and (
                    not length or not memcmp(&items[starts[other]], &items[starts[row]], 4 * length)
                ):
                    out[row] = out[other]
                    break
                place = (place + 1) & (table.shape[0] - 1)
            else:
                table[place], out[row], firsts[n_found] = row + 1, n_found, row
                n_found += 1
            check_halt(&work, 30)
    return result[:n_found]
