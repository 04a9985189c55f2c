"""Annealing on ever larger blocks of variables, in which the best individuals agree."""

from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

from edakit.base._elementary cimport random_log
from edakit.base._pace cimport check_halt, halt_due
from edakit.bits._random cimport next_word
from edakit.bits._words cimport lowest_bit
from edakit.algorithms.annealing._chains cimport (
    POOL, Chains, end_chains, start_chains, sweep, transform, typical_field,
)
from edakit.algorithms.annealing._contraction cimport (
    LANES, MAX_SCOPE, Blocks, Level, add_table, contract, effort, find_blocks, list_uses, weigh,
)
from edakit.problems._terms cimport MATCH, picked

cdef struct Sizes:
    Py_ssize_t nodes, ends, tables, uses, cells

cdef double SHRINK = 0.7  # the most blocks that a level may leave for each of its nodes
cdef uint16_t pool[POOL + LANES]


cdef void _fill_pool() noexcept:
    cdef uint64_t seed = 0
    for i in range(POOL + LANES):
        pool[i] = <uint16_t>min(-4096 * random_log(next_word(&seed), 0), 65535)


_fill_pool()


cdef class _Room:
    """Hands out memory that lives as long as the object."""

    cdef list arrays
    cdef uint8_t* free
    cdef Py_ssize_t n_free

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t n_items, Py_ssize_t item_size) except NULL:
        """Return whole cache lines for one item more than asked. Small pieces share an array."""
        cdef Py_ssize_t n_bytes = ((n_items + 1) * item_size + 63) & -64
        cdef uint8_t[::1] array
        if n_bytes > self.n_free:
            self.n_free = max(n_bytes, 1 << 16)
            self.arrays.append(np.empty(self.n_free + 64, np.uint8))
            array = self.arrays[len(self.arrays) - 1]
            self.free = &array[-<size_t>&array[0] & 63]
        self.free, self.n_free = self.free + n_bytes, self.n_free - n_bytes
        return self.free - n_bytes

    cdef Level take_level(self, Sizes sizes):
        cdef Level level
        level.n, level.n_tables, level.sides = sizes.nodes, 0, <uint32_t*>self.take(sizes.nodes, 4)
        level.fields, level.edge_starts = <int64_t*>self.take(level.n, 8), <int64_t*>self.take(level.n, 8)
        level.neighbours = <int32_t*>self.take(sizes.ends, 4)
        level.weights = <int64_t*>self.take(sizes.ends, 8)
        level.scope_starts = <int64_t*>self.take(sizes.tables, 8)
        level.scopes = <int32_t*>self.take(sizes.uses, 4)
        level.cell_starts = <int64_t*>self.take(sizes.tables, 8)
        level.cells = <int64_t*>self.take(sizes.cells, 8)
        level.use_starts, level.uses = <int64_t*>self.take(level.n, 8), <int32_t*>self.take(sizes.uses, 4)
        level.scope_starts[0] = level.cell_starts[0] = 0
        return level


