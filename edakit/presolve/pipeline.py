"""The reductions, applied in turn for as long as they pay."""

import math
from collections.abc import Callable

from edakit.base import halt
from edakit.bits import Population
from edakit.presolve.components import fix_small_parts
from edakit.presolve.forced import fix_forced
from edakit.presolve.low_degree import eliminate
from edakit.presolve.reduction import Reduction
from edakit.problems.formulation import Formulation

#: Each with the most times that it is applied in a row. The last goes on to its own end.
_REDUCTIONS: list[tuple[Callable[[Formulation], Reduction | None], int]] = [
    (fix_forced, 8),
    (fix_small_parts, 1),
    (eliminate, 1),
]
_WORTH_A_PASS = 0.01  # of the variables; a reduction that removes fewer is not applied again
_WORTH_A_NEW_START = 0.05  # of the variables; with fewer removed, the searches had better go on
_CALL_WORK, _ITEM_WORK = 400_000, 150  # nanoseconds


class Presolved(Reduction):
    """Several reductions, one after the other.

    Attributes
    ----------
    formulation : Formulation
        Of the smaller problem.
    bound : int or float
        A score that no feasible point of the original beats.
    """

    def __init__(self, steps: list[Reduction]) -> None:
        self._steps = steps
        self.problem = steps[-1].problem
        self.problem.is_presolved = True
        self.formulation = Formulation(self.problem)
        self.scale = math.prod(step.scale for step in steps)
        highest = self.problem.highest_score
        self.bound = highest // self.scale if isinstance(highest, int) else highest / self.scale

    def lift(self, points: Population) -> Population:
        for step in reversed(self._steps):
            points = step.lift(points)
        return points

    def project(self, points: Population) -> Population:
        for step in self._steps:
            points = step.project(points)
        return points


def presolve_work(formulation: Formulation) -> float:
    """Return about the nanoseconds that `presolve` takes."""
    return _CALL_WORK + _ITEM_WORK * formulation.size


def presolve(formulation: Formulation) -> Presolved | None:
    """Return a smaller problem with the same optimum, if there is one that is worth it."""
    if formulation.additive.is_rounded:  # what holds for its terms may not hold for itself
        return None
    n_original, steps = formulation.n, []
    for reduce, max_passes in _REDUCTIONS:
        for _ in range(max_passes):
            halt.check()
            n_before, step = formulation.n, reduce(formulation)
            if step is None:
                break
            steps.append(step)
            formulation = Formulation(step.problem)
            if formulation.n > (1 - _WORTH_A_PASS) * n_before:
                break
    left = formulation.additive
    is_worth_it = left.n <= (1 - _WORTH_A_NEW_START) * n_original or left.highest_score < left.floor
    return Presolved(steps) if steps and is_worth_it else None
