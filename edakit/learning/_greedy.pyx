"""The greedy search for the network of least description length (Alg. 7.1)."""

cimport cython
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memmove, memset

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._words cimport word
from edakit.learning._likelihood cimport BLOCK, Family, add_likelihoods, log_likelihood, sort_points

cdef enum:
    NEGLIGIBLE = 1024  # a gain that rounding can explain


@cython.final
cdef class Search:
    """Keeps for each variable and candidate the gain of adding it as a parent, or of removing it.

    `candidates` has ascending rows, and is symmetric; if it is None, all variables are.
    """

    cdef Family family
    cdef list arrays
    cdef readonly list trajectory  # the parameters and the log-likelihood after each move
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] listed
    cdef int64_t[::1] gains, likelihoods, saved_gains
    cdef uint8_t[::1] blocked  # by a cycle, which is found only when the edge's turn comes
    cdef int32_t[:, ::1] parents
    cdef int32_t[::1] n_parents, choices, winners, stack
    cdef int64_t[::1] best_gains, seen
    cdef int32_t[::1] changed_in  # the last pass of reversals that changed each variable's parents
    cdef int64_t cost, n_parameters, likelihood, stamp
    cdef Py_ssize_t n, max_parents, n_leaves, n_passes, work
    cdef bint dense, removing

    def __init__(self, const word[:, ::1] words, blocks, const int64_t[::1] x_log_x, candidates, int64_t cost,
                 parents, n_parents, bint removing):
        n, size = words.shape[0], x_log_x.shape[0] - 1
        self.n, self.cost, self.removing, self.dense = n, cost, removing, candidates is None
        self.parents, self.n_parents, self.max_parents = parents, n_parents, parents.shape[1] - 1
        self.starts = n * np.arange(n + 1) if self.dense else candidates.starts
        self.listed = np.arange(n, dtype=np.int32) if self.dense else candidates.items
        self.gains, self.blocked = np.empty(self.starts[n], np.int64), np.zeros(self.starts[n], np.uint8)
        self.likelihoods, self.seen = np.zeros((2, n), np.int64)
        self.saved_gains = np.empty(2 * n, np.int64)
        self.choices, self.stack, self.changed_in = np.zeros((3, n), np.int32)
        self.n_leaves = 1 << int(n).bit_length()
        self.best_gains, self.winners = np.zeros(n + 1, np.int64), np.full(2 * self.n_leaves, n, np.int32)
        cdef const word[::1] rows = blocks
        cdef uint32_t[::1] cells = np.empty(size + 64, np.uint32)
        cdef int32_t[::1] members = np.empty(size + 8, np.int32), ranks = np.empty(size + 8, np.int32)
        cdef int32_t[::1] starts = np.empty(4 << self.max_parents, np.int32)
        cdef word[::1] mask = np.empty(words.shape[1], np.uint64)
        self.arrays = [words, rows, x_log_x, cells, ranks, members, starts, mask]
        self.family.scope.first, self.family.scope.stride = &words[0, 0], words.shape[1]
        self.family.n_points, self.family.x_log_x, self.family.blocks = size, &x_log_x[0], &rows[0]
        self.family.cells, self.family.ranks, self.family.members = &cells[0], &ranks[0], &members[0]
        self.family.starts, self.family.mask = &starts[0], &mask[0]
        for child in range(n):
            self.n_parameters += 1 << self.n_parents[child]
            self.rescore(child)
        self.trajectory = [(self.n_parameters, self.likelihood)]

    def climb(self):
        """Make the best move until none gains."""
        cdef Py_ssize_t child
        while self.best_gains[self.winners[1]]:
            child = self.winners[1]
            if self.move(child):
                self.changed_in[child] = self.n_passes
                self.trajectory.append((self.n_parameters, self.likelihood))

    def reverse_edges(self, int64_t max_loss):
        """Reverse each edge that loses at most `max_loss`, and let its two variables choose parents anew.

        Undo that if the network is worse for it. Return whether it has become better.
        """
        cdef Py_ssize_t child, i
        cdef int64_t before = self.score()
        self.n_passes += 1
        for child in range(self.n):
            for i in range(self.n_parents[child] - 1, -1, -1):
                if i < self.n_parents[child]:
                    self.try_reversal(self.parents[child, i], child, max_loss)
        memset(&self.blocked[0], 0, self.blocked.shape[0])
        for child in range(self.n):
            self.rank(child)
        self.climb()
        return self.score() > before

    def ordered(self):
        """Return the variables, each after its parents."""
        cdef int32_t[::1] n_children = np.zeros(self.n, np.int32)
        cdef Py_ssize_t child, i, head, tail = 0
        for child in range(self.n):
            for i in range(self.n_parents[child]):
                n_children[self.parents[child, i]] += 1
        for child in range(self.n - 1, -1, -1):
            if not n_children[child]:
                self.stack[tail], tail = child, tail + 1
        for head in range(self.n):
            child = self.stack[head]
            for i in range(self.n_parents[child]):
                n_children[self.parents[child, i]] -= 1
                if not n_children[self.parents[child, i]]:
                    self.stack[tail], tail = self.parents[child, i], tail + 1
        return np.array(self.stack[::-1])

    cdef inline int64_t score(self) noexcept:
        return self.likelihood - self.cost * self.n_parameters

    cdef int try_reversal(self, Py_ssize_t parent, Py_ssize_t child, int64_t max_loss) except -1:
        cdef int32_t saved_parents[2][32]
        cdef int64_t before = self.score(), gain = self.gains[self.place(parent, child)]
        cdef int64_t[2] ends = [parent, child], likelihoods, sizes
        cdef Py_ssize_t side, end
        if max(self.changed_in[parent], self.changed_in[child]) < self.n_passes - 1:
            return 0
        if self.n_parents[parent] == self.max_parents:
            return 0
        if gain < -max_loss - self.gains[self.place(child, parent)] or self.is_ancestor(parent, child, True):
            return 0
        for side in range(2):
            end = ends[side]
            likelihoods[side], sizes[side] = self.likelihoods[end], self.n_parents[end]
            memcpy(saved_parents[side], &self.parents[end, 0], 4 * sizes[side])
            memcpy(&self.saved_gains[side * self.n], &self.gains[self.starts[end]], 8 * self.width(end))
        self.toggle(child, parent)
        self.toggle(parent, child)
        self.blocked[self.place(parent, child)] = True  # or the first move could be to take it back
        self.rank(parent)
        for side in range(2):
            while self.best_gains[ends[side]]:
                self.move(ends[side])
        if self.score() >= before:
            self.changed_in[parent] = self.changed_in[child] = self.n_passes
            self.trajectory.append((self.n_parameters, self.likelihood))
            return 0
        for side in range(2):
            end = ends[side]
            self.likelihood += likelihoods[side] - self.likelihoods[end]
            self.n_parameters += (1 << sizes[side]) - (1 << self.n_parents[end])
            self.likelihoods[end], self.n_parents[end] = likelihoods[side], sizes[side]
            memcpy(&self.parents[end, 0], saved_parents[side], 4 * sizes[side])
            memcpy(&self.gains[self.starts[end]], &self.saved_gains[side * self.n], 8 * self.width(end))

    cdef bint move(self, Py_ssize_t child) except -1:
        """Make the variable's best move, unless it closes a cycle."""
        cdef Py_ssize_t other = self.choices[child]
        if self.position(child, other) < 0 and self.is_ancestor(child, other, False):
            self.blocked[self.place(child, other)] = True
            self.rank(child)
            return False
        self.toggle(child, other)
        return True

    cdef int toggle(self, Py_ssize_t child, Py_ssize_t other) except -1:
        cdef Py_ssize_t i = self.position(child, other), count = self.n_parents[child]
        if i < 0:
            self.parents[child, count], self.n_parents[child] = other, count + 1
        else:
            memmove(&self.parents[child, i], &self.parents[child, i + 1], 4 * (count - 1 - i))
            self.n_parents[child] = count - 1
        self.n_parameters += (1 << self.n_parents[child]) - (1 << count)
        return self.rescore(child)

    cdef int rescore(self, Py_ssize_t child) except -1:
        cdef Py_ssize_t i, block, count = self.n_parents[child], n_candidates = self.width(child)
        cdef int64_t* gains = &self.gains[self.starts[child]]
        cdef const int32_t* listed = NULL if self.dense else &self.listed[self.starts[child]]
        cdef int64_t own, cost = self.cost << count
        self.parents[child, count] = child
        self.family.scope.variables, self.family.scope.size = &self.parents[child, 0], count + 1
        sort_points(&self.family)
        own = log_likelihood(&self.family, 0)
        self.likelihood += own - self.likelihoods[child]
        self.likelihoods[child] = own
        for i in range(n_candidates):
            gains[i] = -own - cost if count < self.max_parents else INT64_MIN
        # Only a reversal could afford a parent that costs more than there is left to explain.
        if count < self.max_parents and (self.removing or -own > cost):
            for block in range((n_candidates + BLOCK - 1) // BLOCK):
                add_likelihoods(gains, &self.family, listed, block * BLOCK,
                                min(BLOCK, n_candidates - block * BLOCK))
                check_halt(&self.work, 3 * self.family.n_points + (BLOCK << count))
        else:
            memset(gains, 0x80, 8 * n_candidates)
        if self.dense:
            gains[child] = INT64_MIN
        for i in range(count):
            self.gains[self.place(child, self.parents[child, i])] = (
                log_likelihood(&self.family, 1 << count - i) - own + cost // 2 if self.removing else INT64_MIN
            )
        return self.rank(child)

    cdef int rank(self, Py_ssize_t child) except -1:
        """Find the variable's best move, and enter it in the tournament. Of equal gains, the last wins."""
        cdef Py_ssize_t i, left, right, node = self.n_leaves + child, first = self.starts[child]
        cdef int64_t best = NEGLIGIBLE
        for i in range(first, self.starts[child + 1]):
            if self.gains[i] > best and not self.blocked[i]:
                best, self.choices[child] = self.gains[i], self.listed[i - first if self.dense else i]
        self.best_gains[child], self.winners[node] = best if best > NEGLIGIBLE else 0, child
        while node > 1:
            node >>= 1
            left, right = self.winners[2 * node], self.winners[2 * node + 1]
            self.winners[node] = left if self.best_gains[left] > self.best_gains[right] else right
        return check_halt(&self.work, self.width(child) + self.family.n_points)

    cdef bint is_ancestor(self, Py_ssize_t wanted, Py_ssize_t child, bint indirectly) noexcept:
        cdef Py_ssize_t i, node, parent, n_open = 1
        self.stamp += 1
        self.stack[0] = child
        while n_open:
            n_open -= 1
            node = self.stack[n_open]
            for i in range(self.n_parents[node]):
                parent = self.parents[node, i]
                if parent == wanted:
                    if node != child or not indirectly:
                        return True
                elif self.seen[parent] != self.stamp:
                    self.seen[parent], self.stack[n_open] = self.stamp, parent
                    n_open += 1
            self.work += 5
        return False

    cdef inline Py_ssize_t width(self, Py_ssize_t child) noexcept:
        """Return the number of candidates."""
        return self.starts[child + 1] - self.starts[child]

    cdef Py_ssize_t position(self, Py_ssize_t child, Py_ssize_t other) noexcept:
        """Return where `other` is among the parents, or -1."""
        cdef Py_ssize_t i
        for i in range(self.n_parents[child]):
            if self.parents[child, i] == other:
                return i
        return -1

    cdef Py_ssize_t place(self, Py_ssize_t child, Py_ssize_t other) noexcept:
        """Return where the gain of a candidate is kept."""
        cdef Py_ssize_t low = self.starts[child], high = self.starts[child + 1] - 1, middle
        if self.dense:
            return low + other
        while low < high:
            middle = (low + high) // 2
            if self.listed[middle] < other:
                low = middle + 1
            else:
                high = middle
        return low
