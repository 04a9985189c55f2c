"""Tabu search on a dense quadratic form. One pass over a row makes a flip and finds the next."""

from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from edakit.base._pace cimport check_halt, halt_due
from edakit.bits._random cimport next_below, next_word
from edakit.problems._terms cimport MATCH, picked

ctypedef fused number:
    int16_t
    int32_t
    double

cdef enum:
    LANES = 32
    PERIOD = 128  # steps with one tenure

cdef struct Plan:  # see matrix.py
    Py_ssize_t n_steps, shortest, longest
    bint kicks
    double goal


cdef void* _aligned(uint8_t[::1] room) noexcept:
    return &room[-<size_t>&room[0] & 63]


cdef inline number _highest(const number* _) noexcept nogil:
    if number is double:
        return INFINITY
    else:
        return 0x7FFF if number is int16_t else 0x7FFFFFFF


cdef inline Py_ssize_t _step_work(Py_ssize_t row_bytes) noexcept nogil:
    return 30 + row_bytes // 16


cdef class Matrix:
    """The `terms`, of at most two bits each, as a row of couplings for each bit and a last row of fields.

    Integers take as few bits as their sums need, so that a vector holds more of them.
    """

    cdef Py_ssize_t n, item_size, width  # the last in whole lanes
    cdef double at_zeros  # the score
    cdef uint8_t[::1] room

    def __init__(self, terms, const double[::1] scores):
        cdef const int64_t[::1] starts = terms.scopes.starts, score_starts = terms.score_starts
        cdef const int32_t[::1] variables = terms.scopes.items
        cdef const uint8_t[::1] pattern = terms.pattern
        cdef Py_ssize_t n = terms.n, n_terms = starts.shape[0] - 1, term, first, i, work = 0
        cdef double[::1] numbers = np.zeros(2 * n + n_terms)
        cdef double* fields = &numbers[0]  # the gain of a flip at all zeros
        cdef double* totals = fields + n  # of the sizes of each bit's couplings
        cdef double* couplings = totals + n
        cdef double cells[4]
        cdef double widest = 0, coupling, at_zeros = 0
        cdef const double* own
        cdef const uint8_t* wanted
        cdef int kind = terms.kind
        for term in range(n_terms):
            first, own = starts[term], &scores[score_starts[term]]
            wanted = &pattern[first if kind == MATCH else 0]
            at_zeros += own[picked(kind, wanted, starts[term + 1] - first, 0)]
            if starts[term + 1] - first == 2:
                for i in range(4):
                    cells[i] = own[picked(kind, wanted, 2, i)]
                couplings[term] = coupling = (cells[0] - cells[1]) + (cells[3] - cells[2])
                for i in range(2):
                    fields[variables[first + i]] += cells[2 - i] - cells[0]
                    totals[variables[first + i]] += fabs(coupling)
            elif starts[term + 1] > first:
                fields[variables[first]] += own[picked(kind, wanted, 1, 1)] - own[picked(kind, wanted, 1, 0)]
            check_halt(&work, 8)
        for i in range(n):
            widest = max(widest, totals[i] + fabs(fields[i]))
        for i in range(n):
            if not totals[i]:  # or else the search would idle on bits that hardly matter
                at_zeros -= widest - fields[i] if fields[i] > 0 else 0
                fields[i] = widest if fields[i] > 0 else -widest
        self.n, self.width, self.at_zeros = n, (n + LANES - 1) & -LANES, at_zeros + terms.constant
        if terms.scores.dtype == float or widest >= 0x7FFFFFFF:
            self.item_size = 8
        else:
            self.item_size = 2 if widest < 0x7FFF else 4
        self.room = np.zeros((n + 1) * self.width * self.item_size + 64, np.uint8)
        if self.item_size == 2:
            _fill(self, <int16_t*>_aligned(self.room), starts, variables, fields, couplings)
        elif self.item_size == 4:
            _fill(self, <int32_t*>_aligned(self.room), starts, variables, fields, couplings)
        else:
            _fill(self, <double*>_aligned(self.room), starts, variables, fields, couplings)

    @property
    def step_work(self):
        return _step_work(self.width * self.item_size)

    def search(self, uint8_t[::1] x, Plan plan, uint64_t seed):
        """Search from `x`, and leave the best point there. Return the steps, and whether it was halted."""
        cdef uint8_t[::1] room = np.zeros(3 * self.width * self.item_size + 64, np.uint8)
        cdef void* own = _aligned(room)
        cdef void* rows = _aligned(self.room)
        cdef Py_ssize_t _
        cdef bint halted
        cdef double margin = floor(fabs(plan.goal) * 2.0**-50)  # for the integers that a double rounds
        seed, plan.goal = next_word(&seed), plan.goal - self.at_zeros + margin
        with nogil:
            for _ in range(next_below(&seed, self.n // 2 + 1) if plan.kicks else 0):
                x[next_below(&seed, self.n)] ^= 1
            if self.item_size == 2:
                halted = _search(<int16_t*>rows, <int16_t*>own, self.width, x, &plan, seed)
            elif self.item_size == 4:
                halted = _search(<int32_t*>rows, <int32_t*>own, self.width, x, &plan, seed)
            else:
                halted = _search(<double*>rows, <double*>own, self.width, x, &plan, seed)
        return plan.n_steps, halted


cdef int _fill(Matrix matrix, number* rows, const int64_t[::1] starts, const int32_t[::1] variables,
               const double* fields, const double* couplings) except -1:
    cdef Py_ssize_t n = matrix.n, width = matrix.width, term, i, j, work = 0
    for term in range(starts.shape[0] - 1):
        if couplings[term]:
            i, j = variables[starts[term]], variables[starts[term] + 1]
            rows[i * width + j] += <number>couplings[term]
            rows[j * width + i] += <number>couplings[term]
        check_halt(&work, 8)
    for i in range(width):
        rows[n * width + i] = <number>fields[i] if i < n else -_highest(rows)
    return 0


cdef bint _search(const number* rows, number* fields, Py_ssize_t width, uint8_t[::1] x, Plan* plan,
                  uint64_t seed) except -1 nogil:
    """Return whether it was halted. The `plan` has its goal against all zeros, and gets the steps made."""
    cdef number* signs = fields + width  # 1 for a 0, and -1 for a 1
    cdef number* free_at = signs + width  # the step of this period from which a flip is allowed
    cdef Py_ssize_t n = x.shape[0], i, j, step, n_done = 0, tenure, work = 0
    cdef double gain, value = 0, goal = plan.goal, record  # against the best so far; the last is the period's
    cdef bint halted = False
    cdef number sign = 0
    for j in range(width):
        fields[j], signs[j] = rows[n * width + j], 1
    for i in range(n):
        if x[i]:
            signs[i], goal = -1, goal - fields[i]
            for j in range(width):
                fields[j] += rows[i * width + j]
    while n_done < plan.n_steps and not halted and (goal > 0 or not n_done):
        tenure, record = _draw(plan.shortest, plan.longest, &seed), value
        for step in range(PERIOD):
            i = _add_and_choose(fields, rows + i * width, sign, width, <number>step,
                                <number>min(record - value, _highest(rows)), next_word(&seed))
            sign, gain = signs[i], fields[i] * signs[i]
            if value > 0 and gain <= 0:
                value, record, goal = 0, record - value, goal - value
                _keep(signs, &x[0], n)
            value, signs[i] = value + gain, -sign
            record = max(record, value)
            free_at[i] = step + 1 + min((tenure + 1) // 2 + next_below(&seed, tenure), n - 1)
        for j in range(width):
            free_at[j] = max(free_at[j] - PERIOD, 0)
        n_done, halted = n_done + PERIOD, halt_due(&work, PERIOD * _step_work(width * sizeof(number)))
    if value > 0:
        _keep(signs, &x[0], n)
    plan.n_steps = n_done
    return halted


cdef inline Py_ssize_t _draw(Py_ssize_t low, Py_ssize_t high, uint64_t* seed) noexcept nogil:
    """Draw a number from `low` to `high`, with a chance that is inverse to it."""
    cdef Py_ssize_t drawn
    while True:
        drawn = low + next_below(seed, high - low + 1)
        if next_below(seed, drawn) < low:
            return drawn


cdef inline void _keep(const number* signs, uint8_t* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = signs[i] < 0


cdef inline Py_ssize_t _add_and_choose(number* fields, const number* row, number sign, Py_ssize_t width,
                                       number step, number bar, uint64_t chance) noexcept nogil:
    """Add the last flip's `row`. Return the best flip that is free, or gains more than the `bar`.

    Ties go to the highest lane, and then to the highest index, after an XOR with `chance`. Some flip is
    always free, since no tenure is above n - 1.
    """
    cdef const number* signs = fields + width
    cdef const number* free_at = signs + width
    cdef number gains[LANES]
    cdef number lowest = -_highest(row), gain, largest = lowest
    cdef int16_t lane, key, chosen = -1, shuffle = chance & LANES - 1
    cdef Py_ssize_t i, first = 0, index = -1, mask = chance >> 32
    for i in range(width):
        fields[i] += sign * row[i]
    for i in range(LANES):
        gains[i] = lowest
    while first < width:
        for i in range(LANES):
            gain = fields[first + i] * signs[first + i]
            gain = lowest if (free_at[first + i] > step) & (gain <= bar) else gain
            gains[i] = max(gains[i], gain)
        first += LANES
    for i in range(LANES):
        largest = max(largest, gains[i])
    for lane in range(LANES):
        key = (lane ^ shuffle) | -(gains[lane] != largest)
        chosen = max(chosen, key)
    i = chosen ^ shuffle
    if largest > bar:  # then any flip counts as free
        step = _highest(row)
    while i < width:
        index = max(index, (i ^ mask) | -((fields[i] * signs[i] != largest) | (free_at[i] > step)))
        i += LANES
    return index ^ mask
