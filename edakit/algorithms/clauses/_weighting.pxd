# Greedy search on a Landscape of clauses whose weights rise while they are broken (see weighting.py).

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_below
from edakit.algorithms.climbing._gains cimport literal, sole_support, tally_clauses

cdef enum:
    WINDOW = 32  # candidates that compete for a flip
    CHANCE_UNIT = 1024
    WEIGHT_BITS = 48  # beyond which a weight does not rise

cdef struct Regime:
    double soft_rise, hard_rise, hard_growth, period, soft_kept, hard_kept, kick, noise
    int n_raised, tenure
    bint fades_when_infeasible

cdef struct Search:
    Py_ssize_t n, n_clauses, n_soft
    const int64_t* link_starts
    const int32_t* links
    const int64_t* scope_starts
    const int32_t* variables
    const int64_t* costs  # the true weights
    const int64_t* bases  # to which the weights fall back
    int64_t* weights
    uint8_t* x
    int64_t* states  # as in _gains.pxd
    int64_t* gains  # under `weights`, and a spare one
    int64_t* stamps  # the step of each variable's last flip
    uint8_t* listed
    int32_t* candidates  # all variables that gain, and some that no longer do
    int32_t* broken  # the soft clauses, and from `n_soft` on the hard ones
    int32_t* places  # of the broken clauses
    int32_t* changed  # room for the clauses of a literal
    Py_ssize_t n_candidates, n_raised, tenure
    Py_ssize_t ends[2]  # of the two parts of `broken`
    int64_t cost, step, work
    uint64_t seed


cdef inline void _add(Search* search, size_t variable, int64_t change) noexcept nogil:
    cdef int64_t gain = search.gains[variable] + change
    cdef uint8_t is_new = (gain > 0) & ~search.listed[variable]
    search.gains[variable] = gain
    search.candidates[search.n_candidates] = variable
    search.n_candidates += is_new
    search.listed[variable] |= is_new


cdef inline void _add_to_all(Search* search, Py_ssize_t clause, int64_t change) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(search.scope_starts[clause], search.scope_starts[clause + 1]):
        _add(search, search.variables[i], change)
    search.work += 4 + search.scope_starts[clause + 1] - search.scope_starts[clause]


cdef inline size_t _support(const Search* search, int64_t state) noexcept nogil:
    return min(sole_support(state), <size_t>search.n)


cdef inline void _note_broken(Search* search, Py_ssize_t clause) noexcept nogil:
    cdef Py_ssize_t* end = &search.ends[clause >= search.n_soft]
    search.broken[end[0]], search.places[clause] = clause, end[0]
    end[0] += 1
    search.cost += search.costs[clause]
    _add_to_all(search, clause, search.weights[clause])


cdef inline void _note_mended(Search* search, Py_ssize_t clause) noexcept nogil:
    cdef Py_ssize_t* end = &search.ends[clause >= search.n_soft]
    end[0] -= 1
    cdef Py_ssize_t i, last = search.broken[end[0]]
    search.broken[search.places[clause]], search.places[last] = last, search.places[clause]
    search.cost -= search.costs[clause]
    for i in range(search.scope_starts[clause], search.scope_starts[clause + 1]):
        search.gains[search.variables[i]] -= search.weights[clause]


cdef inline int begin_search(Search* search) except -1 nogil:
    """Derive the state from the bits and the weights. The gains must be 0."""
    cdef Py_ssize_t clause, work = 0
    tally_clauses(search.states, search.n_clauses, search.x, search.n, search.link_starts, search.links)
    memset(search.listed, 0, search.n)
    search.listed[search.n] = True  # so the spare gain is never a candidate
    search.n_candidates = search.n_raised = search.tenure = search.cost = search.work = search.step = 0
    search.ends[0], search.ends[1] = 0, search.n_soft
    for clause in range(search.n_clauses):
        check_halt(&work, 10)
        search.gains[_support(search, search.states[clause])] -= search.weights[clause]
        if search.states[clause] == 0 and search.costs[clause]:
            _note_broken(search, clause)
    search.work = 0
    return 0


cdef inline void flip_weighted(Search* search, Py_ssize_t variable) noexcept nogil:
    cdef Py_ssize_t link, clause, i, n_changed = 0, was_false = 2 * variable + search.x[variable]
    cdef const int64_t* starts = search.link_starts
    cdef int64_t state, gain = search.gains[variable]
    cdef size_t support
    search.x[variable] ^= 1
    for link in range(starts[was_false], starts[was_false + 1]):
        clause = search.changed[n_changed] = search.links[link]
        state = search.states[clause]
        search.states[clause] = state + literal(variable)
        n_changed += state == 0
        _add(search, _support(search, state), search.weights[clause])
    for i in range(n_changed):
        _note_mended(search, search.changed[i])
    n_changed = 0
    for link in range(starts[was_false ^ 1], starts[(was_false ^ 1) + 1]):
        clause = search.changed[n_changed] = search.links[link]
        state = search.states[clause] = search.states[clause] - literal(variable)
        n_changed += state == 0
        support = _support(search, state)
        search.gains[support] -= search.weights[clause]
    for i in range(n_changed):
        _note_broken(search, search.changed[i])
    search.gains[variable] = 0
    _add(search, variable, -gain)
    search.stamps[variable] = search.step
    search.work += 20 + starts[2 * variable + 2] - starts[2 * variable]


