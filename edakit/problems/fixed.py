"""Variables whose states are given, and what is left of the terms without them."""

from typing import TypeAlias

import numpy as np

from edakit.base import memory
from edakit.base.ragged import Ragged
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
    bits = fixed[scopes.items]
    stays, table_starts = bits < 0, None
    if terms.kind == Kind.TABLE:
        table_starts, places = _slice_tables(terms, bits)
    else:
        if terms.kind == Kind.PARITY:
            is_odd = scopes.reduce(np.bitwise_xor, bits.clip(0), 0)
            picks = np.column_stack([is_odd, 1 - is_odd])
            decided_pick = is_odd
        else:
            may_match = ~scopes.reduce(np.logical_or, bits == 1 - terms.pattern, False)
            stays &= may_match.repeat(scopes.lengths)
            picks = np.tile([0, 1], (len(scopes), 1))
            decided_pick = may_match
        is_decided = ~scopes.reduce(np.logical_or, stays, False)
        picks[is_decided] = decided_pick[is_decided, None]
        places = (2 * np.arange(len(scopes))[:, None] + picks).ravel()
    left = scopes.where(stays)
    renamed = (np.cumsum(fixed < 0) - 1).astype(np.int32)
    pattern = terms.pattern[stays] if terms.kind == Kind.MATCH else terms.pattern
    left = Ragged(left.starts, renamed[left.items])
    return Terms(
        terms.kind,
        space_left(terms.space, fixed),
        left,
        table_starts,
        terms.scores[places],
        terms.constant,
        pattern,
    ), places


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
