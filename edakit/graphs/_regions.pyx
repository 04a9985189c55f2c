"""The structure of region graphs. Sets list their variables in ascending order."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc

import numpy as np

from edakit.base import memory
from edakit.base.ragged import Ragged

from edakit.base._pace cimport check_halt

cdef enum:
    MAX_LOOKS = 64  # among the terms of a neighbour, or a hub would take quadratic time


@cython.final
cdef class _Rows:
    """A `Ragged` that grows."""

    cdef int64_t[::1] starts
    cdef int32_t[::1] items
    cdef Py_ssize_t n_rows, n_items, work

    def __init__(self):
        self.starts, self.items = np.zeros(1024, np.int64), np.empty(1024, np.int32)

    cdef inline int add(self, int32_t item) except -1:
        if self.n_items == self.items.shape[0]:
            # Later steps need some hundred bytes for each item.
            memory.require(100 * self.n_items, "the region graph", "use fewer or smaller regions")
            self.items = np.concatenate([self.items, self.items])
        self.items[self.n_items] = item
        self.n_items += 1

    cdef inline int end_row(self) except -1:
        self.n_rows += 1
        if self.n_rows == self.starts.shape[0]:
            self.starts = np.concatenate([self.starts, self.starts])
        self.starts[self.n_rows] = self.n_items
        check_halt(&self.work, 100)

    cdef result(self):
        return Ragged(np.array(self.starts[: self.n_rows + 1]), np.array(self.items[: self.n_items]))


def supersets(sets, regions, regions_of, bint strict):
    """Return for each set the regions that hold it; for an empty set, none."""
    cdef const int64_t[::1] starts = sets.starts, own_starts = regions.starts, holders = regions_of.starts
    cdef const int32_t[::1] items = sets.items, own = regions.items, candidates = regions_of.items
    cdef _Rows found = _Rows()
    cdef Py_ssize_t row, i, j, k, first, stop, region
    for row in range(starts.shape[0] - 1):
        first = stop = 0
        for i in range(starts[row], starts[row + 1]):  # search the regions of the rarest variable
            if i == starts[row] or holders[items[i] + 1] - holders[items[i]] < stop - first:
                first, stop = holders[items[i]], holders[items[i] + 1]
        for k in range(first, stop):
            region, i = candidates[k], starts[row]
            if own_starts[region + 1] - own_starts[region] >= starts[row + 1] - i + strict:
                for j in range(own_starts[region], own_starts[region + 1]):
                    i += i < starts[row + 1] and own[j] == items[i]
                if i == starts[row + 1]:
                    found.add(region)
        check_halt(&found.work, 5 * (stop - first))
        found.end_row()
    return found.result()


@cython.final
cdef class Intersections:
    """All non-empty intersections of two or more sets, each found once, without comparing pairs of sets.

    They are the closed item sets of Uno, Kiyomi and Arimura (LCM, 2004): each is reached from a smaller
    one by adding a variable, and is dropped if that brings in a lower variable as well.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] items
    cdef int64_t[::1] counts  # all 0 between the steps
    cdef _Rows found

    def find(self, sets, Py_ssize_t n):
        self.starts, self.items, self.counts = sets.starts, sets.items, np.zeros(n, np.int64)
        self.found = _Rows()
        cdef int32_t[::1] everything = np.arange(len(sets), dtype=np.int32)
        if len(sets) > 1:
            self._extend(&everything[0], len(sets), -1, 0)
        return self.found.result()

    cdef int _extend(self, const int32_t* sets, Py_ssize_t n_sets, int32_t added,
                     Py_ssize_t n_lower) except -1:
        """Intersect the `sets`, which had `n_lower` variables below `added` in common before."""
        cdef Py_ssize_t k, i, n_seen = 0, n_items = 0, n_next = 0, n_common = 0
        cdef int32_t variable
        for k in range(n_sets):
            n_items += self.starts[sets[k] + 1] - self.starts[sets[k]]
        check_halt(&self.found.work, 5 * n_items)
        cdef int32_t* seen = <int32_t*>malloc(4 * sizeof(int32_t) * n_items)
        if seen == NULL:
            raise MemoryError
        cdef int32_t* common = seen + n_items
        cdef int32_t* ends = common + n_items
        cdef int32_t* buckets = ends + n_items
        try:
            for k in range(n_sets):
                for i in range(self.starts[sets[k]], self.starts[sets[k] + 1]):
                    seen[n_seen] = variable = self.items[i]
                    n_seen += not self.counts[variable]
                    self.counts[variable] += 1
            for i in range(self.starts[sets[0]], self.starts[sets[0] + 1]):
                if self.counts[self.items[i]] == n_sets:
                    common[n_common] = self.items[i]
                    n_lower -= common[n_common] < added
                    n_common += 1
            # The counts of the variables to add next become places in `buckets`, from 1 on.
            n_items = 0
            for k in range(n_seen):
                variable = seen[k]
                i, self.counts[variable] = self.counts[variable], 0
                if not n_lower and variable > added and 1 < i < n_sets:
                    self.counts[variable] = n_items + 1
                    n_items += i
                    seen[n_next], ends[n_next] = variable, n_items
                    n_next += 1
            for k in range(n_sets if n_next else 0):
                for i in range(self.starts[sets[k]], self.starts[sets[k] + 1]):
                    if self.counts[self.items[i]]:
                        buckets[self.counts[self.items[i]] - 1] = sets[k]
                        self.counts[self.items[i]] += 1
            for k in range(n_next):
                self.counts[seen[k]] = 0
            if n_common and not n_lower:
                for i in range(n_common):
                    self.found.add(common[i])
                self.found.end_row()
            for k in range(n_next):
                n_lower, n_items = 0, ends[k - 1] if k else 0
                while n_lower < n_common and common[n_lower] < seen[k]:
                    n_lower += 1
                self._extend(buckets + n_items, ends[k] - n_items, seen[k], n_lower)
        finally:
            free(seen)


