"""The exact optimum of a problem of small width."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edakit.base import checks, memory
from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.graphs.triangulation import MAX_WIDTH
from edakit.inference.elimination import Elimination
from edakit.problems.formulation import Formulation
from edakit.problems.problem import UnfitError
from edakit.search import Algorithm
from edakit.search.member import Entry
from edakit.search.portfolio import Turns
from edakit.search.strategy import Strategy


class _Plan(NamedTuple):
    """One search for a tree. With fewer `max_cells` it gives up sooner."""

    max_cells: float
    is_thorough: bool  # or else it tries only the orders that suit chains, trees and grids
    delay: float  # the work that a run must have done besides, before this is worth a try


# Work is counted in about nanoseconds. A larger tree is sought once a run could have afforded the last limit.
_PLANS = _Plan(4e8, False, 0), _Plan(4e8, True, 5e6), _Plan(2e10, True, 1e10), _Plan(math.inf, True, 1e11)
_PLAN_CALL_WORK, _SWEEP_ITEM_WORK, _THOROUGH_ITEM_WORK = 200_000, 200, 2000
_THOROUGH_ODDS = 4  # against its finding a tree where the sweeps have found none
_DENSE_ODDS = 30  # against a narrow problem with so many terms, most of which would have to repeat
_CELL_WORK, _ENTRY_WORK = 0.7, 10  # for each cell of the tree, and each of the terms' own tables
_LISTING_WORK = 50_000  # for each further point, besides a look at the problem
_MAX_TIES = 1024  # points that rounding may have put in the wrong order, and that are all evaluated


@dataclass(frozen=True)
class DynamicProgramming(Algorithm):
    """Find the optimum of an additive problem on a junction tree, and so prove it (Prop. 2.7).

    Time and memory grow exponentially with the tree's width, which ``JunctionTree.size`` tells. With
    ``keep``, it lists the very best points.

    Examples
    --------
    >>> import edakit as ek
    >>> result = ek.solve(ek.problems.hoens_ising(15, 4), ek.DynamicProgramming())
    >>> round(result.fun, 6), result.optimal
    (-164.473406, True)
    """

    anytime = False

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return _Optimum(formulation, _PLANS)

    def setup_work(self, formulation: Formulation) -> float:
        return 0  # planning is a step of its own


@dataclass(frozen=True)
class NarrowProof(DynamicProgramming):
    """Dynamic programming that tries only once, for a tree of up to `max_cells`."""

    max_cells: float

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return _Optimum(formulation, (_Plan(self.max_cells, True, 0),))


@dataclass(frozen=True, kw_only=True)
class SearchThenProve(Algorithm):
    """Search for a few generations, and then prove the optimum if the problem is narrow, or else search on.

    It is a `Portfolio` of the `search` and `DynamicProgramming`, whose turn is fixed.

    Parameters
    ----------
    search : Algorithm
    generations : int, default 6
        Before the one of `DynamicProgramming`.
    max_cells : float, default 4e8
        The largest junction tree that counts as narrow.

    Examples
    --------
    >>> import edakit as ek
    >>> formula = ek.problems.random_sat(20, 200, rng=1)
    >>> result = ek.solve(formula, ek.SearchThenProve(search=ek.ClauseWeighting()), rng=1)
    >>> result.optimal, result.nit
    (True, 6)
    """

    search: Algorithm
    generations: int = 6
    max_cells: float = 4e8

    def __post_init__(self) -> None:
        checks.instance("search", self.search, Algorithm, "an algorithm, such as ClauseWeighting()")
        checks.integer("generations", self.generations, 1)
        checks.real("max_cells", self.max_cells, 0)

    @property
    def needs_values(self) -> bool:
        return self.search.needs_values

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        formulation.require_terms("SearchThenProve")
        proof = Entry(NarrowProof(self.max_cells), share=math.inf, delay=self.generations)
        return Turns([Entry(self.search), proof], formulation)


class _Optimum(Strategy):
    """Its steps try the `plans` in turn, until a tree takes less than another plan. The last step uses it."""

    _elimination: Elimination  # of the best plan
    _saved = "_n_tried", "_best_plan", "_is_done", "exact"

    def __init__(self, formulation: Formulation, plans: tuple[_Plan, ...]) -> None:
        formulation.require_terms("DynamicProgramming")
        self._formulation, self._problem, self._plans = formulation, formulation.additive, plans
        self._n_tried, self._is_done = 0, False
        self._best_plan: int | None = None
        self._tree_work = math.inf
        self._proves = False  # whether the last proposal does

    def _plan_work(self, plan: _Plan) -> float:
        item_work = _THOROUGH_ITEM_WORK if plan.is_thorough else _SWEEP_ITEM_WORK
        return _PLAN_CALL_WORK + item_work * self._formulation.size

    def _next_plan_work(self) -> float:
        """Return the work after which the next plan is worth it. A tree so far can only be beaten at once."""
        if self._n_tried == len(self._plans) or (self._best_plan is not None and self._n_tried > 1):
            return math.inf
        plan = self._plans[self._n_tried]
        is_dense = self._formulation.size > MAX_WIDTH * self._formulation.n
        odds = (_THOROUGH_ODDS if plan.is_thorough else 1) * (_DENSE_ODDS if is_dense else 1)
        return plan.delay + odds * self._plan_work(plan)

    @property
    def next_work(self) -> float:
        return math.inf if self._is_done else min(self._tree_work, self._next_plan_work())

    def propose(self, rng: np.random.Generator) -> Population | None:
        if self._tree_work > self._next_plan_work():
            self._try_plan(self._n_tried)
            self.work = self._plan_work(self._plans[self._n_tried])
            self._n_tried += 1
            return None
        problem, count = self._problem, self._formulation.n_best
        scores, self.work, self._proves = problem.terms.as_tables().scores, self._tree_work, True
        if not problem.is_rounded:
            return Population.from_points(self._elimination.best(scores, count), problem.space)
        # The true best are among those listed, if the list is whole or goes on to clearly worse points.
        listed = self._elimination.best(
            scores, count + _MAX_TIES, self._rounding() if count == 1 else math.inf
        )
        rounded = problem.score(listed)
        is_whole = len(listed) < count + _MAX_TIES
        self._proves = is_whole or bool(rounded[count - 1] - rounded[-1] > self._rounding())
        return Population.from_bits(listed)

    def _rounding(self) -> float:
        """Return by how much the sum of floats may put one feasible point below another that is no better."""
        terms = self._problem.terms
        worst = terms.total(np.where(self._problem.violations.highest > 0, 0, terms.lowest))
        return 4 * len(terms.scopes) * sys.float_info.epsilon * (abs(worst) + 2 * abs(terms.constant))

    def _try_plan(self, number: int) -> None:
        """Keep a plan's tree if it is the best so far. Without any, the last plan refuses the problem."""
        plan, problem, count = self._plans[number], self._problem, self._formulation.n_best
        elimination = Elimination.of(problem, plan.max_cells, is_thorough=plan.is_thorough)
        keeps_messages = count > 1 or problem.is_rounded
        if not memory.fits(elimination.n_bytes(keeps_messages)):
            # A later plan would only allow larger trees than one that a thorough search has found.
            is_hopeless = plan == self._plans[-1] or (plan.is_thorough and elimination.tree is not None)
            if not is_hopeless or self._best_plan is not None:
                return
            if elimination.tree is None and plan.max_cells < math.inf:
                raise UnfitError(f"no junction tree of up to {plan.max_cells:.3g} cells was found")
            elimination.require_memory(keeps_messages)  # raises, with the size
        listing = min(count - 1, 2.0 ** min(problem.space.n_bits, 64)) * (
            _LISTING_WORK + 10 * self._formulation.size
        )
        work = _CELL_WORK * elimination.require_tree().effort + _ENTRY_WORK * problem.terms.n_cells + listing
        if work < self._tree_work:
            self._elimination, self._tree_work, self._best_plan = elimination, work, number

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, self.exact, self._is_done = climbed, self._proves, True

    def adopt(self, rows: Words) -> None:
        """Leave starting points aside, which would displace the optimum."""

    def stalled(self, record: Record, stretch: int) -> bool:
        return self._is_done

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if self._best_plan is not None:
            self._try_plan(self._best_plan)
