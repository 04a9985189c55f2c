"""Wedelin's in-the-middle heuristic, on rows whose coefficients are 1 or -1.

A variable is 1 where its *loss* is negative. An item's *literal* is its variable, or with a sign of -1 the
opposite, and a row holds from `lows` to `highs` true literals.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

import numpy as np

from edakit.base._pace cimport check_halt

cdef double FADING = 0.5  # what is left of a row's pushes at its next turn
cdef double MAX_HARDNESS = 0.35  # beyond which the losses swing ever more widely
cdef enum:
    # Nanoseconds.
    ROW_WORK = 5
    CHECK_WORK = 1
    UPDATE_WORK = 6


cdef inline void _put_lowest_first(double* values, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    """Sort only the `count` lowest values, by insertion. The others are lost."""
    cdef Py_ssize_t i, place
    cdef double value
    for i in range(1, size):
        value, place = values[i], min(i, count - 1)
        if i >= count and value >= values[place]:
            continue
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


def settle(variables, const int64_t[::1] signs, const int64_t[::1] lows, const int64_t[::1] highs,
           const int64_t[::1] order, double[::1] losses, double[::1] prices, double nudge, double hardening,
           Py_ssize_t max_work):
    """Pass over the broken and the priced rows in `order` until all hold. Return if so, and the work.

    A row sets its price in the middle between the last literal that it needs and the next, and pushes the two
    groups apart: by the `nudge`, and by a share of that gap. The share rises by the `hardening` in each pass.
    """
    cdef const int64_t[::1] starts = variables.starts
    cdef const int32_t[::1] items = variables.items
    cdef double[::1] pushes = np.zeros(items.shape[0])
    cdef double[::1] ranked = np.empty(losses.shape[0] + 1)
    cdef Py_ssize_t turn, row, item, first, size, n_true, n_wanted, n_ranked
    cdef Py_ssize_t n_broken = 1
    cdef Py_ssize_t work = 0
    cdef Py_ssize_t unpolled = 0
    cdef Py_ssize_t row_work
    cdef double loss, last_in, first_out, push
    cdef double hardness = 0
    cdef bint is_broken
    cdef bint only_checks = False  # after a pass in which each row held at its turn
    with nogil:
        while (n_broken or not only_checks) and work < max_work and hardness < MAX_HARDNESS:
            only_checks, n_broken = not n_broken, 0
            for turn in range(order.shape[0]):
                row = order[turn]
                first, size, n_true = starts[row], starts[row + 1] - starts[row], 0
                for item in range(first, first + size):
                    n_true += signs[item] * losses[items[item]] < 0
                row_work = ROW_WORK + CHECK_WORK * size
                is_broken = not lows[row] <= n_true <= highs[row]
                n_broken += is_broken
                if size and (is_broken or (prices[row] != 0 and not only_checks)):
                    n_true = 0
                    for item in range(first, first + size):  # take back the price, and a part of the pushes
                        loss = signs[item] * losses[items[item]] + prices[row] + (1 - FADING) * pushes[item]
                        pushes[item] *= FADING
                        losses[items[item]] = signs[item] * loss
                        ranked[item - first] = loss
                        n_true += loss < 0
                    n_wanted = min(max(min(max(n_true, lows[row]), highs[row]), 0), size)
                    n_ranked = min(n_wanted + 1, size)
                    _put_lowest_first(&ranked[0], size, n_ranked)
                    last_in = ranked[n_wanted - 1] if n_wanted else -INFINITY
                    first_out = ranked[n_wanted] if n_wanted < size else INFINITY
                    push = nudge
                    if 0 < n_wanted < size:
                        prices[row] = (last_in + first_out) / 2
                        push += hardness / (1 - hardness) * (first_out - last_in)
                    else:
                        prices[row] = ranked[n_ranked - 1]
                    if n_wanted == n_true and lows[row] < highs[row]:  # the row does not bind
                        prices[row] = 0
                    for item in range(first, first + size):
                        loss = signs[item] * losses[items[item]]
                        if loss <= last_in and n_wanted:
                            n_wanted -= 1
                            pushes[item] += push
                            loss -= push
                        else:
                            pushes[item] -= push
                            loss += push
                        losses[items[item]] = signs[item] * (loss - prices[row])
                    row_work += size * (UPDATE_WORK + n_ranked // 4)
                work += row_work
                check_halt(&unpolled, row_work)
            hardness += hardening
    return not n_broken, work
