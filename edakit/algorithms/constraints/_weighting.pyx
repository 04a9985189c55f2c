"""Local search on rows with weights, which rise while a row is broken.

A row's *excess* is how far its activity lies outside its bounds. The *relief* of a variable is the weighted
excess that its flip removes, and is kept up to date like the objective's gains. The search has two regimes:

- *On a budget*, after Gao et al. (2015) on set cover: no point may be as poor as the best so far. Flips that
  gain at the least loss of relief pay for those that mend a row at the least cost.
- *By price*, after Chu et al. (2023): a flip is worth its relief plus its gain at a price, which rises while
  the point is no better than the best.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from edakit.algorithms.climbing._gains cimport Point, compute_gains, flip
from edakit.base._pace cimport halt_due
from edakit.bits._random cimport next_below
from edakit.problems._changes cimport int32s, int64s

cdef enum:
    NONE = -1
    MAX_LOOKS = 2048  # at the variables of one row, or at those that gain
    MAX_RAISED = 16  # rows at a time, so that a step far from feasibility stays cheap

cdef struct Set:  # of numbers below some limit
    int32_t* members
    int32_t* places
    Py_ssize_t size

cdef struct Row:
    int64_t activity, low, high
    int64_t reach  # its largest coefficient
    double weight  # of a unit of excess
    double step  # by which that rises

cdef struct Search:
    Point objective
    int64_t value, best  # of the objective, less its value at all zeros
    bint is_linear, on_budget
    double price, price_step  # of a unit of the objective
    const int64_t* row_starts
    const int32_t* variables
    double* shifts  # for each item of the rows, what the flip of its variable adds to the activity
    const int64_t* column_starts
    const int32_t* column_items
    const int32_t* column_rows
    const int64_t* coefficients
    Row* rows
    double* reliefs
    int64_t* flipped_at
    Set broken
    Set gaining  # the variables whose flip gains; or all, if that changes with the others
    int64_t step, work, tenure, gain_work
    uint64_t seed

cdef struct Choice:
    Py_ssize_t variable
    double worth


cdef inline void _insert(Set* set, Py_ssize_t number) noexcept nogil:
    set.places[number], set.members[set.size] = set.size, number
    set.size += 1


cdef inline void _remove(Set* set, Py_ssize_t number) noexcept nogil:
    set.size -= 1
    set.members[set.places[number]] = set.members[set.size]
    set.places[set.members[set.size]] = set.places[number]


cdef inline bint _is_broken(const Row* row) noexcept nogil:
    return (row.activity < row.low) | (row.activity > row.high)


cdef inline bint _is_far_inside(const Row* row) noexcept nogil:
    """Return whether no flip can break the row."""
    return (row.activity - row.reach >= row.low) & (row.activity + row.reach <= row.high)


cdef inline double _excess(double below, double above, double shift) noexcept nogil:
    """Return that of a row which lies so far `below` its low and `above` its high bound, after a `shift`."""
    # At most one of the two is positive. Without a maximum there is no branch to mispredict.
    cdef double under = below - shift, over = above + shift
    return 0.5 * ((under + fabs(under)) + (over + fabs(over)))


cdef inline void _add_reliefs(Search* search, Py_ssize_t number, double weight) noexcept nogil:
    cdef const Row* row = &search.rows[number]
    cdef double below = row.low - row.activity, above = row.activity - row.high
    cdef double now = _excess(below, above, 0)
    cdef Py_ssize_t item
    for item in range(search.row_starts[number], search.row_starts[number + 1]):
        search.reliefs[search.variables[item]] += weight * (now - _excess(below, above, search.shifts[item]))
    search.work += 5 + search.row_starts[number + 1] - search.row_starts[number]


cdef inline void _shift_row(Search* search, Py_ssize_t number, int64_t shift) noexcept nogil:
    """Move a row's activity, and follow with the reliefs of its variables."""
    cdef Row* row = &search.rows[number]
    cdef bint was_broken = _is_broken(row), was_far_inside = _is_far_inside(row)
    cdef double below = row.low - row.activity, above = row.activity - row.high, weight = row.weight
    row.activity += shift
    if was_far_inside and _is_far_inside(row):
        return
    cdef double new_below = row.low - row.activity, new_above = row.activity - row.high, own
    cdef double change = _excess(new_below, new_above, 0) - _excess(below, above, 0)
    cdef Py_ssize_t item
    for item in range(search.row_starts[number], search.row_starts[number + 1]):
        own = search.shifts[item]
        search.reliefs[search.variables[item]] += weight * (
            change - _excess(new_below, new_above, own) + _excess(below, above, own)
        )
    search.work += 8 + 3 * (search.row_starts[number + 1] - search.row_starts[number]) // 2
    if _is_broken(row) > was_broken:
        _insert(&search.broken, number)
    elif _is_broken(row) < was_broken:
        _remove(&search.broken, number)