cdef class Loss(_Room):
    """The first level: what `terms` lose against all zeros, in integers. Variable i is node i + 1."""

    cdef Level level
    cdef Sizes sizes
    cdef double* waves
    cdef double unit  # of temperature

    def __init__(self, terms, const double[::1] scores):
        cdef const int64_t[::1] starts = terms.scopes.starts, score_starts = terms.score_starts
        cdef const int32_t[::1] variables = terms.scopes.items
        cdef const uint8_t[::1] pattern = terms.pattern
        cdef Py_ssize_t n = terms.n + 1, term, first, size, i, work = 0
        cdef int64_t[::1] ends = np.zeros(n + 1, np.int64)  # where each node's next edge goes
        cdef const uint8_t* wanted
        cdef int kind = terms.kind, exponent
        cdef double total = 0
        cdef const double* own
        self.sizes.nodes = n
        for term in range(starts.shape[0] - 1):
            first, size = starts[term], starts[term + 1] - starts[term]
            if size == 2:
                ends[variables[first] + 2] += 1
                ends[variables[first + 1] + 2] += 1
            elif size > 2:
                self.sizes.tables += 1
                self.sizes.uses += size
                self.sizes.cells += 1 << size
            for i in range(score_starts[term] + 1, score_starts[term + 1]):
                total += fabs(scores[i] - scores[score_starts[term]])
        for i in range(n):
            ends[i + 1] += ends[i]
        self.sizes.ends = ends[n]
        self.level = self.take_level(self.sizes)
        for i in range(n + 1):
            self.level.edge_starts[i], self.level.fields[i] = ends[i], 0
        frexp(total, &exponent)
        # Its square brings the total to about 2^57, so that no sum overflows; but may be no double itself.
        cdef double root = ldexp(1, (57 - exponent) >> 1)
        for term in range(starts.shape[0] - 1):
            first, size = starts[term], starts[term + 1] - starts[term]
            own, wanted = &scores[score_starts[term]], &pattern[first if kind == MATCH else 0]
            if size == 2:  # the compiler makes much of knowing it
                _add_term(&self.level, &ends[0], kind, &variables[first], 2, wanted, own, root)
            else:
                _add_term(&self.level, &ends[0], kind, &variables[first], size, wanted, own, root)
            check_halt(&work, 20 + (4 << size))
        list_uses(&self.level)
        self.waves = <double*>self.take(self.sizes.cells, 8)
        self.unit = transform(&self.level, self.waves) or typical_field(&self.level) or 1


cdef inline void _add_term(Level* level, int64_t* ends, int kind, const int32_t* variables, Py_ssize_t size,
                           const uint8_t* pattern, const double* scores, double root) noexcept nogil:
    """Add twice the losses, which keeps the edges' weights whole."""
    cdef int32_t scope[MAX_SCOPE]
    cdef int64_t cells[1 << MAX_SCOPE]
    cdef Py_ssize_t i
    cdef int64_t* table
    for i in range(size):
        scope[size - 1 - i] = variables[i] + 1
    for i in range(1 << size):
        cells[i] = <int64_t>((scores[0] - scores[picked(kind, pattern, size, i)]) * root * root)
    if size == 1:
        level.fields[scope[0]] += 2 * (cells[1] - cells[0])
    elif size == 2:
        for i in range(2):
            level.fields[scope[i]] += cells[3] - cells[0] + cells[1 + i] - cells[2 - i]
            level.neighbours[ends[scope[i]]] = scope[1 - i]
            level.weights[ends[scope[i]]] = cells[1] + cells[2] - cells[0] - cells[3]
            ends[scope[i]] += 1
    elif size:
        table = add_table(level, scope, size)
        for i in range(1 << size):
            table[i] = 2 * cells[i]


