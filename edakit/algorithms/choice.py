"""The method that `solve` uses when none is given."""

from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import Walksat
from edakit.algorithms.umda import UMDA
from edakit.local import KernighanLin
from edakit.problems import AdditiveFunction, MaxSat, Problem
from edakit.search import Algorithm


def choose_algorithm(problem: Problem, max_evaluations: float) -> Algorithm:
    """Return the algorithm that measured best on this kind of problem."""
    if isinstance(problem, MaxSat):
        return Walksat()
    if isinstance(problem, AdditiveFunction):
        return FDA(local_search=KernighanLin(), restarts=True)
    return UMDA(restarts=True)
