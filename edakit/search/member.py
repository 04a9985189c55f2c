"""One algorithm of a portfolio, with the account of its work and its results."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from edakit.base import memory
from edakit.base.threads import Workers
from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.archive import BestPoints
from edakit.evaluation.record import Generation, Record
from edakit.presolve.pipeline import Presolved
from edakit.problems.formulation import Formulation
from edakit.problems.problem import UnfitError
from edakit.search.algorithm import Algorithm
from edakit.search.climber import Unfinished
from edakit.search.stepper import Stepper

FEW_GENERATIONS = 3  # too few to judge a search by


class Entry(NamedTuple):
    """An `algorithm` with its first `share` of the work. It sits out the first `delay` generations."""

    algorithm: Algorithm
    share: float = 1
    delay: int = 0
    is_required: bool = False  # whether the run is refused if it drops out
    competes: bool = True  # or else it keeps its share, whatever it finds


class Ground(NamedTuple):
    """What a member searches: a `formulation`, and the `reduction` that led to it, if any."""

    formulation: Formulation
    reduction: Presolved | None = None


@dataclass(slots=True)
class Account:
    """The work that a member has done, and what it has to show for it."""

    share: float
    work: float = 0
    clock: float = 0  # each step's work over the share at that time
    bests: list[float] = field(default_factory=list)  # each score that beat its earlier ones
    works: list[float] = field(default_factory=list)  # the work up to each of them
    n_generations: int = 0
    n_idle: int = 0  # generations since the last of them

    @property
    def is_rising(self) -> bool:
        """Whether it has yet to begin, or has beaten its own best lately or in the later half of its work."""
        return self.n_idle < FEW_GENERATIONS or self.work < 2 * self.works[-1]

    def note(self, score: float) -> None:
        """Take the best score of a generation."""
        self.n_generations += 1
        if not self.bests or score > self.bests[-1]:
            self.bests.append(score)
            self.works.append(self.work)
            self.n_idle = 0
        else:
            self.n_idle += 1

    def work_to_reach(self, score: float) -> float:
        """Return the work after which it had this score, or a better one."""
        return self.works[bisect_left(self.bests, score)]


class Member:
    """Its first step sets it up, on the first of the `grounds` that its algorithm applies to."""

    def __init__(self, entry: Entry, grounds: list[Ground]) -> None:
        self.entry, self.account = entry, Account(entry.share)
        self._grounds = grounds
        self.stepper: Stepper | None = None
        self._rng_at_setup: Mapping[str, Any] | None = None  # from which a checkpoint makes the stepper again
        self.refusal: Exception | None = None  # why it has dropped out
        self.n_bytes = 0.0  # that it holds between its steps
        formulation = grounds[0].formulation
        self.next_work = entry.algorithm.setup_work(formulation) if formulation.is_additive else 0.0

    @property
    def ground(self) -> Ground:
        """What it searches."""
        return self._grounds[0]

    @property
    def due(self) -> float:
        """What its clock will show after its next step. The member with the lowest goes next."""
        return self.account.clock + self.next_work / self.account.share

    def set_up(self, rng: np.random.Generator, kept: BestPoints | None, starts: Words | None) -> None:
        """Make its stepper, which adopts any `starts`."""
        self._rng_at_setup = rng.bit_generator.state
        while self.stepper is None:
            try:
                with memory.tally() as asked:
                    self.stepper = Stepper(self.entry.algorithm, self.ground.formulation, rng, kept)
            except UnfitError:
                if len(self._grounds) == 1:
                    raise
                self._grounds = self._grounds[1:]
        self.n_bytes = sum(asked)
        if starts is not None:
            if (reduction := self.ground.reduction) is not None:
                starts = reduction.project(Population.from_rows(starts, reduction.n_original)).rows()
            self.stepper.strategy.adopt(starts)

    def propose(
        self, stepper: Stepper, rng: np.random.Generator, workers: Workers, goal: float
    ) -> Population | None:
        """Return its next points, as points of the portfolio's problem."""
        reduction = self.ground.reduction
        if reduction is None:
            return stepper.propose(rng, workers, goal)
        try:
            points = stepper.propose(rng, workers, goal * reduction.scale)
        except Unfinished as unfinished:
            reached = Population.from_rows(unfinished.rows, reduction.problem.n)
            raise Unfinished(reduction.lift(reached).rows(), unfinished.counters) from None
        if points is None:
            return None
        self._reduced = Generation(points, reduction.problem.terms.evaluate(points))
        return reduction.lift(points)

    def accept(self, stepper: Stepper, proposed: Population, climbed: Generation, record: Record) -> bool:
        """Take the generation that it proposed. Return whether that is proven to hold an optimum."""
        reduction, reaches_bound = self.ground.reduction, False
        if reduction is not None:
            proposed, climbed = self._reduced.points, self._reduced
            reaches_bound = climbed.scores.max().item() >= reduction.bound
        stepper.accept(proposed, climbed, record)
        stepper.strategy.measure(stepper.strategy.generation, record, finished=True)
        return stepper.strategy.exact or reaches_bound

    def drop_out(self, refusal: Exception) -> None:
        """Take no more steps, and free its memory."""
        self.refusal, self.stepper = refusal.with_traceback(None), None
        self.n_bytes, self.next_work = 0, math.inf

    def state(self) -> dict[str, Any] | None:
        """Return what `restore` needs, or None if its strategy cannot be stored."""
        stepper = None if self.stepper is None else self.stepper.state()
        if self.stepper is not None and stepper is None:
            return None
        account = asdict(self.account)
        return {
            "account": account,
            "next_work": self.next_work,
            "stepper": stepper,
            "rng": self._rng_at_setup,
        }

    def restore(self, state: dict[str, Any], kept: BestPoints | None, starts: Words | None) -> None:
        """Undo `state` on a new member."""
        self.account, self.next_work = Account(**state["account"]), state["next_work"]
        if state["stepper"] is not None:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = state["rng"]
            self.set_up(rng, kept, starts)
            cast(Stepper, self.stepper).restore(**state["stepper"])
