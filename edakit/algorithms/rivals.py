"""Searches that share the work of one run."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems import AdditiveFunction
from edakit.problems.formulation import Formulation
from edakit.search.climber import Climber, improve
from edakit.search.inquiry import Inquirer, Inquiry
from edakit.search.strategy import Strategy

_LEAD = 3  # the work of a promising search, over that of another
_FAIR_TURNS, _FAIR_WORK = 8, 5 * 10**9  # either of which each search gets in a run without limits


class Rivals(Inquirer):
    """Gives more work to the leader, which found the best point, and to a search that has just got better.

    The `first` has a `head_start` of some generations, and the `others` are only set up after them. Either
    all count their `work`, or on a black box none does, and evaluations count instead.
    """

    _saved = "_leader", "_turns", "_charges", "_bests"

    def __init__(self, first: Strategy, others: Sequence[Callable[[], Strategy]], head_start: int) -> None:
        self._searches, self._others, self._head_start, self._leader = [first], others, head_start, 0
        count = 1 + len(others)
        self._turns, self._charges, self._bests = [0] * count, [0] * count, [-math.inf] * count

    @property
    def _turn(self) -> int:
        return 0 if self._turns[0] < self._head_start else self._charges.index(min(self._charges))

    def _search(self, index: int) -> Strategy:
        while index >= len(self._searches):
            self._searches.append(self._others[len(self._searches) - 1]())
        return self._searches[index]

    def propose(self, rng: np.random.Generator) -> Population:
        return self.delegate(self._search(self._turn), rng)

    def inquire(self, rows: Words, scores: list[float]) -> Inquiry | None:
        search = self._searches[self._turn]
        return search.inquire(rows, scores) if isinstance(search, Inquirer) else None

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        turn, self.generation, best = self._turn, climbed, climbed.scores.max().item()
        self._searches[turn].accept(proposed, climbed, record)
        if record.nit_best == len(record.history):
            self._leader = turn
        is_promising = turn == self._leader or (self._turns[turn] and best > self._bests[turn])
        work = self._searches[turn].work or max(record.new_nfev, proposed.n)  # known points are not free
        self._charges[turn] += work * (1 if is_promising else _LEAD)
        self._turns[turn], self._bests[turn] = self._turns[turn] + 1, max(best, self._bests[turn])

    def state(self) -> dict[str, Any] | None:
        own, begun = super().state(), [one for one, n in zip(self._searches, self._turns, strict=False) if n]
        searches = [{"generation": one.generation, "own": one.state()} for one in begun]
        return None if own is None or any(one["own"] is None for one in searches) else own | {"all": searches}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for index, stored in enumerate(state["all"]):
            self._search(index).generation = stored["generation"]
            self._search(index).restore(stored["own"])

    def stalled(self, record: Record, patience: int) -> bool:
        is_fair = min(self._turns) >= _FAIR_TURNS or min(self._charges) >= _LEAD * _FAIR_WORK
        return is_fair and self._searches[self._leader].stalled(record, patience)


class Climbing(Strategy):
    """A rival with a `climber`, which the driver knows nothing of."""

    def __init__(self, search: Strategy, climber: Climber, problem: AdditiveFunction) -> None:
        self._search, self._kernel = search, climber.kernel(Formulation(problem))
        self._flip_work = 120 + 2 * len(problem.terms.scopes.items) // problem.n

    def propose(self, rng: np.random.Generator) -> Population:
        self._proposed = self.delegate(self._search, rng)
        rows = self._proposed.rows()
        self._counters = improve(self._kernel, rows, rng, self.workers)
        self.work = (self._counters["flips"] + len(rows)) * self._flip_work
        return Population.from_rows(rows, self._proposed.n)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        record.counters.update(self._counters)
        self._search.accept(self._proposed, climbed, record)
        self.generation = self._search.generation

    def state(self) -> dict[str, Any] | None:
        return self._search.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._search.generation = self.generation
        self._search.restore(state)

    def stalled(self, record: Record, patience: int) -> bool:
        return self._search.stalled(record, patience)
