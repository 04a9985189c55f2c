"""The method that `solve` uses when none is given."""

import math

import numpy as np

from edakit.algorithms.annealing import PopulationAnnealing
from edakit.algorithms.exact import DynamicProgramming
from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import IMKLH, Walksat
from edakit.algorithms.umda import UMDA
from edakit.base import halt, memory
from edakit.inference.elimination import Elimination
from edakit.inference.sweeps import Polynomial
from edakit.local import KernighanLin
from edakit.problems import AdditiveFunction, MaxSat, Problem
from edakit.search import Algorithm
from edakit.search.limits import Limits

# Beyond these, a population of climbers takes too long to get going.
_MANY_VARIABLES = 3000
_MANY_TERMS = 100_000
_MANY_SPINS, _MANY_SCORES = 50_000, 2_000_000  # and beyond these, the first cycle of annealing
_MAX_KURTOSIS = 10  # of the interactions; that of Gaussian ones is 3
_MAX_TILT = 1.5
# The exact route has nothing to show until it is done, so it must be quick even on a slow machine.
_MANY_CELLS = 4e8
_CELLS_PER_SECOND = 2e8
_CELLS_PER_ITEM = 100  # the cost of setting up one variable of one scope


def choose_algorithm(problem: Problem, limits: Limits) -> Algorithm:
    """Return the algorithm that did best on random problems of this kind."""
    if not isinstance(problem, AdditiveFunction):
        return UMDA(population_size=20, restarts=True)
    if _is_narrow(problem, min(_MANY_CELLS, _CELLS_PER_SECOND * limits.seconds)):
        return DynamicProgramming()
    if isinstance(problem, MaxSat) and _is_about_satisfying(problem):
        return Walksat()
    # Its generations are small steps, so a number of them or of evaluations would end it too soon.
    if min(limits.generations, limits.evaluations) == math.inf and _is_glassy(problem):
        return PopulationAnnealing()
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


def _is_glassy(problem: AdditiveFunction) -> bool:
    """Return whether interactions of one scale rule the function, so that one range of temperatures suits it.

    Penalties break this: they are far larger than the rest, or push most bits one way.
    """
    terms, lengths = problem.terms, problem.terms.scopes.lengths
    if isinstance(problem, MaxSat) or problem.floor != Problem.floor or not 2 <= lengths.max(initial=0) <= 6:
        return False
    if problem.n > _MANY_SPINS or len(terms.scores) > _MANY_SCORES:
        return False
    ranges = (terms.highest - terms.lowest)[lengths > 1]
    squares = (ranges / (ranges.max() or 1)) ** 2
    if (squares**2).mean() > _MAX_KURTOSIS * squares.mean() ** 2 or not squares.any():
        return False
    try:
        return Polynomial(terms, exact=False).tilt <= _MAX_TILT
    except (halt.Halted, memory.TooLargeError):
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
