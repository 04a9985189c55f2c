"""The exact optimum of a problem of small width."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from edakit.base import halt, memory
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.inference.elimination import Elimination
from edakit.problems import AdditiveFunction
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.strategy import Strategy

_CELLS_PER_ITEM = 100  # the cost of setting up one variable of one scope


class _Optimum(Strategy):
    exact, _saved = True, ()

    def __init__(self, problem: AdditiveFunction) -> None:
        self._elimination = Elimination.of(problem)
        self._scores = problem.terms.as_tables().scores
        self._elimination.require_memory(keep_messages=False)

    def propose(self, rng: np.random.Generator) -> Population:
        return Population.from_bits(self._elimination.best(self._scores, 1))

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation = climbed


@dataclass(frozen=True)
class DynamicProgramming(Algorithm):
    """Find the optimum of an additive problem on a junction tree, and so prove it (Prop. 2.7).

    Time and memory grow exponentially with the tree's width, which ``JunctionTree.size`` tells.

    Examples
    --------
    >>> import edakit as ek
    >>> result = ek.solve(ek.problems.hoens_ising(15, 4), ek.DynamicProgramming())
    >>> round(result.fun, 6), result.optimal
    (-164.473406, True)
    """

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        formulation.require_terms("DynamicProgramming")
        return _Optimum(cast(AdditiveFunction, formulation.problem))


def is_narrow(problem: AdditiveFunction, max_cells: float) -> bool:
    """Return whether a junction tree for the problem is cheap."""
    problem.require_bits()
    lengths = problem.terms.scopes.lengths
    n_entries = np.exp2(np.minimum(lengths, 100.0)).sum()
    max_cells -= _CELLS_PER_ITEM * lengths.sum() + 10 * n_entries
    try:
        plan = Elimination.of(problem, max_cells) if max_cells > 0 else None
        if plan is None or plan.tree is None or plan.tree.effort > max_cells:
            return False
        return memory.fits(plan.n_bytes(keep_messages=False))
    except (halt.Halted, memory.TooLargeError):  # a run that is over still needs an algorithm for its result
        return False
