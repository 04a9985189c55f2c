"""One Markov chain that keeps the gain of every flip, and scans them in vectors for the next to accept.

A flip is accepted if its gain is above a threshold T log(u), with u uniform: Metropolis's rule. The
thresholds of one temperature are a table, which each sweep enters at a random place.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from edakit.algorithms.annealing._rows cimport (
    CACHE_LINE, RowsView, add_row, aligned, number, set_fields, view_of,
)
from edakit.base._elementary cimport log_above_one
from edakit.base._pace cimport check_halt, halt_due
from edakit.bits._random cimport next_below

ctypedef fused source:
    int64_t
    double

cdef enum:
    NEAR = 32  # variables that are scanned at once after a flip
    FAR = 128  # and after a scan that found none
    NONE = 0xFFFF  # of them is accepted
    N_THRESHOLDS = 8192  # they stay in the first cache
    STRETCH = 1024  # variables that read one run of the thresholds
    FLIP_WORK = 22  # nanoseconds, apart from the row: mostly a mispredicted branch
    SWEEP_WORK = 18

cdef struct Chain:
    const RowsView* rows
    void* fields  # what setting each bit gains
    void* signs  # `unit` for a 0 and -`unit` for a 1, so that field * sign is the gain of a flip
    double unit  # spreads small integers over their type, so that a threshold can lie between them
    double score
    Py_ssize_t work
    Py_ssize_t n_flips

cdef struct Best:
    uint8_t* x
    double score

# log(u) for evenly spaced u, shuffled. Unlike random ones, these have no lucky or unlucky tail.
cdef float _LOGS[N_THRESHOLDS]


cdef void _fill_logs() noexcept:
    cdef uint64_t seed = 0
    cdef Py_ssize_t i, other
    for i in range(N_THRESHOLDS):
        other = next_below(&seed, i + 1)
        _LOGS[i] = _LOGS[other]
        _LOGS[other] = -log_above_one(N_THRESHOLDS / (i + 0.5))


_fill_logs()


def common_bits(const source[::1] numbers, double scale):
    """Return the OR of the sizes of the `numbers` times `scale`, as integers, and the least that is not 0."""
    cdef int64_t size
    cdef int64_t union = 0
    cdef uint64_t below_least = <uint64_t>-1
    cdef Py_ssize_t i
    cdef Py_ssize_t work = 0
    with nogil:
        for i in range(numbers.shape[0]):
            size = <int64_t>fabs(numbers[i] * scale)
            union |= size
            below_least = min(below_least, <uint64_t>(size - 1))
            check_halt(&work, 1)
    return union, <object>below_least + 1


def anneal(rows, uint8_t[::1] x, uint8_t[::1] best_x, const double[::1] temperatures, Py_ssize_t stage_work,
           double[::1] peaks, uint64_t seed):
    """Move `x` through a stage at each of the `temperatures`: whole sweeps, for about the `stage_work`.

    After each stage a copy of the chain climbs to a local optimum, whose score goes into `peaks`.
    `best_x` gets the best point. Return the work, the flips, and whether it was halted.
    """
    cdef RowsView view = view_of(rows)
    cdef Py_ssize_t item_size = rows.fields.itemsize
    cdef Py_ssize_t n_bytes = _padded(view.n) * item_size
    cdef uint8_t[::1] room = np.zeros(4 * n_bytes + (N_THRESHOLDS + FAR) * item_size + CACHE_LINE, np.uint8)
    cdef char* start = <char*>aligned(room)
    cdef void* table = start + 4 * n_bytes
    cdef double unit = 1 if item_size == 8 else (2 ** (8 * item_size - 2) - 1) // rows.widest
    cdef Chain chain = Chain(&view, start, start + n_bytes, unit, 0, 0, 0)
    cdef Chain copy = Chain(&view, start + 2 * n_bytes, start + 3 * n_bytes, unit, 0, 0, 0)
    cdef Best best = Best(&best_x[0], -INFINITY)
    cdef bint halted
    with nogil:
        if item_size == 2:
            halted = _anneal(&chain, &copy, <int16_t*>table, x, &best, temperatures, stage_work, peaks, seed)
        elif item_size == 4:
            halted = _anneal(&chain, &copy, <int32_t*>table, x, &best, temperatures, stage_work, peaks, seed)
        else:
            halted = _anneal(&chain, &copy, <double*>table, x, &best, temperatures, stage_work, peaks, seed)
    return chain.work + copy.work, chain.n_flips + copy.n_flips, halted


cdef inline Py_ssize_t _padded(Py_ssize_t n) noexcept nogil:
    """Return whole cache lines of numbers, with room for a scan that begins at the last variable."""
    return (n + FAR + CACHE_LINE) & -CACHE_LINE


cdef inline double _largest_gain(const number* _) noexcept nogil:
    """Half the type's range, so that a threshold less a boost cannot overflow."""
    if number is double:
        return INFINITY
    else:
        return 0x3FFF if number is int16_t else 0x3FFFFFFF


cdef bint _anneal(Chain* chain, Chain* copy, number* thresholds, uint8_t[::1] x, Best* best,
                  const double[::1] temperatures, Py_ssize_t stage_work, double[::1] peaks,
                  uint64_t seed) except -1 nogil:
    cdef number* signs = <number*>chain.signs
    cdef Py_ssize_t n = chain.rows.n
    cdef Py_ssize_t bit, stage
    cdef Py_ssize_t unpolled = 0
    cdef bint halted = False
    chain.work = set_fields(chain.rows, &x[0], <number*>chain.fields, &chain.score)
    for bit in range(n):
        signs[bit] = <number>(chain.unit * (1 - 2 * x[bit]))
    _keep_if_best(chain, signs, best)
    for stage in range(temperatures.shape[0]):
        halted = _stage(chain, thresholds, temperatures[stage], stage_work, best, &seed, &unpolled)
        if halted:
            break
        memcpy(copy.fields, chain.fields, n * sizeof(number))
        memcpy(copy.signs, chain.signs, n * sizeof(number))
        copy.score = chain.score
        halted = _climb(copy, thresholds, &seed, &unpolled)
        _keep_if_best(copy, <number*>copy.signs, best)
        peaks[stage] = copy.score
        if halted:
            break
    _write_bits(signs, n, &x[0])
    return halted


