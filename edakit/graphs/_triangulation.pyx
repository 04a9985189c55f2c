"""Orders in which to eliminate variables, and the cliques that an order makes (thesis 3.4.2)."""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_word

cdef enum:
    MAX_WIDTH = 100


def breadth_first(scopes, terms_of, const int32_t[::1] roots):
    """Visit the variables from the first unvisited root on. Among siblings, those in few terms go first."""
    cdef const int64_t[::1] starts = scopes.starts, term_starts = terms_of.starts
    cdef const int32_t[::1] variables = scopes.items, terms = terms_of.items
    cdef const int64_t[::1] degrees = terms_of.lengths
    result = np.empty(len(terms_of), np.int32)
    cdef int32_t[::1] queue = result
    cdef uint8_t[::1] seen = np.zeros(len(terms_of), np.uint8), used = np.zeros(len(scopes), np.uint8)
    cdef Py_ssize_t root, i, j, place, eldest, variable, head = 0, tail = 0, work = 0
    with nogil:
        for root in range(roots.shape[0]):
            if not seen[roots[root]]:
                queue[tail], seen[roots[root]] = roots[root], True
                tail += 1
            while head < tail:
                eldest = tail
                for i in range(term_starts[queue[head]], term_starts[queue[head] + 1]):
                    for j in range(starts[terms[i]], 0 if used[terms[i]] else starts[terms[i] + 1]):
                        variable, place = variables[j], tail
                        if not seen[variable]:
                            eldest = max(eldest, tail - 8)  # or a star would take quadratic time
                            while eldest < place and degrees[queue[place - 1]] > degrees[variable]:
                                queue[place] = queue[place - 1]
                                place -= 1
                            queue[place], seen[variable] = variable, True
                            tail += 1
                    used[terms[i]] = True
                    check_halt(&work, 20)
                head += 1
    return result


def separators(ranked, buckets, const int64_t[::1] states, double max_cells):
    """Eliminate the variables 0, 1, ... of the scopes `ranked`, which `buckets` lists by their first.

    Return the starts and items of the separators, each in descending order, and the cells of all
    cliques; or None past `max_cells` or MAX_WIDTH.
    """
    cdef const int64_t[::1] starts = ranked.starts, bucket_starts = buckets.starts
    cdef const int32_t[::1] variables = ranked.items, terms = buckets.items
    cdef Py_ssize_t n = states.shape[0], node, child, i, size, work = 0
    result_starts, result_items = np.zeros(n + 1, np.int64), np.empty(2 * n + MAX_WIDTH + 1, np.int32)
    cdef int64_t[::1] out_starts = result_starts
    cdef int32_t[::1] out = result_items, marks, first_child, sibling
    marks, first_child, sibling = np.full((3, n), -1, np.int32)
    cdef int32_t* own
    cdef double cells, total = 0
    for node in range(n):
        if out_starts[node] + MAX_WIDTH >= out.shape[0]:
            out = result_items = np.concatenate([result_items, result_items])
        own, size, child, marks[node] = &out[out_starts[node]], 0, first_child[node], node
        for i in range(bucket_starts[node], bucket_starts[node + 1]):
            size = _merge(own, size, &variables[starts[terms[i]]], starts[terms[i] + 1] - starts[terms[i]],
                          &marks[0], node)
        while child >= 0:
            size = _merge(own, size, &out[out_starts[child]], out_starts[child + 1] - out_starts[child],
                          &marks[0], node)
            child = sibling[child]
        cells = states[node]
        for i in range(size):
            cells *= states[own[i]]
        total += cells
        if size > MAX_WIDTH or total > max_cells:
            return None
        if size:
            sibling[node], first_child[own[size - 1]] = first_child[own[size - 1]], node
        out_starts[node + 1] = out_starts[node] + size
        check_halt(&work, 50 + size * size)
    return result_starts, result_items[: out_starts[n]], total


cdef Py_ssize_t _merge(int32_t* own, Py_ssize_t size, const int32_t* others, Py_ssize_t n_others,
                       int32_t* marks, int32_t mark) noexcept nogil:
    cdef Py_ssize_t i, place
    for i in range(n_others):
        if marks[others[i]] != mark and size <= MAX_WIDTH:
            marks[others[i]], place = mark, size
            while place and own[place - 1] < others[i]:
                own[place] = own[place - 1]
                place -= 1
            own[place] = others[i]
            size += 1
    return size


