"""The things that a search by the relaxation can do next.

A job takes a turn on a `Standing`, with a size that it adapts. It returns its work, in about nanoseconds, and
its next size, which is 0 once it has no more to do.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from edakit.algorithms.constraints import highs, neighbourhoods, tree
from edakit.algorithms.constraints.highs import Searched
from edakit.algorithms.constraints.neighbourhoods import Neighbourhood
from edakit.algorithms.constraints.prices import Prices, descend
from edakit.algorithms.constraints.program import Program
from edakit.algorithms.constraints.standing import Standing
from edakit.algorithms.constraints.tree import Tree
from edakit.algorithms.constraints.weighting import RowWeighting
from edakit.base import halt
from edakit.base.types import Bits, Integers
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems.fixed import complete
from edakit.problems.formulation import Formulation
from edakit.search.climber import Unfinished

Turn: TypeAlias = tuple[float, float]

# Nanoseconds.
_CHOICE_WORK, _CHOICE_VARIABLE_WORK, _CHOICE_ITEM_WORK = 300_000, 150, 5
_DESCENT_STEP_WORK, _DESCENT_ITEM_WORK = 40_000, 1.7
_SHORT_SEARCH, _LONG_SEARCH = 1_000_000, 20_000_000
_REPLAY_PASSES = 20  # a turn in the tree begins by going down to its position

_TURNS_PER_AGE = 8  # a turn may take this part of the work so far
_DESCENT_STEPS = 400
_GROWTH, _FAST_GROWTH = 1.2, 1.6  # of a neighbourhood after an easy search, and after a trivial one
_NODES = 100  # of HiGHS in a neighbourhood, and at first in the whole program
_MORE_NODES = 8  # each further time
_PIVOTS_PER_NODE = 20
_FRACTIONAL = 0.01  # how far from a bit a value of the relaxation has to be
_CORE_SIZES = 1.5, 5  # of the weighting search, in variables of which the relaxation uses any


class Needs(Enum):
    """What a job waits for."""

    NOTHING = auto()
    PRICES = auto()
    POINT = auto()  # as well as the prices


class Job(NamedTuple):
    """What to `run`, with its first `share` of the work, its first size, and the work of its first turn."""

    run: Callable[[Standing, float, np.random.Generator], Turn]
    needs: Needs
    share: float
    first_size: float
    first_work: float

    def is_ready(self, standing: Standing) -> bool:
        """Return whether it has what it needs."""
        if self.needs == Needs.POINT and not standing.values:
            return False
        return self.needs == Needs.NOTHING or standing.is_priced


def list_jobs(formulation: Formulation, program: Program) -> dict[str, Job]:
    """Return the jobs by name."""
    branching_work = highs.branching_work(program, _NODES, _PIVOTS_PER_NODE * _NODES + program.n_rows)
    relaxing_work = highs.relaxing_work(program)

    def near(choose: Neighbourhood, max_nodes: int, needs: Needs, share: float) -> Job:
        first_size, first_work = (60, _LONG_SEARCH) if max_nodes else (30, 2 * _SHORT_SEARCH)
        return Job(partial(_search_near, choose, max_nodes), needs, share, first_size, first_work)

    jobs = {
        "tree": Job(_search_tree, Needs.NOTHING, 1, 1, 0),
        "relax": Job(_relax, Needs.NOTHING, 8, 1, relaxing_work),
        "dive": Job(_dive, Needs.PRICES, 2, 4, 2 * relaxing_work),
        "branch": Job(_branch, Needs.PRICES, 0.5, _NODES, branching_work),
        "weigh": Job(partial(_weigh_core, formulation), Needs.PRICES, 2, 1, _LONG_SEARCH),
        "disagreement by tree": near(neighbourhoods.disagreement, 0, Needs.POINT, 0.5),
        "region by tree": near(neighbourhoods.region, 0, Needs.POINT, 0.5),
        "core by HiGHS": near(neighbourhoods.core, _NODES, Needs.PRICES, 1),
        "disagreement by HiGHS": near(neighbourhoods.disagreement, _NODES, Needs.POINT, 1),
        "region by HiGHS": near(neighbourhoods.region, _NODES, Needs.POINT, 1),
    }
    if not highs.is_quick(program):
        jobs["descend"] = Job(_descend, Needs.NOTHING, 64, 1, _descent_work(program, _DESCENT_STEPS))
    return jobs


def _descent_work(program: Program, n_steps: int) -> float:
    return n_steps * (_DESCENT_STEP_WORK + _DESCENT_ITEM_WORK * program.size)


def _descend(standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Find rough prices, to go by until the relaxation is affordable."""
    if standing.is_priced:
        return 0, 0
    duals, relaxed, n_steps = descend(standing.program, _DESCENT_STEPS)
    standing.reprice(duals, relaxed)
    return _descent_work(standing.program, n_steps) + tree.setup_work(standing.program), 0


