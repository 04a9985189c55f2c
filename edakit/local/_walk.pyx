"""Walksat (Alg. 8.4) on a Landscape of clauses.

Mispredicted branches are most of a flip's time, so the loops over clauses have none.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from edakit.base._pace cimport halt_due
from edakit.bits._random cimport next_below, next_word
from edakit.bits._words cimport pack_row, unpack_row, word
from edakit.local._gains cimport tally_clauses

cdef struct Walk:
    Py_ssize_t n, n_clauses, n_soft
    const int64_t* link_starts
    const int32_t* links
    const int64_t* weights
    const int64_t* scope_starts
    const int32_t* variables
    uint8_t* x
    int64_t* states  # as in _gains.pxd
    int64_t* breaks  # the weight that each variable alone satisfies
    int32_t* broken  # the soft clauses from 0 on, and the hard ones from n_soft on
    int32_t* places  # of the clauses in `broken`
    int32_t* found  # room for the clauses of a literal, or the variables of a clause
    Py_ssize_t n_soft_broken, n_hard_broken
    int64_t cost
    uint64_t seed


cdef inline void _enlist(Walk* walk, Py_ssize_t clause) noexcept nogil:
    cdef Py_ssize_t place
    if clause < walk.n_soft:
        place = walk.n_soft_broken
        walk.n_soft_broken += 1
    else:
        place = walk.n_soft + walk.n_hard_broken
        walk.n_hard_broken += 1
    walk.broken[place], walk.places[clause] = clause, place
    walk.cost += walk.weights[clause]


cdef inline void _delist(Walk* walk, Py_ssize_t clause) noexcept nogil:
    cdef int32_t last, place = walk.places[clause]
    if clause < walk.n_soft:
        walk.n_soft_broken -= 1
        last = walk.broken[walk.n_soft_broken]
    else:
        walk.n_hard_broken -= 1
        last = walk.broken[walk.n_soft + walk.n_hard_broken]
    walk.broken[place], walk.places[last] = last, place
    walk.cost -= walk.weights[clause]


cdef inline void _credit(Walk* walk, int64_t state, int64_t weight, Py_ssize_t link) noexcept nogil:
    """Add to the break count of a clause's only true variable; if there is none such, to a spare one."""
    cdef int64_t only = -<int64_t>(<int32_t>state == 1)
    walk.breaks[(state >> 32 & only) | (walk.n + (link & 7) & ~only)] += weight


cdef inline void _begin(Walk* walk) noexcept nogil:
    cdef Py_ssize_t clause
    tally_clauses(walk.states, walk.n_clauses, walk.x, walk.n, walk.link_starts, walk.links)
    memset(walk.breaks, 0, walk.n * sizeof(int64_t))
    walk.n_soft_broken = walk.n_hard_broken = walk.cost = 0
    for clause in range(walk.n_clauses):
        _credit(walk, walk.states[clause], walk.weights[clause], clause)
        if walk.weights[clause] and <int32_t>walk.states[clause] == 0:
            _enlist(walk, clause)


cdef inline void _flip(Walk* walk, Py_ssize_t variable) noexcept nogil:
    cdef Py_ssize_t link, clause, i, n_made = 0, n_found, was_false = 2 * variable + walk.x[variable]
    cdef int64_t state, made = 0, literal = <int64_t>variable << 32 | 1
    walk.x[variable] ^= 1
    for link in range(walk.link_starts[was_false], walk.link_starts[was_false + 1]):
        clause = walk.found[n_made] = walk.links[link]
        state = walk.states[clause]
        walk.states[clause] = state + literal
        n_made += <int32_t>state == 0
        _credit(walk, state, -walk.weights[clause], link)
    n_found = n_made
    for link in range(walk.link_starts[was_false ^ 1], walk.link_starts[(was_false ^ 1) + 1]):
        clause = walk.found[n_found] = walk.links[link]
        state = walk.states[clause] = walk.states[clause] - literal
        n_found += <int32_t>state == 0
        _credit(walk, state, walk.weights[clause], link)
    for i in range(n_made):
        made += walk.weights[walk.found[i]]
        _delist(walk, walk.found[i])
    for i in range(n_made, n_found):
        _enlist(walk, walk.found[i])
    walk.breaks[variable] = made


cdef int64_t _loss(const Walk* walk, Py_ssize_t variable) noexcept nogil:
    """Return how much a flip would add to the cost."""
    cdef Py_ssize_t link, false = 2 * variable + walk.x[variable]
    cdef int64_t loss = walk.breaks[variable]
    for link in range(walk.link_starts[false], walk.link_starts[false + 1]):
        loss -= walk.weights[walk.links[link]] * (<int32_t>walk.states[walk.links[link]] == 0)
    return loss


