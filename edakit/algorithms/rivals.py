"""Two searches that share the work of one run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edakit.base.types import Words
from edakit.bits import Population
from edakit.search.inquiry import Inquirer, Inquiry
from edakit.search.record import Generation, Record
from edakit.search.strategy import Strategy

_LEAD = 3  # the work of the leader, over the other's


class Rivals(Inquirer):
    """Gives most of the work to the leader: the search that found the best point, and at first the `first`.

    That has a `head_start` of some generations, and the second is only set up after them.
    """

    _saved = "_head_start", "_leader", "_balance", "_nfev"

    def __init__(
        self, first: Strategy, second: Callable[[], Strategy], head_start: int, nfev: int = 0
    ) -> None:
        self._searches, self._set_up_second = [first], second
        self._head_start, self._nfev = head_start, nfev
        self._leader = self._balance = 0  # the second is owed a turn while the balance is positive

    @property
    def _turn(self) -> int:
        return int(self._balance > 0 and not self._head_start)

    def _search(self, index: int) -> Strategy:
        if index == len(self._searches):
            self._searches.append(self._set_up_second())
        return self._searches[index]

    def propose(self, rng: np.random.Generator) -> Population:
        return self.delegate(self._search(self._turn), rng)

    def inquire(self, rows: Words, scores: list[float]) -> Inquiry | None:
        search = self._searches[self._turn]
        return search.inquire(rows, scores) if isinstance(search, Inquirer) else None

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        turn, self.generation = self._turn, climbed
        self._searches[turn].accept(proposed, climbed, record)
        if record.nit_best == len(record.history):
            self._leader = turn
        # On a black box, the work is in the evaluations; but known points must not earn every turn.
        work = self._searches[turn].work or max(record.nfev - self._nfev, proposed.n)
        self._balance += (1 - 2 * turn) * work * (1 if turn == self._leader else _LEAD)
        self._head_start, self._nfev = max(self._head_start - 1, 0), record.nfev

    def state(self) -> dict[str, Any] | None:
        begun = [search for search in self._searches if hasattr(search, "generation")]
        searches = [{"generation": search.generation, "own": search.state()} for search in begun]
        return (super().state() or {}) | {"searches": searches}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for index, stored in enumerate(state["searches"]):
            self._search(index).generation = stored["generation"]
            self._search(index).restore(stored["own"])

    def stalled(self, record: Record, patience: int) -> bool:
        return self._searches[self._leader].stalled(record, patience)
