"""Clause weighting."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from edakit.algorithms.clauses.weights import FIRM, GENTLE, Report, WeightedClauses
from edakit.base import checks, memory
from edakit.base.types import Bits, Integers
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems import MaxSat
from edakit.problems.formulation import Formulation
from edakit.problems.maxsat import require_formula
from edakit.problems.terms import Terms
from edakit.search import Algorithm
from edakit.search.strategy import Strategy

_REGIMES = {"firm": FIRM, "gentle": GENTLE}
_FEW_BROKEN = 0.02  # of the soft clauses
_TURNS = 4  # generations, of which one goes to the regime that seems the less suitable
_STINT = 10_000  # the work for each variable and literal, after which a second search joins
_MAX_SEARCHES = 8
_VISIT_WORK = 2.5  # nanoseconds


@dataclass(frozen=True, kw_only=True)
class ClauseWeighting(Algorithm):
    """Flip greedily, and at a local optimum raise the weights of broken clauses until it is none.

    It takes a `MaxSat` problem. Raised weights fade again. Generations grow longer, and in a long run
    up to 8 searches go on side by side, which `workers` share.

    Parameters
    ----------
    regime : {"auto", "firm", "gentle"}, default "auto"
        "firm" raises weights steeply, which suits a formula of which nearly all clauses can hold. "gentle"
        stays close to the true weights, and relies on forced flips. "auto" runs both, with three quarters
        of the work for "firm" while the best point is infeasible or breaks up to 2% of the soft clauses,
        and otherwise for "gentle".

    Examples
    --------
    >>> import edakit as ek
    >>> formula = ek.MaxSat([[-1], [-2], [-3]], [2, 3, 2], hard=[[1, 2], [2, 3]])
    >>> ek.solve(formula, ek.ClauseWeighting(), rng=1).x
    array([0, 1, 0])
    """

    regime: Literal["auto", "firm", "gentle"] = "auto"

    def __post_init__(self) -> None:
        checks.choice("regime", self.regime, ("auto", *_REGIMES))

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return _Searches(
            require_formula(formulation.problem, "ClauseWeighting"), formulation.terms, self.regime
        )


class _Searches(Strategy):
    """Each regime has its own searches, with a row of bits and a row of weights for each."""

    _saved = "_searches", "_turn", "_work", "_is_nearly_satisfied", "_best"
    heeds_goal = True

    def __init__(self, formula: MaxSat, terms: Terms, regime: str) -> None:
        self._clauses, self._n, self._regime = WeightedClauses(formula, terms), formula.n, regime
        self._searches: dict[str, tuple[Bits, Integers]] = {}
        self._turn, self._work = 0, 0
        self._is_nearly_satisfied = formula.n_soft_terms == 0 or formula.forbidden is None
        self._best = -math.inf
        self.work = _VISIT_WORK * self._length()

    def _length(self) -> int:
        """Return the visits of clauses in a search of the next generation. They double up to a cap."""
        size = self._clauses.size
        first = min(30 * size, 2_000_000 + size)
        longest = min(2000 * size, 3_000_000 + 8 * size)  # a few milliseconds, and a few looks at everything
        return min(first + self._work, longest)

    def propose(self, rng: np.random.Generator) -> Population:
        clauses, regime, size = self._clauses, self._regime, self._clauses.size
        if regime == "auto":
            regime = "firm" if self._is_nearly_satisfied != (self._turn % _TURNS == _TURNS - 1) else "gentle"
        count = self.n_side_by_side(self._work / (_STINT * size), _MAX_SEARCHES)
        work = self._length()
        n_bytes = count * (52 * len(clauses.bases) + 32 * self._n)
        memory.require(n_bytes, "the clauses' weights", "use Walksat")
        if regime in self._searches:
            points, weights = self._searches[regime]
        else:
            start = (
                self.generation.points.point(0) if self._turn else (rng.random(self._n) < 0.5).view(np.uint8)
            )
            points, weights = start[None], clauses.bases[None]
        copied = np.arange(count) % len(points)
        points, weights, bests = (
            points.take(copied, 0),
            weights.take(copied, 0),
            np.empty((count, self._n), np.uint8),
        )
        seeds = rng.bit_generator.random_raw(count).tolist()

        def search(i: int) -> Report:
            x, own = points[i].copy(), weights[i].copy()  # or else threads would fight over cache lines
            report = clauses.search(_REGIMES[regime], x, own, bests[i], work, self.goal, seeds[i])
            points[i], weights[i] = x, own
            return report

        self._step = regime, (points, weights), work, self.workers.map(search, range(count))
        self.work = _VISIT_WORK * count * work
        return Population.from_bits(bests)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        regime, searches, work, reports = self._step
        winner = int(climbed.scores.argmax())
        self.generation, self._searches[regime] = climbed, searches
        if self._turn == 0:  # the point may be an x0
            searches[0][0] = climbed.points.point(winner)
        if climbed.scores[winner] > self._best:
            self._best = climbed.scores.item(winner)
            _, n_soft, n_hard = reports[min(winner, len(reports) - 1)]
            self._is_nearly_satisfied = n_hard > 0 or n_soft <= _FEW_BROKEN * self._clauses.n_soft
        self._turn, self._work = self._turn + 1, self._work + work
        record.counters["flips"] += sum(report.n_flips for report in reports)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for points, weights in self._searches.values():
            shapes = (len(points), self._n), (len(points), len(self._clauses.bases))
            if (points.shape, weights.shape) != shapes or points.max() > 1:
                raise ValueError("the checkpoint does not fit the problem")
