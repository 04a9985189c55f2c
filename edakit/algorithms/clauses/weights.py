"""Greedy search that leaves a local optimum by raising the weights of its broken clauses."""

from typing import NamedTuple, TypedDict, cast

import numpy as np

from edakit.algorithms.clauses import _walk
from edakit.algorithms.climbing import landscape
from edakit.base import checks
from edakit.base.types import Bits, Integers
from edakit.problems import MaxSat
from edakit.problems.terms import Terms

_UNIT = 2**16  # the mean base weight of a soft clause
_HARD_BASE = _UNIT // 4  # low, so that the search may cross infeasible points


class Regime(TypedDict):
    """What happens at a local optimum. ``_weighting.pxd`` has the same fields."""

    soft_rise: float  # in units of the clause's base weight
    n_raised: int  # of the broken soft clauses, if no hard one is broken
    hard_rise: float
    hard_growth: float  # a further rise, in units of the present weight
    period: float  # the rises for each clause, after which all weights fade
    fades_when_infeasible: bool  # whether the rises of hard clauses count towards that
    soft_kept: float  # of a weight's excess over its base, when it fades
    hard_kept: float
    kick: float  # the chance that a variable of a broken clause is flipped at once
    noise: float  # the chance that this is a random one, and not the best
    tenure: int  # the most steps for which a flip cannot be undone


#: For formulas of which nearly all clauses can hold. The weights do the steering.
FIRM = Regime(
    soft_rise=0.5,
    n_raised=64,
    hard_rise=2,
    hard_growth=0,
    period=2.5,
    fades_when_infeasible=True,
    soft_kept=0.5,
    hard_kept=0.5,
    kick=0.5,
    noise=0.3,
    tenure=2,
)
#: For those of which many must stay broken. The weights stay close to the true ones.
GENTLE = Regime(
    soft_rise=0.025,
    n_raised=2,
    hard_rise=0.12,
    hard_growth=0.035,
    period=0.04,
    fades_when_infeasible=False,
    soft_kept=0.5,
    hard_kept=0.82,
    kick=0.9,
    noise=0.25,
    tenure=3,
)


class Report(NamedTuple):
    """The flips of a stretch of search, and the clauses that its best point breaks."""

    n_flips: int
    n_soft_broken: int
    n_hard_broken: int


class WeightedClauses:
    """The `terms` of a formula, with the weight from which each clause starts."""

    def __init__(self, formula: MaxSat, terms: Terms) -> None:
        self._landscape = landscape.clauses(terms, bound_gains=False)
        self.n_soft = formula.n_soft_terms
        is_exact = formula.terms.scores.dtype == np.int64  # or else the costs are scaled
        self._top = formula.signed(cast(int, formula.bound)) if is_exact else None
        costs = self._landscape.scores
        soft = costs[: self.n_soft]
        self.bases = (costs > 0) * _HARD_BASE
        self.bases[: self.n_soft] = np.ceil(soft * (_UNIT * self.n_soft / (int(soft.sum()) or 1)))
        #: The work of looking at everything once.
        self.size = formula.n + len(self._landscape.links.items)

    def search(
        self, regime: Regime, x: Bits, weights: Integers, best: Bits, work: int, goal: float, seed: int
    ) -> Report:
        """Carry `x` and `weights` forward in place, and write the best point on the way into `best`.

        With integer weights, it ends early at the score `goal`.
        """
        enough = 0 if self._top is None else int(min(max(self._top - goal, 0), checks.INT64_MAX))
        arrays = self.bases, regime, x, weights, best
        return Report(*_walk.weigh_from(self._landscape, self.n_soft, *arrays, work, enough, seed))
