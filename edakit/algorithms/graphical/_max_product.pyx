"""Sequential max-product with reweighted messages (Kolmogorov 2006 and 2015).

Each item of a scope has a *message*: the part of its term's scores that has been moved to its variable. In
its turn a variable takes from its terms all that it can, which makes its *belief*. It hands a share of that
belief on to each term that has a later variable.
"""

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_below
from edakit.problems._changes cimport Lists, OutFields, View, int64s, n_states, open_lists, open_view

cdef enum:
    FREE = -1  # in `x`: a variable that has no state yet
    MAX_SCOPE = 32  # variables of more than one state; no table has more than 2**30 scores

cdef struct Run:
    View view
    Lists uses
    const uint8_t* is_agreement
    const int64_t* gains
    const int64_t* starts  # of each item's message
    int64_t* messages
    int32_t* x
    int64_t work


cdef inline void _raise_to_row(OutFields out, const int64_t* row, int64_t moved,
                               Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t state
    for state in range(size):
        out[state] = max(out[state], row[state] - moved)


cdef inline int64_t _highest_difference(const int64_t* row, const int64_t* moved,
                                        Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t state
    cdef int64_t highest = INT64_MIN
    for state in range(size):
        highest = max(highest, row[state] - moved[state])
    return highest


cdef inline void _from_agreement(int64_t gain, const int64_t* moved, Py_ssize_t size,
                                 OutFields out) noexcept nogil:
    cdef Py_ssize_t state
    cdef int64_t best = INT64_MIN, second = INT64_MIN
    for state in range(size):
        second = max(second, min(best, -moved[state]))
        best = max(best, -moved[state])
    for state in range(size):
        out[state] = max(gain - moved[state], second if -moved[state] == best else best)


cdef void _from_pair(Run* run, Py_ssize_t item, Py_ssize_t size, int64_t* out) noexcept nogil:
    cdef const View* view = &run.view
    cdef Py_ssize_t term = view.owners[item], other = 2 * view.scopes.starts[term] + 1 - item, state
    cdef Py_ssize_t other_size = n_states(view, view.scopes.items[other])
    cdef const int64_t* table = view.scores + view.score_starts[term]
    cdef const int64_t* moved = run.messages + run.starts[other]
    if run.is_agreement[term]:
        _from_agreement(run.gains[term], moved, size, out)
        return
    if item < other:
        for state in range(size):
            out[state] = _highest_difference(table + state * other_size, moved, other_size)
    else:
        for state in range(size):
            out[state] = INT64_MIN
        for state in range(other_size):
            _raise_to_row(out, table + state * size, moved[state], size)
    run.work += 3 * size + size * other_size // 2


cdef void _from_table(Run* run, Py_ssize_t item, Py_ssize_t size, int64_t* out, bint heeds_x) noexcept nogil:
    """Go through all states of the other variables, like an odometer; if it `heeds_x`, of the free ones."""
    cdef const View* view = &run.view
    cdef Py_ssize_t items[MAX_SCOPE]
    cdef Py_ssize_t states[MAX_SCOPE]
    cdef Py_ssize_t term = view.owners[item], stride = view.strides[item]
    cdef Py_ssize_t other, variable, state, axis, n_axes = 0
    cdef const int64_t* table = view.scores + view.score_starts[term]
    cdef const int64_t* message
    cdef int64_t moved = 0
    for other in range(view.scopes.starts[term], view.scopes.starts[term + 1]):
        variable = view.scopes.items[other]
        if other != item and heeds_x and run.x[variable] != FREE:
            table += view.strides[other] * run.x[variable]
        elif other != item and n_states(view, variable) > 1:
            items[n_axes], states[n_axes] = other, 0
            moved += run.messages[run.starts[other]]
            n_axes += 1
    for state in range(size):
        out[state] = INT64_MIN
    axis = 0
    while axis >= 0:
        for state in range(size):
            out[state] = max(out[state], table[state * stride] - moved)
        run.work += 4 + size
        axis = n_axes - 1
        while axis >= 0:
            other, state = items[axis], states[axis]
            message = run.messages + run.starts[other]
            states[axis] = state + 1 if run.starts[other] + state + 1 < run.starts[other + 1] else 0
            table += view.strides[other] * (states[axis] - state)
            moved += message[states[axis]] - message[state]
            if states[axis]:
                break
            axis -= 1


cdef inline void _add(OutFields belief, const int64_t* message, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t state
    for state in range(size):
        belief[state] += message[state]


cdef inline void _level(int64_t* scores, Py_ssize_t size) noexcept nogil:
    """Bring the highest score to 0, so that messages do not drift."""
    cdef Py_ssize_t state
    cdef int64_t highest = INT64_MIN
    for state in range(size):
        highest = max(highest, scores[state])
    for state in range(size):
        scores[state] -= highest


cdef void _choose(Run* run, Py_ssize_t variable, const uint8_t* has_earlier, int64_t* belief, int64_t* room,
                  uint64_t* seed) noexcept nogil:
    """Give a variable its best state, in view of the earlier states and the later messages."""
    cdef const View* view = &run.view
    cdef Py_ssize_t size = n_states(view, variable), use, item, term, state, best = 0, n_ties = 0
    memcpy(belief, view.own_fields + view.firsts[variable], size * sizeof(int64_t))
    for use in range(run.uses.starts[variable], run.uses.starts[variable + 1]):
        item = run.uses.items[use]
        term = view.owners[item]
        if not has_earlier[item]:
            _add(belief, run.messages + run.starts[item], size)
        elif run.is_agreement[term]:
            belief[run.x[view.scopes.items[2 * view.scopes.starts[term] + 1 - item]]] += run.gains[term]
        else:
            _from_table(run, item, size, room, True)
            _add(belief, room, size)
        run.work += 8 + size // 4
    for state in range(size):
        if belief[state] > belief[best]:
            n_ties = 0
        if belief[state] >= belief[best]:
            n_ties += 1
            best = best if next_below(seed, n_ties) else state
    run.x[variable] = best


cdef void _update(Run* run, Py_ssize_t variable, const uint8_t* has_earlier, const uint8_t* has_later,
                  double boost, int64_t* belief) noexcept nogil:
    cdef const View* view = &run.view
    cdef Py_ssize_t size = n_states(view, variable), use, item, term, state, n_earlier = 0, n_later = 0
    cdef int64_t* message
    cdef double share
    memcpy(belief, view.own_fields + view.firsts[variable], size * sizeof(int64_t))
    for use in range(run.uses.starts[variable], run.uses.starts[variable + 1]):
        item = run.uses.items[use]
        term, message = view.owners[item], run.messages + run.starts[item]
        if has_earlier[item]:
            if view.scopes.starts[term + 1] - view.scopes.starts[term] == 2:
                _from_pair(run, item, size, message)
            else:
                _from_table(run, item, size, message, False)
            _level(message, size)
        n_earlier += has_earlier[item] > has_later[item]
        n_later += has_later[item]
        _add(belief, message, size)
        run.work += 15 + size
    _level(belief, size)
    share = min(boost / max(n_earlier, n_later, 1), 1)
    for state in range(size):
        belief[state] = <int64_t>(-share * belief[state])
    for use in range(run.uses.starts[variable], run.uses.starts[variable + 1]):
        if has_later[run.uses.items[use]]:
            _add(run.messages + run.starts[run.uses.items[use]], belief, size)
    run.work += 20 + 2 * size


def pass_messages(changes, schedule, int64_t[::1] messages, Py_ssize_t n_rounds, double boost, int32_t[::1] x,
                  uint64_t seed):
    """Go through the variables forwards and back `n_rounds` times, and then choose `x`. Return the work.

    With a `boost` of 1 the shares add up to at most the belief, and the messages converge. With an infinite
    one, each is all of it, as in plain max-product.
    """
    cdef Run run
    open_view(&run.view, changes)
    open_lists(&run.uses, schedule.uses)
    cdef const int32_t[::1] order = schedule.order
    cdef const uint8_t[::1] has_earlier = schedule.has_earlier, has_later = schedule.has_later
    cdef const uint8_t[::1] is_agreement = changes.is_agreement
    cdef int64_t[:, ::1] rooms = np.empty((2, changes.space.states.max()), np.int64)
    run.is_agreement, run.gains, run.starts = &is_agreement[0], int64s(changes.gains), int64s(schedule.starts)
    run.messages, run.x, run.work = &messages[0], &x[0], 0
    cdef Py_ssize_t i, n = run.view.n, unpolled = 0
    cdef int64_t before
    x[:] = FREE
    with nogil:
        for _ in range(n_rounds):
            for i in range(2 * n):
                before = run.work
                if i < n:
                    _update(&run, order[i], &has_earlier[0], &has_later[0], boost, &rooms[0, 0])
                else:
                    _update(&run, order[2 * n - 1 - i], &has_later[0], &has_earlier[0], boost, &rooms[0, 0])
                check_halt(&unpolled, run.work - before)
        for i in range(n):
            before = run.work
            _choose(&run, order[i], &has_earlier[0], &rooms[0, 0], &rooms[1, 0], &seed)
            check_halt(&unpolled, run.work - before)
    return run.work
