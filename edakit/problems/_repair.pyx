"""Repair points against linear rows, and climb among those that keep them. See repair.py."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from edakit.base._pace cimport halt_due
from edakit.bits._random cimport next_below
from edakit.problems._changes cimport (
    Lists, Point, View, change, fields_of, int32s, int64s, load, open_lists, open_view, point_in,
)

cdef enum:  # as `Finish` in repair.py
    FIRST_ASCENT = 0
    STEEPEST_ASCENT = 1
    KERNIGHAN_LIN = 2
    FILL = 3

cdef enum:
    MAX_CANDIDATES = 48  # of a long row, which one step compares
    FEW_CANDIDATES = 12  # are enough if there are no gains to compare, and one of them relieves
    SEEN_PER_STEP = 512  # a step that passes over so many variables of a row counts once more
    TRIAL_STEPS = 200  # of the repair of a point near its origin, and 4 more for each variable that differs
    MAX_TENURE = 3  # steps for which a changed variable rests
    MAX_IDLE = 32  # changes after the best point of a pass, each of which takes a look at all variables
    EXCHANGE_STEPS = 6  # of the repair after a forced change; a swap in an assignment takes 3

cdef struct Walk:
    Py_ssize_t n
    Lists rows, columns
    const int64_t* coefficients  # by row
    const int64_t* column_coefficients
    const int64_t* lows
    const int64_t* highs
    const int64_t* states
    const int32_t* order
    const double* units
    bint has_gains
    View view
    Point point  # without gains, it has only `x` and a score of 0
    int64_t* activities
    double* weights
    int64_t* broken  # the rows that are
    int64_t* places  # of each row among those, or -1
    Py_ssize_t n_broken
    int64_t* free_at  # the step from which each variable may change again
    int64_t step
    int64_t n_steps_left  # of the repair under way
    int64_t* trail  # pairs of a variable and its old state, for going back
    Py_ssize_t n_trail
    uint64_t seed
    int64_t n_phases, n_changes
    Py_ssize_t work
    bint halted

cdef struct Move:
    Py_ssize_t variable  # -1 if there is none
    int64_t state


cdef inline bint _is_halted(Walk* walk) except -1 nogil:
    walk.halted = walk.halted or halt_due(&walk.work, 20)
    return walk.halted


cdef inline int64_t _excess(const Walk* walk, Py_ssize_t row, int64_t activity) noexcept nogil:
    return max(activity - walk.highs[row], walk.lows[row] - activity, 0)


cdef inline void _file_row(Walk* walk, Py_ssize_t row) noexcept nogil:
    """Keep the list of broken rows up to date."""
    cdef bint is_broken = _excess(walk, row, walk.activities[row]) > 0
    cdef Py_ssize_t place = walk.places[row]
    if is_broken and place < 0:
        walk.broken[walk.n_broken], walk.places[row] = row, walk.n_broken
        walk.n_broken += 1
    elif not is_broken and place >= 0:
        walk.n_broken -= 1
        walk.broken[place] = walk.broken[walk.n_broken]
        walk.places[walk.broken[place]] = place
        walk.places[row] = -1


cdef void _load_rows(Walk* walk, const int32_t* x, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t row, item
    cdef int64_t activity
    walk.n_broken = walk.n_trail = 0
    for row in range(n_rows):
        activity = 0
        for item in range(walk.rows.starts[row], walk.rows.starts[row + 1]):
            activity += walk.coefficients[item] * x[walk.rows.items[item]]
        walk.activities[row], walk.weights[row], walk.places[row] = activity, walk.units[row], -1
        _file_row(walk, row)
    walk.work += 4 * n_rows + walk.rows.starts[n_rows]


cdef void _set(Walk* walk, Py_ssize_t variable, int64_t state) noexcept nogil:
    cdef int64_t shift = state - walk.point.x[variable]
    cdef Py_ssize_t item, first = walk.columns.starts[variable], stop = walk.columns.starts[variable + 1]
    for item in range(first, stop):
        walk.activities[walk.columns.items[item]] += shift * walk.column_coefficients[item]
        _file_row(walk, walk.columns.items[item])
    walk.work += 4 * (stop - first)
    if walk.has_gains:
        walk.work += change(&walk.view, &walk.point, variable, state)
    walk.point.x[variable] = state


cdef inline void _make(Walk* walk, Move move) noexcept nogil:
    """Make a move that `_go_back` can undo."""
    walk.trail[2 * walk.n_trail] = move.variable
    walk.trail[2 * walk.n_trail + 1] = walk.point.x[move.variable]
    walk.n_trail += 1
    walk.n_changes += 1
    _set(walk, move.variable, move.state)


cdef void _go_back(Walk* walk, Py_ssize_t n_kept) noexcept nogil:
    """Undo all but the first moves of the trail, and forget it."""
    cdef Py_ssize_t i
    for i in range(walk.n_trail - 1, n_kept - 1, -1):
        _set(walk, walk.trail[2 * i], walk.trail[2 * i + 1])
    walk.n_trail = 0


cdef inline int64_t _gain(const Walk* walk, Py_ssize_t variable, int64_t state) noexcept nogil:
    cdef const int64_t* fields = fields_of(&walk.view, &walk.point, variable)
    return fields[state] - fields[walk.point.x[variable]]


cdef inline double _relief(Walk* walk, Py_ssize_t variable, int64_t shift) noexcept nogil:
    """Return by how much a change lowers the weighted excess of all rows."""
    cdef Py_ssize_t item, row, first = walk.columns.starts[variable], stop = walk.columns.starts[variable + 1]
    cdef int64_t before, after
    cdef double relief = 0
    for item in range(first, stop):
        row = walk.columns.items[item]
        before = walk.activities[row]
        after = before + shift * walk.column_coefficients[item]
        relief += walk.weights[row] * (_excess(walk, row, before) - _excess(walk, row, after))
    walk.work += 10 + 3 * (stop - first)
    return relief


cdef inline int64_t _shift_towards(Walk* walk, Py_ssize_t variable, int64_t coefficient,
                                   int64_t missing) noexcept nogil:
    """Return a change of state that brings a row nearer to the activity that is `missing`, or 0."""
    cdef bint rises = (coefficient > 0) == (missing > 0)
    cdef int64_t state = walk.point.x[variable]
    cdef int64_t length = walk.states[variable] - 1 - state if rises else state
    if length > 1:
        length = min(length, (max(missing, -missing) - 1) // max(coefficient, -coefficient) + 1)
        # Whole steps alone would put all of a row's excess on one variable, and always overshoot.
        if next_below(&walk.seed, 2):
            length = 1 + next_below(&walk.seed, length)
    return length if rises else -length


cdef Move _mending_move(Walk* walk, Py_ssize_t row) noexcept nogil:
    """Choose among the changes that help a broken row. If each does as much harm, raise the row's weight."""
    cdef int64_t activity = walk.activities[row], shift
    cdef int64_t missing = (walk.lows[row] if activity < walk.lows[row] else walk.highs[row]) - activity
    cdef Py_ssize_t first = walk.rows.starts[row], length = walk.rows.starts[row + 1] - first
    cdef Py_ssize_t place = next_below(&walk.seed, length), n_seen = 0, n_candidates = 0, variable
    cdef double relief, gain, merit, best_merit = -INFINITY
    cdef bint relieves = False
    cdef Move best = Move(-1, 0)
    cdef Py_ssize_t n_enough = MAX_CANDIDATES if walk.has_gains else FEW_CANDIDATES
    while n_seen < length and n_candidates < (n_enough if relieves else MAX_CANDIDATES):
        n_seen += 1
        place = place + 1 if place + 1 < length else 0
        variable = walk.rows.items[first + place]
        shift = _shift_towards(walk, variable, walk.coefficients[first + place], missing)
        if not shift or walk.free_at[variable] > walk.step:
            continue
        n_candidates += 1
        relief = _relief(walk, variable, shift)
        if relief <= 0:
            if relieves:
                continue
            merit = relief
        else:
            if not relieves:
                relieves, best_merit = True, -INFINITY
            gain = _gain(walk, variable, walk.point.x[variable] + shift) if walk.has_gains else 0
            if gain:
                merit = gain * relief if gain > 0 else gain / relief
            else:  # at random, and better than any loss
                merit = _chance(walk) * relief / (relief + 1)
        if merit > best_merit:
            best_merit, best = merit, Move(variable, walk.point.x[variable] + shift)
    if not relieves:
        walk.weights[row] += walk.units[row]
    walk.work += 3 * n_seen
    walk.n_steps_left -= 1 + n_seen // SEEN_PER_STEP
    return best


