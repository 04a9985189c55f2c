"""A generation whose scores come from outside, batch by batch."""

from typing import cast

import numpy as np

from edakit.base import checks
from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation
from edakit.problems import BlackBox
from edakit.search.stepper import Stepper
from edakit.search.strategy import FollowUp


class OpenGeneration:
    """Asks for the scores of the points `proposed`, and then for those that the stepper follows up with."""

    def __init__(
        self, box: BlackBox, proposed: Population, stepper: Stepper, rng: np.random.Generator
    ) -> None:
        self._box, self._stepper, self._rng = box, stepper, rng
        self.rows = self._asked = proposed.rows()
        if box.ones != (0, box.n):
            box.repair(self.rows, rng)
            proposed = Population.from_rows(self.rows, box.space)
        self.proposed = proposed
        self._scores: list[float] = []
        self._follow_up: FollowUp | None = None

    def advance(self, scores: list[float]) -> Words | None:
        """Take the scores of the last batch, at first `rows`. Return the next batch, or None at the end."""
        if self._follow_up is None:
            self._scores, self._follow_up = scores, self._stepper.follow_up(self.rows, scores)
        else:
            self._follow_up.take(self._asked, scores)
        if self._follow_up is None or (wanted := self._follow_up.wanted()) is None:
            return None
        if self._box.ones != (0, self._box.n):
            self._box.repair(wanted, self._rng)
        self._asked = wanted
        return wanted

    def generation(self, batch: list[float | None]) -> Generation | None:
        """Return the points whose scores are known, given those of the open `batch`."""
        if self._follow_up is not None:
            self.rows, self._scores = self._follow_up.reached()
        scores = self._scores or batch
        known = [i for i, score in enumerate(scores) if score is not None]
        if not known:
            return None
        return Generation(
            Population.from_rows(self.rows[known], self._box.space),
            checks.array("a generation's values", cast(list[float], [scores[i] for i in known])),
        )
