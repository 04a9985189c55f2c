"""Climbing on a black box, which has to be asked for the value of each neighbour."""

import numpy as np

from edakit.base import memory
from edakit.base.types import Integers, Words
from edakit.bits.rows import flip
from edakit.problems import BlackBox
from edakit.search.climber import Ascent


class FirstAscent(Ascent):
    """Tries the variables in a cycle, until all have failed in a row."""

    def __init__(self, problem: BlackBox, row: Words, score: float) -> None:
        super().__init__(problem, row, score)
        self._variable, self._n_idle, self._allowed = -1, 0, self._may_flip(row)

    def wanted(self) -> Words | None:
        while self._n_idle < self.problem.n:
            self._variable, self._n_idle = (self._variable + 1) % self.problem.n, self._n_idle + 1
            if self._allowed[self._variable]:
                self._tried = _neighbours(self.row, np.array([self._variable]))
                return self._tried
        return None

    def take(self, scores: list[float]) -> None:
        if scores[0] > self.score:
            self.row, self.score, self._n_idle = self._tried[0], scores[0], 1
            self._allowed = self._may_flip(self.row)
            self.n_flips += 1


class Passes(Ascent):
    """Kernighan-Lin passes of `max_flips` (Alg. 8.2). With one flip, that is steepest ascent."""

    def __init__(self, problem: BlackBox, row: Words, score: float, max_flips: int) -> None:
        super().__init__(problem, row, score)
        self._max_flips = max_flips
        self._begin_pass()

    def _begin_pass(self) -> None:
        self._here, self._flipped, self._improved = self.row, np.zeros(self.problem.n, bool), False

    def wanted(self) -> Words | None:
        while True:
            self._candidates = np.flatnonzero(self._may_flip(self._here) & ~self._flipped)
            if self._candidates.size and np.count_nonzero(self._flipped) < self._max_flips:
                return _neighbours(self._here, self._candidates)
            if not self._improved:
                return None
            self._begin_pass()
            self.n_phases += 1

    def take(self, scores: list[float]) -> None:
        best = max(scores)
        chosen = self._candidates[[scores.index(best)]]
        self._here, self._flipped[chosen] = _neighbours(self._here, chosen)[0], True
        self.n_flips += 1
        if best > self.score:
            self.row, self.score, self._improved = self._here, best, True


def _neighbours(row: Words, variables: Integers) -> Words:
    memory.require(4 * len(variables) * row.nbytes, "listing a point's neighbours", "use FirstAscent")
    rows = np.repeat(row[None], len(variables), axis=0)
    flip(rows, np.arange(len(variables)), variables)
    return rows
