"""Variables whose states are given, and what is left of the terms without them."""

from typing import TypeAlias

import numpy as np

from edakit.base import memory
from edakit.base.ragged import Ragged, offsets
from edakit.base.types import Integers, Numbers
from edakit.problems.terms import Kind, Terms

Partial: TypeAlias = Integers  # a state for each fixed variable, and -1 for the free ones


def n_left(fixed: Partial) -> int:
    """Return the variables of the problem without the fixed ones. If all are, one stays, and does nothing."""
    return max(int(np.count_nonzero(fixed < 0)), 1)


def complete(fixed: Partial, points: Numbers) -> Numbers:
    """Put the fixed states back into one point or many."""
    free = np.flatnonzero(fixed < 0)
    whole = np.empty((*points.shape[:-1], len(fixed)), points.dtype)
    whole[...] = fixed.clip(0)
    whole[..., free] = points[..., : len(free)]
    return whole


def strip(fixed: Partial, points: Numbers) -> Numbers:
    """Take the fixed variables out of one point or many."""
    return points[..., fixed < 0] if (fixed < 0).any() else np.zeros_like(points[..., :1])


def condition(terms: Terms, fixed: Partial) -> tuple[Terms, Integers]:
    """Return the terms on the free bits, and for each of their scores its place among the old ones.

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
        terms.kind, n_left(fixed), left, table_starts, terms.scores[places], terms.constant, pattern
    ), places


def _slice_tables(terms: Terms, bits: Integers) -> tuple[Integers, Integers]:
    """Return where the smaller tables start, and the old place of each of their cells."""
    scopes, strides = terms.scopes, terms.scopes.strides(np.full(terms.n, 2))
    left, left_strides = scopes.where(bits < 0), strides[bits < 0]
    sizes = 1 << left.lengths
    starts = offsets(sizes)
    owners = np.arange(len(left)).repeat(sizes)
    cells = np.arange(starts[-1]) - starts[owners]
    places = (terms.score_starts[:-1] + scopes.reduce(np.add, strides * bits.clip(0), 0))[owners]
    for from_last in range(left.lengths.max(initial=0)):  # the last variable changes fastest
        is_one = np.flatnonzero(cells >> from_last & 1)
        places[is_one] += left_strides[left.starts[owners[is_one] + 1] - 1 - from_last]
    return starts, places
