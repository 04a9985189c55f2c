"""Walks a junction tree from its roots, and gives each node a state in view of those before."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from edakit.base._elementary cimport exp_below_zero
from edakit.base._pace cimport check_halt
from edakit.bits._random cimport next_word
from edakit.inference._factors cimport Tree, number, table_of, view_tree


cdef inline Py_ssize_t _cell(const Tree* tree, Py_ssize_t factor, const int64_t* x) noexcept nogil:
    cdef Py_ssize_t i, cell = 0
    for i in range(tree.scope_starts[factor], tree.scope_starts[factor + 1]):
        cell += x[tree.scopes[i]] * tree.strides[i]
    return cell


cdef inline Py_ssize_t _score_states(const Tree* tree, Py_ssize_t node, int64_t* x, number* terms,
                                     number* messages, const int64_t* places, number* scores) noexcept nogil:
    """Add up the bucket for each state of the node, and return the first best state."""
    cdef Py_ssize_t state, i, factor, best = 0
    for state in range(tree.states[node]):
        x[node], scores[state] = state, 0
        for i in range(tree.bucket_starts[node], tree.bucket_starts[node + 1]):
            factor = tree.buckets[i]
            scores[state] += table_of(tree, factor, terms, messages, places)[_cell(tree, factor, x)]
        best = state if scores[state] > scores[best] else best
    return best


def follow_choices(factors, const uint8_t[::1] choices, int64_t[::1] x):
    """Write the optimum that ``collect_maxima`` noted."""
    cdef Tree tree = view_tree(factors)
    cdef const int64_t[::1] places = factors.kept_places
    cdef Py_ssize_t node
    for node in range(tree.n - 1, -1, -1):
        x[node] = choices[places[node] + _cell(&tree, tree.n_terms + node, &x[0])]


def complete(factors, number[::1] terms, number[::1] messages, int64_t[::1] x, Py_ssize_t n_open,
             number[::1] losses):
    """Give the first `n_open` nodes their best states. Note what each of their states would lose."""
    cdef Tree tree = view_tree(factors)
    cdef const int64_t[::1] places = factors.kept_places
    cdef number* scores = &losses[0] + losses.shape[0]
    cdef number best
    cdef Py_ssize_t node, state, work = 0
    with nogil:
        for node in range(n_open - 1, -1, -1):
            scores -= tree.states[node]
            state = _score_states(&tree, node, &x[0], &terms[0], &messages[0], &places[0], scores)
            x[node], best = state, scores[state]
            for state in range(tree.states[node]):
                scores[state] = best - scores[state]
            check_halt(&work, 100)


def sample(factors, double[::1] terms, double[::1] messages, int64_t[:, ::1] points, uint64_t seed):
    """Fill each row with a draw, from the messages of ``collect_sums``."""
    cdef Tree tree = view_tree(factors)
    cdef const int64_t[::1] places = factors.kept_places
    cdef double[::1] weights = np.empty(factors.states.max(initial=1))
    cdef double best, total
    cdef Py_ssize_t row, node, state, drawn, work = 0
    with nogil:
        for row in range(points.shape[0]):
            for node in range(tree.n - 1, -1, -1):
                state = _score_states(
                    &tree, node, &points[row, 0], &terms[0], &messages[0], &places[0], &weights[0]
                )
                best, total, drawn = weights[state], 0, 0
                for state in range(tree.states[node]):
                    total += exp_below_zero(weights[state] - best)
                    weights[state] = total
                total *= (next_word(&seed) >> 11) * (1 / 9007199254740992.0)
                for state in range(tree.states[node] - 1):
                    drawn += weights[state] <= total
                points[row, node] = drawn
                check_halt(&work, 100)


def reuse_places(const int64_t[::1] sizes, children):
    """Place the messages so that each takes the room of one that was used up. The last item is the total.

    Rooms are powers of two, and the free ones of each size form a linked list.
    """
    cdef const int64_t[::1] starts = children.starts
    cdef const int32_t[::1] items = children.items
    cdef Py_ssize_t n = sizes.shape[0], node, i, power
    result = np.zeros(n + 1, np.int64)
    cdef int64_t[::1] places = result, first_free = np.full(64, -1), next_free = np.empty(n, np.int64)
    for node in range(n):
        power = _power(sizes[node])
        if power and first_free[power] >= 0:  # a root's message must last, and its size is 1
            places[node], first_free[power] = places[first_free[power]], next_free[first_free[power]]
        else:
            places[node] = places[n]
            places[n] += <int64_t>1 << power
        for i in range(starts[node], starts[node + 1]):
            power = _power(sizes[items[i]])
            next_free[items[i]], first_free[power] = first_free[power], items[i]
    return result


cdef inline Py_ssize_t _power(int64_t size) noexcept:
    cdef Py_ssize_t power = 0
    while <int64_t>1 << power < size:
        power += 1
    return power
