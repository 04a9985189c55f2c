"""Generations in which each batch of points depends on the scores of the last."""

from abc import abstractmethod
from typing import Protocol

import numpy as np

from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems import BlackBox
from edakit.search.strategy import Strategy
from edakit.search.trial import Trial


class Inquiry(Protocol):
    """`wanted` and `take` alternate. Both must be quick, since nothing halts them."""

    def wanted(self) -> Words | None:
        """Return the packed points whose scores are needed next, or None at the end."""

    def take(self, rows: Words, scores: list[float]) -> None:
        """Go on with the points wanted, after any repair of their number of ones, and their scores."""

    def reached(self) -> tuple[Words, list[float]]:
        """Return what has become of the generation's points, with their scores."""


class Inquirer(Strategy):
    """The strategy of an algorithm that `inquires`."""

    @abstractmethod
    def inquire(self, rows: Words, scores: list[float]) -> Inquiry | None:
        """Take the scores of the points proposed, and return the questions that follow, if any."""


class InquiringTrial(Trial):
    """Asks for the scores of the points `rows`, and then for those that the strategy wants."""

    def __init__(
        self, box: BlackBox, proposed: Population, rows: Words, strategy: Inquirer, rng: np.random.Generator
    ) -> None:
        super().__init__(box, proposed, rows, None)
        self._strategy, self._rng, self._asked = strategy, rng, rows
        self._inquiry: Inquiry | None = None

    def advance(self, scores: list[float], record: Record) -> Words | None:
        if self._inquiry is None:
            self._scores, self._inquiry = scores, self._strategy.inquire(self.rows, scores)
        else:
            self._inquiry.take(self._asked, scores)
        if self._inquiry is None or (wanted := self._inquiry.wanted()) is None:
            return None
        if self._box.ones != (0, self._box.n):
            self._box.repair(wanted, self._rng)
        self._asked = wanted
        return wanted

    def generation(self, batch: list[float | None]) -> Generation | None:
        if self._inquiry is not None:
            self.rows, self._scores = self._inquiry.reached()
        return super().generation(batch)
