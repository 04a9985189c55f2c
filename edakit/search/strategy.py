"""The part of a run that belongs to its algorithm."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from edakit.bits import Population
from edakit.search.record import Generation, Record


class Strategy(ABC):
    """A state and a bounded step. The driver calls `propose`, climbs, evaluates, and calls `accept`.

    A step may be abandoned before `accept`, so `propose` must leave the state fit for a second try.
    """

    generation: Generation  # the population after the last `accept`
    model: Any = None
    measures: dict[str, Any] | None = None  # further columns of the history, after the last `accept`
    blank_measures: dict[str, Any] | None = None  # those of a generation that was cut short
    exact = False  # whether a generation is proven to hold an optimum
    patience = 100  # generations without a better point, after which a run without limits ends

    @abstractmethod
    def propose(self, rng: np.random.Generator) -> Population:
        """Return the points to try next."""

    @abstractmethod
    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        """Take the points that local search, if any, made of those proposed."""

    def stalled(self, record: Record, patience: int) -> bool:
        """Return whether a run without limits should end. `patience` stretches the wait."""
        return record.nit - record.nit_best >= patience * self.patience
