"""Learn a black box as a sum of small terms, and solve that."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations
from typing import cast

import numpy as np

from edakit.algorithms.black_box.evolution import EvolutionStrategy
from edakit.algorithms.black_box.pyramid import BATCH_BITS, Pyramid
from edakit.algorithms.default import default_portfolio
from edakit.algorithms.eda.umda import UMDA
from edakit.algorithms.tabu.walk import Walker
from edakit.base import checks, halt
from edakit.base.threads import Workers
from edakit.base.types import Bits, Words
from edakit.bits import Population, Space
from edakit.bits.population import kernel_seed
from edakit.evaluation.record import Generation, Record
from edakit.learning.expansion import Bisections, Expansion
from edakit.problems import AdditiveFunction, BlackBox
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.driver import Driver
from edakit.search.limits import Limits
from edakit.search.member import Entry
from edakit.search.portfolio import Turns
from edakit.search.strategy import FollowUp, Strategy

_SAMPLE_SIZE = 20  # of a generation
_MAX_CHOICES = 64  # of a variable whose tables are learned; the table of two such is the largest
_MAX_RANGE = 16  # the same for a range, which is searched in far fewer evaluations than it has states
_MAX_STATES = 2**16  # of all variables together, since each is listed and measured at once
_N_CLIMBS = 2  # where nothing is learned. The second mends what the variables did to each other
_SAMPLES_PER_BIT = 100  # before the pyramid takes over from it
_MAX_DEGREE = 32  # of a variable; a function with more links is not worth learning
_MAX_FRUITLESS = 3  # rounds of bisections in a row
_N_FIRST = 8  # random points
_N_SCREENED = 8  # variables, whose pairs tell whether most pairs interact
_LEAST_BISECTIONS = 8
_CHECKS_PER_CELL = 8  # of the largest table. A missing term of that size escapes with a chance of e^-8
_LEAST_CELLS = 16  # of a missing term that the checks must be able to find, or those of a pair
_MAX_SCORE = 1e100
_MAX_SETS = 2**12  # that are measured at once


def sampler_for(space: Space) -> Algorithm:
    """Return a population for noise and the like, where trying one move after another misleads."""
    if space.ordered is None:
        return UMDA(population_size=_SAMPLE_SIZE, restarts=True)
    return EvolutionStrategy(population_size=_SAMPLE_SIZE)


@dataclass(frozen=True, kw_only=True)
class Decomposer(Algorithm):
    """Learn the terms of a black box from its values, solve their sum, and check that on the function.

    After one climb, it changes sets of variables around the local optimum. Each random point at which the sum
    so far is wrong is bisected to a missing term. A sum that passes the checks is ``result.model``, and
    edakit's default for additive problems solves it. It proves nothing, so the result is not `optimal`.

    The `fallback` goes on from there, or takes over early if the terms are too large or too many, or a
    value is not finite. If many pairs of variables interact, before or after the climb, nothing is learned,
    and UMDA gets up to 100 evaluations for each bit. Then the `fallback` shares them with `TabuSearch`.
    A noisy function is left to UMDA alone.

    On ranges, an evolution strategy takes the place of UMDA, and stays for the rest of the run. With a range
    of more than 16 values or a variable of more than 64 states, it begins after two climbs, and nothing is
    learned.

    Parameters
    ----------
    max_order : int, default 8
        The most variables in a term. Its table takes up to an evaluation a cell, and may have 4096.
    effort : float, default 400
        The evaluations after which learning is given up, for each bit that the states take. With 0, a
        problem that is not of bits is treated as one with long ranges.
    fallback : Pyramid, default Pyramid()

    Examples
    --------
    >>> import edakit as ek
    >>> trap = ek.problems.deceptive(100, 5)
    >>> result = ek.solve(ek.BlackBox(trap.evaluate, 100, sense="max"), ek.Decomposer(), rng=1)
    >>> result.fun, (0, 1, 2, 3, 4) in result.model.scopes
    (100, True)
    """

    max_order: int = 8
    effort: float = 400
    fallback: Pyramid = Pyramid()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        checks.integer("max_order", self.max_order, 2, 12)
        checks.real("effort", self.effort, 0)
        checks.instance("fallback", self.fallback, Pyramid, "a Pyramid")

    @property
    def needs_values(self) -> bool:
        return True

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        if isinstance(formulation.problem, BlackBox) and formulation.problem.noisy:
            return sampler_for(formulation.space).strategy(formulation, rng)
        return _Decomposition(self, formulation, rng)


class _Stage(Enum):
    START = auto()  # from random points
    SCREEN = auto()  # measure the pairs of a few variables, at the best of them
    SAMPLE = auto()  # by a population, if many of them interact
    CLIMB = auto()  # to the base point, otherwise
    MEASURE = auto()  # the sets that wait
    CHECK = auto()  # on random points, and bisect the errors
    SOLVE = auto()  # try the model's best point, and bisect an error
    MIX = auto()  # in the pyramid


class _Decomposition(Strategy):
    def __init__(self, options: Decomposer, formulation: Formulation, rng: np.random.Generator) -> None:
        problem = formulation.problem
        self._box = (
            problem.as_scoring_box() if isinstance(problem, AdditiveFunction) else cast(BlackBox, problem)
        )
        self._options, self._problem, self._stage = options, problem, _Stage.START
        self._pyramid = options.fallback.strategy(formulation, rng)
        space = problem.space
        self._may_learn = space.is_bits or (options.effort > 0 and _has_small_tables(space))
        self._evolves = space.ordered is not None or not self._may_learn  # UMDA would forget the climbs
        sampler = EvolutionStrategy() if self._evolves else sampler_for(space)
        self._sampler = sampler.strategy(formulation, rng)
        self._mixer: Strategy = self._pyramid
        self._rng = np.random.default_rng(kernel_seed(rng))
        self._max_batch = max(BATCH_BITS // space.n_bits, 1)
        self._n_bisections = self._n_checks = min(max(problem.n // 4, _LEAST_BISECTIONS), self._max_batch)
        self._n_sampled = self._n_wrong = self._n_climbs = 0
        self._n_passed = self._n_fruitless = 0  # checks, and rounds of bisections; both in a row
        self._learning = True
        self._least_cells = max(math.prod(np.sort(space.states)[-2:].tolist()), _LEAST_CELLS)
        self._solver: _Solver | None = None
        self._solve_again_at = math.inf  # evaluations

    def propose(self, rng: np.random.Generator) -> Population | None:
        space = self._problem.space
        match self._stage:
            case _Stage.START:
                return Population.random(min(_N_FIRST, self._max_batch), space, rng)
            case _Stage.CLIMB | _Stage.MIX:
                return self._mixer.propose(rng)
            case _Stage.CHECK:
                return Population.random(self._n_checks, space, rng)
            case _Stage.SAMPLE:
                rows = cast(Population, self._sampler.propose(rng)).rows()
                if not self._n_sampled:
                    rows[0] = cast(Words, self._pyramid.seed)
            case _Stage.SCREEN | _Stage.MEASURE:
                rows = self._probes = self._expansion.probes(min(self._max_batch, _MAX_SETS))
            case _Stage.SOLVE:
                self._solver = self._solver or _Solver(self._expansion.function(self._problem.sense), rng)
                rows = self._probes = self._solver.next_point()
        return Population.from_rows(rows, space)

    def follow_up(self, rows: Words, scores: list[float]) -> FollowUp | None:
        if self._stage in (_Stage.CLIMB, _Stage.MIX):
            return self._mixer.follow_up(rows, scores)
        self._check = None
        if self._stage in (_Stage.CHECK, _Stage.SOLVE):
            predictor = self._expansion.predictor()
            wrong = rows[predictor.is_wrong(rows, scores)]
            self._n_wrong = len(wrong)
            if len(wrong) and self._learning and self._are_usable(scores):
                bisections = Bisections(self._expansion, predictor, wrong[: self._n_bisections], self._rng)
                self._check = _Check(rows, scores, bisections)
        return self._check

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, stage, scores = climbed, self._stage, climbed.scores.tolist()
        if stage is _Stage.SAMPLE:
            self._after_sampling(proposed, record)
        elif stage is _Stage.MIX:
            self._mixer.accept(proposed, climbed, record)
            self._stage = _Stage.SOLVE if record.nfev >= self._solve_again_at else stage
        elif not self._may_learn:
            self._climb_again_or_sample(record)
        elif stage is _Stage.START:
            self._begin_screening(record)
        elif not self._are_usable(scores) or self._probes_were_repaired():
            self._forget_the_model()
            self._restart(_Stage.SAMPLE if stage is _Stage.SCREEN else _Stage.MIX, record)
        elif stage is _Stage.SCREEN:
            self._after_screening(scores, record)
        elif stage is _Stage.CLIMB:
            self._pyramid.accept(proposed, climbed, record)
            self._n_climbs += 1
            self._begin_screening(record)  # variables may interact only near good points, as at a capacity
        elif stage is _Stage.MEASURE:
            self._expansion.measure(scores)
            self._go_on(record)
        elif self._check is not None:
            self._after_bisecting(self._check.bisections, record)
        elif stage is _Stage.CHECK:
            self._n_passed += len(scores)
            n_missing = self._n_checks_needed() - self._n_passed
            self._n_checks = min(max(n_missing, _LEAST_BISECTIONS), self._max_batch)
            self._stage = stage if n_missing > 0 else _Stage.SOLVE
        else:
            self._after_solving(record)

    def stalled(self, record: Record, stretch: int) -> bool:
        solved = self.model is not None and stretch == 1
        return self._stage is _Stage.MIX and (solved or self._mixer.stalled(record, stretch))

    def _are_usable(self, scores: list[float]) -> bool:
        return max(self._problem.floor, -_MAX_SCORE) <= min(scores) and max(scores) <= _MAX_SCORE

    def _probes_were_repaired(self) -> bool:
        measured = self._stage in (_Stage.SCREEN, _Stage.MEASURE, _Stage.SOLVE)
        return measured and not np.array_equal(self._probes, self.generation.points.rows())

    def _n_checks_needed(self) -> int:
        return _CHECKS_PER_CELL * max(self._expansion.largest_table, self._least_cells)

    def _forget_the_model(self) -> None:
        self._n_passed, self._solver, self._solve_again_at, self.model = 0, None, math.inf, None

    def _restart(self, stage: _Stage, record: Record) -> None:
        """Begin a `stage` from the best point so far."""
        self._stage, self._pyramid.seed = stage, _best_row(record)

    def _expand(self, record: Record) -> Expansion:
        """Begin to learn around the best point so far."""
        self._expansion = Expansion(
            _best_row(record), record.score, self._problem.space, self._options.max_order
        )
        return self._expansion

    def _climb_again_or_sample(self, record: Record) -> None:
        if self._stage is _Stage.CLIMB:
            self._n_climbs += 1
            record.counters["climbs"] += 1
            self._mixer = self._pyramid = self._options.fallback.strategy(Formulation(self._box), self._rng)
        self._restart(_Stage.CLIMB if self._n_climbs < _N_CLIMBS else _Stage.SAMPLE, record)

    def _begin_screening(self, record: Record) -> None:
        movable = np.flatnonzero(self._problem.states > 1)
        if len(movable) and self._are_usable([record.score]):
            screened = sorted(
                self._rng.choice(movable, min(len(movable), _N_SCREENED), replace=False).tolist()
            )
            expansion = self._expand(record)
            for pair in combinations(screened, min(len(screened), 2)):
                expansion.want(expansion.changes.first_cell(pair))
            self._stage, self._n_unscreened = _Stage.SCREEN, len(self._expansion.waiting)
        else:
            self._restart(_Stage.SAMPLE, record)

    def _after_screening(self, scores: list[float], record: Record) -> None:
        self._expansion.measure(scores)
        self._n_unscreened -= len(scores)
        if self._n_unscreened <= 0:
            share = self._expansion.n_links / math.comb(_N_SCREENED, 2)
            is_dense = share > min(0.5, 0.1 + _MAX_DEGREE / self._problem.n)
            if is_dense or not self._n_climbs:
                self._restart(_Stage.SAMPLE if is_dense else _Stage.CLIMB, record)
            else:
                expansion = self._expand(record)
                for change in range(len(expansion.changes)):
                    expansion.want((change,))
                self._go_on(record)

    def _after_sampling(self, proposed: Population, record: Record) -> None:
        self._sampler.accept(proposed, self.generation, record)
        self.generation, self._n_sampled = self._sampler.generation, self._n_sampled + proposed.size
        space = self._problem.space
        if self._n_sampled >= _SAMPLES_PER_BIT * space.n_bits or self._sampler.stalled(record, 1):
            walker = Walker(space, None, self._rng, _best_row(record))
            entries = [Entry(_UnderWay(self._pyramid)), Entry(_UnderWay(walker), delay=1)]
            if self._evolves:
                entries.append(Entry(_UnderWay(self._sampler)))
            self._mixer = Turns(entries, Formulation(self._box))
            self._restart(_Stage.MIX, record)

    def _after_bisecting(self, bisections: Bisections, record: Record) -> None:
        found = bisections.found()
        distinct = dict.fromkeys(cell for cell in found if cell is not None)
        for cell in distinct:
            self._expansion.want(cell)
        # Many bisections at once make large batches, but come to the same terms when few are left.
        size = 2 * len(found) if 2 * len(distinct) > len(found) else len(distinct)
        self._n_bisections = min(max(min(size, self._problem.n // 3), _LEAST_BISECTIONS), self._max_batch)
        n_checks = self._n_bisections * len(self.generation.scores) // self._n_wrong
        self._n_checks = min(n_checks, self._n_checks_needed(), self._max_batch)
        self._n_fruitless = 0 if self._expansion.waiting else self._n_fruitless + 1
        self._forget_the_model()
        self._go_on(record)

    def _go_on(self, record: Record) -> None:
        """Measure or check; or give up, and see what the terms so far are good for."""
        expansion = self._expansion
        if (
            expansion.too_large
            or (expansion.is_blurred and not expansion.waiting)
            or self._n_fruitless >= _MAX_FRUITLESS
            or record.nfev + len(expansion.waiting) > self._options.effort * self._problem.space.n_bits
        ):
            self._learning, self._stage = False, _Stage.SOLVE
        else:
            self._stage = _Stage.MEASURE if expansion.waiting else _Stage.CHECK

    def _after_solving(self, record: Record) -> None:
        solver, holds = cast(_Solver, self._solver), self._learning and not self._n_wrong
        self.model = solver.driver.problem if holds else None
        if solver.driver.done or not holds:
            self._restart(_Stage.MIX, record)
            may_do_better = holds and not solver.driver.result().optimal
            self._solver, self._solve_again_at = None, 2 * record.nfev if may_do_better else math.inf


def _has_small_tables(space: Space) -> bool:
    limits = _MAX_CHOICES if space.ordered is None else np.where(space.ordered, _MAX_RANGE, _MAX_CHOICES)
    return bool((space.states <= limits).all() and space.states.sum() <= _MAX_STATES)


def _best_row(record: Record) -> Words:
    return record.problem.space.pack(cast(Bits, record.x))


class _UnderWay(Algorithm):
    """Lets a strategy that has begun join a portfolio."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return self._strategy


class _Solver:
    """A run of the default method on a learned `model`. It has no limits, so no clock decides its course."""

    def __init__(self, model: AdditiveFunction, rng: np.random.Generator) -> None:
        limits = Limits(model, None, None, None, None, ())
        self.driver = Driver(model, default_portfolio(model), limits, kernel_seed(rng))
        self._last_score = -math.inf

    def next_point(self) -> Words:
        """Go on to a better point than the last, or to the end, and return the best as one row."""
        driver = self.driver
        while not driver.done and driver.record.score <= self._last_score:
            driver.step(Workers(), halt.condition())
            halt.check()
        self._last_score = driver.record.score
        return _best_row(driver.record)[None]


class _Check:
    """The points of a generation, and the bisections of those at which the model is wrong."""

    def __init__(self, rows: Words, scores: list[float], bisections: Bisections) -> None:
        self._rows, self._scores, self.bisections = rows, scores, bisections

    def wanted(self) -> Words | None:
        return self.bisections.wanted()

    def take(self, rows: Words, scores: list[float]) -> None:
        self.bisections.take(rows, scores)

    def reached(self) -> tuple[Words, list[float]]:
        return self._rows, self._scores
