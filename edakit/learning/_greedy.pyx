"""The greedy search for the network of least description length (Alg. 7.1)."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_below
from edakit.bits._words cimport word
from edakit.learning._likelihood cimport BLOCK, Family, Piece, add_likelihoods, log_likelihood, sort_points

cdef enum:
    NEGLIGIBLE = 1024  # a gain that rounding can explain
    MAX_PARENTS = 20
    ENTRY_BYTES = 200  # of a dict with keys and values of bytes, besides the record


@cython.final
cdef class Search:
    """Keeps for each variable and candidate the gain of adding it as a parent, or of removing it.

    `candidates` has ascending rows, and is symmetric; if it is None, all variables are. Parameters are
    counted by the `states`, and no family may have more than `max_bits` bits in the `sample`.
    Up to `max_known_bytes` go to remembering the gains of families, as `regrow` needs. The losses are then
    forgotten, which `reverse_edges` needs.
    """

    cdef Family family
    cdef list arrays
    cdef readonly list trajectory  # the parameters and the log-likelihood after each move
    cdef const int64_t[::1] starts, states, bit_starts, indicator_starts
    cdef int32_t family_bits[MAX_PARENTS + 1]
    cdef int32_t[::1] listed_indicators
    cdef int64_t[::1] indicator_likelihoods
    cdef const int32_t[::1] listed
    cdef int64_t[::1] gains, likelihoods, saved_gains
    cdef uint8_t[::1] blocked  # by a cycle, which is found only when the edge's turn comes
    cdef int32_t[:, ::1] parents
    cdef int32_t[::1] n_parents, choices, winners, stack
    cdef int64_t[::1] best_gains, seen
    cdef int32_t[::1] changed_in  # the last pass of reversals that changed each variable's parents
    cdef int64_t cost, n_parameters, likelihood, stamp
    cdef Py_ssize_t n, max_parents, max_bits, n_leaves, n_passes, work
    cdef bint dense, removing
    cdef dict known  # for families that were scored before, the log-likelihood and the moves that gain
    cdef Py_ssize_t known_bytes, max_known_bytes
    cdef uint64_t seed

    def __init__(self, sample, states, indicators, blocks, x_log_x, candidates,
                 int64_t cost, parents, n_parents, Py_ssize_t max_bits, bint removing,
                 Py_ssize_t max_known_bytes):
        cdef Py_ssize_t child, n = sample.n
        self.n, self.cost, self.removing, self.dense = n, cost, removing, candidates is None
        self.states, self.indicator_starts, self.max_bits = states, indicators.starts, max_bits
        self.bit_starts = indicators.starts if indicators.is_bits else sample.space.starts
        self.known, self.max_known_bytes = {}, max_known_bytes
        self.parents, self.n_parents, self.max_parents = parents, n_parents, parents.shape[1] - 1
        self.starts = n * np.arange(n + 1) if self.dense else candidates.starts
        self.listed = np.arange(n, dtype=np.int32) if self.dense else candidates.items
        self.gains, self.blocked = np.empty(self.starts[n], np.int64), np.zeros(self.starts[n], np.uint8)
        self.likelihoods, self.seen = np.zeros((2, n), np.int64)
        self.saved_gains = np.empty(2 * n, np.int64)
        self.choices, self.stack, self.changed_in = np.zeros((3, n), np.int32)
        self.n_leaves = 1 << int(n).bit_length()
        self.best_gains, self.winners = np.zeros(n + 1, np.int64), np.full(2 * self.n_leaves, n, np.int32)
        self.prepare_family(sample, indicators, blocks, x_log_x)
        for child in range(n):
            self.n_parameters += self.parameters(child)
            self.rescore(child)
        self.trajectory = [(self.n_parameters, self.likelihood)]

    cdef prepare_family(self, sample, indicators, blocks, x_log_x):
        """Point the family at the sample, and at room to sort it in."""
        cdef Family* family = &self.family
        cdef Py_ssize_t size = sample.size, width = sample.words.shape[1], n_rows = len(indicators.rows)
        self.arrays = []
        family.n_points, family.is_bits = size, indicators.is_bits
        family.scope.first, family.scope.stride = <word*>self.keep(sample.words), width
        family.scope.variables = self.family_bits
        family.x_log_x, family.blocks = <int64_t*>self.keep(x_log_x), <word*>self.keep(blocks)
        family.members = <int32_t*>self.keep(np.empty(size + 8, np.int32))
        family.starts = <int32_t*>self.keep(np.empty(2 + (1 << self.max_bits), np.int32))
        family.mask = <word*>self.keep(np.empty(width, np.uint64))
        if family.is_bits:
            family.indicators = family.scope.first
            family.cells = <uint32_t*>self.keep(np.empty(size + 64, np.uint32))
            family.ranks = <int32_t*>self.keep(np.empty(size + 8, np.int32))
        else:
            family.indicators = <word*>self.keep(indicators.rows)
            family.totals = <int32_t*>self.keep(indicators.counts().astype(np.int32))
            family.everyone = <word*>self.keep(sample.mask(np.ones(size, bool)))
            family.pieces = <Piece*>self.keep(np.empty((self.max_bits + 1) * width * sizeof(Piece), np.uint8))
            self.listed_indicators = np.empty(n_rows, np.int32)
            self.indicator_likelihoods = np.empty(n_rows, np.int64)

    cdef void* keep(self, array) except NULL:
        """Return the address of a contiguous array, which then lives as long as the search."""
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
        cdef void* address = view.buf
        PyBuffer_Release(&view)
        self.arrays.append(array)
        return address

    def climb(self):
        """Make the best move until none gains."""
        cdef Py_ssize_t child
        for child in range(self.n):
            self.enter(child)
        while self.best_gains[self.winners[1]]:
            child = self.winners[1]
            if self.move(child):
                self.changed_in[child] = self.n_passes
                self.trajectory.append((self.n_parameters, self.likelihood))
            self.enter(child)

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
        self.climb_anew()
        return self.score() > before

    def regrow(self):
        """Let the ends of each edge drop all their parents, and choose anew with the parent first.

        So does each variable with all its children. Undo what makes the network
        worse. Return whether it has become better.
        """
        cdef int32_t[::1] order = np.arange(self.n, dtype=np.int32), group = np.empty(self.n, np.int32)
        cdef int32_t[:, ::1] saved = np.empty_like(self.parents)
        cdef Py_ssize_t turn, i, variable, size
        cdef int64_t before = self.score()
        self.shuffle(&order[0], self.n)  # in a fixed order, ties would only swing to and fro
        for turn in range(self.n):
            variable = order[turn]
            for i in range(self.n_parents[variable] - 1, -1, -1):
                if i < self.n_parents[variable]:
                    group[0], group[1] = self.parents[variable, i], variable
                    self.try_regrowth(&group[0], 2, saved)
            group[0] = variable
            size = self.list_children(variable, &group[0] + 1)
            if size > 1:
                self.shuffle(&group[1], size)
                self.try_regrowth(&group[0], 1 + size, saved)
        self.climb_anew()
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

    cdef int climb_anew(self) except -1:
        """Climb with all edges that were blocked, since their cycles may have gone."""
        cdef Py_ssize_t child
        memset(&self.blocked[0], 0, self.blocked.shape[0])
        for child in range(self.n):
            self.rank(child)
        self.climb()
        return 0

    cdef void shuffle(self, int32_t* items, Py_ssize_t size) noexcept:
        cdef Py_ssize_t i, other
        for i in range(1, size):
            other = next_below(&self.seed, i + 1)
            items[i], items[other] = items[other], items[i]

    cdef Py_ssize_t list_children(self, Py_ssize_t variable, int32_t* out) except -1:
        cdef Py_ssize_t i, count = 0
        cdef const int32_t* candidates = self.candidates(variable)
        for i in range(self.width(variable)):
            if self.position(candidates[i], variable) >= 0:
                out[count] = candidates[i]
                count += 1
        check_halt(&self.work, 4 * self.width(variable))
        return count

    cdef int try_regrowth(self, const int32_t* group, Py_ssize_t size, int32_t[:, ::1] saved) except -1:
        """Regrow a variable and children of it. A row of `saved` takes a number of parents, then these."""
        cdef int64_t before = self.score(), parameters_before = self.n_parameters
        cdef Py_ssize_t i, member
        for i in range(size):
            member = group[i]
            saved[i, 0] = self.n_parents[member]
            memcpy(&saved[i, 0] + 1, &self.parents[member, 0], 4 * saved[i, 0])
            memset(&self.blocked[self.starts[member]], 0, self.width(member))
            self.set_parents(member, &saved[i, 0], 0)
        for i in range(size):
            while self.best_gains[group[i]]:
                self.move(group[i])
        if self.score() < before:
            for i in range(size):
                self.set_parents(group[i], &saved[i, 0] + 1, saved[i, 0])
        elif self.score() > before or self.n_parameters != parameters_before:
            self.trajectory.append((self.n_parameters, self.likelihood))
        return 0

    cdef int set_parents(self, Py_ssize_t child, const int32_t* parents, Py_ssize_t count) except -1:
        self.n_parameters -= self.parameters(child)
        memcpy(&self.parents[child, 0], parents, 4 * count)
        self.n_parents[child] = count
        self.n_parameters += self.parameters(child)
        return self.rescore(child)

    cdef int try_reversal(self, Py_ssize_t parent, Py_ssize_t child, int64_t max_loss) except -1:
        cdef int32_t saved_parents[2][MAX_PARENTS]
        cdef int64_t before = self.score(), gain = self.gains[self.place(parent, child)]
        cdef int64_t[2] ends = [parent, child], likelihoods, sizes
        cdef Py_ssize_t side, end
        if max(self.changed_in[parent], self.changed_in[child]) < self.n_passes - 1:
            return 0
        if gain == INT64_MIN:  # the parent has no room for another of its own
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
            self.n_parameters -= self.parameters(end)
            self.likelihoods[end], self.n_parents[end] = likelihoods[side], sizes[side]
            memcpy(&self.parents[end, 0], saved_parents[side], 4 * sizes[side])
            self.n_parameters += self.parameters(end)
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
        self.n_parameters -= self.parameters(child)
        if i < 0:
            self.parents[child, count], self.n_parents[child] = other, count + 1
        else:
            memmove(&self.parents[child, i], &self.parents[child, i + 1], 4 * (count - 1 - i))
            self.n_parents[child] = count - 1
        self.n_parameters += self.parameters(child)
        return self.rescore(child)

    cdef int rescore(self, Py_ssize_t child) except -1:
        """Bring a variable's log-likelihood, gains and best move up to date with its parents."""
        self.likelihood -= self.likelihoods[child]
        if not self.max_known_bytes:
            self.score_family(child)
        else:
            key = self.family_key(child)
            record = self.known.get(key)
            if record is None:
                self.score_family(child)
                self.remember(child, key)
            else:
                self.recall(child, record)
        self.likelihood += self.likelihoods[child]
        return self.rank(child)

    cdef bytes family_key(self, Py_ssize_t child):
        """Return the variable, and its parents in ascending order."""
        cdef int32_t key[MAX_PARENTS + 1]
        cdef Py_ssize_t i, place
        key[0] = child
        for i in range(self.n_parents[child]):
            place = i + 1
            while place > 1 and key[place - 1] > self.parents[child, i]:
                key[place] = key[place - 1]
                place -= 1
            key[place] = self.parents[child, i]
        return (<char*>key)[:4 * (self.n_parents[child] + 1)]

    cdef int remember(self, Py_ssize_t child, bytes key) except -1:
        """Record the log-likelihood, and then the place and the gain of each move that has one."""
        cdef int64_t* record = &self.saved_gains[0]
        cdef Py_ssize_t place, size = 1
        record[0] = self.likelihoods[child]
        for place in range(self.starts[child], self.starts[child + 1]):
            if self.gains[place] > NEGLIGIBLE:
                record[size], record[size + 1] = place, self.gains[place]
                size += 2
        if self.known_bytes > self.max_known_bytes:
            self.known, self.known_bytes = {}, 0
        self.known[key] = (<char*>record)[:8 * size]
        self.known_bytes += 8 * size + ENTRY_BYTES
        return 0

    cdef int recall(self, Py_ssize_t child, bytes stored) except -1:
        cdef int64_t* record = &self.saved_gains[0]
        cdef Py_ssize_t i
        memcpy(record, <const char*>stored, len(stored))
        self.likelihoods[child] = record[0]
        memset(&self.gains[self.starts[child]], 0, 8 * self.width(child))
        for i in range(len(stored) // 16):
            self.gains[record[2 * i + 1]] = record[2 * i + 2]
        return 0

    cdef int score_family(self, Py_ssize_t child) except -1:
        """Find a variable's log-likelihood, and the gain of each move that changes its parents."""
        cdef Py_ssize_t i, parent, lowest, count = self.n_parents[child]
        cdef int64_t* gains = &self.gains[self.starts[child]]
        cdef int64_t own, gain, cost = self.cost * self.parameters(child)
        self.sort_by_family(child)
        check_halt(&self.work, 3 * self.family.n_points + (self.family.scope.size << self.family.scope.size))
        own = self.likelihoods[child] = log_likelihood(&self.family, 0, 0)
        # Only a reversal could afford a parent that costs more than there is left to explain.
        if count < self.max_parents and (self.removing and self.family.is_bits or -own > cost):
            self.score_additions(child, own, cost)
        else:
            for i in range(self.width(child)):
                gains[i] = INT64_MIN
        if self.dense:
            gains[child] = INT64_MIN
        lowest = self.family.scope.size
        for i in range(count):
            parent, gain = self.parents[child, i], INT64_MIN
            lowest -= self.n_bits(parent)
            if self.removing:
                gain = log_likelihood(&self.family, lowest, self.n_bits(parent)) - own
                gain += cost - cost // self.states[parent]
            self.gains[self.place(child, parent)] = gain
        return 0

    cdef void sort_by_family(self, Py_ssize_t child) noexcept:
        """Sort the points by the states of a variable's parents, and then by its own."""
        cdef Py_ssize_t i, bit, member, size = 0
        self.parents[child, self.n_parents[child]] = child
        for i in range(self.n_parents[child] + 1):
            member = self.parents[child, i]
            for bit in range(self.bit_starts[member], self.bit_starts[member + 1]):
                self.family_bits[size] = bit
                size += 1
        self.family.scope.size, self.family.child_bits = size, self.n_bits(child)
        sort_points(&self.family)

    cdef int score_additions(self, Py_ssize_t child, int64_t own, int64_t cost) except -1:
        """Write the gain of each further parent, for a family with this log-likelihood and cost."""
        cdef Py_ssize_t i, row, other, n_rows = 0, n_candidates = self.width(child)
        cdef int64_t* gains = &self.gains[self.starts[child]]
        cdef const int32_t* candidates = self.candidates(child)
        cdef const int64_t* likelihoods = &self.indicator_likelihoods[0]
        if self.family.is_bits:  # each candidate is its own indicator
            for i in range(n_candidates):
                gains[i] = -own - cost
            return self.add_all_likelihoods(gains, candidates, n_candidates)
        for i in range(n_candidates):
            for row in range(self.indicator_starts[candidates[i]], self.indicator_starts[candidates[i] + 1]):
                self.listed_indicators[n_rows], self.indicator_likelihoods[n_rows] = row, 0
                n_rows += 1
        self.add_all_likelihoods(&self.indicator_likelihoods[0], &self.listed_indicators[0], n_rows)
        for i in range(n_candidates):
            other = candidates[i]
            gains[i] = -own - cost * (self.states[other] - 1)
            n_rows = self.indicator_starts[other + 1] - self.indicator_starts[other]
            for row in range(n_rows):
                gains[i] += likelihoods[row]
            likelihoods += n_rows
            if self.family.scope.size + self.n_bits(other) > self.max_bits:
                gains[i] = INT64_MIN
        return 0

    cdef int add_all_likelihoods(self, int64_t* out, const int32_t* listed, Py_ssize_t count) except -1:
        cdef Py_ssize_t block
        if self.dense:
            listed = NULL
        for block in range((count + BLOCK - 1) // BLOCK):
            add_likelihoods(out, &self.family, listed, block * BLOCK, min(BLOCK, count - block * BLOCK),
                            &self.work)
        return 0

    cdef int rank(self, Py_ssize_t child) except -1:
        """Find the variable's best move."""
        cdef const int64_t* gains = &self.gains[self.starts[child]]
        cdef const uint8_t* blocked = &self.blocked[self.starts[child]]
        cdef Py_ssize_t i
        cdef int64_t best = NEGLIGIBLE
        for i in range(self.width(child)):
            if gains[i] > best and not blocked[i]:
                best, self.choices[child] = gains[i], self.candidates(child)[i]
        self.best_gains[child] = best if best > NEGLIGIBLE else 0
        return check_halt(&self.work, self.width(child) + 50)

    cdef void enter(self, Py_ssize_t child) noexcept:
        """Enter the variable's best move in the tournament. Of equal gains, the last wins."""
        cdef Py_ssize_t left, right, node = self.n_leaves + child
        self.winners[node] = child
        while node > 1:
            node >>= 1
            left, right = self.winners[2 * node], self.winners[2 * node + 1]
            self.winners[node] = left if self.best_gains[left] > self.best_gains[right] else right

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

    cdef inline int64_t parameters(self, Py_ssize_t child) noexcept:
        """Return the number of free probabilities in a variable's table."""
        cdef Py_ssize_t i
        cdef int64_t product = self.states[child] - 1
        for i in range(self.n_parents[child]):
            product *= self.states[self.parents[child, i]]
        return product

    cdef inline Py_ssize_t n_bits(self, Py_ssize_t variable) noexcept:
        return self.bit_starts[variable + 1] - self.bit_starts[variable]

    cdef inline const int32_t* candidates(self, Py_ssize_t child) noexcept:
        return &self.listed[0 if self.dense else self.starts[child]]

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
