"""Variables whose states are given, and what is left of the terms without them."""

from typing import TypeAlias

import numpy as np

from edakit.base import memory
from edakit.base.ragged import Ragged, offsets
from edakit.base.types import Integers, Numbers
from edakit.bits import Space
from edakit.problems.terms import Kind, Terms

Partial: TypeAlias = Integers  # a state for each fixed variable, and -1 for the free ones


def n_left(fixed: Partial) -> int:
    """Return the variables of the problem without the fixed ones. If all are, one stays, and does nothing."""
    return max(int(np.count_nonzero(fixed < 0)), 1)


def space_left(space: Space, fixed: Partial) -> Space:
    """Return the space of those variables."""
    return Space(n_left(fixed)) if space.is_bits or fixed.min() >= 0 else space.take(fixed < 0)


def complete(fixed: Partial, points: Numbers) -> Numbers:
    """Put the fixed states back into one point or many."""
    free = np.flatnonzero(fixed < 0)
    dtype = points.dtype if fixed.max() <= 1 else np.promote_types(points.dtype, np.int32)
    whole = np.empty((*points.shape[:-1], len(fixed)), dtype)
    whole[...] = fixed.clip(0)
    whole[..., free] = points[..., : len(free)]
    return whole


def strip(fixed: Partial, points: Numbers) -> Numbers:
    """Take the fixed variables out of one point or many."""
    return points[..., fixed < 0] if (fixed < 0).any() else np.zeros_like(points[..., :1])


def condition(terms: Terms, fixed: Partial) -> tuple[Terms, Integers]:
    """Return the terms on the free variables, and for each of their scores its place among the old ones.

    Every term stays, in its place, so that even a sum of floats is the same to the last digit.
    """
    scopes = terms.scopes
    n_bytes = 48 * len(scopes.items) + 40 * len(terms.scores)
    memory.require(n_bytes, "taking out the fixed variables", "choose a smaller problem")
    given, space = fixed[scopes.items], space_left(terms.space, fixed)
    kind, stays, table_starts, pattern = terms.kind, given < 0, None, terms.pattern
    if kind == Kind.TABLE:
        table_starts, places = _slice_tables(terms, given)
    elif kind == Kind.EQUAL:
        table_starts, places = _slice_equalities(terms, given)
        kind = Kind.TABLE if space.is_bits else kind  # then no variable is left
    else:
        picks = np.tile([0, 1], (len(scopes), 1))
        if kind == Kind.PARITY:
            decided_pick = scopes.reduce(np.bitwise_xor, given.clip(0), 0)
            picks ^= decided_pick[:, None]
        else:
            decided_pick = ~scopes.reduce(np.logical_or, given == 1 - pattern, False)
            stays &= decided_pick.repeat(scopes.lengths)
        is_decided = ~scopes.reduce(np.logical_or, stays, False)
        picks[is_decided] = decided_pick[is_decided, None]
        places = (2 * np.arange(len(scopes))[:, None] + picks).ravel()
    left = scopes.where(stays)
    renamed = (np.cumsum(fixed < 0) - 1).astype(np.int32)
    left = Ragged(left.starts, renamed[left.items])
    pattern = pattern[stays] if kind == Kind.MATCH else pattern
    return Terms(kind, space, left, table_starts, terms.scores[places], terms.constant, pattern), places


def _slice_equalities(terms: Terms, given: Integers) -> tuple[Integers, Integers]:
    """Do as `_slice_tables` for `Kind.EQUAL`. A pair with one variable left becomes a table."""
    scopes = terms.scopes
    n_free = scopes.where(given < 0).lengths
    sizes = np.array([1, terms.space.states[0], 2])[n_free]
    memory.require(64 * float(sizes.sum()), "taking out the fixed variables", "fix fewer")
    starts, owners = offsets(sizes), np.arange(len(scopes)).repeat(sizes)
    cells = np.arange(starts[-1]) - starts[owners]
    padded, items, lengths = np.append(given, [0, 0]), scopes.starts[owners], scopes.lengths[owners]
    first, second = (np.where(padded[item] < 0, cells, padded[item]) for item in (items, items + 1))
    picks = np.select([(lengths == 0) | (n_free[owners] == 2), lengths == 1], [cells, first], first == second)
    return starts, terms.score_starts[owners] + picks


def _slice_tables(terms: Terms, given: Integers) -> tuple[Integers, Integers]:
    """Return where the smaller tables start, and the old place of each of their cells."""
    states = terms.space.states
    scopes, strides = terms.scopes, terms.scopes.strides(states)
    left, left_strides = scopes.where(given < 0), strides[given < 0]
    starts = left.table_starts(states)
    owners = np.arange(len(left)).repeat(np.diff(starts))
    cells = np.arange(starts[-1]) - starts[owners]
    places = (terms.score_starts[:-1] + scopes.reduce(np.add, strides * given.clip(0), 0))[owners]
    for from_last in range(left.lengths.max(initial=0)):  # the last variable changes fastest
        moved = np.flatnonzero(cells)
        items = left.starts[owners[moved] + 1] - 1 - from_last
        cells[moved], state = np.divmod(cells[moved], states[left.items[items]])
        places[moved] += state * left_strides[items]
    return starts, places
