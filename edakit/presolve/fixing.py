"""The reduction that takes out variables whose best bits are known."""

import numpy as np

from edakit.bits import Population
from edakit.presolve.reduction import Reduction
from edakit.problems import AdditiveFunction
from edakit.problems.fixed import Partial, strip


class Fixing(Reduction):
    """The `problem` without the variables that are `fixed`."""

    def __init__(self, problem: AdditiveFunction, fixed: Partial) -> None:
        self.problem, self._fixed = problem.without(fixed), fixed

    def lift(self, points: Population) -> Population:
        return lift(self._fixed, points)

    def project(self, points: Population) -> Population:
        return Population(np.ascontiguousarray(strip(self._fixed, points.words.T).T), points.size)


def lift(fixed: Partial, points: Population) -> Population:
    """Put the fixed bits back into a population."""
    whole, free = Population.zeros(points.size, len(fixed)), np.flatnonzero(fixed < 0)
    whole.words[fixed == 1] = ~np.uint64(0)
    whole.words[free] = points.words[: len(free), : whole.words.shape[1]]
    return whole
