"""Greedy searches on a black box that try several moves at once, side by side."""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from edakit.bits._random cimport next_below
from edakit.bits._words cimport word

cdef enum:
    BLOCKS_PER_SUCCESS = 4

# The columns of a point's counts.
cdef enum:
    N_TRIALS = 0  # in the batch; -1 once it has no more
    N_DONE = 1  # the moves that have been tried, without any leftover
    N_BEFORE = 2  # the same before the batch
    N_KEPT = 3
    N_QUEUED = 4  # the flips that have been queued
    N_IDLE = 5  # those behind them that wait for a gain


cdef class _Movers:
    """An `Inquiry` that improves packed `points` with their `scores`, by a block of moves at a time on each.

    A move that fails beside others would have failed before them, so a block wastes nothing unless several
    succeed. Then the best is made, and the rest are left over, to be tried again as a single move. So the
    fewer succeed, the longer the blocks are, within the range `blocks`.
    """

    cdef tuple arguments  # of a copy; the arrays among them hold the state
    cdef word[:, ::1] points, leftovers
    cdef int64_t[:, ::1] counts
    cdef list scores
    cdef Py_ssize_t shortest, longest
    cdef bint takes_ties

    cdef _set_up(self, tuple own, points, list scores, tuple blocks, tuple state):
        state = state or (np.zeros_like(points), np.zeros((len(points), 6), np.int64))
        self.points, self.scores, (self.shortest, self.longest) = points, scores, blocks
        self.leftovers, self.counts = state
        self.arguments = points, scores, blocks, *own, state

    def __reduce__(self):
        return type(self), self.arguments

    cdef bint _move(self, Py_ssize_t mover, word* trial) noexcept:
        """Make the next move on a copy of the mover's point, if there is one."""
        return False

    cdef _note(self, Py_ssize_t mover, list scores, Py_ssize_t start, bint gains):
        """Learn from the mover's trials, whose `scores` are from `start` on, before its own changes."""

    def wanted(self):
        """Return the packed points whose scores are needed next, or None at the end."""
        cdef Py_ssize_t width = self.points.shape[1], mover, i, size = 0, first, n_done = 0, n_kept = 1
        cdef word left
        for mover in range(self.points.shape[0]):
            n_done, n_kept = n_done + self.counts[mover, N_DONE], n_kept + self.counts[mover, N_KEPT]
        cdef Py_ssize_t block = max(self.shortest, min(n_done // (BLOCKS_PER_SUCCESS * n_kept), self.longest))
        batch = np.empty((self.points.shape[0] * (block + 1), width), np.uint64)
        cdef word[:, ::1] trials = batch
        for mover in range(self.points.shape[0]):
            if self.counts[mover, N_TRIALS] < 0:
                continue
            first, left, self.counts[mover, N_BEFORE] = size, 0, self.counts[mover, N_DONE]
            while size < first + block:
                for i in range(width):
                    trials[size, i] = self.points[mover, i]
                if not self._move(mover, &trials[size, 0]):
                    break
                size += 1
            for i in range(width):
                left |= self.leftovers[mover, i]
                trials[size, i] = self.points[mover, i] ^ self.leftovers[mover, i]
                self.leftovers[mover, i] = 0
            size += left != 0
            self.counts[mover, N_TRIALS] = size - first or -1
        return batch[:size] if size else None

    def take(self, const word[:, ::1] rows, list scores):
        """Go on with the points wanted, after any repair, and their scores."""
        cdef Py_ssize_t mover, trial, best, start = 0, stop
        cdef bint gains
        for mover in range(self.points.shape[0]):
            best, stop = start, start + self.counts[mover, N_TRIALS]
            if stop <= start:
                continue
            for trial in range(start + 1, stop):
                if scores[trial] > scores[best]:
                    best = trial
            gains = self._is_kept(scores[best], mover)
            self._note(mover, scores, start, gains)
            if gains:
                self._keep(mover, rows, scores, best, start, stop)
            start = stop

    cdef bint _is_kept(self, score, Py_ssize_t mover) except -1:
        return score >= self.scores[mover] if self.takes_ties else score > self.scores[mover]

    cdef _keep(self, Py_ssize_t mover, const word[:, ::1] rows, list scores, Py_ssize_t best,
               Py_ssize_t start, Py_ssize_t stop):
        """Move to the `best` trial, and leave over the other good moves that overlap none before them."""
        cdef word* point = &self.points[mover, 0]
        cdef word* leftover = &self.leftovers[mover, 0]
        cdef Py_ssize_t width = rows.shape[1], trial, i
        cdef word overlap
        for trial in range(start, stop):
            if self._is_kept(scores[trial], mover):
                overlap = 0
                for i in range(width):
                    overlap |= (rows[trial, i] ^ point[i]) & (rows[best, i] ^ point[i] | leftover[i])
                for i in range(0 if overlap else width):
                    leftover[i] |= rows[trial, i] ^ point[i]
        for i in range(width):
            point[i] = rows[best, i]
        self.scores[mover] = scores[best]
        self.counts[mover, N_KEPT] += 1

    def reached(self):
        """Return the points so far, and their scores."""
        return np.array(self.points), self.scores.copy()


cdef class Flippers(_Movers):
    """Flip each bit once, in each point's row of `orders`. After a gain, those that made no difference get
    another turn.

    A point may stop short of a local optimum, but making sure of one would take a pass for little gain.
    """

    cdef int32_t[:, ::1] queues  # rings

    def __init__(self, points, list scores, tuple blocks, orders, tuple state=None):
        self._set_up((orders,), points, scores, blocks, state)
        self.queues = orders
        if state is None:
            self.counts[:, N_QUEUED] = self.queues.shape[1]

    cdef bint _move(self, Py_ssize_t mover, word* trial) noexcept:
        cdef int64_t* counts = &self.counts[mover, 0]
        if counts[N_DONE] == counts[N_QUEUED]:
            return False
        cdef int32_t variable = self.queues[mover, counts[N_DONE] % self.queues.shape[1]]
        trial[variable >> 6] ^= <word>1 << (variable & 63)
        counts[N_DONE] += 1
        return True

    cdef _note(self, Py_ssize_t mover, list scores, Py_ssize_t start, bint gains):
        cdef int64_t* counts = &self.counts[mover, 0]
        cdef Py_ssize_t n = self.queues.shape[1], i
        for i in range(counts[N_BEFORE], counts[N_DONE]):
            if scores[start + i - counts[N_BEFORE]] == self.scores[mover]:
                self.queues[mover, (counts[N_QUEUED] + counts[N_IDLE]) % n] = self.queues[mover, i % n]
                counts[N_IDLE] += 1
        if gains:
            counts[N_QUEUED], counts[N_IDLE] = counts[N_QUEUED] + counts[N_IDLE], 0


cdef class Mixers(_Movers):
    """Optimal mixing: copy each of the `clusters` from a donor that differs there, unless that does harm.

    The `donors` are in a random order, and each point has one of the `seeds`.
    """

    cdef const word[:, ::1] clusters, donors
    cdef uint64_t[::1] seeds

    def __init__(self, points, list scores, tuple blocks, clusters, donors, seeds, tuple state=None):
        self._set_up((clusters, donors, seeds), points, scores, blocks, state)
        self.clusters, self.donors, self.seeds, self.takes_ties = clusters, donors, seeds, True

    cdef bint _move(self, Py_ssize_t mover, word* trial) noexcept:
        cdef Py_ssize_t n_donors = self.donors.shape[0], donor, i, _
        cdef const word* cluster
        cdef word flips, moved = 0
        while not moved and self.counts[mover, N_DONE] < self.clusters.shape[0]:
            cluster = &self.clusters[self.counts[mover, N_DONE], 0]
            donor = next_below(&self.seeds[mover], n_donors)
            self.counts[mover, N_DONE] += 1
            for _ in range(n_donors):
                for i in range(self.donors.shape[1]):
                    flips = (trial[i] ^ self.donors[donor, i]) & cluster[i]
                    trial[i], moved = trial[i] ^ flips, moved | flips
                if moved:
                    break
                donor = donor + 1 if donor + 1 < n_donors else 0
        return moved != 0