cdef void _flip(Search* search, Py_ssize_t variable) noexcept nogil:
    cdef Py_ssize_t link, item
    cdef int64_t sign = 1 - 2 * search.objective.x[variable], gain = search.objective.keys[variable]
    cdef double relief = search.reliefs[variable]
    for link in range(search.column_starts[variable], search.column_starts[variable + 1]):
        item = search.column_items[link]
        _shift_row(search, search.column_rows[link], sign * search.coefficients[item])
        search.shifts[item] *= -1
    search.reliefs[variable] = -relief
    search.value += gain
    flip(&search.objective, variable, gain)
    if search.is_linear and gain > 0:
        _remove(&search.gaining, variable)
    elif search.is_linear and gain < 0:
        _insert(&search.gaining, variable)
    search.step += 1
    search.flipped_at[variable] = search.step
    search.work += search.gain_work
    search.work += 3 * (search.column_starts[variable + 1] - search.column_starts[variable])


cdef inline bint _is_tabu(const Search* search, Py_ssize_t variable) noexcept nogil:
    return search.step - search.flipped_at[variable] < search.tenure


cdef inline void _offer(const Search* search, Choice* choice, Py_ssize_t variable,
                        double worth) noexcept nogil:
    """Among equals, the variable that has waited longest wins."""
    if worth < choice.worth or _is_tabu(search, variable):
        return
    if choice.variable == NONE or worth > choice.worth or (
        search.flipped_at[variable] < search.flipped_at[choice.variable]
    ):
        choice.variable, choice.worth = variable, worth


cdef void _look_at_gains(Search* search, Choice* choice) noexcept nogil:
    """Offer variables whose flip gains."""
    cdef Py_ssize_t size = search.gaining.size, place = next_below(&search.seed, size), variable
    cdef double gain
    for _ in range(min(size, <Py_ssize_t>MAX_LOOKS)):
        variable = search.gaining.members[place]
        place = place + 1 if place + 1 < size else 0
        gain = search.objective.keys[variable]
        if gain > 0:
            if search.on_budget:
                _offer(search, choice, variable, search.reliefs[variable] / gain)
            else:
                _offer(search, choice, variable, search.reliefs[variable] + search.price * gain)
    search.work += 10 + 3 * min(size, <Py_ssize_t>MAX_LOOKS)


cdef void _look_at_row(Search* search, Choice* choice, Py_ssize_t number) noexcept nogil:
    """Offer variables whose flip takes a broken row towards its bounds."""
    cdef Py_ssize_t first = search.row_starts[number], stop = search.row_starts[number + 1], variable
    cdef Py_ssize_t item = first + next_below(&search.seed, stop - first)
    cdef double direction = 1 if search.rows[number].activity < search.rows[number].low else -1
    cdef double relief, gain
    for _ in range(min(stop - first, <Py_ssize_t>MAX_LOOKS)):
        if search.shifts[item] * direction > 0:
            variable = search.variables[item]
            relief, gain = search.reliefs[variable], search.objective.keys[variable]
            if search.on_budget and relief > 0:  # the most relief for its cost, and free ones first
                _offer(search, choice, variable, relief / max(-gain, 0.5))
            elif search.on_budget:
                _offer(search, choice, variable, relief)
            else:
                _offer(search, choice, variable, relief + search.price * gain)
        item = item + 1 if item + 1 < stop else first
    search.work += 10 + 3 * min(stop - first, <Py_ssize_t>MAX_LOOKS)


