"""Subfunction choice (Alg. 2.6), subfunction merge (Alg. 5.1), and junction graphs and trees of cliques."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_below, next_word

cdef enum:
    CHOOSE, MERGE, GRAPH, TREE


@cython.final
cdef class Builder:
    """Places the variables in rounds. Each round takes the next term and emits sets for its new variables."""

    cdef const int64_t[::1] starts, term_starts
    cdef const int32_t[::1] variables, terms
    cdef const double[::1] strengths
    cdef const int64_t[::1] states
    cdef double max_cells
    cdef int rule
    cdef bint random_ties, random_drops
    cdef Py_ssize_t max_size, n_leaves, round, stamp, n_found, n_sets, work
    cdef uint64_t seed
    # A tournament of the terms. Each node has the best priority below it, and how many terms share that.
    cdef int64_t[::1] priority, n_tied
    cdef int32_t[::1] overlap  # of each term with the placed variables
    cdef int32_t[::1] hosts, with_host, with_last  # the set that shares most with each term, and how much
    cdef int32_t[::1] placed_in  # the round, for each variable
    # The neighbours that were last gathered, each with a stamp and the strength of its ties.
    cdef int32_t[::1] found
    cdef int64_t[::1] stamps
    cdef double[::1] ties
    cdef int32_t[::1] new, group, out_items
    cdef int64_t[::1] out_starts

    def __init__(self, scopes, terms_of, strengths, rule, max_size, random_ties, random_drops, seed,
                 states=None, max_cells=np.inf):
        n = len(terms_of)
        self.starts, self.variables = scopes.starts, scopes.items
        self.term_starts, self.terms = terms_of.starts, terms_of.items
        self.strengths, self.rule, self.max_size = strengths, rule, max_size
        self.random_ties, self.random_drops, self.seed = random_ties, random_drops, seed
        self.states, self.max_cells = np.ones(n, np.int64) if states is None else states, max_cells
        self.n_leaves = 1 << len(scopes).bit_length()
        self.priority, self.n_tied = np.zeros((2, 2 * self.n_leaves), np.int64)
        self.overlap, self.hosts, self.with_host, self.with_last = np.zeros((4, len(scopes)), np.int32)
        self.placed_in = np.full(n, INT32_MAX, np.int32)
        self.found, self.new, self.group = np.empty((3, n), np.int32)
        self.stamps, self.ties = np.zeros(n, np.int64), np.empty(n)

    def build(self, Py_ssize_t start, int64_t[::1] out_starts, int32_t[::1] out_items):
        """Write the sets, beginning with the term `start`, and return how many there are."""
        cdef Py_ssize_t term
        self.out_starts, self.out_items = out_starts, out_items
        with nogil:
            for term in range(self.overlap.shape[0]):
                self.rank(term)
                check_halt(&self.work, 20)
            if self.priority[self.n_leaves + start]:
                self.place_term(start)
            while self.priority[1]:
                self.place_term(self.next_term())
        return self.n_sets

    cdef void rank(self, Py_ssize_t term) noexcept nogil:
        """Prefer a large overlap, and then a small term. Terms without a new variable are out."""
        cdef int64_t size = self.starts[term + 1] - self.starts[term], best, n_tied
        cdef Py_ssize_t node = self.n_leaves + term
        self.n_tied[node] = self.overlap[term] < size
        best = self.with_host[term] if self.rule == TREE else self.overlap[term]
        self.priority[node] = self.n_tied[node] * ((best + 1 << 32) - (size if self.rule < GRAPH else 0))
        while node > 1:
            best = max(self.priority[node], self.priority[node ^ 1])
            n_tied = (self.priority[node] == best) * self.n_tied[node]
            n_tied += (self.priority[node ^ 1] == best) * self.n_tied[node ^ 1]
            node >>= 1
            self.priority[node], self.n_tied[node] = best, n_tied

    cdef Py_ssize_t next_term(self) noexcept nogil:
        cdef Py_ssize_t node = 1, on_left
        cdef Py_ssize_t skip = next_below(&self.seed, self.n_tied[1]) if self.random_ties else 0
        while node < self.n_leaves:
            node *= 2
            on_left = self.n_tied[node] if self.priority[node] == self.priority[1] else 0
            if skip >= on_left:
                skip -= on_left
                node += 1
        return node - self.n_leaves

    cdef int place_term(self, Py_ssize_t term) except -1 nogil:
        cdef Py_ssize_t i, j, n_new = 0, n_group
        for i in range(self.starts[term], self.starts[term + 1]):
            if self.placed_in[self.variables[i]] == INT32_MAX:
                self.new[n_new] = self.variables[i]
                n_new += 1
        self.round += 1
        if n_new > self.max_size or self.count_cells(&self.new[0], n_new) > self.max_cells:
            for i in range(n_new):
                self.emit(&self.new[i], 1, term)
        elif n_new == 1 or self.rule != MERGE:
            self.emit(&self.new[0], n_new, term)
        else:
            for i in range(n_new):
                if self.placed_in[self.new[i]] == INT32_MAX and self.is_head(i, n_new):
                    n_group = 0
                    for j in range(n_new):
                        if self.placed_in[self.new[j]] == INT32_MAX and self.covers(self.new[i], self.new[j]):
                            self.group[n_group] = self.new[j]
                            n_group += 1
                    self.emit(&self.group[0], n_group, term)
        return 0

    cdef bint is_head(self, Py_ssize_t i, Py_ssize_t n_new) except -1 nogil:
        """Return whether no other new variable depends on strictly more than the i-th."""
        cdef Py_ssize_t j
        for j in range(n_new):
            if self.covers(self.new[j], self.new[i]) and not self.covers(self.new[i], self.new[j]):
                return False
        return True

    cdef bint covers(self, int32_t a, int32_t b) except -1 nogil:
        """Return whether all neighbours of b from earlier rounds are neighbours of a."""
        self.forget()
        self.gather_neighbours(a, self.round - 1)
        cdef Py_ssize_t n_of_a = self.n_found
        self.gather_neighbours(b, self.round - 1)
        return self.n_found == n_of_a

    cdef void forget(self) noexcept nogil:
        self.stamp += 1
        self.n_found = 0

    cdef int gather_neighbours(self, int32_t variable, Py_ssize_t last_round) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.term_starts[variable], self.term_starts[variable + 1]):
            self.gather(self.terms[i], last_round)
        return 0

    cdef int gather(self, Py_ssize_t term, Py_ssize_t last_round) except -1 nogil:
        """Add the term's variables that were placed by `last_round` to those found."""
        cdef Py_ssize_t i
        cdef int32_t other
        for i in range(self.starts[term], self.starts[term + 1]):
            other = self.variables[i]
            if self.placed_in[other] <= last_round:
                if self.stamps[other] != self.stamp:
                    self.stamps[other], self.ties[other], self.found[self.n_found] = self.stamp, 0, other
                    self.n_found += 1
                self.ties[other] += self.strengths[term]
        return check_halt(&self.work, 3 * (self.starts[term + 1] - self.starts[term]))

    cdef double count_cells(self, const int32_t* variables, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i
        cdef double n_cells = 1
        for i in range(size):
            n_cells *= self.states[variables[i]]
        return n_cells

    cdef int keep_strongest(self, Py_ssize_t most, double n_cells) except -1 nogil:
        """Keep up to `most` of those found: each time the strongest that a table of `n_cells` can take."""
        cdef Py_ssize_t i, best, n_kept = 0
        cdef bint fits
        if self.random_drops:
            for i in range(self.n_found):
                self.ties[self.found[i]] = next_word(&self.seed) >> 11
        while n_kept < most:
            best = -1
            for i in range(n_kept, self.n_found):
                fits = n_cells * self.states[self.found[i]] <= self.max_cells
                if fits and (best < 0 or self.ties[self.found[i]] > self.ties[self.found[best]]):
                    best = i
            if best < 0:
                break
            n_cells *= self.states[self.found[best]]
            self.found[n_kept], self.found[best] = self.found[best], self.found[n_kept]
            n_kept += 1
            check_halt(&self.work, self.n_found)
        self.n_found = n_kept
        return 0

    cdef int emit(self, const int32_t* group, Py_ssize_t n_group, Py_ssize_t term) except -1 nogil:
        """Write a set of the new variables `group` and the placed ones that they depend on."""
        cdef Py_ssize_t i, j, end = self.out_starts[self.n_sets]
        cdef double n_cells = self.count_cells(group, n_group)
        self.forget()
        if self.rule == MERGE:
            for i in range(n_group):
                self.gather_neighbours(group[i], self.round)
        else:
            self.gather(term, self.round)
        if self.rule == TREE:
            self.keep_those_in(self.hosts[term])
        if self.n_found + n_group > self.max_size or (
            n_cells * self.count_cells(&self.found[0], self.n_found) > self.max_cells
        ):
            self.keep_strongest(self.max_size - n_group, n_cells)
        for i in range(self.n_found):
            self.out_items[end + i] = self.found[i]
        for i in range(n_group):
            self.out_items[end + self.n_found + i] = group[i]
            self.placed_in[group[i]] = self.round
            for j in range(self.term_starts[group[i]], self.term_starts[group[i] + 1]):
                self.overlap[self.terms[j]] += 1
                self.rank(self.terms[j])
                check_halt(&self.work, 100)
        self.n_sets += 1
        self.out_starts[self.n_sets] = end + self.n_found + n_group
        return self.offer_as_host(self.n_sets - 1) if self.rule == TREE else 0

    cdef void keep_those_in(self, Py_ssize_t host) noexcept nogil:
        cdef Py_ssize_t i
        self.n_found = 0
        for i in range(self.out_starts[host], self.out_starts[host + 1] if self.n_sets else 0):
            if self.stamps[self.out_items[i]] == self.stamp:
                self.found[self.n_found] = self.out_items[i]
                self.n_found += 1

    cdef int offer_as_host(self, Py_ssize_t host) except -1 nogil:
        cdef Py_ssize_t i, j, term, change
        for change in range(1, -2, -2):  # count, and then take the counts back
            for i in range(self.out_starts[host], self.out_starts[host + 1]):
                for j in range(self.term_starts[self.out_items[i]], self.term_starts[self.out_items[i] + 1]):
                    term = self.terms[j]
                    self.with_last[term] += change
                    if self.with_last[term] > self.with_host[term]:
                        self.hosts[term], self.with_host[term] = host, self.with_last[term]
                        self.rank(term)
                    check_halt(&self.work, 10)
