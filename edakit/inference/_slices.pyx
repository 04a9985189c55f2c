"""Markov chains on variables with any number of states, by slice sampling (Neal 2003).

A variable draws a level below the field of its state, at an exponential distance, and takes any state that
reaches the level. That keeps the Boltzmann distribution, and needs no exponential of each state's field.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from edakit.base._elementary cimport random_log
from edakit.base._pace cimport check_halt, halt_due
from edakit.bits._random cimport next_below, next_word
from edakit.problems._changes cimport (
    Point, View, change, copy_point, fields_of, improve_each, load, n_states, open_view, point_in, store,
)

cdef enum:
    BLOCK = 64  # variables whose levels are drawn together
    VISIT_WORK = 5  # nanoseconds

cdef double FARTHEST = 2.0**63 - 1024  # the largest double that fits an integer

cdef struct Chain:
    uint64_t seed
    int64_t work, n_changes


cdef inline void _draw_depths(int64_t* depths, Chain* chain, double temperature) noexcept nogil:
    cdef uint64_t bits[BLOCK]
    cdef double logs[BLOCK]
    cdef Py_ssize_t i
    for i in range(BLOCK):
        bits[i] = next_word(&chain.seed)
    for i in range(BLOCK):
        logs[i] = max(min(-temperature * random_log(bits[i], 0), FARTHEST), 0)
    for i in range(BLOCK):
        depths[i] = <int64_t>logs[i]


cdef inline void _visit(const View* view, Point* point, Chain* chain, Py_ssize_t variable,
                        int64_t depth) noexcept nogil:
    cdef const int64_t* fields = fields_of(view, point, variable)
    cdef int64_t own = fields[point.x[variable]], n_reaching = 0
    cdef Py_ssize_t state, size = n_states(view, variable)
    for state in range(size):
        n_reaching += own - fields[state] <= depth
    chain.work += VISIT_WORK + size // 4
    if n_reaching == 1:
        return
    n_reaching, state = next_below(&chain.seed, n_reaching), -1
    while n_reaching >= 0:
        state += 1
        n_reaching -= own - fields[state] <= depth
    chain.work += 3 * VISIT_WORK + state
    if state != point.x[variable]:
        chain.work += change(view, point, variable, state)
        chain.n_changes += 1


cdef inline void _sweep_block(const View* view, Point* point, Chain* chain, const int32_t* order,
                              Py_ssize_t size, double temperature) noexcept nogil:
    """Visit the variables in `order`, but no more than a block of them."""
    cdef int64_t depths[BLOCK]
    cdef Py_ssize_t i
    _draw_depths(depths, chain, temperature)
    for i in range(min(size, <Py_ssize_t>BLOCK)):
        _visit(view, point, chain, order[i], depths[i])
    chain.work += 3 * BLOCK


def sweep(changes, int32_t[:, ::1] points, const int32_t[::1] order, const double[::1] temperatures,
          uint64_t seed):
    """Update the `points` in place: the variables in `order`, once for each temperature."""
    cdef View view
    open_view(&view, changes)
    room = changes.room()
    cdef Point point = point_in(&view, room)
    cdef Chain chain = Chain(seed, 0, 0)
    cdef Py_ssize_t row, turn, block, first, size = order.shape[0], work = 0, pass_work = changes.pass_work
    with nogil:
        for row in range(points.shape[0]):
            load(&view, &point, &points[row, 0])
            for turn in range(temperatures.shape[0]):
                for block in range((size + BLOCK - 1) // BLOCK):
                    first = block * BLOCK
                    _sweep_block(&view, &point, &chain, &order[first], size - first, temperatures[turn])
                    check_halt(&work, chain.work)
                    chain.work = 0
            store(&view, &point, &points[row, 0])
            check_halt(&work, pass_work)


def anneal(changes, int32_t[::1] x, int32_t[::1] best_x, const double[::1] temperatures, int64_t stage_work,
           double[::1] peaks, uint64_t seed):
    """Take the chain at `x` through a stage at each temperature. After each, a copy climbs to its peak.

    Write the best point to `best_x`. Return its score, the work, the changes, and whether halted.
    """
    cdef View view
    open_view(&view, changes)
    rooms = changes.room(), changes.room()
    cdef Point point = point_in(&view, rooms[0]), peak = point_in(&view, rooms[1])
    cdef Chain chain = Chain(seed, changes.pass_work, 0)
    cdef const int32_t[::1] order = np.arange(view.n, dtype=np.int32)
    cdef Py_ssize_t stage, first = 0, unpolled = 0
    cdef int64_t best, stop, before, n_before
    cdef bint halted = False
    with nogil:
        load(&view, &point, &x[0])
        best = point.score
        store(&view, &point, &best_x[0])
        for stage in range(temperatures.shape[0]):
            stop = chain.work + stage_work
            while (chain.work < stop or first) and best < 0 and not halted:
                before = chain.work
                _sweep_block(&view, &point, &chain, &order[first], view.n - first, temperatures[stage])
                first = first + BLOCK if first + BLOCK < view.n else 0
                if not first and point.score > best:
                    best = point.score
                    store(&view, &point, &best_x[0])
                halted = halt_due(&unpolled, chain.work - before)
            copy_point(&peak, &point)
            n_before = -1
            while n_before < chain.n_changes and not halted:
                before, n_before = chain.work, chain.n_changes
                chain.work += improve_each(&view, &peak, &chain.n_changes)
                halted = halt_due(&unpolled, chain.work - before)
            peaks[stage] = peak.score
            if peak.score > best:
                best = peak.score
                store(&view, &peak, &best_x[0])
            if halted:
                break
        store(&view, &point, &x[0])
    return best, chain.work, chain.n_changes, halted
