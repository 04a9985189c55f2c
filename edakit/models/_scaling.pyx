"""Iterative proportional fitting (eq. 4.30): sums tables onto marginals, and scales them to targets.

A table is taken as rows of its last axes. Its cell in row r and column c belongs to the marginal's
cell ``rows[r] + columns[c]``.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

import numpy as np

from edakit.base.memory import aligned_empty

from edakit.base._pace cimport check_halt

cdef extern from *:
    ctypedef double* OutRow "double *CYTHON_RESTRICT"  # overlaps no other argument

cdef enum:
    READ = 0
    FIT = 1
    EXPECT = 2
    REFIT = 3
    MIN_COLUMNS = 64
    ROOM = 16384  # for a marginal that is spread out over the columns

cdef struct Projection:
    double* table
    Py_ssize_t n_rows, n_columns, size
    const int32_t* rows
    const int32_t* columns


def count_columns(const int64_t[::1] starts, const int32_t[::1] variables, const int64_t[::1] states):
    """Return the length of the rows of each table."""
    result = np.ones(starts.shape[0] - 1, np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t table, i
    for table in range(out.shape[0]):
        for i in range(starts[table + 1] - 1, starts[table] - 1, -1):
            out[table] *= states[variables[i]] if out[table] < MIN_COLUMNS else 1
    return result


def index(tables, const int64_t[::1] owners, targets, const int64_t[::1] states, int32_t[::1] out):
    """Write the `columns` and then the `rows` of each target's projection, end to end."""
    cdef const int64_t[::1] starts = tables.starts, target_starts = targets.starts
    cdef const int32_t[::1] variables = tables.items, target_variables = targets.items
    cdef const int64_t[::1] strides = targets.strides(np.asarray(states))
    cdef int64_t[::1] stride_of = np.zeros(states.shape[0], np.int64)
    cdef int32_t* offsets = &out[0]
    cdef Py_ssize_t target, axis, i, size, part
    for target in range(owners.shape[0]):
        for i in range(target_starts[target], target_starts[target + 1]):
            stride_of[target_variables[i]] = strides[i]
        axis = starts[owners[target] + 1]
        for part in range(2):
            offsets[0], size = 0, 1
            while axis > starts[owners[target]] and (part or size < MIN_COLUMNS):
                axis -= 1
                for i in range(size, size * states[variables[axis]]):
                    offsets[i] = offsets[i - size] + stride_of[variables[axis]]
                size *= states[variables[axis]]
                stride_of[variables[axis]] = 0
            offsets += size


cdef inline bint _is_long(const Projection* p) noexcept nogil:
    """Whether it pays to spread the marginal out, so that whole rows are handled as vectors."""
    return p.n_rows >= 2 * p.size and p.size * p.n_columns <= ROOM


cdef inline void _add(OutRow sums, const double* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        sums[i] += row[i]


cdef inline void _multiply(OutRow row, const double* factors, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] *= factors[i]


cdef inline void _project(Projection p, double* marginal, double* spread) noexcept nogil:
    """`marginal` has room for twice its size."""
    cdef Py_ssize_t row, i
    memset(marginal, 0, 2 * p.size * sizeof(double))
    if _is_long(&p):
        memset(spread, 0, p.size * p.n_columns * sizeof(double))
        for row in range(p.n_rows):
            _add(spread + p.rows[row] * p.n_columns, p.table + row * p.n_columns, p.n_columns)
        for i in range(p.n_columns):  # in this order, no addition waits for the one before
            for row in range(p.size):
                marginal[row + p.columns[i]] += spread[row * p.n_columns + i]
    else:
        for row in range(p.n_rows):
            for i in range(p.n_columns):
                marginal[p.rows[row] + p.columns[i]] += p.table[row * p.n_columns + i]


cdef inline void _scale(Projection p, const double* ratios, double* spread) noexcept nogil:
    cdef Py_ssize_t row, i
    if _is_long(&p):
        for row in range(p.size):
            for i in range(p.n_columns):
                spread[row * p.n_columns + i] = ratios[row + p.columns[i]]
        for row in range(p.n_rows):
            _multiply(p.table + row * p.n_columns, spread + p.rows[row] * p.n_columns, p.n_columns)
    else:
        for row in range(p.n_rows):
            for i in range(p.n_columns):
                p.table[row * p.n_columns + i] *= ratios[p.rows[row] + p.columns[i]]


cdef inline double _ratios_to_target(double* marginal, const double* target, Py_ssize_t size) noexcept nogil:
    """Replace the marginal by the factors that fit it, as far as its zeros allow. Return its error."""
    cdef Py_ssize_t i
    cdef double error = 0, reachable = 0
    for i in range(size):
        error = max(error, fabs(marginal[i] - target[i]))
        reachable += target[i] if marginal[i] > 1e-300 else 0
    for i in range(size):
        marginal[i] *= reachable
        marginal[i] = target[i] / marginal[i] if marginal[i] > 1e-300 else not reachable
    return error


def run(const int64_t[:, ::1] layouts, const int32_t[::1] offsets, double[::1] tables, double[::1] targets,
        const int64_t[:, ::1] steps, const int64_t[::1] groups, double tolerance, Py_ssize_t max_sweeps,
        Py_ssize_t largest_target, tilt):
    """Repeat each group of steps until its errors are tolerable. Return the last sweeps and error."""
    cdef double[::1] marginal = np.zeros(2 * largest_target), spread = aligned_empty(ROOM)
    cdef double[::1] last_read = np.empty(largest_target)
    cdef Projection p
    cdef const int64_t* layout
    cdef double* target
    cdef double error, worst = 0
    cdef Py_ssize_t group, step, i, n_sweeps = 0, work = 0
    with nogil:
        for group in range(groups.shape[0] - 1):
            n_sweeps = 0
            while n_sweeps < max_sweeps and (worst > tolerance or not n_sweeps):
                n_sweeps, worst = n_sweeps + 1, 0
                for step in range(groups[group], groups[group + 1]):
                    layout, target = &layouts[steps[step, 1], 0], &targets[steps[step, 2]]
                    p.table, p.size = &tables[layout[0]], layout[3]
                    p.n_rows, p.n_columns = layout[1], layout[2]
                    p.columns, p.rows = &offsets[layout[4]], &offsets[layout[4] + layout[2]]
                    if steps[step, 0] == REFIT:
                        memcpy(&marginal[0], &last_read[0], p.size * sizeof(double))
                    else:
                        _project(p, &marginal[0], &spread[0])
                    check_halt(&work, 20 + p.n_rows * p.n_columns)
                    if steps[step, 0] == READ:
                        for i in range(p.size):
                            target[i] = last_read[i] = marginal[i]
                        continue
                    if steps[step, 0] == EXPECT:
                        with gil:
                            error = tilt(steps[step, 1], np.asarray(marginal[: p.size]))
                    else:
                        error = _ratios_to_target(&marginal[0], target, p.size)
                    if error > 1e-15:
                        _scale(p, &marginal[0], &spread[0])
                    worst = max(worst, error)
    return n_sweeps, worst
