"""The method that `solve` uses on a black box when none is given."""

from edakit.algorithms.black_box.decomposer import SAMPLER, Decomposer
from edakit.problems import BlackBox, Problem
from edakit.search import Algorithm
from edakit.search.limits import Limits

_LEAST_EFFORT = 50  # evaluations for each variable; terms of five bits take 20 to 100
_MANY_VARIABLES = 20_000  # beyond which even one climb takes too long to get going


def default_for_black_box(problem: Problem, limits: Limits) -> Algorithm:
    """Return a Decomposer if the budget pays for learning, with a part of it kept for the fallback."""
    effort, noisy = limits.evaluations / problem.n, isinstance(problem, BlackBox) and problem.noisy
    # Stopping rules look at a population, which batches of probes are not.
    if noisy or limits.has_rules or effort < _LEAST_EFFORT or problem.n > _MANY_VARIABLES:
        return SAMPLER
    return Decomposer(effort=min(Decomposer.effort, 0.75 * effort))
