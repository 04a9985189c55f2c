"""The part of a run that belongs to its algorithm."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from edakit.base.threads import Workers
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record


class Strategy(ABC):
    """A state and a bounded step. The driver calls `propose`, climbs, evaluates, and calls `accept`.

    A step may be abandoned before `accept`, so `propose` must leave the state fit for a second try.
    """

    generation: Generation  # the population after the last `accept`
    model: Any = None
    _saved: tuple[str, ...] | None = None  # the other attributes that `accept` changes
    workers = Workers()  # the run's threads, while it proposes
    goal = math.inf  # the score that ends the run
    heeds_goal = False  # whether a generation ends as soon as it reaches that
    work: float = 0  # in about nanoseconds: of the last `propose`, and before the first an estimate of that
    exact = False  # whether a generation is proven to hold an optimum
    patience = 100  # generations without a better point, after which a run without limits ends

    @abstractmethod
    def propose(self, rng: np.random.Generator) -> Population:
        """Return the points to try next."""

    @abstractmethod
    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        """Take the points that local search, if any, made of those proposed."""

    def delegate(self, other: "Strategy", rng: np.random.Generator) -> Population:
        """Let a strategy within this one propose."""
        other.workers, other.goal = self.workers, self.goal
        proposed, self.heeds_goal = other.propose(rng), other.heeds_goal
        return proposed

    def measure(self, generation: Generation, record: Record, finished: bool) -> dict[str, Any] | None:
        """Return any further columns of the history for the generation last proposed."""
        return None

    def state(self) -> dict[str, Any] | None:
        """Return the attributes `_saved`, or None if a checkpoint has to replay the run instead."""
        return None if self._saved is None else {name: copy.copy(getattr(self, name)) for name in self._saved}

    def restore(self, state: dict[str, Any]) -> None:
        """Undo `state` on a new strategy, which has been given its `generation` and `model`."""
        for name in self._saved or ():
            setattr(self, name, state[name])

    def stalled(self, record: Record, patience: int) -> bool:
        """Return whether a run without limits should end. `patience` stretches the wait."""
        return record.nit - record.nit_best >= patience * self.patience


def n_side_by_side(age: float, most: int) -> int:
    """Return how many searches to run: 2 from an `age` of 1, and twice as many whenever it has quadrupled.

    Once a search has forgotten its start, several short ones are as good as a long one, and suit workers.
    """
    return min(most, 1 << (int(age).bit_length() + 1) // 2)
