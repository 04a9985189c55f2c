"""The method that `solve` uses on an additive problem when none is given."""

import math

import numpy as np

from edakit.algorithms import clause_choice as clauses
from edakit.algorithms.annealing.blocks import MAX_SCOPE, descent_bytes
from edakit.algorithms.annealing.renormalization import Renormalization
from edakit.algorithms.clauses.walksat import Walksat
from edakit.algorithms.climbing.hillclimbers import KernighanLin
from edakit.algorithms.climbing.iterated import IMKLH
from edakit.algorithms.climbing.landscape import landscape_bytes
from edakit.algorithms.eda.fda import FDA
from edakit.algorithms.eda.umda import UMDA
from edakit.algorithms.exact import DynamicProgramming, is_narrow
from edakit.algorithms.proving import SearchThenProve
from edakit.algorithms.tabu.matrix import matrix_bytes
from edakit.algorithms.tabu.tabu_search import TabuSearch
from edakit.base import halt, memory
from edakit.base.threads import Workers
from edakit.problems import AdditiveFunction, MaxSat, Problem
from edakit.search import Algorithm
from edakit.search.driver import Driver
from edakit.search.limits import Limits

# Beyond these, a population of climbers takes too long to get going.
_MANY_VARIABLES = 3000
_MANY_TERMS = 100_000
_DENSE_DEGREE, _DENSE_SHARE = 16, 0.04  # the effective neighbours of a variable; and their share of all
_TABU = TabuSearch(rivals=(Renormalization(),))
# Only a population learns which way to trade the heavy items of a knapsack for the light ones.
_TABU_WITH_UMDA = TabuSearch(rivals=(Renormalization(), UMDA(local_search=KernighanLin(), restarts=True)))
_EVEN = 0.995  # the effective degree over the true one, if the couplings are all alike
_BALANCE = 0.5  # the mean coupling of a glass, over the mean size
# Kernighan-Lin flips bits in chains, and so gets round the penalty of a constraint that stops annealing.
_CLIMBS = UMDA(population_size=3, local_search=KernighanLin())
_MANY_TO_TRY, _TRIED_PER_SECOND = 10_000, 1e6  # variables; and those of scopes
# The exact route has nothing to show until it is done, so it must be quick even on a slow machine.
_MANY_CELLS = 4e8
_CELLS_PER_SECOND = 2e8
_SECONDS_PER_ITEM = 3e-6  # of a time limit, below which a vain search for a tree would use too much of it
_FEW_ITEMS = 200_000  # variables of scopes, up to which a dozen generations of annealing are quick


def choose_for_additive(problem: AdditiveFunction, limits: Limits) -> Algorithm:
    """Return the algorithm that did best on random problems of this kind."""
    problem.require_bits()
    # The best searches have few points in ever longer generations, so counts and rules would misjudge them.
    is_counted = min(limits.generations, limits.evaluations) < math.inf or limits.has_rules
    n_items, max_cells = len(problem.terms.scopes.items), min(_MANY_CELLS, _CELLS_PER_SECOND * limits.seconds)
    is_small = problem.n + n_items <= _FEW_ITEMS
    # Choosing a search can take longer than a proof. A target needs none, and a formula may reach its bound.
    plans_first = is_small and limits.target == math.inf and not isinstance(problem, MaxSat)
    if plans_first and is_narrow(problem, max_cells):
        return DynamicProgramming()
    search = None if is_counted else _choose_search(problem, limits.seconds)
    if isinstance(search, Renormalization | TabuSearch):
        if limits.target < math.inf and is_small:
            return SearchThenProve(search=search, generations=12, max_cells=max_cells)
        if _SECONDS_PER_ITEM * (n_items - _FEW_ITEMS) > limits.seconds:
            return search
    elif search is not None and search.climber is None and clauses.is_small(problem):
        return SearchThenProve(search=search, max_cells=max_cells)
    if not plans_first and is_narrow(problem, max_cells):
        return DynamicProgramming()
    return search or _choose_climbers(problem)


def _choose_search(problem: AdditiveFunction, seconds: float) -> Algorithm | None:
    if isinstance(problem, MaxSat):
        if search := clauses.choose_search(problem, seconds):
            return search
        if _is_about_satisfying(problem):
            return None
    if _is_dense(problem):
        return _TABU_WITH_UMDA if _needs_a_population(problem) else _TABU
    return Renormalization() if _suits_annealing(problem, seconds) else None


def _is_dense(problem: AdditiveFunction) -> bool:
    """Return whether the problem has pairs at most, and so many that a full matrix pays."""
    terms, degree = problem.terms, max(_DENSE_DEGREE, _DENSE_SHARE * problem.n)
    if len(terms.size_counts) != 3 or 2 * terms.size_counts[2] < degree * problem.n:
        return False
    return terms.effective_degree >= degree and memory.fits(matrix_bytes(terms) + 2 * descent_bytes(terms))


def _needs_a_population(problem: AdditiveFunction) -> bool:
    """Return whether dense pairs may be the penalty of a weighted sum, and there is room to climb too."""
    terms = problem.terms
    if terms.pair_bias <= _BALANCE or terms.effective_degree * terms.n >= _EVEN * 2 * terms.size_counts[2]:
        return False
    return memory.fits(matrix_bytes(terms) + descent_bytes(terms) + landscape_bytes(terms))


def _choose_climbers(problem: AdditiveFunction) -> Algorithm:
    if isinstance(problem, MaxSat) and _is_about_satisfying(problem):
        return Walksat()
    if problem.n > _MANY_VARIABLES or len(problem.terms.scopes) > _MANY_TERMS:
        return IMKLH()
    return FDA(local_search=KernighanLin(), restarts=True)


def _suits_annealing(problem: AdditiveFunction, seconds: float) -> bool:
    """Return whether descents can take the problem, and no penalties keep single flips from getting on."""
    terms, largest = problem.terms, len(problem.terms.size_counts) - 1
    if largest > MAX_SCOPE or not memory.fits(2 * descent_bytes(terms)):
        return False
    if largest <= 2 and terms.pair_bias <= _BALANCE:
        return True
    if problem.n > _MANY_TO_TRY or len(terms.scopes.items) > _FEW_ITEMS + _TRIED_PER_SECOND * seconds:
        return problem.floor == Problem.floor
    try:
        return _typical_first(problem, Renormalization()) >= _typical_first(problem, _CLIMBS)
    except memory.TooLargeError:
        return True


def _typical_first(problem: AdditiveFunction, algorithm: Algorithm) -> float:
    """Return the median score of generation 0. The seed is fixed, so the choice is the problem's alone."""
    driver = Driver(problem, algorithm, Limits(problem, None, None, None, 0, ()), 0, None)
    driver.step(Workers(), halt.condition())
    generation = driver.record.generation
    return -math.inf if generation is None else float(np.median(generation.scores))


def _is_about_satisfying(formula: MaxSat) -> bool:
    """Return whether the hard clauses are hard to keep, or all clauses may well be satisfiable.

    Where many clauses must stay broken, Walksat's forced flips do more harm than good.
    """
    lengths = formula.terms.scopes.lengths
    return bool((lengths[formula.n_soft_terms :] > 2).any()) or clauses.may_be_satisfiable(formula)