cdef inline Py_ssize_t _any_broken(Search* search) noexcept nogil:
    return search.broken.members[next_below(&search.seed, search.broken.size)]


cdef void _raise_weights(Search* search) noexcept nogil:
    cdef Py_ssize_t i, number
    for i in range(min(search.broken.size, <Py_ssize_t>MAX_RAISED)):
        number = search.broken.members[i] if search.broken.size <= MAX_RAISED else _any_broken(search)
        search.rows[number].weight += search.rows[number].step
        _add_reliefs(search, number, search.rows[number].step)


cdef Py_ssize_t _choose_on_budget(Search* search) noexcept nogil:
    cdef Choice choice = Choice(NONE, -INFINITY)
    if search.value <= search.best or not search.broken.size:
        _look_at_gains(search, &choice)
    if choice.variable == NONE and search.broken.size:
        _raise_weights(search)
        _look_at_row(search, &choice, _any_broken(search))
    return choice.variable


cdef Py_ssize_t _choose_by_price(Search* search) noexcept nogil:
    cdef Choice of_gains = Choice(NONE, -INFINITY), choice = of_gains
    _look_at_gains(search, &of_gains)
    for _ in range(min(search.broken.size, 3)):
        _look_at_row(search, &choice, _any_broken(search))
    if of_gains.worth > max(choice.worth, 0):
        return of_gains.variable
    if choice.worth > 0:
        return choice.variable
    if search.value <= search.best:
        search.price += search.price_step
    if not search.broken.size:
        return of_gains.variable
    _raise_weights(search)
    choice = Choice(NONE, -INFINITY)
    _look_at_row(search, &choice, _any_broken(search))
    return choice.variable


cdef void _go_to(Search* search, const uint8_t* x) noexcept nogil:
    """Follow the objective alone to another point."""
    cdef Py_ssize_t variable
    for variable in range(search.objective.n):
        if search.objective.x[variable] != x[variable]:
            search.value += search.objective.keys[variable]
            flip(&search.objective, variable, search.objective.keys[variable])


cdef void _begin(Search* search, Py_ssize_t n_rows) noexcept nogil:
    """Work out the activities, the reliefs and the sets."""
    cdef Py_ssize_t number, item, variable
    cdef const uint8_t* x = search.objective.x
    for number in range(n_rows):
        for item in range(search.row_starts[number], search.row_starts[number + 1]):
            search.rows[number].activity += search.coefficients[item] * x[search.variables[item]]
            search.shifts[item] = search.coefficients[item] * (1 - 2 * x[search.variables[item]])
        _add_reliefs(search, number, search.rows[number].weight)
        if _is_broken(&search.rows[number]):
            _insert(&search.broken, number)
    for variable in range(search.objective.n):
        if search.objective.keys[variable] > 0 or not search.is_linear:
            _insert(&search.gaining, variable)


