"""The method that `solve` uses when none is given."""

import numpy as np

from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import IMKLH, Walksat
from edakit.algorithms.umda import UMDA
from edakit.local import KernighanLin
from edakit.problems import AdditiveFunction, MaxSat, Problem
from edakit.search import Algorithm

# Beyond these, a population of climbers takes too long to get going.
_MANY_VARIABLES = 3000
_MANY_TERMS = 100_000


def choose_algorithm(problem: Problem) -> Algorithm:
    """Return the algorithm that did best on random problems of this kind."""
    if not isinstance(problem, AdditiveFunction):
        return UMDA(population_size=20, restarts=True)
    if isinstance(problem, MaxSat) and _is_about_satisfying(problem):
        return Walksat()
    if problem.n > _MANY_VARIABLES or len(problem.terms.scopes) > _MANY_TERMS:
        return IMKLH()
    return FDA(local_search=KernighanLin(), restarts=True)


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
