# Metropolis sweeps over a level, for all its individuals side by side.
#
# Side 0 is the spin 1, and side 1 is -1. A flip loses the node's spin times a polynomial of the others.
# That needs little precision, and 16 bits are twice as fast as floats, so each node gets a scale of its own.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_word
from edakit.bits._words cimport popcount
from edakit.algorithms.annealing._contraction cimport LANES, Level

cdef enum:
    POOL = 4096  # values of -log(u), in 4096ths
    MAX_TEMPERATURE = 4095  # in a node's scale, so that 16 times it fits 16 bits

cdef struct Chains:
    double* waves  # the coefficients of each table, for the loss of a flip
    int16_t* spins
    uint16_t* temperatures  # the highest of each node, times 16
    # These are in the order in which a sweep reads them.
    int16_t* coefficients  # a node's field, its edges, and its tables
    uint8_t* n_partners  # the other nodes of each use of a table
    int32_t* partners

cdef struct Rounding:
    double scale, total
    int64_t rounded
    int16_t* out


cdef inline double transform(const Level* level, double* waves) noexcept nogil:
    """Fill `waves`. Return the root mean square of what the interactions add to a flip at a random point."""
    cdef Py_ssize_t i, table, size, step, low, high
    cdef double* own
    cdef double total = 0
    for i in range(level.edge_starts[level.n]):
        total += <double>level.weights[i] * level.weights[i]
    for table in range(level.n_tables):
        own, size = waves + level.cell_starts[table], level.cell_starts[table + 1] - level.cell_starts[table]
        for i in range(size):
            own[i] = level.cells[level.cell_starts[table] + i] * (-2.0 / size)
        for step in range(level.scope_starts[table + 1] - level.scope_starts[table]):
            for i in range(size // 2):
                low = _with_zero(i, step)
                high = low + (1 << step)
                own[low], own[high] = own[low] + own[high], own[low] - own[high]
        for i in range(size):
            total += own[i] * own[i] * (popcount(i) * (i & (i - 1) != 0))
    return sqrt(total / (level.n - 1))


cdef inline double typical_field(const Level* level) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t node
    for node in range(level.n):
        total += <double>level.fields[node] * level.fields[node]
    return sqrt(total / (level.n - 1))


cdef inline Py_ssize_t _with_zero(Py_ssize_t bits, Py_ssize_t place) noexcept nogil:
    return bits + (bits >> place << place)


cdef inline void _round(Rounding* rounding, double value, bint writes) noexcept nogil:
    """Round the running sum of sizes, so that the errors cannot add up to an overflow."""
    rounding.total += fabs(value) * rounding.scale
    cdef int64_t before = rounding.rounded
    if writes:
        rounding.rounded = <int64_t>rounding.total
        rounding.out[0] = (rounding.rounded - before) * (1 - 2 * (value < 0))
        rounding.out += 1


cdef inline void _round_node(Rounding* rounding, const Level* level, const double* waves, Py_ssize_t node,
                             bint writes) noexcept nogil:
    cdef Py_ssize_t i, table, place, cell
    _round(rounding, level.fields[node], writes)
    for i in range(level.edge_starts[node], level.edge_starts[node + 1]):
        _round(rounding, level.weights[i], writes)
    for i in range(level.use_starts[node], level.use_starts[node + 1]):
        table, place = level.uses[i], 0
        while level.scopes[level.scope_starts[table] + place] != node:
            place += 1
        for cell in range((level.cell_starts[table + 1] - level.cell_starts[table]) // 2):
            _round(rounding, waves[level.cell_starts[table] + _with_zero(cell, place) + (1 << place)], writes)


cdef inline int start_chains(Chains* chains, const Level* level, double hot, uint64_t* seed) except -1 nogil:
    """Set out from the level's sides. The rounding is random, which breaks ties alike in all individuals."""
    cdef Py_ssize_t node, i, j, first, stop, work = 0
    cdef Rounding rounding
    cdef int32_t* partners = chains.partners
    cdef uint32_t lane, sides
    rounding.out = chains.coefficients
    for node in range(1, level.n):
        sides = level.sides[node]
        for lane in range(LANES):
            chains.spins[node * LANES + lane] = 1 - 2 * (sides >> lane & 1)
        rounding.scale = rounding.total = 1
        _round_node(&rounding, level, chains.waves, node, False)
        rounding.scale = min(32760 / rounding.total, MAX_TEMPERATURE / hot)
        rounding.total, rounding.rounded = <double><int64_t>(next_word(seed) >> 40) / (1 << 24), 0
        _round_node(&rounding, level, chains.waves, node, True)
        chains.temperatures[node] = <uint16_t>(16 * rounding.scale * hot)
        for i in range(level.use_starts[node], level.use_starts[node + 1]):
            first, stop = level.scope_starts[level.uses[i]], level.scope_starts[level.uses[i] + 1]
            chains.n_partners[i] = stop - first - 1
            for j in range(first, stop):
                partners[0] = level.scopes[j]
                partners += level.scopes[j] != node
        check_halt(&work, 100)
    return 0


# Horner's rule, written out for each number of spins so that it stays in registers.
cdef inline int16_t _of_one(const int16_t* c, const int16_t** s, Py_ssize_t lane) noexcept nogil:
    return c[0] + s[0][lane] * c[1]

cdef inline int16_t _of_two(const int16_t* c, const int16_t** s, Py_ssize_t lane) noexcept nogil:
    return _of_one(c, s, lane) + s[1][lane] * _of_one(c + 2, s, lane)

cdef inline int16_t _of_three(const int16_t* c, const int16_t** s, Py_ssize_t lane) noexcept nogil:
    return _of_two(c, s, lane) + s[2][lane] * _of_two(c + 4, s, lane)

cdef inline int16_t _of_four(const int16_t* c, const int16_t** s, Py_ssize_t lane) noexcept nogil:
    return _of_three(c, s, lane) + s[3][lane] * _of_three(c + 8, s, lane)


cdef inline void _add_polynomial(int16_t* sums, const int16_t* c, const int16_t* spins,
                                 const int32_t* partners, Py_ssize_t n_partners) noexcept nogil:
    cdef const int16_t* rows[5]
    cdef Py_ssize_t lane
    rows[0] = spins + <Py_ssize_t>partners[0] * LANES
    if n_partners == 1:
        for lane in range(LANES):
            sums[lane] += _of_one(c, rows, lane)
        return
    rows[1] = spins + <Py_ssize_t>partners[1] * LANES
    if n_partners == 2:
        for lane in range(LANES):
            sums[lane] += _of_two(c, rows, lane)
        return
    rows[2] = spins + <Py_ssize_t>partners[2] * LANES
    if n_partners == 3:
        for lane in range(LANES):
            sums[lane] += _of_three(c, rows, lane)
        return
    rows[3] = spins + <Py_ssize_t>partners[3] * LANES
    for lane in range(LANES):
        sums[lane] += _of_four(c, rows, lane)
    if n_partners == 5:
        rows[4] = spins + <Py_ssize_t>partners[4] * LANES
        for lane in range(LANES):
            sums[lane] += rows[4][lane] * _of_four(c + 16, rows, lane)


cdef inline uint16_t _scaled(uint16_t value, uint16_t share) noexcept nogil:
    return <uint32_t>value * <uint32_t>share >> 16


cdef inline void sweep(const Chains* chains, const Level* level, const uint16_t* pool, double share,
                       uint64_t* seed) noexcept nogil:
    """Apply Metropolis's rule to each node, at a `share` of the highest temperature."""
    cdef int16_t sums[LANES]
    cdef int16_t allowed[LANES]
    cdef int16_t* spins = chains.spins
    cdef int16_t* row
    cdef const int16_t* coefficients = chains.coefficients
    cdef const int32_t* partners = chains.partners
    cdef const uint16_t* thresholds
    cdef int16_t weight
    cdef uint16_t temperature, factor = <uint16_t>(share * 65535)
    cdef uint64_t state = next_word(seed)
    cdef Py_ssize_t node, i, lane
    for node in range(1, level.n):
        weight = coefficients[0]
        for lane in range(LANES):
            sums[lane] = weight
        for i in range(level.edge_starts[node], level.edge_starts[node + 1]):
            coefficients += 1
            row, weight = spins + <Py_ssize_t>level.neighbours[i] * LANES, coefficients[0]
            for lane in range(LANES):
                sums[lane] += weight * row[lane]
        coefficients += 1
        for i in range(level.use_starts[node], level.use_starts[node + 1]):
            _add_polynomial(sums, coefficients, spins, partners, chains.n_partners[i])
            coefficients += 1 << chains.n_partners[i]
            partners += chains.n_partners[i]
        state = state * 0xD1342543DE82EF95ULL + 1
        thresholds, temperature = pool + (state >> 52), chains.temperatures[node]
        for lane in range(LANES):
            allowed[lane] = _scaled(_scaled(thresholds[lane], factor), temperature)
        row = spins + node * LANES
        for lane in range(LANES):
            row[lane] = -row[lane] if <int16_t>(sums[lane] * row[lane]) < allowed[lane] else row[lane]


cdef inline void end_chains(const Chains* chains, Level* level) noexcept nogil:
    """Give the level the new sides, except for individual 0, which is the best so far."""
    cdef Py_ssize_t node
    cdef uint32_t lane, sides
    for node in range(1, level.n):
        sides = 0
        for lane in range(LANES):
            sides |= <uint32_t>(chains.spins[node * LANES + lane] < 0) << lane
        level.sides[node] = sides & ~1 | level.sides[node] & 1
