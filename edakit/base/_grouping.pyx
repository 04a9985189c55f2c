"""A stable sort by small keys, in linear time."""

from libc.stdint cimport int32_t, int64_t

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