cdef inline int32_t _root(int32_t[::1] leaders, int32_t variable) noexcept:
    while leaders[variable] != variable:
        leaders[variable] = leaders[leaders[variable]]
        variable = leaders[variable]
    return variable


def short_loops(scopes, terms_of, const int64_t[::1] states, double max_cells):
    """Return triangles and squares of which none is a sum of others.

    Each variable closes the loops that join its lower neighbours into a tree: first those through
    a term between two of them, then those through a fourth variable.
    """
    cdef const int64_t[::1] starts = scopes.starts, term_starts = terms_of.starts
    cdef const int32_t[::1] items = scopes.items, terms = terms_of.items
    cdef Py_ssize_t n = states.shape[0], i, j, k, size, n_lower, n_parts
    cdef int32_t[::1] lower, leaders, neighbour_of, reached_for, reached_from
    lower, leaders, neighbour_of, reached_for, reached_from = np.full((5, n), -1, np.int32)
    cdef int32_t last, one, other, far
    cdef _Rows found = _Rows()
    for last in range(n):
        n_lower = n_parts = 0
        for i in range(term_starts[last], term_starts[last + 1]):
            for j in range(starts[terms[i]], starts[terms[i] + 1]):
                one = items[j]
                if one >= last:
                    break
                if neighbour_of[one] != last:
                    neighbour_of[one], leaders[one], lower[n_lower] = last, one, one
                    n_lower += 1
                    n_parts += 1
                one, other = _root(leaders, one), _root(leaders, items[starts[terms[i]]])
                leaders[one] = other  # the term itself is a region that joins them
                n_parts -= one != other
        for size in range(3, 5):
            for k in range(n_lower):
                one = lower[k]
                for i in range(term_starts[one], min(term_starts[one + 1], term_starts[one] + MAX_LOOKS)):
                    for j in range(starts[terms[i]], starts[terms[i] + 1] if n_parts > 1 else 0):
                        other = far = items[j]
                        if far >= last or (neighbour_of[far] == last) != (size == 3):
                            continue
                        if size == 4:
                            if reached_for[far] != last:
                                reached_for[far], reached_from[far] = last, one
                            other = reached_from[far]
                        if _root(leaders, one) != _root(leaders, other) and max_cells >= (
                            1.0 * states[last] * states[one] * states[other]
                            * (states[far] if size == 4 else 1)
                        ):
                            leaders[_root(leaders, one)] = _root(leaders, other)
                            n_parts -= 1
                            found.add(last)
                            found.add(one)
                            found.add(other)
                            if size == 4:
                                found.add(far)
                            found.end_row()
                check_halt(&found.work, 200)
    return found.result()


def denominators(children, descendants):
    """Return the edges D(P, R) of each edge (eq. 6.100). An edge is a place in the items of `children`."""
    cdef const int64_t[::1] starts = children.starts, below_starts = descendants.starts
    cdef const int32_t[::1] items = children.items, below = descendants.items
    cdef int64_t[::1] below_edge = np.full(len(children), -1)
    cdef Py_ssize_t parent, edge, i, source, other
    cdef _Rows found = _Rows()
    for parent in range(starts.shape[0] - 1):
        for edge in range(starts[parent], starts[parent + 1]):
            below_edge[items[edge]] = edge
            for i in range(below_starts[items[edge]], below_starts[items[edge] + 1]):
                below_edge[below[i]] = edge
            for i in range(below_starts[parent] - 1, below_starts[parent + 1]):
                source = below[i] if i >= below_starts[parent] else parent
                for other in range(starts[source], 0 if below_edge[source] == edge else starts[source + 1]):
                    if other != edge and below_edge[items[other]] == edge:
                        found.add(other)
            check_halt(&found.work, 10 * (below_starts[parent + 1] - below_starts[parent]))
            found.end_row()
    return found.result()


def colours(rows, rows_of):
    """Return the lowest colours, item by item, such that those in a row differ. An item in no row has 0."""
    cdef const int64_t[::1] starts = rows.starts, own_starts = rows_of.starts
    cdef const int32_t[::1] items = rows.items, own = rows_of.items
    result = np.zeros(len(rows_of), np.int32)
    cdef int32_t[::1] colour = result, taken_for = np.full(len(rows_of) + 2, -1, np.int32)
    cdef Py_ssize_t item, i, j, work = 0
    for item in range(colour.shape[0]):
        for i in range(own_starts[item], own_starts[item + 1]):
            for j in range(starts[own[i]], starts[own[i] + 1]):
                taken_for[colour[items[j]]] = item
            check_halt(&work, starts[own[i] + 1] - starts[own[i]])
        while taken_for[colour[item]] == item:
            colour[item] += 1
    return result
