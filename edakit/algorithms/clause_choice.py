"""The search that `solve` uses on a formula."""

import math

import numpy as np

from edakit.algorithms.annealing.renormalization import Renormalization
from edakit.algorithms.clauses.bit_parallel_walk import ParallelWalk
from edakit.algorithms.clauses.clause_weighting import ClauseWeighting
from edakit.algorithms.clauses.survey_decimation import SurveyDecimation
from edakit.algorithms.clauses.walksat import Walksat
from edakit.problems import AdditiveFunction, MaxSat
from edakit.search import Algorithm

_FEW_LITERALS = 20_000
_MANY_VARIABLES = 1500  # from which the length of a walk counts for more than the number of walks
_EASY_RATIO = 4.1  # of clauses to variables in random 3-SAT, whose threshold is 4.27
_SEARCHED_PER_SECOND, _DECIMATED_PER_SECOND = 1_000_000, 100_000  # literals, even on a slow machine
_MAX_WEIGHT = 5  # times the mean
_SPREAD = 0.3  # by which the variance of the literals' degrees may differ from their mean


def is_small(problem: AdditiveFunction) -> bool:
    """Return whether a few generations of search cost no more than planning a junction tree might."""
    return problem.n + len(problem.terms.scopes.items) <= _FEW_LITERALS


def choose_search(formula: MaxSat, seconds: float) -> Algorithm | None:
    """Return the search that did best on generated formulas of this shape.

    A time limit that would cut into its first generations gives None: only a climber keeps unfinished work.
    """
    if len(formula.terms.scopes.items) > _FEW_LITERALS + _SEARCHED_PER_SECOND * seconds:
        return None
    n, lengths = formula.n, formula.terms.scopes.lengths
    if not may_be_satisfiable(formula):
        return Renormalization() if _is_glass(formula) else ClauseWeighting()
    if not _looks_random(formula):
        return ClauseWeighting()
    if n < _MANY_VARIABLES:
        return ParallelWalk() if lengths[0] == 3 else ClauseWeighting()
    if lengths[0] != 3 or len(lengths) < _EASY_RATIO * n:
        return Walksat()
    return SurveyDecimation() if 3 * len(lengths) <= _DECIMATED_PER_SECOND * seconds else ParallelWalk()


def may_be_satisfiable(formula: MaxSat) -> bool:
    """Return whether at least one solution is expected if the clauses are independent."""
    counts = enumerate(formula.terms.size_counts[1:64], 1)  # longer clauses cost no bit
    return formula.n + sum(count * math.log2(1 - 0.5**length) for length, count in counts) >= 0


def _is_glass(formula: MaxSat) -> bool:
    """Return whether the formula is a large quadratic form with weights of one scale."""
    terms = formula.terms
    if formula.n < _MANY_VARIABLES or formula.n_soft_terms < len(terms.scopes):
        return False
    if len(terms.size_counts) > 3:
        return False
    return bool(formula.weights.max() <= _MAX_WEIGHT * formula.weights.mean())


def _looks_random(formula: MaxSat) -> bool:
    """Return whether the clauses are alike in length and weight, and the literals' degrees as by chance."""
    lengths, lowest = formula.terms.scopes.lengths, formula.terms.lowest
    if not len(lengths) or (lengths != lengths[0]).any() or (lowest != lowest[0]).any():
        return False
    degrees, mean = np.bincount(formula.literals), len(lengths) * int(lengths[0]) / (2 * formula.n)
    variance = int(degrees @ degrees) / (2 * formula.n) - mean**2
    return abs(variance - mean) < _SPREAD * mean
