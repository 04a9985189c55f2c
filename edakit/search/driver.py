"""The one driver: the whole state of a run, and its bounded steps."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, halt
from edakit.base.threads import Workers
from edakit.base.types import Bits, Seed, Words
from edakit.base.version import VERSION
from edakit.bits import Population
from edakit.bits.rows import pack, unpack
from edakit.evaluation.batch import Batch
from edakit.evaluation.confirming import Repeats, is_repeatable
from edakit.evaluation.noise import Reevaluation
from edakit.evaluation.record import Generation, Record
from edakit.problems import AdditiveFunction, BlackBox, Problem
from edakit.problems.formulation import Formulation
from edakit.search import limits as endings
from edakit.search.climber import Kernel, Unfinished, improve
from edakit.search.inquiry import Inquirer, InquiringTrial
from edakit.search.limits import Ending, Limits
from edakit.search.result import Result
from edakit.search.strategy import Strategy
from edakit.search.trial import Trial

if TYPE_CHECKING:
    from edakit.search.algorithm import Algorithm

_IDLE_GENERATIONS = 100  # in a row without a new point, before a run on a black box gives up


class Driver:
    """Takes a strategy through its generations, within the limits. It can be pickled between steps.

    An additive problem is evaluated here, by `step`. Otherwise `advance` fills `requests`, which
    someone else has to `answer`. A step that is halted leaves no trace but in `result`.
    At the end, a proof about a black box waits for `n_repeats` more scores of the best point.
    """

    strategy: Strategy

    def __init__(
        self, problem: Problem, algorithm: "Algorithm", limits: Limits, rng: Seed, x0: ArrayLike | None
    ) -> None:
        if isinstance(problem, AdditiveFunction):
            problem.require_bits()
        if algorithm.climber is not None:
            algorithm.climber.require_fit(problem)
        self.problem, self.algorithm, self.limits = problem, algorithm, limits
        self.box = cast(BlackBox | AdditiveFunction, problem).as_black_box()
        self.by_requests = self.box is problem or algorithm.inquires  # or else by `step`
        self.record = Record(problem, target=limits.target)
        self.batch = Batch(self.box, self.by_requests and self.box.cache)
        self.reevaluation = (
            Reevaluation(limits.evaluations, limits.seconds < math.inf) if self.box.noisy else None
        )
        self.ending: Ending | None = None
        self._seed = integer_seed(rng)
        self._rng = np.random.default_rng(self._seed)
        self._x0 = None if x0 is None else pack(np.atleast_2d(checks.bits("x0", x0, problem.n)))
        self._kernel: Kernel | None = None
        self._prepared = False
        self._trial: Trial | None = None
        self._n_idle = self._nfev_before_trial = 0
        self._unfinished: Generation | None = None  # evaluated by a step that was then undone
        self._unfinished_work: dict[str, int] = {}
        self._best_of_x0: tuple[Bits, float, int] | None = None  # with its score, and its number from 1
        self._may_be_noisy = self.reevaluation is None and not is_repeatable(self.box)
        self._repeats: Repeats | None = None

    @property
    def is_reevaluating(self) -> bool:
        """Whether the search is over, but its finalists are still being evaluated."""
        return self.reevaluation is not None and self.reevaluation.started and self.reevaluation.score is None

    @property
    def done(self) -> bool:
        """Whether the run has ended."""
        return self.ending is not None and not self.is_reevaluating and not self.n_repeats

    @property
    def n_repeats(self) -> int:
        """How often the best point has yet to be evaluated, for a proof. `confirm` takes the scores."""
        if self.ending is None or not self._may_be_noisy or not self._seems_proven():
            return 0
        if self._repeats is None or self._repeats.score != self.record.score:
            self._repeats = Repeats(self.record.score, self.record.nfev)
        return int(min(self._repeats.n_missing, self.n_left))

    def confirm(self, scores: list[float | None], *, last: bool = False) -> None:
        """Take further scores of the best point. After the `last`, no more are wanted."""
        repeats = cast(Repeats, self._repeats)
        repeats.take(scores)
        if last:
            repeats.n_missing = 0
        self.record.nfev += len(scores)
        if self._trial is None:
            self.record.history.nfevs[-1] = self.record.nfev
        if repeats.contradict and not self.n_repeats:
            warnings.warn(endings.UNREPEATABLE.message, RuntimeWarning, stacklevel=2)

    @property
    def has_result(self) -> bool:
        """Whether any point has been evaluated."""
        return self.record.x is not None or self._unfinished is not None

    @property
    def has_evaluated_x0(self) -> bool:
        """Whether `evaluate_x0` has found a point to fall back on."""
        return self._best_of_x0 is not None

    @property
    def between_generations(self) -> bool:
        """Whether the next `advance` would begin a generation."""
        return self._trial is None and not self.is_reevaluating

    @property
    def was_cut_short(self) -> bool:
        """Whether the last generation may have ended early at the target, unlike in a longer run."""
        return self._prepared and self.strategy.heeds_goal and self.record.score >= self.limits.target

    @property
    def n_left(self) -> float:
        """The evaluations that may still be made."""
        reserve = self.reevaluation.reserve if self.reevaluation and not self.reevaluation.started else 0
        return self.limits.evaluations - reserve - self.record.nfev

    def prepare(self) -> None:
        """Set the algorithm up for the problem, which may take a while."""
        formulation = Formulation(self.problem)
        self.strategy = self.algorithm.strategy(formulation, self._rng)
        if self.algorithm.climber is not None and isinstance(self.problem, AdditiveFunction):
            self._kernel = self.algorithm.climber.kernel(formulation)
        self._prepared = True

    def state(self) -> dict[str, Any] | None:
        """Return the arguments of `restore` after a generation of an additive problem, if there are any."""
        if self.by_requests or self.record.nit < 0 or (own := self.strategy.state()) is None:
            return None
        record = vars(self.record) | {
            "counters": dict(self.record.counters),
            "history": self.record.history.copy(),
        }
        del record["problem"], record["target"], record["nfev_hit"]  # a later call may have another target
        return {
            "rng": self._rng.bit_generator.state,
            "record": record,
            "model": self.strategy.model,
            "own": own,
        }

    def restore(self, rng: dict[str, Any], record: dict[str, Any], model: Any, own: dict[str, Any]) -> None:
        """Carry on from a `state`, under this driver's limits."""
        self.prepare()
        self.record = Record(self.problem, **record, target=self.limits.target)
        self.record.counters = Counter(self.record.counters)
        self._rng.bit_generator.state = rng
        self.strategy.generation, self.strategy.model = record["generation"], model
        self.strategy.restore(own)
        self._check_ending()

    def step(self, workers: Workers, due: Callable[[], bool]) -> None:
        """Make one generation of an additive problem, unless a halt is `due` or the evaluations run out."""
        terms = cast(AdditiveFunction, self.problem).terms
        before = self._rng.bit_generator.state
        work: dict[str, int] = {}
        rows = None
        try:
            with halt.when(due):
                proposed = self._propose(workers)
                complete = proposed.size <= self.n_left
                points = proposed if complete else proposed.head(int(self.n_left))
                if self._kernel is None:
                    climbed = Generation(points, terms.evaluate(points))
                else:
                    rows = points.rows()
                    work = improve(self._kernel, rows, self._rng, workers)
        except Unfinished as unfinished:
            rows, work, complete = unfinished.rows, unfinished.counters, False
        except halt.Halted:
            self._rng.bit_generator.state = before
            return
        if rows is not None:
            points = Population.from_rows(rows, terms.n)
            climbed = Generation(points, terms.evaluate(points))
        if complete:
            self.record.count(climbed, work)
            self._close(proposed, climbed)
        else:
            self._rng.bit_generator.state = before
            self._unfinished, self._unfinished_work = climbed, work
            self.ending = None if due() else endings.MAX_EVALUATIONS

    def advance(self, due: Callable[[], bool] | None = None) -> None:
        """Open the next batch of `requests`, or close a generation. No request may be waiting."""
        scores, wanted = cast(list[float], self.batch.scores), None
        if self.reevaluation is not None and self.is_reevaluating:
            wanted = self.reevaluation.advance(scores)
        elif self._trial is None:
            wanted = self._open_trial(due)
        elif (wanted := self._trial.advance(scores, self.record)) is None:
            trial, self._trial = self._trial, None
            self._n_idle = self._n_idle + 1 if self.record.nfev == self._nfev_before_trial else 0
            self._close(trial.proposed, cast(Generation, trial.generation(self.batch.scores)))
        elif self.reevaluation is None:
            self.ending = self.limits.success(self.record)
        if wanted is not None:
            self.batch.open(wanted)
            self._check_budget()

    def answer(self, keys: list[bytes], scores: list[float | None]) -> None:
        """Take the scores of waiting points."""
        self.batch.answer(keys, scores, self.record)
        self._check_budget()

    def _check_budget(self) -> None:
        if self.batch and self.n_left <= 0:
            self.end(endings.MAX_EVALUATIONS)

    def end(self, ending: Ending) -> None:
        """End the search. A noisy function goes on to the finals."""
        self.ending = ending
        if self.reevaluation is not None and not self.reevaluation.started:
            self.record, self._trial = self._current_record(), None
            self.batch.open(self.reevaluation.begin(self.record))

    def evaluate_x0(self) -> None:
        """Note the best starting point of an additive problem, so that no result can be worse."""
        if self._x0 is not None and len(self._x0) and isinstance(self.problem, AdditiveFunction):
            points = Population.from_rows(self._x0, self.problem.n)
            scores = self.problem.terms.evaluate(points)
            best = int(scores.argmax())
            self._best_of_x0 = points.point(best), scores.item(best), best + 1

    def ensure_a_point(self) -> None:
        """Evaluate one point of an additive problem, if the run was halted before any."""
        if not self.has_result:
            points = Population.random(1, self.problem.n, np.random.default_rng(self._seed))
            if self._x0 is not None and len(self._x0):
                points = Population.from_rows(
                    self._x0[: int(min(len(self._x0), self.n_left))], self.problem.n
                )
            self._unfinished = Generation(points, cast(AdditiveFunction, self.problem).terms.evaluate(points))

    def result(self, ending: Ending | None = None) -> Result:
        """Return the result so far, with an unfinished generation as the last."""
        record, finals = self._with_x0(self._current_record()), self.reevaluation
        if record.x is None or record.generation is None:
            raise RuntimeError("there is no result before a point has been evaluated")
        ending = ending or (self.ending if self.done else None) or endings.RUNNING
        if ending in (endings.TIME_LIMIT, endings.MAX_EVALUATIONS) and finals is None:
            ending = self.limits.success(record) or ending
        if record.counters["failures"] == record.nfev:
            ending = Ending(ending.status, "Every evaluation failed; on_error='raise' shows why.")
        x, score, value = record.x.astype(np.int64), record.score, record.value
        if finals is not None and finals.winner is not None and finals.score is not None:
            x, score = unpack(finals.winner, self.problem.n), finals.score
            value = self.problem.signed(score)
        stderr = None if finals is None else finals.stderr
        is_proven = self.limits.is_optimal(score) or self._has_covered_all()
        if self._may_be_noisy and is_proven:
            is_proven = self._repeats is not None and self._repeats.confirm
            if self._repeats is not None and self._repeats.contradict:
                score, stderr = self._repeats.estimate()
                value, ending = self.problem.signed(score), endings.UNREPEATABLE
            elif not is_proven and ending in (endings.OPTIMAL, endings.INFEASIBLE):
                ending = endings.TARGET if score >= self.limits.target else endings.MAX_EVALUATIONS
        return Result(
            x=x,
            fun=value,
            stderr=stderr,
            optimal=is_proven and score >= self.problem.floor,
            feasible=score >= self.problem.floor,
            status=ending.status,
            message=ending.message,
            nit=record.nit,
            nfev=record.nfev,
            nfev_best=record.nfev_best,
            counters=dict(+record.counters),
            elapsed=self.limits.clock(),
            model=self.strategy.model if self._prepared else None,
            seed=self._seed,
            algorithm=self.algorithm,
            version=VERSION,
            _history=record.history,
            _population=record.generation.points,
            _nfev_hit=record.nfev_hit if finals is None else None,
        )

    def _propose(self, workers: Workers) -> Population:
        if not self._prepared:
            self.prepare()
        self.strategy.workers, self.strategy.goal = workers, self.limits.final_score
        proposed = self.strategy.propose(self._rng)
        if self._x0 is not None and self.record.nit < 0 and not self.strategy.exact:
            rows = np.concatenate([self._x0, proposed.rows()[len(self._x0) :]])
            proposed = Population.from_rows(rows, self.problem.n)
        return proposed

    def _open_trial(self, due: Callable[[], bool] | None) -> Words | None:
        before, n = self._rng.bit_generator.state, self.problem.n
        try:
            with halt.when(due):
                proposed = self._propose(Workers())
                rows = proposed.rows()
                if self.box.ones != (0, n):
                    self.box.repair(rows, self._rng)
                    proposed = Population.from_rows(rows, n)
        except halt.Halted:
            self._rng.bit_generator.state = before
            return None
        if self._kernel is not None:
            self.record.counters.update(improve(self._kernel, rows, self._rng, Workers()))
        if isinstance(self.strategy, Inquirer):
            self._trial = InquiringTrial(self.box, proposed, rows, self.strategy, self._rng)
        else:
            self._trial = Trial(self.box, proposed, rows, None if self._kernel else self.algorithm.climber)
        self._nfev_before_trial = self.record.nfev
        return rows

    def _close(self, proposed: Population, climbed: Generation) -> None:
        self.strategy.accept(proposed, climbed, self.record)
        record, generation, self._unfinished = self.record, self.strategy.generation, None
        if self.reevaluation is not None:
            record.nit_best = self.reevaluation.consider(generation, len(record.history))
        record.close_generation(generation, self.strategy.measure(generation, record, finished=True))
        self._check_ending()

    def _check_ending(self) -> None:
        if self._has_covered_all():
            self.ending = endings.OPTIMAL if self.record.score >= self.problem.floor else endings.INFEASIBLE
        elif ending := self.limits.after_generation(self.record, self.strategy):
            self.end(ending)
        elif self.n_left <= 0:
            self.end(endings.MAX_EVALUATIONS)
        else:
            self.ending = endings.NOTHING_NEW if self._n_idle >= _IDLE_GENERATIONS else None

    def _seems_proven(self) -> bool:
        return self.limits.is_optimal(self.record.score) or self._has_covered_all()

    def _with_x0(self, record: Record) -> Record:
        """Return the record, with the best starting point if the search has not got back to that."""
        if self._best_of_x0 is None or record.x is None or not record.improves(self._best_of_x0[1]):
            return record
        x, score, number = self._best_of_x0
        record = replace(record, history=record.history.copy())
        record.set_best(x, score, min(number, record.nfev))
        record.history.bests = [record.value] * len(record.history)
        return record

    def _has_covered_all(self) -> bool:
        """Return whether every point has been accounted for, by an exact method or by evaluating it."""
        if self.record.nit >= 0 and self._prepared and self.strategy.exact:
            return True
        return self.batch.covers_all_points() and not self.record.counters["failures"]

    def _current_record(self) -> Record:
        last = self._unfinished if self._trial is None else self._trial.generation(self.batch.scores)
        if last is None:
            return self.record
        record = replace(
            self.record, counters=self.record.counters.copy(), history=self.record.history.copy()
        )
        if self._trial is None:
            record.count(last, self._unfinished_work)
        record.close_generation(
            last, self.strategy.measure(last, record, finished=False) if self._prepared else None
        )
        return record


def integer_seed(rng: Seed) -> int:
    """Return a seed that the result can show, whatever kind of `rng` was given."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    return int(checks.generator(rng).integers(2**53))
