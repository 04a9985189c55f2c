"""Tabu search on variables with any number of states, after TabuCol (Hertz and de Werra 1987).

A step makes the best change of a *critical* variable, which is one in a term that could score more. The state
that it leaves is tabu for a while, unless going back gives a new best point.
"""

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint64_t

import numpy as np

from edakit.base._pace cimport halt_due
from edakit.bits._random cimport next_below
from edakit.problems._changes cimport (
    Point, View, change, fields_of, load, n_states, open_view, point_in, store,
)

cdef int64_t NEVER = 1 << 62

cdef struct Choice:
    Py_ssize_t variable, state
    int64_t gain, n_ties


cdef inline int64_t _highest(const int64_t* fields, const int64_t* free_from, Py_ssize_t size, int64_t step,
                             int64_t aspiration) noexcept nogil:
    """Return the highest field of the states that are allowed."""
    cdef Py_ssize_t state
    cdef int64_t highest = INT64_MIN
    for state in range(size):
        highest = max(
            highest, fields[state] if (free_from[state] <= step) | (fields[state] > aspiration) else INT64_MIN
        )
    return highest


def search(changes, int32_t[::1] x, int32_t[::1] best_x, int64_t max_work, Py_ssize_t shortest,
           Py_ssize_t longest, double per_critical, uint64_t seed):
    """Walk on from `x`, and write the best point to `best_x`.

    A tenure is drawn from `shortest` to `longest`, plus `per_critical` for each critical variable. Return the
    best score, the work, the steps, and whether halted.
    """
    cdef View view
    open_view(&view, changes)
    room = changes.room()
    cdef Point point = point_in(&view, room)
    cdef int64_t[::1] free_from = np.zeros(view.firsts[view.n], np.int64)  # the step, for each state
    cdef int32_t[::1] critical = np.empty(view.n, np.int32)
    cdef Py_ssize_t variable, state, i, n_critical, size, unpolled = 0
    cdef int64_t step = 0, work = changes.pass_work, before, best, own, highest, aspiration
    cdef int64_t* fields
    cdef int64_t* times
    cdef Choice choice
    cdef bint halted = False
    with nogil:
        load(&view, &point, &x[0])
        best = point.score
        store(&view, &point, &best_x[0])
        for variable in range(view.n):  # staying is no step
            free_from[view.firsts[variable] + point.x[variable]] = NEVER
        while work < max_work and best < 0 and not halted:
            step += 1
            before, n_critical, choice = work, 0, Choice(-1, 0, INT64_MIN, 0)
            for variable in range(view.n):
                critical[n_critical] = variable
                n_critical += fields_of(&view, &point, variable)[point.x[variable]] < 0
            for i in range(n_critical):
                variable = critical[i]
                fields, times = fields_of(&view, &point, variable), &free_from[view.firsts[variable]]
                size, own = n_states(&view, variable), fields[point.x[variable]]
                aspiration = own + (best - point.score)
                highest = _highest(fields, times, size, step, aspiration)
                work += 4 + size // 2
                if highest == INT64_MIN or highest - own < choice.gain:
                    continue
                if highest - own > choice.gain:
                    choice.gain, choice.n_ties = highest - own, 0
                for state in range(size):
                    if fields[state] == highest and (times[state] <= step or highest > aspiration):
                        choice.n_ties += 1
                        if not next_below(&seed, choice.n_ties):
                            choice.variable, choice.state = variable, state
                work += 10 + size
            work += 30 + view.n
            if choice.variable >= 0:
                times = &free_from[view.firsts[choice.variable]]
                times[point.x[choice.variable]] = (
                    step + 1 + shortest + next_below(&seed, longest - shortest + 1)
                    + <int64_t>(per_critical * n_critical)
                )
                times[choice.state] = NEVER
                work += change(&view, &point, choice.variable, choice.state)
            if point.score > best:
                best = point.score
                store(&view, &point, &best_x[0])
            halted = halt_due(&unpolled, work - before)
        store(&view, &point, &x[0])
    return best, work, step, halted