def _relax(standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Solve the relaxation, or prove that it has no solution."""
    program = standing.program
    relaxed, duals, seems_infeasible, work = highs.relax(program)
    if relaxed is not None and duals is not None:
        standing.reprice(duals, relaxed)
        return work + tree.setup_work(program), 0
    if seems_infeasible:
        relaxed, duals, _, more_work = highs.relax(program, elastic=True)
        work += more_work
        # Without costs every feasible point has the value 0, which a negative bound rules out.
        costless = replace(program, costs=np.zeros_like(program.costs))
        if relaxed is not None and duals is not None and Prices(costless, duals).top < 0:
            standing.is_complete, standing.relaxed = True, relaxed
    standing.is_priced = True  # the other jobs have to make do
    return work, 0


def _search_tree(standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Carry on with the search of the whole program."""
    step = standing.linear.step if standing.n_best == 1 else 0
    max_work = min(max(standing.age / _TURNS_PER_AGE, _SHORT_SEARCH), _LONG_SEARCH)
    max_work += _REPLAY_PASSES * standing.program.size
    standing.position = standing.position.copy()
    found = standing.tree.search(standing.position, standing.needed, step, standing.n_best, max_work)
    standing.offer(found.points)
    standing.is_complete = found.is_complete
    return found.work, 1


def _branch(standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Give HiGHS all that reduced costs have not fixed, with more nodes each time."""
    free = np.flatnonzero(standing.prices.undecided(standing.needed))
    found = _search_part(standing, free, (standing.prices.reduced > 0).astype(np.uint8), int(size), rng)
    return found.work, 0 if found.is_complete else min(_MORE_NODES * size, 2**30)


def _search_near(
    choose: Neighbourhood, max_nodes: int, standing: Standing, size: float, rng: np.random.Generator
) -> Turn:
    """Search a neighbourhood. The next is larger if this one was easy, and smaller if it was hard."""
    linear = standing.linear
    free, held = choose(standing, int(size), rng)
    found = _search_part(standing, linear.with_products(free), linear.extended(held), max_nodes, rng)
    work = found.work + _choice_work(standing.program)
    if not found.is_complete or found.work > max(standing.age / 4, 2 * _LONG_SEARCH):
        return work, max(size / _GROWTH, 2)
    is_trivial = max_nodes and standing.values and found.work < _LONG_SEARCH
    # Fewer variables than the relaxation leaves fractional seldom hold a point.
    n_fractional = np.count_nonzero(np.abs(standing.relaxed - standing.rounded) > _FRACTIONAL)
    least = n_fractional if choose is neighbourhoods.core else 0
    return work, min(max(size * (_FAST_GROWTH if is_trivial else _GROWTH), least), linear.n)


def _choice_work(program: Program) -> float:
    return _CHOICE_WORK + _CHOICE_VARIABLE_WORK * program.n + _CHOICE_ITEM_WORK * program.size


def _search_part(
    standing: Standing, free: Integers, held: Bits, max_nodes: int, rng: np.random.Generator
) -> Searched:
    """Search the `free` variables with HiGHS, or without any nodes with a tree."""
    part = standing.program.part(free, held)
    needed = standing.needed - (standing.program.value(held) - part.value(held[free]))
    if max_nodes and len(free):
        found = highs.branch(part, needed if standing.values else None, max_nodes, int(rng.integers(2**30)))
    else:
        own = Tree(part, Prices(part, standing.duals[part.origins]), standing.relaxed[free])
        found = own.search(own.start(), needed, standing.linear.step, 1, _SHORT_SEARCH)
    points = held[None].repeat(len(found.points), axis=0)
    points[:, free] = found.points
    # The variables that are held may all be fixed by their reduced costs anyway.
    is_open = standing.open_variables(held)
    is_open[free] = False
    if found.is_complete and not is_open.any() and (not max_nodes or highs.is_moderate(part)):
        standing.is_complete = standing.n_best == 1 or not (standing.values or len(points))
    standing.offer(points)
    return found._replace(work=found.work + tree.setup_work(part))


def _dive(standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Round up a part of the fractional variables and solve the rest again, until none is left.

    `size` is one over that part, and the next dive is twice as careful.
    """
    program, x, work = standing.program, standing.relaxed.copy(), 0.0
    free, _ = neighbourhoods.core(standing, int(_CORE_SIZES[1] * _n_used(standing)), rng)
    free, held = standing.linear.with_products(free), standing.linear.extended(standing.rounded)
    n_rounded = math.inf
    while (fractional := free[np.abs(x[free] - 0.5) < 0.5 - 1e-6]).size:
        n_rounded = min(n_rounded, math.ceil(len(fractional) / size))
        noisy = x[fractional] * (1 + 0.1 * rng.random(len(fractional)))
        raised = fractional[np.argsort(-noisy, kind="stable")[: max(n_rounded, 1)]]
        tried = held.copy()
        tried[raised] = n_rounded > 0
        left = np.setdiff1d(free, raised, assume_unique=True)
        part = program.part(left, tried)
        work += 2 * tree.setup_work(part)
        solved = highs.relax(part) if len(left) else None
        work += solved.work if solved else 0
        if solved and solved.x is not None:
            tried[left] = solved.x > 0.5
            x[left], free, held, n_rounded = solved.x, left, tried, math.inf
            if program.value(held) + (part.costs * (solved.x - held[free])).sum() < standing.needed - 0.5:
                break
        elif not len(left) and program.is_feasible(tried):
            held = tried
            break
        elif n_rounded == 0:
            break
        else:
            n_rounded //= 4
    if program.is_feasible(held):
        standing.offer(held[None])
    return work, min(2 * size, 64)


def _n_used(standing: Standing) -> int:
    """Return how many variables of the relaxation's solution are not at the state that most have."""
    relaxed = standing.relaxed
    return int(min(np.count_nonzero(relaxed > _FRACTIONAL), np.count_nonzero(relaxed < 1 - _FRACTIONAL))) + 1


def _weigh_core(formulation: Formulation, standing: Standing, size: float, rng: np.random.Generator) -> Turn:
    """Run the weighting search on a core and the best point, where it has far fewer poor flips to try."""
    problem, n = formulation.additive, formulation.n
    free, held = neighbourhoods.core(standing, int(rng.uniform(*_CORE_SIZES) * _n_used(standing)), rng)
    start = standing.points[0] if standing.values else held
    fixed = np.where(start == held, held.astype(np.int64), -1)[:n]
    fixed[free] = -1
    if fixed.min() >= 0:
        return _choice_work(standing.program), 1
    core = Formulation(problem.without(fixed))
    walks, record = RowWeighting().strategy(core, rng), Record(core.problem)
    points = Population.from_bits(start[None, :n][:, fixed < 0])
    walks.hints = [Generation(points, core.additive.score_population(points))]
    work = _choice_work(standing.program) + 30 * formulation.size + RowWeighting().setup_work(core)
    max_work = work + min(max(standing.age / 4, _LONG_SEARCH), 10 * _LONG_SEARCH)
    while work < max_work:
        try:
            proposed = walks.propose(rng)
        except Unfinished:  # whose points are not the whole problem's
            raise halt.Halted from None
        assert proposed is not None
        walks.accept(proposed, Generation(proposed, core.additive.score_population(proposed)), record)
        work += walks.work + 100_000 + 3 * core.size
    best = walks.generation
    if best.scores.max() >= problem.floor:
        standing.offer(complete(fixed, best.points.to_array(np.uint8)))
    return work, 1