cdef inline double _chance(Walk* walk) noexcept nogil:
    return next_below(&walk.seed, 1 << 20) / <double>(1 << 20)


cdef Py_ssize_t _mend(Walk* walk, Py_ssize_t max_steps) except -1 nogil:
    """Step until no row is broken. Return the length of the trail at the best point with the fewest."""
    cdef Py_ssize_t fewest = walk.n_broken, n_kept = walk.n_trail
    cdef int64_t best_score = walk.point.score
    cdef Move move
    walk.n_steps_left = max_steps
    while walk.n_broken and walk.n_steps_left > 0 and not _is_halted(walk):
        move = _mending_move(walk, walk.broken[next_below(&walk.seed, walk.n_broken)])
        walk.step += 1
        if move.variable >= 0:
            _make(walk, move)
            walk.free_at[move.variable] = walk.step + 1 + next_below(&walk.seed, MAX_TENURE)
            if walk.n_broken < fewest or (walk.n_broken == fewest and walk.point.score >= best_score):
                fewest, best_score, n_kept = walk.n_broken, walk.point.score, walk.n_trail
    return n_kept


cdef inline bint _is_harmless(Walk* walk, Py_ssize_t variable, int64_t state) noexcept nogil:
    """Return whether a change adds to the excess of no row."""
    cdef Py_ssize_t item, row
    cdef int64_t shift = state - walk.point.x[variable], before
    for item in range(walk.columns.starts[variable], walk.columns.starts[variable + 1]):
        row = walk.columns.items[item]
        before = walk.activities[row]
        walk.work += 3
        if _excess(walk, row, before + shift * walk.column_coefficients[item]) > _excess(walk, row, before):
            return False
    return True