cdef inline int64_t _rank(const Search* search, Py_ssize_t variable) noexcept nogil:
    """Order by gain, and then by age. A recent flip ranks below all others."""
    cdef int64_t age = search.step - search.stamps[variable]
    return (search.gains[variable] << 8 | min(age, 255)) - (<int64_t>(age <= search.tenure) << 61)


cdef inline Py_ssize_t _best_candidate(Search* search) noexcept nogil:
    """Return the best of the latest candidates, or -1 if no allowed flip gains."""
    cdef Py_ssize_t i, variable, start = 1, stop, kept, best = -1
    cdef int64_t rank, highest = 255
    cdef uint8_t gains
    while best < 0 and start:
        stop = search.n_candidates
        kept = start = max(stop - WINDOW, 0)
        for i in range(start, stop):
            variable = search.candidates[kept] = search.candidates[i]
            gains = search.listed[variable] = search.gains[variable] > 0
            kept += gains
            rank = _rank(search, variable)
            best = variable if rank > highest else best
            highest = max(highest, rank)
        search.n_candidates = kept
        search.work += 4 + 2 * (stop - start)
        if kept == stop:  # the whole window is barred
            break
    return best


cdef inline void _raise(Search* search, Py_ssize_t clause, double amount) noexcept nogil:
    cdef int64_t rise = 1 + <int64_t>amount
    if not search.weights[clause] >> WEIGHT_BITS:
        search.weights[clause] += rise
        _add_to_all(search, clause, rise)


cdef inline void _fade(Search* search, const Regime* regime) noexcept nogil:
    """Move the weights towards their bases. While hard clauses are broken, the soft ones fall towards 0."""
    cdef Py_ssize_t clause
    cdef bint is_feasible = search.ends[1] == search.n_soft
    cdef int64_t base, change
    cdef double kept
    for clause in range(search.n_clauses):
        base = search.bases[clause] * (is_feasible or clause >= search.n_soft)
        kept = regime.soft_kept if clause < search.n_soft else regime.hard_kept
        change = base + <int64_t>(kept * (search.weights[clause] - base)) - search.weights[clause]
        search.weights[clause] += change
        if search.states[clause]:
            _add(search, _support(search, search.states[clause]), -change)
        elif change:
            _add_to_all(search, clause, change)
    search.n_raised = 0
    search.work += 2 * search.n_clauses


cdef inline void _reweigh(Search* search, const Regime* regime) noexcept nogil:
    """Raise the broken hard clauses, or else some of the broken soft ones."""
    cdef Py_ssize_t i, clause, n_broken = search.ends[0]
    if search.ends[1] > search.n_soft:
        for i in range(search.n_soft, search.ends[1]):
            clause = search.broken[i]
            _raise(
                search, clause,
                regime.hard_rise * search.bases[clause] + regime.hard_growth * search.weights[clause],
            )
        search.n_raised += (search.ends[1] - search.n_soft) * regime.fades_when_infeasible
    else:
        for i in range(min(n_broken, regime.n_raised)):
            clause = search.broken[i if n_broken <= regime.n_raised else next_below(&search.seed, n_broken)]
            _raise(search, clause, regime.soft_rise * search.bases[clause])
        search.n_raised += min(n_broken, regime.n_raised)
    if search.n_raised > regime.period * search.n_clauses:
        _fade(search, regime)


cdef inline bint _happens(Search* search, double chance) noexcept nogil:
    return next_below(&search.seed, CHANCE_UNIT) < chance * CHANCE_UNIT


cdef inline Py_ssize_t _kick(Search* search, double noise) noexcept nogil:
    """Return a variable of a random broken clause, a hard one if there is any."""
    cdef bint is_hard = search.ends[1] > search.n_soft
    cdef Py_ssize_t i, first = is_hard * search.n_soft
    cdef Py_ssize_t clause = search.broken[first + next_below(&search.seed, search.ends[is_hard] - first)]
    cdef Py_ssize_t start = search.scope_starts[clause], stop = search.scope_starts[clause + 1]
    cdef Py_ssize_t best = search.variables[start + next_below(&search.seed, stop - start)]
    cdef int64_t rank, highest = INT64_MIN
    if not _happens(search, noise):
        for i in range(start, stop):
            rank = _rank(search, search.variables[i])
            best = search.variables[i] if rank > highest else best
            highest = max(highest, rank)
    return best


cdef inline Py_ssize_t next_flip(Search* search, const Regime* regime) noexcept nogil:
    """Return the variable to flip, or -1 if only weights have changed. Some clause must be broken."""
    search.step += 1
    cdef Py_ssize_t variable = _best_candidate(search)
    if variable >= 0:
        return variable
    search.tenure = 1 + next_below(&search.seed, regime.tenure)
    _reweigh(search, regime)
    return _kick(search, regime.noise) if _happens(search, regime.kick) else -1
