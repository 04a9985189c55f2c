"""The method that `solve` uses on a black box when none is given."""

from edakit.algorithms.black_box.decomposer import Decomposer, sampler_for
from edakit.problems import BlackBox, Problem
from edakit.problems.fixed import space_left
from edakit.search import Algorithm
from edakit.search.limits import Limits

_LEAST_EFFORT = 50  # evaluations for each variable; terms of five bits take 20 to 100
_MANY_VARIABLES = 20_000  # beyond which even one climb takes too long to get going
_LEARNING_SHARE = 0.75  # of the budget


def default_for_black_box(problem: Problem, limits: Limits) -> Algorithm:
    """Return a Decomposer if the budget pays for learning, with a part of it kept for the fallback."""
    noisy = isinstance(problem, BlackBox) and problem.noisy
    space = problem.space if problem.fixed is None else space_left(problem.space, problem.fixed)
    # Stopping rules look at a population, which batches of probes are not.
    if noisy or limits.has_rules or problem.n > _MANY_VARIABLES:
        return sampler_for(space)
    if limits.evaluations < _LEAST_EFFORT * problem.n:
        return sampler_for(space) if space.is_bits else Decomposer(effort=0)
    evaluations_per_bit = limits.evaluations / problem.space.n_bits
    return Decomposer(effort=min(Decomposer.effort, _LEARNING_SHARE * evaluations_per_bit))
