"""A generation whose scores come from outside, batch by batch."""

from typing import cast

from edakit.base import checks
from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems import BlackBox
from edakit.search.climber import Ascent, Climber


class Trial:
    """Asks for the scores of the points `rows`, and then climbs from one after the other."""

    def __init__(self, box: BlackBox, proposed: Population, rows: Words, climber: Climber | None) -> None:
        self.proposed, self.rows = proposed, rows
        self._box, self._climber = box, climber
        self._scores: list[float] = []
        self._ascent: Ascent | None = None
        self._n_climbed = 0

    def advance(self, scores: list[float], record: Record) -> Words | None:
        """Take the scores of the last batch, at first `rows`. Return the next batch, or None at the end."""
        if self._ascent is None:
            self._scores = scores
        else:
            self._ascent.take(scores)
        while self._climber is not None and self._n_climbed < len(self.rows):
            i = self._n_climbed
            ascent = self._ascent = self._ascent or self._climber.ascent(
                self._box, self.rows[i], self._scores[i]
            )
            wanted = ascent.wanted()
            self.rows[i], self._scores[i] = ascent.row, ascent.score
            if wanted is not None:
                return wanted
            record.counters.update(climbs=1, phases=ascent.n_phases, flips=ascent.n_flips)
            self._ascent, self._n_climbed = None, i + 1
        return None

    def generation(self, batch: list[float | None]) -> Generation | None:
        """Return the points whose scores are known, given those of the open `batch`."""
        scores = self._scores or batch
        known = [i for i, score in enumerate(scores) if score is not None]
        if not known:
            return None
        return Generation(
            Population.from_rows(self.rows[known], self._box.n),
            checks.array("a generation's values", cast(list[float], [scores[i] for i in known])),
        )