cdef inline int64_t _offer(Walk* walk, Py_ssize_t variable, int64_t to_beat, Move* best) noexcept nogil:
    """Note the variable's best harmless change, if it gains more than `to_beat`. Return the higher gain."""
    cdef int64_t state, gain
    for state in range(walk.states[variable]):
        gain = _gain(walk, variable, state)
        if gain > to_beat and state != walk.point.x[variable] and _is_harmless(walk, variable, state):
            to_beat, best[0] = gain, Move(variable, state)
    walk.work += 2 * walk.states[variable]
    return to_beat


cdef bint _sweep(Walk* walk, const int32_t* order) except -1 nogil:
    """Make each variable's best harmless change that gains. Return whether there was any."""
    cdef Py_ssize_t i
    cdef int64_t n_before = walk.n_changes
    cdef Move move = Move(-1, 0)
    for i in range(walk.n):
        if _offer(walk, order[i] if order else i, 0, &move) > 0:
            _set(walk, move.variable, move.state)
            walk.n_changes += 1
        if _is_halted(walk):
            return False
    return walk.n_changes > n_before


cdef bint _pass(Walk* walk, Py_ssize_t max_changes) except -1 nogil:
    """Go to the first best point of a Kernighan-Lin pass of harmless changes. Return whether it gains."""
    cdef Py_ssize_t variable, n_kept = 0
    cdef int64_t gain, best_score = walk.point.score
    cdef Move move
    walk.step += EXCHANGE_STEPS + 1  # so that no variable rests
    walk.n_phases += max_changes > 1
    while walk.n_trail < min(max_changes, n_kept + MAX_IDLE) and not _is_halted(walk):
        gain, move = INT64_MIN, Move(-1, 0)
        for variable in range(walk.n):
            if walk.free_at[variable] <= walk.step:
                gain = _offer(walk, variable, gain, &move)
        if move.variable < 0:
            break
        _make(walk, move)
        walk.free_at[move.variable] = walk.step + 1
        if walk.point.score > best_score:
            best_score, n_kept = walk.point.score, walk.n_trail
    _go_back(walk, n_kept)
    return n_kept > 0