cdef inline Py_ssize_t _choose(Walk* walk, uint64_t noise, bint by_fitness) noexcept nogil:
    """Pick a broken clause, a hard one if there is any, and then one of its variables."""
    cdef Py_ssize_t i, clause, n_tied = 0
    if walk.n_hard_broken:
        clause = walk.broken[walk.n_soft + next_below(&walk.seed, walk.n_hard_broken)]
    else:
        clause = walk.broken[next_below(&walk.seed, walk.n_soft_broken)]
    cdef const int32_t* variables = walk.variables + walk.scope_starts[clause]
    cdef Py_ssize_t size = walk.scope_starts[clause + 1] - walk.scope_starts[clause]
    cdef word random = next_word(&walk.seed)
    cdef int64_t loss, least = INT64_MAX
    for i in range(size):
        least = min(least, walk.breaks[variables[i]])
    cdef int64_t is_noise = (least > 0) & (<uint32_t>random < noise)
    if by_fitness and least > 0 and not is_noise:
        least = INT64_MAX
        for i in range(size):
            loss = _loss(walk, variables[i])
            if loss < least:
                least, n_tied = loss, 0
            walk.found[n_tied] = variables[i]
            n_tied += loss == least
    else:
        least |= -is_noise & INT64_MAX
        for i in range(size):
            walk.found[n_tied] = variables[i]
            n_tied += walk.breaks[variables[i]] <= least
    return walk.found[(random >> 32) * n_tied >> 32]


def walk_from(landscape, Py_ssize_t n_soft, double noise, bint by_fitness, int64_t max_flips,
              word[:, ::1] rows, const uint64_t[::1] seeds):
    """Replace each row by the best point of a walk from it. The result is as for ``_climb.climb``."""
    cdef const int64_t[::1] link_starts = landscape.links.starts, weights = landscape.scores
    cdef const int64_t[::1] scope_starts = landscape.terms.scopes.starts
    cdef const int32_t[::1] links = landscape.links.items, variables = landscape.terms.scopes.items
    cdef Py_ssize_t n = landscape.terms.n, n_clauses = weights.shape[0]
    cdef int64_t[::1] sums = np.zeros(n_clauses + n + 8, np.int64)
    cdef int32_t[::1] lists = np.empty(3 * n_clauses + 2 * n + 2, np.int32)
    cdef uint8_t[::1] bits = np.empty(2 * n, np.uint8)
    cdef int32_t* trail = &lists[2 * n_clauses]  # the flips since the best point, while there are at most n
    cdef uint8_t* best_x = &bits[n]
    cdef Walk walk = Walk(
        n=n, n_clauses=n_clauses, n_soft=n_soft, link_starts=&link_starts[0], links=&links[0],
        weights=&weights[0], scope_starts=&scope_starts[0], variables=&variables[0], x=&bits[0],
        states=&sums[0], breaks=&sums[n_clauses], broken=&lists[0], places=&lists[n_clauses],
        found=trail + n + 1, n_soft_broken=0, n_hard_broken=0, cost=0, seed=0,
    )
    cdef uint64_t threshold = <uint64_t>(noise * 4294967296.0)
    cdef Py_ssize_t i, variable, n_since, n_begun = 0, work = 0, per_flip = 40 + 8 * links.shape[0] // n
    cdef int64_t best_cost, n_left, n_flips = 0
    cdef bint halted = False
    with nogil:
        while n_begun < rows.shape[0] and not halted:
            unpack_row(walk.x, &rows[n_begun, 0], n)
            memcpy(best_x, walk.x, n)
            _begin(&walk)
            walk.seed, best_cost, n_since, n_left = seeds[n_begun], walk.cost, 0, max_flips
            while walk.cost and n_left and not halted:
                variable = trail[min(n_since, n)] = _choose(&walk, threshold, by_fitness)
                _flip(&walk, variable)
                n_since += 1
                n_left -= 1
                if walk.cost < best_cost:
                    if n_since > n:
                        memcpy(best_x, walk.x, n)
                    else:
                        for i in range(n_since):
                            best_x[trail[i]] ^= 1
                    best_cost, n_since = walk.cost, 0
                halted = halt_due(&work, per_flip)
            pack_row(&rows[n_begun, 0], best_x, n)
            n_flips += max_flips - n_left
            n_begun += 1
            halted = halted or halt_due(&work, 4 * (n + n_clauses + links.shape[0]))
    return n_begun, n_begun, n_flips, halted
