"""The method that `solve` uses when none is given."""

import numpy as np

from edakit.algorithms.exact import DynamicProgramming
from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import IMKLH, Walksat
from edakit.algorithms.umda import UMDA
from edakit.base import halt, memory
from edakit.inference.elimination import Elimination
from edakit.local import KernighanLin
from edakit.problems import AdditiveFunction, MaxSat, Problem
from edakit.search import Algorithm

# Beyond these, a population of climbers takes too long to get going.
_MANY_VARIABLES = 3000
_MANY_TERMS = 100_000
# The exact route has nothing to show until it is done, so it must be quick even on a slow machine.
_MANY_CELLS = 4e8
_CELLS_PER_SECOND = 2e8
_CELLS_PER_ITEM = 100  # the cost of setting up one variable of one scope


def choose_algorithm(problem: Problem, time_limit: float) -> Algorithm:
    """Return the algorithm that did best on random problems of this kind."""
    if not isinstance(problem, AdditiveFunction):
        return UMDA(population_size=20, restarts=True)
    if _is_narrow(problem, min(_MANY_CELLS, _CELLS_PER_SECOND * time_limit)):
        return DynamicProgramming()
    if isinstance(problem, MaxSat) and _is_about_satisfying(problem):
        return Walksat()
    if problem.n > _MANY_VARIABLES or len(problem.terms.scopes) > _MANY_TERMS:
        return IMKLH()
    return FDA(local_search=KernighanLin(), restarts=True)


def _is_narrow(problem: AdditiveFunction, max_cells: float) -> bool:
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


def _is_about_satisfying(formula: MaxSat) -> bool:
    """Return whether the hard clauses are hard to keep, or all clauses may well be satisfiable.

    Where many clauses must stay broken, Walksat's forced flips do more harm than good.
    """
    lengths = formula.terms.scopes.lengths
    if (lengths[formula.n_soft_terms :] > 2).any():
        return True
    counts = np.bincount(lengths)[1:]
    log_n_solutions = formula.n + counts @ np.log2(1 - 0.5 ** np.arange(1, len(counts) + 1))  # if independent
    return bool(log_n_solutions >= 0)