cdef bint _stage(Chain* chain, number* thresholds, double temperature, Py_ssize_t work, Best* best,
                 uint64_t* seed, Py_ssize_t* unpolled) except -1 nogil:
    """Sweep at one temperature. Return whether it was halted.

    A chain that waits at a local optimum would waste its sweeps. So each sweep without a flip lowers all
    thresholds by the temperature. That makes every flip e times as likely, and keeps the odds between them.
    """
    cdef Py_ssize_t end = chain.work + work
    cdef Py_ssize_t flips_before
    cdef double boost = 0
    cdef double last_boost = 0  # the one that ended the last wait
    cdef bint halted = False
    temperature *= chain.unit
    _set_thresholds(thresholds, temperature)
    chain.work += N_THRESHOLDS * sizeof(number) // 16
    while True:
        flips_before = chain.n_flips
        halted = _sweep(chain, thresholds, <number>boost, seed, unpolled)
        if chain.n_flips > flips_before:
            _keep_if_best(chain, <number*>chain.signs, best)
            last_boost = boost if boost else last_boost
            boost = 0
        else:
            boost = min(max(boost + temperature, last_boost - temperature), _largest_gain(thresholds))
        if halted or chain.work >= end:
            return halted


cdef bint _climb(Chain* chain, number* thresholds, uint64_t* seed, Py_ssize_t* unpolled) except -1 nogil:
    """Make flips that gain, until there is none. Return whether it was halted."""
    cdef double before = -INFINITY
    cdef Py_ssize_t i
    for i in range(N_THRESHOLDS + FAR):
        thresholds[i] = 0
    while chain.score > before:
        before = chain.score
        if _sweep(chain, thresholds, <number>0, seed, unpolled):
            return True
    return False


cdef inline void _set_thresholds(number* thresholds, double temperature) noexcept nogil:
    cdef float lowest = 1 - _largest_gain(thresholds) * 0.999  # a float may round the limit up
    cdef float factor = min(temperature, 1e30)
    cdef Py_ssize_t i
    for i in range(N_THRESHOLDS):
        if number is double:
            thresholds[i] = _LOGS[i] * temperature
        else:  # rounded down, as an integer gain is above a number just if it is above its floor
            thresholds[i] = <int32_t>max(_LOGS[i] * factor, lowest) - 1


cdef bint _sweep(Chain* chain, const number* thresholds, number boost, uint64_t* seed,
                 Py_ssize_t* unpolled) except -1 nogil:
    """Offer each variable a flip, in order. The `boost` lasts until one is made. Return whether halted."""
    cdef number* fields = <number*>chain.fields
    cdef number* signs = <number*>chain.signs
    cdef const number* own
    cdef Py_ssize_t n = chain.rows.n
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t bit, end, work
    cdef number sign
    while first < n:
        end = min(first + STRETCH, n)
        own = thresholds + next_below(seed, N_THRESHOLDS - (end - first))
        work = SWEEP_WORK + (end - first) * sizeof(number) // 32
        bit = first
        while True:
            bit += _next_accepted(fields + bit, signs + bit, own + (bit - first), boost, end - bit)
            if bit >= end:
                break
            sign = 1 if signs[bit] > 0 else -1
            chain.score += sign * fields[bit]
            chain.n_flips += 1
            signs[bit] = -signs[bit]
            work += FLIP_WORK + add_row(chain.rows, bit, sign, fields)
            boost = 0
            bit += 1
        chain.work += work
        if halt_due(unpolled, work):
            return True
        first = end
    return False


cdef inline Py_ssize_t _next_accepted(const number* fields, const number* signs, const number* thresholds,
                                      number boost, Py_ssize_t count) noexcept nogil:
    """Return the first variable whose flip is accepted, or at least `count` if none before that is."""
    cdef Py_ssize_t first = NEAR
    cdef uint16_t lane = _first_lane(fields, signs, thresholds, boost, NEAR)
    if lane != NONE:
        return lane
    while first < count:
        lane = _first_lane(fields + first, signs + first, thresholds + first, boost, FAR)
        if lane != NONE:
            return first + lane
        first += FAR
    return count


cdef inline uint16_t _first_lane(const number* fields, const number* signs, const number* thresholds,
                                 number boost, uint16_t n_lanes) noexcept nogil:
    cdef uint16_t lane, key
    cdef uint16_t first = NONE
    cdef number gain, threshold
    for lane in range(n_lanes):
        gain = fields[lane] * signs[lane]
        threshold = thresholds[lane] - boost
        key = lane | (<uint16_t>(gain > threshold) - 1)
        first = min(first, key)
    return first


cdef inline void _keep_if_best(const Chain* chain, const number* signs, Best* best) noexcept nogil:
    if chain.score > best.score:
        best.score = chain.score
        _write_bits(signs, chain.rows.n, best.x)


cdef inline void _write_bits(const number* signs, Py_ssize_t n, uint8_t* x) noexcept nogil:
    cdef Py_ssize_t bit
    for bit in range(n):
        x[bit] = signs[bit] < 0
