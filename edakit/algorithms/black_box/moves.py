"""The neighbours of a point, for searches that have to ask for the value of each."""

import numpy as np

from edakit.algorithms.black_box._moves import Moves
from edakit.base import memory
from edakit.base.ragged import offsets
from edakit.base.types import Indices
from edakit.bits import Space

_BYTES_PER_MOVE = 64  # while they are listed


def single_moves(space: Space) -> Moves:
    """Return the moves that change one variable, in the order of the variables.

    A bit is flipped. A range steps down or up by a power of two, the longest steps first, so that a few
    trials find its best value on a smooth function. Any other variable takes each of its states.
    """
    if space.counts is None:
        return Moves(np.arange(space.n, dtype=np.int32))
    is_range = np.zeros(space.n, bool) if space.ordered is None else space.ordered.astype(bool)
    n_digits = np.diff(space.starts)
    counts = np.where(is_range, 2 * n_digits, space.counts)
    memory.require(_BYTES_PER_MOVE * int(counts.sum()), "listing all states", "describe numbers by a range")
    variables = np.arange(space.n, dtype=np.int32).repeat(counts)
    amounts = np.arange(len(variables)) - offsets(counts)[variables]
    is_step = is_range[variables]
    n_halvings, is_upward = np.divmod(amounts[is_step], 2)
    amounts[is_step] = (2 * is_upward - 1) << (n_digits[variables[is_step]] - 1 - n_halvings)
    return Moves(variables, (amounts, is_step.view(np.uint8), space.counts, space.starts))


def coarse_to_fine(moves: Moves, orders: Indices) -> Indices:
    """Return rows of moves, in which the steps of all ranges shrink together, from their longest."""
    if moves.details is None:
        return orders
    _, is_step, _, _ = moves.details
    places = np.arange(len(moves)) - np.searchsorted(moves.variables, moves.variables)
    n_halvings = is_step * (places // 2)
    return np.take_along_axis(orders, np.argsort(n_halvings[orders], kind="stable"), axis=1)
