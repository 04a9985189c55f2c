"""The exact optimum of a problem of small width."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from edakit.base import checks, memory
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.inference.elimination import Elimination
from edakit.problems.formulation import Formulation
from edakit.problems.problem import UnfitError
from edakit.search import Algorithm
from edakit.search.member import Entry
from edakit.search.portfolio import Turns
from edakit.search.strategy import Strategy

# A search for a tree gives up sooner if it may have fewer cells, so there are several, each allowing more.
_MAX_CELLS = 4e8, 2e10, math.inf
_MAX_TIES = 1024  # points that rounding may have put in the wrong order, and that are all evaluated
# Work is counted in about nanoseconds.
_PLAN_CALL_WORK, _PLAN_ITEM_WORK = 300_000, 1000
_CELL_WORK, _ENTRY_WORK = 0.7, 10  # for each cell of the tree, and each of the terms' own tables
_LISTING_WORK = 50_000  # for each further point, besides a look at the problem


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
        return _Optimum(formulation, _MAX_CELLS)

    def setup_work(self, formulation: Formulation) -> float:
        return 0  # planning is a step of its own


@dataclass(frozen=True)
class NarrowProof(DynamicProgramming):
    """Dynamic programming that tries only once, for a tree of up to `max_cells`."""

    max_cells: float

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return _Optimum(formulation, (self.max_cells,))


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
        return Turns([Entry(self.search, is_required=True), proof], formulation, rng)


class _Optimum(Strategy):
    """Its steps plan a tree within each of the `max_cells` in turn, and the last uses that."""

    _saved = "_n_failures", "_has_plan", "_is_done", "exact"
    max_work = math.inf

    def __init__(self, formulation: Formulation, max_cells: tuple[float, ...]) -> None:
        formulation.require_terms("DynamicProgramming")
        self._formulation, self._problem, self._max_cells = formulation, formulation.additive, max_cells
        self._plan_work = _PLAN_CALL_WORK + _PLAN_ITEM_WORK * formulation.size
        self._n_failures, self._has_plan, self._is_done = 0, False, False

    @property
    def next_work(self) -> float:
        if self._is_done:
            return math.inf
        if self._has_plan:
            return self._tree_work
        # Another plan can only be worth it to a run that could afford more cells than the last allowed.
        return self._plan_work + (
            10 * _CELL_WORK * self._max_cells[self._n_failures - 1] if self._n_failures else 0
        )

    def propose(self, rng: np.random.Generator) -> Population | None:
        if not self._has_plan:
            self._plan()
            self.work = self._plan_work
            return None
        problem, count = self._problem, self._formulation.n_best
        scores, self.work = problem.terms.as_tables().scores, self._tree_work
        if not problem.is_rounded:
            self._proves = True
            return Population.from_bits(self._elimination.best(scores, count))
        rounding = (
            len(problem.terms.scopes) * sys.float_info.epsilon * abs(problem.terms.total(self._soft_lows()))
        )
        points = self._elimination.best(scores, count + _MAX_TIES, 4 * rounding if count == 1 else math.inf)
        self._proves = count == 1 and len(points) <= _MAX_TIES
        return Population.from_bits(points)

    def _soft_lows(self) -> Any:
        """Return the lowest score of each term at a feasible point."""
        terms = self._problem.terms
        return np.where(self._problem.violations.highest > 0, 0, terms.lowest)

    def _plan(self) -> None:
        is_last = self._n_failures == len(self._max_cells) - 1
        max_cells = self._max_cells[self._n_failures]
        elimination = Elimination.of(self._problem, max_cells)
        if elimination.tree is None and max_cells < math.inf:
            if is_last:
                raise UnfitError(f"no junction tree of up to {max_cells:.3g} cells was found")
            self._n_failures += 1
            return
        count, terms = self._formulation.n_best, self._problem.terms
        elimination.require_memory(keep_messages=count > 1 or self._problem.is_rounded)
        n_entries = sum(n_terms * 2.0**size for size, n_terms in enumerate(terms.size_counts))
        memory.require(32 * n_entries, "writing each term as a table", "split the long clauses")
        listing = min(count - 1, 2.0 ** min(terms.n, 64)) * (_LISTING_WORK + 10 * self._formulation.size)
        self._tree_work = _CELL_WORK * elimination.require_tree().effort + _ENTRY_WORK * n_entries + listing
        self._elimination, self._has_plan = elimination, True

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, self.exact, self._is_done = climbed, self._proves, True

    def adopt(self, rows: Any) -> None:
        """Leave starting points aside, which would displace the optimum."""

    def stalled(self, record: Record, stretch: int) -> bool:
        return self._is_done

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if self._has_plan:
            self._plan()