@cython.final
cdef class LeastFill:
    """Always eliminates a variable whose neighbours lack the fewest edges. Ties are random."""

    cdef Py_ssize_t n, n_leaves, n_links, pace
    cdef readonly int64_t work  # roughly nanoseconds
    cdef uint64_t seed
    cdef int shift
    cdef int64_t[::1] edges  # a hash set
    cdef int32_t[::1] first_link, next_link, targets, degrees
    cdef uint8_t[::1] gone
    cdef int64_t[::1] priorities  # a tournament; each has the fill, a random tie-break and the variable

    def __init__(self, Py_ssize_t n, Py_ssize_t max_edges, uint64_t seed):
        self.n, self.n_leaves, self.seed = n, 1 << int(n).bit_length(), seed
        self.shift = 63 - int(max_edges).bit_length()
        self.edges = np.zeros(<int64_t>1 << 64 - self.shift, np.int64)
        self.next_link, self.targets = np.empty((2, 2 * max_edges), np.int32)
        self.first_link, self.degrees = np.full(n, -1, np.int32), np.zeros(n, np.int32)
        self.gone, self.priorities = np.zeros(n, np.uint8), np.full(2 * self.n_leaves, INT64_MAX)

    def order(self, scopes, const int64_t[::1] states, double max_cells, double max_work):
        """Return the order; or None past `max_cells`, `max_work`, MAX_WIDTH or the room for edges."""
        cdef const int64_t[::1] starts = scopes.starts
        cdef const int32_t[::1] variables = scopes.items
        cdef int32_t clique[MAX_WIDTH]
        cdef Py_ssize_t i, step, variable, size
        cdef double cells
        result = np.empty(self.n, np.int32)
        cdef int32_t[::1] out = result
        for i in range(starts.shape[0] - 1):
            if not self.connect(&variables[starts[i]], starts[i + 1] - starts[i], False):
                return None
        for variable in range(self.n):
            self.rank(variable)
        for step in range(self.n):
            if self.priorities[1] == INT64_MAX:
                return None
            variable = out[step] = self.priorities[1] & 0xFFFFFFF
            size, cells = self.neighbours(variable, clique), states[variable]
            self.gone[variable] = True
            self.set_priority(variable, INT64_MAX)
            for i in range(size):
                self.degrees[clique[i]] -= 1
                cells *= states[clique[i]]
            max_cells -= cells
            if max_cells < 0 or self.work > max_work or not self.connect(clique, size, True):
                return None
            for i in range(size):
                self.rank(clique[i])
        return result

    cdef int64_t* slot(self, int64_t a, int64_t b) noexcept:
        """Return where the edge is in the hash set, or the empty place for it."""
        cdef int64_t key = min(a, b) << 32 | max(a, b)
        cdef size_t place = <uint64_t>key * 0x9E3779B97F4A7C15ULL >> self.shift
        while self.edges[place] and self.edges[place] != key:
            place = (place + 1) & (self.edges.shape[0] - 1)
        return &self.edges[place]

    cdef bint connect(self, const int32_t* clique, Py_ssize_t size, bint credit) except -1:
        cdef Py_ssize_t i, j
        cdef int64_t* slot
        self.spend(size * size)
        for i in range(size):
            for j in range(i):
                slot = self.slot(clique[i], clique[j])
                if not slot[0]:
                    if self.n_links == self.targets.shape[0]:
                        return False
                    slot[0] = <int64_t>min(clique[i], clique[j]) << 32 | max(clique[i], clique[j])
                    self.link(clique[i], clique[j])
                    self.link(clique[j], clique[i])
                    if credit:
                        self.credit_common_neighbours(clique[i], clique[j])
        return True

    cdef void link(self, int32_t a, int32_t b) noexcept:
        self.targets[self.n_links], self.next_link[self.n_links] = b, self.first_link[a]
        self.first_link[a] = self.n_links
        self.n_links += 1
        self.degrees[a] += 1

    cdef int credit_common_neighbours(self, int32_t a, int32_t b) except -1:
        """A new edge is one fewer that these lack."""
        cdef int32_t others[MAX_WIDTH]
        cdef Py_ssize_t i
        cdef int64_t priority
        if self.degrees[a] > self.degrees[b]:
            a, b = b, a
        for i in range(self.neighbours(a, others) if self.degrees[a] <= MAX_WIDTH else 0):
            priority = self.priorities[self.n_leaves + others[i]]
            if others[i] != b and priority < INT64_MAX and self.slot(others[i], b)[0]:
                self.set_priority(others[i], priority - (<int64_t>1 << 48))
        return self.spend(min(self.degrees[a], MAX_WIDTH))

    cdef Py_ssize_t neighbours(self, Py_ssize_t variable, int32_t* out) noexcept:
        """List the remaining neighbours, and unlink the others."""
        cdef int32_t* link = &self.first_link[variable]
        cdef Py_ssize_t size = 0
        while link[0] >= 0:
            if self.gone[self.targets[link[0]]]:
                link[0] = self.next_link[link[0]]
            else:
                out[size], link = self.targets[link[0]], &self.next_link[link[0]]
                size += 1
        return size

    cdef int rank(self, Py_ssize_t variable) except -1:
        cdef int32_t others[MAX_WIDTH]
        cdef Py_ssize_t i, j, size = 0
        cdef int64_t fill = 0, priority = INT64_MAX
        if self.degrees[variable] <= MAX_WIDTH:
            size = self.neighbours(variable, others)
            for i in range(size):
                for j in range(i):
                    fill += not self.slot(others[i], others[j])[0]
            priority = fill << 48 | <int64_t>(next_word(&self.seed) >> 44) << 28 | variable
        self.set_priority(variable, priority)
        return self.spend(10 + size * size // 2)

    cdef void set_priority(self, Py_ssize_t variable, int64_t priority) noexcept:
        cdef Py_ssize_t node = self.n_leaves + variable
        while node:
            self.priorities[node] = priority
            priority = min(priority, self.priorities[node ^ 1])
            node >>= 1

    cdef int spend(self, Py_ssize_t n_lookups) except -1:
        self.work += 5 * n_lookups
        return check_halt(&self.pace, 5 * n_lookups)
