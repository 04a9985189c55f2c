"""Discrete simulated bifurcation (Goto et al. 2021). The forces change only where a position changes sign.

The particles move a block at a time, and each block feels the signs that the blocks before it have just
taken. If all moved at once, couplings that are mostly of one sign would make them swing in step.
"""

from libc.math cimport copysignf, fabsf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t

import numpy as np

from edakit.algorithms.annealing._rows cimport (
    CACHE_LINE, RowsView, add_row, aligned, number, set_fields, view_of,
)
from edakit.base._pace cimport check_halt, halt_due
from edakit.bits._words cimport lowest_bit

cdef enum:
    BLOCK = 32  # particles; `Rows.width` is a multiple of it
    BLOCK_WORK = 18  # nanoseconds
    FLIP_WORK = 16  # apart from the row

cdef struct Motion:
    float* positions
    float* momenta
    const float* force_scales
    float time_step
    Py_ssize_t work
    Py_ssize_t n_flips

cdef uint32_t _LANE_BITS[BLOCK]  # a table, as SSE2 cannot shift each lane by its own number
_LANE_BITS[:] = [1 << lane for lane in range(32)]


ctypedef fused entry:
    int8_t
    int16_t
    int32_t
    double


def add_up_rows(const entry[::1] entries, const int64_t[::1] starts, double[::1] sums, double[::1] squares):
    """Write the sum of each row's `entries`, and the sum of their squares."""
    cdef Py_ssize_t row, i
    cdef Py_ssize_t unpolled = 0
    cdef double total, square
    with nogil:
        for row in range(sums.shape[0]):
            total = square = 0
            for i in range(starts[row], starts[row + 1]):
                total += entries[i]
                square += <double>entries[i] * entries[i]
            sums[row] = total
            squares[row] = square
            check_halt(&unpolled, 2 + starts[row + 1] - starts[row])


def advance(rows, float[::1] positions, float[::1] momenta, const float[::1] restoring,
            const float[::1] force_scales, float time_step):
    """Make a step for each strength of the `restoring` force. Return the work, flips and whether halted.

    The `positions`, `momenta` and `force_scales` are padded with zeros to the width of the `rows`.
    """
    cdef RowsView view = view_of(rows)
    cdef Py_ssize_t item_size = rows.fields.itemsize
    cdef uint8_t[::1] room = np.zeros(positions.shape[0] * item_size + CACHE_LINE, np.uint8)
    cdef void* fields = aligned(room)
    cdef const uint8_t[::1] x = np.greater(positions, 0).view(np.uint8)
    cdef Motion motion = Motion(&positions[0], &momenta[0], &force_scales[0], time_step, 0, 0)
    cdef bint halted
    with nogil:
        if item_size == 2:
            halted = _advance(&view, &motion, &x[0], <int16_t*>fields, restoring)
        elif item_size == 4:
            halted = _advance(&view, &motion, &x[0], <int32_t*>fields, restoring)
        else:
            halted = _advance(&view, &motion, &x[0], <double*>fields, restoring)
    return motion.work, motion.n_flips, halted


cdef bint _advance(const RowsView* rows, Motion* motion, const uint8_t* x, number* fields,
                   const float[::1] restoring) except -1 nogil:
    cdef Py_ssize_t step, block, bit, work
    cdef Py_ssize_t unpolled = 0
    cdef uint32_t crossed
    cdef number sign
    cdef double score
    motion.work = set_fields(rows, x, fields, &score)
    for step in range(restoring.shape[0]):
        for block in range((rows.n + BLOCK - 1) // BLOCK):
            crossed = _move(motion, fields, block * BLOCK, restoring[step])
            work = BLOCK_WORK
            while crossed:
                bit = block * BLOCK + lowest_bit(crossed)
                crossed &= crossed - 1
                sign = 1 if motion.positions[bit] > 0 else -1
                work += FLIP_WORK + add_row(rows, bit, sign, fields)
                motion.n_flips += 1
            motion.work += work
            if halt_due(&unpolled, work):
                return True
    return False


cdef inline uint32_t _move(Motion* motion, const number* fields, Py_ssize_t first,
                           float restoring) noexcept nogil:
    """Make a symplectic Euler step for one block. Return a bit for each particle that changed sides."""
    cdef float* positions = motion.positions + first
    cdef float* momenta = motion.momenta + first
    cdef const float* force_scales = motion.force_scales + first
    cdef float time_step = motion.time_step
    cdef float wall = 1  # a particle that hits one stops there
    cdef float force, momentum, before, after
    cdef uint32_t crossed = 0
    cdef uint32_t has_crossed
    cdef Py_ssize_t lane
    fields += first
    for lane in range(BLOCK):
        before = positions[lane]
        force = force_scales[lane] * <float>fields[lane] - restoring * before
        momentum = momenta[lane] + time_step * force
        after = before + time_step * momentum
        momenta[lane] = momentum * <float>(fabsf(after) <= wall)
        positions[lane] = copysignf(min(fabsf(after), wall), after)
        has_crossed = (after > 0) ^ (before > 0)
        crossed |= _LANE_BITS[lane] & -has_crossed
    return crossed