cdef bint _exchange(Walk* walk) except -1 nogil:
    """Force each change that gains, and keep it if some gain outlasts its repair. Return whether any did."""
    cdef Py_ssize_t variable
    cdef int64_t state, before, first_score = walk.point.score
    for variable in range(0 if walk.n_broken else walk.n):
        for state in range(walk.states[variable]):
            if _gain(walk, variable, state) > 0 and not _is_halted(walk):
                before = walk.point.score
                walk.step += EXCHANGE_STEPS + 1
                _make(walk, Move(variable, state))
                walk.free_at[variable] = walk.step + EXCHANGE_STEPS
                _mend(walk, EXCHANGE_STEPS)
                _go_back(walk, walk.n_trail if not walk.n_broken and walk.point.score > before else 0)
    return walk.point.score > first_score


cdef int _finish(Walk* walk, int finish, Py_ssize_t max_changes) except -1 nogil:
    if finish == FIRST_ASCENT:
        walk.n_phases += 1
        while _sweep(walk, NULL):
            pass
    elif finish == STEEPEST_ASCENT:
        walk.n_phases += 1
        while _pass(walk, 1):
            pass
    elif finish == KERNIGHAN_LIN:
        while _pass(walk, max_changes) or _exchange(walk):
            pass
    else:
        _sweep(walk, walk.order)
    return 0


def repair(plan, int finish, Py_ssize_t max_changes, Py_ssize_t max_steps, int32_t[:, ::1] points,
           const int32_t[:, ::1] origins, const uint64_t[::1] seeds, uint8_t[::1] is_feasible):
    """Repair and finish each point in place. Return the points begun, the phases, the changes, and if halted.

    Where a point differs from its origin, if there are `origins`, it is held for the first steps.
    """
    cdef Walk walk
    rows, changes = plan.rows, plan.changes
    cdef Py_ssize_t n = rows.n, n_rows = len(rows), n_begun = 0, n_steps, variable, load_work = n
    cdef int32_t* x
    cdef bint has_origins = origins is not None
    columns, column_coefficients = plan.columns
    open_lists(&walk.rows, rows.variables)
    open_lists(&walk.columns, columns)
    walk.coefficients, walk.column_coefficients = int64s(rows.coefficients), int64s(column_coefficients)
    walk.lows, walk.highs, walk.states = int64s(rows.lows), int64s(rows.highs), int64s(plan.space.states)
    cdef const double[::1] units = plan.units
    cdef double[::1] weights = np.empty(n_rows)
    cdef int64_t[:, ::1] by_row = np.empty((3, n_rows), np.int64)
    cdef int64_t[::1] free_at = np.empty(n, np.int64)
    cdef int64_t[::1] trail = np.empty(2 * max(max_steps, max_changes, EXCHANGE_STEPS + 1), np.int64)
    cdef int64_t[::1] room = np.empty(n, np.int64) if changes is None else changes.room()
    walk.n, walk.units, walk.weights, walk.has_gains = n, &units[0], &weights[0], changes is not None
    walk.activities, walk.broken, walk.places = &by_row[0, 0], &by_row[1, 0], &by_row[2, 0]
    walk.free_at, walk.trail, walk.point.x = &free_at[0], &trail[0], &room[0]
    walk.n_phases = walk.n_changes = walk.work = walk.halted = walk.point.score = 0
    if walk.has_gains:
        open_view(&walk.view, changes)
        walk.point, walk.order, load_work = point_in(&walk.view, room), int32s(plan.order), changes.pass_work
    with nogil:
        while n_begun < points.shape[0] and not walk.halted:
            x, walk.seed, walk.step = &points[n_begun, 0], seeds[n_begun], 0
            _load_rows(&walk, x, n_rows)
            if walk.n_broken or walk.has_gains:
                if walk.has_gains:
                    load(&walk.view, &walk.point, x)
                n_steps = TRIAL_STEPS + n // 64 if has_origins else max_steps
                for variable in range(n):
                    walk.point.x[variable], walk.free_at[variable] = x[variable], 0
                    if has_origins and x[variable] != origins[n_begun, variable]:
                        walk.free_at[variable] = 2 * EXCHANGE_STEPS
                        n_steps += 4
                walk.work += load_work
                _go_back(&walk, _mend(&walk, min(n_steps, max_steps)))
                walk.step += 2 * EXCHANGE_STEPS
                if walk.has_gains:
                    _finish(&walk, finish, max_changes)
                for variable in range(n):
                    x[variable] = walk.point.x[variable]
            is_feasible[n_begun] = not walk.n_broken
            n_begun += 1
            _is_halted(&walk)
    return n_begun, walk.n_phases, walk.n_changes, walk.halted