cdef class Descent(_Room):
    """One way through the levels of a `Loss`, from 32 individuals to one point."""

    cdef Loss loss
    cdef Level levels[2]  # which take turns
    cdef Chains chains
    cdef Blocks blocks
    cdef double* waves
    cdef int32_t* homes  # the node of each variable
    cdef uint64_t seed
    cdef Py_ssize_t since_poll
    cdef readonly Py_ssize_t work
    cdef readonly bint halted

    def __init__(self, Loss loss, uint64_t seed):
        cdef Sizes sizes = loss.sizes
        cdef Py_ssize_t n = sizes.nodes
        self.loss, self.seed = loss, next_word(&seed)
        self.levels[0], self.levels[1] = self.take_level(sizes), self.take_level(sizes)
        self.waves, self.homes = <double*>self.take(sizes.cells, 8), <int32_t*>self.take(n, 4)
        self.chains.spins = <int16_t*>self.take(LANES * n, 2)
        self.chains.temperatures = <uint16_t*>self.take(n, 2)
        self.chains.coefficients = <int16_t*>self.take(n + sizes.ends + MAX_SCOPE * sizes.cells // 2, 2)
        self.chains.n_partners = <uint8_t*>self.take(sizes.uses, 1)
        self.chains.partners = <int32_t*>self.take((MAX_SCOPE - 1) * sizes.uses, 4)
        self.blocks.of_node, self.blocks.members = <int32_t*>self.take(n, 4), <int32_t*>self.take(n, 4)
        self.blocks.places = <int64_t*>self.take(max(n, 2 * sizes.tables), 8)

    cdef int _anneal(self, Level* level, Py_ssize_t n_sweeps, double hot, double cold) except -1 nogil:
        cdef Py_ssize_t step
        cdef double share, last = cold / hot
        start_chains(&self.chains, level, hot, &self.seed)
        for step in range(n_sweeps + 4):  # the last four quench
            self.work += effort(level)
            self.halted = halt_due(&self.since_poll, effort(level))
            if step < n_sweeps:
                share = 1 + (last - 1) * step / n_sweeps
            else:
                share = last * max(0, n_sweeps + 2 - step) / 4
            sweep(&self.chains, level, pool, 0 if self.halted else share, &self.seed)
            if self.halted:
                break
        end_chains(&self.chains, level)
        return 0

    cdef int _choose_blocks(self, const Level* level, const uint32_t* leaders, int count) except -1 nogil:
        """Heed fewer individuals than `count` until the level shrinks enough. Return how many, or else 1."""
        count = min(count, LANES)
        while count > 1:
            self.blocks.chosen = leaders[count - 1]
            find_blocks(level, &self.blocks)
            if self.blocks.n < min(SHRINK * level.n + 1, level.n):
                return count if self.blocks.n > 1 else 1
            count = 2 * count // 3
        return 1

    def run(self, const uint32_t[:] points, uint8_t[::1] x, Py_ssize_t sweeps,
            double hot, double warm, double cold):
        """Fill `x` with the best found from `points`: a word of individuals for each variable.

        The first level cools from `hot`, and the others from `warm`. A halt either sets `halted` or raises
        Halted; `x` then holds the best so far, if any `work` was done.
        """
        cdef Level level = self.loss.level
        cdef uint32_t leaders[LANES]
        cdef Py_ssize_t i, depth = 0
        cdef double unit = self.loss.unit, field
        cdef int count = LANES
        with nogil:
            level.sides, self.chains.waves = self.levels[1].sides, self.loss.waves
            level.sides[0] = 0
            for i in range(x.shape[0]):
                level.sides[i + 1], x[i], self.homes[i] = points[i], 0, i + 1
            while unit:
                self._anneal(&level, sweeps, (warm if depth else hot) * unit, cold * unit)
                if self.halted and depth:
                    break
                self.blocks.best = 1 if self.halted else _rank(&level, leaders)
                for i in range(x.shape[0]):
                    x[i] ^= level.sides[self.homes[i]] >> self.blocks.best & 1
                count = 1 if self.halted else self._choose_blocks(&level, leaders, 3 * (count + 1) // 2)
                if count == 1:
                    break
                self.work += 20 * effort(&level)
                contract(&level, &self.blocks, &self.levels[depth & 1])
                level, depth, self.chains.waves = self.levels[depth & 1], depth + 1, self.waves
                for i in range(x.shape[0]):
                    self.homes[i] = self.blocks.of_node[self.homes[i]]
                unit, field = transform(&level, self.waves), typical_field(&level)
                unit = min(self.loss.unit, sqrt(unit * unit + field * field))


cdef inline int _rank(const Level* level, uint32_t* leaders) noexcept nogil:
    """Mark the best individual, the best two and so on in `leaders`. Return the best."""
    cdef int64_t losses[LANES]
    cdef int lane, other, rank
    weigh(level, losses)
    for lane in range(LANES):
        rank = 0
        for other in range(LANES):
            rank += losses[other] < losses[lane] + (other < lane)
        leaders[rank] = <uint32_t>1 << lane
    for rank in range(1, LANES):
        leaders[rank] |= leaders[rank - 1]
    return lowest_bit(leaders[0])