def search(view, uint8_t[::1] x, double[::1] weights, const uint8_t[::1] incumbent, uint8_t[::1] best_x,
           plan, uint64_t seed):
    """Go on from `x` and the rows' `weights`, both in place. The last weight is the price.

    The `incumbent` is the feasible point to beat, or None. Write the best point to `best_x`: one that breaks
    the fewest rows, and if that is none, the best of those. Return its broken rows, its value less that of
    all zeros, the work, the flips, and whether halted.
    """
    landscape, terms = view.landscape, view.landscape.terms
    cdef Py_ssize_t n = x.shape[0], n_rows = weights.shape[0] - 1, number, variable, unpolled = 0
    cdef int64_t[::1] keys = np.empty(n, np.int64), states = np.empty(len(terms.scopes), np.int64)
    cdef int64_t[::1] flipped_at = np.full(n, INT64_MIN // 2)
    cdef double[::1] reliefs = np.zeros(n), shifts = np.empty(len(view.coefficients))
    cdef int32_t[:, ::1] broken = np.empty((2, n_rows), np.int32), gaining = np.empty((2, n), np.int32)
    cdef uint8_t[::1] row_bytes = np.empty(n_rows * sizeof(Row), np.uint8)
    cdef const int64_t[::1] lows = view.lows, highs = view.highs, reaches = view.reaches
    cdef const double[::1] steps = view.steps
    cdef Point objective = Point(
        shape=landscape.shape, n=n, n_terms=states.shape[0], link_starts=int64s(landscape.links.starts),
        links=int32s(landscape.links.items), values=int64s(landscape.values), scores=int64s(landscape.scores),
        scope_starts=int64s(terms.scopes.starts), variables=int32s(terms.scopes.items),
        score_starts=int64s(terms.score_starts), x=&x[0], states=&states[0], keys=&keys[0], shift=0,
        tree=NULL, locked=NULL, n_leaves=0,
    )
    cdef Search search = Search(
        objective=objective, value=0, best=INT64_MIN, is_linear=view.is_linear, on_budget=plan.on_budget,
        price=weights[n_rows], price_step=plan.price_step, row_starts=int64s(view.variables.starts),
        variables=int32s(view.variables.items), shifts=&shifts[0], column_starts=int64s(view.columns.starts),
        column_items=int32s(view.columns.items), column_rows=int32s(view.column_rows),
        coefficients=int64s(view.coefficients), rows=<Row*>&row_bytes[0], reliefs=&reliefs[0],
        flipped_at=&flipped_at[0], broken=Set(&broken[0, 0], &broken[1, 0], 0),
        gaining=Set(&gaining[0, 0], &gaining[1, 0], 0), step=0, work=view.pass_work, tenure=0,
        gain_work=int(20 + 2 * landscape.mean_updates), seed=seed,
    )
    cdef int64_t max_work = plan.work, longest = plan.longest_tenure, before, best_value = 0
    cdef Py_ssize_t fewest_broken = n_rows + 1
    cdef bint halted = False, has_incumbent = incumbent is not None
    with nogil:
        memcpy(&best_x[0], &x[0], n)
        memset(&x[0], 0, n)
        compute_gains(&search.objective)
        if has_incumbent:
            _go_to(&search, &incumbent[0])
            search.best = search.value
        _go_to(&search, &best_x[0])
        if has_incumbent:
            fewest_broken, best_value = 0, search.best
            memcpy(&best_x[0], &incumbent[0], n)
        for number in range(n_rows):
            search.rows[number] = Row(
                activity=0, low=lows[number], high=highs[number], reach=reaches[number],
                weight=weights[number], step=steps[number],
            )
        _begin(&search, n_rows)
        while True:
            if search.broken.size < fewest_broken or (not search.broken.size and search.value > best_value):
                fewest_broken, best_value = search.broken.size, search.value
                memcpy(&best_x[0], &x[0], n)
                search.work += n // 32
                if not fewest_broken:
                    search.best = max(search.best, search.value)
            if halted or search.work >= max_work:
                break
            search.tenure, before = 1 + next_below(&search.seed, longest), search.work
            variable = _choose_on_budget(&search) if search.on_budget else _choose_by_price(&search)
            if variable == NONE and not search.broken.size:  # nothing gains, so any flip has to do
                variable = next_below(&search.seed, n)
            if variable == NONE:  # all that would help is tabu
                search.step += 1
            else:
                _flip(&search, variable)
            halted = halt_due(&unpolled, search.work - before)
        for number in range(n_rows):
            weights[number] = search.rows[number].weight
        weights[n_rows] = search.price
    return fewest_broken, best_value, search.work, search.step, halted
