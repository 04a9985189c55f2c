"""Two searches on a black box that share its evaluations."""

import numpy as np

from edakit.base.types import Words
from edakit.bits import Population
from edakit.search.inquiry import Inquirer, Inquiry
from edakit.search.record import Generation, Record

_LEAD = 3  # the evaluations of the leader for each of the other's


class Rivals(Inquirer):
    """Gives most of the work to the search that found the best point. The `first` decides when they stall."""

    def __init__(self, first: Inquirer, second: Inquirer, record: Record) -> None:
        self._searches, self._nfev = (first, second), record.nfev
        self._leader = self._balance = 0  # the second has its turn while the balance is positive

    def propose(self, rng: np.random.Generator) -> Population:
        return self._searches[self._balance > 0].propose(rng)

    def inquire(self, rows: Words, scores: list[float]) -> Inquiry | None:
        return self._searches[self._balance > 0].inquire(rows, scores)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        turn, self.generation = int(self._balance > 0), climbed
        self._searches[turn].accept(proposed, climbed, record)
        if record.nit_best == len(record.history):
            self._leader = turn
        work = max(record.nfev - self._nfev, proposed.n)  # known points must not earn every turn
        self._balance += (1 - 2 * turn) * work * (1 if turn == self._leader else _LEAD)
        self._nfev = record.nfev

    def stalled(self, record: Record, patience: int) -> bool:
        return self._searches[0].stalled(record, patience)
