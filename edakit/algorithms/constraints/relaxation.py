"""Bounds, proofs and exact neighbourhoods from the linear relaxation."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edakit.algorithms.constraints import enumeration, highs, neighbourhoods, tree
from edakit.algorithms.constraints.highs import Searched
from edakit.algorithms.constraints.linearisation import Linearisation
from edakit.algorithms.constraints.neighbourhoods import Knowledge, Neighbourhood
from edakit.algorithms.constraints.prices import Prices, descend
from edakit.algorithms.constraints.tree import Tree
from edakit.base.types import Bits, Floats, Integers, Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.strategy import Strategy

_FEW_POINTS = 2**12  # which are evaluated sooner than a relaxation is set up

# Nanoseconds.
_SETUP_WORK, _SETUP_ITEM_WORK = 1_500_000, 100
_STEP_WORK, _STEP_ITEM_WORK = 100_000, 4
_CHOICE_WORK, _CHOICE_VARIABLE_WORK, _CHOICE_ITEM_WORK = 500_000, 200, 10
_DESCENT_STEPS, _DESCENT_STEP_WORK, _DESCENT_ITEM_WORK = 400, 30_000, 1.5
_SHORT_SEARCH, _LONG_SEARCH = 1_000_000, 20_000_000
_LEAST_PATIENCE = 3e8  # before which a run of this algorithm alone has not stalled

_GROWTH = 1.2  # of a neighbourhood after a complete search, and its shrinking after any other
_NODES = 200  # of HiGHS in a neighbourhood, and at first in the whole program
_MAX_BOOST, _FADING = 8, 0.8  # of a job's share after a success, and what each failure leaves of that


@dataclass(frozen=True)
class Relaxation(Algorithm):
    """Use the linear relaxation of a problem's constraints for a bound, for good points and for a proof.

    The relaxation's duals give ``result.bound``, and rule out variables by their reduced costs. Exact
    searches then take turns: of the whole problem, of the core that the relaxation leaves in doubt, and of
    neighbourhoods of the best point, whose sizes adapt. Those that find better points get more of the work.
    In a `Portfolio` it builds on the other members' points.

    It suits linear objectives whose relaxation is tight, as in knapsacks, rosters and partitions. It also
    takes hard clauses, a few thousand products or soft clauses, and any problem of up to 22 bits.

    SciPy's HiGHS solves the relaxations and the larger searches. Its longer calls run in a child process, so
    that a time limit or Ctrl-C can end them.

    Examples
    --------
    >>> import edakit as ek
    >>> from scipy.optimize import LinearConstraint
    >>> weights = [(7 * i) % 31 + 10 for i in range(60)]
    >>> knapsack = ek.Linear(range(60), sense="max").subject_to(LinearConstraint(weights, ub=300))
    >>> result = ek.solve(knapsack, ek.Relaxation(), rng=1)
    >>> result.fun, result.optimal
    (767, True)
    """

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        if _is_tiny(formulation):
            return enumeration.Enumeration().strategy(formulation, rng)
        return _Jobs(formulation, Linearisation(formulation, formulation.require_rows("Relaxation")))

    def setup_work(self, formulation: Formulation) -> float:
        return _SETUP_WORK + _SETUP_ITEM_WORK * formulation.size


def _is_tiny(formulation: Formulation) -> bool:
    """Return whether evaluating all points is the surest way to a proof."""
    if not formulation.is_additive or formulation.problem.rows is None:
        return False
    is_linear = formulation.space.is_bits and len(formulation.additive.terms.size_counts) <= 2
    return enumeration.n_points(formulation) <= (_FEW_POINTS if is_linear else enumeration.MAX_POINTS)


@dataclass(frozen=True)
class _Account:
    """The standing of one job."""

    size: float  # of its neighbourhood, or whatever else it adapts
    work: float = 0  # expected of its next turn
    clock: float = 0  # each turn's work over its share at that time
    boost: float = 1


@dataclass
class _Standing:
    """All that a step changes. Its parts are replaced, never changed, so a shallow copy is enough."""

    accounts: dict[str, _Account]
    duals: Floats
    relaxed: Floats
    position: Bits  # in the tree of the whole program
    points: Bits  # the best feasible ones, the very best first
    values: list[int] = field(default_factory=list)
    ceiling: float = math.inf  # a value that no feasible point beats
    is_complete: bool = False  # whether all points have been accounted for
    age: float = 0


class _Job(NamedTuple):
    """`run` takes a turn. It returns the work, and the next size, which is 0 once the job is over."""

    run: Callable[[_Standing, float, np.random.Generator], tuple[float, float]]
    share: float
    first_size: float = 1
    first_work: float = 0
    needs_point: bool = False


class _Jobs(Strategy):
    """Gives each step to the job that is then least ahead of its share, as a portfolio does."""

    takes_hints = True

    def __init__(self, formulation: Formulation, linear: Linearisation) -> None:
        self._problem, self._n_best = formulation.additive, formulation.n_best
        self._linear, self._program = linear, linear.program
        self._lowest = int(linear.program.costs.clip(max=0).sum())
        self._step_work = _STEP_WORK + _STEP_ITEM_WORK * formulation.size
        self._jobs = self._list_jobs()
        self._standing = _Standing(
            {name: _Account(job.first_size, job.first_work) for name, job in self._jobs.items()},
            np.zeros(self._program.n_rows),
            (self._program.costs > 0).astype(np.float64),
            np.zeros(self._program.n, np.uint8),
            np.zeros((0, self._program.n), np.uint8),
        )
        self._starts: Population | None = None
        self._priced: tuple[Floats, Prices, Tree] | None = None

    def _list_jobs(self) -> dict[str, _Job]:
        program = self._program
        jobs = {
            "tree": _Job(self._search_tree, 1),
            "relax": _Job(self._relax, 16, first_work=highs.relaxing_work(program)),
            "branch": _Job(self._branch, 1, _NODES, highs.branching_work(program, _NODES, 20 * _NODES)),
        }
        if not highs.is_quick(program):
            jobs["descend"] = _Job(self._descend, 64, first_work=self._descent_work(_DESCENT_STEPS))
        for choose in neighbourhoods.core, neighbourhoods.disagreement, neighbourhoods.region:
            needs_point = choose is not neighbourhoods.core
            by_tree, by_highs = (partial(self._search_near, choose, flag) for flag in (False, True))
            if needs_point:  # the tree of the whole program goes through the cores itself
                jobs[f"{choose.__name__} by tree"] = _Job(by_tree, 0.5, 30, 2 * _SHORT_SEARCH, True)
            jobs[f"{choose.__name__} by HiGHS"] = _Job(by_highs, 1, 60, _LONG_SEARCH, needs_point)
        return jobs

    def _next_job(self, standing: _Standing) -> str:
        def due(name: str) -> float:
            account = standing.accounts[name]
            return account.clock + account.work / (self._jobs[name].share * account.boost)

        return min((name for name in standing.accounts if self._is_ready(name, standing)), key=due)

    def _is_ready(self, name: str, standing: _Standing) -> bool:
        if name in ("tree", "relax", "descend"):
            return True
        has_prices = "relax" not in standing.accounts or standing.duals.any()
        return bool(has_prices and (standing.values or not self._jobs[name].needs_point))

    @property
    def next_work(self) -> float:
        if self._is_over(self._standing):
            return math.inf
        return self._step_work + self._standing.accounts[self._next_job(self._standing)].work

    def adopt(self, rows: Words) -> None:
        self._starts = Population.from_rows(rows, self._problem.space)

    def propose(self, rng: np.random.Generator) -> Population:
        standing = self._reached = copy.copy(self._standing)
        self._take_hints(standing)
        self.work = self._step_work
        if not self._is_over(standing):
            self._take_turn(standing, rng)
        standing.age += self.work
        points = standing.points if standing.values else (standing.relaxed > 0.5).astype(np.uint8)[None]
        return Population.from_bits(np.ascontiguousarray(points[:, : self._problem.n]))

    def _take_hints(self, standing: _Standing) -> None:
        for hint in self.hints:
            best = int(hint.scores.argmax())
            if hint.scores[best] >= self._problem.floor:
                self._offer(standing, hint.points.point(best)[None])
        if self._starts is not None and not standing.age:
            is_feasible = self._problem.score_population(self._starts) >= self._problem.floor
            self._offer(standing, self._starts.to_array(np.uint8)[is_feasible])

    def _take_turn(self, standing: _Standing, rng: np.random.Generator) -> None:
        name, values = self._next_job(standing), standing.values
        job, account = self._jobs[name], standing.accounts[name]
        work, size = job.run(standing, account.size, rng)
        self.work += work
        boost = _MAX_BOOST if standing.values != values else max(account.boost * _FADING, 1)
        accounts = standing.accounts | {
            name: _Account(size, work, account.clock + self.work / (job.share * boost), boost)
        }
        # A job earns no credit while it cannot run.
        standing.accounts = {
            other: own if self._is_ready(other, standing) else replace(own, clock=account.clock)
            for other, own in accounts.items()
            if own.size
        }

    def _offer(self, standing: _Standing, points: Bits) -> None:
        """Keep the best of some feasible points and of those known. Of equals, the new come first."""
        if not len(points):
            return
        merged = [*map(self._linear.extended, points), *standing.points]
        distinct = list({x.tobytes(): x for x in merged}.values())
        values = np.array(distinct) @ self._program.costs
        chosen = np.argsort(-values, kind="stable")[: self._n_best]
        standing.points, standing.values = np.array(distinct)[chosen], values[chosen].tolist()

    def _needed(self, standing: _Standing) -> int:
        """Return the value from which a point would be kept."""
        return (
            standing.values[-1] + self._linear.step if len(standing.values) == self._n_best else self._lowest
        )

    def _is_over(self, standing: _Standing) -> bool:
        return standing.is_complete or standing.ceiling < self._needed(standing)

    def _priced_tree(self, standing: _Standing) -> tuple[Prices, Tree]:
        """Return the prices of a standing and their tree, which are made once."""
        if self._priced is None or self._priced[0] is not standing.duals:
            prices = Prices(self._program, standing.duals)
            self._priced = standing.duals, prices, Tree(self._program, prices, standing.relaxed)
        return self._priced[1:]

    def _reprice(self, standing: _Standing, duals: Floats, relaxed: Floats) -> float:
        """Take a solution of the relaxation, and return the work. The tree begins anew."""
        standing.duals, standing.relaxed = duals, relaxed
        prices, whole = self._priced_tree(standing)
        standing.position, standing.ceiling = whole.start(), min(standing.ceiling, math.floor(prices.top))
        rounded = (relaxed > 0.5).astype(np.uint8)
        if self._program.is_feasible(rounded):
            self._offer(standing, rounded[None])
        return tree.setup_work(self._program)

    def _descent_work(self, n_steps: int) -> float:
        return n_steps * (_DESCENT_STEP_WORK + _DESCENT_ITEM_WORK * self._program.size)

    def _descend(self, standing: _Standing, size: float, rng: np.random.Generator) -> tuple[float, float]:
        """Find rough prices, to go by until the relaxation is affordable."""
        if "relax" not in standing.accounts and standing.duals.any():
            return 0, 0
        duals, relaxed, n_steps = descend(self._program, _DESCENT_STEPS)
        return self._descent_work(n_steps) + self._reprice(standing, duals, relaxed), 0

    def _relax(self, standing: _Standing, size: float, rng: np.random.Generator) -> tuple[float, float]:
        """Solve the relaxation, or prove that it has no solution."""
        program = self._program
        relaxed, duals, seems_infeasible, work = highs.relax(program)
        if relaxed is not None and duals is not None:
            return work + self._reprice(standing, duals, relaxed), 0
        if seems_infeasible:
            relaxed, duals, _, more_work = highs.relax(program, elastic=True)
            work += more_work
            # Without costs every feasible point has the value 0, which a negative bound rules out.
            costless = replace(program, costs=np.zeros_like(program.costs))
            if relaxed is not None and duals is not None and Prices(costless, duals).top < 0:
                standing.is_complete, standing.relaxed = True, relaxed
        return work, 0

    def _search_tree(self, standing: _Standing, size: float, rng: np.random.Generator) -> tuple[float, float]:
        """Carry on with the search of the whole program."""
        step = self._linear.step if self._n_best == 1 else 0
        max_work = min(max(standing.age / 8, _SHORT_SEARCH), _LONG_SEARCH) + 20 * self._program.size
        standing.position = standing.position.copy()
        whole = self._priced_tree(standing)[1]
        found = whole.search(standing.position, self._needed(standing), step, self._n_best, max_work)
        self._offer(standing, found.points)
        standing.is_complete = found.is_complete
        return found.work, 1

    def _branch(self, standing: _Standing, size: float, rng: np.random.Generator) -> tuple[float, float]:
        """Give HiGHS all that reduced costs have not fixed, with more nodes each time."""
        prices = self._priced_tree(standing)[0]
        free = np.flatnonzero(prices.undecided(self._needed(standing)))
        found = self._search_part(standing, free, (prices.reduced > 0).astype(np.uint8), int(size), rng)
        if found.is_complete and highs.is_moderate(self._program):
            standing.is_complete = self._n_best == 1 or not standing.values
        return found.work, 0 if found.is_complete else min(8 * size, 2**30)

    def _search_near(
        self,
        choose: Neighbourhood,
        by_highs: bool,
        standing: _Standing,
        size: float,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        """Search a neighbourhood. The next is larger if this one was easy, and smaller if it was hard."""
        program, n, prices = self._program, self._linear.n, self._priced_tree(standing)[0]
        best = standing.points[0] if standing.values else np.zeros(program.n, np.uint8)
        is_open = prices.undecided(self._needed(standing)) | (best != (prices.reduced > 0))
        known = Knowledge(program, prices, standing.relaxed, best, np.flatnonzero(is_open[:n]))
        free, held = choose(known, int(size), rng)
        free = self._linear.with_products(free[free < n])
        found = self._search_part(standing, free, self._linear.extended(held), _NODES * by_highs, rng)
        is_easy = found.is_complete and found.work < max(standing.age / 8, 2 * _LONG_SEARCH)
        growth = 2 if is_easy and by_highs and found.work < _LONG_SEARCH else _GROWTH
        work = found.work + _CHOICE_WORK + _CHOICE_VARIABLE_WORK * n + _CHOICE_ITEM_WORK * program.size
        return work, min(size * growth, n) if is_easy else max(size / _GROWTH, 2)

    def _search_part(
        self, standing: _Standing, free: Integers, held: Bits, max_nodes: int, rng: np.random.Generator
    ) -> Searched:
        """Search the `free` variables with HiGHS, or without any nodes with a tree."""
        part = self._program.part(free, held)
        needed = self._needed(standing) - (self._program.value(held) - part.value(held[free]))
        if max_nodes and len(free):
            found = highs.branch(
                part, needed if standing.values else None, max_nodes, int(rng.integers(2**30))
            )
        else:
            own = Tree(part, Prices(part, standing.duals[part.origins]), standing.relaxed[free])
            found = own.search(own.start(), needed, self._linear.step, 1, _SHORT_SEARCH)
        points = held[None].repeat(len(found.points), axis=0)
        points[:, free] = found.points
        self._offer(standing, points)
        return found._replace(work=found.work + tree.setup_work(part))

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, self._standing = climbed, self._reached
        self._conclude()

    def _conclude(self) -> None:
        """Say what the standing proves."""
        standing, linear = self._standing, self._linear
        ceiling = standing.ceiling
        if self._is_over(standing):
            self.exact = linear.can_prove or not standing.values
            ceiling = min(ceiling, standing.values[0] + linear.step - 1) if standing.values else math.inf
        if ceiling < math.inf:
            self.bound = linear.score_above(int(ceiling))

    def is_listing(self) -> bool:
        return not self._is_over(self._standing) and self._standing.age < _LEAST_PATIENCE

    def stalled(self, record: Record, stretch: int) -> bool:
        has_had_time = self._standing.age >= _LEAST_PATIENCE
        return self._is_over(self._standing) or (has_had_time and super().stalled(record, stretch))

    def state(self) -> dict[str, Any]:
        accounts = {name: asdict(account) for name, account in self._standing.accounts.items()}
        return vars(self._standing) | {"accounts": accounts}

    def fits(self, state: dict[str, Any]) -> bool:
        own = self.state()
        if state.keys() != own.keys() or not state["accounts"].keys() <= self._jobs.keys():
            return False
        return all(state[name].shape == own[name].shape for name in ("duals", "relaxed", "position"))

    def restore(self, state: dict[str, Any]) -> None:
        accounts = {
            name: _Account(**state["accounts"][name]) for name in self._jobs if name in state["accounts"]
        }
        self._standing = replace(_Standing(**state), accounts=accounts)
        self._conclude()
