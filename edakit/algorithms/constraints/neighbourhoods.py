"""Choices of the few variables that an exact search may change."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from edakit.algorithms.constraints.prices import Prices
from edakit.algorithms.constraints.program import Program
from edakit.base.types import Bits, Floats, Integers

_DOUBT = 1e-4  # of the typical cost: the loss of a variable that the relaxation is sure of, but only just


class Knowledge(NamedTuple):
    """What a choice goes by. The `candidates` are the variables that reduced costs have not fixed."""

    program: Program
    prices: Prices
    relaxed: Floats
    best: Bits
    candidates: Integers

    def losses(self, x: Bits, rng: np.random.Generator) -> Floats:
        """Return about what the relaxation expects each variable's leaving `x` to cost, with some noise."""
        doubt = _DOUBT * (np.abs(self.program.costs).mean() or 1)
        agreement = 1 - np.abs(x - self.relaxed)
        losses = np.where(x, self.prices.reduced, -self.prices.reduced) + doubt * (2 * agreement - 1.5)
        return np.asarray(losses * rng.random(len(x)))


#: Returns up to so many free variables, and the point that holds the others.
Neighbourhood: TypeAlias = Callable[[Knowledge, int, np.random.Generator], tuple[Integers, Bits]]


def _lowest(variables: Integers, keys: Floats, size: int) -> Integers:
    return variables[np.argsort(keys[variables], kind="stable")[:size]]


def core(known: Knowledge, size: int, rng: np.random.Generator) -> tuple[Integers, Bits]:
    """Round the relaxation, and free what it is least sure of (RENS, Berthold 2014), or loses least by."""
    rounded = (known.relaxed > 0.5).astype(np.uint8)
    keys = np.abs(known.losses(rounded, rng))
    keys[np.abs(known.relaxed - rounded) > 0.01] = 0
    return _lowest(known.candidates, keys - 1e-9 * np.abs(known.relaxed - rounded), size), rounded


def disagreement(known: Knowledge, size: int, rng: np.random.Generator) -> tuple[Integers, Bits]:
    """Free the variables in which the relaxation most objects to the best point (RINS, Danna et al. 2005)."""
    return _lowest(known.candidates, known.losses(known.best, rng), size), known.best


def region(known: Knowledge, size: int, rng: np.random.Generator) -> tuple[Integers, Bits]:
    """Take ones out of the best point in rows that lie together, and free what could take their place."""
    program, losses = known.program, known.losses(known.best, rng)
    ones = np.flatnonzero(known.best)
    if not ones.size:
        return disagreement(known, size, rng)
    # The chance that a random walk from one variable, through rows, is at another.
    links = abs(program.matrix).astype(bool)
    row_lengths, degrees = np.diff(links.indptr).clip(1), np.diff(program.columns.indptr).clip(1)
    nearness = np.zeros(program.n)
    nearness[rng.choice(ones)] = 1
    for _ in range(3):
        nearness += (links @ nearness / row_lengths) @ links / degrees
    others = known.candidates[known.best[known.candidates] == 0]
    share = max(len(ones) / (len(ones) + len(others)), rng.uniform(0.1, 0.4))
    taken = _lowest(ones, -(nearness + 1e-12) * (1 + rng.random(program.n)), max(int(share * size), 1))
    # A replacement should fit into the rows that were vacated.
    is_taken = np.zeros(program.n, bool)
    is_taken[taken] = True
    overlap = (links @ is_taken).astype(float) @ links / degrees
    ranks = np.empty(program.n)
    ranks[np.argsort(losses, kind="stable")] = np.arange(1, program.n + 1)
    keys = ranks / (overlap * overlap * overlap + 1e-9)
    return np.concatenate([taken, _lowest(others, keys, size - len(taken))]), known.best
